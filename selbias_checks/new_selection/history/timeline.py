"""When each batch begins and ends, by the calendar that cut it or as its own dates suggest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from selbias_checks.new_selection.history.forecast import Whole
from selbias_checks.new_selection.history.movement import ranges
from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.search.features import Mask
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

_UNDATED_MEMORY = 8
"""Without dates, a batch is taken for a day."""


@dataclass(frozen=True, eq=False)
class Timeline:
    """In seconds since 1970, for each earlier batch and then the table. NaN where a batch has no dates."""

    column: str | None
    starts: Floats
    ends: Floats
    length: float | None = None
    """Of a batch, if the batches are whole periods of a calendar. If not, each spans only its own rows."""

    @classmethod
    def undated(cls, batches: int) -> Self:
        return cls(None, np.full(batches, np.nan), np.full(batches, np.nan))

    def of(self, kept: Mask) -> Self:
        return replace(self, starts=self.starts[kept], ends=self.ends[kept])

    @property
    def phases(self) -> Whole:
        """Each batch's place in the cycle of its traffic: the weekday of a day, and of an hour its time."""
        cycle = 1
        if self.length == DAY:
            cycle = 7
        elif self.length == HOUR:
            cycle = WEEK // HOUR if len(self.starts) > 2 * WEEK / HOUR else DAY // HOUR
        steps = np.round((self.starts - self.starts[-1]) / (self.length or 1))
        return np.nan_to_num(steps % cycle, nan=-1).astype(np.intp)

    @property
    def memory(self) -> int:
        """In how many batches in a row a loss fails: in the first, and until a week after it."""
        spacing = self.length or _spacing(self.starts[:-1])
        return math.ceil(WEEK / spacing) + 1 if spacing else _UNDATED_MEMORY


def of_periods(column: str, starts: Floats, ends: Floats) -> Timeline:
    return Timeline(column, starts, ends, _calendar_length(float(np.median(ends - starts))))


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
    return Timeline(column, starts, ends, length)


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
