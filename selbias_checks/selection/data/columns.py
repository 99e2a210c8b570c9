"""Which columns to examine when the caller names none."""

import numpy as np
import pandas as pd

from selbias_checks.errors import InputError
from selbias_checks.selection.numerics.shape import Floats
from selbias_checks.selection.options import SelectionOptions, check_column_count
from selbias_checks.tables.base import Table
from selbias_checks.tables.filters import ALWAYS, IsFinite
from selbias_checks.tables.types.roles import Role, name_words

_GLANCE_ROWS = 2000
"""Enough to see every minute of an hour, and the last day of most years."""
_CYCLES = {
    **dict.fromkeys(("month", "mon", "mo"), (12,)),
    **dict.fromkeys(("day", "dom", "doy", "yday"), (30, 31, 365, 366)),
    **dict.fromkeys(("week", "wk"), (52, 53)),
    **dict.fromkeys(("hour", "hr"), (23, 24)),
    **dict.fromkeys(("minute", "min", "second", "sec"), (59,)),
}
"""Parts of a date or time, with the values at which each can end."""
_MOMENTS = {"year", "yr", "date", "time", "timestamp", "ts", "at", "month", "period"}
_MOMENT_RANGES = ((1800, 2100), (190001, 210012), (19000101, 21001231), (3e8, 4.2e9), (3e11, 4.2e12))
"""A year, `yyyymm`, `yyyymmdd`, and seconds or milliseconds since 1970."""
_NOT_NUMBERS = {"boolean": "flag", "text": "text", "date": "date", "other": "not numeric"}
_NOT_MEASURED = {Role.FLAG: "flag", Role.LABEL: "label", Role.KEY: "identifier", Role.IDENTIFIER: "identifier"}
_FIRST_YEAR, _LAST_YEARS = 1850, (1950, 2050)
"""Years begin no earlier than the first and end within the second, which few amounts do."""
_LAST_CLOCK_TIMES, _FEWEST_MINUTES = (1000, 2400), 12
"""Clock times end within the first, and show as many minutes as a timetable in steps of five does."""


def choose_columns(
    table: Table, options: SelectionOptions, group_by: tuple[str, ...]
) -> tuple[list[str], dict[str, str]]:
    """The columns to examine, and the reason for each that was passed over."""
    skipped = dict.fromkeys(map(table.resolve, options.exclude), "excluded")
    if options.columns is not None:
        named = [table.resolve(name) for name in options.columns]
        named = [name if table.kinds[name] == "date" else table.resolve_number(name) for name in named]
        if not (chosen := [name for name in dict.fromkeys(named) if name not in skipped]):
            raise InputError("`exclude` leaves none of `columns`.")
        return chosen, skipped
    numeric: list[str] = []
    for name in table.kinds:
        if name in group_by or name in skipped:
            continue
        table.refuse_strays([name])
        if reason := _NOT_NUMBERS.get(table.kinds[name]) or _NOT_MEASURED.get(table.roles[name]):
            skipped[name] = reason
        else:
            numeric.append(name)
            check_column_count(len(numeric))
    if numeric:
        skipped |= _unsuitable_columns(table, numeric)
    return [name for name in numeric if name not in skipped], skipped


def _unsuitable_columns(table: Table, names: list[str]) -> dict[str, str]:
    rows, *present = table.count([ALWAYS, *map(IsFinite, names)])
    reasons = {name: "mostly empty" for name, count in zip(names, present, strict=True) if count < rows / 2}
    # Sampling a large table takes time, and only its name can make a continuous column anything but a measurement.
    doubtful = [name for name in names if not table.types[name].continuous or _MOMENTS.intersection(name_words(name))]
    if rows and (doubtful := [name for name in doubtful if name not in reasons]):
        glance = glance_at(table, doubtful)
        for name in doubtful:
            if reason := _unsuitable(name, glance[name].to_numpy(dtype=float, na_value=np.nan)):
                reasons[name] = reason
    return reasons


def glance_at(table: Table, names: list[str]) -> pd.DataFrame:
    """The seed is fixed, so that the caller's cannot change which columns are examined."""
    return table.sample_rows(names, _GLANCE_ROWS, 0)


def _unsuitable(name: str, values: Floats) -> str | None:
    levels, words = np.unique(values[np.isfinite(values)]), name_words(name)
    if len(levels) <= 2:
        return "flag" if len(levels) == 2 else "constant"
    if _MOMENTS.intersection(words) and any(low <= levels[0] and levels[-1] <= high for low, high in _MOMENT_RANGES):
        return "calendar"
    if (levels != np.round(levels)).any():
        return None
    if _is_calendar(words, levels):
        return "calendar"
    return "clock" if _is_clock(levels) else None


def _is_calendar(words: list[str], levels: Floats) -> bool:
    """Years under any name, and a part of a date that is named as one and has its range."""
    if levels[0] >= _FIRST_YEAR and _LAST_YEARS[0] <= levels[-1] <= _LAST_YEARS[1]:
        return True
    # `visits_last_month` may happen to stay below 12, so a longer name must also reach the end of the cycle.
    alone = len(words) == 1 and words[0] not in ("hr", "min", "sec")
    ends = [end for word in words for end in _CYCLES.get(word, ())]
    return bool(
        ends and levels[0] >= 0 and "per" not in words and (levels[-1] in ends or (alone and levels[-1] < max(ends)))
    )


def _is_clock(levels: Floats) -> bool:
    """Times of day written as `hhmm`, which never end in 60 to 99."""
    minutes = np.unique(levels % 100)
    in_range = levels[0] >= 0 and _LAST_CLOCK_TIMES[0] <= levels[-1] <= _LAST_CLOCK_TIMES[1]
    return bool(in_range and minutes[-1] < 60 and len(minutes) >= _FEWEST_MINUTES)
