"""How empty it is behind a plane, for how close the rows come to it.

Synthetic rows go on behind a cut, but also behind the rim of any cloud that is not shaped like their copula. The two
differ just inside. At a rim the rows have already thinned out, so many synthetic rows come before the first few real
ones. At a cut they have not. Copies of a row count once, so that a few units on many rows make no crowd.
"""

import math

import numpy as np

from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.numerics.shape import Floats, distinct_rows, whitener

_DEPTHS = (8, 24, 72)
"""The numbers of distinct rows, from the plane inwards, at which the density is read."""
_ON_THE_PLANE = 1e-7
"""A margin this small is rounding error."""
_PRIOR_ROWS = 2
"""Added to each count of synthetic rows, so that a ratio of two small counts stays near 1."""
_PARTS, _PART_DEPTH, _ALONG_ROWS = 3, 5, 300
"""The edge is split in three by each column, at the thirds of the synthetic rows nearest to it, and read in each."""
_OTHER_DIRECTIONS, _OTHER_ROWS = 48, 1500
"""Enough to see a tenth of the synthetic rows outside the cloud, in about a millisecond."""


def promise(margins: Floats, synthetic: Floats) -> Floats:
    """For a batch of planes, from the margins of distinct rows: a quick guess at which are cuts."""
    ordered = np.sort(margins, axis=1)
    behind = (synthetic < -_ON_THE_PLANE).sum(axis=1)
    total = np.zeros(len(margins))
    for depth in _DEPTHS[:2]:
        before = (synthetic <= ordered[:, [min(depth, margins.shape[1] - 1)]] + _ON_THE_PLANE).sum(axis=1) - behind
        total += np.log1p(behind / (before + _PRIOR_ROWS))
    return total


def vacancy_measurements(
    sample: Sample, margin: Floats, synthetic: Floats, synthetic_margin: Floats
) -> dict[str, float]:
    """For the fitted decision. All are logarithms of counts, or of ratios of counts."""
    rows = distinct_rows(sample.z)
    rows = rows[margin[rows] >= 0]
    rows = rows[np.argsort(margin[rows], kind="stable")]
    reach, ordered = margin[rows], np.sort(synthetic_margin)
    behind = int(np.searchsorted(ordered, -_ON_THE_PLANE))
    measured = {"distinct": math.log(len(rows)), "behind": math.log((behind + _PRIOR_ROWS) / len(ordered))}
    for depth in _DEPTHS:
        last = reach[min(depth, len(rows) - 1)] + _ON_THE_PLANE
        before = np.searchsorted(ordered, last) - behind + _PRIOR_ROWS
        real = np.count_nonzero((margin >= 0) & (margin <= last))
        measured[f"step_{depth}"] = math.log((behind + _PRIOR_ROWS) / before)
        measured[f"crowding_{depth}"] = math.log(real / len(margin) * len(ordered) / before)
        measured[f"reach_{depth}"] = math.log(last / (reach[len(rows) * 3 // 4] + _ON_THE_PLANE) * len(rows) / depth)
    near = sample.z[rows[: _DEPTHS[1]]]
    measured["variety"] = math.log(min(len(np.unique(column)) for column in near.T))
    steps = _steps_along(sample.z[rows], reach, synthetic, synthetic_margin)
    measured["weakest_part"], measured["usual_part"] = float(np.min(steps)), float(np.mean(steps))
    measured["elsewhere"] = _vacancy_elsewhere(sample, synthetic, synthetic_margin)
    return measured


def _steps_along(z: Floats, reach: Floats, synthetic: Floats, synthetic_margin: Floats) -> list[float]:
    """A cut is a step along its whole length. A rim touches a plane in one place, and two clumps in two."""
    along = synthetic[np.argpartition(np.abs(synthetic_margin), _ALONG_ROWS)[:_ALONG_ROWS]]
    splits = np.sort(along, axis=0)[_ALONG_ROWS // _PARTS :: _ALONG_ROWS // _PARTS]
    steps = []
    for j in range(z.shape[1]):
        real_part, synthetic_part = (sum(rows[:, j] >= split for split in splits[:, j]) for rows in (z, synthetic))
        for part in range(_PARTS):
            own, others = reach[real_part == part][:_PART_DEPTH], synthetic_margin[synthetic_part == part]
            if len(others):
                behind = np.count_nonzero(others < -_ON_THE_PLANE)
                last = own[-1] + _ON_THE_PLANE if len(own) == _PART_DEPTH else np.inf
                before = np.count_nonzero(others <= last) - behind
                steps.append(math.log((behind + _PRIOR_ROWS) / (before + _PRIOR_ROWS)))
    return steps


def _vacancy_elsewhere(sample: Sample, synthetic: Floats, synthetic_margin: Floats) -> float:
    """The share of synthetic rows that lie outside the rows in other directions. It is high if the copula fits ill."""
    z, inside = sample.z[:_OTHER_ROWS], synthetic[:_OTHER_ROWS][synthetic_margin[:_OTHER_ROWS] >= 0]
    directions = np.random.default_rng(0).normal(size=(_OTHER_DIRECTIONS, sample.width))
    directions = directions @ whitener(np.cov(sample.scores[:_OTHER_ROWS].T))
    outside = (directions @ inside.T < (directions @ z.T).min(axis=1, keepdims=True) - _ON_THE_PLANE).any(axis=0)
    return math.log((np.count_nonzero(outside) + _PRIOR_ROWS) / _OTHER_ROWS)
