"""Each option gives the core's result through both frameworks, after a suite or schema has been stored."""

import contextlib
import datetime
import json

import great_expectations as gx
import numpy as np
import pandas as pd
import pandera.pandas as pa
import pytest
from gx_projects import frame_batches
from pipeline_tables import DECISION_LOG, LOOSE, applicants
from selbias_expectations import ExpectDecisionFailureRateBelow, ExpectNoLinearSelectionBias

import selbias_checks as sb
from selbias_checks.pandera import collect_results, decision_failure_rate_below, no_linear_selection_bias

RNG = np.random.default_rng(1)
LOG = applicants(1200).assign(
    amount=RNG.gamma(4, 500, 1200),
    months=RNG.integers(1, 60, 1200),
    opened=pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 1500, 1200), unit="D"),
    champion=lambda log: log["debt"] < 32,
    chance=0.7,
)
LOG["age"] = pd.Timestamp("2024-06-01") - LOG["opened"]
POLICY = {**DECISION_LOG, "threshold": LOOSE}


def assert_all_agree(frame, function, expectation, check, options):
    """Returns the stored result."""
    core = function(frame, **options).to_dict()

    suite = json.dumps(gx.ExpectationSuite("stored", [expectation(**options)]).to_json_dict())
    batch = frame_batches(gx.get_context(mode="ephemeral")).get_batch({"dataframe": frame})
    (outcome,) = batch.validate(gx.ExpectationSuite(**json.loads(suite))).results
    assert outcome.result.get("details") == core, outcome.exception_info
    assert outcome.success is (core["verdict"] == "pass")

    schema = pa.DataFrameSchema.from_yaml(pa.DataFrameSchema(checks=check(**options)).to_yaml())
    with (
        collect_results() as results,
        contextlib.nullcontext() if outcome.success else pytest.raises(pa.errors.SchemaError),
    ):
        schema.validate(frame)
    assert results[0].to_dict() == core
    return core


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ({"model": "flexible", "strata": "region", "unseen_factor": np.float32(2)}, "pass"),
        ({"accept_probability": "chance", "require": "known_probabilities"}, "pass"),
        ({"outcome_age": "months", "horizon": 6, "weight": "amount"}, "pass"),
        ({"outcome_age": "opened", "horizon": datetime.date(2023, 10, 1)}, "pass"),
        ({"outcome_age": "age", "horizon": datetime.timedelta(days=200)}, "pass"),
        ({"versus": "champion", "max_difference": 0.3}, "pass"),
        ({"versus": "champion", "max_difference": -0.3}, "fail"),
        ({"versus": "champion", "max_difference": 0.3, "threshold": None}, "pass"),
        ({"versus": "champion", "max_difference": -0.3, "threshold": None}, "fail"),
        ({"policy": None, "risk_score": "debt", "cutoff": 35, "failure_value": [1, 2], "out_of_sample": True}, "pass"),
        ({"group_by": "officer", "segments": "gate", "threshold": 0.02}, "fail"),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else value,
)
def test_failure_rate_options(options, verdict):
    adapters = (ExpectDecisionFailureRateBelow, decision_failure_rate_below)
    assert assert_all_agree(LOG, sb.estimate_failure_rate, *adapters, POLICY | options)["verdict"] == verdict


BORN = pd.Timestamp("1980-01-01") + pd.to_timedelta(RNG.normal(0, 3000, 3000).round(), unit="D")
PEOPLE = pd.DataFrame({"age": RNG.normal(45, 12, 3000).round(1), "income": RNG.normal(60, 10, 3000), "born": BORN})
GAP, OLDER = PEOPLE.query("age <= 38 or age >= 46"), PEOPLE.query("born <= '1983-06-01'")


@pytest.mark.parametrize(
    ("frame", "options", "verdict"),
    [
        (PEOPLE.query("income >= 55"), {"sensitivity": "audit", "method": "edge"}, "fail"),
        (PEOPLE.query("income >= 55"), {"exclude": "income", "method": "edge"}, "pass"),
        (GAP, {"method": "gap"}, "fail"),
        (GAP, {"method": "gap", "known_boundaries": "age <= 38 or age >= 46"}, "pass"),
        (OLDER, {"columns": ["born"], "method": "edge"}, "fail"),
        (OLDER, {"columns": ["born"], "method": "edge", "known_boundaries": ["born <= '1983-06-01'"]}, "pass"),
    ],
    ids=["audit", "exclude", "gap", "known gap", "date", "known date"],
)
def test_selection_options(frame, options, verdict):
    adapters = (ExpectNoLinearSelectionBias, no_linear_selection_bias)
    assert assert_all_agree(frame, sb.detect_selection_bias, *adapters, options)["verdict"] == verdict


def test_the_observed_value_of_a_gap_is_its_rule():
    batch = frame_batches(gx.get_context(mode="ephemeral")).get_batch({"dataframe": GAP})
    outcome = batch.validate(ExpectNoLinearSelectionBias(method="gap"))
    assert "age &" in ExpectNoLinearSelectionBias._diagnostic_observed_value_renderer(result=outcome)


def test_the_sentence_states_every_limit():
    more = {"versus": "champion", "max_difference": 0, "weight": "amount", "group_by": "region", "segments": "gate"}
    expectation = ExpectDecisionFailureRateBelow(**POLICY, **more, unseen_factor=2)
    expectation.render()
    shown = {name: each["value"] for name, each in expectation.rendered_content[0].value.params.items() if each}
    assert shown.items() >= {"max_difference": "0.0", "weight": "amount", "group_by": "region"}.items()
    assert shown["unseen_factor"] == "2.0"


def test_the_sentence_states_no_threshold_where_there_is_none():
    expectation = ExpectDecisionFailureRateBelow(**POLICY | {"threshold": None}, versus="champion", max_difference=0)
    expectation.render()
    assert expectation.rendered_content[0].value.template.endswith(
        "must exceed that of $versus by less than $max_difference."
    )
