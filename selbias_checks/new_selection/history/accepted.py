"""Known regions, which may name the batch column and so hold for some batches only."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.history.forecast import THINNED
from selbias_checks.new_selection.history.timeline import Timeline
from selbias_checks.new_selection.search.columns import Scale
from selbias_checks.new_selection.search.features import Mask
from selbias_checks.regions.base import Region

_SOUND_QUANTILE = 0.9
"""Among batches that are mostly accepted, those with the largest shares show what is usual."""


def as_of(region: Region, n: int, comparison: Comparison, timeline: Timeline, moving: Collection[str]) -> Mask:
    """The sampled rows of every batch that the region would hold if they had come in batch `n`."""
    columns = comparison.columns_of(region)
    for name in columns.keys() & set(moving):
        column = columns[name]
        own = comparison.by_batch(column.values)[n]
        if column.kind == Scale.DATE and timeline.column:
            moved = column.values + (timeline.starts[n] - timeline.starts)[comparison.batch]
            if name == timeline.column and timeline.length:  # A longer month or day has no place in a shorter one.
                moved = np.minimum(moved, timeline.ends[n] - 1)
            columns[name] = replace(column, values=np.where(comparison.batch == n, column.values, moved))
        elif len(own):
            typical = np.quantile(own, 0.5, method="nearest")
            columns[name] = replace(column, values=np.where(comparison.batch == n, column.values, typical))
    return comparison.mask(region, columns)


def accepted_batches(
    regions: Sequence[Region], comparison: Comparison, timeline: Timeline, moving: Collection[str]
) -> Mask:
    """The earlier batches that lacked the rows of a region that is known for them alone. They teach nothing."""
    accepted = np.zeros(len(comparison.batches), bool)
    has_rows = comparison.rows[:-1] > 0
    for region in (region for region in regions if comparison.columns_of(region).keys() & set(moving)):
        for n in range(len(has_rows)):
            shares = comparison.shares(as_of(region, n, comparison, timeline, moving))[:-1]
            usual = np.quantile(shares[has_rows], _SOUND_QUANTILE, method="nearest")
            accepted[n] |= usual > 0 and (usual == 1 or shares[n] <= THINNED * usual)
    return accepted
