"""Parquet files."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet

from selbias_checks.errors import SourceError
from selbias_checks.tables.files.scratch import Rows, file_list, identifier

_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_MICROSECONDS = {"s": "* 1000000", "ms": "* 1000", "us": "", "ns": "// 1000"}


class _Range(NamedTuple):
    name: str
    start: int
    step: int


def parquet_rows(files: Sequence[Path], roots: Sequence[Path]) -> Iterator[Rows]:
    """One query for each schema among the files. Folders below `roots` that are named key=value add columns."""
    alike: dict[tuple[pa.Schema, tuple[str, ...], _Range | None], list[Path]] = {}
    above = set.intersection(*(set(root.parts) for root in roots))
    largest = 0
    for file in files:
        keys = tuple(part.partition("=")[0] for part in file.parts[:-1] if "=" in part and part not in above)
        try:
            with pyarrow.parquet.ParquetFile(file) as opened:
                schema, parts = opened.schema_arrow, opened.metadata
        except (OSError, pa.ArrowException) as error:
            raise SourceError(f"Cannot read {file}: {error}") from None
        largest = max([largest, *(parts.row_group(i).total_byte_size for i in range(parts.num_row_groups))])
        alike.setdefault((schema.remove_metadata(), keys, _named_range(schema)), []).append(file)
    for (schema, keys, index), group in alike.items():
        scan = f"read_parquet({file_list(group)}, hive_partitioning = {bool(keys)}"
        scan += ", file_row_number = true" if index else ""
        scan += ", hive_types_autocast = false)" if keys else ")"
        # By position, since DuckDB renames a column that differs from another only in letter case.
        added = [key for key in dict.fromkeys(keys) if key.lower() not in map(str.lower, schema.names)]
        names = [*schema.names, *added]
        columns = [
            *(f"#{i + 1}" for i in range(len(schema))),
            *(f"nullif({identifier(key)}, '{_NULL_KEY}')" for key in added),
        ]
        if index:
            names.append(index.name)
            columns.append(f"{index.start} + {index.step} * file_row_number")
        for i, field in enumerate(schema):
            if pa.types.is_duration(field.type):  # Stored as a bare integer.
                columns[i] = f"to_microseconds({columns[i]} {_MICROSECONDS[field.type.unit]})"
        yield Rows(
            f"SELECT {', '.join(f'{column} AS c{i}' for i, column in enumerate(columns))} FROM {scan}",
            names,
            group[0],
            categories=frozenset(field.name for field in schema if pa.types.is_dictionary(field.type)),
            block_bytes=largest,
        )


def _named_range(schema: pa.Schema) -> _Range | None:
    """A named index of evenly spaced integers, such as ids, which pandas describes in place of storing it."""
    match (schema.pandas_metadata or {}).get("index_columns"):
        case [{"kind": "range", "name": str(name), "start": int(start), "step": int(step)}] if name not in schema.names:
            return _Range(name, start, step)
    return None
