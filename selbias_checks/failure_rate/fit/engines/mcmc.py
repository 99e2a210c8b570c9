"""The Stan engine: the data that the programs take, and whether their chains can be trusted."""

import math
from typing import Any

import numpy as np

from selbias_checks.errors import InputError
from selbias_checks.failure_rate.fields import FitReport
from selbias_checks.failure_rate.fit.engines import runtimes
from selbias_checks.failure_rate.fit.engines.laplace import Grid
from selbias_checks.failure_rate.fit.engines.newton import maker_information
from selbias_checks.failure_rate.fit.models import base
from selbias_checks.failure_rate.fit.models.base import Draws, OutcomeModel
from selbias_checks.failure_rate.log.cases import Cases
from selbias_checks.failure_rate.log.design import dense
from selbias_checks.results import Progress

MAX_ROWS = 200_000
"""Sampling more would take hours, for a posterior that the Laplace fit by then gives as well."""

MAX_R_HAT = 1.05
MIN_EFFECTIVE_SAMPLE_SIZE = 100
MAX_DIVERGENT_SHARE = 0.005
"""These three suffice for the ends of a 90% interval, which lie far from the tails that a sampler misses."""

ATTEMPTS = (
    runtimes.Settings(warmup=150, samples=250, target_acceptance=0.8),
    runtimes.Settings(warmup=500, samples=500, target_acceptance=0.95),
)
"""The second runs only if the first does not converge."""


def check_size(cases: Cases) -> None:
    if len(cases) > MAX_ROWS:
        raise InputError(
            f"Stan takes up to {MAX_ROWS:,} rows and the table has {len(cases):,}. "
            'Use engine="laplace" with link="probit".'
        )


def sample(
    model: OutcomeModel, cases: Cases, grid: Grid, seed: int, progress: Progress
) -> tuple[Draws, FitReport, tuple[str, ...]]:
    """Posterior draws, the sampler's diagnostics, and notes for the reader."""
    data = stan_data(model, cases, grid)
    variables = ["coefficients", "offsets", "rho", "spread", *["shape"] * bool(model.shape_size)]
    for settings in ATTEMPTS:
        run = runtimes.run(runtimes.Job(model.program, data, variables, seed, settings), progress)
        converged = (
            run.r_hat <= MAX_R_HAT
            and run.effective_sample_size >= MIN_EFFECTIVE_SAMPLE_SIZE
            and run.divergences <= MAX_DIVERGENT_SHARE * len(run.draws["rho"])
        )
        if converged:
            break
    report = FitReport(
        engine="stan",
        runtime=run.runtime,
        converged=converged,
        r_hat=run.r_hat if math.isfinite(run.r_hat) else None,
        effective_sample_size=run.effective_sample_size if math.isfinite(run.effective_sample_size) else None,
        divergences=run.divergences,
    )
    drawn = {"shape": np.empty((len(run.draws["rho"]), 0)), **run.draws}
    return Draws(**{name: values.T for name, values in drawn.items() if name != "spread"}), report, run.notes


def stan_data(model: OutcomeModel, cases: Cases, grid: Grid) -> dict[str, Any]:
    """The cases, the priors, and the Laplace fit by which the programs rescale their parameters. See stan/data.stan."""
    cases = cases.take(np.argsort(~cases.labelled, kind="stable"))
    labelled = int(cases.labelled.sum())
    places = grid.quantiles(np.linspace(0.005, 0.995, 100))
    rho = np.tanh(places)
    unbounded = np.arctanh(np.clip(rho / base.MAX_RHO, -0.9999, 0.9999))
    powers = np.vander((rho - rho.mean()) / rho.std(), 3, increasing=True)
    mode = grid.central_mode()
    prior_mean, prior_sd = grid.model.prior(cases.design.shape[1])
    information = maker_information(mode)
    inverse_root = np.linalg.inv(mode.precision.root)
    return {
        "N": len(cases),
        "L": labelled,
        "K": cases.design.shape[1],
        "J": cases.maker_count,
        "M": grid.model.shape_size,
        "design": dense(cases.design),
        "maker": cases.maker + 1,
        "decision": np.where(cases.accepted, 1.0, -1.0),
        "outcome": np.where(cases.failed[:labelled], 1.0, -1.0),
        "prior_mean": prior_mean,
        "prior_sd": prior_sd,
        "spread_sd": base.SPREAD_SD,
        "rho_tilt": grid.model.rho_tilt,
        "max_rho": base.MAX_RHO,
        "likelihood_floor": base.FLOOR,
        "atanh_rho_guess": [unbounded.mean(), unbounded.std()],
        "rho_guess": [rho.mean(), rho.std()],
        "log_spread_guess": [np.log(mode.spread), np.clip(cases.maker_count**-0.5, 0.1, 0.7)],
        "path": np.linalg.lstsq(powers, grid.path(places)[0].T)[0].T,
        "root": np.linalg.cholesky(inverse_root.T @ inverse_root),
        "information": information,
        "pull": mode.precision.offsets * mode.offsets + mode.precision.cross @ mode.coefficients,
        "cross_precision": mode.precision.cross,
        **model.stan_data(rho),
    }
