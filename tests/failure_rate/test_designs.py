"""What the user knows of how the log was made: probabilities of acceptance, strata, and the age of outcomes."""

import datetime

import numpy as np
import pandas as pd
import pytest
from decision_logs import covers, estimate, lending_log, rule_log, true_rate

import selbias_checks as sb

HOLDOUT = rule_log(holdout=0.1)
KNOWN = {"accept_probability": "chance", "decision_maker": None}
FIRST = HOLDOUT.index == HOLDOUT.index[HOLDOUT.approved][0]


def test_known_probabilities_give_an_interval_that_holds_though_the_outcome_model_is_wrong():
    logs = [rule_log(3000, 0.1, seed) for seed in range(20)]
    found = [estimate(log, **KNOWN) for log in logs]
    assert sum(covers(r.interval, true_rate(log)) for r, log in zip(found, logs, strict=True)) >= 14  # 18 expected.
    assert np.mean([np.ptp(r.interval) / np.ptp(r.worst_case) for r in found]) < 0.25


def test_a_pass_on_known_probabilities_says_so_and_needs_no_model():
    found = estimate(HOLDOUT, **KNOWN, threshold=1.3 * true_rate(HOLDOUT), require="known_probabilities")
    assert (found.verdict, found.basis, found.warnings) == ("pass", "known_probabilities", ())
    assert (found.hidden_selection, found.weighted_bounds) == (None, found.interval)
    assert found.with_threshold(found.options["threshold"], require="data").verdict == "inconclusive"
    assert found.with_threshold(0.8 * true_rate(HOLDOUT)).basis == "known_probabilities"


def test_probabilities_may_depend_on_what_no_feature_records():
    log, rng = lending_log(20_000), np.random.default_rng(1)
    chance = np.where(log.would_default, 0.2, 0.6) + rng.uniform(-0.1, 0.1, len(log))
    log = log.assign(chance=chance, approved=rng.random(len(log)) < chance, default=log.would_default)
    assert estimate(log, **KNOWN).estimate == pytest.approx(true_rate(log), abs=0.01)


@pytest.mark.parametrize("none", [0, 1e-9])
def test_cases_with_no_chance_are_bounded(none):
    barred = HOLDOUT.debt > 1
    log = HOLDOUT.assign(chance=HOLDOUT.chance.mask(barred, none), approved=HOLDOUT.approved & ~barred)
    found, share = estimate(log, **KNOWN), (barred & log.policy).mean()
    assert found.unseen.share == pytest.approx(share)
    assert share < np.ptp(found.interval) < share + 0.04
    threshold = found.interval[1] - 0.001
    assert found.with_threshold(threshold).verdict == "inconclusive"
    assert found.with_threshold(threshold, unseen_factor=1).basis == "model"


def test_a_small_holdout_with_no_failure_does_not_claim_certainty():
    log = rule_log(3000, 0.02)
    found = estimate(log.assign(default=log.default.mask(log.chance < 1, 0)), **KNOWN)
    assert found.interval[1] - found.worst_case[0] > 0.08 * np.ptp(found.worst_case)


def test_pending_outcomes_widen_only_the_bounds_that_rest_on_the_probabilities():
    found = estimate(HOLDOUT.assign(default=HOLDOUT.default.mask(HOLDOUT.index % 4 == 0)), **KNOWN, horizon=0)
    assert found.estimate == pytest.approx(true_rate(HOLDOUT), abs=0.025)
    assert np.ptp(found.weighted_bounds) == pytest.approx(np.ptp(found.interval) + HOLDOUT.policy.mean() / 4, abs=0.03)
    assert found.with_threshold(found.interval[1] + 0.001).basis == "model"


def test_probabilities_that_the_decisions_contradict_carry_no_pass():
    found = estimate(HOLDOUT.assign(chance=HOLDOUT.chance.replace(0.1, 0.2)), **KNOWN)
    assert "probabilities_contradicted" in found.warnings
    assert found.with_threshold(found.interval[1] + 0.001).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("chance", "words"),
    [
        (HOLDOUT.chance * 100, "outside 0 to 1"),
        (HOLDOUT.chance - 0.5, "outside 0 to 1"),
        (HOLDOUT.chance.mask(FIRST), "a row with a probability that is missing"),
        (HOLDOUT.chance.mask(FIRST, 0), "probability 0 on a case that was accepted"),
        (1.0, "probability 1 on a case that was rejected"),
        ("high", "holds text"),
    ],
)
def test_a_bad_probability_names_its_column(chance, words):
    with pytest.raises(sb.InputError, match=f"'chance'.*{words}"):
        estimate(HOLDOUT.assign(chance=chance), **KNOWN)


def branch_log(lenient_by_branch=True):
    """Each branch has its own officers. The second has the safer cases, in a way that no feature records."""
    risky = lending_log(6000, officers=4, leniency=lenient_by_branch * 1.0).assign(branch="a")
    safe = lending_log(12_000, officers=4, leniency=lenient_by_branch * 1.0, seed=1).assign(branch="b")
    safe = safe[(safe.debt < 0.5) & (~safe.would_default | (safe.index % 3 == 0))]
    return pd.concat([risky, safe.assign(officer=safe.officer + 4)], ignore_index=True)


def test_within_strata_a_log_is_random_and_its_bounds_hold():
    log = branch_log()
    assert "nonrandom_assignment" in estimate(log, features=["debt", "branch"]).warnings
    found = estimate(log, features=["debt", "branch"], strata="branch")
    assert found.warnings == ()
    assert covers(found.lenient_bounds, true_rate(log))
    assert np.ptp(found.lenient_bounds) < 0.7 * np.ptp(found.worst_case)
    assert {maker.name for maker in found.decision_makers if maker.lenient} == {"3", "7"}


def test_strata_do_not_hide_sorting_within_them():
    log = branch_log()
    sorted_cases = log.assign(officer=log.officer.mask((log.branch == "a") & (log.debt > 1.5), 0))
    assert "nonrandom_assignment" in estimate(sorted_cases, strata="branch").warnings


def test_leniency_that_differs_only_between_strata_identifies_nothing():
    log = branch_log(lenient_by_branch=False)
    assert "weak_identification" in estimate(log, strata="branch").warnings


def test_officers_may_work_in_many_strata():
    log = lending_log(8000).assign(month=lambda frame: frame.index % 24)
    found = estimate(log, strata=["region", "month"])
    assert found.warnings == ()
    assert covers(found.lenient_bounds, true_rate(log))
    assert found.estimate == pytest.approx(true_rate(log), abs=0.03)


def maturing_log():
    """Every default shows within 360 days; an open loan is recorded as good."""
    log, rng = lending_log(6000), np.random.default_rng(1)
    days = rng.integers(720, size=len(log))
    shown = log.would_default & (rng.integers(360, size=len(log)) < days)
    age = pd.to_timedelta(days, unit="D")
    return log.assign(days=days, age=age, booked=pd.Timestamp("2024-12-31") - age, default=shown.where(log.approved))


MATURING = maturing_log()


@pytest.fixture(scope="module")
def matured():
    return estimate(MATURING, outcome_age="days", horizon=360)


def test_outcomes_younger_than_the_horizon_are_not_yet_known(matured):
    assert matured.counts.pending == (MATURING.approved & (MATURING.days < 360)).sum()
    assert matured.estimate == pytest.approx(true_rate(MATURING), abs=0.025)
    assert estimate(MATURING).estimate < matured.estimate - 0.02
    assert matured.warnings == ()


@pytest.mark.parametrize(
    ("log", "column", "horizon"),
    [
        (MATURING, "days", "360"),
        (MATURING.astype({"days": str}), "days", np.int64(360)),
        (MATURING.assign(days=MATURING.days.where(MATURING.days > 100)), "days", 360),
        (MATURING, "age", "360 days"),
        (MATURING, "age", pd.Timedelta(days=360)),
        (MATURING, "booked", datetime.timedelta(days=360)),
        (MATURING, "booked", "2024-01-06"),
        (MATURING.astype({"booked": str}), "booked", datetime.date(2024, 1, 6)),
        (MATURING, "booked", pd.Timestamp("2024-01-06 02:00+02:00")),
    ],
)
def test_ages_may_be_numbers_durations_or_dates(matured, log, column, horizon):
    found = estimate(log, outcome_age=column, horizon=horizon)
    assert found.interval == matured.interval
    assert isinstance(found.options["horizon"], float | str)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"outcome_age": "days"}, "go together"),
        ({"outcome_age": "days", "horizon": -1}, "horizon must be"),
        ({"outcome_age": "days", "horizon": "soon"}, "horizon must be"),
        ({"outcome_age": "days", "horizon": "2024-01-06"}, "'days' holds numbers"),
        ({"outcome_age": "booked", "horizon": 12}, "'booked' holds dates"),
        ({"outcome_age": "age", "horizon": 12}, "'age' holds durations"),
        ({"outcome_age": "region", "horizon": 12}, "'region' is the outcome_age"),
        ({"strata": "officer"}, "cannot be one of the strata"),
    ],
)
def test_a_wrong_call_names_its_cause(options, words):
    with pytest.raises(sb.InputError, match=words):
        estimate(MATURING, **options)


def test_many_pending_outcomes_with_no_horizon_raise_a_warning():
    open_loans = (MATURING.days < 360) & MATURING.default.eq(False)
    assert "pending_outcomes" in estimate(MATURING.assign(default=MATURING.default.mask(open_loans))).warnings


def test_recent_cases_that_have_already_failed_too_often_stop_a_pass():
    worse = MATURING.default.mask(MATURING.approved & (MATURING.days < 360) & (MATURING.index % 3 == 0), True)
    found = estimate(MATURING.assign(default=worse), outcome_age="days", horizon=360)
    assert "early_failures" in found.warnings
    assert found.with_threshold(found.interval[1] + 0.001).verdict == "inconclusive"
