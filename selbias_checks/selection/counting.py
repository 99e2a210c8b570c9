"""What is counted on every row of the table, where the fit saw only a sample."""

import dataclasses
import datetime
from collections.abc import Iterable, Sequence

from selbias_checks.regions.grammar import parse
from selbias_checks.results import RowCounts
from selbias_checks.selection.findings.rounding import ROUNDING
from selbias_checks.selection.numerics.sharpness import MOST_EXCEPTIONS
from selbias_checks.selection.result import SelectionResult
from selbias_checks.selection.survey import Survey
from selbias_checks.tables.filters import (
    AllOf,
    Compare,
    Filter,
    IsFinite,
    IsNull,
    Leaf,
    Not,
    OneOf,
    leaves,
    negated,
    rewritten,
)
from selbias_checks.tables.groups import Key


def with_exact_rows(survey: Survey) -> Survey:
    """With the rows that each sampled segment's fit left out counted, and not estimated."""
    sampled = [report for report in survey.reports if report.sampled and report.together]
    sets = list(dict.fromkeys(report.together for report in sampled))
    filters = [AllOf(tuple(_usable(survey, names))) for names in sets]
    totals = survey.table.totals(filters, survey.group_by) if filters else {}
    usable = {report.name: int(totals[report.key][sets.index(report.together)]) for report in sampled}
    reports = [
        dataclasses.replace(r, rows=RowCounts(r.rows.seen, r.rows.used, r.rows.seen - usable[r.name]))
        if r.name in usable
        else r
        for r in survey.reports
    ]
    return dataclasses.replace(survey, reports=reports)


def with_rows_beyond(result: SelectionResult, survey: Survey) -> SelectionResult:
    """With the rows that break each rule that matters, and a note on each accepted rule that many break."""
    keys = {report.name: report.key for report in survey.reports}
    counted = [f for i, f in enumerate(result.findings) if i == 0 or f.status in ("counts", "known")]
    gradual = {f.accepted_as for f in result.findings if f.kind in ("noisy_cut", "asymmetry")}
    accepted = {rule: where for rule, where in survey.rules.items() if rule not in gradual}
    filters = [AllOf((*_in_segment(survey, keys[f.group]), *_breaks(survey, parse(f.rule)))) for f in counted]
    filters += [AllOf(_breaks(survey, where)) for where in accepted.values()]
    counts = survey.table.count(filters) if filters else []

    rows_beyond = dict(zip(map(id, counted), counts, strict=False))
    broken = {
        rule: f"The known boundary {rule} no longer holds: {count:,} of {result.rows.seen:,} rows break it."
        for rule, count in zip(accepted, counts[len(counted) :], strict=True)
        if count > MOST_EXCEPTIONS * result.rows.seen
    }
    return dataclasses.replace(
        result,
        findings=tuple(dataclasses.replace(f, rows_beyond=rows_beyond.get(id(f))) for f in result.findings),
        notes=(*broken.values(), *result.notes),
    )


def _breaks(survey: Survey, kept: Filter) -> tuple[Filter, ...]:
    compared = [leaf for leaf in leaves(kept) if isinstance(leaf, Compare)]
    names = [name for leaf in compared for name in leaf.operands if isinstance(name, str)]
    return (negated(rewritten(kept, _forgiving)), *_usable(survey, names))


def _forgiving(leaf: Leaf) -> Filter:
    """A row exactly on the line must not be lost to rounding in the sum."""
    if not isinstance(leaf, Compare) or leaf.relation not in ("<=", ">=") or isinstance(leaf.limit, datetime.datetime):
        return leaf
    outwards = 1 if leaf.relation == "<=" else -1
    return dataclasses.replace(leaf, limit=leaf.limit + outwards * ROUNDING * abs(leaf.limit))


def _usable(survey: Survey, names: Sequence[str]) -> Iterable[Filter]:
    for name in names:
        yield IsFinite(name) if survey.table.kinds[name] == "number" else Not(IsNull(name))
        if name in survey.placeholders:
            yield Not(OneOf(name, tuple(survey.placeholders[name])))


def _in_segment(survey: Survey, key: Key) -> Iterable[Filter]:
    for name, value in zip(survey.group_by, key, strict=True):
        yield IsNull(name) if value is None else OneOf(name, (value,))
