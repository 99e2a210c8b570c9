"""Curves and interactions in the features, added to the design where the data asks for them.

Each candidate has a normal prior around zero, of one of a few widths. The log posterior's second-order expansion at the
current fit gives each its Bayes factor, and they enter best first for as long as that beats the odds against them.
"""

import dataclasses
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import linalg
from scipy.special import ndtri

from selbias_checks.failure_rate.fit.engines.laplace import PILOT_ROWS
from selbias_checks.failure_rate.fit.engines.newton import Mode, Posterior
from selbias_checks.failure_rate.fit.models.base import SLOPE_SD, DifferentiableModel, indices
from selbias_checks.failure_rate.log.cases import Array, Cases
from selbias_checks.failure_rate.log.design import Design, column, feature_columns
from selbias_checks.failure_rate.log.features import MAX_DESIGN_VALUES

WIDTHS = (0.1, 0.3, 1.0)
"""Prior standard deviations, on the probit scale, of an interaction or of a curve's change of slope at a knot."""
LOG_ODDS_AGAINST = 2.0
"""Against there being any term. The log of the number of candidates is added for each single one."""
MAX_COLUMNS = 60
"""That the chosen terms may add."""

_KNOTS = np.linspace(-2, 2, 5)  # In normal scores, so they span all but the outer 2% of each end.
_MIN_CURVE_VALUES = 4  # Fewer values have no curve to speak of.
_MAX_SEARCHED_COLUMNS = 100  # Their pairs are all scored, at a quadratic cost.
_MAX_CANDIDATES = 20
"""Of each kind. Where there are more, a cruder score picks these."""
_ROUNDS = 3  # Each refits the model, so that terms that an earlier one masked can enter.
_RANK_POINTS = (0.001, 0.005, 0.02, *np.arange(1, 20) / 20, 0.98, 0.995, 0.999)
"""Quantiles between which ranks are interpolated. They lie closer in the tails, where normal scores bend most."""


@dataclass(frozen=True)
class _Ranked:
    """A design column as the normal quantile of its rank, so that a long tail or an outlier has no leverage."""

    column: int
    values: Array
    scores: Array

    @classmethod
    def of(cls, index: int, sample: Array) -> "_Ranked":
        ordered = np.sort(sample)
        values = np.unique(sample)
        if len(values) > len(_RANK_POINTS):
            values = np.unique(np.quantile(ordered, _RANK_POINTS))
        ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right")
        return cls(index, values, ndtri(ranks / (2 * len(sample))))

    def __call__(self, design: Design) -> Array:
        return np.interp(column(design, self.column), self.values, self.scores)


@dataclass(frozen=True)
class Term:
    """A curve in one column, or the product of two."""

    factors: tuple[_Ranked, ...]
    width: float = SLOPE_SD

    def columns(self, design: Design) -> Array:
        """Scaled so that a slope's prior gives the term its `width`."""
        scores = [factor(design)[:, None] for factor in self.factors]
        if len(scores) == 2:
            return scores[0] * scores[1] * (self.width / SLOPE_SD)
        # Rounded hinges with independent coefficients: the curve's slope is a random walk.
        return np.hstack([scores[0], np.hypot(scores[0] - _KNOTS, 0.5) / 2]) * (self.width / SLOPE_SD)

    @property
    def size(self) -> int:
        return 1 if len(self.factors) == 2 else 1 + len(_KNOTS)


def with_terms(cases: Cases, terms: list[Term]) -> Cases:
    return cases.with_columns(np.hstack([term.columns(cases.design) for term in terms])) if terms else cases


def select_terms(model: DifferentiableModel, cases: Cases, mode: Mode) -> tuple[list[Term], float]:
    """The terms that the first `PILOT_ROWS` cases ask for, given the `mode` on those, and their prior log odds."""
    pilot = cases.head(PILOT_ROWS)
    candidates, searched = _candidates(pilot, mode)
    chosen: list[Term] = []
    fitted, bar = pilot, LOG_ODDS_AGAINST + float(np.log(max(searched, 1)))
    for _ in range(_ROUNDS):
        if not candidates:
            break
        columns = np.hstack([term.columns(pilot.design) for term in candidates])
        room = min(MAX_COLUMNS, MAX_DESIGN_VALUES // 2 // len(cases)) - sum(term.size for term in chosen)
        widths = _forward(candidates, *_evidence(model, fitted, columns, mode), bar, room)
        if not widths:
            break
        added = [dataclasses.replace(candidates[i], width=width) for i, width in widths.items()]
        candidates = [term for i, term in enumerate(candidates) if i not in widths]
        chosen = added + chosen
        fitted = with_terms(pilot, chosen)
        start = mode.widened(sum(term.size for term in added), model.shape_size)
        mode = Posterior(model, fitted).mode(mode.rho, mode.spread, start, mode.offsets)
    return chosen, -bar * len(chosen)


def _candidates(cases: Cases, mode: Mode) -> tuple[list[Term], int]:
    """The most promising terms, and how many there were to choose from."""
    ranked = [_Ranked.of(i, values) for i, values in enumerate(feature_columns(cases.design))]
    ranked = sorted(ranked, key=lambda each: len(each.values) < _MIN_CURVE_VALUES)[:_MAX_SEARCHED_COLUMNS]
    if not ranked:
        return [], 0
    scores = np.column_stack([each(cases.design) for each in ranked])
    scores -= scores.mean(axis=0)
    eta, mu = indices(cases, mode.coefficients, mode.offsets)
    promise = np.zeros((len(ranked), len(ranked)))
    for rows, event, index in ((slice(None), cases.accepted, eta), (cases.labelled, cases.failed, mu)):
        trend = np.vander(np.tanh(index[rows] / 2), 4)
        residual = (event[rows] - trend @ np.linalg.lstsq(trend, event[rows].astype(float))[0])[:, None]
        own = scores[rows]
        promise += (own.T @ (residual * own)) ** 2 / ((own**2).T @ (residual * own) ** 2 + 1e-9)
    curves: list[tuple[int, ...]] = [(i,) for i, each in enumerate(ranked) if len(each.values) >= _MIN_CURVE_VALUES]
    pairs: list[tuple[int, ...]] = list(combinations(range(len(ranked)), 2))
    kept = (sorted(kind, key=lambda at: -promise[at[0], at[-1]])[:_MAX_CANDIDATES] for kind in (curves, pairs))
    return [Term(tuple(ranked[i] for i in at)) for kind in kept for at in kind], len(curves) + len(pairs)


def _evidence(model: DifferentiableModel, cases: Cases, columns: Array, mode: Mode) -> tuple[Array, Array]:
    """The likelihood's slope and curvature in the new columns' coefficients, with all the others integrated out."""
    count, wider = columns.shape[1], cases.with_columns(columns)
    start = mode.widened(count, model.shape_size)
    here = Posterior(model, wider).expand(mode.rho, mode.spread, start, mode.offsets, concave=True)
    precision = here.precision()
    new = model.shape_size + np.append(np.arange(count), np.arange(count) + wider.design.shape[1])
    covariance = linalg.cho_solve((precision.root, True), np.eye(len(start))[:, new])[new]
    curvature = np.linalg.inv(covariance)
    slope = curvature @ precision.solve(here.gradient, here.offset_gradient)[0][new]
    return slope, curvature - np.eye(len(new)) / SLOPE_SD**2


def _forward(terms: list[Term], slope: Array, curvature: Array, bar: float, room: int) -> dict[int, float]:
    """The terms that enter, each with its likeliest width."""
    owner = np.tile(np.repeat(np.arange(len(terms)), [term.size for term in terms]), 2)
    chosen: dict[int, float] = {}

    def log_factor(i: int, width: float) -> float:
        own = np.flatnonzero(owner == i)
        precision = curvature[np.ix_(own, own)] + np.eye(len(own)) / width**2
        gain = slope[own] @ np.linalg.solve(precision, slope[own])
        return float(gain - np.linalg.slogdet(precision * width**2)[1]) / 2

    while open_terms := [i for i, term in enumerate(terms) if i not in chosen and term.size <= room]:
        factor, best, width = max((log_factor(i, width), i, width) for i in open_terms for width in WIDTHS)
        if factor < bar:
            break
        chosen[best], room, own = width, room - terms[best].size, np.flatnonzero(owner == best)
        carried = np.linalg.solve(curvature[np.ix_(own, own)] + np.eye(len(own)) / width**2, curvature[own]).T
        slope, curvature = slope - carried @ slope[own], curvature - carried @ curvature[own]
    return chosen
