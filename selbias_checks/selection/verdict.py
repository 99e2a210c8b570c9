"""From the segments' reports to one verdict, with the error rate shared over detectors and segments."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from selbias_checks.results import RowCounts, Verdict
from selbias_checks.selection import explanations
from selbias_checks.selection.detectors import detectors_for
from selbias_checks.selection.doubt import Doubt
from selbias_checks.selection.findings import distinct, strength
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.selection.result import Finding, GroupResult, SelectionResult
from selbias_checks.selection.segment import SegmentReport

_MOST_FINDINGS = 40
_MOST_NOTES = 20
_MOST_GROUPS = 200
"""Caps on what is listed, strongest first, that keep a stored result small. The verdict uses everything."""


def conclude(
    reports: Sequence[SegmentReport], options: SelectionOptions, columns: Sequence[str], skipped: dict[str, str]
) -> SelectionResult:
    fitted = [report for report in reports if report.findings]
    tests = len(detectors_for(options.method)) * len(fitted)

    def significant(finding: Finding) -> bool:
        return finding.p_value * tests <= options.alpha

    def p_value(findings: Sequence[Finding]) -> float:
        return min([1.0, *(f.p_value * tests for f in findings if f.status != "known" and not f.doubt)])

    def counting(findings: Sequence[Finding]) -> list[Finding]:
        return [finding for finding in findings if finding.status == "counts" and significant(finding)]

    fitted.sort(key=lambda report: strength(report.findings[0]))
    findings = sorted((finding for report in fitted for finding in report.findings), key=strength)
    rows = RowCounts(*(sum(getattr(report.rows, part) for report in reports) for part in ("seen", "used", "dropped")))
    groups = [
        GroupResult(
            name=report.name,
            verdict="fail" if counting(report.findings) else "inconclusive" if report.unjudged else "pass",
            p_value=p_value(report.findings) if report.findings else None,
            rows=report.rows,
            boundaries=tuple(str(finding.boundary) for finding in counting(report.findings)),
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
    unsaid = (Doubt.TRACE, Doubt.BESIDE_A_CUT)
    notes = _notes([f for f in findings if f.status != "counts" and f.doubt not in unsaid and significant(f)])
    footprints = {rule: footprint for report in fitted for rule, footprint in report.footprints.items()}
    failing = distinct(counting(findings), footprints, _MOST_FINDINGS)
    verdict, reason = _decide(reports, failing, groups, options, p_value(findings))

    details: dict[str, Any] = {}
    if findings:
        best, first = fitted[0], fitted[0].findings[0]
        shown = [first, *sorted((f for f in findings if f is not first), key=lambda f: not significant(f))]
        details = {
            "p_value": p_value(findings),
            "confidence": first.confidence,
            "boundary": first.boundary,
            "affected_columns": best.affected,
            "lost_fraction": first.lost_fraction,
            "lost_fraction_interval": first.lost_fraction_interval,
            "noise_scale": first.noise_scale,
            "population": best.population,
            "picture": best.picture,
            "findings": tuple(
                finding if significant(finding) else _dismiss(finding) for finding in shown[:_MOST_FINDINGS]
            ),
        }
    return SelectionResult(
        verdict=verdict,
        reason=reason,
        options=options.to_dict(),
        rows=rows,
        boundaries=tuple(finding.boundary for finding in failing),
        notes=(*_shorten(notes, _MOST_NOTES), *_coverage_notes(rows, groups)),
        groups=tuple(groups[:_MOST_GROUPS]),
        columns=tuple(name for name in columns if name not in set_aside),
        skipped_columns=skipped | set_aside,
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
        reason = _in_group(first.group, first.explanation).removesuffix(".")
        if failing:
            return "fail", f"{reason} (also failing: {'; '.join(_shorten(failing, 5))})."
        return (
            "fail",
            f"{reason} (and {others} more {'boundary' if others == 1 else 'boundaries'})." if others else f"{reason}.",
        )
    if not sum(report.rows.seen for report in reports):
        return "inconclusive", "The table is empty."
    if not groups and reports[0].unjudged:
        return "inconclusive", f"The table cannot be judged: {reports[0].unjudged}."
    judged = sum(report.rows.seen for report in reports if not report.unjudged)
    if judged < sum(report.rows.seen for report in reports) / 2:
        return "inconclusive", "Most rows are in segments that are too small or too uniform to judge."
    if sum(report.rows.dropped for report in reports) > sum(report.rows.seen for report in reports) / 2:
        return "inconclusive", "Most rows have a null in the chosen columns. Leave out the columns that are sparse."
    if p_value <= options.alpha:
        return "pass", f"No boundary loses as much as min_lost_fraction={options.min_lost_fraction:g} of the rows."
    new = "new " if options.known_boundaries else ""
    where = f" in {sum(group.verdict == 'pass' for group in groups)} of {len(groups)} segments" if groups else ""
    return "pass", f"No {new}linear boundary with missing rows behind it was found{where}."


def _dismiss(finding: Finding) -> Finding:
    return dataclasses.replace(
        finding, status="insignificant", explanation=explanations.insignificant(str(finding.boundary))
    )


def _notes(findings: Sequence[Finding]) -> list[str]:
    """Each explanation once, with the segments that it holds for."""
    segments: dict[str, list[str]] = {}
    for finding in findings:
        segments.setdefault(finding.explanation, []).extend([finding.group] if finding.group else [])
    return [_in_group("; ".join(_shorten(sorted(names), 3)) or None, text) for text, names in segments.items()]


def _coverage_notes(rows: RowCounts, groups: Sequence[GroupResult]) -> list[str]:
    notes = []
    if rows.dropped:
        notes.append(
            f"{rows.dropped:,} of {rows.seen:,} rows were left out, for a null or infinity in the chosen columns."
        )
    if unjudged := [group.name for group in groups if group.verdict == "inconclusive"]:
        notes.append(f"Too small or too uniform to judge: {'; '.join(_shorten(unjudged, _MOST_NOTES))}.")
    if len(groups) > _MOST_GROUPS:
        notes.append(f"Only {_MOST_GROUPS} of {len(groups)} segments are listed, failing ones first.")
    return notes


def _in_group(group: str | None, sentence: str) -> str:
    return sentence if group is None else f"In {group}: {sentence}"


def _shorten(items: Sequence[str], most: int) -> list[str]:
    return [*items[:most], f"and {len(items) - most} more"] if len(items) > most else list(items)
