"""The table in a database to which verdicts are appended, for dashboards and for dbt."""

import datetime
import json
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from selbias_checks.errors import SourceError
from selbias_checks.results import Result
from selbias_checks.tables.sql.connections import open_engine, split_name
from selbias_checks.tables.sql.dialects import flavour_of
from selbias_checks.tables.sql.table import describe


def append_verdict(
    url: str, table: str, result: Result, *, subject: str, run_id: str | None = None, **beside: Any
) -> None:
    """Add one row to the verdict table. `subject` names what was checked, and `beside` joins the stored result."""
    append_row(url, table, result.to_dict() | beside, passed=result.passed, subject=subject, run_id=run_id)


def append_row(url: str, table: str, stored: dict[str, Any], *, passed: bool, subject: str, run_id: str | None) -> None:
    """The table is created if need be. One that exists is never altered, and gets the columns that it has."""
    row = {
        "checked_at": datetime.datetime.now(datetime.UTC).replace(tzinfo=None),
        "run_id": run_id,
        "subject": subject,
        "check_name": stored["check"],
        "verdict": stored["verdict"],
        "passed": passed,
        "reason": stored["reason"],
        "result_json": json.dumps(stored, allow_nan=False),
    }
    with open_engine(url, must_exist=False) as engine:
        verdicts = verdict_table(table, engine.dialect)
        try:
            if "batch" in _created(verdicts, engine):
                row["batch"] = stored.get("batch")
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
        sa.Column("batch", text),
        schema=schema,
    )


class _Spelled(sa.types.UserDefinedType[Any]):
    cache_ok = True

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling

    def get_col_spec(self, **_: Any) -> str:
        return self.spelling


def _created(table: sa.Table, engine: sa.Engine) -> list[str]:
    """The names of the table's columns, once it exists."""
    with suppress(sa.exc.DBAPIError):
        return _columns(table, engine)
    try:
        table.create(engine)
    except sa.exc.DBAPIError:
        with suppress(sa.exc.DBAPIError):  # Another worker may have created it between the look and the CREATE.
            return _columns(table, engine)
        raise
    return table.columns.keys()


def _columns(table: sa.Table, engine: sa.Engine) -> list[str]:
    """By a query, since most dialects cannot look a table up in a catalog."""
    with engine.connect() as connection:
        found = connection.execute(sa.select(sa.text("*")).select_from(table).where(sa.text("1 = 0")))
        found.all()
        return list(map(str.lower, found.keys()))
