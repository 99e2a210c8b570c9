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
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import bdtrc, ndtr

from selbias_checks.selection.numerics.shape import Floats, Rows

MOST_EXCEPTIONS = 0.03
"""The share of rows that may break a rule that still holds. The manual promises 2%, which a sample can overshoot."""
_HALF_BINS = 48
_BIN_EDGES = np.linspace(-1, 1, 2 * _HALF_BINS + 1)
"""A window's bins, in half windows. They are narrower than the least blur of a step."""
_RAMP_WIDTH = 0.25
_RAMP_RANK = 24
"""Ramps are smooth, so this many principal components give them, for a quarter of the work."""
STRAY_COST = 4.0
"""The log of how much denser rows are just inside an edge than strays are just outside."""
_HEAP_NEIGHBOURS = 4
"""On either side."""
_WINDOWS = ((0.3, 2.0), (1.0, 1.0), (2.0, 1.5))
"""Each window's size relative to `window_rows`, and its weight."""
_WINDOW_ROOTS, _WINDOW_SHARE, _WIDEST_SHARE = 8, 0.6, 0.8
"""A window holds so many times the root of the rows, and at most this share of them; the widest at most the third."""
_FIRST_PART = 0.25
"""A step puts this share of a window's rows in this part of it, and a slope only its square."""
_DISPERSION_BINS = 16
"""Few enough that each expects about ten rows in a small table."""
_STEP_BLURS, _STEP_SLOPES, _STEP_BENDS = (0.02, 0.05), np.arange(-3, 1.6, 0.3), (-1.5, 0.0, 1.5)
_RAMP_STRETCHES, _RAMP_SHIFTS, _RAMP_SLOPES = (1, 1.5), np.arange(-0.2, 1.3, 0.06), np.arange(-7, 3.1, 0.4)
_STEP_LEAKS, _RAMP_LEAKS = (1e-4, 0.01, 0.04, 0.1), (1e-4, 0.02, 0.1)
"""The banks' grids, in half windows. Each need only be wide and fine enough that some shape fits any rows."""


def window_rows(rows: int) -> int:
    """How many rows make up the neighbourhood of an edge."""
    return int(min(_WINDOW_SHARE * rows, _WINDOW_ROOTS * math.sqrt(rows)))


def sharpness(ordered: Floats, least_reach: float = 0.0) -> float:
    """The evidence for a step at the low end of sorted distances, per window of `window_rows`.

    On a grid, `least_reach` makes every window span several levels.
    """
    n, strays = len(ordered), count_strays(ordered)
    sizes, weights = np.transpose(_WINDOWS)
    inside = np.minimum(sizes * window_rows(n), _WIDEST_SHARE * n).astype(int)
    return float(weights @ _steps_against_ramps(ordered, strays, inside, least_reach) / (sizes @ weights))


def abruptness(ordered: Floats, strays: int) -> float:
    """Minus the log of a p-value against "the density falls to nothing at the low end, at least as a straight line".

    Under that, at most a known share of a window's rows lie in its first quarter. Only counts enter, so heaps hardly
    matter. `ordered` leaves out the `strays`, which under the null are the first rows of the slope.
    """
    p_values = []
    for size, _ in _WINDOWS:
        inside = int(min(size * window_rows(len(ordered)), _WIDEST_SHARE * len(ordered)))
        # The slope's foot lies before the first row, by this share of the way from the foot to the window's end.
        foot = math.sqrt((strays + 2) / (strays + 2 + inside))
        share = ((foot + (1 - foot) * _FIRST_PART) ** 2 - foot**2) / (1 - foot**2)
        first_part_ends = (1 - _FIRST_PART) * ordered[0] + _FIRST_PART * ordered[inside]
        seen = np.searchsorted(ordered[1:inside], first_part_ends, side="right")
        p_values.append(bdtrc(seen - 1, inside - 1, share) if seen else 1.0)
    return -math.log(max(len(_WINDOWS) * min(p_values), 1e-300))


def most_strays(rows: int) -> int:
    """How many of so many rows may break a rule that still holds."""
    return 2 + int(MOST_EXCEPTIONS * rows)


def count_strays(ordered: Floats) -> int:
    """How many of the lowest rows slipped past the edge: the most likely change from sparse to dense."""
    most = most_strays(len(ordered))
    span = max(5, window_rows(len(ordered)) // 4)
    width = ordered[most + span] - ordered[most]
    if not width > 1e-12:
        return min(most, int(np.searchsorted(ordered, ordered[most])))
    return int(np.argmax((ordered[: most + 1] - ordered[most]) * (span / width) - STRAY_COST * np.arange(most + 1)))


def usual_counts(counts: Rows) -> Rows:
    """For each value, the rows that it would have without a heap: the median around it, plus one."""
    around = sliding_window_view(np.pad(counts, _HEAP_NEIGHBOURS, mode="reflect"), 2 * _HEAP_NEIGHBOURS + 1)
    return np.sort(around, axis=1)[:, _HEAP_NEIGHBOURS] + 1


def without_heaps(counts: Rows) -> Rows:
    """Of sorted rows, those left when each heap at a round number is cut down to the size of its neighbours.

    Heaps drown an edge in noise, while the values between them still show it.
    """
    usual = usual_counts(counts)
    allowed = np.where(counts > 2 * usual, usual, counts)
    return np.flatnonzero(np.arange(counts.sum()) < np.repeat(np.cumsum(counts) - counts + allowed, counts))


def _steps_against_ramps(ordered: Floats, strays: int, inside: Rows, least_reach: float) -> Floats:
    """The log-likelihood ratio in windows that hold so many rows."""
    reach = np.maximum(ordered[strays + inside] - ordered[strays], least_reach)
    position = ordered[strays] - 0.5 * reach / inside
    counts = np.diff(np.searchsorted(ordered, position[:, None] + reach[:, None] * _BIN_EDGES)).astype(np.float32)
    usable = (position + reach <= ordered[-1]) & counts.any(axis=1)
    steps, ramp_basis, ramps = _shapes()
    fits = counts @ steps
    coarse = (len(inside), _DISPERSION_BINS, -1)
    seen = counts[:, _HALF_BINS:].reshape(coarse).sum(axis=2)
    shares = np.exp(steps[_HALF_BINS:, fits.argmax(axis=1)].T).reshape(coarse).sum(axis=2)
    expected = np.maximum(counts.sum(axis=1, keepdims=True), 1) * shares
    # Clumps (repeated units, heaping, pile-ups) hold less information than as many independent rows.
    dispersion = np.maximum(1.0, np.sum((seen - expected) ** 2 / expected, axis=1) / (_DISPERSION_BINS - 2) - 0.5)
    return usable * (fits.max(axis=1) - (counts @ ramp_basis @ ramps).max(axis=1)) / dispersion


@functools.cache
def _shapes() -> tuple[Floats, ...]:
    """Log bin probabilities of the steps, one to a column; then those of the ramps, as a product of two matrices."""
    u = (np.arange(2 * _HALF_BINS) + 0.5) / _HALF_BINS - 1

    def bank(edges: list[Floats], slopes: Floats, bends: tuple[float, ...], leaks: tuple[float, ...]) -> Floats:
        trends = [np.exp(slope * u + bend * np.maximum(u, 0) * (u - 1)) for slope in slopes for bend in bends]
        shapes = np.array([edge * trend for edge, trend in itertools.product(edges, trends)])
        shapes /= shapes.sum(axis=1, keepdims=True)
        return np.log(np.concatenate([(1 - leak) * shapes + leak / len(u) for leak in leaks]))

    blurred = [ndtr((u - shift * width) / width) for width in _STEP_BLURS for shift in (0.0, 1.0)]
    steps = bank([(u > 0) * 1.0, *blurred], _STEP_SLOPES, _STEP_BENDS, _STEP_LEAKS)
    ramps = [ndtr((u - shift) / (factor * _RAMP_WIDTH)) for factor in _RAMP_STRETCHES for shift in _RAMP_SHIFTS]
    smooth = bank(ramps, _RAMP_SLOPES, (0.0,), _RAMP_LEAKS).T
    basis = np.linalg.eigh(smooth @ smooth.T)[1][:, -_RAMP_RANK:]
    return tuple(np.ascontiguousarray(matrix, dtype=np.float32) for matrix in (steps.T, basis, basis.T @ smooth))
