"""A table that is too large to hold, which DuckDB samples and counts in its files."""

import datetime
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import duckdb
import duckdb_engine
import sqlalchemy as sa

from selbias_checks.tables.batches import Extent
from selbias_checks.tables.files.scratch import identifier
from selbias_checks.tables.sql.base import Schema
from selbias_checks.tables.sql.table import SqlTable
from selbias_checks.tables.types.columns import Storage


class FileTable(SqlTable):
    """The view `file` in `database`, which is this table's alone: a caller may add tables to join it with."""

    def __init__(
        self,
        database: duckdb.DuckDBPyConnection,
        query: str,
        names: Sequence[str],
        categories: Collection[str],
        zones: Mapping[str, str],
    ) -> None:
        database.execute(f"CREATE VIEW file ({', '.join(map(identifier, names))}) AS {query}")
        connection = duckdb_engine.ConnectionWrapper(database)
        self.engine = sa.create_engine("duckdb://", creator=lambda: connection, poolclass=sa.StaticPool)
        super().__init__(sa.table("file"), self.engine.connect)
        self.database, self._categories = database, categories
        # As in a frame, an offset such as +09:00 is not the name of a zone.
        self._zones = {name.strip(): zone for name, zone in zones.items() if zone[0].isalpha()}

    @property
    def table_name(self) -> None:
        """The view is nothing that a reader of a report could query."""
        return None

    def within(self, column: str, start: datetime.datetime, end: datetime.datetime) -> "FileTable":
        """All rows, since the types were decided when the files were opened."""
        return self

    def extent(self, column: str) -> Extent:
        return replace(super().extent(column), zone=self._zones.get(column))

    def _read_schema(self) -> Schema:
        schema = super()._read_schema()
        pairs = zip(schema.names, schema.declared, strict=True)
        return replace(
            schema, declared=[Storage.CATEGORY if name in self._categories else each for name, each in pairs]
        )
