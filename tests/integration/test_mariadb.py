import pytest
from sql_tables import SqlContract, url_of

from selbias_checks.results import RowCounts
from selbias_checks.selection.result import SelectionResult
from selbias_checks.tables.sql.verdict_table import append_verdict


class TestMariaDB(SqlContract):
    caseless = "utf8mb4_general_ci"
    has_infinity = False

    @pytest.fixture
    def engine(self, mariadb):
        return mariadb


def test_a_result_too_long_for_a_text_column_is_stored_whole(mariadb):
    reason = "é" * 70_000
    result = SelectionResult(
        verdict="fail", reason=reason, options={"on_inconclusive": "fail"}, rows=RowCounts(0, 0, 0)
    )
    append_verdict(url_of(mariadb), "verdicts", result, subject="t")
    with mariadb.connect() as connection:
        assert connection.exec_driver_sql("select reason from verdicts").scalar() == reason
