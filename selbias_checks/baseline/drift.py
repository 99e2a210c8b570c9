"""Reasons why an empty region is no loss."""

from dataclasses import dataclass, replace

import numpy as np

from selbias_checks.baseline.conditions import best_condition, sharpened
from selbias_checks.baseline.contrast import Contrast, Surplus
from selbias_checks.baseline.search import Candidate, Search

_SURPLUS_RATIO = 0.5
"""A surplus is at least twice what the loss of other rows would leave there."""


@dataclass(frozen=True)
class Elsewhere:
    candidate: Candidate
    share: float


def turned_up(candidate: Candidate, contrast: Contrast) -> Elsewhere | None:
    """Where, on the region's own columns, the table holds rows that no earlier batch did. A filter adds none."""
    expected, observed = contrast.expected_and_observed(contrast.count(candidate.mask))
    left = max((1 - float(expected)) / max(1 - float(observed), 1e-9), 0.02)
    surplus = Surplus(contrast.rows, contrast.group, contrast.sizes, _SURPLUS_RATIO * left)
    found = []
    for n, part in enumerate(candidate.parts):
        around = candidate.around(n, surplus)
        if (best := best_condition(part.feature, around)) and best[0] > 0:
            other = candidate.replacing(n, sharpened(best[1], around))
            now, before = surplus.expected_and_observed(surplus.count(other.mask))
            found.append(Elsewhere(other, float(now - before)))
    return max(found, key=lambda elsewhere: elsewhere.share, default=None)


def usual_loss(candidate: Candidate, search: Search) -> list[float]:
    """The share that the same search finds missing in the region's columns, when an earlier batch plays the table."""
    contrast, last = search.contrast, len(search.contrast.sizes) - 1
    features = [f for f in search.features if f.quantity.columns[0] in candidate.columns]
    earlier = contrast.group < last
    losses = []
    for held in range(max(1, last - 4), last):
        order = np.array([*(n for n in range(last) if n != held), held])
        groups = np.argsort(order)[contrast.group[earlier]]
        rehearsal = Contrast(contrast.rows[earlier], groups, contrast.sizes[order], contrast.max_ratio)
        trial = replace(search, features=features, contrast=rehearsal)
        best = trial.best(trial.singles(), np.random.default_rng(0))
        found = best is not None and trial.value(best) > 0
        losses.append(float(rehearsal.expected_and_observed(rehearsal.count(best.mask))[0]) if best and found else 0.0)
    return losses
