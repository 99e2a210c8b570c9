"""One quantity over the rows of the baseline and the table together, ranked and binned for the search."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from selbias_checks.new_selection.search.columns import LARGEST, MAX_CODES, Floats, Label, Scale
from selbias_checks.regions.writing import write_quantity
from selbias_checks.tables.filters import Count, Quantity, Sum, Value

Codes = NDArray[np.intp]
Mask = NDArray[np.bool_]

_BINS = 48
"""About 2% of the rows to a bin, the default material loss. Limits are made exact afterwards."""


@dataclass(frozen=True, eq=False)
class Feature:
    quantity: Quantity
    """For a column of any kind but dates, the `Sum` of that column alone."""
    kind: Scale
    values: Floats
    """As in `CodedColumn`."""
    labels: tuple[Label, ...] = ()
    repeats: float = 1.0
    """How many rows move as one, such as those that carry one shop's takings. Evidence is divided by it."""
    cell: float = 0.0
    """If a baseline has rounded its rare values, the width of the cells whose middles stand for them."""

    @property
    def ordered(self) -> bool:
        return self.kind in (Scale.NUMBER, Scale.DATE)

    @property
    def coded(self) -> bool:
        """Whether a set of its values can be a region. Each value then has a bin of its own."""
        is_code = self.kind == Scale.NUMBER and self.is_column and len(self.distinct) <= MAX_CODES
        is_code = is_code and not isinstance(self.subject, Count) and not self.cell
        return self.kind in (Scale.LABEL, Scale.FLAG) or (is_code and bool((abs(self.distinct) < LARGEST).all()))

    @property
    def is_column(self) -> bool:
        """Whether it is one column, field or count as it is."""
        return (isinstance(self.quantity, Sum) and self.terms == 1) or self.kind == Scale.DATE

    @property
    def terms(self) -> int:
        return len(self.quantity.operands)

    @property
    def subject(self) -> Value:
        """The first value that it reads."""
        return self.quantity.operands[0]

    @property
    def sources(self) -> tuple[Value, ...]:
        """The columns and fields that it reads. For a count, that is its text."""
        return tuple(value.text if isinstance(value, Count) else value for value in self.quantity.operands)

    @property
    def name(self) -> str:
        return self.subject if self.is_column and isinstance(self.subject, str) else write_quantity(self.quantity)

    @functools.cached_property
    def _ranked(self) -> tuple[Floats, Codes]:
        distinct, ranks = np.unique(self.values, return_inverse=True)
        return distinct[~np.isnan(distinct)], ranks

    @property
    def distinct(self) -> Floats:
        return self._ranked[0]

    @property
    def ranks(self) -> Codes:
        """Each row's position in `distinct`; one past the last for null."""
        return self._ranked[1]

    @functools.cached_property
    def starts(self) -> Codes:
        """The first rank of each bin. The last bin is that of the nulls."""
        count = len(self.distinct)
        if count <= _BINS or not self.ordered:
            return np.arange(count + 1)
        return np.append(even_starts(np.bincount(self.ranks)[:count], _BINS), count)

    @functools.cached_property
    def bins(self) -> Codes:
        return np.repeat(np.arange(len(self.starts)), np.diff(self.starts, append=self.starts[-1] + 1))[self.ranks]


def even_starts(counts: Codes, parts: int) -> Codes:
    """Where to cut a row of counts into about equal parts. A count that fills a part by itself stands alone."""
    width = max(counts.sum(), 1) / parts
    part = (np.cumsum(counts) - counts) // width
    return np.flatnonzero((np.diff(part, prepend=-1) > 0) | (counts >= width))
