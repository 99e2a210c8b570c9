"""Simulated lending logs in which the hidden outcomes, and so the true failure rates, are known."""

import numpy as np
import pandas as pd

import selbias_checks as sb
from selbias_checks.tables.frames.table import FrameTable

ROLES = {
    "decision": "approved",
    "outcome": "default",
    "failure_value": 1,
    "features": ["debt"],
    "decision_maker": "officer",
    "policy": "policy",
    "engine": "laplace",
}


def lending_log(rows=3000, officers=12, rho=0.6, leniency=1.2, seed=0):
    """Drawn from the probit model. Officers' intercepts run evenly from `-leniency` to `leniency`."""
    rng = np.random.default_rng(seed)
    debt, hunch, luck = rng.normal(size=(3, rows))
    officer = rng.integers(officers, size=rows)
    intercepts = np.linspace(-leniency, leniency, officers) if officers > 1 else np.zeros(1)
    approved = intercepts[officer] - 0.8 * debt - hunch > 0
    would_default = -0.5 + 0.6 * debt + rho * hunch + np.sqrt(1 - rho**2) * luck > 0
    return pd.DataFrame(
        {
            "debt": debt,
            "officer": officer,
            "region": rng.choice(["north", "south", "west"], rows),
            "approved": approved,
            "default": np.where(approved, would_default, np.nan),
            "policy": debt < 0.6,
            "would_default": would_default,
        }
    )


def rule_log(rows=8000, holdout=0.0, seed=0):
    """A fixed rule accepts those with debt below 0.5, and the others by lot. Risk steepens beyond its cut-off."""
    rng = np.random.default_rng(seed)
    debt, luck = rng.normal(size=(2, rows))
    chance = np.where(debt < 0.5, 1.0, holdout)
    log = pd.DataFrame({"debt": debt, "chance": chance, "officer": "rule", "approved": rng.random(rows) < chance})
    log["would_default"] = -1.2 + 0.4 * debt + 1.2 * np.maximum(debt - 0.5, 0) + luck > 0
    return log.assign(default=log.would_default.where(log.approved).astype(float), policy=debt < 1.3)


def shaped_log(hidden, rows=5000, risk=lambda debt, income: debt, seed=0):
    """Logistic outcomes, and a hidden factor that `hidden(rng, rows)` draws. Officers accept from 15% to 85%."""
    rng = np.random.default_rng(seed)
    debt, income = rng.normal(size=(2, rows))
    index, officer = risk(debt, income) + hidden(rng, rows), rng.integers(15, size=rows)
    seen = index + rng.normal(0, 0.5, rows)
    log = pd.DataFrame({"debt": debt, "income": income, "officer": officer, "policy": debt < 0.6})
    log["approved"] = seen < np.quantile(seen, np.linspace(0.15, 0.85, 15))[officer]
    log["would_default"] = index + rng.logistic(size=rows) > 1
    return log.assign(default=log.would_default.where(log.approved).astype(float))


def full_log(rows=3000, seed=0):
    """A lending log with a column for every option in `EVERY_OPTION`."""
    log, rng = lending_log(rows, seed=seed), np.random.default_rng([seed, 1])
    return log.assign(
        months=rng.integers(48, size=rows),
        amount=np.exp(0.3 * log.debt + rng.normal(9, 0.5, rows)).round(),
        champion=log.debt + rng.normal(size=rows) < 0.8,
    )


EVERY_OPTION = {
    "strata": "region",
    "outcome_age": "months",
    "horizon": 12,
    "weight": "amount",
    "versus": "champion",
    "max_difference": 0.0,
    "group_by": "region",
    "segments": "gate",
    "unseen_factor": 3.0,
}
"""But for `accept_probability`, which suits `rule_log`."""


class Remote(FrameTable):
    """Stands for a database, and refuses to hand over all its rows."""

    in_memory = False

    def sample_rows(self, columns, max_rows, seed):
        assert max_rows is not None
        assert max_rows <= 2000
        return super().sample_rows(columns, max_rows, seed)


def covers(ends, truth):
    return ends[0] <= truth <= ends[1]


def true_rate(log):
    return (log.policy & log.would_default).mean()


def estimate(log, **options):
    """By the bell-shaped model unless another is named, since it takes a third of the time."""
    return sb.estimate_failure_rate(log, **{**ROLES, "model": "bell", **options})


def estimate_scored(log, acceptance_rate=0.7, **options):
    return estimate(log, **{"policy": None, "risk_score": "debt", "acceptance_rate": acceptance_rate, **options})
