"""No pass rests on a guess about cases that nobody accepted, or on a ranking that decision makers do not share."""

import dataclasses

import numpy as np
import pytest
from decision_logs import covers, estimate, lending_log, rule_log, true_rate

import selbias_checks as sb

RULE, LOG = rule_log(), lending_log(8000)


@pytest.fixture(scope="module")
def past_the_rule():
    return estimate(RULE, decision_maker=None, model="flexible")


def test_a_policy_far_past_a_cut_off_does_not_pass_on_the_models_guess(past_the_rule):
    judged = past_the_rule.with_threshold(0.98 * true_rate(RULE))
    assert judged.interval[1] < judged.options["threshold"]
    assert (judged.verdict, judged.confidence) == ("inconclusive", 0)
    assert judged.unseen.share == pytest.approx((RULE.policy & ~RULE.approved).mean())
    assert (judged.doubt, "unseen_factor" in judged.reason) == ("unseen_cases", True)


def test_the_stated_factor_passes_up_to_the_break_even(past_the_rule):
    judged = sb.FailureRateResult.from_dict(past_the_rule.with_threshold(0.2).to_dict())
    below, above = (judged.with_threshold(0.2, unseen_factor=f * judged.unseen_break_even) for f in (0.99, 1.01))
    assert (below.verdict, below.basis, above.verdict) == ("pass", "model", "inconclusive")
    assert below.confidence == pytest.approx(0.95, abs=0.03)


def test_at_the_break_even_the_estimate_meets_the_threshold(past_the_rule):
    judged = past_the_rule.with_threshold(0.2)
    outcomes = judged.imputed_outcomes * np.where(RULE.approved, 1, judged.break_even)
    assert (outcomes * RULE.policy).mean() == pytest.approx(0.2)


def test_a_policy_just_past_a_cut_off_passes_on_the_data():
    log = RULE.assign(policy=RULE.debt < 0.53)
    found = estimate(log, threshold=1.3 * true_rate(log))
    assert (found.verdict, found.basis, found.break_even) == ("pass", "data", None)


@pytest.mark.parametrize(
    ("barred", "features"),
    [
        (LOG.debt.between(-0.4, -0.2), ["debt"]),
        (LOG.debt < -2.5, ["debt"]),
        (LOG.index < 30, ["debt", "kind"]),
        ((LOG.debt > 0) & (LOG.region == "west"), ["debt", "region"]),
    ],
    ids=["a band", "the safe end", "a small category", "two columns together"],
)
def test_a_kind_that_a_rule_barred_is_unseen_though_a_straight_line_misses_it(barred, features):
    found = estimate(LOG.assign(approved=LOG.approved & ~barred, kind=np.where(barred, "a", "b")), features=features)
    assert 0.5 < found.unseen.share / (barred & LOG.policy).mean() < 1.3


def test_an_ordinary_log_has_no_unseen_kind():
    assert estimate(LOG, features=["debt", "region"]).unseen is None


def with_careless_officers(log, careless):
    """Some officers ignore the case: they accept as many as before, but by lot."""
    lot = np.random.default_rng(1).random(len(log))
    approved = log.approved.mask(careless, lot < log.groupby("officer").approved.transform("mean")).astype(bool)
    return log.assign(approved=approved, default=log.would_default.where(approved))


@pytest.mark.parametrize(
    "log",
    [
        with_careless_officers(LOG, LOG.officer < 6),
        with_careless_officers(two := lending_log(8000, officers=2, leniency=0.15), two.officer == 0),
        with_careless_officers(many := lending_log(8000, officers=60, leniency=0.3), many.officer % 2 == 0),
    ],
    ids=["the strict ones", "one of two", "every other one of many"],
)
def test_decision_makers_who_rank_differently_stop_a_pass_by_the_model(log):
    found = estimate(log)
    assert "rankings_differ" in found.warnings
    alone = dataclasses.replace(found, warnings=("rankings_differ",), lenient_bounds=found.worst_case, unseen=None)
    assert "one ranking" in alone.with_threshold(found.interval[1] + 1e-6).reason
    assert not alone.with_threshold(found.interval[1] + 1e-6)
    assert found.with_threshold(found.worst_case[1] + 1e-6).verdict == "pass"


@pytest.mark.parametrize(
    "log",
    [
        lending_log(30_000, officers=40, leniency=0),
        lending_log(8000, rho=-0.8),
        LOG.assign(default=LOG.default.mask((LOG.officer % 2 == 0) & (LOG.index % 3 > 0))),
        LOG.assign(officer=LOG.officer + 12 * (LOG.debt > 0.5)),
    ],
    ids=["equally lenient", "worse than chance", "some with pending outcomes", "queues by risk"],
)
def test_one_shared_ranking_raises_no_warning(log):
    assert "rankings_differ" not in estimate(log).warnings


@pytest.mark.parametrize("share", [0.02, 0.09, 0.11])
def test_a_holdout_of_any_size_given_as_a_decision_maker_narrows_the_lenient_bounds(share):
    log = rule_log(20_000)
    held = np.random.default_rng(1).random(len(log)) < share
    log = log.assign(officer=np.where(held, "holdout", "rule"), approved=log.approved | held, default=log.would_default)
    found = estimate(log)
    assert np.ptp(found.lenient_bounds) < 0.35 * np.ptp(found.worst_case)
    assert covers(np.add(found.lenient_bounds, [-0.01, 0.01]), true_rate(log))


def test_the_advised_holdout_settles_the_verdict_as_often_as_promised():
    """With straight risk, so that the estimate is about right."""
    log = RULE.assign(would_default=-1.2 + 0.4 * RULE.debt + np.random.default_rng(1).normal(size=len(RULE)) > 0)
    options = {"threshold": true_rate(log) + 0.02}
    doubt = estimate(log.assign(default=log.would_default), **options)
    assert doubt.verdict == "inconclusive"
    assert 30 < doubt.holdout_cases < 400
    chance = np.where(log.approved, 1, log.policy * doubt.holdout_cases / doubt.counts.policy_unlabelled)
    lots = np.random.default_rng(2).random((12, len(log)))
    trials = (log.assign(chance=chance, approved=lot < chance, default=log.would_default) for lot in lots)
    assert sum(estimate(trial, accept_probability="chance", **options).passed for trial in trials) >= 5
    assert doubt.with_threshold(0.9).holdout_cases is None


def test_a_fixed_rule_needs_no_shape_of_a_hidden_factor(past_the_rule):
    assert {model.hidden_factor for model in past_the_rule.fit.models} == {"bell-shaped"}
