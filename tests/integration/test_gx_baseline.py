"""The expectation against each reference, on batches that stay in their engine."""

import great_expectations as gx
import pytest
from gx_gates import assert_baseline_gate, assert_history_and_upstream_gates
from pipeline_tables import COLUMNS, applicants, deliveries

ROWS = applicants()[[*COLUMNS, "region"]]


def test_on_postgres(postgres, postgres_url, tmp_path):
    ROWS.to_sql("loans", postgres, index=False)
    deliveries().to_sql("log", postgres, index=False)
    deliveries(closed=False).to_sql("raw", postgres, index=False)
    source = gx.get_context(mode="ephemeral").data_sources.add_postgres("database", connection_string=postgres_url)
    try:
        batch = source.add_table_asset("loans", "loans").add_batch_definition_whole_table("all").get_batch()
        assert_baseline_gate(batch, ROWS, tmp_path)
        log = source.add_table_asset("log", "log").add_batch_definition_whole_table("all")
        assert_history_and_upstream_gates(log.get_batch())
    finally:
        source.get_execution_engine().close()
        source.get_engine().dispose()


# PySpark leaves its sockets to the garbage collector.
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_on_spark(spark, tmp_path):
    ROWS.to_parquet(tmp_path / "rows.parquet")
    source = gx.get_context(mode="ephemeral").data_sources.add_spark("spark", persist=False)
    batches = source.add_dataframe_asset("rows").add_batch_definition_whole_dataframe("all")
    batch = batches.get_batch({"dataframe": spark.read.parquet(str(tmp_path / "rows.parquet"))})
    assert_baseline_gate(batch, ROWS, tmp_path)
    spark.createDataFrame(deliveries(closed=False)).createOrReplaceTempView("raw")
    assert_history_and_upstream_gates(batches.get_batch({"dataframe": spark.createDataFrame(deliveries())}))
