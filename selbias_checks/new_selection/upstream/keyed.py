"""A table against its source, by key: mark each upstream row as kept or lost, and explain the lost ones."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from selbias_checks.errors import InputError
from selbias_checks.new_selection.kept import KeyCounts, Retention
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import BaselineResult, BaselineSummary, Change
from selbias_checks.new_selection.search.profiles import profiles
from selbias_checks.new_selection.upstream.account import Account, Entry, settle
from selbias_checks.new_selection.upstream.keys import checked_matches
from selbias_checks.new_selection.upstream.retention import TOO_FEW_LEFT, fit_marks
from selbias_checks.new_selection.upstream.sample import MarkedSample, draw_sample
from selbias_checks.options import suggestion
from selbias_checks.regions.base import resolved
from selbias_checks.regions.reading import parse_region
from selbias_checks.results import Progress, RowCounts, Verdict
from selbias_checks.tables import filters as f
from selbias_checks.tables.base import Table
from selbias_checks.tables.frames.marks import FrameMarks
from selbias_checks.tables.key_marks import mark
from selbias_checks.tables.marks import Marks, Matches
from selbias_checks.wording import counted, rough_percent

_MUST_SHOW = 0.1
"""A pass means little unless a filter that took a tenth of the rows, or all the lost ones, would have shown."""


def compare_by_key(
    table: Table, upstream: Table, options: BaselineOptions, progress: Progress | None
) -> BaselineResult:
    announce = progress or (lambda step: None)
    excluded = _excluded(options.exclude, table, upstream)
    known = [resolved(parse_region(rule).filter(), upstream) for rule in options.known_regions]

    announce("Matching the keys")
    marks = mark(upstream, table, options.key)
    matches = checked_matches(marks, options.key)
    in_play, notes = _outside_known(marks, matches, known, options.known_regions)
    changes = _changes(matches, options.key)
    fields: dict[str, Any] = {}
    used, unexplained = 0, int(in_play[0])
    if in_play.all():
        announce("Searching for the rules that hold the lost rows")
        where = f.Not(f.any_of(*known)) if known else None
        sample = draw_sample(marks, upstream, excluded, in_play, where, options)
        announce("Counting the rows of each rule")
        account = settle(sample, marks, matches, known, options)
        verdict, reason = _decide(account, sample, matches, options)
        fields, used, unexplained = _findings(account, sample, marks, verdict), len(sample.frame), account.unexplained
        notes += _small_losses(account.entries) if verdict != "fail" else []
        notes += [f"Only the nulls of {name!r} were examined: it {why}." for name, why in sample.values.skipped.items()]
    else:
        verdict, reason = _decide_by_counts(matches, unexplained)
    fields["skipped_columns"] = fields.get("skipped_columns", {}) | dict.fromkeys(excluded, "excluded")
    fraction = matches.lost / max(matches.upstream, 1)
    return BaselineResult(
        verdict=verdict,
        reason=reason,
        options=options.to_dict(),
        rows=RowCounts(matches.table, used, 0),
        baseline=BaselineSummary(
            digest="", drift=False, batches=(upstream.source or "upstream",), rows=(matches.upstream,)
        ),
        table_name=table.table_name or table.source,
        dialect=table.dialect,
        keys=KeyCounts(
            upstream=matches.upstream,
            lost=matches.lost,
            added=matches.added,
            repeated=matches.repeated,
            accepted=matches.lost - int(in_play[0]),
            unexplained=unexplained,
            dialect=upstream.dialect,
            table_name=upstream.table_name,
        ),
        lost_fraction=fraction,
        lost_fraction_interval=(fraction, fraction),
        changes=changes,
        notes=(*(change.explanation for change in changes), *notes),
        **fields,
    )


def _excluded(names: Sequence[str], table: Table, upstream: Table) -> list[str]:
    """The upstream table's columns among these. One that only the other table has is never examined anyway."""
    for name in names:
        if name.casefold() not in map(str.casefold, [*upstream.kinds, *table.kinds]):
            raise InputError(f"`exclude` names {name!r}, which is no column.{suggestion(name, upstream.kinds)}")
    return [name for name in upstream.kinds if name.casefold() in map(str.casefold, names)]


def _outside_known(
    marks: Marks, matches: Matches, known: Sequence[f.Filter], rules: Sequence[str]
) -> tuple[Any, list[str]]:
    """The lost and the kept rows outside the known regions, and a note on each such region that has lost nothing."""
    if not known or not matches.upstream:
        return np.array([matches.lost, matches.kept]), []
    patterns = marks.patterns(known)
    idle = [rule for rule, inside in zip(rules, patterns.meets, strict=True) if not patterns.count(inside)[0]]
    notes = [f"The known region {rule} has lost no rows. While it is listed, it is not watched." for rule in idle]
    return patterns.count(~np.logical_or.reduce(patterns.meets)), notes


def _changes(matches: Matches, key: Sequence[str]) -> tuple[Change, ...]:
    changes = []
    if matches.added:
        sentence = f"The table has {counted(matches.added, 'row')} whose key is null or not upstream."
        changes.append(Change("added", tuple(key), sentence))
    if matches.repeated:
        rows = counted(matches.repeated, "row")
        sentence = f"The table repeats keys in {rows}, as after oversampling or a join that fans out."
        changes.append(Change("repeated", tuple(key), sentence))
    return tuple(changes)


def _decide_by_counts(matches: Matches, lost: int) -> tuple[Verdict, str]:
    """Where no row, or every row, outside the known regions was `lost`."""
    if not matches.upstream:
        return "inconclusive", "The upstream table has no rows."
    if not matches.lost:
        return "pass", f"The table has every one of the {matches.upstream:,} upstream rows."
    if not lost:
        return "pass", f"{_dropped(matches)}, all of them in known regions."
    return "fail", f"Every upstream row{' outside the known regions' * (lost < matches.upstream)} was dropped."


def _decide(account: Account, sample: MarkedSample, matches: Matches, options: BaselineOptions) -> tuple[Verdict, str]:
    if failing := [entry for entry in account.entries if entry.fails]:
        loss, more = failing[0].loss, len(account.entries) - 1
        lost, kept = failing[0].rows.tolist()
        how_many = f"All {counted(lost, 'row')}" if not kept else f"{lost:,} of the {counted(lost + kept, 'row')}"
        usual = f", against {rough_percent(account.usual_loss)} of the others" * (kept > 0)
        others = f" {counted(more, 'more rule holds', 'more rules hold')} lost rows." * (more > 0)
        return "fail", f"{how_many} with {loss.name} were dropped{usual}.{others}"
    if account.unexplained < options.material_fraction * matches.upstream:
        return "pass", f"{_dropped(matches)}, and no rule holds enough of them to count."
    if not sample.examined:
        return "inconclusive", f"{_dropped(matches)}, and it has no column besides the key that could say which."
    needed = min(max(_MUST_SHOW, options.material_fraction), account.unexplained / matches.upstream)
    if sample.log_p_value_of_filter(needed) > math.log(options.alpha):
        return "inconclusive", f"{_dropped(matches)}. The tables are too small to tell a filter from a random split."
    unexamined = ", ".join(map(repr, sample.values.skipped))
    but = f", but {unexamined} could not be examined" * bool(unexamined)
    return "pass", f"{_dropped(matches)}, as evenly as by a random split{but}."


def _dropped(matches: Matches) -> str:
    share = rough_percent(matches.lost / matches.upstream)
    return f"{share} of the upstream table was dropped ({matches.lost:,} of {counted(matches.upstream, 'row')})"


def _small_losses(entries: Sequence[Entry]) -> list[str]:
    return [
        f"Rows with {loss.name} were dropped ({loss.rows_lost:,} of {loss.rows_expected:,}), but "
        "too few to count under `min_lost_fraction`."
        for loss in (entry.loss for entry in entries)
    ]


def _findings(account: Account, sample: MarkedSample, marks: Marks, verdict: Verdict) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "p_value": account.p_value,
        "columns": sample.examined,
        "skipped_columns": sample.values.skipped,
    }
    if verdict != "fail":
        return fields
    losses = tuple(entry.loss for entry in account.entries)
    plotted = next((entry.proposal for entry in account.entries if entry.fails), account.entries[0].proposal)
    return fields | {
        "confidence": 1 - account.p_value,
        "losses": losses,
        "regions": tuple(loss.region for loss in losses if loss.region),
        "profiles": profiles(plotted, sample.against_upstream()),
        "retention": _retention(account, sample, marks),
    }


def _retention(account: Account, sample: MarkedSample, marks: Marks) -> Retention | None:
    for loss in (entry.loss for entry in account.entries if entry.fails):
        if not loss.region or loss.observed_share <= TOO_FEW_LEFT * loss.expected_share:
            return None
    regions = [entry.proposal for entry in account.entries if entry.loss.region]
    retention = fit_marks(sample.values.features, regions, sample.contrast, sample.contrast.weights)
    if retention and isinstance(marks, FrameMarks):
        return replace(retention, by_key=marks.keyed(retention.chances))
    return retention
