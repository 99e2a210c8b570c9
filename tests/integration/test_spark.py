import os
import runpy

import great_expectations as gx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from engine_checks import WHOLE_CHECKS
from environments import ROOT
from gx_gates import assert_failure_rate_gate
from pipeline_tables import COLUMNS, applicants, cut
from table_contract import MESSY, CollationContract, TableContract, assert_reads_odd_types

import selbias_checks as sb
from selbias_checks.errors import InputError, SourceError
from selbias_checks.tables.base import SegmentRequest
from selbias_checks.tables.filters import AllOf
from selbias_checks.tables.sources import as_table

# PySpark leaves its sockets to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture
def to_spark(spark, tmp_path_factory):
    def convert(rows):
        path = tmp_path_factory.mktemp("rows") / "rows.parquet"
        pq.write_table(rows, path)
        return spark.read.parquet(str(path))

    return convert


class TestSpark(TableContract, CollationContract):
    width = 160

    @pytest.fixture
    def load_caseless(self, to_spark):
        return lambda rows: as_table(to_spark(rows).selectExpr("region collate UTF8_LCASE as region", "x"))

    @pytest.fixture
    def load(self, to_spark):
        return lambda rows: as_table(to_spark(rows).repartition(3))


def test_odd_types(spark):
    values = {
        "wait": "interval '25:00:00.5' hour to second",
        "rate": "0.1f",
        "until": "timestamp_ntz '9999-12-31 23:59:59.999999'",
        "tags": "map('a', 1)",
        "raw": "x'ff'",
    }
    assert_reads_odd_types(
        as_table(spark.range(3).selectExpr(*(f"if(id > 0, {v}, null) {k}" for k, v in values.items())))
    )


@pytest.mark.parametrize("name", ["c0", "x"])
def test_the_callers_cache_is_left_alone(spark, name):
    frame = spark.range(3).toDF(name).cache()
    assert as_table(frame).count([AllOf()]) == [3]
    assert frame.storageLevel.useMemory


def test_segments_are_fitted_on_the_executors(to_spark):
    def where_am_i(segment):
        from pyspark import TaskContext

        return os.getpid(), TaskContext.get() is not None

    places = as_table(to_spark(MESSY)).map_segments(SegmentRequest(("price",), ("team",), 100, 0), where_am_i)
    assert len(places) == 4
    assert all(in_task and pid != os.getpid() for pid, in_task in places)


def test_our_errors_come_back_from_the_executors(to_spark):
    def refuse(segment):
        raise InputError("not this segment")

    with pytest.raises(InputError, match=r"^not this segment$"):
        as_table(to_spark(MESSY)).map_segments(SegmentRequest(("price",), ("team",), 100, 0), refuse)


def test_a_file_that_vanished_is_an_error(spark, tmp_path):
    pq.write_table(MESSY, tmp_path / "rows.parquet")
    table = as_table(spark.read.parquet(str(tmp_path / "rows.parquet")))
    (tmp_path / "rows.parquet").unlink()
    with pytest.raises(SourceError, match=r"rows\.parquet"):
        table.tally(["team"])


def test_a_stream_is_refused(spark):
    with pytest.raises(InputError, match="foreachBatch"):
        as_table(spark.readStream.format("rate").load())


@pytest.mark.parametrize(("rows", "passes"), [(applicants(), True), (cut(applicants()), False)], ids=["clean", "cut"])
def test_the_example(to_spark, rows, passes):
    example = runpy.run_path(str(ROOT / "examples" / "spark_frame.py"))
    frame = to_spark(pa.Table.from_pandas(rows))
    assert example["check_directly"](frame) is passes
    assert example["check_with_gx"](frame) is passes


def test_only_the_cut_group_of_a_sorted_sampled_table_fails(to_spark):
    rows = cut(applicants(12_000), "north").sort_values("income")
    result = sb.detect_selection_bias(to_spark(pa.Table.from_pandas(rows)), COLUMNS, group_by="region", max_rows=2000)
    assert {group.name: group.verdict for group in result.groups} == {"region=north": "fail", "region=south": "pass"}
    assert (result.rows.seen, result.rows.used) == (len(rows), 4000)


def test_gx_gates_the_failure_rate_under_a_row_condition(to_spark):
    rows = applicants(8000)
    source = gx.get_context(mode="ephemeral").data_sources.add_spark("spark", persist=False)
    batches = source.add_dataframe_asset("rows").add_batch_definition_whole_dataframe("all")
    batch = batches.get_batch({"dataframe": to_spark(pa.Table.from_pandas(rows))})
    assert_failure_rate_gate(batch, rows)


@pytest.mark.parametrize("check", WHOLE_CHECKS)
def test_whole_checks_sample_and_count_on_the_executors(to_spark, check):
    check(lambda rows: to_spark(pa.Table.from_pandas(rows, preserve_index=False)))
