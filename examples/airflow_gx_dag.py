"""An Airflow 3 DAG that runs an expectation through the Great Expectations provider. Copy it to your DAGs folder."""

import os
from typing import Any

from airflow.sdk import dag
from great_expectations_provider.operators.validate_batch import GXValidateBatchOperator


def applicants(context: Any) -> Any:
    source = context.data_sources.add_pandas("files")
    asset = source.add_parquet_asset("applicants", os.environ["APPLICANTS_PATH"])
    return asset.add_batch_definition_whole_dataframe("all")


def no_selection_bias(context: Any) -> Any:
    from selbias_expectations import ExpectNoLinearSelectionBias

    return ExpectNoLinearSelectionBias(column_list=["income", "debt"])


@dag(schedule=None)
def validate_applicants() -> None:
    GXValidateBatchOperator(
        task_id="check_selection", configure_batch_definition=applicants, configure_expectations=no_selection_bias
    )


validate_applicants()
