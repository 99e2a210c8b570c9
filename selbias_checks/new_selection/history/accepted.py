"""Known regions, which may name the batch's dates and so hold for some batches only."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.history.counted import Tally
from selbias_checks.new_selection.history.timeline import Timeline
from selbias_checks.new_selection.search.columns import CodedColumn, Floats, Scale
from selbias_checks.new_selection.search.features import Mask
from selbias_checks.regions.base import Region
from selbias_checks.tables.filters import all_of, conjuncts

_ALL_THERE = 0.9
"""A region with this much of its share has lost nothing."""


@dataclass(frozen=True, eq=False)
class Accepted:
    regions: Sequence[Region]
    comparison: Comparison
    timeline: Timeline
    moving: Collection[str]

    def rows(self, region: Region) -> Mask:
        """The sampled rows of every batch that a region would hold if they had come in the judged one."""
        return self.comparison.mask(region, self._as_of(region, len(self.comparison.batches) - 1))

    def values(self, tally: Tally) -> Mask:
        """The values that a rule on their column alone accepts, whether or not the sample has a row of them."""
        accepted = np.zeros(tally.counts.shape[1], bool)
        for region in self.regions:
            columns = self._as_of(region, len(self.comparison.batches) - 1)
            if columns.keys() - set(self.moving) == {tally.column}:
                frame = pd.DataFrame({tally.column: pd.Series(tally.spellings, dtype=object)})
                if tally.scale != Scale.LABEL:
                    frame[tally.column] = pd.to_numeric(frame[tally.column], errors="coerce")
                frame = frame.assign(**{n: c.series().iloc[-1] for n, c in columns.items() if n != tally.column})
                accepted[tally.value_of[region.contains(frame)]] = True
        return accepted

    def times(self, column: str, times: Floats) -> Mask:
        """Those of these times that a rule on their column alone accepts."""
        frame = pd.DataFrame({column: CodedColumn(Scale.DATE, times).series()})
        alone = [region for region in self.regions if self.comparison.columns_of(region).keys() == {column}]
        return np.any([np.zeros(len(times), bool), *(region.contains(frame) for region in alone)], axis=0)

    def notes(self) -> Iterator[str]:
        """On each known region that accepts nothing."""
        current = self.comparison.current
        for region in self.regions:
            if not (mask := self.rows(region)).any():
                yield f"The known region {region} matches no row of this batch or its like, and may be removed."
            elif self.comparison.shares(mask)[-1] > _ALL_THERE * mask[~current].mean() and not mask.all():
                yield f"The known region {region} has lost no rows. While it is listed, it is not watched."

    def overdue(self) -> Iterator[Region]:
        """Rules that held for the older half of the history and have run out, while their rows are still absent.

        No earlier batch then shows what is missing, and only the rule says that it should be back.
        """
        for region in self.regions:
            dated, undated = self._split(region)
            if dated and undated and not self.comparison.mask(undated).any():
                first, middle, now = (self._covers(dated, n) for n in (0, len(self.comparison.batches) // 2, -1))
                if first and middle and not now:
                    yield region

    def _covers(self, region: Region, batch: int) -> bool:
        return bool(self.comparison.mask(region, self._as_of(region, batch % len(self.comparison.batches))).any())

    def _split(self, region: Region) -> tuple[Region | None, Region | None]:
        """Its conditions on the batch's dates, and the others."""
        parts = conjuncts(region.filter())
        dated = [part for part in parts if self.comparison.columns_of(Region(part)).keys() <= set(self.moving)]
        others = [part for part in parts if part not in dated]
        return Region(all_of(*dated)) if dated else None, Region(all_of(*others)) if others else None

    def _as_of(self, region: Region, n: int) -> dict[str, CodedColumn]:
        """The region's columns, with the dates and batch numbers of every row moved into batch `n`."""
        comparison, timeline = self.comparison, self.timeline
        columns = comparison.columns_of(region)
        for name in columns.keys() & set(self.moving):
            column = columns[name]
            if column.kind == Scale.DATE and timeline.column:
                moved = column.values + (timeline.starts[n] - timeline.starts)[comparison.batch]
                if name == timeline.column and timeline.length:  # A longer month or day has no place in a shorter one.
                    moved = np.minimum(moved, timeline.ends[n] - 1)
                columns[name] = replace(column, values=np.where(comparison.batch == n, column.values, moved))
            elif len(own := comparison.by_batch(column.values)[n]):
                typical = np.quantile(own, 0.5, method="nearest")
                columns[name] = replace(column, values=np.where(comparison.batch == n, column.values, typical))
        return columns
