"""Expectations on a batch that is not in memory."""

import great_expectations as gx
import pytest
from great_expectations.expectations.row_conditions import Column
from pipeline_tables import CLOSED, COLUMNS, DECISION_LOG, HISTORY, LOOSE, STRICT, applicants, deliveries
from selbias_expectations import ExpectDecisionFailureRateBelow, ExpectNoNewSelectionBias

import selbias_checks as sb


def assert_failure_rate_gate(batch, rows):
    """A fit on a sample of one region gives the right verdicts, with the counts of all of that region's rows."""
    options = {**DECISION_LOG, "max_rows": 2000, "row_condition": Column("region") == "north"}
    gates = [ExpectDecisionFailureRateBelow(threshold=threshold, **options) for threshold in (LOOSE, STRICT)]
    results = batch.validate(gx.ExpectationSuite("gates", gates)).results
    assert [result.success for result in results] == [True, False], results
    details = results[1].result["details"]
    whole = sb.estimate_failure_rate(rows[rows["region"] == "north"], **DECISION_LOG)
    assert (details["verdict"], details["rows"]["seen"], details["rows"]["used"]) == ("fail", whole.rows.seen, 2000)
    assert details["counts"] == whole.to_dict()["counts"]
    assert details["worst_case"] == pytest.approx(whole.worst_case)
    assert details["estimate"] == pytest.approx(whole.estimate, abs=0.03)


def assert_history_and_upstream_gates(batch):
    """The batch holds `deliveries()`, and the table `raw` beside it has lost nothing."""
    gates = [ExpectNoNewSelectionBias(**HISTORY), ExpectNoNewSelectionBias(upstream="raw", key="id")]
    history, upstream = batch.validate(gx.ExpectationSuite("gates", gates)).results
    assert history.result["details"]["regions"] == [CLOSED], history
    assert upstream.result["observed_value"] == pytest.approx(1 - len(deliveries()) / len(deliveries(closed=False)))


def assert_baseline_gate(batch, rows, folder):
    """The whole table passes against a baseline of rows like its own, and one region of it lacks the other."""
    path = folder / "baseline.selbias"
    sb.learn_baseline([applicants(1500, seed) for seed in (1, 2, 3)], [*COLUMNS, "region"]).save(path)
    gates = [
        ExpectNoNewSelectionBias(baseline=path, max_rows=1000, row_condition=c)
        for c in (None, Column("region") == "north")
    ]
    results = batch.validate(gx.ExpectationSuite("gates", gates)).results
    assert [result.success for result in results] == [True, False], results
    details = results[1].result["details"]
    assert (details["rows"]["seen"], details["rows"]["used"]) == ((rows["region"] == "north").sum(), 1000)
    (region,) = sb.BaselineResult.from_dict(details).regions
    assert (region.contains(rows) == (rows["region"] == "south")).all()
