"""Reading and writing rules, and the rows that they hold."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import selbias_checks as sb
from selbias_checks.regions.grammar import MAX_NESTING
from selbias_checks.regions.known import known_rules
from selbias_checks.regions.linear import lines_of
from selbias_checks.regions.rounding import round_times, simplest_between
from selbias_checks.tables import filters as f

quick = settings(derandomize=True, deadline=None, max_examples=100, database=None)

ROWS = pd.DataFrame(
    {
        "age": [17, 18, 30, 65, None],
        "debt": [1.0, 9.0, 0.0, 13.0, 2.0],
        "city": ["O'Hare", "a' or '1'='1", None, "Oslo", "oslo"],
        "in": [True, False, True, None, False],
        "at": pd.to_datetime(["2024-03-01 02:00", "2024-03-01 13:00", "2024-03-02 00:00", None, "2024-03-05 03:59"]),
        "Sepal.Length": [1.0, 2.0, 3.0, 4.0, 5.0],
    }
).astype({"in": "boolean"})


def rows_of(rule, frame=ROWS):
    return np.flatnonzero(sb.parse_region(rule).contains(frame)).tolist()


@pytest.mark.parametrize(
    ("rule", "rows"),
    [
        ("age between 18 and 30", [1, 2]),
        ("age - 2*debt <= 0", [1]),
        ("age / debt < 6", [1, 3]),
        ("city in ('Oslo', 'a'' or ''1''=''1')", [1, 3]),
        ("city <> 'Oslo'", [0, 1, 4]),
        ("age is not null and `in` = false", [1]),
        ("at >= '2024-03-01 13:00:00' and at < '2024-03-05'", [1, 2]),
        ("hour(at) between 2 and 3", [0, 4]),
        ("age < 18 or age > 20 and debt > 5", [0, 3]),
        ("(age < 18 or age > 20) and debt > 5", [3]),
        ("(age > 17) is not true", [0, 4]),
        ("`Sepal.Length` > 4", [4]),
        ("sepal.length > 4", [4]),
        ("false", []),
    ],
)
def test_a_rule_prints_back_and_holds_its_rows(rule, rows):
    assert (str(sb.parse_region(rule)), rows_of(rule)) == (rule, rows)


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("18 ≤ AGE < 65", "AGE >= 18 and AGE < 65"),
        ("debt > age", "debt - age > 0"),
        ("-age > -18", "age < 18"),
        ("(age + debt) / 2 > 10", "0.5*age + 0.5*debt > 10"),
        ("\"city\" != 'x' AND age IS NOT NULL", "city <> 'x' and age is not null"),
        ("at < '2024-03-10T00:00-05:00'", "at < '2024-03-10 00:00-05:00'"),
        ("not (age < 18 or city in ('x', 'y'))", "age >= 18 and city not in ('x', 'y')"),
        ("not not age not between 1 and 2", "age < 1 or age > 2"),
        ("hour(at) = 3", "hour(at) between 3 and 3"),
        ("3 == age", "age = 3"),
        ("in >= 1 and not > 2 and null < 3", "`in` >= 1 and `not` > 2 and `null` < 3"),
    ],
)
def test_other_spellings(written, printed):
    assert str(sb.parse_region(written)) == printed


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("", "a number or a column is missing"),
        ("age", "a condition needs"),
        ("age < 3 and 5", "a condition needs"),
        ("age between 3", "'and' is missing"),
        ("(age < 3", r"'\)' is missing"),
        ("age < 3)", "out of place"),
        ("age not 3", "followed by 'in'"),
        ("city = Oslo", "single quotes"),
        ("city = null", "is null"),
        ("at < 'March'", "not a date"),
        ("at < '0001-01-01T00:00+05:00'", "not a date"),
        ("at + 1 < '2024-01-01'", "one column"),
        ("age / debt < 'x'", "not a number"),
        ("age / debt < age", "only be compared with a number"),
        ("2 * age / debt < 1", "one column over another"),
        ("age * debt < 1", "by a number only"),
        ("age / 0 < 1", "divides by zero"),
        ("age - age < 1", "no column"),
        ("1 < 2", "no column"),
        ("(age < 3) + 1 > 0", "a condition stands"),
        ("age = 1e999", "too large"),
        ("1e200 * 1e200 * age < 1", "too large"),
        ("len(city) < 3", "no function 'len'.*length"),
        ("length(city, 'a') < 3", "takes one column"),
        ("contains_word(city, '')", "words in single quotes"),
        ("city = 'Troms\udcf8'", "another encoding"),
        ("age < 3; drop table t", "not understood"),
        ("(" * (MAX_NESTING + 1) + "age < 3" + ")" * (MAX_NESTING + 1), f"more than {MAX_NESTING} deep"),
    ],
)
def test_an_unreadable_rule_names_the_cause(rule, cause):
    with pytest.raises(sb.InputError, match=cause):
        sb.parse_region(rule)


def test_a_refusal_is_short_however_long_the_rule():
    with pytest.raises(sb.InputError) as refusal:
        sb.parse_region("not " * 5000 + "-" * 5000 + "(" * 5000)
    assert len(str(refusal.value)) < 500


@quick
@given(
    st.lists(st.sampled_from([*"ab1.e<>=+-*/`\"'(),", " and ", " not ", " in ", " is ", "length", "true"])).map("".join)
)
def test_any_text_is_read_or_refused(text):
    try:
        region = sb.parse_region(text)
    except sb.InputError:
        return
    assert sb.parse_region(str(region)) == region


names, numbers = st.text(max_size=4), st.floats(-1e300, 1e300)
texts = names | st.builds(f.Field, names, st.tuples(names) | st.tuples(names, names))
values = texts | st.builds(f.Count, texts, st.sampled_from(f.UNITS))
labels = st.lists(st.text() | st.booleans() | st.integers(-(2**70), 2**70) | numbers, min_size=1, max_size=3).map(tuple)
sums = st.builds(f.Sum, st.dictionaries(values, st.floats(1e-9, 1e9), min_size=1, max_size=3))
relations = st.sampled_from(list(f.RELATIONS))
filters = st.recursive(
    st.builds(f.IsNull, values)
    | st.builds(f.OneOf, values, labels)
    | st.builds(f.HasWords, texts, st.tuples(st.text(min_size=1)))
    | st.builds(f.StartsWith, texts, st.tuples(st.text(min_size=1)))
    | st.builds(f.Compare, sums | st.builds(f.Quotient, values, values) | st.builds(f.Hour, texts), relations, numbers)
    | st.builds(f.Compare, st.builds(f.Moment, texts), relations, st.datetimes())
    | st.builds(f.interval, sums, numbers, numbers),
    lambda part: (
        st.builds(f.all_of, part, part) | st.builds(f.any_of, part, part) | part.map(f.negated) | part.map(f.complement)
    ),
    max_leaves=4,
)


@quick
@given(filters)
def test_any_tree_is_read_back_from_its_text(where):
    assert {sb.parse_region(str(sb.Region(where)))} == {sb.Region(where)}


@pytest.mark.parametrize("label", ["120", "120.0", "'120'"])
@pytest.mark.parametrize("column", [[120, 7], [120.0, 7.5], ["120", "7"], ["120", "x"]])
def test_a_label_is_the_same_in_any_type(label, column):
    assert rows_of(f"shop = {label}", pd.DataFrame({"shop": column})) == [0]


@pytest.mark.parametrize(("rule", "rows"), [("id = {}", [1]), ("id > {}", [2]), ("id <= {}", [0, 1])])
def test_long_whole_numbers_stay_exact(rule, rows):
    frame = pd.DataFrame({"id": pd.array([2**62, 2**62 + 1, 2**62 + 2, None], dtype="Int64")})
    assert rows_of(rule.format(2**62 + 1), frame) == rows


def test_comparisons_can_be_moved_or_settled():
    where = sb.parse_region("(at < '2024-03-01' or shop = 1) and (at > '2024-01-01') is not true and n > 2").filter()

    def on_times(change):
        return str(sb.Region(f.rewritten(where, lambda leaf: change(leaf) if leaf.columns == ("at",) else leaf)))

    assert len(f.conjuncts(where)) == 3
    assert (on_times(lambda _: f.NEVER), on_times(lambda _: f.ALWAYS)) == ("shop = 1 and n > 2", "false")
    later = on_times(lambda leaf: f.Compare(leaf.quantity, leaf.relation, leaf.limit + datetime.timedelta(days=1)))
    assert later == "(at < '2024-03-02' or shop = 1) and (at > '2024-01-02') is not true and n > 2"


@pytest.mark.parametrize(
    ("rule", "sides"),
    [
        ("18 <= age < 65 and city = 'Oslo'", [1, 1]),
        ("not age between 30 and 39", [2]),
        ("age < 39 or age > 30", []),
        ("age < 30 or debt > 39", []),
        ("length(city) > 3 and hour(at) < 6", []),
    ],
)
def test_the_lines_of_a_rule(rule, sides):
    assert list(map(len, lines_of(sb.parse_region(rule).filter()))) == sides


@quick
@given(st.dictionaries(st.text(), numbers.filter(bool), min_size=1, max_size=4), numbers)
def test_any_boundary_reads_back_from_its_text(coefficients, intercept):
    read = sb.Boundary.parse(str(sb.Boundary(coefficients, intercept)))
    assert (read.coefficients, read.intercept) == (coefficients, intercept)


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        ("age > 18", [2, 3]),
        ("age >= 18", [1, 2, 3]),
        ("debt > 0", [0, 1, 3, 4]),
        ("debt / age <= 0.25", [0, 2, 3]),
        ("at <= '2024-03-01 13:00'", [0, 1]),
        ("Sepal.Length >= 5", [4]),
    ],
)
def test_a_boundary_holds_the_rows_on_its_side(rule, kept):
    boundary = sb.Boundary.parse(rule)
    assert np.flatnonzero(boundary.margin(ROWS) >= 0).tolist() == kept
    assert np.flatnonzero(boundary.contains(ROWS)).tolist() == kept


@pytest.mark.parametrize(("rule", "cause"), [("1 < age < 3", "2 boundaries"), ("age = 3", "no linear inequality")])
def test_a_boundary_is_one_line(rule, cause):
    with pytest.raises(sb.InputError, match=cause):
        sb.Boundary.parse(rule)


def test_known_rules_take_text_regions_and_boundaries():
    given = {"c > 3", sb.parse_region("not b = 2"), sb.Boundary({"a": 1.0}, -1.0)}
    assert known_rules(given) == ("a >= 1", "b <> 2", "c > 3")
    assert (known_rules(None), known_rules("c > 3")) == ((), ("c > 3",))


@quick
@given(numbers, numbers)
def test_the_simplest_number_lies_in_its_range(one, other):
    low, high = sorted([one, other])
    assert low <= simplest_between(low, high) <= high


@pytest.mark.parametrize(
    ("low", "high", "simplest"), [(2.5, 5.2, 4), (641, 659, 650), (-0.33, -0.29, -0.3), (-1, 9, 0)]
)
def test_the_simplest_number(low, high, simplest):
    assert simplest_between(low, high) == simplest


def test_times_round_to_days_first():
    assert list(round_times(90_061.5)) == [(86_400, 172_800), (90_000, 93_600), (90_060, 90_120), (90_061, 90_062)]
