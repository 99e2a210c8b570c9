"""Under default options no pass rests on a flaw of the log, and the option that each doubt names settles it."""

import typing

import numpy as np
import pandas as pd
import pytest
from decision_logs import covers, estimate, estimate_scored, lending_log, rule_log, true_rate
from sklearn.neighbors import KNeighborsRegressor

import selbias_checks as sb
from selbias_checks.failure_rate.fit.models.base import Draws
from selbias_checks.failure_rate.fit.models.logit import Logit
from selbias_checks.failure_rate.verdict import doubts
from selbias_checks.report.words import describe

LOG = lending_log(8000)


def officers_log(leniency=1.2, skill=(0.55, 0.55), routed=0.0, rows=16_000):
    """Hidden selection runs over `skill`, from strict to lenient. `routed` sends hard cases to the strict."""
    debt, hunch, luck, queue = np.random.default_rng(0).normal(size=(4, rows))
    officer = pd.qcut(np.sqrt(1 - routed**2) * queue - routed * luck, 12, labels=False)
    rho = np.linspace(*skill, 12)[officer]
    approved = np.linspace(-leniency, leniency, 12)[officer] - 0.8 * debt > rho * luck + np.sqrt(1 - rho**2) * hunch
    log = pd.DataFrame({"debt": debt, "officer": officer, "approved": approved, "policy": debt < 0.6})
    return log.assign(would_default=0.6 * debt + luck > 1, default=lambda log: log.would_default.where(approved))


def at_its_own_limit(result, **options):
    """Judged where the interval alone would pass."""
    return result.with_threshold(result.interval[1] + 1e-6, **options)


def test_the_interval_holds_where_the_lenient_are_more_skilled():
    log = officers_log(leniency=0.35, skill=(0.35, 0.65))
    allowed, trusting = estimate(log), estimate(log, skill_spread=0)
    assert trusting.interval[1] < 0.9 * true_rate(log)
    assert covers(allowed.interval, true_rate(log))
    assert "weak_identification" in allowed.warnings


def test_the_allowance_for_skill_is_wider_where_leniency_differs_less():
    def widening(log):
        allowed, trusting = (
            estimate(log, **options).hidden_selection_interval for options in ({}, {"skill_spread": 0})
        )
        return np.ptp(allowed) - np.ptp(trusting)

    assert 0.02 < widening(officers_log(leniency=2)) < widening(officers_log(leniency=0.8)) < 0.5


def test_the_logit_models_coefficients_move_with_hidden_selection():
    correlations = np.array([[0.8], [0.5]])
    draws = Draws(
        np.zeros((2, 1)), np.zeros((1, 1)), np.array([0.4]), 1.7 * correlations / np.sqrt(1 - correlations**2)
    )
    assert Logit().shape_at(draws, draws.rho) == pytest.approx(draws.shape)
    moved = Logit().shape_at(draws, np.array([-0.9]))
    assert np.prod(moved / np.hypot(moved, 1.7)) == pytest.approx(-0.9)


def test_a_pass_survives_a_hidden_selection_that_mild_routing_masks():
    log = officers_log(routed=0.15)
    found = estimate(log, threshold=0.92 * true_rate(log), group_by="policy")
    assert found.interval[1] < found.options["threshold"]
    assert (found.doubt, found.confidence < 0.95) == ("hidden_selection", True)
    assert "max_hidden_selection" in found.reason
    stated = estimate(log, threshold=found.options["threshold"], max_hidden_selection=0)
    assert (stated.verdict, stated.interval) == ("pass", found.interval)
    assert any("at most 0, as was stated" in line for line in describe(stated).assumptions)


def test_segments_and_differences_must_survive_it_too():
    log = lending_log(8000, rho=0)
    options = {"group_by": "region", "segments": "gate", "versus": "approved"}
    for stated, verdict in ((None, "inconclusive"), (0, "pass")):
        found = estimate(log, **options, max_hidden_selection=stated)
        judged = found.with_threshold(found.groups[0].interval[1] + 1e-6)
        assert judged.groups[0].verdict == verdict
        assert found.with_threshold(0.9, max_difference=found.difference.interval[1] + 1e-6).verdict == verdict


def test_rejected_cases_that_seem_better_are_a_flaw_also_where_leniency_differs_little():
    found = estimate(officers_log(leniency=0.2, routed=0.3))
    assert {"weak_identification", "backward_selection"} <= set(found.warnings)


def test_rejected_cases_that_seem_better_stop_a_pass_on_the_lenient_bounds_too():
    log = officers_log(routed=0.7)
    found = estimate(log, threshold=0.9 * true_rate(log), max_hidden_selection=0)
    assert max(found.lenient_bounds[1], found.interval[1]) < found.options["threshold"]
    assert found.doubt == "backward_selection"
    assert found.with_threshold(found.worst_case[1] + 1e-6).verdict == "pass"


@pytest.mark.parametrize(
    ("log", "strongest"),
    [
        (lending_log(8000, rho=0.1, leniency=0), 0.9),
        (lending_log(8000, rho=0.1).eval("officer = officer + 12 * (debt > 1)"), 0.55),
    ],
    ids=["equal leniency", "sorted cases"],
)
def test_where_leniency_is_no_guide_the_interval_spans_a_wide_range_of_strengths(log, strongest):
    found = estimate(log, threshold=1.25 * true_rate(log))
    assert covers(found.hidden_selection_interval, 0)
    assert covers(found.hidden_selection_interval, strongest)
    assert found.doubt == "weak_identification"
    stated = estimate(log, threshold=1.25 * true_rate(log), max_hidden_selection=0.1)
    assert (stated.verdict, stated.hidden_selection_interval[1] <= 0.1) == ("pass", True)


def test_a_fixed_rule_leaves_hidden_selection_nothing_to_widen():
    log = rule_log()
    assert estimate(log).hidden_selection_interval == estimate(log, max_hidden_selection=0).hidden_selection_interval


def memorised(log):
    """A score that goes by the outcomes of each case's two nearest labelled ones, itself included."""
    known = log[log.approved]
    neighbours = KNeighborsRegressor(2).fit(known[["debt"]], known.default)
    return log.assign(score=neighbours.predict(log[["debt"]]) + 0.01 * log.debt)


@pytest.mark.parametrize(
    ("log", "options"),
    [
        (LOG, {}),
        (LOG.assign(approved=True, default=LOG.would_default), {}),
        (rule_log(holdout=0.3), {"accept_probability": "chance"}),
    ],
    ids=["by the model", "with every outcome known", "by known probabilities"],
)
def test_a_score_that_memorised_the_outcomes_does_not_pass_until_it_is_called_out_of_sample(log, options):
    honest = true_rate(log.assign(policy=log.debt.rank(pct=True) <= 0.7))
    found = estimate_scored(memorised(log), risk_score="score", threshold=0.95 * honest, **options)
    assert found.interval[1] < found.options["threshold"]
    assert (found.doubt, "policy_beyond_features" in found.warnings) == ("policy_beyond_features", True)
    stated = sb.FailureRateResult.from_dict(found.to_dict()).with_threshold(0.95 * honest, out_of_sample=True)
    assert stated.verdict == "pass"
    assert any("as was stated" in line for line in describe(stated).assumptions)
    assert estimate_scored(log, **options).optimism == 0
    assert "policy_beyond_features" not in stated.warnings
    assert stated.with_threshold(0.95 * honest, out_of_sample=False) == found


def test_a_policy_that_all_but_reproduces_the_outcomes_passes_no_limit_by_default():
    known = LOG[LOG.approved]
    guess = KNeighborsRegressor(1).fit(known[["debt"]], known.default).predict(LOG[["debt"]])
    found = estimate(LOG.assign(policy=guess == 0), threshold=0.99)
    assert (found.doubts, found.passes_above) == (("policy_beyond_features",), None)
    assert found.with_threshold(0.99, out_of_sample=True).verdict == "pass"


@pytest.mark.parametrize(
    "policy",
    [LOG.approved, LOG.approved & LOG.policy, LOG.approved | LOG.policy],
    ids=["as they are", "with fewer", "with more"],
)
def test_a_policy_built_on_the_past_decisions_casts_no_doubt_on_the_lottery(policy):
    log = LOG.assign(policy=policy)
    found = estimate(log)
    assert "nonrandom_assignment" not in found.warnings
    assert found.lenient_bounds == found.worst_case
    assert covers(np.add(found.interval, [-1e-9, 1e-9]), true_rate(log))


def test_a_score_that_ranks_backwards_is_named_whatever_the_verdict():
    found = estimate_scored(LOG.assign(fico=700 - 50 * LOG.debt), risk_score="fico")
    lax, strict = found.with_threshold(0.99), found.with_threshold(0.01)
    assert (lax.verdict, strict.verdict) == ("inconclusive", "fail")
    assert all("higher_is_safer=True" in judged.reason for judged in (lax, strict))


DAYS = pd.Series(np.random.default_rng(1).integers(1000, size=len(LOG)))
BOOKED = pd.Timestamp("2024-12-31") - pd.to_timedelta(DAYS, unit="D")
STILL_OPEN = LOG.assign(default=LOG.default * (np.random.default_rng(2).uniform(60, 400, len(LOG)) < DAYS))


@pytest.mark.parametrize("booked", [BOOKED, BOOKED.astype(str), BOOKED.where(LOG.approved)])
def test_open_cases_recorded_as_good_show_beside_a_date_that_no_option_names(booked):
    found = estimate(STILL_OPEN.assign(printed=BOOKED[::-1].to_numpy(), booked=booked), threshold=0.99)
    assert (found.doubt, found.vintages.column) == ("open_cases", "booked")
    assert "by booked" in found.reason
    assert "probability of being below" not in repr(describe(found))
    periods = found.vintages.periods
    assert (periods[-1].period, sum(each.failures for each in periods)) == ("2024Q4", STILL_OPEN.default.sum())


@pytest.mark.parametrize("options", [{"horizon": 0}, {"outcome_age": "booked", "horizon": "400 days"}])
def test_a_horizon_settles_open_cases(options):
    assert estimate(STILL_OPEN.assign(booked=BOOKED), threshold=0.99, **options).verdict == "pass"


@pytest.mark.parametrize(
    "log",
    [
        LOG.assign(booked=BOOKED),
        LOG.assign(booked=BOOKED, default=LOG.default * ((DAYS > 400) | (LOG.index % 4 > 0))),
        STILL_OPEN.assign(born=pd.Timestamp("2004-01-01") - pd.to_timedelta(18 * DAYS, unit="D")),
        STILL_OPEN.assign(reviewed=BOOKED.where(LOG.index % 2 == 0)),
    ],
    ids=["a sound log", "a better economy", "dates of birth", "a date that few have"],
)
def test_other_dates_raise_no_alarm(log):
    assert "open_cases" not in estimate(log).warnings


def test_many_missing_outcomes_with_no_horizon_let_the_model_neither_pass_nor_fail():
    log = LOG.assign(default=LOG.default.mask((LOG.default == 0) & (DAYS < 400)))
    found, stated = estimate(log), estimate(log, horizon=0)
    assert [found.with_threshold(found.interval[0]).doubt, at_its_own_limit(found).doubt] == ["pending_outcomes"] * 2
    assert stated.with_threshold(found.interval[0]).verdict == "fail"


def test_the_seed_moves_no_bound_and_hardly_the_interval():
    first, *others = (estimate(LOG, seed=seed) for seed in range(4))
    for other in others:
        assert other.lenient_bounds == pytest.approx(first.lenient_bounds)
        assert other.interval == pytest.approx(first.interval, abs=0.1 * np.ptp(first.interval))


def test_every_doubt_has_its_words():
    assert doubts.DOUBTS.keys() == set(typing.get_args(doubts.Doubt))
    assert doubts.FLAWS.keys() <= doubts.WARNINGS.keys()


def test_where_leniency_differs_only_by_chance_the_interval_spans_every_strength():
    assert estimate(lending_log(leniency=0.0, officers=60)).hidden_selection_interval[1] > 0.8
