"""What tables in a database and in Spark share: typing and counting, as SELECT statements with small answers."""

import copy
import dataclasses
import datetime
import functools
import itertools
import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from selbias_checks.errors import SourceError
from selbias_checks.tables.base import Table
from selbias_checks.tables.batches import (
    BatchCounts,
    Batching,
    Counted,
    Counts,
    Extent,
    batch_columns,
    batch_count,
    columns_of,
    in_order,
)
from selbias_checks.tables.filters import AllOf, Filter
from selbias_checks.tables.groups import MAX_GROUPS, Key, check_group_count, group_rows
from selbias_checks.tables.sql.batches import batch_rows, in_batches, value_counts
from selbias_checks.tables.sql.columns import SqlColumns
from selbias_checks.tables.sql.conditions import condition
from selbias_checks.tables.sql.remote import plain_key, plain_value, sample_column
from selbias_checks.tables.sql.templates import Expression, constant
from selbias_checks.tables.sql.windows import in_window
from selbias_checks.tables.types.columns import (
    FEWEST_PROBED,
    PROBE_ROWS,
    PROBED,
    ColumnKind,
    ColumnType,
    ColumnTypes,
    Storage,
    column_places,
    decide,
    storage_of,
)
from selbias_checks.tables.types.roles import Role

_GROUPED_COLUMNS = 30
"""In one statement. SQL Server takes 32 expressions, and each column makes every row of the answer wider."""


@dataclass(frozen=True)
class Schema:
    """What a source tells of its columns without reading a row. Each list has an entry for every column."""

    dialect: sa.Dialect
    names: Sequence[str]
    stored: Sequence[Expression]
    declared: Sequence[Storage | None]
    """None where only values will tell."""
    codes: Sequence[str]
    """The driver's code for each type."""


class QueryTable(Table):
    """A table that is sampled and counted where it lies."""

    rows: sa.FromClause
    _windows: tuple[Expression, ...] = ()

    @abstractmethod
    def _read_schema(self) -> Schema: ...

    @abstractmethod
    def fetch(self, query: sa.SelectBase) -> Sequence[Any]:
        """The rows of a small answer."""

    @abstractmethod
    def chunks(self, query: sa.SelectBase) -> Iterator[pd.DataFrame]:
        """A longer answer, some rows at a time. Columns are known by position, and integers stay exact."""

    def select(self, *columns: Any) -> sa.Select[Any]:
        return sa.select(*columns).select_from(self.rows).where(*self._windows)

    @functools.cached_property
    def types(self) -> ColumnTypes:
        return ColumnTypes(column_places(self._schema.names), self._find_types, together=True)

    @functools.cached_property
    def columns(self) -> SqlColumns:
        return SqlColumns(lambda name: self._schema.stored[self.types.place(name)], self._schema.dialect, self.types)

    def sampled(self, names: Sequence[str]) -> list[sa.Label[Any]]:
        """These columns as a sample holds them, for `sample_frame`."""
        columns, kinds = self.columns, self._kinds(names)
        reads = [columns.stored if kind == "other" else columns.value for kind in kinds]
        return [read(name).label(f"v{i}") for i, (read, name) in enumerate(zip(reads, names, strict=True))]

    def sample_frame(self, names: Sequence[str], cells: pd.DataFrame) -> pd.DataFrame:
        """The last columns of an answer, under their names and typed as `sample_rows` promises."""
        places = enumerate(zip(names, self._kinds(names), strict=True), cells.shape[1] - len(names))
        return pd.DataFrame({name: sample_column(cells.iloc[:, i], kind) for i, (name, kind) in places})

    def totals(
        self, filters: Sequence[Filter], group_by: Sequence[str] = (), weight: str | None = None
    ) -> dict[Key, list[float]]:
        return self._totals(filters, group_by, weight, AllOf(), MAX_GROUPS)

    def tally(self, columns: Sequence[str], where: Filter | None = None, limit: int = MAX_GROUPS) -> dict[Key, int]:
        totals = self._totals([AllOf()], columns, None, where or AllOf(), limit)
        return {key: int(count) for key, (count,) in totals.items()}

    def extent(self, column: str) -> Extent:
        time = self.select(self.columns.micros(column).label("micros")).subquery().c.micros
        summary = sa.select(sa.func.min(time), sa.func.max(time), sa.func.count(), sa.func.count(time))
        ((first, last, rows, present),) = self.fetch(summary)
        first, last = plain_value(first, "date"), plain_value(last, "date")
        return Extent(first, last, int(rows), int(rows - present), self.types[column].zoned)

    def count_by_batch(
        self, batching: Batching | None, values: Sequence[Counted], max_values: int, filters: Sequence[Filter] = ()
    ) -> BatchCounts:
        names = list(dict.fromkeys(name for counted in values for name in columns_of(counted)))
        self.types.settle([*names, *AllOf(tuple(filters)).columns, *batch_columns(batching)])
        totals = self._batch_totals(batching, [AllOf(), *filters])
        distinct = dict(zip(names, self._distinct_counts(batching, names), strict=True)) if names else {}
        few = [counted for counted in values if math.prod(map(distinct.__getitem__, columns_of(counted))) <= max_values]
        found: dict[Counted, tuple[list[Any], Counts]] = {}
        for together in _in_statements(few):
            found |= self._value_counts(batching, together)
        too_many = tuple(counted for counted in values if counted not in found)
        return BatchCounts(totals[:, 0], totals[:, 1:], {counted: found[counted] for counted in few}, too_many)

    def within(self, column: str, start: datetime.datetime, end: datetime.datetime) -> "QueryTable":
        schema, place = self._schema, self.types.place(column)
        window = in_window(schema.stored[place], schema.codes[place], self.columns.flavour, start.date(), end.date())
        if window is None:
            return self
        table = copy.copy(self)
        del table.types, table.columns
        table._confine(window)
        table.types.known, table.types.hints = dict(self.types.known), self.types.hints
        return table

    def _confine(self, window: Expression) -> None:
        self._windows = (*self._windows, window)

    @functools.cached_property
    def _schema(self) -> Schema:
        return self._read_schema()

    def _kinds(self, names: Sequence[str]) -> list[ColumnKind]:
        self.types.settle(names)
        return [self.types[name].kind for name in names]

    def _keys(self, names: Sequence[str]) -> list[sa.Label[Any]]:
        self.types.settle(names)
        return [self.columns.value(name).label(f"k{i}") for i, name in enumerate(names)]

    def _totals(
        self, filters: Sequence[Filter], group_by: Sequence[str], weight: str | None, where: Filter, limit: int
    ) -> dict[Key, list[float]]:
        columns, kinds, width = self.columns, self._kinds(group_by), len(group_by)
        amount = constant(1) if weight is None else columns.finite(weight)
        total: Any = sa.func.count if weight is None else sa.func.sum
        step = columns.flavour.counts_per_query
        found: dict[Key, list[float]] = {}
        for start in range(0, len(filters) or 1, step):
            cases = (sa.case((condition(columns, part), amount)) for part in filters[start : start + step])
            parts = [case.label(f"p{i}") for i, case in enumerate([constant(1), *cases])]
            fields = list(self.select(*self._keys(group_by), *parts).where(condition(columns, where)).subquery().c)
            keys, (one, *amounts) = fields[:width], fields[width:]
            rows = self.fetch(
                sa.select(*keys, sa.func.count(one), *map(total, amounts)).group_by(*keys).limit(limit + 1)
            )
            check_group_count(len(rows), group_by, limit)
            for row in rows:
                if row[width]:  # Without grouping, even an empty table gives a row.
                    totals = found.setdefault(plain_key(row[:width], kinds), [0] * len(filters))
                    for i, count in enumerate(row[width + 1 :], start):
                        totals[i] += count if isinstance(count, int) else float(count or 0)
        return found

    def _by_batch(self, batching: Batching | None, fields: Sequence[Expression]) -> sa.Subquery:
        return batch_rows(self.columns, self.select(*fields).where(in_batches(self.columns, batching)), batching)

    def _batch_totals(self, batching: Batching | None, filters: Sequence[Filter]) -> Counts:
        """The rows that meet each filter, as batches by filters."""
        totals, step = np.zeros((batch_count(batching), len(filters)), np.int64), self.columns.flavour.counts_per_query
        for start in range(0, len(filters), step):
            cases = (sa.case((condition(self.columns, part), constant(1))) for part in filters[start : start + step])
            *marks, batch = self._by_batch(batching, [case.label(f"p{i}") for i, case in enumerate(cases)]).c
            for number, *counts in self.fetch(sa.select(batch, *map(sa.func.count, marks)).group_by(batch)):
                totals[int(number), start : start + step] = counts
        return totals

    def _distinct_counts(self, batching: Batching | None, names: Sequence[str]) -> Sequence[int]:
        rows = self.select(*self._keys(names)).where(in_batches(self.columns, batching)).subquery()
        return self.fetch(sa.select(*(sa.func.count(key.distinct()) for key in rows.c)))[0]

    def _value_counts(
        self, batching: Batching | None, wanted: Sequence[Counted]
    ) -> dict[Counted, tuple[list[Any], Counts]]:
        names = list(dict.fromkeys(name for counted in wanted for name in columns_of(counted)))
        sets = {counted: list(map(names.index, columns_of(counted))) for counted in wanted}
        rows, kinds = self._by_batch(batching, self._keys(names)), self._kinds(names)
        places: dict[Counted, dict[Key, int]] = {counted: {} for counted in sets}
        cells: dict[Counted, list[Counts]] = {counted: [] for counted in sets}
        for chunk in self.chunks(value_counts(rows, sets.values(), self.columns.flavour.grouping_sets)):
            batch, count, width = chunk.iloc[:, :3].to_numpy(np.int64).T
            present = chunk.iloc[:, 3:].notna().to_numpy()
            for counted, among in sets.items():
                own = np.flatnonzero((width == len(set(among))) & present[:, among].all(axis=1))
                keys = [chunk.iloc[own, 3 + i] for i in among]
                group, distinct = group_rows(columns_of(counted), keys, len(chunk))
                plain, known = (plain_key(key, [kinds[i] for i in among]) for key in distinct), places[counted]
                place = np.array([known.setdefault(key, len(known)) for key in plain], np.int64)
                cells[counted].append(np.array([batch[own], place[group], count[own]]))
        found = {}
        for counted, known in places.items():
            counts = np.zeros((batch_count(batching), len(known)), np.int64)
            for batch, place, count in cells[counted]:
                np.add.at(counts, (batch, place), count)
            found[counted] = in_order([key[0] if isinstance(counted, str) else key for key in known], counts)
        return found

    def _find_types(self, names: Sequence[str]) -> None:
        declared = {name: self._schema.declared[self.types.place(name)] for name in names}
        probes = self._probe([name for name, storage in declared.items() if storage in (None, *PROBED)])
        flavour = self.columns.flavour
        clocks = {Storage.DURATION: flavour.duration, Storage.TIME_OF_DAY: flavour.time_of_day}

        def type_of(name: str, seek_strays: bool) -> ColumnType:
            def find_stray(trial: ColumnType) -> str | None:
                if trial.notation and not self.columns.can_read(trial.notation):
                    return ""
                return self._strays({name: trial}).get(name) if seek_strays else None

            probe = probes.get(name, pd.Series([], dtype=object))
            storage = declared[name] or storage_of(probe.tolist())
            if storage in clocks and not clocks[storage]:
                return ColumnType(storage, "other", Role.NESTED)
            return decide(name, storage, probe, self.types.hints, find_stray)

        # One statement shows which columns hold a stray. Only those, and those in doubt, need statements of their own.
        found = {name: type_of(name, seek_strays=False) for name in names}
        strays = self._strays({name: column for name, column in found.items() if column.is_parsed})
        unsettled = [name for name, column in found.items() if column.rivals or name in strays]
        self.types.known |= found | {name: type_of(name, seek_strays=True) for name in unsettled}

    def _probe(self, names: Sequence[str]) -> dict[str, pd.Series]:
        """The values in the first rows. A column that is nearly empty there is sought further on."""
        probes: dict[str, list[Any]] = {}
        extremes: dict[str, Any] = {}
        while names:
            stored = list(map(self.columns.stored, names))
            query: Any = self.select(*stored).limit(PROBE_ROWS)
            if again := bool(probes):
                query = query.where(_any_present(stored))
            if with_maxima := self.columns.flavour.mixes_types and not again:
                query = sa.union_all(sa.select(query.subquery()), self.select(*map(sa.func.max, stored)))
            rows = list(self.fetch(query))
            if with_maxima:
                extremes = dict(zip(names, rows.pop(), strict=True))
            for name, values in zip(names, zip(*rows, strict=True) if rows else itertools.repeat(()), strict=False):
                probes[name] = [value for value in values if value is not None]
            # Some column always has the most, so the search ends however many are sparse.
            enough = min(FEWEST_PROBED, max(len(probes[name]) for name in names)) if again else FEWEST_PROBED
            names = [name for name in names if len(probes[name]) < enough and len(rows) == PROBE_ROWS]
        for name, highest in extremes.items():
            if isinstance(highest, str) and highest not in probes[name]:  # Text sorts above all numbers.
                probes[name].append(highest)
        return {name: _as_series(values) for name, values in probes.items()}

    def _strays(self, parsed: dict[str, ColumnType]) -> dict[str, str]:
        """For each of these columns that has one, a value that its type cannot read."""
        if not parsed:
            return {}
        columns = dataclasses.replace(self.columns, types=parsed)
        try:
            (found,) = self.fetch(self.select(*(sa.func.max(columns.stray(name)) for name in parsed)))
        except SourceError:
            # Postgres has no lenient cast, so there a day that does not exist stops the query.
            if all(column.kind != "date" for column in parsed.values()):
                raise
            if len(parsed) == 1:
                return dict.fromkeys(parsed, "")
            return {name: stray for pair in parsed.items() for name, stray in self._strays(dict([pair])).items()}
        return {name: stray for name, stray in zip(parsed, found, strict=True) if stray is not None}


def _in_statements(wanted: Sequence[Counted]) -> list[list[Counted]]:
    """Columns and pairs, in groups that one statement can count."""
    groups: list[list[Counted]] = []
    for counted in wanted:
        for group in groups:
            if len({name for other in (*group, counted) for name in columns_of(other)}) <= _GROUPED_COLUMNS:
                group.append(counted)
                break
        else:
            groups.append([counted])
    return groups


def _any_present(columns: Sequence[Expression]) -> Expression:
    # As a chain of ORs, a wide table would be too deep for SQLite.
    return sa.case(*((column.is_not(None), constant(1)) for column in columns)) == constant(1)


def _as_series(values: Sequence[Any]) -> pd.Series:
    return pd.Series(np.fromiter(values, object, len(values)), dtype=object)
