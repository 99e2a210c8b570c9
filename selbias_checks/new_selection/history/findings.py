"""The findings of the counts, the clock and the search, taken in turn until what is left is as expected."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import rel_entr

from selbias_checks.new_selection.history.accepted import as_of
from selbias_checks.new_selection.history.drift import explain, with_history
from selbias_checks.new_selection.history.forecast import Whole
from selbias_checks.new_selection.history.gaps import NEARLY_EMPTY, Gap, find_gaps
from selbias_checks.new_selection.history.labels import LabelTests
from selbias_checks.new_selection.history.movement import MOVES, is_day_of_month, joined, moves, repeats
from selbias_checks.new_selection.history.renames import merge, renames
from selbias_checks.new_selection.history.situation import GONE, Situation
from selbias_checks.new_selection.history.tallies import ColumnCounts, tally_of
from selbias_checks.new_selection.history.timeline import Timeline
from selbias_checks.new_selection.history.volume import emptied_columns, is_short
from selbias_checks.new_selection.losses import MAX_REGIONS, TESTS, RegionSearch
from selbias_checks.new_selection.search.columns import Scale
from selbias_checks.new_selection.search.conditions import as_time
from selbias_checks.new_selection.search.contrast import Contrast, p_value_of
from selbias_checks.new_selection.search.features import Codes, Feature
from selbias_checks.new_selection.search.profiles import profiles
from selbias_checks.new_selection.sizes import Found, found_by_search
from selbias_checks.regions.base import Region
from selbias_checks.tables.filters import Moment, interval
from selbias_checks.tables.types.time_units import DAY

_POOLS = 4
"""The search asks that each of up to so many pools of earlier batches held a region. One outage empties no pool."""

_SEARCHED, _EACH_DOUBLING, _MEASURED, _GAP = 0.9, 0.96, 0.8, 1.1
"""Of findings that fit about as well, the simplest is taken. Their fit is multiplied by these: for a region of the
search, for each doubling of a list of values, for a list of what may be measurements, and for a stretch of time."""

_MOST_ROWS = 0.5
"""A larger gap counts only if the batch is short of rows. If not, the job has run at another hour."""


class Findings:
    def __init__(self, situation: Situation, moving: Sequence[str], clocks: Sequence[Timeline]) -> None:
        self.found: list[Found] = []
        self._situation, self._moving, self._clocks = situation, moving, clocks
        comparison = situation.comparison
        self._emptied = [*emptied_columns(situation)]
        self.labels = self._label_tests()
        old_losses = self.labels.set_aside_old_losses()
        pool = self._pools()[comparison.batch]
        contrast = Contrast(np.arange(len(pool)), pool, np.bincount(pool), NEARLY_EMPTY)
        self.search = RegionSearch(
            [*self._features()],
            contrast.without(situation.out | old_losses),
            situation.options,
            functools.partial(explain, situation=situation),
        )

    def run(self) -> None:
        situation, gaps = self._situation, [*self._gaps()]
        while len(self.found) < MAX_REGIONS and all(situation.in_play):
            options: list[tuple[float, Found, tuple[ColumnCounts, Whole] | None]] = []
            for found, tally, values in self.labels.findings():
                discount = _EACH_DOUBLING ** math.log2(len(values)) * (_MEASURED if tally.measured else 1)
                options.append((discount, found, (tally, values)))
            options += [(_GAP, found, None) for found in filter(None, map(self._rest_of_gap, gaps))]
            options += [(1.0, found, None) for found in self._emptied if (found.mask & ~situation.out).any()]
            listed = {about[0].column for _, _, about in options if about and not about[0].measured}
            if (searched := self._searched()) and not _is_listed(searched, listed, situation):
                options.append((_SEARCHED, searched, None))
            if not options:
                return
            _, best, about = max(options, key=lambda option: option[0] * self._fit(option[1]))
            if about:
                self.labels.settle(*about)
            self.found.append(best)
            situation.out = situation.out | best.mask
            self.search.remove(best.mask)

    def _fit(self, found: Found) -> float:
        """The log-likelihood ratio for each row in play."""
        expected, observed = np.clip(np.divide(found.new, self._situation.in_play), 0, 1 - 1e-9)
        return float(rel_entr(observed, expected) + rel_entr(1 - observed, 1 - expected))

    def _label_tests(self) -> LabelTests:
        """With each renamed label under its new name."""
        situation, comparison = self._situation, self._situation.comparison
        tallies = [tally for name in comparison.usable if (tally := tally_of(name, situation)) and tally.regular]
        tallies = [t for t in tallies if not (t.measured and is_day_of_month(comparison.columns[t.column].values))]
        situation.grown_to = min(filter(math.isfinite, (tally.implied_rows() for tally in tallies)), default=0.0)
        tests = LabelTests(tallies, situation)
        if not any(pairs := [renames(tally, tests, situation) for tally in tallies]):
            return tests
        merged = [
            tally_of(tally.column, situation, merge(tally, renamed, comparison)) if renamed else tally
            for tally, renamed in zip(tallies, pairs, strict=True)
        ]
        return LabelTests([tally for tally in merged if tally and tally.regular], situation)

    def _pools(self) -> Codes:
        """For each batch, its pool. Those of the table's weekday form one, and the others are dealt out in turn."""
        groups, phases = joined(self._situation.comparison), self._situation.timeline.phases
        if groups[-1] <= _POOLS:
            return groups
        rows, count = self._situation.comparison.rows[:-1], min(_POOLS, groups[-1] // 2)
        peers = (phases[:-1] == phases[-1]) & (rows > 0)
        own_pool = 1 < peers.sum() <= np.count_nonzero(rows) / 2 and peers.sum() * groups[-1] >= len(rows)
        dealt = np.cumsum((rows > 0) & ~(peers & own_pool)) % (count - own_pool)
        return np.append(np.where(peers & own_pool, count - 1, dealt), count)

    def _features(self) -> Iterator[Feature]:
        comparison, length = self._situation.comparison, self._situation.timeline.length
        group = joined(comparison)[comparison.batch]
        for name in comparison.columns:
            if name in comparison.usable:
                feature = comparison.feature(name)
                if feature.kind == Scale.OPAQUE:
                    comparison.skipped[name] = Scale.OPAQUE
                yield replace(feature, repeats=repeats(feature, group)) if feature.ordered else feature
            elif comparison.skipped[name] == MOVES:
                yield comparison.nulls(name)
            else:
                continue
            # In a batch of one day, missing hours are a gap.
            is_gap = name in self._moving and (length or math.inf) <= DAY
            if (hours := comparison.hours(name)) and not is_gap and not moves(hours.values, hours.kind, comparison):
                yield hours

    def _searched(self) -> Found | None:
        if not (best := self.search.next()):
            return None
        found = found_by_search(*best, self._situation.comparison, self._situation.out)
        return replace(with_history(found, self._situation), profiles=profiles(best[0], self.search.search.contrast))

    def _gaps(self) -> Iterator[Found]:
        situation, comparison = self._situation, self._situation.comparison
        *earlier, now = (batch.rows_kept / batch.rows_seen for batch in comparison.batches if batch.rows_seen)
        larger = max(now / float(np.median(earlier)), 1.0)
        for clock in self._clocks:
            for gap in find_gaps(comparison.by_batch(comparison.columns[str(clock.column)].values), clock, larger):
                p_value = p_value_of(gap.log_p_value + math.log(TESTS * len(self._clocks)))
                has_moved = situation.options.volume and gap.expected_share > _MOST_ROWS
                if p_value < situation.options.alpha and (not has_moved or is_short(situation, gap.expected_share)):
                    yield self._of_gap(gap, clock, p_value)

    def _rest_of_gap(self, gap: Found) -> Found | None:
        """What is not `out` of it, going by the same stretch of the earlier batches; None if that is too little."""
        comparison, out = self._situation.comparison, self._situation.out
        earlier = out[gap.mask & ~comparison.current]
        new = gap.expected * (1 - earlier.sum() / max(len(earlier), 1)), float(comparison.shares(gap.mask & ~out)[-1])
        is_found = any(one.region == gap.region for one in self.found)
        if is_found or new[0] - new[1] < max(self._situation.options.material_fraction, gap.expected * GONE):
            return None
        return replace(gap, new=new)

    def _of_gap(self, gap: Gap, clock: Timeline, p_value: float) -> Found:
        comparison = self._situation.comparison
        where = interval(Moment(str(clock.column)), as_time(gap.low), as_time(gap.high), strict_high=True)
        mask = as_of(Region(where), len(comparison.batches) - 1, comparison, clock, self._moving)
        return Found(
            kind="gap",
            region=Region(where),
            mask=mask,
            shares=comparison.shares(mask),
            expected=gap.expected_share,
            new=(gap.expected_share, 0.0),
            p_value=p_value,
            sound=comparison.rows[:-1] > 0,
            description="The batch ends early" * gap.at_end,
            profiles=(gap.profile,),
        )


def _is_listed(found: Found, listed: set[str], situation: Situation) -> bool:
    """Whether a region is only labels of a column for which the counts have a finding, which knows them all."""
    columns = found.region.columns if found.region else ()
    return len(columns) == 1 and columns[0] in listed and situation.comparison.columns[columns[0]].kind == Scale.LABEL
