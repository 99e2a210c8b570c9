import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import selbias_checks as sb
from selbias_checks.regions.conjunction import all_of
from selbias_checks.regions.interval import Interval
from selbias_checks.regions.labels import Labels, Null
from selbias_checks.regions.reading import parse_region
from selbias_checks.tables.filters import Quotient, Sum

ROWS = pd.DataFrame(
    {
        "age": [17, 18, 30, 65, None],
        "debt": [1.0, 9.0, 0.0, 13.0, 2.0],
        "city": ["O'Hare", "a' or '1'='1", None, "Oslo", "oslo"],
        "in": [True, False, True, None, False],
        "at": pd.to_datetime(["2024-03-01 02:00", "2024-03-01 13:00", "2024-03-02 00:00", None, "2024-03-05 03:59"]),
    }
).astype({"in": "boolean"})


@pytest.mark.parametrize(
    ("rule", "rows"),
    [
        ("age > 18", [2, 3]),
        ("age between 18 and 30", [1, 2]),
        ("age >= 18 and age < 30", [1]),
        ("age - 2*debt <= 0", [1]),
        ("age / debt < 6", [1, 3]),
        ("city = 'O''Hare'", [0]),
        ("city in ('Oslo', 'a'' or ''1''=''1')", [1, 3]),
        ("city <> 'Oslo'", [0, 1, 4]),
        ("city not in ('Oslo', 'oslo')", [0, 1]),
        ("city is null", [2]),
        ("age is not null and `in` = false", [1]),
        ("debt in (0, 9)", [1, 2]),
        ("at >= '2024-03-01 13:00:00' and at < '2024-03-05'", [1, 2]),
        ("hour(at) between 2 and 3", [0, 4]),
    ],
)
def test_a_rule_prints_back_and_means_what_it_means_in_sql(rule, rows):
    region = parse_region(rule)
    assert str(region) == rule
    assert np.flatnonzero(region.contains(ROWS)).tolist() == rows
    with duckdb.connect() as connection:
        connection.register("t", ROWS.assign(n=range(len(ROWS))))
        assert [n for (n,) in connection.execute(f"select n from t where {region.sql()} order by n").fetchall()] == rows


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("18 <= AGE < 65", "AGE >= 18 and AGE < 65"),
        ("debt > age", "debt - age > 0"),
        ("-age > -18", "age < 18"),
        ("\"city\" != 'x' AND age IS NOT NULL", "city <> 'x' and age is not null"),
        ("at < '2024-03-01T12:00+02:00'", "at < '2024-03-01 10:00:00'"),
    ],
)
def test_other_spellings(written, printed):
    assert str(parse_region(written)) == printed
    assert (parse_region(written).contains(ROWS) == parse_region(printed).contains(ROWS)).all()


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("age", "a condition needs"),
        ("age between 3", "missing"),
        ("city = Oslo", "single quotes"),
        ("city in ()", "out of place"),
        ("at < 'March'", "not a date"),
        ("age / debt < 'x'", "not a number"),
        ("age = 1e999", "too large"),
        ("age < 3; drop table t", "not understood"),
    ],
)
def test_an_unreadable_rule_names_the_cause(rule, cause):
    with pytest.raises(sb.InputError, match=cause):
        parse_region(rule)


names, numbers = st.text(min_size=1, max_size=5), st.floats(allow_nan=False, allow_infinity=False)
quantities = st.builds(Quotient, names, names) | st.builds(
    Sum, st.dictionaries(names, st.floats(1e-9, 1e9), min_size=1, max_size=3)
)
shapes = (
    st.builds(Null, names, st.booleans())
    | st.builds(
        Labels, names, st.lists(st.text() | st.booleans() | st.integers(-(2**70), 2**70), min_size=1).map(tuple)
    )
    | st.builds(Interval, quantities, numbers, numbers)
    | st.builds(Interval, quantities, numbers, st.none(), st.booleans())
)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.lists(shapes, min_size=1, max_size=3))
def test_any_region_is_read_back_from_its_text(parts):
    assert parse_region(str(all_of(*parts))) == all_of(*parts)


@pytest.mark.parametrize(("rule", "kept"), [("age > 18", [2, 3]), ("age >= 18", [1, 2, 3]), ("debt > 0", [0, 1, 3, 4])])
def test_a_strict_boundary_does_not_keep_its_limit(rule, kept):
    boundary = sb.Boundary.parse(rule)
    assert np.flatnonzero(boundary.margin(ROWS) >= 0).tolist() == kept
    assert np.flatnonzero(boundary.contains(ROWS)).tolist() == kept
