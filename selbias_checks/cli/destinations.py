"""Where a command may write. An output replaces only a file of its own kind, and never lands among the inputs.

The first rule also protects what the command line cannot know to be an input, such as a file that a query reads.
"""

from selbias_checks import storage
from selbias_checks.cli import output
from selbias_checks.cli.flags import Inputs
from selbias_checks.errors import InputError, SelbiasError

_PAGE_OPENINGS = (b"<!doctype html", b"<html")


def check_report(location: str, inputs: Inputs) -> None:
    _check_place("--html", location, inputs)
    start = storage.read_start(location, max(map(len, _PAGE_OPENINGS)))
    if start and not start.lower().startswith(_PAGE_OPENINGS):
        raise InputError(f"--html would overwrite {storage.shown(location)!r}, which is no HTML page.")


def write_report(location: str, inputs: Inputs, page: str) -> None:
    check_report(location, inputs)  # Again, since the run may have made a database there.
    storage.write_whole(location, page)
    output.remark(f"Wrote {storage.shown(location)}.")


def check_baseline(location: str, inputs: Inputs) -> None:
    from selbias_checks.new_selection.baseline.stored import Baseline

    _check_place("--out", location, inputs)
    if storage.read_start(location, 1):
        try:
            Baseline.load(location)
        except SelbiasError:
            raise InputError(
                f"--out would overwrite {storage.shown(location)!r}, which is no baseline that this release can open. "
                "If it is a damaged one, delete it first."
            ) from None


def _check_place(flag: str, location: str, inputs: Inputs) -> None:
    shown = storage.shown(location)
    if not storage.is_url(location):
        path = storage.local_path(location)
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"{flag} must name a file in a folder that exists; got {shown!r}.")
    for source in _files(inputs):
        if storage.would_read(source, location):
            raise InputError(
                f"{flag} names {shown!r}, which would overwrite or become part of the input "
                f"{storage.shown(source)!r}. Write it elsewhere."
            )


def _files(inputs: Inputs) -> list[storage.Location]:
    if not inputs.database:
        return [*inputs.files]
    from selbias_checks.tables.sql.connections import database_files

    return [*inputs.files, *database_files(inputs.database)]
