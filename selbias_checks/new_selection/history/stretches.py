"""Proposes the stretches of a batch's own time that have few rows, by the rhythm of days and hours before it."""

import datetime
import functools
import math
import zoneinfo
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from selbias_checks.new_selection.history.kinds import NEARLY_ALL
from selbias_checks.new_selection.history.timeline import Timeline
from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.search.conditions import as_time
from selbias_checks.new_selection.search.plotted import Profile
from selbias_checks.tables.types.time_units import DAY, HOUR, WEEK

_STEPS = (60, 900, HOUR, DAY, WEEK, 4 * WEEK, 52 * WEEK)
_MAX_SLOTS = 750
"""Time is counted in the finest step that cuts a batch into no more slots than this: a month into hours."""

_MAX_GAPS = 5
"""In one batch. A week that lacks the same hours of every working day has five."""

_CLOCKS_CHANGE_BY = 4 * HOUR
"""The hour that daylight saving skips lies before this time of day."""

_FEW_ROWS = 8
"""So many may fail to come by chance, beside a gap."""

_PLOTTED_BINS = 48
"""A day in half hours."""


@dataclass(frozen=True, eq=False)
class Slots:
    first: int
    """The number of the first slot since 1970."""
    counts: Floats


@dataclass(frozen=True, eq=False)
class Stretch:
    lows: Floats
    """Where it begins in each batch. It is at the same time of day, and in a long batch on the same weekday."""
    highs: Floats
    at_end: bool
    cost: float
    """The logarithm of the number of stretches like it."""
    profile: Profile


def thin_stretches(times: Sequence[Floats], timeline: Timeline, least: float) -> Iterator[Stretch]:
    """Those that should hold the share `least` of the last batch, even if the clocks have moved its day by an hour."""
    having = [n for n, part in enumerate(times) if len(part) and not np.isnan(timeline.starts[n])]
    if len(having) < 2 or having[-1] != len(times) - 1:
        return
    step = _step([times[n] for n in having], float((timeline.ends - timeline.starts)[having].max()))
    *earlier, now = (_slots(times[n], timeline, n, step) for n in having)
    if not (earlier := [slots for slots in earlier if slots.counts.any()]) or not now.counts.any():
        return
    rhythms = _rhythms(earlier, step)
    expected = _expected(now, rhythms[0])
    for share, start, stop, at_end in _stretches(now, rhythms):
        # Rows that came at a time that never had any are those of a job that ran at another hour.
        elsewhere = now.counts[np.max([_expected(now, rhythm) for rhythm in rhythms], axis=0) == 0].sum()
        if share - 2 * elsewhere / now.counts.sum() < least or _is_clock_change(
            (now.first + start) * step, (now.first + stop) * step, timeline
        ):
            continue
        start, stop = _rounded(start, stop, now, expected, step)
        low, high = (now.first + start) * step, (now.first + stop) * step
        shifts = _shifts(low, high, timeline)
        profile = _profile(str(timeline.column), now, expected, (start, stop), step)
        yield Stretch(low + shifts, high + shifts, at_end, (2 - at_end) * math.log(len(now.counts)), profile)


def _shifts(low: float, high: float, timeline: Timeline) -> Floats:
    """From the last batch to the same place in each other one."""
    shifts = timeline.starts - timeline.starts[-1]
    if timeline.ends[-1] - timeline.starts[-1] < 2 * WEEK:
        return np.asarray(shifts)
    shifts = np.round(shifts / WEEK) * WEEK
    return np.asarray(shifts + WEEK * (low + shifts < timeline.starts) - WEEK * (high + shifts > timeline.ends + DAY))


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


def _stretches(slots: Slots, rhythms: Sequence[Floats]) -> Iterator[tuple[float, int, int, bool]]:
    """The expected share, start and stop of the stretches that gain most from being called nearly empty, best first.

    Last comes whether the batch ends with it.
    """
    expected = [_expected(slots, rhythm) for rhythm in rhythms]
    gain = (1 - NEARLY_ALL) * expected[0] - slots.counts / slots.counts.sum()
    for _ in range(_MAX_GAPS):
        total = np.cumsum(np.append(0, gain))
        rise = total - np.minimum.accumulate(total)
        if rise[stop := int(np.argmax(rise))] <= 1e-12:
            return
        start = stop - int(np.argmin(total[stop::-1]))
        share = min(float(shares[start:stop].sum()) for shares in expected)
        at_end = (
            slots.counts[stop:].sum() <= (1 - NEARLY_ALL) * share * slots.counts.sum()
            and expected[0][stop:].sum() < share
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
