"""Sources that give Arrow batches: Arrow files, Delta Lake tables and Hugging Face datasets.

Each is streamed once into a Parquet copy of the needed columns, so that memory stays flat and one reader serves all.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from selbias_checks.errors import MissingDependencyError, SourceError
from selbias_checks.tables.files.parquet import parquet_rows
from selbias_checks.tables.files.scratch import Reading, Rows, identifier

_FILE_MARK = b"ARROW1"
"""How Arrow's file format starts. Its stream format, which Hugging Face writes, has no mark."""
_GROUP_BYTES = 16_000_000
"""Small batches are gathered to this size, since each part of a Parquet file costs a reader time and memory."""
_DATASET_BATCH_ROWS = 1000
"""Hugging Face's own default, which suits rows as large as images."""


def arrow_rows(path: Path, reading: Reading) -> Rows:
    with path.open("rb") as file:
        if file.peek(len(_FILE_MARK)).startswith(_FILE_MARK):
            reader = pa.ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = reader = pa.ipc.open_stream(file)
        return _copy(reader.schema, batches, path, reading)


def dataset_rows(dataset: Any, reading: Reading) -> Rows:
    """Not `dataset.data`, which still holds the rows that `filter` and `select` took out."""
    tables = dataset.with_format("arrow").iter(_DATASET_BATCH_ROWS)
    batches = (batch for table in tables for batch in table.combine_chunks().to_batches())
    return _copy(dataset.data.schema, batches, Path("dataset"), reading)


def delta_rows(folder: Path, reading: Reading) -> Rows:
    """The current version. Only `deltalake` knows which rows those are."""
    try:
        import deltalake
    except ImportError:
        raise MissingDependencyError.for_extra(f"{folder} is a Delta Lake table, and deltalake", "delta") from None
    try:
        table = deltalake.DeltaTable(folder.resolve())
        names = [field.name for field in table.schema().fields]
        columns = [identifier(name) if reading.needs(name) else f"false AS {identifier(name)}" for name in names]
        answer = deltalake.QueryBuilder().register("t", table).execute(f"SELECT {', '.join(columns)} FROM t")
        batches = pa.RecordBatchReader.from_stream(answer)
        # Its partition columns come as dictionaries, whatever they hold.
        return replace(_copy(batches.schema, batches, folder, reading), categories=frozenset())
    except Exception as error:  # deltalake raises bare exceptions as well as its own.
        raise SourceError(f"Cannot read the Delta Lake table {folder}: {str(error)[:300]}") from None


def _copy(schema: pa.Schema, batches: Iterable[pa.RecordBatch], source: Path, reading: Reading) -> Rows:
    """A column that is not needed keeps its name, and loses its values."""
    needed = [reading.needs(name) for name in schema.names]
    fields = [
        field if is_needed else pa.field(field.name, pa.null()) for field, is_needed in zip(schema, needed, strict=True)
    ]
    stored = pa.schema(fields, schema.metadata)
    file = reading.work.new_file()
    with pyarrow.parquet.ParquetWriter(file, stored, compression="none", write_statistics=False) as writer:
        for table in gathered(batches):
            columns = [
                values if is_needed else pa.nulls(len(table)) for values, is_needed in zip(table, needed, strict=True)
            ]
            writer.write_table(pa.Table.from_arrays(columns, schema=stored))
    (rows,) = parquet_rows([file], [file])
    return replace(rows, source=source)


def gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    group, size = [], 0
    for batch in batches:
        group.append(batch)
        size += batch.nbytes
        if size > _GROUP_BYTES:
            yield pa.Table.from_batches(group)
            group, size = [], 0
    if group:
        yield pa.Table.from_batches(group)
