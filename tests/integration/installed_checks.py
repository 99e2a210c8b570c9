"""Run by test_install.py in a new environment: the checks, through the adapter named on the command line."""

import importlib.util
import sys
from pathlib import Path

import pandas as pd

import selbias_checks as sb

adapter = sys.argv[1]
clean, cut = pd.read_parquet("clean.parquet"), pd.read_parquet("cut.parquet")
columns = ["income", "debt"]
log = {"decision": "approved", "outcome": "defaulted", "failure_value": 1, "features": columns}
log |= {"decision_maker": "officer", "policy": "model_approves", "threshold": 0.45}
# Stan is slow, and no adapter changes how it is found.
log["engine"] = "stan" if adapter == "core" else "laplace"

assert Path(sb.__file__).is_relative_to(sys.prefix), sb.__file__
for extra, module in {"gx": "great_expectations", "pandera": "pandera"}.items():
    assert (importlib.util.find_spec(module) is not None) == (extra == adapter), module

sb.learn_baseline(clean, columns, drift=False).save("clean.selbias")

if adapter == "gx":
    import great_expectations as gx
    from selbias_expectations import (
        ExpectDecisionFailureRateBelow,
        ExpectNoLinearSelectionBias,
        ExpectNoNewSelectionBias,
    )

    asset = gx.get_context(mode="ephemeral").data_sources.add_pandas("frames").add_dataframe_asset("frame")
    batches = asset.add_batch_definition_whole_dataframe("all")
    selection, policy = ExpectNoLinearSelectionBias(column_list=columns), ExpectDecisionFailureRateBelow(**log)
    comparison = ExpectNoNewSelectionBias(baseline="clean.selbias")
    results = [
        batches.get_batch({"dataframe": rows}).validate(expectation).result["details"]
        for rows, expectation in [(clean, selection), (cut, selection), (clean.head(600), policy), (clean, comparison)]
    ]
elif adapter == "pandera":
    import pandera.pandas as pa

    from selbias_checks.pandera import (
        collect_results,
        decision_failure_rate_below,
        no_linear_selection_bias,
        no_new_selection_bias,
    )

    selection = pa.DataFrameSchema(checks=no_linear_selection_bias(columns=columns))
    with collect_results() as collected:
        selection.validate(clean)
        try:
            selection.validate(cut)
        except pa.errors.SchemaError:
            pa.DataFrameSchema(checks=decision_failure_rate_below(**log)).validate(clean.head(600))
        pa.DataFrameSchema(checks=no_new_selection_bias("clean.selbias")).validate(clean)
    results = [result.to_dict() for result in collected]
else:
    found = [sb.detect_selection_bias(rows, columns) for rows in (clean, cut)]
    found.append(sb.estimate_failure_rate(clean.head(600), **log))
    found.append(sb.detect_new_selection_bias(clean, "clean.selbias"))
    assert all("<html" in result.to_html() for result in found)
    results = [result.to_dict() for result in found]

verdicts = [result["verdict"] for result in results]
assert verdicts == ["pass", "fail", "pass", "pass"], [result["reason"] for result in results]
if adapter == "core":
    assert (results[2]["fit"]["engine"], results[2]["fit"]["runtime"]) == ("stan", "stanli"), results[2]["fit"]
