"""What the report of a failure rate says."""

from decision_logs import estimate, lending_log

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
