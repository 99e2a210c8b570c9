"""What is counted on every row of the table, where the fit saw only a sample."""

import dataclasses
from collections.abc import Iterable, Sequence

from selbias_checks.regions.boundary import Boundary, beyond
from selbias_checks.regions.parsing import has_date
from selbias_checks.results import RowCounts
from selbias_checks.selection.candidate import MOST_EXCEPTIONS
from selbias_checks.selection.finding import Finding
from selbias_checks.selection.known import Accepted
from selbias_checks.selection.result import SelectionResult
from selbias_checks.selection.survey import Survey
from selbias_checks.tables.filters import AllOf, Filter, IsFinite, IsNull, Not, OneOf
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
    accepted = [known for known in survey.accepted if known.rule not in gradual]
    filters = [AllOf((*_in_segment(survey, keys[f.group]), *_breaks(survey, _missing(f)))) for f in counted]
    filters += [AllOf(_breaks(survey, _broken(known))) for known in accepted]
    counts = survey.table.count(filters) if filters else []

    rows_beyond = dict(zip(map(id, counted), counts, strict=False))
    broken = {
        known.rule: f"The known boundary {known.rule} no longer holds: {count:,} of {result.rows.seen:,} rows break it."
        for known, count in zip(accepted, counts[len(counted) :], strict=True)
        if count > MOST_EXCEPTIONS * result.rows.seen
    }
    return dataclasses.replace(
        result,
        findings=tuple(dataclasses.replace(f, rows_beyond=rows_beyond.get(id(f))) for f in result.findings),
        notes=(*broken.values(), *result.notes),
    )


def _missing(finding: Finding) -> Filter:
    if finding.kind == "gap" and finding.region:
        return finding.region.filter()
    rule = Boundary.parse(finding.rule)
    return _forgiving(rule.coefficients, rule.intercept, finding.rule)


def _broken(known: Accepted) -> Filter:
    parts = filter(None, (known.part, known.otherwise))
    return AllOf(tuple(_forgiving(part.coefficients, part.intercept, known.rule) for part in parts))


def _forgiving(coefficients: dict[str, float], intercept: float, rule: str) -> Filter:
    """A row exactly on the line must not be lost to rounding in the sum."""
    dated = has_date(rule)
    return beyond(coefficients, intercept + (0 if dated else 1e-12 * abs(intercept)), dated=dated).filter()


def _breaks(survey: Survey, missing: Filter) -> tuple[Filter, ...]:
    return (missing, *_usable(survey, missing.columns))


def _usable(survey: Survey, names: Sequence[str]) -> Iterable[Filter]:
    for name in names:
        yield IsFinite(name) if survey.table.kinds[name] == "number" else Not(IsNull(name))
        if name in survey.placeholders:
            yield Not(OneOf(name, tuple(survey.placeholders[name])))


def _in_segment(survey: Survey, key: Key) -> Iterable[Filter]:
    for name, value in zip(survey.group_by, key, strict=True):
        yield IsNull(name) if value is None else OneOf(name, (value,))
