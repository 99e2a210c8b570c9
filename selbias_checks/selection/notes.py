"""The sentences that go with a verdict: few, and the ones most worth reading first."""

from collections.abc import Mapping, Sequence

from selbias_checks.regions.writing import literal
from selbias_checks.results import RowCounts
from selbias_checks.selection.findings.finding import HARMLESS, Doubt, Finding
from selbias_checks.selection.result import GroupResult
from selbias_checks.wording import listed

_MOST_NOTES = 6
"""What fits on a screen beside the verdict."""
_MOST_COLUMNS = 3
"""Evidence on more columns that does not count is a misfit of the model, and no rule that anyone could check."""


def finding_notes(findings: Sequence[Finding]) -> list[str]:
    """Of significant findings that do not count: near misses, other doubts, accepted rules, then harmless shapes."""

    def rank(finding: Finding) -> tuple[bool, bool, bool, float]:
        settled = finding.status == "known" or finding.kind in HARMLESS
        near = finding.borderline or finding.kind == "gap" or not finding.doubt
        return settled, finding.status != "known", not near, -finding.confidence

    segments: dict[str, list[str]] = {}
    for finding in sorted(filter(_worth_a_note, findings), key=rank):
        segments.setdefault(finding.explanation, []).extend([finding.group] if finding.group else [])
    notes = [in_group(listed(sorted(names), 3, "; ") or None, text) for text, names in segments.items()]
    more = [f"Weaker findings not listed here: {len(notes) - _MOST_NOTES}."] if len(notes) > _MOST_NOTES else []
    return [*notes[:_MOST_NOTES], *more]


def _worth_a_note(finding: Finding) -> bool:
    if finding.status in ("counts", "insignificant") or finding.doubt in (Doubt.TRACE, Doubt.LOPSIDED):
        return False
    if finding.status == "known" or finding.borderline or not finding.doubt:
        return True
    return finding.doubt is not Doubt.FAINT and len(finding.boundary.coefficients) <= _MOST_COLUMNS


def placeholder_notes(placeholders: Mapping[str, Sequence[float]]) -> list[str]:
    named = [f"{', '.join(map(literal, codes))} in {name}" for name, codes in placeholders.items()]
    text = listed(named, separator="; ")
    return [f"Left out as likely placeholders, since they lie apart from the other values: {text}."] if named else []


def coverage_notes(rows: RowCounts, apart: Sequence[str], groups: Sequence[GroupResult], shown: int) -> list[str]:
    """`apart` are the columns that were not fitted together with the others."""
    notes = []
    if rows.dropped:
        notes.append(
            f"{rows.dropped:,} of {rows.seen:,} rows have a null, infinity or placeholder in the chosen columns. "
            "They were left out of the rules on those columns."
        )
    if apart:
        notes.append(f"Not fitted together with the others, for their nulls or the table's width: {listed(apart)}.")
    if unjudged := [group.name for group in groups if group.verdict == "inconclusive"]:
        notes.append(f"Too small or too uniform to judge: {listed(unjudged, separator='; ')}.")
    if len(groups) > shown:
        notes.append(f"Only {shown} of {len(groups)} segments are listed, failing ones first.")
    return notes


def in_group(group: str | None, sentence: str) -> str:
    return sentence if group is None else f"In {group}: {sentence}"
