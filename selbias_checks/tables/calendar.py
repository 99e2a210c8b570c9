"""Cutting a table into consecutive batches: hours, days, weeks or months of a time column, or a column's values."""

import contextlib
import datetime
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from selbias_checks.errors import InputError, SelbiasError
from selbias_checks.tables import periods
from selbias_checks.tables.base import Table
from selbias_checks.tables.batch_names import in_time_order
from selbias_checks.tables.batches import Batching, Counts, Extent, Periods, Values
from selbias_checks.tables.filters import IsNull, Not
from selbias_checks.tables.groups import label_text
from selbias_checks.tables.periods import Zones
from selbias_checks.tables.types.dates import Stamp
from selbias_checks.wording import counted

LAST_COMPLETE = "last_complete"

MAX_BATCH_VALUES = 20_000
"""Values of a batch column: fifty years of days. With more it is a time, which needs `every`."""

_DAY, _WEEK, _YEAR = (datetime.timedelta(days=days) for days in (1, 7, 366))
_FURTHEST_AHEAD = datetime.timedelta(hours=14)
"""No zone's clocks are further ahead of UTC."""
_OLD = 2
"""A newest batch that ended more than this many periods ago has its age stated."""


@dataclass(frozen=True)
class Cut:
    """Consecutive batches, oldest first. Some may have no rows."""

    table: Table
    """The table to read them from. If the last batch was named or set by the clock, it holds few other rows."""
    batching: Batching
    names: tuple[str, ...]
    starts: tuple[datetime.datetime, ...] | None
    """When each batch begins, by the local clock. None where batches are not times."""
    counts: Counts
    """The rows of each batch."""
    zones: Zones
    zone: str | None
    """The zone of `names` and `starts`. None where times have none."""
    rows: int | None = None
    """Of the whole table. None if only the batches were read."""
    unplaced: int = 0
    """Rows with a null in the column, where the whole table was read."""
    notes: tuple[str, ...] = ()
    age: str | None = None
    """A sentence on how old the last batch is, if nobody named it and it is old."""
    doubt: str | None = None
    """Why the last batch may not be the newest load, so that it must not pass."""


def now() -> datetime.datetime:
    """In UTC, without a zone."""
    return datetime.datetime.now(datetime.UTC).replace(tzinfo=None)


def cut(
    table: Table,
    column: str,
    count: int,
    every: str | None = None,
    timezone: str | None = None,
    last: str | None = None,
    *,
    delay: str | None = None,
    stored_timezone: str | None = None,
) -> Cut:
    """Up to `count` batches. Empty ones from before the table began are left out, unless all are empty.

    Args:
        every: "hour", "day", "week" from Monday, or "month". None makes a batch of each value.
        timezone: Where a day begins. By default, in the column's own zone, or `stored_timezone`, or else in UTC.
        last: A time in the last batch, or its value, or `LAST_COMPLETE` for the newest period that ended at least
            `delay` ago. By default, that of the newest row that is not dated in the future.
        stored_timezone: The zone of times that are stored without one. By default they are local times.

    >>> from selbias_checks.tables.sources import as_table
    >>> table = as_table(pd.DataFrame({"at": pd.to_datetime(["2025-03-01", "2025-03-04"])}))
    >>> cut(table, "at", 3, "day").names
    ('2025-03-02', '2025-03-03', '2025-03-04')
    """
    column = table.resolve(column)
    if delay is not None and last != LAST_COMPLETE:
        raise InputError(f"delay needs batch={LAST_COMPLETE!r}, since it counts back from the clock.")
    if every is None:
        if last == LAST_COMPLETE:
            raise InputError(f"batch={LAST_COMPLETE!r} needs the length of a batch, as in `every='day'`.")
        return _by_value(table, column, count, last)
    asked = _Request(column, count, every, timezone, stored_timezone)
    try:
        if last is None:
            return asked.up_to_newest_row(table)
        if last == LAST_COMPLETE:
            return asked.up_to(table, pd.Timestamp(now(), tz="UTC") - periods.duration(delay), complete=True)
        return asked.up_to(table, _given_time(last), complete=False)
    except (OverflowError, ValueError, NotImplementedError) as error:
        if isinstance(error, SelbiasError):
            raise
        raise InputError(f"The batches of {column!r} fall outside the calendar. Check `batch` and `delay`.") from None


@dataclass(frozen=True)
class _Request:
    """How to cut a column of times into periods."""

    column: str
    count: int
    every: str
    timezone: str | None
    stored_timezone: str | None

    def up_to_newest_row(self, table: Table) -> Cut:
        extent = self._extent(table)
        if extent.first is None or extent.last is None:
            raise _no_rows(self.column)
        zones, newest = self._zones(extent), extent.last
        if extent.first <= (present := _present(zones, extent.zoned)) < newest:
            newest = self._newest_up_to(table, present, extent)
        edges = periods.edges(zones.local_time(newest, extent.zoned), self.every, self.count)
        found = self._cut(table, table, edges, extent)
        end = zones.stored_time(edges[-1], extent.zoned)
        ahead = 0
        if extent.last >= end:
            ahead = extent.rows - extent.nulls - int(self._counts(table, [extent.first, end])[0])
        age = _age(found.names[-1], pd.Timestamp(now(), tz="UTC") - edges[-1], edges[-1] - edges[-2])
        return _with_unplaced(replace(found, rows=extent.rows, age=age), extent.nulls, ahead)

    def _newest_up_to(self, table: Table, present: datetime.datetime, extent: Extent) -> datetime.datetime:
        """A time in the newest period that has begun and has rows. `Table.within` is exact only to a day or so."""
        zones, first = self._zones(extent), extent.first or present
        recent = periods.edges(zones.local_time(present, extent.zoned), self.every, 4 * 24)
        edges = sorted({zones.stored_time(edge, extent.zoned) for edge in recent})
        if len(filled := np.flatnonzero(self._counts(table, edges))):
            return edges[filled[-1]]
        return self._extent(_around(table, self.column, first, edges[0])).last or first

    def up_to(self, table: Table, time: pd.Timestamp, complete: bool) -> Cut:
        """The batches up to the one that holds `time`, or if `complete`, up to the one before it."""
        # The column's zone sets the edges, and text shows its zone only when read. So first go by UTC.
        wall = pd.Timestamp(time.tz_localize(None), tz="UTC")
        rough = periods.edges(wall, self.every, self.count + complete)
        extent = self._extent(_around(table, self.column, *(Zones().stored_time(rough[n], True) for n in (0, -1))))
        zones = self._zones(extent)
        is_instant = time.tzinfo is not None and (complete or zones.zone(extent.zoned) is not None)
        time = time.tz_convert(zones.local) if is_instant else periods.on_the_clock(time.tz_localize(None), zones.local)
        edges = periods.edges(time, self.every, self.count + complete)[: self.count + 1]
        window = _around(table, self.column, *(zones.stored_time(edges[n], extent.zoned) for n in (0, -1)))
        return self._cut(table, window, edges, extent)

    def _holds_times(self, table: Table) -> bool:
        table.types.read_as_times(self.column)
        return table.kinds[self.column] == "date"

    def _extent(self, table: Table) -> Extent:
        if self._holds_times(table):
            return table.extent(self.column)
        if table.types[self.column].stamp is Stamp.SERIAL:
            raise InputError(
                f"{self.column!r} looks like a spreadsheet's serial dates, which count days from either 1900 or 1904. "
                "Format the cells as dates and save the file again, or convert the column."
            )
        if table.count([Not(IsNull(self.column))])[0]:
            raise InputError(
                f"`every` needs dates or times, and {self.column!r} holds none that can be read for certain. Convert "
                "the column to dates, or to text that starts with the year, such as 2025-03-04."
            )
        return Extent(None, None, 0, 0, zoned=False)

    def _zones(self, extent: Extent) -> Zones:
        stored = self.stored_timezone or (None if extent.zoned else self.timezone)
        return Zones(self.timezone or extent.zone or (None if extent.zoned else stored) or "UTC", stored)

    def _cut(self, whole: Table, table: Table, edges: list[pd.Timestamp], extent: Extent) -> Cut:
        zones = self._zones(extent)
        # A stored wall clock shows one hour twice in autumn, and its rows cannot be told apart.
        starts = {zones.stored_time(edge, extent.zoned): edge for edge in reversed(edges[:-1])}
        end = zones.stored_time(edges[-1], extent.zoned)
        if end in starts:
            end += edges[-1] - edges[-2]
        stored = [*sorted(starts), end]
        counts = self._counts(table, stored)
        first, before = int(np.argmax(counts > 0)), [stored[0] - max(_WEEK, stored[1] - stored[0]), stored[0]]
        if first and self._counts(_around(whole, self.column, *before), before).any():
            first = 0  # The table is older than these empty batches, so they are its nights, weekends or outages.
        local = [starts[start] for start in stored[first:-1]]
        return Cut(
            table=table,
            batching=Periods(self.column, tuple(stored[first:])),
            names=tuple(periods.name(start, self.every) for start in local),
            starts=tuple(start.tz_localize(None).to_pydatetime() for start in local),
            counts=counts[first:],
            zones=zones,
            zone=zones.zone(extent.zoned),
            notes=self._notes(table, extent),
        )

    def _counts(self, table: Table, edges: list[datetime.datetime]) -> Counts:
        if not self._holds_times(table):  # Text and numbers show their type only where they have values.
            return np.zeros(len(edges) - 1, np.int64)
        return table.count_by_batch(Periods(self.column, edges), [], 0).rows

    def _notes(self, table: Table, extent: Extent) -> tuple[str, ...]:
        if not self._holds_times(table):  # Only a scan of the whole table could tell the two causes apart.
            return (
                f"Either the table has no rows in these batches, or {self.column!r} holds no dates. In a database, "
                "dates in text must start with the year, as in 2025-03-04.",
            )
        if extent.zoned or extent.first is None or self.stored_timezone or self.timezone in (None, "UTC"):
            return ()
        return (
            f"The times in {self.column!r} have no zone, so they are taken as local times in {self.timezone}. If they "
            "are in UTC, say so with `stored_timezone`.",
        )


def _around(table: Table, column: str, start: datetime.datetime, end: datetime.datetime) -> Table:
    """The rows between two times, with a day to spare for an engine that takes days in its own zone."""
    return table.within(column, max(start, datetime.datetime.min + _DAY) - _DAY, end + _DAY)


def _present(zones: Zones, zoned: bool) -> datetime.datetime:
    """The latest time that a row can truly have, as the column stores it."""
    if zones.zone(zoned) is None:
        return now() + _FURTHEST_AHEAD
    return zones.stored_time(pd.Timestamp(now(), tz="UTC"), zoned)


def _given_time(text: str) -> pd.Timestamp:
    with contextlib.suppress(ValueError):
        if not pd.isna(time := pd.to_datetime(text, format="ISO8601")):
            return time
    raise InputError(
        f"batch must be {LAST_COMPLETE}, or a date or time that starts with the year, such as 2025-03-04; got {text!r}."
    )


def _age(name: str, since: datetime.timedelta, period: datetime.timedelta) -> str | None:
    if since <= _OLD * period:
        return None
    length = counted(since.days, "day") if since >= 2 * _DAY else counted(int(since.total_seconds() // 3600), "hour")
    return f"The newest batch, {name}, is {length} old."


def _with_unplaced(found: Cut, nulls: int, ahead: int) -> Cut:
    """Account for rows without a time, or with a future one. Enough of them to be a load may be the newest load."""
    column = found.batching.column
    kinds = {f"no {column!r}": nulls, f"a future {column!r}": ahead}
    notes = tuple(
        f"Rows with {kind} belong to no batch. The table has {rows:,}." for kind, rows in kinds.items() if rows
    )
    found = replace(found, unplaced=nulls, notes=(*notes, *found.notes))
    small_batch = np.quantile(found.counts[found.counts > 0], 0.25)
    if (most := max(nulls, ahead)) <= small_batch / 2:
        return found
    kind = max(kinds, key=kinds.__getitem__)
    doubt = (
        f"The table has {counted(most, 'row')} with {kind}, enough to be its newest load. If such rows are usual, name "
        f"the `batch` to judge, or use batch={LAST_COMPLETE!r} with `every`."
    )
    return replace(found, doubt=doubt)


def _by_value(table: Table, column: str, count: int, last: str | None) -> Cut:
    narrowed = None if last is None else _days_up_to(table, column, count, last)
    table = narrowed or table
    kind, rows = table.kinds[column], _tally(table, column)
    total, nulls = sum(rows.values()), rows.pop(None, 0)
    if not rows:
        raise _no_rows(column)
    if kind == "date" and len(rows) > sum(rows.values()) / 2 > count:
        raise InputError(f"Nearly every row has its own {column!r}. Say how long a batch is, as in `every='day'`.")
    wanted = None if last is None else _given_value(last, kind, rows)
    values = in_time_order({*rows} if last is None else {*rows, wanted}, column)
    zoned, ahead = table.types[column].zoned, []
    if last is not None:
        values = values[: values.index(wanted) + 1]
    elif kind == "date" and values[0] <= (present := _present(Zones(), zoned)):
        values, ahead = [v for v in values if v <= present], [v for v in values if v > present]
    values, age = values[-count:], None
    if kind == "date" and len(values) > 1:
        step = np.quantile(np.diff(values), 0.5, method="lower")
        # A date that lies ten such histories back is a placeholder, such as 1970-01-01.
        values = [value for value in values if (values[-1] - value - _YEAR) / count / 10 <= step]
        age = None if last else _age(label_text(values[-1]), now() - values[-1] - step, step)
    found = Cut(
        table=table,
        batching=Values(column, tuple(values)),
        names=tuple(map(label_text, values)),
        starts=tuple(values) if kind == "date" else None,
        counts=np.array([rows.get(value, 0) for value in values], np.int64),
        zones=Zones(),
        zone=Zones().zone(zoned),
        rows=None if narrowed else total,
        age=age,
    )
    return found if last else _with_unplaced(found, nulls, sum(rows[value] for value in ahead))


def _days_up_to(table: Table, column: str, count: int, last: str) -> Table | None:
    """If the batches are dates: the table from far enough back to hold `count` of them, be they days or years apart."""
    if not periods.YEAR_FIRST_DATE.match(last):
        return None
    with contextlib.suppress(InputError, OverflowError):  # A name may start like a date and be none.
        end = _given_value(last, "date", {})
        for step in (2 * _DAY, _WEEK, 32 * _DAY, _YEAR):
            window = _around(table, column, end - count * step, end)
            days = [day for day in _tally(window, column) if isinstance(day, datetime.datetime) and day <= end]
            if len(days) >= count:
                break
        return window if days else None
    return None


def _tally(table: Table, column: str) -> dict[Any, int]:
    try:
        return {value: rows for (value,), rows in table.tally([column], limit=MAX_BATCH_VALUES).items()}
    except InputError as error:
        if table.kinds[column] != "date":
            raise
        raise InputError(f"{error} Say how long a batch is, as in `every='day'`.") from None


def _given_value(text: str, kind: str, values: dict[Any, int]) -> Any:
    if kind == "date":
        time = _given_time(text)
        return (time.tz_convert(None) if time.tzinfo else time).to_pydatetime()
    for value in values:
        if label_text(value) == text:
            return value
    if kind != "number":
        return text
    try:
        return pd.to_numeric(pd.Series([text])).tolist()[0]
    except ValueError:
        raise InputError(f"batch must be a number, as the `batch_by` column holds; got {text!r}.") from None


def _no_rows(column: str) -> InputError:
    return InputError(f"No row of the table has a value in {column!r}, so it has no batches.")
