"""Columns whose values belong to the batch, such as dates and counters, and rows that move in groups."""

import itertools
from collections.abc import Sequence

import numpy as np

from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.history.forecast import LONG_HISTORY
from selbias_checks.new_selection.search.columns import RARE, CodedColumn, Floats, Scale
from selbias_checks.new_selection.search.features import Codes, Feature, even_starts

MOVES = "moves with the batch"

_MIN_GROUP_ROWS = 300
"""Smaller batches are joined with their neighbours, or some would lack a kind with 2% of the rows by chance."""

_MOSTLY, _NEARLY_ALWAYS = 0.5, 0.9
"""Of a batch's rows, and of the steps between batches. A noisy measurement rises in half of those."""

SHORTEST_MONTH = 28

_ENDS = (0.01, 0.99)
"""A batch's range, less stray values."""

_MIN_REPEATS = 3
"""Chance alone gives up to 2."""

_WIDE_BINS = 10
"""Each has rows enough for a chi-squared statistic."""

_FEW_VALUES = 50
"""Among fewer values, one that is common in a single batch is a new code or drift, not one unit on many rows."""


def joined(comparison: Comparison) -> Codes:
    """For each batch, its group of neighbours. The table is a group of its own."""
    sizes = [batch.rows_kept for batch in comparison.batches[:-1]]
    groups, number, held, left = [], 0, 0, sum(sizes)
    for size in sizes:
        groups.append(number)
        held, left = held + size, left - size
        if min(held, left) >= _MIN_GROUP_ROWS:
            number, held = number + 1, 0
    return np.array([*groups, groups[-1] + 1])


def moves(values: Floats, scale: Scale, comparison: Comparison) -> bool:
    """Whether, from one batch to the next, most rows usually have a new value, or the values only ever rise."""
    *earlier, now = comparison.by_batch(values)
    if len(earlier) == 1 and scale == Scale.DATE:
        earlier.append(now)
    batches = [part for part in earlier if len(part)]
    if scale == Scale.OPAQUE or len(batches) < 2:
        return False
    if scale == Scale.LABEL:
        # Against all the other batches, since small ones share few labels with their neighbours.
        holders = np.bincount(np.concatenate([np.unique(part) for part in batches]).astype(int) + 1)
        own = [np.mean((holders[part.astype(int) + 1] == 1) & (part != RARE)) for part in batches[1:]]
        return float(np.median(own)) >= _MOSTLY
    ends = ranges(batches)
    if ends.min() == ends.max() and len(now) and now.min() == now.max():  # As the year is, until it turns.
        return bool(now[0] > ends[0, 0])
    novel = [np.mean((new < low) | (new > high)) for (low, high), new in zip(ends, batches[1:], strict=False)]
    # Each batch starts where the one before it ended, or later, as the month does in weekly batches.
    rising = bool((ends.flat[1:] >= ends.flat[:-1]).all() and ends[-1, 1] > ends[0, 0])
    # Numbers that are drawn from several counters, or were rounded for storing, overlap from one batch to the next.
    if len(batches) >= LONG_HISTORY and ends[-1, 0] > ends[0, 1]:
        rising |= bool(np.mean(np.diff([np.median(part) for part in batches]) >= 0) >= _NEARLY_ALWAYS)
    return rising or float(np.median(novel)) >= _MOSTLY


def is_day_of_month(values: Floats) -> bool:
    days = np.unique(values[~np.isnan(values)])
    return len(days) > SHORTEST_MONTH and bool(np.isin(days, range(1, 32)).all())


def repeats_a_date(column: CodedColumn, dates: CodedColumn) -> bool:
    """The day of the month beside its date would only repeat the date's gaps, and its weekends fall elsewhere."""
    return column.kind == Scale.NUMBER and np.mean(column.values == dates.series().dt.day.to_numpy()) > _MOSTLY


def ranges(batches: Sequence[Floats]) -> Floats:
    """Each batch's low and high end; NaN for an empty one."""
    return np.array([np.quantile(part, _ENDS, method="nearest") if len(part) else (np.nan,) * 2 for part in batches])


def repeats(feature: Feature, group: Codes) -> float:
    """How much more often a row's value occurs in its own group of batches than the others suggest.

    At the upper quartile and not the median, since rounded values of different units often coincide.
    """
    length, sizes = len(feature.distinct) + 1, np.bincount(group)
    if length <= _FEW_VALUES:
        return 1.0
    counts = np.bincount(group * length + feature.ranks, minlength=len(sizes) * length).reshape(-1, length)
    present = ~np.isnan(feature.values)
    group, ranks = group[present], feature.ranks[present]
    own = counts[group, ranks]
    suggested = (counts.sum(axis=0)[ranks] - own) * sizes[group] / np.maximum(sizes.sum() - sizes[group], 1)
    found = float(np.quantile(own / (1 + suggested), 0.75))
    if found < _MIN_REPEATS:
        return 1.0
    # Prices that are adjusted for inflation share values too, yet their rows move apart. The batches tell which it is.
    wide = np.add.reduceat(counts[:-1, :-1], even_starts(counts[:, :-1].sum(axis=0), _WIDE_BINS), axis=1)
    spreads = [*map(_dispersion, itertools.pairwise(wide[wide.any(axis=1)]))]
    return float(np.clip(np.median(spreads or [found]), 1, found))


def _dispersion(pair: tuple[Codes, Codes]) -> float:
    """Pearson's chi-squared for two histograms, for each degree of freedom. Independent rows give about 1."""
    counts = np.array(pair)[:, np.add(*pair) > 0]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(((counts - expected) ** 2 / expected).sum() / max(counts.shape[1] - 1, 1))
