"""Bringing the files at a URL into the temporary folder, where they are read as any others are."""

import os
import shutil
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from selbias_checks.errors import InputError
from selbias_checks.storage import Location, file_system, reporting, shown
from selbias_checks.tables.files.paths import DELTA, TABLE_FORMATS, matches, table_format_error

_BLOCK_BYTES = 8_000_000
"""Held in memory at a time."""


def download(url: Location, folder: Path) -> Path:
    """Copy what `url` stands for into `folder`, under the store's own names, and give the path that stands for it."""
    system, given = file_system(url)
    found = [file_system(match)[1] for match in matches(url)]
    with reporting("read", url):
        files = [path for path in found if system.isfile(path)]
        if files != [given]:
            _refuse_table_formats(system, found, url)
            files += [file for path in set(found) - set(files) for file in system.find(path)]
        for file in files or [given]:
            copy = _place(file, folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if not file.endswith("/"):  # How some programs mark a folder.
                with (
                    system.open(file, "rb", block_size=0 if "://" in file else _BLOCK_BYTES) as source,
                    copy.open("wb") as out,
                ):
                    shutil.copyfileobj(source, out, _BLOCK_BYTES)
    return _place(given, folder)


def _place(path: str, folder: Path) -> Path:
    """For HTTP, `path` is the whole URL."""
    parts = PurePosixPath(shown(path).split("://")[-1].lstrip("/")).parts
    if ".." in parts or any(os.sep in part for part in parts):
        raise InputError(f"The name {shown(path)!r} would lead out of its folder.")
    return folder.joinpath(*parts)


def _refuse_table_formats(system: Any, found: list[str], url: Location) -> None:
    """Before anything is copied, and because the mark of such a table may lie above what is."""
    folders = {str(parent) for path in found for parent in PurePosixPath(path).parents[:-1]}
    for folder in sorted(folders | set(found[:1])):
        for name, mark in TABLE_FORMATS.items():
            with suppress(PermissionError):  # Access is often granted to one folder alone.
                if (name, [folder]) != (DELTA, found) and system.glob(f"{folder}/{mark}"):
                    raise table_format_error(f"In {shown(url)}, {folder}", name)
