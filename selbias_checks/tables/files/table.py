"""A table that is too large to hold, which DuckDB samples and counts in its files."""

from collections.abc import Sequence

import duckdb
import duckdb_engine
import sqlalchemy as sa

from selbias_checks.tables.files.scratch import identifier
from selbias_checks.tables.sql.table import SqlTable


class FileTable(SqlTable):
    """The view `file` in `database`, which is this table's alone: a caller may add tables to join it with."""

    def __init__(self, database: duckdb.DuckDBPyConnection, query: str, names: Sequence[str], typed: bool) -> None:
        database.execute(f"CREATE VIEW file ({', '.join(map(identifier, names))}) AS {query}")
        connection = duckdb_engine.ConnectionWrapper(database)
        self.engine = sa.create_engine("duckdb://", creator=lambda: connection, poolclass=sa.StaticPool)
        super().__init__(sa.table("file"), self.engine.connect, typed)
        self.database = database

    @property
    def table_name(self) -> None:
        """The view is nothing that a reader of a report could query."""
        return None
