"""Choosing an engine and running it."""

from dataclasses import dataclass

import numpy as np

from selbias_checks.labels.cases import Array, Cases
from selbias_checks.labels.diagnostics import policy_knows_more
from selbias_checks.labels.engines import laplace, mcmc
from selbias_checks.labels.models.base import Draws, OutcomeModel
from selbias_checks.labels.models.logit import Logit
from selbias_checks.labels.models.probit import Probit
from selbias_checks.labels.options import AUTO_STAN_ROWS, FailureRateOptions
from selbias_checks.labels.result import FitReport
from selbias_checks.labels.verdict import MIN_OUTCOMES
from selbias_checks.results import Progress

MODELS: dict[str, OutcomeModel] = {"probit": Probit(), "logit": Logit()}

_AUTO_STAN_COLUMNS = 100


@dataclass(frozen=True)
class Fit:
    model: OutcomeModel
    cases: Cases
    """As they were fitted: with the policy's signal among the features if `uses_policy`."""
    uses_policy: bool
    pilot: laplace.Grid
    draws: Draws
    report: FitReport
    notes: tuple[str, ...] = ()


def fit_model(cases: Cases, signal: Array, options: FailureRateOptions, progress: Progress) -> Fit:
    """The Laplace fit always runs: it is quick, and it tells Stan the shape of the posterior."""
    model = MODELS[options.link]
    use_stan = options.engine == "stan" or model.for_laplace is not model
    if use_stan:
        mcmc.check_size(cases)
    elif options.engine == "auto":
        use_stan = _suits_stan(cases)
    progress("Fitting the model")
    pilot = laplace.survey(model.for_laplace, cases)
    uses_policy = policy_knows_more(cases, signal, pilot)
    if uses_policy:
        cases = cases.with_feature(signal)
        pilot = laplace.survey(model.for_laplace, cases)
    grid = laplace.complete(cases, pilot)
    if use_stan:
        return Fit(model, cases, uses_policy, pilot, *mcmc.sample(model, cases, grid, options.seed, progress))
    draws = grid.draws(np.random.default_rng([options.seed, 1]))
    return Fit(model, cases, uses_policy, pilot, draws, FitReport(engine="laplace", converged=grid.converged))


def _suits_stan(cases: Cases) -> bool:
    """Whether sampling would be quick and worth it. With a case or two each, decision makers' intercepts mix badly."""
    return bool(
        3 * cases.maker_count <= len(cases) <= AUTO_STAN_ROWS
        and cases.design.shape[1] <= _AUTO_STAN_COLUMNS
        and cases.labelled.sum() >= MIN_OUTCOMES
    )
