import numpy as np
import pandas as pd
import pytest

from selbias_checks.tables.frames.table import FrameTable

RNG = np.random.default_rng(0)
ROWS = 2000
SERIALS = RNG.integers(10**8, 10**9, ROWS)
BELL = RNG.normal(5e8, 3e7, ROWS).round()


def role(values, name="x"):
    return FrameTable(pd.DataFrame({name: values})).roles[name]


@pytest.mark.parametrize("name", ["ssn", "customer_id", "unitid", "storeKey", "ID_loan", "zip", "order no", "shop"])
def test_a_name_marks_whole_numbers_as_codes(name):
    assert (role([3, 5, 7] * 4, name), role([3, 5, 7], name), role([3.5, 5, 7], name)) == (
        "key",
        "identifier",
        "measurement",
    )


@pytest.mark.parametrize("name", ["paid", "uric_acid", "shops", "number_of_items", "body_mass_index", "no"])
def test_other_names_do_not(name):
    assert role([3, 5, 7] * 4, name) == "measurement"


CASES = {
    "serial numbers": (SERIALS, "identifier"),
    "serial numbers beside a null": (np.append(SERIALS, np.nan), "identifier"),
    "uneven codes that recur": (np.tile(BELL[:500], 4), "key"),
    "uneven codes that seldom recur": (np.append(BELL, BELL[:200]), "key"),
    "large amounts with a heap": (np.append(BELL, np.zeros(500)), "measurement"),
    "a counter with gaps": (np.arange(ROWS) * 7, "identifier"),
    "too few to be a counter": (np.arange(20), "measurement"),
    "too sparse to have repeated": (RNG.permutation(10**6)[:ROWS], "measurement"),
    "large amounts": (BELL, "measurement"),
    "round amounts": (np.tile(SERIALS[:500] // 1000 * 1000, 4), "measurement"),
    "populations": (np.tile(RNG.lognormal(18, 2, 100).round(), 20), "measurement"),
    "seconds since 1970": (1.7e9 + RNG.integers(0, 10**7, ROWS), "measurement"),
    "a constant": (np.zeros(ROWS), "measurement"),
    "names of people": ([f"Ann Lee{n}" for n in range(ROWS)], "identifier"),
    "digests": ([f"x{n:063x}" for n in range(ROWS)], "identifier"),
    "descriptions that recur": ([f"red mug of size {n % 700}" for n in range(ROWS)], "key"),
    "documents that recur": ([f"{'word ' * 30}{n % 700}" for n in range(ROWS)], "text"),
    "text without spaces": ([f"{'語' * 30}{n}" for n in range(ROWS)], "text"),
    "few rows of different text": (["ann", "bob", "cy"], "identifier"),
}


@pytest.mark.parametrize("case", CASES)
def test_values_alone_give_a_role(case):
    values, expected = CASES[case]
    assert role(values) == expected


def test_only_short_decimals_are_restored_from_four_bytes():
    blurred = RNG.normal(size=100).astype(np.float32)
    table = FrameTable(pd.DataFrame({"any": blurred, "price": np.float32(19.99), "half": np.float32(0.5)}))
    assert table.numbers("any").tolist() == blurred.tolist()
    assert (table.numbers("price")[0], table.types["half"].decimals) == (19.99, None)


def test_continuous_numbers_have_fractions_and_more_than_two_values():
    types = FrameTable(pd.DataFrame({"a": [0.5, 1, 2], "b": [0.5, 1, np.inf], "c": [0, 1, 2], "d": np.nan})).types
    assert [column.continuous for column in types.values()] == [True, False, False, False]
