"""A table against a stored baseline."""

from collections.abc import Sequence

import numpy as np

from selbias_checks.errors import InputError
from selbias_checks.new_selection.baseline.stored import Baseline
from selbias_checks.new_selection.batch import folded, like_earlier, read_batches
from selbias_checks.new_selection.history.lineup import Case
from selbias_checks.new_selection.history.verdict import check
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import BaselineResult, Change
from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.upstream.unkeyed import compare_unkeyed
from selbias_checks.new_selection.verdict import Reference, history_notes
from selbias_checks.options import suggestion
from selbias_checks.regions.base import resolved
from selbias_checks.regions.reading import parse_region
from selbias_checks.results import Progress
from selbias_checks.tables.base import Table
from selbias_checks.tables.filters import Filter
from selbias_checks.wording import listed


def against_baseline(table: Table, baseline: Baseline, options: BaselineOptions, announce: Progress) -> BaselineResult:
    stored, own = set(map(folded, baseline.columns)), {folded(name): name for name in table.kinds}
    for name in options.exclude:
        if folded(name) not in {*stored, *own, *map(folded, baseline.exclude)}:
            raise InputError(f"`exclude` names {name!r}, which is no column.{suggestion(name, baseline.columns)}")
    if not (shared := [name for name in table.kinds if folded(name) in stored]):
        held = listed(map(repr, baseline.columns))
        raise InputError(f"The table shares no column with the baseline, which has {held}. Is it the right baseline?")
    left_out = stored | set(map(folded, (*baseline.exclude, *options.exclude)))
    new = () if baseline.named else tuple(name for name in table.kinds if folded(name) not in left_out)
    reference = Reference(
        digest=baseline.digest,
        named=baseline.named or (),
        changes=[Change("new", new, f"Not in the baseline, and so not examined: {', '.join(new)}.")] if new else [],
        notes=history_notes(len(baseline.batches) * baseline.drift),
    )
    announce("Counting and sampling the table")
    table.types.settle(shared)
    reading = like_earlier(table, shared, baseline.batches)
    batches = [*baseline.batches, *read_batches(table, None, ["this"], reading, [options.max_rows], options.seed)]
    announce("Searching for missing rows")
    if baseline.drift:
        known = [*map(parse_region, options.known_regions)]
        case = Case(batches=batches, known=known, recount=lambda filters: _counts(table, filters))
        return check(case, reference, options, table)
    return compare_unkeyed(batches, table, reference, options)


def _counts(table: Table, filters: Sequence[Filter]) -> Floats:
    return np.array([table.count([resolved(each, table) for each in filters])], float)
