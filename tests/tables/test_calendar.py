"""Cutting a table into consecutive batches."""

import datetime
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from selbias_checks.errors import InputError
from selbias_checks.regions.reading import parse_region
from selbias_checks.regions.zones import in_local_time, in_stored_time
from selbias_checks.tables import calendar
from selbias_checks.tables.calendar import cut
from selbias_checks.tables.database import open_table
from selbias_checks.tables.sources import as_table


@pytest.fixture(autouse=True)
def _clock(monkeypatch):
    monkeypatch.setattr(calendar, "now", lambda: datetime.datetime(2025, 3, 31, 3))


def cut_of(values, *arguments, **options):
    return cut(as_table(pd.DataFrame({"at": values})), "at", *arguments, **options)


def batches(values, *arguments, **options):
    found = cut_of(values, *arguments, **options)
    if found.counts.any():
        assert found.counts.tolist() == found.table.count_by_batch(found.batching, [], 0).rows.tolist()
    return dict(zip(found.names, found.counts.tolist(), strict=True))


HOURS = pd.date_range("2024-02-28", "2024-03-11 23:00", freq="h", tz="America/New_York")


@pytest.mark.parametrize(
    ("every", "expected"),
    [
        ("hour", {"2024-03-11 22:00": 1, "2024-03-11 23:00": 1}),
        ("day", {"2024-03-10": 23, "2024-03-11": 24}),
        ("week", {"2024-03-04": 167, "2024-03-11": 24}),
        ("month", {"2024-02": 48, "2024-03": 263}),
    ],
)
def test_periods_follow_the_clock_of_the_columns_zone_or_of_the_given_one(every, expected):
    assert batches(HOURS, 2, every) == batches(HOURS.tz_convert("UTC"), 2, every, "America/New_York") == expected


def test_a_day_whose_midnight_does_not_exist_begins_an_hour_later():
    hours = pd.date_range("2024-09-07", periods=47, freq="h", tz="America/Santiago")
    assert batches(hours, 2, "day") == {"2024-09-07": 24, "2024-09-08": 23}


@pytest.mark.parametrize("last", ["2024-03-10", "2024-03-10 18:00", "2024-03-11T01:00Z"])
def test_the_last_batch_is_the_one_that_holds_the_given_time(last):
    assert batches(HOURS, 1, "day", last=last) == {"2024-03-10": 23}


def test_there_is_no_batch_before_the_first_row_and_an_empty_one_after_it_counts():
    assert batches(["2024-01-02", "2024-01-04"], 9, "day") == {"2024-01-02": 1, "2024-01-03": 0, "2024-01-04": 1}


def test_rows_without_a_time_and_an_assumed_zone_get_a_remark():
    table = as_table(pd.DataFrame({"at": [datetime.datetime(2024, 1, 2), None]}))
    assert len(cut(table, "at", 3, "day", "Asia/Tokyo").notes) == 2


def test_values_are_in_their_natural_order_up_to_the_given_one():
    assert [*batches(["week 10", "week 9", "week 11"], 5, last="week 10")] == ["week 9", "week 10"]
    assert batches([3, 1, 2], 2, last="5") == {"3": 1, "5": 0}


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["12/01/2024", "01/02/2024"], {}, "do not sort in the order of time"),
        (["Jan", "February"], {}, "do not sort in the order of time"),
        (HOURS, {}, "every='day'"),
        ([1, 2], {"every": "day"}, "needs dates"),
        (HOURS, {"every": "day", "last": "03/04/2024"}, "starts with the year"),
        ([45717, 45718], {"every": "day"}, "spreadsheet's serial dates"),
        ([1, 2], {"last": "x"}, "must be a number"),
        ([datetime.datetime.max], {"every": "day"}, "outside the calendar"),
        (HOURS, {"every": "day", "last": "last_complete", "delay": "999999 weeks"}, "outside the calendar"),
        (HOURS, {"every": "day", "delay": "6 hours"}, "delay needs batch='last_complete'"),
        (HOURS, {"last": "last_complete"}, "every='day'"),
        (["9f3a01c", "03be77d"], {}, "do not sort"),
        (["orders_12-31-2024.csv", "orders_01-01-2025.csv"], {}, "do not sort"),
        (["a_12302024", "a_12312024", "a_01012025"], {}, "do not sort"),
        ([12302024, 12312024, 1012025], {}, "do not sort"),
        (["Q4 2024", "Q1 2025"], {}, "do not sort"),
        (["2025-03-04_9f3a", "2025-03-04_b2c"], {}, "do not sort"),
        ([None, None], {}, "no batches"),
    ],
)
def test_what_cannot_be_cut_for_certain_is_refused(values, options, message):
    with pytest.raises(InputError, match=message):
        batches(values, 3, **options)


@pytest.mark.parametrize(
    "names",
    [
        ["2024-Q4", "2025-Q1"],
        ["week 9 of 2025", "week 10 of 2025"],
        ["f3a_20250304.csv", "0be_20250305.csv"],
        ["scheduled__2025-03-04T06:00:00", "manual__2025-03-04T09:30:00", "backfill__2025-03-05T00:00:00"],
        ["2025-03-04 part 9", "2025-03-04 part 10", "2025-03-05 part 1"],
        [1012001, 1012002, 1012003],
    ],
)
def test_names_that_show_their_order_keep_it(names):
    assert [*batches(names[::-1], 5)] == list(map(str, names))


MARCH = pd.Series(pd.date_range("2025-03-01", "2025-03-31 03:00", freq="h"))


@pytest.mark.parametrize(("every", "times"), [("day", MARCH), (None, MARCH.dt.floor("D"))])
@pytest.mark.parametrize("stray", ["1970-01-01", "2025-04-03", "2098-07-07", None])
def test_stray_rows_change_nothing_and_a_load_of_them_is_a_doubt(every, times, stray):
    few, load = (pd.concat([times, pd.Series([stray] * rows, dtype=times.dtype)]) for rows in (3, 24))
    assert batches(few, 40, every) == batches(load, 40, every) == batches(times, 40, every)
    assert cut_of(few, 40, every).doubt is None
    assert (cut_of(load, 40, every).doubt is None) == (stray == "1970-01-01")


@pytest.mark.parametrize("newest", ["2025-03-31 01:00", "2025-03-27 03:00", "2025-03-05 01:00"])
def test_a_row_that_is_hours_ahead_is_not_the_newest(newest):
    assert [*batches([f"{newest}Z", "2025-03-31 05:00Z"], 1, "hour")] == [newest]


@pytest.mark.parametrize("last", [None, "2025-03-20", "last_complete"])
def test_numbers_that_spell_days_or_count_from_1970_are_times(last):
    seconds = (MARCH - pd.Timestamp(0)) // pd.Timedelta(seconds=1)
    for numbers in (MARCH.dt.strftime("%Y%m%d").astype(int), seconds, seconds * 1000):
        assert batches(numbers, 3, "day", last=last) == batches(MARCH, 3, "day", last=last)


def test_a_table_that_lies_wholly_in_the_future_is_judged_at_its_newest_row():
    assert [*batches(["2098-01-01", "2098-01-02"], 5, "day")] == ["2098-01-01", "2098-01-02"]


def test_a_time_without_a_zone_may_be_ahead_of_utc():
    assert [*batches(["2025-03-31 02:00", "2025-03-31 12:00"], 1, "hour")] == ["2025-03-31 12:00"]


@pytest.mark.parametrize(
    ("every", "options", "name"),
    [
        ("day", {}, "2025-03-30"),
        ("day", {"delay": "3 hours"}, "2025-03-30"),
        ("day", {"delay": "181 minutes"}, "2025-03-29"),
        ("day", {"timezone": "America/New_York"}, "2025-03-29"),
        ("hour", {"timezone": "Asia/Kolkata"}, "2025-03-31 07:00"),
        ("week", {}, "2025-03-24"),
        ("month", {"delay": "2 days"}, "2025-02"),
    ],
)
@pytest.mark.parametrize("zone", [None, "UTC"])
def test_the_last_complete_period_goes_by_the_clock(every, options, name, zone):
    assert cut_of(MARCH.dt.tz_localize(zone), 3, every, last="last_complete", **options).names[-1] == name


@pytest.mark.parametrize("times", [MARCH, MARCH.astype(str)])
def test_a_named_batch_narrows_the_table_to_its_window(times):
    found = cut_of(times, 3, "day", last="2025-03-20")
    assert found.rows is None
    assert found.table.count_by_batch(None, [], 0).rows[0] <= 6 * 24
    assert found.starts == tuple(datetime.datetime(2025, 3, day) for day in (18, 19, 20))
    assert batches(times, 2, "day", last="2025-06-02") == {"2025-06-01": 0, "2025-06-02": 0}


@pytest.mark.parametrize("step", ["D", "MS"])
def test_a_named_date_narrows_a_table_of_dates(step):
    days = pd.date_range(end="2025-03-01", periods=60, freq=step)
    found = cut_of(days.repeat(3), 4, last="2025-03-01")
    assert found.starts == tuple(days[-4:])
    assert found.table.count_by_batch(None, [], 0).rows[0] <= 30


@pytest.mark.parametrize("last", [None, "2025-03-17"])
def test_empty_batches_at_the_start_stay_if_the_table_is_older(last):
    weekdays = pd.bdate_range("2025-03-03", "2025-03-17")
    assert [*batches(weekdays, 3, "day", last=last).values()] == [0, 0, 1]
    assert [*batches(weekdays[-1:], 3, "day", last=last).values()] == [1]


@pytest.mark.parametrize(("spelling", "rows"), [("%Y-%m-%d", 24), ("%d/%m/%Y", 0)])
def test_a_window_that_finds_no_dates_in_a_database_says_so(tmp_path, spelling, rows):
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        pd.DataFrame({"at": MARCH.dt.strftime(spelling)}).to_sql("log", database, index=False)
    with open_table(f"sqlite:///{tmp_path}/db", table="log") as table:
        found = cut(table, "at", 1, "day", last="2025-03-20")
    assert (found.counts.tolist(), "holds no dates" in "".join(found.notes)) == ([rows], not rows)


def test_an_old_newest_batch_states_its_age():
    assert cut_of(MARCH[MARCH < "2025-03-29"], 3, "day").age == "The newest batch, 2025-03-28, is 2 days old."
    assert cut_of(MARCH[MARCH < "2025-03-30"], 3, "day").age is None
    assert cut_of(MARCH, 3, "day", last="2025-03-05").age is None


@pytest.mark.parametrize("stored", ["UTC", "Asia/Tokyo", "America/New_York"])
def test_times_stored_without_their_zone_give_the_same_batches(stored):
    bare = HOURS.tz_convert(stored).tz_localize(None)
    options = {"timezone": "America/New_York", "stored_timezone": stored}
    assert batches(bare, 5, "day", **options) == batches(HOURS, 5, "day")
    assert batches(bare, 60, "hour", **options) == batches(HOURS, 60, "hour")
    assert (cut_of(bare, 5, "day", **options).zone, cut_of(bare, 5, "day").zone) == ("America/New_York", None)


def test_the_hour_that_the_clocks_repeat_is_two_batches_only_where_times_have_a_zone():
    hours = pd.date_range("2024-11-03", periods=4, freq="h", tz="America/New_York")
    assert [*batches(hours, 3, "hour")] == ["2024-11-03 01:00", "2024-11-03 01:00-05:00", "2024-11-03 02:00"]
    assert [*batches(hours, 1, "hour", last="2024-11-03 01:00-05:00")] == ["2024-11-03 01:00-05:00"]
    assert [*batches(hours.tz_localize(None), 4, "hour", "America/New_York").values()] == [1, 2, 1]
    assert [*batches(hours[:3].tz_localize(None), 2, "hour", "America/New_York").values()] == [1, 2]


@pytest.mark.parametrize("stored", [None, "UTC", "Europe/Berlin", "America/New_York"])
def test_a_rule_is_read_and_printed_by_the_local_clock(stored):
    times = HOURS.tz_convert(stored or "UTC")
    frame = pd.DataFrame({"at": times.tz_localize(None) if stored else times, "due": HOURS.date})
    found = cut(as_table(frame), "at", 3, "day", "America/New_York", stored_timezone=stored)
    for rule, rows in {
        "at >= '2024-03-10' and at < '2024-03-11'": HOURS.day == 10,
        "at < '2024-03-01 05:00Z'": HOURS.month == 2,
        "at = '2024-03-02' or at > '9999-12-31'": HOURS == "2024-03-02",
        "due >= '2024-03-01'": HOURS.month == 3,
    }.items():
        region = in_stored_time(parse_region(rule), found)
        printed = in_local_time(region, found)
        for same in (region, printed, in_stored_time(parse_region(str(printed)), found)):
            assert np.array_equal(same.contains(frame), rows), rule


def test_a_printed_time_states_its_offset_and_means_the_same_outside_the_gate():
    region = parse_region("at < '2024-03-01 05:00'")
    printed = str(in_local_time(region, cut_of(HOURS, 3, "day")))
    assert printed == str(parse_region(printed)) == "at < '2024-03-01 00:00-05:00'"
    assert parse_region(printed) == region
