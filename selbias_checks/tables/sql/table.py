"""Tables in a database. Sampling and counting run there, and only their small answers come back."""

import functools
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa
from numpy.typing import NDArray

from selbias_checks.errors import SourceError
from selbias_checks.tables.base import Segment, SegmentRequest
from selbias_checks.tables.batches import Batching
from selbias_checks.tables.column_types import Storage
from selbias_checks.tables.filters import AllOf, Filter
from selbias_checks.tables.groups import Key, group_rows
from selbias_checks.tables.remote import plain_key
from selbias_checks.tables.sql.base import QueryTable, Schema
from selbias_checks.tables.sql.batches import batch_rows, near_batches
from selbias_checks.tables.sql.columns import LARGEST
from selbias_checks.tables.sql.conditions import condition, flag
from selbias_checks.tables.sql.dialects import Expression, constant, fill, flavour_of
from selbias_checks.tables.sql.sampling import Draw, by_position, by_rank, is_shortlisted

MOST_ROWS_SORTED = 1_000_000
"""DuckDB sorts this many rows in about a second. Past it, the sample need no longer be the one a frame would give."""
_CELLS_PER_FETCH = 200_000
"""A few megabytes of Python objects."""


class SqlTable(QueryTable):
    """The rows of a SQLAlchemy table, subquery or select, whose columns need not be declared.

    `connect` gives a context manager for a connection, as `Engine.connect` does. Only SELECT statements are sent.
    """

    def __init__(
        self, source: Any, connect: Callable[[], AbstractContextManager[sa.Connection]], typed: bool = False
    ) -> None:
        if isinstance(source, sa.TextClause):
            source = source.columns()
        self.rows = source if isinstance(source, sa.FromClause) else source.subquery()
        self.connect, self.typed = connect, typed

    @property
    def dialect(self) -> str:
        dialect = self._schema.dialect
        return "mariadb" if getattr(dialect, "is_mariadb", False) else dialect.name

    @property
    def table_name(self) -> str | None:
        if not isinstance(self.rows, sa.TableClause):
            return None
        return self._schema.dialect.identifier_preparer.format_table(self.rows)

    def segments(self, request: SegmentRequest) -> Iterator[Segment]:
        columns, width = self.columns, len(request.columns)
        self.types.settle([*request.columns, *request.group_by])
        # This also refuses too many groups, before the sort is paid for.
        seen = self.tally(request.group_by) or ({} if request.group_by else {(): 0})
        # LARGEST stands in for what is missing, since engines differ on where a null ranks.
        numbers = [columns.finite(name, LARGEST).label(f"v{i}") for i, name in enumerate(request.columns)]
        drawn = self._draw(request.group_by, numbers, range(width), request.usable, request.seed, sum(seen.values()))
        keys, values = list(drawn.c)[: len(request.group_by)], [drawn.c[number.name] for number in numbers]
        query = sa.select(*keys, drawn.c.usable, *values).where(is_shortlisted(drawn, request.max_rows))
        usable, parts = {}, {key: [np.empty((0, width))] for key in seen}
        for chunk in self.chunks(query.order_by(drawn.c.ticket, drawn.c.place)):
            cells = chunk.iloc[:, -width:].to_numpy(np.float64, copy=True)
            if not request.complete:
                cells[cells == sys.float_info.max] = np.nan
            for key, rows in self._split(chunk, request.group_by).items():
                usable[key] = int(chunk.iloc[rows[0], len(keys)])
                parts.setdefault(key, []).append(cells[rows])
        for key in list(parts):
            # A table that is being written to may have grown between the two statements.
            rows_seen = max(seen.get(key, 0), usable.get(key, 0))
            yield Segment(key, rows_seen, usable.get(key, 0), np.concatenate(parts.pop(key))[: request.max_rows])

    def sample_rows(
        self, columns: Sequence[str], max_rows: int | None, seed: int, where: Filter | None = None
    ) -> pd.DataFrame:
        values, where = self.sampled(columns), where or AllOf()
        if max_rows is None:
            query = self.select(*values).where(condition(self.columns, where))
        else:
            drawn = self._draw((), values, self._ranking(columns), where, seed, self._rows_up_to_most_sorted)
            query = sa.select(*(drawn.c[value.name] for value in values)).where(is_shortlisted(drawn, max_rows))
            query = query.order_by(drawn.c.ticket, drawn.c.place).limit(max_rows)
        return self._sample(columns, [self.sample_frame(columns, chunk) for chunk in self.chunks(query)])

    def sample_by_batch(
        self, batching: Batching | None, columns: Sequence[str], sizes: Sequence[int], rows: Sequence[int], seed: int
    ) -> list[pd.DataFrame]:
        wanted = {batch: int(size) for batch, size in enumerate(sizes) if size and rows[batch]}
        parts: list[list[pd.DataFrame]] = [[] for _ in sizes]
        for chunk in self.chunks(self._batch_samples(batching, columns, wanted, seed)) if wanted else ():
            for batch, cells in chunk.groupby(chunk.iloc[:, 0].to_numpy(np.int64)):
                parts[int(batch)].append(self.sample_frame(columns, cells))
        return [self._sample(columns, found)[:size] for found, size in zip(parts, sizes, strict=True)]

    def fetch(self, query: sa.SelectBase) -> Sequence[Any]:
        with self._run(query) as result:
            return result.all()

    def chunks(self, query: sa.SelectBase) -> Iterator[pd.DataFrame]:
        size = _CELLS_PER_FETCH // len(query.selected_columns)
        with self._run(query) as result:
            yield from (pd.DataFrame(map(tuple, rows), dtype=object) for rows in result.partitions(size))

    def _read_schema(self) -> Schema:
        with self._run(self.select(sa.literal_column("*")).where(sa.false())) as result:
            dialect, names = result.dialect, list(result.keys())
            codes = [str(code) for _, code, *_ in result.cursor.description]
        # Dialects that fold names to upper case report them in lower case, and mark those that must be quoted.
        stored = [sa.column(name if dialect.requires_name_normalize else sa.quoted_name(name, True)) for name in names]
        return Schema(dialect, names, stored, [_declared(code, dialect) for code in codes])

    @property
    def _is_duckdb(self) -> bool:
        return self._schema.dialect.name == "duckdb"

    @functools.cached_property
    def _rows_up_to_most_sorted(self) -> int:
        if not self._is_duckdb:
            return 0
        first_rows = self.select(constant(1).label("one")).limit(MOST_ROWS_SORTED + 1).subquery()
        return int(self.fetch(sa.select(sa.func.count()).select_from(first_rows))[0][0])

    def _ranking(self, names: Sequence[str]) -> list[int]:
        """Which columns rank the rows, in which order. Numbers sort fastest, and nested values not at all."""
        kinds = self._kinds(names)
        order = sorted(range(len(kinds)), key=lambda i: kinds[i] != "number")
        return [i for i in order if kinds[i] != "other"][: self.columns.flavour.sort_keys]

    def _draw(
        self,
        group_by: Sequence[str],
        values: Sequence[Expression],
        ranking: Sequence[int],
        where: Filter,
        seed: int,
        table_rows: int,
    ) -> sa.Subquery:
        """The rows that meet `where`, each with a ticket."""
        rows = self.select(*self._keys(group_by), *values, flag(self.columns, where).label("ok"), *self._position())
        fields = rows.subquery().c
        keys, values = list(fields)[: len(group_by)], [fields[value.name] for value in values]
        draw = Draw(keys, values, fields.ok == constant(1))
        if self._is_duckdb and table_rows > MOST_ROWS_SORTED:
            return by_position(draw, fields.position, seed)
        partition = [
            fill(self.columns.flavour.partition, key) if self.columns.is_double(name) else key
            for name, key in zip(group_by, keys, strict=True)
        ]
        return by_rank(draw, partition, [values[i] for i in ranking] or [fields.ok], seed)

    def _batch_samples(
        self, batching: Batching | None, names: Sequence[str], sizes: dict[int, int], seed: int
    ) -> sa.Select[Any]:
        """Rows of (batch, *values), in the order of the draw."""
        values = self.sampled(names)
        # Positions count all rows, or they would depend on which batches are asked for.
        near = [] if self._is_duckdb else near_batches(self.columns, batching)
        fields = batch_rows(self.columns, self.select(*values, *self._position()).where(*near), batching).c
        values = [fields[value.name] for value in values]
        draw = Draw([fields.batch], values, fields.batch.in_(list(map(constant, sizes))))
        if self._is_duckdb:
            drawn = by_position(draw, fields.position, seed)
        else:
            drawn = by_rank(draw, draw.keys, [values[i] for i in self._ranking(names)] or draw.keys, seed)
        query = sa.select(drawn.c.batch, *(drawn.c[value.name] for value in values))
        return query.where(is_shortlisted(drawn, sizes)).order_by(drawn.c.batch, drawn.c.ticket, drawn.c.place)

    def _position(self) -> list[Expression]:
        return [sa.func.row_number().over().label("position")] if self._is_duckdb else []

    def _split(self, chunk: pd.DataFrame, group_by: Sequence[str]) -> dict[Key, NDArray[np.intp]]:
        """The positions of each group's rows in an answer that starts with its keys."""
        if not group_by:
            return {(): np.arange(len(chunk))}
        group, keys = group_rows(group_by, [chunk.iloc[:, i] for i in range(len(group_by))])
        return {plain_key(key, self._kinds(group_by)): np.flatnonzero(group == i) for i, key in enumerate(keys)}

    def _sample(self, names: Sequence[str], parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
        if not parts:
            return self.sample_frame(names, pd.DataFrame(columns=range(len(names)), dtype=object))
        return pd.concat(parts, ignore_index=True)

    @contextmanager
    def _run(self, query: sa.SelectBase) -> Iterator[sa.CursorResult[Any]]:
        try:
            with self.connect() as connection, connection.execute(query) as result:
                yield result
        except sa.exc.SQLAlchemyError as error:
            raise SourceError(f"The database could not answer: {describe(error)}") from None


def describe(error: Exception) -> str:
    """The first line of the driver's own message, without the statement and its parameters."""
    cause = getattr(error, "orig", None) or error
    return str(cause).strip().partition("\n")[0] or type(cause).__name__


def _declared(code: str, dialect: sa.Dialect) -> Storage | None:
    known = flavour_of(dialect).type_codes
    return next((storage for storage, pattern in known.items() if re.fullmatch(pattern, code, re.DOTALL)), None)
