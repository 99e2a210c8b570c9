"""Ghost rows: what the table would look like if its columns' own shapes and rank correlations were all there is."""

import numpy as np
from scipy.special import chndtrix, gammaincinv

from selbias_checks.selection.sample import Rows, Sample
from selbias_checks.selection.shape import Floats, normal_scores, whitener

_NEIGHBOUR = 3


def rank_correlations(sample: Sample) -> Floats:
    """The correlations of the normal scores, each on the rows that have both columns."""
    squares = np.square(sample.scores).T @ ~np.isnan(sample.z)
    return sample.scores.T @ sample.scores / np.sqrt(squares * squares.T + 1e-12)


def draw_ghosts(sample: Sample, count: int, rng: np.random.Generator) -> Floats:
    """Standardised rows from a Gaussian copula over the columns' own values."""
    variances, axes = np.linalg.eigh(rank_correlations(sample))
    latent = rng.normal(size=(count, sample.width)) @ (axes * np.sqrt(np.maximum(variances, 0)) @ axes.T)
    ranks = (np.arange(count)[:, None] * 2 + 1) * np.count_nonzero(~np.isnan(sample.z), axis=0) // (2 * count)
    ghosts = np.empty_like(latent)
    np.put_along_axis(ghosts, np.argsort(latent, axis=0), np.take_along_axis(np.sort(sample.z, axis=0), ranks, 0), 0)
    return ghosts


def clumping(sample: Sample, rows: Rows) -> float:
    """The typical log ratio of real to ghost density at these rows, from their third-nearest neighbours.

    It is high where rows sit in clumps, as repeated measurements of a unit and the steps of a time series do.
    """
    scores = normal_scores(sample.z + sample.jitter) if sample.jitter.any() else sample.scores
    real = (scores @ whitener(np.cov(scores.T))).astype(np.float32)
    lengths = np.square(real).sum(axis=1)
    squares = -2 * real[rows] @ real.T
    squares += lengths
    for _ in range(_NEIGHBOUR):  # Several times faster than a partition. The first to go is the row itself.
        squares[np.arange(len(rows)), squares.argmin(axis=1)] = np.inf
    to_real = squares.min(axis=1) + lengths[rows]
    # Whitened ghosts are standard normal, so their squared distances from a row follow a noncentral chi-squared law.
    to_ghost = chndtrix(gammaincinv(_NEIGHBOUR, 0.5) / sample.rows, sample.width, lengths[rows].astype(float))
    return float(np.median(np.log(to_ghost / np.maximum(to_real, 1e-6)))) * min(sample.width, 4) / 2
