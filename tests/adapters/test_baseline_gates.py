"""The baseline check in Great Expectations and Pandera."""

import contextlib
import html
import json
import sqlite3

import great_expectations as gx
import pandera.pandas as pa
import pandera.polars as pa_polars
import polars as pl
import pytest
from gx_gates import assert_baseline_gate
from gx_projects import checkpoint, frame_batches
from pandera.errors import SchemaError, SchemaErrors, SchemaWarning
from pipeline_tables import COLUMNS, applicants
from selbias_expectations import ExpectNoNewSelectionBias

import selbias_checks as sb
from selbias_checks.pandera import collect_results, no_new_selection_bias

MARKUP = "<h1>$south</h1>"
RULE = f"region = '{MARKUP}'"


def batch_of(seed):
    frame = applicants(1500, seed)[[*COLUMNS, "region"]]
    return frame.assign(region=frame["region"].mask(frame.index % 3 == 0, MARKUP))


WHOLE = batch_of(0)
CUT = WHOLE[WHOLE["region"] != MARKUP]


@pytest.fixture
def path(tmp_path):
    sb.learn_baseline([batch_of(seed) for seed in (1, 2, 3)]).save(tmp_path / "loans.selbias")
    return tmp_path / "loans.selbias"


def gx_batch(frame):
    return frame_batches(gx.get_context(mode="ephemeral")).get_batch({"dataframe": frame})


def test_gx_gives_the_core_result(path):
    expectation = ExpectNoNewSelectionBias(baseline=path)
    passed, failed = gx_batch(WHOLE).validate(expectation), gx_batch(CUT).validate(expectation)
    core = sb.detect_new_selection_bias(CUT, path)
    assert (passed.success, passed.result["observed_value"], failed.success) == (True, 0, False)
    assert failed.result == {"observed_value": core.lost_fraction, "details": core.to_dict()}
    assert failed.expectation_config.type == "expect_no_new_selection_bias"
    assert gx_batch(CUT).validate(ExpectNoNewSelectionBias(baseline=path, known_regions=core.regions)).success


def test_a_batch_too_small_to_judge_has_no_observed_value(path):
    outcome = gx_batch(WHOLE[:5]).validate(ExpectNoNewSelectionBias(baseline=path, volume=False))
    assert (outcome.success, outcome.result["observed_value"]) == (False, None)


def test_a_stored_suite_reads_its_files_at_each_validation(path, tmp_path):
    known, batch = tmp_path / "known.txt", gx_batch(CUT)
    expectation = ExpectNoNewSelectionBias(baseline={"$PARAMETER": "baseline"}, known_regions=known)
    suite = gx.ExpectationSuite(**json.loads(json.dumps(gx.ExpectationSuite("loans", [expectation]).to_json_dict())))

    def succeeds():
        return batch.validate(suite, expectation_parameters={"baseline": str(path)}).success

    known.write_text(RULE)
    assert succeeds()
    known.write_text("")
    assert not succeeds()
    sb.learn_baseline([CUT] * 3).save(path)
    assert succeeds()


def test_two_baselines_are_two_checks():
    suite = gx.ExpectationSuite("loans")
    for name in ("history.selbias", "upstream.selbias"):
        suite.add_expectation_configuration(ExpectNoNewSelectionBias(baseline=name).configuration)
    assert len(suite.expectations) == 2


@pytest.mark.parametrize("spoil", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:900])])
def test_a_missing_or_damaged_baseline_never_passes(path, spoil):
    spoil(path)
    outcome = gx_batch(WHOLE).validate(ExpectNoNewSelectionBias(baseline=path, on_inconclusive="pass"))
    assert outcome.success is False
    assert path.name in outcome.exception_info["exception_message"]
    with pytest.raises(SchemaError, match=path.name):
        pa.DataFrameSchema(checks=no_new_selection_bias(path, on_inconclusive="pass", raise_warning=True)).validate(
            WHOLE
        )


@pytest.mark.parametrize("make", [ExpectNoNewSelectionBias, no_new_selection_bias])
def test_the_baseline_must_be_a_path(make):
    with pytest.raises(ValueError, match="baseline"):
        make()
    with pytest.raises(ValueError, match="must be a path"):
        make(baseline=sb.learn_baseline([WHOLE]))


def test_data_docs_show_the_rule_as_text_with_the_report(path, tmp_path):
    context = gx.get_context(mode="file", project_root_dir=tmp_path)
    outcome = checkpoint(context, [ExpectNoNewSelectionBias(baseline=path)]).run({"dataframe": CUT})
    assert len(outcome.describe()) < 15_000
    assert RULE in outcome.describe()
    page = next(tmp_path.glob("gx/uncommitted/data_docs/local_site/validations/**/*.html")).read_text(encoding="utf-8")
    assert f"FAIL<br>missing: {html.escape(RULE)}" in page
    assert "data:image/png" in page
    assert MARKUP not in page


def test_gx_on_sql(tmp_path):
    rows = applicants()
    with contextlib.closing(sqlite3.connect(tmp_path / "db")) as database:
        rows.to_sql("loans", database, index=False)
    source = gx.get_context(mode="ephemeral").data_sources.add_sqlite(
        "db", connection_string=f"sqlite:///{tmp_path}/db"
    )
    batch = source.add_table_asset("loans", "loans").add_batch_definition_whole_table("all").get_batch()
    assert_baseline_gate(batch, rows, tmp_path)


@pytest.mark.parametrize(("api", "convert"), [(pa, lambda frame: frame), (pa_polars, pl.from_pandas)])
def test_a_pandera_schema_and_model(path, api, convert):
    class Loans(api.DataFrameModel):
        income: float

        class Config:
            no_new_selection_bias = {"baseline": path}  # noqa: RUF012

    for schema in (Loans, api.DataFrameSchema(checks=no_new_selection_bias(path))):
        with collect_results() as results:
            schema.validate(convert(WHOLE))
            with pytest.raises(SchemaError, match=r"no_new_selection_bias: fail: This batch .* Rows with region = "):
                schema.validate(convert(CUT))
        assert [list(map(str, result.regions)) for result in results] == [[], [RULE]]
    with pytest.warns(SchemaWarning, match="region = "):
        api.DataFrameSchema(checks=no_new_selection_bias(path, raise_warning=True)).validate(convert(CUT))


@pytest.mark.parametrize("form", ["yaml", "json"])
def test_a_pandera_schema_survives_storage(path, form):
    checks = [no_new_selection_bias(path), no_new_selection_bias(path, known_regions=[RULE], exclude={"debt"})]
    stored = getattr(pa.DataFrameSchema(checks=checks), f"to_{form}")()
    reopened = getattr(pa.DataFrameSchema, f"from_{form}")(stored)
    assert reopened.checks == checks
    with pytest.raises(SchemaErrors) as caught:
        reopened.validate(CUT, lazy=True)
    (case,) = caught.value.failure_cases["failure_case"]
    assert json.loads(case) == sb.detect_new_selection_bias(CUT, path).to_dict()
