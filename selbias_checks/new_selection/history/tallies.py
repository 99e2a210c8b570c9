"""One column's counts by value and batch, with what to expect of each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.new_selection.batch import Batch, folded, named, value_name
from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.concealing import HASHED, aligned
from selbias_checks.new_selection.history.forecast import Forecast, Whole
from selbias_checks.new_selection.history.situation import Situation
from selbias_checks.new_selection.search.columns import CodedColumn, Floats, Label, Scale
from selbias_checks.new_selection.search.features import Mask
from selbias_checks.regions.base import Region
from selbias_checks.tables.filters import OneOf

_REGULAR = 4
"""A value is forecast if it came in this many batches, as a weekly one does in four weeks, or in half of them."""

_FEW_VALUES = 20
"""If no more values than this are all replaced, they may have been renamed."""

_TELLING_ROWS = 10
"""A count of ten is good to a third."""

_LOWER_BOUND = 2.0
"""Standard errors below the sampled share of a value's rows that is in play."""


@dataclass(frozen=True, eq=False)
class ColumnCounts:
    column: str
    names: NDArray[np.object_]
    """As `value_name` writes them. The regular values come first."""
    counts: Floats
    """Earlier batches and then the table, by values."""
    sizes: Floats
    """Rows of each earlier batch; 0 where the column was blank or not counted."""
    codes: Whole
    """For each sampled row, the position of its value; -1 if that is null or not known."""
    measured: bool
    fitted: Forecast
    """For the regular values."""

    @property
    def regular(self) -> int:
        return len(self.fitted.share)

    @property
    def found(self) -> Floats:
        return np.asarray(self.counts[-1, : self.regular])

    @property
    def is_hashed(self) -> Mask:
        return np.array([name.startswith(HASHED) for name in self.names], bool)

    def shares(self, values: Whole | Sequence[int]) -> Floats:
        """Of these values together, in each earlier batch."""
        return np.asarray(self.counts[:-1, values].sum(axis=1) / np.maximum(self.sizes, 1))

    def implied_rows(self) -> float:
        """The size of the batch by the lower quartile of the values that have rows enough to tell."""
        telling = (self.found >= _TELLING_ROWS) & (self.fitted.least > 0)
        sizes = self.found[telling] / self.fitted.share[telling]
        return float(np.quantile(sizes, 0.25, method="lower")) if len(sizes) else math.inf

    def usual_retirement(self) -> float:
        """The share of a batch's rows whose values the next batch usually lacks, as a league's relegated teams."""
        counts, sizes = self.counts[:-1][self.sizes > 0], self.sizes[self.sizes > 0]
        shares = (counts[:-1] * (counts[:-1] >= _TELLING_ROWS) * (counts[1:] == 0)).sum(axis=1) / sizes[:-1]
        return float(np.quantile(shares, 0.5, method="lower")) if len(shares) > 1 else 0.0

    def region(self, values: Whole, comparison: Comparison) -> Region | None:
        """None if a baseline holds all these values only as hashes."""
        names = [str(name) for name in self.names[values] if not name.startswith(HASHED)]
        kind = comparison.columns[self.column].kind
        numbers = pd.to_numeric(pd.Series(names, dtype=object), errors="coerce")
        labels: list[Label] = [*names]
        if kind == Scale.FLAG:
            labels = [name == "1" for name in names]
        elif kind == Scale.NUMBER and not numbers.hasnans:
            labels = numbers.tolist()
        return Region(OneOf(self.column, tuple(sorted(labels)))) if labels else None

    def in_play(self, situation: Situation) -> tuple[Floats, Floats]:
        """For each regular value, the part of its rows that is not `out`: of the earlier ones, and of the table's."""
        comparison, parts = situation.comparison, []
        for rows in (~comparison.current, comparison.current):
            codes = self.codes[rows] + 1
            sampled = np.bincount(codes, minlength=self.regular + 1)[1 : self.regular + 1]
            out = np.bincount(codes, situation.out[rows], self.regular + 1)[1 : self.regular + 1]
            parts.append((1 - out / np.maximum(sampled, 1), np.maximum(sampled, 1)))
        (before, sampled), (now, _) = parts
        return (before - _LOWER_BOUND * np.sqrt(before * (1 - before) / sampled)).clip(0), now


def tally_of(name: str, situation: Situation, merged: dict[str, str | None] | None = None) -> ColumnCounts | None:
    """None if the column is not counted on both sides, or its values do not recur.

    Args:
        merged: Values that go by another name now, or by null.
    """
    comparison = situation.comparison
    is_coded = comparison.columns[name].kind in (Scale.LABEL, Scale.FLAG)
    tallies = [_counts(batch, name, is_coded) for batch in comparison.batches]
    sizes = comparison.rows[:-1] * [tally is not None and len(tally) > 0 for tally in tallies[:-1]]
    if tallies[-1] is None or not sizes.any():
        return None
    parts = [pd.Series([], dtype=float) if tally is None else tally for tally in tallies]
    if merged:
        parts = [part.rename(index=merged).loc[lambda tally: tally.index.notna()] for part in parts]
    values = aligned(parts)
    # One or two batches cannot show that an order's number does not come again. With the table, they can.
    if (
        min(np.count_nonzero(values.counts[[np.flatnonzero(sizes)[-1], -1]], axis=1)) > _FEW_VALUES
        and not values.recurs
    ):
        return None
    is_regular = (values.counts[:-1] > 0).sum(axis=0) >= min(_REGULAR, math.ceil(np.count_nonzero(sizes) / 2))
    order = np.argsort(~is_regular, kind="stable")
    names, counts = values.names[order], values.counts[:, order]
    return ColumnCounts(
        column=name,
        names=names,
        counts=counts,
        sizes=sizes,
        codes=_codes(comparison.columns[name], names),
        measured=any(folded(name) == folded(other) for batch in comparison.batches for other in batch.measured),
        fitted=situation.forecast(counts[:-1, : is_regular.sum()], sizes),
    )


def _counts(batch: Batch, name: str, is_coded: bool) -> pd.Series | None:
    """Exact if the batch has them. A baseline of format 1, or a column past the limit, has only its sample to go by."""
    if (exact := named(batch.counts, name)) is not None:
        return exact
    column = named(batch.columns, name)
    if not is_coded or column is None or column.kind not in (Scale.LABEL, Scale.FLAG):
        return None
    codes, rows = np.unique(column.values[column.values >= 0].astype(int), return_counts=True)
    labels = [value_name((column.labels or (0, 1))[code]) for code in codes]
    return pd.Series(rows * batch.rows_seen / max(batch.rows_kept, 1), pd.Index(labels, dtype=object))


def _codes(column: CodedColumn, names: NDArray[np.object_]) -> Whole:
    if column.kind == Scale.OPAQUE:
        return np.full(len(column.values), -1)
    if column.kind == Scale.LABEL:
        codes, labels = np.nan_to_num(column.values, nan=-1).astype(int), list(column.labels)
    else:
        codes, numbers = pd.factorize(column.values)
        labels = [*numbers.tolist()]
    positions = pd.Index(names, dtype=object).get_indexer(pd.Index([*map(value_name, labels)], dtype=object))
    return np.append(positions, -1)[codes]
