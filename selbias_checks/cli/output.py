"""Results go to standard output; progress and remarks go to standard error."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console

from selbias_checks.atomic import write_atomically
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


def write_json(value: Any) -> None:
    write(json.dumps(value, indent=2, allow_nan=False))


def write_summary(result: Result) -> None:
    console = Console()
    console.width = min(console.width, _WIDTH) if console.is_terminal else _WIDTH
    with console.capture() as capture:
        print_summary(result, console)
    write("\n".join(line.rstrip() for line in capture.get().splitlines()))


def check_destination(path: Path, source: str | None) -> None:
    """Refuse a report's path before the work starts."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"--html must name a file in a folder that exists; got {str(path)!r}.")
    if source and path.exists() and Path(source).exists() and path.samefile(source):
        raise InputError("--html names the table itself, which it would overwrite.")


def write_html(result: Result, path: Path) -> None:
    write_atomically(path, result.to_html())
    remark(f"Wrote {path}.")


def remark(text: str) -> None:
    """Say something on standard error. If that fails, the verdict stands."""
    console = Console(stderr=True)
    if console.is_terminal:
        console.print(plain(as_flags(text), "dim"), soft_wrap=True)
    else:
        emit(f"{plain(as_flags(text))}\n", sys.stderr)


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
