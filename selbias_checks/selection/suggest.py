"""Proposing the boundaries that a team accepts once, so that only new cuts fail."""

import dataclasses
from typing import Any

from selbias_checks.errors import InputError
from selbias_checks.results import Progress
from selbias_checks.selection.detect import Columns, survey_table
from selbias_checks.selection.detectors import detectors_for
from selbias_checks.selection.findings import distinct, strength
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.selection.result import Finding
from selbias_checks.tables.sources import as_table

_SEARCHES = 3
"""Each search starts from other directions, and adds only what the rules so far do not cover."""


def suggest_known_boundaries(
    table: Any,
    columns: Columns = None,
    **options: Any,
) -> list[str]:
    """The boundaries of a first batch, borderline ones included, as rules to review and pass as `known_boundaries`.

    `options` are those of `detect_selection_bias`: give the ones that the check will use. Any `known_boundaries` among
    them start the list.

    Raises:
        InputError: For a wrong call, or a table that is too small to suggest anything from.
    """
    chosen = SelectionOptions.create({"columns": columns, **options})
    return [*chosen.known_boundaries, *(str(finding.boundary) for finding in suggest_findings(table, chosen))]


def suggest_findings(table: Any, options: SelectionOptions, progress: Progress | None = None) -> list[Finding]:
    """The same suggestions with their evidence, strongest first. Rules that `options` already accepts are left out."""
    source = as_table(table)
    suggested: dict[str, Finding] = {}
    for search in range(_SEARCHES):
        known = (*options.known_boundaries, *suggested)
        again = dataclasses.replace(options, known_boundaries=known, seed=options.seed ^ search)
        reports = survey_table(source, again, progress).reports
        findings = sorted((finding for report in reports for finding in report.findings), key=strength)
        if not findings:
            cause = next((report.unjudged for report in reports), "it has no usable numeric column")
            raise InputError(f"No boundaries can be suggested from this table: {cause}.")
        footprints = {rule: footprint for report in reports for rule, footprint in report.footprints.items()}
        for finding in distinct((finding for finding in findings if _worth_accepting(finding, options)), footprints):
            if finding.status != "counts" or finding.p_value * len(detectors_for(options.method)) > options.alpha:
                finding = dataclasses.replace(finding, explanation=f"Borderline: {finding.explanation}")
            suggested.setdefault(str(finding.boundary), finding)
    return list(suggested.values())


def _worth_accepting(finding: Finding, options: SelectionOptions) -> bool:
    """Whether a team should know of it, because it fails this batch or might fail the next."""
    fails = finding.status == "counts" and finding.p_value <= max(options.alpha, SelectionOptions.alpha)
    return fails or (finding.borderline and finding.status != "known")
