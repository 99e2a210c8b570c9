"""A table against a sample of the upstream table, with no key: their distributions are compared."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from selbias_checks.new_selection.batch import Batch
from selbias_checks.new_selection.comparison import compare
from selbias_checks.new_selection.excuses import turned_up
from selbias_checks.new_selection.losses import MAX_REGIONS, TESTS, RegionSearch
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import BaselineResult
from selbias_checks.new_selection.search.contrast import Contrast
from selbias_checks.new_selection.search.profiles import profiles
from selbias_checks.new_selection.search.rounding import rounded
from selbias_checks.new_selection.sizes import count_rows, found_by_search, measure
from selbias_checks.new_selection.upstream.retention import TOO_FEW_LEFT, fit_retention, shift_p_value
from selbias_checks.new_selection.verdict import Evidence, Reference, conclude, known_region_notes
from selbias_checks.regions.reading import parse_region
from selbias_checks.tables.base import Table


def compare_unkeyed(
    batches: Sequence[Batch], table: Table, reference: Reference, options: BaselineOptions
) -> BaselineResult:
    """`batches` are the upstream table and `table`."""
    comparison = compare(batches, options.exclude)
    for name in comparison.empty:
        comparison.report_empty(name)
    regions = [*map(parse_region, options.known_regions)]
    masks = [*map(comparison.mask, regions)]
    out = known = np.any([comparison.current & False, *masks], axis=0)
    evidence = Evidence(comparison=comparison, notes=known_region_notes(regions, masks, comparison))
    start = Contrast(np.arange(len(out)), comparison.batch, np.bincount(comparison.batch, minlength=2), 1.0).without(
        out
    )
    if not start.sizes.all():
        return conclude(evidence, reference, options, table)
    features = [*map(comparison.feature, comparison.usable), *filter(None, map(comparison.hours, comparison.usable))]
    search = evidence.search = RegionSearch(features, start, options, lambda c, s: turned_up(c, s.contrast))
    found, candidates = [], []
    while len(found) < MAX_REGIONS and (best := search.next() or (not found and _gradual(search, evidence, options))):
        found.append(replace(found_by_search(*best, comparison, out), profiles=profiles(best[0], start)))
        candidates.append(best[0])
        out = out | best[0].mask
        search.remove(best[0].mask)
    evidence.losses, evidence.lost_interval = measure(found, count_rows(found, comparison, table), comparison, known)
    fields: dict[str, Any] = {}
    if found:
        fields["profiles"] = found[int(np.argmax([loss.rows_lost for loss in evidence.losses]))].profiles
        if all(loss.observed_share > TOO_FEW_LEFT * loss.expected_share for loss in evidence.losses):
            usable = [f for f in features if f.quantity.columns[0] not in search.unexamined]
            fields["retention"] = fit_retention(usable, candidates, start)
    return conclude(evidence, reference, options, table, **fields)


def _gradual(search: RegionSearch, evidence: Evidence, options: BaselineOptions) -> Any:
    """Selection that is spread over many columns can be plain in all of them together, and in no one region."""
    if search.runner_up is None:
        return None
    candidate = search.search.pruned(search.runner_up)
    evidence.p_value = min(1.0, TESTS * shift_p_value(search.search.features, search.search.contrast))
    if evidence.p_value < options.alpha and search.lost(candidate) >= options.material_fraction:
        return rounded(candidate, search.search), evidence.p_value
    return None
