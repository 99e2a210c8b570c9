"""Whatever a column's type, the checks examine it or count its nulls, and a change of type alone is no loss."""

import datetime
import decimal
import uuid

import numpy as np
import pandas as pd
import pytest

import selbias_checks as sb
from selbias_checks.tables.sources import as_table


def customers(seed, rows=1000):
    rng = np.random.default_rng(seed)
    age = rng.normal(45, 12, rows).clip(0, 92).astype(int)
    rate = np.where(age > 50, 0.7, rng.choice([0.1, 0.2], rows))
    return pd.DataFrame({"age": age, "rate": rate, "senior": age > 50, "amount": rng.lognormal(size=rows)})


*PAST, TODAY = map(customers, range(5))
KEPT = (TODAY.age <= 50).to_numpy()


def assert_names_the_loss(baseline, today):
    whole = sb.detect_new_selection_bias(today, baseline)
    assert (whole.verdict, whole.changes) == ("pass", ())
    regions = sb.detect_new_selection_bias(today[KEPT], baseline).regions
    assert np.any([region.contains(today) for region in regions], axis=0).tolist() == (~KEPT).tolist()


COLUMNS = {
    "duration": lambda t: pd.to_timedelta(t.age, "D"),
    "time of day": lambda t: [datetime.time(age // 4, age % 4 * 15) for age in t.age],
    "interval": lambda t: pd.cut(t.age, [-1, 30, 50, 99]),
    "uuid": lambda t: [uuid.UUID(int=7919**7 * (age // 17 + 3)) for age in t.age],
    "long label": lambda t: np.where(t.senior, "a" * 120, "b" * 120),
    "near 2**62": lambda t: 2**62 + t.age // 17,
    "last date": lambda t: pd.Series([datetime.datetime.max if old else None for old in t.senior], dtype=object),
    "list": lambda t: [[1, 2] if old else None for old in t.senior],
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_loss_shows_in_a_column_of_any_type(name):
    *past, today = (pd.DataFrame({"x": COLUMNS[name](t), "amount": t.amount}) for t in (*PAST, TODAY))
    assert_names_the_loss(sb.learn_baseline(past), today)


@pytest.mark.parametrize(("name", "dtype"), [("age", "category"), ("age", str), ("rate", "float32"), ("senior", str)])
def test_a_change_of_type_is_no_loss_and_hides_none(name, dtype):
    *past, today = (t[[name, "amount"]] for t in (*PAST, TODAY))
    assert_names_the_loss(sb.learn_baseline(past), today.astype({name: dtype}))


def test_no_column_stops_the_check_of_one_table():
    table = TODAY.assign(**COLUMNS, raw=b"\xff", vector=[np.ones(2)] * len(TODAY))
    result = sb.detect_selection_bias(table, method="gap")
    assert {*result.columns, *result.skipped_columns} == set(table)


def test_huge_whole_numbers_that_spread_widely_are_measured():
    huge = pd.DataFrame({"bytes": 2**60 + np.random.default_rng(0).normal(0, 2**40, 1000).astype(np.int64)})
    huge.loc[1, "bytes"] = huge.bytes[0] + 1
    assert sb.detect_selection_bias(huge, columns=["bytes"], method="edge").verdict == "pass"


def test_numbers_of_several_python_types_in_one_column_are_numbers():
    ages = pd.Series([20, 20.5, decimal.Decimal("21.5")] * 10, dtype=object)
    assert as_table(pd.DataFrame({"age": ages})).kinds["age"] == "number"


def test_a_typo_in_a_measurement_is_refused_and_letters_among_codes_are_not():
    numbers = np.random.default_rng(0).lognormal(9, 1, len(TODAY)).astype(int).astype(str).tolist()
    codes = {
        "ticket": [f"PC {n}" if i % 5 == 0 else n for i, n in enumerate(numbers)],
        "zip": [*numbers[1:], "98105-1234"],
        "size": ["6", "7", "8", "XL"] * (len(TODAY) // 4),
    }
    assert len(sb.learn_baseline([TODAY.assign(**codes)]).columns) == len(TODAY.columns) + 3
    with pytest.raises(sb.InputError, match=r"'income' is mostly numbers.*'#REF!'"):
        sb.learn_baseline([TODAY.assign(income=[*numbers[1:], "#REF!"])])


def test_a_few_amounts_can_be_read_as_numbers_without_merging_versions():
    table = as_table(pd.DataFrame({"term": ["36 months", "60 months"], "app": ["1.1", "1.10"]}))
    for name in table.kinds:
        table.types.read_as_numbers(name, only_with_unit=True)
    assert table.tally(["term", "app"]) == {(36, "1.1"): 1, (60, "1.10"): 1}
