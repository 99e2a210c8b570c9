import html
import json
import os
import subprocess
import sys

import great_expectations as gx
import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.expectations.row_conditions import Column
from gx_projects import checkpoint, frame_batches
from pipeline_tables import COLUMNS, DECISION_LOG, LOOSE, STRICT, applicants, cut
from selbias_expectations import (
    ExpectDecisionFailureRateBelow,
    ExpectNoLinearSelectionBias,
    ExpectNoNewSelectionBias,
    install_store_hook,
)

import selbias_checks as sb
from selbias_checks.failure_rate import estimate
from selbias_checks.selection.options import SelectionOptions

CLEAN = applicants(1500)
CUT = cut(CLEAN)


def no_bias(**options):
    return ExpectNoLinearSelectionBias(**{"column_list": COLUMNS, "method": "exp", **options})


@pytest.fixture
def validate():
    batches = frame_batches(gx.get_context(mode="ephemeral"))
    return lambda frame, expected, **more: batches.get_batch({"dataframe": frame}).validate(expected, **more)


def test_the_result_is_the_core_result(validate):
    assert validate(CLEAN, no_bias()).success is True
    outcome = validate(CUT, no_bias())
    core = sb.detect_selection_bias(CUT, COLUMNS, method="exp")
    assert outcome.success is False
    assert outcome.result == {"observed_value": core.p_value, "details": core.to_dict()}
    json.dumps(outcome.to_json_dict(), allow_nan=False)


def test_every_option_reaches_the_check(validate):
    options = {
        "columns": ["debt"],
        "method": "exp",
        "alpha": 0.05,
        "known_boundaries": ["debt <= 99"],
        "group_by": ["region"],
        "min_lost_fraction": 0.0,
        "family": "gamma",
        "max_rows": 200,
        "on_inconclusive": "pass",
        "seed": 3,
    }
    details = validate(CLEAN, ExpectNoLinearSelectionBias(**options)).result["details"]
    assert details["options"] == SelectionOptions(**options).to_dict()
    assert details["options"].items() >= options.items()


def test_a_row_condition_chooses_the_rows(validate):
    frame = cut(CLEAN, "north")
    for region, success in (("north", False), ("south", True)):
        outcome = validate(frame, no_bias(row_condition=Column("region") == region))
        assert outcome.success is success
        assert outcome.result["details"]["rows"]["seen"] == (frame["region"] == region).sum()


@pytest.mark.parametrize("on_inconclusive", ["fail", "pass"])
def test_a_condition_that_matches_nothing_is_inconclusive(validate, on_inconclusive):
    outcome = validate(CUT, no_bias(row_condition=Column("region") == "west", on_inconclusive=on_inconclusive))
    assert outcome.result["details"]["verdict"] == "inconclusive"
    assert outcome.success is (on_inconclusive == "pass")


def test_suite_parameters(validate):
    expectation = ExpectDecisionFailureRateBelow(threshold={"$PARAMETER": "limit"}, **DECISION_LOG)
    assert validate(CLEAN, expectation, expectation_parameters={"limit": LOOSE}).success is True
    assert validate(CLEAN, expectation, expectation_parameters={"limit": STRICT}).success is False
    with pytest.raises(ValueError, match="threshold must be"):
        validate(CLEAN, expectation, expectation_parameters={"limit": float("nan")})


def test_thresholds_share_one_fit_and_keep_their_severity(validate, monkeypatch):
    fits, real = [], estimate.estimate_with_options
    monkeypatch.setattr(estimate, "estimate_with_options", lambda *given: fits.append(1) or real(*given))
    suite = gx.ExpectationSuite(
        "limits",
        [
            ExpectDecisionFailureRateBelow(threshold=LOOSE, **DECISION_LOG),
            ExpectDecisionFailureRateBelow(threshold=STRICT, per="accepted", severity="warning", **DECISION_LOG),
        ],
    )
    outcome = validate(CLEAN, suite)
    assert [each.success for each in outcome.results] == [True, False]
    assert len(fits) == 1
    assert outcome.get_max_severity_failure() == "warning"
    core = sb.estimate_failure_rate(CLEAN, threshold=STRICT, per="accepted", **DECISION_LOG)
    assert outcome.results[1].result == {"observed_value": core.per_accepted.estimate, "details": core.to_dict()}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: no_bias(alpha=float("nan")), "alpha must be"),
        (lambda: no_bias(alpah=0.1), "alpah"),
        (lambda: no_bias(columns=["debt"]), "columns"),
        (lambda: no_bias(known_boundaries=["age >= >"]), "Cannot read"),
        (lambda: no_bias(family="gamma", method="inv"), "needs method"),
        (lambda: ExpectDecisionFailureRateBelow(**DECISION_LOG), "threshold"),
        (lambda: ExpectDecisionFailureRateBelow(threshold=None, **DECISION_LOG), "threshold is required"),
    ],
)
def test_a_bad_option_is_refused_at_once(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_an_unknown_column_fails_with_its_name(validate):
    outcome = validate(CLEAN, no_bias(column_list=["incme"], on_inconclusive="pass"))
    assert outcome.success is False
    assert "Did you mean 'income'" in outcome.exception_info["exception_message"]


def test_sql_gives_the_verdict_of_pandas(tmp_path):
    url = f"sqlite:///{tmp_path}/loans.db"
    engine = sa.create_engine(url)
    cut(CLEAN, "north").to_sql("loans", engine)
    engine.dispose()
    source = gx.get_context(mode="ephemeral").data_sources.add_sqlite("database", connection_string=url)
    batch = source.add_table_asset("loans", "loans").add_batch_definition_whole_table("all").get_batch()
    assert batch.validate(no_bias(row_condition=Column("region") == "north")).success is False
    assert batch.validate(no_bias(row_condition=Column("region") == "south")).success is True
    assert batch.validate(ExpectDecisionFailureRateBelow(threshold=LOOSE, **DECISION_LOG)).success is True


RUN_WITHOUT_IMPORT = """
import sys
import great_expectations as gx, pandas as pd
context = gx.get_context(mode="file", project_root_dir=sys.argv[1])
assert "torch" not in sys.modules
context.suites.get("checks").save()
outcome = context.checkpoints.get("checks").run({"dataframe": pd.read_parquet(sys.argv[1] + "/cut.parquet")})
(run,) = outcome.run_results.values()
print(outcome.success, [each.result["details"]["verdict"] for each in run.results])
"""


def test_with_the_store_hook_a_fresh_process_needs_no_import(tmp_path):
    context = gx.get_context(mode="file", project_root_dir=tmp_path)
    install_store_hook(context)
    install_store_hook(context)
    sb.learn_baseline(CLEAN, ["region"], drift=False).save(tmp_path / "upstream.selbias")
    north = {"row_condition": Column("region") == "north"}
    expectations = [no_bias(**north), ExpectNoNewSelectionBias(baseline=tmp_path / "upstream.selbias", **north)]
    checkpoint(context, expectations, with_docs=False)
    CUT.to_parquet(tmp_path / "cut.parquet")
    environment = {**os.environ, "GX_ANALYTICS_ENABLED": "false"}
    command = [sys.executable, "-c", RUN_WITHOUT_IMPORT, str(tmp_path)]
    assert subprocess.run(command, capture_output=True, text=True, env=environment).stdout == "False ['fail', 'fail']\n"


def test_the_store_hook_leaves_other_stores_alone(tmp_path):
    with pytest.raises(sb.InputError, match="file context"):
        install_store_hook(gx.get_context(mode="ephemeral"))
    context = gx.get_context(mode="file", project_root_dir=tmp_path)
    context.config.stores["expectations_store"]["module_name"] = "our_plugins"
    with pytest.raises(sb.InputError, match="import selbias_expectations"):
        install_store_hook(context)


def test_a_subclass_can_set_its_own_defaults(validate):
    class ExpectUncutLoans(ExpectNoLinearSelectionBias):
        column_list: list = COLUMNS
        method: str = "exp"

    assert validate(CUT, ExpectUncutLoans()).result == validate(CUT, no_bias()).result


def test_sentences_for_gx_cloud():
    expectation = no_bias(group_by="region", alpha={"$PARAMETER": "level"})
    expectation.render()
    value = expectation.rendered_content[0].value
    assert value.template.startswith("Rows must not be missing beyond a linear boundary in $column_list, within")
    assert value.params["column_list"]["value"] == "income, debt"


def policy(**options):
    return ExpectDecisionFailureRateBelow(**{"threshold": LOOSE, **DECISION_LOG, **options})


@pytest.mark.filterwarnings("ignore:`result_format` configured at the Validator-level")
def test_a_validator_keeps_the_check_on_each_set_of_columns():
    context = gx.get_context(mode="ephemeral")
    frame = CUT.assign(rent=np.random.default_rng(1).normal(size=len(CUT)))
    validator = context.get_validator(batch_request=frame_batches(context).build_batch_request({"dataframe": frame}))
    assert not validator.expect_no_linear_selection_bias(COLUMNS, method="edge").success
    assert validator.expect_no_linear_selection_bias(["rent"], method="edge").success
    assert [each.success for each in validator.validate().results] == [False, True]


@pytest.mark.parametrize(
    ("make", "change", "kept"),
    [
        (no_bias, {"column_list": ["debt"]}, 2),
        (no_bias, {"column_list": None}, 2),
        (no_bias, {"group_by": "region"}, 2),
        (no_bias, {"method": "edge"}, 2),
        (no_bias, {"row_condition": Column("region") == "north"}, 2),
        (no_bias, {"alpha": 0.05, "known_boundaries": ["debt < 50"]}, 1),
        (policy, {"policy": "challenger"}, 2),
        (policy, {"outcome": "fraud"}, 2),
        (policy, {"per": "accepted"}, 2),
        (policy, {"threshold": STRICT}, 1),
    ],
)
def test_a_configuration_replaces_only_the_same_check(make, change, kept):
    suite = gx.ExpectationSuite("checks")
    suite.add_expectation_configuration(make().configuration)
    suite.add_expectation_configuration(make(**change).configuration)
    assert len(suite.expectations) == kept


def test_a_configuration_that_says_columns_does_not_replace_the_check_on_all_columns():
    suite = gx.ExpectationSuite("checks")
    for kwargs in ({}, {"columns": ["debt"]}):
        suite.add_expectation_configuration(ExpectationConfiguration("expect_no_linear_selection_bias", kwargs))
    assert [each.column_list for each in suite.expectations] == [None, ["debt"]]


def test_a_file_of_rules_is_read_at_each_validation(tmp_path):
    path = tmp_path / "known.txt"
    expectation = no_bias(method="edge", known_boundaries=[path, "debt < 99"], on_inconclusive="pass")
    stored = json.loads(json.dumps(gx.ExpectationSuite("checks", [expectation]).to_json_dict()))
    assert stored["expectations"][0]["kwargs"]["known_boundaries"] == ["debt < 99", f"@{path}"]
    suite, batch = gx.ExpectationSuite(**stored), frame_batches(gx.get_context(mode="ephemeral"))
    batch = batch.get_batch({"dataframe": CUT})

    (absent,) = batch.validate(suite).results
    assert (absent.success, "known.txt" in absent.exception_info["exception_message"]) == (False, True)
    path.write_text("# The lender's policy.\nincome - 2*debt >= -9.5\n")
    (accepted,) = batch.validate(suite).results
    assert accepted.success
    assert accepted.result["details"]["options"]["known_boundaries"] == ["debt < 99", "income - 2*debt >= -9.5"]
    path.write_text("")
    assert batch.validate(suite).results[0].result["details"]["verdict"] == "fail"


WIDE = pd.DataFrame(np.random.default_rng(0).normal(size=(len(CUT), 18))).add_prefix("a rather long column name ")


@pytest.mark.parametrize(
    "expectation",
    [
        no_bias(),
        no_bias(column_list=[*COLUMNS, *WIDE]),
        no_bias(group_by="officer"),
        policy(policy=None, risk_score="debt", acceptance_rate=0.7, decision_maker="clerk", group_by="clerk"),
    ],
    ids=["two columns", "wide", "segments", "failure rate"],
)
def test_a_description_is_short_and_the_result_stays_whole(expectation):
    frame = CUT.join(WIDE).assign(clerk=np.arange(len(CUT)) % 60)
    outcome = checkpoint(gx.get_context(mode="ephemeral"), [expectation], with_docs=False).run({"dataframe": frame})
    assert len(outcome.describe().encode()) < 15_000
    (run,) = outcome.run_results.values()
    whole, brief = run.results[0].result["details"], run.results[0].describe_dict()["result"]["details"]
    assert set(brief.pop("left_out")) == whole.keys() - brief.keys()
    assert brief.items() <= whole.items()
    assert {"verdict", "reason", "rows", "confidence"} <= brief.keys()
    assert "data:image/png" in expectation.gate.result_type.from_dict(whole).to_html()


def test_data_docs_and_gx_cloud_show_the_rule_as_the_observed_value(validate):
    outcome = validate(CUT, no_bias(method="edge"))
    rule = outcome.result["details"]["boundary"]["text"]
    cell = ExpectNoLinearSelectionBias._diagnostic_observed_value_renderer(result=outcome)
    assert cell.startswith("FAIL<br>")
    assert html.escape(rule) in cell
    outcome.render()
    assert rule in outcome.rendered_content[0].value.params["observed_value"]["value"]
    assert outcome.result["observed_value"] == outcome.result["details"]["p_value"]
