"""The rows that a detector sees: standardised, with constant and collinear columns set aside."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]

_FARTHEST = 1e6
"""Standardised values are clipped here, so that their squares and cubes stay finite."""
_RESOLUTION = 2.0**-30
"""Standardised values are rounded to this, so that a change of units cannot alter a search by rounding error."""


@dataclass(frozen=True)
class Sample:
    """Rows in a random order that does not depend on the table's, so that any prefix is a uniform sample."""

    names: tuple[str, ...]
    values: Floats
    center: Floats
    scale: Floats
    z: Floats
    """`(values - center) / scale`, by the median and a robust spread."""

    @classmethod
    def of(cls, names: Sequence[str], values: Floats) -> "Sample":
        """Standardise columns of which none is constant."""
        center = np.quantile(values, 0.5, axis=0, method="lower")
        halved = values / 2 - center / 2  # The full difference can overflow.
        spread = np.array([np.quantile(np.abs(column[column != 0]), 0.68, method="lower") for column in halved.T])
        with np.errstate(over="ignore"):
            z = np.clip(halved / spread, -_FARTHEST, _FARTHEST)
            scale = np.minimum(2 * spread, np.finfo(float).max)
        return cls(tuple(names), values, center, scale, np.round(z / _RESOLUTION) * _RESOLUTION)

    @property
    def rows(self) -> int:
        return len(self.z)

    @property
    def width(self) -> int:
        return len(self.names)

    def keep(self, columns: Sequence[int]) -> "Sample":
        kept = list(columns)
        names = tuple(self.names[j] for j in kept)
        return Sample(names, self.values[:, kept], self.center[kept], self.scale[kept], self.z[:, kept])

    @functools.cached_property
    def cells(self) -> Floats:
        """For each standardised value, the width of the interval that rounding could have collapsed onto it.

        That is the gap to the nearest other value where values repeat, and 0 for a value that stands alone.
        """
        widths = np.zeros_like(self.z)
        for j, column in enumerate(self.z.T):
            levels, level, counts = np.unique(column, return_inverse=True, return_counts=True)
            gaps = np.diff(levels)
            nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
            widths[:, j] = np.where(counts > 1, nearest, 0.0)[level]
        return widths

    @functools.cached_property
    def robust_shape(self) -> tuple[Floats, Floats]:
        """Centre and scatter matrix of `z` under a t with 3 degrees of freedom, which outliers barely move."""
        z, center, scatter = self.z[:4000], np.zeros(self.width), np.eye(self.width)
        for _ in range(12):
            distance = np.square((z - center) @ whitener(scatter)).sum(axis=1)
            weights = 1 / (3 + distance)
            center = weights @ z / weights.sum()
            scatter = (z - center).T * weights @ (z - center) / weights.sum() + 1e-10 * np.eye(self.width)
        return center, scatter


def whitener(scatter: Floats) -> Floats:
    """The symmetric matrix that turns rows with this scatter into uncorrelated ones of unit spread."""
    variances, axes = np.linalg.eigh(scatter)
    return axes / np.sqrt(np.maximum(variances, 1e-15 * variances[-1])) @ axes.T


def skewed_directions(y: Floats, rng: np.random.Generator, most: int = 4) -> Floats:
    """Distinct local maxima of the third moment of whitened rows, which is largest across a cut."""
    y, d = y[:10_000], y.shape[1]
    directions = rng.normal(size=(8 + d, d))
    for _ in range(12):
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        pull = np.square(directions @ y.T) @ y / len(y)
        skew = (pull * directions).sum(axis=1, keepdims=True)
        directions = pull + 0.2 * skew * directions + 1e-12
    directions = (directions / np.linalg.norm(directions, axis=1, keepdims=True))[np.argsort(-skew[:, 0])]
    return directions[~np.tril(directions @ directions.T > 0.95, -1).any(axis=1)][:most]


def prepare(names: Sequence[str], values: Floats) -> tuple[Sample | None, dict[str, str]]:
    """The sample, or None if no column varies, and the reason for each column that was set aside."""
    varies = (values / 2).max(axis=0) > (values / 2).min(axis=0)
    set_aside = {name: "constant" for name, ok in zip(names, varies, strict=True) if not ok}
    if not varies.any():
        return None, set_aside
    sample = Sample.of([name for name in names if name not in set_aside], values[:, varies])
    kept, collinear = _independent_columns(sample)
    return (sample.keep(kept) if collinear else sample), set_aside | collinear


def _independent_columns(sample: Sample) -> tuple[list[int], dict[str, str]]:
    """A column is collinear when earlier ones give it exactly, or to within the rounding of the columns involved."""
    # Shrinking whole rows keeps exact relations and stops one wild row from faking one.
    shrink = 1 / np.maximum(1, np.abs(sample.z).max(axis=1, keepdims=True) / 3)
    design = np.column_stack([sample.z, np.ones(sample.rows)]) * shrink
    gram = design.T @ design / sample.rows
    rounding = np.square(np.minimum(sample.cells, np.median(sample.cells, axis=0))).mean(axis=0) / 12
    kept: list[int] = []
    collinear = {}
    for j, name in enumerate(sample.names):
        basis = [*kept, -1]
        slopes = np.linalg.lstsq(gram[np.ix_(basis, basis)], gram[basis, j], rcond=None)[0]
        residual = gram[j, j] - slopes @ gram[basis, j]
        allowed = min(1.5 * (rounding[j] + np.square(slopes[:-1]) @ rounding[kept]), 1e-3 * gram[j, j])
        if kept and residual <= max(allowed, 1e-9 * gram[j, j]):
            sources = [sample.names[k] for k, slope in zip(kept, slopes, strict=False) if abs(slope) > 0.01]
            collinear[name] = f"collinear with {', '.join(sources)}"
        else:
            kept.append(j)
    return kept, collinear
