"""Proposes the regions that cannot be counted in advance: limits, bands, ratios, sums, and several together."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.history.forecast import Rhythm
from selbias_checks.new_selection.history.shortfall import Shortfall
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.search.best import Proposal, Search
from selbias_checks.new_selection.search.conditions import Span
from selbias_checks.new_selection.search.contrast import Contrast
from selbias_checks.new_selection.search.features import Codes, Feature, Mask
from selbias_checks.new_selection.search.rounding import rounded

_MOST_LEFT = 0.25
"""Of its rows, in a region that is proposed. It is more than the test allows, since samples are noisy."""

_POOLS, _POOL_ROWS = 4, 300
"""A region must have had rows in each of so many pools of earlier batches. A smaller pool lacks some by chance."""

_ROUNDS = 12
"""Each takes the conditions that the test has turned down out of the way of the next."""

_MOST_ROWS = 0.5

_FAR_END, _DRIFTED = 0.05, 1 / 3
"""A range has drifted if a third as many rows as it lacks have come elsewhere, such as in the furthest twentieth."""


@dataclass(frozen=True)
class Searched:
    drifted: Sequence[str]
    """The numbers that lack a tail because they have shifted."""
    best: tuple[Proposal, Search, Shortfall] | None = None


@dataclass(frozen=True)
class Searcher:
    search: Search
    options: BaselineOptions
    earlier_rows: int
    """Sampled, before any were left out."""
    size: float
    """Of the judged batch, as a multiple of the usual."""

    @classmethod
    def of(cls, features: Sequence[Feature], comparison: Comparison, rhythm: Rhythm, options: BaselineOptions) -> Self:
        """For the judged batch against the ordinary ones before it."""
        pool = _pools(comparison, rhythm)[comparison.batch]
        rows = np.flatnonzero(pool >= 0)
        size = rhythm.rows[-1] / (rhythm.usual_rows[-1] or rhythm.rows[-1])
        contrast = Contrast(rows, pool[rows], np.bincount(pool[rows]), _MOST_LEFT, min(_MOST_LEFT / min(size, 1), 1))
        return cls(Search(features, contrast, len(features)), options, contrast.sample_sizes[0], size)

    @property
    def detectable_fraction(self) -> float:
        """The smallest share whose loss to a limit would stand out, on the column with the most values."""
        m, n = self.search.contrast.sample_sizes
        costs = (self.search.cost(Proposal((Span(feature, high=0.0),))) for feature in self.search.features)
        needed = max(costs, default=math.inf) - math.log(self.options.alpha)
        return min(1.0, needed / (m * math.log1p(n / m))) if m and n else 1.0

    def without(self, rows: Mask) -> Self:
        return replace(self, search=replace(self.search, contrast=self.search.contrast.without(rows)))

    def without_column(self, name: str) -> Self:
        others = [feature for feature in self.search.features if name not in feature.quantity.columns]
        return replace(self, search=replace(self.search, features=others))

    def best(self, tested: Callable[[list[Proposal], Search], list[Shortfall]]) -> Searched:
        """The best region that `tested` does not turn down and that has not merely drifted, in round numbers."""
        rng, drifted = np.random.default_rng(self.options.seed), list[str]()
        for _ in range(_ROUNDS):
            contrast = self.search.contrast
            if not self.search.features or not contrast.sizes.all():
                break
            # Rows beyond the usual number may not dilute any region's share.
            sizes = np.append(contrast.sizes[:-1], math.ceil(contrast.sizes[-1] / max(self.size, 1)))
            search = replace(self.search, contrast=replace(contrast, sizes=sizes))
            # Unsteady conditions on one column are cheap to find, and would crowd out the costly shapes.
            singles = search.singles()
            found = self._standing_out(singles, search)
            # One that is truly thinned may be part of a rule, so its rows must still be there when those are sought.
            if not found or any(short.significant[0] for short in tested(found, search)):
                found = self._standing_out(search.shortlist(singles, rng), search)
                found[:1] = self._standing_out([*map(search.pruned, found[:1])], search) or found[:1]
                for proposal, short in zip(found, tested(found, search), strict=True):
                    if short.failing[0] and not _has_drifted(proposal, contrast, self.size):
                        return Searched(drifted, (rounded(proposal, search), self.search, short))
                    drifted += proposal.columns if short.failing[0] and proposal.is_simple else ()
            if not (found := [each for each in found if each.is_simple]):
                break
            self = self._past(found)
        return Searched(drifted)

    def _standing_out(self, proposals: Sequence[Proposal], search: Search) -> list[Proposal]:
        return [proposal for proposal in proposals if self._stands_out(proposal, search.contrast)]

    def _stands_out(self, proposal: Proposal, contrast: Contrast) -> bool:
        counts = contrast.count(proposal.mask)
        expected, found = contrast.expected_and_observed(counts)
        lost = (expected - found) / np.maximum(1 - found, 1e-9) * contrast.sample_sizes[0] / self.earlier_rows
        if not contrast.evidence(counts)[0] or lost < self.options.material_fraction:
            return False
        return contrast.log_p_value(counts) / proposal.repeats + self.search.cost(proposal) < math.log(
            self.options.alpha
        )

    def _past(self, proposals: Sequence[Proposal]) -> Self:
        """Without the rows of these conditions; or, of one that holds most rows, without its column."""
        for proposal in proposals:
            contrast = self.search.contrast
            is_most = contrast.shares(contrast.count(proposal.mask))[:-1].mean() > _MOST_ROWS
            self = self.without_column(proposal.columns[0]) if is_most else self.without(proposal.mask)
        return self


def _has_drifted(proposal: Proposal, contrast: Contrast, size: float) -> bool:
    """A filter only takes rows away. A drift brings them to other values of the same number."""
    expected, found = map(float, contrast.expected_and_observed(contrast.count(proposal.mask)))
    # The share that a filter would have left. Had it taken most rows, the batch would be small.
    others = max(1 - expected, min(size, _MOST_ROWS))
    for n, part in enumerate(proposal.parts):
        if not isinstance(part, Span):
            continue
        around = proposal.around(n, contrast)
        earlier, now = (around.rows[(around.group == len(around.sizes) - 1) == side] for side in (False, True))
        for there in _elsewhere(part, earlier):
            *before, share = around.shares(around.count(there))
            if part.feature.is_column:  # Rows that share one value are a placeholder, not a drift.
                heaps = np.unique(part.feature.values[now[there[now]]], return_counts=True)[1]
                share -= heaps.max(initial=0) / contrast.sizes[-1]
            if share - max(before) * (1 - found) / others >= (expected - found) * _DRIFTED:
                return True
    return False


def _elsewhere(span: Span, earlier: Codes) -> Iterator[Mask]:
    """Where the rows of a range may have gone: to any other value, or from a tail to the number's other end."""
    values = span.feature.values * (1 if math.isfinite(span.low) else -1)
    yield ~span.mask & ~np.isnan(values)
    if span.ends == 1:
        yield values < np.nanquantile(values[earlier], _FAR_END)


def _pools(comparison: Comparison, rhythm: Rhythm) -> Codes:
    """For each batch, its pool, or -1. They are dealt out in turn, so that no outage empties one.

    Those of the judged batch's weekday are a pool of their own, since some kinds of row do not come on every day.
    """
    taught, pools = rhythm.taught, np.full(len(comparison.batches), -1)
    sampled = np.array([comparison.batches[n].rows_kept for n in taught])
    most = len(taught) if len(taught) <= _POOLS else min(len(taught) // 2, _POOLS)
    count = int(np.clip(sampled.sum() // _POOL_ROWS, 1, most))
    peers = rhythm.phases[taught] == rhythm.phases[-1]
    peers &= count == _POOLS and 2 < peers.sum() < len(taught) / 2 and sampled[peers].sum() >= _POOL_ROWS
    pools[taught[~peers]] = np.arange(np.count_nonzero(~peers)) % (count - peers.any())
    pools[taught[peers]], pools[-1] = count - 1, count
    return pools
