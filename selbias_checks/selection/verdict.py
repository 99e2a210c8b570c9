"""From the segments' reports to one verdict, with the error rate shared over detectors and segments."""

import dataclasses
from collections.abc import Sequence

from selbias_checks.results import Verdict
from selbias_checks.selection.detectors import detectors_for
from selbias_checks.selection.findings.finding import Finding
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
    tests = len(detectors_for(options.method)) * len(survey.fitted)
    findings = _tested(survey.findings, tests, options.alpha)
    failing = survey.distinct(_counting(findings), _MOST_FINDINGS)
    groups = _groups(survey.reports, tests, options.alpha)
    p_value = _p_value(findings, tests)
    verdict, reason = _failure(failing, groups) if failing else _without_a_failure(survey, groups, p_value, options)
    result = SelectionResult(
        verdict=verdict,
        reason=reason,
        options=options.to_dict(),
        rows=survey.rows,
        p_value=p_value if survey.fitted else None,
        boundaries=tuple(finding.boundary for finding in failing if finding.kind != "gap"),
        regions=tuple(finding.region for finding in failing if finding.region),
        notes=(
            *finding_notes(findings),
            *placeholder_notes(survey.placeholders),
            *coverage_notes(survey.rows, _fitted_apart(survey, options), groups, _MOST_GROUPS),
        ),
        groups=tuple(groups[:_MOST_GROUPS]),
        columns=survey.examined,
        skipped_columns=survey.skipped | survey.set_aside,
    )
    return _with_findings(result, findings, survey) if findings else result


def _tested(findings: Sequence[Finding], tests: int, alpha: float) -> list[Finding]:
    """With each dismissed that is not significant among so many tests."""
    return [finding if finding.p_value * tests <= alpha else dismissed(finding) for finding in findings]


def _counting(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.status == "counts"]


def _p_value(findings: Sequence[Finding], tests: int) -> float:
    """The smallest that is neither accepted nor explained away, with Bonferroni's correction."""
    return min([1.0, *(f.p_value * tests for f in findings if not f.accepted_as and not f.doubt)])


def _groups(reports: Sequence[SegmentReport], tests: int, alpha: float) -> list[GroupResult]:
    """Each segment's own verdict, failing ones first. There are none without `group_by`."""
    groups = []
    for report in reports:
        if report.name is not None:
            rules = tuple(finding.rule for finding in _counting(_tested(report.findings, tests, alpha)))
            verdict: Verdict = "fail" if rules else "inconclusive" if report.unjudged else "pass"
            p_value = _p_value(report.findings, tests) if report.rows.used else None
            groups.append(
                GroupResult(name=report.name, verdict=verdict, p_value=p_value, rows=report.rows, boundaries=rules)
            )
    return sorted(groups, key=lambda group: (("fail", "inconclusive", "pass").index(group.verdict), group.name))


def _failure(failing: Sequence[Finding], groups: Sequence[GroupResult]) -> tuple[Verdict, str]:
    first, *others = failing
    more = f" (and {counted(len(others), 'more boundary', 'more boundaries')})" if others else ""
    if elsewhere := [group.name for group in groups if group.verdict == "fail" and group.name != first.group]:
        more = f" (also failing: {listed(elsewhere, separator='; ')})"
    return "fail", f"{in_group(first.group, first.explanation).removesuffix('.')}{more}."


def _without_a_failure(
    survey: Survey, groups: Sequence[GroupResult], p_value: float, options: SelectionOptions
) -> tuple[Verdict, str]:
    if not survey.rows.seen:
        return "inconclusive", "The table is empty."
    if not survey.columns:
        return "inconclusive", "The table has no numeric column to examine."
    if not groups and (why := survey.reports[0].unjudged):
        return "inconclusive", f"The table cannot be judged: {why}."
    if sum(report.rows.seen for report in survey.reports if report.unjudged) > survey.rows.seen / 2:
        return "inconclusive", "Most rows are in segments that are too small or too uniform to judge."
    if p_value <= options.alpha:
        return "pass", f"No boundary loses as much as min_lost_fraction={options.min_lost_fraction:g} of the rows."
    new = "new " if options.known_boundaries else ""
    where = f" in {sum(group.verdict == 'pass' for group in groups)} of {len(groups)} segments" if groups else ""
    sought = "gap" if options.method == "gap" else "linear boundary with missing rows behind it"
    return "pass", f"No {new}{sought} was found{where}."


def _fitted_apart(survey: Survey, options: SelectionOptions) -> list[str]:
    """The columns that were in no joint fit. Dates never are, which matters only where nothing else examines them."""
    together = {name for report in survey.fitted for name in report.together}
    if not all(detector.fits_one_model for detector in detectors_for(options.method)):
        together |= {name for name in survey.columns if survey.table.kinds[name] == "date"}
    return [name for name in survey.examined if survey.fitted and name not in together]


def _with_findings(result: SelectionResult, findings: Sequence[Finding], survey: Survey) -> SelectionResult:
    """With the strongest finding in detail, then the significant ones, then the rest."""
    first, *others = findings
    others.sort(key=lambda finding: finding.status == "insignificant")
    segment = next(report for report in survey.fitted if report.name == first.group)
    return dataclasses.replace(
        result,
        findings=(first, *others)[:_MOST_FINDINGS],
        confidence=first.confidence,
        boundary=None if first.kind == "gap" else first.boundary,
        affected_columns=segment.affected,
        lost_fraction=first.lost_fraction,
        lost_fraction_interval=first.lost_fraction_interval,
        noise_scale=first.noise_scale,
        population=segment.population,
        picture=segment.picture,
    )
