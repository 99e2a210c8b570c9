"""The one test: how many rows of a kind to expect, given its count in each earlier batch, and how unlikely fewer are.

Arrays run over batches, oldest first, and then over kinds of row. The last batch is the one that is judged.
`python -m benchmarks.operations` measures the constants on the logs that they were chosen with.
"""

import functools
from dataclasses import dataclass, fields

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import betainc, ndtri

from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.search.features import Codes, Mask

HELD = 14
"""A level counts once most of so many batches in a row have reached it. Campaigns and backfills are shorter."""

_COMPARABLE = 0.4
"""A weekday on which a kind has less than this much of today's share says nothing of its level today."""

_TELLING_ROWS, _TELLING_SHARE = 20, 0.02
"""Fewer other rows cannot show whether the day is quiet. The size of the whole batch then does."""

_AS_LOW = 1.5
"""An earlier batch had today's loss if it kept no more than so many times as much; if nothing came today, half."""

_LEAKING = 0.8
"""A label that is thinned today may have leaked in every batch since it last kept more than this."""

GONE = 0.1
"""A kind is gone, not thinned, if no more than this much of it came. Test rows and stragglers slip through."""

_OUTLIER = 2.5
"""A step of more standard deviations is an outage or a spike, and widens the spread as if it were only this large."""

_LEAST_SPREAD = 0.05
"""Even a count that has never moved may move by this part of itself."""

_PRIOR_STEPS = 6
"""The spread is itself an estimate. It is trusted as if it came from this many steps more than there are."""


@dataclass(frozen=True, eq=False)
class Forecast:
    """For several kinds of row. Counts are in the units of the judged batch, which may be a sample."""

    counts: Floats
    expected: Floats
    """For every batch. Where the other rows were fewer than usual, it is lower in proportion."""
    low_for: Codes
    """How many of the earlier batches, up to the newest, were low as well."""
    bursts: Floats
    """Variance over mean, which is 1 for rows that come one by one."""
    steps: Floats
    """How many steps between batches that was measured on."""

    def of(self, kinds: slice | Codes | Mask) -> "Forecast":
        return Forecast(*(getattr(self, field.name)[..., kinds] for field in fields(self)))

    @property
    def lost(self) -> Floats:
        return np.asarray(self.expected[-1] - self.counts[-1])

    @property
    def variance(self) -> Floats:
        return np.asarray(self.expected[-1] * self.bursts + (_LEAST_SPREAD * self.expected[-1]) ** 2)

    def is_beyond(self, limit: Floats | float) -> Mask:
        """Whether more than `limit` is lost, even if the batch was due to be one standard deviation low.

        Chance among rows that come one by one is left out of that, so for a steady kind the limit is exact.
        """
        swing = np.sqrt((self.bursts - 1) / np.maximum(self.expected[-1], 1))
        return np.asarray(self.counts[-1] < (1 - limit) * self.expected[-1] / (1 + swing))

    def surprise(self) -> Floats:
        """Minus the logarithm of the negative binomial chance of no more rows than were found."""
        expected = np.maximum(self.expected[-1], 1e-9)
        excess = (self.variance / expected - 1).clip(1e-9)
        chance = betainc(expected / excess, self.counts[-1] + 1, 1 / (1 + excess))
        return np.asarray(-np.log(np.maximum(chance, np.finfo(float).tiny)))

    def p_values(self, surprise: Floats, cost: float) -> Floats:
        """After a search among exp(`cost`) kinds, and with the tails of Student's t for the estimated spread."""
        freedom = self.steps + _PRIOR_STEPS
        return np.asarray((1 + 2 * (surprise - cost).clip(0) / freedom) ** (-freedom / 2))


@dataclass(frozen=True, eq=False)
class Rhythm:
    """What all kinds of row share: the size of each batch, and its place in the week or the day."""

    rows: Floats
    phases: Codes
    cycle: int
    """How many phases there are, such as 7 for days."""
    ordinary: Mask
    """False for holidays, from which nothing is learned."""
    quiet: Mask
    """The batches that may be as quiet as any phase is."""
    sampled: Floats
    """The part of each batch that the table holds, which is 1 unless the user checks samples."""

    def up_to(self, batch: int) -> "Rhythm":
        """With an earlier batch as the judged one."""
        to = slice(batch + 1)
        return Rhythm(self.rows[to], self.phases[to], self.cycle, self.ordinary[to], self.quiet[to], self.sampled[to])

    @functools.cached_property
    def taught(self) -> Codes:
        """The earlier batches that are learned from."""
        return np.flatnonzero((self.ordinary & (self.rows > 0))[:-1])

    @functools.cached_property
    def pattern(self) -> Floats:
        """The relative size of each phase while the table was alive."""
        alive = np.flatnonzero(self.ordinary[: self.taught[-1] + 1])
        return _pattern(self.rows[alive, None], self.phases[alive], self.cycle)[:, 0]

    @functools.cached_property
    def usual_rows(self) -> Floats:
        """What each whole batch should have."""
        return self._expected(self.rows[:, None], self.pattern[:, None])[0][:, 0]

    def volume(self, limit: float) -> Forecast:
        """For the batch as a whole. It is low once it has lost more than `limit`."""
        counts, pattern = self.rows[:, None], self.pattern[self.phases, None]
        expected, comparable, growth = self._expected(counts, self.pattern[:, None])
        expected[self.quiet & (self.pattern.min() == 0)] = 0
        trend = growth ** np.arange(len(counts))[:, None]
        return self._measured(counts, np.ones((len(counts), 1)), expected, [pattern * trend], comparable, limit)

    def forecast(self, counts: Floats, parts: Floats, limit: Floats | float, most: float = 1.0) -> Forecast:
        """For kinds of row, which were counted in these `parts` of their batches, and are low beyond `limit`.

        The other rows may scale what is expected by at `most` so much.
        """
        rows, totals, usual = counts / parts, self.rows[:, None], self.usual_rows[:, None]
        pattern = _pattern(rows[self.taught], self.phases[self.taught], self.cycle)
        expected, comparable, _ = self._expected(rows, pattern)
        # A quiet day lowers what is expected of each kind. A surplus of other rows never raises it.
        others, few = (totals - rows).clip(0), np.maximum(_TELLING_ROWS, _TELLING_SHARE * usual)
        usual_others = (usual - expected).clip(0)
        borrowed = (few - usual_others).clip(0)
        expected *= np.minimum(most, (others + borrowed * totals / np.maximum(usual, 1)) / (usual_others + borrowed))
        others += few[self.taught].mean() * totals / self.rows[self.taught].mean()
        return self._measured(counts, parts, expected, [others * parts, usual * parts], comparable, limit)

    def _expected(self, rows: Floats, pattern: Floats) -> tuple[Floats, Mask, Floats]:
        """The rows to expect in each batch, the batches that today's level rests on, and the growth a batch.

        The weekdays of the whole batch are better known than a kind's own, which may therefore only lower a forecast.
        """
        shared = self.pattern[:, None]
        own = pattern / np.where(shared > 0, shared, np.nan)
        comparable = ((own >= _COMPARABLE * own[self.phases[-1]]) & (own > 0))[self.phases]
        comparable |= (own > 0)[self.phases] & ~(own[self.phases[-1]] > 0)
        levels = np.where(comparable, rows / np.maximum(shared[self.phases], 1e-9), np.nan)[self.taught]
        level, growth = _held_level(levels, self.cycle)
        typical = _quantile(np.where(comparable, own[self.phases], np.nan)[self.taught], 0.5)
        by_phase = np.nan_to_num(level * shared * np.minimum(1, own / typical))
        expected = np.where(self.quiet[:, None], by_phase[self.pattern > 0].min(axis=0), by_phase[self.phases])
        return np.minimum(expected, rows[self.taught].max(axis=0)), comparable, growth

    def _measured(
        self,
        counts: Floats,
        parts: Floats,
        expected: Floats,
        sizes: list[Floats],
        comparable: Mask,
        limit: Floats | float,
    ) -> Forecast:
        """The counts may keep in step with any of the `sizes`: with the other rows, or with the calendar alone."""
        kept = counts / parts / np.maximum(expected, 1e-9)
        says_nothing = ~self.ordinary[:, None] | (expected < 1)
        run = _run(kept <= 1 - limit, says_nothing)
        as_low = np.where(counts[-1] > 0, np.clip(_AS_LOW * kept[-1], GONE, 1 - limit), 1 / 2)
        as_low = np.where((kept[-1] > GONE) & (kept[-1] < 1 - limit) & (limit < _LEAKING), _LEAKING, as_low)
        same_loss = _run(kept <= as_low, says_nothing)
        # Neither a loss that is going on, nor the time before a source began, may widen its spread.
        sound = comparable[:-1] & ~same_loss & np.logical_or.accumulate(counts[:-1] > 0, axis=0)
        steps = [_steps(counts[:-1], np.where(sound & (x[:-1] > 0), x[:-1], np.nan), *self._neighbours) for x in sizes]
        is_outage = np.minimum(*(kept[each] for each in self._neighbours)) <= 2 * GONE
        bursts = np.min([_bursts(each, is_outage) for each in steps], axis=0)
        # A larger sample holds more rows of each burst.
        larger = parts[-1] / np.median(parts[self.taught], axis=0)
        measured = np.count_nonzero(~np.isnan(steps[0]), axis=0).astype(float)
        today = parts[-1]
        return Forecast(counts / parts * today, expected * today, run.sum(axis=0), 1 + (bursts - 1) * larger, measured)

    @functools.cached_property
    def _neighbours(self) -> tuple[Codes, Codes]:
        """Each batch with the one before it of the same phase, or else with the one just before it."""
        before, last = [], dict[int, int]()
        for n, batch in enumerate(self.taught):
            before.append(last.get(self.phases[batch], self.taught[n - 1]))
            last[self.phases[batch]] = batch
        return np.array(before[1:], np.intp), self.taught[1:]


def _run(is_low: Mask, says_nothing: Mask) -> Mask:
    """The unbroken run of low batches that ends with the newest earlier one."""
    run = np.logical_and.accumulate((is_low | says_nothing)[-2::-1], axis=0)[::-1]
    return np.asarray(np.logical_or.accumulate(run & ~says_nothing[:-1], axis=0))


def _pattern(rows: Floats, phases: Codes, cycle: int) -> Floats:
    """For each phase, how its counts stand to those around them. Steps and trends therefore do not show in it."""
    window = min(cycle, len(rows))
    sums = np.cumsum(np.pad(rows, ((1, 0), (0, 0))), axis=0)
    first = np.clip(np.arange(len(rows)) - window // 2, 0, len(rows) - window)
    around = (sums[first + window] - sums[first]) / window
    # A source has no weekdays before it began, or after it died.
    is_alive = ((sums[1:] > 0) | (sums[window] > 0)) & ((sums[:-1] < sums[-1]) | (sums[-window - 1] < sums[-1]))
    ratios = rows / np.where(is_alive & (around > 1e-9), around, np.nan)
    turn = np.array([np.count_nonzero(phases[:n] == phase) for n, phase in enumerate(phases)])
    by_phase = np.full((turn.max() + 1, cycle, rows.shape[1]), np.nan)
    by_phase[turn, phases] = ratios
    # The upper median, so the second highest of four, which neither one spike nor two outages move.
    pattern, seen = -_quantile(-by_phase, 0.5), np.count_nonzero(~np.isnan(by_phase), axis=0)
    # A peak that was seen only once or twice may be a backfill.
    pattern = np.where(
        (seen <= 2) & (np.count_nonzero(pattern > 0, axis=0) > 1),
        np.minimum(pattern, np.sort(np.nan_to_num(pattern), axis=0)[-min(cycle, 2)]),
        pattern,
    )
    return np.where(seen > 0, pattern, np.nan_to_num(_quantile(np.where(pattern > 0, pattern, np.nan), 0.5)))


def _held_level(levels: Floats, cycle: int) -> tuple[Floats, Floats]:
    """The highest level that was held, or that steady growth has led to; and that growth, from one batch to the next.

    A median ignores backfills and campaigns, and the highest one remembers a long outage or a leak.
    """
    span = min(max(HELD, 2 * cycle), len(levels) // 2 + 1)
    windows = sliding_window_view(levels, span, axis=0)[:: -max(span // 7, 1)]
    held = np.nan_to_num(_quantile(np.moveaxis(windows, -1, 0), 0.5))
    lag = max(span // 2, 1)
    rises = levels[lag:] / np.where(levels[:-lag] > 0, levels[:-lag], np.inf)
    growth = np.fmax(_quantile(rises, 0.25), 1) if len(rises) else np.ones(levels.shape[1])
    return np.maximum(held.max(axis=0), held[0] * growth), growth ** (1 / lag)


def _steps(counts: Floats, sizes: Floats, before: Codes, after: Codes) -> Floats:
    """Between pairs of batches, in twice the root of the count, which varies by 1 for rows that come one by one."""
    growth = np.sqrt(sizes[after] / sizes[before])
    steps = 2 * abs(np.sqrt(counts[after] / growth) - np.sqrt(counts[before] * growth)) / np.sqrt(growth + 1 / growth)
    return np.where(counts[after] + counts[before] > 0, steps, np.nan)


def _bursts(steps: Floats, is_outage: Mask) -> Floats:
    """Variance over mean, from the steps, of which some lead into or out of an outage."""
    if not len(steps):
        return np.ones(steps.shape[1])
    # Among so few steps that none can be called an outlier, this is nearly the largest.
    robust = np.fmax(-_quantile(np.where(is_outage, np.nan, -steps), 0.4) / ndtri(0.8), 1)
    squares = np.nansum(np.minimum(steps, _OUTLIER * robust) ** 2, axis=0)
    return np.asarray(np.maximum(squares / np.maximum(np.count_nonzero(~np.isnan(steps), axis=0), 1), 1))


def _quantile(values: Floats, share: float) -> NDArray[np.float64]:
    """The lower quantile along the first axis, of the values that are not NaN. `nanquantile` is far slower."""
    places = (share * (np.count_nonzero(~np.isnan(values), axis=0) - 1)).astype(int)
    return np.take_along_axis(np.sort(values, axis=0), places[None].clip(0), axis=0)[0]
