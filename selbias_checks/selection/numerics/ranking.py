"""What sorting a column tells: its distinct values, its ties and its normal scores."""

import functools

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from selbias_checks.selection.numerics.shape import Floats


class Ranking:
    """One column, sorted once. Whatever is given for each row is 0 for a null."""

    def __init__(self, column: Floats) -> None:
        self._rows = len(column)
        self.order = np.argsort(column)[: np.count_nonzero(~np.isnan(column))]
        self.ordered = column[self.order]
        self._starts = np.flatnonzero(np.append(True, self.ordered[1:] != self.ordered[:-1]))
        self.counts = np.diff(self._starts, append=len(self.order))
        """The rows at each distinct value, from the lowest."""

    @functools.cached_property
    def scores(self) -> Floats:
        """The ranks, mapped to a standard normal. Ties share their middle rank."""
        return self._by_row(ndtri((self._starts + self.counts / 2) / len(self.order)))

    @functools.cached_property
    def cells(self) -> Floats:
        """For each value, the width of the interval that rounding could have collapsed onto it.

        That is the gap to the nearest other value where values repeat, and 0 for a value that stands alone.
        """
        if len(self.counts) in (1, len(self.order)):
            return np.zeros(self._rows)
        gaps = np.diff(self.ordered[self._starts])
        nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
        return self._by_row(np.where(self.counts > 1, nearest, 0.0))

    @functools.cached_property
    def places(self) -> NDArray[np.intp]:
        """For each row, how many earlier rows have its value."""
        places = np.zeros(self._rows, dtype=np.intp)
        if len(self.counts) < len(self.order):
            starts = np.repeat(self._starts, self.counts)
            places[np.sort(starts * self._rows + self.order) % self._rows] = np.arange(len(starts)) - starts
        return places

    def _by_row(self, by_value: Floats) -> Floats:
        spread = np.zeros(self._rows)
        spread[self.order] = np.repeat(by_value, self.counts)
        return spread


def normal_scores(z: Floats) -> Floats:
    return np.array([Ranking(column).scores for column in z.T]).T
