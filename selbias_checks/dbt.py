"""The dbt-duckdb plugin. It registers the SQL function that the generic tests in dbt_package/ call."""

import json
from typing import Any

import duckdb

from selbias_checks.errors import MissingDependencyError
from selbias_checks.gates import BY_CHECK
from selbias_checks.results import Result
from selbias_checks.stored_options import run_stored, stored_options

try:
    import sqlalchemy as sa
    from dbt.adapters.duckdb.plugins import BasePlugin
    from dbt.adapters.events.logging import AdapterLogger
    from duckdb_engine import ConnectionWrapper
except ImportError as error:
    raise MissingDependencyError.for_extra(error.name or "dbt-duckdb", "dbt") from error

from selbias_checks.tables.database import query_source
from selbias_checks.tables.files.scratch import literal
from selbias_checks.tables.sql.table import SqlTable

_ROW = {"verdict": "VARCHAR", "passed": "BOOLEAN", "reason": "VARCHAR", "result_json": "VARCHAR"}


class Plugin(BasePlugin):
    def configure_connection(self, conn: duckdb.DuckDBPyConnection) -> None:
        # `conn` is busy while the function runs if it is the caller, so connections are spawned from a spare one.
        spare = conn.cursor()

        def connect() -> ConnectionWrapper:
            cursor = spare.cursor()
            # As dbt does for its own cursors. A setting such as the time zone decides which rows a view has.
            for key, value in (self.creds.settings or {}).items():
                cursor.execute(f"SET {key} = {literal(str(value))}")
            return ConnectionWrapper(cursor)

        engine = sa.create_engine("duckdb://", creator=connect, poolclass=sa.NullPool)

        def selbias_check(check: str, relation: str, options: str) -> dict[str, object]:
            result = _run(check, relation, json.loads(options), engine)
            AdapterLogger("selbias").info(f"{relation}: {result.verdict}. {result.reason}")
            values = (result.verdict, result.passed, result.reason, json.dumps(result.to_dict()))
            return dict(zip(_ROW, values, strict=True))

        text = duckdb.sqltype("VARCHAR")
        conn.create_function("selbias_check", selbias_check, [text] * 3, duckdb.struct_type(_ROW), side_effects=True)


def _run(check: str, relation: str, given: dict[str, Any], engine: sa.Engine) -> Result:
    gate, upstream = BY_CHECK[check], None
    stored = stored_options(gate, given)
    if stored.get("upstream"):
        upstream = _table(stored["upstream"], engine)
    return run_stored(gate, _table(relation, engine), stored, upstream)


def _table(relation: str, engine: sa.Engine) -> SqlTable:
    table = SqlTable(query_source(f"select * from {relation}"), engine.connect)
    table.source = relation
    return table
