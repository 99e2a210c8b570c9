"""What a detector hands back: a boundary in standardised units, with the evidence for it."""

import functools
from dataclasses import dataclass

import numpy as np

from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.findings.finding import Doubt, Evidence, Population
from selbias_checks.selection.numerics.shape import Floats, Rows

_LEEWAY, _LEAST_LEEWAY = 3, 0.01
"""Two fits of one line differ by up to three standard errors, and in a large table by what its slight curve gives."""
_TIGHT, _SOFT = 5, 0.9
"""The border of a hard cut is one row in so many, and that of a soft one this share of them."""


@dataclass(frozen=True, kw_only=True)
class Border:
    """The rows along a boundary. They measure how far another line is from it, as a share of the table's rows."""

    rows: Rows
    depth: Floats
    """For each of them, the margin that would hold all the table's rows at the density found there."""
    precision: float
    """The distance below which the data cannot tell two lines apart."""

    @property
    def leeway(self) -> float:
        """How far a line on several columns may turn without the data objecting."""
        return _LEEWAY * self.precision + _LEAST_LEEWAY

    def distance(self, shift: Floats) -> float:
        """The share of rows swept when the margin of the border rows changes by `shift`."""
        return float(np.mean(np.abs(shift) / self.depth))


@dataclass(frozen=True, kw_only=True, eq=False)
class Candidate(Evidence):
    """Kept rows have `sample.z @ weights + offset >= 0`."""

    sample: Sample
    """The complete rows that it was judged on."""
    weights: Floats
    offset: float
    border: Border
    sharp: bool
    """Whether the rows stop at the boundary, as opposed to thinning out across it."""
    affected: tuple[int, ...]
    unselected: Floats
    """Margins of an even sample of the population that the detector imagines, before selection."""
    population: Population | None = None
    band: tuple[float, float] | None = None
    """For a gap, the values of the rows on either side of it. The boundary is then its lower side."""
    assumption: str | None = None
    """What the evidence rests on, as a clause: "the population is Gaussian"."""
    converged: bool = True
    clumped: bool = False
    """Whether the rows along it come in clumps, as those of repeated units and time series do."""

    @property
    def may_be_a_cut(self) -> bool:
        """Whether it counts, or only fails to because ordinary tables have such edges too."""
        return self.doubt in (None, Doubt.FAINT, Doubt.FLAT)

    @functools.cached_property
    def margin(self) -> Floats:
        return self.sample.z @ self.weights + self.offset


def soft_border(margin: Floats, precision: float) -> Border:
    """The border of a boundary that no rows mark: all rows but the farthest, at the density of their middle half."""
    low, high = np.quantile(margin, [0.25, 0.75])
    distance = np.abs(margin - np.median(margin))
    rows = np.flatnonzero(distance <= np.quantile(distance, _SOFT))
    return Border(rows=rows, depth=np.full(len(rows), 2 * (high - low) or margin.std()), precision=precision)


def tight_border(margin: Floats, columns: int) -> Border:
    """The border of a hard cut on so many columns: the nearest fifth of the rows."""
    rows = np.argsort(margin, kind="stable")[: len(margin) // _TIGHT]
    depth = _TIGHT * (margin[rows[-1]] - margin[rows[0]]) or margin.std()
    return Border(rows=rows, depth=np.full(len(rows), depth), precision=(2 * columns + 2) / len(margin))
