"""Writing a file so that a reader finds either its old content or all of the new."""

import os
import shutil
import uuid
from pathlib import Path

from selbias_checks.errors import InputError


def write_atomically(path: str | os.PathLike[str], content: bytes | str) -> None:
    """Replace the file at `path` with `content`, text as UTF-8. A link is followed, and permissions are kept.

    Raises:
        InputError: If it cannot be written. What was there is then unchanged.
    """
    data = content.encode() if isinstance(content, str) else content
    try:
        if Path(path).exists() and not Path(path).is_file():
            # A pipe or a device has no content to lose, and must not be replaced by a file.
            Path(path).write_bytes(data)
        else:
            _replace(Path(path).resolve(), data)
    except OSError as error:
        raise InputError(f"Cannot write {os.fspath(path)}: {error.strerror or error}.") from None


def _replace(target: Path, data: bytes) -> None:
    draft = target.with_name(f".selbias-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as out:
            if target.exists():
                shutil.copymode(target, draft)
            out.write(data)
            out.flush()
            os.fsync(out.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
