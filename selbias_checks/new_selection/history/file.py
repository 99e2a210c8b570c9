"""A baseline's file: a zip archive with `baseline.json`, and each batch's values as little-endian float64."""

import hashlib
import io
import json
import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from selbias_checks.errors import InputError, SourceError
from selbias_checks.new_selection.batch import Batch, Column, Kind

FORMAT = "selbias-checks baseline"
VERSION = 1
_HEADER = "baseline.json"


def digest(settings: Mapping[str, Any], batches: Sequence[Batch]) -> str:
    content = hashlib.sha256(json.dumps([settings, _describe(batches)], sort_keys=True).encode())
    for batch in batches:
        content.update(_values(batch))
    return content.hexdigest()


def pack(settings: Mapping[str, Any], batches: Sequence[Batch]) -> bytes:
    header = {"format": FORMAT, "version": VERSION, "digest": digest(settings, batches), "settings": settings}
    members = {_HEADER: json.dumps(header | _describe(batches)).encode()}
    members |= {f"batch-{n}.f64": _values(batch) for n, batch in enumerate(batches)}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            # A ZipInfo has a fixed date, so the same baseline always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=3)
    return buffer.getvalue()


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], tuple[Batch, ...]]:
    """The settings and batches that `pack` was given."""
    shown = repr(os.fsdecode(path))
    try:
        with open(path, "rb") as source:
            content = source.read()
    except OSError as error:
        raise SourceError(f"Cannot open the baseline {shown}: {error.strerror}.") from None
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            header = json.loads(archive.read(_HEADER))
            if header["format"] == FORMAT and header["version"] > VERSION:
                raise InputError(
                    f"The baseline {shown} has format version {header['version']}, and this release reads up to "
                    f"{VERSION}. Upgrade selbias-checks."
                )
            batches = tuple(
                _batch(entry, header["labels"], archive.read(f"batch-{n}.f64"))
                for n, entry in enumerate(header["batches"])
            )
        if header["format"] == FORMAT and batches and header["digest"] == digest(header["settings"], batches):
            return header["settings"], batches
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, TypeError, ValueError):
        pass
    raise InputError(f"{shown} is not a baseline file, or it is damaged. Restore it, or learn the baseline again.")


def _describe(batches: Sequence[Batch]) -> dict[str, Any]:
    return {
        "labels": {name: c.labels for batch in batches for name, c in batch.columns.items() if c.labels},
        "batches": [
            {"name": b.name, "rows_seen": b.rows_seen, "columns": [(n, c.kind.name) for n, c in b.columns.items()]}
            for b in batches
        ],
    }


def _values(batch: Batch) -> bytes:
    return np.array([column.values for column in batch.columns.values()], dtype="<f8").tobytes()


def _batch(entry: Mapping[str, Any], labels: Mapping[str, Any], content: bytes) -> Batch:
    values = np.frombuffer(content, "<f8").reshape(len(entry["columns"]), -1)
    columns = {
        name: Column(Kind[kind], row, tuple(labels[name]) if Kind[kind] == Kind.LABEL else ())
        for (name, kind), row in zip(entry["columns"], values, strict=True)
    }
    return Batch(entry["name"], entry["rows_seen"], columns)
