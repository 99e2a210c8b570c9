"""Parquet files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from selbias_checks.errors import SourceError
from selbias_checks.tables.files.scratch import Rows, file_list, identifier

_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_MICROSECONDS = {"s": "* 1000000", "ms": "* 1000", "us": "", "ns": "// 1000"}
_WEEK = pd.Timedelta(weeks=1)
"""Longer periods are whole months."""


@dataclass(frozen=True)
class _Shape:
    """Files of one shape are read by one query."""

    columns: tuple[tuple[str, str], ...]
    """Each column's name, and SQL for its values."""
    schema: pa.Schema
    options: str


def parquet_rows(files: Sequence[Path], roots: Sequence[Path]) -> Iterator[Rows]:
    """One query for each schema among the files. Folders below `roots` that are named key=value add columns."""
    alike: dict[_Shape, list[Path]] = {}
    above = set.intersection(*(set(root.parts) for root in roots))
    largest = 0
    for file in files:
        try:
            with pyarrow.parquet.ParquetFile(file) as opened:
                schema, parts = opened.schema_arrow, opened.metadata
        except (OSError, pa.ArrowException) as error:
            raise SourceError(f"Cannot read {file}: {error}") from None
        largest = max([largest, *(parts.row_group(i).total_byte_size for i in range(parts.num_row_groups))])
        keys = [part.partition("=")[0] for part in file.parts[:-1] if "=" in part and part not in above]
        alike.setdefault(_shape(schema, keys), []).append(file)
    for shape, group in alike.items():
        values = ", ".join(f"{value} AS c{i}" for i, (_, value) in enumerate(shape.columns))
        yield Rows(
            f"SELECT {values} FROM read_parquet({file_list(group)}, {shape.options})",
            [name for name, _ in shape.columns],
            group[0],
            zones={field.name: field.type.tz for field in shape.schema if getattr(field.type, "tz", None)},
            categories=frozenset(field.name for field in shape.schema if pa.types.is_dictionary(field.type)),
            block_bytes=largest,
        )


def _shape(schema: pa.Schema, keys: Sequence[str]) -> _Shape:
    written = schema.pandas_metadata or {}
    dtypes = {column.get("field_name"): str(column.get("numpy_type")) for column in written.get("columns", ())}
    # By position, since DuckDB renames a column that differs from another only in letter case.
    columns = [(field.name, _value(f"#{i}", field, dtypes.get(field.name, ""))) for i, field in enumerate(schema, 1)]
    options = "hive_partitioning = true, hive_types_autocast = false" if keys else "hive_partitioning = false"
    for key in dict.fromkeys(keys):
        if key.lower() not in map(str.lower, schema.names):
            columns.append((key, f"nullif({identifier(key)}, '{_NULL_KEY}')"))
    # pandas describes an index of evenly spaced integers, such as ids, in place of storing it.
    match written.get("index_columns"):
        case [{"kind": "range", "name": str(name), "start": int(start), "step": int(step)}] if name not in schema.names:
            columns.append((name, f"{start} + {step} * file_row_number"))
            options += ", file_row_number = true"
    return _Shape(tuple(columns), schema.remove_metadata(), options)


def _value(column: str, field: pa.Field, pandas_dtype: str) -> str:
    """Durations and periods are stored as bare integers. A period is read as its start."""
    if pa.types.is_duration(field.type):
        return f"to_microseconds({column} {_MICROSECONDS[field.type.unit]})"
    if not pandas_dtype.startswith("period["):
        return column
    first, second = pd.PeriodIndex.from_ordinals([0, 1], freq=pd.PeriodDtype(pandas_dtype).freq).to_timestamp()
    if second - first > _WEEK:
        months = 12 * (second.year - first.year) + second.month - first.month
        return f"TIMESTAMP '{first}' + to_months(({column} * {months})::INT)"
    return f"TIMESTAMP '{first}' + to_microseconds({column} * {(second - first).value // 1000})"
