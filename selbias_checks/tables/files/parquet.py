"""Parquet files and Delta Lake tables."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from selbias_checks.errors import MissingDependencyError, SourceError
from selbias_checks.tables.files.scratch import Rows, Scratch, file_list, identifier

_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_MICROSECONDS = {"s": "* 1000000", "ms": "* 1000", "us": "", "ns": "// 1000"}


def parquet_rows(files: Sequence[Path], roots: Sequence[Path]) -> Iterator[Rows]:
    """One query for each schema among the files. Folders below `roots` that are named key=value add columns."""
    alike: dict[tuple[pa.Schema, tuple[str, ...]], list[Path]] = {}
    above = set.intersection(*(set(root.parts) for root in roots))
    for file in files:
        keys = tuple(part.partition("=")[0] for part in file.parts[:-1] if "=" in part and part not in above)
        try:
            alike.setdefault((pyarrow.parquet.read_schema(file).remove_metadata(), keys), []).append(file)
        except (OSError, pa.ArrowException) as error:
            raise SourceError(f"Cannot read {file}: {error}") from None
    for (schema, keys), group in alike.items():
        scan = f"read_parquet({file_list(group)}, hive_partitioning = {bool(keys)}"
        scan += ", hive_types_autocast = false)" if keys else ")"
        # By position, since DuckDB renames a column that differs from another only in letter case.
        added = [key for key in dict.fromkeys(keys) if key.lower() not in map(str.lower, schema.names)]
        names = [*schema.names, *added]
        columns = [
            *(f"#{i + 1}" for i in range(len(schema))),
            *(f"nullif({identifier(key)}, '{_NULL_KEY}')" for key in added),
        ]
        for i, field in enumerate(schema):
            if pa.types.is_duration(field.type):  # Stored as a bare integer.
                columns[i] = f"to_microseconds({columns[i]} {_MICROSECONDS[field.type.unit]})"
        yield Rows(
            f"SELECT {', '.join(f'{column} AS c{i}' for i, column in enumerate(columns))} FROM {scan}",
            names,
            group[0],
            categories=frozenset(field.name for field in schema if pa.types.is_dictionary(field.type)),
        )


def delta_rows(folder: Path, is_needed: Callable[[str], bool], work: Scratch) -> Rows:
    """The current version. Only `deltalake` knows which rows those are, so the needed columns are copied from it."""
    try:
        import deltalake
    except ImportError:
        raise MissingDependencyError.for_extra(f"{folder} is a Delta Lake table, and deltalake", "delta") from None
    try:
        table = deltalake.DeltaTable(folder.resolve())
        names = [field.name for field in table.schema().fields]
        columns = [f"{identifier(name) if is_needed(name) else 'false'} AS c{i}" for i, name in enumerate(names)]
        batches = deltalake.QueryBuilder().register("t", table).execute(f"SELECT {', '.join(columns)} FROM t")
        work.database.register("batches", pa.RecordBatchReader.from_stream(batches))
        return Rows(f"FROM {work.store('FROM batches')}", names, folder)
    except Exception as error:  # deltalake raises bare exceptions as well as its own.
        raise SourceError(f"Cannot read the Delta Lake table {folder}: {str(error)[:300]}") from None
