"""A baseline's file: a zip archive of `baseline.json` and, for each batch, its sample and its counts.

A sample is little-endian float64, column after column. Format 1 has no counts, and formats 1 and 2 round only keys.
"""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from selbias_checks.errors import InputError
from selbias_checks.new_selection.batch import Batch
from selbias_checks.new_selection.search.columns import CodedColumn, Scale

FORMAT = "selbias-checks baseline"
VERSION = 3
_HEADER = "baseline.json"

MAX_BYTES = 256 * 2**20
"""Of a file, and of its content unpacked. The samples of 500 columns take 46 MB."""

Settings = Mapping[str, Any]


def digest(settings: Settings, batches: Sequence[Batch]) -> str:
    content = hashlib.sha256(json.dumps([settings, _describe(batches)], sort_keys=True).encode())
    for member in _members(batches).values():
        content.update(member)
    return content.hexdigest()


def pack(settings: Settings, batches: Sequence[Batch]) -> bytes:
    header = {"format": FORMAT, "version": VERSION, "digest": digest(settings, batches), "settings": settings}
    members = {_HEADER: json.dumps(header | _describe(batches)).encode(), **_members(batches)}
    if sum(map(len, members.values())) > MAX_BYTES:
        raise InputError(
            f"The baseline would be over {MAX_BYTES >> 20} MB. `exclude` some keys, or `keep` fewer batches."
        )
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            # A ZipInfo has a fixed date, so the same baseline always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=3)
    return buffer.getvalue()


def unpack(content: bytes, shown: str) -> tuple[dict[str, Any], tuple[Batch, ...]]:
    """The settings and batches that `pack` was given. `shown` names the file in errors."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{shown!r} unpacks to over {MAX_BYTES >> 20} MB, which no baseline does.")
            header = json.loads(_read(archive, _HEADER))
            if header["format"] == FORMAT and header["version"] > VERSION:
                raise InputError(
                    f"The baseline {shown!r} has format version {header['version']}, and this release reads up to "
                    f"{VERSION}. Upgrade selbias-checks."
                )
            labels = {name: tuple(values) for name, values in header["labels"].items()}
            batches = tuple(_batch(n, entry, labels, archive) for n, entry in enumerate(header["batches"]))
        if header["format"] == FORMAT and batches and header["digest"] == digest(header["settings"], batches):
            return header["settings"], batches
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, AttributeError, EOFError, KeyError, RuntimeError, TypeError, ValueError):
        pass
    raise InputError(f"{shown!r} is not a baseline file, or it is damaged. Restore it, or learn the baseline again.")


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more than the member claims to hold. `ZipFile.read` would first inflate all of it."""
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size + 1)


def _describe(batches: Sequence[Batch]) -> dict[str, Any]:
    entries = []
    for batch in batches:
        columns = [(name, column.kind.name) for name, column in batch.columns.items()]
        optional = {"counted": [*batch.counts], "grids": batch.grids, "measured": batch.measured}
        entries.append({"name": batch.name, "rows_seen": batch.rows_seen, "columns": columns})
        entries[-1] |= {key: value for key, value in optional.items() if value}
    return {
        "labels": {name: c.labels for b in batches for name, c in b.columns.items() if c.labels},
        "batches": entries,
    }


def _members(batches: Sequence[Batch]) -> dict[str, bytes]:
    members = {}
    for n, batch in enumerate(batches):
        members[f"batch-{n}.f64"] = np.array([c.values for c in batch.columns.values()], dtype="<f8").tobytes()
        if batch.counts:
            counts = [(tally.index.tolist(), tally.tolist()) for tally in batch.counts.values()]
            members[f"counts-{n}.json"] = json.dumps(counts, separators=(",", ":")).encode()
    return members


def _batch(n: int, entry: Mapping[str, Any], labels: Mapping[str, Any], archive: zipfile.ZipFile) -> Batch:
    values = np.frombuffer(_read(archive, f"batch-{n}.f64"), "<f8").reshape(len(entry["columns"]), -1)
    columns = {
        name: CodedColumn(Scale[kind], row, labels[name] if Scale[kind] == Scale.LABEL else ())
        for (name, kind), row in zip(entry["columns"], values, strict=True)
    }
    counts = {}
    if counted := entry.get("counted"):
        for name, (names, rows) in zip(counted, json.loads(_read(archive, f"counts-{n}.json")), strict=True):
            counts[name] = pd.Series(rows, pd.Index(names, dtype=object), dtype=np.int64)
    measured = tuple(entry.get("measured", ()))
    return Batch(entry["name"], entry["rows_seen"], columns, counts, entry.get("grids", {}), measured)
