"""The commands. Whatever is slow to import is imported inside them, so that help comes at once."""

from contextlib import ExitStack
from typing import Annotated

import typer

from selbias_checks import __version__
from selbias_checks.cli import destinations, output
from selbias_checks.cli.baselines import Learning, write_baseline
from selbias_checks.cli.comparing import Upstream, compare_source, replay_source, with_one_reference
from selbias_checks.cli.dbt_project import Project, run_project
from selbias_checks.cli.delivery import Delivery, Html, Json
from selbias_checks.cli.flags import CHECK, OUTPUT, Inputs, flag, with_flag_names, with_flags
from selbias_checks.cli.process import BAD_INPUT, PASSED
from selbias_checks.cli.source import Batches, Source, columns_read
from selbias_checks.errors import InputError, SelbiasError
from selbias_checks.failure_rate.options import FailureRateOptions
from selbias_checks.gates import FAILURE_RATE, SELECTION, Gate
from selbias_checks.new_selection.options import MAX_REPLAYED, REPLAYED, BaselineOptions
from selbias_checks.rules_file import write_rules
from selbias_checks.selection.options import SelectionOptions

_EXIT_CODES = "Exit codes: 0 pass, 1 fail, 2 bad usage or input, 3 inconclusive, 4 unexpected error."

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    help="Find the rows that were filtered out of a table, and judge policies on outcomes that were seen selectively.",
    epilog=_EXIT_CODES,
)


def run(arguments: list[str]) -> int:
    command = typer.main.get_command(app)
    try:
        code = command.main(arguments or ["--help"], prog_name="selbias", standalone_mode=False)
    except SelbiasError as error:
        raise SelbiasError(with_flag_names(str(error))) from None
    except Exception as error:
        # A usage error. Its class is Click's in some releases of Typer, and a private one in others.
        if not hasattr(error, "format_message"):
            raise
        path = getattr(getattr(error, "ctx", None), "command_path", "selbias")
        message = error.format_message()
        if "extra argument" in message:
            message += ". To read several files as one table, put their pattern in quotes."
        raise InputError(f"{message}\nSee `{path} --help`.") from None
    return code if arguments else BAD_INPUT


def _print_version(asked: bool) -> None:
    if asked:
        output.write(f"selbias {__version__}")
        raise typer.Exit


@app.callback()
def _before(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_print_version)] = False,
) -> None: ...


def _judge(gate: Gate, options: SelectionOptions | FailureRateOptions, source: Source, delivery: Delivery) -> int:
    delivery.check(source)
    with output.progress() as progress, source.open(output.remark, columns_read(options)) as rows:
        progress("Starting the check")
        result = gate.run(rows, options, progress)
    return delivery.deliver(result, source)


@app.command(epilog=_EXIT_CODES)
@with_flags(adjust=with_one_reference)
def compare(options: BaselineOptions, upstream: Upstream, source: Source, delivery: Delivery) -> int:
    """Name the kinds of row that earlier batches or the upstream table held, and this table lacks."""
    delivery.check(source)
    return delivery.deliver(compare_source(source, upstream, options), source)


@app.command()
@with_flags(omit=("baseline", "upstream", "key", "split_by", "group_by"))
def backtest(
    options: BaselineOptions,
    source: Source,
    inputs: Inputs,
    last: Annotated[int, flag("How many of the newest batches to replay.", CHECK, min=1, max=MAX_REPLAYED)] = REPLAYED,
    as_json: Json = False,
    html: Html = None,
) -> int:
    """Replay compare --batch-by on past batches, to see how often it would have stopped you, and for what."""
    if options.batch_by is None:
        raise InputError("Give --batch-by, the column that splits the table into batches.")
    if html is not None:
        destinations.check_report(html, inputs)
    result = replay_source(source, options, last, with_lines=not as_json)
    if as_json:
        output.write_json(result.to_dict())
    else:
        output.write_backtest(result)
    if html is not None:
        destinations.write_report(html, inputs, result.to_html())
    return PASSED


@app.command(epilog=_EXIT_CODES)
@with_flags()
def check(options: SelectionOptions, source: Source, delivery: Delivery) -> int:
    """Test whether rows are missing from one table, by its shape alone."""
    return _judge(SELECTION, options, source, delivery)


@app.command()
@with_flags(omit=("file",))
def baseline(
    learning: Learning,
    source: Source,
    out: Annotated[str, flag("The baseline file to write.", OUTPUT, metavar="PATH")],
    inputs: Inputs,
    files: Batches = None,
) -> int:
    """Learn from earlier batches what kinds of row a table should hold, for the compare command."""
    destinations.check_baseline(out, inputs)
    write_baseline(files or [], source, learning, out)
    return PASSED


@app.command(epilog=_EXIT_CODES)
@with_flags()
def failure_rate(options: FailureRateOptions, source: Source, delivery: Delivery) -> int:
    """Estimate a policy's failure rate when only accepted cases have outcomes."""
    return _judge(FAILURE_RATE, options, source, delivery)


@app.command()
@with_flags(omit=("on_inconclusive", "file"))
def suggest(
    options: SelectionOptions,
    source: Source,
    files: Batches = None,
    batch_by: Annotated[str | None, flag("A column that splits one table into batches.", CHECK)] = None,
    every: Annotated[str | None, flag("The length of a batch: hour, day, week or month.", CHECK)] = None,
    as_json: Json = False,
) -> int:
    """Propose boundaries to accept, as text to review and save for --known-boundaries @FILE."""
    batches, columns = source.batches(files or []), columns_read(options, batch_by)
    with output.progress() as progress, ExitStack() as stack:
        from selbias_checks.selection.suggest.rules import explained_suggestions

        tables = []
        for batch in batches:
            with output.naming(which := batch.file if batches[1:] else None):
                tell = output.remarks_on(which)
                tables.append(stack.enter_context(batch.open(tell, columns, tables_open=len(batches))))
        explained = explained_suggestions(tables, options, progress, batch_by=batch_by, every=every)
    if as_json:
        output.write_json(list(explained))
    else:
        output.write(write_rules(explained))
    return PASSED


@app.command(
    epilog="Exit codes: 0 every verdict is stored, whatever it is; 2 a test could not run; 4 unexpected error."
)
@with_flags()
def dbt(project: Project, html: Html = None) -> int:
    """Run the checks that a dbt project declares, and store their verdicts for dbt test."""
    return run_project(project, html)


@app.command()
def demo() -> int:
    """Run all three checks on real data that comes with the libraries."""
    from selbias_checks.cli.demo import run_demo

    run_demo()
    return PASSED


@app.command()
def doctor() -> int:
    """Say which Stan runtimes and integrations are available, and how to get the rest."""
    from selbias_checks.cli.doctor import print_diagnosis

    print_diagnosis()
    return PASSED
