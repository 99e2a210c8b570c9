"""Clear-cut tables for the tests of each back end and pipeline."""

import numpy as np
import pandas as pd

COLUMNS = ["income", "debt"]

DECISION_LOG = {
    "decision": "approved",
    "outcome": "defaulted",
    "failure_value": 1,
    "features": ["income", "debt"],
    "decision_maker": "officer",
    "policy": "model_approves",
    "engine": "laplace",
    "model": "bell",
}
"""The policy's true failure rate is near 0.15, so it clears `LOOSE` and misses `STRICT`. The fit is the quickest."""
LOOSE, STRICT = 0.45, 0.02


def applicants(rows=4000, seed=0):
    """A Gaussian population, with officers of differing leniency who see outcomes only where they approve."""
    rng = np.random.default_rng(seed)
    income, debt, hidden = rng.normal(size=(3, rows))
    officer = rng.integers(0, 8, rows)
    risk = 0.6 * debt - 0.6 * income
    approved = risk + 0.5 * hidden + rng.normal(size=rows) < np.linspace(-0.5, 2.0, 8)[officer]
    defaulted = risk + 0.5 * hidden + rng.normal(size=rows) > 0.7
    return pd.DataFrame(
        {
            "income": 60 + 10 * income,
            "debt": 30 + 5 * debt,
            "region": rng.choice(["north", "south"], rows),
            "officer": officer,
            "approved": approved,
            "defaulted": np.where(approved, defaulted, np.nan),
            "model_approves": risk < 0.5,
        }
    )


def cut(frame, region=None):
    """Without the quarter of the rows, in one region or all, that have the lowest `income - 2 * debt`."""
    kept = frame["income"] - 2 * frame["debt"] >= -9.5
    return frame[kept if region is None else kept | (frame["region"] != region)].reset_index(drop=True)


HISTORY = {"batch_by": "at", "every": "day"}
LAST_DAY, DAY_BEFORE, CLOSED = "2025-03-10", "2025-03-09", "depot = 'east'"


def deliveries(closed=True):
    """Ten days of 240 deliveries from three depots. If `closed`, the last day has none from the east."""
    rng, rows = np.random.default_rng(0), 2400
    frame = pd.DataFrame(
        {
            "id": np.arange(rows),
            "at": pd.date_range("2025-03-01", periods=rows, freq="6min"),
            "depot": rng.choice(["east", "north", "west"], rows),
            "weight": rng.gamma(4, 2, rows).round(1),
        }
    )
    return frame[~(closed & (frame["at"] >= LAST_DAY) & (frame["depot"] == "east"))].reset_index(drop=True)
