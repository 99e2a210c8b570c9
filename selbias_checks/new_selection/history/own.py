"""A table that holds its own history: reading its batches, and judging one by those before it."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from selbias_checks.new_selection.batch import (
    Batch,
    by_roles,
    chosen_columns,
    folded,
    numbered,
    read_batches,
    sample_size,
    with_pairs_and_nulls,
)
from selbias_checks.new_selection.concealing import without_one_offs
from selbias_checks.new_selection.history.lineup import Case
from selbias_checks.new_selection.history.timeline import Timeline, of_periods
from selbias_checks.new_selection.history.verdict import check, explained, with_losses
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import BaselineResult, BaselineSummary
from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.verdict import Reference, history_notes, recorded
from selbias_checks.regions.base import Region, resolved
from selbias_checks.regions.reading import parse_region
from selbias_checks.regions.zones import in_local_time, in_stored_time
from selbias_checks.results import RowCounts
from selbias_checks.tables.base import Table
from selbias_checks.tables.batches import Batching, Periods, Values
from selbias_checks.tables.calendar import Cut, cut
from selbias_checks.tables.filters import Filter, Moment, OneOf, all_of, interval

_EARLIER_ROWS, _FEWEST_ROWS = 8, 8000
"""Earlier rows to search for each of the judged batch, and in all. More would hardly sharpen the search."""


@dataclass(frozen=True)
class OwnHistory:
    options: BaselineOptions
    cut: Cut
    batches: list[Batch]
    """The ones to judge have a full sample. There are none if no batch has a row."""
    known: Sequence[Region] = ()

    def result(self) -> BaselineResult:
        """The verdict on the last batch, and on those that `recheck` adds."""
        if not self.batches:
            return self._dead()
        last = len(self.batches) - 1
        result = self.judge(last)
        earlier = map(self.judge, range(max(last - self.options.recheck, 1), last))
        result = self.with_rechecked(result, list(earlier))
        if self.cut.doubt and result.verdict == "pass":
            result = replace(result, verdict="inconclusive", reason=self.cut.doubt)
        return replace(result, reason=f"{result.reason} {self.cut.age}") if self.cut.age else result

    def judge(self, n: int) -> BaselineResult:
        """Batch `n` alone, exactly as if it were the newest."""
        first, options, table = max(n - self.options.lookback, 0), self.options, self.cut.table
        enough = max(_EARLIER_ROWS * self.batches[n].rows_seen, _FEWEST_ROWS) // max(n - first, 1)
        size = min(sample_size(len(self.batches[n].columns), n - first), enough)

        def recount(filters: Sequence[Filter]) -> Floats:
            where = [resolved(each, table) for each in filters]
            return table.count_by_batch(self._batching(first, n + 1), (), 0, where).matches.astype(float)

        case = Case(
            batches=[*(b.thinned(size) for b in self.batches[first:n]), self.batches[n].thinned(options.max_rows)],
            known=self.known,
            recount=recount,
            printed=lambda region: in_local_time(region, self.cut),
            column=self.cut.batching.column,
            timeline=self._timeline(first, n + 1),
            rows=self._rows(n),
        )
        reference = Reference(notes=(*self.cut.notes, *history_notes(n - first)))
        fields = {"batch": self.cut.names[n], "batch_region": case.rows, "table_rows": self.cut.rows}
        return check(case, reference, options, table, **fields)

    def with_rechecked(self, result: BaselineResult, earlier: Sequence[BaselineResult]) -> BaselineResult:
        """A result that also fails for what these earlier batches lack, each rule confined to its batch."""
        damaged = [each for each in earlier if each.losses]
        if not damaged:
            return result
        losses = [
            replace(loss, batch=each.batch, region=self._within(loss.region, each.batch_region))
            for each in damaged
            for loss in each.losses
        ]
        count = f"{len(damaged)} of the {len(earlier)} batches before it {'are' if damaged[1:] else 'is'} not whole."
        reason = f"{result.reason} {count}"
        if not result.losses:
            reason = (
                f"{result.batch_title} lacks nothing, but {count} In {damaged[0].batch}: {explained(damaged[0].losses)}"
            )
        rows = result.rows.seen + sum(each.rows.seen for each in earlier)
        return replace(result, verdict="fail", reason=reason, **with_losses([*result.losses, *losses], rows))

    def _within(self, region: Region | None, batch: Region | None) -> Region | None:
        if region is None or batch is None or self.cut.batching.column in region.columns:
            return region
        return in_local_time(Region(all_of(region.filter(), batch.filter())), self.cut)

    def _dead(self) -> BaselineResult:
        *earlier, last = self.cut.names
        reason = f"No row of the table falls in the {len(self.cut.names)} batches up to {last}."
        return BaselineResult(
            verdict="fail",
            reason=" ".join([reason, *self.cut.notes]),
            options=recorded(self.options),
            rows=RowCounts(0, 0, 0),
            baseline=BaselineSummary(digest="", drift=True, batches=tuple(earlier), rows=(0,) * len(earlier)),
            batch=last,
            lost_fraction=1.0,
            table_name=self.cut.table.table_name or self.cut.table.source,
            dialect=self.cut.table.dialect,
        )

    def _batching(self, first: int, stop: int) -> Batching:
        batching = self.cut.batching
        if isinstance(batching, Periods):
            return Periods(batching.column, batching.edges[first : stop + 1])
        return Values(batching.column, batching.values[first:stop])

    def _rows(self, n: int) -> Region:
        batching = self._batching(n, n + 1)
        if isinstance(batching, Periods):
            start, end = batching.edges
            return in_local_time(Region(interval(Moment(batching.column), start, end, strict_high=True)), self.cut)
        (value,) = batching.values
        return Region(OneOf(batching.column, (self.cut.names[n] if isinstance(value, datetime.date) else value,)))

    def _timeline(self, first: int, stop: int) -> Timeline | None:
        batching, column = self._batching(first, stop), self.cut.batching.column
        if self.cut.starts is None or (isinstance(batching, Values) and stop - first < 2):
            return None
        local = _seconds(self.cut.starts[first:stop])
        if isinstance(batching, Periods):
            edges = _seconds(batching.edges)
            return of_periods(column, edges[:-1], edges[1:], local, self.cut.zone)
        starts = _seconds(batching.values) if isinstance(batching.values[0], datetime.date) else local
        return of_periods(column, starts, starts + np.median(np.diff(starts)), local, self.cut.zone)


def read_history(table: Table, options: BaselineOptions, judged: int = 1) -> OwnHistory:
    """The newest `judged` batches up to `options.batch`, those that `recheck` adds, and the `lookback` before them."""
    assert options.batch_by is not None
    excluded, judged = [*map(table.resolve, options.exclude)], judged + options.recheck
    batches = cut(
        table,
        options.batch_by,
        options.lookback + judged,
        options.every,
        options.timezone,
        options.batch,
        delay=options.delay,
        stored_timezone=options.stored_timezone,
    )
    if not batches.counts.any():
        return OwnHistory(options, batches, [])
    table, count = batches.table, len(batches.names)
    columns = chosen_columns(
        table, None, [name for name in excluded if folded(name) != folded(batches.batching.column)]
    )
    # A batch that is judged with a short history has a larger sample of each earlier one.
    earlier = sample_size(len(columns), min(max(count - judged, 1), options.lookback))
    sizes = [max(earlier, options.max_rows * (n >= count - judged)) for n in range(count)]
    types = {name: table.types[name] for name in columns}
    found = read_batches(table, batches.batching, batches.names, by_roles(types), sizes, options.seed)
    found = with_pairs_and_nulls(table, batches.batching, without_one_offs(found, numbered(types)))
    known = [in_stored_time(parse_region(rule), batches) for rule in options.known_regions]
    return OwnHistory(options, batches, found, known)


def _seconds(times: object) -> Floats:
    return np.array(times, "datetime64[us]").astype(np.int64) / 1e6
