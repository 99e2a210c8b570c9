"""Logs as they come: each gives the clean result, a documented treatment or an error that names the cause."""

import inspect
import json

import numpy as np
import pandas as pd
import pytest
from decision_logs import estimate, estimate_scored, lending_log, true_rate

import selbias_checks as sb
from selbias_checks.failure_rate.options import FailureRateOptions

LOG = lending_log(1000)
WORDS = LOG.assign(
    approved=LOG.approved.map({True: "Approved", False: "declined"}), default=LOG.default.map({1: "bad", 0: "good"})
)
BY_WORDS = {"accept_value": "approved", "failure_value": "bad"}
FIRST = LOG.index == 0


@pytest.fixture(scope="module")
def clean():
    return estimate(LOG)


def noted(result, words):
    return any(words in note for note in result.notes)


def test_the_function_takes_exactly_the_options():
    parameters = inspect.signature(sb.estimate_failure_rate).parameters
    assert parameters.keys() - {"table", "progress", "unknown"} == FailureRateOptions.__dataclass_fields__.keys()


@pytest.mark.parametrize(
    ("log", "options"),
    [
        (LOG.astype({"approved": int, "policy": "Int8", "default": "boolean"}), {"failure_value": np.True_}),
        (LOG.astype({"approved": str}), {"failure_value": "1"}),
        (LOG.assign(default=1 - LOG.default), {"failure_value": 0}),
        (LOG.assign(approved=~LOG.approved), {"accept_value": False, "policy_accept_value": True}),
        (WORDS, BY_WORDS),
        (WORDS.astype({"approved": "category", "default": "category", "officer": "category"}), BY_WORDS),
        (WORDS.assign(default=WORDS.default.fillna(" ").mask(FIRST, lambda v: v.str.upper() + " ")), BY_WORDS),
        (WORDS.assign(policy=LOG.policy.map({True: "approved", False: "no"})), BY_WORDS),
        (LOG.assign(policy=LOG.policy.map({True: "yes", False: "no"})), {"policy_accept_value": "Yes"}),
        (LOG.rename(columns=str.upper), {}),
    ],
)
def test_every_coding_gives_the_same_result(clean, log, options):
    assert estimate(log, **options).interval == clean.interval


def test_outcomes_on_rejected_rows_are_ignored_and_counted(clean):
    found = estimate(LOG.assign(default=LOG.default.fillna(LOG.debt)))
    assert found.interval == clean.interval
    assert found.counts.ignored_outcomes == (~LOG.approved).sum()


def test_empty_rows_are_no_cases(clean):
    found = estimate(LOG.reindex([-1, *LOG.index, -2]))
    assert found.interval == clean.interval
    assert (found.rows.seen, found.rows.used, found.rows.dropped) == (1002, 1000, 2)
    assert found.imputed_outcomes.isna().tolist() == [True, *[False] * 1000, True]


def test_accepted_cases_with_no_outcome_yet_are_imputed_as_accepted_ones():
    log = lending_log(8000)
    pending = log.approved & (log.index % 2 == 0)
    found = estimate(log.assign(default=log.default.mask(pending)))
    assert found.counts.pending == pending.sum()
    assert found.imputed_outcomes[pending].mean() == pytest.approx(log.default[pending].mean(), abs=0.04)
    assert found.estimate == pytest.approx(true_rate(log), abs=0.035)
    assert np.ptp(found.worst_case) == pytest.approx((log.policy & (pending | ~log.approved)).mean())


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        (LOG.debt.where(LOG.index % 3 > 0), "missing or infinite in 334 rows"),
        (LOG.debt.mask(FIRST, np.inf), "missing or infinite in 1 rows"),
        (None, "the same in every row"),
        (7, "the same in every row"),
        (LOG.index.map("id{}".format), "commonest are pooled"),
    ],
)
def test_awkward_features_keep_their_rows(clean, extra, words):
    found = estimate(LOG.assign(extra=extra), features=["debt", "extra"])
    assert noted(found, words)
    assert found.rows.used == 1000
    assert found.estimate == pytest.approx(clean.estimate, abs=0.03)


def test_a_categorical_feature_carries_what_a_number_would():
    log = lending_log(8000)
    found = estimate(log.assign(band=pd.qcut(log.debt, 12)), features=["band"])
    assert found.estimate == pytest.approx(estimate(log).estimate, abs=0.008)


def test_decision_makers_with_one_case_or_no_name_are_kept():
    found = estimate(
        LOG.assign(officer=LOG.officer.mask(LOG.index < 5, LOG.index.to_numpy() + 100).mask(LOG.index >= 990))
    )
    assert (found.rows.used, found.decision_maker_count) == (1000, 18)
    assert noted(found, "much like the rest: 5.")
    assert noted(found, "one more: 10.")


def test_without_decision_makers_the_lenient_bounds_are_the_worst_case():
    found = estimate(LOG, decision_maker=None)
    assert found.lenient_bounds == found.worst_case
    assert "weak_identification" in found.warnings
    assert found.decision_makers == ()


def test_with_no_rejections_the_rate_is_counted():
    found = estimate(LOG.assign(approved=True, default=LOG.would_default), threshold=0.5)
    assert found.interval == pytest.approx((true_rate(LOG),) * 2)
    assert (found.verdict, found.basis, found.fit, found.imputed_share) == ("pass", "data", None, 0)


def test_with_no_failures_only_the_bounds_can_pass():
    found = estimate(LOG.assign(default=LOG.default * 0))
    assert "no_failures" in found.warnings
    assert found.with_threshold(found.interval[1] + 1e-6).verdict == "inconclusive"
    assert found.with_threshold(0.5).verdict == "pass"


def test_a_feature_that_gives_the_outcome_away_cannot_carry_a_pass():
    found = estimate(LOG.assign(arrears=LOG.default.fillna(0)), features=["debt", "arrears"])
    assert "separation" in found.warnings
    assert found.with_threshold(found.interval[1] + 1e-6).verdict == "inconclusive"


def test_decisions_by_a_fixed_rule_are_extrapolated_from():
    found = estimate(LOG.assign(approved=LOG.debt < -0.3, default=LOG.would_default))
    assert "extrapolation" in found.warnings
    assert noted(found, "fixed rule")


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (LOG[:0], "no cases"),
        (LOG[:0].reindex(range(3)), "no cases"),
        (LOG[:1], "a verdict needs 20"),
        (LOG[:12], "a verdict needs 20"),
        (LOG.assign(approved=False), "Only 0 accepted"),
        (LOG.assign(default=None), "Only 0 accepted"),
        (LOG.assign(policy=False), "accepts no case"),
    ],
)
def test_data_that_cannot_be_judged_is_inconclusive(log, words):
    found = estimate(log, threshold=1, group_by="region")
    assert (found.verdict, found.passed) == ("inconclusive", False)
    assert words in found.reason
    json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("log", "options", "words"),
    [
        (LOG, {"features": ["dept"]}, "Did you mean 'debt'"),
        (LOG, {"features": ["default"]}, "cannot be one of the features"),
        (LOG, {"policy": "default"}, "no other role"),
        (LOG, {"policy": None}, "policy, or risk_score"),
        (LOG, {"acceptance_rate": 0.5}, "go together"),
        (LOG, {"link": "logit"}, "Stan only"),
        (LOG, {"failure_value": None}, "failure_value must be"),
        (LOG, {"failure_value": 2}, "failure_value=2 does not occur"),
        (LOG.assign(default=0), {"failure_value": "bad"}, "does not occur"),
        (
            WORDS,
            {"failure_value": "bad"},
            "'Approved' and 'declined'. Name the value .* in accept_value",
        ),
        (WORDS.assign(default=WORDS.default.mask(LOG.index < 9, "late")), BY_WORDS, "3 values"),
        (LOG, {"accept_value": 0}, "either way"),
        (LOG.assign(policy=LOG.debt), {}, "1,000 values"),
        (LOG.assign(approved=LOG.approved.mask(FIRST)), {}, "'approved' has missing values"),
        (LOG.assign(policy=LOG.policy.mask(FIRST)), {}, "'policy' has missing values"),
        (LOG.assign(debt=LOG.debt.astype(str).mask(FIRST, "high")), {}, "mostly numbers, but holds 'high'"),
        (LOG.assign(debt=LOG.index.map("USD {}".format)), {}, "amounts written as text|mostly numbers"),
        (LOG.assign(debt=pd.date_range("2020", periods=1000).strftime("%b-%Y")), {}, "dates or amounts"),
        (LOG.assign(debt=[[1]] * 1000), {}, "nested"),
        (LOG.assign(officer=[[1]] * 1000), {}, "nested"),
        (lending_log(1001), {"group_by": "debt"}, "more than 1,000 groups"),
        (lending_log(50_001).assign(officer=range(50_001)), {}, "identifier"),
    ],
)
def test_a_wrong_call_names_its_cause(log, options, words):
    with pytest.raises(sb.InputError, match=words):
        estimate(log, **options)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_every_case_needs_a_score(bad):
    with pytest.raises(sb.InputError, match="finite score"):
        estimate_scored(LOG.assign(debt=LOG.debt.mask(FIRST, bad)))


def test_the_callers_frame_is_left_as_it_was():
    log = LOG.assign(debt=LOG.debt.mask(FIRST, np.inf))
    before = log.copy(deep=True)
    estimate(log)
    pd.testing.assert_frame_equal(log, before)


def test_a_misspelt_option_is_named():
    with pytest.raises(sb.InputError, match="Did you mean 'threshold'"):
        sb.estimate_failure_rate(
            pd.DataFrame(), decision="d", outcome="y", failure_value=1, features=["x"], policy="p", treshold=0.1
        )


def test_numbers_written_as_text_are_read_as_in_a_file():
    log = LOG.assign(debt=LOG.debt.round(3), extra=LOG.debt.abs().round(2).mask(FIRST))
    as_text = log.assign(debt=log.debt.astype(str), extra=log.extra.astype(str).mask(FIRST, "n/a"))
    found, expected = (estimate_scored(t, features=["debt", "extra"]) for t in (as_text, log))
    assert found == expected


def test_too_many_columns_of_categories_are_refused():
    log = LOG.assign(**{f"code {n}": pd.Categorical((LOG.index + n) % 50) for n in range(21)})
    with pytest.raises(sb.InputError, match="1,050 columns once categories are spelled out"):
        estimate(log, features=[f"code {n}" for n in range(21)])


def test_notes_on_features_do_not_bury_the_report():
    constants = {f"constant {n}": 1.0 for n in range(25)}
    notes = estimate(LOG.assign(**constants), features=["debt", *constants]).notes
    assert sum("tells nothing" in note for note in notes) == 20
    assert "Further notes on features, not shown: 5." in notes


def test_a_few_numbers_written_as_text_are_categories():
    log = LOG.assign(grade=np.digitize(LOG.debt, [-1, 0, 1]) * 3 % 4 + 1)
    text, declared = (estimate(log.astype({"grade": kind}), features=["grade"]) for kind in (str, "category"))
    assert text.estimate == pytest.approx(declared.estimate)


def test_contraction_needs_a_decision_maker_with_enough_cases():
    newcomer = LOG[LOG.approved][:5].assign(officer=99)
    before = estimate_scored(LOG).contraction
    assert estimate_scored(pd.concat([LOG, newcomer])).contraction == pytest.approx(before, rel=0.01)
    assert estimate_scored(LOG.assign(officer=LOG.index // 10), 0.1).contraction is None


def test_a_word_for_a_missing_outcome_is_missing_unless_an_option_names_it():
    log = lending_log(600)
    words = log.default.map({0: "no", 1: "yes"}).mask(log.index % 20 == 0)
    written = log.assign(default=words.fillna("NA"))
    plain = estimate(log.assign(default=words), failure_value="yes")
    assert estimate(written, failure_value="yes").counts == plain.counts
    assert estimate(written, failure_value="yes", not_taken_value="NA").counts.not_taken == plain.counts.pending > 0


def test_ages_written_as_durations_in_text_are_durations():
    log = lending_log(600).assign(age=pd.to_timedelta(np.arange(600), unit="D"))
    options = {"outcome_age": "age", "horizon": "100 days"}
    assert estimate(log.assign(age=log.age.map(str)), **options).counts == estimate(log, **options).counts


def test_a_feature_of_written_dates_is_read_as_dates():
    days = pd.date_range("2020", periods=len(LOG))
    assert estimate(LOG.assign(debt=days.strftime("%d/%m/%Y"))).interval == estimate(LOG.assign(debt=days)).interval
