"""What tells a transformation from a loss when there is no key.

A filter never adds a row anywhere. So where the table has more rows of some kind than upstream had, or more copies,
values were changed or rows repeated. And rows that were only changed can be recognised by their other columns.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.search.best import Proposal, Search
from selbias_checks.new_selection.search.columns import Scale
from selbias_checks.new_selection.search.conditions import best_condition
from selbias_checks.new_selection.search.contrast import Contrast
from selbias_checks.new_selection.search.features import Codes, Feature, Mask
from selbias_checks.new_selection.search.rounding import rounded

_ROOM = 2.0
"""The table may be another draw, of the same size, from upstream's source. A filter that took half would then double
the other rows."""

_ROOM_FOR_REPEATS = 10.0
"""Oversampling seldom makes more copies of a class."""

_MATERIAL = 0.02
"""The share of the table that a change must touch, as for a loss."""

_CLEAR = 10.0
"""The log-likelihood ratio from which a trace counts, beyond the cost of looking for it: odds of 20,000 to 1."""

_FEW_TIES = 10
"""Pairs of equal rows that a sample may lack by chance."""

_LOOKALIKES = 0.1
"""Matches between the tables count if upstream's own rows match each other no more than this much as often."""


@dataclass(frozen=True, eq=False)
class Traces:
    comparison: Comparison
    contrast: Contrast
    """Of the rows outside the known regions."""

    @property
    def growth(self) -> float:
        """The table's rows over upstream's."""
        return float(self.comparison.rows[1] / self.comparison.rows[0])

    def change_in(self, feature: Feature, repeated: bool) -> str | None:
        """What shows that a number or a date has changed, if anything does."""
        room = _ROOM * max(self.growth, 1) * (_ROOM_FOR_REPEATS if repeated else 1)
        # With far larger sizes, in proportion to the sampling rates, shares compare as whole tables' counts do.
        sizes = self._rates * [1, room] * self.comparison.rows.max() * 100
        surplus = replace(self.contrast, sizes=sizes.astype(np.int64)).reversed(1.0)
        best = best_condition(feature, surplus)
        if best and best[0] > _CLEAR and self.contrast.shares(self.contrast.count(best[1].mask))[1] >= _MATERIAL:
            region = rounded(Proposal((best[1],)), Search([feature], surplus, 1)).region()
            return f"the table has more rows with {region} than upstream had"
        present = np.where(np.isnan(feature.values), -1, feature.ranks)
        return "the table has far fewer distinct ones, as after rounding" if self._has_ties(present, room) else None

    def has_repeats(self, ignored: Collection[str]) -> bool:
        return self._has_ties(self._fingerprints(ignored), _ROOM * max(self.growth, 1))

    def turned_up(self, mask: Mask, ignored: Collection[str]) -> bool | None:
        """Whether a region's upstream rows are in the table, by all but the `ignored` columns. None if they can't say.

        Had they only been changed, they would match as often as other rows. Had they been lost, less often by as much
        as their share has fallen.
        """
        codes, contrast = self._fingerprints(ignored), self.contrast
        upstream, table = (contrast.rows[contrast.group == n] for n in (0, 1))
        matched, inside = np.isin(codes[upstream], codes[table]), mask[upstream]
        if inside.all() or not inside.any() or not (usual := matched[~inside].mean()):
            return None
        if np.mean(np.bincount(codes[upstream])[codes[upstream]] > 1) > _LOOKALIKES * usual:
            return None
        before, now = contrast.shares(contrast.count(mask))
        left = np.clip(now * (1 - before) / max(before * (1 - now), 1e-9), _MATERIAL, 1)
        found, expected = matched[inside].sum(), usual * inside.sum()
        for_change = -found * math.log(left) - expected * (1 - left)
        return bool(for_change > 0) if abs(for_change) > _CLEAR else None

    @property
    def _rates(self) -> np.ndarray:
        """The share of each table that was sampled."""
        return np.bincount(self.comparison.batch) / self.comparison.rows

    def _has_ties(self, codes: Codes, room: float) -> bool:
        """Whether the whole table has more pairs of rows with one code than upstream can account for. -1 is no code."""
        counts = self.contrast.within(codes >= 0).histogram(codes, codes.max() + 2)
        before, now = (counts * (counts - 1) / 2).sum(axis=1)
        before, now = np.array([before + _FEW_TIES, now]) / self._rates**2
        return bool(now > max(room**2 * before, _MATERIAL * self.comparison.rows[1]))

    def _fingerprints(self, ignored: Collection[str]) -> Codes:
        """One code for rows that agree in every column, to the seven digits that a four-byte float keeps."""
        columns = {name: self.comparison.columns[name] for name in self.comparison.usable if name not in ignored}
        codes = np.zeros(len(self.comparison.batch), np.intp)
        for column in columns.values():
            with np.errstate(over="ignore"):
                values = column.values if column.kind == Scale.DATE else column.values.astype(np.float32)
            own, distinct = pd.factorize(values, use_na_sentinel=False)
            codes = pd.factorize(codes * len(distinct) + own)[0]
        return codes
