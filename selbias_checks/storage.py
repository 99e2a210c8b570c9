"""Reading and writing whole files, at a local path or at any URL that fsspec knows. No message shows a secret.

A URL must be passed as text: `Path` turns its `//` into `/`.
"""

import errno
import glob
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from selbias_checks.errors import InputError, MissingDependencyError, SelbiasError, SourceError

Location = str | os.PathLike[str]
"""A path or a URL."""

_SCHEME = re.compile(r"(\w+::)*[A-Za-z][\w+.-]+://")
_LOCAL_SCHEME = re.compile(r"^(file|local)://(localhost(?=/))?")
_CREDENTIALS = re.compile(r"(?<=://)(?:[^/]*:.*|[^/]*)@", re.DOTALL)
"""Generous, since a password may hold a `/` or an `@` that was not escaped."""
_QUERY = re.compile(r"\?(?=.*=).*", re.DOTALL)
"""As in a signed URL. Without an `=`, a `?` belongs to a pattern."""
_OBJECT_STORES = {"s3", "gs", "gcs", "abfs", "az", "http", "https"}
"""They show an object only once all of it has arrived, and cannot rename one."""
_LOCK_SECONDS = 600
"""Long enough for a queue of updates that each read a large table, and short enough that a hung one is noticed."""
_MOST_ATTEMPTS = 50
"""Each lost attempt is another writer's success, so this many can write one file at once."""
_CONFLICTS = (409, 412)
"""S3's answers to a conditional write when another write is under way, or came first."""


def is_url(location: Location) -> bool:
    """Whether `location` is elsewhere than on this machine's disks. A `file://` URL is not."""
    text = os.fspath(location)
    return bool(_SCHEME.match(text)) and not _LOCAL_SCHEME.match(text)


def local_path(location: Location) -> Path:
    """A `file://` URL writes a space as `%20`, as `Path.as_uri` does."""
    text = os.fspath(location)
    return Path(unquote(_LOCAL_SCHEME.sub("", text)) if _LOCAL_SCHEME.match(text) else text)


def shown(location: Location) -> str:
    """`location` as a message or a result may give it.

    >>> shown("sftp://ann:hunter2@host/a.csv"), shown("https://host/a.csv?signature=f00")
    ('sftp://***@host/a.csv', 'https://host/a.csv')
    """
    text = os.fspath(location)
    if not is_url(text):
        return text
    return _QUERY.sub("", _CREDENTIALS.sub("***@", text))


def read_start(location: Location, size: int) -> bytes | None:
    """The first `size` bytes of a file; None if there is none, or only a folder, a pipe or a device."""
    with reporting("read", location):
        if is_url(location):
            system, path = file_system(location)
            is_file = system.isfile(path)
        else:
            is_file = local_path(location).is_file()
        return _read(location, size) if is_file else None


def read_bytes(location: Location, limit: int) -> bytes:
    """The content of a file of at most `limit` bytes.

    Raises:
        SourceError: If it cannot be read.
        InputError: If it is larger.
    """
    with reporting("read", location):
        content = _read(location, limit + 1)
    if len(content) > limit:
        raise InputError(f"{shown(location)} is larger than {limit / 1e6:g} MB, the limit for such a file.")
    return content


def write_whole(location: Location, content: bytes | str) -> None:
    """Write a file, text as UTF-8, so that a reader finds either the old content or all of the new.

    A link is followed, and a local file keeps its permissions. The drafts that killed runs left of it are removed.

    Raises:
        InputError: If it cannot be written. What was there is then unchanged.
    """
    data = content.encode() if isinstance(content, str) else content
    with reporting("write", location, InputError):
        if is_url(location):
            _upload(*file_system(location), data)
        else:
            _replace(local_path(location), data)


def update(location: Location, change: Callable[[bytes], bytes], limit: int) -> None:
    """Replace a file's content by `change` of it, without losing an update that another process makes meanwhile.

    A local file is locked. On S3 the write holds only if the object is still the one that was read, and otherwise
    `change` is called again on the newer one. Other stores offer fsspec neither, so there the last writer wins.
    """
    if not is_url(location):
        with _locked(local_path(location)):
            write_whole(location, change(read_bytes(location, limit)))
        return
    system, path = file_system(location)
    if "s3" not in _protocols(system):
        write_whole(location, change(read_bytes(location, limit)))
        return
    for _ in range(_MOST_ATTEMPTS):
        with reporting("read", location):
            version = system.info(path, refresh=True)["ETag"]
        data = change(read_bytes(location, limit))
        with reporting("write", location, InputError):
            if _upload_if_unchanged(system, path, data, version):
                return
    raise InputError(f"Cannot update {shown(location)}: others changed it first, {_MOST_ATTEMPTS} times in a row.")


def would_read(source: Location, location: Location) -> bool:
    """Whether `source`, a file, a folder or a pattern, takes in a file at `location`, now or once it is written."""
    if is_url(source) != is_url(location):
        return False
    if is_url(source):
        (system, given), (other, path) = file_system(source), file_system(location)
        return type(system) is type(other) and _covers(given, path)
    target, given = local_path(location), str(local_path(source))
    if _covers(Path(given).resolve().as_posix(), target.resolve().as_posix()):
        return True
    # What is left are links.
    for match in map(Path, filter(os.path.exists, [given, *glob.glob(given, recursive=True)])):
        if match.is_dir() and target.resolve().is_relative_to(match.resolve()):
            return True
        inside = (Path(folder, name) for folder, _, names in os.walk(match, followlinks=True) for name in names)
        if target.exists() and (target.samefile(match) or any(map(target.samefile, filter(Path.exists, inside)))):
            return True
    return False


def file_system(url: Location) -> tuple[Any, str]:
    """The fsspec file system of a URL, and the path in it. Credentials are found as its own library finds them."""
    import fsspec

    with reporting("open", url):
        system, path = fsspec.url_to_fs(os.fspath(url))
    system.invalidate_cache()  # fsspec shares file systems, with listings that another process may have outdated.
    return system, path


@contextmanager
def reporting(action: str, location: Location, error_type: type[SelbiasError] = SourceError) -> Iterator[None]:
    """Turn a failure into our error. Each store's library has exceptions of its own, with no common base."""
    try:
        yield
    except SelbiasError:
        raise
    except ImportError as error:
        raise MissingDependencyError(f"Cannot {action} {shown(location)}: {error}") from None
    except Exception as error:
        reason = getattr(error, "strerror", None) or str(error)
        if isinstance(error, FileNotFoundError):
            reason = "No such file or directory"
        elif shown(location) != os.fspath(location):
            reason = type(error).__name__  # Its words may quote the secret, in any spelling.
        raise error_type(f"Cannot {action} {shown(location)}: {reason.rstrip('.')}.") from None


def _read(location: Location, size: int) -> bytes:
    if not is_url(location):
        with local_path(location).open("rb") as file:
            return file.read(size)
    for _ in range(_MOST_ATTEMPTS):
        system, path = file_system(location)
        try:
            with system.open(path, "rb") as file:
                return bytes(file.read(size))
        except OSError as error:
            if error.errno != errno.EBUSY:  # How s3fs says that the object was replaced after it was opened.
                raise
    raise OSError(f"others changed it meanwhile, {_MOST_ATTEMPTS} times in a row")


def _through_draft(name: str, write: Callable[[str], None], remove: Callable[[str], None]) -> None:
    """Write a file by way of a draft beside it, and then remove all its drafts. That of a killed run is among them.

    So may be that of a run that is still writing, which then starts again.

    Args:
        write: Writes the draft of a given name, and moves it into the file's place.
        remove: Removes what matches a pattern of names.
    """
    start = f".selbias-{zlib.crc32(os.fsencode(name)):08x}-"
    for attempt in range(1, _MOST_ATTEMPTS + 1):
        draft = f"{start}{uuid.uuid4().hex}.tmp"
        try:
            write(draft)
            break
        except BaseException as error:
            remove(draft)
            if not isinstance(error, FileNotFoundError) or attempt == _MOST_ATTEMPTS:
                raise
    remove(f"{start}*.tmp")


def _replace(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():
        # A pipe or a device has no content to lose, and must not be replaced by a file.
        path.write_bytes(data)
        return
    target = path.resolve()

    def write(name: str) -> None:
        with (draft := target.with_name(name)).open("xb") as out:
            if target.exists():
                shutil.copymode(target, draft)
            out.write(data)
            out.flush()
            os.fsync(out.fileno())
        draft.replace(target)

    def remove(pattern: str) -> None:
        for draft in target.parent.glob(pattern):
            with suppress(OSError):  # It may be another user's.
                draft.unlink()

    _through_draft(target.name, write, remove)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The lock is a file of its own, since `path` is replaced while it is held."""
    import filelock

    with reporting("read", path):
        target = path.resolve(strict=True)
    lock = filelock.FileLock(target.with_name(f".{target.name}.lock"), timeout=_LOCK_SECONDS)
    with reporting("lock", path, InputError):
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _protocols(system: Any) -> set[str]:
    return {system.protocol} if isinstance(system.protocol, str) else set(system.protocol)


def _upload(system: Any, path: str, data: bytes) -> None:
    if _protocols(system) & _OBJECT_STORES:
        system.pipe_file(path, data)
        return
    folder, slash, name = path.rpartition("/")

    def write(draft: str) -> None:
        system.pipe_file(folder + slash + draft, data)
        system.mv(folder + slash + draft, path)

    def remove(pattern: str) -> None:
        with suppress(OSError):
            for draft in system.glob(folder + slash + pattern):
                system.rm_file(draft)

    _through_draft(name, write, remove)


def _upload_if_unchanged(system: Any, path: str, data: bytes, version: str) -> bool:
    # s3fs drops, without a word, any argument that botocore does not know.
    if "IfMatch" not in system.s3.meta.service_model.operation_model("PutObject").input_shape.members:
        raise MissingDependencyError(
            "This release of botocore cannot make a conditional write, so an update on S3 could undo another. "
            "Run: pip install --upgrade 'aiobotocore>=2.16'"
        )
    try:
        # In one part, since s3fs passes the condition on only then.
        system.pipe_file(path, data, chunksize=len(data) + 1, IfMatch=version)
    except OSError as error:
        answer = getattr(error.__cause__, "response", {}).get("ResponseMetadata", {})
        if answer.get("HTTPStatusCode") in _CONFLICTS:
            return False
        raise
    return True


def _covers(source: str, path: str) -> bool:
    """Whether `path` or a folder above it is `source`, or matches it as a pattern."""
    from fsspec.utils import glob_translate

    # Within a name, fsspec refuses the ** that Python takes for *.
    parts = (part if part == "**" else re.sub(r"\*+", "*", part) for part in source.rstrip("/").split("/"))
    pattern = glob_translate("/".join(parts))
    places = [PurePosixPath(path), *PurePosixPath(path).parents]
    return any(place == PurePosixPath(source) or re.match(pattern, str(place)) for place in places)
