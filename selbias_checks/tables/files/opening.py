"""A table in files: CSV, JSON Lines, Parquet, Arrow, Delta Lake or Excel. A large one is never held in memory."""

import re
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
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
from selbias_checks.tables.files.options import FileOptions, Needs
from selbias_checks.tables.files.parquet import parquet_rows
from selbias_checks.tables.files.paths import find_files
from selbias_checks.tables.files.scratch import Reading, Rows, Scratch, Tell, scratch
from selbias_checks.tables.files.text import csv_rows, diagnosis, json_rows
from selbias_checks.tables.files.values import read_values
from selbias_checks.tables.frames.table import FrameTable

MOST_BYTES_HELD = 64_000_000
"""Up to this size the needed columns are brought into memory, which is quicker and takes no more than DuckDB would."""
_VALUE_BYTES = 8
"""What a number takes in memory. Text takes more."""
_BATCH_ROWS = 8192
"""Fetched between two looks at the size: few enough that a batch of long documents is small beside the limit."""


@contextmanager
def open_files(
    locations: Sequence[Location], options: FileOptions, needs: Needs, tell: Tell, tables_open: int = 1
) -> Iterator[Table]:
    """The needed columns of one table, typed. Each path or URL is a file, a folder or a pattern. No file is changed.

    `tables_open` says among how many tables the memory is shared.
    """
    with scratch() as work:
        yield _file_table(locations, Reading(options, needs, work, tell), MOST_BYTES_HELD // tables_open)


def read_files(locations: Sequence[Location], options: FileOptions, needs: Needs, tell: Tell) -> Table:
    """As `open_files`, for a table that lasts as long as it is used."""
    return _lasting(lambda work: _file_table(locations, Reading(options, needs, work, tell), MOST_BYTES_HELD))


def read_dataset(dataset: Any, needs: Needs) -> Table:
    """A Hugging Face `Dataset`, whose text is typed as a frame's is."""

    def read(work: Scratch) -> Table:
        with _reporting("the dataset", FileOptions()):
            reading = Reading(FileOptions(), needs, work, lambda remark: None)
            rows = dataset_rows(dataset, reading)
            _check_named(rows, reading)
            columns = [(name, f"c{i}") for i, name in enumerate(rows.names) if reading.use(name)]
            work.limit_memory(len(columns), rows.block_bytes)
            return _table(rows, columns, work, MOST_BYTES_HELD, typed=False)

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
            _check_named(rows, reading)
            table = _table(rows, read_values(rows, reading), reading.work, most_bytes, typed=True)
    except SelbiasError as error:
        raise type(error)(as_stored(str(error))) from None
    table.source = source
    return table


def _check_named(rows: Rows, reading: Reading) -> None:
    """Refuse a column that an option names and the table lacks, as any table would."""
    header = FrameTable(pd.DataFrame(columns=rows.names))
    for name in [*reading.needs.named, *reading.options.text_columns]:
        header.resolve(name)


def _table(rows: Rows, columns: Sequence[tuple[str, str]], work: Scratch, most_bytes: float, typed: bool) -> Table:
    """The named expressions as a frame if they fit in `most_bytes`, and otherwise as a view."""
    names = [name for name, _ in columns]
    query = f"SELECT {', '.join(f'{value} AS v{i}' for i, (_, value) in enumerate(columns))} FROM ({rows.query})"
    if len({name.lower() for name in names}) < len(names):
        most_bytes = float("inf")  # DuckDB cannot tell apart names that differ only in letter case.
    ((count,),) = work.fetch(f"SELECT count(*) FROM ({rows.query})")
    if count * len(names) * _VALUE_BYTES <= most_bytes and (held := _fetch(query, work, most_bytes)) is not None:
        return FrameTable(_as_frame(held, names), typed)
    from selbias_checks.tables.files.table import FileTable  # It loads SQLAlchemy.

    return FileTable(work.database, query, names, typed)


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


def _as_frame(table: pa.Table, names: Sequence[str]) -> pd.DataFrame:
    """Text and nested values stay in Arrow's memory. Integers and flags keep their type where there are nulls."""
    nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype(), pa.bool_(): pd.BooleanDtype()}
    text = dict.fromkeys((pa.string(), pa.large_string(), pa.string_view()), pd.StringDtype("pyarrow"))

    def series(column: pa.ChunkedArray) -> pd.Series:
        if pa.types.is_nested(column.type):
            return pd.Series(pd.arrays.ArrowExtensionArray(column))
        return column.to_pandas(types_mapper=(text | nullable if column.null_count else text).get)

    return pd.DataFrame(dict(enumerate(map(series, table))), copy=False).set_axis(list(names), axis="columns")


def _parts(paths: Sequence[Path], reading: Reading) -> list[Rows]:
    files, format = find_files(paths, reading.options.format)
    if reading.options.sheet is not None and format != "excel":
        raise InputError(f"`sheet` is for workbooks, and {files[0]} is not one.")
    reading.work.limit_memory(0)
    if format == "parquet":
        return list(parquet_rows(files, paths))
    read = {"csv": csv_rows, "jsonl": json_rows, "arrow": arrow_rows, "delta": delta_rows, "excel": _sheet_rows}[format]

    def part(file: Path) -> Rows:
        which = f"{file}: " if len(files) > 1 else ""
        with _reporting(file, reading.options, which):
            return read(file, replace(reading, tell=lambda remark: reading.tell(which + remark)))

    return list(map(part, files))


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
        if lacking and reading.use(name):
            reading.tell(f"{lacking[0]} has no column {name!r}, which is null for the rows of every such file.")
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
        categories=frozenset().union(*(part.categories for part in parts)),
        block_bytes=max(part.block_bytes for part in parts),
        usual_decimal=decimals.pop() if len(decimals) == 1 else None,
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
