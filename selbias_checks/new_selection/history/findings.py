"""The losses of one batch, taken one at a time until what is left is as expected."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import rel_entr

from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.history.forecast import GONE
from selbias_checks.new_selection.history.keys import MIN_SHARE, unusual_absence
from selbias_checks.new_selection.history.kinds import NEARLY_ALL, Kinds, sampled_parts
from selbias_checks.new_selection.history.moved import turned_up
from selbias_checks.new_selection.history.searched import Searcher
from selbias_checks.new_selection.history.shortfall import MIN_ROWS, SHARES_OF_ALPHA, Shortfall, Test
from selbias_checks.new_selection.history.stretches import Stretch
from selbias_checks.new_selection.history.timeline import Timeline
from selbias_checks.new_selection.result import Change
from selbias_checks.new_selection.search.best import Proposal, Search
from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.search.conditions import as_time
from selbias_checks.new_selection.search.features import Codes, Mask
from selbias_checks.new_selection.search.profiles import profiles
from selbias_checks.regions.base import Region
from selbias_checks.tables.filters import Filter, Moment, any_of, interval

MAX_FINDINGS = 10
"""A reader can act on no more, and each costs a search."""

MAX_LISTED = 2000
"""Values in one rule. SQL Server takes 2,100 parameters."""

_SEARCHED, _EACH_DOUBLING, _MEASURED, _STRETCH = 0.9, 0.96, 0.8, 1.1
"""Of findings that fit about as well, the simplest is taken. Their fit is multiplied by these: for a region of the
search, for each doubling of a list of values, for a list of what may be measurements, and for a stretch of time."""


@dataclass(frozen=True, eq=False)
class Finding:
    """Some kinds of row that are short together."""

    kinds: Kinds
    p_value: float
    low_for: int
    """How many of the earlier batches lacked them too."""
    before: Mask
    """The sampled rows of known regions and earlier findings, which are not counted again."""
    share: float | None = None
    """For many keys, the share of the batch that they lack beyond what absent keys usually do."""
    moved: Change | None = None
    """Where its rows have turned up, if they have."""

    @property
    def rows(self) -> Mask:
        return self.kinds.codes >= 0


@dataclass(frozen=True, eq=False)
class Finder:
    test: Test
    comparison: Comparison
    keys: Sequence[Kinds]
    """Every value of each column of labels, however rare."""
    stretches: Mapping[Stretch, Timeline]
    searcher: Searcher
    recount: Callable[[Sequence[Filter]], Floats]

    def findings(self, out: Mask) -> tuple[list[Finding], list[Shortfall], list[Change]]:
        """Those outside the rows `out`; what is short among the other rows without failing; and what has drifted."""
        found, drifted, short = list[Finding](), list[str](), list[Shortfall]()
        offered = [short.kinds.only(np.flatnonzero(short.significant)) for short in self.test.of_counted]
        offered = [kinds for kinds in offered if kinds.counts.size and (kinds.any_size or (kinds.codes >= 0).any())]
        offered += self._counted([self._of_stretch(*pair) for pair in self.stretches.items()])
        keys, searcher = list(self.keys), self.searcher if self.test.rhythm.ordinary[-1] else None
        while len(found) < MAX_FINDINGS and self.rest(out)[-1] and self.rest(out)[self.test.rhythm.taught].any():
            short = [self._tested(kinds, out) for kinds in offered]
            counted = [finding for each in short for finding in self._failing(each, out)]
            many = {kinds.columns: each for kinds in keys if (each := self._many_keys(kinds, out))}
            options = [*many.values(), *(each for each in counted if not _is_part_of(each, many))]
            searched, shifted = self._searched(searcher.without(out), out, options) if searcher else (None, [])
            searcher, drifted = searcher if searched else None, [*drifted, *shifted]
            if not (options := [*options, *filter(None, [searched])]):
                break
            best = self._best(options, out)
            found.append(best := replace(best, moved=turned_up(best.kinds, best.low_for, self.comparison)))
            offered, keys = ([*filter(None, (_less(kinds, best) for kinds in each))] for each in (offered, keys))
            if best.moved:  # The rows are there, so the other columns can still be judged on them.
                searcher = searcher and searcher.without_column(best.kinds.columns[0])
            else:
                out = out | best.rows
        shifts = [Change("moved", (name,), f"The values of {name!r} have shifted.") for name in dict.fromkeys(drifted)]
        return found, short, shifts

    def rest(self, out: Mask) -> Floats:
        """The part of each batch that is not among these sampled rows."""
        return 1 - self.comparison.shares(out)

    def _tested(self, kinds: Kinds, out: Mask) -> Shortfall:
        return self.test.of(kinds, kinds.outside(out, self.comparison), self.rest(out))

    def _failing(self, short: Shortfall, out: Mask) -> Iterator[Finding]:
        """The kinds that are gone as one finding, and those that are thinned as another."""
        for group in (short.failing & short.gone, short.failing & ~short.gone):
            if group.any():
                largest = np.argsort(-short.fitted.lost * group, kind="stable")[: min(group.sum(), MAX_LISTED)]
                low_for = int(short.fitted.low_for[largest].min())
                yield Finding(short.kinds.only(largest), float(short.p_values[largest].min()), low_for, out)

    def _many_keys(self, kinds: Kinds, out: Mask) -> Finding | None:
        options, rhythm = self.test.options, self.test.rhythm
        watched = kinds.outside(out, self.comparison)[rhythm.taught].mean(axis=0) > 1 / 2
        rhythm = replace(rhythm, rows=rhythm.rows * rhythm.sampled * self.rest(out).clip(1e-9))
        if not (absence := unusual_absence(kinds.counts / kinds.parts[:, None], watched, rhythm)):
            return None
        p_value = absence.p_value * len(self.keys) / SHARES_OF_ALPHA["keys"]
        # Keys that the sample does not show may be those of the rows that are already known to be missing.
        rest = self.rest(out)
        share = absence.share - (rest[-1] - rest[rhythm.taught].mean()) * np.mean(kinds.codes < 0)
        if p_value >= options.alpha or share < max(options.material_fraction, MIN_SHARE):
            return None
        absent = replace(kinds.only(absence.keys[:MAX_LISTED]), kind="keys")
        return Finding(absent, p_value, absence.low_for, out, share)

    def _searched(
        self, searcher: Searcher, out: Mask, counted: Sequence[Finding]
    ) -> tuple[Finding | None, Sequence[str]]:
        """The best region that fails the test, and the numbers that have drifted."""
        listed = {each.kinds.columns for each in counted if each.kinds.limit < NEARLY_ALL}

        def tested(proposals: list[Proposal], search: Search) -> list[Shortfall]:
            return [
                self._tested(kinds, out) for kinds in self._counted([self._of_proposal(p, search) for p in proposals])
            ]

        searched = searcher.best(tested)
        if not searched.best:
            return None, searched.drifted
        proposal, search, short = searched.best
        (kinds,) = self._counted([self._of_proposal(proposal, search)])
        kinds = replace(kinds, profiles=profiles(proposal, search.contrast))
        if kinds.columns in listed and not proposal.parts[0].feature.ordered:
            # The counts know more of a column's labels than the search does. With no rows, this fits worst.
            kinds = replace(kinds, codes=np.full(len(out), -1))
        return replace(next(self._failing(short, out)), kinds=kinds), searched.drifted

    def _best(self, options: Sequence[Finding], out: Mask) -> Finding:
        """The one that fits best, unless a label is far emptier than that explains.

        Where the best is only thinned, the same goes for a region. What is gone may be the cause of the thinning.
        """
        first, *others = sorted(options, key=lambda finding: -self._fit(finding, out))
        earlier, now = ~self.comparison.current & ~out, self.comparison.current & ~out
        kept = first.rows[now].mean() / max(first.rows[earlier].mean(), 1e-9)
        for other in others:
            is_rival = other.kinds.kind == "label" or (other.kinds.kind == "region" and kept > GONE)
            if is_rival and self._fit(other, out) > self.test.options.material_fraction:
                due = (other.rows * np.where(first.rows, kept, 1))[earlier].mean() * now.sum()
                if due >= MIN_ROWS + (other.kinds.cost or 0) and other.rows[now].sum() <= (1 - NEARLY_ALL) * due:
                    return other
        return first

    def _fit(self, finding: Finding, out: Mask) -> float:
        """The log-likelihood ratio for each sampled row, discounted for all but the simplest rules."""
        kinds, current = finding.kinds, self.comparison.current
        expected, found = (finding.rows[rows & ~out].mean().clip(0, 1 - 1e-9) for rows in (~current, current))
        expected = min(expected, finding.share or 1)
        fit = rel_entr(found, expected) + rel_entr(1 - found, 1 - expected) if found < expected else 0.0
        if kinds.cost is not None:
            return float(fit * (_STRETCH if kinds.kind == "gap" else _SEARCHED))
        is_measured = kinds.any_size and kinds.limit >= NEARLY_ALL
        listed = kinds.counts.shape[1] * len(kinds.columns)
        return float(fit * _EACH_DOUBLING ** np.log2(listed) * (_MEASURED if is_measured else 1)) + 1e-12

    def _of_proposal(self, proposal: Proposal, search: Search) -> tuple[Kinds, Filter]:
        region = proposal.region()
        return self._sampled("region", region, proposal.mask, search.cost(proposal)), region.filter()

    def _of_stretch(self, stretch: Stretch, clock: Timeline) -> tuple[Kinds, Filter]:
        times, batch = self.comparison.columns[str(clock.column)].values, self.comparison.batch
        mask = (times >= stretch.lows[batch]) & (times < stretch.highs[batch])
        each = [
            interval(Moment(str(clock.column)), as_time(low), as_time(high), strict_high=True)
            for low, high in zip(stretch.lows, stretch.highs, strict=True)
            if low < high
        ]
        kinds = self._sampled("gap", Region(each[-1]), mask, stretch.cost)
        description = "The batch ends early" if stretch.at_end else ""
        return replace(kinds, description=description, profiles=(stretch.profile,)), any_of(*each)

    def _sampled(self, kind: str, region: Region, mask: Mask, cost: float) -> Kinds:
        return Kinds(
            kind=kind,  # type: ignore[arg-type]
            columns=region.columns,
            counts=self.comparison.count(mask)[:, None],
            parts=sampled_parts(self.comparison),
            limit=max(self.test.options.max_loss, NEARLY_ALL),
            codes=mask - 1,
            rule=lambda _: region,
            cost=cost,
        )

    def _counted(self, offers: Sequence[tuple[Kinds, Filter]]) -> list[Kinds]:
        """With exact counts in place of the sampled ones, for the batches that can be counted."""
        if not offers or (sampled_parts(self.comparison) == 1).all():
            return [kinds for kinds, _ in offers]
        exact, counted = self.recount([where for _, where in offers]), []
        for (kinds, _), rows in zip(offers, exact.T, strict=True):
            counts, parts = kinds.counts.copy(), kinds.parts.copy()
            counts[-len(rows) :, 0], parts[-len(rows) :] = rows, 1
            counted.append(replace(kinds, counts=counts, parts=parts))
        return counted


def _is_part_of(finding: Finding, many: Mapping[tuple[str, ...], Finding]) -> bool:
    whole = many.get(finding.kinds.columns)
    return whole is not None and bool(np.isin(finding.kinds.ids, whole.kinds.ids).all()) and finding.kinds.any_size


def _less(kinds: Kinds, finding: Finding) -> Kinds | None:
    """Without those of a finding, whether or not the sample has a row of them."""
    if kinds.rule != finding.kinds.rule:
        return None if finding.moved and finding.kinds.columns[0] in kinds.columns else kinds
    left: Codes = np.flatnonzero(~np.isin(kinds.ids, finding.kinds.ids))
    return kinds.only(left) if len(left) else None
