"""A table or query in a database that is named by a URL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import sqlalchemy as sa

from selbias_checks.errors import InputError
from selbias_checks.tables.sql.connections import open_engine, split_name
from selbias_checks.tables.sql.table import SqlTable


@contextmanager
def open_table(url: str, *, table: str | None = None, query: str | None = None) -> Iterator[SqlTable]:
    """Open rows in a database for any check, which then samples and counts them there. Nothing is committed.

    Args:
        url: A SQLAlchemy URL. No message shows its password.
        table: `name`, `schema.name` or `catalog.schema.name`, in the letter case that the database stores.
        query: A SELECT statement, instead of `table`.

    Yields:
        The table, which can be used until the block ends.
    """
    with open_tables(url, [(table, query)]) as (opened,):
        yield opened


@contextmanager
def open_tables(url: str, sources: Sequence[tuple[str | None, str | None]]) -> Iterator[list[SqlTable]]:
    """As `open_table` for each pair of a table and a query, on one engine, so that they can be joined."""
    if any(not (table or query) or None not in (table, query) for table, query in sources):
        raise InputError("Give either a table or a query to read from the database.")
    with open_engine(url, must_exist=True) as engine:
        tables = []
        for table, query in sources:
            rows = table_source(table, engine.dialect) if table else query_source(str(query))
            tables.append(SqlTable(rows, engine.connect))
            tables[-1].source = table
        yield tables


def table_source(table: str, dialect: sa.Dialect) -> sa.TableClause:
    schema, name = split_name(table, dialect)
    return sa.table(name, schema=schema)


def query_source(query: str) -> sa.TextClause:
    """A user's SELECT, fit to be a subquery: colons are not parameters, and a line break ends a closing comment."""
    return sa.text(query.strip().rstrip(";").replace(":", r"\:") + "\n")
