"""What the report of a failure rate says."""

import datetime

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
    assert f"about {result.holdout_cases:,} of" in outline.steps[-1].text


def test_a_comparison_and_gated_segments_have_their_tables():
    result = estimate(full_log(), threshold=0.2, **EVERY_OPTION)
    segments, comparison = describe(result).listings[:2]
    assert sorted(row[-1] for row in segments.rows) == sorted(group.verdict for group in result.groups)
    assert comparison.rows[0][:2] == ("Newly accepted", f"{result.difference.newly_accepted.cases:,.0f}")
    assert comparison.rows[2][2] == f"{100 * result.difference.estimate:+.2f} points"
