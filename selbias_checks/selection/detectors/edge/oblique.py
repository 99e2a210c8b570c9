"""Edges on several columns: planes at which the rows stop abruptly and behind which the synthetic rows go on.

They come from the hulls of pairs and triples, from rough directions on pairs, and from a search on all columns
together, whose planes are cut down to the fewest columns that fit. Each is judged on all rows with its columns.
"""

import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.detectors.edge import search
from selbias_checks.selection.detectors.edge.copula import SYNTHETIC_ROWS, draw_synthetic
from selbias_checks.selection.detectors.edge.edges import Edge
from selbias_checks.selection.detectors.edge.faces import promising_columns
from selbias_checks.selection.detectors.edge.pairs import pair_starts
from selbias_checks.selection.detectors.edge.planes import ROUGH_ROWS, Planes, search_rows
from selbias_checks.selection.numerics.pruning import eliminate, without_repeats
from selbias_checks.selection.numerics.shape import Floats, skewed_directions, whitener
from selbias_checks.selection.numerics.sharpness import window_rows

_SETTLED, _FINALISTS = 6, 3
"""Of the search on all columns together: the rough planes that are settled, and the edges that are then cut down."""
_HOPELESS = -3.0
"""A lifted plane with less evidence does not become significant by being let down."""
_FEW_COLUMNS = 4
"""Every size up to this is tried when a rule is cut down, however much the dropped columns seemed to matter."""
_LEAST_VACANCY = -2.5
"""Below this, a plane has synthetic rows behind it for only a few rows in a thousand, and is not worth cutting down."""
_NEEDED_Z = 6.0
"""A column with this z-score stays. It is high because the covariance of a fit to a few border rows is too small."""
_SAME_EDGE = 0.7
"""The share of an edge's nearest rows that lie along another, when the two are one."""
_SAME_ROWS = 0.85
"""The share of their nearest rows that two fits of one plane have in common."""
_COLUMN_SHARE = 0.06
"""A further column must add this share of the evidence. In a large table, a useless one adds more than chance would."""
_IDLE, _IDLE_SHARE = 0.05, 0.3
"""A column with so little of the largest weight must add this share more. On a grid, it gains by breaking ties."""
_SAME_DIRECTION = 0.995
"""The cosine above which two rough planes settle on the same edge."""


def oblique_edges(
    screened: Sample, joint: Sample, rng: np.random.Generator, hints: Iterable[dict[str, float]]
) -> list[Edge]:
    """`screened` may hold nulls; `joint` is complete rows on most of its columns. `hints` are further starts."""
    shared = draw_synthetic(screened, SYNTHETIC_ROWS, rng)

    def synthetic_like(sample: Sample) -> Floats:
        if sample.rows < screened.rows:  # The rows that have these columns may be unlike the others.
            return draw_synthetic(sample, SYNTHETIC_ROWS, rng)
        return shared[:, [screened.names.index(name) for name in sample.names]]

    @functools.cache
    def planes_on(names: tuple[str, ...]) -> Planes | None:
        own = screened.on(names)
        return Planes(own, synthetic_like(own)) if len(names) > 1 and own.can_be_fitted else None

    def from_start(named: dict[str, float], strays: int | None = None) -> Iterator[Edge]:
        """With `strays`, the weights are those of an edge that is already settled."""
        if planes := planes_on(tuple(named)):
            weights = np.array([list(named.values())]) / max(map(abs, named.values()))
            if strays is not None:
                yield planes.settle(weights, strays * planes.sample.rows // few.rows)[0][0]
            elif (lifted := planes.lifted(weights)[0]).evidence > _HOPELESS:
                yield planes.lowered(lifted)[0]

    glance, few = screened.head(ROUGH_ROWS), joint.head(search_rows(joint))
    found = [edge for start in (*hints, *pair_starts(glance, shared[:ROUGH_ROWS])) for edge in from_start(start)]
    for names in promising_columns(glance, shared[:ROUGH_ROWS]):
        if planes := planes_on(names):
            found += planes.faces()
    if few.width > 1 and few.can_be_fitted:
        for edge in _joint_edges(Planes(few, synthetic_like(joint)), rng):
            found += from_start(few.named(edge.weights), edge.strays)
    contenders = _contenders([edge for edge in found if edge.evidence > 0])
    return [planes.measured(edge) for edge in contenders if (planes := planes_on(edge.sample.names))]


def _contenders(edges: list[Edge]) -> list[Edge]:
    """Without those that repeat a better edge, or only add columns to it. The decision chooses among the rest."""

    def repeats(edge: Edge, better: Edge) -> bool:
        if edge.sample.names == better.sample.names:
            return _shared(edge, better, depth=4) > _SAME_ROWS
        return set(better.sample.names) < set(edge.sample.names) and _shared(edge, better) > _SAME_EDGE / 2

    return list(without_repeats(sorted(edges, key=lambda edge: -_merit(edge, edge.evidence)), repeats))


def separate(edges: Iterable[Edge], merit: Callable[[Edge], float]) -> list[Edge]:
    """The edges by falling merit, without any whose nearest rows mostly belong to a better one."""
    ranked = sorted(edges, key=lambda edge: -merit(edge))
    return list(without_repeats(ranked, lambda edge, better: _shared(edge, better) >= _SAME_EDGE))


def _shared(edge: Edge, other: Edge, depth: int = 2) -> float:
    """The share of the edge's nearest rows that are among the other's, taken to one part in `depth` of a window."""
    own, theirs = (
        e.sample.positions[e.border_rows(window_rows(e.sample.rows) // k)] for e, k in ((edge, 4), (other, depth))
    )
    return float(np.isin(own, theirs, kind="table").mean())


def _strength(edge: Edge) -> float:
    """Synthetic rows also go on behind the rim of a curved cloud, where rows thin out. So evidence must be sharp."""
    return min(edge.evidence, 2 * edge.sharpness)


def _merit(edge: Edge, strength: float) -> float:
    """For choosing among planes along the same rows. Each column must pay for itself."""
    weights = np.abs(edge.weights[edge.weights != 0])
    idle = int(np.count_nonzero(weights < _IDLE * weights.max()))
    return strength - edge.columns - abs(strength) * (_COLUMN_SHARE * edge.columns + _IDLE_SHARE * idle)


def _joint_edges(planes: Planes, rng: np.random.Generator) -> Iterator[Edge]:
    z, scatter = planes.sample.z, planes.scatter
    whitening = whitener(np.cov(z.T))
    skewed = skewed_directions((z - z.mean(axis=0)) @ whitening, rng) @ whitening
    starts = np.vstack([skewed, search.screen(z, planes.limits.room, planes.synthetic, scatter, rng)])
    covariances = dict(planes.settle(search.distinct(*planes.rough(starts), scatter, _SAME_DIRECTION)[:_SETTLED]))
    finalists = separate(covariances, _strength)[:_FINALISTS]
    # Strays can hold a plane askew, or keep the screen from seeing it. They hardly move the third moment.
    lifted = planes.lifted(np.array([skewed[0], *(edge.weights for edge in finalists)]))
    covariances |= dict(planes.lowered(edge) for edge in separate(lifted, _strength) if edge.evidence > _HOPELESS)
    for edge in separate(covariances, _strength)[:_FINALISTS]:
        if edge.own_measurements["vacancy"] > _LEAST_VACANCY:
            yield _simplest(planes, edge, covariances[edge])


def _simplest(planes: Planes, edge: Edge, covariance: Floats) -> Edge:
    """Of the edges left along the same rows as columns are dropped one by one, the best."""
    path = list(eliminate(edge.weights, covariance))[:-1]
    needed = next((k for k, (score, _) in enumerate(path) if score > _NEEDED_Z**2), len(path))
    reduced = [w for k, (_, w) in enumerate(path) if needed - 3 <= k < needed or np.count_nonzero(w) <= _FEW_COLUMNS]
    options = [fit[0] for fit in planes.settle(np.array(reduced), edge.strays)] if reduced else []
    options = [edge, *(option for option in options if _shared(option, edge) > _SAME_EDGE / 2)]
    return max(options, key=lambda option: _merit(option, _strength(option)))
