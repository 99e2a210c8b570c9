"""Tables too large to pull: the model sees a sample, and the counts come from aggregates."""

import contextlib
import dataclasses
import sqlite3

import numpy as np
import pandas as pd
import pytest
from decision_logs import (
    EVERY_OPTION,
    Remote,
    covers,
    estimate,
    estimate_scored,
    full_log,
    lending_log,
    rule_log,
    true_rate,
)

import selbias_checks as sb
from selbias_checks.tables.database import open_table

LOG = lending_log(15_000).sort_values("debt")


def test_a_sample_that_falls_short_of_max_rows_is_not_taken_for_the_table():
    class Approximate(Remote):
        def sample_rows(self, columns, max_rows, seed):
            return super().sample_rows(columns, max_rows - 7, seed)

    assert estimate(Approximate(LOG), max_rows=1000).counts.accepted == LOG.approved.sum()


def test_counts_cover_the_whole_table_and_the_interval_widens():
    pending = LOG.approved & (LOG.index % 50 == 0)
    log = LOG.assign(default=LOG.default.mask(pending).mask(~LOG.approved & (LOG.index % 9 == 0), -1))
    log = log.reindex([*log.index, -1, -2])
    whole, sampled = (estimate(t, group_by="region", max_rows=2000, skill_spread=0) for t in (log, Remote(log)))
    assert sampled.counts == whole.counts
    assert (sampled.worst_case, sampled.naive) == (whole.worst_case, whole.naive)
    assert (sampled.rows.seen, sampled.rows.dropped) == (15_002, 2)
    assert sampled.rows.used <= 2000
    assert np.ptp(sampled.interval) > 1.5 * np.ptp(whole.interval)
    assert sampled.estimate == pytest.approx(true_rate(LOG), abs=0.05)
    assert {g.name: (g.cases, g.worst_case) for g in sampled.groups} == {
        g.name: (g.cases, g.worst_case) for g in whole.groups
    }


@pytest.mark.parametrize(("decimals", "rate", "rows_off"), [(9, 0.7, 10), (0, 0.7, 0), (-2, 0.4, 0), (9, 1, 0)])
def test_a_scores_cut_off_is_that_of_the_whole_table(decimals, rate, rows_off):
    log = LOG.assign(debt=LOG.debt.round(decimals))
    whole, sampled = estimate_scored(log, rate), estimate_scored(Remote(log), rate, max_rows=2000)
    assert sampled.counts.policy_accepted == pytest.approx(15_000 * rate)
    assert dataclasses.astuple(sampled.counts) == pytest.approx(dataclasses.astuple(whole.counts), abs=rows_off + 1e-4)


def test_intervals_cover_the_whole_tables_rate_where_sampling_is_the_main_error():
    """Nothing is rejected and nine outcomes in ten are pending, so hidden selection plays no part."""
    log = LOG.assign(approved=True, default=LOG.would_default.where(LOG.index % 10 == 0))
    table = Remote(log)
    found = [estimate(table, max_rows=1000, seed=seed) for seed in range(20)]
    assert sum(r.interval[0] <= true_rate(LOG) <= r.interval[1] for r in found) >= 14


def test_the_curve_allows_for_sampling_even_where_nothing_is_imputed():
    found = estimate_scored(Remote(LOG.assign(approved=True, default=LOG.would_default)), max_rows=2000)
    last = found.curve[-1]
    assert np.ptp(found.interval) == 0
    assert np.ptp(last.interval) == pytest.approx(2 * 1.645 * np.sqrt(0.22 * (1 / 2000 - 1 / 15_000)), rel=0.1)


def test_a_segment_that_the_sample_missed_is_still_reported():
    rare = LOG.index == LOG.index[~LOG.approved & LOG.policy][0]
    found = estimate(Remote(LOG.assign(region=LOG.region.mask(rare, "island"))), group_by="region", max_rows=1000)
    (island,) = (group for group in found.groups if group.name == "region=island")
    assert (island.cases, island.interval) == (1, (0, 1))


@pytest.mark.parametrize(
    ("column", "run"),
    [("approved", estimate), ("policy", estimate), ("approved", estimate_scored), ("debt", estimate_scored)],
)
def test_a_bad_row_outside_the_sample_is_found(column, run):
    log = LOG.assign(**{column: LOG[column].mask(LOG.index == 5)})
    with pytest.raises(sb.InputError, match=f"'{column}' has missing values"):
        run(Remote(log), max_rows=1000)


def sql_table(log, tmp_path, **types):
    url = f"sqlite:///{tmp_path}/log.db"
    with contextlib.closing(sqlite3.connect(tmp_path / "log.db")) as database:
        log.to_sql("log", database, index=False, dtype=types)
    return open_table(url, table="log")


def test_a_collation_that_ignores_case_loses_no_count(tmp_path):
    log = LOG.assign(
        region=LOG.region.mask(LOG.region == "west", "North"),
        approved=np.where(LOG.approved, np.where(LOG.index % 2, "Yes", "yes"), "no"),
    )
    options = {"group_by": "region", "accept_value": "yes"}
    with sql_table(log, tmp_path, region="TEXT COLLATE NOCASE", approved="TEXT COLLATE NOCASE") as table:
        sampled, whole = estimate(table, max_rows=1000, **options), estimate(log, **options)
    assert (sampled.counts, sampled.worst_case) == (whole.counts, whole.worst_case)
    assert {g.name: g.worst_case for g in sampled.groups} == {g.name: g.worst_case for g in whole.groups}


@pytest.mark.parametrize("run", [estimate, estimate_scored])
def test_every_option_counts_the_whole_of_a_database_table(tmp_path, run):
    log = full_log(8000).assign(debt=lambda frame: frame.debt.round(1))
    log["booked"] = (pd.Timestamp("2024-12-31") - pd.to_timedelta(30 * log.months, unit="D")).astype(str)
    options = EVERY_OPTION | {"outcome_age": "booked", "horizon": "2024-01-01", "threshold": 0.3}
    with sql_table(log, tmp_path) as table:
        sampled, whole = run(table, max_rows=2000, **options), run(log, **options)

    def counted(result):
        difference, groups = result.difference, sorted(result.groups, key=lambda group: group.name)
        ranges = [rates.worst_case for rates in (result, difference, difference.per_accepted, *groups)]
        return [
            *np.ravel(ranges),
            *vars(result.counts).values(),
            difference.newly_rejected.cases,
            result.accepted_weight,
        ]

    assert counted(sampled) == pytest.approx(counted(whole))
    assert sampled.record.source == "log"
    assert sampled.difference.estimate == pytest.approx(whole.difference.estimate, abs=0.02)
    assert np.ptp(sampled.difference.interval) > 1.3 * np.ptp(whole.difference.interval)


def test_known_probabilities_cover_the_whole_tables_rate_from_a_sample():
    log = rule_log(10_000, 0.2)
    table, options = Remote(log), {"accept_probability": "chance", "max_rows": 1000}
    assert sum(covers(estimate(table, seed=seed, **options).interval, true_rate(log)) for seed in range(20)) >= 14


@pytest.mark.parametrize(("option", "value"), [("weight", -1), ("accept_probability", 2), ("accept_probability", 0)])
def test_a_bad_value_outside_the_sample_is_found(option, value):
    log = LOG.assign(number=np.where(LOG.index == LOG.index[LOG.approved][5], value, 0.5))
    with pytest.raises(sb.InputError, match="'number' has a row with"):
        estimate(Remote(log), max_rows=1000, **{option: "number"})
