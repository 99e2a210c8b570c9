"""The selection-bias check."""

import dataclasses
import functools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from selbias_checks.regions.boundary import Boundary
from selbias_checks.results import Progress, RowCounts
from selbias_checks.selection.columns import choose_columns
from selbias_checks.selection.known import resolve_rules
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.selection.result import Finding, SelectionResult
from selbias_checks.selection.segment import SegmentReport, examine
from selbias_checks.selection.verdict import conclude
from selbias_checks.tables.base import RowFilter, SegmentRequest, Table
from selbias_checks.tables.sources import as_table

Columns = Hashable | Iterable[Hashable] | None


def detect_selection_bias(
    table: Any,
    columns: Columns = None,
    *,
    method: str = SelectionOptions.method,
    alpha: float = SelectionOptions.alpha,
    known_boundaries: Iterable[str | Boundary] = (),
    group_by: Columns = None,
    min_lost_fraction: float = SelectionOptions.min_lost_fraction,
    family: str = SelectionOptions.family,
    max_rows: int = SelectionOptions.max_rows,
    on_inconclusive: str = SelectionOptions.on_inconclusive,
    seed: int = SelectionOptions.seed,
    progress: Progress | None = None,
    **unknown: Any,
) -> SelectionResult:
    """Look, in one table, for a linear boundary behind which rows are missing.

    Args:
        table: A pandas, Polars, Arrow or Spark data frame. It is never changed.
        columns: Up to 50 numeric columns. By default, all but identifiers, flags and text.
        method: "auto" fails only on evidence that ordinary shapes do not explain. "exp" assumes that the population
            is of `family`, "inv" that it is symmetric; "edge" seeks only sharp boundaries.
        alpha: The significance level for the whole search, over all detectors and segments.
        known_boundaries: Accepted rules, such as "age >= 18".
        group_by: Columns whose values split the table into segments, each tested.
        min_lost_fraction: The smallest estimated share of lost rows that fails the check.
        family: "gaussian", or with `method="exp"` also "gamma" or "poisson".
        max_rows: A larger table or segment is fitted on a uniform sample of this size.
        on_inconclusive: Whether an inconclusive verdict should "fail" or "pass" a gate; see `SelectionResult.passed`.
        seed: The same rows and seed give the same result, whatever the rows' order.
        progress: Called with a few words as each step starts.

    Raises:
        InputError: For an unknown or unsuitable column, or a bad option.

    Example:
        >>> import numpy as np, pandas as pd
        >>> rng = np.random.default_rng(0)
        >>> loans = pd.DataFrame({"fico": rng.normal(690, 50, 3000).round(), "dti": rng.gamma(6, 3, 3000)})
        >>> result = detect_selection_bias(loans[loans.fico >= 660])
        >>> result.verdict, str(result.boundary)
        ('fail', 'fico >= 660')

    Reference:
        Kaltenpoth and Vreeken, "Identifying Selection Bias from Observational Data", AAAI 2023.
    """
    given = {name: value for name, value in locals().items() if name in SelectionOptions.__dataclass_fields__}
    return run_selection(table, SelectionOptions.create(given | unknown), progress)


def run_selection(table: Any, options: SelectionOptions, progress: Progress | None = None) -> SelectionResult:
    """`detect_selection_bias` with its options already gathered."""
    survey = survey_table(as_table(table), options, progress)
    if not survey.columns:
        (rows,) = survey.table.count([RowFilter()])
        return SelectionResult(
            verdict="inconclusive",
            reason="The table has no numeric column to examine." if rows else "The table is empty.",
            options=options.to_dict(),
            rows=RowCounts(rows, 0, 0),
            skipped_columns=survey.skipped,
        )
    result = conclude(survey.reports, options, survey.columns, survey.skipped)
    if progress:
        progress("Counting rows beyond the boundaries")
    return dataclasses.replace(result, findings=_with_rows_beyond(result.findings, survey))


@dataclass(frozen=True)
class Survey:
    table: Table
    columns: tuple[str, ...]
    group_by: tuple[str, ...]
    skipped: dict[str, str]
    reports: Sequence[SegmentReport]


def survey_table(table: Table, options: SelectionOptions, progress: Progress | None) -> Survey:
    """Choose the columns and examine every segment."""
    if progress:
        progress("Sampling rows")
    group_by = tuple(dict.fromkeys(map(table.resolve, options.group_by)))
    accepted = resolve_rules(options.known_boundaries, table)
    columns, skipped = choose_columns(table, options, group_by)
    fit = functools.partial(examine, columns=columns, group_by=group_by, accepted=accepted, options=options)
    if table.in_memory:
        fit = functools.partial(fit, progress=progress)
    request = SegmentRequest(tuple(columns), group_by, options.max_rows, options.seed)
    reports = sorted(table.map_segments(request, fit), key=lambda report: report.name or "") if columns else []
    return Survey(table, request.columns, group_by, skipped, reports)


def _with_rows_beyond(findings: Sequence[Finding], survey: Survey) -> tuple[Finding, ...]:
    """Count, on the whole table, the rows that break each rule that matters."""
    keys = {report.name: report.key for report in survey.reports}
    counted = [i for i, finding in enumerate(findings) if i == 0 or finding.status in ("counts", "known")]
    filters = []
    for i in counted:
        rule = Boundary.parse(str(findings[i].boundary))
        # A row exactly on the line must not be lost to rounding in the sum.
        forgiven = 1e-12 * abs(rule.intercept)
        group = dict(zip(survey.group_by, keys[findings[i].group], strict=True))
        filters.append(RowFilter(survey.columns, group, rule.coefficients, rule.intercept + forgiven))
    counts = dict(zip(counted, survey.table.count(filters) if filters else [], strict=True))
    return tuple(dataclasses.replace(finding, rows_beyond=counts.get(i)) for i, finding in enumerate(findings))
