"""Keeping the exit code true, and the temporary folder clean, when streams fail or signals arrive."""

import atexit
import errno
import gc
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

PASSED, FAILED, BAD_INPUT, INCONCLUSIVE, CRASHED = range(5)
INTERRUPTED, PIPE_CLOSED = 130, 141

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Stopped(BaseException):
    """A signal asked the command to end."""


def spare_the_collector() -> None:
    """For a process that is ours. Loading the numerical libraries makes a million objects and next to no garbage.

    Python would go through them all many times as they load, and several more as it exits.
    """
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def emit(text: str, stream: TextIO | None) -> OSError | None:
    """Write to a standard stream, and return what went wrong, if anything did."""
    if stream is None:
        return OSError(errno.EBADF, "it is closed")
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError as error:
        # Python flushes again as it exits, and a second failure would replace the exit code with 120.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return error
    return None


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Let a signal unwind the stack, which removes temporary files, and only then have its usual effect."""
    received: list[int] = []

    def unwind(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # A second signal must not cut the clean-up short.
            raise Stopped

    usual = {}
    if threading.current_thread() is threading.main_thread():
        for number in _SIGNALS:
            if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                usual[number] = signal.signal(number, unwind)
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
        # Whatever is on its way out: DuckDB, for one, turns `Stopped` into an error of its own.
        if received:
            signal.raise_signal(received[0])
