"""Choosing a table's columns and examining each of its segments."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from selbias_checks.results import Progress
from selbias_checks.selection.data.columns import choose_columns, glance_at
from selbias_checks.selection.findings.known import accepted_lines, resolve_rule
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.selection.segment import SegmentReport, examine
from selbias_checks.tables.base import SegmentRequest, Table
from selbias_checks.tables.filters import Filter


@dataclass(frozen=True)
class Survey:
    table: Table
    columns: tuple[str, ...]
    group_by: tuple[str, ...]
    skipped: dict[str, str]
    rules: dict[str, Filter]
    """The known boundaries, on the table's own column names."""
    reports: Sequence[SegmentReport]

    @functools.cached_property
    def placeholders(self) -> dict[str, list[float]]:
        """Those of any segment, by column."""
        codes: dict[str, set[float]] = {}
        for report in self.reports:
            for name, values in report.placeholders.items():
                codes.setdefault(name, set()).update(values)
        return {name: sorted(values) for name, values in codes.items()}


def survey_table(table: Table, options: SelectionOptions, progress: Progress | None, *, ends: bool = False) -> Survey:
    """With `ends`, the reports also describe the ends of every column, for suggestions."""
    if progress:
        progress("Sampling rows")
    group_by = tuple(dict.fromkeys(map(table.resolve, options.group_by)))
    rules = {rule: resolve_rule(rule, table) for rule in options.known_boundaries}
    accepted = [line for rule, where in rules.items() for line in accepted_lines(rule, where)]
    columns, skipped = choose_columns(table, options, group_by)
    fit = functools.partial(
        examine,
        columns=columns,
        dates=[name for name in columns if table.kinds[name] == "date"],
        group_by=group_by,
        accepted=accepted,
        options=options,
        ends=ends,
        progress=progress if table.in_memory else None,
    )
    request = SegmentRequest(tuple(columns), group_by, options.max_rows, options.seed, complete=False)
    reports = sorted(table.map_segments(request, fit), key=lambda report: report.name or "") if columns else []
    for name in dict.fromkeys(name for report in reports for name in report.huge):
        table.check_resolution(name, glance_at(table, [name])[name].to_numpy(dtype=float, na_value=float("nan")))
    return Survey(table, request.columns, group_by, skipped, rules, reports)
