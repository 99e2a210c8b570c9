"""The failure-rate gate on logs as lenders have them, with and without the option that describes each."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import selbias_checks as sb
from benchmarks.failure_rate import simulated
from benchmarks.markdown import repeats, table

ROWS = 6000


def officers(rng: np.random.Generator) -> pd.DataFrame:
    trial = simulated(rng, ROWS)
    return trial.log.assign(would_fail=trial.would_fail, policy=trial.log.score.rank(pct=True) <= 0.6)


def rule(rng: np.random.Generator, holdout: float) -> pd.DataFrame:
    """A rule accepts 60% and the policy 85%. Risk steepens between the two."""
    x0, x1 = rng.normal(size=(2, ROWS))
    chance = np.where(x0 < 0.25, 1.0, holdout)
    would_fail = rng.random(ROWS) < expit(-2 + 0.5 * (x0 + x1) + 3 * np.maximum(x0 - 0.25, 0))
    log = pd.DataFrame({"x0": x0, "x1": x1, "chance": chance, "accepted": rng.random(ROWS) < chance})
    return log.assign(would_fail=would_fail, failed=would_fail, policy=x0 < 1.04)


def open_loans(rng: np.random.Generator) -> pd.DataFrame:
    """Loans are up to 36 months old, and a failure shows within 18."""
    log = officers(rng).assign(months=rng.uniform(0, 36, ROWS))
    return log.assign(failed=log.would_fail & (rng.uniform(0, 18, ROWS) < log.months))


def amounts(rng: np.random.Generator) -> pd.DataFrame:
    log = officers(rng)
    return log.assign(amount=rng.lognormal(0.5 * log.x0, 0.7))


def assess(log: pd.DataFrame, options: dict[str, Any]) -> list[float]:
    result = sb.estimate_failure_rate(
        log,
        decision="accepted",
        outcome="failed",
        failure_value=1,
        features=["x0", "x1"],
        decision_maker="officer" if "officer" in log else None,
        policy="policy",
        engine="laplace",
        **options,
    )
    truth = np.average(log.policy & log.would_fail, weights=log.get("amount"))
    assert result.interval is not None
    low, high = result.interval
    return [low <= truth <= high, *(result.with_threshold(times * truth).passed for times in (0.9, 1.3)), high - low]


def report(scale: float = 1.0) -> str:
    designs: list[tuple[str, Callable[[np.random.Generator], pd.DataFrame], dict[str, Any]]] = [
        ("Far past a rule's cut-off", lambda rng: rule(rng, 0), {}),
        ("Far past a rule's cut-off", lambda rng: rule(rng, 0), {"unseen_factor": 1}),
        ("The same with a 10% holdout", lambda rng: rule(rng, 0.1), {"accept_probability": "chance"}),
        ("Open loans recorded as good", open_loans, {}),
        ("Open loans recorded as good", open_loans, {"outcome_age": "months", "horizon": 18}),
        ("Losses by amount", amounts, {"weight": "amount"}),
    ]
    count, rows = repeats(30, scale), []
    for name, design, options in designs:
        rng = np.random.default_rng(0)
        *shares, width = np.mean([assess(design(rng), options) for _ in range(count)], axis=0)
        given = ", ".join(f"`{option}={value!r}`" for option, value in options.items()) or "none"
        rows.append([name, given, *(f"{share:.0%}" for share in shares), f"{100 * width:.1f}"])
    return f"""## Failure rate: the gate on other kinds of log

{count} simulated logs of {ROWS:,} cases for each row. A wrong pass is one at a threshold 10% below the true rate, and a
useful pass one at 30% above it. The width is that of the 90% interval, in percentage points. Past a cut-off risk
steepens, which no model can see: `unseen_factor=1` shows what trusting the prediction would do.

{table(["Log", "Options", "Interval holds", "Wrong passes", "Useful passes", "Width"], rows)}
"""
