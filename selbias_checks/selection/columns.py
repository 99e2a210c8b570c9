"""Which columns to examine when the caller names none."""

import re

import numpy as np
import pandas as pd

from selbias_checks.errors import InputError
from selbias_checks.selection.options import SelectionOptions, check_column_count
from selbias_checks.selection.shape import Floats
from selbias_checks.tables.base import Table
from selbias_checks.tables.filters import AllOf

_GLANCE_ROWS = 2000
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_IDENTIFIER = re.compile(
    r"id|key|pk|fk|uuid|zip|postcode|fips?|sic|naics|rownames|unnamed|[a-z]*code"
    # A word run into "id", as in `unitid`, but not an English word that ends so.
    r"|(?![a-z]*(?:aid|acid|bid|grid|humid|kid|lipid|mid|oid|quid|fluid|solid|valid|covid|rapid|brid)$)[a-z]+id"
)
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
_FIRST_YEAR, _LAST_YEARS = 1850, (1950, 2050)
_LAST_CLOCK_TIMES, _FEWEST_MINUTES = (1000, 2400), 12
_FEWEST_COUNTED, _UNEVEN = 30, 0.15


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
        if name not in group_by and name not in skipped:
            if (kind := table.kinds[name]) == "number":
                numeric.append(name)
                check_column_count(len(numeric))
            else:
                skipped[name] = _NOT_NUMBERS[kind]
    if not numeric:
        return [], skipped
    glance = glance_at(table, numeric)
    (rows,) = table.count([AllOf()])
    for name in numeric:
        values = glance[name].to_numpy(dtype=float)
        if rows and (reason := _unsuitable(name, values, rows)):
            skipped[name] = reason
            if reason in ("constant", "flag") and not _is_named_identifier(name):
                table.check_resolution(name, values)
    return [name for name in numeric if name not in skipped], skipped


def glance_at(table: Table, names: list[str]) -> pd.DataFrame:
    """The seed is fixed, so that the caller's cannot change which columns are examined."""
    return table.sample_rows(names, _GLANCE_ROWS, 0)


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _is_named_identifier(name: str) -> bool:
    return any(map(_IDENTIFIER.fullmatch, _words(name)[-1:]))


def _unsuitable(name: str, values: Floats, table_rows: int) -> str | None:
    present = values[np.isfinite(values)]
    if len(present) < len(values) / 2:
        return "mostly empty"
    levels, words = np.unique(present), _words(name)
    if len(levels) <= 2:
        return "flag" if len(levels) == 2 else "constant"
    if _MOMENTS.intersection(words) and any(low <= levels[0] and levels[-1] <= high for low, high in _MOMENT_RANGES):
        return "calendar"
    if (levels != np.round(levels)).any():
        return None
    if _is_calendar(words, levels):
        return "calendar"
    if _is_clock(levels):
        return "clock"
    # Unique whole numbers that fill much of their range are a counter: a measurement that dense would repeat.
    counter = len(levels) == len(present) >= _FEWEST_COUNTED and levels[-1] / 2 - levels[0] / 2 <= 2 * table_rows
    return "identifier" if _is_named_identifier(name) or (counter and _evenly_spread(levels)) else None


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


def _evenly_spread(levels: Floats) -> bool:
    position = (levels - levels[0]) / (levels[-1] - levels[0])
    return bool(np.abs(position - np.linspace(0, 1, len(levels))).max() < _UNEVEN)
