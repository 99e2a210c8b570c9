"""One batch beside its history: what all the tests on it share."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.history.forecast import LONG_HISTORY, Forecast, forecast
from selbias_checks.new_selection.history.timeline import Timeline
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.search.features import Mask

GONE = 0.1
"""A count is gone, not thinned, if no more than this much of it came. Test rows and stragglers slip through."""

USUAL = 0.6
"""In a short history, a loss is usual if earlier batches lost this much as many rows in the same way."""

_USUAL_SIZE = 1.25
"""A batch is of the usual size within this factor of the smallest and the largest."""

_AS_BAD = 1.5
"""An earlier batch had the same loss if it kept no more than this many times what the table keeps."""


@dataclass(frozen=True)
class Streak:
    """The newest earlier batches, as far back as they all lacked something."""

    since: str | None
    old: bool
    """Whether it has lasted for so long that it is now the usual state."""


@dataclass(eq=False)
class Situation:
    comparison: Comparison
    timeline: Timeline
    options: BaselineOptions
    out: Mask
    """The sampled rows of known regions, and of the findings so far."""
    grown_to: float = 0.0
    """The size that even the least grown of the batch's labels imply."""

    def forecast(self, counts: Floats, sizes: Floats) -> Forecast:
        return forecast(counts, sizes, self.timeline.phases, self.timeline.memory)

    @functools.cached_property
    def volume(self) -> Forecast:
        rows = self.comparison.rows[:-1]
        return self.forecast(rows[:, None], np.ones(len(rows)))

    @property
    def is_long(self) -> bool:
        return bool(np.count_nonzero(self.comparison.rows[:-1]) >= LONG_HISTORY)

    @property
    def is_of_usual_size(self) -> bool:
        earlier = self.comparison.rows[:-1][self.comparison.rows[:-1] > 0]
        return self.options.volume and earlier.min() / _USUAL_SIZE <= self.full_rows <= earlier.max() * _USUAL_SIZE

    @property
    def usual_rows(self) -> float:
        """The most rows that any expectation is scaled to. A batch that has grown in one part has lost no other."""
        if not self.options.volume or not self.volume.share[0]:
            return math.inf
        return max(float(self.volume.share[0]), self.grown_to)

    @functools.cached_property
    def peers(self) -> Mask:
        """The sampled rows of the earlier batches of the same weekday, or of all if there are none."""
        phases, earlier = self.timeline.phases, ~self.comparison.current
        same = earlier & (phases == phases[-1])[self.comparison.batch]
        return same if same.any() else earlier

    @property
    def in_play(self) -> tuple[float, float]:
        """The share of the rows that is not `out`: as expected, and as found."""
        return 1 - float(self.out[self.peers].mean()), 1 - float(self.comparison.shares(self.out)[-1])

    @property
    def full_rows(self) -> float:
        """The rows that the batch would have if the regions that are `out` were as complete as the rest."""
        expected, found = self.in_play
        return float(self.comparison.rows[-1] * found / expected) if expected else 0.0

    @property
    def size(self) -> float:
        """The number of rows that expected shares are taken of."""
        return min(self.full_rows, self.usual_rows)

    def run(self, shares: Floats, fitted: Forecast, n: int, kept: float) -> Streak:
        """For count `n` of a forecast, given its earlier `shares` and the part of it that the table has `kept`."""

        outage, ages = fitted.outage[:, n], np.arange(len(shares), 0, -1)
        streak = outage & (ages < ages[fitted.sound[:, n]].min(initial=len(ages) + 1))
        as_bad = streak & (shares <= max(GONE, _AS_BAD * kept) * fitted.share[n])
        since = self.comparison.batches[int(streak.argmax())].name if streak.any() else None
        return Streak(since, bool(ages[as_bad].max(initial=0) >= self.timeline.memory))

    def usual_shares(self, shares: Floats, fitted: Forecast, n: int, expected: float) -> Floats:
        """What each earlier batch should have had: its weekday's median less count `n`'s outages, or `expected`."""
        phases = self.timeline.phases[:-1]
        days = (shares[(phases == phase) & ~fitted.outage[:, n]] for phase in phases)
        return np.array([np.median(day) if len(day) else expected for day in days])
