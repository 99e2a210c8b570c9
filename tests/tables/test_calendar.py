"""Cutting a table into consecutive batches."""

import datetime

import pandas as pd
import pytest

from selbias_checks.errors import InputError
from selbias_checks.tables.calendar import cut
from selbias_checks.tables.sources import as_table


def batches(values, *arguments, **options):
    table = as_table(pd.DataFrame({"at": values}))
    found = cut(table, "at", *arguments, **options)
    return dict(zip(found.names, table.count_by_batch(found.batching, [], 0).rows.tolist(), strict=True))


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


def test_rows_without_a_time_and_an_unused_zone_get_a_remark():
    table = as_table(pd.DataFrame({"at": [datetime.datetime(2024, 1, 2), None]}))
    assert len(cut(table, "at", 3, "day", "Asia/Tokyo").notes) == 2


def test_values_are_in_their_natural_order_up_to_the_given_one():
    assert [*batches(["week 10", "week 9", "week 11"], 5, last="week 10")] == ["week 9", "week 10"]
    assert batches([3, 1, 2], 2, last="5") == {"3": 1, "5": 0}


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["31/01/2024", "01/02/2024"], {}, "do not sort in the order of time"),
        (["Jan", "February"], {}, "do not sort in the order of time"),
        (HOURS, {}, "every='day'"),
        ([1, 2], {"every": "day"}, "needs dates"),
        (HOURS, {"every": "day", "last": "03/04/2024"}, "starts with the year"),
        ([1, 2], {"last": "x"}, "must be a number"),
        ([datetime.datetime(2024, 1, 1), datetime.datetime.max], {"every": "day"}, "Name the `batch`"),
        ([None, None], {}, "no batches"),
    ],
)
def test_what_cannot_be_cut_for_certain_is_refused(values, options, message):
    with pytest.raises(InputError, match=message):
        batches(values, 3, **options)
