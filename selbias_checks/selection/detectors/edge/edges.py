"""An edge of the rows, as the edge detector found it, and its translation into a candidate."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from selbias_checks.selection.candidate import Border, Candidate
from selbias_checks.selection.detectors.edge.evidence import prominence, surprise
from selbias_checks.selection.detectors.edge.sharpness import window_rows
from selbias_checks.selection.doubt import Doubt
from selbias_checks.selection.result import Kind
from selbias_checks.selection.sample import Floats

_BORDERLINE = 0.3
_CLUMPED = 1.5
_CUT_POINTS = np.linspace(-4.0, ndtri(0.75), 200)
"""Where a standard normal might have been cut. Past three quarters lost, all such cuts look alike."""


@dataclass(frozen=True, kw_only=True)
class Edge:
    weights: Floats
    offset: float
    margin: Floats
    distance: Floats
    """Of each row from the edge, in a measure that allows for natural limits; spread evenly within grid cells."""
    stretch: Floats | None = None
    """Each row's margin per unit of distance, which differs when an edge on several columns leans on a limit."""
    sharpness: float
    """The log-likelihood ratio for rows that stop here against rows that thin out."""
    ghosts: float | None = None
    """For an edge on several columns, how many rows the ghosts put behind it."""
    clumping: float = 0.0
    """The log of how much more tightly the rows along the edge huddle than ghosts do; measured for finalists only."""
    kind: Kind = "cut"
    doubt: Doubt | None = None
    settled: bool = False
    """Whether the doubt would hold in any batch, as a natural limit does."""

    @property
    def columns(self) -> int:
        return int(np.count_nonzero(self.weights))

    @functools.cached_property
    def strays(self) -> int:
        return int(np.count_nonzero(self.margin < 0))

    @property
    def surprise(self) -> float:
        return surprise(
            self.sharpness, strays=self.strays, ghosts=self.ghosts, columns=self.columns, width=len(self.weights)
        )

    @functools.cached_property
    def prominence(self) -> float:
        return prominence(
            self.sharpness,
            rows=len(self.margin),
            strays=self.strays,
            ghosts=self.ghosts,
            clumping=self.clumping,
            lost=self._loss[0],
        )

    @property
    def strength(self) -> float:
        """For ranking: 1 or more for an edge that passes both tests at the usual level."""
        return min(self.surprise / 6, self.prominence)

    def border_rows(self, count: int) -> NDArray[np.intp]:
        """The rows nearest to the edge on its inner side; half a window at most."""
        return self._nearest[:count]

    @functools.cached_property
    def _nearest(self) -> NDArray[np.intp]:
        inside = np.flatnonzero(self.margin >= 0)
        most = min(window_rows(len(self.margin)) // 2, len(inside) - 1)
        inside = inside[np.argpartition(self.distance[inside], most)[: most + 1]]
        return inside[np.argsort(self.distance[inside])]

    @functools.cached_property
    def _loss(self) -> tuple[float, float, float]:
        distance = self.distance
        if self.stretch is not None:
            # Far from the edge the distance is compressed, and the plain margin is skewed. The truth lies between.
            distance = distance * np.sqrt(self.stretch / np.median(self.stretch[self._nearest]))
        inside = np.sort(distance[self.margin >= 0])
        return _normal_cut(inside - inside[0])

    def to_candidate(self) -> Candidate:
        n, columns = len(self.margin), np.flatnonzero(self.weights)
        rows = self.border_rows(window_rows(n) // 2)
        reach = np.ptp(self.distance[rows])
        stretch = np.full(len(rows), np.ptp(self.margin[rows]) / reach if reach > 0 else 0.0)
        if self.stretch is not None:
            stretch = self.stretch[rows]
        lost, cut_point, sigma = self._loss
        depth = np.maximum(stretch * reach * n / len(rows), 1e-6)

        kept = np.quantile(self.margin[self.margin >= 0], np.linspace(0, 1, 2002)[1:-1])
        shares = np.linspace(0, lost, round(len(kept) * lost / (1 - lost)) + 2)[1:-1]
        missing = (ndtri(shares) - cut_point) * sigma * np.median(stretch)
        return Candidate(
            detector="edge",
            kind=self.kind,
            weights=self.weights,
            offset=self.offset,
            border=Border(rows=rows, depth=depth, precision=(2 * len(columns) + 2) / n),
            sharp=True,
            p_value=math.exp(-max(self.surprise, 0.0)),
            confidence=max(self.strength, 0.0) / (1 + max(self.strength, 0.0)),
            lost_fraction=lost,
            affected=tuple(columns),
            unselected=np.concatenate([missing, kept]),
            doubt=self.doubt or (Doubt.FAINT if self.prominence < 1 else None),
            borderline=self.prominence > _BORDERLINE and self.surprise > 0 and not self.settled,
            clumped=self.clumping > _CLUMPED,
        )


def _normal_cut(ordered: Floats) -> tuple[float, float, float]:
    """The lost share, cut point and scale of the truncated normal whose near and middle rows lie as these do."""
    shares = np.array([window_rows(len(ordered)) / len(ordered) / 4, 0.6])
    near, middle = ordered[(shares * len(ordered)).astype(int)]
    lost = ndtr(_CUT_POINTS)
    model = ndtri(lost + np.outer(shares, 1 - lost)) - _CUT_POINTS
    best = np.argmin(np.abs(model[0] * middle - near * model[1]) / model[1])
    return float(lost[best]), float(_CUT_POINTS[best]), float(near / model[0, best])
