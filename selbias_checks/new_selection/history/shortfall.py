"""Which kinds of row are short, by the one test and by the bar that each column's earlier batches set."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from selbias_checks.new_selection.history.forecast import GONE, Forecast, Rhythm
from selbias_checks.new_selection.history.kinds import Kinds
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.search.features import Codes, Mask

SHARES_OF_ALPHA = {"volume": 0.3, "counted": 0.3, "keys": 0.1, "time": 0.1, "search": 0.2}
"""They sum to 1, so `alpha` is spent once."""

MIN_ROWS = 15
"""A kind with fewer expected rows is absent now and then, for reasons that no model of chance knows."""

_REPLAYED = 21
"""The newest earlier batches, each of which is judged by those before it."""

_USUAL_WORST, _MARGIN = 0.9, 1.5
"""A loss must be half again as surprising as the worst one of its column is in nine earlier batches of ten."""

_SMALL_MARGIN = 2.5
"""The margin for a kind that is too small to matter by its rows. Where such kinds come and go, each column has many."""

_OCCASIONAL = 0.5
"""A kind whose spread shows in a smaller share of the batches, such as a weekly customer, may look steady by chance."""

_FEWEST_BATCHES = 4
"""A weekly source has come so often in four weeks."""

_VISIT = 5
"""Where occasional values usually bring so many rows at a time, the rows of each are one visit, which may not come."""

_PEERS = 5
"""So many kinds show how their column's rows come in bursts."""


@dataclass(frozen=True, eq=False)
class Shortfall:
    """The test's outcome for each of some kinds."""

    kinds: Kinds
    fitted: Forecast
    p_values: Floats
    """Corrected for everything that the check tests. 1 where the column's earlier batches had as much."""
    significant: Mask
    large: Mask
    """Whether the loss is over its limit, and of rows enough to count."""

    @property
    def failing(self) -> Mask:
        return self.significant & self.large

    @property
    def gone(self) -> Mask:
        return np.asarray(self.fitted.counts[-1] <= GONE * self.fitted.expected[-1])


class Test:
    """Judges any kinds of row, once it has seen those that were counted in advance."""

    def __init__(self, rhythm: Rhythm, counted: Sequence[Kinds], options: BaselineOptions) -> None:
        self.rhythm, self.options = rhythm, options
        self.counted = [kinds.only(_ever_large(kinds, rhythm)) for kinds in counted]
        self._columns = np.repeat(np.arange(len(counted)), [kinds.counts.shape[1] for kinds in self.counted])
        self._counts = np.hstack([np.zeros((len(rhythm.rows), 0)), *(kinds.counts for kinds in self.counted)])
        self._parts = np.array([self._parts_of(kinds) for kinds in counted]).reshape(-1, len(rhythm.rows)).T
        self._limits = np.array([kinds.limit for kinds in counted])[self._columns]
        self._today = rhythm.forecast(self._counts, self._parts[:, self._columns], self._limits)
        self._cost = math.log(max(int(np.sum(self._today.expected[-1] >= MIN_ROWS)), 1))
        self._bursts = np.array([(self._usual_bursts(n), _visit_size(kinds)) for n, kinds in enumerate(counted)])
        self._earlier = np.zeros(self._counts.shape)
        """The surprise of each large loss, by batch and kind."""
        self._nights = [n for n in range(len(rhythm.rows) - 1)[-_REPLAYED:] if n > rhythm.taught[0]]
        for night in self._nights:
            self._replay(night)

    @functools.cached_property
    def of_counted(self) -> list[Shortfall]:
        return [self._judged(kinds, self._today.of(self._columns == n)) for n, kinds in enumerate(self.counted)]

    def of(self, kinds: Kinds, left: Floats, rest: Floats) -> Shortfall:
        """For the part `left` of each kind, in batches of which the part `rest` is left."""
        return self._judged(kinds, self.forecast(kinds, left, rest))

    def forecast(self, kinds: Kinds, left: Floats, rest: Floats, most: float = 1.0) -> Forecast:
        rhythm = replace(self.rhythm, rows=self.rhythm.rows * rest)
        return rhythm.forecast(kinds.counts * left, self._parts_of(kinds)[:, None], kinds.limit, most)

    def would_show(self, short: Shortfall) -> Mask:
        """The kinds whose absence would fail the check."""
        absent = replace(short.fitted, counts=short.fitted.counts * 0, low_for=short.fitted.low_for * 0)
        return self._judged(short.kinds, absent).failing

    def earlier_losses(self, kinds: Kinds) -> Mask:
        """For each batch and each of these counted kinds, whether it had a loss that would have failed."""
        which = self._columns == self.counted.index(kinds)
        surprise, fitted = self._earlier[:, which], self._today.of(which)
        p_values = fitted.p_values(surprise, self._cost) / SHARES_OF_ALPHA["counted"]
        bars = self._bars(kinds, replace(fitted, low_for=fitted.low_for * 0))
        return np.asarray((p_values < self.options.alpha) & (surprise > bars))

    def _parts_of(self, kinds: Kinds) -> Floats:
        return kinds.parts * self.rhythm.sampled

    def _judged(self, kinds: Kinds, fitted: Forecast) -> Shortfall:
        usual, visit = self._bursts.reshape(-1, 2)[self._about(kinds)].max(axis=0, initial=1)
        # A search can pick the few occasional values that happen to be absent, however steady their sum has been.
        fitted = _with_shared(fitted, np.array([usual if kinds.cost is None else max(usual, visit), visit]))
        surprise = fitted.surprise()
        share = SHARES_OF_ALPHA["counted" if kinds.cost is None else "time" if kinds.kind == "gap" else "search"]
        p_values = fitted.p_values(surprise, self._cost if kinds.cost is None else kinds.cost) / share
        p_values = np.where(surprise > self._bars(kinds, fitted), p_values.clip(0, 1), 1.0)
        large = self._is_large(fitted, kinds.limit, kinds.any_size, self.rhythm, self._parts_of(kinds)[-1])
        return Shortfall(kinds, fitted, p_values, p_values < self.options.alpha, large)

    def _is_large(
        self, fitted: Forecast, limit: Floats | float, any_size: Mask | bool, rhythm: Rhythm, part: Floats | float
    ) -> Mask:
        expected, lost = fitted.expected[-1], fitted.lost
        whole = np.minimum(rhythm.usual_rows[-1] * part, rhythm.rows[-1] * part + lost)
        is_gone = lost >= (1 - GONE) * expected
        least = np.where(is_gone & any_size, self.options.min_lost_fraction or 0, self.options.material_fraction)
        if not rhythm.ordinary[-1]:
            # On a holiday, only a source that is dead while the others run.
            least = np.where(is_gone & any_size, self.options.material_fraction, np.inf)
        return np.asarray((expected >= MIN_ROWS) & fitted.is_beyond(limit) & (lost >= least * np.maximum(whole, 1)))

    def _about(self, kinds: Kinds) -> Codes:
        """The counted kinds that these are compared with: of a search's, those of any of its columns."""
        if kinds.cost is None:
            same = (other.rule == kinds.rule for other in self.counted)
        else:
            same = (set(other.columns) <= set(kinds.columns) for other in self.counted)
        return np.flatnonzero([*same])

    def _usual_bursts(self, column: int) -> float:
        fitted = self._today.of(self._columns == column)
        peers = fitted.of((fitted.expected[-1] >= MIN_ROWS / 2) & (fitted.steps > 0))
        if len(peers.steps) < _PEERS:
            return 1.0
        # Labels differ in size, and large ones vary most. The median of a variance from few steps lies below its mean.
        share = 0.25 if self.counted[column].any_size else 0.5
        return float(np.quantile(peers.bursts / (1 - 2 / 9 / peers.steps) ** 3, share))

    def _replay(self, night: int) -> None:
        rhythm, parts = self.rhythm.up_to(night), self._parts[: night + 1, self._columns]
        rows = self._counts[: night + 1] / parts
        before = np.maximum(
            rows[max(night - rhythm.cycle, 0)], self._today.expected[night] / self._parts[-1, self._columns]
        )
        low = np.flatnonzero((rows[night] < (1 - self._limits) * before) & (before * parts[night] >= MIN_ROWS / 2))
        if not len(low) or not rhythm.rows[night]:
            return
        fitted = rhythm.forecast(self._counts[: night + 1, low], parts[:, low], self._limits[low])
        fitted = _with_shared(fitted, self._bursts[self._columns[low]].T)
        any_size = np.array([kinds.any_size for kinds in self.counted])[self._columns[low]]
        is_large = self._is_large(fitted, self._limits[low], any_size, rhythm, parts[night, low])
        self._earlier[night, low] = fitted.surprise() * is_large

    def _bars(self, kinds: Kinds, fitted: Forecast) -> Floats:
        """Each earlier loss counts once, in the batch in which it showed. A loss is no precedent for itself."""
        earlier = self._earlier[:, np.isin(self._columns, self._about(kinds))][self._nights]
        low_for, whole = fitted.low_for, self.rhythm.usual_rows[-1] * self._parts_of(kinds)[-1]
        bars, ages = np.zeros(len(low_for)), np.arange(len(earlier), 0, -1)
        if earlier.any():
            worst = np.zeros(len(earlier))
            np.maximum.at(worst, np.argmax(earlier > 0, axis=0), earlier.max(axis=0))
            for batches in np.unique(low_for):
                own = worst * (ages <= batches)
                others = np.delete(worst, np.argmax(own)) if own.any() else worst
                bars[low_for == batches] = np.quantile(others, _USUAL_WORST, method="lower") if len(others) else 0
        return np.where(fitted.expected[-1] < self.options.material_fraction * whole, _SMALL_MARGIN, _MARGIN) * bars


def _with_shared(fitted: Forecast, shared: Floats) -> Forecast:
    """No steadier than the column's other kinds; and if it seldom comes, no steadier than their visits allow."""
    usual, visit = shared
    is_occasional = fitted.steps < _OCCASIONAL * (len(fitted.counts) - 2)
    visit = np.where(visit >= _VISIT, np.maximum(visit, fitted.expected[-1]), visit)
    return replace(fitted, bursts=np.maximum(fitted.bursts, np.where(is_occasional, np.maximum(usual, visit), usual)))


def _visit_size(kinds: Kinds) -> float:
    """The rows that an occasional value brings at a time, such as the lines of a customer's order."""
    occasional = kinds.counts[:-1, 2 * np.count_nonzero(kinds.counts[:-1], axis=0) < len(kinds.counts) - 1]
    occasional = occasional[:, occasional.any(axis=0)]
    if occasional.shape[1] < _PEERS:
        return 1.0
    return float(np.median((occasional**2).sum(axis=0) / occasional.sum(axis=0)))


def _ever_large(kinds: Kinds, rhythm: Rhythm) -> Codes:
    """The kinds that came in several batches, with rows enough in one. The others are not worth a forecast."""
    rows = (kinds.counts / kinds.parts[:, None])[rhythm.taught]
    recurs = np.count_nonzero(rows, axis=0) >= np.clip(len(rows) // 3, 1, _FEWEST_BATCHES)
    return np.flatnonzero(recurs & (rows.max(axis=0) * kinds.parts[-1] >= MIN_ROWS))
