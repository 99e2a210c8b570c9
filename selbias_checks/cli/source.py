"""The table that a command reads: a file, or a table or query in a database."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Annotated, Any

import typer

from selbias_checks.cli.flags import DATABASE, flag
from selbias_checks.errors import InputError
from selbias_checks.regions.reading import parse_region
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.storage import is_url
from selbias_checks.tables.files.options import FileOptions
from selbias_checks.tables.files.paths import matches

FORMATS = "CSV, JSON Lines, Parquet, Arrow, Delta or Excel, at a path or a URL; or a pattern, in quotes."
Batches = Annotated[
    list[str] | None, typer.Argument(help=f"One for each batch, oldest first. {FORMATS}", metavar="FILE")
]


@dataclass(frozen=True)
class Source:
    reading: FileOptions
    file: Annotated[str | None, typer.Argument(help=FORMATS, metavar="FILE")] = None
    url: Annotated[str | None, flag("A SQLAlchemy URL.", DATABASE, envvar="SELBIAS_URL")] = None
    table: Annotated[str | None, flag("A table or view, as name or schema.name.", DATABASE)] = None
    query: Annotated[str | None, flag("A SELECT statement, instead of --table.", DATABASE)] = None

    def check(self) -> None:
        if self.file is None:
            if not self.url:
                raise InputError("Give a FILE, or a database: --url (or SELBIAS_URL) with --table or --query.")
        elif is_url(self.file) and not _is_file_system(self.file):
            raise InputError(
                "FILE must be a path or an fsspec URL. For a database, pass --url with --table or --query."
            )
        elif self.table or self.query:
            raise InputError("Give either a FILE, or --table or --query.")

    def batches(self, files: Sequence[str]) -> list["Source"]:
        """One source for each file, folder and match of a pattern; with no file, the database."""
        for each in [replace(self, file=file) for file in files] or [self]:
            each.check()
        return [replace(self, file=match) for file in files for match in matches(file)] or [self]

    def open(
        self,
        tell: Callable[[str], None],
        columns: Collection[str] | None = None,
        labels: Collection[str] = (),
        tables_open: int = 1,
    ) -> AbstractContextManager[Any]:
        """The arguments are those of `open_files`, and matter only for a file."""
        self.check()
        if self.file is None:
            from selbias_checks.tables.database import open_table

            return open_table(str(self.url), table=self.table, query=self.query)
        from selbias_checks.tables.files.opening import open_files

        return open_files([self.file], self.reading, tell, columns, labels, tables_open)


def _is_file_system(url: str) -> bool:
    import fsspec

    return url.partition(":")[0] in fsspec.available_protocols()


def columns_read(options: object, *more: str | None) -> list[str] | None:
    """The only columns that a check with these options reads, and `more`; None if it may read any."""
    if not isinstance(options, SelectionOptions) or options.columns is None:
        return None
    in_rules = [name for rule in options.known_boundaries for name in parse_region(rule).columns]
    return [*options.columns, *options.group_by, *options.exclude, *in_rules, *filter(None, more)]
