"""Whole checks on a table that is sampled and counted where it lies. `load` turns a pandas frame into one."""

import datetime

import numpy as np
import pandas as pd

import selbias_checks as sb


def orders(weeks, rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    week = np.repeat(weeks, rows)
    size = len(week)
    return pd.DataFrame(
        {
            "week": [datetime.date(2024, 1, 1) + datetime.timedelta(weeks=int(n)) for n in week],
            "amount": rng.lognormal(3, 1, size).round(2),
            "channel": rng.choice(["web", "shop", "it's phone"], size),
            "gift": rng.random(size) < 0.3,
            "coupon": pd.array(np.where(rng.random(size) < 0.5, rng.integers(1, 50, size), None), "Int64"),
        }
    )


def assert_names_the_lost_rows(load):
    baseline = sb.learn_baseline(load(orders([0, 1, 2])), batch_by="week")
    assert [batch.rows_seen for batch in baseline.batches] == [1500] * 3
    batch = orders([3], rows=4000, seed=1)
    assert sb.detect_new_selection_bias(load(batch), baseline, max_rows=2000).verdict == "pass"

    lost = batch.channel == "it's phone"
    slipped_through = lost & (lost.cumsum() <= 7)
    result = sb.detect_new_selection_bias(load(batch[~lost | slipped_through]), baseline, max_rows=2000)
    assert result.regions[0].contains(batch).tolist() == lost.tolist()
    assert (result.rows.seen, result.rows.used, result.losses[0].rows_found) == ((~lost).sum() + 7, 2000, 7)
