"""The order in time of batches that are known by a name, such as a load's number or a file's name."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from selbias_checks.errors import InputError
from selbias_checks.tables.groups import label_text

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_TIME = re.compile(rf"(?<!\d)({_YEAR})([-_./]?)({_MONTH})\2({_DAY})(?:[T _-]?(\d\d)[-:]?(\d\d)(?:[-:]?(\d\d))?\b)?")
_YEAR_LAST = re.compile(rf"(?:{_MONTH}{_DAY}|{_DAY}{_MONTH}){_YEAR}")


def in_time_order(values: Collection[Any], column: str) -> list[Any]:
    """Oldest first. Names are refused unless they hold a date that starts with the year, or count up.

    >>> in_time_order({"week 10", "week 9"}, "load")
    ['week 9', 'week 10']
    >>> in_time_order({"scheduled_2025-03-04", "manual_2025-03-05"}, "run")
    ['scheduled_2025-03-04', 'manual_2025-03-05']
    """
    if all(isinstance(value, str) for value in values):
        ordered = _dated(values) or _counting(values)
    else:
        ordered = None if _end_with_the_year([label_text(value) for value in values]) else sorted(values)
    if ordered is None:
        raise InputError(
            f"The values of {column!r}, such as {min(values)!r}, do not sort in the order of time. Use a column of "
            "dates, of numbers that count up, or of names with a date that starts with the year, such as 2025-03-04."
        )
    return ordered


def _counting(names: Collection[str]) -> list[str] | None:
    """Names that differ in one number, or in several that follow a year."""
    parts = {name: re.split(r"(\d+)", name) for name in names}
    if len({tuple(pieces[::2]) for pieces in parts.values()}) > 1:
        return None
    fields = list(zip(*(pieces[1::2] for pieces in parts.values()), strict=True))
    varying = [n for n, field in enumerate(fields) if len(set(field)) > 1]
    if any(_end_with_the_year(fields[n]) for n in varying):
        return None
    if len(varying) > 1 and not any(all(re.match(_YEAR, n) for n in field) for field in fields[: varying[0] + 1]):
        return None
    return sorted(names, key=lambda name: (list(map(int, parts[name][1::2])), name))


def _dated(names: Collection[str]) -> list[str] | None:
    """Names that each hold a date, whatever stands around it. Those of one date and time must count up."""
    by_time = defaultdict(list)
    for name in names:
        if not (found := _TIME.search(name)):
            return None
        year, _, *rest = found.groups("")
        by_time[year, *rest].append(name)
    groups = [_counting(by_time[time]) for time in sorted(by_time)]
    return None if None in groups else [name for group in groups for name in group or ()]


def _end_with_the_year(numbers: Collection[str]) -> bool:
    """Whether they are dates such as 03042025, which may have lost a leading zero. A counter would change its end."""
    years = {number[-4:] for number in numbers}
    return len(years) < len(numbers) and all(_YEAR_LAST.fullmatch(number.zfill(8)) for number in numbers)
