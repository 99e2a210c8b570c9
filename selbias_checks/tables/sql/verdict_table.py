"""The table in a database to which verdicts are appended, for dashboards and for dbt."""

import datetime
import json
from typing import Any

import sqlalchemy as sa

from selbias_checks.errors import SourceError
from selbias_checks.results import Result
from selbias_checks.tables.sql.connections import open_engine, split_name
from selbias_checks.tables.sql.dialects import flavour_of
from selbias_checks.tables.sql.table import describe


def append_verdict(url: str, table: str, result: Result, *, subject: str, run_id: str | None = None) -> None:
    """Add one row to the verdict table, which is created if need be. `subject` names what was checked."""
    row = {
        "checked_at": datetime.datetime.now(datetime.UTC).replace(tzinfo=None),
        "run_id": run_id,
        "subject": subject,
        "check_name": result.check,
        "verdict": result.verdict,
        "passed": result.passed,
        "reason": result.reason,
        "result_json": json.dumps(result.to_dict(), allow_nan=False),
    }
    with open_engine(url, must_exist=False) as engine:
        verdicts = verdict_table(table, engine.dialect)
        try:
            _create(verdicts, engine)
            with engine.begin() as connection:
                connection.execute(verdicts.insert().values(row))
        except sa.exc.SQLAlchemyError as error:
            raise SourceError(f"The verdict could not be added to {table!r}: {describe(error)}") from None


def verdict_table(table: str, dialect: sa.Dialect) -> sa.Table:
    """No column is declared NOT NULL, which some of Trino's connectors refuse."""
    schema, name = split_name(table, dialect)
    flavour = flavour_of(dialect)
    text = _Spelled(flavour.long_text) if flavour.long_text else sa.Text()
    return sa.Table(
        name,
        sa.MetaData(),
        sa.Column("checked_at", _Spelled(flavour.precise_time) if flavour.precise_time else sa.DateTime),
        sa.Column("run_id", text),
        sa.Column("subject", text),
        sa.Column("check_name", text),
        sa.Column("verdict", text),
        sa.Column("passed", sa.Boolean),
        sa.Column("reason", text),
        sa.Column("result_json", text),
        schema=schema,
    )


class _Spelled(sa.types.UserDefinedType[Any]):
    cache_ok = True

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling

    def get_col_spec(self, **_: Any) -> str:
        return self.spelling


def _create(table: sa.Table, engine: sa.Engine) -> None:
    if _exists(table, engine):
        return
    try:
        table.create(engine)
    except sa.exc.DBAPIError:
        # Another worker may have created it between the look and the CREATE.
        if not _exists(table, engine):
            raise


def _exists(table: sa.Table, engine: sa.Engine) -> bool:
    if "." not in (table.schema or ""):
        return sa.inspect(engine).has_table(table.name, table.schema)
    # Most dialects cannot look a table up in a catalog.
    with engine.connect() as connection:
        try:
            connection.execute(sa.select(sa.literal_column("1")).select_from(table).where(sa.false())).all()
        except sa.exc.DBAPIError:
            return False
    return True
