"""Learning a baseline from files or a database, and adding to one."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Annotated

from selbias_checks.cli import output
from selbias_checks.cli.flags import flag, split_names
from selbias_checks.cli.source import Source
from selbias_checks.errors import InputError
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.storage import is_url, local_path, shown

if TYPE_CHECKING:
    from selbias_checks.new_selection.baseline.stored import Baseline
    from selbias_checks.tables.base import Table

_LEARNING, _ADDING = "Learning", "Adding to a baseline"
_Names = list[str] | None


@dataclass(frozen=True)
class Learning:
    batch_by: Annotated[str | None, flag("A column whose values split the table into batches.", _LEARNING)] = None
    every: Annotated[
        str | None, flag("The length of a batch, for a column of times: hour, day, week or month.", _LEARNING)
    ] = None
    timezone: Annotated[str | None, flag("Where a day begins, for times with a zone.", _LEARNING)] = None
    stored_timezone: Annotated[str | None, flag("The zone of times that are stored without one.", _LEARNING)] = None
    columns: Annotated[_Names, flag("The columns to watch. By default, all.", _LEARNING, metavar="A,B")] = None
    exclude: Annotated[_Names, flag("Columns of which nothing is stored.", _LEARNING, metavar="A,B")] = None
    no_drift: Annotated[
        bool, flag("The table is the one that later tables are drawn from, not a batch.", _LEARNING, "--no-drift")
    ] = False
    seed: Annotated[int | None, flag("Seed for the samples. By default, 0.", _LEARNING)] = None
    keep: Annotated[int | None, flag("How many of the newest batches stay. By default, 28.", _LEARNING, min=1)] = None
    add: Annotated[bool, flag("Add the batches to the baseline that is at --out.", _ADDING, "--add")] = False
    name: Annotated[str | None, flag("What reports call the batch. By default, its file's name.", _ADDING)] = None

    def __post_init__(self) -> None:
        settled = (
            self.batch_by,
            self.every,
            self.timezone,
            self.stored_timezone,
            self.columns,
            self.exclude,
            self.no_drift or None,
            self.seed,
        )
        if self.add and any(value is not None for value in settled):
            raise InputError(
                "With --add the baseline keeps its settings, and each table is one batch. Leave out --batch-by, "
                "--every, --timezone, --stored-timezone, --columns, --exclude, --no-drift and --seed."
            )
        if not self.add and self.name is not None:
            raise InputError("--name goes with --add.")
        if self.no_drift and self.batch_by:
            raise InputError("With --no-drift the baseline is one upstream table, so it has no --batch-by.")


def write_baseline(files: Sequence[str], source: Source, learning: Learning, out: str) -> None:
    batches = source.batches(files)
    with output.progress():
        if learning.add:
            baseline = _extend(out, batches, learning)
        else:
            baseline = _learn([batch.file for batch in batches if batch.file], source, learning)
            baseline.save(out)
    held = ", ".join(f"{batch.name} ({batch.rows_seen:,} rows)" for batch in baseline.batches)
    output.write_plain(f"Wrote {shown(out)}: {len(baseline.columns)} columns of {held}.", *baseline.notes)
    if baseline.stored_labels:
        columns = ", ".join(f"{name} ({count:,})" for name, count in baseline.stored_labels.items())
        output.write_plain(f"The file holds readable values of: {columns}. Use --exclude for any that is sensitive.")


def _learn(paths: list[str], source: Source, learning: Learning) -> "Baseline":
    from selbias_checks.new_selection.baseline.stored import learn_baseline
    from selbias_checks.tables.files.opening import open_files

    columns = None if learning.columns is None else split_names(learning.columns)
    exclude = split_names(learning.exclude or [])
    read = None if columns is None else [*columns, *exclude, *filter(None, [learning.batch_by])]
    keep = learning.keep or BaselineOptions.lookback
    is_one_table = learning.batch_by is not None or learning.no_drift
    if not is_one_table and len(paths) > keep:
        output.remark(f"Read the last {keep} of {len(paths)} files. For more, raise --keep.")
    groups = [paths] if is_one_table else [[path] for path in paths[-keep:]]

    with ExitStack() as stack:
        tables: list[Table] = []
        names = [source.table or "1"]
        if not paths:
            tables.append(stack.enter_context(source.open(output.remark)))
        else:
            names = _names([group[0] for group in groups])
            for group in groups:
                which = group[0] if len(groups) > 1 else None
                with output.naming(which):
                    opened = open_files(group, source.reading, output.remarks_on(which), read, tables_open=len(groups))
                    tables.append(stack.enter_context(opened))
        return learn_baseline(
            tables,
            columns,
            batch_by=learning.batch_by,
            every=learning.every,
            timezone=learning.timezone,
            stored_timezone=learning.stored_timezone,
            keep=keep,
            exclude=exclude,
            drift=not learning.no_drift,
            seed=learning.seed or 0,
            names=names,
        )


def _extend(path: str, batches: Sequence[Source], learning: Learning) -> "Baseline":
    from selbias_checks.new_selection.baseline.stored import Baseline

    if learning.name is not None and len(batches) > 1:
        raise InputError("--name names one batch, and several were given.")
    labels = label_columns(Baseline.load(path))
    with ExitStack() as stack:
        # Opened first, so that other runs wait only for the adding, which may also be tried more than once.
        tables = []
        for each in batches:
            with output.naming(each.file):
                tables.append(stack.enter_context(each.open(output.remark, labels=labels, tables_open=len(batches))))

        def add_all(baseline: Baseline) -> Baseline:
            for each, rows in zip(batches, tables, strict=True):
                name = each.file and _short_name(each.file)
                if name in [batch.name for batch in baseline.batches]:
                    name = None
                with output.naming(each.file):
                    before, baseline = baseline, baseline.add(rows, keep=learning.keep, name=learning.name or name)
                if baseline is before:
                    output.remarks_on(each.file)("The baseline holds these rows already, so they were not added.")
            return baseline

        return Baseline.update(path, add_all)


def label_columns(baseline: "Baseline") -> set[str]:
    """In a later file these stay labels, though only numbers or flags may be left of them."""
    from selbias_checks.new_selection.search.columns import Scale

    return {name for batch in baseline.batches for name, column in batch.columns.items() if column.kind == Scale.LABEL}


def _names(files: Sequence[str]) -> list[str]:
    """Files' own names, unless only their folders tell them apart."""
    short = list(map(_short_name, files))
    if len(set(short)) == len(short):
        return short
    return list(map(shown, files))


def _short_name(file: str) -> str:
    if is_url(file):
        return PurePosixPath(shown(file)).name
    return local_path(file).resolve().name
