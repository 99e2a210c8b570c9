"""Simulate the null distribution of the Gaussian EXP statistic and write the table that the package ships.

python -m benchmarks.calibrate_exp
"""

import functools
import json
from pathlib import Path

import numpy as np

from selbias_checks.selection.detectors import exp
from selbias_checks.selection.detectors.exp.gaussian import fit_gaussian

COLUMNS = (1, 2, 3, 5, 10, 20, 50)
ROWS_PER_COLUMN = (10, 30, 100, 300, 3000)
SURVIVAL = (0.95, 0.75, 0.5, 0.25, 0.1)
MOST_ROWS = 10_000


@functools.cache
def cell(rows: int, columns: int) -> list[float]:
    """Quantiles at `SURVIVAL`, then the mean excess over the last of them."""
    rng = np.random.default_rng([rows, columns])
    repeats = 2000 if columns <= 3 else 1000 if columns <= 10 else 300
    statistics = np.array([fit_gaussian(rng.normal(size=(rows, columns)), rng).statistic for _ in range(repeats)])
    quantiles = np.quantile(statistics, 1 - np.array(SURVIVAL))
    excess = np.mean(statistics[statistics > quantiles[-1]] - quantiles[-1])
    values = np.round([*quantiles, excess], 2).tolist()
    print(f"{rows} x {columns}: {values}", flush=True)
    return values


def main() -> None:
    cells = [[cell(min(ratio * columns, MOST_ROWS), columns) for ratio in ROWS_PER_COLUMN] for columns in COLUMNS]
    table = {"columns": COLUMNS, "rows_per_column": ROWS_PER_COLUMN, "survival": SURVIVAL, "cells": cells}
    Path(exp.__file__).with_name("null_quantiles.json").write_text(json.dumps(table) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
