"""The model of Laine, Hyttinen and Mathioudakis: two logistic regressions that share a normal hidden factor."""

from typing import Any

import numpy as np
from scipy.special import expit

from selbias_checks.failure_rate.fit.models.base import (
    MAX_RHO,
    DifferentiableModel,
    Draws,
    OutcomeModel,
    decision_side,
    indices,
)
from selbias_checks.failure_rate.fit.models.probit import Probit
from selbias_checks.failure_rate.log.cases import Array, Cases

_SCALE = 1.7
"""The logistic distribution is close to a normal with this standard deviation."""
_NODES = np.linspace(-4.5, 4.5, 25)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
"""The trapezoid rule over the hidden factor."""


class Logit(OutcomeModel):
    """Its shape is the hidden factor's coefficients in the decision and in the outcome."""

    name = "bell-shaped, with the logit link"
    program = "logit"
    shape_size = 2

    def failure_probability(self, cases: Cases, draws: Draws) -> Array:
        eta, mu = indices(cases, draws.coefficients, draws.offsets)
        side, h = decision_side(cases, eta)
        in_decision, in_outcome = draws.shape
        h, mu = h * np.hypot(in_decision, _SCALE), mu * np.hypot(in_outcome, _SCALE)
        decided, both = np.zeros_like(h), np.zeros_like(h)
        for z, weight in zip(_NODES, _WEIGHTS, strict=True):
            mass = weight * expit(h - side * in_decision * z)
            decided += mass
            both += mass * expit(mu + in_outcome * z)
        return both / decided

    def shape_at(self, draws: Draws, rho: Array) -> Array:
        """`rho` divides between the two coefficients as it did before. See `division` in stan/logit.stan."""
        in_decision = draws.shape[0] ** 2 / (draws.shape[0] ** 2 + _SCALE**2)
        before, after = draws.rho**2 / MAX_RHO, rho**2 / MAX_RHO
        division = (in_decision - before) / (MAX_RHO - before)
        correlation = np.sqrt(after + (MAX_RHO - after) * division)
        correlations = np.array([correlation, rho / correlation])
        return _SCALE * correlations / np.sqrt(1 - correlations**2)

    def stan_data(self, rho: Array) -> dict[str, Any]:
        return {"Q": len(_NODES), "nodes": _NODES, "weights": _WEIGHTS, "logit_scale": _SCALE}

    @property
    def for_laplace(self) -> DifferentiableModel:
        return Probit()
