"""Edges on one column, told apart from natural limits, clipping and flat ranges."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.ndimage import median_filter

from selbias_checks.selection.detectors.edge.edges import Edge
from selbias_checks.selection.detectors.edge.limits import Limits
from selbias_checks.selection.detectors.edge.sharpness import count_strays, sharpness, window_rows
from selbias_checks.selection.doubt import Doubt
from selbias_checks.selection.result import Kind
from selbias_checks.selection.sample import Floats, Sample

_LEVELS_IN_WINDOW = 3
_HEAP_NEIGHBOURS = 9
_FEWEST_LEVELS = 8
"""A column with fewer distinct values is a scale or a code, whose ends say nothing."""


def column_edges(sample: Sample, limits: Limits, jitter: Floats) -> Iterator[Edge]:
    """Both ends of every column. `jitter` spreads tied values over their cells."""
    for j in range(sample.width):
        flat = _is_flat(sample.z[:, j] + jitter[:, j])
        thinned = _without_heaps(sample.z[:, j])
        for sign, floor, ceiling in (
            (1, limits.floors[j], limits.ceilings[j]),
            (-1, -limits.ceilings[j], -limits.floors[j]),
        ):
            values, cells = sign * sample.z[:, j], sample.cells[:, j]
            spread_out = values + sign * jitter[:, j]
            # Seen from the other end, a limit is stretched less: the last rows before it are not the subject.
            far = 2 * ceiling - np.median(values[values < ceiling]) if np.any(values < ceiling) else ceiling
            distance = _unbounded(spread_out, floor, far)
            order = np.argsort(distance)
            end = order[count_strays(distance[order])]
            widths = cells * _slope(values, cells, floor, far)
            evidence = _evidence(distance, widths)
            if thinned is not None and (clearer := _evidence(distance[thinned], widths[thinned])) > evidence:
                # Beside a heap, the ordinary rows before it would be taken for strays.
                by_distance = thinned[np.argsort(distance[thinned])]
                evidence, end = clearer, by_distance[count_strays(distance[by_distance])]
            plain = _evidence(spread_out, cells) if np.isfinite(floor) else -math.inf
            pile = pile_up(values, values[end])

            kind: Kind = "cut"
            doubt = None
            if values[end] - floor <= 1.01 * cells[end] or (
                plain > 10 and evidence < 0 and _hugs(values, order, end, floor)
            ):
                kind, doubt, evidence = "natural_limit", Doubt.AT_LIMIT, max(plain, pile)
            elif len(np.unique(values)) < _FEWEST_LEVELS:
                kind, doubt, evidence = "natural_limit", Doubt.FEW_LEVELS, max(evidence, pile)
            elif pile > 0:
                kind, doubt, evidence = "clipping", Doubt.PILE, pile
            elif flat:
                kind, doubt = "natural_limit", Doubt.FLAT
            weights = np.zeros(sample.width)
            weights[j] = sign
            offset = 1e-8 - (min(floor, values[end]) if doubt == Doubt.AT_LIMIT else values[end])
            yield Edge(
                weights=weights,
                offset=offset,
                margin=values + offset,
                distance=distance - distance[end],
                sharpness=evidence,
                kind=kind,
                doubt=doubt,
                settled=doubt == Doubt.AT_LIMIT,
            )


def _unbounded(values: Floats, floor: float, ceiling: float) -> Floats:
    """The values on a scale without limits: as they are, their log, or their logit."""
    if np.isinf(floor) and np.isinf(ceiling):
        return values
    sides = [
        sign * np.log(np.maximum(sign * (values - limit), 1e-12))
        for sign, limit in ((1, floor), (-1, ceiling))
        if np.isfinite(limit)
    ]
    return np.sum(sides, axis=0)


def _slope(values: Floats, cells: Floats, floor: float, ceiling: float) -> Floats:
    """The derivative of `_unbounded`."""
    if np.isinf(floor) and np.isinf(ceiling):
        return np.ones_like(values)
    return 1 / (np.abs(values - floor) + cells / 2 + 1e-12) + 1 / (np.abs(ceiling - values) + cells / 2 + 1e-12)


def _evidence(distance: Floats, cells: Floats) -> float:
    order = np.argsort(distance)
    near = order[: window_rows(len(order))]
    return sharpness(distance[order], _LEVELS_IN_WINDOW * float(np.median(cells[near])))


def _without_heaps(values: Floats) -> np.ndarray | None:
    """The rows left when each heap at a round number is cut down to the size of its neighbours; None with no heaps.

    Heaps drown an edge in noise, while the values between them still show it.
    """
    order = np.argsort(values, kind="stable")
    _, starts, counts = np.unique(values[order], return_index=True, return_counts=True)
    usual = median_filter(counts, size=_HEAP_NEIGHBOURS, mode="mirror")
    allowed = np.where(counts > 2 * usual + 2, usual + 1, counts)
    kept = order[np.arange(len(values)) < np.repeat(starts + allowed, counts)]
    return kept if 100 <= len(kept) < 0.97 * len(values) else None


def _hugs(values: Floats, order: np.ndarray, end: int, floor: float) -> bool:
    """Whether the rows end so near the floor that little could fit between."""
    return bool(values[end] - floor < 0.25 * (values[order[window_rows(len(order))]] - values[end]))


def pile_up(values: Floats, end: float, times: float = 3.0) -> float:
    """The evidence that far more rows equal `end` than any value further in; 0 unless that is clear.

    They must be `times` as many as at the next three values, and outdo any heap at a round number nearby.
    """
    counts = np.unique(values[values >= end], return_counts=True)[1]
    if len(counts) < 3:
        return 0.0
    near = np.cumsum(counts[1:-1]) - counts[1:-1] < max(window_rows(len(values)), 2 * counts[0])
    neighbours = (np.append(counts[2], counts[1:-2]) + counts[2:]) / 2
    heaped = counts[1:-1] > 1.5 * neighbours + 3 * np.sqrt(neighbours)
    # One heap far away may be a default value. Several are a habit of rounding.
    heaps = np.sort(np.append([0, 0], counts[1:-1][heaped]))
    adjacent, heap = counts[1:4].mean(), counts[1:-1][near & heaped].max(initial=heaps[-2])
    chance = 5 + len(values) / 500
    if counts[0] < max(times * adjacent, 1.8 * adjacent + chance, 2 * heap + chance):
        return 0.0
    usual = max(adjacent, heap)
    return float(counts[0] * math.log(counts[0] / usual) - counts[0] + usual)


def _is_flat(values: Floats) -> bool:
    """Whether a column is about even from end to end, by its first four Legendre moments.

    Some slope or roughness is allowed, as counters and codes have. A hump is not: the middle of a bell looks so.
    """
    low, high = np.quantile(values, [0.01, 0.99])
    inner = values[(values > low) & (values < high)]
    if not len(inner):
        return False
    polynomials = np.polynomial.legendre.legvander(2 * (inner - low) / (high - low) - 1, 4)[:, 1:]
    moments = polynomials.mean(axis=0) * np.sqrt(2 * np.arange(1, 5) + 1)
    humped = moments[1] < -max(3.3 / math.sqrt(len(inner)), 0.06)
    return bool(moments @ moments < 0.035 + 8 / len(inner) and not humped)
