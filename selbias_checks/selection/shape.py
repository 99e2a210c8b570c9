"""Summaries of the shape of a set of rows, which several detectors use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

Floats = NDArray[np.floating[Any]]

_SHAPE_ROWS = 4000
_FREEDOM = 3
_ROUNDS = 12


def whitener(scatter: Floats) -> Floats:
    """The symmetric matrix that turns rows with this scatter into uncorrelated ones of unit spread."""
    variances, axes = np.linalg.eigh(np.atleast_2d(scatter))
    return axes / np.sqrt(np.maximum(variances, 1e-15 * variances[-1])) @ axes.T


def robust_shape(z: Floats) -> tuple[Floats, Floats]:
    """Centre and scatter matrix under a t distribution, which outliers barely move."""
    z, center, scatter = z[:_SHAPE_ROWS], np.zeros(z.shape[1]), np.eye(z.shape[1])
    for _ in range(_ROUNDS):
        weights = 1 / (_FREEDOM + np.square((z - center) @ whitener(scatter)).sum(axis=1))
        center = weights @ z / weights.sum()
        scatter = (z - center).T * weights @ (z - center) / weights.sum() + 1e-10 * np.eye(len(center))
    return center, scatter


def normal_scores(z: Floats) -> Floats:
    """Each column's ranks, mapped to a standard normal. Ties share their middle rank, and NaN becomes 0."""
    scores = np.zeros(z.shape)
    for j, column in enumerate(z.T):
        present = ~np.isnan(column)
        _, level, counts = np.unique(column[present], return_inverse=True, return_counts=True)
        scores[present, j] = ndtri((np.cumsum(counts) - counts / 2) / len(level))[level]
    return scores


def skewed_directions(y: Floats, rng: np.random.Generator, most: int = 4) -> Floats:
    """Distinct local maxima of the third moment of whitened rows, which is largest across a cut."""
    y, d = y[:10_000], y.shape[1]
    directions = rng.normal(size=(8 + d, d))
    for _ in range(_ROUNDS):
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        pull = np.square(directions @ y.T) @ y / len(y)
        skew = (pull * directions).sum(axis=1, keepdims=True)
        directions = pull + 0.2 * skew * directions + 1e-12
    directions = (directions / np.linalg.norm(directions, axis=1, keepdims=True))[np.argsort(-skew[:, 0])]
    return directions[~np.tril(directions @ directions.T > 0.95, -1).any(axis=1)][:most]


def spread_of(margin: Floats) -> float:
    """A standard deviation that outliers do not move: by the central 80%, unless that is all one value."""
    low, high = np.quantile(margin, [0.1, 0.9])
    return float((high - low) / (2 * ndtri(0.9)) if high - low > 1e-6 * np.abs(margin).mean() else margin.std())
