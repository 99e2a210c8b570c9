"""Dropping what adds nothing: the columns that do not matter to a boundary, and candidates that repeat others."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from selbias_checks.selection.numerics.shape import Floats

T = TypeVar("T")


def without_repeats(items: Iterable[T], repeats: Callable[[T, T], bool]) -> Iterator[T]:
    """Of items in order of merit, each for which `repeats(item, better)` is false of all that were kept before it."""
    kept: list[T] = []
    for item in items:
        if not any(repeats(item, better) for better in kept):
            kept.append(item)
            yield item


def eliminate(weights: Floats, covariance: Floats) -> Iterator[tuple[float, Floats]]:
    """Drop the least significant column, again and again, until one is left.

    Yields the squared z-score of the dropped column and the remaining weights, refitted as a Gaussian approximation
    has it. Entries of `weights` that are already zero stay so.
    """
    weights, covariance = weights.copy(), covariance.copy()
    while len(active := np.flatnonzero(weights)) > 1:
        variances = np.maximum(np.diag(covariance)[active], 1e-300)
        weakest = np.argmin(np.abs(weights[active]) / np.sqrt(variances))
        j, variance = active[weakest], variances[weakest]
        score, slopes = weights[j] ** 2 / variance, covariance[:, j] / variance
        weights = np.where(weights != 0, weights - slopes * weights[j], 0.0)
        weights[j] = 0.0
        covariance = covariance - np.outer(slopes, covariance[j])
        yield float(score), weights


def prune(weights: Floats, covariance: Floats, least_z: float) -> Floats:
    """The weights without the columns whose z-score is below `least_z`."""
    for score, reduced in eliminate(weights, covariance):
        if score >= least_z**2:
            break
        weights = reduced
    return weights
