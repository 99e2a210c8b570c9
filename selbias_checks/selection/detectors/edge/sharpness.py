"""Whether rows stop abruptly at the low end of a set of distances, or thin out.

The rows near the end are binned over a window that reaches as far out as in. Two banks of shapes compete for them:
steps, which allow a few strays outside, and ramps whose width is at least a quarter of the window's inner half. The
evidence is the log-likelihood ratio of the best step to the best ramp. A window holds a share of the rows that falls
as the table grows, so any smooth tail ends up looking like a ramp, while a cut stays a step. A cut is also a step at
every scale, so the evidence is pooled over three windows.
"""

import functools
import itertools
import math

import numpy as np
from scipy.special import ndtr

from selbias_checks.selection.sample import Floats

_HALF_BINS = 48
_RAMP_WIDTH = 0.25
_STRAY_COST = 4.0
"""The log of how much denser rows are just inside an edge than strays are just outside."""
_WINDOWS = ((0.3, 2.0), (1.0, 1.0), (2.0, 1.5))
"""Each window's size relative to `window_rows`, and its weight."""


def window_rows(rows: int) -> int:
    """How many rows make up the neighbourhood of an edge."""
    return int(min(0.6 * rows, 8 * math.sqrt(rows)))


def sharpness(ordered: Floats, least_reach: float = 0.0) -> float:
    """The evidence for a step at the low end of sorted distances, per window of `window_rows`.

    On a grid, `least_reach` makes every window span several levels.
    """
    n, strays = len(ordered), count_strays(ordered)
    pooled = sum(
        weight * _step_against_ramp(ordered, strays, int(min(size * window_rows(n), 0.8 * n)), least_reach)
        for size, weight in _WINDOWS
    )
    return pooled / sum(size * weight for size, weight in _WINDOWS)


def count_strays(ordered: Floats) -> int:
    """How many of the lowest rows slipped past the edge: the most likely change from sparse to dense."""
    most = 2 + len(ordered) // 50
    span = max(5, window_rows(len(ordered)) // 4)
    width = ordered[most + span] - ordered[most]
    if not width > 1e-12:
        return min(most, int(np.searchsorted(ordered, ordered[most])))
    return int(np.argmax((ordered[: most + 1] - ordered[most]) * (span / width) - _STRAY_COST * np.arange(most + 1)))


def _step_against_ramp(ordered: Floats, strays: int, inside: int, least_reach: float) -> float:
    reach = max(float(ordered[strays + inside] - ordered[strays]), least_reach)
    position = float(ordered[strays] - 0.5 * reach / inside)
    counts = np.diff(np.searchsorted(ordered, position + reach * np.linspace(-1, 1, 2 * _HALF_BINS + 1)))
    if position + reach > ordered[-1] or not counts.any():
        return 0.0
    steps, ramps = _shapes()
    counts = counts.astype(np.float32)
    fits = steps @ counts
    seen = counts[_HALF_BINS:].reshape(16, -1).sum(axis=1)
    expected = counts.sum() * np.exp(steps[fits.argmax(), _HALF_BINS:]).reshape(16, -1).sum(axis=1)
    # Clumps (repeated units, heaping, pile-ups) hold less information than as many independent rows.
    dispersion = max(1.0, float(np.sum((seen - expected) ** 2 / expected)) / 14 - 0.5)
    return float(fits.max() - (ramps @ counts).max()) / dispersion


@functools.cache
def _shapes() -> tuple[Floats, Floats]:
    """Log bin probabilities of the steps and of the ramps."""
    u = (np.arange(2 * _HALF_BINS) + 0.5) / _HALF_BINS - 1

    def bank(edges: list[Floats], slopes: Floats, bends: tuple[float, ...], leaks: tuple[float, ...]) -> Floats:
        trends = [np.exp(slope * u + bend * np.maximum(u, 0) * (u - 1)) for slope in slopes for bend in bends]
        shapes = np.array([edge * trend for edge, trend in itertools.product(edges, trends)])
        shapes /= shapes.sum(axis=1, keepdims=True)
        return np.log(np.concatenate([(1 - leak) * shapes + leak / len(u) for leak in leaks])).astype(np.float32)

    blurred = [ndtr((u - shift * width) / width) for width in (0.02, 0.05) for shift in (0.0, 1.0)]
    steps = bank([(u > 0) * 1.0, *blurred], np.arange(-3, 1.6, 0.3), (-1.5, 0.0, 1.5), (1e-4, 0.01, 0.04))
    ramps = [ndtr((u - shift) / (factor * _RAMP_WIDTH)) for factor in (1, 1.5) for shift in np.arange(-0.2, 1.3, 0.06)]
    return steps, bank(ramps, np.arange(-7, 3.1, 0.4), (0.0,), (1e-4, 0.02, 0.1))
