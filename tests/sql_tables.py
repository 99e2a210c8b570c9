"""Put test rows into a database, and what every SQL dialect must do with them."""

import datetime
import functools
import json
import re
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import mysql
from table_contract import MESSY, START, CollationContract, TableContract, arrow, by_key, events

from selbias_checks.errors import SourceError
from selbias_checks.tables.batches import Periods
from selbias_checks.tables.database import open_table
from selbias_checks.tables.filters import IsNull
from selbias_checks.tables.frames.table import FrameTable
from selbias_checks.tables.sql.table import SqlTable

TYPES = {
    pa.types.is_floating: sa.Double(asdecimal=False),
    pa.types.is_integer: sa.BigInteger,
    pa.types.is_decimal: sa.Numeric(30, 6),
    lambda type_: pa.types.is_timestamp(type_) and type_.tz: sa.DateTime(timezone=True),
    pa.types.is_timestamp: sa.DateTime,
    pa.types.is_boolean: sa.Boolean,
    pa.types.is_date: sa.Date,
}


def write(engine, rows, name=None, collation=None):
    """Create a table from an Arrow table or a pandas frame, and return its name."""
    rows = pa.Table.from_pandas(rows, preserve_index=False) if isinstance(rows, pd.DataFrame) else rows
    name = name or f"t_{uuid.uuid4().hex}"
    if engine.name == "trino":
        return write_iceberg(engine, rows, name)
    keys = [f"c{i}" for i in range(rows.num_columns)]
    columns = [
        sa.Column(field.name, _sql_type(field.type, engine, collation), key=key, quote=True)
        for field, key in zip(rows.schema, keys, strict=True)
    ]
    table = sa.Table(name, sa.MetaData(), *columns)
    with engine.begin() as connection:
        table.create(connection)
        if engine.name == "duckdb":  # Its INSERT takes a millisecond a row.
            connection.connection.driver_connection.from_arrow(rows).insert_into(table.name)
        elif len(rows):
            records = rows.rename_columns(keys).to_pylist()
            connection.execute(table.insert(), [{k: _storable(v, engine) for k, v in row.items()} for row in records])
    return table.name


def write_iceberg(engine, rows, name, partitioning=None):
    """In one statement, since each takes Trino a good part of a second."""
    quote = engine.dialect.identifier_preparer.quote_identifier
    fields = []
    for place, field in enumerate(rows.schema, 1):
        cell = f"json_parse(cells[{place}])" if pa.types.is_struct(field.type) else f"cells[{place}]"
        fields.append(f"cast({cell} as {_trino_type(field.type)}) as {quote(field.name)}")
    literal = json.dumps(as_texts(rows)).replace("'", "''")
    settings = f"with (partitioning = array['{partitioning}'])" if partitioning else ""
    with engine.begin() as connection:
        connection.exec_driver_sql(
            f"create table {name} {settings} as select {', '.join(fields)} "
            f"from unnest(cast(json_parse('{literal}') as array(array(varchar)))) as given (cells)"
        ).all()
    return name


def _trino_type(type_):
    if pa.types.is_struct(type_):
        return "row({})".format(", ".join(f'"{field.name}" {_trino_type(field.type)}' for field in type_))
    if pa.types.is_timestamp(type_):
        return "timestamp(6) with time zone" if type_.tz else "timestamp(6)"
    return next((str(sa.types.to_instance(sql)) for fits, sql in TYPES.items() if fits(type_)), "varchar").replace(
        "NUMERIC", "decimal"
    )


def as_texts(rows):
    """Each row of an Arrow table as texts that an engine casts back to its values. A struct is JSON."""

    def text(value):
        if isinstance(value, datetime.datetime) and value.tzinfo:
            return str(value.astimezone(datetime.UTC))
        if isinstance(value, dict | float):
            return json.dumps(value, ensure_ascii=False)
        return None if value is None else str(value)

    return [list(map(text, row)) for row in zip(*(column.to_pylist() for column in rows.columns), strict=True)]


def _sql_type(type_, engine, collation):
    if engine.name == "mysql" and pa.types.is_timestamp(type_):
        return mysql.DATETIME(fsp=6)
    return next((sql for fits, sql in TYPES.items() if fits(type_)), sa.Text(collation=collation))


def _storable(value, engine):
    """MySQL and MariaDB have no NaN or infinity, and neither they nor SQLite have time zones."""
    if engine.name == "mysql" and isinstance(value, float) and not np.isfinite(value):
        return None
    return value.astimezone(datetime.UTC) if getattr(value, "tzinfo", None) else value


def statements(engine):
    """A list to which every later statement is added."""
    sent = []
    sa.event.listen(engine, "before_cursor_execute", lambda *call: sent.append(call[2]))
    return sent


def url_of(engine):
    return engine.url.render_as_string(hide_password=False)


class SqlContract(TableContract, CollationContract):
    """Needs the fixture `engine`, and `caseless`, the name of a collation that ignores letter case, or None."""

    @pytest.fixture
    def store(self, engine):
        return functools.partial(write, engine)

    @pytest.fixture
    def load_caseless(self, engine, load):
        if self.caseless is None:
            return load
        return lambda rows: SqlTable(sa.table(write(engine, rows, collation=self.caseless)), engine.connect)

    @pytest.fixture
    def load(self, engine, store):
        return lambda rows: SqlTable(sa.table(store(rows)), engine.connect)

    def test_the_sample_is_the_one_drawn_in_memory(self, load):
        rng = np.random.default_rng(1)
        x = np.where(rng.random(5000) < 0.1, np.nan, rng.normal(size=5000).round(1))
        rows = pa.table({"x": x, "y": rng.normal(size=5000), "g": rng.choice(["a", "b"], 5000)})
        tables = load(rows), FrameTable(rows)
        for complete in (True, False):
            ours, theirs = (by_key(table, ["x", "y"], ["g"], 300, 7, complete) for table in tables)
            np.testing.assert_equal(*({key: s.values for key, s in found.items()} for found in (ours, theirs)))

    def test_the_types_of_a_wide_table_take_few_statements(self, engine, load):
        columns = {f"x{i}": [1.0] * 100 for i in range(100)} | {
            "late": [None] * 99 + ["a"],
            "none": pa.nulls(100, "str"),
        }
        table, sent = load(pa.table(columns | {"a": ["1"] * 100, "b": ["2024-03-01"] * 100})), statements(engine)
        assert list(table.kinds.values()) == ["number"] * 100 + ["text", "number", "number", "date"]
        assert len(table.roles.values()) == 104
        assert len(sent) == 3

    def test_only_selects_of_the_needed_columns_are_sent(self, engine, load):
        table, sent = load(MESSY), statements(engine)
        by_key(table, [table.resolve_number("x")], [table.resolve("team")])
        assert all(statement.startswith("SELECT") for statement in sent)
        assert not [statement for statement in sent if "price" in statement]
        assert len([statement for statement in sent if re.match(r"SELECT (/\*.*?\*/ )?\*", statement)]) == 1

    def test_batches_are_counted_in_three_statements_and_many_values_stay_in_the_database(self, engine, load):
        table = load(arrow(events()))
        table.types.settle(table.kinds)
        sent = statements(engine)
        table.count_by_batch(Periods("at", [START, START.replace(day=3)]), ["team", "serial"], 4, [IsNull("level")])
        assert len(sent) == 3
        assert "serial" not in sent[-1]
        assert engine.name == "sqlite" or all(re.search(r"at\W? >= (\(DATE )?'2024-02-28'", text) for text in sent)

    def test_a_column_of_nulls_is_numeric_whatever_its_type(self, load):
        table = load(pa.table({"flag": pa.nulls(3, pa.bool_())}))
        assert by_key(table, [table.resolve_number("flag")])[()].rows_usable == 0

    def test_a_query_is_sent_as_written(self, engine, store):
        label = engine.dialect.identifier_preparer.quote_identifier("N:n")
        query = f"select n as {label} from {store(MESSY)} where team like 'a%' and team <> ':x' -- why"
        with open_table(url_of(engine), query=query) as table:
            assert table.tally(["N:n"]) == {(5,): 1, (4,): 1, (-1,): 1}

    def test_a_missing_table_is_an_error(self, engine, store):
        store(MESSY)
        with pytest.raises(SourceError, match="nowhere"), open_table(url_of(engine), table="nowhere") as table:
            table.resolve("x")
