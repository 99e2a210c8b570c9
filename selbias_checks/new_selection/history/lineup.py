"""A batch beside its history, before anything is judged: its columns, its calendar, and what is accepted."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from selbias_checks.new_selection.batch import Batch
from selbias_checks.new_selection.comparison import EXCLUDED, Comparison, compare
from selbias_checks.new_selection.history.accepted import Accepted
from selbias_checks.new_selection.history.counted import with_merged_spellings
from selbias_checks.new_selection.history.forecast import Rhythm
from selbias_checks.new_selection.history.holidays import holiday_names
from selbias_checks.new_selection.history.kinds import NEARLY_ALL
from selbias_checks.new_selection.history.movement import days_of_month, moves
from selbias_checks.new_selection.history.timeline import Timeline, inferred
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.search.columns import Floats, Scale
from selbias_checks.new_selection.search.features import Mask
from selbias_checks.regions.base import Region
from selbias_checks.tables.filters import Filter
from selbias_checks.tables.types.time_units import DAY

_PROBES = 100


@dataclass(frozen=True, kw_only=True)
class Case:
    """A batch to judge. The optional parts are known when a table was cut by `batch_by`."""

    batches: Sequence[Batch]
    """Oldest first. The last is the one to judge."""
    known: Sequence[Region]
    recount: Callable[[Sequence[Filter]], Floats]
    """The rows that meet each filter, as batches by filters. A stored baseline can count only the last batch."""
    printed: Callable[[Region], Region] = lambda region: region
    """The same region with its times written by the local clock."""
    column: str | None = None
    timeline: Timeline | None = None
    rows: Region | None = None
    """The judged batch's rows in the table."""


@dataclass(frozen=True, eq=False)
class Lineup:
    case: Case
    options: BaselineOptions
    comparison: Comparison
    moving: Sequence[str]
    """The columns that move with the batch."""
    timeline: Timeline
    clocks: Sequence[Timeline]
    """Of each moving column of dates that is examined."""

    @property
    def steady(self) -> list[str]:
        """The columns whose values are examined."""
        return [name for name in self.comparison.usable if name not in self.moving]

    @functools.cached_property
    def accepted(self) -> Accepted:
        return Accepted(self.case.known, self.comparison, self.timeline, self.moving)

    @functools.cached_property
    def holidays(self) -> dict[np.datetime64, str]:
        return holiday_names(self.options.holidays, self.timeline)

    @property
    def holiday(self) -> str | None:
        """The name of the one on which the judged batch falls."""
        return None if self.rhythm.ordinary[-1] else self.holidays[self.timeline.days[-1]]

    @functools.cached_property
    def rhythm(self) -> Rhythm:
        rows, days = self.comparison.rows, self.timeline.days
        dates = np.array([*self.holidays] if (self.timeline.length or np.inf) <= DAY else [], "datetime64[D]")
        # Samples are taken to come from batches of one size.
        sampled = np.ones(len(rows)) if self.options.volume else np.where(rows > 0, rows / max(rows.max(), 1), 1)
        return Rhythm(
            rows=rows / sampled,
            phases=self.timeline.phases,
            cycle=self.timeline.cycle,
            ordinary=~np.isin(days, dates),
            quiet=np.isin(days, [dates - 1, dates + 1]),
            sampled=sampled,
        )

    @functools.cached_property
    def out(self) -> Mask:
        """The sampled rows whose loss is accepted: those of known regions, and of the holidays in a week or month."""
        masks = [*map(self.accepted.rows, self.case.known), np.zeros(len(self.comparison.batch), bool)]
        if self.holidays and (self.timeline.length or np.inf) > DAY:
            timeline, times = self.timeline, self.comparison.columns[str(self.timeline.column)].values
            masks.append(self._is_holiday(times + (timeline.starts[-1] - timeline.starts)[self.comparison.batch]))
        return np.asarray(np.any(masks, axis=0))

    def accepts(self, column: str, low: float, high: float) -> bool:
        """Whether a stretch of the judged batch is nearly all accepted, or a holiday."""
        times = np.linspace(low, high, _PROBES, endpoint=False)
        return bool(np.mean(self.accepted.times(column, times) | self._is_holiday(times)) >= NEARLY_ALL)

    def _is_holiday(self, times: Floats) -> Mask:
        local = (times + np.ravel(self.timeline.offsets)[-1]).astype("datetime64[s]")
        return np.isin(local.astype("datetime64[D]"), np.array([*self.holidays], "datetime64[D]"))


def lined_up(case: Case, options: BaselineOptions) -> Lineup:
    comparison = compare(case.batches, options.exclude)
    comparison = replace(comparison, columns={n: with_merged_spellings(c) for n, c in comparison.columns.items()})
    # An excluded date still gives the weekdays, and a rule may still name it.
    columns = {n: c for n, c in comparison.columns.items() if n in comparison.usable or c.kind == Scale.DATE}
    dates = [n for n, c in columns.items() if c.kind == Scale.DATE and n != case.column and moves(c, comparison, 1)]
    clocks = [inferred(name, comparison.by_batch(columns[name].values)) for name in dates]
    clocks.sort(key=lambda clock: (clock.length is None, np.isnan(columns[str(clock.column)].values).sum()))
    clocks = [*filter(None, [case.timeline]), *clocks]
    timeline = next(iter(clocks), Timeline.undated(len(case.batches)))
    moving = [*filter(None, [case.column]), *dates]
    moving += days_of_month(columns, columns[str(timeline.column)]) if timeline.column in columns else []
    moving += [name for name, c in columns.items() if name not in moving and moves(c, comparison, timeline.cycle)]
    watched = [clock for clock in clocks if comparison.skipped.get(str(clock.column)) != EXCLUDED]
    return Lineup(case, options, comparison, moving, timeline, watched)
