"""What the report of a failure rate says."""

import datetime

import numpy as np
import pandas as pd
import pytest
from decision_logs import EVERY_OPTION, estimate, estimate_scored, full_log, lending_log, rule_log

import selbias_checks as sb
from selbias_checks.report.outline import percent
from selbias_checks.report.words import describe

LOG = lending_log()


def test_segments_are_shown_and_ranked_in_the_thresholds_terms():
    """The policy accepts few in the west, and only risky ones; and nobody in the south."""
    policy = LOG.policy.mask(LOG.region == "west", LOG.debt > 1.2).mask(LOG.region == "south", False)
    result = estimate(LOG.assign(policy=policy), group_by="region", per="accepted", threshold=0.3)
    north, west, _ = result.groups
    assert (north.name, west.name) == ("region=north", "region=west")
    segments = describe(result).listings[0]
    assert "accepted cases" in segments.title
    assert [row[3] for row in segments.rows] == [
        percent(west.estimate / west.acceptance_rate),
        percent(north.estimate / north.acceptance_rate),
        "none accepted",
    ]


@pytest.mark.parametrize("threshold", [None, 0.01, 0.17, 0.9])
def test_the_page_stands_as_a_record_whatever_the_verdict(threshold):
    result = estimate(LOG, features=["debt", "region"], seed=4321, threshold=threshold)
    page = sb.FailureRateResult.from_dict(result.to_dict()).to_html()
    today = f"{datetime.datetime.now(datetime.UTC):%Y}"
    for words in ("Source", today, sb.__version__, "4321", "debt, region", f"{LOG.approved.sum():,}", "Sensitivity"):
        assert words in page
    assert "<h3>Assumptions" in page
    assert "<details>" not in page
    assert ("times as often as predicted" in page) == (threshold is not None)


@pytest.mark.parametrize("decision_maker", [None, "officer"])
def test_without_decision_makers_to_compare_nothing_is_said_of_leniency(decision_maker):
    result = estimate_scored(rule_log(), 0.9, decision_maker=decision_maker, threshold=0.2)
    outline = describe(result)
    assert "lenien" not in repr(outline).lower() + str(result.plot().axes[0].get_legend_handles_labels()[1])
    assert f"at random {result.holdout_cases:,} of" in outline.steps[-1].text


def test_a_comparison_and_gated_segments_have_their_tables():
    result = estimate(full_log(), threshold=0.2, **EVERY_OPTION)
    segments, comparison = describe(result).listings[:2]
    assert sorted(row[-1] for row in segments.rows) == sorted(group.verdict for group in result.groups)
    assert comparison.rows[0][:2] == ("Newly accepted", f"{result.difference.newly_accepted.cases:,.0f}")
    assert comparison.rows[2][2] == f"{100 * result.difference.estimate:+.2f} points"


def test_the_page_has_what_a_committee_asks_for():
    log = LOG.assign(booked=pd.date_range("2023-01-01", periods=len(LOG), freq="4h"))
    result = estimate_scored(log, threshold=0.2)
    page = sb.FailureRateResult.from_dict(result.to_dict()).to_html()
    low, high = result.hidden_selection_interval
    for words in (
        percent(result.per_accepted.estimate),
        f"{low:.2f} to {high:.2f}",
        "Balance test",
        "inferred failure rates by debt",
        "2024-05",
        result.record.fingerprint,
        f"{percent(result.self_check.observed)} did",
    ):
        assert words in page


def test_score_bands_hold_the_known_and_the_imputed_outcomes():
    result = estimate_scored(LOG)
    by_band = result.imputed_outcomes.groupby([LOG.approved, pd.qcut(LOG.debt, 10, labels=False)]).mean()
    assert [band.known_rate for band in result.score_bands] == pytest.approx(by_band[True].tolist())
    assert [band.inferred_rate for band in result.score_bands] == pytest.approx(by_band[False].tolist())


def test_the_fingerprint_changes_with_one_value_and_not_with_order_or_seed():
    changed = LOG.assign(debt=LOG.debt.mask(LOG.index == 7, 0))
    first, same, other = (estimate(t, seed=i).record.fingerprint for i, t in enumerate((LOG, LOG[::-1], changed)))
    assert first == same != other


def test_the_self_check_shows_a_risk_that_steepens_where_the_outcomes_were_hidden():
    sound = estimate(LOG).self_check
    assert sound.cases == LOG.approved.sum() // 5
    assert sound.predicted == pytest.approx(sound.observed, abs=np.ptp(sound.interval))
    steep = estimate(LOG.assign(default=LOG.default.mask(LOG.debt > 0.5, 1))).self_check
    assert steep.observed > steep.predicted + 0.2
    assert estimate(LOG[:200]).self_check is None
