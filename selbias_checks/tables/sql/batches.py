"""Batches in SQL: each row's batch, and the statements that count rows by batch."""

import datetime
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from selbias_checks.tables.base import comparable
from selbias_checks.tables.batches import Batching, Periods
from selbias_checks.tables.column_types import Storage
from selbias_checks.tables.filters import OneOf
from selbias_checks.tables.remote import to_micros
from selbias_checks.tables.sql.columns import SqlColumns
from selbias_checks.tables.sql.conditions import condition
from selbias_checks.tables.sql.dialects import Expression, constant, fill

_BRANCHES = 6
"""Of each CASE in the search for a row's period. 500 periods then nest four deep, and SQL Server allows ten."""
_SLACK = datetime.timedelta(days=2)
"""More than a date can differ from UTC in any session's time zone."""


def batch_rows(columns: SqlColumns, source: sa.Select[Any], batching: Batching | None) -> sa.Subquery:
    """The columns of `source`, and `batch`: each row's batch, or null."""
    if batching is None:
        return source.add_columns(constant(0).label("batch")).subquery()
    name = batching.column
    if (steps := _steps(columns, batching)) is None:
        assert not isinstance(batching, Periods)
        cases = [(condition(columns, OneOf(name, (value,))), constant(i)) for i, value in enumerate(batching.values)]
        return source.add_columns((sa.case(*cases) if cases else _no_batch()).label("batch")).subquery()
    timed = source.add_columns(columns.micros(name).label("micros")).subquery()
    return sa.select(*list(timed.c)[:-1], _search(timed.c.micros, steps).label("batch")).subquery()


def near_batches(columns: SqlColumns, batching: Batching | None) -> list[Expression]:
    """Conditions that every row in a batch meets. They name the bare column, so that partitions and indexes serve."""
    if batching is None:
        return []
    name, day = batching.column, columns.flavour.day
    if (steps := _steps(columns, batching)) is None:
        assert not isinstance(batching, Periods)
        return [condition(columns, OneOf(name, tuple(batching.values)))]
    if not day or len(steps) < 2 or columns.types[name].storage not in (Storage.DATETIME, Storage.ZONED):
        return []
    first, last, stored = steps[1][0], steps[-1][0], columns.stored(name)
    if first < datetime.datetime.min + _SLACK or last > datetime.datetime.max - _SLACK:
        return []
    start, end = (fill(day, constant(time.date().isoformat())) for time in (first - _SLACK, last + _SLACK))
    return [stored >= start, stored < end]


def value_counts(rows: sa.Subquery, keys: Sequence[Expression], has_grouping_sets: bool) -> sa.SelectBase:
    """Rows of (batch, count, *keys), in each of which all keys but one are null."""
    batch, count = rows.c.batch, sa.func.count().label("n")
    if has_grouping_sets:
        sets = sa.func.grouping_sets(*(sa.tuple_(batch, key) for key in keys))
        return sa.select(batch, count, *keys).where(batch.is_not(None)).group_by(sets)
    parts = []
    for key in keys:
        fields = (other if other is key else sa.null().label(other.name) for other in keys)
        parts.append(sa.select(batch, count, *fields).where(batch.is_not(None)).group_by(batch, key))
    return sa.union_all(*parts)


_Step = tuple[datetime.datetime, int | None]
"""A time, and the batch of the rows from then until the next step."""


def _steps(columns: SqlColumns, batching: Batching) -> list[_Step] | None:
    """None unless the batches are times."""
    if isinstance(batching, Periods):
        starts = list(zip(batching.edges, [*range(len(batching)), None], strict=True))
    elif columns.kind(batching.column) == "date" and columns.flavour.micros:
        times = {time: i for i, value in enumerate(batching.values) for time in comparable([value], "date")}
        ends = {time + datetime.timedelta.resolution: None for time in times if time < datetime.datetime.max}
        starts = sorted((ends | times).items())
    else:
        return None
    return [(datetime.datetime.min, None), *starts]


def _search(micros: Expression, steps: Sequence[_Step]) -> Expression:
    """A tree of comparisons. It needs no date function, and the periods may be uneven."""
    if len(steps) == 1:
        batch = steps[0][1]
        return _no_batch() if batch is None else constant(batch)
    width = -(-len(steps) // _BRANCHES)
    first, *later = (steps[start : start + width] for start in range(0, len(steps), width))
    # From the last down, so that a null time falls through to the first step, which is in no batch.
    cases = [(micros >= constant(to_micros(part[0][0])), _search(micros, part)) for part in reversed(later)]
    return sa.case(*cases, else_=_search(micros, first))


def _no_batch() -> Expression:
    return sa.func.nullif(constant(0), constant(0))  # A null that every engine takes for an integer.
