"""A table against a sample of the upstream table, with no key: their distributions are compared."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from selbias_checks.new_selection.batch import Batch, count_names, folded, named, value_name
from selbias_checks.new_selection.comparison import Comparison, compare
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import BaselineResult, BaselineSummary, Change
from selbias_checks.new_selection.search.best import Proposal
from selbias_checks.new_selection.search.columns import RARE, CodedColumn, Scale
from selbias_checks.new_selection.search.conditions import Levels
from selbias_checks.new_selection.search.contrast import p_value_of
from selbias_checks.new_selection.search.features import Feature, Mask
from selbias_checks.new_selection.search.profiles import profiles
from selbias_checks.new_selection.upstream.account import Entry, settle
from selbias_checks.new_selection.upstream.explain import RuleSearch
from selbias_checks.new_selection.upstream.marked import TESTS, Known, Marked, Rule, kept_rate
from selbias_checks.new_selection.upstream.rates import Cells, few_kept
from selbias_checks.new_selection.upstream.retention import can_be_offset, fit_retention
from selbias_checks.new_selection.upstream.traces import Traces, may_have_moved, traces_of
from selbias_checks.new_selection.upstream.verdict import MUST_SHOW, conclude, too_much_dropped
from selbias_checks.new_selection.verdict import Reference
from selbias_checks.regions.base import Region, resolved
from selbias_checks.regions.reading import parse_region
from selbias_checks.regions.writing import write_value
from selbias_checks.results import RowCounts
from selbias_checks.tables import filters as f
from selbias_checks.tables.base import Table
from selbias_checks.tables.marks import Patterns
from selbias_checks.wording import listed

_ASK = "Give `upstream` and `key` to tell a loss from a change of values."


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
    features += (texts := [*_text_features(batches, comparison)])
    known = [Known(r.filter(), None, _mask(r, comparison, texts)) for r in map(parse_region, options.known_regions)]
    weights = (comparison.rows / np.maximum(np.bincount(comparison.batch, minlength=2), 1))[comparison.batch]
    everything = Marked.of(comparison.current, weights, overlapping=True)
    watched = everything.outside(known)

    traces = traces_of(features, watched)
    features = [feature for feature in features if feature.quantity.columns[0] not in traces.changed]
    start = watched.without(np.any([np.zeros(len(weights), bool), *traces.strays.values()], axis=0))
    search = RuleSearch(features, (), start, options.alpha, options.material_fraction * comparison.rows[0])
    found = search.run(np.random.default_rng(options.seed)).rules
    found = [*found, *_small_classes(features, comparison, start.outside(found), options.alpha)]
    unsure = [rule for rule in found if may_have_moved(rule, found, features, watched)]
    if has_moved := bool(unsure or traces.repeated or traces.changed):
        # Rows that moved or were repeated, or a filter on a changed column, would thin a region too.
        unsure = [rule for rule in found if rule in unsure or rule.thinned]
    rest, rules = start.outside(found), [rule for rule in found if rule not in unsure]
    entries = settle(rules, _cells(rules, start.outside(unsure), everything, rest), options) if rules else []
    entries = [_estimated(entry, rest, table) for entry in entries]

    skipped = {name: str(why) for name, why in comparison.skipped.items()}
    skipped |= dict.fromkeys(traces.changed, "has changed values")
    changes = [*comparison.changes, *_changes(traces, unsure), *reference.changes]
    examined = tuple(name for name in comparison.columns if name not in skipped)
    absent = [name for name, kind in comparison.empty.items() if kind == "absent"]
    but = f", but {listed(map(repr, absent))} could not be examined" if absent else ""
    (upstream, own), even_loss = comparison.batches, _loss_over_limit(rest, options)
    return conclude(
        table,
        options,
        entries=entries,
        faults=[too_much_dropped(even_loss, options)] if even_loss else [],
        doubt=_doubt(has_moved, changes, search, examined, reference, options),
        passing=f"No kind of row is missing that the upstream table held{but}.",
        changes=changes,
        notes=[*reference.notes, *_notes(known, everything, skipped, entries, absent)],
        rows=RowCounts(own.rows_seen, own.rows_kept, 0),
        baseline=BaselineSummary(
            digest=reference.digest, drift=False, batches=(upstream.name,), rows=(upstream.rows_seen,)
        ),
        p_value=search.p_value if start.sizes.all() else None,
        detectable_fraction=search.detectable_fraction,
        columns=examined,
        skipped_columns=skipped,
        **{"lost_fraction": even_loss} | _evidence(entries, features, start, own.rows_seen),
    )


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


def _changes(traces: Traces, unsure: Sequence[Rule]) -> Iterator[Change]:
    """The gravest first."""
    if traces.repeated:
        yield Change("repeated", (), "The table repeats rows, as after oversampling or a join that fans out.")
    for name in traces.changed:
        yield Change("moved", (name,), f"Values of {name!r} have changed: some have more rows than they had upstream.")
    for rule in () if traces.repeated else unsure[:1]:
        sentence = f"Rows with {Region(rule.where)} have become rarer, and may only have other values now."
        yield Change("moved", rule.where.columns, sentence)
    for name in traces.strays:
        yield Change("moved", (name,), f"A few rows have new values of {name!r}, and were left out.")


def _small_classes(features: Sequence[Feature], comparison: Comparison, rest: Marked, alpha: float) -> Iterator[Rule]:
    """Values that the table's exact counts lack altogether, and that lie in no other region."""
    (upstream, table), (before, now) = comparison.batches, comparison.rows
    features = [feature for feature in features if feature.coded]
    choices = sum(len(feature.distinct) for feature in features)
    for feature in features:
        had, has = named(upstream.counts, feature.name), named(table.counts, feature.name)
        for value in [] if had is None or has is None else feature.distinct[feature.distinct != RARE].tolist():
            name = value_name(feature.labels[int(value)] if feature.kind == Scale.LABEL else value)
            rows = 0 if name in has.index else had.get(name, 0)
            p_value = p_value_of(rows * math.log(before / (before + now)) + math.log(TESTS * choices))
            part = Levels(feature, (value,))
            if p_value < alpha and 2 * rest.count(part.mask)[0] > part.mask.sum():
                yield Rule(part.filter(), part.mask, p_value, proposal=Proposal((part,)))


def _cells(rules: Sequence[Rule], watched: Marked, sample: Marked, rest: Marked) -> Cells:
    """Counts as by key, had the upstream table been of the size at which the `rest` has lost nothing.

    Each upstream row counts as lost, and each row of the table as one kept row and one lost row fewer.
    """
    is_own, rate = sample.group == 1, kept_rate(rest.upstream_rows())
    places = np.append(sample.rows, sample.rows[is_own])
    rows = np.append(sample.weights * np.where(is_own, -1, rate), sample.weights[is_own])
    unwatched = Known(f.NEVER, None, ~np.isin(sample.rows, watched.rows))
    meets = np.array([unwatched.mask, *(rule.mask for rule in rules)])[:, places]
    kept, plain = np.arange(len(places)) >= len(is_own), np.zeros(len(places), np.intp)
    return Cells(Patterns(meets, kept, rows, plain, plain.astype(object)), [unwatched])


def _estimated(entry: Entry, rest: Marked, table: Table) -> Entry:
    """With a 90% interval for sampling, and with the rows that are left counted in the whole table."""
    loss, (upstream, own) = entry.loss, rest.means
    variance = loss.rows_expected * upstream * kept_rate(rest.upstream_rows()) + loss.rows_found * own
    reach = round(ndtri(0.95) * math.sqrt(variance / (1 - loss.expected_share)))
    (found,) = table.count([resolved(entry.rule.where, table)]) if own > 1 else (loss.rows_found,)
    interval = max(loss.rows_lost - reach, 0), loss.rows_lost + reach
    return replace(entry, loss=replace(loss, rows_lost_interval=interval, rows_found=found, keeps=None))


def _loss_over_limit(rest: Marked, options: BaselineOptions) -> float:
    """The even loss, if it is more than `max_loss`, or else 0. A stored baseline's size says nothing of the table's."""
    rows = rest.upstream_rows()
    is_over = options.upstream is not None and few_kept(rows, 1 - options.max_loss) * TESTS < options.alpha
    return 1 - kept_rate(rows) if is_over else 0.0


def _doubt(
    has_moved: bool,
    changes: Sequence[Change],
    search: RuleSearch,
    examined: Sequence[str],
    reference: Reference,
    options: BaselineOptions,
) -> str | None:
    """Why finding nothing is no pass."""
    if not search.start.sizes.all():
        return "No rows are left to compare."
    if has_moved:
        return f"{next(change.explanation for change in changes if change.kind in ('repeated', 'moved'))} {_ASK}"
    # An upstream table may have more columns than what was made from it. Beside new ones, they may have been encoded.
    has_new, wanted = any(change.kind == "new" for change in changes), set(map(folded, reference.named))
    if gone := [
        change.columns[0]
        for change in changes
        if change.kind in ("blank", "retyped")
        or (change.kind == "absent" and (has_new or folded(change.columns[0]) in wanted))
    ]:
        return f"{listed(map(repr, gone))} can no longer be examined. Give `upstream` and `key`, or use `exclude`."
    if not any(len(one.distinct) > 1 and one.quantity.columns[0] in examined for one in search.features):
        return "No column could be examined."
    if search.detectable_fraction > (needed := max(MUST_SHOW, options.material_fraction)):
        before, now = search.start.sizes
        return f"{now:,} rows against {before:,} upstream are too few to show the loss of {needed:.0%}."
    return "The table differs in so many ways that the search was cut short." if search.cut_short else None


def _notes(
    known: Sequence[Known], sample: Marked, skipped: dict[str, str], entries: Sequence[Entry], absent: Sequence[str]
) -> Iterator[str]:
    for one in known:
        if not one.mask.any() or sample.keeps(one.mask) >= 1:
            yield f"The known region {Region(one.where)} has lost no rows. While it is listed, it is not watched."
    if absent and any(entry.rule.thinned for entry in entries):
        yield "A rule may stand in for one on a column that the table lacks. `key` can tell."
    if opaque := [name for name, why in skipped.items() if why == Scale.OPAQUE]:
        yield f"Only missing values were checked in {listed(map(repr, opaque))}, as identifiers or free text."


def _evidence(entries: Sequence[Entry], features: Sequence[Feature], start: Marked, rows: int) -> dict[str, Any]:
    """The size, the plots and the weights of a fail."""
    if not (failing := [entry for entry in entries if entry.fails]):
        return {}
    lost = np.sum([(entry.loss.rows_lost, *entry.loss.rows_lost_interval) for entry in entries], axis=0)
    fraction, low, high = (lost / (lost + rows)).tolist()
    proposal = max(failing, key=lambda entry: entry.loss.rows_lost).rule.proposal
    offset = can_be_offset([entry.loss for entry in failing])
    return {
        "lost_fraction": fraction,
        "lost_fraction_interval": (low, high),
        "profiles": profiles(proposal, start) if proposal else (),
        "retention": fit_retention(features, [entry.rule for entry in entries], start) if offset else None,
    }
