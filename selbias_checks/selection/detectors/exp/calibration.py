"""P-values for the Gaussian EXP statistic, from a table of its simulated null distribution.

The statistic is not chi-square, because the boundary has no direction when nothing was selected. It is affine
invariant, so its distribution depends only on the numbers of rows and columns. `python -m benchmarks.calibrate_exp`
writes the table.
"""

import functools
import json
import math
from importlib.resources import files
from typing import Any

import numpy as np

_LEAST_TAIL_SCALE = 2.0
"""A chi-square's tail falls by a factor of e every 2 units. No thinner tail is trusted."""


def p_value(statistic: float, rows: int, columns: int) -> float:
    """Interpolated between the simulated quantiles, with an exponential tail after the last."""
    table = _null_table()
    cells, survival = np.array(table["cells"]), table["survival"]
    for size, axis in ((columns, table["columns"]), (rows / columns, table["rows_per_column"])):
        shares = [np.interp(math.log(size), np.log(axis), unit) for unit in np.eye(len(axis))]
        cells = np.tensordot(shares, cells, 1)
    *quantiles, tail_scale = cells
    if statistic > quantiles[-1]:
        return survival[-1] * math.exp((quantiles[-1] - statistic) / max(tail_scale, _LEAST_TAIL_SCALE))
    return math.exp(np.interp(statistic, quantiles, np.log(survival), left=0.0))


@functools.cache
def _null_table() -> Any:
    return json.loads(files(__package__).joinpath("null_quantiles.json").read_text(encoding="utf-8"))
