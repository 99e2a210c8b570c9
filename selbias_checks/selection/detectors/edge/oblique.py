"""Edges on several columns: planes at which the rows stop abruptly and behind which the ghosts go on.

Starts come from the columns that are searched together, and from every pair. Each is then cut down to the fewest
columns that fit, and judged on all the rows that have those columns.
"""

import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from selbias_checks.selection.detectors.edge import search
from selbias_checks.selection.detectors.edge.edges import Edge
from selbias_checks.selection.detectors.edge.pairs import pair_starts
from selbias_checks.selection.detectors.edge.planes import Planes
from selbias_checks.selection.pruning import eliminate
from selbias_checks.selection.sample import Sample
from selbias_checks.selection.shape import Floats, skewed_directions, whitener
from selbias_checks.selection.sharpness import window_rows

_FINALISTS = 4
_FEW_COLUMNS = 4
"""Every size up to this is tried when a rule is cut down, however much the dropped columns seemed to matter."""
_LEAST_VACANCY = -2.5
"""Below this, a plane has ghosts behind it for only a few rows in a thousand, and is not worth cutting down."""
_NEEDED_Z = 6.0
_SAME_EDGE = 0.7
"""The share of an edge's nearest rows that lie along another, when the two are one."""
_COLUMN_SHARE = 0.06
"""A further column must add this share of the evidence. In a large table, a useless one adds more than chance would."""
_IDLE, _IDLE_SHARE = 0.05, 0.3
"""A column with so little of the largest weight must add this share more. On a grid, it gains by breaking ties."""
_SAME_DIRECTION = 0.995


def oblique_edges(
    screened: Sample, joint: Sample, rng: np.random.Generator, hints: Iterable[dict[str, float]]
) -> list[Edge]:
    """`screened` may hold nulls; `joint` is complete rows on most of its columns. `hints` are further starts."""

    @functools.cache
    def planes_on(names: tuple[str, ...]) -> Planes | None:
        own = joint if names == joint.names else screened.on(names)
        return Planes(own, rng) if len(names) > 1 and own.can_be_fitted else None

    def on_own_rows(named: dict[str, float], strays: int | None = None) -> Iterator[tuple[Planes, Edge]]:
        """With `strays`, the weights are those of an edge that is already settled."""
        if planes := planes_on(tuple(named)):
            weights = np.array(list(named.values())) / max(map(abs, named.values()))
            if strays is None or planes.sample.rows > joint.rows:
                yield planes, planes.past_strays(weights)[0]
            else:
                yield planes, planes.settle(weights[None], strays)[0][0]

    found = [pair for start in (*hints, *pair_starts(screened, rng)) for pair in on_own_rows(start)]
    if planes := planes_on(joint.names):
        for edge in _joint_edges(planes, rng):
            whole = edge.columns == joint.width
            found += [(planes, edge)] if whole else on_own_rows(joint.named(edge.weights), edge.strays)
    best = separate((edge for _, edge in found), _merit)
    return [planes.measured(edge) for planes, edge in found if edge in best and edge.evidence > 0]


def separate(edges: Iterable[Edge], merit: Callable[[Edge], float]) -> list[Edge]:
    """The edges by falling merit, without any whose nearest rows mostly belong to a better one."""
    chosen: list[Edge] = []
    for edge in sorted(edges, key=lambda edge: -merit(edge)):
        if all(_shared(edge, better) < _SAME_EDGE for better in chosen):
            chosen.append(edge)
    return chosen


def _shared(edge: Edge, other: Edge) -> float:
    """The share of the edge's nearest rows that lie along the other."""
    own, theirs = (
        e.sample.positions[e.border_rows(window_rows(e.sample.rows) // k)] for e, k in ((edge, 4), (other, 2))
    )
    return float(np.isin(own, theirs, kind="table").mean())


def _strength(edge: Edge) -> float:
    """Ghosts also go on behind the rim of a curved cloud, where rows thin out. So evidence counts only if sharp."""
    return min(edge.evidence, 2 * edge.sharpness)


def _merit(edge: Edge) -> float:
    """For choosing among planes along the same rows. Each column must pay for itself."""
    weights, strength = np.abs(edge.weights[edge.weights != 0]), _strength(edge)
    idle = int(np.count_nonzero(weights < _IDLE * weights.max()))
    return strength - edge.columns - abs(strength) * (_COLUMN_SHARE * edge.columns + _IDLE_SHARE * idle)


def _joint_edges(planes: Planes, rng: np.random.Generator) -> Iterator[Edge]:
    z, scatter = planes.sample.z, planes.scatter
    whitening = whitener(np.cov(z.T))
    skewed = skewed_directions((z - z.mean(axis=0)) @ whitening, rng) @ whitening
    weights = planes.rough(np.vstack([skewed, search.screen(z, planes.limits.room, planes.ghosts, scatter, rng)]))
    covariances = dict(planes.settle(search.distinct(weights, np.zeros(len(weights)), scatter, _SAME_DIRECTION)))
    finalists = separate(covariances, _strength)[:_FINALISTS]
    # Strays can hold a plane askew, or keep the screen from seeing it. They hardly move the third moment.
    covariances |= dict(map(planes.past_strays, [skewed[0], *(edge.weights for edge in finalists)]))
    for edge in separate(covariances, _strength)[:_FINALISTS]:
        if edge.own_measurements["vacancy"] > _LEAST_VACANCY:
            yield _simplest(planes, edge, covariances[edge])


def _simplest(planes: Planes, edge: Edge, covariance: Floats) -> Edge:
    """Of the edges left along the same rows as columns are dropped one by one, the best."""
    path = list(eliminate(edge.weights, covariance))[:-1]
    needed = next((k for k, (score, _) in enumerate(path) if score > _NEEDED_Z**2), len(path))
    reduced = [w for k, (_, w) in enumerate(path) if needed - 3 <= k < needed or np.count_nonzero(w) <= _FEW_COLUMNS]
    options = [fit[0] for fit in planes.settle(np.array(reduced), edge.strays)] if reduced else []
    return max([edge, *(option for option in options if _shared(option, edge) > _SAME_EDGE / 2)], key=_merit)
