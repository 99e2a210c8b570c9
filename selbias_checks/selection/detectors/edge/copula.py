"""Synthetic rows: what the table would look like if its columns' shapes and rank correlations were all there is."""

import numpy as np
from scipy.special import chndtrix, gammaincinv

from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.numerics.ranking import normal_scores
from selbias_checks.selection.numerics.shape import Floats, Rows, whitener

SYNTHETIC_ROWS = 6000
"""A cut that takes a twentieth of the rows then has some tens of them behind it."""
_NEIGHBOUR = 3
"""The nearest is too noisy a measure of density, and the tenth lies outside a small clump."""


def rank_correlations(sample: Sample) -> Floats:
    """The correlations of the normal scores, each on the rows that have both columns."""
    squares = np.square(sample.scores).T @ ~np.isnan(sample.z)
    return sample.scores.T @ sample.scores / np.sqrt(squares * squares.T + 1e-12)


def draw_synthetic(sample: Sample, count: int, rng: np.random.Generator) -> Floats:
    """Standardised rows from a Gaussian copula over the columns' own values."""
    variances, axes = np.linalg.eigh(rank_correlations(sample))
    latent = (axes * np.sqrt(np.maximum(variances, 0)) @ axes.T) @ rng.normal(size=(sample.width, count))
    for column, ranking in zip(latent, sample.ranked, strict=True):
        column[np.argsort(column)] = ranking.ordered[(np.arange(count) * 2 + 1) * len(ranking.ordered) // (2 * count)]
    return latent.T


def clumping(sample: Sample, rows: Rows) -> float:
    """The typical log ratio of real to synthetic density at these rows, from their third-nearest neighbours.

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
    # Whitened synthetic rows are standard normal, so their squared distances from a row are noncentral chi-squared.
    to_synthetic = chndtrix(gammaincinv(_NEIGHBOUR, 0.5) / sample.rows, sample.width, lengths[rows].astype(float))
    return float(np.median(np.log(to_synthetic / np.maximum(to_real, 1e-6)))) * min(sample.width, 4) / 2
