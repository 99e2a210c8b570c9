"""Caps of one column by another, as when a part equals its whole in many rows.

Rows pile up on such a line, which no filter causes. A plane that is slightly tilted against it smears the pile into
what looks like a cut, so edges that only trace a pile are dropped.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.detectors.edge.column_ends import LEAST_PILE, pile_up
from selbias_checks.selection.detectors.edge.edges import Edge
from selbias_checks.selection.detectors.edge.limits import STRAY_SHARE
from selbias_checks.selection.findings.finding import Doubt
from selbias_checks.selection.numerics.sharpness import most_strays, window_rows

_GLANCE_ROWS, _FEWEST_WHOLES = 1000, 50
"""A pile holds at least a row in a hundred, which shows in the first number of rows and not in under the second."""
_MOST_CAPS = 20
"""Bounds the time on a wide table of flags and small counts, where nearly every pair has one."""
_ON_THE_LINE = 1e-6
"""The rounding error of values that were stored in single precision."""
_LEAST_INSIDE = 0.2
"""With a smaller share of rows off the line, one column is a copy of the other and no cap."""
_PARALLEL = 0.95
"""The rank correlation of two margins from which they order the rows alike."""


def cap_edges(sample: Sample) -> Iterator[Edge]:
    """Lines `part <= ratio * whole` between positive columns, on which rows pile up."""
    for part, whole, ratio in list(_repeated_top_ratios(sample))[:_MOST_CAPS]:
        with np.errstate(all="ignore"):
            x, y = sample.values[:, part], sample.values[:, whole]
            weights = np.zeros(sample.width)
            weights[[part, whole]] = -1, ratio * sample.scale[whole] / sample.scale[part]
            offset = (ratio * sample.center[whole] - sample.center[part]) / sample.scale[part]
            margin = np.where(np.abs(x - ratio * y) <= _ON_THE_LINE * np.abs(x), 0.0, sample.z @ weights + offset)
        if not np.isfinite(margin).all() or np.mean(margin > 0) < _LEAST_INSIDE:
            continue
        if np.count_nonzero(margin < 0) > most_strays(sample.rows):  # Such as parts of a whole that is zero.
            continue
        if evidence := pile_up(np.round(margin[y > 0], 5), 0.0, times=LEAST_PILE):
            yield Edge(
                sample=sample,
                weights=weights,
                offset=offset + 1e-8,
                margin=margin,
                distance=margin,
                sharpness=evidence,
                evidence=evidence,
                kind="part_and_whole" if ratio == 1 else "clipping",
                doubt=Doubt.PILE,
            )


def traces_a_pile(edge: Edge, piles: Sequence[Edge]) -> bool:
    """Whether the edge runs along one of the piles, and most rows on its border lie exactly on that one."""
    positions = edge.sample.positions
    border = positions[edge.border_rows(window_rows(len(positions)) // 4)]
    for pile in piles:
        on_pile = pile.sample.positions[np.abs(pile.margin) < _ON_THE_LINE]
        # A column that is mostly zero has most rows of any border on its pile, whatever that border is about.
        related = 2 * len(on_pile) < pile.sample.rows or pile.sample.named(pile.weights).keys() & edge.sample.names
        if related and np.isin(border, on_pile, kind="table").mean() > 0.5:
            _, own, theirs = np.intersect1d(positions, pile.sample.positions, return_indices=True)
            # Rows in the pile are tied, so they are ranked as the edge has them.
            ranks = edge.margin[own].argsort().argsort(), np.lexsort([edge.margin[own], pile.margin[theirs]]).argsort()
            if np.corrcoef(*ranks)[0, 1] > _PARALLEL:
                return True
    return False


def _repeated_top_ratios(sample: Sample) -> Iterator[tuple[int, int, float]]:
    values = sample.values[:_GLANCE_ROWS]
    amounts = np.flatnonzero(np.mean(values < 0, axis=0) < STRAY_SHARE)
    for whole in amounts:
        rows = values[values[:, whole] > 0]
        if len(rows) < _FEWEST_WHOLES:
            continue
        with np.errstate(over="ignore", under="ignore"):
            ratios = np.sort(rows[:, amounts] / rows[:, [whole]], axis=0)
        top, next_down = ratios[-1 - len(rows) // 100], ratios[-6 - len(rows) // 50]
        for part, ratio, lower in zip(amounts, top, next_down, strict=True):
            if part != whole and 0 < ratio < np.inf and lower >= ratio * (1 - _ON_THE_LINE):
                yield int(part), int(whole), float(ratio)
