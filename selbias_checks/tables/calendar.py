"""Cutting a table into consecutive batches: hours, days, weeks or months of a time column, or a column's values."""

import datetime
import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from selbias_checks.errors import InputError
from selbias_checks.tables.base import Table
from selbias_checks.tables.batches import Batching, Periods, Values
from selbias_checks.tables.groups import label_text

MAX_BATCH_VALUES = 20_000
"""Values of a batch column: fifty years of days. With more it is a time, which needs `every`."""

_STEPS: dict[str, Any] = {
    "hour": pd.Timedelta(hours=1),
    "day": pd.DateOffset(days=1),
    "week": pd.DateOffset(days=7),
    "month": pd.DateOffset(months=1),
}
"""An hour is sixty minutes. The others follow the wall clock."""

_NAMES = {"hour": "%Y-%m-%d %H:%M", "day": "%Y-%m-%d", "week": "%Y-%m-%d", "month": "%Y-%m"}

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_YEAR_NOT_FIRST = re.compile(
    rf"\d\d?[./-](\d\d?[./-])?\d\d(\d\d)?\b.*|q[1-4]\W*\d+|(\d+\W*)?({_MONTHS})[a-z]{{0,6}}(\W*\d.*)?", re.IGNORECASE
)


@dataclass(frozen=True)
class Cut:
    """Consecutive batches, oldest first. Some may have no rows."""

    batching: Batching
    names: tuple[str, ...]
    rows: int
    """Of the whole table."""
    unplaced: int
    """Rows with a null in the column."""
    notes: tuple[str, ...] = ()


def cut(
    table: Table,
    column: str,
    count: int,
    every: str | None = None,
    timezone: str | None = None,
    last: str | None = None,
) -> Cut:
    """Up to `count` batches, from no earlier than the table's first row.

    Args:
        every: "hour", "day", "week" from Monday, or "month". None makes a batch of each value.
        timezone: Where a day begins, for times with a zone. By default, in the column's own zone, or else in UTC.
        last: A time in the last batch, or its value. By default, that of the newest row.

    >>> from selbias_checks.tables.sources import as_table
    >>> table = as_table(pd.DataFrame({"at": pd.to_datetime(["2025-03-01", "2025-03-04"])}))
    >>> cut(table, "at", 3, "day").names
    ('2025-03-02', '2025-03-03', '2025-03-04')
    """
    column = table.resolve(column)
    if every is None:
        return _by_value(table, column, count, last)
    if table.kinds[column] != "date" and table.count_by_batch(None, [], 0).rows.any():
        raise InputError(
            f"`every` needs dates or times, and {column!r} holds none that can be read for certain. Convert the "
            "column, or leave `every` out to make a batch of each value."
        )
    return _by_period(table, column, count, every, timezone, last)


def _by_period(table: Table, column: str, count: int, every: str, timezone: str | None, last: str | None) -> Cut:
    extent = table.extent(column) if table.kinds[column] == "date" else None
    if extent is None or extent.first is None or extent.last is None:
        raise _no_rows(column)
    zone, notes = "UTC", _unplaced(extent.nulls, column)
    if extent.zoned:
        zone = timezone or extent.zone or zone
    elif timezone:
        notes += (f"The times in {column!r} have no zone, so they are taken as they stand and `timezone` is unused.",)
    try:
        first = pd.Timestamp(extent.first, tz="UTC")
        newest = pd.Timestamp(extent.last, tz="UTC").tz_convert(zone)
        if last is not None:
            newest = _given_time(last, zone, extent.zoned)
        edges = _edges(newest, every, count)
        instants = [edge.tz_convert(None).to_pydatetime() for edge in edges]
    except (OverflowError, ValueError, NotImplementedError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"The newest time in {column!r} is {extent.last}. Name the `batch` to judge.") from None
    skipped = sum(end <= first for end in edges[1:-1])
    names = tuple(edge.strftime(_NAMES[every]) for edge in edges[skipped:-1])
    return Cut(Periods(column, tuple(instants[skipped:])), names, extent.rows, extent.nulls, notes)


def _given_time(text: str, zone: str, zoned: bool) -> pd.Timestamp:
    try:
        time = pd.to_datetime(text, format="ISO8601")
    except ValueError:
        time = None
    if time is None or pd.isna(time):
        raise InputError(f"batch must be a date or time that starts with the year, such as 2025-03-04; got {text!r}.")
    if time.tzinfo and zoned:
        return time.tz_convert(zone)
    return _on_the_clock(time.tz_localize(None), zone)


def _on_the_clock(time: pd.Timestamp, zone: Any) -> pd.Timestamp:
    """Where the clocks change, the first moment at which they show this time or a later one."""
    return time.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")


def _edges(newest: pd.Timestamp, every: str, count: int) -> list[pd.Timestamp]:
    """The start of each of `count` periods, of which the last holds `newest`, and the end of that one."""
    wall, steps = newest.tz_localize(None), range(1 - count, 2)
    if every == "hour":
        start = newest - (wall - wall.floor("h"))
        return [start + n * _STEPS[every] for n in steps]
    days_in = {"day": 0, "week": wall.weekday(), "month": wall.day - 1}[every]
    start = wall.normalize() - datetime.timedelta(days=days_in)
    return [_on_the_clock(start + n * _STEPS[every], newest.tzinfo) for n in steps]


def _by_value(table: Table, column: str, count: int, last: str | None) -> Cut:
    try:
        rows = {value: found for (value,), found in table.tally([column], limit=MAX_BATCH_VALUES).items()}
    except InputError as error:
        if table.kinds[column] != "date":
            raise
        raise InputError(f"{error} Say how long a batch is, as in `every='day'`.") from None
    total, nulls = sum(rows.values()), rows.pop(None, 0)
    if not rows:
        raise _no_rows(column)
    if all(isinstance(value, str) and _YEAR_NOT_FIRST.fullmatch(value.strip()) for value in rows):
        raise InputError(
            f"The values of {column!r}, such as {min(rows)!r}, do not sort in the order of time. Convert them to dates."
        )
    if table.kinds[column] == "date" and len(rows) > sum(rows.values()) / 2 > count:
        raise InputError(f"Nearly every row has its own {column!r}. Say how long a batch is, as in `every='day'`.")
    values = sorted(rows, key=_natural)
    if last is not None:
        wanted = _given_value(last, table.kinds[column], values)
        values = [*(value for value in values if _natural(value) < _natural(wanted)), wanted]
    values = values[-count:]
    return Cut(Values(column, tuple(values)), tuple(map(label_text, values)), total, nulls, _unplaced(nulls, column))


def _given_value(text: str, kind: str, values: list[Any]) -> Any:
    if kind == "date":
        return _given_time(text, "UTC", zoned=True).tz_convert(None).to_pydatetime()
    for value in values:
        if label_text(value) == text:
            return value
    if kind != "number":
        return text
    try:
        return pd.to_numeric(pd.Series([text])).tolist()[0]
    except ValueError:
        raise InputError(f"batch must be a number, as the `batch_by` column holds; got {text!r}.") from None


def _natural(value: Any) -> list[Any]:
    """Sorts "week 9" before "week 10"."""
    if not isinstance(value, str):
        return ["", value]
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", value))]


def _unplaced(nulls: int, column: str) -> tuple[str, ...]:
    return (f"{nulls:,} rows have no {column!r}, so they belong to no batch.",) if nulls else ()


def _no_rows(column: str) -> InputError:
    return InputError(f"No row of the table has a value in {column!r}, so it has no batches.")
