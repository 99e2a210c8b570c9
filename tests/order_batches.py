"""Simulated weekly batches of orders, with every kind of column and ordinary drift."""

import numpy as np
import pandas as pd


def orders(week, rows=2000, seed=0, drift=True):
    rng = np.random.default_rng([seed, week])
    wobble = rng.normal(0, 0.12 * drift, 6)
    regions = np.array([3.0, 2.5, 2, 1.5, 1]) * np.exp(wobble[:5])
    income = np.round(np.exp(rng.normal(10.8 + wobble[5] / 3, 0.4, rows)))
    start = pd.Timestamp("2024-01-01") + pd.Timedelta(weeks=week * drift)
    return pd.DataFrame(
        {
            "order_id": rng.choice(10**9, rows, replace=False),
            "email": [f"user{n}@example.com" for n in rng.choice(10**9, rows, replace=False)],
            "placed": start + pd.to_timedelta(rng.integers(0, 7 * 86_400, rows), "s"),
            "region": rng.choice(["north", "south", "east", "west", "O'Hare"], rows, p=regions / regions.sum()),
            "member": rng.random(rows) < 0.8,
            "tier": rng.integers(1, 8, rows),
            "age": rng.integers(18, 80, rows),
            "income": income,
            "debt": np.round(income * rng.gamma(6, 0.05, rows)),
            "score": np.where(rng.random(rows) < 0.12, np.nan, np.round(rng.normal(700, 50, rows))),
        }
    )


def sales(day, rows=2000):
    """One day of a chain of 40 shops. Its few columns make the search quick."""
    rng = np.random.default_rng([1, day])
    return pd.DataFrame(
        {
            "at": pd.Timestamp("2024-01-01") + pd.to_timedelta(day * 86_400 + rng.integers(0, 86_400, rows), "s"),
            "country": rng.choice(["US", "DE", "FR", "NA"], rows, p=[0.4, 0.25, 0.2, 0.15]),
            "shop": rng.integers(100, 140, rows),
            "amount": rng.lognormal(4, 0.6, rows).round(2),
        }
    )


def overlap(result, table, gone):
    """The Jaccard index of the result's regions and the removed rows."""
    named = np.zeros(len(table), bool)
    for region in result.regions:
        named |= region.contains(table)
    return (named & gone).sum() / (named | gone).sum()
