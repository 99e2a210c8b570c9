"""A plane at which rows stop, what is measured of it, and its translation into a candidate."""

import functools
import math
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, ndtr, ndtri

from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.findings.candidate import Border, Candidate
from selbias_checks.selection.findings.finding import Doubt, FindingKind
from selbias_checks.selection.guards.decision import decision_for
from selbias_checks.selection.numerics.shape import Floats, Rows
from selbias_checks.selection.numerics.sharpness import window_rows

_CLUMPED = 1.5
"""Only for the wording: rows this much denser than synthetic rows, in logarithms, are called clumped."""
_MOST_LOST = 0.75
"""Past this, all cuts of a normal curve look alike."""
_BELL_LIKE = 0.05
"""The Kolmogorov distance within which rows look like a cut bell. Chance gives this on about 700 rows."""
_CUT_POINTS = np.linspace(-4.0, ndtri(_MOST_LOST), 200)
NEAR = 0.04
_INNER = 0.15
"""The shares of the rows over which the density at an edge is measured."""
LOG_RANGE = 4.0
"""Logarithms of ratios are clipped here, so that a pile or a far outlier cannot swamp the other measurements."""
_PER_WINDOW, _PER_ROW, _MOST_ROWS, _LEAST_MISFIT = 20, 200, 10_000, 0.01
"""These only set where each measurement's scale turns from linear to logarithmic, or ends."""
_MIDDLE = 0.6
"""The bell is matched at this quantile, which is past its top for most cuts and short of a skewed tail."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Edge:
    sample: Sample
    weights: Floats
    offset: float
    margin: Floats
    distance: Floats
    """Of each row from the edge, in a measure that allows for natural limits; spread evenly within grid cells."""
    stretch: Floats | None = None
    """Each row's margin per unit of distance, which differs when an edge on several columns leans on a limit."""
    shaping: Rows | slice = field(default_factory=lambda: slice(None))
    """The rows that show the shape inside the edge: all, or those left when heaps are cut down."""
    sharpness: float
    """The log-likelihood ratio for rows that stop here against rows that thin out."""
    evidence: float
    """Minus the log of the p-value, before the charge for the choice of columns."""
    own_measurements: dict[str, float] = field(default_factory=dict)
    """Those that only an edge on one column, or only one on several, has."""
    kind: FindingKind = "cut"
    doubt: Doubt | None = None

    @property
    def columns(self) -> int:
        return int(np.count_nonzero(self.weights))

    @functools.cached_property
    def strays(self) -> int:
        return int(np.count_nonzero(self.margin < 0))

    @property
    def measurements(self) -> dict[str, float]:
        """What the fitted decision sees. None depends on the units or on the table's other columns."""
        rows = len(self.margin)
        return {
            "rows": math.log(min(rows, _MOST_ROWS)),
            "sharpness": math.asinh(_PER_WINDOW * self.sharpness / window_rows(rows)),
            "exceptions": math.log1p(_PER_ROW * self.strays / rows),
            "misfit": math.log(self.misfit + _LEAST_MISFIT),
            "near_density": end_density(self._inside, NEAR),
            "inner_density": end_density(self._inside, _INNER),
            **self.own_measurements,
        }

    @functools.cached_property
    def score(self) -> float:
        """The log odds that a filter made this edge, against its being one of an ordinary table's own."""
        return decision_for(self.columns).score(self.measurements)

    def p_value(self, width: int) -> float:
        """For the search of a table with so many columns."""
        return math.exp(-max(self.evidence - math.log(math.comb(width, self.columns)), 0.0))

    def border_rows(self, count: int) -> Rows:
        """The rows nearest to the edge on its inner side; half a window at most."""
        return self._nearest[:count]

    @functools.cached_property
    def _nearest(self) -> Rows:
        inside = np.flatnonzero(self.margin >= 0)
        most = min(window_rows(len(self.margin)) // 2, len(inside) - 1)
        inside = inside[np.argpartition(self.distance[inside], most)[: most + 1]]
        return inside[np.argsort(self.distance[inside])]

    @functools.cached_property
    def _inside(self) -> Floats:
        return np.sort(self.distance[self.shaping][self.margin[self.shaping] >= 0])

    @functools.cached_property
    def _reach(self) -> Floats:
        """Sorted distances from the first row, on the scale on which the loss is estimated."""
        inside = self._inside
        if self.stretch is not None:
            # Far from the edge the distance is compressed, and the plain margin is skewed. The truth lies between.
            between = self.distance * np.sqrt(self.stretch / np.median(self.stretch[self._nearest]))
            inside = np.sort(between[self.margin >= 0])
        return inside - inside[0]

    @functools.cached_property
    def loss(self) -> tuple[float, float, float]:
        """The lost share, cut point and scale of the truncated normal whose near and middle rows lie as these do."""
        inside = self._reach
        shares = np.array([window_rows(len(inside)) / len(inside) / 4, _MIDDLE])
        near, middle = inside[(shares * len(inside)).astype(int)]
        lost = ndtr(_CUT_POINTS)
        model = ndtri(lost + np.outer(shares, 1 - lost)) - _CUT_POINTS
        best = np.argmin(np.abs(model[0] * middle - near * model[1]) / model[1])
        return float(lost[best]), float(_CUT_POINTS[best]), float(near / model[0, best])

    @functools.cached_property
    def misfit(self) -> float:
        """How unlike that truncated normal the rows are: the largest difference in the share of rows passed."""
        lost, cut_point, sigma = self.loss
        model = (ndtr(cut_point + self._reach / max(sigma, 1e-12)) - lost) / (1 - lost)
        return float(np.abs(model - np.linspace(0, 1, len(model))).max())

    @property
    def loss_is_meaningful(self) -> bool:
        """Only where the rows look like a bell that still has its top. Elsewhere the tail could be anything."""
        return self.misfit < _BELL_LIKE and self.loss[0] < 0.5

    def to_candidate(self, width: int) -> Candidate:
        """`width` is the number of columns in the table: the more there are, the more a plane must stand out."""
        n, decision = len(self.margin), decision_for(self.columns)
        rows = self.border_rows(window_rows(n) // 2)
        reach = np.ptp(self.distance[rows])
        stretch = np.full(len(rows), np.ptp(self.margin[rows]) / reach if reach > 0 else 0.0)
        if self.stretch is not None:
            stretch = self.stretch[rows]
        lost, cut_point, sigma = self.loss
        depth = np.maximum(stretch * reach * n / len(rows), 1e-6)

        kept = np.sort(self.margin[self.margin >= 0])[:: 1 + n // 2000]
        shares = np.linspace(0, lost, round(len(kept) * lost / (1 - lost)) + 2)[1:-1]
        missing = (ndtri(shares) - cut_point) * sigma * np.median(stretch)
        gate, audit = decision.bars(width if self.columns > 1 else 1)
        score = -math.inf if self.doubt else self.score
        clumped = self.own_measurements.get("clumping", 0) > _CLUMPED
        return Candidate(
            detector="edge",
            kind=self.kind,
            sample=self.sample,
            weights=self.weights,
            offset=self.offset,
            border=Border(rows=rows, depth=depth, precision=(2 * self.columns + 2) / n),
            sharp=True,
            p_value=self.p_value(width),
            confidence=float(expit(score - gate)),
            lost_fraction=lost,
            lost_fraction_interval=decision.loss_range(lost) if self.loss_is_meaningful and not clumped else None,
            affected=tuple(np.flatnonzero(self.weights)),
            unselected=np.concatenate([missing, kept]),
            doubt=self.doubt or (Doubt.FAINT if score < gate else None),
            borderline=score >= audit,
            clumped=clumped,
        )


def end_density(ordered: Floats, share: float) -> float:
    """The log of how dense the first `share` of some sorted distances are, against their middle half."""
    n = len(ordered)
    count = min(max(round(share * n), 3), n - 1)
    return log_ratio((ordered[3 * n // 4] - ordered[n // 4]) * 2 * count / n, ordered[count] - ordered[0])


def log_ratio(above: float, below: float) -> float:
    return min(max(math.log((above + 1e-12) / (below + 1e-12)), -LOG_RANGE), LOG_RANGE)
