"""The default model, where the hidden factor is not bell-shaped or the features' effects are not straight."""

import numpy as np
import pandas as pd
import pytest
from decision_logs import covers, estimate, lending_log, shaped_log, true_rate
from scipy import sparse

import selbias_checks as sb
from selbias_checks.failure_rate.fit import curves, fitting
from selbias_checks.failure_rate.fit.engines import laplace
from selbias_checks.failure_rate.fit.models.base import MISFIT_SD, Draws
from selbias_checks.failure_rate.fit.models.two_classes import TwoClasses
from selbias_checks.failure_rate.log import decision_log, features
from selbias_checks.failure_rate.log.cases import Cases

SHAPE, RHO = np.array([-1.5, 0.8, 0.4, 0.3]), 0.45


def normal(rng, rows):
    return rng.normal(size=rows)


def weight_of(result, **wanted):
    return sum(model.weight for model in result.fit.models if vars(model).items() >= wanted.items())


@pytest.mark.parametrize(
    "hidden", [lambda rng, rows: 4.0 * (rng.random(rows) < 0.15), lambda rng, rows: rng.gamma(0.5, 2.5, rows) - 1]
)
def test_a_rare_or_skewed_factor_misleads_the_bell_shaped_model_and_not_the_default(hidden):
    logs = [shaped_log(hidden, seed=seed) for seed in range(4)]
    flexible, bell = ([estimate(log, model=m, skill_spread=0) for log in logs] for m in ("flexible", "bell"))
    assert all(weight_of(found, hidden_factor="bell-shaped") < 0.05 and found.fit.converged for found in flexible)
    assert sum(covers(found.interval, true_rate(log)) for found, log in zip(flexible, logs, strict=True)) >= 2
    assert sum(covers(found.interval, true_rate(log)) for found, log in zip(bell, logs, strict=True)) <= 1


def test_where_the_bell_shaped_model_holds_the_default_stays_close_to_it():
    log = lending_log(5000)
    flexible, bell = estimate(log, model="flexible"), estimate(log)
    assert weight_of(flexible, curves=True) == 0
    assert flexible.interval == pytest.approx(bell.interval, abs=0.15 * np.ptp(bell.interval))


@pytest.mark.parametrize("risk", [lambda debt, income: income**2 + debt - 1, lambda debt, income: debt * income])
def test_a_curve_or_an_interaction_is_found(risk):
    log = shaped_log(normal, risk=risk)
    flexible, bell = (estimate(log, features=["debt", "income"], model=model) for model in ("flexible", "bell"))
    assert weight_of(flexible, curves=True) > 0.95
    rejected = ~log.approved
    errors = [((found.imputed_outcomes - log.would_default)[rejected] ** 2).mean() for found in (flexible, bell)]
    assert errors[0] < errors[1] - 0.01


@pytest.mark.parametrize("side", [1, -1])
def test_the_two_classes_have_the_stated_correlation_and_probabilities(side):
    model, rng = TwoClasses(side), np.random.default_rng(0)
    share, scale, shift, outcome_scale, outcome_shift, r = model._classes(SHAPE, RHO)
    member = (rng.random(400_000) < share[1]).astype(int)
    first, second = rng.normal(size=(2, len(member)))
    u = (first + shift[member]) / scale[member]
    v = (-r[member] * first + np.sqrt(1 - r[member] ** 2) * second + outcome_shift[member]) / outcome_scale[member]
    assert (np.corrcoef(u, v)[0, 1], v.mean(), v.std()) == pytest.approx((-RHO, 0, 1), abs=0.01)

    eta, mu, no = 0.3, -0.4, np.zeros(2, dtype=bool)
    cases = Cases(np.ones((2, 1)), np.zeros(2, dtype=int), 1, np.array([False, True]), no, no)
    draws = Draws(np.array([[mu], [eta]]), np.zeros((1, 1)), np.array([RHO]), SHAPE[:, None])
    accepted, failed = eta + u > 0, mu + v > 0
    expected = [failed[~accepted].mean(), failed[accepted].mean()]
    assert model.failure_probability(cases, draws)[:, 0] == pytest.approx(expected, abs=0.006)
    assert model.acceptance_probability(np.array([[eta]]), draws).item() == pytest.approx(accepted.mean(), abs=0.004)


@pytest.mark.parametrize("kind", range(4))
def test_the_two_classes_slopes_are_those_of_their_likelihood(kind):
    model, flags = TwoClasses(1), [np.array([kind > level]) for level in range(3)]
    cases = Cases(np.ones((1, 1)), np.zeros(1, dtype=int), 1, *flags)

    def at(point):
        return model.derivatives(cases, point[:1], point[1:2], RHO, point[2:], False)

    point = np.array([0.4, -0.3, *SHAPE])
    found = at(point)
    numeric = [(at(point + step).value - at(point - step).value) / 2e-5 for step in 1e-5 * np.eye(6)]
    slopes = [found.eta[0], 0 if found.mu is None else found.mu[0], *found.shape.slope]
    assert slopes == pytest.approx(numeric, abs=1e-4)


def test_a_costly_model_is_fitted_on_a_sample_and_imputes_every_case(monkeypatch):
    monkeypatch.setattr(laplace, "PILOT_ROWS", 4000)
    monkeypatch.setattr(curves, "PILOT_ROWS", 4000)
    monkeypatch.setattr(fitting, "MAX_WEIGHED_ROWS", 4500)
    monkeypatch.setattr(fitting, "MAX_COSTLY_ROWS", 5000)
    log = shaped_log(lambda rng, rows: 3.0 * (rng.random(rows) < 0.3), rows=6000)
    found = estimate(log, model="flexible")
    assert any("come from 5,000 cases" in note for note in found.notes)
    assert found.imputed_outcomes.notna().all()
    assert found.estimate == pytest.approx(true_rate(log), abs=0.03)


def test_only_the_heaviest_model_is_fitted_on_more_cases_than_weigh_them(monkeypatch):
    monkeypatch.setattr(laplace, "PILOT_ROWS", 1000)
    monkeypatch.setattr(curves, "PILOT_ROWS", 1000)
    monkeypatch.setattr(fitting, "MAX_WEIGHED_ROWS", 1500)
    refit, sizes = laplace.refit, []
    monkeypatch.setattr(laplace, "refit", lambda cases, grid: sizes.append(len(cases)) or refit(cases, grid))
    found = estimate(lending_log(), model="flexible")
    assert sizes.count(1500) >= len(found.fit.models) > 1
    assert sizes.count(3000) == 1


def test_many_categories_stay_sparse_and_give_what_a_dense_design_does(monkeypatch):
    log, rng = lending_log(), np.random.default_rng(1)
    log = log.assign(**{name: pd.Categorical(rng.integers(40, size=len(log))) for name in "abc"}, same="x")
    options, designs = {"features": ["debt", *"abc", "same"], "model": "bell"}, []
    monkeypatch.setattr(decision_log, "Cases", lambda design, *rest: designs.append(design) or Cases(design, *rest))
    found = estimate(log, **options)
    monkeypatch.setattr(features, "_SPARSE_COLUMNS", 1000)
    dense = estimate(log, **options)
    assert list(map(sparse.issparse, designs)) == [True, False]
    assert found.interval == pytest.approx(dense.interval, abs=0.002)
    assert (found.leniency_f, found.balance_p_value) == pytest.approx((dense.leniency_f, dense.balance_p_value))
    assert found.notes == dense.notes


@pytest.mark.parametrize(
    ("module", "limit", "words"),
    [(features, "MAX_DESIGN_VALUES", "a sample of the rows"), (decision_log, "MAX_MAKER_COLUMNS", "their product")],
)
def test_a_design_that_would_not_fit_in_memory_is_refused(monkeypatch, module, limit, words):
    monkeypatch.setattr(module, limit, 20)
    with pytest.raises(sb.InputError, match=words):
        estimate(lending_log(100))


@pytest.mark.parametrize("effect", [0, 1])
def test_levels_are_shrunk_as_far_as_they_tell_nothing(effect):
    rng = np.random.default_rng(1)
    state = rng.integers(45, size=2000)
    log = shaped_log(normal, 2000, lambda debt, income: debt + effect * rng.normal(0, 1.5, 45)[state])
    log = log.assign(state=pd.Categorical(state))
    flexible, bell = (estimate(log, features=["debt", "state"], model=model) for model in ("flexible", "bell"))
    errors = [((found.imputed_outcomes - log.would_default)[~log.approved] ** 2).mean() for found in (flexible, bell)]
    assert errors[0] < errors[1] + (0.005 if effect else -0.003)


def test_two_classes_are_allowed_more_misfit_than_one(monkeypatch):
    log = shaped_log(lambda rng, rows: rng.gamma(0.5, 2.5, rows))
    allowed = estimate(log, model="flexible", skill_spread=0)
    monkeypatch.setattr(TwoClasses, "misfit_sd", MISFIT_SD)
    assert np.ptp(allowed.interval) > 1.1 * np.ptp(estimate(log, model="flexible", skill_spread=0).interval)
