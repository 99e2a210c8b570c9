"""Edges on one column, told apart from natural limits, clipping and flat ranges."""

import math
from collections.abc import Iterator

import numpy as np

from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.detectors.edge.edges import NEAR, Edge, end_density, log_ratio
from selbias_checks.selection.detectors.edge.limits import natural_limits
from selbias_checks.selection.findings.finding import Doubt, FindingKind
from selbias_checks.selection.numerics.shape import Floats
from selbias_checks.selection.numerics.sharpness import (
    abruptness,
    count_strays,
    most_strays,
    sharpness,
    usual_counts,
    window_rows,
    without_heaps,
)

_LEVELS_IN_WINDOW = 3
"""On a grid, fewer levels cannot tell a step from a ramp."""
_FEWEST_LEVELS = 8
"""A column with fewer distinct values is a scale or a code, whose ends say nothing."""
_FAINTEST = 4.0
"""With less evidence for a cut, rows that end just short of a natural limit are taken to end at it."""
_TESTS = 4
"""Two ends, each by two tests."""
_POOLED = 1.25
"""Sharpness is a mean over three windows. The widest alone holds 1.6 times as much, so this much is safe to claim."""
_FEWEST_UNHEAPED, _MOST_UNHEAPED = 100, 0.97
"""Heaps are cut down only if that leaves so many rows, and no more than this share."""
_NEXT = 3
"""The values after the last one that its rows are compared with."""
_NEARLY_EMPTY = 5
"""A first level with this many times fewer rows than each of the next holds only strays."""
_PILE, LEAST_PILE, _HEAP = 3.0, 1.8, 1.5
"""Times the rows at its neighbours: a pile on one column, a pile on any line, and a heap at a round number."""
_MOMENTS = 4
"""Neyman's smooth test of uniformity usually takes four."""
_FLAT, _FLAT_BY_CHANCE = 0.003, 10
"""An even column's unevenness is about `_MOMENTS` over the rows. This allows a slope of a tenth either way."""
_CHANCE_ROWS, _CHANCE_SHARE = 5, 0.002
"""A pile must exceed its neighbours by so many rows and this share of all, or sparse tails would be full of piles."""


def column_edges(column: Sample) -> Iterator[Edge]:
    """Both ends of a sample of one column."""
    column = column.take(column.names, column.ranked[0].order)
    z, cells, jitter = column.z[:, 0], column.cells[:, 0], column.jitter[:, 0]
    counts, limits = column.ranked[0].counts, natural_limits(column)
    unheaped = without_heaps(counts)
    heaped = _FEWEST_UNHEAPED <= len(unheaped) < _MOST_UNHEAPED * len(z)
    unevenness = _unevenness(np.sort(z + jitter))
    shared = {
        "levels": min(math.log(len(z) ** 2 / (counts @ counts)), 6.0),
        "heaps": 1 - len(unheaped) / len(z),
    }
    for sign, floor, ceiling in (
        (1, limits.floors[0], limits.ceilings[0]),
        (-1, -limits.ceilings[0], -limits.floors[0]),
    ):
        values, spread_out = sign * z, sign * (z + jitter)
        # Seen from the other end, a limit is stretched less: the last rows before it are not the subject.
        far = 2 * ceiling - np.median(values[values < ceiling]) if np.any(values < ceiling) else ceiling
        distance = _unbounded(spread_out, floor, far)
        widths = cells * _slope(values, cells, floor, far)
        sharp, end = _sharpest_end(distance, widths)
        if heaped:
            # Beside a heap, the ordinary rows before it would be taken for strays.
            clearer, other = _sharpest_end(distance[unheaped], widths[unheaped])
            # A heap that was cut down can pass for a few strays, but all its rows would break the rule.
            holds = np.count_nonzero(values < values[unheaped[other]]) <= most_strays(len(z))
            if holds and (clearer > sharp or values[unheaped[other]] < values[end]):
                sharp, end = clearer, unheaped[other]
        limit, on_limit = _first_full_level(values, values[end])
        inside = values >= limit
        plain, middle = np.sort(spread_out[inside]), values[len(z) // 2]
        evidence = max(_POOLED * sharp, abruptness(np.sort(distance[inside]), len(z) - len(plain)))

        kind: FindingKind = "natural_limit"
        doubt, pile = None, pile_up(values, limit)
        hugs = evidence < _FAINTEST and limit - floor < (plain[window_rows(len(plain))] - limit) / 2
        if hugs or limit - floor <= 1.01 * cells[values == limit][0]:
            doubt, evidence, limit = Doubt.AT_LIMIT, max(abruptness(plain, 0), pile), min(floor, limit)
        elif len(counts) < _FEWEST_LEVELS:
            doubt, evidence = Doubt.FEW_LEVELS, max(evidence, pile)
        elif pile > 0:
            kind, doubt, evidence = "clipping", Doubt.PILE, pile
        elif unevenness < _FLAT + _FLAT_BY_CHANCE / len(z):
            doubt = Doubt.FLAT
        else:
            kind = "cut"
        yield Edge(
            sample=column,
            weights=np.array([float(sign)]),
            offset=1e-8 - limit,
            margin=values + (1e-8 - limit),
            distance=distance - distance[inside].min(),
            shaping=unheaped if heaped else slice(None),
            sharpness=sharp,
            evidence=evidence - math.log(_TESTS),
            own_measurements={
                **shared,
                "end_rows": math.log(on_limit),
                "far_density": end_density(-plain[::-1], NEAR),
                "room_to_limit": log_ratio(max(limit - floor, 0), max(middle - floor, 0)) if floor > -np.inf else 0.0,
                "has_limit": float(floor > -np.inf),
            },
            kind=kind,
            doubt=doubt,
        )


def _unbounded(values: Floats, floor: float, ceiling: float) -> Floats:
    """The values on a scale without limits: as they are, their log, or their logit."""
    sides = [
        sign * np.log(np.maximum(sign * (values - limit), 1e-12))
        for sign, limit in ((1, floor), (-1, ceiling))
        if np.isfinite(limit)
    ]
    return np.sum(sides, axis=0) if sides else values


def _slope(values: Floats, cells: Floats, floor: float, ceiling: float) -> Floats:
    """The derivative of `_unbounded`."""
    if np.isinf(floor) and np.isinf(ceiling):
        return np.ones_like(values)
    return 1 / (np.abs(values - floor) + cells / 2 + 1e-12) + 1 / (np.abs(ceiling - values) + cells / 2 + 1e-12)


def _sharpest_end(distance: Floats, cells: Floats) -> tuple[float, int]:
    """The sharpness of the low end, and the first row that is not a stray."""
    order = np.argsort(distance)
    least_reach = _LEVELS_IN_WINDOW * float(np.median(cells[order[: window_rows(len(order))]]))
    return sharpness(distance[order], least_reach), int(order[count_strays(distance[order])])


def _first_full_level(values: Floats, end: float) -> tuple[float, int]:
    """The value at which rows begin, and how many have it.

    A stray in the cell next to the edge can pass for its first row. Its level is then nearly empty.
    """
    levels, counts = np.unique(values[values >= end], return_counts=True)
    nearly_empty = len(levels) > 1 + _NEXT and _NEARLY_EMPTY * counts[0] < counts[1 : 1 + _NEXT].min()
    first = int(nearly_empty and np.count_nonzero(values <= end) <= most_strays(len(values)))
    return float(levels[first]), int(counts[first])


def pile_up(values: Floats, end: float, times: float = _PILE) -> float:
    """The evidence that far more rows equal `end` than any value further in; 0 unless that is clear.

    They must be `times` as many as at the next three values, and outdo any heap at a round number nearby.
    """
    counts = np.unique(values[values >= end], return_counts=True)[1]
    if len(counts) < _NEXT:
        return 0.0
    near = np.cumsum(counts[1:-1]) - counts[1:-1] < max(window_rows(len(values)), 2 * counts[0])
    neighbours = usual_counts(counts[1:])[:-1]
    heaped = counts[1:-1] > _HEAP * neighbours + 3 * np.sqrt(neighbours)
    # One heap far away may be a default value. Several are a habit of rounding.
    heaps = np.sort(np.append([0, 0], counts[1:-1][heaped]))
    adjacent, heap = counts[1 : 1 + _NEXT].mean(), counts[1:-1][near & heaped].max(initial=heaps[-2])
    chance = _CHANCE_ROWS + _CHANCE_SHARE * len(values)
    if counts[0] < max(times * adjacent, LEAST_PILE * adjacent + chance, 2 * heap + chance):
        return 0.0
    usual = max(adjacent, heap)
    return float(counts[0] * math.log(counts[0] / usual) - counts[0] + usual)


def _unevenness(ordered: Floats) -> float:
    """How far a column is from being even from end to end: the sum of its first four squared Legendre moments."""
    inner = ordered[len(ordered) // 100 : len(ordered) - len(ordered) // 100]
    polynomials = np.polynomial.legendre.legvander(2 * (inner - inner[0]) / (np.ptp(inner) or 1) - 1, _MOMENTS)[:, 1:]
    return float(np.square(polynomials.mean(axis=0)) @ (2 * np.arange(1, _MOMENTS + 1) + 1))
