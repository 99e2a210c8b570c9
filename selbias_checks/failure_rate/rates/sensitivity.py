"""The failure rate if the strength of hidden selection were known, for each strength in turn."""

import numpy as np
from scipy.special import ndtr, ndtri

from selbias_checks.failure_rate.fields import SensitivityPoint
from selbias_checks.failure_rate.fit.engines.laplace import PILOT_ROWS
from selbias_checks.failure_rate.fit.engines.newton import Mode
from selbias_checks.failure_rate.fit.fitting import Fit
from selbias_checks.failure_rate.fit.models import base, bivariate_normal
from selbias_checks.failure_rate.log.cases import Array, Cases
from selbias_checks.failure_rate.log.counts import Tally

_MAX_CASES = 2000  # They give only the shape of the curve, to well under its own margin.


def sensitivity(
    fit: Fit, imputed: Array, whole: Tally, estimate: float, design_effect: float, level: float
) -> tuple[SensitivityPoint, ...]:
    """The survey's fits give the shape, which is shifted so that its mean over the draws of `rho` is `estimate`.

    `imputed` is each case's weight if the policy accepts it and it has no outcome.
    """
    cases, pilot, rho = fit.members[0].cases, fit.survey, fit.rho
    rows = np.flatnonzero(imputed)[:_MAX_CASES]
    if not len(rows) or not whole.unlabelled:
        return ()
    sample, weights = cases.take(rows), imputed[rows] / imputed[rows].sum()
    strengths = np.array([mode.rho for mode in pilot.modes])
    shares, from_fit, from_tosses = np.array([_moments(sample, weights, mode) for mode in pilot.modes]).T
    shares += (estimate * whole.cases - whole.failures) / whole.unlabelled - np.interp(rho, strengths, shares).mean()
    shares = shares.clip(0, 1)
    from_sampling = shares * (1 - shares) * max(1 / imputed.sum() - 1 / whole.unlabelled, 0)
    variance = from_fit * min(PILOT_ROWS / (cases.independent or len(cases)), 1) + design_effect * (
        from_tosses / whole.unlabelled + from_sampling
    )
    variance += (fit.members[0].model.misfit_sd * from_tosses) ** 2
    margin = ndtri((1 + level) / 2) * np.sqrt(variance)
    rates = (
        whole.failures + whole.unlabelled * np.clip([shares, shares - margin, shares + margin], 0, 1)
    ) / whole.cases
    return tuple(
        SensitivityPoint(hidden_selection=strength, estimate=rate, interval=(low, high))
        for strength, rate, low, high in zip(strengths.tolist(), *rates.tolist(), strict=True)
    )


def _moments(cases: Cases, weights: Array, mode: Mode) -> tuple[float, float, float]:
    """The mean probability of failure, its variance by the delta method, and the mean of p(1 - p)."""
    eta, mu = base.indices(cases, mode.coefficients, mode.offsets)
    side, h = base.decision_side(cases, eta)
    r, decided = -side * mode.rho, ndtr(h)
    both, in_h, in_mu, _ = bivariate_normal.joint_with_slopes(h, mu, r)
    p = np.minimum(both / decided, 1)
    d_eta = weights * side * (in_h - p * bivariate_normal.density(h)) / decided
    d_mu = weights * in_mu / decided
    by_maker = np.bincount(cases.maker, d_eta, cases.maker_count).astype(np.float64)
    slopes = np.append(d_mu @ cases.design, d_eta @ cases.design), by_maker
    variance = sum(slope @ solved for slope, solved in zip(slopes, mode.precision.solve(*slopes), strict=True))
    return weights @ p, variance, weights @ (p * (1 - p))
