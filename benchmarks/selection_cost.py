"""Time and memory of the selection-bias check."""

import functools
import tempfile
import time
import timeit
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import selbias_checks as sb
from benchmarks.markdown import table
from benchmarks.simulated import draw
from selbias_checks.selection.options import DETECTORS


def seconds(job: Callable[[], object]) -> float:
    return min(timeit.repeat(job, timer=time.process_time, number=1, repeat=2))


def megabytes(job: Callable[[], object]) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def report(scale: float = 1.0) -> str:
    rng, million = np.random.default_rng(0), round(1_000_000 * scale)
    with tempfile.TemporaryDirectory() as folder:
        draw("Gaussian", million, rng, 5).to_csv(Path(folder, "rows.csv"), index=False)
        unit = seconds(lambda: pd.read_csv(Path(folder, "rows.csv")))
    sizes = [("auto", rows, 5) for rows in (1000, 10_000, million, 10 * million)]
    sizes += [("auto", 10_000, 50), ("auto", 5000, 500), *((method, 10_000, 5) for method in DETECTORS)]
    lines = []
    for method, rows, columns in sizes:
        frame = draw("Gaussian", 2 * rows, rng, columns).query("x0 + x1 > -0.5").head(rows)
        job = functools.partial(sb.detect_selection_bias, frame, method=method)
        verdict, took = job().verdict, seconds(job)
        figures = f"{took:.2f}", f"{took / unit:.1f}", f"{megabytes(job):.0f}"
        lines.append([f"`{method}`", f"{rows:,}", str(columns), verdict, *figures])
    return f"""## Time and memory

Processor time on one thread, the better of two calls, on a Gaussian frame with a hard cut, also as a multiple of the {unit:.2f} s that `pandas.read_csv`
takes for {million:,} rows of 5 columns. Memory is the peak beyond the frame, by `tracemalloc`, which sees NumPy's arrays
but not PyTorch's; those hold only the sample.

{table(["Method", "Rows", "Columns", "Verdict", "Seconds", "Times `read_csv`", "Memory (MB)"], lines)}
"""
