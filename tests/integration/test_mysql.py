"""MySQL and MariaDB."""

import pytest
import sqlalchemy as sa
from random_rules import assert_rules_agree, awkward_rows, counter
from sql_tables import SqlContract, url_of, write
from table_contract import assert_reads_odd_types
from warehouse_contract import WarehouseContract, assert_names_the_lost_label, with_a_lost_label

import selbias_checks as sb
from selbias_checks.results import RowCounts
from selbias_checks.selection.result import SelectionResult
from selbias_checks.tables.database import open_table
from selbias_checks.tables.sql.table import SqlTable
from selbias_checks.tables.sql.verdict_table import append_verdict


@pytest.fixture(params=["mysql", "mariadb"])
def server(request):
    return request.getfixturevalue(request.param)


class TestMariaDB(SqlContract):
    caseless = "utf8mb4_general_ci"
    has_infinity = False

    @pytest.fixture
    def engine(self, mariadb):
        return mariadb


class TestMySQL(WarehouseContract):
    caseless = "utf8mb4_0900_ai_ci"
    has_infinity = False

    @pytest.fixture
    def engine(self, mysql):
        return mysql


@pytest.mark.parametrize("mode", ["", "NO_BACKSLASH_ESCAPES,ANSI_QUOTES"])
def test_random_rules(server, mode):
    name = write(server, awkward_rows().drop_columns("meta"))
    table = SqlTable(sa.table(name), server.connect)
    assert_rules_agree(
        300, table, counter(server, name, f"set sql_mode = '{mode}'"), "mysql" if mode else table.dialect
    )


@pytest.mark.parametrize("size", [100_000, 3_000_000])
def test_a_long_text_or_a_json_column_stops_no_check(server, size):
    name = write(server, with_a_lost_label().assign(id=lambda rows: range(len(rows))))
    with server.begin() as connection:
        connection.exec_driver_sql(f"alter table {name} add note longtext, add extra json")
        connection.exec_driver_sql(f"update {name} set note = repeat('x', if(id = 7, {size}, id mod 3))")
        connection.exec_driver_sql(f"update {name} set extra = json_object('note', note)")
    with open_table(url_of(server), table=name) as table:
        assert_names_the_lost_label(table)
        assert max(map(len, table.sample_rows(["note"], 5000, 0)["note"])) == size
        assert sb.detect_new_selection_bias(table, upstream=table, key="id").verdict == "pass"


def test_odd_types(server):
    row = "('25:00:00.5', 0.1, '9999-12-31 23:59:59.999999', 'a')"
    with server.begin() as connection:
        connection.exec_driver_sql("create table t (wait time(6), rate float, until datetime(6), raw blob)")
        connection.exec_driver_sql(f"insert into t values {row}, {row}, (null, null, null, null)")
    with open_table(url_of(server), table="t") as table:
        assert_reads_odd_types(table)
        assert (table.dialect, table.table_name) == ("mariadb" if server.dialect.is_mariadb else "mysql", "t")


def test_a_result_too_long_for_a_text_column_is_stored_whole(server):
    reason = "é" * 70_000
    result = SelectionResult(
        verdict="fail", reason=reason, options={"on_inconclusive": "fail"}, rows=RowCounts(0, 0, 0)
    )
    append_verdict(url_of(server), "verdicts", result, subject="t")
    with server.connect() as connection:
        assert connection.exec_driver_sql("select reason from verdicts").scalar() == reason
