"""Random rules mean the same in memory, in a table's counts, and as SQL that is pasted into each engine."""

import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa
from random_rules import assert_rules_agree, awkward_rows, counter, counts_query
from sql_tables import write

import selbias_checks as sb
from selbias_checks.tables.sources import as_table
from selbias_checks.tables.sql.table import SqlTable

# PySpark leaves its sockets to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.mark.parametrize("conforming", ["on", "off"])
def test_postgres_outside_utc(postgres, conforming):
    name = write(postgres, awkward_rows().drop_columns("meta"))
    with postgres.begin() as connection:
        connection.exec_driver_sql(f"alter table {name} add meta jsonb; update {name} set meta = cast(tags as jsonb)")
    settings = "set timezone = 'America/Los_Angeles'", f"set standard_conforming_strings = {conforming}"
    table = SqlTable(sa.table(name), postgres.connect)
    assert_rules_agree(300, table, counter(postgres, name, *settings), "postgresql", ("meta", "tags"))


def test_spark_outside_utc(spark, tmp_path):
    pq.write_table(awkward_rows(), tmp_path / "rows.parquet")
    frame = spark.read.parquet(str(tmp_path / "rows.parquet"))
    frame.createOrReplaceTempView("t")

    def count_where(conditions):
        return list(spark.sql(counts_query("t", conditions)).first())

    assert_rules_agree(40, as_table(frame), count_where, "spark", ("meta", "tags"))
    keys = sb.parse_region(f"n in ({', '.join(map(str, range(2, 2002)))})")
    expected = keys.contains(awkward_rows()).sum()
    assert as_table(frame).count([keys.filter()]) == count_where([keys.sql("spark")]) == [expected]
