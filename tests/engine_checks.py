"""Whole checks on a table that is sampled and counted where it lies. `load` turns a pandas frame into one."""

import datetime

import numpy as np
import pandas as pd
import pytest
from decision_logs import EVERY_OPTION, estimate, full_log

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


def assert_judges_the_newest_batch_by_its_own_history(load):
    rows = orders(range(6), rows=400)
    lost = (rows.channel == "shop") & (rows.week == rows.week.max())
    result = sb.detect_new_selection_bias(load(rows[~lost]), batch_by="week", every="week")
    assert [str(region) for region in result.regions] == ["channel = 'shop'"]


def assert_finds_cuts_on_dates_and_on_numbers_in_text(load):
    rng = np.random.default_rng(0)
    days, income = rng.normal(0, 90, 6000).round(), rng.normal(60, 10, 6000).round(2)
    rows = pd.DataFrame(
        {
            "signup": [datetime.date(2024, 3, 1) + datetime.timedelta(int(n)) for n in days],
            "income": ["n/a", *map(str, income[1:])],
            "sparse": np.where(rng.random(6000) < 0.7, rng.normal(size=6000), np.nan),
        }
    )
    by_date = sb.detect_selection_bias(load(rows[days >= 0]), ["signup"], max_rows=2000)
    assert (by_date.verdict, str(by_date.boundary)) == ("fail", "signup >= '2024-03-01'")
    table = load(rows[(income >= 55) | (rows.index == 0)])
    by_income = sb.detect_selection_bias(table, max_rows=2000)
    assert (by_income.verdict, by_income.affected_columns) == ("fail", ("income",))
    assert sb.detect_selection_bias(table, exclude=["income"], max_rows=2000).verdict == "pass"


def assert_counts_the_whole_log_under_every_option(load):
    log, options = full_log(6000), EVERY_OPTION | {"model": "bell", "threshold": 0.5}
    sampled, whole = estimate(load(log), max_rows=3000, **options), estimate(log, **options)
    assert (sampled.rows.seen, sampled.rows.used, sampled.counts) == (6000, 3000, whole.counts)
    assert sampled.difference.estimate == pytest.approx(whole.difference.estimate, abs=0.03)


WHOLE_CHECKS = [
    assert_names_the_lost_rows,
    assert_judges_the_newest_batch_by_its_own_history,
    assert_finds_cuts_on_dates_and_on_numbers_in_text,
    assert_counts_the_whole_log_under_every_option,
]
