"""Which files a path stands for, and their format."""

import errno
import glob
import json
import os
from collections.abc import Sequence
from pathlib import Path, PurePath

from selbias_checks.errors import InputError, SourceError
from selbias_checks.storage import Location, file_system, is_url, local_path, reporting, shown

COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), "arrow"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
}
_UNREADABLE = (".zip", ".xz", ".orc", ".avro", ".db", ".sqlite", ".duckdb")
DELTA = "Delta Lake"
TABLE_FORMATS = {
    DELTA: "_delta_log",
    "Apache Iceberg": "metadata/*.metadata.json*",
    "Apache Hudi": ".hoodie",
    "Apache Paimon": "snapshot/snapshot-[0-9]*",
    "Lance": "_versions/*.manifest",
    "Spark Structured Streaming": "_spark_metadata",
}
"""Formats whose folders also hold deleted or uncommitted rows, each with what gives its folder away."""


def matches(location: Location) -> list[str]:
    """The location itself if it exists, or else what it matches as a pattern, in order of name."""
    given = os.fspath(location)
    if is_url(given):
        system, path = file_system(given)
        with reporting("read", given):
            if not glob.has_magic(path) or system.exists(path):
                return [given]
            # The start of the URL may hold what the file system needs, such as a host.
            start = given.removesuffix(path) if given.endswith(path) else system.unstrip_protocol("")
            found = [start + match for match in system.glob(path)]
    elif os.path.exists(path := str(local_path(given))):
        return [path]
    elif not glob.has_magic(given):
        raise SourceError(f"Cannot read {path}: {os.strerror(errno.ENOENT)}")
    else:
        found = glob.glob(path, recursive=True)
    if not found:
        raise SourceError(f"No file matches {shown(given)}.")
    return sorted(found, key=PurePath)


def find_files(paths: Sequence[Path], format: str | None) -> tuple[list[Path], str]:
    """The local files of one table, and their format. A Delta table is its folder."""
    found = [Path(match) for path in paths for match in matches(path)]
    if len(found) == 1 and _table_format(found[0]) == DELTA:
        return found, "delta"
    files = list(dict.fromkeys(file for each in found for file in (_files_in(each) if each.is_dir() else [each])))
    if any(path.is_dir() or not path.exists() for path in paths):
        _refuse_table_formats([*found, *files])
    if not files:
        raise SourceError(f"{paths[0]} holds no table.")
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

    # Hugging Face's `save_to_disk`. Other Arrow files in its folder are the caches of later steps.
    if (folder / "dataset_dict.json").is_file():
        raise InputError(f"{folder} holds the splits of a dataset. Name the folder of one split.")
    if (folder / "state.json").is_file() and (folder / "dataset_info.json").is_file():
        with reporting("read", folder / "state.json"):
            return [
                folder / file["filename"] for file in json.loads((folder / "state.json").read_bytes())["_data_files"]
            ]
    files = []
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if "=" in name or name[0] not in "._"]
        files += [Path(parent, name) for name in names if name[0] not in "._"]
    return sorted(files)


def _table_format(folder: Path) -> str | None:
    marked = (name for name, mark in TABLE_FORMATS.items() if folder.is_dir() and any(folder.glob(mark)))
    return next(marked, None)


def _refuse_table_formats(paths: list[Path]) -> None:
    nearest = {folder.resolve() for folder in {path if path.is_dir() else path.parent for path in paths}}
    folders = nearest.union(*(folder.parents for folder in nearest))
    for folder in sorted(folders):
        if name := _table_format(folder):
            raise table_format_error(str(folder), name)


def table_format_error(folder: str, name: str) -> InputError:
    remedy = "Name that folder itself" if name == DELTA else "Export its rows, or read it through an engine"
    return InputError(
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
