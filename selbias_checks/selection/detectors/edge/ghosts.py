"""Ghost rows: what the table would look like if its columns' own shapes and rank correlations were all there is."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from scipy.stats import rankdata

from selbias_checks.selection.sample import Floats, whitener


def normal_scores(z: Floats) -> Floats:
    """Each column's ranks, mapped to a standard normal."""
    return ndtri((rankdata(z, axis=0) - 0.5) / len(z))


def draw_ghosts(z: Floats, scores: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Rows from a Gaussian copula over the columns' own values, given their normal `scores`."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(scores.T)))
    latent = rng.normal(size=(count, z.shape[1])) @ (axes * np.sqrt(np.maximum(variances, 0)) @ axes.T)
    quantiles = np.sort(z, axis=0)[(np.arange(count) * 2 + 1) * len(z) // (2 * count)]
    ghosts = np.empty_like(latent)
    np.put_along_axis(ghosts, np.argsort(latent, axis=0), quantiles, axis=0)
    return ghosts


class Clumping:
    """Measures whether rows sit in clumps, as repeated measurements of a unit and the steps of a time series do."""

    def __init__(self, scores: Floats, rng: np.random.Generator) -> None:
        self._real = (scores @ whitener(np.atleast_2d(np.cov(scores.T)))).astype(np.float32)
        self._ghosts = rng.standard_normal(scores.shape, dtype=np.float32)

    def around(self, rows: NDArray[np.intp]) -> float:
        """The typical log ratio of real to ghost density at these rows, from their third-nearest neighbours."""
        points = self._real[rows]
        real, ghost = _squared_distance(points, self._real, 3), _squared_distance(points, self._ghosts, 2)
        return float(np.median(np.log(ghost / real))) * min(points.shape[1], 4) / 2


def _squared_distance(points: Floats, others: Floats, rank: int) -> Floats:
    partial = np.square(others).sum(axis=1) - 2 * points @ others.T
    return np.maximum(np.partition(partial, rank, axis=1)[:, rank] + np.square(points).sum(axis=1), 1e-6)
