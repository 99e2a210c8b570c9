"""From ranges and a threshold to a verdict."""

import dataclasses

import numpy as np
import pytest
from decision_logs import estimate, lending_log
from sklearn.linear_model import LogisticRegression

import selbias_checks as sb
from selbias_checks.failure_rate.fit.engines import newton

LOG = lending_log(8000)


@pytest.fixture(scope="module")
def fitted():
    return estimate(LOG)


@pytest.mark.parametrize(
    ("field", "end", "shift", "verdict", "basis"),
    [
        ("worst_case", 1, 1e-6, "pass", "data"),
        ("worst_case", 1, 0, "pass", "random_assignment"),
        ("lenient_bounds", 1, 0, "pass", "model"),
        ("interval", 1, 1e-6, "pass", "model"),
        ("interval", 1, 0, "inconclusive", None),
        ("interval", 0, 1e-6, "inconclusive", None),
        ("interval", 0, 0, "fail", "model"),
        ("lenient_bounds", 0, 0, "fail", "random_assignment"),
        ("worst_case", 0, 0, "fail", "data"),
    ],
)
def test_the_verdict_turns_at_the_ends_of_the_ranges(fitted, field, end, shift, verdict, basis):
    judged = fitted.with_threshold(getattr(fitted, field)[end] + shift)
    assert (judged.verdict, judged.basis, judged.passed) == (verdict, basis, verdict == "pass")


def test_confidence_is_the_posterior_probability_of_being_below(fitted):
    thresholds = fitted.worst_case[0], *fitted.interval, 1
    assert [fitted.with_threshold(t).confidence for t in thresholds] == pytest.approx([0, 0.05, 0.95, 1], abs=0.006)


def test_a_cautious_user_can_refuse_a_pass_that_rests_on_more(fitted):
    def verdicts(threshold):
        return [fitted.with_threshold(threshold, require=r).verdict for r in ("model", "random_assignment", "data")]

    assert verdicts(fitted.interval[1] + 1e-6) == ["pass", "inconclusive", "inconclusive"]
    assert verdicts(fitted.lenient_bounds[1] + 1e-6) == ["pass", "pass", "inconclusive"]
    assert verdicts(fitted.worst_case[1] + 1e-6) == ["pass"] * 3
    assert verdicts(fitted.interval[0]) == ["fail"] * 3


def test_no_pass_rests_on_random_assignment_that_the_data_denies(fitted):
    sorted_cases = dataclasses.replace(fitted, warnings=("nonrandom_assignment",))
    threshold = fitted.lenient_bounds[1] + 1e-6
    assert sorted_cases.with_threshold(threshold).basis == "model"
    assert sorted_cases.with_threshold(threshold, require="random_assignment").verdict == "inconclusive"


def test_the_model_cannot_pass_what_the_lenient_bounds_fail(fitted):
    at_odds = dataclasses.replace(fitted, lenient_bounds=(0.25, 0.28))
    assert at_odds.with_threshold(0.24).verdict == "inconclusive"


def test_the_threshold_may_be_per_accepted_case(fitted):
    threshold = fitted.interval[1] + 0.01
    assert fitted.with_threshold(threshold).verdict == "pass"
    assert fitted.with_threshold(threshold, per="accepted").verdict != "pass"
    assert fitted.with_threshold(fitted.per_accepted.interval[0], per="accepted").verdict == "fail"
    judged = fitted.with_threshold(fitted.per_accepted.interval[1] + 1e-6, per="accepted")
    assert (judged.verdict, judged.confidence) == ("pass", pytest.approx(0.95, abs=0.006))


def test_without_a_threshold_nothing_passes(fitted):
    assert (fitted.verdict, fitted.confidence) == ("inconclusive", None)
    assert not fitted.with_threshold(None, on_inconclusive="pass")
    assert fitted.with_threshold(fitted.estimate, on_inconclusive="pass")


def test_a_stored_fit_takes_a_threshold_as_a_new_fit_would(fitted):
    options = {"per": "accepted", "require": "random_assignment", "on_inconclusive": "pass"}
    reopened = sb.FailureRateResult.from_dict(fitted.with_threshold(0.01).to_dict())
    assert reopened.with_threshold(0.28, **options).to_dict() == estimate(LOG, threshold=0.28, **options).to_dict()
    with pytest.raises(sb.InputError, match="threshold"):
        fitted.with_threshold(float("nan"))


def test_the_tipping_point_is_the_hidden_selection_that_undoes_the_verdict(fitted):
    passed, failed = fitted.with_threshold(0.21), fitted.with_threshold(0.13)
    assert failed.tipping_point < fitted.hidden_selection < passed.tipping_point
    strengths = [point.hidden_selection for point in fitted.sensitivity]
    highs = [point.interval[1] for point in fitted.sensitivity]
    assert np.interp(passed.tipping_point, strengths, highs) == pytest.approx(0.21)
    assert fitted.with_threshold(0.9).tipping_point is None


def test_with_no_hidden_selection_the_sensitivity_curve_gives_plain_imputation(fitted):
    known = LOG[LOG.approved]
    guesses = LogisticRegression().fit(known[["debt"]], known.default).predict_proba(LOG[["debt"]])[:, 1]
    plain = (np.where(LOG.approved, LOG.default, guesses) * LOG.policy).mean()
    (point,) = (point for point in fitted.sensitivity if point.hidden_selection == 0)
    assert point.estimate == pytest.approx(plain, abs=0.004)


def test_a_fit_that_did_not_converge_cannot_pass(monkeypatch):
    monkeypatch.setattr(newton, "_MAX_STEPS", 1)
    found = estimate(lending_log(), threshold=0.99)
    assert (found.verdict, found.fit.converged) == ("inconclusive", False)
    assert "not_converged" in found.warnings


def test_a_new_threshold_keeps_the_other_options(fitted):
    strict = fitted.with_threshold(0.5, per="accepted", require="data", on_inconclusive="pass")
    again = strict.with_threshold(fitted.interval[1] + 0.01)
    assert again.options == strict.options | {"threshold": fitted.interval[1] + 0.01}
    assert (again.verdict, again.passed) == ("inconclusive", True)


@pytest.mark.parametrize("require", ["model", "random_assignment"])
def test_where_the_model_and_the_lenient_bounds_conflict_only_the_worst_case_decides(fitted, require):
    at_odds = dataclasses.replace(fitted, lenient_bounds=(0.2, 0.22), warnings=("model_conflict",))
    low, high = fitted.worst_case
    verdicts = [at_odds.with_threshold(t, require=require).verdict for t in (low, low + 0.001, 0.23, high + 0.001)]
    assert verdicts == ["fail", "inconclusive", "inconclusive", "pass"]
