"""What the command line costs: the time to a verdict from a cold start, and time and memory on large files."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

SELBIAS = ["-m", "selbias_checks.cli"]
SMALL_ROWS = 4500
ROUNDS = 5

# Written by another process, since a child's peak memory starts from its parent's.
_WRITE = """
import sys, duckdb
path, rows, seed = sys.argv[1:]
normal = "sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random())"
duckdb.sql(f"set threads = 1; set enable_progress_bar = false; select setseed({seed} / 10)")
duckdb.sql(f'''select round(60 + 10 * {normal}, 2) as income, round(30 + 5 * {normal}, 2) as debt,
    round(690 + 50 * {normal})::int as score, round(exp(9 + 0.5 * {normal}), 2) as amount,
    ['north', 'south', 'west'][1 + floor(3 * random())::int] as region from range({rows})''').create_view("loans")
duckdb.sql(f"copy loans to '{path}'")
"""

# What a user would write instead of the command.
_SCRIPT = """
import sys, pandas, selbias_checks as sb
path, *baseline = sys.argv[1:]
table = pandas.read_csv(path) if path.endswith(".csv") else pandas.read_parquet(path)
print(sb.detect_new_selection_bias(table, sb.Baseline.load(*baseline)) if baseline else sb.detect_selection_bias(table))
"""


class Cost(NamedTuple):
    seconds: float
    """Of CPU, which other work on the machine disturbs less than it does the clock."""
    megabytes: float


def report(scale: float = 1.0) -> str:
    """Two Markdown sections. `scale` multiplies the rounds and the rows of the large files."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        earlier = [_write(folder / f"batch{seed}.csv", SMALL_ROWS, seed) for seed in (1, 2, 3)]
        _run(*SELBIAS, "baseline", *earlier, "--out", baseline := str(folder / "baseline"))
        return "\n".join([*_cold_start(folder, baseline, scale), "", *_large_files(folder, baseline, scale), ""])


def _cold_start(folder: Path, baseline: str, scale: float) -> list[str]:
    table = _write(folder / "small.csv", SMALL_ROWS)
    commands = {
        'python -c "import torch"': ["-c", "import torch"],
        "selbias check": [*SELBIAS, "check", table],
        "selbias check --method edge": [*SELBIAS, "check", table, "--method", "edge"],
        "selbias compare --baseline": [*SELBIAS, "compare", table, "--baseline", baseline],
        "selbias check --help": [*SELBIAS, "check", "--help"],
    }
    rounds = [[_run(*command).seconds for command in commands.values()] for _ in range(max(1, round(ROUNDS * scale)))]
    lines = [
        "## From a cold start",
        "",
        f"Each command runs in a new process on {SMALL_ROWS:,} rows of four numbers and a label; the baseline has three such batches.",
        f"The commands take turns, and the figures are medians of {len(rounds)} rounds. Time is CPU time.",
        "",
        "| Command | Seconds | Times `import torch` |",
        "|---|---|---|",
    ]
    for i, command in enumerate(commands):
        seconds, ratio = (statistics.median(row[i] / (row[0] if by else 1) for row in rounds) for by in (False, True))
        lines.append(f"| `{command}` | {seconds:.1f} | {ratio:.2f} |")
    return lines


def _large_files(folder: Path, baseline: str, scale: float) -> list[str]:
    sizes = [round(rows * scale) for rows in (2_000_000, 10_000_000)]
    lines = [
        "## Large files",
        "",
        "The same columns. Memory is the peak resident size of the process, libraries and DuckDB included.",
        "The script reads the larger file whole with pandas, and calls the check's function.",
        "",
        f"| Format | Command | {sizes[0]:,} rows | {sizes[1]:,} rows | The script | Times the script |",
        "|---|---|---|---|---|---|",
    ]
    for suffix, format in {"csv": "CSV", "parquet": "Parquet"}.items():
        paths = [_write(folder / f"{rows}.{suffix}", rows) for rows in sizes]
        lengths = " and ".join(f"{os.path.getsize(path) / 1e6:,.0f}" for path in paths)
        for command, more in {"check": [], "compare": ["--baseline", baseline]}.items():
            small, large = (_run(*SELBIAS, command, path, *more) for path in paths)
            script = _run("-c", _SCRIPT, paths[-1], *more[1:])
            cells = " | ".join(f"{cost.megabytes:.0f} MB, {cost.seconds:.0f} s" for cost in (small, large, script))
            lines.append(f"| {format}, {lengths} MB | `{command}` | {cells} | {large.seconds / script.seconds:.1f} |")
    return lines


def _write(path: Path, rows: int, seed: int = 0) -> str:
    _run("-c", _WRITE, str(path), str(rows), str(seed))
    return str(path)


def _run(*arguments: str) -> Cost:
    """Run Python. A check must come to a pass or a fail."""
    with (
        tempfile.TemporaryFile("w+") as out,
        subprocess.Popen([sys.executable, *arguments], stdout=out, stderr=out) as child,
    ):
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in ((0, 1) if arguments[0] == "-m" else (0,)):
            out.seek(0)
            raise RuntimeError(f"{arguments} exited with {child.returncode}:\n{out.read()}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
