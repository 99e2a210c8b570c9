"""Run by benchmarks/baseline.py in Evidently's own environment: the share of drifted columns in each pair of files."""

import json
import os
import sys
import warnings

os.environ["DO_NOT_TRACK"] = "1"
warnings.simplefilter("ignore")


def drifted_share(stem: str) -> float:
    import pandas as pd
    from evidently import DataDefinition, Dataset, Report
    from evidently.metrics import DriftedColumnsCount

    reference, current = (pd.read_csv(f"{stem}-{side}.csv") for side in ("reference", "current"))
    # Evidently refuses a blank column. Identifiers and free text are left out, as its user would.
    filled = [name for name in reference if reference[name].notna().any() and current[name].notna().any()]
    numbers = [name for name in filled if reference[name].dtype.kind in "iuf" and current[name].dtype.kind in "iuf"]
    labels = [name for name in filled if name not in numbers and reference[name].nunique() <= 250]
    if not numbers + labels:
        return 0.0
    roles = DataDefinition(numerical_columns=numbers, categorical_columns=labels)
    current, reference = (Dataset.from_pandas(frame[numbers + labels], roles) for frame in (current, reference))
    # This is the preset's own summary, without the plot that the preset adds for each column.
    return Report([DriftedColumnsCount()]).run(current, reference).dict()["metrics"][0]["value"]["share"]


if __name__ == "__main__":
    folder, count = sys.argv[1], int(sys.argv[2])
    print(json.dumps([drifted_share(f"{folder}/{n}") for n in range(count)]))
