"""Every statement, compiled by each warehouse's own dialect and parsed by SQLGlot. None is run.

test_clients.py runs this file in an environment that has the dialects.
"""

import contextlib
import datetime
import re
import uuid
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pytest
import sqlalchemy as sa
import sqlglot
from sqlglot import exp

from selbias_checks.tables.base import SegmentRequest
from selbias_checks.tables.batches import Periods, Values
from selbias_checks.tables.database import table_source
from selbias_checks.tables.filters import AllOf, Compare, Hour, IsFinite, IsNull, Moment, Not, OneOf, Quotient, Sum
from selbias_checks.tables.key_marks import mark
from selbias_checks.tables.sql.table import SqlTable
from selbias_checks.tables.sql.verdict_table import verdict_table

NOON = datetime.datetime(2024, 3, 1, 12)
EXAMPLES = {
    "share": 0.5,
    "n": 1,
    "price": Decimal("1.25"),
    "flag": True,
    "team": "a",
    "digits": "1.5",
    "written": "2024-03-01",
    "born": NOON.date(),
    "seen": NOON,
    "zoned": NOON.replace(tzinfo=datetime.UTC),
    "blank": None,
    "rate": float(np.float32(0.1)),
    "clock": "12:45:00",
    "money": "$1,200.50",
    "token": uuid.UUID(int=1),
}
CLOCKS = {"wait": datetime.timedelta(1), "pickup": NOON.time()}
DAYS = [NOON + datetime.timedelta(days) for days in range(8)]
BATCHINGS = [
    None,
    Periods("seen", DAYS),
    Periods("zoned", [*DAYS, datetime.datetime(2030, 1, 1)]),
    Periods("written", DAYS[:3]),
    Values("born", DAYS[:3]),
    Values("team", ["a", "b"]),
]
FILTERS = [
    AllOf(),
    Not(AllOf((IsFinite("share"), IsNull("team")))),
    Compare(Sum({"share": -2.0, "born": 1.0}), ">=", 3),
    Compare(Quotient("price", "n"), "<", 1),
    *(OneOf(name, (value,)) for name, value in EXAMPLES.items()),
    *(Compare(Moment(name), ">", NOON) for name in ("written", "born", "seen", "zoned", "blank")),
    Compare(Hour("zoned"), "<=", 6),
]
GRAMMARS = {
    **{name: name for name in ("snowflake", "bigquery", "databricks", "trino")},
    **{"redshift+psycopg2": "redshift", "mssql+pyodbc": "tsql", "mysql+pymysql": "mysql"},
    "awsathena+rest": "athena",
}


class Warehouse:
    """Stands in for a connection. It knows the columns and one value of each, and has no other answer."""

    def __init__(self, driver, quoted=()):
        self.dialect = sa.make_url(f"{driver}://").get_dialect()(paramstyle="named")
        self.grammar, self.sent = GRAMMARS[driver], []
        self.names = list(EXAMPLES | CLOCKS)
        if self.dialect.requires_name_normalize:
            self.names = [self.dialect.normalize_name(name if name in quoted else name.upper()) for name in self.names]
        self.table = SqlTable(table_source("shop.Raw Data.orders", self.dialect), lambda: contextlib.nullcontext(self))

    def parse(self, statement):
        statement.compile(dialect=self.dialect)
        text = str(statement.compile(dialect=self.dialect, compile_kwargs={"literal_binds": True}))
        self.sent.append(text.replace("%%", "%") if self.dialect.paramstyle == "pyformat" else text)
        return sqlglot.parse_one(self.sent[-1], read=self.grammar)

    @contextlib.contextmanager
    def execute(self, query):
        tree = self.parse(query)
        rows, nested = [], tree.find(exp.Subquery)
        if tree.find(exp.Max, exp.Distinct) and not tree.find(exp.Group):  # Strays, an extent, or distinct values.
            rows = [[0 if field.find(exp.Count) else None for field in tree.selects]]
        elif all(field.find(exp.Sum) for field in tree.selects):  # The totals of an anti-join.
            rows = [[1] * len(tree.selects)]
        elif not nested and not tree.find(exp.Star) and all(field.find(exp.Column) for field in tree.selects):
            rows = [[(EXAMPLES | CLOCKS)[field.find(exp.Column).name] for field in tree.selects]]
        yield _Answer(self, rows)

    def ask_everything(self):
        table = self.table
        table.types.settle(EXAMPLES)
        assert (table.kinds["digits"], table.kinds["written"]) == ("number", "date")
        assert (table.types["rate"].decimals, table.kinds["money"]) == (1, "number")
        for complete in (True, False):
            list(table.segments(SegmentRequest(("share", "digits", "seen"), (), 100, 0, complete)))
        list(table.segments(SegmentRequest(("n",), tuple(EXAMPLES), 100, 0)))
        table.sample_rows(list(EXAMPLES), 100, 0, FILTERS[1])
        table.sample_rows(["n"], None, 0)
        self.table.count(FILTERS)
        table.totals(FILTERS, ["team", "share"], weight="price")
        table.tally(["flag"], FILTERS[2])
        table.extent("zoned")
        for batching in BATCHINGS:
            table.count_by_batch(batching, [*EXAMPLES, ("team", "share")], 10, [IsNull("share")])
            sizes = [5] * (1 if batching is None else len(batching))
            table.sample_by_batch(batching, ["n", "team"], sizes, sizes, 0)
        return self.sent


class _Answer(list):
    def __init__(self, warehouse, rows):
        super().__init__(rows)
        self.dialect, self.keys = warehouse.dialect, lambda: warehouse.names
        self.cursor = SimpleNamespace(description=[(name, None) for name in warehouse.names])

    def all(self):
        return self

    def partitions(self, size):
        return []


@pytest.mark.parametrize("driver", GRAMMARS)
def test_every_query_compiles_and_names_the_catalog(driver):
    warehouse = Warehouse(driver)
    sent = warehouse.ask_everything()
    assert sum("row_number()" in statement for statement in sent) == 4 + len(BATCHINGS)
    assert sum("GROUPING SETS" in statement for statement in sent) == len(BATCHINGS) * (warehouse.grammar != "mysql")
    for statement in sent:
        tables = sqlglot.parse_one(statement, read=warehouse.grammar).find_all(exp.Table)
        assert {(table.catalog, table.db, table.name) for table in tables} == {("shop", "Raw Data", "orders")}


@pytest.mark.parametrize("driver", GRAMMARS)
@pytest.mark.parametrize("name", CLOCKS)
def test_durations_and_times_of_day_are_numbers_where_the_engine_has_them(driver, name):
    warehouse = Warehouse(driver)
    lacking = {"wait": ("snowflake", "bigquery", "tsql"), "pickup": ("databricks", "mysql")}
    assert warehouse.table.kinds[name] == ("other" if warehouse.grammar in lacking[name] else "number")
    warehouse.table.sample_rows([name], 5, 0)


@pytest.mark.parametrize(
    ("driver", "long_text"),
    list(
        zip(
            list(GRAMMARS)[:-1],  # A table in Athena needs a place in S3.
            ["TEXT", "STRING", "STRING", "VARCHAR", "VARCHAR(65535)", "NVARCHAR(MAX)", "LONGTEXT"],
            strict=True,
        )
    ),
)
def test_the_verdict_table_compiles_with_room_for_a_result(driver, long_text):
    warehouse = Warehouse(driver)
    verdicts = verdict_table("shop.checks.verdicts", warehouse.dialect)
    created = str(sa.schema.CreateTable(verdicts).compile(dialect=warehouse.dialect))
    assert re.search(rf"result_json\W? {re.escape(long_text)}", created)
    assert "NOT NULL" not in created
    inserted = str(verdicts.insert().values(subject=sa.literal_column("'t'")).compile(dialect=warehouse.dialect))
    for statement in (created, inserted):
        table = sqlglot.parse_one(statement, read=warehouse.grammar).find(exp.Table)
        assert (table.catalog, table.db, table.name) == ("shop", "checks", "verdicts")


def test_snowflake_quotes_just_the_columns_that_are_stored_in_lower_case():
    sent = " ".join(Warehouse("snowflake", quoted=["share"]).ask_everything())
    assert set(re.findall(r'"?\b(?:share|price)\b"?', sent)) == {'"share"', "price"}


def test_bigquery_partitions_by_no_float_and_asks_for_nan_by_name():
    warehouse = Warehouse("bigquery")
    list(warehouse.table.segments(SegmentRequest(("n",), ("share",), 100, 0)))
    assert re.findall(r"PARTITION BY \(?(\w*)", warehouse.sent[-1]) == ["FORMAT"] * 2
    warehouse.table.count([IsNull("share")])
    assert "IS_NAN" in warehouse.sent[-1]


def test_sql_server_is_given_no_bare_value_as_a_condition():
    assert not re.findall(r"(?:WHEN|WHERE|AND|OR) [01] (?!=)", " ".join(Warehouse("mssql+pyodbc").ask_everything()))


@pytest.mark.parametrize("driver", GRAMMARS)
def test_the_anti_join_compiles(driver):
    warehouse = Warehouse(driver)
    marks = mark(warehouse.table, warehouse.table, {name: name for name in ("team", "n", "seen", "token")})
    warehouse.table.types.settle(EXAMPLES)
    warehouse.sent.clear()
    marks.unmatched(5)
    marks.sample(list(EXAMPLES), FILTERS[1:2], np.full((2, 2), 0.5), 0)
    with contextlib.suppress(ValueError):  # The stand-in has no counts to give.
        marks.patterns(FILTERS, ["team", "n"])
    assert [statement.count("JOIN") for statement in warehouse.sent] == [0, 0, 0, 2, 2]
