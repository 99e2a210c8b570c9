"""Comparing a table with its own history, a stored baseline or its upstream table."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from selbias_checks.cli import output
from selbias_checks.cli.baselines import label_columns
from selbias_checks.cli.flags import DATABASE, Given, flag, split_names
from selbias_checks.cli.source import Source
from selbias_checks.errors import InputError
from selbias_checks.new_selection.options import REFERENCES, BaselineOptions
from selbias_checks.new_selection.result import BacktestResult
from selbias_checks.results import Result

if TYPE_CHECKING:
    from selbias_checks.tables.base import Table


@dataclass(frozen=True)
class Upstream:
    upstream_table: Annotated[str | None, flag("The upstream table or view, at --url.", DATABASE)] = None
    upstream_query: Annotated[str | None, flag("A SELECT statement, instead of --upstream-table.", DATABASE)] = None


def with_one_reference(given: Given) -> Given:
    """The flags, with the option `upstream` set to a name for the record where that table is in the database.

    A part of the key that has another name upstream is given as `name=upstream_name`.
    """
    parts = [part.partition("=") for part in split_names(given["key"] or ())]
    if any(sign for _, sign, _ in parts):
        given = given | {"key": {name.strip(): (above if sign else name).strip() for name, sign, above in parts}}
    table, query = given["upstream_table"], given["upstream_query"]
    if sum(each is not None for each in (*map(given.get, REFERENCES), table, query)) != 1:
        raise InputError("Give one of --baseline, --batch-by, --upstream, --upstream-table and --upstream-query.")
    if table is None and query is None:
        return given
    if not (given["url"] and (table or query)):
        raise InputError("--upstream-table and --upstream-query need --url, and cannot be empty.")
    return given | {"upstream": table or "a query"}


def compare_source(source: Source, upstream: Upstream, options: BaselineOptions) -> Result:
    with output.progress() as progress:
        from selbias_checks.new_selection.baseline.stored import Baseline
        from selbias_checks.new_selection.detect import compare_with_options

        if options.upstream is not None:
            with _open_both(source, upstream, options) as (rows, above):
                return compare_with_options(rows, above, options, progress)
        baseline = None if options.baseline is None else Baseline.load(options.baseline)
        with source.open(output.remark, labels=() if baseline is None else label_columns(baseline)) as rows:
            return compare_with_options(rows, baseline, options, progress)


def replay_source(source: Source, options: BaselineOptions, last: int, with_lines: bool) -> BacktestResult:
    with output.backtest_progress(with_lines) as advance:
        from selbias_checks.new_selection.history.backtest import backtest_with_options

        with source.open(output.remark) as rows:
            return backtest_with_options(rows, options, last, advance)


@contextmanager
def _open_both(source: Source, upstream: Upstream, options: BaselineOptions) -> Iterator[tuple["Table", "Table"]]:
    """The table and its upstream. Two in the database share one engine, so that their keys are matched there."""
    above = Source(source.reading, None, source.url, upstream.upstream_table, upstream.upstream_query)
    if not (above.table or above.query):
        above = Source(source.reading, options.upstream)
    if source.file is None and above.file is None:
        from selbias_checks.tables.database import open_tables

        with open_tables(str(source.url), [(source.table, source.query), (above.table, above.query)]) as (rows, raw):
            yield rows, raw
        return
    with ExitStack() as stack:
        with output.naming("Upstream"):
            raw = stack.enter_context(above.open(output.remarks_on("Upstream")))
        # Labels stay labels though only digits are left of them.
        labels = [] if options.key else [name for name in raw.kinds if raw.kinds[name] == "text"]
        yield stack.enter_context(source.open(output.remark, options.key or None, labels)), raw
