import pyarrow as pa
import pytest
import sqlalchemy as sa
from sql_tables import SqlContract, write
from table_contract import MESSY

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


class TestSQLite(SqlContract):
    dialect = "sqlite"
    caseless = "NOCASE"
    has_decimals = False
    width = 1000

    def test_text_in_a_numeric_column_is_not_read_as_zero(self, engine):
        name = write(engine, pa.table({"x": [1 / 3] * 6000}))
        with engine.begin() as connection:
            connection.exec_driver_sql(f"insert into {name} values ('n/a')")
        table = SqlTable(sa.table(name), engine.connect)
        assert table.tally(["x"]) == {(1 / 3,): 6000, (None,): 1}

    def test_many_filters_are_all_counted(self, load):
        filters = [OneOf("n", (n,)) for n in range(-450, 0)]
        assert load(MESSY).count(filters) == [0] * 449 + [1]
