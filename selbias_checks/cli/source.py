"""The table that a command reads: a file, or a table or query in a database."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Annotated, Any

import typer

from selbias_checks.cli.flags import DATABASE, flag
from selbias_checks.errors import InputError
from selbias_checks.failure_rate.options import FailureRateOptions
from selbias_checks.regions.linear import lines_of
from selbias_checks.regions.reading import parse_region
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.storage import is_url
from selbias_checks.tables.files.options import FileOptions, Needs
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

    def open(self, needs: Needs, tell: Callable[[str], None], tables_open: int = 1) -> AbstractContextManager[Any]:
        self.check()
        if self.file is None:
            from selbias_checks.tables.database import open_table

            return open_table(str(self.url), table=self.table, query=self.query)
        from selbias_checks.tables.files.opening import open_files

        return open_files([self.file], self.reading, needs, tell, tables_open)


def _is_file_system(url: str) -> bool:
    import fsspec

    return url.partition(":")[0] in fsspec.available_protocols()


def needs_of(options: SelectionOptions | FailureRateOptions) -> Needs:
    if isinstance(options, FailureRateOptions):
        flags = [name for name in (options.decision, options.outcome, options.policy, options.versus) if name]
        labels = [name for name in options.label_columns if name not in flags]
        # Any column of dates can show outcomes that are not in yet.
        return Needs(options.measured_columns, labels, flags, dates_only=True)
    regions = [*map(parse_region, options.known_boundaries)]
    lines = [line for region in regions for lines in lines_of(region.filter()) for line in lines]
    measured = [name for line in lines for name in line.coefficients]
    in_rules = [name for region in regions for name in region.columns]
    is_excluded = among(options.exclude)
    if options.columns is None:
        return Needs(labels=options.group_by, is_text=is_excluded)
    return Needs(
        [*options.columns, *measured], options.group_by, others=[*options.exclude, *in_rules], is_text=is_excluded
    )


def among(names: Collection[str]) -> Callable[[str], bool]:
    """Whether a column is one of these, in any letter case."""
    folded = set(map(str.casefold, names))
    return lambda name: name.casefold() in folded
