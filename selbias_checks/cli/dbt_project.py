"""`selbias dbt`: run the checks that a dbt project declares, and store their verdicts for `dbt test`."""

import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from selbias_checks.cli import destinations, output
from selbias_checks.cli.dbt_manifest import DeclaredTest, read_tests
from selbias_checks.cli.flags import DATABASE, OUTPUT, Inputs, flag
from selbias_checks.cli.process import BAD_INPUT, PASSED
from selbias_checks.errors import InputError, SelbiasError
from selbias_checks.gates import BY_CHECK
from selbias_checks.options import suggestion
from selbias_checks.results import Result
from selbias_checks.rules_file import RULE_OPTIONS, names_file
from selbias_checks.storage import is_url
from selbias_checks.stored_options import run_stored, stored_options
from selbias_checks.wording import counted

_PROJECT = "The project"


@dataclass(frozen=True)
class Project:
    inputs: Inputs
    project_dir: Annotated[Path, flag("The dbt project's folder.", _PROJECT, envvar="DBT_PROJECT_DIR")] = Path()
    target_path: Annotated[str, flag("Where dbt writes its manifest.", _PROJECT, envvar="DBT_TARGET_PATH")] = "target"
    select: Annotated[
        list[str] | None, flag("Only this test, this model's tests, or tag:NAME. Repeat for more.", _PROJECT)
    ] = None
    url: Annotated[str | None, flag("The warehouse's SQLAlchemy URL.", DATABASE, envvar="SELBIAS_URL")] = None
    run_id: Annotated[str | None, flag("The name of this run.", OUTPUT, envvar="SELBIAS_RUN_ID")] = None

    def tests(self) -> list[DeclaredTest]:
        tests = read_tests(self.project_dir / self.target_path / "manifest.json")
        if not tests:
            raise InputError("The project's manifest declares no test of the selbias_checks package.")
        known = sorted({name for test in tests for name in test.names})
        for name in self.select or ():
            if name not in known:
                raise InputError(f"--select {name!r} matches no selbias_checks test.{suggestion(name, known)}")
        return [test for test in tests if not self.select or test.names & set(self.select)]


def run_project(project: Project, html: str | None) -> int:
    tests = project.tests()
    if not project.url:
        raise InputError("Give the warehouse's SQLAlchemy URL, as SELBIAS_URL or --url.")
    if not project.run_id:
        raise InputError(
            "No run is named, so dbt test could not tell these verdicts from older ones. Set SELBIAS_RUN_ID to a new "
            "value for each run, the same for selbias and for dbt."
        )
    if html is not None:
        destinations.check_report(html, project.inputs)
    outcomes: list[tuple[str, Result | str]] = []
    for test in tests:
        outcome, name = _run_and_store(test, project), f"{test.model['name']}: {test.name}"
        verdict, reason = ("error", outcome) if isinstance(outcome, str) else (outcome.verdict, outcome.reason)
        output.write_plain(f"{verdict.upper():<12}  {name}  {reason}")
        outcomes.append((name, outcome))
    errors = sum(isinstance(outcome, str) for _, outcome in outcomes)
    stopped = sum(not isinstance(outcome, str) and not outcome.passed for _, outcome in outcomes)
    summary = f"{counted(len(tests), 'test')}: {len(tests) - stopped - errors} passed, {stopped} did not pass"
    summary += f", {errors} could not run." if errors else "."
    output.write(f"\n{summary} Run dbt test to act on the verdicts.")
    if html is not None:
        from selbias_checks.report.overview import overview

        destinations.write_report(html, project.inputs, overview(f"Run {project.run_id}", summary, outcomes))
    return BAD_INPUT if errors else PASSED


def _run_and_store(test: DeclaredTest, project: Project) -> Result | str:
    """The result, or why there is none. That is stored too, so that dbt takes no earlier pass in its place."""
    from selbias_checks.tables.sql.verdict_table import append_row

    declared, url = test.declared, str(project.url)
    outcome: Result | str
    try:
        outcome, stored = _run(test, url, project.project_dir)
    except Exception as error:
        if not isinstance(error, SelbiasError):
            output.remark(traceback.format_exc())
        outcome = " ".join(str(error).split()) or type(error).__name__
        stored = {"check": test.check, "verdict": "error", "reason": outcome}
    upstream = test.node["test_metadata"]["kwargs"].get("upstream")
    stored["dbt"] = {"test": test.node["unique_id"], "options": declared["options"] | {"upstream": upstream}}
    passed = not isinstance(outcome, str) and outcome.passed
    try:
        append_row(url, declared["verdict_table"], stored, passed=passed, subject=test.subject, run_id=project.run_id)
    except SelbiasError as error:
        return outcome if isinstance(outcome, str) else " ".join(str(error).split())
    return outcome


def _run(test: DeclaredTest, url: str, folder: Path) -> tuple[Result, dict[str, Any]]:
    import sqlalchemy as sa

    from selbias_checks.cli.batch_rows import batch_rows
    from selbias_checks.tables.database import query_source
    from selbias_checks.tables.sql.connections import open_engine
    from selbias_checks.tables.sql.table import SqlTable

    gate, sources, tables = BY_CHECK[test.check], test.tables(), []
    upstream = {"upstream": sources[1][0]} if sources[1:] else {}
    options = stored_options(gate, test.declared["options"] | upstream)
    queries = [f"select * from {name}" + (f" where {where}" if where else "") for name, where in sources]
    with open_engine(url, must_exist=True) as engine:
        for (name, where), query in zip(sources, queries, strict=True):
            # A table keeps its name, for the query that its report offers.
            rows = query_source(query) if where else sa.table(sa.quoted_name(name, quote=False))
            tables.append(SqlTable(rows, engine.connect))
            tables[-1].source = name
        result = run_stored(gate, tables[0], _with_paths_from(folder, options), *tables[1:])
    return result, result.to_dict() | batch_rows(result, url, None, queries[0])


def _with_paths_from(folder: Path, options: dict[str, Any]) -> dict[str, Any]:
    """A project's relative paths start at its folder."""

    def located(path: str) -> str:
        return path if is_url(path) else str(folder / Path(path).expanduser())

    moved = {"baseline": located(options["baseline"])} if options.get("baseline") else {}
    rules = {
        name: [f"@{located(rule[1:])}" if names_file(rule) else rule for rule in options[name]]
        for name in options.keys() & RULE_OPTIONS
    }
    return options | moved | rules
