"""Summaries of the shape of a set of rows, which several detectors use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

Floats = NDArray[np.floating[Any]]
Rows = NDArray[np.intp]

_SHAPE_ROWS = 4000
"""These fix a scatter matrix to about 2%."""
_FREEDOM = 3
"""The heaviest tails that still have a variance."""
_ROUNDS = 12
"""Of either fixed-point iteration. Both only start or scale another fit, so neither need converge."""
_SKEW_ROWS = 10_000
"""On these, a third moment is known to about 0.03."""
_SAME_COSINE = 0.95
"""Directions that are closer have climbed the same maximum."""


def whitener(scatter: Floats) -> Floats:
    """The symmetric matrix that turns rows with this scatter into uncorrelated ones of unit spread."""
    variances, axes = np.linalg.eigh(np.atleast_2d(scatter))
    return axes / np.sqrt(np.maximum(variances, 1e-15 * variances[-1])) @ axes.T


def robust_shape(z: Floats, rounds: int = _ROUNDS) -> tuple[Floats, Floats]:
    """Centre and scatter matrix under a t distribution, which outliers barely move."""
    z, center, scatter = z[:_SHAPE_ROWS], np.zeros(z.shape[1]), np.eye(z.shape[1])
    columns = centred = np.ascontiguousarray(z.T)
    for _ in range(rounds):
        weights = 1 / (_FREEDOM + np.square(whitener(scatter) @ centred).sum(axis=0))
        center = columns @ weights / weights.sum()
        centred = columns - center[:, None]
        scatter = centred * weights @ centred.T / weights.sum() + 1e-10 * np.eye(len(center))
    return center, scatter


def distinct_rows(z: Floats) -> Rows:
    """One of each set of equal rows. Sorting by a sum with irrational weights is far faster than by every column."""
    key = sum(column * np.sqrt(j + np.pi) for j, column in enumerate(z.T))
    order = np.argsort(key)
    return order[np.diff(np.take(key, order), prepend=-np.inf) > 0]


def skewed_directions(y: Floats, rng: np.random.Generator, most: int = 4) -> Floats:
    """Distinct local maxima of the third moment of whitened rows, which is largest across a cut."""
    y, d = y[:_SKEW_ROWS], y.shape[1]
    directions = rng.normal(size=(8 + d, d))
    for _ in range(_ROUNDS):
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        pull = np.square(directions @ y.T) @ y / len(y)
        skew = (pull * directions).sum(axis=1, keepdims=True)
        directions = pull + 0.2 * skew * directions + 1e-12
    directions = (directions / np.linalg.norm(directions, axis=1, keepdims=True))[np.argsort(-skew[:, 0])]
    return directions[~np.tril(directions @ directions.T > _SAME_COSINE, -1).any(axis=1)][:most]


def spread_of(margin: Floats) -> float:
    """A standard deviation that outliers do not move: by the central 80%, unless that is all one value."""
    low, high = np.quantile(margin, [0.1, 0.9])
    return float((high - low) / (2 * ndtri(0.9)) if high - low > 1e-6 * np.abs(margin).mean() else margin.std())
