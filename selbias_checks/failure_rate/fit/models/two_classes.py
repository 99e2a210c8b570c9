"""A hidden factor that may be skewed, rare or two-humped: cases fall into two unseen classes, each a bivariate probit.

Standardised, `u` is a mixture of two normals, and `v = -rho u + sqrt(1 - rho^2) e`. The rest `e` is
uncorrelated with `u`, but may depend on the class. `eta` is measured against the bulk of `u`, which is what
decisions reveal: a far minority changes `u`'s variance and hardly any decision. So the coefficients and `rho` barely
move with the shape, and the posterior stays near enough to normal for the fast engine.

The shape has four parameters:

1. the log odds of the second class;
2. the log odds of the share of `u`'s variance that lies between the classes;
3. the log of the second class's standard deviation in `u` over the first's;
4. atanh of the correlation of `e` with the part of the class that `u` does not predict.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, log_ndtr, ndtr, softmax

from selbias_checks.failure_rate.fit.models.base import (
    FLOOR,
    Derivatives,
    DifferentiableModel,
    Draws,
    ShapeDerivatives,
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

_STEP = 1e-5  # Of a central difference: near the cube root of a float's precision.
_NUDGES = _STEP * np.hstack([np.zeros((4, 1)), np.eye(4), -np.eye(4)])
"""The shape itself, and a step either way in each of its parameters."""
_MAX_SHAPE = 8.0  # Beyond it a class is empty, or has no spread.
_MAX_CORRELATION = 0.999  # At 1 the bivariate normal has no density.


class _Classes(NamedTuple):
    """A class is accepted if `scale eta + shift + U > 0`, and fails if `outcome_scale mu + outcome_shift + V > 0`.

    `U` and `V` are standard normals with correlation `-correlation`. Each field has the classes along its first axis.
    """

    share: Array
    scale: Array
    shift: Array
    outcome_scale: Array
    outcome_shift: Array
    correlation: Array


class TwoClasses(DifferentiableModel):
    """The second class is most likely a minority. `side` is 1 if it is rejected more than the first, and -1 if less."""

    program = "two_classes"
    shape_size = 4
    misfit_sd = 0.25
    """A factor that is not bell-shaped is seldom exactly two normals either, and the log hardly shows its far tail.
    The benchmark's skewed factor needs less than this, and its three-valued one more."""
    shape_mean = np.array([-1.7, 0.0, 0.0, 0.0])
    shape_sd = np.array([1.0, 1.5, 0.5, 0.25])
    """The minority holds from 2% to 57% of cases and has from 0.4 to 2.7 times the spread of the rest; the classes lie
    from barely to wholly apart. Classes of a hidden factor that acts alike on decisions and outcomes have a last
    parameter from 0 to about 0.2."""
    rho_tilt = 2.0
    """Seven to one that decision makers who single out a class are right to. A class that they nearly always reject
    shows few outcomes, and an even prior would then take it to be no riskier than the rest."""

    def __init__(self, side: int) -> None:
        self.side = side
        self.name = f"two classes, the smaller {'rejected' if side > 0 else 'accepted'} more"

    def _classes(self, shape: Array, rho: float | Array) -> _Classes:
        odds, apart, log_ratio, unexplained = np.clip(shape, -_MAX_SHAPE, _MAX_SHAPE)
        second, between, ratio, rest = expit(odds), expit(apart), np.exp(log_ratio), np.tanh(unexplained)
        share, centred = np.array([1 - second, second]), np.array([-second, 1 - second])
        variance = second * (1 - second)
        mean = self.side * np.sqrt(between / variance) * centred
        sd = np.sqrt((1 - between) / (1 - second + second * ratio**2)) * np.array([np.ones_like(ratio), ratio])
        jump = rest * np.sqrt((1 - rho**2) / (variance * (1 - between)))
        slope = rho - jump * second * mean[1]
        outcome_sd = np.sqrt((slope * sd) ** 2 + (1 - rho**2) * (1 - rest**2))
        outcome_mean = slope * mean + jump * centred
        correlation = _MAX_CORRELATION * slope * sd / outcome_sd
        unit, origin = _bulk(share, mean, sd)
        return _Classes(share, unit / sd, (origin - mean) / sd, 1 / outcome_sd, outcome_mean / outcome_sd, correlation)

    def acceptance_probability(self, eta: Array, draws: Draws) -> Array:
        share, scale, shift = (values[:, None] for values in self._classes(draws.shape, draws.rho)[:3])
        return (share * ndtr(scale * eta + shift)).sum(axis=0)

    def failure_probability(self, cases: Cases, draws: Draws) -> Array:
        eta, mu = indices(cases, draws.coefficients, draws.offsets)
        log_masses, chances = [], []
        for share, scale, shift, outcome_scale, outcome_shift, r in zip(
            *self._classes(draws.shape, draws.rho), strict=True
        ):
            side, h = decision_side(cases, scale * eta + shift)
            log_masses.append(np.log(share) + log_ndtr(side * (scale * eta + shift)))
            chances.append(np.minimum(joint(h, outcome_scale * mu + outcome_shift, -side * r) / ndtr(h), 1))
        return (softmax(log_masses, axis=0) * chances).sum(axis=0)

    def derivatives(self, cases: Cases, eta: Array, mu: Array, rho: float, shape: Array, concave: bool) -> Derivatives:
        """The curvatures are the expected ones, of the decision and of the outcome given acceptance: never negative."""
        nudged = np.array(self._classes(shape[:, None] + _NUDGES, rho))
        in_shape = (nudged[..., 1:5] - nudged[..., 5:]) / (2 * _STEP)
        side, labelled = 1 if cases.accepted[0] else -1, cases.labelled[0]
        # Chances of the decision that was made, of the other, and of acceptance with the outcome that was seen.
        decided, other, both = np.full((3, len(eta)), FLOOR)
        # Their slopes in eta, mu and the shape.
        decided_slopes, both_slopes = np.zeros((2, 6, len(eta)))
        for c, (share, scale, shift, outcome_scale, outcome_shift, r) in enumerate(nudged[..., 0].T):
            chain = np.zeros((6, 6))  # From slopes in the class's six fields to those in eta, mu and the shape.
            chain[:, 2:] = in_shape[:, c] * np.array([1, *[share] * 5])[:, None]
            chain[2, 0], chain[4, 1] = share * scale, share * outcome_scale
            h = scale * eta + shift
            chance, d_h = ndtr(side * h), side * density(h)
            decided += share * chance
            other += share * (1 - chance)
            decided_slopes += chain[:3].T @ np.array([chance, d_h * eta, d_h])
            if labelled:
                turn = 1 if cases.failed[0] else -1
                k, r = turn * (outcome_scale * mu + outcome_shift), -turn * r
                chance, d_h, d_k, d_r = joint_with_slopes(h, k, r)
                d_k, d_r = turn * d_k, -turn * d_r
                both += share * chance
                both_slopes += chain.T @ np.array([chance, d_h * eta, d_h, d_k * mu, d_k, d_r])
        scores = decided_slopes / decided
        factors = [decided_slopes / np.sqrt(decided * other)]
        if labelled:
            given = np.clip(both / decided, 1e-9, 1 - 1e-9)
            factors.append((both_slopes / both - scores) * np.sqrt(given / (1 - given)))
            scores = both_slopes / both
        with_eta, with_mu = sum(each * each[0] for each in factors), factors[-1] * factors[-1][1]
        assert isinstance(with_eta, np.ndarray)
        own = np.sum([each[2:] @ each[2:].T for each in factors], axis=0)
        of_shape = ShapeDerivatives(scores[2:].sum(axis=1), own, with_eta[2:], with_mu[2:])
        if not labelled:
            return Derivatives(np.log(decided).sum(), scores[0], with_eta[0], shape=of_shape)
        return Derivatives(np.log(both).sum(), scores[0], with_eta[0], scores[1], with_mu[1], with_mu[0], of_shape)

    def stan_data(self, rho: Array) -> dict[str, Any]:
        nodes, weights = quadrature(max(np.abs(rho).max(), 0.8))
        rule = {"Q": len(nodes), "nodes": nodes, "weights": weights}
        return {**rule, "stray_share": STRAY_SHARE, "side": self.side, "max_correlation": _MAX_CORRELATION}


def _bulk(share: Array, mean: Array, sd: Array) -> tuple[Array, Array]:
    """The standard deviation and mean of the normal whose squared density has the mixture's mass and centre."""
    variance = sd[:, None] ** 2 + sd**2
    overlap = share[:, None] * share * np.exp(-((mean[:, None] - mean) ** 2) / (2 * variance)) / np.sqrt(variance / 2)
    mass = overlap.sum(axis=(0, 1))
    return 1 / mass, (overlap * 2 * mean[:, None] * sd**2 / variance).sum(axis=(0, 1)) / mass
