"""The failure-rate gate on logs as lenders have them, sound and flawed, by default and with the option that suits each."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import ExtraTreesRegressor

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


def dated_open_loans(rng: np.random.Generator) -> pd.DataFrame:
    log = open_loans(rng)
    return log.assign(booked=pd.Timestamp("2025-01-01") - pd.to_timedelta(30 * log.months, unit="D"))


def unequal(
    rng: np.random.Generator,
    leniency: tuple[float, float] = (0.4, 0.9),
    skill: tuple[float, float] = (0.5, 0.5),
    routed: float = 0.0,
) -> pd.DataFrame:
    """Leniency and hidden selection run from the first officer to the last. `routed` sends hard cases to the first."""
    x0, x1, luck, whim, queue = rng.normal(size=(5, ROWS))
    officer = pd.qcut(np.sqrt(1 - routed**2) * queue - routed * luck, 20, labels=False)
    risk, rho = 0.5 * x0 + 0.3 * x1, np.linspace(*skill, 20)[officer]
    seen = risk + rho * luck + np.sqrt(1 - rho**2) * whim
    accepted = seen < np.quantile(seen, np.linspace(*leniency, 20))[officer]
    log = pd.DataFrame({"x0": x0, "x1": x1, "officer": officer, "accepted": accepted, "would_fail": risk + luck > 1})
    return log.assign(failed=log.would_fail, policy=risk < np.quantile(risk, 0.75))


def memorised(rng: np.random.Generator) -> pd.DataFrame:
    """The policy is a forest that was fitted on these rows. The truth is its rate on a fresh log."""
    log, fresh = unequal(rng), unequal(rng)
    known = log[log.accepted]
    forest = ExtraTreesRegressor(20, min_samples_leaf=2, random_state=0).fit(known[["x0", "x1"]], known.failed)
    scores, fresh_scores = (pd.Series(forest.predict(each[["x0", "x1"]])) for each in (log, fresh))
    log["policy"] = scores.rank(method="first", pct=True) <= 0.75
    log.attrs["truth"] = (fresh.would_fail & (fresh_scores.rank(method="first", pct=True) <= 0.75)).mean()
    return log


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
    truth = log.attrs.get("truth") or np.average(log.policy & log.would_fail, weights=log.get("amount"))
    assert result.interval is not None
    assert result.estimate is not None
    low, high = result.interval
    passes = (result.with_threshold(times * truth).passed for times in (0.9, 1.3))
    return [low <= truth <= high, *passes, truth, abs(result.estimate - truth), high - low]


def report(scale: float = 1.0) -> str:
    designs: list[tuple[str, Callable[[np.random.Generator], pd.DataFrame], dict[str, Any]]] = [
        ("Sound", unequal, {}),
        ("No hidden selection", lambda rng: unequal(rng, skill=(0, 0)), {}),
        ("No hidden selection", lambda rng: unequal(rng, skill=(0, 0)), {"max_hidden_selection": 0}),
        ("The lenient see twice as much", lambda rng: unequal(rng, skill=(0.3, 0.6)), {}),
        ("Equal leniency, strong hidden selection", lambda rng: unequal(rng, (0.65, 0.65), (0.8, 0.8)), {}),
        ("Hard cases lean to the strict", lambda rng: unequal(rng, routed=0.15), {}),
        ("Hard cases go to the strict", lambda rng: unequal(rng, routed=0.45), {}),
        ("The policy was fitted on these rows", memorised, {}),
        ("Open loans recorded as good, no date", open_loans, {}),
        ("Open loans recorded as good, beside a date", dated_open_loans, {}),
        ("Open loans recorded as good", open_loans, {"outcome_age": "months", "horizon": 18}),
        ("Far past a rule's cut-off", lambda rng: rule(rng, 0), {}),
        ("The same with a 10% holdout", lambda rng: rule(rng, 0.1), {"accept_probability": "chance"}),
        ("Losses by amount", amounts, {"weight": "amount"}),
    ]
    count, rows = repeats(10, scale), []
    for name, design, options in designs:
        rng = np.random.default_rng(0)
        figures = np.mean([assess(design(rng), options) for _ in range(count)], axis=0)
        given = ", ".join(f"`{option}={value!r}`" for option, value in options.items()) or "none"
        shares, points = figures[:3], 100 * figures[3:]
        rows.append([name, given, *(f"{share:.0%}" for share in shares), *(f"{each:.1f}" for each in points)])
    header = ["Log", "Options", "Interval holds", "Wrong passes", "Useful passes", "True rate", "Error", "Width"]
    return f"""## Failure rate: the gate on sound and flawed logs

{count} simulated logs of {ROWS:,} cases for each row, so a share is only good to about 15 points. A wrong pass is one at a
threshold 10% below the true rate, and a useful pass one at 30% above it. The true rate, the mean absolute error and the
width of the 90% interval are in percentage points. Past the cut-off risk steepens, which no model can see.

{table(header, rows)}
"""
