"""The newest batches of one table, each as a table of its own."""

import dataclasses

from selbias_checks.errors import InputError
from selbias_checks.options import Choice, Expected
from selbias_checks.selection.data.columns import choose_columns
from selbias_checks.selection.detectors import detectors_for
from selbias_checks.selection.findings.known import resolve_rule
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.tables.base import Table
from selbias_checks.tables.calendar import cut
from selbias_checks.tables.sources import as_table

_MOST_BATCHES = 8
"""A week of days and one more, so that a weekly swing shows. Each takes as long as one check."""


def newest_batches(
    table: Table, batch_by: str, every: str | None, options: SelectionOptions
) -> tuple[list[Table], SelectionOptions]:
    """Samples of those that are large enough to judge, oldest first, and options that fix the columns."""
    try:
        every = every and Choice(("hour", "day", "week", "month"))(every)
    except Expected as expected:
        raise InputError(f"every must be {expected}; got {every!r}.") from None
    batch_by, group_by = table.resolve(batch_by), tuple(map(table.resolve, options.group_by))
    columns, _ = choose_columns(table, options, (*group_by, batch_by))
    if not columns:
        raise InputError("No boundaries can be suggested from this table: it has no usable numeric column.")
    batching = cut(table, batch_by, _MOST_BATCHES, every).batching
    rows = table.count_by_batch(batching, [], 0).rows.tolist()
    fewest = max(detector.fewest_rows for detector in detectors_for(options.method))
    if max(rows) < fewest:
        raise InputError(
            f"No batch among the newest by {batch_by!r} has the {fewest} rows that are needed. Make the batches longer."
        )
    in_rules = [name for rule in options.known_boundaries for name in resolve_rule(rule, table).columns]
    sizes = [options.max_rows * (count >= fewest) for count in rows]
    read = list(dict.fromkeys([*columns, *group_by, *in_rules]))
    samples = table.sample_by_batch(batching, read, sizes, rows, options.seed)
    batches = [as_table(sample) for sample, size in zip(samples, sizes, strict=True) if size]
    return batches, dataclasses.replace(options, columns=tuple(columns), exclude=())
