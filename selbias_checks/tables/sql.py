"""Tables in a database. Sampling and counting run there, and only their small answers come back."""

import functools
import itertools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from selbias_checks.errors import SourceError
from selbias_checks.tables.base import (
    MAX_GROUPS,
    ColumnKind,
    Key,
    LazyKinds,
    RowFilter,
    Segment,
    SegmentRequest,
    Table,
    check_group_count,
    check_unique,
    comparable,
    frame_of_rows,
    nested_values,
)
from selbias_checks.tables.sampling import TICKETS, shortlist_size, ticket

Expression = sa.ColumnElement[Any]

_COUNTS_PER_QUERY = 200


class SqlTable(Table):
    """The rows of a SQLAlchemy table, subquery or select, whose columns need not be declared.

    `connect` gives a context manager for a connection, as `Engine.connect` does. Only SELECT statements are sent.
    """

    def __init__(self, source: Any, connect: Callable[[], AbstractContextManager[sa.Connection]]) -> None:
        if isinstance(source, sa.TextClause):
            source = source.columns()
        self._source = source if isinstance(source, sa.FromClause) else source.subquery()
        self._connect = connect
        self._examples: dict[str, Any] = {}

    @functools.cached_property
    def kinds(self) -> Mapping[str, ColumnKind]:
        return LazyKinds(self._header[0], lambda name: _kind_of(self._example(name)))

    def segments(self, request: SegmentRequest) -> Iterator[Segment]:
        if request.group_by:
            self.tally(request.group_by)  # Refuses too many groups before the sort is paid for.
        found = []
        width = len(request.columns)
        with self._run(self._segment_query(request)) as result:
            for _, group in itertools.groupby(result, key=lambda row: row[0]):
                rows = list(group)
                _, seen, usable, *key = rows[0][:-width]
                values = [row[-width:] for row in rows[: min(int(usable), request.max_rows)]]
                found.append(Segment(tuple(key), seen, int(usable), np.array(values, np.float64).reshape(-1, width)))
        return iter(found if found or request.group_by else [Segment((), 0, 0, np.empty((0, width)))])

    def sample_rows(self, columns: Sequence[str], max_rows: int | None, seed: int) -> pd.DataFrame:
        rows = self._select(*self._keys(columns)).subquery()
        query = sa.select(*rows.c)
        if max_rows is not None:
            ranked = sa.select(
                *rows.c,
                sa.func.row_number().over(order_by=list(rows.c)).label("place"),
                sa.func.count().over().label("usable"),
            ).subquery()
            draw = ticket(ranked.c.place, seed, _constant)
            query = sa.select(*(ranked.c[column.name] for column in rows.c))
            query = query.where(_shortlisted(draw, ranked.c.usable, max_rows))
            query = query.order_by(draw, ranked.c.place).limit(max_rows)
        return frame_of_rows(self._fetch(query), columns, self)

    def count(self, filters: Sequence[RowFilter]) -> list[int]:
        counts: list[int] = []
        for start in range(0, len(filters), _COUNTS_PER_QUERY):
            conditions = map(self._condition, filters[start : start + _COUNTS_PER_QUERY])
            counts += self._fetch(self._select(*(sa.func.count(sa.case((c, _constant(1)))) for c in conditions)))[0]
        return counts

    def tally(self, columns: Sequence[str], where: RowFilter | None = None) -> dict[Key, int]:
        kept = self._select(_constant(1).label("one"), *self._keys(columns))
        one, *keys = kept.where(self._condition(where or RowFilter())).subquery().c
        rows = self._fetch(sa.select(*keys, sa.func.count(one)).group_by(*keys).limit(MAX_GROUPS + 1))
        check_group_count(len(rows), columns)
        return {tuple(row[:-1]): row[-1] for row in rows if row[-1]}

    def _segment_query(self, request: SegmentRequest) -> sa.Select[Any]:
        """Rows of (segment number, rows seen, rows usable, *key, *values), each segment's winners first.

        One statement gives counts and sample, so they agree even while the table is being written to.
        """
        rows = self._select(
            *self._keys(request.group_by),
            sa.case((self._condition(RowFilter(request.columns)), _constant(1)), else_=_constant(0)).label("ok"),
            *(self._number(name).label(f"v{i}") for i, name in enumerate(request.columns)),
        ).subquery()
        keys, values = list(rows.c)[: len(request.group_by)], list(rows.c)[len(request.group_by) + 1 :]
        # Unusable rows rank last. Leading with the flag itself would do that too, but sorts more slowly.
        lead = sa.case((rows.c.ok == _constant(1), values[0]), else_=_LARGEST)
        segment = keys or None
        ranked = sa.select(
            *keys,
            *values,
            sa.func.row_number()
            .over(partition_by=segment, order_by=[lead, rows.c.ok.desc(), *values[1:]])
            .label("place"),
            sa.func.count().over(partition_by=segment).label("seen"),
            sa.func.sum(rows.c.ok).over(partition_by=segment).label("usable"),
        ).subquery()
        keys, values = ([ranked.c[column.name] for column in part] for part in (keys, values))
        place, usable = ranked.c.place, ranked.c.usable
        draw = ticket(place, request.seed, _constant)
        number = sa.func.dense_rank().over(order_by=keys) if keys else _constant(1)
        # The first row of a segment always comes back, to carry the counts of one that has no usable row.
        return (
            sa.select(number, ranked.c.seen, usable, *keys, *values)
            .where((place == _constant(1)) | ((place <= usable) & _shortlisted(draw, usable, request.max_rows)))
            .order_by(*keys, draw, place)
        )

    def _condition(self, where: RowFilter) -> Expression:
        parts: list[Expression] = [self._number(name).between(-_LARGEST, _LARGEST) for name in where.finite]
        for name, value in where.equal.items():
            if value is None:
                parts.append(self._value(name).is_(None))
            elif (wanted := next(iter(comparable([value], self.kinds[name])), None)) is None:
                parts.append(sa.false())
            else:
                # Left untyped, a string also compares with an enum.
                untyped = sa.types.NullType() if isinstance(wanted, str) else None
                parts.append(self._value(name).bool_op("=")(sa.bindparam(None, wanted, type_=untyped)))
        if where.coefficients:
            first, *rest = (self._number(name) * float(c) for name, c in where.coefficients.items())
            parts.append(sum(rest, first) < -float(where.intercept))
        return sa.and_(sa.true(), *parts)

    def _keys(self, names: Sequence[str]) -> list[Expression]:
        return [self._value(name).label(f"k{i}") for i, name in enumerate(names)]

    def _value(self, name: str) -> Expression:
        """A column as it is, but with fractions as doubles and NaN as null."""
        example = self._example(name)
        if isinstance(example, list | dict):
            raise nested_values(name)
        if example is not None and not isinstance(example, float | Decimal):
            return self._column(name)
        number = self._number(name)
        # Where NaN exists it sorts above every number, and so does its negative.
        return sa.case(((number > _LARGEST) & (-number > _LARGEST), sa.null()), else_=number)

    def _number(self, name: str) -> Expression:
        # A column of nulls counts as numeric, though its declared type may have no cast to a number.
        return sa.cast(sa.null() if self._example(name) is None else self._column(name), sa.Double)

    def _column(self, name: str) -> Expression:
        names, dialect = self._header
        check_unique(name, names)
        # Dialects that fold names to upper case report them in lower case, and quote them correctly by themselves.
        return sa.column(sa.quoted_name(name, None if dialect.requires_name_normalize else True))

    def _example(self, name: str) -> Any:
        """A value that shows the column's type, which a query does not declare; None if there are only nulls."""
        if name not in self._examples:
            column = self._column(name)
            if self._header[1].name == "sqlite":
                # Any SQLite column may hold some text, which would be cast to zero. Text sorts above all numbers.
                query = self._select(sa.func.max(column))
            else:
                query = self._select(column).where(column.is_not(None)).limit(1)
            self._examples[name] = next((row[0] for row in self._fetch(query)), None)
        return self._examples[name]

    @functools.cached_property
    def _header(self) -> tuple[list[str], sa.Dialect]:
        with self._run(self._select(sa.literal_column("*")).where(sa.false())) as result:
            return list(result.keys()), result.dialect

    def _select(self, *columns: Any) -> sa.Select[Any]:
        return sa.select(*columns).select_from(self._source)

    def _fetch(self, query: sa.Select[Any]) -> Sequence[Any]:
        with self._run(query) as result:
            return result.all()

    @contextmanager
    def _run(self, query: sa.Select[Any]) -> Iterator[sa.CursorResult[Any]]:
        try:
            with self._connect() as connection, connection.execute(query) as result:
                yield result
        except sa.exc.SQLAlchemyError as error:
            raise SourceError(f"The database could not answer: {describe(error)}") from None


def describe(error: Exception) -> str:
    """The first line of the driver's own message, without the statement and its parameters."""
    cause = getattr(error, "orig", None) or error
    return str(cause).strip().partition("\n")[0] or type(cause).__name__


def _constant(number: float) -> Expression:
    """A number of ours, written into the statement so that every dialect types it alike."""
    return sa.literal_column(repr(number), sa.BigInteger if isinstance(number, int) else sa.Double)


_LARGEST = _constant(sys.float_info.max)


def _shortlisted(draw: Expression, rows: Expression, size: int) -> Expression:
    return draw * sa.cast(rows, sa.Double) <= _constant(shortlist_size(size) * TICKETS)


def _kind_of(value: Any) -> ColumnKind:
    if isinstance(value, bool):
        return "boolean"
    if value is None or isinstance(value, int | float | Decimal):
        return "number"
    return "text" if isinstance(value, str | bytes) else "other"
