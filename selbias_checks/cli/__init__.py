"""The `selbias` command."""

import errno
import re
import sys
import traceback
from collections.abc import Sequence

from selbias_checks.cli import process
from selbias_checks.cli.process import BAD_INPUT, CRASHED, INTERRUPTED, PIPE_CLOSED, Stopped, emit
from selbias_checks.errors import SelbiasError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code. Only a verdict gives 1, which is also Python's code for a crash."""
    if arguments is None:
        process.spare_the_collector()
    try:
        with process.stopping_on_signals():
            from selbias_checks.cli.app import run

            return run(sys.argv[1:] if arguments is None else list(arguments))
    except SelbiasError as error:
        return _stop(f"Error: {error}", BAD_INPUT)
    except (KeyboardInterrupt, Stopped):
        return INTERRUPTED
    except SystemExit:  # Typer and Rich exit with 1 when their output is closed.
        return PIPE_CLOSED
    except BaseException as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            emit("", sys.stdout)
            return _stop(f"Error: Cannot write: {error.strerror}.", BAD_INPUT)
        return _stop(f"{traceback.format_exc()}\nselbias stopped on an unexpected error. There is no verdict.", CRASHED)


def _stop(message: str, code: int) -> int:
    # A URL typed in the wrong place comes back in the message, and may hold a password.
    message = re.sub(r"(?<=\w:/)(?!/user:password@)\S*[@=]\S*", "/***", message)
    emit(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", message) + "\n", sys.stderr)
    return code
