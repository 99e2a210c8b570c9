"""A table against a sample of the upstream table, with no key: their distributions are compared."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from selbias_checks.new_selection.batch import Batch, count_names, folded, named, value_name
from selbias_checks.new_selection.comparison import Comparison, compare
from selbias_checks.new_selection.excuses import COMPARABLE, is_all_but_empty, turned_up
from selbias_checks.new_selection.losses import MAX_REGIONS, TESTS, RegionSearch
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import BaselineResult, Change, ChangeKind
from selbias_checks.new_selection.search.best import Proposal
from selbias_checks.new_selection.search.columns import RARE, CodedColumn, Scale
from selbias_checks.new_selection.search.conditions import Levels, Missing
from selbias_checks.new_selection.search.contrast import Contrast, p_value_of
from selbias_checks.new_selection.search.features import Feature, Mask
from selbias_checks.new_selection.search.profiles import profiles
from selbias_checks.new_selection.search.rounding import rounded
from selbias_checks.new_selection.sizes import count_rows, found_by_search, measure
from selbias_checks.new_selection.upstream.retention import TOO_FEW_LEFT, fit_retention, shift_p_value
from selbias_checks.new_selection.upstream.traces import Traces
from selbias_checks.new_selection.verdict import Evidence, Reference, conclude, known_region_notes
from selbias_checks.regions.base import Region
from selbias_checks.regions.reading import parse_region
from selbias_checks.regions.writing import write_value
from selbias_checks.tables import filters as f
from selbias_checks.tables.base import Table

_ALL_THERE = 0.9
"""A region that has this much of its upstream number of rows has lost none, whatever became of its share."""

_UNACCOUNTED = 0.05
"""If the rules leave this share of upstream's rows unexplained, a split may hide that nulls were filled."""

_ASK = "Give `upstream` and `key` to tell a loss from a transformation."

Scored = tuple[Proposal, float]
"""A region and its p-value."""


def compare_unkeyed(
    batches: Sequence[Batch], table: Table, reference: Reference, options: BaselineOptions
) -> BaselineResult:
    """`batches` are the upstream table and `table`."""
    counts = {name for batch in batches for column in batch.columns for name in count_names(column)}
    plain = [replace(b, columns={name: c for name, c in b.columns.items() if name not in counts}) for b in batches]
    comparison = compare(plain, options.exclude)
    for name in comparison.empty:
        comparison.report_empty(name)
    features = [*map(comparison.feature, comparison.usable), *filter(None, map(comparison.hours, comparison.usable))]
    texts = [*_text_features(batches, comparison)]
    regions = [*map(parse_region, options.known_regions)]
    masks = [_mask(region, comparison, texts) for region in regions]
    known = np.any([comparison.current & False, *masks], axis=0)
    evidence = Evidence(comparison=comparison, notes=known_region_notes(regions, masks, comparison))
    start = Contrast(np.arange(len(known)), comparison.batch, np.bincount(comparison.batch, minlength=2), 1.0)
    start = start.without(known)
    if not start.sizes.all():
        return conclude(evidence, reference, options, table)

    judge = _Judge(Traces(comparison, start), encoded=_one_hot(comparison, table))
    features = judge.unchanged([*features, *texts])
    search = evidence.search = RegionSearch(features, start, options, lambda c, s: turned_up(c, s.contrast))
    losses = judge.confirmed([*_losses(search, judge, evidence, options)], search)
    if judge.doubt:
        evidence.settled = "inconclusive", f"{judge.doubt}. {_ASK}"
    found, out = [], known
    for proposal, p_value in losses:
        found.append(found_by_search(proposal, p_value, comparison, out))
        out = out | proposal.mask
    evidence.losses, evidence.lost_interval = measure(found, count_rows(found, comparison, table), comparison, known)
    fields: dict[str, Any] = {}
    if found:
        proposals = [proposal for proposal, _ in losses]
        fields["profiles"] = profiles(proposals[int(np.argmax([loss.rows_lost for loss in evidence.losses]))], start)
        if all(loss.observed_share > TOO_FEW_LEFT * loss.expected_share for loss in evidence.losses):
            fields["retention"] = fit_retention(search.search.features, proposals, start)
            if "absent" in comparison.empty.values():
                evidence.notes.append("The rule may stand in for one on a column that the table lacks. `key` can tell.")
    return conclude(evidence, reference, options, table, **fields)


def _text_features(batches: Sequence[Batch], comparison: Comparison) -> Iterator[Feature]:
    """A text that has counts on both sides is examined after all."""
    for text in comparison.usable:
        for name, count in count_names(text).items():
            if all(parts := [named(batch.columns, name) for batch in batches]):
                comparison.skipped.pop(text, None)
                yield Feature(f.Sum({count: 1.0}), Scale.NUMBER, np.concatenate([part.values for part in parts]))


def _mask(region: Region, comparison: Comparison, texts: Sequence[Feature]) -> Mask:
    """A baseline holds no text, so a rule's counts are read from those that it does hold."""
    held = {folded(feature.name): CodedColumn(feature.kind, feature.values) for feature in texts}

    def stored(value: Any) -> Any:
        return name if isinstance(value, f.Count) and (name := folded(write_value(value))) in held else value

    def change(node: Any) -> Any:
        match node:
            case f.Compare(quantity):
                return replace(node, quantity=change(quantity))
            case f.Sum(coefficients):
                return f.Sum({stored(value): c for value, c in coefficients.items()})
            case f.Quotient(numerator, denominator):
                return f.Quotient(stored(numerator), stored(denominator))
        return replace(node, column=stored(node.column))

    return comparison.mask(Region(f.rewritten(region.filter(), change)), comparison.columns_of(region) | held)


def _one_hot(comparison: Comparison, table: Table) -> list[str]:
    """Upstream columns in place of which the table has several whose names begin with theirs."""
    absent = (name for name, kind in comparison.empty.items() if kind == "absent")
    return [name for name in absent if any(folded(other).startswith(f"{folded(name)}_") for other in table.kinds)]


@dataclass
class _Judge:
    """Says of each region that has lost its share whether it has lost rows, and keeps what is in doubt."""

    traces: Traces
    encoded: list[str]
    changed: list[str] = field(default_factory=list)
    repeated: bool = False
    doubt: str | None = None

    def unchanged(self, features: Sequence[Feature]) -> list[Feature]:
        """Report repeated rows and changed values, and give the features that can still be compared."""
        traces, comparison = self.traces, self.traces.comparison
        suspects = [feature for feature in features if feature.ordered and traces.change_in(feature, False)]
        self.repeated = traces.has_repeats([feature.quantity.columns[0] for feature in suspects])
        if self.repeated:
            self._report("repeated", (), "The table repeats rows, as after oversampling or a join that fans out.")
        changes = {feature: why for feature in suspects if (why := traces.change_in(feature, self.repeated))}
        for feature, why in changes.items():
            if (name := feature.quantity.columns[0]) not in self.changed:
                self.changed.append(name)
                comparison.skipped[name] = "has changed values"
                self._report("moved", (name,), f"Values of {name!r} have changed: {why}.")
        return [feature for feature in features if feature.quantity.columns[0] not in self.changed]

    def is_loss(self, proposal: Proposal, contrast: Contrast) -> bool:
        traces, region = self.traces, proposal.region()
        before, now = traces.comparison.shares(proposal.mask) * traces.comparison.rows
        if (traces.growth > 1 or self.repeated) and now >= _ALL_THERE * before:
            if not self.repeated:
                self._report("repeated", proposal.columns, f"Rows with {region} are all there. The others have grown.")
            return False
        all_rows_came = not self.repeated and self._missing < COMPARABLE * before
        there = self._turned_up(proposal)
        if there and self.repeated:
            return False
        if there or (_is_null(proposal) and all_rows_came):
            self._report("moved", proposal.columns, f"Rows with {region} are still there, with other values.")
            return False
        causes = [f"a filter on {name!r}" for name in (*self.changed, *self.encoded)]
        if self.repeated and there is None:
            causes.append("repeated rows")
        if causes and not is_all_but_empty(proposal, contrast):
            self.doubt = self.doubt or f"Rows with {region} have become rarer, which may come from {causes[0]}"
            return False
        return True

    def confirmed(self, losses: list[Scored], search: RegionSearch) -> list[Scored]:
        """Less the nulls that may have been filled. Rows that are missing may also hide in a changed column."""
        comparison = self.traces.comparison
        named_rows = comparison.shares(np.any([comparison.current & False, *(c.mask for c, _ in losses)], axis=0))
        in_play = self.traces.contrast.sizes / np.bincount(comparison.batch)
        before, now = (in_play - named_rows) * comparison.rows
        if before - now <= _UNACCOUNTED * comparison.rows[0] and not self.repeated:
            return losses
        if hidden := [*self.changed, *self.encoded, *search.unexamined]:
            self.doubt = self.doubt or f"Rows may be missing, and {hidden[0]!r} has changed too much to say which"
        unsure = [c for c, _ in losses if _is_null(c) and self._turned_up(c) is None]
        for proposal in unsure:
            self.doubt = f"Rows with {proposal.region()} are gone, either dropped or filled in"
        return [loss for loss in losses if loss[0] not in unsure]

    @property
    def _missing(self) -> float:
        return float(-np.diff(self.traces.comparison.rows)[0])

    def _turned_up(self, proposal: Proposal) -> bool | None:
        return self.traces.turned_up(proposal.mask, [*self.changed, *proposal.columns])

    def _report(self, kind: ChangeKind, columns: tuple[str, ...], sentence: str) -> None:
        self.traces.comparison.changes.append(Change(kind, columns, sentence))


def _is_null(proposal: Proposal) -> bool:
    part, *others = proposal.parts
    return isinstance(part, Missing) and not part.negated and not others


def _losses(search: RegionSearch, judge: _Judge, evidence: Evidence, options: BaselineOptions) -> Iterator[Scored]:
    any_found = False
    for _ in range(MAX_REGIONS):
        if not (best := search.next()):
            break
        if judge.is_loss(best[0], search.search.contrast):
            any_found = True
            yield best
        search.remove(best[0].mask)
    else:
        search.cut_short = True
    if options.min_lost_fraction is None:
        for best in _small_classes(search, evidence.comparison, options.alpha):
            if judge.is_loss(best[0], search.search.contrast):
                any_found = True
                yield best
            search.remove(best[0].mask)
    if any_found or judge.repeated:
        return
    if (best := _gradual(search, evidence, options)) and judge.is_loss(best[0], search.search.contrast):
        yield best


def _small_classes(search: RegionSearch, comparison: Comparison, alpha: float) -> Iterator[Scored]:
    """Values that the table's exact counts lack altogether, unless their rows may have gone to another value."""
    (upstream, table), (before, now) = comparison.batches, comparison.rows
    features = [feature for feature in search.search.features if feature.coded]
    choices = sum(len(feature.distinct) for feature in features)
    for feature in features:
        had, has = named(upstream.counts, feature.name), named(table.counts, feature.name)
        if had is None or has is None:
            continue
        has = has.reindex(had.index, fill_value=0)
        gained = np.append(has - had, (now - has.sum()) - (before - had.sum())).clip(0).sum()
        for value in feature.distinct[feature.distinct != RARE].tolist():
            name = value_name(feature.labels[int(value)] if feature.kind == Scale.LABEL else value)
            rows = had.get(name, 0) * (has.get(name) == 0)
            p_value = p_value_of(rows * math.log(before / (before + now)) + math.log(TESTS * choices))
            if p_value >= alpha or gained >= COMPARABLE * rows * min(now / before, 1):
                continue
            proposal = Proposal((Levels(feature, (value,)),))
            if search.search.contrast.count(proposal.mask)[0] > COMPARABLE * proposal.mask.sum():
                yield proposal, p_value


def _gradual(search: RegionSearch, evidence: Evidence, options: BaselineOptions) -> Scored | None:
    """Selection that is spread over many columns can be plain in all of them together, and in no one region."""
    if search.runner_up is None or not search.search.contrast.sizes.all():
        return None
    proposal = search.search.pruned(search.runner_up)
    evidence.p_value = min(1.0, TESTS * shift_p_value(search.search.features, search.search.contrast))
    if evidence.p_value < options.alpha and search.lost(proposal) >= options.material_fraction:
        return rounded(proposal, search.search), evidence.p_value
    return None
