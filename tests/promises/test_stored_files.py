"""What users stored with release 0.1.0 opens whole, and means what it did."""

import contextlib
import json
import sqlite3

import great_expectations as gx
import pandera.pandas as pa
import pytest
from great_expectations.core.expectation_validation_result import ExpectationValidationResultSchema
from great_expectations.render.renderer import ValidationResultsPageRenderer
from great_expectations.render.view import DefaultJinjaPageView
from gx_projects import frame_batches
from released import EVERY_FAILURE_RATE_OPTION, EVERY_SELECTION_OPTION, IN_RULES, RULE, STORED, applicants, survey
from selbias_expectations import ExpectDecisionFailureRateBelow, ExpectNoLinearSelectionBias

import selbias_checks as sb
from selbias_checks.cli import main
from selbias_checks.pandera import collect_results

CUT = applicants().query(RULE)
RESULT_TYPES = {"no_linear_selection_bias": sb.SelectionResult, "decision_failure_rate_below": sb.FailureRateResult}


def load(name):
    return json.loads((STORED / name).read_text())


def assert_holds(now, then, path="result"):
    """`now` may have gained keys, at any depth, but has lost and changed nothing."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{path}.{key} is gone"
            assert_holds(now[key], value, f"{path}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), path
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{path}[{index}]")
    else:
        assert now == then, path


@pytest.mark.parametrize("name", sorted(path.name for path in (STORED / "results").iterdir()))
def test_a_result_opens_whole_and_has_a_report(name):
    stored = load(f"results/{name}")
    result = RESULT_TYPES[stored["check"]].from_dict(stored)
    assert_holds(result.to_dict(), {key: value for key, value in stored.items() if key != "schema_version"})
    assert result.passed is (stored["verdict"] == "pass" or name == "selection-inconclusive.json")
    assert stored["verdict"] in result.to_html()


def test_a_stored_failure_rate_can_be_judged_again():
    result = sb.FailureRateResult.from_dict(load("results/failure-rate-pass.json"))
    assert result.with_threshold(0.02).verdict == "fail"
    assert result.with_threshold(0.9, per="accepted", require="data", on_inconclusive="pass").verdict == "pass"
    assert result.with_threshold(result.estimate).verdict == "inconclusive"


def test_a_stored_noisy_cut_still_gives_weights():
    rows = survey()
    weights = sb.SelectionResult.from_dict(load("results/selection-noisy.json")).weights(rows).weights
    assert (weights * rows["spending"]).mean() < rows["spending"].mean() - 0.05


def test_a_suite_runs_and_is_saved_as_it_was():
    suite = gx.ExpectationSuite(**load("suite.json"))
    kinds = [ExpectNoLinearSelectionBias] * 2 + [ExpectDecisionFailureRateBelow] * 2
    assert list(map(type, suite.expectations)) == kinds
    assert suite.to_json_dict()["expectations"] == load("suite.json")["expectations"]

    batch = frame_batches(gx.get_context(mode="ephemeral")).get_batch({"dataframe": CUT})
    outcomes = [batch.validate(each, expectation_parameters={"limit": 0.02}) for each in suite.expectations]
    assert [outcome.success for outcome in outcomes] == [False, True, False, True]
    assert_holds(outcomes[1].result["details"]["options"], EVERY_SELECTION_OPTION)
    assert_holds(outcomes[3].result["details"]["options"], EVERY_FAILURE_RATE_OPTION)
    for outcome, then in zip((outcomes[0], outcomes[3]), load("validation.json"), strict=True):
        # A suite's file leaves out defaults, so this fails if one has changed.
        assert_holds(outcome.result["details"]["options"], then["result"]["details"]["options"])
        assert isinstance(outcome.result["observed_value"], float)


def test_data_docs_are_rebuilt_from_stored_validations():
    results = ExpectationValidationResultSchema(many=True).load(load("validation.json"))
    outcome = gx.core.ExpectationSuiteValidationResult(
        success=False,
        results=results,
        suite_name="loans",
        statistics={},
        meta={"run_id": "released", "expectation_suite_name": "loans", "great_expectations_version": gx.__version__},
    )
    page = DefaultJinjaPageView().render(ValidationResultsPageRenderer().render(outcome))
    assert page.count("data:image/png") >= 2


@pytest.mark.parametrize("form", ["yaml", "json"])
def test_a_schema_runs(form):
    schema = getattr(pa.DataFrameSchema, f"from_{form}")(STORED / f"schema.{form}")
    warned = pytest.warns(pa.errors.SchemaWarning, match="decision_failure_rate_below")
    with collect_results() as results, warned, pytest.raises(pa.errors.SchemaErrors, match="Rows were cut"):
        schema.validate(CUT, lazy=True)
    assert [result.passed for result in results] == [False, True, False, True]
    for result, then in zip(results, load("schema.json")["checks"], strict=True):
        assert_holds(result.options, {name: value for name, value in then.items() if name != "options"})


def test_a_file_of_boundaries_is_read(tmp_path, capsys):
    lines = (STORED / "known.txt").read_text().splitlines()
    rules = [line for line in lines if line and not line.startswith("#")]
    CUT.assign(**IN_RULES).to_csv(tmp_path / "cut.csv", index=False)
    command = ["check", str(tmp_path / "cut.csv"), "--columns", "income,debt", "--method", "edge", "--json"]
    assert main([*command, "--known-boundaries", f"@{STORED / 'known.txt'}"]) == 0
    assert json.loads(capsys.readouterr().out)["options"]["known_boundaries"] == rules


def test_a_verdict_table_takes_new_rows_and_keeps_the_old(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "db")) as database:
        database.executescript((STORED / "verdicts.sql").read_text())
        CUT.to_sql("loans", database, index=False)
        columns = "run_id, subject, check_name, verdict, passed, reason, result_json, checked_at"
        (before,) = database.execute(f"select {columns} from selbias_verdicts")
        source = ["--url", f"sqlite:///{tmp_path}/db", "--table", "loans", "--columns", "income,debt", "--method=exp"]
        assert main(["check", *source, "--verdict-table", "selbias_verdicts", "--run-id", "today"]) == 1
        old, new = database.execute(f"select {columns} from selbias_verdicts order by run_id")
    assert old == before
    assert new[:5] == ("today", "loans", "no_linear_selection_bias", "fail", 0)
    assert [sb.SelectionResult.from_dict(json.loads(row[6])).reason for row in (old, new)] == [old[5], new[5]]
