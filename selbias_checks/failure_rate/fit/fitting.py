"""Fitting a family of models, weighing them by their evidence, and choosing the engine."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax

from selbias_checks.failure_rate.fields import FitReport, ModelWeight
from selbias_checks.failure_rate.fit import curves
from selbias_checks.failure_rate.fit.engines import laplace, mcmc
from selbias_checks.failure_rate.fit.engines.newton import Mode, Posterior
from selbias_checks.failure_rate.fit.models.base import Draws, OutcomeModel, indices
from selbias_checks.failure_rate.fit.models.catalogue import FAMILIES, Family
from selbias_checks.failure_rate.fit.shrinkage import with_shrunk_levels
from selbias_checks.failure_rate.fit.skill import CURVATURE_BIAS, MAX_BIAS, Allowance, leverage, moved
from selbias_checks.failure_rate.log.assignment import Assignment
from selbias_checks.failure_rate.log.cases import Array, Cases, Mask
from selbias_checks.failure_rate.log.decision_log import DecisionLog
from selbias_checks.failure_rate.options import AUTO_STAN_ROWS, FailureRateOptions, stressed_selection
from selbias_checks.failure_rate.verdict.decide import MIN_OUTCOMES
from selbias_checks.results import Progress

POLICY_Z = 3
"""A policy joins the features when its effect on outcomes is this many standard errors."""
MIN_WEIGHT = 0.02
"""A model with less is dropped: it could move neither end of a 90% interval by much."""

MAX_WEIGHED_ROWS = 100_000
"""The models are weighed on no more cases, and only the heaviest goes on to the rest. Where the hidden factor is
bell-shaped no number of cases places a second class, and the search for one would take most of the time."""
MAX_COSTLY_ROWS = 500_000
"""A two-class model or a sparse design is fitted on no more cases, unless there are very many decision makers. That
bounds the time. Where leniency differs little, a draw of 200,000 still moved an estimate by a fifth of its interval."""

_CASES_PER_MAKER = 50  # That places each one's leniency to about seven points.
_OVERLAP = 0.01  # Of each side. So few cases across the line are overrides of a rule, or errors.
_DRAWS = {"laplace": 360, "stan": 1000}  # Laplace's are evenly spread, so fewer give the same precision.
_AUTO_STAN_COLUMNS = 100  # With more, sampling takes minutes.


@dataclass(frozen=True)
class Member:
    """One fitted model. Its number of draws is its weight in the average."""

    model: OutcomeModel
    cases: Cases
    """As they were fitted, with any columns that were added to the features."""
    draws: Draws

    def take(self, rows: slice | NDArray[np.intp]) -> "Member":
        return dataclasses.replace(self, cases=self.cases.take(rows))

    def central_indices(self) -> tuple[Array, Array]:
        """`eta` and `mu` at the posterior mean."""
        centre = self.draws.mean()
        return indices(self.cases, centre.coefficients[:, 0], centre.offsets[:, 0])


@dataclass(frozen=True)
class Fit:
    members: tuple[Member, ...]
    """The heaviest first."""
    policy_trial: tuple[Member, Member] | None
    """If the policy knew more than the features and so joined them: the best model without it, and with it."""
    fitted_rho: Array
    """The draws before the allowance for unequal skill."""
    allowance: Allowance
    grid: laplace.Grid
    """Of the heaviest member."""
    survey: laplace.Grid
    """Of the family's first model over all of `rho`, on the heaviest member's design."""
    report: FitReport
    notes: tuple[str, ...] = ()

    @property
    def rho(self) -> Array:
        return np.concatenate([member.draws.rho for member in self.members])


@dataclass(frozen=True)
class _Candidate:
    model: OutcomeModel
    cases: Cases
    curved: bool
    log_prior: float
    survey: laplace.Grid
    grid: laplace.Grid

    @property
    def log_weight(self) -> float:
        return self.log_prior + self.grid.log_evidence


def fit_model(
    log: DecisionLog, signals: Sequence[Array], assignment: Assignment, options: FailureRateOptions, progress: Progress
) -> Fit:
    """The Laplace fits always run: they are quick, weigh the models, and tell Stan the shape of each posterior.

    `signals` say what each evaluated policy thinks of the cases, the main one first. Those that know more than the
    features join them.
    """
    family, cases = FAMILIES[options.model, options.link], log.cases
    use_stan = options.engine == "stan" or any(model.for_laplace is not model for model in family.models)
    if use_stan:
        mcmc.check_size(cases)
    elif options.engine == "auto":
        use_stan = _suits_stan(cases)
    progress("Fitting the model")
    if family.adaptive:
        cases = with_shrunk_levels(cases, log.feature_columns)
    candidates, plain = _pilot(family, cases), None
    for signal in reversed(signals):
        if _predicts_outcomes(candidates[0], signal):
            if signal is signals[0]:
                plain = candidates[0]
            cases = cases.with_columns(signal[:, None])
            candidates = _pilot(family, cases)
    allowance = Allowance(_bias(candidates[0], log, assignment, options.skill_spread), options.max_hidden_selection)
    candidates, weights, notes = _completed(candidates, allowance.bias < np.inf)

    rng = np.random.default_rng([options.seed, 1])
    members: list[Member] = []
    reports, fitted_rho = [], []
    for candidate, weight in zip(candidates, weights, strict=True):
        count = 2 * round(weight * _DRAWS["stan" if use_stan else "laplace"] / 2)
        # Only the heaviest model is sampled. A lighter one's shape is barely identified, which makes the chains slow.
        if use_stan and not members:
            draws, report, remarks = mcmc.sample(
                candidate.model, candidate.cases.head(), candidate.grid, options.seed, progress
            )
            draws = draws.take(np.linspace(0, len(draws) - 1, count).astype(np.intp))
            notes += remarks
        else:
            draws = candidate.grid.draws(count, rng)
            report = FitReport(engine="laplace", converged=candidate.grid.converged)
        members.append(
            Member(candidate.model, candidate.cases, allowance.widen(candidate.model, draws, candidate.survey))
        )
        reports.append(report)
        fitted_rho.append(draws.rho)
    models = tuple(
        ModelWeight(hidden_factor=candidate.model.name, curves=candidate.curved, weight=float(weight))
        for candidate, weight in zip(candidates, weights, strict=True)
    )
    policy_trial = None
    if plain is not None:
        # Both at one `rho`, so that they differ by the policy alone, and at the one that decides a pass, since a
        # memorised score also hides how much the rate depends on it.
        high = np.quantile(np.concatenate([member.draws.rho for member in members]), (1 + options.level) / 2)
        rho = max(float(high), stressed_selection(options.max_hidden_selection))
        policy_trial = _centred_at(plain, rho), _centred_at(candidates[0], rho)
    return Fit(
        members=tuple(members),
        policy_trial=policy_trial,
        fitted_rho=np.concatenate(fitted_rho),
        allowance=allowance,
        grid=candidates[0].grid,
        survey=candidates[0].survey,
        report=dataclasses.replace(reports[0], converged=all(report.converged for report in reports), models=models),
        notes=tuple(notes),
    )


def _centred_at(candidate: _Candidate, rho: float) -> Member:
    model, mode = candidate.grid.model, candidate.grid.central_mode()
    shape, coefficients = np.split(mode.coefficients[:, None], [model.shape_size])
    centre = Draws(coefficients, mode.offsets[:, None], np.array([mode.rho]), shape)
    return Member(model, candidate.cases, moved(model, centre, candidate.survey, np.array([rho])))


def _bias(best: _Candidate, log: DecisionLog, assignment: Assignment, skill_spread: float) -> float:
    """As `Allowance.bias`."""
    mode = best.survey.central_mode()
    if _follows_a_rule(best.cases, mode):
        return 0.0
    if not assignment.leniency_differs:
        return np.inf
    bias = skill_spread * leverage(best.cases, log.stratum, mode)
    return bias if assignment.balanced and bias < MAX_BIAS else CURVATURE_BIAS


def _follows_a_rule(cases: Cases, mode: Mode) -> bool:
    """A fixed rule leaves a hidden factor no part in the decisions, whatever its shape and strength."""
    pilot = cases.head(laplace.PILOT_ROWS)
    return separates(indices(pilot, mode.coefficients, mode.offsets)[0], pilot.accepted)


def _completed(candidates: list[_Candidate], fits_rho: bool) -> tuple[list[_Candidate], Array, list[str]]:
    """The pilot's models fitted on as many cases as is worth it, their weights, and a note if that is not all cases.

    Where `rho` comes from its prior alone, its range dwarfs any error that the pilot leaves in the other parameters.
    """
    cases = candidates[0].cases.head()

    def refitted(candidate: _Candidate, count: int) -> _Candidate:
        return dataclasses.replace(candidate, grid=laplace.refit(candidate.cases.head(count), candidate.grid))

    def worth(most: int) -> int:
        return min(max(most if fits_rho else laplace.PILOT_ROWS, _CASES_PER_MAKER * cases.maker_count), len(cases))

    count = laplace.PILOT_ROWS
    if len(candidates) > 1 and worth(MAX_WEIGHED_ROWS) > count:
        count = worth(MAX_WEIGHED_ROWS)
        candidates = _plausible([refitted(candidate, count) for candidate in candidates])
    weights, (best, *others) = _weights(candidates), candidates
    enough = worth(MAX_COSTLY_ROWS) if sparse.issparse(cases.design) or best.grid.model.shape_size else len(cases)
    if enough > count:
        best = refitted(best, enough)
    notes = [f"The model's parameters come from {enough:,} cases, drawn at random."] if enough < len(cases) else []
    return [best, *others], weights, notes


def _pilot(family: Family, cases: Cases) -> list[_Candidate]:
    """Curves are sought from the best straight model, or else they would stand in for the hidden factor's shape."""
    candidates = _each_model(family, cases, False, 0.0)
    if family.adaptive:
        best = _plausible(candidates)[0].grid
        terms, log_odds = curves.select_terms(best.model, cases, best.central_mode())
        if terms:
            candidates += _each_model(family, curves.with_terms(cases, terms), True, log_odds)
    return _plausible(candidates)


def _each_model(family: Family, cases: Cases, curved: bool, log_odds: float) -> list[_Candidate]:
    first, *others = family.models
    survey = laplace.survey(first.for_laplace, cases)
    if _follows_a_rule(cases, survey.central_mode()):
        others = []
    grids = [survey, *(laplace.explore(model.for_laplace, cases, survey) for model in others)]
    return [
        _Candidate(model, cases, curved, np.log(prior) + log_odds, survey, grid)
        for (model, prior), grid in zip(family.models.items(), grids, strict=False)
    ]


def separates(index: Array, event: Mask) -> bool:
    """Whether the index all but settles the event."""
    if event.all() or not event.any():
        return False
    return bool(np.quantile(index[event], _OVERLAP) > np.quantile(index[~event], 1 - _OVERLAP))


def _weights(candidates: list[_Candidate]) -> Array:
    return softmax([candidate.log_weight for candidate in candidates])


def _plausible(candidates: list[_Candidate]) -> list[_Candidate]:
    """The heaviest first."""
    weights = _weights(candidates)
    return [candidates[i] for i in np.argsort(-weights, kind="stable") if weights[i] >= MIN_WEIGHT]


def _predicts_outcomes(candidate: _Candidate, signal: Array) -> bool:
    model, near, pilot = candidate.grid.model, candidate.grid.central_mode(), candidate.cases.head(laplace.PILOT_ROWS)
    posterior = Posterior(model, pilot.with_columns(signal[: len(pilot), None]))
    mode = posterior.mode(near.rho, near.spread, near.widened(1, model.shape_size), near.offsets)
    effect = np.eye(1, len(mode.coefficients), model.shape_size)[0]
    variance = effect @ mode.precision.solve(effect, np.zeros_like(mode.offsets))[0]
    return bool(abs(effect @ mode.coefficients) > POLICY_Z * np.sqrt(variance))


def _suits_stan(cases: Cases) -> bool:
    """Whether sampling would be quick and worth it. With a case or two each, decision makers' intercepts mix badly."""
    return bool(
        3 * cases.maker_count <= len(cases) <= AUTO_STAN_ROWS
        and cases.design.shape[1] <= _AUTO_STAN_COLUMNS
        and cases.labelled.sum() >= MIN_OUTCOMES
    )
