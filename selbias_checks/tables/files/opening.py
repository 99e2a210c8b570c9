"""A table in files: CSV, JSON Lines, Parquet, Arrow, Delta Lake or Excel. A large one is never held in memory."""

import re
import weakref
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa

from selbias_checks.errors import InputError, SelbiasError, SourceError
from selbias_checks.storage import Location, is_url, local_path, shown
from selbias_checks.tables.base import Table
from selbias_checks.tables.files.arrow import arrow_rows, dataset_rows, delta_rows
from selbias_checks.tables.files.download import download
from selbias_checks.tables.files.excel import export_sheet
from selbias_checks.tables.files.options import FileOptions, is_among
from selbias_checks.tables.files.parquet import parquet_rows
from selbias_checks.tables.files.paths import find_files
from selbias_checks.tables.files.remarks import remark_on_types
from selbias_checks.tables.files.scratch import Reading, Rows, Scratch, Tell, is_one_of, literal, scratch
from selbias_checks.tables.files.text import csv_rows, diagnosis, json_rows
from selbias_checks.tables.frames.table import FrameTable
from selbias_checks.tables.types.text import Hints

MOST_BYTES_HELD = 64_000_000
"""Up to this size the needed columns are brought into memory, which is quicker and takes no more than DuckDB would."""
_VALUE_BYTES = 8
"""What a number takes in memory. Text takes more."""
_NUMERIC_TYPES = ("int", "integer", "float", "double", "decimal")
"""How DuckDB's names for them end."""
_BATCH_ROWS = 8192
"""Fetched between two looks at the size: few enough that a batch of long documents is small beside the limit."""


@contextmanager
def open_files(
    locations: Sequence[Location],
    options: FileOptions,
    tell: Tell,
    columns: Collection[str] | None = None,
    labels: Collection[str] = (),
    tables_open: int = 1,
) -> Iterator[Table]:
    """One table. Each path or URL is a file, a folder or a pattern. No file is changed.

    `columns` and `labels` are as in `Reading`, and `tables_open` says among how many tables the memory is shared.
    """
    with scratch() as work:
        yield _file_table(locations, Reading(options, work, tell, columns, labels), MOST_BYTES_HELD // tables_open)


def read_files(location: Location, options: FileOptions, tell: Tell, columns: Collection[str] | None) -> Table:
    """As `open_files`, for a table that lasts as long as it is used."""
    return _lasting(lambda work: _file_table([location], Reading(options, work, tell, columns), MOST_BYTES_HELD))


def read_dataset(dataset: Any, columns: Collection[str] | None) -> Table:
    """A Hugging Face `Dataset`."""

    def read(work: Scratch) -> Table:
        with _reporting("the dataset", FileOptions()):
            reading = Reading(FileOptions(), work, lambda remark: None, columns)
            return _table(dataset_rows(dataset, reading), reading, MOST_BYTES_HELD)

    return _lasting(read)


def _lasting(read: Callable[[Scratch], Any]) -> Table:
    with ExitStack() as stack:
        table = read(stack.enter_context(scratch()))
        if not table.in_memory:
            # On its engine, which the table's copies share.
            weakref.finalize(table.engine, stack.pop_all().close)
        return table


def _file_table(locations: Sequence[Location], reading: Reading, most_bytes: int) -> Table:
    source, downloads, tell = ", ".join(map(shown, locations)), reading.work.folder / "downloads", reading.tell

    def as_stored(message: str) -> str:
        """With the names that files have in their store."""
        return re.sub(rf"{re.escape(str(downloads))}.\d+.", "", message)

    reading = replace(reading, tell=lambda remark: tell(as_stored(remark)))
    try:
        with _reporting(source, reading.options):
            paths = [
                download(each, downloads / str(i)) if is_url(each) else local_path(each)
                for i, each in enumerate(locations)
            ]
            rows = _unite(_parts(paths, reading), reading)
            table = _table(rows, reading, most_bytes)
            table.source = source
            remark_on_types(table, rows, reading)
    except SelbiasError as error:
        raise type(error)(as_stored(str(error))) from None
    return table


def _table(rows: Rows, reading: Reading, most_bytes: float) -> Table:
    """The needed columns as they are stored: as a frame if they fit in `most_bytes`, and otherwise as a view."""
    options, work = reading.options, reading.work
    header = FrameTable(pd.DataFrame(columns=rows.names))
    for name in [*(reading.columns or ()), *options.text_columns]:
        header.resolve(name)
    kinds = work.database.sql(rows.query).types
    needed = [i for i, name in enumerate(rows.names) if reading.needs(name)]
    names = [rows.names[i] for i in needed]
    values = (_value(f"c{i}", kinds[i], is_among(rows.names[i], options.text_columns), options) for i in needed)
    query = f"SELECT {', '.join(f'{value} AS v{i}' for i, value in enumerate(values))} FROM ({rows.query})"
    work.limit_memory(len(names), rows.block_bytes)
    if len({name.lower() for name in names}) < len(names):
        most_bytes = float("inf")  # DuckDB cannot tell apart names that differ only in letter case.
    ((count,),) = work.fetch(f"SELECT count(*) FROM ({rows.query})")
    categories = {rows.names[i] for i in needed if rows.names[i] in rows.categories and kinds[i].id == "varchar"}
    table: Table
    if count * len(names) * _VALUE_BYTES <= most_bytes and (held := _fetch(query, work, most_bytes)) is not None:
        table = FrameTable(_as_frame(held, names, categories, rows.zones))
    else:
        from selbias_checks.tables.files.table import FileTable  # It loads SQLAlchemy.

        table = FileTable(work.database, query, names, categories, rows.zones)
    texts = [rows.names[i] for i in needed if reading.keeps_text(rows.names[i]) or str(kinds[i]) == "JSON"]
    labels = [name for name in table.types.names if is_among(name, texts)]
    table.types.hints = Hints(labels, (), options.decimal, rows.open_marks, options.date_format)
    return table


def _value(column: str, kind: Any, as_text: bool, options: FileOptions) -> str:
    """SQL for a column without its `null_values`. One such as -999 is also missing as a number, or as -999.0."""
    if as_text:
        column = f"CAST({column} AS VARCHAR)"
    if not options.null_values or not (as_text or kind.id.endswith(("varchar", *_NUMERIC_TYPES))):
        return column
    texts = (text := f"trim({column}::VARCHAR)", f"regexp_replace({text}, '[.,]0+$', '')")
    is_null = " OR ".join(is_one_of(each, options.null_values) for each in texts)
    if not as_text and kind.id != "varchar":
        is_null = " OR ".join(f"{column} = try_cast({literal(value)} AS DOUBLE)" for value in options.null_values)
    return f"CASE WHEN {is_null} THEN NULL ELSE {column} END"


def _fetch(query: str, work: Scratch, most_bytes: float) -> pa.Table | None:
    with work.in_order():
        rows: Any = work.database.sql(query)
        # Arrow would get a duration as months, days and nanoseconds, of which pandas makes objects.
        durations = [name for name, kind in zip(rows.columns, rows.types, strict=True) if kind.id == "interval"]
        rows = rows.project(
            ", ".join(f"epoch_us({name}) AS {name}" if name in durations else name for name in rows.columns)
        )
        # Its name changed with DuckDB's releases.
        open_reader = rows.to_arrow_reader if hasattr(type(rows), "to_arrow_reader") else rows.record_batch
        batches, size = [], 0
        with open_reader(_BATCH_ROWS) as reader:
            for batch in reader:
                batches.append(batch)
                size += batch.nbytes
                if size > most_bytes:
                    return None
            fields = [each.with_type(pa.duration("us")) if each.name in durations else each for each in reader.schema]
            return pa.Table.from_batches(batches, reader.schema).cast(pa.schema(fields))


def _as_frame(
    table: pa.Table, names: Sequence[str], categories: Collection[str], zones: Mapping[str, str]
) -> pd.DataFrame:
    """Text and nested values stay in Arrow's memory. Integers and flags keep their type where there are nulls."""
    nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype(), pa.bool_(): pd.BooleanDtype()}
    text = dict.fromkeys((pa.string(), pa.large_string(), pa.string_view()), pd.StringDtype("pyarrow"))

    def series(name: str, column: pa.ChunkedArray) -> pd.Series:
        if name in categories:
            column = column.dictionary_encode()
        elif name in zones and getattr(column.type, "tz", None):
            column = column.cast(pa.timestamp(column.type.unit, zones[name]))
        if pa.types.is_nested(column.type):
            return pd.Series(pd.arrays.ArrowExtensionArray(column))
        return column.to_pandas(types_mapper=(text | nullable if column.null_count else text).get)

    return pd.DataFrame(dict(enumerate(map(series, names, table))), copy=False).set_axis(list(names), axis="columns")


def _parts(paths: Sequence[Path], reading: Reading) -> list[Rows]:
    files, format = find_files(paths, reading.options.format)
    if reading.options.sheet is not None and format != "excel":
        raise InputError(f"`sheet` is for workbooks, and {files[0]} is not one.")
    reading.work.limit_memory(0)
    if format == "parquet":
        return list(parquet_rows(files, paths))
    read = {"csv": csv_rows, "jsonl": json_rows, "arrow": arrow_rows, "delta": delta_rows, "excel": _sheet_rows}[format]

    def part(file: Path, reading: Reading) -> Rows:
        which = f"{file}: " if len(files) > 1 else ""
        with _reporting(file, reading.options, which):
            return read(file, replace(reading, tell=lambda remark: reading.tell(which + remark)))

    parts = [part(file, reading) for file in files]
    # One file may hold only the 1.10 of a column of labels, and another only the 1.1.
    forms = {(name.casefold(), form) for each in parts for name, form in each.forms.items() if form != ""}
    if mixed := [name for name, count in Counter(name for name, _ in forms).items() if count > 1]:
        return [part(file, replace(reading, labels=[*reading.labels, *mixed], tell=lambda _: None)) for file in files]
    return parts


def _sheet_rows(file: Path, reading: Reading) -> Rows:
    export_sheet(file, reading.options.sheet, copy := reading.work.new_file(), reading.tell)
    as_written = replace(reading.options, delimiter=",", quote="double", encoding="utf-8")
    return replace(csv_rows(copy, replace(reading, options=as_written)), source=file)


def _unite(parts: Sequence[Rows], reading: Reading) -> Rows:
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
        if lacking and reading.needs(name):
            reading.tell(f"{lacking[0]} has no column {name!r}, which is null for the rows of every such file.")
    filled = {name.casefold() for part in parts for name, form in part.forms.items() if form != ""}
    queries = []
    for part, place in zip(parts, places, strict=True):
        # The type of a column that is empty in this file must not widen that of the others.
        empty = {name.casefold() for name, form in part.forms.items() if form == ""} & filled
        columns = (f"c{place[key]} AS c{i}, " for i, key in enumerate(names) if key in place and key not in empty)
        queries.append(f"SELECT {''.join(columns)} 0 AS one FROM ({part.query})")
    while len(queries) > 1:  # Pair by pair, since DuckDB limits how deep a query may nest.
        queries = [" UNION ALL BY NAME ".join(f"({q})" for q in queries[i : i + 2]) for i in range(0, len(queries), 2)]
    # Files that show different decimal marks leave the mark open.
    marks = {mark: {part.open_marks[mark] for part in parts if mark in part.open_marks} for mark in ".,"}
    return replace(
        parts[0],
        query=f"SELECT {', '.join(f'c{i}' for i in range(len(names)))} FROM ({queries[0]})",
        names=list(names.values()),
        categories=frozenset().union(*(part.categories for part in parts)),
        block_bytes=max(part.block_bytes for part in parts),
        open_marks={mark: min(meanings) for mark, meanings in marks.items() if len(meanings) == 1},
        zones={names[name.casefold()]: zone for part in parts for name, zone in part.zones.items()},
    )


@contextmanager
def _reporting(path: Path | str, options: FileOptions, which: str = "") -> Iterator[None]:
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
