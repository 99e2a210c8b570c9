"""Whether far more of a column's keys are absent than usually are, though no single one need be significant."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr

from selbias_checks.new_selection.history.forecast import Rhythm
from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.search.features import Codes, Mask

MIN_SHARE = 0.06
"""Of the rows, that the keys which are absent beyond the usual must have had. Ordinary turnover takes less."""

MIN_KEYS = 5
"""Fewer are judged one by one."""

_DEPENDENCE = 1.4
"""Keys do not go independently. The share that is absent varies by this much more than it would if they did."""

_PRIOR_BATCHES = 6
"""The usual share is itself an estimate. It is trusted as if it came from this many batches more than there are."""


@dataclass(frozen=True, eq=False)
class Absence:
    keys: Codes
    """Those that are absent, the largest first."""
    share: float
    """Of the rows, beyond what absent keys usually take."""
    p_value: float
    low_for: int
    """How many of the earlier batches lacked most of them too."""


def unusual_absence(counts: Floats, watched: Mask, rhythm: Rhythm) -> Absence | None:
    """Each batch is compared with the half of the history before it, so that turnover looks the same in all.

    Keys that were lost in an earlier batch count for as long as they stay away.
    """
    batches = np.append(rhythm.taught, len(counts) - 1)
    span = max(len(batches) // 2, 1)
    regular = np.flatnonzero(watched & (np.count_nonzero(counts[rhythm.taught], axis=0) >= span / 2))
    if len(regular) < MIN_KEYS:
        return None
    sizes, present = rhythm.rows[batches], counts[np.ix_(batches, regular)] > 0
    shares, rates = _before(counts[np.ix_(batches, regular)] / sizes[:, None], span), _before(present, span)
    weights = shares * (rates >= 1 / 2) * _came_in_phase(present, rhythm.phases[batches], span)
    # A smaller batch lacks more of them by chance.
    chance = (1 - rates) ** np.minimum(sizes[span:] / _before(sizes, span), 1)[:, None]
    chance = np.maximum(chance, np.exp(-shares * sizes[span:, None]))
    absent = ~present[span:]
    excess = (weights * (absent - chance)).sum(axis=1)
    earlier = excess[:-1] if len(excess) > 1 else np.zeros(1)
    usual = float(np.median(earlier))
    still = np.minimum(excess, (weights * (absent * absent[-1] - chance**2)).sum(axis=1))
    began = int(np.argmax(still))

    smoothed = (rates[began] * span + 1 / 2) / (span + 1)
    by_chance = _DEPENDENCE * np.sqrt(weights[began] ** 2 @ (smoothed * (1 - smoothed)))
    spread = max(by_chance, np.median(abs(earlier - usual)) / ndtri(0.75), 1e-9)
    missing = np.flatnonzero(absent[began] & absent[-1] & (shares[began] > 0))
    if still[began] - usual < MIN_SHARE or np.count_nonzero(weights[began, missing]) < MIN_KEYS:
        return None
    p_value = float(stdtr(len(excess) + _PRIOR_BATCHES, (usual - still[began]) / spread))
    first = int(np.argmax(still - usual >= (still[began] - usual) / 2))
    keys = regular[missing[np.argsort(-shares[began, missing], kind="stable")]]
    return Absence(keys, still[began] - usual, p_value, int(batches[-1] - batches[span + first]))


def _before(values: Floats | Mask, span: int) -> Floats:
    """For each batch after the first `span`, the mean of the `span` before it."""
    sums = np.cumsum(np.insert(values.astype(float), 0, 0, axis=0), axis=0)
    return np.asarray((sums[span:-1] - sums[: -span - 1]) / span).round(12)


def _came_in_phase(present: Mask, phases: Codes, span: int) -> Mask:
    """For the same batches, the keys that came on the same weekday, if any of the `span` before it was one."""
    peers = (present[n - span : n][phases[n - span : n] == phases[n]] for n in range(span, len(present)))
    return np.array([days.any(axis=0) | (not len(days)) for days in peers])
