"""The checks on SQLite, DuckDB, Postgres and MariaDB: through the core, Great Expectations and the command line."""

import datetime
import json
import sys
from decimal import Decimal

import great_expectations as gx
import pandas as pd
import pytest
import sqlalchemy as sa
from engine_checks import WHOLE_CHECKS
from environments import ROOT, run
from great_expectations.expectations.row_conditions import Column
from gx_gates import assert_failure_rate_gate
from pipeline_tables import COLUMNS, DECISION_LOG, LOOSE, STRICT, applicants, cut
from selbias_expectations import ExpectNoLinearSelectionBias
from sql_tables import url_of, write

import selbias_checks as sb
from selbias_checks.cli import main
from selbias_checks.tables.database import open_table
from selbias_checks.tables.sql.table import SqlTable


@pytest.fixture(params=["sqlite", "duckdb", "postgres", "mariadb"])
def engine(request, tmp_path):
    if request.param in ("postgres", "mariadb"):
        return request.getfixturevalue(request.param)
    return sa.create_engine(f"{request.param}:///{tmp_path}/test.db", poolclass=sa.NullPool)


@pytest.fixture
def source(engine):
    sources = gx.get_context(mode="ephemeral").data_sources
    add = {"sqlite": sources.add_sqlite, "postgresql": sources.add_postgres}.get(engine.name, sources.add_sql)
    source = add("database", connection_string=url_of(engine))
    yield source
    source.get_execution_engine().close()
    source.get_engine().dispose()


def whole_table(source, name):
    return source.add_table_asset(name, table_name=name).add_batch_definition_whole_table("all").get_batch()


def verdict(batch, columns=COLUMNS, **options):
    result = batch.validate(ExpectNoLinearSelectionBias(column_list=columns, **options))
    assert result.success == (result.result["details"]["verdict"] == "pass")
    return result.result["details"]["verdict"]


def test_a_sorted_and_sampled_table_gives_the_result_of_pandas(engine):
    rows = cut(applicants(10_000), "north").sort_values("income")
    options = {"columns": COLUMNS, "group_by": "region", "max_rows": 1500}
    with open_table(url_of(engine), table=write(engine, rows)) as table:
        result = sb.detect_selection_bias(table, **options)
    assert {group.name: group.verdict for group in result.groups} == {"region=north": "fail", "region=south": "pass"}
    assert result.to_dict() == sb.detect_selection_bias(rows, **options).to_dict()


def test_columns_are_chosen_as_in_pandas(engine):
    rows = applicants(2000).assign(id=range(2000), day=datetime.date(2024, 1, 1), nothing=float("nan"))
    with open_table(url_of(engine), table=write(engine, rows)) as table:
        assert sb.detect_selection_bias(table).columns == sb.detect_selection_bias(rows).columns


@pytest.mark.parametrize("check", WHOLE_CHECKS)
def test_whole_checks_sample_and_count_in_the_database(engine, check):
    check(lambda rows: SqlTable(sa.table(write(engine, rows)), engine.connect))


def test_gx_table_asset_with_odd_names_and_numeric_columns(engine, source):
    def exact(rows):
        return rows[COLUMNS].map(lambda value: Decimal(f"{value:.3f}")).set_axis(["Net Income", "order"], axis=1)

    clean, short = (whole_table(source, write(engine, exact(rows))) for rows in (applicants(), cut(applicants())))
    assert verdict(clean, ["Net Income", "order"]) == "pass"
    assert verdict(short, ["net income", "ORDER"]) == "fail"


def test_gx_query_asset_and_row_condition(engine, source):
    name = write(engine, cut(applicants(8000), "north"))
    query = source.add_query_asset("north", query=f"select income, debt from {name} where region = 'north'")
    assert verdict(query.add_batch_definition_whole_table("all").get_batch()) == "fail"
    batch = whole_table(source, name)
    assert verdict(batch, row_condition=Column("region") == "north") == "fail"
    assert verdict(batch, row_condition=Column("region") == "south") == "pass"
    assert verdict(batch, row_condition=Column("region") == "nowhere") == "inconclusive"


# On DuckDB, Great Expectations itself finds no partitions.
@pytest.mark.parametrize("engine", ["sqlite", "postgres"], indirect=True)
def test_gx_partitions(engine, source):
    years = [
        applicants().assign(day=datetime.date(2023, 5, 1)),
        cut(applicants()).assign(day=datetime.date(2024, 5, 1)),
    ]
    name = write(engine, pd.concat(years))
    batches = source.add_table_asset(name, table_name=name).add_batch_definition_yearly("yearly", column="day")
    assert [verdict(batches.get_batch({"year": year})) for year in (2023, 2024)] == ["pass", "fail"]


def test_gx_failure_rate(engine, source):
    rows = applicants(8000)
    assert_failure_rate_gate(whole_table(source, write(engine, rows)), rows)


def test_gx_refuses_a_mistyped_column_which_sqlite_would_read_as_a_string(engine, source):
    batch = whole_table(source, write(engine, applicants(500)))
    result = batch.validate(ExpectNoLinearSelectionBias(column_list=["In come", "debt"]))
    assert result.success is False
    assert "no column 'In come'" in result.exception_info["exception_message"]


def test_gx_does_not_pass_a_table_that_has_gone(engine, source):
    name = write(engine, applicants(500))
    batch = whole_table(source, name)
    with engine.begin() as connection:
        connection.exec_driver_sql(f"drop table {name}")
    result = batch.validate(ExpectNoLinearSelectionBias(column_list=COLUMNS, on_inconclusive="pass"))
    assert result.success is False
    assert name in result.exception_info["exception_message"]


def test_the_command_line_appends_each_verdict(engine, monkeypatch):
    monkeypatch.setenv("SELBIAS_URL", url_of(engine))
    write(engine, applicants(), "clean")
    write(engine, cut(applicants()), "cut")
    log = [
        f"--{name.replace('_', '-')}={','.join(value) if isinstance(value, list) else value}"
        for name, value in DECISION_LOG.items()
    ]
    commands = [
        ["check", "--table=clean", "--columns=income,debt"],
        ["check", "--query=select income, debt from cut", "--subject=it's cut"],
        ["failure-rate", "--table=clean", f"--threshold={LOOSE}", *log],
        ["failure-rate", "--table=clean", f"--threshold={STRICT}", *log],
        ["compare", "--table=cut", "--upstream-table=clean"],
        ["check", "--table=nowhere"],
    ]
    assert [main([*command, "--verdict-table=verdicts", "--run-id=7"]) for command in commands] == [0, 1, 0, 1, 1, 2]
    with engine.connect() as connection:
        stored = connection.exec_driver_sql("select * from verdicts order by checked_at").all()
    assert [(row.run_id, row.subject, row.check_name, row.verdict, bool(row.passed)) for row in stored] == [
        ("7", "clean", "no_linear_selection_bias", "pass", True),
        ("7", "it's cut", "no_linear_selection_bias", "fail", False),
        ("7", "clean", "decision_failure_rate_below", "pass", True),
        ("7", "clean", "decision_failure_rate_below", "fail", False),
        ("7", "cut", "no_new_selection_bias", "fail", False),
    ]
    assert sb.SelectionResult.from_dict(json.loads(stored[1].result_json)).reason == stored[1].reason
    assert sb.BaselineResult.from_dict(json.loads(stored[4].result_json)).regions


def test_the_command_line_never_prints_a_password(postgres, capsys):
    wrong = postgres.url.set(password="hunter2").render_as_string(hide_password=False)
    assert main(["check", f"--url={wrong}", "--table=t"]) == 2
    printed = "".join(capsys.readouterr())
    assert "authentication" in printed
    assert "hunter2" not in printed


@pytest.mark.parametrize(("rows", "said", "code"), [(applicants(), "pass", 0), (cut(applicants()), "fail", 1)])
def test_the_example(postgres, tmp_path, rows, said, code):
    write(postgres, rows, "applicants")
    done = run([sys.executable, ROOT / "examples" / "sql_database.py"], tmp_path, SELBIAS_URL=url_of(postgres))
    assert (done.returncode, "Traceback" in done.stdout) == (code, False), done.stdout
    assert any(line.startswith(said) for line in done.stdout.splitlines())
