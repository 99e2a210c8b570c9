"""A sample of upstream rows in two groups, of which the second was kept, and the rules that are found in it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from selbias_checks.new_selection.search.best import Proposal
from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.search.contrast import Contrast, Counts
from selbias_checks.new_selection.search.features import Codes, Mask
from selbias_checks.tables.filters import Filter

TESTS = 6
"""`alpha` is shared by the search for rules, and the tests of rare classes, of vectors, of all columns together, of
rates, and of groups."""

WHOLE = 0.1
"""A region is lost whole if its rows were kept at no more than this much of the rate of the others."""

FEWEST_KEPT = 5
"""With so many kept rows, a region was thinned on purpose. Fewer may have slipped past a limit."""

_SLIPS = 1e-5
"""The search for filters expects this much of the usual rate to be kept inside one. A kept row then outweighs about
ten lost ones, so that two filters are not joined across the rows between them."""


@dataclass(frozen=True, eq=False)
class Rule:
    where: Filter
    mask: Mask
    """Its sampled rows."""
    p_value: float
    thinned: bool = False
    """Whether the step behind it keeps some of its rows."""
    proposal: Proposal | None = None
    """If the search found it."""


@dataclass(frozen=True, eq=False)
class Known:
    """A region that the user has accepted."""

    where: Filter
    rate: float | None
    """The share of its rows that must be kept. Without one, the region is not watched."""
    mask: Mask
    """Its sampled rows."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Marked(Contrast):
    """Group 1 is kept, and group 0 is lost. So a contrast's tests are those of the 2 x 2 table of marks against a
    region, which stay valid when the two kinds of row are sampled at different rates."""

    weights: Floats
    """For each sampled row, how many rows of its table it stands for."""
    means: Floats
    """Of the weights, in each group."""
    overlapping: bool = False
    """Without a key, group 0 is all upstream rows, the kept ones among them."""
    filters_only: bool = False
    """Whether a region is scored as a filter, which keeps next to nothing. Otherwise a wide region that overlaps
    several filters would beat each of them."""

    @classmethod
    def of(cls, kept: Mask, weights: Floats, overlapping: bool = False) -> Self:
        group = kept.astype(np.intp)
        sizes = np.bincount(group, minlength=2)
        means = np.bincount(group, weights, 2) / np.maximum(sizes, 1)
        return cls(np.arange(len(kept)), group, sizes, 1.0, weights=weights, means=means, overlapping=overlapping)

    def without(self, mask: Mask) -> Self:
        rest = super().without(mask)
        return replace(rest, means=np.bincount(rest.group, self.weights[rest.rows], 2) / np.maximum(rest.sizes, 1))

    def outside(self, regions: Iterable[Rule | Known]) -> Self:
        return self.without(np.any([np.zeros(len(self.weights), bool), *(one.mask for one in regions)], axis=0))

    def evidence(self, counts: Counts) -> Floats:
        evidence = super().evidence(counts)
        if not self.filters_only or not evidence.any():
            return evidence
        (lost, kept), (lost_weight, kept_weight) = counts.reshape(2, *evidence.shape), self.means
        rate = _SLIPS * kept_rate(self.sizes * self.means)
        most = rate / kept_weight / (rate / kept_weight + (1 - rate) / lost_weight)
        over = (evidence > 0) & (kept > most * (lost + kept))
        lost, kept = lost[over], kept[over]
        share = kept / (lost + kept)
        evidence[over] -= xlogy(kept, share / most) + xlog1py(lost, -share) - lost * math.log1p(-most)
        return np.maximum(evidence, 0)

    def upstream_rows(self, mask: Any = True) -> Floats:
        """The lost and the kept rows of the whole upstream table that these sampled rows stand for."""
        first, kept = np.bincount(self.group, (self.weights * mask)[self.rows], 2)
        return np.array([first - kept * self.overlapping, kept])

    def keeps(self, mask: Mask) -> float:
        """The rate at which a region's rows were kept, over that of the others."""
        others = kept_rate(self.upstream_rows(~mask))
        return kept_rate(self.upstream_rows(mask)) / others if others else 1.0

    def log_p_within(self, mask: Mask, strata: Codes) -> float:
        """Fisher's test of a region in each stratum of the sample, combined by his method."""
        length = strata.max() + 1
        sizes, inside = self.histogram(strata, length).T, self.within(mask).histogram(strata, length).T
        telling = sizes.all(axis=1) & inside.any(axis=1) & (sizes - inside).any(axis=1)
        tests = zip(sizes[telling], inside[telling], strict=True)
        total = -sum(Contrast(self.rows, self.group, size, 1.0).log_p_value(counts) for size, counts in tests)
        terms = np.arange(max(telling.sum(), 1))
        return float(np.logaddexp.reduce(xlogy(terms, total) - gammaln(terms + 1)) - total)


def kept_rate(rows: Counts) -> float:
    """Of some lost and kept rows."""
    return float(rows[1] / rows.sum()) if rows.sum() > 0 else 0.0


def excess(rows: Counts, keeps: float) -> float:
    """The rows that a region owes to a rule: all lost ones if it is lost whole, or else those beyond the usual rate."""
    return float(rows[0] if keeps <= WHOLE else rows[1] / keeps - rows[1])
