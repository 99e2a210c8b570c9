"""Natural limits of columns, and a distance in which rows thin out towards them.

Prices pile up against zero and proportions against one without anyone having filtered them. So the edge detector
measures how far a row is from a boundary in units of the row's own room to move, which shrinks near such a limit.
For a positive column this is a distance between logarithms.
"""

from dataclasses import dataclass

import numpy as np

from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.numerics.shape import Floats

STRAY_SHARE = 0.01
"""A limit still holds when this share of the values is past it, as with a few negative incomes."""
_WHOLES, _REACHES = (1.0, 100.0), 0.9
"""A column that reaches this share of a whole, and does not pass it, is taken for a proportion or a percentage."""


@dataclass(frozen=True)
class Limits:
    """Each column's floor and ceiling in standardised units; infinite where there is none."""

    floors: Floats
    ceilings: Floats
    room: Floats
    """For each value, its room to move: about 1 for a typical value, and towards 0 at a limit."""

    def spread(self, weights: Floats) -> Floats:
        """How much each row's margin can move, for one set of weights or a batch."""
        return np.sqrt(np.square(weights) @ np.square(self.room).T) + 1e-12


def natural_limits(sample: Sample) -> Limits:
    floors, ceilings = np.full(sample.width, -np.inf), np.full(sample.width, np.inf)
    room = np.ones_like(sample.z)
    for j, ranking in enumerate(sample.ranked):
        strays = round(STRAY_SHARE * (sample.rows - 1))
        low, high = sample.values[ranking.order[[strays, -1 - strays]], j]
        if sample.names[j] in sample.dates:
            continue
        with np.errstate(over="ignore"):
            floors[j], ceilings[j] = (np.array(_limits_around(low, high)) - sample.center[j]) / sample.scale[j]
        for limit in (floors[j], ceilings[j]):
            if np.isfinite(limit):
                gap = np.abs(sample.z[:, j] - limit) + sample.cells[:, j] / 2
                room[:, j] *= gap / np.median(gap[gap > 0]) + 1e-4
    return Limits(floors, ceilings, room)


def _limits_around(low: float, high: float) -> tuple[float, float]:
    """Those of a negative amount, a positive one, a proportion, a percentage or a correlation."""
    if high <= 0:
        return (0.0 if low >= 0 else -np.inf), 0.0
    whole = next((top for top in _WHOLES if _REACHES * top <= high <= top), np.inf)
    if low >= 0:
        return 0.0, whole
    if low >= -1 and 0.5 < high <= 1:
        return -1.0, whole
    return -np.inf, np.inf
