"""The rows that a detector sees: standardised, with their nulls, and as complete rows on any few columns."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from selbias_checks.selection.numerics.ranking import Ranking
from selbias_checks.selection.numerics.shape import Floats, Rows, robust_shape, whitener

FEWEST_ROWS = 40
"""Nothing is fitted on fewer."""
ROWS_PER_COLUMN = 10
"""The usual rule of thumb for fitting one weight to each column."""

_FARTHEST = 1e6
"""Standardised values are clipped here, so that their squares and cubes stay finite."""
_RESOLUTION = 2.0**-30
"""Standardised values are rounded to this, so that a change of units cannot alter a search by rounding error."""
_ONE_SIGMA = 0.68
"""The share of a normal distribution within one standard deviation."""
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows in a random order that does not depend on the table's, so that any prefix is a uniform sample."""

    names: tuple[str, ...]
    values: Floats
    """NaN for a null, an infinity or a placeholder."""
    center: Floats
    scale: Floats
    z: Floats
    """`(values - center) / scale`, by the median and a robust spread."""
    positions: Rows
    """Where each row stands in the sample of the whole segment."""
    dates: frozenset[str] = frozenset()
    """The columns whose values are days since 1970."""
    placeholders: dict[str, list[float]] = field(default_factory=dict)
    """By column, the codes for "missing" that were replaced by NaN."""
    rankings: dict[str, Ranking] = field(default_factory=dict)
    """By column. Samples of the same rows share them, so that each column is sorted once."""

    @classmethod
    def of(
        cls, names: Sequence[str], values: Floats, dates: Iterable[str], placeholders: dict[str, list[float]]
    ) -> "Sample":
        """Standardise columns of which none is constant."""
        center = np.array([np.quantile(column[~np.isnan(column)], 0.5, method="lower") for column in values.T])
        halved = values / 2 - center / 2  # The full difference can overflow.
        spread = np.array([np.quantile(column[column > 0], _ONE_SIGMA, method="lower") for column in np.abs(halved.T)])
        with np.errstate(over="ignore"):
            z = np.clip(halved / spread, -_FARTHEST, _FARTHEST)
            scale = np.minimum(2 * spread, np.finfo(float).max)
        z = np.round(z / _RESOLUTION) * _RESOLUTION
        return cls(tuple(names), values, center, scale, z, np.arange(len(values)), frozenset(dates), placeholders)

    @property
    def rows(self) -> int:
        return len(self.z)

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def can_be_fitted(self) -> bool:
        """For complete rows: whether there are enough of them, and every column still varies."""
        return self.rows >= max(FEWEST_ROWS, ROWS_PER_COLUMN * self.width) and bool(np.ptp(self.z, axis=0).all())

    def on(self, names: Iterable[str]) -> "Sample":
        """These columns, with every row that has all of them."""
        part = self.take(names)
        missing = np.isnan(part.z).any(axis=1)
        return part.take(part.names, np.flatnonzero(~missing)) if missing.any() else part

    def take(self, names: Iterable[str], rows: Rows | slice = slice(None)) -> "Sample":
        names = tuple(names)
        kept = [self.names.index(name) for name in names]
        positions = self.positions[rows]
        same_rows = isinstance(rows, slice) and len(positions) == self.rows
        return dataclasses.replace(
            self,
            names=names,
            values=self.values[:, kept][rows],
            center=self.center[kept],
            scale=self.scale[kept],
            z=self.z[:, kept][rows],
            positions=positions,
            rankings=self.rankings if same_rows else {},
        )

    def head(self, rows: int) -> "Sample":
        """A uniform sample of at most so many rows."""
        return self if rows >= self.rows else self.take(self.names, slice(rows))

    def moved(self, z: Floats) -> "Sample":
        """The same rows, at other standardised values."""
        return dataclasses.replace(self, z=z, rankings={})

    def named(self, weights: Floats) -> dict[str, float]:
        """The weights that are not zero, by column."""
        return {name: float(weight) for name, weight in zip(self.names, weights, strict=True) if weight}

    @property
    def ranked(self) -> list[Ranking]:
        """One for each column."""
        for name, column in zip(self.names, self.z.T, strict=True):
            if name not in self.rankings:
                self.rankings[name] = Ranking(column)
        return [self.rankings[name] for name in self.names]

    @functools.cached_property
    def cells(self) -> Floats:
        return np.array([ranking.cells for ranking in self.ranked]).T

    @functools.cached_property
    def jitter(self) -> Floats:
        """Added to `z`, this spreads equal values evenly over their cell, in the order of the rows."""
        # The golden ratio's multiples fill a cell evenly, without tying a row's place in it to the row's number.
        turns = np.array([ranking.places * _GOLDEN + j * 2**0.5 for j, ranking in enumerate(self.ranked, 1)]).T
        return self.cells * (turns - np.floor(turns) - 0.5)

    @functools.cached_property
    def scores(self) -> Floats:
        return np.array([ranking.scores for ranking in self.ranked]).T

    @functools.cached_property
    def whitened(self) -> tuple[Floats, Floats, Floats]:
        """For complete rows: `y = (z - center) @ whitening`, which is uncorrelated, with the center and the matrix."""
        center, scatter = robust_shape(self.z)
        whitening = whitener(scatter)
        return (self.z - center) @ whitening, center, whitening
