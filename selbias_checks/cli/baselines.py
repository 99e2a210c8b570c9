"""Learning a baseline from files or a database, and comparing a table with one."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from selbias_checks.cli import output
from selbias_checks.cli.flags import DATABASE, flag, split_names
from selbias_checks.cli.source import Source, among
from selbias_checks.errors import InputError
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.results import Result
from selbias_checks.tables.files.options import Needs
from selbias_checks.tables.files.paths import is_named_as_table

if TYPE_CHECKING:
    from selbias_checks.new_selection.history.stored import Baseline
    from selbias_checks.tables.base import Table

_LEARNING, _ADDING = "Learning", "Adding to a baseline"
_Names = list[str] | None


@dataclass(frozen=True)
class Learning:
    batch_by: Annotated[str | None, flag("A column whose values split the table into batches.", _LEARNING)] = None
    columns: Annotated[_Names, flag("The columns to watch. By default, all.", _LEARNING, metavar="A,B")] = None
    exclude: Annotated[_Names, flag("Columns of which nothing is stored.", _LEARNING, metavar="A,B")] = None
    no_drift: Annotated[
        bool, flag("The table is the one that later tables are drawn from, not a batch.", _LEARNING, "--no-drift")
    ] = False
    seed: Annotated[int | None, flag("Seed for the samples. By default, 0.", _LEARNING)] = None
    add: Annotated[bool, flag("Add the batches to the baseline that is at --out.", _ADDING, "--add")] = False
    keep: Annotated[int | None, flag("Forget all but this many of the newest batches.", _ADDING, min=1)] = None
    name: Annotated[str | None, flag("What reports call the batch. By default, its file's name.", _ADDING)] = None

    def __post_init__(self) -> None:
        settled = (self.batch_by, self.columns, self.exclude, self.no_drift or None, self.seed)
        if self.add and any(value is not None for value in settled):
            raise InputError(
                "With --add the baseline keeps its settings, and each table is one batch. Leave out --batch-by, "
                "--columns, --exclude, --no-drift and --seed."
            )
        if not self.add and (self.keep, self.name) != (None, None):
            raise InputError("--keep and --name go with --add.")
        if self.no_drift and self.batch_by:
            raise InputError("With --no-drift the baseline is one upstream table, so it has no --batch-by.")


@dataclass(frozen=True)
class Upstream:
    upstream_table: Annotated[str | None, flag("The upstream table or view, at --url.", DATABASE)] = None
    upstream_query: Annotated[str | None, flag("A SELECT statement, instead of --upstream-table.", DATABASE)] = None


def write_baseline(files: Sequence[str], source: Source, learning: Learning, out: Path) -> None:
    batches = source.batches(files)
    output.check_destination("--out", out, files)
    if out.is_file() and is_named_as_table(out):
        raise InputError(f"--out names {str(out)!r}, which is a table and no baseline. It was left as it is.")
    paths = [Path(batch.file) for batch in batches if batch.file]
    with output.progress():
        baseline = _extend(out, batches, learning) if learning.add else _learn(paths, source, learning)
    baseline.save(out)
    held = ", ".join(f"{batch.name} ({batch.rows_seen:,} rows)" for batch in baseline.batches)
    output.write_plain(f"Wrote {out}: {len(baseline.columns)} columns of {held}.", *baseline.notes)


def compare_source(source: Source, upstream: Upstream, options: BaselineOptions) -> Result:
    given = [options.baseline, options.upstream, upstream.upstream_table, upstream.upstream_query]
    if sum(each is not None for each in given) != 1:
        raise InputError("Give one of --baseline, --upstream, --upstream-table and --upstream-query.")
    if options.baseline is None and options.upstream is None and not source.url:
        raise InputError("--upstream-table and --upstream-query need --url.")

    from selbias_checks.new_selection.detect import compare_with_options
    from selbias_checks.new_selection.history.stored import Baseline, learn_baseline

    with output.progress() as progress:
        if options.baseline is not None:
            baseline = Baseline.load(options.baseline)
        else:
            above = Source(source.reading, options.upstream, source.url, *given[2:])
            needs = Needs(is_text=among(options.exclude))
            with output.naming("Upstream"), above.open(needs, output.remarks_on("Upstream")) as rows:
                # A column that is excluded may be in either table alone.
                exclude = list(filter(among(options.exclude), rows.kinds))
                baseline = learn_baseline(rows, exclude=exclude, drift=False, seed=options.seed)
        with source.open(_needs_like(baseline, options.exclude), output.remark) as rows:
            return compare_with_options(rows, baseline, options, progress)


def _learn(paths: list[Path], source: Source, learning: Learning) -> "Baseline":
    from selbias_checks.new_selection.history.stored import MAX_BATCHES, learn_baseline
    from selbias_checks.tables.files.opening import open_files

    columns = None if learning.columns is None else split_names(learning.columns)
    exclude = split_names(learning.exclude or [])
    read = None if columns is None else [*columns, *exclude, *filter(None, [learning.batch_by])]
    is_one_table = learning.batch_by is not None or learning.no_drift
    if not is_one_table and len(paths) > MAX_BATCHES:
        output.remark(f"Read the last {MAX_BATCHES} of {len(paths)} files, which is as many as a baseline holds.")
    groups = [paths] if is_one_table else [[path] for path in paths[-MAX_BATCHES:]]

    with ExitStack() as stack:

        def open_group(group: list[Path], texts: Collection[str], again: bool = False) -> "Table":
            which = group[0] if len(groups) > 1 else None
            tell = output.remarks_on(which)
            needs = Needs(others=read, is_text=among([*exclude, *texts]))
            with output.naming(which):
                opened = open_files(group, source.reading, needs, (lambda note: None) if again else tell, len(groups))
                return stack.enter_context(opened)

        if paths:
            tables = [open_group(group, ()) for group in groups]
            # Labels such as 1, 2 and 007 look like numbers in a batch that has only the first two.
            texts = {name for table in tables if len(tables) > 1 for name in table.kinds if table.kinds[name] == "text"}
            for i, group in enumerate(groups):
                kinds = tables[i].kinds
                if group[0].is_file() and any(kinds.get(name) in ("number", "boolean") for name in texts):
                    tables[i] = open_group(group, texts, again=True)
            names = _names([group[0] for group in groups])
        else:
            tables, names = [stack.enter_context(source.open(Needs(), output.remark))], [source.table or "1"]
        return learn_baseline(
            tables,
            columns,
            batch_by=learning.batch_by,
            exclude=exclude,
            drift=not learning.no_drift,
            seed=learning.seed or 0,
            names=names,
        )


def _extend(path: Path, batches: Sequence[Source], learning: Learning) -> "Baseline":
    from selbias_checks.new_selection.history.stored import Baseline

    if learning.name is not None and len(batches) > 1:
        raise InputError("--name names one batch, and several were given.")
    baseline = Baseline.load(path)
    for each in batches:
        name = each.file and Path(each.file).resolve().name
        if name in [batch.name for batch in baseline.batches]:
            name = None
        with output.naming(each.file if batches[1:] else None), each.open(_needs_like(baseline), output.remark) as rows:
            baseline = baseline.add(rows, keep=learning.keep, name=learning.name or name)
    return baseline


def _needs_like(baseline: "Baseline", exclude: Sequence[str] = ()) -> Needs:
    """Labels stay labels though only digits are left of them, and a column that is not watched is never refused."""
    from selbias_checks.new_selection.batch import Kind

    kinds = {name: column.kind for batch in baseline.batches for name, column in batch.columns.items()}
    is_text = among([*exclude, *baseline.exclude, *(name for name, kind in kinds.items() if kind == Kind.LABEL)])
    is_known = among(kinds)
    return Needs(is_text=lambda name: is_text(name) or (baseline.named is not None and not is_known(name)))


def _names(paths: Sequence[Path]) -> list[str]:
    """Files' own names, unless only their folders tell them apart."""
    short = [path.resolve().name for path in paths]
    return short if len(set(short)) == len(short) else list(map(str, paths))
