"""When each batch begins and ends, by the calendar that cut it or as its own dates suggest."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from selbias_checks.new_selection.history.movement import ranges
from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.search.conditions import as_time
from selbias_checks.new_selection.search.features import Codes
from selbias_checks.tables.types.time_units import DAY, HOUR, WEEK

_MONTH = 365.25 / 12 * DAY

_A_MONDAY = 4 * DAY
"""Time is counted from a Thursday."""

_ZONE_OFFSETS = sorted(range(-14 * HOUR, 13 * HOUR, HOUR), key=abs)
"""Where a month begins, in UTC."""

_SPACING_SLACK = 0.2
"""Batches are an hour, day, week or month apart if their middles usually are, within this part."""

_MOST_BATCHES = 0.75
"""So many must lie within their periods."""

_MIN_INSIDE = 0.9
"""A table with less of its rows in one period is no single batch of that calendar."""


@dataclass(frozen=True, eq=False)
class Timeline:
    """In seconds since 1970, for each earlier batch and then the judged one. NaN where a batch has no dates."""

    column: str | None
    starts: Floats
    ends: Floats
    length: float | None = None
    """Of a batch, if the batches are whole periods of a calendar. If not, each spans only its own rows."""
    offsets: Floats | float = 0.0
    """How far the local clock is ahead of these times, at the start of each batch."""
    zone: str | None = None

    @classmethod
    def undated(cls, batches: int) -> Self:
        return cls(None, np.full(batches, np.nan), np.full(batches, np.nan))

    @property
    def cycle(self) -> int:
        """After how many batches the traffic repeats: a week of days or of hours, or in a short history a day."""
        if self.length == HOUR:
            return WEEK // HOUR if len(self.starts) > 2 * WEEK / HOUR else DAY // HOUR
        return WEEK // DAY if self.length == DAY else 1

    @property
    def phases(self) -> Codes:
        """Each batch's place in that cycle."""
        local = self.starts + self.offsets
        steps = np.round((local - local[-1]) / (self.length or 1))
        return np.nan_to_num(steps % self.cycle).astype(np.intp)

    @property
    def days(self) -> NDArray[np.datetime64]:
        """The local date in the middle of each batch."""
        return ((self.starts + self.ends) / 2 + self.offsets).astype("datetime64[s]").astype("datetime64[D]")

    def title(self, name: str | None) -> str:
        """What a sentence calls the judged batch, which has this name."""
        if self.length is None:
            return f"Batch {name}" if name else "This batch"
        start = as_time(float((self.starts + self.offsets)[-1]))
        day = start + datetime.timedelta(seconds=min(self.length, DAY) / 2)
        date = f"{day:%A} {day.day} {day:%B %Y}"
        titles = {HOUR: f"The hour from {start:%H:%M} on {date}", DAY: date, WEEK: f"The week from {date}"}
        title = titles.get(int(self.length), f"{day:%B %Y}")
        return f"{title} ({self.zone})" if self.zone else title


def of_periods(column: str, starts: Floats, ends: Floats, local: Floats, zone: str | None) -> Timeline:
    """`local` is the start of each batch by the clock of `zone`."""
    return Timeline(column, starts, ends, _calendar_length(float(np.median(ends - starts))), local - starts, zone)


def inferred(column: str, times: Sequence[Floats]) -> Timeline:
    """From each batch's own times: whole periods if the batches fit a calendar, at whatever hour its days begin."""
    low, high = ranges(times).T
    own = Timeline(column, low, high)
    middles = (low + high) / 2
    length = _calendar_length(_spacing(middles[:-1]))
    if length is None or not len(times[-1]):
        return own
    slack = min(HOUR, length / 24)  # The clocks may have changed on the way.
    offsets = _ZONE_OFFSETS if length == _MONTH else range(0, int(length), HOUR)
    options = [_periods(middles, length, offset) for offset in offsets]
    spills = np.array([np.maximum(starts - low, high + 1 - ends).clip(0, 2 * slack)[:-1] for starts, ends in options])
    best = int(np.argmin(np.nansum(spills, axis=1)))
    starts, ends = options[best]
    inside = np.mean((times[-1] >= starts[-1] - slack) & (times[-1] < ends[-1] + slack))
    if np.nanquantile(spills[best], _MOST_BATCHES, method="higher") > slack or inside < _MIN_INSIDE:
        return own
    # Batches of 30 days keep close to the months for a while, but begin more evenly than those do.
    own_unevenness, unevenness = (np.ptp(np.diff(each[:-1][~np.isnan(low[:-1])])) for each in (low, starts))
    return own if own_unevenness + slack < unevenness / 2 else Timeline(column, starts, ends, length)


def _periods(middles: Floats, length: float, offset: int) -> tuple[Floats, Floats]:
    """The period around each time, as start and end. It begins `offset` after midnight on a Monday or a first."""
    if length != _MONTH:
        starts = middles - (middles - _A_MONDAY - offset) % length
        return starts, starts + length
    months = np.nan_to_num(middles).astype("datetime64[s]").astype("datetime64[M]")
    starts, ends = ((months + n).astype("datetime64[s]").astype(float) + offset + 0 * middles for n in (0, 1))
    return starts, ends


def _spacing(times: Floats) -> float | None:
    steps = np.diff(times[~np.isnan(times)])
    return float(np.median(steps)) if len(steps) and np.median(steps) > 0 else None


def _calendar_length(spacing: float | None) -> float | None:
    near = (length for length in (HOUR, DAY, WEEK, _MONTH) if abs((spacing or 0) / length - 1) <= _SPACING_SLACK)
    return next(near, None)
