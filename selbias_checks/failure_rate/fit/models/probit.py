"""A bell-shaped hidden factor: the bivariate probit with selection."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from selbias_checks.failure_rate.fit.models.base import (
    FLOOR,
    Derivatives,
    DifferentiableModel,
    Draws,
    decision_side,
    indices,
)
from selbias_checks.failure_rate.fit.models.bivariate_normal import (
    STRAY_SHARE,
    density,
    joint,
    joint_with_slopes,
    quadrature,
)
from selbias_checks.failure_rate.log.cases import Array, Cases


class Probit(DifferentiableModel):
    name = "bell-shaped"
    program = "probit"

    def failure_probability(self, cases: Cases, draws: Draws) -> Array:
        eta, mu = indices(cases, draws.coefficients, draws.offsets)
        side, h = decision_side(cases, eta)
        return np.minimum(joint(h, mu, -side * draws.rho) / ndtr(h), 1)

    def derivatives(self, cases: Cases, eta: Array, mu: Array, rho: float, shape: Array, concave: bool) -> Derivatives:
        if cases.labelled[0]:
            return _of_decision_and_outcome(eta, mu, rho, cases.failed[0], concave)
        return _of_decision(eta, cases.accepted[0], concave)

    def stan_data(self, rho: Array) -> dict[str, Any]:
        nodes, weights = quadrature(np.abs(rho).max())
        return {"Q": len(nodes), "nodes": nodes, "weights": weights, "stray_share": STRAY_SHARE}


def _of_decision(eta: Array, accepted: bool, concave: bool) -> Derivatives:
    """For cases with no outcome."""
    side = 1 if accepted else -1
    h = side * eta
    likelihood = ndtr(h) + FLOOR
    slope = density(h) / likelihood
    curvature = slope * (slope + h)
    return Derivatives(np.log(likelihood).sum(), side * slope, np.maximum(curvature, 0) if concave else curvature)


def _of_decision_and_outcome(h: Array, mu: Array, rho: float, failed: bool, concave: bool) -> Derivatives:
    """For accepted cases with an outcome."""
    side = 1 if failed else -1
    k, r = side * mu, -side * rho
    chance, *slopes = joint_with_slopes(h, k, r)
    likelihood = chance + FLOOR
    d_h, d_k, tied = (slope / likelihood for slope in slopes)
    c_h, c_k = d_h * (d_h + h) + r * tied, d_k * (d_k + k) + r * tied
    c_both = d_h * d_k - tied - STRAY_SHARE * density(h) * density(k) / likelihood
    if concave:
        c_h, c_k = np.maximum(c_h, 0), np.maximum(c_k, 0)
        c_both = np.sign(c_both) * np.minimum(np.abs(c_both), np.sqrt(c_h * c_k))
    return Derivatives(np.log(likelihood).sum(), d_h, c_h, side * d_k, c_k, side * c_both)
