"""The fitted decision: is an edge more like a cut, or like the edges that untouched tables have?

Real rows are not independent draws from smooth shapes, so with enough of them some natural edge is always significant.
A logistic regression on an edge's measurements and their products tells the two apart. There is one for edges on one
column and one for edges on several. `python -m benchmarks.fit_decision` fits both, and writes `decision.json`.
"""

import functools
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
from scipy.special import expit, logit

from selbias_checks.selection.numerics.shape import Floats

_WIDTHS = (4, 12)
"""More columns give more natural planes, so the bars for an edge on several rise between these widths."""


@dataclass(frozen=True)
class Decision:
    ranges: dict[str, list[float]]
    """Each measurement is clipped to the range that it had in fitting, and mapped from it to -1..1."""
    intercept: float
    weights: list[float]
    """One for each of `terms`."""
    gate: float
    """The score at which an edge fails a narrow table."""
    audit: float
    """The score at which it is borderline: suggested for acceptance, and a failure in an audit."""
    loss_errors: list[float]
    """The 5% and 95% points of the error in the logit of the estimated loss."""

    def terms(self, measurements: Mapping[str, float]) -> Floats:
        """The scaled measurements, then their squares and products."""
        x = np.array([np.interp(measurements[name], ends, [-1, 1]) for name, ends in self.ranges.items()])
        return np.append(x, np.outer(x, x)[np.triu_indices(len(x))])

    def score(self, measurements: Mapping[str, float]) -> float:
        return float(self.intercept + self.terms(measurements) @ self.weights)

    def bars(self, width: int) -> tuple[float, float]:
        """The gate's and the audit's, for an edge that was sought among so many columns at once."""
        rise = math.log(np.clip(width, *_WIDTHS) / _WIDTHS[0])
        return self.gate + rise, self.audit + rise

    def loss_range(self, lost: float) -> tuple[float, float]:
        low, high = expit(logit(lost) + np.array(self.loss_errors))
        return float(low), float(high)


def decision_for(columns: int) -> Decision:
    return _stored()["one_column" if columns == 1 else "several_columns"]


@functools.cache
def _stored() -> dict[str, Decision]:
    stored = json.loads(files(__package__).joinpath("decision.json").read_text(encoding="utf-8"))
    return {name: Decision(**fields) for name, fields in stored.items()}
