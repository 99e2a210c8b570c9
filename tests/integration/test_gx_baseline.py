"""The baseline expectation on batches that stay in their engine."""

import great_expectations as gx
import pytest
from gx_gates import assert_baseline_gate
from pipeline_tables import COLUMNS, applicants

ROWS = applicants()[[*COLUMNS, "region"]]


def test_on_postgres(postgres, postgres_url, tmp_path):
    ROWS.to_sql("loans", postgres, index=False)
    source = gx.get_context(mode="ephemeral").data_sources.add_postgres("database", connection_string=postgres_url)
    try:
        batch = source.add_table_asset("loans", "loans").add_batch_definition_whole_table("all").get_batch()
        assert_baseline_gate(batch, ROWS, tmp_path)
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
