"""From the segments' reports to one verdict, with the error rate shared over detectors and segments."""

from collections.abc import Sequence
from typing import Any

from selbias_checks.results import RowCounts, Verdict
from selbias_checks.selection.detectors import detectors_for
from selbias_checks.selection.findings.finding import Finding, strength
from selbias_checks.selection.findings.repeats import distinct
from selbias_checks.selection.findings.status import dismissed
from selbias_checks.selection.notes import coverage_notes, finding_notes, in_group, placeholder_notes
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.selection.result import GroupResult, SelectionResult
from selbias_checks.selection.segment import SegmentReport
from selbias_checks.selection.survey import Survey
from selbias_checks.wording import counted, listed

_MOST_FINDINGS = 40
_MOST_GROUPS = 200
"""Caps on what is listed, strongest first, that keep a stored result small. The verdict uses everything."""


def conclude(survey: Survey, options: SelectionOptions) -> SelectionResult:
    reports = survey.reports
    fitted = [report for report in reports if report.rows.used]
    detectors = detectors_for(options.method)
    tests, only_together = len(detectors) * len(fitted), all(detector.fits_one_model for detector in detectors)

    def significant(finding: Finding) -> bool:
        return finding.p_value * tests <= options.alpha

    def p_value(findings: Sequence[Finding]) -> float:
        return min([1.0, *(f.p_value * tests for f in findings if f.status != "known" and not f.doubt)])

    def counting(findings: Sequence[Finding]) -> list[Finding]:
        return [finding for finding in findings if finding.status == "counts" and significant(finding)]

    findings = sorted((finding for report in fitted for finding in report.findings), key=strength)
    rows = RowCounts(*(sum(getattr(report.rows, part) for report in reports) for part in ("seen", "used", "dropped")))
    groups = [
        GroupResult(
            name=report.name,
            verdict="fail" if counting(report.findings) else "inconclusive" if report.unjudged else "pass",
            p_value=p_value(report.findings) if report.rows.used else None,
            rows=report.rows,
            boundaries=tuple(finding.rule for finding in counting(report.findings)),
        )
        for report in reports
        if report.name is not None
    ]
    groups.sort(key=lambda group: (("fail", "inconclusive", "pass").index(group.verdict), group.name))
    set_aside = {
        name: why
        for name, why in (fitted[0].set_aside if fitted else reports[0].set_aside if reports else {}).items()
        if all(name in report.set_aside for report in fitted)
    }
    columns = tuple(name for name in survey.columns if name not in set_aside)
    together = {name for report in fitted for name in report.together}
    # Dates are never fitted with other columns, which is worth saying only where nothing else examines them.
    unsaid = together | {name for name in columns if survey.table.kinds[name] == "date" and not only_together}
    apart = [name for name in columns if fitted and name not in unsaid]
    footprints = {rule: footprint for report in fitted for rule, footprint in report.footprints.items()}
    failing = distinct(counting(findings), footprints, _MOST_FINDINGS)
    verdict, reason = _decide(reports, failing, groups, options, p_value(findings))

    details: dict[str, Any] = {"p_value": p_value(findings)} if fitted else {}
    if findings:
        first = findings[0]
        best = next(report for report in fitted if report.name == first.group)
        shown = [first, *sorted((f for f in findings if f is not first), key=lambda f: not significant(f))]
        details |= {
            "confidence": first.confidence,
            "boundary": None if first.kind == "gap" else first.boundary,
            "affected_columns": best.affected,
            "lost_fraction": first.lost_fraction,
            "lost_fraction_interval": first.lost_fraction_interval,
            "noise_scale": first.noise_scale,
            "population": best.population,
            "picture": best.picture,
            "findings": tuple(
                finding if significant(finding) else dismissed(finding) for finding in shown[:_MOST_FINDINGS]
            ),
        }
    return SelectionResult(
        verdict=verdict,
        reason=reason,
        options=options.to_dict(),
        rows=rows,
        boundaries=tuple(finding.boundary for finding in failing if finding.kind != "gap"),
        regions=tuple(finding.region for finding in failing if finding.region),
        notes=(
            *finding_notes([finding for finding in findings if significant(finding)]),
            *placeholder_notes(survey.placeholders),
            *coverage_notes(rows, apart, groups, _MOST_GROUPS),
        ),
        groups=tuple(groups[:_MOST_GROUPS]),
        columns=columns,
        skipped_columns=survey.skipped | set_aside,
        **details,
    )


def _decide(
    reports: Sequence[SegmentReport],
    counting: Sequence[Finding],
    groups: Sequence[GroupResult],
    options: SelectionOptions,
    p_value: float,
) -> tuple[Verdict, str]:
    if counting:
        first, others = counting[0], len(counting) - 1
        failing = [group.name for group in groups if group.verdict == "fail" and group.name != first.group]
        reason = in_group(first.group, first.explanation).removesuffix(".")
        if failing:
            return "fail", f"{reason} (also failing: {listed(failing, separator='; ')})."
        if others:
            return "fail", f"{reason} (and {counted(others, 'more boundary', 'more boundaries')})."
        return "fail", f"{reason}."
    if not sum(report.rows.seen for report in reports):
        return "inconclusive", "The table is empty."
    if not groups and reports[0].unjudged:
        return "inconclusive", f"The table cannot be judged: {reports[0].unjudged}."
    judged = sum(report.rows.seen for report in reports if not report.unjudged)
    if judged < sum(report.rows.seen for report in reports) / 2:
        return "inconclusive", "Most rows are in segments that are too small or too uniform to judge."
    if p_value <= options.alpha:
        return "pass", f"No boundary loses as much as min_lost_fraction={options.min_lost_fraction:g} of the rows."
    new = "new " if options.known_boundaries else ""
    where = f" in {sum(group.verdict == 'pass' for group in groups)} of {len(groups)} segments" if groups else ""
    sought = "gap" if options.method == "gap" else "linear boundary with missing rows behind it"
    return "pass", f"No {new}{sought} was found{where}."
