"""Results go to standard output; progress and remarks go to standard error."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import rich.progress
from rich.console import Console

from selbias_checks.cli.flags import as_flags
from selbias_checks.cli.process import emit
from selbias_checks.errors import InputError
from selbias_checks.new_selection.result import BacktestResult, BaselineResult
from selbias_checks.report.terminal import batch_line, plain, print_summary
from selbias_checks.results import Progress, Result
from selbias_checks.storage import shown

_WIDTH = 110
"""Longer lines are hard to read, however wide the terminal."""
_LOG_SECONDS = 5
"""Between lines of progress in a log, so that a quick run leaves none."""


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


def write_backtest(replay: BacktestResult) -> None:
    """What follows the lines by batch: the alarms, their causes, and the flags that would have spared some."""
    from selbias_checks.report.backtest import describe

    outline = describe(replay)
    lines = ["", outline.headline]
    for listing in (each for each in outline.listings if each.brief):
        rows = [listing.header, *listing.shown]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["", *("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)]
    for step in outline.steps:
        lines += ["", step.text, f"  {step.as_flags}"]
    write_plain(*lines)


def remark(text: str) -> None:
    """Say something on standard error. If that fails, the verdict stands."""
    console = Console(stderr=True)
    if console.is_terminal:
        console.print(plain(as_flags(text), "dim"), soft_wrap=True)
    else:
        emit(f"{plain(as_flags(text))}\n", sys.stderr)


def remarks_on(subject: str | None) -> Callable[[str], None]:
    if subject is None:
        return remark
    return lambda text: remark(f"{shown(subject)}: {text}")


@contextmanager
def naming(file: str | None) -> Iterator[None]:
    """Have an error say which of several tables it is about."""
    try:
        yield
    except InputError as error:
        if file is None or shown(file) in str(error):
            raise
        raise InputError(f"{shown(file)}: {error}") from None


@contextmanager
def progress() -> Iterator[Progress]:
    """On a terminal, the step and the time so far. In a log, a line now and then once the work has proved long."""
    console = Console(stderr=True)
    if console.is_terminal:
        with _display(console) as (display, task):
            yield lambda step: display.update(task, description=str(plain(step)))
        return
    last = time.monotonic()

    def log(step: str) -> None:
        nonlocal last
        if time.monotonic() - last > _LOG_SECONDS:
            last = time.monotonic()
            remark(f"{step} ...")

    yield log


@contextmanager
def backtest_progress(with_lines: bool) -> Iterator[Callable[[int, int, BaselineResult], None]]:
    """A bar on a terminal and, if asked, a line on standard output as each batch is judged."""
    bar = (rich.progress.BarColumn(), rich.progress.TaskProgressColumn())
    with _display(Console(stderr=True), *bar) as (display, task):

        def advance(done: int, total: int, result: BaselineResult) -> None:
            display.update(task, description="Replaying batches", completed=done, total=total)
            if with_lines and display.console.is_terminal and Console().is_terminal:
                display.console.print(batch_line(result), soft_wrap=True)  # Above the bar, on the same screen.
            elif with_lines:
                write(str(batch_line(result)))

        yield advance


@contextmanager
def _display(
    console: Console, *columns: rich.progress.ProgressColumn
) -> Iterator[tuple[rich.progress.Progress, rich.progress.TaskID]]:
    """A line that leaves no trace, and that only a terminal shows."""
    display = rich.progress.Progress(
        rich.progress.SpinnerColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
        *columns,
        rich.progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    task = display.add_task("Reading the table", total=None)
    # Some releases of Rich print a blank line as they stop a display that is disabled.
    with display if console.is_terminal else nullcontext():
        yield display, task
