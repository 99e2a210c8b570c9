"""Both checks on the table `applicants` of the database at SELBIAS_URL, from Python and from Great Expectations."""

import os
import sys

import great_expectations as gx
from selbias_expectations import ExpectDecisionFailureRateBelow, ExpectNoLinearSelectionBias

import selbias_checks as sb

url = os.environ["SELBIAS_URL"]

with sb.open_table(url, table="applicants") as table:
    result = sb.detect_selection_bias(table, ["income", "debt"])
print(result.verdict, result.reason)

context = gx.get_context(mode="ephemeral")
source = context.data_sources.add_sql("warehouse", connection_string=url)
asset = source.add_table_asset("applicants", table_name="applicants")
batch = asset.add_batch_definition_whole_table("all").get_batch()

suite = gx.ExpectationSuite("applicants")
suite.add_expectation(ExpectNoLinearSelectionBias(column_list=["income", "debt"]))
suite.add_expectation(
    ExpectDecisionFailureRateBelow(
        threshold=0.3,
        decision="approved",
        outcome="defaulted",
        failure_value=1,
        features=["income", "debt"],
        decision_maker="officer",
        policy="model_approves",
    )
)
sys.exit(0 if batch.validate(suite).success else 1)
