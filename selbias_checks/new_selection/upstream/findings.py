"""The rules of a sample, counted on the whole upstream table. What fails the check is decided on these counts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv

from selbias_checks.new_selection.kept import Group
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.search.best import Proposal
from selbias_checks.new_selection.search.contrast import Counts, p_value_of
from selbias_checks.new_selection.search.features import Mask
from selbias_checks.new_selection.upstream.account import Entry, loss_of, settle
from selbias_checks.new_selection.upstream.directions import lost_direction
from selbias_checks.new_selection.upstream.explain import RuleSearch, outside
from selbias_checks.new_selection.upstream.groups import groups_of
from selbias_checks.new_selection.upstream.marked import FEWEST_KEPT, TESTS, Marked, Rule, excess
from selbias_checks.new_selection.upstream.rates import Cells, lost_classes, shortfalls
from selbias_checks.new_selection.upstream.sample import Label, MarkedSample
from selbias_checks.tables import filters as f
from selbias_checks.tables.base import Table
from selbias_checks.tables.frames.marks import frame_patterns
from selbias_checks.tables.marks import Marks
from selbias_checks.wording import rough_percent


@dataclass(frozen=True, eq=False)
class Findings:
    search: RuleSearch
    cells: Cells
    entries: Sequence[Entry]
    groups: tuple[Group, ...]
    accepted: int
    unexplained: int
    """The lost rows that no entry holds, inside the known regions and outside."""
    even_loss: float
    """The share that the rows outside all entries have lost, beyond the accepted rates."""
    over_limit: bool
    """Whether that is more than `max_loss`, by more than chance."""


def find(sample: MarkedSample, marks: Marks, upstream: Table, options: BaselineOptions) -> Findings:
    rng, labels = np.random.default_rng(options.seed), sample.labels(upstream)
    independent = sample.independent(rng) if sample.request.split_by else ()
    material = options.material_fraction * sample.weights.sum()
    search = _search(sample, independent, options.alpha, material).run(rng)

    def count(rules: Sequence[Rule]) -> tuple[Cells, list[Cells]]:
        """The whole table's counts, and those of rows with independent marks, on which tests hold."""
        filters = [*(one.where for one in sample.known), *(rule.where for rule in rules)]
        values = [label.value for label in labels]
        cells = Cells(marks.patterns(filters, values), sample.known)
        parts = [np.flatnonzero(rows) for rows in sorted(independent, key=np.sum, reverse=True) if rows.any()]
        counts = (frame_patterns(sample.table.take(rows), sample.kept[rows], filters, values) for rows in parts)
        return cells, [Cells(patterns, sample.known) for patterns in counts] or [cells]

    rules = search.rules
    cells, trials = count(rules)
    if classes := list(_classes(sample, labels, trials, options.alpha)):
        cells, trials = count(rules := [*rules, *classes])
    entries = settle(rules, cells, options)
    short = list(_below_their_rates(sample, cells, trials, options.alpha))
    entries += short

    steps: dict[str, Mask] = {}
    rest = cells.rest & ~cells.any_of([entry.cells for entry in short if entry.cells is not None])
    taken = cells.any_of([])
    for rule, one, inside in zip(options.known_regions, sample.known, cells.of_known, strict=True):
        steps[rule] = inside & ~taken & (rest if one.rate else ~cells.watched)
        taken = taken | steps[rule]
    steps |= {entry.loss.name: entry.cells for entry in entries if entry.cells is not None}
    groups = groups_of(labels, cells, trials, steps, options.alpha, options.examples)

    totals, left = cells.totals, cells.patterns.count(rest & ~taken)
    for stratum in search.strata()[:1]:
        for entry, share in _directions(sample, stratum, cells.patterns.count(rest), totals, options, rng):
            entries.append(entry)
            left = left - np.round(left * share)
    if options.examples:
        entries = list(_with_examples(entries, sample, rng))
    level = cells.level(rest)
    p_value = cells.p_value_under(rest, 1 - options.max_loss)
    return Findings(
        search=search,
        cells=cells,
        entries=entries,
        groups=groups,
        accepted=int(totals[0] - left[0]) - sum(entry.loss.rows_lost for entry in entries),
        unexplained=int(left[0]),
        even_loss=0.0 if level is None else max(1 - level, 0.0),
        over_limit=p_value * TESTS < options.alpha,
    )


def _search(sample: MarkedSample, independent: Sequence[Mask], alpha: float, material: float) -> RuleSearch:
    start, values, rated = sample.watched, sample.values, [one for one in sample.known if one.rate]
    if not independent:
        return RuleSearch(values.features, values.vocabularies, start, alpha, material, rated)
    used = np.any(independent, axis=0)
    return RuleSearch(
        values.features, values.vocabularies, start.without(~used), alpha, material * used.mean(), rated, independent[0]
    )


def _classes(sample: MarkedSample, labels: Sequence[Label], trials: Sequence[Cells], alpha: float) -> Iterator[Rule]:
    """Those that are too rare for the sample to show their loss."""
    for n, label in enumerate(labels, 1):
        if label.searched and (lost := dict(lost_classes(trials, n, len(labels), alpha))):
            mask = sample.table.mask(where := f.OneOf(label.value, tuple(lost)))
            yield Rule(where, mask, min(lost.values()), bool(sample.kept[mask].sum() >= FEWEST_KEPT))


def _below_their_rates(sample: MarkedSample, cells: Cells, trials: Sequence[Cells], alpha: float) -> Iterator[Entry]:
    rated, left = [one for one in sample.known if one.rate], cells.rest
    for short in shortfalls(trials, alpha):
        if short.region is None:
            where = outside(f.any_of(*(one.where for one in rated)), sample.values.features)
            mask, inside = ~np.any([one.mask for one in rated], axis=0), ~cells.any_of(cells.of_known)
            remark = "Either they were thinned too, or an accepted region now keeps more than its rate."
        else:
            known = sample.known[short.region]
            where, mask, inside = known.where, known.mask, cells.of_known[short.region]
            remark = f"The accepted rate is {rough_percent(known.rate or 1)}."
        rule, own = Rule(where, mask, short.p_value, thinned=True), left & inside
        rows, totals = cells.patterns.count(inside & cells.watched), cells.totals
        yield Entry(loss_of(rule, rows, cells.patterns.count(own)[0], totals, short.keeps), rule, True, own, remark)
        left = left & ~inside


def _directions(
    sample: MarkedSample,
    rest: Marked,
    whole: Counts,
    totals: Counts,
    options: BaselineOptions,
    rng: np.random.Generator,
) -> Iterator[tuple[Entry, Counts]]:
    """No engine counts these, so each gets its share of the sample's lost and kept rows out of the `whole` rest."""
    for name, vectors in sample.values.vectors.items():
        if not rest.sizes.all():
            return
        span, log_p = lost_direction(name, vectors, rest, rng)
        p_value, inside = p_value_of(log_p + math.log(TESTS * len(sample.values.vectors))), rest.count(span.mask)
        if p_value >= options.alpha:
            continue
        rows = np.round(whole * inside / rest.sizes)
        rule = Rule(f.NEVER, span.mask, p_value, proposal=Proposal((span,)))
        loss = loss_of(rule, rows, rows[0], totals, None)
        loss = replace(loss, region=None, kind="direction", description=f"{name} far along one direction")
        if whole[0] > rest.sizes[0]:
            low, high = whole[0] * betaincinv(inside[0] + 0.5, rest.sizes[0] - inside[0] + 0.5, [0.05, 0.95])
            loss = replace(loss, rows_lost_interval=(round(low), round(high)))
        fails = excess(rows, rest.keeps(span.mask)) >= options.material_fraction * totals.sum()
        yield Entry(loss, rule, bool(fails)), inside / rest.sizes
        rest, whole = rest.without(span.mask), whole - rows


def _with_examples(entries: Sequence[Entry], sample: MarkedSample, rng: np.random.Generator) -> Iterator[Entry]:
    """Lost rows that no earlier entry holds. Those of a direction lie farthest along it."""
    unshown = sample.watched.within(~sample.kept)
    for entry in entries:
        rows, columns = rng.permutation(unshown.within(entry.rule.mask).rows), entry.rule.where.columns or None
        if entry.loss.kind == "direction" and entry.rule.proposal:
            rows = rows[np.argsort(-entry.rule.proposal.parts[0].feature.values[rows])]
        yield replace(entry, loss=replace(entry.loss, **sample.examples(rows, columns)))  # type: ignore[arg-type]
        unshown = unshown.within(~entry.rule.mask)
