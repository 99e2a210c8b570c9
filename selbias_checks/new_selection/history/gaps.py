"""Stretches of a batch's own time that have no rows, where earlier batches give the rhythm of days and hours."""

import datetime
import functools
import itertools
import math
import zoneinfo
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, stdtr, xlogy

from selbias_checks.new_selection.history.forecast import LONG_HISTORY, Whole, robust_spread
from selbias_checks.new_selection.history.timeline import Timeline
from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.search.conditions import as_time
from selbias_checks.new_selection.search.plotted import Profile
from selbias_checks.tables.types.time_units import DAY, HOUR, WEEK

NEARLY_EMPTY = 0.125
"""A stretch, or a region of the search, counts only if at most this much of its share is left. Drift takes less."""

_STEPS = (60, 900, HOUR, DAY, WEEK, 4 * WEEK, 52 * WEEK)
_MAX_SLOTS = 750
"""Time is counted in the finest step that cuts a batch into no more slots than this: a month into hours."""

_MAX_GAPS = 5
"""In one batch. A week that lacks the same hours of every working day has five."""

_USUAL_MARGIN = 1.5
"""A gap must be this many times the usual one. Of dates a month apart, one missing gives 2."""

_CLOCKS_CHANGE_BY = 4 * HOUR
"""The hour that daylight saving skips lies before this time of day."""

_FEW_ROWS = 8
"""So many may fail to come by chance, beside a gap."""

_END_FREEDOM = 8
"""Of the t distribution of the time at which a batch ends. Some days close early, so its tails are heavy."""

_PLOTTED_BINS = 48
"""A day in half hours."""


@dataclass(frozen=True, eq=False)
class Slots:
    first: int
    """The number of the first slot since 1970."""
    counts: Floats


@dataclass(frozen=True, eq=False)
class Gap:
    low: float
    high: float
    expected_share: float
    log_p_value: float
    """Corrected for every stretch that could have been chosen."""
    at_end: bool
    profile: Profile


def find_gaps(times: Sequence[Floats], timeline: Timeline, larger: float) -> Iterator[Gap]:
    """Nearly empty stretches of the last batch that lack more than those of earlier batches did.

    Args:
        larger: How many times as large a part of its rows the last batch's sample is.
    """
    having = [n for n, part in enumerate(times) if len(part) and not np.isnan(timeline.starts[n])]
    if len(having) < 2 or having[-1] != len(times) - 1:
        return
    step = _step([times[n] for n in having], float((timeline.ends - timeline.starts)[having].max()))
    *earlier, now = (_slots(times[n], timeline, n, step) for n in having)
    filled = [bool(slots.counts.any()) for slots in earlier]
    earlier, phases = [*itertools.compress(earlier, filled)], timeline.phases[having][[*filled, True]]
    if not earlier or not now.counts.any():
        return
    rhythms = _rhythms(earlier, step)
    # An outage that has gone on for some days is not yet usual.
    settled = earlier[: max(len(earlier) - timeline.memory, 2 * LONG_HISTORY)]
    past = [[*_stretches(slots, rhythms)] for slots in settled]
    bursts, expected = _bursts(earlier, rhythms[0], larger), _expected(now, rhythms[0])
    for share, start, stop, at_end in _stretches(now, rhythms):
        # In a long history the usual gap is the second largest, so that one earlier outage does not set it.
        sizes = sorted(max((s[0] for s in stretches if s[3] == at_end), default=0.0) for stretches in past)
        low, high = (now.first + start) * step, (now.first + stop) * step
        if share <= _USUAL_MARGIN * sizes[-1 - (len(sizes) >= LONG_HISTORY)] or _is_clock_change(low, high, timeline):
            continue
        start, stop = _rounded(start, stop, now, expected, step)
        low, high = (now.first + start) * step, (now.first + stop) * step
        chance = max(bdtr(now.counts[start:stop].sum(), int(now.counts.sum()), share), np.finfo(float).tiny)
        log_p = math.log(chance) / bursts + (0 if at_end else 2 * math.log(len(now.counts)))
        if at_end and len(earlier) >= LONG_HISTORY and timeline.length:
            log_p = min(log_p, math.log(_chance_of_ending(now, earlier, phases, step))) + math.log(2)
        profile = _profile(str(timeline.column), now, expected, (start, stop), step)
        yield Gap(low, high, float(expected[start:stop].sum()), log_p, at_end, profile)


def _bursts(earlier: Sequence[Slots], rhythm: Floats, larger: float) -> float:
    """How many rows of the last batch's sample come at a time. A larger sample holds more of each burst."""
    return 1 + larger * (float(np.median([_dispersion(slots, rhythm) for slots in earlier])) - 1)


def _chance_of_ending(now: Slots, earlier: Sequence[Slots], phases: Whole, step: float) -> float:
    """As early as the last batch did. Where a few huge orders hold most rows, the time tells more than a count."""
    ends = np.array([(np.argmax(slots.counts > 0), np.argmax(slots.counts[::-1] > 0)) for slots in (*earlier, now)])
    (firsts, unused), (first, left) = ends[:-1].T, ends[-1]
    # For each batch, the other ones of its weekday, or else all the others.
    others = ~np.eye(len(phases), dtype=bool)[:, :-1]
    peers = others & (phases[:, None] == phases[:-1])
    peers |= others & ~peers.any(axis=1, keepdims=True)
    *before, usual = (np.median(unused[row]) for row in peers)
    # Where the clocks have changed, the batch also began before the others did.
    shift = np.clip(firsts[peers[-1]].min() - first, 0, HOUR // step)
    earliness = left - max(usual, np.median(unused)) - shift
    return max(float(stdtr(_END_FREEDOM, -earliness / max(robust_spread(unused - before), 1))), np.finfo(float).tiny)


def _step(times: Sequence[Floats], longest: float) -> float:
    """No finer than the times themselves are."""
    pooled = np.concatenate(times)
    grain = max(step for step in (1, *_STEPS[:4]) if step == 1 or not (pooled % step).any())
    return next((s for s in _STEPS if longest / s <= _MAX_SLOTS and s >= grain), longest / _MAX_SLOTS)


def _slots(times: Floats, timeline: Timeline, n: int, step: float) -> Slots:
    first = math.floor(timeline.starts[n] / step)
    stop = math.ceil(timeline.ends[n] / step) if timeline.length else math.floor(timeline.ends[n] / step) + 1
    return Slots(first, np.histogram(times // step, np.arange(first, stop + 1) - 0.5)[0].astype(float))


def _rhythms(earlier: Sequence[Slots], step: float) -> list[Floats]:
    """The usual rate in each slot of the week, or of the day if the batches cover less than two weeks.

    Then the same an hour earlier and later, where the clocks have put it in times that are kept in UTC.
    """
    covered = step * sum(len(slots.counts) for slots in earlier)
    period = max(int((WEEK if covered >= 2 * WEEK else DAY) // step), 1)
    phases = np.concatenate([(slots.first + np.arange(len(slots.counts))) % period for slots in earlier])
    rates = np.concatenate([slots.counts / slots.counts.mean() for slots in earlier])
    seen = np.bincount(phases, minlength=period)
    rhythm = np.where(seen > 0, np.bincount(phases, rates, period) / np.maximum(seen, 1), 1.0)
    return [np.roll(rhythm, hours * int(HOUR // step)) for hours in (0, -1, 1)]


def _expected(slots: Slots, rhythm: Floats) -> Floats:
    rates = rhythm[(slots.first + np.arange(len(slots.counts))) % len(rhythm)]
    return np.asarray(rates / max(rates.sum(), np.finfo(float).tiny))


def _dispersion(slots: Slots, rhythm: Floats) -> float:
    """How many rows come at a time: the deviance of the slots that have any, over that of independent rows."""
    expected = np.maximum(_expected(slots, rhythm) * slots.counts.sum(), 1e-9)
    deviance = 2 * (xlogy(slots.counts, slots.counts / expected) - slots.counts + expected)
    return max(1.0, float(deviance.sum() / max(np.count_nonzero(slots.counts) - 1, 1)))


def _stretches(slots: Slots, rhythms: Sequence[Floats]) -> Iterator[tuple[float, int, int, bool]]:
    """The expected share, start and stop of the stretches that gain most from being called nearly empty, best first.

    Last comes whether the batch ends with it.
    """
    expected = [_expected(slots, rhythm) for rhythm in rhythms]
    gain = NEARLY_EMPTY * expected[0] - slots.counts / slots.counts.sum()
    for _ in range(_MAX_GAPS):
        total = np.cumsum(np.append(0, gain))
        rise = total - np.minimum.accumulate(total)
        if rise[stop := int(np.argmax(rise))] <= 1e-12:
            return
        start = stop - int(np.argmin(total[stop::-1]))
        share = min(float(shares[start:stop].sum()) for shares in expected)
        at_end = (
            slots.counts[stop:].sum() <= NEARLY_EMPTY * share * slots.counts.sum() and expected[0][stop:].sum() < share
        )
        yield share, start, stop, bool(at_end)
        gain[start:stop] = -1


def _rounded(start: int, stop: int, slots: Slots, expected: Floats, step: float) -> tuple[int, int]:
    """Each end at the nearest whole day or hour, if no row lies between and only a few should."""
    ends = [start, stop]
    for n, end in enumerate(ends):
        for unit in (DAY // step, HOUR // step):
            moved = int(round((slots.first + end) / unit) * unit) - slots.first if unit else end
            between = slice(min(end, moved), max(end, moved))
            is_free = not slots.counts[between].any() and expected[between].sum() * slots.counts.sum() <= _FEW_ROWS
            if is_free and 0 <= moved <= len(expected):
                ends[n] = moved
                break
    return (ends[0], ends[1]) if ends[0] < ends[1] else (start, stop)


def _is_clock_change(low: float, high: float, timeline: Timeline) -> bool:
    """Whether a stretch may be the hour that daylight saving takes from a day, in whatever zone the times are."""
    at_edge = low <= timeline.starts[-1] or high >= timeline.ends[-1]
    return high - low <= HOUR and (at_edge or low % DAY < _CLOCKS_CHANGE_BY) and _clocks_change(int(low // DAY))


@functools.cache
def _clocks_change(day: int) -> bool:
    before, after = (as_time((day + n) * DAY).replace(tzinfo=datetime.UTC) for n in (-1, 2))
    zones = map(zoneinfo.ZoneInfo.no_cache, zoneinfo.available_timezones())
    return any(before.astimezone(zone).utcoffset() != after.astimezone(zone).utcoffset() for zone in zones)


def _profile(column: str, slots: Slots, expected: Floats, ends: tuple[int, int], step: float) -> Profile:
    """Slots are joined into bins, with an edge at each end of the gap."""
    count = len(expected)
    width = math.ceil(count / _PLOTTED_BINS)
    starts = np.concatenate([np.arange(a, b, width) for a, b in zip([0, *ends], [*ends, count], strict=True)])
    lengths = np.diff(starts, append=count) / width
    should, found = (np.add.reduceat(part, starts) / lengths for part in (expected, slots.counts / slots.counts.sum()))
    return Profile(
        title=column,
        among="",
        edges=tuple(((slots.first + np.append(starts, count)) * float(step)).tolist()),
        dates=True,
        expected=tuple(should.round(5).tolist()),
        observed=tuple(found.round(5).tolist()),
        inside=tuple(((starts >= ends[0]) & (starts < ends[1])).tolist()),
    )
