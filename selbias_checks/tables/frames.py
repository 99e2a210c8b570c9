"""Tables held in memory: pandas, Polars and Arrow."""

import copy
import functools
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.tables.base import (
    ColumnKind,
    Segment,
    SegmentRequest,
    Table,
    typed,
)
from selbias_checks.tables.filters import AllOf, Filter, IsNull, OneOf
from selbias_checks.tables.frame_columns import FrameColumns
from selbias_checks.tables.groups import Key, group_rows, label_codes
from selbias_checks.tables.masks import Rows, mask_of
from selbias_checks.tables.sampling import Positions, SortKey, sample_positions

_ALL = slice(None)
_MEASURED = ("number", "date")


class FrameTable(Table):
    """A pandas, Polars or Arrow frame. Only the columns that are asked for are converted, or computed if it is lazy."""

    in_memory = True

    def __init__(self, frame: Any) -> None:
        self._columns = FrameColumns(frame)
        self._grouping: dict[tuple[str, ...], dict[Key, Rows]] = {}

    @property
    def kinds(self) -> Mapping[str, ColumnKind]:
        return self._columns.kinds

    def segments(self, request: SegmentRequest) -> Iterator[Segment]:
        self._load([*request.columns, *request.group_by])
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
        self._load([*columns, *(where.columns if where else ())])
        index = self._columns.index
        among = None if where is None else self._positions(where)
        chosen: Rows = _ALL if among is None else among
        if max_rows is not None and len(index if among is None else among) > max_rows:
            # Numbers sort fastest, and leave few ties for the other columns to break.
            ranking = sorted(columns, key=lambda name: self.kinds[name] != "number")
            chosen = sample_positions([self._sort_key(name) for name in ranking], max_rows, seed, among)
        sample = {name: typed(self._columns.series(name).iloc[chosen], self.kinds[name]) for name in columns}
        return pd.DataFrame(sample, index=index[chosen], copy=False)

    def count(self, filters: Sequence[Filter]) -> list[int]:
        self._load(name for where in filters for name in where.columns)
        masks = (mask_of(where, self._columns, self._candidates(where)) for where in filters)
        return [int(np.count_nonzero(mask)) for mask in masks]

    def totals(
        self, filters: Sequence[Filter], group_by: Sequence[str] = (), weight: str | None = None
    ) -> dict[Key, list[float]]:
        self._load([*group_by, *AllOf(tuple(filters)).columns, *([] if weight is None else [weight])])
        groups = self._groups(group_by) if len(self._columns.index) else {}
        amounts = None if weight is None else np.nan_to_num(self._columns.numbers(weight), posinf=0, neginf=0)
        totals: dict[Key, list[float]] = {key: [] for key in groups}
        for mask in map(self.mask, filters):
            met = mask if amounts is None else mask * amounts
            for key, rows in groups.items():
                totals[key].append(met[rows].sum().item())
        return totals

    def _parse_text(self, names: Iterable[str]) -> "FrameTable":
        table = copy.copy(self)
        table._columns = self._columns.parse_text(names)
        table._grouping, self._grouping = {}, {}
        return table

    def tally(self, columns: Sequence[str], where: Filter | None = None) -> dict[Key, int]:
        where = where or AllOf()
        self._load([*columns, *where.columns])
        mask = self.mask(where)
        groups = self._groups(columns, None if mask.all() else _narrow(np.flatnonzero(mask)))
        return {key: count for key, rows in groups.items() if (count := len(mask[rows]))}

    def mask(self, where: Filter) -> NDArray[np.bool_]:
        """Whether each row meets `where`, in the frame's order."""
        self._load(where.columns)
        return mask_of(where, self._columns, _ALL)

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A column as float64, with NaN for nulls and dates as days since 1970. It may be the caller's own data."""
        # Columns that are asked for one by one must line up, so those of a lazy frame come from a single run.
        self._load([name, *(other for other in self.kinds if self._columns.lazy and self.kinds[other] in _MEASURED)])
        return self._columns.numbers(name)

    def _load(self, names: Iterable[str]) -> None:
        if self._columns.load(names):
            self._grouping = {}

    def _positions(self, where: Filter) -> Positions:
        rows = self._candidates(where)
        mask = mask_of(where, self._columns, rows)
        return _narrow(np.flatnonzero(mask)) if isinstance(rows, slice) else rows[mask]

    def _candidates(self, where: Filter) -> Rows:
        """The rows of the known group to which `where` is confined, which spares a pass over the whole table."""
        fixed = dict(_fixed_values(where))
        for columns, groups in self._grouping.items():
            if fixed.keys() >= set(columns):
                return groups.get(tuple(fixed[name] for name in columns), _ALL)
        return _ALL

    def _sort_key(self, name: str) -> SortKey:
        series = self._columns.series(name)
        if self.kinds[name] != "number":
            return _LabelRanks(name, series.array)
        return series.to_numpy() if series.dtype == np.int64 else self._columns.numbers(name)

    def _groups(self, columns: Sequence[str], among: NDArray[np.integer] | None = None) -> dict[Key, Rows]:
        """The positions of each group's rows. The latest grouping of the whole table is remembered."""
        rows = _ALL if among is None else among
        if not columns:
            return {(): rows}
        if among is None and tuple(columns) in self._grouping:
            return self._grouping[tuple(columns)]
        group, keys = group_rows(columns, [self._columns.values(name)[rows] for name in columns])
        order = _narrow(np.argsort(group.astype(np.int16), kind="stable"))
        members = np.split(order if among is None else among[order], np.cumsum(np.bincount(group))[:-1])
        groups: dict[Key, Rows] = dict(zip(keys, members, strict=False))
        if among is None:
            self._grouping = {tuple(columns): groups}
        return groups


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


def _fixed_values(where: Filter) -> Iterator[tuple[str, Any]]:
    """The columns in which every row that meets `where` has one and the same value."""
    match where:
        case AllOf(parts):
            for part in parts:
                yield from _fixed_values(part)
        case OneOf(name, (value,)):
            yield name, value
        case IsNull(name):
            yield name, None


def _narrow(positions: NDArray[np.intp]) -> NDArray[np.integer]:
    """The same positions in half the memory, where they fit."""
    return positions.astype(np.int32) if positions.max(initial=0) < 2**31 else positions
