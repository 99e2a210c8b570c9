"""A program written against the manual of release 0.1.0: every import, argument, field and flag that it shows.

These tests pass on that release, and are not to be edited to suit a later one.
"""

import contextlib
import dataclasses
import json
import sqlite3

import great_expectations as gx
import numpy as np
import pandas as pd
import pandera.pandas as pa
import polars as pl
import pytest
from gx_projects import frame_batches
from released import (
    COLUMNS,
    EVERY_FAILURE_RATE_OPTION,
    EVERY_SELECTION_OPTION,
    POLICY,
    RULE,
    SCORED,
    STORED,
    applicants,
    find,
    flags,
    parameters,
    survey,
)
from selbias_expectations import (
    ExpectationsStore,
    ExpectDecisionFailureRateBelow,
    ExpectNoLinearSelectionBias,
    install_store_hook,
)

import selbias_checks as sb
from selbias_checks import FailureRateResult, SelectionResult
from selbias_checks.cli import main
from selbias_checks.pandera import collect_results, decision_failure_rate_below, no_linear_selection_bias
from selbias_checks.report.selection_words import missing_rows
from selbias_checks.tables.database import open_table

INTERFACE = json.loads((STORED / "interface.json").read_text())
EVERYONE = applicants()
CUT = EVERYONE.query(RULE)


def assert_has_fields(now, then, path="result"):
    """Every field of a stored result is an attribute of a new one, with a value of the same sort."""
    if now is None or then is None:
        return
    if isinstance(then, dict) and not isinstance(now, dict):
        for name in then.keys() - {"check", "schema_version"}:
            assert_has_fields(getattr(now, name), then[name], f"{path}.{name}")
    elif isinstance(then, list):
        assert isinstance(now, tuple), path
        for pair in zip(now[:1], then[:1], strict=False):
            assert_has_fields(*pair, f"{path}[0]")
    else:
        assert isinstance(now, int | float if isinstance(then, int | float) else type(then)), path


def stored_result(name):
    return json.loads((STORED / "results" / f"{name}.json").read_text())


@pytest.mark.parametrize("name", INTERFACE["functions"])
def test_arguments_keep_their_names_places_and_defaults(name):
    now, then = parameters(find(name)), INTERFACE["functions"][name]
    assert {key: now.get(key) for key in then} == then
    assert [key for key in now.keys() - then.keys() if now[key]["default"] == "required"] == []


def test_commands_keep_their_flags():
    now = flags()
    for command, then in INTERFACE["flags"].items():
        assert now[command].items() >= then.items()


def test_errors():
    assert issubclass(sb.InputError, ValueError)
    assert issubclass(sb.MissingDependencyError, ImportError)
    assert all(issubclass(each, sb.SelbiasError) for each in (sb.InputError, sb.SourceError, sb.MissingDependencyError))
    with pytest.raises(sb.InputError):
        sb.detect_selection_bias(CUT, ["incme"])
    with pytest.raises(sb.SourceError), open_table("sqlite:///no-such.db", table="loans"):
        pass


def test_a_selection_result(tmp_path):
    steps = []
    result = sb.detect_selection_bias(CUT, COLUMNS, group_by="region", progress=steps.append)
    assert_has_fields(result, stored_result("selection-segments"))
    assert (result.verdict, result.passed, bool(result), bool(steps)) == ("fail", False, False, True)
    assert [group.name for group in result.groups] == ["region=north", "region=south"]
    assert (result.rows.seen, result.rows.used, result.rows.dropped) == (len(CUT), len(CUT), 0)
    assert set(result.affected_columns) == set(COLUMNS)
    assert (result.findings[0].status, result.findings[0].kind) == ("counts", "cut")
    assert {finding.detector for finding in result.findings} >= {"exp", "edge"}
    assert result.picture.counts

    boundary = result.boundary
    assert isinstance(boundary, sb.Boundary)
    assert boundary in result.boundaries
    assert str(boundary) == boundary.text
    margin = sum(c * CUT[name] for name, c in boundary.coefficients.items()) + boundary.intercept
    np.testing.assert_allclose(boundary.margin(CUT), margin, atol=1e-9)
    assert "income" in missing_rows(boundary)
    assert sb.Boundary.parse("age >= 18") == sb.Boundary({"age": 1.0}, -18.0)

    with pytest.raises(dataclasses.FrozenInstanceError):
        result.verdict = "pass"
    assert SelectionResult.from_dict(json.loads(json.dumps(result.to_dict(), allow_nan=False))) == result
    result.plot().savefig(tmp_path / "boundary.png")
    assert "<html" in result.to_html()
    assert "fail" in result._repr_html_()


def test_known_boundaries():
    known = sb.suggest_known_boundaries(CUT, COLUMNS, method="edge")
    assert all(isinstance(rule, str) for rule in known)
    for rules in (known, [sb.Boundary.parse(RULE)]):
        assert sb.detect_selection_bias(CUT, COLUMNS, method="edge", known_boundaries=rules).verdict == "pass"


def test_weights():
    rows = survey()
    result = sb.detect_selection_bias(rows, method="exp")
    assert_has_fields(result, stored_result("selection-noisy"))
    assert (result.population.family, set(result.population.mean)) == ("gaussian", set(rows))
    offset = result.weights(rows)
    assert len(offset.weights) == len(offset.probabilities) == len(rows) > offset.effective_sample_size


def test_a_failure_rate_result():
    result = sb.estimate_failure_rate(EVERYONE, threshold=0.02, group_by="region", **SCORED)
    assert_has_fields(result, stored_result("failure-rate-scored"))
    assert (result.verdict, result.passed, result.fit.engine) == ("fail", False, "laplace")
    assert all([result.curve, result.sensitivity, result.decision_makers, result.groups, result.quantiles])
    assert result.worst_case[0] <= result.interval[0] < result.estimate < result.interval[1] <= result.worst_case[1]
    assert result.gated.estimate == result.estimate < result.per_accepted.estimate
    assert isinstance(result.imputed_outcomes, pd.Series)
    assert result.imputed_outcomes.index.equals(EVERYONE.index)
    looser = result.with_threshold(0.9, per="accepted", require="random_assignment", on_inconclusive="pass")
    assert (looser.verdict, looser.basis, looser.gated) == ("pass", "data", result.per_accepted)
    assert FailureRateResult.from_dict(result.to_dict()) == result


def test_other_kinds_of_table(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "db")) as database:
        CUT.to_sql("loans", database, index=False)
    url, polars = f"sqlite:///{tmp_path}/db", pl.from_pandas(CUT)
    with open_table(url, table="loans") as table, open_table(url, query="select * from loans") as query:
        for source in (table, query, polars.lazy(), polars.to_arrow()):
            assert sb.detect_selection_bias(source, COLUMNS, method="edge").verdict == "fail"


def test_great_expectations(tmp_path):
    context = gx.get_context(mode="file", project_root_dir=tmp_path)
    install_store_hook(context)
    assert "module_name: selbias_expectations" in (tmp_path / "gx" / "great_expectations.yml").read_text()
    assert isinstance(context.expectations_store, ExpectationsStore)
    batch = frame_batches(context).get_batch({"dataframe": CUT})

    outcome = batch.validate(ExpectNoLinearSelectionBias(column_list=COLUMNS, method="edge"))
    result = SelectionResult.from_dict(outcome.result["details"])
    assert outcome.expectation_config.type == "expect_no_linear_selection_bias"
    assert (outcome.success, outcome.result["observed_value"]) == (False, result.p_value)
    assert outcome.result["details"].keys() >= stored_result("selection-pass").keys()
    assert result.picture.counts
    accepted = ExpectNoLinearSelectionBias(column_list=COLUMNS, method="edge", known_boundaries=[result.boundary])
    assert batch.validate(accepted).success
    assert batch.validate(ExpectNoLinearSelectionBias(column_list=["incme"])).exception_info["raised_exception"]

    outcome = batch.validate(ExpectDecisionFailureRateBelow(threshold=0.45, **POLICY))
    result = FailureRateResult.from_dict(outcome.result["details"])
    assert outcome.expectation_config.type == "expect_decision_failure_rate_below"
    assert (outcome.success, outcome.result["observed_value"]) == (True, result.estimate)
    assert result.with_threshold(0.02).verdict == "fail"


def test_pandera():
    class Loans(pa.DataFrameModel):
        income: float

        class Config:
            no_linear_selection_bias = {"columns": COLUMNS, "method": "edge", "known_boundaries": [RULE]}  # noqa: RUF012
            decision_failure_rate_below = {"threshold": 0.45, **POLICY}  # noqa: RUF012

    with collect_results() as results:
        Loans.validate(CUT)
    assert [result.verdict for result in results] == ["pass", "pass"]

    checks = [no_linear_selection_bias(COLUMNS, method="edge"), decision_failure_rate_below(0.02, **POLICY)]
    with pytest.raises(pa.errors.SchemaErrors) as caught:
        pa.DataFrameSchema(checks=[*checks, no_linear_selection_bias(["incme"])]).validate(CUT, lazy=True)
    selection, failure_rate, error = map(json.loads, caught.value.failure_cases["failure_case"])
    assert SelectionResult.from_dict(selection).verdict == FailureRateResult.from_dict(failure_rate).verdict == "fail"
    assert list(error) == ["error"]


def as_flags(options):
    given = {name.replace("_", "-"): value for name, value in options.items() if value is not None}
    rules = [f"--known-boundaries={rule}" for rule in given.pop("known-boundaries", [])]
    return rules + [f"--{name}={','.join(each) if isinstance(each, list) else each}" for name, each in given.items()]


def test_the_command_line(tmp_path, capsys):
    path = tmp_path / "loans.csv"
    text = CUT.astype({"defaulted": "Int64"}).to_csv(index=False, sep=";", decimal=",", na_rep="none yet")
    path.write_text(f"Loans\n{text}", encoding="utf-16")
    reading = ["--delimiter=;", "--decimal=,", "--skip-rows=1", "--encoding=utf-16", "--null-values=none yet"]
    file = [str(path), *reading, "--text-columns=region"]

    def run(*arguments):
        code = main(list(arguments))
        return code, capsys.readouterr().out

    code, out = run("check", *file, *as_flags(EVERY_SELECTION_OPTION), "--json")
    assert (code, json.loads(out)["options"].items() >= EVERY_SELECTION_OPTION.items()) == (0, True)
    assert run("failure-rate", *file, *as_flags(EVERY_FAILURE_RATE_OPTION))[0] == 0
    assert run("check", *file, "--columns=income,debt", "--method=edge", "--html", str(tmp_path / "r.html"))[0] == 1
    assert "<html" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert run("check", *file, "--columns=incme")[0] == 2
    assert run("failure-rate", *file, *as_flags(SCORED))[0] == 3
    code, out = run("suggest", *file, "--columns=income,debt", "--method=edge", "--json")
    assert (code, sb.Boundary.parse(json.loads(out)[0]).coefficients.keys()) == (0, set(COLUMNS))
    assert run("--version") == (0, f"selbias {sb.__version__}\n")
