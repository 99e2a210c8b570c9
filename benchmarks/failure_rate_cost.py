"""Time and memory of the failure-rate check. Each measurement is a process of its own, which runs this file."""

import inspect
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

RELEASE = "14cb31f"
"""The commit of version 0.1.0, whose only fast model was the bell-shaped one."""


def _peak_kilobytes() -> int:
    """On Linux. `getrusage` would start from the parent's peak, which holds the simulated logs."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def measure(path: str) -> None:
    """Print the least CPU time of up to seven calls, and how far they raised the process's peak memory."""
    import selbias_checks as sb

    log, options = pickle.loads(Path(path).read_bytes())
    if "model" not in inspect.signature(sb.estimate_failure_rate).parameters:
        del options["model"]
    warm_up = options | {"features": options["features"][:2], "engine": "laplace", "link": "probit"}
    sb.estimate_failure_rate(log[:500], **warm_up)  # Imports are not part of the cost.
    before, times = _peak_kilobytes(), []
    while len(times) < 7 and sum(times) < 4:
        start = time.process_time()
        fit = sb.estimate_failure_rate(log, **options).fit
        times.append(time.process_time() - start)
    grown = _peak_kilobytes() - before
    print(json.dumps([min(times), grown / 1000, fit is not None and fit.converged]))


def run(log: Any, options: dict[str, Any], folder: Path, code: Path | None = None) -> list[Any]:
    (folder / "job").write_bytes(pickle.dumps((log, options)))
    # Without CmdStan, Stan runs in the measured process.
    environment = os.environ | {"HOME": str(folder), "CMDSTAN": "", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    environment |= {"PYTHONPATH": str(code)} if code else {}
    command = [sys.executable, "-P", __file__, str(folder / "job")]
    return json.loads(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)


def report(scale: float = 1.0) -> str:
    import numpy as np
    import pandas as pd

    from benchmarks.failure_rate import simulated
    from benchmarks.markdown import table

    rng = np.random.default_rng(0)
    roles = {"decision": "accepted", "outcome": "failed", "failure_value": 1, "decision_maker": "officer"}
    sizes = [("laplace", *size, 0) for size in ((5000, 3), (100_000, 3), (1_000_000, 3), (100_000, 30))]
    sizes += [("laplace", 20_000, 2, 19), ("stan", 500, 3, 0), ("stan", 5000, 3, 0)]
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.run(["git", "archive", RELEASE, "selbias_checks"], capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", name], input=archive.stdout, check=True)
        for engine, full, numbers, categories in sizes:
            trial = simulated(rng, count := max(round(full * scale), 300), numbers)
            levels = {f"c{i}": pd.Categorical(rng.integers(50, size=count)) for i in range(categories)}
            log = trial.log.assign(**levels)
            options = roles | {"features": [*trial.features, *levels], "risk_score": "score", "acceptance_rate": 0.6}
            default, bell = (run(log, options | {"engine": engine, "model": m}, folder) for m in ("flexible", "bell"))
            comparable = engine == "laplace" and not categories
            ratio = (
                f"{bell[0] / run(log, options | {'engine': engine, 'model': ''}, folder, folder)[0]:.2f}"
                if comparable
                else ""
            )
            features = f"{numbers}" + f", and {categories} of 50 levels" * bool(categories)
            figures = f"{default[0]:.2f}", f"{bell[0]:.2f}", ratio, f"{default[1]:.0f}"
            rows.append([engine, f"{count:,}", features, *figures, "yes" if default[2] and bell[2] else "no"])
    header = ["Engine", "Rows", "Features", "Default (s)", "Bell (s)", "Bell / 0.1.0", "Memory (MB)", "Converged"]
    return f"""## Failure rate: time and memory

CPU time on one thread of one call with a risk score, the whole curve included. "Bell / 0.1.0" divides the time of
`model="bell"` by that of version 0.1.0 in the same run. Memory is how far the default model raises the process's peak.
Stan runs through `stanli`.

{table(header, rows)}
"""


if __name__ == "__main__":
    measure(sys.argv[1])
