"""The table that a command reads: a file, or a table or query in a database."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from selbias_checks.cli.flags import DATABASE, flag
from selbias_checks.errors import InputError
from selbias_checks.labels.options import FailureRateOptions
from selbias_checks.regions.parsing import parse_rule
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.tables.file_options import FileOptions, Needs

FORMATS = "CSV, JSON Lines, Parquet, Delta or Excel; or a pattern, in quotes."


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
        elif re.match(r"[\w+]{2,}://", self.file):
            raise InputError("FILE must be a local file. For a database, pass --url with --table or --query.")
        elif self.table or self.query:
            raise InputError("Give either a FILE, or --table or --query.")

    def open(self, needs: Needs, tell: Callable[[str], None]) -> AbstractContextManager[Any]:
        self.check()
        if self.file is None:
            from selbias_checks.tables.database import open_table

            return open_table(str(self.url), table=self.table, query=self.query)
        from selbias_checks.tables.files import open_files

        return open_files([Path(self.file)], self.reading, needs, tell)


def needs_of(options: SelectionOptions | FailureRateOptions) -> Needs:
    if isinstance(options, FailureRateOptions):
        flags = [name for name in (options.decision, options.outcome, options.policy, options.versus) if name]
        labels = [name for name in options.label_columns if name not in flags]
        return Needs(options.measured_columns, labels, flags, others=())
    in_rules = [name for rule in options.known_boundaries for part in parse_rule(rule) for name in part.coefficients]
    if options.columns is None:
        return Needs(labels=options.group_by)
    return Needs([*options.columns, *in_rules], options.group_by, others=())
