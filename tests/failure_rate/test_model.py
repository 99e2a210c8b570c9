"""The numerical core against independent calculations."""

import numpy as np
import pytest
from decision_logs import estimate, lending_log
from scipy import integrate, optimize, stats
from scipy.special import expit, ndtr

from selbias_checks.failure_rate.fit.engines import laplace
from selbias_checks.failure_rate.fit.engines.newton import Posterior
from selbias_checks.failure_rate.fit.models import base, bivariate_normal
from selbias_checks.failure_rate.fit.models.logit import Logit
from selbias_checks.failure_rate.fit.models.probit import Probit
from selbias_checks.failure_rate.log.cases import Cases


def small_cases(rows=300, makers=4, seed=0):
    rng = np.random.default_rng(seed)
    x, u, v = rng.normal(size=(3, rows))
    maker = np.arange(rows) % makers
    accepted = maker / 2 - 0.7 - x - u > 0
    labelled = accepted & (rng.random(rows) < 0.9)
    design = np.column_stack([x, np.ones(rows)])
    return Cases(design, maker, makers, accepted, labelled, labelled & (x + 0.5 * u + v > 0))


@pytest.mark.parametrize("r", [-0.99, -0.89, -0.74, -0.39, 0.0, 0.39, 0.74, 0.89, 0.99])
def test_joint_probability_matches_direct_integration(r):
    def exact(h, k):
        tied = integrate.quad(
            lambda u: bivariate_normal.density(u) * ndtr((k - r * u) / np.sqrt(1 - r * r)), -12, h, epsabs=1e-14
        )
        return (1 - bivariate_normal.STRAY_SHARE) * tied[0] + bivariate_normal.STRAY_SHARE * ndtr(h) * ndtr(k)

    h, k = (grid.ravel() for grid in np.meshgrid([-3.5, -1.1, 0.0, 0.4, 2.5], [-3.0, -1.0, 0.1, 1.7]))
    expected = np.array(list(map(exact, h, k)))
    assert bivariate_normal.joint(h, k, r) == pytest.approx(expected, abs=1e-5)
    assert bivariate_normal.joint(h, k, r) == pytest.approx(expected, rel=0.02)


def test_newton_finds_the_mode_and_curvature_that_a_general_optimiser_finds():
    cases, rho, spread = small_cases(), 0.5, 0.7

    def loss(theta):
        eta, mu = base.indices(cases, theta[:4], theta[4:])
        failure = bivariate_normal.joint(eta, mu, -rho)
        known = np.where(cases.failed, failure, ndtr(eta) - failure)
        likelihood = np.where(cases.labelled, known, ndtr(np.where(cases.accepted, eta, -eta)))
        scales = np.append(Probit().prior(2)[1], np.full(4, spread))
        return -np.log(likelihood).sum() - stats.norm.logpdf(theta, 0, scales).sum()

    mode = Posterior(Probit(), cases).mode(rho, spread, np.zeros(4), np.zeros(4))
    best = optimize.minimize(loss, np.zeros(8), bounds=[(-2, 2)] * 8).x
    assert mode.converged
    assert np.append(mode.coefficients, mode.offsets) == pytest.approx(best, abs=0.005)
    steps = 1e-3 * np.eye(8)
    hessian = [
        [(loss(best + a + b) - loss(best + a - b) - loss(best - a + b) + loss(best - a - b)) / 4e-6 for a in steps]
        for b in steps
    ]
    assert mode.precision.log_determinant == pytest.approx(np.linalg.slogdet(hessian)[1], abs=0.15)
    deviations = np.vstack(mode.precision.deviations(40_000, np.random.default_rng(0)))
    assert np.cov(deviations) == pytest.approx(np.linalg.inv(hessian), abs=0.006)


def test_the_adaptive_grid_gives_the_posterior_of_a_dense_one():
    cases = small_cases(rows=2000)
    grid = laplace.survey(Probit(), cases)
    before = np.tanh(grid.quantiles(np.array([0.05, 0.5, 0.95])))
    for place in np.arange(-0.2, 1.2, 0.037):
        grid.add(place)
    assert np.tanh(grid.quantiles(np.array([0.05, 0.5, 0.95]))) == pytest.approx(before, abs=0.01)


@pytest.mark.parametrize("link", ["probit", "logit"])
def test_counterfactual_probability_matches_a_simulation_of_the_hidden_factor(link):
    rng = np.random.default_rng(0)
    z = rng.normal(size=400_000)
    eta, mu = 0.3, -0.4
    if link == "probit":
        model, shape = Probit(), np.empty((0, 1))
        accepted, failed = eta - z > 0, mu + 0.6 * z + 0.8 * rng.normal(size=len(z)) > 0
    else:
        model, shape = Logit(), np.array([[3.0], [1.5]])
        accepted = rng.random(len(z)) < expit(eta * np.hypot(3.0, 1.7) - 3.0 * z)
        failed = rng.random(len(z)) < expit(mu * np.hypot(1.5, 1.7) + 1.5 * z)
    no = np.zeros(2, dtype=bool)
    cases = Cases(np.ones((2, 1)), np.zeros(2, dtype=int), 1, np.array([False, True]), no, no)
    draws = base.Draws(np.array([[mu], [eta]]), np.zeros((1, 1)), np.array([0.6]), shape)
    expected = [failed[~accepted].mean(), failed[accepted].mean()]
    assert model.failure_probability(cases, draws)[:, 0] == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("weight", [None, "amount"])
def test_the_interval_has_the_variance_of_independent_tosses_and_of_the_misfit(weight):
    """So few outcomes are pending, among so many known, that the parameters are as good as certain."""
    log = lending_log(12_000).assign(approved=True, policy=True, amount=np.random.default_rng(1).uniform(0, 2, 12_000))
    pending = log.index < 300
    found = estimate(log.assign(default=log.would_default.mask(pending)), weight=weight)
    p, amount = found.imputed_outcomes[pending], log.amount[pending] if weight else 1
    variance = (amount**2 * p * (1 - p)).sum() + (base.MISFIT_SD * (amount * p * (1 - p)).sum()) ** 2
    assert 12_000 * np.ptp(found.interval) == pytest.approx(2 * 1.645 * np.sqrt(variance), rel=0.08)
