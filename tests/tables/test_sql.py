import datetime
import re

import duckdb
import pyarrow as pa
import pytest
import sqlalchemy as sa
from sql_tables import SqlContract, statements, write
from table_contract import MESSY, TOKEN, assert_reads_odd_types

from selbias_checks.tables.batches import Periods
from selbias_checks.tables.database import query_source
from selbias_checks.tables.filters import OneOf
from selbias_checks.tables.sql.table import SqlTable


@pytest.fixture
def engine(request, tmp_path):
    engine = sa.create_engine(f"{request.cls.dialect}:///{tmp_path}/test.db")
    yield engine
    engine.dispose()


class TestDuckDB(SqlContract):
    dialect = "duckdb"
    caseless = "NOCASE"

    def test_odd_types(self, engine):
        query = f"""select interval '25:00:00.5' as wait, time '12:45' as pickup, 0.1::float as rate,
            '{TOKEN}'::uuid as token, timestamp '9999-12-31 23:59:59.999999' as until, [1, 2] as tags, 'a'::blob as raw
            from range(2) union all select null, null, null, null, null, null, null"""
        assert_reads_odd_types(SqlTable(query_source(query), engine.connect))

    def test_a_large_table_is_sampled_without_a_sort(self, engine, load, monkeypatch):
        monkeypatch.setattr("selbias_checks.tables.sql.table.MOST_ROWS_SORTED", 5)
        sent = statements(engine)
        self.test_each_group_of_a_sorted_table_is_sampled_uniformly(load)
        self.test_copies_of_a_row_are_drawn_independently(load)
        self.test_every_group_is_reported_even_with_no_usable_row(load)
        self.test_map_segments_applies_the_fit_to_every_group(load)
        self.test_a_sample_can_be_confined_to_a_filter(load)
        assert load(MESSY).sample_rows(["n"], 2, 0, OneOf("n", (99,))).empty
        assert not [statement for statement in sent if re.search(r"OVER \((?!\))", statement)]


class TestSQLite(SqlContract):
    dialect = "sqlite"
    caseless = "NOCASE"
    has_decimals = False
    width = 1000  # It refuses an expression that is this deep.

    def test_text_in_a_numeric_column_is_not_read_as_zero(self, engine):
        name = write(engine, pa.table({"x": [1 / 3] * 6000}))
        with engine.begin() as connection:
            connection.exec_driver_sql(f"insert into {name} values ('n/a')")
        table = SqlTable(sa.table(name), engine.connect)
        assert table.tally(["x"]) == {(1 / 3,): 6000, (None,): 1}

    def test_many_filters_are_all_counted(self, load):
        filters = [OneOf("n", (n,)) for n in range(-450, 0)]
        assert load(MESSY).count(filters) == [0] * 449 + [1]


@pytest.mark.parametrize("day", [datetime.datetime(1, 1, 1), datetime.datetime(9999, 12, 30)], ids=str)
def test_a_batch_at_either_end_of_the_calendar_is_counted(day, tmp_path):
    with duckdb.connect(tmp_path / "days.db") as connection:
        connection.execute("CREATE TABLE t AS SELECT ?::TIMESTAMP AS seen", [day])
    engine = sa.create_engine(f"duckdb:///{tmp_path}/days.db")
    batching = Periods("seen", (day, day + datetime.timedelta(days=1)))
    assert SqlTable(sa.table("t"), engine.connect).count_by_batch(batching, [], 10).rows.tolist() == [1]
    engine.dispose()
