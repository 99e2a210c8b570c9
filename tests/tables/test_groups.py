import itertools
from datetime import datetime
from decimal import Decimal

import pandas as pd

from selbias_checks.tables.filters import OneOf
from selbias_checks.tables.frames.table import FrameTable
from selbias_checks.tables.groups import segment_name


def test_no_two_keys_share_a_name():
    labels = [None, "null", "'null'", '"null"', "", "x", "x, b=y", "y", "y, b=y", "'x", "y'", "'x, b=y'"]
    keys = list(itertools.product(labels, repeat=2))
    assert len({segment_name(["a", "b"], key) for key in keys}) == len(keys)


def test_a_name_does_not_depend_on_the_type_of_its_value():
    assert {segment_name(["year"], (year,)) for year in (2024, 2024.0, Decimal("2024.00"), "2024")} == {"year=2024"}
    assert segment_name(["day"], (datetime(2024, 3, 1),)) == "day=2024-03-01"


def test_a_number_and_its_text_in_one_column_are_one_segment():
    table = FrameTable(pd.DataFrame({"shop": [1, "1", "north", None, 2.5]}))
    assert table.tally(["shop"]) == {("1",): 2, ("north",): 1, (None,): 1, ("2.5",): 1}
    assert table.count([OneOf("shop", (1,)), OneOf("shop", ("2.5",))]) == [2, 1]


def test_a_word_among_stored_numbers_does_not_hide_them():
    table = FrameTable(pd.DataFrame({"income": [1 / 3, 2, "n/a", 1e-7]}))
    assert table.tally(["income"]) == {(1 / 3,): 1, (2,): 1, (None,): 1, (1e-7,): 1}


def test_text_that_is_known_to_hold_labels_stays_text():
    table = FrameTable(pd.DataFrame({"version": ["1.1", "1.20"]}), labels=["version"])
    assert table.tally(["version"]) == {("1.1",): 1, ("1.20",): 1}
