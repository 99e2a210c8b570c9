"""Reaching a database by its URL, and a table by its dotted name. No message shows a password."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

import sqlalchemy as sa

from selbias_checks.errors import InputError, MissingDependencyError, SourceError

_DRIVER_EXTRAS = {"postgresql": "postgres", "duckdb": "duckdb", "mysql": "mysql", "mariadb": "mysql"}
_LOG_SUFFIXES = ("-wal", "-shm", "-journal", ".wal")
"""Of the files in which SQLite and DuckDB keep changes that the main file does not yet have."""
_SECRET_PARAMETER = re.compile("pass|pwd|secret|token|key|odbc_connect", re.IGNORECASE)


def split_name(table: str, dialect: sa.Dialect) -> tuple[str | None, str]:
    """The schema and the name of `[[catalog.]schema.]name`, for SQLAlchemy. Double quotes protect a dot."""
    try:
        parts = next(csv.reader([table], delimiter=".", strict=True), [])
    except csv.Error:
        parts = []
    if not 1 <= len(parts) <= 3 or not all(parts):
        raise InputError(f"{table!r} is no table name. Write name, schema.name or catalog.schema.name.")
    *path, name = parts
    if len(path) < 2:
        return next(iter(path), None), name
    # SQLAlchemy knows no catalogs, so both parts go as one schema that is quoted already.
    return sa.quoted_name(".".join(map(dialect.identifier_preparer.quote, path)), quote=False), name


@contextmanager
def open_engine(text: str, must_exist: bool) -> Iterator[sa.Engine]:
    """Without `must_exist`, a SQLite or DuckDB file is created if need be."""
    url = _parse(text)
    backend = url.get_backend_name()
    if must_exist and (file := _database_file(url)) and not Path(file).is_file():
        # Connecting would create it.
        raise SourceError(f"There is no database file {file!r}.")
    try:
        engine = sa.create_engine(url)
    except (ImportError, sa.exc.NoSuchModuleError) as error:
        if url.drivername in ("mysql", "mariadb"):
            raise MissingDependencyError(
                f"The default driver for {backend} is not installed. Start the URL with {backend}+pymysql:// instead."
            ) from None
        if backend in _DRIVER_EXTRAS:
            missing = getattr(error, "name", None) or f"The driver for {url.drivername}"
            raise MissingDependencyError.for_extra(missing, _DRIVER_EXTRAS[backend]) from None
        raise MissingDependencyError(f"No SQLAlchemy driver for {url.drivername!r} is installed: {error}") from None
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(f"This is not a valid {backend} URL. See SQLAlchemy's page on that dialect.") from None
    try:
        yield engine
    except SourceError as error:
        raise SourceError(_redact(str(error), url)) from None
    finally:
        engine.dispose()


def database_files(text: str) -> list[str]:
    """The files that hold the database at this URL, its logs included; none if a server holds it."""
    file = _database_file(_parse(text))
    return [file + suffix for suffix in ("", *_LOG_SUFFIXES)] if file else []


def _database_file(url: sa.URL) -> str | None:
    if url.get_backend_name() not in ("sqlite", "duckdb") or url.query.get("mode") == "memory":
        return None
    name = url.database or ""
    if name.startswith("file:"):
        name = unquote(urlsplit(name).path)
    # As in :memory:, or md: for MotherDuck. One letter is a drive.
    return None if re.match(r"$|:|\w{2,}:", name) else name


def _parse(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError("The database URL must look like dialect://user:password@host:port/database.") from None
    # The rest of such a password would be taken for the host, and be printed as one.
    if url.password is not None and "@" in text.partition("://")[2].partition(":")[2].partition("@")[2]:
        raise InputError("The database URL has more than one '@'. Write an '@' in a password as %40.")
    return url


def _redact(message: str, url: sa.URL) -> str:
    secrets = [url.password or ""]
    secrets += [
        value for key, values in url.normalized_query.items() if _SECRET_PARAMETER.search(key) for value in values
    ]
    for secret in filter(None, secrets):
        message = message.replace(secret, "***")
    return message
