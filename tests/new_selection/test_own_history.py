"""A table that holds its own history, the batch as a whole, and the backtest."""

import json

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sqlalchemy as sa
from order_batches import sales

import selbias_checks as sb
from selbias_checks.new_selection.history.timeline import inferred
from selbias_checks.report.new_selection_words import describe, upstream_query
from selbias_checks.tables.database import open_table
from selbias_checks.tables.types.time_units import DAY

DAILY = {"batch_by": "at", "every": "day"}


@pytest.fixture(scope="module")
def log():
    """Three weeks and a day, from Monday 2024-01-01 to Monday 2024-01-22."""
    return pd.concat([sales(day, 900 + 7 * day) for day in range(22)], ignore_index=True)


def check(table, **options):
    return sb.detect_new_selection_bias(table, **(DAILY | options))


def without(log, rule):
    return log[~sb.parse_region(rule).contains(log)]


def test_the_newest_batch_or_a_named_one_is_judged_by_those_before_it(log):
    table = without(log, "country = 'DE' and at >= '2024-01-15' and at < '2024-01-16'")
    newest, named = check(table), check(table, batch="2024-01-15", lookback=10)
    assert (newest.verdict, newest.batch, len(newest.baseline.batches)) == ("pass", "2024-01-22", 21)
    assert (newest.rows.seen, newest.table_rows) == (900 + 7 * 21, len(table))
    assert ([*map(str, named.regions)], named.baseline.batches[0]) == (["country = 'DE'"], "2024-01-05")


def test_a_database_gives_the_frames_finding_in_a_few_statements(log, tmp_path):
    table = without(log, "amount < 40 and at >= '2024-01-22'")
    with duckdb.connect(tmp_path / "shop.duckdb") as database:
        database.from_df(table).create("sales")
    statements = []

    def record(connection, cursor, statement, *rest):
        statements.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", record)
    try:
        with open_table(f"duckdb:///{tmp_path / 'shop.duckdb'}", table="sales") as source:
            result = check(source, max_rows=600)
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", record)
    assert len(statements) <= 18
    for found in (result, check(table, max_rows=600), check(pl.from_pandas(table))):
        assert [(region.contains(log) == (log.amount < 40)).mean() > 0.99 for region in found.regions] == [True]
        assert found.losses[0].rows_found < 10
    assert "sales" in upstream_query(result).splitlines()[0]
    assert ("Batch", "Monday 22 January 2024") in [(fact.label, fact.value) for fact in describe(result).facts]


@pytest.mark.parametrize("batch", ["2024-01-17", "2024-01-23"])
def test_a_batch_that_should_be_there_and_is_not_fails_and_can_be_accepted(batch, log):
    table = without(log, "at >= '2024-01-17' and at < '2024-01-18'")
    result = check(table, batch=batch)
    assert (result.losses[0].kind, result.lost_fraction) == ("volume", 1)
    assert "has 0 rows, where about" in result.reason
    assert check(table, batch=batch, known_regions=result.regions).passed
    assert check(table, batch=batch, volume=False).verdict == "inconclusive"


def test_a_sunday_that_is_always_empty_or_quiet_passes(log):
    is_sunday = log["at"].dt.day_of_week == 6
    assert check(log[~is_sunday], batch="2024-01-21").passed
    assert check(log[~is_sunday | (log.index % 20 == 0)], batch="2024-01-21").passed


def test_a_column_that_is_blank_every_sunday_is_no_cause_for_doubt(log):
    table = log.assign(amount=log.amount.mask(log["at"].dt.day_of_week == 6))
    assert check(table, batch="2024-01-21").passed
    assert check(table.assign(amount=table.amount.mask(table["at"] >= "2024-01-22"))).verdict == "fail"


@pytest.mark.parametrize(("kept", "max_loss", "verdict"), [(6, 0.5, "pass"), (4, 0.5, "fail"), (6, 0.3, "fail")])
def test_a_batch_fails_once_it_has_lost_more_than_the_limit(kept, max_loss, verdict, log):
    table = log[(log["at"] < "2024-01-22") | (log.index % 10 < kept)]
    result = check(table, max_loss=max_loss)
    assert [loss.kind for loss in result.losses] == ["volume"] * (verdict == "fail")
    assert ("which `max_loss` allows" in result.reason) == (verdict == "pass")
    assert check(table, volume=False).passed


def test_small_and_empty_batches_go_on_failing(log):
    assert check(pd.concat(sales(day, 900 if day < 20 else 220) for day in range(29))).losses[0].since == "2024-01-21"
    assert check(log, batch="2024-02-18").losses[0].since == "2024-01-23"
    assert check(log, batch="2024-06-01").reason.startswith("No row of the table falls in the 29 batches")


def test_a_table_of_a_few_rows_a_day_is_dead_once_it_owes_enough_of_them():
    table = pd.concat(sales(day, 4) for day in range(28))
    assert [check(table, batch=day).verdict for day in ("2024-01-29", "2024-02-02")] == ["pass", "fail"]


def test_a_table_whose_size_always_swings_may_have_a_small_batch():
    sizes = [3000, 400, 1500, 5000, 700, 250, 2500, 900, 4000, 450]
    assert check(pd.concat(sales(day, rows) for day, rows in enumerate(sizes))).passed


@pytest.mark.parametrize("days", [1, 7])
def test_a_batch_that_ends_early_fails_by_either_reference(days, log):
    table = log[(log["at"] < f"2024-01-{23 - days}") | (log["at"].dt.hour < 16)]
    *earlier, today = (rows for _, rows in table.groupby(table["at"].dt.date))
    for result in (check(table), sb.detect_new_selection_bias(today, sb.learn_baseline(earlier))):
        assert [*map(str, result.regions)] == ["at >= '2024-01-22 16:00:00' and at < '2024-01-23'"]
        assert "The batch ends early." in result.reason
        assert result.lost_fraction == pytest.approx(1 / 3, abs=0.04)


def test_a_job_that_ran_at_another_hour_has_left_no_gap(log):
    hours = np.where(log["at"] < "2024-01-22", 1, 12)
    assert check(log.assign(at=log["at"].dt.floor("D") + pd.to_timedelta(hours * 60 + log.index % 400, "min"))).passed


def around_spring(hours, rows_an_hour=60):
    """Rows in these hours of New York's days, up to the Tuesday after its clocks went forward."""
    times = pd.date_range("2024-02-19", "2024-03-13", freq=f"{3600 // rows_an_hour}s", tz="America/New_York")[:-1]
    times = times[times.hour.isin(hours)]
    return pd.DataFrame({"at": times, "kind": np.random.default_rng(0).choice(["a", "b"], len(times))})


@pytest.mark.parametrize("hours", [range(24), range(9, 17)])
@pytest.mark.parametrize("kept_as", ["zoned", "utc", "local", "whole hours"])
def test_daylight_saving_raises_no_alarm(hours, kept_as):
    table = around_spring(hours)
    utc = table["at"].dt.tz_convert("UTC")
    times = {
        "zoned": table["at"],
        "utc": utc,
        "local": table["at"].dt.tz_localize(None),
        "whole hours": utc.dt.floor("h"),
    }
    zone = "America/New_York" if kept_as in ("utc", "whole hours") else None
    assert not sb.backtest(table.assign(at=times[kept_as]), **DAILY, timezone=zone, last=3).stopped
    *earlier, sunday, _, _ = (rows for _, rows in table.assign(at=times[kept_as]).groupby(table["at"].dt.date))
    assert sb.detect_new_selection_bias(sunday, sb.learn_baseline(earlier)).passed


def test_an_hour_that_is_missing_on_another_night_is_a_gap():
    table = around_spring(range(24)).assign(at=lambda t: t["at"].dt.tz_localize(None))
    result = check(without(table, "at >= '2024-03-05 02:00' and at < '2024-03-05 03:00'"), batch="2024-03-05")
    assert [loss.kind for loss in result.losses] == ["gap"]


def test_yesterdays_rows_are_not_todays_batch_under_their_own_dates_or_new_ones(log):
    days = [rows for _, rows in log.groupby(log["at"].dt.date)]
    again = sb.detect_new_selection_bias(days[-1].sample(frac=0.95, random_state=0), sb.learn_baseline(days))
    restamped = check(pd.concat([log, days[-1].assign(at=days[-1]["at"] + pd.Timedelta(days=1))]))
    assert [result.losses[0].kind for result in (again, restamped)] == ["repeat", "repeat"]
    assert "No new rows have come: these are the rows of batch 2024-01-22." in restamped.reason


def test_a_snapshot_may_stand_still_at_weekends_but_not_for_the_first_time():
    def snapshots(changes):
        return pd.concat(
            sales(0)[: 1500 + 5 * n].assign(at=day)
            for day, n in zip(pd.date_range("2024-01-01", periods=20), np.cumsum(changes), strict=True)
        )

    assert check(snapshots([day % 7 < 5 for day in range(20)])).passed
    assert [loss.kind for loss in check(snapshots([day < 17 for day in range(20)])).losses] == ["repeat"]


def test_a_snapshot_that_seldom_changes_may_be_the_same_again():
    assert sb.detect_new_selection_bias(pd.concat(sales(0).assign(day=day) for day in range(5)), batch_by="day").passed


@pytest.mark.parametrize(
    "name", [lambda t: t["at"], lambda t: t["at"].dt.day, lambda t: "load " + t["at"].dt.day.astype(str)]
)
def test_a_table_that_still_holds_the_baselines_batches_does_not_pass(name, log):
    table = log.assign(at=name(log))
    baseline = sb.learn_baseline([rows for _, rows in table.groupby(log["at"].dt.date)][:-1])
    result = sb.detect_new_selection_bias(table, baseline)
    assert (result.verdict, "`batch_by`" in result.reason) == ("inconclusive", True)


def test_a_known_region_that_names_the_batch_column_expires_and_its_days_do_not_become_normal(log):
    table = without(log, "country = 'DE' and at >= '2024-01-08'")
    accepted = ["country = 'DE' and at < '2024-01-22'"]
    assert check(table, batch="2024-01-21", known_regions=accepted).passed
    assert [*map(str, check(table, known_regions=accepted).regions)] == ["country = 'DE'"]
    assert check(log, known_regions=accepted).passed


def test_the_report_offers_a_rule_that_accepts_one_night(log):
    table = without(log, "country = 'DE' and at >= '2024-01-21'")
    options = describe(check(table, batch="2024-01-21")).steps[1].options
    assert [check(table, batch=day, **options).passed for day in ("2024-01-21", "2024-01-22")] == [True, False]


def test_without_an_earlier_batch_there_is_no_pass(log):
    assert check(log[log["at"] < "2024-01-02"]).verdict == "inconclusive"


def test_a_backtest_gives_each_batch_the_gates_own_verdict(log):
    table, calls = without(log, "country = 'FR' and at >= '2024-01-20' and at < '2024-01-22'"), []
    replay = sb.backtest(table, **DAILY, last=4, progress=lambda done, total, _: calls.append((done, total)))
    assert calls == [(n, 4) for n in range(1, 5)]
    assert [result.batch for result in replay.stopped] == ["2024-01-20", "2024-01-21"]
    assert [result.reason for result in replay] == [check(table, batch=result.batch).reason for result in replay]
    stored = sb.BacktestResult.from_dict(json.loads(json.dumps(replay.to_dict(), allow_nan=False)))
    assert stored == replay
    assert [result.batch for result in stored.alarms] == ["2024-01-20"]
    assert "would have raised 1 alarm in 4 batches" in stored.to_html()


@pytest.mark.parametrize(
    ("options", "message"), [({"last": 401}, "last must be"), ({"every": "month"}, "nothing to replay")]
)
def test_a_backtest_that_cannot_be_run_says_why(options, message, log):
    with pytest.raises(sb.InputError, match=message):
        sb.backtest(log, **(DAILY | options))


def test_the_plot_names_each_batch_under_its_own_bar(log):
    result = check(without(log, "country = 'DE' and at >= '2024-01-22'"))
    (axes,) = result.plot().axes
    names = [*result.baseline.batches, result.batch]
    shown = {label.get_text(): place for place, label in zip(axes.get_xticks(), axes.get_xticklabels(), strict=True)}
    assert shown == {name: n for n, name in enumerate(names) if n % 4 == 1}


def test_the_rows_expected_are_those_of_the_weekday():
    days = pd.date_range("2024-01-01", periods=27)  # To a Saturday.
    rows = [(day, "a", 1000) for day in days] + [(day, "b", 500 if day.weekday() < 5 else 300) for day in days[:-1]]
    counts = pd.DataFrame(rows, columns=["at", "source", "rows"])
    (loss,) = check(counts.loc[counts.index.repeat(counts.pop("rows"))]).losses
    assert loss.rows_expected == pytest.approx(300, rel=0.08)
    assert loss.expected_counts[:-1] == loss.counts[:-1]


def wholesale(day):
    """Eighty orders from 8:00 to 17:00, of which a few have hundreds of lines."""
    rng = np.random.default_rng(day)
    times = pd.Timestamp("2024-01-01 08:00") + pd.to_timedelta(day * 1440 + rng.integers(540, size=80), "min")
    return pd.DataFrame({"at": times.repeat(rng.choice([2, 300], 80, p=[0.94, 0.06]))})


def test_a_day_that_begins_and_ends_an_hour_earlier_has_not_ended_early():
    log = pd.concat([*map(wholesale, range(28)), wholesale(28) - pd.Timedelta(minutes=70)])
    assert check(log, volume=False).passed


def test_a_pass_says_when_only_a_large_loss_would_have_shown():
    table = pd.concat([sales(day, 40 + day % 3) for day in range(10)])
    assert "in so small a batch only a large loss would show." in check(table).reason


def test_a_copy_shows_in_its_counts_where_the_samples_differ(log):
    yesterday = log[log["at"].dt.day == 21]
    copy = yesterday.assign(at=yesterday["at"] + pd.Timedelta(days=1), amount=yesterday.amount + 0.01)
    assert [loss.kind for loss in check(pd.concat([log[log["at"].dt.day < 22], copy])).losses] == ["repeat"]


def test_an_earlier_early_end_does_not_excuse_another(log):
    cut_short = log[~(log["at"].dt.day.isin([5, 22]) & (log["at"].dt.hour >= 16))]
    assert [loss.kind for loss in check(cut_short).losses] == ["gap"]


def test_on_the_day_the_clocks_change_a_longer_gap_still_counts():
    times = pd.Series(pd.date_range("2024-03-17", "2024-04-01", freq="1min", inclusive="left"))
    table = pd.DataFrame({"at": times, "amount": np.random.default_rng(0).normal(size=len(times))})
    assert [loss.kind for loss in check(table[~times.between("2024-03-31 01:00", "2024-03-31 05:00")]).losses] == [
        "gap"
    ]


@pytest.mark.parametrize(
    ("earlier_days", "last_days", "length"),
    [(1, 1, DAY), (1.5, 1, None), (1, 5, None)],
    ids=["days", "overlap", "long"],
)
def test_batches_are_calendar_periods_only_if_their_times_fit_inside_them(earlier_days, last_days, length):
    spans = [earlier_days] * 6 + [last_days]
    times = [DAY * (n + np.linspace(0, 0.999 * span, 500)) for n, span in enumerate(spans)]
    assert inferred("at", times).length == length


def test_a_table_of_yesterdays_rows_and_todays_is_no_repeat(log):
    baseline = sb.learn_baseline(log[log["at"].dt.day < 22], **DAILY)
    result = sb.detect_new_selection_bias(log[log["at"].dt.day >= 21], baseline)
    assert (result.verdict, "still holds the rows" in result.reason) == ("inconclusive", True)
