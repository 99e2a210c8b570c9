"""What to expect of a count, given the same count in earlier batches.

A count is negative binomial around its usual share of the batch, with the spread that it has shown itself. Batches of a
different weekday pattern, and earlier outages, are left out first. The constants were chosen on four event logs
that the published benchmark does not use. `python -m benchmarks.operations` measures them on the one in a package.
"""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, ndtri, xlogy

from selbias_checks.new_selection.search.columns import Floats

Flags = NDArray[np.bool_]
Whole = NDArray[np.intp]

THINNED = 0.4
"""A count is low if no more than this much of it came. Holidays and promotions move counts by less."""

LONG_HISTORY = 7
"""So many batches show a count's spread well enough to rely on it."""

_ALIKE = 2.0
"""Two weekdays are comparable for a count if its medians on them differ by no more than this factor."""

_RECENT = 7
"""The level follows this many of the newest batches, so that a trend is no loss."""

_WEEKDAY_ROWS = 100
"""A count's level on a weekday is half its own once that rests on so many rows, which are good to a tenth."""

_MAX_OUTAGES = 2
"""A count that was low on more separate occasions comes and goes, and its lows are part of its spread."""

_OUTAGE_DISCOUNT = 0.25
"""Each earlier outage makes another less surprising, by this part of the evidence."""

_MIN_OUTAGE_ROWS = 10
"""A smaller count is low now and then by chance."""

_MIN_SOUND = 4
"""Batches that must remain when outages are left out. Fewer cannot show which of them are the usual ones."""

_LEAST_SPREAD = 0.05
"""Even a count that has never moved may move by this part of itself."""

_PRIOR_BATCHES = 8
"""The spread is itself an estimate. It is trusted as if it came from this many batches more than there are."""


@dataclass(frozen=True, eq=False)
class Forecast:
    """For several counts at once. The last axis runs over them, and a first one over the earlier batches."""

    share: Floats
    """The best guess at each count's share of the judged batch."""
    least: Floats
    """The least of its medians: overall, of late, and on the same weekday. A loss is tested against this."""
    dispersion: Floats
    """Variance over mean."""
    comparable: Flags
    outage: Flags
    outages: Whole
    """How many separate ones."""

    @property
    def sound(self) -> Flags:
        return self.comparable & ~self.outage

    def of(self, counts: Flags) -> "Forecast":
        return Forecast(*(getattr(self, field.name)[..., counts] for field in fields(self)))

    def surprise(self, found: Floats | float, size: Floats | float, cost: float = 0.0) -> Floats:
        """Minus the logarithm of the chance of so few rows in a batch of this size, less the `cost` of a search."""
        expected = np.maximum(self.least * size, 1e-9)
        excess = self.dispersion - 1 + _LEAST_SPREAD**2 * expected + 1e-9
        chance = betainc(expected / excess, np.add(found, 1), 1 / (1 + excess))
        evidence = (-np.log(np.maximum(chance, np.finfo(float).tiny)) - cost).clip(0)
        # As Student's t stands to the normal distribution.
        freedom = self.sound.sum(axis=0) - 1 + _PRIOR_BATCHES
        return np.asarray(freedom / 2 * np.log1p(2 * evidence / freedom) / (1 + _OUTAGE_DISCOUNT * self.outages))


def forecast(counts: Floats, sizes: Floats, phases: Whole, memory: int) -> Forecast:
    """
    Args:
        counts: Earlier batches, oldest first, by counts.
        sizes: What each batch's counts are shares of. A batch of size 0 says nothing.
        phases: The weekday, or other place in a cycle, of each earlier batch and then of the judged one.
        memory: So many of the newest batches may be one outage, however few came before them.
    """
    shares = counts / np.maximum(sizes, 1e-9)[:, None]
    peers = (phases[:-1] == phases[-1]) & (sizes > 0)
    comparable = _comparable(shares, sizes, phases[:-1], peers)

    older = ((np.arange(len(sizes)) < max(len(sizes) - memory, _MIN_SOUND)) & (sizes > 0))[:, None]
    level = np.maximum(_median(shares, comparable), _median(shares, comparable & older))
    low = comparable & (shares <= THINNED * level) & (level * sizes[:, None] >= _MIN_OUTAGE_ROWS)
    runs = run_starts(low, comparable).sum(axis=0)
    outage = low & (runs <= _MAX_OUTAGES) & ((comparable & ~low).sum(axis=0) >= _MIN_SOUND)
    sound = comparable & ~outage

    recent = sound & (np.cumsum(sound[::-1], axis=0)[::-1] <= _RECENT)
    least = np.minimum(_median(shares, sound), _median(shares, recent))
    same_day = sound & peers[:, None]
    least = np.where(same_day.any(axis=0), np.minimum(least, _median(shares, same_day)), least)
    on_any_day = _pooled(counts, sizes, sound) * (sizes @ same_day)
    weekday = ((counts * same_day).sum(axis=0) + _WEEKDAY_ROWS) / (on_any_day + _WEEKDAY_ROWS)

    # A count that comes in rare bursts can look steady on one weekday by chance. Its other days give it away.
    quieter = ~comparable & older
    quieter &= _pooled(counts, sizes, quieter) < level
    return Forecast(
        share=_pooled(counts, sizes, recent) * weekday,
        least=least,
        dispersion=np.maximum(_dispersion(counts, sizes, sound), _dispersion(counts, sizes, quieter)),
        comparable=comparable,
        outage=outage,
        outages=runs * outage.any(axis=0),
    )


def run_starts(low: Flags, comparable: Flags) -> Flags:
    """Where each unbroken run of low batches begins. A batch that is not comparable breaks no run."""
    starts, running = low.copy(), np.zeros(low.shape[1], bool)
    for n in range(len(low)):
        starts[n] &= ~running
        running = np.where(comparable[n], low[n], running)
    return starts


def robust_spread(values: Floats) -> float:
    """The standard deviation of a normal distribution with the same median absolute deviation."""
    return float(np.median(abs(values - np.median(values))) / ndtri(0.75))


def _comparable(shares: Floats, sizes: Floats, phases: Whole, peers: Flags) -> Flags:
    """For each count, the batches of those weekdays on which it is about what it is on the judged one."""
    comparable = np.repeat((sizes > 0)[:, None], shares.shape[1], axis=1)
    if peers.any():
        two_rows = 2 / np.median(sizes[peers])
        own = np.median(shares[peers], axis=0) + two_rows
        for phase in np.unique(phases[sizes > 0]):
            days = (phases == phase) & (sizes > 0)
            other = np.median(shares[days], axis=0) + two_rows
            comparable[days] = (other <= _ALIKE * own) & (own <= _ALIKE * other)
    return comparable


def _median(shares: Floats, among: Flags) -> Floats:
    ordered, number = np.sort(np.where(among, shares, np.inf), axis=0), among.sum(axis=0)
    middle = np.take_along_axis(ordered, np.array([np.maximum(number - 1, 0) // 2, number // 2]), axis=0)
    return np.where(number > 0, middle.mean(axis=0), 0.0)


def _pooled(counts: Floats, sizes: Floats, among: Flags) -> Floats:
    return np.asarray((counts * among).sum(axis=0) / np.maximum(sizes @ among, 1e-9))


def _dispersion(counts: Floats, sizes: Floats, among: Flags) -> Floats:
    """From the Poisson deviance, which one large batch sways less than Pearson's statistic."""
    fitted = np.maximum(_pooled(counts, sizes, among) * sizes[:, None], 1e-9)
    deviance = 2 * (xlogy(counts, counts / fitted) - counts + fitted)
    return np.asarray(np.maximum((deviance * among).sum(axis=0) / np.maximum(among.sum(axis=0) - 1, 1), 1.0))
