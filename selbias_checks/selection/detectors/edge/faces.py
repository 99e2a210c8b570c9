"""Faces of the convex hull of every two or three columns. A cut with no exceptions is one of them.

Each set of columns is looked at alone, so the table's other edges cannot draw the search away from a cut.
"""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from selbias_checks.selection.data.sample import FEWEST_ROWS, Sample
from selbias_checks.selection.detectors.edge.vacancy import promise
from selbias_checks.selection.numerics.shape import Floats, distinct_rows

_MOST_TRIPLES = 120
"""All those of ten columns. Each costs about a millisecond."""
_FEWEST_LEVELS = 8
"""A column with fewer values splits the rows into layers, each with a rim of its own. It is only tried in pairs."""
_LEAST_WEIGHT = {2: 0.01, 3: 0.08}
"""Against the largest. A face that leans less on a column is an edge of the other columns."""
_SCORED = 8
"""Of one hull, the faces with the most synthetic rows behind them. Most faces have none."""
_FINALISTS = {2: 7, 3: 5}
"""The sets of columns, of each size, whose faces are then measured on all rows. A narrow table has fewer."""
_LEAST_PROMISE = 1.5
"""Below this, hardly more synthetic rows lie behind a face than before its first few rows."""


def promising_columns(sample: Sample, synthetic: Floats) -> Iterator[tuple[str, ...]]:
    """The pairs and triples whose best faces look most like cuts. `sample` may hold nulls."""
    for size, sets in ((2, list(itertools.combinations(range(sample.width), 2))), (3, _triples(sample))):
        best = {}
        for columns in sets:
            z = sample.z[:, columns]
            faces = best_faces(z[~np.isnan(z.sum(axis=1))], synthetic[:, columns])
            best[columns] = max((face[0] for face in faces), default=0.0)
        finalists = min(_FINALISTS[size], sample.width + 1 - size)
        for columns in sorted(best, key=best.__getitem__, reverse=True)[:finalists]:
            if best[columns] > _LEAST_PROMISE:
                yield tuple(sample.names[j] for j in columns)


def best_faces(z: Floats, synthetic: Floats) -> list[tuple[float, Floats, float]]:
    """The promise, weights and offset of the likeliest faces of some complete rows, best first."""
    points = z[distinct_rows(z)]
    if len(points) < FEWEST_ROWS // 2:
        return []
    try:
        planes = -ConvexHull(points).equations
    except QhullError:  # The rows lie in one line or plane.
        return []
    influence = np.abs(planes[:, :-1])
    planes = planes[influence.min(axis=1) > _LEAST_WEIGHT[z.shape[1]] * influence.max(axis=1)]
    margins = planes[:, :-1] @ synthetic.T
    behind = (margins < -planes[:, -1:] - 1e-7).sum(axis=1)
    chosen = np.argsort(-behind, kind="stable")[:_SCORED]
    weights, offsets = planes[chosen, :-1], planes[chosen, -1:]
    promises = promise(weights @ points.T + offsets, margins[chosen] + offsets)
    return [(promises[k], weights[k], offsets[k, 0]) for k in np.argsort(-promises, kind="stable")]


def _triples(sample: Sample) -> list[tuple[int, ...]]:
    """Of too many, those whose normal scores have the largest `mean(x * y * z)`, which is 0 under a Gaussian copula."""
    fine = [j for j, ranking in enumerate(sample.ranked) if len(ranking.counts) >= _FEWEST_LEVELS]
    triples: list[tuple[int, ...]] = list(itertools.combinations(fine, 3))
    if len(triples) > _MOST_TRIPLES:
        moments = np.abs([sample.scores.T * column @ sample.scores for column in sample.scores.T])
        triples.sort(key=lambda triple: -moments[triple])
    return triples[:_MOST_TRIPLES]
