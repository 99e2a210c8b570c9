"""A batch that is no new batch: the rows of an earlier one again, or a table that still holds its history."""

from collections.abc import Collection, Sequence

import numpy as np

from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.history.movement import ranges
from selbias_checks.new_selection.history.shortfall import MIN_ROWS
from selbias_checks.new_selection.search.columns import RARE, Scale

_HELD = 0.5
"""The table holds an earlier batch if it has this much of that batch's rows within that batch's range."""

_BEYOND = 0.25
"""It holds more than that batch if this share of its rows lies elsewhere."""

_TELLING_COUNTS = 20
"""So many counts do not all stay the same by chance."""


def held_batches(comparison: Comparison, moving: Collection[str]) -> tuple[list[int], bool]:
    """The earlier batches whose dates or batch numbers the table has, and whether it has only one batch's dates."""
    for name in sorted(moving, key=lambda name: comparison.columns[name].kind != Scale.DATE):
        column = comparison.columns[name]
        *earlier, now = comparison.by_batch(column.values)
        if column.kind == Scale.LABEL:
            if sum(len(np.unique(part)) for part in earlier) > len(np.unique(np.concatenate(earlier))):
                continue
            inside = np.array([np.isin(now, part[part != RARE]).sum() for part in earlier])
        else:
            ends = ranges(earlier)
            dated = ends[~np.isnan(ends[:, 0])]
            if not (dated[1:, 0] > dated[:-1, 1]).all():
                continue
            inside = np.array([np.count_nonzero((now >= low) & (now <= high)) for low, high in ends])
        shares = inside / max(len(now), 1)
        held = np.flatnonzero((shares * comparison.rows[-1] >= _HELD * comparison.rows[:-1]) & (shares > 0)).tolist()
        is_all = len(held) == 1 and shares[held[0]] > 1 - _BEYOND
        # A month's number comes round again, and a date does not.
        if held and (column.kind == Scale.DATE or not is_all):
            return held, is_all
    return [], False


def copied_batch(comparison: Comparison, columns: Sequence[str]) -> int | None:
    """The earlier batch with the very same rows in these columns, unless this table has had such copies before."""
    batches = comparison.batches

    def is_copy(one: int, other: int) -> bool:
        changed, values = comparison.changed_counts(one, other, columns)
        return not changed and (values >= _TELLING_COUNTS or comparison.same_samples(one, other, columns))

    def original(n: int) -> int | None:
        return next((m for m in range(n) if batches[m].rows_seen == batches[n].rows_seen and is_copy(m, n)), None)

    if batches[-1].rows_seen < MIN_ROWS or (found := original(len(batches) - 1)) is None:
        return None
    copies = [original(n) is not None for n in range(1, len(batches) - 1) if batches[n].rows_seen]
    # Copies that run up to today are the same fault, unless they are most of what is known.
    before = np.trim_zeros(~np.array(copies, bool), "b")
    return found if before.all() and 2 * len(before) > len(copies) else None
