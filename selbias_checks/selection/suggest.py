"""Proposing the boundaries that a team accepts once, so that only new cuts fail."""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from typing import Any

from selbias_checks.errors import InputError
from selbias_checks.results import Progress
from selbias_checks.selection.detect import Columns
from selbias_checks.selection.detectors import detectors_for
from selbias_checks.selection.finding import Finding, strength
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.selection.repeats import distinct
from selbias_checks.selection.survey import survey_table
from selbias_checks.tables.base import Table
from selbias_checks.tables.sources import as_table

_SEARCHES = 2
"""Of each batch. Each starts from other directions, and adds only what the rules so far do not cover."""


def suggest_known_boundaries(table: Any, columns: Columns = None, **options: Any) -> list[str]:
    """The boundaries of some healthy batches, borderline ones included, as rules to review for `known_boundaries`.

    Args:
        table: A data frame, or a list of batches, oldest first. Of several, only what most of them show is proposed.
        columns: As in `detect_selection_bias`.
        **options: Those of `detect_selection_bias` that the check will use. Any `known_boundaries` start the list.

    Raises:
        InputError: For a wrong call, or a batch that is too small to suggest anything from.
    """
    chosen = SelectionOptions.create({"columns": columns, **options})
    return [*chosen.known_boundaries, *(finding.rule for finding in suggest_findings(table, chosen))]


def suggest_findings(table: Any, options: SelectionOptions, progress: Progress | None = None) -> list[Finding]:
    """The same suggestions with their evidence, strongest first. Rules that `options` already accepts are left out."""
    batches = list(table) if isinstance(table, list | tuple) else [table]
    if not batches:
        raise InputError("The list of batches is empty.")
    suggested: dict[str, Finding] = {}
    shown: Counter[str] = Counter()
    for batch in map(as_table, reversed(batches)):  # The newest batch gives a rule its wording.
        rules = set()
        for search in range(_SEARCHES):
            known = (*options.known_boundaries, *suggested)
            again = dataclasses.replace(options, known_boundaries=known, seed=options.seed ^ search)
            for finding in _boundaries(batch, again, progress):
                rules.add(finding.accepted_as or finding.rule)
                if not finding.accepted_as:
                    suggested.setdefault(finding.rule, finding)
        shown.update(rules)
    return [finding for rule, finding in suggested.items() if shown[rule] > len(batches) / 2]


def _boundaries(table: Table, options: SelectionOptions, progress: Progress | None) -> Iterator[Finding]:
    """Those that are accepted, then those that fail this batch or might fail the next."""
    reports = survey_table(table, options, progress).reports
    if not any(report.rows.used for report in reports):
        cause = next((report.unjudged for report in reports), "it has no usable numeric column")
        raise InputError(f"No boundaries can be suggested from this table: {cause}.")
    findings = sorted((finding for report in reports for finding in report.findings), key=strength)
    yield from (finding for finding in findings if finding.accepted_as)
    footprints = {rule: footprint for report in reports for rule, footprint in report.footprints.items()}
    likely = max(options.alpha, SelectionOptions.alpha)
    new = (
        finding
        for finding in findings
        if not finding.accepted_as
        and (finding.borderline or (finding.status == "counts" and finding.p_value <= likely))
    )
    for finding in distinct(new, footprints):
        fails = finding.status == "counts" and finding.p_value * len(detectors_for(options.method)) <= options.alpha
        yield finding if fails else dataclasses.replace(finding, explanation=f"Borderline: {finding.explanation}")
