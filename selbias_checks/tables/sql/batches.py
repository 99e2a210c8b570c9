"""Batches in SQL: each row's batch, and the statements that count rows by batch."""

import datetime
import functools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from selbias_checks.tables.base import comparable
from selbias_checks.tables.batches import Batching, Periods
from selbias_checks.tables.filters import AllOf, Moment, OneOf, interval
from selbias_checks.tables.sql.columns import SqlColumns
from selbias_checks.tables.sql.conditions import condition
from selbias_checks.tables.sql.remote import to_micros
from selbias_checks.tables.sql.templates import Expression, constant, divide, fill
from selbias_checks.tables.types.columns import Storage

_BRANCHES = 6
"""Of each CASE in the search for a row's period. 500 periods then nest four deep, and SQL Server allows ten."""
_SLACK = datetime.timedelta(days=2)
"""More than a date can differ from UTC in any session's time zone."""
_EARLIEST, _LATEST = datetime.datetime.min + _SLACK, datetime.datetime.max - _SLACK


def batch_rows(columns: SqlColumns, source: sa.Select[Any], batching: Batching | None) -> sa.Subquery:
    """The columns of `source`, and `batch`: each row's batch. It means nothing where `in_batches` does not hold."""
    if batching is None:
        return source.add_columns(constant(0).label("batch")).subquery()
    name = batching.column
    if not (starts := _starts(columns, batching)):
        values = [] if isinstance(batching, Periods) else batching.values
        cases = [(condition(columns, OneOf(name, (value,))), constant(i)) for i, value in enumerate(values)]
        return source.add_columns((sa.case(*cases) if cases else constant(0)).label("batch")).subquery()
    timed = source.add_columns(columns.micros(name).label("micros")).subquery()
    batch = _search(timed.c.micros, starts)
    if (
        isinstance(batching, Periods)
        and len(lengths := set(np.diff(list(map(to_micros, batching.edges))).tolist())) == 1
    ):
        # Where no clock change makes one period shorter, a division is several times quicker.
        since, length = timed.c.micros - constant(to_micros(batching.edges[0])), constant(lengths.pop())
        batch = sa.cast(divide(since - since % length, length), sa.BigInteger)
    return sa.select(*list(timed.c)[:-1], batch.label("batch")).subquery()


def in_batches(columns: SqlColumns, batching: Batching | None) -> Expression:
    """Whether a row is in any batch."""
    if batching is None:
        return condition(columns, AllOf())
    name = batching.column
    if isinstance(batching, Periods):
        first, last = batching.edges[0], batching.edges[-1]
        exact = condition(columns, interval(Moment(name), first, last, strict_high=True))
    else:
        exact = condition(columns, OneOf(name, tuple(batching.values)))
        if not (starts := _starts(columns, batching)):
            return exact
        first, last = starts[0][0], starts[-1][0]
    day, is_stored_as_date = columns.flavour.day, columns.types[name].storage in (Storage.DATETIME, Storage.ZONED)
    if not day or not is_stored_as_date or first < _EARLIEST or last > _LATEST:
        return exact
    # Only a comparison of the bare column lets an engine skip partitions or use an index.
    start, end = (fill(day, constant(time.date().isoformat())) for time in (first - _SLACK, last + _SLACK))
    return sa.and_(columns.stored(name) >= start, columns.stored(name) < end, exact)


def value_counts(rows: sa.Subquery, sets: Iterable[Sequence[int]], has_grouping_sets: bool) -> sa.SelectBase:
    """Rows of (batch, count, size of the set, *keys) for each set of keys, with nulls for the keys outside it.

    `rows` is from `batch_rows`, and a set lists places in it.
    """
    *keys, batch = rows.c
    count, distinct = sa.func.count().label("n"), sorted({tuple(sorted({*places})) for places in sets})
    if has_grouping_sets:
        size = functools.reduce(operator.sub, map(sa.func.grouping, keys), constant(len(keys)))
        groups = (sa.tuple_(batch, *(keys[i] for i in places)) for places in distinct)
        return sa.select(batch, count, size.label("width"), *keys).group_by(sa.func.grouping_sets(*groups))
    parts = []
    for places in distinct:
        fields = (key if i in places else sa.null().label(key.name) for i, key in enumerate(keys))
        part = sa.select(batch, count, constant(len(places)).label("width"), *fields)
        parts.append(part.group_by(batch, *(keys[i] for i in places)))
    return sa.union_all(*parts)


def _starts(columns: SqlColumns, batching: Batching) -> list[tuple[datetime.datetime, int]]:
    """The time at which each batch starts, and its number, in the order of time; nothing unless batches are times."""
    if isinstance(batching, Periods):
        return [(edge, i) for i, edge in enumerate(batching.edges[:-1])]
    if columns.kind(batching.column) != "date" or not columns.flavour.micros:
        return []
    return sorted((time, i) for i, value in enumerate(batching.values) for time in comparable([value], "date"))


def _search(micros: Expression, starts: Sequence[tuple[datetime.datetime, int]]) -> Expression:
    """The last batch to start by a time, through a tree of comparisons. It needs no date function of the engine."""
    if len(starts) == 1:
        return constant(starts[0][1])
    width = math.ceil(len(starts) / _BRANCHES)
    parts = [starts[first : first + width] for first in range(0, len(starts), width)]
    ends = (constant(to_micros(part[0][0])) for part in parts[1:])
    cases = [(micros < end, _search(micros, part)) for end, part in zip(ends, parts, strict=False)]
    return sa.case(*cases, else_=_search(micros, parts[-1]))
