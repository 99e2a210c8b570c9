"""Peak memory of the Python client as a table in Postgres or Spark grows tenfold."""

import importlib.util
import multiprocessing
import resource
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import selbias_checks as sb

# The servers are the ones that the integration tests start.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
from local_postgres import find_postgres, postgres_server
from local_spark import spark_session

COLUMNS = ["a", "b", "c", "d", "e"]
NORMAL = "sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random())"


def report(scale: float = 1.0) -> str:
    """A Markdown section. `scale` multiplies the row counts, which are 250,000 and 2.5M at 1."""
    sizes = [round(rows * scale) for rows in (250_000, 2_500_000)]
    lines = [
        "## Client memory on Postgres and Spark",
        "",
        "Each check runs with its defaults in a new Python process, on a log with five Gaussian columns. Memory is",
        "that process's peak resident size, libraries included. The server runs on the same machine: Postgres with its",
        "default memory settings, and Spark on two cores with its default 1 GB heap for driver and executor together.",
        "",
        f"| Source | Check | Memory, {sizes[0]:,} rows | Memory, {sizes[1]:,} rows | Change |",
        "|---|---|---|---|---|",
    ]
    for source, measure in {"Postgres": _on_postgres, "Spark": _on_spark}.items():
        runs = list(measure(sizes))
        if not runs:
            lines.append(f"| {source} | not measured: it is not installed | | | |")
        for check, small, large in zip(CHECKS, *runs, strict=True) if runs else ():
            cells = f"{small:.0f} MB | {large:.0f} MB | {large / small - 1:+.0%}"
            lines.append(f"| {source} | {check} | {cells} |")
    return "\n".join(lines) + "\n"


def _selection(table: Any) -> Any:
    return sb.detect_selection_bias(table, COLUMNS)


def _failure_rate(table: Any) -> Any:
    log = {"decision": "approved", "outcome": "defaulted", "decision_maker": "officer", "policy": "model_approves"}
    return sb.estimate_failure_rate(table, failure_value=1, features=COLUMNS, threshold=0.3, **log)


def _upstream(table: Any) -> Any:
    return sb.detect_new_selection_bias(table, sb.learn_baseline(table, drift=False))


CHECKS = {"selection bias": _selection, "baseline, learned and compared": _upstream, "failure rate": _failure_rate}


def _log_query(numbers: str) -> str:
    """Valid in both dialects, given a source of row numbers `id`."""
    draws = ", ".join(f"{NORMAL} as {name}" for name in [*COLUMNS, "decision_noise", "outcome_noise"])
    approved = "a + decision_noise < officer / 10.0"
    return f"""
        select {", ".join(COLUMNS)}, officer, {approved} as approved, a + b < 0.5 as model_approves,
            case when {approved} then cast(a + b + outcome_noise > 1 as int) end as defaulted
        from (select mod(id, 20) as officer, {draws} from {numbers}) draws
    """


def _on_postgres(sizes: list[int]) -> Iterator[list[float]]:
    if not (programs := find_postgres()) or not importlib.util.find_spec("psycopg"):
        return
    import sqlalchemy as sa

    with postgres_server(programs) as url:
        for rows in sizes:
            with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
                connection.exec_driver_sql("drop table if exists log; select setseed(0)")
                connection.exec_driver_sql(
                    f"create unlogged table log as {_log_query(f'generate_series(1, {rows}) id')}"
                )
                connection.exec_driver_sql("analyze log")
            yield [_in_new_process(_check_postgres, check, url, rows) for check in CHECKS]


def _on_spark(sizes: list[int]) -> Iterator[list[float]]:
    if not shutil.which("java") or not importlib.util.find_spec("pyspark"):
        return
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            _in_new_process(_write_parquet, f"{folder}/log", rows)
            yield [_in_new_process(_check_spark, check, f"{folder}/log", rows) for check in CHECKS]


def _write_parquet(path: str, rows: int) -> None:
    with spark_session() as spark:
        spark.sql(_log_query(f"range({rows})")).write.parquet(path)


def _check_postgres(check: str, url: str, rows: int) -> float:
    from selbias_checks.tables.database import open_table

    with open_table(url, table="log") as table:
        return _measure(check, table, rows)


def _check_spark(check: str, path: str, rows: int) -> float:
    with spark_session() as spark:
        return _measure(check, spark.read.parquet(path), rows)


def _measure(check: str, table: Any, rows: int) -> float:
    """Peak megabytes."""
    result = CHECKS[check](table)
    if result.rows.seen != rows or result.verdict == "inconclusive":
        raise RuntimeError(f"The {check} check did not judge all {rows:,} rows: {result!r}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return peak / 1e6


def _in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    # A spawned process inherits its parent's peak on Linux. One forked from a small server does not.
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()
