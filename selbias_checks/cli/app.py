"""The commands. Whatever is slow to import is imported inside them, so that help comes at once."""

from pathlib import Path
from typing import Annotated, Any

import typer

from selbias_checks import __version__
from selbias_checks.cli import output
from selbias_checks.cli.flags import option_flags, with_flag_names
from selbias_checks.cli.process import BAD_INPUT, FAILED, INCONCLUSIVE, PASSED
from selbias_checks.cli.source import Source, needs_of
from selbias_checks.errors import InputError, SelbiasError
from selbias_checks.gates import FAILURE_RATE, SELECTION, Gate
from selbias_checks.rules_file import write_rules
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.tables.file_options import FileOptions

_CHECK, _FILE, _DATABASE, _OUTPUT = "The check", "Reading a file", "Reading a database", "Output"
_EXIT_CODES = "Exit codes: 0 pass, 1 fail, 2 bad usage or input, 3 inconclusive, 4 unexpected error."


def _flag(help: str, panel: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, **more)


File = Annotated[
    str | None,
    typer.Argument(help="CSV, JSON Lines, Parquet, Delta or Excel; or a pattern, in quotes.", metavar="FILE"),
]
Url = Annotated[str | None, _flag("A SQLAlchemy URL.", _DATABASE, envvar="SELBIAS_URL")]
Table = Annotated[str | None, _flag("A table or view, as name or schema.name.", _DATABASE)]
Query = Annotated[str | None, _flag("A SELECT statement, instead of --table.", _DATABASE)]
Json = Annotated[bool, _flag("Print JSON instead of text.", _OUTPUT, "--json")]
Html = Annotated[Path | None, _flag("Also write a self-contained report here.", _OUTPUT)]
VerdictTable = Annotated[str | None, _flag("Append the verdict to this table, in the database at --url.", _OUTPUT)]
Subject = Annotated[str | None, _flag("What the verdict's row says was checked. By default, --table.", _OUTPUT)]
RunId = Annotated[str | None, _flag("Stored in the verdict's row.", _OUTPUT, envvar="SELBIAS_RUN_ID")]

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
        raise InputError(f"{error.format_message()}\nSee `{path} --help`.") from None
    return code if arguments else BAD_INPUT


def _print_version(asked: bool) -> None:
    if asked:
        output.write(f"selbias {__version__}")
        raise typer.Exit


@app.callback()
def _before(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_print_version)] = False,
) -> None: ...


def _add_gate(name: str, gate: Gate, help: str) -> None:
    """The two checks differ only in their options."""

    @app.command(name, help=help, epilog=_EXIT_CODES)
    @option_flags(options=(gate.options_type, _CHECK), reading=(FileOptions, _FILE))
    def command(
        options: Any,
        reading: FileOptions,
        file: File = None,
        url: Url = None,
        table: Table = None,
        query: Query = None,
        as_json: Json = False,
        html: Html = None,
        verdict_table: VerdictTable = None,
        subject: Subject = None,
        run_id: RunId = None,
    ) -> int:
        source = Source(file, reading, url, table, query)
        subject = subject or table
        if verdict_table and not (url and subject):
            raise InputError("--verdict-table needs --url, and --subject unless there is a --table.")
        if html:
            output.check_destination(html, file)
        with output.progress() as progress, source.open(needs_of(options), output.remark) as rows:
            progress("Starting the check")
            result = gate.run(rows, options, progress)
        if as_json:
            output.write_json(result.to_dict())
        else:
            output.write_summary(result)
        if verdict_table:
            from selbias_checks.tables.database import append_verdict

            append_verdict(str(url), verdict_table, result, subject=str(subject), run_id=run_id)
        if html:
            output.write_html(result, html)
        return PASSED if result.passed else FAILED if result.verdict == "fail" else INCONCLUSIVE


_add_gate("check", SELECTION, "Test whether rows are missing beyond a linear boundary.")
_add_gate("failure-rate", FAILURE_RATE, "Estimate a policy's failure rate when only accepted cases have outcomes.")


@app.command()
@option_flags(options=(SelectionOptions, _CHECK), reading=(FileOptions, _FILE), omit=("on_inconclusive",))
def suggest(
    options: SelectionOptions,
    reading: FileOptions,
    file: File = None,
    url: Url = None,
    table: Table = None,
    query: Query = None,
    as_json: Json = False,
) -> int:
    """Propose boundaries to accept, as text to review and save for --known-boundaries @FILE."""
    source = Source(file, reading, url, table, query)
    with output.progress() as progress, source.open(needs_of(options), output.remark) as rows:
        from selbias_checks.selection.suggest import suggest_findings

        findings = suggest_findings(rows, options, progress)
    explained = dict.fromkeys(options.known_boundaries, "Already accepted.")
    for finding in findings:
        explained.setdefault(str(finding.boundary), finding.explanation)
    if as_json:
        output.write_json(list(explained))
    else:
        output.write(write_rules(explained))
    return PASSED


@app.command()
def demo() -> int:
    """Run both checks on real data that comes with scikit-learn."""
    from selbias_checks.cli.demo import run_demo

    run_demo()
    return PASSED


@app.command()
def doctor() -> int:
    """Say which Stan runtimes and integrations are available, and how to get the rest."""
    from selbias_checks.cli.doctor import print_diagnosis

    print_diagnosis()
    return PASSED
