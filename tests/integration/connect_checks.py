"""Spark Connect, from a client that has no py4j. test_clients.py starts the server and runs this file."""

import importlib.util
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import SparkSession
from table_contract import MESSY, TableContract

from selbias_checks.errors import SourceError
from selbias_checks.tables.sources import as_table


@pytest.fixture(scope="module")
def spark():
    assert importlib.util.find_spec("py4j") is None
    session = SparkSession.builder.remote(os.environ["SELBIAS_TEST_SPARK_URL"]).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def load(spark, tmp_path_factory):
    def convert(rows: pa.Table):
        path = tmp_path_factory.mktemp("rows") / "rows.parquet"
        pq.write_table(rows, path)
        table = as_table(spark.read.parquet(str(path)))
        table.source = str(path)
        return table

    return convert


# One test for each kind of job. The expressions are those of classic Spark, which runs the whole contract.
@pytest.mark.parametrize(
    "check",
    [
        TableContract.test_every_group_is_reported_even_with_no_usable_row,
        TableContract.test_map_segments_applies_the_fit_to_every_group,
        TableContract.test_count,
        TableContract.test_a_copy_of_a_batch_has_the_same_sample,
        TableContract.test_counts_by_value_and_of_the_whole,
        TableContract.test_sample_rows_keeps_nulls,
        TableContract.test_text_that_is_mostly_numbers_is_read_as_numbers_or_refused,
    ],
)
def test_the_contract(check, load):
    check(TableContract(), load)


def test_a_file_that_vanished_is_an_error(load):
    table = load(MESSY)
    Path(table.source).unlink()
    with pytest.raises(SourceError):
        table.tally(["team"])
