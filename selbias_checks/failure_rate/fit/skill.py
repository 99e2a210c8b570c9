"""Widening the posterior of hidden selection, since decision makers who differ in leniency may differ in skill too.

A fit reads `rho` from how much more the lenient decision makers' cases fail, and from the curvature of its own link.
The second is a poor guide, and the first is biased if the lenient see more, or less, than the strict. No log tells
that bias from `rho` itself, so it is given a prior and added to the draws of either engine.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, ndtr

from selbias_checks.failure_rate.fit.engines.laplace import PILOT_ROWS, Grid
from selbias_checks.failure_rate.fit.engines.newton import Mode
from selbias_checks.failure_rate.fit.models.base import MAX_RHO, Draws, OutcomeModel, indices
from selbias_checks.failure_rate.fit.models.bivariate_normal import density
from selbias_checks.failure_rate.log.cases import Array, Cases

MAX_BIAS = 0.2
"""With a larger bias in atanh(rho), a fit goes more by the curvature of its link than by leniency."""
CURVATURE_BIAS = 0.35
"""The bias of such a fit. On real outcomes with simulated officers it erred by up to 0.9, and typically by half."""
TAIL_DEGREES = 3
"""Of the bias's t distribution: skill is usually about equal, and now and then far from it."""
BACKWARD_ODDS = 0.05
"""The prior density of a clearly negative `rho`, over that of a positive one. People seldom do worse than a lot."""

_STRENGTHS = np.linspace(-MAX_RHO, MAX_RHO, 397)
# The step lies just below 0, so that no hidden selection at all is as likely as a little.
_PRIOR = BACKWARD_ODDS + (1 - BACKWARD_ODDS) * expit((_STRENGTHS + 0.1) / 0.05)
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class Allowance:
    bias: float
    """The scale of the error in the fitted atanh(rho). Infinite where leniency does not differ at all."""
    stated_maximum: float | None
    """The user's limit on `rho`, which holds only where the log does not identify it."""

    @property
    def identified(self) -> bool:
        return self.bias < MAX_BIAS

    @property
    def cap(self) -> float | None:
        """As `FailureRateResult.selection_cap`."""
        if self.identified:
            return None
        return 1.0 if self.stated_maximum is None else self.stated_maximum

    def widen(self, model: OutcomeModel, draws: Draws, survey: Grid) -> Draws:
        return moved(model, draws, survey, self._strengths(draws.rho)) if self.bias else draws

    def _strengths(self, fitted: Array) -> Array:
        """One draw for each fitted value, at quantiles that are spread evenly and so need no seed."""
        errors = (np.arctanh(_STRENGTHS) - np.arctanh(fitted)[:, None]) / self.bias
        weights = _PRIOR * (1 + errors**2 / TAIL_DEGREES) ** (-(TAIL_DEGREES + 1) / 2)
        if self.cap is not None:
            weights *= _STRENGTHS.round(3) <= self.cap
        below = weights.cumsum(axis=1)
        quantiles = (np.arange(1, len(fitted) + 1) * _GOLDEN_RATIO) % 1
        return _STRENGTHS[(below < quantiles[:, None] * below[:, -1:]).sum(axis=1)]


def moved(model: OutcomeModel, draws: Draws, survey: Grid, rho: Array) -> Draws:
    """Each draw at another `rho`, with its coefficients moved along the survey's path."""
    before, after = (survey.path(np.arctanh(each)) for each in (draws.rho, rho))
    coefficients, offsets = draws.coefficients + after[0] - before[0], draws.offsets + after[1] - before[1]
    return Draws(coefficients, offsets, rho, model.shape_at(draws, rho))


def leverage(cases: Cases, stratum: NDArray[np.intp], mode: Mode) -> float:
    """How far the fitted `rho` errs for each unit by which the decision makers' own values of it differ.

    To first order, the cases that decision maker `j` accepts fail by `m - rho[j] * mills[j]`, where `mills` is the
    inverse Mills ratio of their leniency, and a fit draws a line through these points to find `m`. This is the error in
    `m`, in units of `rho`, from one part of `rho[j]` that rises with leniency and one that is each person's own.
    """
    cases = cases.head(PILOT_ROWS)
    stratum = stratum[: len(cases)]
    offsets = mode.offsets[cases.maker]
    # Only those who share a stratum can be compared.
    offsets = offsets - np.bincount(stratum, offsets)[stratum] / np.bincount(stratum)[stratum]
    eta = indices(cases, mode.coefficients, mode.offsets)[0] - offsets
    maker, offsets = cases.maker[cases.labelled], offsets[cases.labelled]
    if len(np.unique(offsets)) < 2:
        return np.inf
    leniency = (eta.mean() + offsets) / np.sqrt(1 + eta.var())
    mills = density(leniency) / ndtr(leniency)
    mills /= mills.mean()
    influence = mills * (1 - (mills - 1) / mills.var()) / len(mills)
    with_leniency = influence @ (offsets - offsets.mean()) / offsets.std()
    return float(np.hypot(with_leniency, np.linalg.norm(np.bincount(maker, influence))))
