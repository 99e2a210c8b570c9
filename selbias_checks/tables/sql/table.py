"""Tables in a database. Sampling and counting run there, and only their small answers come back."""

import copy
import datetime
import functools
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from selbias_checks.errors import SourceError
from selbias_checks.tables.base import ColumnKind, LazyKinds, Segment, SegmentRequest, Table
from selbias_checks.tables.filters import AllOf, Filter
from selbias_checks.tables.groups import MAX_GROUPS, Key
from selbias_checks.tables.remote import (
    plain_key,
    sample_column,
    totals_in_batches,
)
from selbias_checks.tables.sampling import TICKETS, shortlist_size, ticket
from selbias_checks.tables.sql.columns import LARGEST, SqlColumns
from selbias_checks.tables.sql.conditions import condition, flag
from selbias_checks.tables.sql.dialects import Expression, constant, fill, flavour_of

_FEW_COLUMNS = 8
"""The types of this many columns are asked for one at a time. A caller who wants more probably wants them all."""
_EXAMPLE_ROWS = 50
_CELLS_PER_FETCH = 200_000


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
        self._looked_at_all = False

    @property
    def kinds(self) -> Mapping[str, ColumnKind]:
        return LazyKinds(list(map(str, self._columns.names)), self._columns.kind)

    def segments(self, request: SegmentRequest) -> Iterator[Segment]:
        if request.group_by:
            self.tally(request.group_by)  # Refuses too many groups before the sort is paid for.
        found = []
        width, kinds = len(request.columns), self._kinds(request.group_by)
        with self._run(self._segment_query(request)) as result:
            for _, group in itertools.groupby(result, key=lambda row: row[0]):
                rows = iter(group)
                first = next(rows)
                _, seen, usable, *key = first[:-width]
                winners = itertools.islice(itertools.chain([first], rows), min(int(usable), request.max_rows))
                values: Any = np.fromiter((row[-width:] for row in winners), np.dtype((np.float64, (width,))))
                if not request.complete:
                    values[values == sys.float_info.max] = np.nan
                found.append(Segment(plain_key(key, kinds), seen, int(usable), values))
        return iter(found if found or request.group_by else [Segment((), 0, 0, np.empty((0, width)))])

    def sample_rows(
        self, columns: Sequence[str], max_rows: int | None, seed: int, where: Filter | None = None
    ) -> pd.DataFrame:
        kinds = self._kinds(columns)
        rows = self._select(*self._keys(columns)).where(condition(self._columns, where or AllOf())).subquery()
        query = sa.select(*rows.c)
        if max_rows is not None:
            ranking = [rows.c[i] for i in sorted(range(len(kinds)), key=lambda i: kinds[i] != "number")]
            ranked = sa.select(
                *rows.c,
                sa.func.row_number().over(order_by=ranking[: self._columns.flavour.sort_keys]).label("place"),
                sa.func.count().over().label("usable"),
            ).subquery()
            draw = ticket(ranked.c.place, seed, constant)
            query = sa.select(*(ranked.c[column.name] for column in rows.c))
            query = query.where(_shortlisted(draw, ranked.c.usable, max_rows))
            query = query.order_by(draw, ranked.c.place).limit(max_rows)

        def frame(rows: Sequence[Any]) -> pd.DataFrame:
            cells = pd.DataFrame(map(tuple, rows), columns=range(len(columns)), dtype=object)
            return pd.DataFrame({name: sample_column(cells[i], kinds[i]) for i, name in enumerate(columns)})

        with self._run(query) as result:
            parts = list(map(frame, result.partitions(_CELLS_PER_FETCH // len(columns))))
        return pd.concat(parts, ignore_index=True) if parts else frame([])

    def totals(
        self, filters: Sequence[Filter], group_by: Sequence[str] = (), weight: str | None = None
    ) -> dict[Key, list[float]]:
        return self._totals(filters, group_by, weight, AllOf())

    def tally(self, columns: Sequence[str], where: Filter | None = None) -> dict[Key, int]:
        return {key: int(count) for key, (count,) in self._totals([AllOf()], columns, None, where or AllOf()).items()}

    def _parse_text(self, names: Iterable[str]) -> "SqlTable":
        def fetch(value: Expression, where: Expression, limit: int) -> list[Any]:
            return [row[0] for row in self._fetch(self._select(value).where(where).limit(limit))]

        table = copy.copy(self)
        table._columns = self._columns.parse_text(names, fetch)
        return table

    def _totals(
        self, filters: Sequence[Filter], group_by: Sequence[str], weight: str | None, where: Filter
    ) -> dict[Key, list[float]]:
        columns = self._columns
        amount = constant(1) if weight is None else columns.finite(weight)
        total: Any = sa.func.count if weight is None else sa.func.sum

        def fetch(batch: Sequence[Filter]) -> Sequence[Any]:
            parts = (sa.case((condition(columns, part), amount)).label(f"p{i}") for i, part in enumerate(batch))
            kept = self._select(*self._keys(group_by), constant(1).label("one"), *parts).where(
                condition(columns, where)
            )
            fields = list(kept.subquery().c)
            keys, (one, *amounts) = fields[: len(group_by)], fields[len(group_by) :]
            query = sa.select(*keys, sa.func.count(one), *map(total, amounts)).group_by(*keys)
            return self._fetch(query.limit(MAX_GROUPS + 1))

        return totals_in_batches(group_by, self._kinds(group_by), filters, columns.flavour.counts_per_query, fetch)

    def _segment_query(self, request: SegmentRequest) -> sa.Select[Any]:
        """Rows of (segment number, rows seen, rows usable, *key, *values), each segment's winners first.

        One statement gives counts and sample, so they agree even while the table is being written to.
        """
        columns = self._columns
        # LARGEST stands in for what is missing, since engines differ on where a null ranks.
        numbers = [
            columns.number(name) if request.complete else columns.finite(name, LARGEST) for name in request.columns
        ]
        rows = self._select(
            *self._keys(request.group_by),
            flag(columns, request.usable).label("ok"),
            *(number.label(f"v{i}") for i, number in enumerate(numbers)),
        ).subquery()
        keys, values = list(rows.c)[: len(request.group_by)], list(rows.c)[len(request.group_by) + 1 :]
        # Unusable rows rank last. Leading with the flag itself would do that too, but sorts more slowly.
        ranking = [sa.case((rows.c.ok == constant(1), values[0]), else_=LARGEST), rows.c.ok.desc(), *values[1:]]
        segment = [
            fill(columns.flavour.partition, key) if columns.is_double(name) else key
            for name, key in zip(request.group_by, keys, strict=True)
        ] or None
        ranked = sa.select(
            *keys,
            *values,
            sa.func.row_number().over(partition_by=segment, order_by=ranking).label("place"),
            sa.func.count().over(partition_by=segment).label("seen"),
            sa.func.sum(rows.c.ok).over(partition_by=segment).label("usable"),
        ).subquery()
        keys, values = ([ranked.c[column.name] for column in part] for part in (keys, values))
        place, usable = ranked.c.place, ranked.c.usable
        draw = ticket(place, request.seed, constant)
        number = sa.func.dense_rank().over(order_by=keys) if keys else constant(1)
        # The first row of a segment always comes back, to carry the counts of one that has no usable row.
        return (
            sa.select(number, ranked.c.seen, usable, *keys, *values)
            .where((place == constant(1)) | ((place <= usable) & _shortlisted(draw, usable, request.max_rows)))
            .order_by(*keys, draw, place)
        )

    def _keys(self, names: Sequence[str]) -> list[Expression]:
        return [self._columns.value(name).label(f"k{i}") for i, name in enumerate(names)]

    def _kinds(self, names: Sequence[str]) -> list[ColumnKind]:
        return list(map(self._columns.kind, names))

    @functools.cached_property
    def _columns(self) -> SqlColumns:
        with self._run(self._select(sa.literal_column("*")).where(sa.false())) as result:
            names, has_zone = list(result.keys()), flavour_of(result.dialect).time_types
            for name, (_, code, *_) in zip(names, result.cursor.description, strict=True):
                if str(code) in has_zone:
                    self._examples[name] = datetime.datetime(
                        1970, 1, 1, tzinfo=datetime.UTC if has_zone[str(code)] else None
                    )
            return SqlColumns(names, result.dialect, self._example)

    def _example(self, name: str) -> Any:
        if name not in self._examples:
            names = [name]
            if len(self._examples) >= _FEW_COLUMNS and not self._looked_at_all:
                self._looked_at_all, known = True, self._columns.names
                names += [other for other in known if other not in (name, *self._examples) and known.count(other) == 1]
            try:
                self._find_examples(names)
            except SourceError:
                if len(names) == 1:
                    raise
                self._find_examples([name])  # The fault may lie in a column that nobody asked for.
        return self._examples[name]

    def _find_examples(self, names: Sequence[str]) -> None:
        """Settle the first of `names`, and those others that the same query shows."""
        columns = list(map(self._columns.stored, names))
        if self._columns.dialect.name == "sqlite":
            # Any SQLite column may hold some text, which would be cast to zero. Text sorts above all numbers.
            self._examples |= zip(names, self._fetch(self._select(*map(sa.func.max, columns)))[0], strict=True)
            return
        query = self._select(*columns).where(columns[0].is_not(None)).limit(_EXAMPLE_ROWS if names[1:] else 1)
        rows = self._fetch(query)
        self._examples[names[0]] = None
        self._examples |= {name: row[i] for row in rows for i, name in enumerate(names) if row[i] is not None}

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


def _shortlisted(draw: Expression, rows: Expression, size: int) -> Expression:
    return draw <= constant(shortlist_size(size) * TICKETS).op("/", precedence=8)(sa.func.nullif(rows, constant(0)))
