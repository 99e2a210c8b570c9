"""What a result says would pass does pass, and it says everything at once."""

import functools
import json
from pathlib import Path

import numpy as np
import pytest
from decision_logs import estimate, estimate_scored, lending_log, rule_log, true_rate

import selbias_checks as sb
from selbias_checks.failure_rate.verdict.advice import ladder
from selbias_checks.report.words import describe


def drawn(seed):
    """A log and options in which a few doubts meet, by lot."""
    rng = np.random.default_rng(seed)
    log = lending_log(rho=rng.uniform(0, 0.5), leniency=(0, 1.2)[seed % 2], seed=seed)
    log["approved"] &= log.debt < rng.choice([0.5, 9])
    log["score"] = log.debt + rng.choice([0, 1]) * (0.7 * log.would_default + 0.5 * rng.normal(size=len(log)))
    log["default"] = log.default.mask(rng.random(len(log)) < rng.choice([0, 0, 0.3]))
    options = {"risk_score": "score", "acceptance_rate": 0.8, "per": str(rng.choice(["case", "accepted"]))}
    return log, options | [{}, {}, {"group_by": "region", "segments": "gate"}, {"require": "random_assignment"}][
        seed % 4
    ]


@functools.cache
def fitted(seed):
    log, options = drawn(seed)
    return estimate_scored(log, **options)


@pytest.mark.parametrize("seed", range(6))
def test_a_threshold_passes_exactly_if_it_is_above_passes_above(seed):
    for stated in ({}, {"out_of_sample": True, "unseen_factor": 1.5, "max_hidden_selection": 0.2}, {"require": "data"}):
        result = fitted(seed).with_threshold(None, **stated)
        lowest = 1 if result.passes_above is None else result.passes_above
        for threshold in (lowest - 1e-9, min(lowest + 1e-9, 1), *np.linspace(0.05, 0.5, 6)):
            judged = result.with_threshold(threshold)
            assert judged.passed == (threshold > lowest)
            assert bool(judged.doubts) == (judged.verdict == "inconclusive")
            assert judged.doubt == next(iter(judged.doubts), None)


def test_every_step_with_options_passes_in_a_new_run():
    tried = set()
    for seed in range(6):
        (log, options), result = drawn(seed), fitted(seed)
        for threshold in result.gated.estimate * np.array([0.9, 1.25, 1.6]):
            for advice in filter(None, (step.options for step in describe(result.with_threshold(threshold)).steps)):
                assert estimate_scored(log, **options | advice, threshold=threshold).verdict == "pass", (seed, advice)
                tried |= advice.keys()
    assert tried >= {"acceptance_rate", "out_of_sample", "max_hidden_selection"}


@pytest.mark.parametrize("seed", range(4))
def test_each_rung_of_the_ladder_passes_in_a_new_run(seed):
    (log, options), rungs = drawn(seed), ladder(fitted(seed))
    assert rungs[0].limits[0] == fitted(seed).passes_above
    for rung in rungs[1:]:
        options |= rung.stated
        if rung.limits[0] is not None and not rung.holdout:
            assert estimate_scored(log, **options, threshold=1.02 * rung.limits[0]).verdict == "pass"


@pytest.fixture(scope="module")
def doubtful():
    """Mild hidden selection, a cut-off that nobody crossed, and a score that knows more than the features."""
    log = lending_log(8000, rho=0.1)
    score = log.debt + 0.5 * log.would_default + 0.5 * np.random.default_rng(1).normal(size=8000)
    log = log.assign(approved=log.approved & (log.debt < 0.9), score=score, champion=log.debt < 0.3)
    return estimate_scored(log, 0.8, risk_score="score", versus="champion")


def test_all_doubts_come_at_once_with_the_statements_that_settle_them(doubtful):
    judged = doubtful.with_threshold(doubtful.interval[1] + 1e-4)
    assert judged.doubts == ("unseen_cases", "hidden_selection", "policy_beyond_features")
    (stated,) = (step.options for step in describe(judged).steps if "state" in step.text)
    assert stated.keys() == {"unseen_factor", "max_hidden_selection", "out_of_sample"}
    assert judged.with_threshold(judged.options["threshold"], **stated).passed
    assert "+0.55" in repr(describe(judged).listings)


def test_a_stated_option_is_not_asked_for_again_and_a_difference_has_its_break_even(doubtful):
    stated = {"out_of_sample": True, "max_hidden_selection": 0, "unseen_factor": 9}
    unseen = doubtful.difference.unseen
    judged = doubtful.with_threshold(
        None, max_difference=(unseen.high_as_predicted + unseen.high_at_worst) / 2, **stated
    )
    assert judged.doubts == ("unseen_cases",)
    outline = describe(judged)
    assert not any(name in repr([outline.headline, outline.steps, outline.warnings]) for name in [*stated, "trained"])
    assert "Break-even, unseen" in repr(outline.facts)
    verdicts = [judged.with_threshold(None, unseen_factor=f * judged.unseen_break_even).verdict for f in (0.99, 1.01)]
    assert verdicts == ["pass", "inconclusive"]
    assert "less that of champion" in judged.plot().axes[1].get_title("left")


@pytest.mark.parametrize("leniency", [0, 1.2])
def test_a_strength_stated_after_the_fit_is_judged_as_one_stated_before(leniency):
    log = lending_log(rho=0.1, leniency=leniency)
    plain, before = estimate(log), estimate(log, max_hidden_selection=0.2)
    after = plain.with_threshold(None, max_hidden_selection=0.2)
    assert after.passes_above == pytest.approx(before.passes_above, rel=0.02)
    assert after.passes_above < plain.passes_above
    assert before.with_threshold(None, max_hidden_selection=None).passes_above > 0.98 * plain.passes_above


def test_a_strength_stated_after_the_fit_narrows_no_segment():
    result = estimate(lending_log(leniency=0), group_by="region", segments="gate")
    assert result.with_threshold(None, max_hidden_selection=0).passes_above == pytest.approx(result.passes_above)


def test_a_holdout_is_drawn_from_rejected_cases_and_offered_only_if_it_would_settle_the_verdict():
    log = rule_log()
    result = estimate(log.assign(default=log.default.mask(log.index % 3 > 0)), horizon=0)
    assert result.holdout_pool == (log.policy & ~log.approved).sum()
    assert 0 < result.with_threshold(result.estimate + 0.05).holdout_cases < result.holdout_pool
    # The pending cases alone leave more doubt than this.
    near = result.with_threshold(result.estimate + 0.002)
    assert (near.verdict, near.holdout_cases, "holdout" in near.reason) == ("inconclusive", None, False)
    assert result.with_threshold(true_rate(log), require="data").holdout_cases is None


def test_one_error_names_the_unclear_labels_of_every_column():
    log = lending_log(200)
    log = log.assign(
        approved=np.resize(["Yes", "No", "Gone"], 200), default=np.resize(["Bad", "Paid", "Open", "Paid"], 200)
    )
    with pytest.raises(sb.InputError) as caught:
        estimate(log.assign(policy=np.resize(["a", "b", "c"], 200)), accept_value="Yes", failure_value="Bad")
    assert all(label in str(caught.value) for label in ("'Gone'", "'Open'", "'policy'"))


@pytest.mark.parametrize(
    ("warning", "doubt"), [("extrapolation", "unseen_cases"), ("policy_beyond_features", "policy_beyond_features")]
)
def test_a_result_that_only_warned_of_an_allowance_does_not_pass_without_it(warning, doubt):
    stored = json.loads((Path(__file__).parents[1] / "stored/0.1.0/results/failure-rate-pass.json").read_text())
    stored["lenient_bounds"] = stored["worst_case"]
    plain, warned = (sb.FailureRateResult.from_dict(stored | {"warnings": codes}) for codes in ([], [warning]))
    threshold = plain.passes_above + 1e-6
    assert (plain.with_threshold(threshold).verdict, warned.with_threshold(threshold).doubts) == ("pass", (doubt,))
