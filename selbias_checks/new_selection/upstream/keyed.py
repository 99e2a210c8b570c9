"""A table against its source, by key: mark each upstream row as kept or lost, and explain the lost ones."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from selbias_checks.errors import InputError
from selbias_checks.new_selection.kept import Group, KeyCounts
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import BaselineResult, BaselineSummary
from selbias_checks.new_selection.search.profiles import profiles
from selbias_checks.new_selection.upstream.account import Entry
from selbias_checks.new_selection.upstream.findings import Findings, find
from selbias_checks.new_selection.upstream.keys import checked_matches, key_changes, key_notes
from selbias_checks.new_selection.upstream.marked import Known, Rule
from selbias_checks.new_selection.upstream.rates import FOUR_FIFTHS
from selbias_checks.new_selection.upstream.retention import can_be_offset, fit_marks
from selbias_checks.new_selection.upstream.sample import MarkedSample, Request, draw_sample
from selbias_checks.new_selection.upstream.verdict import MUST_SHOW, conclude, too_much_dropped
from selbias_checks.options import suggestion
from selbias_checks.regions.base import resolved
from selbias_checks.regions.known import split_rate
from selbias_checks.regions.reading import parse_region
from selbias_checks.results import Progress, RowCounts
from selbias_checks.tables import filters as f
from selbias_checks.tables.base import Table
from selbias_checks.tables.frames.marks import FrameMarks
from selbias_checks.tables.groups import nested_values
from selbias_checks.tables.key_marks import about, mark
from selbias_checks.tables.marks import Marks, Matches
from selbias_checks.wording import counted, listed, rough_percent


def compare_by_key(table: Table, upstream: Table, options: BaselineOptions, announce: Progress) -> BaselineResult:
    request = _request(table, upstream, options)
    announce("Matching the keys")
    marks = mark(upstream, table, options.key_names)
    matches = checked_matches(marks, {name: upstream.kinds[name] for name in request.key})
    fraction = matches.lost / max(matches.upstream, 1)
    keys = KeyCounts(
        upstream=matches.upstream,
        lost=matches.lost,
        added=matches.added,
        repeated=matches.repeated,
        repeated_upstream=matches.repeated_upstream,
        partly_null=matches.partly_null,
        unexplained=0,
        dialect=upstream.dialect,
        table_name=upstream.table_name,
    )
    result = functools.partial(
        conclude,
        table,
        options,
        changes=key_changes(matches, tuple(options.key)),
        notes=key_notes(matches),
        rows=RowCounts(matches.table, 0, 0),
        baseline=BaselineSummary(
            digest="", drift=False, batches=(upstream.source or "upstream",), rows=(matches.upstream,)
        ),
        keys=keys,
        lost_fraction=fraction,
        lost_fraction_interval=(fraction, fraction),
        skipped_columns=(excluded := dict.fromkeys(request.excluded, "excluded")),
    )
    if not matches.lost:
        doubt = None if matches.upstream else "The upstream table has no rows."
        return result(doubt=doubt, passing=f"The table has every one of the {matches.upstream:,} upstream rows.")

    announce("Searching for the rules that hold the lost rows")
    with about("upstream table"):
        sample = draw_sample(marks, matches, upstream, request, options)
        found = find(sample, marks, upstream, options)
    skipped = sample.values.skipped
    examined = tuple(name for name in upstream.kinds if name not in {*request.key, *excluded, *skipped})
    would_show = min(
        max(MUST_SHOW, options.material_fraction), max(found.even_loss, found.unexplained / matches.upstream)
    )
    is_even = bool(examined) and not found.search.cut_short and found.search.could_show(would_show)
    doubt = None
    if not is_even and found.unexplained >= max(options.material_fraction * matches.upstream, 1):
        doubt = f"{_dropped(matches)}. {_why_unsure(found, examined)}"
    return result(
        entries=found.entries,
        faults=list(_faults(found, matches, options)),
        doubt=doubt,
        passing=_passing(found, matches, is_even, sample),
        notes=[*key_notes(matches), *_notes(found, sample, matches, options)],
        rows=RowCounts(matches.table, len(sample.watched.rows), 0),
        keys=replace(keys, accepted=found.accepted, unexplained=found.unexplained, even_loss=found.even_loss),
        groups=found.groups,
        p_value=found.search.p_value if sample.watched.sizes.all() else None,
        columns=examined,
        skipped_columns=skipped | excluded,
        **_evidence(found.entries, sample, marks),
    )


def _request(table: Table, upstream: Table, options: BaselineOptions) -> Request:
    """A name in `exclude` that only the table has is never examined anyway."""
    for name in options.exclude:
        if name.casefold() not in map(str.casefold, [*upstream.kinds, *table.kinds]):
            raise InputError(f"`exclude` names {name!r}, which is in neither table.{suggestion(name, upstream.kinds)}")
    with about("upstream table"):
        known = [(parse_region(rule).filter(), rate) for rule, rate in map(split_rate, options.known_regions)]
        return Request(
            key=[upstream.resolve(name) for name in options.key_names.values()],
            excluded=[name for name in upstream.kinds if name.casefold() in map(str.casefold, options.exclude)],
            split_by=[_plain_column(name, upstream) for name in options.split_by],
            group_by=[_column_or_field(name, upstream) for name in options.group_by],
            known=[(resolved(where, upstream), rate) for where, rate in known],
        )


def _plain_column(name: str, upstream: Table) -> str:
    if upstream.kinds[column := upstream.resolve(name)] == "other":
        raise nested_values(column)
    return column


def _column_or_field(name: str, upstream: Table) -> Any:
    column, *path = name.split(".")
    (value,) = resolved(f.IsNull(f.Field(column, tuple(path))), upstream).operands
    return _plain_column(value, upstream) if isinstance(value, str) else value


def _faults(found: Findings, matches: Matches, options: BaselineOptions) -> Iterator[str]:
    if found.even_loss == 1:
        yield f"Every upstream row{' that no rule holds' if found.unexplained < matches.upstream else ''} was dropped."
    elif found.over_limit:
        yield too_much_dropped(found.even_loss, options)
    if hit := [group for group in found.groups if group.gates and group.hit]:
        more = f", and {counted(len(hit) - 1, 'more group has', 'more groups have')} too" if hit[1:] else ""
        yield f"{_kept(hit[0], matches)} That is under four fifths{more}."


def _why_unsure(found: Findings, examined: Sequence[str]) -> str:
    if not examined:
        return "There is no column besides the key that could say which rows."
    if found.search.cut_short:
        return "The search stopped at its limit of rules. Accept those in the notes to see any others."
    return "The tables are too small to tell a filter from a random split."


def _passing(found: Findings, matches: Matches, is_even: bool, sample: MarkedSample) -> str:
    split = f"a split by {listed(sample.request.split_by)}" if sample.request.split_by else "a random split"
    parts = {
        "in accepted regions": found.accepted,
        "by rules too small to count": sum(entry.loss.rows_lost for entry in found.entries),
        f"evenly, as by {split}" if is_even else "unexplained": found.unexplained,
    }
    said = listed(f"{'all' if rows == matches.lost else f'{rows:,}'} {how}" for how, rows in parts.items() if rows)
    unexamined = f" {listed(map(repr, sample.values.skipped))} could not be examined." if sample.values.skipped else ""
    hardest = "".join(f" {_kept(group, matches)}" for group in found.groups[:1] if group.hit)
    return f"{_dropped(matches)}: {said}.{unexamined}{hardest}"


def _dropped(matches: Matches) -> str:
    share = rough_percent(matches.lost / matches.upstream)
    return f"{share} of the upstream table was dropped ({matches.lost:,} of {counted(matches.upstream, 'row')})"


def _kept(group: Group, matches: Matches) -> str:
    overall = rough_percent(matches.kept / matches.upstream)
    return f"Of the rows with {group.name}, {rough_percent(group.kept_share)} were kept, against {overall} of all."


def _notes(found: Findings, sample: MarkedSample, matches: Matches, options: BaselineOptions) -> Iterator[str]:
    for rule, one, inside in zip(options.known_regions, sample.known, found.cells.of_known, strict=True):
        if not found.cells.patterns.count(inside)[0]:
            unwatched = "" if one.rate else " While it is listed, it is not watched."
            yield f"The known region {rule} has lost no rows.{unwatched}"
    for group in found.groups:
        if group.gates and not group.hit and group.kept_share < FOUR_FIFTHS * matches.kept / matches.upstream:
            yield f"{_kept(group, matches)} With {counted(group.rows, 'row')}, that may be chance."
            break
    for name, why in sample.values.skipped.items():
        yield f"Only the nulls of {name!r} were examined: it {why}."


def _evidence(entries: Sequence[Entry], sample: MarkedSample, marks: Marks) -> dict[str, Any]:
    """The plots and the weights of a fail."""
    failing = sorted((entry for entry in entries if entry.fails), key=lambda entry: -entry.loss.rows_lost)
    if not failing:
        return {}
    proposal, retention = failing[0].rule.proposal, None
    if can_be_offset([entry.loss for entry in failing]):
        rules: list[Rule | Known] = [
            *(entry.rule for entry in entries if entry.loss.region),
            *(one for one in sample.known if one.rate),
        ]
        retention = fit_marks(sample.values.features, rules, sample.watched)
    if retention and isinstance(marks, FrameMarks):
        retention = replace(retention, by_key=marks.keyed(retention.chances))
    return {"profiles": profiles(proposal, sample.against_upstream()) if proposal else (), "retention": retention}
