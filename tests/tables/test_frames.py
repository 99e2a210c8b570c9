import subprocess
import sys
import tracemalloc
from datetime import datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pipeline_tables import COLUMNS, DECISION_LOG, applicants, cut
from table_contract import MESSY, TOKEN, TableContract, assert_reads_odd_types, by_key

import selbias_checks as sb
from selbias_checks.tables.filters import AllOf, Compare, IsFinite, IsNull, OneOf, Sum
from selbias_checks.tables.frames.table import FrameTable
from selbias_checks.tables.sources import as_table

FROM_ARROW = {
    "pandas": pa.Table.to_pandas,
    "arrow-backed": lambda rows: rows.to_pandas(types_mapper=pd.ArrowDtype),
    "arrow": lambda rows: rows,
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
}


class TestContract(TableContract):
    width = 40

    @pytest.fixture(params=FROM_ARROW)
    def load(self, request):
        return lambda rows: as_table(FROM_ARROW[request.param](rows))

    def test_odd_types(self, load):
        values = {
            "wait": timedelta(hours=25, seconds=0.5),
            "pickup": time(12, 45),
            "rate": np.float32(0.1),
            "tags": [1, 2],
            "raw": b"\xff",
        }
        assert_reads_odd_types(load(pa.table({name: [value, value, None] for name, value in values.items()})))


@pytest.mark.parametrize("dtype", [object, "category"])
def test_python_objects_are_read_as_a_database_reads_them(dtype):
    values = {"token": UUID(TOKEN), "until": datetime.max, "pickup": time(12, 45), "wait": timedelta(seconds=90_000.5)}
    columns = {name: pd.Series([value, value, None], dtype=object).astype(dtype) for name, value in values.items()}
    assert_reads_odd_types(FrameTable(pd.DataFrame(columns)))


@pytest.mark.parametrize("value", [{"a": 1}, np.zeros(3), (1, 2), {1}, [[1], "a"]])
def test_any_nested_value_is_sampled_and_its_nulls_count(value):
    assert_reads_odd_types(FrameTable(pd.DataFrame({"tags": pd.Series([value, value, None], dtype=object)})))


def test_a_rule_can_name_what_only_pandas_has():
    age = pd.Series([25, 35, 45, 55])
    frame = pd.DataFrame(
        {
            "Unnamed: 0": range(4),
            "band": pd.cut(age, [20, 40, 60]),
            "month": pd.period_range("2024-01", periods=4, freq="M"),
            "day": pd.Categorical(["2024-03-01", "2024-03-02", "2024-03-02", None]),
            "code": age.astype("category"),
            "country": ["NA", "DE", "DE", "de"],
        }
    ).set_index("country")
    kinds = {"band": "text", "month": "date", "day": "date", "code": "number", "country": "text"}
    assert dict(FrameTable(frame).kinds) == kinds
    rules = {"band = '(40, 60]'": [2, 3], "month < '2024-02-01'": [0], "code > 50": [3], "country = 'DE'": [1, 2]}
    assert {rule: sb.parse_region(rule).contains(frame).nonzero()[0].tolist() for rule in rules} == rules


def test_an_unnamed_first_column_that_is_no_row_number_is_data():
    assert list(FrameTable(pd.DataFrame({"Unnamed: 0": ["Ohio", "Utah"]})).kinds) == ["Unnamed: 0"]


def test_a_categorical_of_numbers_holds_labels():
    table = FrameTable(pd.DataFrame({"tier": pd.Categorical([2**60, 2**60 + 1, None] * 5)}))
    assert (table.roles["tier"], table.tally(["tier"])[(2**60 + 1,)]) == ("label", 5)


def test_the_extent_names_a_columns_own_zone():
    times = pd.date_range("2024-03-01", periods=3, tz="Asia/Tokyo")
    for frame in (pd.DataFrame({"at": times}), pl.DataFrame({"at": times}), pd.DataFrame({"at": times.astype(object)})):
        extent = FrameTable(frame).extent("at")
        assert (extent.first, extent.zoned, extent.zone) == (datetime(2024, 2, 29, 15), True, "Asia/Tokyo")


def test_a_large_batch_is_sampled_without_ranking_it(monkeypatch):
    monkeypatch.setattr("selbias_checks.tables.frames.table.MOST_ROWS_RANKED", 5)
    rows = pd.DataFrame({"x": range(100)})
    first, second = (FrameTable(t).sample_by_batch(None, ["x"], [9], [100], 0)[0].x for t in (rows, rows[::-1]))
    assert first.tolist() == (99 - second).tolist()
    TableContract().test_a_batch_is_sampled_alike_whatever_else_is_asked(FrameTable)
    TableContract().test_a_copy_of_a_batch_has_the_same_sample(FrameTable)


def test_a_spelling_is_settled_by_the_whole_frame_and_kept_for_its_parts():
    table = FrameTable(pd.DataFrame({"x": ["0.5"] * 100_000 + ["1,200"]}))
    assert table.numbers("x")[-1] == table.take(np.array([100_000])).numbers("x")[0] == 1200


def test_roles_come_from_all_over_a_frame():
    assert (
        FrameTable(pd.DataFrame({"visits": np.repeat([0, 1, 2], [3000, 3000, 3000])})).roles["visits"] == "measurement"
    )


@pytest.fixture
def whole_numbers():
    return pd.DataFrame(np.random.default_rng(0).integers(-50, 50, (1000, 2)), columns=["a", "b"])


def sample(frame, columns=("a", "b")):
    table = FrameTable(frame)
    return by_key(table, map(table.resolve_number, columns))[()].values


@pytest.mark.parametrize(
    "convert",
    [
        *(lambda f, t=t: f.astype(t) for t in ("float32", "int8", "Int64", "Float64", "int16[pyarrow]", "Sparse[int]")),
        lambda frame: frame.astype(object),
        lambda frame: frame.map(Decimal),
        lambda frame: frame.map(lambda value: Decimal(value) if value % 2 else float(value)),
        lambda frame: frame.map(Decimal).astype(pd.ArrowDtype(pa.decimal128(8, 2))),
        lambda frame: pl.from_pandas(frame).cast(pl.Decimal(8, 2)),
        lambda frame: pl.from_pandas(frame).cast(pl.Int128),
    ],
)
def test_numeric_types_agree(whole_numbers, convert):
    np.testing.assert_array_equal(sample(convert(whole_numbers)), sample(whole_numbers.astype(float)))


@pytest.mark.parametrize(
    "index",
    [
        [7] * 1000,
        pd.date_range("2020", periods=1000),
        pd.MultiIndex.from_product([range(500), [0, 1]], names=["a", "b"]),
    ],
    ids=["repeated", "dates", "multi"],
)
def test_any_index_works_and_is_kept(whole_numbers, index):
    frame = whole_numbers.set_axis(index)
    np.testing.assert_array_equal(sample(frame), sample(whole_numbers))
    pd.testing.assert_frame_equal(FrameTable(frame).sample_rows(["a", "b"], None, 0), frame)


def test_rescaling_a_column_draws_the_same_rows(whole_numbers):
    np.testing.assert_array_equal(
        sample(whole_numbers * [1e-7, 3e9] + [0, 5]), sample(whole_numbers) * [1e-7, 3e9] + [0, 5]
    )


def test_a_sample_of_mixed_rows_does_not_depend_on_their_order():
    frame = applicants(1000)
    columns = ["region", "defaulted", "approved", "officer"]
    first, second = (FrameTable(rows).sample_rows(columns, 100, 0) for rows in (frame, frame[::-1]))
    pd.testing.assert_frame_equal(first.reset_index(drop=True), second.reset_index(drop=True))


def test_the_frame_is_never_changed():
    frame = MESSY.to_pandas()
    before = frame.copy(deep=True)
    table = FrameTable(frame)
    by_key(table, ["x", "price"], ["team"], max_rows=1)
    table.sample_rows(MESSY.column_names, 3, 0)
    table.tally(["level"], AllOf((IsFinite("x"), Compare(Sum({"n": 2.0}), "<", 0))))
    pd.testing.assert_frame_equal(frame, before)


def test_counts_are_the_same_once_the_groups_are_known():
    table = FrameTable(MESSY)
    filters = [
        AllOf((IsFinite("x"), OneOf("team", (team,)) if team else IsNull("team")))
        for team in ("a", "b", None, "nobody")
    ]
    by_key(table, ["x"], ["team"])
    assert table.count(filters) == FrameTable(MESSY).count(filters) == [3, 0, 1, 0]


def test_a_filtered_tally_is_limited_only_by_the_groups_that_remain():
    table = FrameTable(pd.DataFrame({"id": range(5000)}))
    assert table.tally(["id"], Compare(Sum({"id": 1.0}), "<", 2)) == {(0,): 1, (1,): 1}


def test_integer_keys_stay_exact_beside_nulls():
    keys = FrameTable(pl.DataFrame({"id": [2**60, 2**60 + 1, None]})).tally(["id"])
    assert keys == {(2**60,): 1, (2**60 + 1,): 1, (None,): 1}


def test_labels_that_are_not_text_are_known_by_their_text(whole_numbers):
    np.testing.assert_array_equal(sample(whole_numbers.set_axis([0, 1], axis=1), ["0", "1"]), sample(whole_numbers))


def test_a_repeated_name_is_refused_only_when_used():
    frame = pd.DataFrame([[1, 2, 3]], columns=[1, "1", "b"])
    assert sample(frame, ["b"]).tolist() == [[3]]
    with pytest.raises(sb.InputError, match="more than one column named '1'"):
        sample(frame, ["1"])


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pa.table([[1], [2]], names=["a", "a"]), "more than one column"),
        ([[1, 2]], "must be a pandas, Polars, Arrow or Spark data frame; got list"),
        (pd.DataFrame({"a": ["one"]}), "holds text"),
        (pd.DataFrame({"a": [True, None]}), "true/false"),
        (pd.DataFrame({"a": pd.to_datetime(["2020"])}), "dates"),
        (pd.DataFrame({"a": pd.Series([10**400], dtype=object)}), "not a usable number"),
    ],
)
def test_unsuitable_input_is_named(frame, message):
    with pytest.raises(sb.InputError, match=message):
        sample(frame, ["a"])


@pytest.mark.parametrize("kind", FROM_ARROW)
def test_nested_values_cannot_form_groups(kind):
    with pytest.raises(sb.InputError, match="'tags' holds nested values"):
        FrameTable(FROM_ARROW[kind](pa.table({"tags": [[1, 2], [3]]}))).tally(["tags"])


def test_a_lazy_frame_computes_only_the_columns_needed():
    broken = pl.col("text").cast(pl.Int64).alias("broken")
    table = FrameTable(pl.LazyFrame({"^a.*$": [1, 2], "text": ["x", "y"]}).with_columns(broken))
    assert by_key(table, ["^a.*$"], ["text"])[("y",)].values.tolist() == [[2]]
    with pytest.raises(sb.SourceError, match="could not be read"):
        by_key(table, ["broken"])


def test_columns_of_a_lazy_frame_line_up_though_each_run_is_shuffled():
    def shuffled():
        rows = pl.LazyFrame({"a": range(100), "b": range(100)})
        return FrameTable(rows.map_batches(lambda frame: frame.sample(fraction=1, shuffle=True)))

    table = shuffled()
    by_key(table, ["a"])
    values = by_key(table, ["a", "b"])[()].values
    np.testing.assert_array_equal(values[:, 0], values[:, 1])
    table = shuffled()
    np.testing.assert_array_equal(table.numbers("a"), table.numbers("b"))


def test_a_missing_file_behind_a_lazy_frame_is_an_error(tmp_path):
    with pytest.raises(sb.SourceError, match="gone"):
        sb.detect_selection_bias(pl.scan_parquet(tmp_path / "gone.parquet"))


def test_sampling_takes_less_memory_than_the_table():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(500_000, 5)).round(1))
    frame.iloc[::100] = np.nan
    tracemalloc.start()
    try:
        sample(frame, "01234")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < frame.memory_usage().sum()


def test_frames_need_neither_spark_nor_sqlalchemy():
    code = "import sys, pandas, selbias_checks.tables.sources as s; s.as_table(pandas.DataFrame()); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pyspark", "sqlalchemy", "polars"} & set(loaded)


@pytest.mark.parametrize(
    "check",
    [
        lambda rows: sb.detect_selection_bias(rows, COLUMNS, method="edge", group_by="region", max_rows=500),
        lambda rows: sb.estimate_failure_rate(rows, **DECISION_LOG),
    ],
    ids=["selection", "failure-rate"],
)
def test_polars_and_arrow_give_the_result_of_pandas(check):
    frame = cut(applicants(1500))
    expected = check(frame).to_dict()
    for kind in ("arrow", "polars", "lazy"):
        assert check(FROM_ARROW[kind](pa.Table.from_pandas(frame))).to_dict() == expected
