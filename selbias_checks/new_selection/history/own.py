"""A table that holds its own history: reading its batches, and judging one by those before it."""

import datetime
from dataclasses import dataclass

import numpy as np

from selbias_checks.new_selection.batch import (
    Batch,
    by_roles,
    chosen_columns,
    folded,
    numbered,
    read_batches,
    sample_size,
)
from selbias_checks.new_selection.concealing import without_one_offs
from selbias_checks.new_selection.history.judge import Case, judge
from selbias_checks.new_selection.history.timeline import Timeline, of_periods
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import BaselineResult
from selbias_checks.new_selection.verdict import Reference, history_notes
from selbias_checks.regions.base import Region
from selbias_checks.tables.base import Table
from selbias_checks.tables.batches import Periods
from selbias_checks.tables.calendar import Cut, cut
from selbias_checks.tables.filters import Moment, OneOf, interval


@dataclass(frozen=True)
class OwnHistory:
    table: Table
    options: BaselineOptions
    cut: Cut
    batches: list[Batch]
    """The ones to judge have a full sample."""

    def judge(self, n: int, recount: bool) -> BaselineResult:
        """Batch `n`, exactly as if it were the newest."""
        first, options = max(n - self.options.lookback, 0), self.options
        size = sample_size(len(self.batches[n].columns), n - first)
        batches = [*(batch.thinned(size) for batch in self.batches[first:n]), self.batches[n].thinned(options.max_rows)]
        case = Case(
            batches=batches,
            table=self.table,
            recount=recount,
            column=self.cut.batching.column,
            timeline=self._timeline(first, n + 1),
            rows=self._rows(n),
        )
        reference = Reference(notes=(*self.cut.notes, *history_notes(n - first)))
        return judge(case, reference, options, batch=batches[-1].name, batch_region=case.rows, table_rows=self.cut.rows)

    def _rows(self, n: int) -> Region:
        batching = self.cut.batching
        if isinstance(batching, Periods):
            start, end = batching.edges[n : n + 2]
            return Region(interval(Moment(batching.column), start, end, strict_high=True))
        value = batching.values[n]
        return Region(OneOf(batching.column, (self.cut.names[n] if isinstance(value, datetime.date) else value,)))

    def _timeline(self, first: int, stop: int) -> Timeline | None:
        batching = self.cut.batching
        if isinstance(batching, Periods):
            edges = _seconds(batching.edges[first : stop + 1])
            return of_periods(batching.column, edges[:-1], edges[1:])
        if stop - first < 2 or not isinstance(batching.values[0], datetime.date):
            return None
        starts = _seconds(batching.values[first:stop])
        return of_periods(batching.column, starts, starts + np.median(np.diff(starts)))


def read_history(table: Table, options: BaselineOptions, judged: int = 1) -> OwnHistory:
    """The newest `judged` batches up to `options.batch`, and the `options.lookback` before them."""
    assert options.batch_by is not None
    for name in options.exclude:
        table.resolve(name)
    column = table.resolve(options.batch_by)
    columns = chosen_columns(table, None, [name for name in options.exclude if folded(name) != folded(column)])
    batches = cut(table, column, options.lookback + judged, options.every, options.timezone, options.batch)
    count = len(batches.names)
    # A batch that is judged with a short history has a larger sample of each earlier one.
    earlier = sample_size(len(columns), min(max(count - judged, 1), options.lookback))
    sizes = [max(earlier, options.max_rows * (n >= count - judged)) for n in range(count)]
    types = {name: table.types[name] for name in columns}
    found = read_batches(table, batches.batching, batches.names, by_roles(types), sizes, options.seed)
    return OwnHistory(table, options, batches, without_one_offs(found, numbered(types)))


def _seconds(times: object) -> np.ndarray:
    return np.array(times, "datetime64[us]").astype(np.int64) / 1e6
