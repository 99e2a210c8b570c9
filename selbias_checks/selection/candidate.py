"""What a detector hands back: a boundary in standardised units, with the evidence for it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from selbias_checks.selection.doubt import Doubt
from selbias_checks.selection.result import Kind, Population
from selbias_checks.selection.sample import Floats, Sample


@dataclass(frozen=True, kw_only=True)
class Border:
    """The rows along a boundary. They measure how far another line is from it, as a share of the table's rows."""

    rows: NDArray[np.intp]
    depth: Floats
    """For each of them, the margin that would hold all the table's rows at the density found there."""
    precision: float
    """The distance below which the data cannot tell two lines apart."""

    @property
    def leeway(self) -> float:
        """How far a line on several columns may turn without the data objecting."""
        return 3 * self.precision + 0.01

    def distance(self, shift: Floats) -> float:
        """The share of rows swept when the margin of the border rows changes by `shift`."""
        return float(np.mean(np.abs(shift) / self.depth))


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """Kept rows have `sample.z @ weights + offset >= 0`."""

    detector: str
    kind: Kind
    weights: Floats
    offset: float
    border: Border
    sharp: bool
    """Whether the rows stop at the boundary, as opposed to thinning out across it."""
    p_value: float
    confidence: float
    lost_fraction: float
    affected: tuple[int, ...]
    unselected: Floats
    """Margins of an even sample of the population that the detector imagines, before selection."""
    lost_fraction_interval: tuple[float, float] | None = None
    noise_scale: float | None = None
    population: Population | None = None
    assumption: str | None = None
    """What the evidence rests on, as a clause: "the population is Gaussian"."""
    converged: bool = True
    doubt: Doubt | None = None
    """Set when the evidence must not count."""
    borderline: bool = False
    """Whether it might count in another batch of the same table, even if it does not in this one."""
    clumped: bool = False
    """Whether the rows along it huddle, as those of repeated units and time series do."""

    def margin(self, sample: Sample) -> Floats:
        return sample.z @ self.weights + self.offset


def soft_border(margin: Floats, precision: float) -> Border:
    """The border of a boundary that no rows mark: all rows but the farthest, at the density of their middle half."""
    low, high = np.quantile(margin, [0.25, 0.75])
    distance = np.abs(margin - np.median(margin))
    rows = np.flatnonzero(distance <= np.quantile(distance, 0.9))
    return Border(rows=rows, depth=np.full(len(rows), 2 * (high - low) or margin.std()), precision=precision)


def tight_border(margin: Floats, columns: int) -> Border:
    """The border of a hard cut on so many columns: the nearest fifth of the rows."""
    rows = np.argsort(margin, kind="stable")[: len(margin) // 5]
    depth = 5 * (margin[rows[-1]] - margin[rows[0]]) or margin.std()
    return Border(rows=rows, depth=np.full(len(rows), depth), precision=(2 * columns + 2) / len(margin))


def spread_of(margin: Floats) -> float:
    """A standard deviation that outliers do not move: by the central 80%, unless that is all one value."""
    low, high = np.quantile(margin, [0.1, 0.9])
    return float((high - low) / 2.563 if high - low > 1e-6 * np.abs(margin).mean() else margin.std())
