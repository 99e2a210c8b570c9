"""A rule's SQL holds for the rows of its mask. tests/integration/test_rules.py does the same on servers and Spark."""

import re

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from random_rules import assert_rules_agree, awkward_rows, counter
from sql_tables import write

import selbias_checks as sb
from selbias_checks.regions.base import resolved
from selbias_checks.regions.grammar import MAX_NESTING
from selbias_checks.tables.sql.dialects import FLAVOURS
from selbias_checks.tables.sql.quoting import DIALECTS
from selbias_checks.tables.sql.table import SqlTable

IN_LOS_ANGELES = "set timezone = 'America/Los_Angeles'"


@pytest.fixture
def sqlite(tmp_path):
    engine = sa.create_engine(f"sqlite:///{tmp_path}/rows.db")
    yield engine
    engine.dispose()


def table_of(engine, name):
    return SqlTable(sa.table(name), engine.connect)


def test_random_rules_on_sqlite(sqlite):
    name = write(sqlite, awkward_rows().drop_columns("meta"))
    assert_rules_agree(100, table_of(sqlite, name), counter(sqlite, name), "sqlite")


def test_random_rules_on_duckdb_outside_utc(tmp_path):
    with duckdb.connect(tmp_path / "rows.db") as connection:
        connection.from_arrow(awkward_rows()).create("t")
    engine = sa.create_engine(f"duckdb:///{tmp_path}/rows.db")
    sa.event.listen(engine, "connect", lambda connection, _: connection.execute(IN_LOS_ANGELES))
    assert_rules_agree(100, table_of(engine, "t"), counter(engine, "t", IN_LOS_ANGELES), "duckdb", ("meta", "tags"))
    engine.dispose()


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
@pytest.mark.parametrize(
    ("rule", "rows"),
    [("hour(at) < 6", 3), ("at <= '2024-01-02'", 2), ("at = '2024-01-02'", 2), ("at > '2024-01-02'", 2)],
)
def test_times_written_as_text(dialect, rule, rows):
    frame = pd.DataFrame(
        {"at": ["2024-01-02", "2024-01-01T19:00:00-05:00", "2024-01-02T05:59:00Z", "2024-01-02 06:00:00"]}
    )
    engine, region = sa.create_engine(f"{dialect}:///:memory:", poolclass=sa.StaticPool), sb.parse_region(rule)
    name = write(engine, frame)
    with engine.connect() as connection:
        if dialect == "duckdb":
            connection.exec_driver_sql(IN_LOS_ANGELES)
        assert connection.exec_driver_sql(f"select count(*) from {name} where {region.sql(dialect)}").scalar() == rows
    engine.dispose()


def deepest_rule():
    rule = "n = 3"
    for level in range(MAX_NESTING):
        rule = f"n > 0 and ({rule})" if level % 2 else f"n = 5 or ({rule})"
    return rule


@pytest.mark.parametrize(
    ("rule", "rows"),
    [
        (f"n in ({', '.join(map(str, range(0, 4000, 2)))})", 5),
        (f"key not in ({', '.join(repr(f'k{n}') for n in range(3, 2003))})", 3),
        (" or ".join(f"n = {n}" for n in range(3, 1203)), 7),
        (f"contains_word(key, {', '.join(repr(f'k{n}') for n in range(3, 1203))})", 7),
        (deepest_rule(), 2),
    ],
    ids=["numbers", "labels", "alternatives", "words", "brackets"],
)
def test_long_and_deep_rules_run(sqlite, rule, rows):
    frame, region = pd.DataFrame({"n": range(10), "key": [f"k{n}" for n in range(10)]}), sb.parse_region(rule)
    name = write(sqlite, frame)
    table = table_of(sqlite, name)
    assert region.contains(frame).sum() == rows
    assert table.count([resolved(region.filter(), table)]) == counter(sqlite, name)([region.sql("sqlite")]) == [rows]


def test_a_condition_can_follow_and():
    assert sb.parse_region("a < 1 or b < 2").sql() == '("a" < 1 OR "b" < 2)'


def test_standard_sql_takes_a_dotted_name_for_a_column():
    assert sb.parse_region("Sepal.Length < 5").sql() == '"Sepal.Length" < 5'


@pytest.mark.parametrize(
    ("rule", "rows"),
    [
        ("single <= 0.1", 1),
        ("single between 0.1 and 0.7", 2),
        ("single = 0.1", 1),
        ("single = 0.10000000149011612", 1),
        ("code in (120, 7)", 2),
    ],
)
def test_float32_and_numbers_in_text(rule, rows):
    frame = pd.DataFrame({"single": [0.1, 0.7, 0.9], "code": ["120", "7", "8"]}).astype({"single": "float32"})
    region = sb.parse_region(rule)
    assert region.contains(frame).sum() == rows
    with duckdb.connect() as connection:
        assert len(connection.from_df(frame).filter(region.sql("duckdb")).fetchall()) == rows


@pytest.mark.parametrize(("rule", "rows"), [("word_count(text) >= 1000", 2), ("word_count(text) > 1000", 1)])
def test_counts_at_the_most_that_a_pattern_can_repeat(rule, rows):
    frame = pd.DataFrame({"text": ["a " * words for words in (999, 1000, 1001)]})
    with duckdb.connect() as connection:
        for written in (rule, rule.replace("word", "letter")):
            assert len(connection.from_df(frame).filter(sb.parse_region(written).sql("duckdb")).fetchall()) == rows


def test_long_fractions_reach_duckdb_exactly():
    frame = pd.DataFrame({"x": np.random.default_rng(0).random(200)})
    region = sb.parse_region(f"x in ({', '.join(map(str, frame.x))})")
    with duckdb.connect() as connection:
        assert len(connection.from_df(frame).filter(region.sql("duckdb")).fetchall()) == len(frame)


def test_a_word_in_a_field_differs_from_a_number(sqlite):
    frame, region = pd.DataFrame({"meta": ['{"a": 3}', '{"a": "three"}', "{}"]}), sb.parse_region("meta.a <> 3")
    assert counter(sqlite, write(sqlite, frame))([region.sql("sqlite")]) == [region.contains(frame).sum()] == [1]


@pytest.mark.parametrize("rule", ["length(n) > 1", "contains_word(n, 'a')", "n.field = 1"])
def test_numbers_have_no_words_and_no_fields(sqlite, rule):
    frame, region = pd.DataFrame({"n": [10, 20]}), sb.parse_region(rule)
    table = table_of(sqlite, write(sqlite, frame))
    for count in (lambda: region.contains(frame), lambda: table.count([resolved(region.filter(), table)])):
        with pytest.raises(sb.InputError, match="Column 'n'"):
            count()


def test_a_missing_column_is_an_error_in_sqlite_and_not_text(sqlite):
    name = write(sqlite, pd.DataFrame({"n": [1]}))
    with pytest.raises(sqlite.dialect.dbapi.OperationalError, match="no such column"):
        counter(sqlite, name)([sb.parse_region("origin <> 'JFK'").sql("sqlite")])


@pytest.mark.parametrize(
    ("dialect", "name", "text"),
    [
        (None, '"a""b]"', "'it''s\\'"),
        ("postgresql", '"a""b]"', "('it''s' || CHR(92))"),
        ("mysql", '`a"b]`', "CONCAT('it''s', CHAR(92 USING utf8mb4))"),
        ("spark", '`a"b]`', "('it' || CHR(39) || 's' || CHR(92))"),
        ("bigquery", '`a"b]`', r"'it\'s\\'"),
        ("snowflake", '"a""b]"', r"'it''s\\'"),
        ("redshift", '"a""b]"', r"'it''s\\'"),
        ("mssql", '[a"b]]]', "(N'it''s' + NCHAR(92))"),
    ],
)
def test_names_and_text_are_quoted_as_the_engine_reads_them(dialect, name, text):
    written = sb.parse_region("`a\"b]` = 'it''s\\'").sql(dialect)
    assert name in written
    assert written.endswith(f" = {text}")


def test_snowflake_gets_a_lower_case_name_as_it_stores_it():
    assert (
        sb.parse_region("member = true and Member2 = false").sql("snowflake") == '"MEMBER" = TRUE AND "Member2" = FALSE'
    )


@pytest.mark.parametrize(
    ("rule", "dialect", "message"),
    [
        ("a < 1", "postgres", "one of .*bigquery.*postgresql"),
        ("word_count(text) < 5", None, "Name the engine"),
        ("word_count(text) < 5", "mssql", "word_count on mssql"),
        ("contains_word(text, 'a')", "mssql", "contains_word on mssql"),
        ('meta.`a"b` = 1', "duckdb", "JSON path cannot name"),
        ("`${x}` = 1", "spark", "cannot be quoted"),
        ("`a``b` = 1", "bigquery", "cannot be quoted"),
    ],
)
def test_what_an_engine_cannot_do_is_refused(rule, dialect, message):
    with pytest.raises(sb.InputError, match=message):
        sb.parse_region(rule).sql(dialect)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_boundary_has_sql_in_every_dialect(dialect):
    assert sb.Boundary.parse("a - 2*b <= 8").sql(dialect) == sb.parse_region("a - 2*b <= 8").sql(dialect)


@pytest.mark.parametrize("dialect", FLAVOURS)
def test_each_way_to_read_a_number_can_stand_beside_any_operator(dialect):
    for name in ("number", "short_number", "text_number", "nan_to_null", "length"):
        outside, removed = getattr(FLAVOURS[dialect], name) or "", 1
        while removed:
            outside, removed = re.subn(r"'[^']*'|\([^()']*\)|CASE .* END", "", outside)
        assert not re.search("[-+*/]", outside), name
