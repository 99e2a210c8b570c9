"""How strongly the counts in a region speak for a loss."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.search.features import Codes, Mask

Counts = NDArray[Any]
"""Rows in one or more regions. The first axis runs over the earlier batches and then the table."""

_TINY = 1e-300
"""Makes 0 log 0 equal 0 and changes no other share, in a third of the time that `xlogy` takes."""

_LEAST_SHARE_ALLOWANCE = 1.5
"""A region is expected to hold its pooled share, but at most this many times its least. The least alone would be
biased low and noisy, and the pooled share alone would reward a kind of row that only some batches held."""


@dataclass(frozen=True, eq=False)
class Contrast:
    """The rows that are searched, and which batch each belongs to."""

    rows: Codes
    group: Codes
    """For each of `rows`. The table has the highest number."""
    sizes: Codes
    """What each batch's shares are shares of."""
    max_ratio: float
    """A region counts only if it has kept at most this much of what the other rows have kept."""
    max_kept: float = 1.0
    """And at most this much of its share. A surplus of other rows lowers a large region's odds, but takes no row."""

    def within(self, mask: Mask) -> Self:
        """For searching inside a region. Shares are still shares of all rows."""
        keep = mask[self.rows]
        return replace(self, rows=self.rows[keep], group=self.group[keep])

    def without(self, mask: Mask) -> Self:
        """As if the rows of a region had never existed."""
        rest = self.within(~mask)
        return replace(rest, sizes=np.bincount(rest.group, minlength=len(self.sizes)))

    def reversed(self, max_ratio: float) -> "Contrast":
        return _Surplus(self.rows, self.group, self.sizes, max_ratio)

    def count(self, mask: Mask) -> Counts:
        return np.bincount(self.group[mask[self.rows]], minlength=len(self.sizes))

    def histogram(self, codes: Codes, length: int) -> Counts:
        cells = np.bincount(self.group * length + codes[self.rows], minlength=len(self.sizes) * length)
        return cells.reshape(-1, length)

    def shares(self, counts: Counts) -> Floats:
        return np.asarray(counts / np.maximum(self.sizes, 1).reshape(-1, *[1] * (counts.ndim - 1)))

    def expected_and_observed(self, counts: Counts) -> tuple[Floats, Floats]:
        shares = self.shares(counts)
        pooled = counts[:-1].sum(axis=0) / max(self.sizes[:-1].sum(), 1)
        return np.minimum(pooled, _LEAST_SHARE_ALLOWANCE * shares[:-1].min(axis=0)), shares[-1]

    @property
    def sample_sizes(self) -> tuple[int, int]:
        """The rows behind the expected share, and behind the observed one."""
        return int(self.sizes[:-1].sum()), int(self.sizes[-1])

    def evidence(self, counts: Counts) -> Floats:
        """The log-likelihood ratio of a lower share against an equal one; 0 where `max_ratio` is not met."""
        expected, observed = map(np.atleast_1d, self.expected_and_observed(counts))
        low = (observed * (1 - expected) <= self.max_ratio * expected * (1 - observed)) & (
            observed < self.max_kept * expected
        )
        (m, n), p, q = self.sample_sizes, expected[low], observed[low]
        evidence = np.zeros(expected.shape)
        if m and n:
            evidence[low] = (m + n) * _entropy((m * p + n * q) / (m + n)) - m * _entropy(p) - n * _entropy(q)
        return evidence

    def evidence_of(self, mask: Mask) -> float:
        return float(self.evidence(self.count(mask))[0])

    def log_p_value(self, counts: Counts) -> float:
        """Fisher's exact test, one-sided, for one region that was chosen in advance."""
        (m, n), found = self.sample_sizes, int(counts[-1])
        inside = round(float(self.expected_and_observed(counts)[0]) * m) + found
        k = np.arange(max(0, inside - m), found + 1)
        return min(
            0.0, float(np.logaddexp.reduce(log_choose(n, k) + log_choose(m, inside - k) - log_choose(m + n, inside)))
        )


class _Surplus(Contrast):
    """The reverse question: where does the table hold more than any earlier batch did?"""

    def expected_and_observed(self, counts: Counts) -> tuple[Floats, Floats]:
        shares = self.shares(counts)
        return shares[-1], shares[:-1].max(axis=0)

    @property
    def sample_sizes(self) -> tuple[int, int]:
        return int(self.sizes[-1]), int(self.sizes[:-1].sum())


def log_choose(n: Any, k: Any) -> Any:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def p_value_of(log_p: float) -> float:
    return math.exp(min(log_p, 0.0))


def _entropy(share: Floats) -> Floats:
    share = np.minimum(share, 1.0)
    rest = 1 - share
    return np.asarray(-share * np.log(share + _TINY) - rest * np.log(rest + _TINY))
