import json
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.dataframe as dd
import numpy as np
import pandera.pandas as pa
import pandera.polars as pa_polars
import polars as pl
import pytest
from pandera.config import ValidationDepth, config_context, set_config
from pandera.errors import SchemaDefinitionError, SchemaError, SchemaErrors, SchemaWarning
from pipeline_tables import COLUMNS, DECISION_LOG, LOOSE, STRICT, applicants, cut

import selbias_checks as sb
from selbias_checks.pandera import collect_results, decision_failure_rate_below, no_linear_selection_bias

CLEAN = applicants(1500)
CUT = cut(CLEAN)
READABLE = r"no_linear_selection_bias: fail: .*boundary .*income.*p-value .*confidence \d"

BACK_ENDS = pytest.mark.parametrize(
    ("api", "convert"), [(pa, lambda frame: frame), (pa_polars, pl.from_pandas)], ids=["pandas", "polars"]
)


def no_bias(columns=COLUMNS, **options):
    return no_linear_selection_bias(columns, method="exp", **options)


@BACK_ENDS
def test_a_clean_table_passes_and_a_cut_one_fails_readably(api, convert):
    schema = api.DataFrameSchema(checks=no_bias())
    with collect_results() as results:
        assert schema.validate(convert(CLEAN)).shape == CLEAN.shape
        with pytest.raises(SchemaError, match=READABLE) as eager:
            schema.validate(convert(CUT))
        with pytest.raises(SchemaErrors, match=READABLE) as lazy:
            schema.validate(convert(CUT), lazy=True)
    assert "Traceback" not in f"{eager.value}{lazy.value}"
    assert dict(lazy.value.error_counts) == {"DATAFRAME_CHECK": 1}
    assert [result.verdict for result in results] == ["pass", "fail", "fail"]
    assert results[1] == sb.detect_selection_bias(CUT, COLUMNS, method="exp")


def test_the_failure_case_is_the_stored_result():
    schema = pa.DataFrameSchema(checks=decision_failure_rate_below(STRICT, **DECISION_LOG))
    with pytest.raises(SchemaErrors, match=r"estimate .*interval .*confidence") as caught:
        schema.validate(CLEAN, lazy=True)
    (case,) = caught.value.failure_cases["failure_case"]
    assert case.startswith('{"verdict": "fail", "reason": "')
    assert json.loads(case) == sb.estimate_failure_rate(CLEAN, threshold=STRICT, **DECISION_LOG).to_dict()


@BACK_ENDS
def test_a_model_takes_both_checks(api, convert):
    class Loans(api.DataFrameModel):
        income: float

        class Config:
            no_linear_selection_bias = {"columns": COLUMNS, "method": "exp"}  # noqa: RUF012
            decision_failure_rate_below = {"threshold": LOOSE, **DECISION_LOG}  # noqa: RUF012

    with collect_results() as results, pytest.raises(SchemaErrors, match=READABLE):
        Loans.validate(convert(CUT), lazy=True)
    assert [result.verdict for result in results] == ["fail", "pass"]


@BACK_ENDS
def test_warn_only_lets_a_verdict_through_but_not_an_error(api, convert):
    with pytest.warns(SchemaWarning, match=READABLE):
        assert len(api.DataFrameSchema(checks=no_bias(raise_warning=True)).validate(convert(CUT))) == len(CUT)
    for warn in (True, False):
        with pytest.raises((SchemaError, SchemaDefinitionError), match="Did you mean 'income'"):
            api.DataFrameSchema(checks=no_bias(["incme"], raise_warning=warn)).validate(convert(CLEAN))


@BACK_ENDS
def test_an_empty_table_passes_only_on_request(api, convert):
    with pytest.raises(SchemaError, match="inconclusive"):
        api.DataFrameSchema(checks=no_bias()).validate(convert(CLEAN[:0]))
    assert len(api.DataFrameSchema(checks=no_bias(on_inconclusive="pass")).validate(convert(CLEAN[:0]))) == 0


@BACK_ENDS
@pytest.mark.parametrize("lazy", [False, True])
def test_a_column_is_the_wrong_place(api, convert, lazy):
    schema = api.DataFrameSchema({"income": api.Column(float, no_bias(raise_warning=True))})
    with pytest.raises(SchemaDefinitionError, match="examines a whole table"):
        schema.validate(convert(CLEAN), lazy=lazy)


@BACK_ENDS
@pytest.mark.parametrize(("by_column", "by_schema"), [(True, False), (False, True), (True, True)])
def test_dropping_invalid_rows_does_not_hide_a_check_on_a_column(api, convert, by_column, by_schema):
    column = api.Column(float, no_bias(), drop_invalid_rows=by_column)
    with pytest.raises(SchemaDefinitionError, match="examines a whole table"):
        api.DataFrameSchema({"income": column}, drop_invalid_rows=by_schema).validate(convert(CUT), lazy=True)


def test_dropping_invalid_rows_does_not_hide_a_check_on_a_series_or_an_index():
    with pytest.raises(SchemaDefinitionError, match="examines a whole table"):
        pa.SeriesSchema(float, no_bias(), drop_invalid_rows=True).validate(CUT["income"], lazy=True)
    with pytest.raises(SchemaDefinitionError, match="examines a whole table"):
        pa.DataFrameSchema(index=pa.Index(int, no_bias(), drop_invalid_rows=True)).validate(CUT, lazy=True)


@pytest.mark.parametrize("drop", [False, True])
def test_a_pandera_that_hides_the_schema_is_refused(monkeypatch, drop):
    monkeypatch.setattr("selbias_checks.pandera.BaseSchema", type("Moved", (), {}))
    schema = pa.DataFrameSchema(checks=no_linear_selection_bias(), drop_invalid_rows=drop)
    with pytest.raises(pa.errors.SchemaDefinitionError, match="cannot find its schema in Pandera"):
        schema.validate(CLEAN, lazy=True)


def test_a_dask_partition_is_not_taken_for_the_table():
    schema = pa.DataFrameSchema(checks=no_bias(on_inconclusive="pass"))
    with pytest.raises(SchemaDefinitionError, match="one Dask partition"):
        schema.validate(dd.from_pandas(CUT, npartitions=100)).compute()
    assert len(dask.delayed(schema.validate)(CLEAN).compute()) == len(CLEAN)


@pytest.fixture
def narwhals_back_end():
    with warnings.catch_warnings(action="ignore"):
        set_config(use_narwhals_backend=True)
    yield
    with warnings.catch_warnings(action="ignore"):
        set_config(use_narwhals_backend=False)


@BACK_ENDS
def test_the_narwhals_back_end(api, convert, narwhals_back_end):
    schema = api.DataFrameSchema(checks=no_bias())
    schema.validate(convert(CLEAN))
    with pytest.raises(SchemaErrors) as caught:
        schema.validate(convert(CUT), lazy=True)
    (case,) = caught.value.failure_cases["failure_case"]
    assert "no_linear_selection_bias" in str(case)
    columns = {"income": api.Column(float, api.Check.gt(56))}
    with pytest.raises(SchemaDefinitionError, match="no_linear_selection_bias: fail"):
        api.DataFrameSchema(columns, checks=no_bias(), drop_invalid_rows=True).validate(convert(CLEAN), lazy=True)
    for dropping in (
        api.DataFrameSchema(checks=no_bias(), drop_invalid_rows=True),
        api.DataFrameSchema({"income": api.Column(float, no_bias(), drop_invalid_rows=True)}),
    ):
        with pytest.raises(SchemaDefinitionError, match="no_linear_selection_bias"):
            dropping.validate(convert(CUT), lazy=True)


def test_a_file_of_rules_is_read_at_each_validation(tmp_path):
    path = tmp_path / "known.txt"
    stored = pa.DataFrameSchema(
        checks=no_linear_selection_bias(COLUMNS, method="edge", known_boundaries=path)
    ).to_yaml()
    assert f"@{path}" in stored
    schema = pa.DataFrameSchema.from_yaml(stored)
    with pytest.raises(SchemaError, match=r"could not run: .*known\.txt"):
        schema.validate(CUT)
    path.write_text("income - 2*debt >= -9.5\n")
    schema.validate(CUT)
    path.write_text("# Nothing is accepted.\n")
    with pytest.raises(SchemaError, match=READABLE):
        schema.validate(CUT)


@BACK_ENDS
@pytest.mark.parametrize("options", [{}, {"columns": ["incme"]}, {"columns": ["incme"], "raise_warning": True}])
def test_dropping_invalid_rows_lets_no_failed_table_through(api, convert, options):
    columns = {"debt": api.Column(float, api.Check.lt(40))}
    schema = api.DataFrameSchema(columns, checks=no_bias(**options), drop_invalid_rows=True)
    with pytest.raises(SchemaErrors if api is pa else SchemaDefinitionError, match="no_linear_selection_bias: "):
        schema.validate(convert(CUT), lazy=True)


@BACK_ENDS
@pytest.mark.parametrize("by_column", [False, True])
def test_the_rows_that_are_left_after_dropping_are_the_ones_checked(api, convert, by_column):
    def schema(low):
        columns = {"income": api.Column(float, api.Check.gt(low), drop_invalid_rows=by_column)}
        check = no_linear_selection_bias(["income"], method="edge")
        return api.DataFrameSchema(columns, checks=check, drop_invalid_rows=not by_column)

    with pytest.raises((SchemaErrors, SchemaDefinitionError), match="income >"):
        schema(56).validate(convert(CLEAN), lazy=True)
    with collect_results() as results:
        returned = schema(35).validate(convert(CLEAN), lazy=True)
    assert [result.rows.seen for result in results] == [len(returned)] != [len(CLEAN)]


def test_finding_the_rows_that_are_left_parses_and_warns_only_once():
    checks = [pa.Check.gt(70), pa.Check.lt(0, raise_warning=True)]
    schema = pa.DataFrameSchema(
        {"income": pa.Column(float, checks, parsers=pa.Parser(lambda income: income * 2))},
        checks=no_linear_selection_bias(["debt"], method="edge"),
        drop_invalid_rows=True,
    )
    with collect_results() as results, pytest.warns(SchemaWarning) as warned:
        returned = schema.validate(CLEAN, lazy=True)
    assert (len(warned), results[0].rows.seen, len(returned)) == (1, *[(CLEAN["income"] > 35).sum()] * 2)


def test_a_lazy_frame_is_checked_at_full_depth():
    schema = pa_polars.DataFrameSchema(checks=no_bias())
    with config_context(validation_depth=ValidationDepth.SCHEMA_AND_DATA), pytest.raises(SchemaError, match=READABLE):
        schema.validate(pl.from_pandas(CUT).lazy())


@pytest.mark.parametrize("form", ["yaml", "json"])
def test_a_schema_survives_storage(form):
    checks = [
        no_bias(
            np.array(COLUMNS), alpha=np.float32(0.25), known_boundaries={"debt <= 99"}, raise_warning=True, name="cuts"
        ),
        decision_failure_rate_below(LOOSE, **DECISION_LOG | {"failure_value": False}),
    ]
    stored = getattr(pa.DataFrameSchema(checks=checks), f"to_{form}")()
    reopened = getattr(pa.DataFrameSchema, f"from_{form}")(stored)
    assert reopened.checks == checks
    assert pickle.loads(pickle.dumps(reopened)).checks == checks


def test_a_bad_option_is_refused_when_the_check_is_made():
    with pytest.raises(sb.InputError, match="Did you mean 'alpha'"):
        pa.Check.no_linear_selection_bias(alpah=0.1)
    with pytest.raises(sb.InputError, match="threshold is required"):
        decision_failure_rate_below(**DECISION_LOG)


def test_each_thread_collects_its_own_results():
    schema = pa.DataFrameSchema(checks=no_bias(on_inconclusive="pass"))

    def rows_seen(size):
        with collect_results() as results:
            schema.validate(CLEAN[:size])
        return [result.rows.seen for result in results]

    with collect_results() as outer, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(rows_seen, range(8))) == [[size] for size in range(8)]
        rows_seen(9)
    assert [result.rows.seen for result in outer] == [9]
