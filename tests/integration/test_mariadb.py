import pytest
from sql_tables import SqlContract, url_of
from table_contract import assert_reads_odd_types

from selbias_checks.results import RowCounts
from selbias_checks.selection.result import SelectionResult
from selbias_checks.tables.database import open_table
from selbias_checks.tables.sql.verdict_table import append_verdict


class TestMariaDB(SqlContract):
    caseless = "utf8mb4_general_ci"
    has_infinity = False

    @pytest.fixture
    def engine(self, mariadb):
        return mariadb


def test_odd_types(mariadb):
    row = "('25:00:00.5', 0.1, '9999-12-31 23:59:59.999999', 'a')"
    with mariadb.begin() as connection:
        connection.exec_driver_sql("create table t (wait time(6), rate float, until datetime(6), raw blob)")
        connection.exec_driver_sql(f"insert into t values {row}, {row}, (null, null, null, null)")
    with open_table(url_of(mariadb), table="t") as table:
        assert_reads_odd_types(table)
        assert (table.dialect, table.table_name) == ("mariadb", "t")


def test_a_result_too_long_for_a_text_column_is_stored_whole(mariadb):
    reason = "é" * 70_000
    result = SelectionResult(
        verdict="fail", reason=reason, options={"on_inconclusive": "fail"}, rows=RowCounts(0, 0, 0)
    )
    append_verdict(url_of(mariadb), "verdicts", result, subject="t")
    with mariadb.connect() as connection:
        assert connection.exec_driver_sql("select reason from verdicts").scalar() == reason
