"""Gaps in a date column that moves with the batch, where earlier batches give only the rhythm of days and hours."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from selbias_checks.new_selection.batch import Floats
from selbias_checks.new_selection.search.conditions import Span
from selbias_checks.new_selection.search.contrast import Contrast
from selbias_checks.new_selection.search.features import Feature

_DAY, _WEEK = 86_400, 7 * 86_400
_STEPS = (60, 3600, _DAY, _WEEK, 4 * _WEEK, 52 * _WEEK)
_MAX_SLOTS = 1500
"""Time is counted in the finest step that cuts a batch into no more slots than this."""

_MAX_GAPS = 5

_STRAY = 0.005
"""A batch's span leaves out this share of rows at each end, so that a few stray dates open no gap."""

_USUAL_GAP_MARGIN = 1.5
"""A gap must be this many times the largest in any earlier batch. Of dates a month apart, one missing gives 2."""


@dataclass(frozen=True, eq=False)
class Gap:
    span: Span
    expected_share: float
    log_p_value: float
    """Corrected for every stretch of slots that could have been chosen."""
    edges: Floats
    expected: Floats
    observed: Floats
    """Shares of the table's rows in each slot."""


def find_gaps(dates: Feature, contrast: Contrast) -> list[Gap]:
    """Stretches inside the table's own span that are nearly empty, and longer than those of earlier batches."""
    values = dates.values[contrast.rows]
    batches = [values[(contrast.group == n) & ~np.isnan(values)] for n in range(len(contrast.sizes))]
    if not all(map(len, batches)):
        return []
    longest = max(float(np.ptp(_span(times))) for times in batches)
    whole_days = not any((times % _DAY).any() for times in batches)
    step = next(
        (s for s in _STEPS if longest / s <= _MAX_SLOTS and (s >= _DAY or not whole_days)), longest / _MAX_SLOTS
    )
    slots = [_slots(times, step) for times in batches]
    rhythm = _rhythm(slots[:-1], step)
    usual = max(
        share for first, counts in slots[:-1] for share, _, _ in [(0.0, 0, 0), *_runs(first, counts, rhythm, contrast)]
    )
    bursts = float(np.median([_dispersion(counts, _expected(first, counts, rhythm)) for first, counts in slots[:-1]]))
    first, counts = slots[-1]
    expected, rows = _expected(first, counts, rhythm), counts.sum()
    gaps = []
    for share, start, stop in _runs(first, counts, rhythm, contrast):
        if share > _USUAL_GAP_MARGIN * usual:
            chance = max(bdtr(counts[start:stop].sum(), int(rows), share), 1e-300)
            span = Span(dates, float((first + start) * step), float((first + stop) * step), strict_high=True)
            edges = (first + np.arange(len(counts) + 1.0)) * step
            gaps.append(
                Gap(span, share, math.log(chance) / bursts + 2 * math.log(len(counts)), edges, expected, counts / rows)
            )
    return gaps


def _span(times: Floats) -> Floats:
    return np.asarray(np.quantile(times, [_STRAY, 1 - _STRAY], method="nearest"))


def _slots(times: Floats, step: float) -> tuple[int, Floats]:
    """The number of the first slot since 1970, and the rows in each slot of the batch's span."""
    first, last = (_span(times) // step).astype(int)
    return int(first), np.histogram(times // step, np.arange(first, last + 2) - 0.5)[0].astype(float)


def _rhythm(earlier: list[tuple[int, Floats]], step: float) -> Floats:
    """The usual rate in each slot of the week; of the day, if the batches cover less than two weeks."""
    covered = step * sum(len(counts) for _, counts in earlier)
    period = max(int((_WEEK if covered >= 2 * _WEEK else _DAY) // step), 1)
    phases = np.concatenate([(first + np.arange(len(counts))) % period for first, counts in earlier])
    rates = np.concatenate([counts / counts.mean() for _, counts in earlier])
    seen = np.bincount(phases, minlength=period)
    return np.where(seen > 0, np.bincount(phases, rates, period) / np.maximum(seen, 1), 1.0)


def _expected(first: int, counts: Floats, rhythm: Floats) -> Floats:
    rates = rhythm[(first + np.arange(len(counts))) % len(rhythm)]
    return np.asarray(rates / max(rates.sum(), 1e-300))


def _dispersion(counts: Floats, shares: Floats) -> float:
    """How many rows come at a time: the variance of the slots' counts over that of independent rows."""
    expected = shares * counts.sum()
    return max(1.0, float(np.square(counts - expected).sum() / max(expected.sum(), 1)))


def _runs(first: int, counts: Floats, rhythm: Floats, contrast: Contrast) -> list[tuple[float, int, int]]:
    """The expected share, start and stop of the stretches that gain most from being called nearly empty, best first."""
    expected = _expected(first, counts, rhythm)
    gain = contrast.max_ratio * expected - counts / counts.sum()
    gain[[0, -1]] = -1
    runs: list[tuple[float, int, int]] = []
    while len(runs) < _MAX_GAPS:
        total = np.cumsum(np.append(0, gain))
        rise = total - np.minimum.accumulate(total)
        if rise[stop := int(np.argmax(rise))] <= 1e-12:
            break
        start = stop - int(np.argmin(total[stop::-1]))
        runs.append((float(expected[start:stop].sum()), start, stop))
        gain[start:stop] = -1
    return runs
