"""Whether far more of a column's keys are absent than usually are, though no single one need be significant."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from selbias_checks.new_selection.excuses import COMPARABLE
from selbias_checks.new_selection.history.forecast import Forecast, Whole, forecast, robust_spread
from selbias_checks.new_selection.history.tallies import ColumnCounts
from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.search.features import Mask

_MIN_SHARE = 0.06
"""Of the rows, that the keys which are absent beyond the usual must have. Ordinary turnover takes less."""

_MIN_KEYS = 5
"""Fewer are judged one by one."""

_DEPENDENCE = 1.4
"""Keys do not go independently. Their number varies by this much more than it would if they did."""

_REHEARSALS = 6
"""Earlier batches that play the table, to show how many keys are usually absent."""


@dataclass(frozen=True)
class Absence:
    p_value: float
    share: float
    """Of the rows, that the absent keys should have had."""
    usual_share: float
    """The same in a sound batch of the usual size."""


def unusual_absence(tally: ColumnCounts, in_play: Mask, size: float, phases: Whole) -> Absence | None:
    """Each key is weighed by how reliably it comes. None if too few are absent, or others have taken their place."""
    rate, weight, share = _absent(tally.fitted.of(in_play), tally.found[in_play], size)
    if rate * weight < _MIN_KEYS or share < _MIN_SHARE:
        return None
    usual, spread, usual_share = _usual_absence(tally, phases)
    # A smaller batch lacks more of them by chance.
    more = (_absent_by_chance(tally.fitted, size) - _absent_by_chance(tally.fitted, _usual_size(tally))).clip(0)
    usual, excess = usual + more[0], share - usual_share - more[1]
    if (rate - usual) * weight < _MIN_KEYS or excess < _MIN_SHARE or _turnover(tally) >= COMPARABLE * excess:
        return None
    spread = max(spread, math.sqrt(max(usual * (1 - usual), 1 / weight) / weight))
    return Absence(float(ndtr((usual - rate) / spread / _DEPENDENCE)), share, usual_share)


def _turnover(tally: ColumnCounts) -> float:
    """How much larger than usual a share of the rows has keys that were not expected. A filter does not raise it."""
    rows = np.maximum(tally.counts.sum(axis=1), 1)
    expected = tally.counts[:, : tally.regular] @ (tally.fitted.least > 0) / rows
    return float(np.median(expected[:-1][tally.sizes > 0]) - expected[-1])


def _usual_size(tally: ColumnCounts) -> float:
    return float(np.median(tally.sizes[tally.sizes > 0]))


def _usual_absence(tally: ColumnCounts, phases: Whole) -> tuple[float, float, float]:
    """The usual rate of absence, its spread, and the absent keys' share of the rows."""
    rates, shares = _rehearsed(tally, phases)
    if not len(rates):
        rates, shares = _absent_by_chance(tally.fitted, _usual_size(tally))[:, None]
    return float(np.median(rates)), robust_spread(rates), float(np.median(shares))


def _absent(fitted: Forecast, found: Floats, size: float) -> tuple[float, float, float]:
    """The weighted rate at which regular values are absent, their total weight, and the absent ones' share of rows."""
    weights = -np.expm1(-fitted.surprise(0.0, size))
    absent, weight = found == 0, max(float(weights.sum()), 1e-9)
    return float(weights @ absent) / weight, weight, float(fitted.least @ absent)


def _absent_by_chance(fitted: Forecast, size: float) -> Floats:
    """The rate and the share of `_absent`, were all rows independent."""
    weights, chance = -np.expm1(-fitted.surprise(0.0, size)), np.exp(-fitted.least * size)
    return np.array([weights @ chance / max(weights.sum(), 1e-9), fitted.least @ chance])


def _rehearsed(tally: ColumnCounts, phases: Whole) -> tuple[Floats, Floats]:
    """The rate and the share of `_absent` when some earlier batches, each in turn, play the table."""
    batches, counts, figures = np.flatnonzero(tally.sizes), tally.counts[:-1, : tally.regular], []
    for held in np.unique(batches[np.linspace(0, len(batches) - 1, _REHEARSALS).astype(int)]):
        # The nearest come last, as the newest do in a forecast.
        if len(others := batches[np.argsort(-abs(batches - held), kind="stable")][:-1]):
            fitted = forecast(counts[others], tally.sizes[others], phases[[*others, held]], 0)
            size = min(float(tally.sizes[held]), float(np.median(tally.sizes[others])))
            figures.append(_absent(fitted, counts[held], size))
    rates, _, shares = np.reshape(figures, (-1, 3)).T
    return rates, shares
