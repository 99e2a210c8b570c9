import pytest
from sql_tables import SqlContract


class TestMariaDB(SqlContract):
    caseless = "utf8mb4_general_ci"
    has_infinity = False

    @pytest.fixture
    def engine(self, mariadb):
        return mariadb
