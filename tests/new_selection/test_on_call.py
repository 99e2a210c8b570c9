"""What the person on call needs: holidays, earlier partitions, zones, acceptances and advice."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from order_batches import sales

import selbias_checks as sb
from selbias_checks.report import backtest
from selbias_checks.report.new_selection_words import describe, upstream_query

DAILY = {"batch_by": "at", "every": "day"}


@pytest.fixture(scope="module")
def log():
    """From Monday 2024-06-03 to Sunday 2024-07-07, with quiet weekends. The index holds each row's date."""
    days = [sales(day, 700 + day if day % 7 < 5 else 280 + day).drop(columns="shop") for day in range(154, 189)]
    return pd.concat(days).assign(date=lambda t: t["at"].dt.strftime("%m-%d")).set_index("date").rename_axis(None)


def check(table, batch, **options):
    return sb.detect_new_selection_bias(table, batch=f"2024-{batch}", **(DAILY | options))


def thinned(log, days, kept=0.0, country=None):
    hit = log.index.isin(days) & ((log.country == country) | (country is None))
    return log[~hit | (np.arange(len(log)) % 100 < 100 * kept)]


@pytest.mark.parametrize("holidays", ["us", ["DE", "2024-07-04"]])
def test_a_holiday_may_be_small_short_or_empty(holidays, log):
    short = log[(log.index != "07-04") | (log["at"].dt.hour < 12)]
    for table in (thinned(log, ["07-04"], 0.2), short, thinned(log, ["07-04"])):
        assert [check(table, "07-04", holidays=given).passed for given in ((), holidays)] == [False, True]


def test_a_feed_that_is_dead_on_a_holiday_fails_and_one_that_is_quiet_does_not(log):
    quiet = thinned(log, ["07-04"], 0.5)
    result = check(thinned(quiet, ["07-04"], country="US"), "07-04", holidays="US")
    assert ([*map(str, result.regions)], result.holiday) == (["country = 'US'"], "Independence Day")
    assert check(thinned(log, ["07-04"], 0.2, "US"), "07-04", holidays="US").passed


def test_a_day_beside_a_holiday_may_be_as_quiet_as_a_weekend_and_no_quieter(log):
    verdicts = [check(thinned(log, ["07-05"], kept), "07-05", holidays="US").verdict for kept in (0.4, 0.1)]
    assert [*verdicts, check(thinned(log, ["07-05"], 0.4), "07-05").verdict] == ["pass", "fail", "fail"]


def test_beside_a_holiday_a_table_that_closes_at_weekends_may_close_and_a_dead_feed_still_fails(log):
    weekdays = log[log["at"].dt.day_of_week < 5]
    tables = (thinned(weekdays, ["07-05"], country=country) for country in (None, "DE"))
    assert [check(table, "07-05", holidays="US").verdict for table in tables] == ["pass", "fail"]


def test_nothing_is_learned_from_holidays(log):
    closed = pd.date_range("2024-06-10", "2024-07-01")
    table = thinned(log, [*closed.strftime("%m-%d"), "07-03"], country="DE")
    assert [check(table, "07-03", holidays=given).passed for given in ((), closed)] == [True, False]


def test_a_week_may_lack_its_holiday(log):
    table = thinned(log, ["07-04"])
    assert [check(table, "07-04", every="week", holidays=given).passed for given in ((), "US")] == [False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"holidays": "XX"}, "No holidays are known"),
        ({"holidays": "US", "batch_by": "n", "every": None}, "needs batches that have dates"),
    ],
)
def test_holidays_that_cannot_be_placed_are_refused(options, message, log):
    table = log.assign(n=log["at"].dt.day_of_year).drop(columns="at" if "batch_by" in options else [])
    with pytest.raises(sb.InputError, match=message):
        sb.detect_new_selection_bias(table, **(DAILY | options))


@pytest.mark.parametrize("country", ["DE", None])
def test_an_earlier_batch_that_is_short_is_a_note_and_fails_if_it_is_rechecked(country, log):
    table = thinned(log, ["06-26"], country=country)
    noted, rechecked = check(table, "07-01"), check(table, "07-01", recheck=5)
    assert noted.passed
    assert any("Earlier batches are short" in note and "2024-06-26" in note for note in noted.notes)
    assert [loss.batch for loss in rechecked.losses] == ["2024-06-26"]
    assert set(log.index[rechecked.regions[0].contains(log)]) == {"06-26"}
    assert check(table, "07-01", recheck=4).passed
    assert check(table, "07-01", recheck=5, known_regions=rechecked.regions).passed


def test_rules_are_read_and_written_by_the_local_clock(log):
    local = log[(log.index != "07-02") | (log["at"].dt.hour < 15)]
    table = local.assign(at=local["at"] - pd.Timedelta(hours=9))
    zones = {"timezone": "Asia/Tokyo", "stored_timezone": "UTC"}
    result = check(table, "07-02", **zones)
    assert result.reason.startswith("Tuesday 2 July 2024 (Asia/Tokyo) has")
    assert "at >= '2024-07-02 15:00+09:00'" in str(result.regions[0])
    for known in (result.regions, ["at >= '2024-07-02 15:00' and at < '2024-07-03'"]):
        assert check(table, "07-02", known_regions=known, **zones).passed


def test_the_report_offers_acceptances_for_a_night_until_a_date_and_for_good(log):
    table = thinned(log, log.index[log.index >= "06-24"], country="DE")
    offers = [step.options for step in describe(check(table, "06-24")).steps if "known_regions" in step.options]
    passed = [[check(table, day, **offer).passed for day in ("06-24", "06-25", "07-02")] for offer in offers]
    assert passed == [[True, False, False], [True, True, False], [True, True, True]]


def test_accepting_night_by_night_ends_when_ignoring_does_and_a_long_acceptance_that_ran_out_is_no_pass(log):
    table = thinned(log, log.index[log.index >= "06-10"], country="DE")
    nights = [
        f"country = 'DE' and at >= '{day:%F}' and at < '{day + pd.Timedelta(days=1):%F}'"
        for day in pd.date_range("2024-06-10", "2024-07-01")
    ]
    known = ((), nights, ["country = 'DE' and at < '2024-07-02'"])
    assert [check(table, "07-02", lookback=14, known_regions=rules).verdict for rules in known] == [
        "pass",
        "pass",
        "inconclusive",
    ]


def test_a_rule_accepts_a_value_that_the_sample_has_no_row_of(monkeypatch):
    monkeypatch.setattr("selbias_checks.new_selection.batch._ROWS", (40, 40))
    table = pd.concat(
        pd.DataFrame({"day": day, "shop_id": np.repeat([1, 2, 3], [4000, 4000 + day, 40 * (day < 8)])})
        for day in range(9)
    )
    verdicts = [
        sb.detect_new_selection_bias(table, batch_by="day", known_regions=rule).verdict for rule in ((), "shop_id = 3")
    ]
    assert verdicts == ["fail", "pass"]


def test_the_query_covers_only_the_judged_batch(log):
    query = upstream_query(check(thinned(log, ["07-02"], country="DE"), "07-02"))
    with duckdb.connect() as database:
        database.register("upstream", log)
        assert len(database.execute(query).fetchall()) == ((log.index == "07-02") & (log.country == "DE")).sum()


def test_a_report_shows_a_few_of_many_absent_keys(log):
    table = log.assign(item=[f"item {n % 150}" for n in range(len(log))])
    result = check(table[(table.index != "07-02") | (np.arange(len(table)) % 150 > 50)], "07-02")
    assert (result.losses[0].kind, len(result.regions[0].filter().values)) == ("keys", 51)
    assert str(describe(result)).count("item ") < 25


def test_a_backtest_counts_a_lasting_loss_once_and_gives_advice_that_works(log):
    table = thinned(thinned(log, ["06-19", "07-04"], 0.1), ["06-24", "06-25", "06-28"], country="DE")
    replayed = DAILY | {"batch": "2024-07-05", "last": 17, "lookback": 14}
    replay = sb.backtest(table, **replayed)
    assert ([result.batch[5:] for result in replay.alarms], len(replay.stopped)) == (
        ["06-19", "06-24", "06-28", "07-04"],
        5,
    )
    assert [each.options for each in replay.advice] == [{"holidays": ["US"]}, {"known_regions": ["country = 'DE'"]}]
    assert sorted(row[:3] for row in backtest.describe(replay).listings[0].rows) == [
        ("country = 'DE'", "2", "3"),
        ("too few rows", "2", "2"),
    ]
    advised = sb.backtest(table, **replayed, **replay.advice[0].options, **replay.advice[1].options)
    assert (advised.stopped, sum(bool(result.holiday) for result in advised)) == ((), 2)
