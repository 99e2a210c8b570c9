"""Time and memory of the failure-rate check. Each measurement is a process of its own, which runs this file."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any


def _peak_kilobytes() -> int:
    """On Linux. `getrusage` would start from the parent's peak, which holds the simulated logs."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def measure(path: str) -> None:
    """Print the least CPU time of up to three calls, and how far they raised the process's peak memory."""
    import selbias_checks as sb

    log, options = pickle.loads(Path(path).read_bytes())
    warm_up = options | {"features": options["features"][:2], "engine": "laplace", "link": "probit"}
    sb.estimate_failure_rate(log[:500], **warm_up)  # Imports are not part of the cost.
    before, times = _peak_kilobytes(), []
    while len(times) < 3 and sum(times) < 1:
        start = time.process_time()
        fit = sb.estimate_failure_rate(log, **options).fit
        times.append(time.process_time() - start)
    grown = _peak_kilobytes() - before
    print(json.dumps([min(times), grown / 1000, fit is not None and fit.converged]))


def run(log: Any, options: dict[str, Any], folder: Path) -> list[Any]:
    (folder / "job").write_bytes(pickle.dumps((log, options)))
    # Without CmdStan, Stan runs in the measured process.
    environment = os.environ | {"HOME": str(folder), "CMDSTAN": "", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-P", __file__, str(folder / "job")]
    return json.loads(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)


def report(scale: float = 1.0) -> str:
    import numpy as np

    from benchmarks.failure_rate import simulated
    from benchmarks.markdown import table

    rng = np.random.default_rng(0)
    roles = {"decision": "accepted", "outcome": "failed", "failure_value": 1, "decision_maker": "officer"}
    sizes = [("laplace", 5000, 3), ("laplace", 1_000_000, 3), ("laplace", 100_000, 30), ("stan", 2000, 3)]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for engine, full, features in sizes:
            trial = simulated(rng, count := max(round(full * scale), 300), features)
            options = roles | {"features": trial.features, "risk_score": "score", "acceptance_rate": 0.6}
            default, bell = (
                run(trial.log, options | {"engine": engine, "model": model}, Path(folder))
                for model in ("flexible", "bell")
            )
            figures = f"{default[0]:.2f}", f"{bell[0]:.2f}", f"{default[1]:.0f}"
            rows.append([engine, f"{count:,}", str(features), *figures, "yes" if default[2] and bell[2] else "no"])
    header = ["Engine", "Rows", "Features", "Default (s)", "Bell (s)", "Memory (MB)", "Converged"]
    return f"""## Failure rate: time and memory

CPU time on one thread of one call with a risk score, the whole curve and the self-check included. Memory is how far the
default model raises the process's peak. Stan runs through `stanli`.

{table(header, rows)}
"""


if __name__ == "__main__":
    measure(sys.argv[1])
