"""A table in files: CSV, JSON Lines, Parquet, Delta Lake or Excel. A large one is sampled and counted where it lies."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa

from selbias_checks.errors import InputError, SourceError
from selbias_checks.tables.base import Table
from selbias_checks.tables.files.options import FileOptions, Needs
from selbias_checks.tables.files.paths import find_files
from selbias_checks.tables.files.scratch import Rows, Scratch, Tell, identifier, scratch
from selbias_checks.tables.files.text import csv_rows, diagnosis, json_rows
from selbias_checks.tables.frames import FrameTable
from selbias_checks.tables.text_columns import Column, Role, TextRules, to_frame

MOST_BYTES_HELD = 64_000_000
"""Up to this size the needed columns are brought into memory, which is quicker and takes no more than DuckDB would."""


@contextmanager
def open_files(
    paths: Sequence[Path], options: FileOptions, needs: Needs, tell: Tell, tables_open: int = 1
) -> Iterator[Table]:
    """The needed columns of one table, typed. Each path is a file, a folder or a pattern. No file is changed.

    `tables_open` says among how many tables the memory is shared.
    """
    source = ", ".join(map(str, paths))
    with scratch() as work:
        with _reading(source, options):
            parts = _parts(paths, options, needs, work, tell)
            rows = _unite(parts, options, needs, tell)
            columns = _columns(rows, options, needs, work)
            work.limit_memory(len(columns))
            typed = TextRules(options, rows.usual_decimal, rows.has_nulls, tell).read(columns, rows.query, work)
            names = [column.name for column in columns]
            query = f"SELECT {', '.join(typed.expressions)} FROM ({rows.query})"
            # DuckDB cannot tell apart names that differ only in letter case.
            held = typed.size * tables_open <= MOST_BYTES_HELD or len({name.lower() for name in names}) < len(names)
            with work.in_order():
                frame = to_frame(work.database.sql(query), names) if held else None
        table = _in_place(query, names, work) if frame is None else FrameTable(frame)
        table.typed, table.source = True, source
        yield table


def _in_place(query: str, names: Sequence[str], work: Scratch) -> Table:
    import duckdb_engine
    import sqlalchemy as sa

    from selbias_checks.tables.sql.table import SqlTable

    work.database.execute(f"CREATE VIEW file ({', '.join(map(identifier, names))}) AS {query}")
    connection = duckdb_engine.ConnectionWrapper(work.database)
    engine = sa.create_engine("duckdb://", creator=lambda: connection, poolclass=sa.StaticPool)
    return SqlTable(sa.table("file"), engine.connect)


def _parts(paths: Sequence[Path], options: FileOptions, needs: Needs, work: Scratch, tell: Tell) -> list[Rows]:
    files, format = find_files(paths, options.format)
    if options.sheet is not None and format != "excel":
        raise InputError(f"`sheet` is for workbooks, and {files[0]} is not one.")
    work.limit_memory(0)
    if format in ("parquet", "delta"):
        from selbias_checks.tables.files.parquet import delta_rows, parquet_rows

        if format == "delta":
            return [delta_rows(files[0], lambda name: _is_needed(name, options, needs), work)]
        return list(parquet_rows(files, paths))
    parts = []
    for file in files:
        which = f"{file}: " if len(files) > 1 else ""
        with _reading(file, options, which):
            parts.append(_text_rows(file, format, options, needs, work, _prefixed(which, tell)))
    return parts


def _prefixed(which: str, tell: Tell) -> Tell:
    return lambda note: tell(which + note)


def _text_rows(file: Path, format: str, options: FileOptions, needs: Needs, work: Scratch, tell: Tell) -> Rows:
    if format == "jsonl":
        return json_rows(file, options, [*needs.labels, *options.text_columns], work)
    if format == "csv":
        return csv_rows(file, options, work, tell)
    from selbias_checks.tables.files.excel import export_sheet

    export_sheet(file, options.sheet, copy := work.new_file(), tell)
    as_written = replace(options, delimiter=",", quote="double", encoding="utf-8")
    return replace(csv_rows(copy, as_written, work, tell), source=file)


def _is_needed(name: str, options: FileOptions, needs: Needs) -> bool:
    named = [*needs.measures, *needs.labels, *needs.flags, *(needs.others or ()), *options.text_columns]
    return needs.others is None or name.casefold() in map(str.casefold, named)


def _unite(parts: Sequence[Rows], options: FileOptions, needs: Needs, tell: Tell) -> Rows:
    """Rows of several files as one table. Columns are matched by name in any letter case, and DuckDB widens types."""
    if len(parts) == 1:
        return parts[0]
    names: dict[str, str] = {}
    for part in parts:
        if repeated := [name for name, count in Counter(map(str.casefold, part.names)).items() if count > 1]:
            raise InputError(
                f"{part.source} has more than one column named {repeated[0]!r}. Rename or drop the copies."
            )
        for name in part.names:
            names.setdefault(name.casefold(), name)
    places = [{name.casefold(): i for i, name in enumerate(part.names)} for part in parts]
    for key, name in names.items():
        lacking = [part.source for part, place in zip(parts, places, strict=True) if key not in place]
        if lacking and _is_needed(name, options, needs):
            tell(f"{lacking[0]} has no column {name!r}, which is null for the rows of every such file.")
    queries = []
    for part, place in zip(parts, places, strict=True):
        columns = (f"c{place[key]} AS c{i}" for i, key in enumerate(names) if key in place)
        queries.append(f"SELECT {', '.join(columns)} FROM ({part.query})")
    while len(queries) > 1:  # Pair by pair, since DuckDB limits how deep a query may nest.
        queries = [" UNION ALL BY NAME ".join(f"({q})" for q in queries[i : i + 2]) for i in range(0, len(queries), 2)]
    decimals = {part.usual_decimal for part in parts}
    return replace(
        parts[0],
        query=f"SELECT {', '.join(f'c{i}' for i in range(len(names)))} FROM ({queries[0]})",
        names=list(names.values()),
        usual_decimal=decimals.pop() if len(decimals) == 1 else None,
    )


def _columns(rows: Rows, options: FileOptions, needs: Needs, work: Scratch) -> list[Column]:
    header = FrameTable(pd.DataFrame(columns=rows.names))
    named = {
        Role.MEASURE: needs.measures,
        Role.FLAG: needs.flags,
        Role.LABEL: needs.labels,
        Role.TEXT: options.text_columns,
    }
    roles = {header.resolve(name): role for role, names in named.items() for name in names}
    # A column that is both measured and used as a label must be numbers.
    roles |= {name: Role.MEASURE for name in map(header.resolve, needs.measures) if roles[name] is not Role.TEXT}
    for name in rows.names if needs.others is None else map(header.resolve, needs.others):
        roles.setdefault(name, Role.WORDS if needs.is_text(name) else Role.ANY)
    types = work.database.sql(rows.query).types
    return [
        Column(name, f"c{i}", types[i].id, Role.TEXT if name in rows.categories else roles[name])
        for i, name in enumerate(rows.names)
        if name in roles
    ]


@contextmanager
def _reading(path: Path | str, options: FileOptions, which: str = "") -> Iterator[None]:
    """Turn the readers' errors into ours. `which` names the file, where there are several."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{which}{error}") from None
    except UnicodeError:
        raise InputError(
            f"{path} is not {options.encoding} text. Name its encoding, as in `encoding=cp1252` or "
            "`encoding='utf-16'`, or its `format`."
        ) from None
    except (OSError, pa.ArrowException) as error:
        raise SourceError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    except duckdb.Error as error:
        raise InputError(f"Cannot read {path}: {diagnosis(error)}") from None
