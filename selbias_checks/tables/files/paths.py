"""Which files a path stands for, and their format."""

import errno
import glob
import os
from collections.abc import Sequence
from pathlib import Path

from selbias_checks.errors import InputError, SourceError

COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
}
_UNREADABLE = (".zip", ".xz", ".feather", ".arrow", ".orc", ".avro", ".db", ".sqlite", ".duckdb")
_DELTA = "Delta Lake"
_TABLE_FORMATS = {
    _DELTA: "_delta_log",
    "Apache Iceberg": "metadata/*.metadata.json*",
    "Apache Hudi": ".hoodie",
    "Apache Paimon": "snapshot/snapshot-[0-9]*",
    "Lance": "_versions/*.manifest",
    "Spark Structured Streaming": "_spark_metadata",
}
"""Formats whose folders also hold deleted or uncommitted rows, each with what gives its folder away."""


def matches(path: Path) -> list[Path]:
    """The path itself if it exists, or else what it matches as a pattern, in order of name."""
    if path.exists():
        return [path]
    if glob.escape(str(path)) == str(path):
        raise SourceError(f"Cannot read {path}: {os.strerror(errno.ENOENT)}")
    if found := sorted(map(Path, glob.glob(str(path), recursive=True))):
        return found
    raise SourceError(f"No file matches {path}.")


def find_files(paths: Sequence[Path], format: str | None) -> tuple[list[Path], str]:
    """The files of one table, and their format. A Delta table is its folder."""
    found = [match for path in paths for match in matches(path)]
    if len(found) == 1 and _table_format(found[0]) == _DELTA:
        return found, "delta"
    files = list(dict.fromkeys(file for each in found for file in (_files_in(each) if each.is_dir() else [each])))
    if any(path.is_dir() or not path.exists() for path in paths):
        _refuse_table_formats([*found, *files])
    if not files:
        raise SourceError(f"{paths[0]} holds no Parquet table.")
    named = set(found)
    formats = {format or _format(file, "csv" if file in named else "parquet"): file for file in files}
    if len(formats) > 1:
        first, second, *_ = formats.values()
        raise InputError(f"{first} and {second} are in different formats. Narrow the pattern, as in 'folder/*.csv'.")
    return files, next(iter(formats))


def _files_in(folder: Path) -> list[Path]:
    """Writers mark what is not data, such as _SUCCESS, by its first character."""

    def refuse(error: OSError) -> None:
        raise error

    files = []
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if "=" in name or name[0] not in "._"]
        files += [Path(parent, name) for name in names if name[0] not in "._"]
    return sorted(files)


def _table_format(folder: Path) -> str | None:
    marked = (name for name, mark in _TABLE_FORMATS.items() if folder.is_dir() and any(folder.glob(mark)))
    return next(marked, None)


def _refuse_table_formats(paths: list[Path]) -> None:
    nearest = {folder.resolve() for folder in {path if path.is_dir() else path.parent for path in paths}}
    folders = nearest.union(*(folder.parents for folder in nearest))
    for folder in sorted(folders):
        if name := _table_format(folder):
            remedy = "Name that folder itself" if name == _DELTA else "Export its rows, or read it through an engine"
            raise InputError(
                f"{folder} is a table of {name}, whose files may also hold deleted or uncommitted rows. {remedy}."
            )


def is_named_as_table(path: Path) -> bool:
    return _suffix(path) in _FORMATS


def _suffix(path: Path) -> str:
    return Path(path.stem if path.suffix.lower() in COMPRESSED else path.name).suffix.lower()


def _format(path: Path, otherwise: str) -> str:
    suffix = _suffix(path)
    if suffix in _UNREADABLE:
        raise InputError(
            f"{suffix} files are not read. Save the table as CSV or Parquet; for a database, give its URL."
        )
    return _FORMATS.get(suffix, otherwise)
