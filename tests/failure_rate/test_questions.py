"""What the user asks beyond one rate: losses by amount, a comparison with another policy, and every segment."""

import numpy as np
import pytest
from decision_logs import EVERY_OPTION, covers, estimate, estimate_scored, full_log, rule_log

import selbias_checks as sb
from selbias_checks.failure_rate import result as result_module

LOG = full_log(6000)


def test_weighted_rates_are_shares_of_the_amount():
    found = estimate(LOG, weight="amount", group_by="region")
    share, chosen = LOG.amount / LOG.amount.sum(), LOG.policy
    lost, unknown = (share * LOG.default)[chosen].sum(), share[chosen & ~LOG.approved].sum()
    assert found.worst_case == pytest.approx((lost, lost + unknown))
    assert found.estimate == pytest.approx((share * found.imputed_outcomes)[chosen].sum())
    assert found.estimate == pytest.approx(share[chosen & LOG.would_default].sum(), abs=0.025)
    assert covers(found.lenient_bounds, share[chosen & LOG.would_default].sum())
    assert (found.acceptance_rate, found.accepted_weight) == pytest.approx((chosen.mean(), share[chosen].sum()))
    assert found.per_accepted.estimate == pytest.approx(found.estimate / share[chosen].sum())
    assert found.counts == estimate(LOG).counts
    totals = share.groupby("region=" + LOG.region).sum()
    assert sum(group.estimate * totals[group.name] for group in found.groups) == pytest.approx(found.estimate)


@pytest.mark.parametrize("amount", [7.0, 1e300])
def test_equal_weights_change_nothing(amount):
    weighted, plain = estimate(LOG.assign(amount=amount), weight="amount"), estimate(LOG)
    assert (*weighted.interval, *weighted.lenient_bounds) == pytest.approx((*plain.interval, *plain.lenient_bounds))


def test_an_amount_that_predicts_failure_is_taken_into_account_though_it_is_no_feature():
    log = LOG.assign(amount=np.exp(np.random.default_rng(1).normal(size=len(LOG)) + LOG.would_default), policy=True)
    log = log.assign(approved=log.index % 3 == 0, default=log.would_default)
    truth = np.average(log.would_default, weights=log.amount)
    assert estimate(log, weight="amount").with_threshold(0.85 * truth).verdict != "pass"


def test_a_scores_cut_off_counts_cases_and_not_amounts():
    found = estimate_scored(LOG, weight="amount", per="accepted")
    assert found.acceptance_rate == pytest.approx(0.7)
    assert found.accepted_weight == pytest.approx(LOG.nsmallest(4200, "debt").amount.sum() / LOG.amount.sum())
    (own,) = (point for point in found.curve if point.acceptance_rate == found.acceptance_rate)
    assert own.rates("accepted") == found.gated


@pytest.mark.parametrize(
    ("amount", "words"),
    [
        (LOG.amount.mask(LOG.index == 3, -1), "negative"),
        (LOG.amount.mask(LOG.index == 3), "missing"),
        (LOG.amount.mask(LOG.index == 3, np.inf), "infinite"),
        (0, "0 for every case"),
        (LOG.amount * LOG.approved, "0 for every rejected case"),
    ],
)
def test_a_bad_weight_names_its_column(amount, words):
    with pytest.raises(sb.InputError, match=f"'amount'.*{words}"):
        estimate(LOG.assign(amount=amount), weight="amount")


@pytest.fixture(scope="module")
def compared():
    return estimate(LOG, versus="champion")


def test_the_difference_comes_from_the_swap_sets_and_is_surer_than_either_rate(compared):
    difference, outcomes = compared.difference, compared.imputed_outcomes
    gained, lost = LOG.policy & ~LOG.champion, ~LOG.policy & LOG.champion
    assert difference.estimate == pytest.approx((outcomes[gained].sum() - outcomes[lost].sum()) / len(LOG))
    assert difference.estimate == pytest.approx(compared.estimate - difference.versus_estimate)
    assert difference.estimate == pytest.approx((LOG.would_default * (1 * gained - lost)).mean(), abs=0.01)
    assert np.ptp(difference.interval) < 0.6 * np.ptp(compared.interval)
    assert np.ptp(difference.worst_case) == pytest.approx(((gained | lost) & ~LOG.approved).mean())
    for swap, rows in ((difference.newly_accepted, gained), (difference.newly_rejected, lost)):
        assert (swap.cases, swap.estimate) == pytest.approx((rows.sum(), outcomes[rows].mean()))
        assert swap.interval[0] < swap.estimate < swap.interval[1]
    per_accepted = outcomes[LOG.policy].mean() - outcomes[LOG.champion].mean()
    assert difference.per_accepted.estimate == pytest.approx(per_accepted)


def test_the_difference_can_be_gated_alone_or_with_the_threshold(compared):
    low, high = compared.difference.interval
    reopened = sb.FailureRateResult.from_dict(compared.to_dict())
    verdicts = [reopened.with_threshold(None, max_difference=limit) for limit in (low, (low + high) / 2, 0)]
    assert [(r.verdict, r.passed) for r in verdicts] == [("fail", False), ("inconclusive", False), ("pass", True)]
    assert compared.with_threshold(0.01, max_difference=0).verdict == "fail"
    assert compared.with_threshold(0.9, max_difference=low).verdict == "fail"
    assert compared.with_threshold(0.9, max_difference=high + 1e-3).basis == "model"


def test_a_policy_against_itself_differs_by_nothing():
    difference = estimate(LOG, versus="policy").difference
    assert (difference.interval, difference.per_accepted.interval) == ((0, 0), (0, 0))
    assert (difference.newly_accepted.cases, difference.newly_accepted.estimate) == (0, None)


def test_the_past_decisions_may_be_the_other_policy():
    words = LOG.assign(approved=LOG.approved.map({True: "yes", False: "no"}))
    found = estimate(words, accept_value="yes", versus="approved")
    assert found.difference.versus_estimate == pytest.approx(LOG.default.sum() / len(LOG))
    assert found.interval == estimate(LOG).interval


def test_a_gain_that_rests_on_unseen_cases_does_not_pass():
    log = rule_log().assign(champion=lambda frame: frame.debt < 0.5)
    found = estimate(log, versus="champion")
    limit = found.difference.interval[1] + 0.001
    assert found.with_threshold(None, max_difference=limit).verdict == "inconclusive"
    assert found.with_threshold(None, max_difference=limit, unseen_factor=1).verdict == "pass"


@pytest.fixture(scope="module")
def segmented():
    """The west fails far more often, for a reason that no feature records."""
    would_default = LOG.would_default | ((LOG.region == "west") & (LOG.index % 3 == 0))
    log = LOG.assign(would_default=would_default, default=would_default.where(LOG.approved))
    return log, estimate_scored(log, group_by="region", segments="gate")


def test_one_bad_segment_fails_a_table_that_passes_as_a_whole(segmented):
    log, found = segmented
    west, chosen = found.groups[0], log.debt.rank() <= 4200
    assert west.acceptance_rate == pytest.approx(chosen[log.region == "west"].mean())
    assert west.estimate == pytest.approx((chosen & log.would_default)[log.region == "west"].mean(), abs=0.035)
    judged = found.with_threshold(found.interval[1] + 0.01)
    assert (judged.verdict, [group.verdict for group in judged.groups]) == ("fail", ["fail", "pass", "pass"])
    assert "region=west" in judged.reason
    assert found.with_threshold(west.estimate).verdict == "inconclusive"
    assert found.with_threshold(west.interval[1] + 0.001).verdict == "pass"
    assert found.with_threshold(west.interval[1] + 0.001, per="accepted").verdict == "fail"


def test_segments_with_no_threshold_to_meet_cannot_pass():
    options = {"versus": "approved", "max_difference": 1, "group_by": "officer"}
    verdicts = [estimate(LOG, segments=segments, **options).verdict for segments in ("report", "gate")]
    assert verdicts == ["pass", "inconclusive"]


def test_segments_that_were_not_stored_cannot_pass(segmented, monkeypatch):
    monkeypatch.setattr(result_module, "MAX_STORED_GROUPS", 2)
    assert sb.FailureRateResult.from_dict(segmented[1].to_dict()).with_threshold(0.9).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_difference": 0}, "needs versus"),
        ({"segments": "gate"}, "needs group_by"),
        ({"segments": "gate", "group_by": "approved"}, "only after the decision"),
        ({"unseen_factor": 0.5}, "unseen_factor must be"),
        ({"versus": "debt"}, "6,000 values"),
        ({"weight": "default"}, "no other role"),
    ],
)
def test_a_wrong_call_names_its_cause(options, words):
    with pytest.raises(sb.InputError, match=words):
        estimate(LOG, **options)


def test_with_every_option_row_order_changes_nothing_and_the_stored_form_opens():
    log = full_log(1500)
    found, shuffled = (estimate(t, threshold=0.3, **EVERY_OPTION) for t in (log, log.sample(frac=1, random_state=0)))
    assert found == shuffled == sb.FailureRateResult.from_dict(found.to_dict())
