"""Tables held in memory: pandas, Polars and Arrow."""

import copy
import datetime
import functools
import math
import operator
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from selbias_checks.tables.base import Segment, SegmentRequest, Table, comparable, typed
from selbias_checks.tables.batches import (
    BatchCounts,
    Batching,
    Counted,
    Counts,
    Extent,
    Periods,
    batch_columns,
    batch_count,
    columns_of,
    in_order,
)
from selbias_checks.tables.filters import AllOf, Filter, IsNull, OneOf
from selbias_checks.tables.frames.columns import FrameColumns
from selbias_checks.tables.frames.masks import Rows, mask_of
from selbias_checks.tables.groups import MAX_GROUPS, Key, factorize, group_rows, label_codes, plain_values
from selbias_checks.tables.sampling import Positions, SortKey, sample_in_order, sample_positions
from selbias_checks.tables.types.columns import ColumnTypes
from selbias_checks.tables.types.text import Hints

MOST_ROWS_RANKED = 200_000
"""To rank a larger batch by its values would take longer than all the rest of a check."""

_ALL = slice(None)


class FrameTable(Table):
    """A pandas, Polars or Arrow frame. Only the columns that are asked for are converted, or computed if it is lazy."""

    in_memory = True

    def __init__(self, frame: Any, labels: Collection[str] = ()) -> None:
        """The text of the columns `labels` stays text, though it may read as numbers or dates."""
        self._columns = FrameColumns(frame)
        self.types.hints = Hints(labels)

    @property
    def types(self) -> ColumnTypes:
        return self._columns.types

    def segments(self, request: SegmentRequest) -> Iterator[Segment]:
        self._columns.load([*request.columns, *request.group_by])
        columns = [self._columns.numbers(name) for name in request.columns]
        finite = map(np.isfinite, columns)
        usable = functools.reduce(operator.iand if request.complete else operator.ior, finite)
        if not request.complete:
            columns = [np.where(np.isinf(c), np.nan, c) if np.isinf(c).any() else c for c in columns]
        for key, rows in self._groups(request.group_by).items():
            keep = usable[rows]
            among = (None if keep.all() else _narrow(np.flatnonzero(keep))) if isinstance(rows, slice) else rows[keep]
            chosen = sample_positions(columns, request.max_rows, request.seed, among)
            values = np.column_stack([column[chosen] for column in columns])
            yield Segment(key, len(keep), len(keep if among is None else among), values)

    def sample_rows(
        self, columns: Sequence[str], max_rows: int | None, seed: int, where: Filter | None = None
    ) -> pd.DataFrame:
        self._columns.load([*columns, *(where.columns if where else ())])
        index = self._columns.index
        among = None if where is None else self._positions(where)
        chosen: Rows = _ALL if among is None else among
        if max_rows is not None and len(index if among is None else among) > max_rows:
            chosen = sample_positions(self._sort_keys(columns), max_rows, seed, among)
        return self._take(columns, chosen)

    def sample_by_batch(
        self, batching: Batching | None, columns: Sequence[str], sizes: Sequence[int], rows: Sequence[int], seed: int
    ) -> list[pd.DataFrame]:
        self._columns.load([*columns, *batch_columns(batching)])
        keys = self._sort_keys(columns)
        batches = _members(self._batch_of_rows(batching) + 1, batch_count(batching) + 1)[1:]
        samples = []
        for size, among in zip(sizes, batches, strict=True):
            if size and len(among) <= MOST_ROWS_RANKED:
                samples.append(self._take(columns, sample_positions(keys, size, seed, among)))
            else:
                samples.append(self._take(columns, sample_in_order(among, size, seed)))
        return samples

    def count_by_batch(
        self, batching: Batching | None, values: Sequence[Counted], max_values: int, filters: Sequence[Filter] = ()
    ) -> BatchCounts:
        names = list(dict.fromkeys(name for counted in values for name in columns_of(counted)))
        self._columns.load([*names, *AllOf(tuple(filters)).columns, *batch_columns(batching)])
        batch, size = self._batch_of_rows(batching), batch_count(batching)
        rows: Rows = _ALL if (batch >= 0).all() else np.flatnonzero(batch >= 0)
        batch = batch[rows]
        coded = {name: _coded(name, self._columns.values(name)[rows]) for name in names}
        found = {
            counted: _value_counts(batch, size, [coded[name] for name in columns_of(counted)])
            for counted in values
            if math.prod(len(coded[name][1]) for name in columns_of(counted)) <= max_values
        }
        members = _members(batch, size) if filters else []
        matches = np.zeros((size, len(filters)), np.int64)
        for i, where in enumerate(filters):
            mask = mask_of(where, self._columns, rows)
            matches[:, i] = [np.count_nonzero(mask.take(among)) for among in members]
        too_many = tuple(counted for counted in values if counted not in found)
        return BatchCounts(np.bincount(batch, minlength=size), matches, found, too_many)

    def within(self, column: str, start: datetime.datetime, end: datetime.datetime) -> "FrameTable":
        if self.kinds[column] != "date":
            return self
        self.collected()._columns.load([column])
        days = self._columns.dates(column).astype("datetime64[D]")
        outside = (days < np.datetime64(start, "D")) | (days > np.datetime64(end, "D"))
        return self.take(np.flatnonzero(~outside)) if outside.any() else self

    def extent(self, column: str) -> Extent:
        self._columns.load([column])
        times = self._columns.dates(column)
        present = times[~np.isnat(times)]
        first, last = (present.min().item(), present.max().item()) if len(present) else (None, None)
        zoned, zone = self.types[column].zoned, self._columns.zone(column)
        return Extent(first, last, len(times), len(times) - len(present), zoned, zone)

    def count(self, filters: Sequence[Filter]) -> list[int]:
        self._columns.load(name for where in filters for name in where.columns)
        masks = (mask_of(where, self._columns, self._candidates(where)) for where in filters)
        return [int(np.count_nonzero(mask)) for mask in masks]

    def totals(
        self, filters: Sequence[Filter], group_by: Sequence[str] = (), weight: str | None = None
    ) -> dict[Key, list[float]]:
        self._columns.load([*group_by, *AllOf(tuple(filters)).columns, *([] if weight is None else [weight])])
        groups = self._groups(group_by) if len(self._columns.index) else {}
        amounts = None if weight is None else np.nan_to_num(self._columns.numbers(weight), posinf=0, neginf=0)
        totals: dict[Key, list[float]] = {key: [] for key in groups}
        for mask in map(self.mask, filters):
            met = mask if amounts is None else mask * amounts
            for key, rows in groups.items():
                totals[key].append(met[rows].sum().item())
        return totals

    def tally(self, columns: Sequence[str], where: Filter | None = None, limit: int = MAX_GROUPS) -> dict[Key, int]:
        where = where or AllOf()
        self._columns.load([*columns, *where.columns])
        mask = self.mask(where)
        if not columns or not mask.any():
            return {(): int(mask.sum())} if mask.any() else {}
        rows = _ALL if mask.all() else mask
        group, keys = group_rows(columns, [self._columns.values(name)[rows] for name in columns], limit)
        return dict(zip(keys, np.bincount(group).tolist(), strict=True))

    def collected(self) -> "FrameTable":
        """This table, after running a lazy frame for the last time, so that its rows keep their positions."""
        self._columns.collected()
        return self

    def take(self, positions: Positions) -> "FrameTable":
        """A table of these rows. Types that are already decided stay so."""
        table = copy.copy(self)
        table._columns = self._columns.take(positions)
        return table

    def arrow(self, name: str) -> pa.Array | pa.ChunkedArray:
        """A column as it is stored, with no copy if it is held in Arrow. Like `take`, it collects a lazy frame."""
        return self._columns.arrow(name)

    def mask(self, where: Filter) -> NDArray[np.bool_]:
        """Whether each row meets `where`, in the frame's order."""
        self._columns.load(where.columns)
        return mask_of(where, self._columns, _ALL)

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A column as float64, with NaN for nulls and dates as days since 1970. It may be the caller's own data."""
        # Columns that are asked for one by one must line up, so those of a lazy frame come from a single run.
        self._columns.load([name, *self._columns.measured_if_lazy()])
        return self._columns.numbers(name)

    def _take(self, columns: Sequence[str], rows: Rows) -> pd.DataFrame:
        sample = {name: typed(self._columns.series(name).iloc[rows], self.kinds[name]) for name in columns}
        return pd.DataFrame(sample, index=self._columns.index[rows], copy=False)

    def _batch_of_rows(self, batching: Batching | None) -> NDArray[np.intp]:
        """Each row's batch, or -1."""
        if batching is None:
            return np.zeros(len(self._columns.index), np.intp)
        if isinstance(batching, Periods):
            edges = np.array(batching.edges, "datetime64[us]")
            batch = np.searchsorted(edges, self._columns.dates(batching.column), side="right") - 1
            return np.where(batch < len(batching), batch, -1)  # NaT sorts last.
        kind = self.kinds[batching.column]
        place = {same: i for i, value in enumerate(batching.values) for same in comparable([value], kind)}
        codes, labels = label_codes(batching.column, self._columns.values(batching.column))
        return np.array([place.get(label, -1) for label in labels], np.intp)[codes]

    def _positions(self, where: Filter) -> Positions:
        rows = self._candidates(where)
        mask = mask_of(where, self._columns, rows)
        return _narrow(np.flatnonzero(mask)) if isinstance(rows, slice) else rows[mask]

    def _candidates(self, where: Filter) -> Rows:
        """The rows of the known group to which `where` is confined, which spares a pass over the whole table."""
        fixed = dict(_fixed_values(where))
        for columns, groups in self._columns.groupings.items():
            if fixed.keys() >= set(columns):
                return groups.get(tuple(fixed[name] for name in columns), _ALL)
        return _ALL

    def _sort_keys(self, columns: Sequence[str]) -> list[SortKey]:
        # Numbers sort fastest, and leave few ties for the other columns to break.
        return [self._sort_key(name) for name in sorted(columns, key=lambda name: self.kinds[name] != "number")]

    def _sort_key(self, name: str) -> SortKey:
        series, kind = self._columns.series(name), self.kinds[name]
        if kind == "other":
            return series.isna().to_numpy(np.int8)
        if kind not in ("number", "date"):
            return _LabelRanks(name, series.array)
        return series.to_numpy() if series.dtype == np.int64 else self._columns.numbers(name)

    def _groups(self, columns: Sequence[str]) -> dict[Key, Rows]:
        """The positions of each group's rows. The latest grouping is remembered."""
        if not columns:
            return {(): _ALL}
        if tuple(columns) not in self._columns.groupings:
            group, keys = group_rows(columns, [self._columns.values(name) for name in columns])
            self._columns.groupings = {tuple(columns): dict(zip(keys, _members(group, len(keys)), strict=False))}
        return self._columns.groupings[tuple(columns)]


@dataclass(frozen=True)
class _LabelRanks:
    """Ranks labels only for the rows that are asked for, since a million identifiers take seconds to sort."""

    name: str
    values: Any

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Positions) -> NDArray[Any]:
        codes, labels = label_codes(self.name, self.values[rows])
        return np.argsort(pd.array([repr(label) for label in labels], dtype="string[pyarrow]").argsort())[codes]


def _coded(name: str, values: Any) -> tuple[NDArray[np.integer], pd.Index]:
    """Each row's place among the distinct values, counted from 1 with 0 for null, and those values."""
    codes, distinct = factorize(name, values)
    return (codes + 1).astype(np.min_scalar_type(len(distinct))), distinct


def _value_counts(
    batch: NDArray[np.intp], size: int, columns: Sequence[tuple[NDArray[np.integer], pd.Index]]
) -> tuple[list[Any], Counts]:
    """An entry of `BatchCounts.values`, from one or two columns as `_coded` gives them."""
    cells, shape = batch, (size, *(len(distinct) + 1 for _, distinct in columns))
    for codes, distinct in columns:
        cells = cells * (len(distinct) + 1) + codes
    counts = np.bincount(cells, minlength=math.prod(shape)).reshape(shape)
    counts = counts[:, 1:, 1:] if columns[1:] else counts[:, 1:]
    places = np.nonzero(counts.any(axis=0))
    values = [plain_values(distinct[place]) for (_, distinct), place in zip(columns, places, strict=True)]
    return in_order(list(zip(*values, strict=True)) if values[1:] else values[0], np.moveaxis(counts, 0, -1)[places].T)


def _fixed_values(where: Filter) -> Iterator[tuple[str, Any]]:
    """The columns in which every row that meets `where` has one and the same value."""
    match where:
        case AllOf(parts):
            for part in parts:
                yield from _fixed_values(part)
        case OneOf(str(name), (value,)):
            yield name, value
        case IsNull(str(name)):
            yield name, None


def _members(group: NDArray[np.intp], count: int) -> list[Positions]:
    """The positions of the rows in each of `count` groups."""
    # NumPy sorts numbers of up to 16 bits by radix.
    order = _narrow(np.argsort(group.astype(np.min_scalar_type(count)), kind="stable"))
    return np.split(order, np.cumsum(np.bincount(group, minlength=count))[:-1])


def _narrow(positions: NDArray[np.intp]) -> NDArray[np.integer]:
    """The same positions in half the memory, where they fit."""
    return positions.astype(np.int32) if positions.max(initial=0) < 2**31 else positions
