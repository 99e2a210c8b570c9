"""Statuses, withdrawals, credit scores, dates and repeated applicants, as a lender's own table has them."""

import numpy as np
import pandas as pd
import pytest
from decision_logs import Remote, estimate, estimate_scored, lending_log

import selbias_checks as sb
from selbias_checks.report.words import describe

LOG = lending_log(2000)
EVEN, MONTHS = LOG.index % 2 == 0, LOG.index % 36
STATUSES = LOG.assign(
    approved=np.where(LOG.approved, np.where(EVEN, "Approved", "Auto"), np.where(EVEN, "Declined", "Fraud, flagged")),
    default=LOG.default.map({1: "Default", 0: "Fully Paid"}).mask(EVEN & (LOG.default == 1), "Charged Off"),
)
NAMED = {
    "accept_value": ["approved", "auto"],
    "reject_value": ["Declined", "Fraud, flagged"],
    "failure_value": ["Charged Off", "Default"],
}
CURRENT = STATUSES.assign(months=MONTHS, default=STATUSES.default.mask((LOG.default == 0) & (MONTHS < 24), "Current"))


@pytest.fixture(scope="module")
def clean():
    return estimate(LOG)


def test_several_labels_may_mean_one_thing(clean):
    found = estimate(STATUSES, **NAMED)
    assert (found.interval, found.record.fingerprint) == (clean.interval, clean.record.fingerprint)
    assert "default is Charged Off or Default" in sb.FailureRateResult.from_dict(found.to_dict()).to_html()
    assert estimate(CURRENT, **NAMED, success_value=["Fully Paid", "Current"]).interval == clean.interval


def test_a_list_of_one_label_is_stored_as_that_label(clean):
    assert estimate(LOG, failure_value=[1]).options == clean.options


def test_an_open_case_is_unknown_until_the_horizon_and_then_a_success():
    aged = {"outcome_age": "months", "horizon": 12}
    found = estimate(CURRENT, **NAMED, pending_value="Current", **aged)
    assert found.interval == estimate(LOG.assign(months=MONTHS), **aged).interval
    unaged = estimate(CURRENT, **NAMED, pending_value="Current")
    assert unaged.counts.pending == (CURRENT.default == "Current").sum()
    assert unaged.with_threshold(unaged.interval[0]).doubt == "pending_outcomes"


@pytest.mark.parametrize(
    ("log", "options", "words"),
    [
        (CURRENT, NAMED, "'Current' and 'Fully Paid'.*pending_value.*horizon"),
        (CURRENT, NAMED | {"success_value": "Fully Paid"}, "these mean: 'Current'"),
        (STATUSES, NAMED | {"reject_value": None}, "'Declined' and 'Fraud, flagged'.*withdrawn_value"),
        (STATUSES, NAMED | {"pending_value": "default"}, "failure_value and pending_value name the same value"),
        (LOG.assign(approved=LOG.approved.mask(EVEN)), {}, "withdrawn_value=''"),
        (LOG, {"failure_value": []}, "failure_value must be"),
        (LOG, {"cutoff": 1}, "go together"),
        (LOG, {"policy": None, "risk_score": "debt", "cutoff": 1, "acceptance_rate": 0.5}, "go together"),
        (LOG, {"higher_is_safer": True}, "needs risk_score"),
    ],
)
def test_what_is_unclear_names_the_option_that_would_say(log, options, words):
    with pytest.raises(sb.InputError, match=words):
        estimate(log, **options)


@pytest.mark.parametrize("label", ["Withdrawn", None])
@pytest.mark.parametrize("run", [estimate, estimate_scored])
def test_withdrawn_applications_are_no_cases(label, run):
    withdrawn = STATUSES[:300].assign(approved=label, default=None)
    log = pd.concat([STATUSES, withdrawn, withdrawn[:5].assign(debt=np.nan, policy=None)], ignore_index=True)
    options = NAMED | {"withdrawn_value": label or ""}
    found, sampled = run(log, **options), run(Remote(log), **options, max_rows=1000)
    assert found.interval == run(LOG).interval
    assert (found.counts.withdrawn, found.rows.dropped) == (305, 305)
    assert vars(sampled.counts) == pytest.approx(vars(found.counts), abs=3)


@pytest.mark.parametrize("column", ["approved", "default"])
def test_an_approval_that_was_not_taken_up_has_no_outcome_whatever_is_recorded(column):
    untaken = LOG.approved & (LOG.index % 4 == 0)
    log = STATUSES.assign(default=STATUSES.default.mask(untaken, "Fully Paid"))
    log[column] = log[column].mask(untaken, "NTU")
    options = NAMED | {"not_taken_value": "NTU"}
    found = estimate(log, **options)
    assert found.interval == estimate(LOG.assign(default=LOG.default.mask(untaken))).interval
    assert (found.counts.not_taken, found.warnings) == (untaken.sum(), ())
    assert estimate(Remote(log), **options, max_rows=1000).counts == found.counts


FICO = LOG.assign(fico=(700 - 50 * LOG.debt).round(-1))
SAFER = {"risk_score": "fico", "higher_is_safer": True}


def test_a_cut_off_on_a_credit_score_accepts_those_at_it_and_above():
    found = estimate_scored(FICO, None, cutoff=680, **SAFER, threshold=0.1)
    assert found.worst_case == pytest.approx(estimate(FICO.assign(policy=FICO.fico >= 680)).worst_case)
    assert found.acceptance_rate == (FICO.fico >= 680).mean()
    assert estimate_scored(Remote(FICO), None, cutoff=680, **SAFER, max_rows=1000).counts == found.counts
    advice = describe(found).steps[0].options
    assert advice["cutoff"] > 680
    assert estimate_scored(FICO, None, **advice, **SAFER, threshold=0.1).verdict == "pass"


def test_a_score_that_is_higher_when_safer_is_its_negative():
    found = estimate_scored(FICO, **SAFER)
    assert found.interval == estimate_scored(FICO.assign(risk=-FICO.fico), risk_score="risk").interval
    assert found.score_bands[0].scores[1] == FICO.fico.max()
    sampled = estimate_scored(Remote(FICO), **SAFER, max_rows=1000)
    assert sampled.worst_case == pytest.approx(found.worst_case)


@pytest.mark.parametrize("spell", [lambda dates: dates, lambda dates: dates.strftime("%Y-%m-%d")])
def test_a_date_is_a_feature_as_its_days_are(spell):
    days = (100 * LOG.debt).round()
    dates = pd.DatetimeIndex(pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D"))
    found = estimate(LOG.assign(debt=spell(dates)))
    assert found.interval == pytest.approx(estimate(LOG.assign(debt=days)).interval, abs=1e-3)


def test_columns_that_no_option_names_never_stop_the_check(clean):
    odd = {"tags": [[1]] * 2000, "blob": b"x", "never": pd.NaT, "end": np.datetime64("9999-12-31", "us")}
    log = pd.concat([LOG.assign(**odd), LOG[["region"]]], axis=1)
    assert estimate(log).interval == clean.interval


def test_repeated_applicants_neither_narrow_the_ranges_nor_look_like_sorting(clean):
    log = pd.concat([LOG.assign(person=LOG.index)] * 5, ignore_index=True)
    named, unnamed = estimate(log, applicant="person"), estimate(log)
    assert (named.warnings, "nonrandom_assignment" in unnamed.warnings) == ((), True)
    assert named.interval == pytest.approx(clean.interval, abs=0.1 * np.ptp(clean.interval))
    assert np.ptp(named.lenient_bounds) == pytest.approx(np.ptp(clean.lenient_bounds), rel=0.15)
    assert (named.design_effect, named.counts.accepted) == (5, 5 * clean.counts.accepted)
    assert estimate(log.sample(frac=1, random_state=0), applicant="person") == named


def test_cases_with_no_applicant_are_each_their_own(clean):
    found = estimate(LOG.assign(person=LOG.index.where(EVEN)), applicant="person")
    assert found.design_effect == 1
    assert found.interval == pytest.approx(clean.interval, abs=0.1 * np.ptp(clean.interval))
