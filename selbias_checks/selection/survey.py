"""Choosing a table's columns and examining each of its segments."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from selbias_checks.results import Progress, RowCounts
from selbias_checks.selection.data.columns import choose_columns, glance_at
from selbias_checks.selection.findings.finding import Finding, strength
from selbias_checks.selection.findings.known import accepted_lines, resolve_rule
from selbias_checks.selection.numerics.pruning import without_repeats
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.selection.segment import SegmentReport, examine
from selbias_checks.tables.base import SegmentRequest, Table
from selbias_checks.tables.filters import ALWAYS, Filter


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
    def fitted(self) -> list[SegmentReport]:
        return [report for report in self.reports if report.rows.used]

    @functools.cached_property
    def rows(self) -> RowCounts:
        if not self.columns:
            return RowCounts(self.table.count([ALWAYS])[0], 0, 0)
        return RowCounts(*(sum(getattr(r.rows, part) for r in self.reports) for part in ("seen", "used", "dropped")))

    @property
    def findings(self) -> list[Finding]:
        """Of all segments, strongest first."""
        return sorted((finding for report in self.reports for finding in report.findings), key=strength)

    def distinct(self, findings: Iterable[Finding], most: int = 200) -> list[Finding]:
        """The first `most` findings that do not repeat an earlier one, as the same cut in another segment does."""
        footprints = {rule: footprint for report in self.reports for rule, footprint in report.footprints.items()}
        kept = without_repeats(findings, lambda finding, earlier: footprints[finding.rule].matches(earlier.boundary))
        return list(itertools.islice(kept, most))

    @functools.cached_property
    def set_aside(self) -> dict[str, str]:
        """The columns that no segment could use, with the reason."""
        first = next(iter(self.fitted or self.reports), None)
        reasons = first.set_aside if first else {}
        return {name: why for name, why in reasons.items() if all(name in r.set_aside for r in self.fitted)}

    @property
    def examined(self) -> tuple[str, ...]:
        return tuple(name for name in self.columns if name not in self.set_aside)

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
