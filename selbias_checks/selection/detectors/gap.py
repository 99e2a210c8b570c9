"""The gap detector: an empty band inside a column, at both sides of which the rows stop abruptly."""

import math

import numpy as np

from selbias_checks.regions.rounding import simplest_between
from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.detectors.base import Detector, DetectorInput
from selbias_checks.selection.findings.candidate import Border, Candidate
from selbias_checks.selection.findings.finding import Doubt
from selbias_checks.selection.numerics.shape import Floats
from selbias_checks.selection.numerics.sharpness import STRAY_COST, abruptness, most_strays, window_rows, without_heaps

_SIDE_LEVELS = 6
"""The distinct values on each side that show the column's step. A gap must be wider than their widest."""
_SIDE_SHARE = 0.05
"""Of the rows, on each side. Fewer are outliers, and the gap before them is a tail."""
_EXCEPTIONS = 0.02
"""The share of rows that the manual allows inside a gap."""
_WORTH_A_NOTE = 0.02
"""Of the rows. Rounded ratios leave narrower gaps."""
_SLACK_ROWS = 4
"""A side of a gap is known to within the space that so many rows take up."""


def _find(search: DetectorInput) -> list[Candidate]:
    """Each column's best gap that is significant. Alone, it gives the best of the rest if there is none."""
    sample = search.sample
    columns = (sample.on([name]) for name in sample.names)
    gaps = [_best_gap(column, search) for column in columns if column.can_be_fitted]
    found = sorted((gap for gap in gaps if gap), key=lambda gap: gap.p_value)
    significant = [gap for gap in found if gap.p_value <= search.level]
    if search.guarded:
        return [gap for gap in significant if gap.lost_fraction > _WORTH_A_NOTE]
    return significant or found[:1]


def _best_gap(column: Sample, search: DetectorInput) -> Candidate | None:
    (ranking,) = column.ranked
    order = ranking.order[without_heaps(ranking.counts)]
    z, n = column.z[order, 0], len(order)
    if (ends := _emptiest_run(z)) is None:
        return None
    below, above = ends
    strays = above - below - 1
    if np.count_nonzero((column.z > z[below]) & (column.z < z[above])) > most_strays(column.rows):
        return None  # The band holds a heap.
    sides = [z[below] - z[below::-1], z[above:] - z[above]]
    if min(len(np.unique(side)) for side in sides) <= _SIDE_LEVELS:
        return None
    step = max(np.diff(np.unique(side)[: _SIDE_LEVELS + 1]).max() for side in sides)
    window = min(window_rows(n) // 4, *(len(side) - 1 for side in sides))
    density = window / max(*(side[window] for side in sides), step)
    expected = density * (z[above] - z[below] - step)
    if expected <= STRAY_COST * strays:
        return None
    # The density is itself an estimate, which gives the wait for the next row a Lomax tail. Any row could start it.
    empty = window * math.log1p((expected - STRAY_COST * strays) / window) - math.log(n)
    evidence = min(empty - math.log(search.sample.width), *(abruptness(side, 0) for side in sides))
    offset = z[below] + 1e-8
    # Each side is printed as the simplest number that a few more rows could have reached, but as it is on a grid.
    low, high = column.values[order[[below, above]], 0].tolist()
    slack = (
        0.0
        if column.cells[order[[below, above]]].all()
        else min(_SLACK_ROWS / density * column.scale[0], high / 4 - low / 4)
    )
    return Candidate(
        detector="gap",
        kind="gap",
        sample=column,
        weights=np.array([-1.0]),
        offset=offset,
        border=Border(
            rows=order[below - window : below + 1], depth=np.full(window + 1, n / density), precision=_SLACK_ROWS / n
        ),
        sharp=True,
        p_value=math.exp(-max(evidence, 0.0)),
        confidence=float(1 - strays / expected) if evidence > 0 else 0.0,
        lost_fraction=float(expected / (n + expected)),
        affected=(0,),
        unselected=offset - np.append(z, np.linspace(z[below], z[above], min(round(expected), 10 * n))),
        band=(simplest_between(low, low + slack), simplest_between(high - slack, high)),
        doubt=Doubt.TWO_GROUPS if search.guarded else None,
    )


def _emptiest_run(z: Floats) -> tuple[int, int] | None:
    """Of sorted values, the last before and the first after the stretch that most lacks rows. It may hold strays."""
    n = len(z)
    side, strays = max(round(_SIDE_SHARE * n), 2 * _SIDE_LEVELS), round(_EXCEPTIONS * n) + 1
    starts = np.arange(side, n - side - strays)
    if not len(starts):
        return None
    reach = np.maximum(z[starts] - z[starts - side], z[starts + strays + side] - z[starts + strays])
    ratio = np.divide(z[starts + strays] - z[starts], reach, out=np.zeros(len(starts)), where=reach > 0)
    if not ratio.any():
        return None
    best = ratio.argmax()
    first = max(starts[best] - strays, 0)
    near = z[first : starts[best] + 2 * strays]
    # The run with the most expected rows, less a cost for each row in it, from the lowest running total before it.
    total = (near - near[0]) * side / reach[best] - STRAY_COST * np.arange(len(near))
    last = int((total - np.minimum.accumulate(total)).argmax())
    return (first + int(total[:last].argmin()), first + last) if last else None


DETECTOR = Detector(
    step="Searching for gaps",
    assumption="The gap method looks only for empty bands in single columns, which distinct groups of rows also leave.",
    fewest_rows=100,
    find=_find,
)
