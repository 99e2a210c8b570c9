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
from selbias_checks.tables.filters import AllOf, Filter
from selbias_checks.tables.groups import Key, group_rows
from selbias_checks.tables.sql.base import QueryTable, Schema
from selbias_checks.tables.sql.batches import batch_rows, in_batches
from selbias_checks.tables.sql.columns import LARGEST
from selbias_checks.tables.sql.conditions import condition
from selbias_checks.tables.sql.dialects import flavour_of
from selbias_checks.tables.sql.remote import plain_key, split_sample
from selbias_checks.tables.sql.sampling import Draw, by_position, by_rank
from selbias_checks.tables.sql.templates import Expression, constant, fill
from selbias_checks.tables.types.columns import Storage

MOST_ROWS_SORTED = 1_000_000
"""DuckDB sorts this many rows in about a second. Past it, the sample need no longer be the one a frame would give."""
_CELLS_PER_FETCH = 200_000
"""A few megabytes of Python objects."""


class SqlTable(QueryTable):
    """The rows of a SQLAlchemy table, subquery or select, whose columns need not be declared.

    `connect` gives a context manager for a connection, as `Engine.connect` does. Only SELECT statements are sent.
    """

    def __init__(self, source: Any, connect: Callable[[], AbstractContextManager[sa.Connection]]) -> None:
        if isinstance(source, sa.TextClause):
            source = source.columns()
        self._table = source if isinstance(source, sa.TableClause) else None
        if self._table is not None:  # BigQuery would take a column that is named like its table for the whole row.
            source = self._table.alias("selbias_rows")
        self.rows = source if isinstance(source, sa.FromClause) else source.subquery()
        self.connect = connect

    @property
    def dialect(self) -> str:
        dialect = self._schema.dialect
        return "mariadb" if getattr(dialect, "is_mariadb", False) else dialect.name

    @property
    def table_name(self) -> str | None:
        return None if self._table is None else self._schema.dialect.identifier_preparer.format_table(self._table)

    def segments(self, request: SegmentRequest) -> Iterator[Segment]:
        columns, width = self.columns, len(request.columns)
        self.types.settle([*request.columns, *request.group_by])
        # This also refuses too many groups, before the sort is paid for.
        seen = self.tally(request.group_by) or ({} if request.group_by else {(): 0})
        # LARGEST stands in for what is missing, since engines differ on where a null ranks.
        numbers = [columns.finite(name, LARGEST).label(f"v{i}") for i, name in enumerate(request.columns)]
        rows = self.select(*self._keys(request.group_by), *numbers, *self._marks(condition(columns, request.usable)))
        query = self._draw(
            rows.subquery(), request.group_by, range(width), request.max_rows, request.seed, sum(seen.values())
        )
        usable, parts = {}, {key: [np.empty((0, width))] for key in seen}
        for chunk in self.chunks(query):
            cells = chunk.iloc[:, -width:].to_numpy(np.float64, copy=True)
            if not request.complete:
                cells[cells == sys.float_info.max] = np.nan
            for key, members in self._split(chunk, request.group_by).items():
                usable[key] = int(chunk.iloc[members[0], -width - 1])
                parts.setdefault(key, []).append(cells[members])
        for key in list(parts):
            # A table that is being written to may have grown between the two statements.
            rows_seen = max(seen.get(key, 0), usable.get(key, 0))
            yield Segment(key, rows_seen, usable.get(key, 0), np.concatenate(parts.pop(key))[: request.max_rows])

    def sample_rows(
        self, columns: Sequence[str], max_rows: int | None, seed: int, where: Filter | None = None
    ) -> pd.DataFrame:
        values, met = self.sampled(columns), condition(self.columns, where or AllOf())
        if max_rows is None:
            query = self.select(*values).where(met)
        else:
            rows = self.select(*values, *self._marks(met)).subquery()
            query = self._draw(rows, (), self._ranking(columns), max_rows, seed, self._rows_up_to_most_sorted)
            query = query.limit(max_rows)
        return self._sample(columns, [self.sample_frame(columns, chunk) for chunk in self.chunks(query)])

    def sample_by_batch(
        self, batching: Batching | None, columns: Sequence[str], sizes: Sequence[int], rows: Sequence[int], seed: int
    ) -> list[pd.DataFrame]:
        wanted = {batch: int(size) for batch, size in enumerate(sizes) if size and rows[batch]}
        chunks = self.chunks(self._batch_samples(batching, columns, wanted, seed)) if wanted else ()
        batches, parts = [np.empty(0, np.int64)], []
        for chunk in chunks:
            batches.append(chunk.iloc[:, 0].to_numpy(np.int64))
            parts.append(self.sample_frame(columns, chunk))
        return split_sample(self._sample(columns, parts), np.concatenate(batches), sizes)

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
        quoted = names if dialect.requires_name_normalize else [sa.quoted_name(name, True) for name in names]
        declared = [_declared(code, dialect) for code in codes]
        return Schema(dialect, names, list(map(sa.column, quoted)), declared, codes)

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

    def _marks(self, usable: Expression) -> list[Expression]:
        """What a draw needs beside keys and values. Positions count all rows, so that no filter can shift them."""
        ok = sa.case((usable, constant(1)), else_=constant(0)).label("ok")
        return [ok, sa.func.row_number().over().label("position")] if self._is_duckdb else [ok]

    def _draw(
        self, rows: sa.Subquery, group_by: Sequence[str], ranking: Sequence[int], size: int, seed: int, table_rows: int
    ) -> sa.Select[Any]:
        """See `by_rank`. `rows` has keys, values and marks."""
        keys, values = ([column for column in rows.c if column.name.startswith(letter)] for letter in "kv")
        draw = Draw(keys, values, rows.c.ok == constant(1), size, seed)
        if self._is_duckdb and table_rows > MOST_ROWS_SORTED:
            return by_position(draw, rows.c.position, self.fetch)
        partition = [
            fill(self.columns.flavour.partition, key) if self.columns.is_double(name) else key
            for name, key in zip(group_by, keys, strict=True)
        ]
        return by_rank(draw, partition, [values[i] for i in ranking] or [rows.c.ok])

    def _batch_samples(
        self, batching: Batching | None, names: Sequence[str], sizes: dict[int, int], seed: int
    ) -> sa.Select[Any]:
        fields, usable = self.sampled(names), in_batches(self.columns, batching)
        source = self.select(*fields, *self._marks(usable))
        rows = batch_rows(self.columns, source if self._is_duckdb else source.where(usable), batching).c
        values = [rows[field.name] for field in fields]
        draw = Draw([rows.batch], values, rows.ok == constant(1), sizes, seed)
        if self._is_duckdb:
            return by_position(draw, rows.position, self.fetch)
        return by_rank(draw, draw.keys, [values[i] for i in self._ranking(names)] or draw.keys)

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
    def _run(self, query: Any) -> Iterator[sa.CursorResult[Any]]:
        try:
            with self.connect() as connection:
                if (hint := flavour_of(connection.dialect).sorting_hint) and isinstance(query, sa.Select):
                    query = query.prefix_with(hint)
                with connection.execute(query) as result:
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
