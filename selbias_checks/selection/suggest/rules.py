"""The rules to suggest: the boundaries that most batches show, and limits for the ends of columns."""

import dataclasses
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from selbias_checks.errors import InputError
from selbias_checks.regions.boundary import write_rule
from selbias_checks.regions.grammar import parse
from selbias_checks.regions.rounding import simplest_between
from selbias_checks.results import Progress
from selbias_checks.selection.detect import Columns
from selbias_checks.selection.detectors import detectors_for
from selbias_checks.selection.detectors.edge.trial_cuts import End
from selbias_checks.selection.findings.finding import Finding
from selbias_checks.selection.findings.known import accepted_lines, end_of
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.selection.suggest.batches import newest_batches
from selbias_checks.selection.survey import Survey, survey_table
from selbias_checks.tables.base import Table
from selbias_checks.tables.sources import as_table

_SEARCHES = 2
"""At least, over all batches. Each starts from other directions, and adds only what the rules so far do not cover."""
_SURE = 0.85
"""From one batch alone, a trial cut needs this confidence, so that the next batch's would reach the bar of 0.5 too."""


def suggest_known_boundaries(
    table: Any, columns: Columns = None, *, batch_by: Hashable | None = None, every: str | None = None, **options: Any
) -> list[str]:
    """The boundaries of some healthy batches, borderline ones included, as rules to review for `known_boundaries`.

    Args:
        table: A data frame, or a list of batches, oldest first. Of several, only what most of them show is proposed.
        columns: As in `detect_selection_bias`.
        batch_by: A column that splits the table into batches, of which the newest eight are read.
        every: "hour", "day", "week" or "month", if `batch_by` holds times. By default, each value is a batch.
        **options: Those of `detect_selection_bias` that the check will use. Any `known_boundaries` start the list.

    Returns:
        The rules as text: those already accepted, those found, strongest first, then limits for the columns' ends.

    Raises:
        InputError: For a wrong call, or a batch that is too small to suggest anything from.
    """
    chosen = SelectionOptions.create({"columns": columns, **options})
    return list(explained_suggestions(table, chosen, batch_by=batch_by, every=every))


def explained_suggestions(
    table: Any,
    options: SelectionOptions,
    progress: Progress | None = None,
    *,
    batch_by: Hashable | None = None,
    every: str | None = None,
) -> dict[str, str]:
    """Each rule of `suggest_known_boundaries`, with the reason for it."""
    tables = list(map(as_table, table if isinstance(table, list | tuple) else [table]))
    if not tables:
        raise InputError("The list of batches is empty.")
    if batch_by is not None:
        if len(tables) > 1:
            raise InputError("Give one table with `batch_by`, or a list of batches without it.")
        tables, options = newest_batches(tables[0], str(batch_by), every, options)
    elif every is not None:
        raise InputError("`every` needs `batch_by`, the column of times to split by.")
    found, ends = _look(tables, options, progress)
    suggested = dict.fromkeys(options.known_boundaries, "Already accepted.")
    accepted = [line for rule in suggested for line in accepted_lines(rule, parse(rule))]
    covered = {end_of(line.part) for line in accepted if not line.otherwise}
    limits = {}
    for end, seen in ends.items():
        own = [finding for finding in found if end_of(finding.boundary) == end and not finding.other_side]
        if not _needs_a_limit(seen, len(tables)) or (end in covered and not own):
            continue
        if rule := _moving_rule(seen, options.min_lost_fraction):
            limits[rule] = f"This end of {seen[0].column} moves from batch to batch, and is accepted between the two."
            found = [finding for finding in found if finding not in own]
        elif not own:
            usual = sorted(seen, key=lambda one: one.limit)[(len(seen) - 1) // 2]
            rule = _limit_rule(usual, (usual.limit, usual.depth * options.min_lost_fraction / 4))
            limits[rule] = f"{usual.column} ends here. Without this limit, a new cut might pass as a natural edge."
    return suggested | {finding.rule: finding.explanation for finding in found} | limits


def _needs_a_limit(ends: Sequence[End], batches: int) -> bool:
    """Whether in most batches one end of a column might fail, or a cut there might pass for a natural edge."""
    sure = _SURE if batches == 1 else 0.5
    return 2 * sum(end.marked or end.trial < sure for end in ends) > batches


def _moving_rule(ends: Sequence[End], steady: float) -> str | None:
    """For one end in consecutive batches: the range that it moves in, with room for one more step each way.

    None if most batches agree to within `steady`, as a share of the rows. One odd batch then widens nothing.
    """
    limits, depth = np.array([end.limit for end in ends]), float(np.median([end.depth for end in ends]))
    if max(np.mean(np.abs(limits - limit) <= steady * depth) for limit in limits) > 0.5:
        return None
    step = float(np.abs(np.diff(limits)).max())
    return _limit_rule(ends[-1], (limits.min() - step, step / 4), (limits.max() + step, -step / 4))


def _limit_rule(end: End, *limits: tuple[float, float]) -> str:
    """Each pair is a limit and how far it may be moved to a round number: outwards, or inwards if negative."""
    rounded = (simplest_between(*sorted([limit, limit - slack])) for limit, slack in limits)
    lines = [write_rule({end.column: end.sign}, -limit, dated=end.dated) for limit in rounded]
    return " or ".join(filter(None, [*lines, end.exception]))


def _look(
    tables: Sequence[Table], options: SelectionOptions, progress: Progress | None
) -> tuple[list[Finding], dict[frozenset[tuple[str, bool]], list[End]]]:
    """The boundaries that most batches show, and the ends of the columns in each batch, oldest first."""
    found: dict[str, Finding] = {}
    shown_by: dict[str, set[int]] = defaultdict(set)
    ends: dict[frozenset[tuple[str, bool]], list[End]] = defaultdict(list)
    # Only the edge detector reads the ends of columns, and each segment has ends of its own.
    with_ends = options.method in ("auto", "edge") and not options.group_by
    for number, table in enumerate(reversed(tables)):  # The newest batch gives a rule its wording.
        for search in range(-(-_SEARCHES // len(tables))):
            again = dataclasses.replace(
                options, known_boundaries=(*options.known_boundaries, *found), seed=options.seed ^ search
            )
            survey = survey_table(table, again, progress, ends=with_ends and not search)
            for finding in _boundaries(survey, again):
                shown_by[finding.accepted_as or finding.rule].add(number)
                if not finding.accepted_as:
                    found.setdefault(finding.rule, finding)
            for end in (end for report in survey.reports for end in report.ends):
                ends[frozenset([(end.column, end.sign > 0)])].insert(0, end)
    return _persistent(list(found.values()), shown_by, len(tables)), ends


def _persistent(found: list[Finding], shown_by: dict[str, set[int]], batches: int) -> list[Finding]:
    """Those that most batches show. An edge on several columns that moves is kept in each of its places."""

    def in_most(findings: Sequence[Finding]) -> bool:
        return 2 * len(set().union(*(shown_by[finding.rule] for finding in findings))) > batches

    kept = []
    for finding in found:
        alike = [other for other in found if end_of(other.boundary) == end_of(finding.boundary)]
        moves = len(finding.boundary.coefficients) > 1 and not any(in_most([other]) for other in alike)
        if in_most(alike if moves else [finding]):
            kept.append(finding)
    return kept


def _boundaries(survey: Survey, options: SelectionOptions) -> Iterator[Finding]:
    """Those that are accepted, then those that fail this batch or might fail the next."""
    if not survey.fitted:
        cause = next((report.unjudged for report in survey.reports), "it has no usable numeric column")
        raise InputError(f"No boundaries can be suggested from this table: {cause}.")
    findings = survey.findings
    yield from (finding for finding in findings if finding.accepted_as)
    likely = max(options.alpha, SelectionOptions.alpha)
    new = (
        finding
        for finding in findings
        if not finding.accepted_as
        and (finding.borderline or (finding.status == "counts" and finding.p_value <= likely))
    )
    for finding in survey.distinct(new):
        fails = finding.status == "counts" and finding.p_value * len(detectors_for(options.method)) <= options.alpha
        yield finding if fails else dataclasses.replace(finding, explanation=f"Borderline: {finding.explanation}")
