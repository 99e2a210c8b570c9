"""Results go to standard output; progress and remarks go to standard error."""

import glob
import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console

from selbias_checks.cli.flags import as_flags
from selbias_checks.cli.process import emit
from selbias_checks.errors import InputError
from selbias_checks.report.terminal import plain, print_summary
from selbias_checks.results import Progress, Result

_WIDTH = 110
_LOG_SECONDS = 5


def write(text: str) -> None:
    """Print a line. A reader that has left, such as `head`, does not change the exit code."""
    error = emit(f"{text}\n", sys.stdout)
    if error and not isinstance(error, BrokenPipeError):
        raise InputError(f"Cannot write to standard output: {error.strerror}.")


def write_plain(*lines: str) -> None:
    """Print lines that hold users' text."""
    write("\n".join(str(plain(line)) for line in lines))


def write_json(value: Any) -> None:
    write(json.dumps(value, indent=2, allow_nan=False))


def write_summary(result: Result) -> None:
    console = Console()
    console.width = min(console.width, _WIDTH) if console.is_terminal else _WIDTH
    with console.capture() as capture:
        print_summary(result, console)
    write("\n".join(line.rstrip() for line in capture.get().splitlines()))


def check_destination(flag: str, path: Path, inputs: Iterable[str | None]) -> None:
    """Refuse a path to write to before the work starts."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{flag} must name a file in a folder that exists; got {str(path)!r}.")
    for given in filter(None, inputs):
        if path.exists() and any(
            map(path.samefile, filter(os.path.exists, [given, *glob.glob(given, recursive=True)]))
        ):
            raise InputError(f"{flag} names {str(path)!r}, which is read, and which it would overwrite.")


def remark(text: str) -> None:
    """Say something on standard error. If that fails, the verdict stands."""
    console = Console(stderr=True)
    if console.is_terminal:
        console.print(plain(as_flags(text), "dim"), soft_wrap=True)
    else:
        emit(f"{plain(as_flags(text))}\n", sys.stderr)


def remarks_on(subject: Path | str | None) -> Callable[[str], None]:
    return remark if subject is None else lambda text: remark(f"{subject}: {text}")


@contextmanager
def naming(file: Path | str | None) -> Iterator[None]:
    """Have an error say which of several tables it is about."""
    try:
        yield
    except InputError as error:
        raise error if file is None or str(file) in str(error) else InputError(f"{file}: {error}") from None


@contextmanager
def progress() -> Iterator[Progress]:
    """A spinner on a terminal. In a log, a line now and then once the work has proved long."""
    console = Console(stderr=True)
    if console.is_terminal:
        with console.status("Reading the table") as status:
            yield lambda step: status.update(plain(step))
        return
    last = time.monotonic()

    def log(step: str) -> None:
        nonlocal last
        if time.monotonic() - last > _LOG_SECONDS:
            last = time.monotonic()
            remark(f"{step} ...")

    yield log
