"""What every `Table` must do. A back end's tests subclass `TableContract` and supply the fixture `load`."""

import itertools
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats

from selbias_checks.errors import InputError
from selbias_checks.tables.base import SegmentRequest
from selbias_checks.tables.batches import Extent, Periods, Values
from selbias_checks.tables.filters import (
    AllOf,
    Compare,
    Hour,
    IsFinite,
    IsNull,
    Moment,
    Not,
    OneOf,
    Quotient,
    Sum,
    any_of,
)
from selbias_checks.tables.groups import MAX_GROUPS
from selbias_checks.tables.types.columns import PROBE_ROWS
from selbias_checks.tables.types.roles import Role

NAN, INF = float("nan"), float("inf")

MESSY = pa.table(
    {
        "x": [1.0, 2.0, NAN, None, INF, -INF, 3.0, 1e300],
        "n": [5, 4, 3, 2, 1, 0, None, -1],
        "price": pa.array([Decimal("1.25")] * 7 + [None], pa.decimal128(6, 2)),
        "team": ["a", "a", "b", "b", None, "it's", None, "a"],
        "flag": [True, False, True, None, True, False, True, True],
        "level": [0.5, 0.5, NAN, None, 0.0, -0.0, 0.5, 0.5],
    }
)

TIMES = [datetime(2024, 3, 10, 2, 30), datetime(2024, 3, 10, 23, 59, 59, 500000), datetime(1969, 12, 31, 6), None]
DATED = pa.table(
    {
        "day": [time and time.date() for time in TIMES],
        "local": TIMES,
        "zoned": pa.array([time and time.replace(tzinfo=UTC) for time in TIMES], pa.timestamp("us", "Asia/Tokyo")),
        "written": ["2024/03/10 02:30", " 2024-03-10T23:59:59.500 ", "1969-12-31 06:00:00", "n/a"],
        "offsets": ["2024-03-10T08:00:00+05:30", "2024-03-10T23:59:59.5Z", "1969-12-30 22:00:00-08", None],
    }
)

ODD_NAMES = ("Mixed Case", "select", 'say "hi"', "a.b", "50%", "x:y", "back`tick", "größe", "x'; drop table t; --")


START = datetime(2024, 3, 1)


def events(rows=600, seed=0):
    """Rows over ten days, in no order."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "at": pd.Series(START + pd.to_timedelta(rng.integers(0, 240, rows), "h")).mask(rng.random(rows) < 0.02),
            "team": rng.choice(["a", "A", "it's", None], rows),
            "store_id": pd.array(rng.choice([7, 8, 2**60, 2**60 + 1, None], rows), "Int64"),
            "level": rng.choice([0.5, 2.0, NAN], rows),
            "flag": rng.random(rows) < 0.3,
            "serial": np.arange(rows),
        }
    )


SPELLINGS = {
    "time": lambda times: times,
    "zoned": lambda times: times.dt.tz_localize("UTC"),
    "date": lambda times: times.dt.date,
    "text": lambda times: times.dt.strftime("%Y-%m-%dT%H:%M:%S"),
    "slashes": lambda times: times.dt.strftime("%Y/%m/%d"),
    "digits": lambda times: times.dt.strftime("%Y%m%d"),
    "number": lambda times: pd.to_numeric(times.dt.strftime("%Y%m%d")).astype("Int64"),
    "epoch": lambda times: ((times - datetime(1970, 1, 1)) // timedelta(milliseconds=1)).astype("Int64"),
}
"""Ways to store a column of times."""


def arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


def by_key(table, columns, group_by=(), max_rows=100, seed=0, complete=True):
    request = SegmentRequest(tuple(columns), tuple(group_by), max_rows, seed, complete)
    return {segment.key: segment for segment in table.segments(request)}


def assert_counts(table, expected):
    counts = table.count([where for where, _ in expected])
    assert [(where, count) for (where, _), count in zip(expected, counts, strict=True)] == expected


TOKEN = "00000000-0000-0000-0000-00000000002a"
ODD_TYPES = {
    "wait": (90_000.5, "number", Role.MEASUREMENT),
    "pickup": (12.75, "number", Role.MEASUREMENT),
    "rate": (0.1, "number", Role.MEASUREMENT),
    "token": (TOKEN, "text", Role.LABEL),
    "until": (datetime.max, "date", Role.TIME),
    "tags": (None, "other", Role.NESTED),
    "raw": (None, "other", Role.NESTED),
}
"""How a duration, a time of day, a float of four bytes, a UUID, the last date, a list and bytes are read."""


def assert_reads_odd_types(table):
    """`table` has some columns of `ODD_TYPES`, with their value in two rows and null in a third."""
    names = list(table.kinds)
    plain = [name for name in names if ODD_TYPES[name][0] is not None]
    counts = table.count_by_batch(None, plain, 10, list(map(IsNull, names)))
    samples = table.sample_rows(names, 10, 0), table.sample_by_batch(None, names, [10], [3], 0)[0]
    for name, nulls in zip(names, counts.matches[0], strict=True):
        value, kind, role = ODD_TYPES[name]
        assert (table.kinds[name], table.roles[name], nulls) == (kind, role, 1), name
        assert [sample[name].isna().sum() for sample in samples] == [1, 1], name
        if name in plain:
            assert counts.values[name][0] == [value]
            assert table.count([OneOf(name, (value,))]) == [2], name
            assert samples[0][name].dropna().tolist() == [value] * 2
    assert len(table.sample_rows(names, 2, 0)) == 2


class TableContract:
    """`load` turns an Arrow table into a `Table`."""

    has_infinity = has_decimals = True
    width = 200
    odd_names = ODD_NAMES

    def test_kinds(self, load):
        kinds = load(MESSY).kinds
        assert list(kinds) == MESSY.column_names
        assert [kinds[name] for name in ("x", "n", "price", "team")] == ["number", "number", "number", "text"]

    def test_rows_that_are_not_finite_are_dropped_and_counted(self, load):
        (segment,) = by_key(load(MESSY), ["x", "n", "price"]).values()
        assert (segment.key, segment.rows_seen, segment.rows_usable) == ((), 8, 2)
        assert segment.values.dtype == np.float64
        assert sorted(segment.values.tolist()) == [[1.0, 5.0, 1.25], [2.0, 4.0, 1.25]]

    def test_every_group_is_reported_even_with_no_usable_row(self, load):
        segments = by_key(load(MESSY), ["x"], ["team"])
        assert {key: (s.rows_seen, s.rows_usable, sorted(s.values[:, 0])) for key, s in segments.items()} == {
            ("a",): (3, 3, [1.0, 2.0, 1e300]),
            ("b",): (2, 0, []),
            ("it's",): (1, 0, []),
            (None,): (2, 1, [3.0]),
        }

    def test_map_segments_applies_the_fit_to_every_group(self, load):
        request = SegmentRequest(("n",), ("team", "level"), 100, 0)
        assert dict(load(MESSY).map_segments(request, lambda s: (s.key, s.values.sum()))) == {
            ("a", 0.5): 8,
            ("b", None): 5,
            (None, 0.0): 1,
            ("it's", 0.0): 0,
            (None, 0.5): 0,
        }

    def test_count(self, load):
        x, in_a = Sum({"x": 1.0}), OneOf("team", ("a",))
        expected = [
            (AllOf(), 8),
            (Not(AllOf()), 0),
            (IsFinite("x"), 4),
            (OneOf("team", ("it's", "b", "nobody")), 3),
            (OneOf("team", ()), 0),
            (Not(in_a), 5),
            (IsNull("team"), 2),
            (IsNull("level"), 2),
            (OneOf("level", (0, 7.5)), 2),
            (OneOf("flag", (True,)), 5),
            (OneOf("flag", (0,)), 2),
            (OneOf("n", (True, 2.0, 2.5, -1)), 3),
            (OneOf("n", ("5", "05", "five")), 1),
            (OneOf("team", (1,)), 0),
            (OneOf("price", (1.25,)), 7),
            (Compare(x, ">", 2), 2 + self.has_infinity),
            (Compare(x, ">=", 2), 3 + self.has_infinity),
            (Compare(x, "<=", 2), 2 + self.has_infinity),
            (Not(Compare(x, "<", 2)), 7 - self.has_infinity),
            (AllOf((IsFinite("x"), Compare(Sum({"x": 1.0, "n": -0.5}), "<", 0))), 1),
            (AllOf((in_a, Compare(x, "<", 2.5))), 2),
            (any_of(in_a, IsNull("n")), 4),
            (Compare(Quotient("price", "n"), ">", 0.5), 2),
            (Not(Compare(Quotient("n", "level"), "<", 9)), 6),
        ]
        assert_counts(load(MESSY), expected)

    def test_totals(self, load):
        table, filters = load(MESSY), [AllOf(), OneOf("flag", (True,))]
        assert table.totals(filters, ["team"]) == {("a",): [3, 2], ("b",): [2, 1], ("it's",): [1, 0], (None,): [2, 2]}
        assert table.totals(filters, weight="n") == {(): [14, 8]}
        assert table.totals([Not(OneOf("team", ("a",))), Not(AllOf())], weight="x") == {(): [3, 0]}
        assert load(MESSY.slice(0, 0)).totals(filters) == {}

    @pytest.mark.parametrize("name", ["local", "zoned", "written", "offsets"])
    def test_times_read_alike_in_every_form(self, load, name):
        table = load(DATED)
        expected = [
            (Compare(Moment(name), ">=", TIMES[0]), 2),
            (Compare(Moment(name), ">", TIMES[0]), 1),
            (Compare(Moment(name), "<", datetime(2024, 3, 10, 23, 59, 59, 500001)), 3),
            (Compare(Hour(name), "<=", 2), 1),
            (Compare(Hour(name), ">", 6), 1),
            (Not(Compare(Hour(name), ">=", 6)), 2),
        ]
        assert_counts(table, expected)
        assert table.kinds[name] == "date"
        assert table.tally([name]) == {(time,): 1 for time in TIMES}
        assert_counts(table, [(OneOf(name, (TIMES[1],)), 1), (IsNull(name), 1)])
        sample = table.sample_rows([name], 10, 0)[name].to_numpy()
        np.testing.assert_array_equal(np.sort(sample), np.sort(np.array(TIMES, "datetime64[us]")), strict=True)

    @pytest.mark.parametrize("stray", ["soon", "2024-13-01"])
    def test_text_is_dates_only_if_every_value_is_one(self, load, stray):
        table = load(pa.table({"due": ["2024-03-01"] * 2500 + [stray]}))
        assert table.kinds["due"] == "text"

    def test_a_date_is_measured_in_days(self, load):
        table = load(DATED)
        days = (date(2024, 3, 10) - date(1970, 1, 1)).days
        expected = [[-1, -0.75], [days, days + 2.5 / 24], [days, days + 1 - 0.5 / 86400]]
        np.testing.assert_allclose(sorted(by_key(table, ["day", "local"])[()].values.tolist()), expected, rtol=1e-14)
        assert by_key(table, ["local"], ["day"])[(datetime(2024, 3, 10),)].rows_seen == 2
        assert table.count([Compare(Sum({"day": 1.0}), ">=", days)]) == [2]

    def test_text_that_is_mostly_numbers_is_read_as_numbers_or_refused(self, load):
        digits = [str(n) for n in range(1, 8)]
        columns = {
            "income": [" 1.5", "-2e3", "3", "4", "n/a", "", "?", None],
            "typo": [*digits, "12O"],
            "zip": [f"0{n}" for n in range(8)],
            "team": list("abcdefg1"),
        }
        table = load(pa.table(columns))
        assert list(table.kinds.values()) == ["number", "text", "text", "text"]
        assert sorted(by_key(table, ["income"])[()].values[:, 0]) == [-2000, 1.5, 3, 4]
        assert_counts(table, [(IsNull("income"), 4), (OneOf("income", (3,)), 1)])
        with pytest.raises(InputError, match=r"'typo' is mostly numbers.*'12O'"):
            table.refuse_strays(table.kinds)

    @pytest.mark.parametrize(
        ("written", "numbers"),
        [
            (["$1,200.50", "($3)", "$ 12"], [-3, 12, 1200.5]),
            (["1.200,5", "\N{MINUS SIGN}0,25", "1 000"], [-0.25, 1000, 1200.5]),
            ([f"{n} kg" for n in range(21)], list(range(21))),
            (["12:45:00", "00:00:04.500000", "23:30:00"], [4.5 / 3600, 12.75, 23.5]),
        ],
    )
    def test_numbers_are_read_as_people_write_them(self, load, written, numbers):
        assert sorted(load(pa.table({"x": written})).sample_rows(["x"], None, 0)["x"]) == numbers

    def test_labels_that_look_like_numbers_stay_text(self, load):
        columns = {
            "version": ["1.1", "1.10"] * 15,
            "term": ["36 months", "60 months"] * 15,
            "long": [str(2**62 + n) for n in range(30)],
            "open_mark": ["1,200", "1,300"] * 15,
            "two_units": [f"{n} {'m' * (1 + n % 2)}" for n in range(30)],
        }
        types = load(pa.table(columns)).types
        assert {column.kind for column in types.values()} == {"text"}
        assert [name for name, column in types.items() if column.stray] == ["open_mark", "two_units"]

    def test_values_beyond_the_probe_count(self, load):
        rows = 3 * PROBE_ROWS
        digits = [str(10_000 + n % 50) for n in range(rows - 1)]
        late = [None] * (rows - 300) + [f"2024-03-{1 + n % 9:02}" for n in range(300)]
        clock = ["10:00:00"] * (rows - 1) + ["10h00:00"]
        table = load(pa.table({"zip": [*digits, "00501"], "typo": [*digits, "1O"], "late": late, "clock": clock}))
        assert [(column.kind, column.stray) for column in table.types.values()] == [
            ("text", None),
            ("text", "1O"),
            ("date", None),
            ("text", None),
        ]

    def test_a_rule_names_a_code_whether_it_is_a_number_or_text(self, load):
        table = load(pa.table({"number": [98105, 501], "digits": ["98105", "501"], "text": ["98105", "00501"]}))
        for name in table.kinds:
            assert table.count([OneOf(name, (98105,)), OneOf(name, ("98105",))]) == [1, 1]
        assert table.count([OneOf("number", ("00501",)), OneOf("text", (501,))]) == [0, 0]

    def test_a_flag_is_the_same_as_text(self, load):
        table = load(pa.table({"flag": [True, False, True], "written": ["True", "false", "TRUE"]}))
        for name in table.kinds:
            assert (table.roles[name], table.tally([name])) == (Role.FLAG, {(True,): 2, (False,): 1})
            assert table.count([OneOf(name, (True,)), OneOf(name, ("False",))]) == [2, 1]

    def test_spaces_around_a_name_and_stored_row_numbers_are_dropped(self, load):
        table = load(pa.table({" age": [30, 40], "__index_level_0__": [7, 3]}))
        assert (list(table.kinds), table.resolve(" AGE ")) == (["age"], "age")
        assert table.count([OneOf("age", (30,))]) == [1]

    def test_incomplete_rows_can_be_kept(self, load):
        table = load(pa.table({"x": [1.0, None, NAN, INF, 5.0], "y": [2.0, 3.0, None, 4.0, -INF]}))
        (segment,) = by_key(table, ["x", "y"], complete=False).values()
        assert (segment.rows_seen, segment.rows_usable, segment.is_whole) == (5, 4, True)
        assert sorted(np.nan_to_num(segment.values, nan=0).tolist()) == [[0, 3], [0, 4], [1, 2], [5, 0]]
        assert not by_key(table, ["x", "y"], max_rows=3, complete=False)[()].is_whole

    def test_long_whole_numbers_stay_apart(self, load):
        ids = [Decimal(10**19 + n % 2) for n in range(4)]
        near = [2**62 + n for n in range(4)]
        table = load(pa.table({"near": near, "same": [2**62] * 4, "id": pa.array(ids, pa.decimal128(20, 0))}))
        assert table.tally(["near"]) == {(n,): 1 for n in near}
        assert table.count([OneOf("near", (2**62 + 1, 0.5))]) == [1]
        if self.has_decimals:
            assert table.tally(["id"]) == {(10**19,): 2, (10**19 + 1,): 2}
            assert table.count([OneOf("id", (10**19 + 1,))]) == [2]
        table.check_resolution("same", np.full(4, 2.0**62))
        with pytest.raises(InputError, match=r"'near' holds whole numbers near 4\.61e\+18"):
            table.check_resolution("near", np.full(4, 2.0**62))

    def test_a_sample_can_be_confined_to_a_filter(self, load):
        rows = load(MESSY).sample_rows(["n"], 2, 0, OneOf("team", ("a",)))
        assert len(rows) == 2
        assert set(rows["n"]) < {5, 4, -1}

    def test_a_wide_table_is_sampled(self, load):
        values = np.arange(30.0)
        numbers = {f"x{i}": values + i for i in range(self.width)}
        table = load(pa.table(numbers | {f"t{i}": [f"#{value}" for value in values] for i in range(10)}))
        rows = table.sample_rows(list(table.kinds), 10, 0)
        assert rows.shape == (10, self.width + 10)
        assert rows["t9"].tolist() == [f"#{value}" for value in rows["x7"] - 7]
        assert by_key(table, numbers, max_rows=10, complete=False)[()].values.shape == (10, self.width)

    def test_tally_takes_nan_for_null_and_has_one_zero(self, load):
        table = load(MESSY)
        assert table.tally(["level"]) == {(0.5,): 4, (None,): 2, (0.0,): 2}
        assert table.tally(["team", "flag"], IsFinite("x")) == {
            ("a", True): 2,
            ("a", False): 1,
            (None, True): 1,
        }
        assert table.tally([], IsFinite("x")) == {(): 4}

    def test_sample_rows_keeps_nulls(self, load):
        rows = load(MESSY).sample_rows(["n", "price", "team", "flag"], 100, 0)
        assert rows.isna().sum().to_dict() == {"n": 1, "price": 1, "team": 2, "flag": 1}
        assert rows[["n", "price"]].dtypes.tolist() == [np.float64, np.float64]
        assert rows["n"].sum() == 14

    def test_an_empty_table_has_one_empty_segment(self, load):
        table = load(MESSY.slice(0, 0))
        (segment,) = by_key(table, ["x", "n"]).values()
        assert (segment.rows_seen, segment.values.shape) == (0, (0, 2))
        assert by_key(table, ["x"], ["team"]) == {}
        assert (table.count([AllOf()]), table.tally(["team"]), table.tally([])) == ([0], {}, {})
        assert table.sample_rows(["x", "team"], 10, 0).shape == (0, 2)

    def test_any_column_name_works(self, load):
        first, *others = self.odd_names
        table = load(pa.table({name: [float(i)] * 3 for i, name in enumerate(self.odd_names)}))
        assert table.resolve("mixed CASE") == first
        (segment,) = by_key(table, others, [first]).values()
        assert segment.values.tolist() == [list(range(1, len(self.odd_names)))] * 3

    def test_a_mistyped_column_is_refused(self, load):
        with pytest.raises(InputError, match=r"no column 'Pricee'.*'price'"):
            load(MESSY).resolve("Pricee")

    def test_too_many_groups_are_refused(self, load):
        table = load(pa.table({"x": np.ones(MAX_GROUPS + 1), "id": np.arange(MAX_GROUPS + 1)}))
        with pytest.raises(InputError, match="more than 1,000 groups"):
            by_key(table, ["x"], ["id"])
        assert len(table.tally(["id"], limit=MAX_GROUPS + 1)) == MAX_GROUPS + 1

    def test_each_group_of_a_sorted_table_is_sampled_uniformly(self, load):
        x = np.arange(12_000.0)
        table = load(pa.table({"x": x, "large": x >= 2000}))
        segments = by_key(table, ["x"], ["large"], max_rows=500)
        for key, (low, width) in {(False,): (0, 2000), (True,): (2000, 10_000)}.items():
            drawn = segments[key].values[:, 0]
            assert len(set(drawn)) == len(drawn) == 500
            assert stats.kstest(drawn, "uniform", (low, width)).pvalue > 1e-4
        drawn = table.sample_rows(["x"], 500, 0)["x"]
        assert drawn.nunique() == len(drawn) == 500
        assert stats.kstest(drawn, "uniform", (0, 12_000)).pvalue > 1e-4

    def test_copies_of_a_row_are_drawn_independently(self, load):
        table = load(pa.table({"x": np.repeat([0.0, 1.0, 2.0], [2000, 3000, 5000])}))
        for drawn in (by_key(table, ["x"], max_rows=1000)[()].values[:, 0], table.sample_rows(["x"], 1000, 0)["x"]):
            assert stats.chisquare(np.bincount(drawn.astype(int)), [200, 300, 500]).pvalue > 1e-4

    def test_the_sample_depends_on_the_seed_and_not_on_row_order(self, load):
        rng = np.random.default_rng(0)
        rows = pa.table({"x": rng.integers(0, 20, 3000), "y": rng.normal(size=3000).round(1)})
        table, shuffled = load(rows), load(rows.take(rng.permutation(3000)))
        first = by_key(table, ["x", "y"])[()].values
        assert np.array_equal(first, by_key(shuffled, ["x", "y"])[()].values)
        assert not np.array_equal(first, by_key(table, ["x", "y"], seed=1)[()].values)

    def test_roles(self, load):
        rng = np.random.default_rng(0)
        n = np.arange(900)
        columns = {
            "age": (rng.normal(45, 12, 900).round(), Role.MEASUREMENT),
            "distance": (rng.choice(rng.integers(80, 5000, 200), 900), Role.MEASUREMENT),
            "written": (rng.lognormal(3, 1, 900).round(2).astype(str), Role.MEASUREMENT),
            "country": (rng.choice(["US", "NA", "us"], 900), Role.LABEL),
            "terms": (rng.choice(["no refunds " * 20, "all refunds " * 20], 900), Role.LABEL),
            "member": (n % 3 == 0, Role.FLAG),
            "paid": (n % 2, Role.FLAG),
            "born": ([f"19{70 + i % 30}-01-01" if i % 20 else "" for i in n], Role.TIME),
            "store_id": (n % 60, Role.KEY),
            "holder": (np.tile(rng.integers(10**8, 10**9, 225), 4), Role.KEY),
            "near": (2**62 + n % 50, Role.KEY),
            "plate": ([f"N{i % 300}X" for i in n], Role.KEY),
            "row": (rng.permutation(900), Role.IDENTIFIER),
            "email": ([f"person{i}@example.org" for i in n], Role.IDENTIFIER),
            "review": ([f"what buyer {i} thought" for i in n], Role.TEXT),
        }
        table = load(pa.table({name: values for name, (values, _) in columns.items()}))
        assert dict(table.roles) == {name: role for name, (_, role) in columns.items()}

    @pytest.mark.parametrize("name", ["local", "written", "offsets"])
    def test_extent(self, load, name):
        extent = load(DATED).extent(name)
        assert extent == Extent(TIMES[2], TIMES[1], 4, 1, zoned=name == "offsets")

    @pytest.mark.parametrize(
        ("written", "hours"), [(False, (5, 24, 47, *range(48, 90, 4), 200, 239)), (True, range(5, 200, 24))]
    )
    def test_counts_by_period_are_those_of_pandas(self, load, written, hours):
        frame, edges = events(), [START + timedelta(hours=hour) for hour in hours]
        stored = frame.assign(at=frame["at"].dt.strftime("%Y-%m-%dT%H:%M:%S")) if written else frame
        names = ["team", "store_id", "level", "flag"]
        pairs = [("team", "level"), ("level", "team"), ("flag", "store_id")]
        filters = [IsNull("team"), IsNull("level"), Compare(Sum({"serial": 1}), "<", 99), Compare(Hour("at"), "<", 6)]
        wanted = [*names, "serial", *pairs, ("team", "store_id")]
        found = load(arrow(stored)).count_by_batch(Periods("at", edges), wanted, 8, filters)
        batches = [frame[(frame["at"] >= start) & (frame["at"] < end)] for start, end in itertools.pairwise(edges)]
        assert found.rows.tolist() == list(map(len, batches))
        assert found.too_many == ("serial", ("team", "store_id"))
        masks = [[b.team.isna(), b.level.isna(), b.serial < 99, b["at"].dt.hour < 6] for b in batches]
        assert found.matches.tolist() == [[mask.sum() for mask in batch] for batch in masks]
        for pair in pairs:
            values, counts = found.values[pair]
            rows = [Counter(batch[list(pair)].dropna().itertuples(index=False, name=None)) for batch in batches]
            assert values == sorted(set().union(*rows))
            assert counts.tolist() == [[batch[value] for value in values] for batch in rows]
        for name in names:
            values, counts = found.values[name]
            assert values == sorted(frame[name].dropna().unique())
            assert {type(value) for value in values} <= {str, int, float, bool}
            assert counts.tolist() == [[(batch[name] == value).sum() for value in values] for batch in batches]

    def test_counts_by_value_and_of_the_whole(self, load):
        frame = events()
        table, hour = load(arrow(frame)), frame["at"].dropna().iloc[0].to_pydatetime()
        for name, values in {"team": ["it's", "nobody", "A"], "store_id": [2**60, 7], "at": [hour, START]}.items():
            found = table.count_by_batch(Values(name, values), [name], 10)
            assert found.rows.tolist() == [(frame[name] == value).sum() for value in values]
            assert found.values[name][1].sum(axis=1).tolist() == found.rows.tolist()
            assert set(found.values[name][0]) <= set(values)
        assert table.count_by_batch(None, [], 10, [IsNull("at")]).matches.tolist() == [[frame["at"].isna().sum()]]
        nothing = table.count_by_batch(Periods("at", [datetime(1999, 1, 1), datetime(1999, 1, 2)]), ["team"], 10)
        assert (nothing.rows.tolist(), nothing.values["team"][0]) == ([0], [])

    @pytest.mark.parametrize("spelling", SPELLINGS)
    def test_a_window_holds_its_days_and_the_rows_without_a_time(self, load, spelling):
        times = pd.Series([*pd.date_range("2023-12-01", "2024-01-31", freq="7h"), None])
        old = times < "2023-12-10"
        table = load(arrow(pd.DataFrame({"at": SPELLINGS[spelling](times), "x": np.where(old, "word", "1.5")})))
        if table.in_memory:
            table.types.read_as_times("at")
        window = table.within("at", datetime(2023, 12, 27, 12), datetime(2024, 1, 4))
        window.types.read_as_times("at")
        extent, inside = window.extent("at"), times[times.between("2023-12-27", "2024-01-05", inclusive="left")]
        assert extent.nulls == 1
        if spelling == "zoned":
            assert abs(extent.rows - 1 - len(inside)) <= 1
        else:
            assert (extent.first.date(), extent.rows - 1) == (date(2023, 12, 27), len(inside))
        assert (window.kinds["x"], table.kinds["x"]) == ("number", "text")
        assert len(window.sample_rows(["x"], 1000, 0)) == window.count([AllOf()])[0] == extent.rows

    def test_a_batch_is_sampled_alike_whatever_else_is_asked(self, load):
        frame = events(3000)
        table, names = load(arrow(frame)), ["serial", "team", "at", "store_id"]
        edges = [START + timedelta(days) for days in (0, 3, 6, 9, 30, 31)]

        def draw(edges, sizes, seed=0):
            rows = table.count_by_batch(Periods("at", edges), [], 0).rows
            return table.sample_by_batch(Periods("at", edges), names, sizes, rows, seed)

        none, some, _, whole, empty = draw(edges, [0, 300, 10, 3000, 5])
        assert [len(none), len(some), len(whole), len(empty)] == [0, 300, (frame["at"] >= edges[3]).sum(), 0]
        assert some.serial.is_unique
        assert some["at"].between(edges[1], edges[2], inclusive="left").all()
        assert stats.kstest(some.serial[:150], "uniform", (0, 3000)).pvalue > 1e-4
        assert some.store_id.dropna().tolist() == frame.store_id[some.serial].dropna().tolist()
        assert draw(edges[1:3], [40])[0].serial.tolist() == some.serial[:40].tolist()
        assert draw(edges[1:3], [40], seed=1)[0].serial.tolist() != some.serial[:40].tolist()

    def test_a_copy_of_a_batch_has_the_same_sample(self, load):
        x = np.repeat([0.0, 1.0, 2.0], [400, 600, 1000])
        table = load(pa.table({"x": np.tile(x, 2), "load": np.repeat([1, 2], 2000)}))
        first, second = table.sample_by_batch(Values("load", [1, 2]), ["x"], [500, 500], [2000, 2000], 0)
        assert first.x.tolist() == second.x.tolist()
        assert stats.chisquare(np.bincount(first.x.astype(int)), [100, 150, 250]).pvalue > 1e-4


class CollationContract:
    """`load_caseless` is `load` for a table whose text columns compare without regard to letter case."""

    def test_labels_are_kept_apart_letter_for_letter(self, load_caseless):
        sizes = {"north": 60, "North": 3, "north ": 2, "nörth": 1, "south": 40}
        region = np.repeat(list(sizes), list(sizes.values()))
        table = load_caseless(pa.table({"region": region, "x": np.arange(len(region)) % 2.0}))
        assert table.tally(["region"]) == {(label,): size for label, size in sizes.items()}
        assert table.count([OneOf("region", (label,)) for label in sizes]) == list(sizes.values())
        segments = by_key(table, ["x"], ["region"], max_rows=50)
        assert {label: len(s.values) for (label,), s in segments.items()} == sizes | {"north": 50}
