"""`selbias dbt` on a small manifest and SQLite. tests/integration/test_dbt.py runs it between real dbt commands."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import jinja2
import pandas as pd
import pytest
from pipeline_tables import DAY_BEFORE, HISTORY, LAST_DAY, deliveries

import selbias_checks as sb
from selbias_checks.cli.batch_rows import batch_rows

RUN = "dbt --url sqlite:///shop.db --run-id tonight"
LOG = deliveries()


def write_table(frame):
    with closing(sqlite3.connect("shop.db")) as database:
        frame.to_sql("log", database, index=False)


def write_manifest(**tests):
    nodes = {"model": {"name": "log", "schema": "main", "alias": "log", "relation_name": '"main"."log"', "tags": ["a"]}}
    for name, options in tests.items():
        declared = {"options": options, "subject": None, "upstream_where": None, "verdict_table": "main.verdicts"}
        nodes[name] = {
            **{"name": name, "unique_id": name, "tags": [], "attached_node": "model"},
            "depends_on": {"nodes": ["model"]},
            "test_metadata": {"namespace": "selbias_checks", "name": "expect_no_new_selection_bias", "kwargs": {}},
            "config": {"meta": {"selbias": json.dumps(declared)} if options else {}},
        }
    Path("target").mkdir()
    Path("target/manifest.json").write_text(json.dumps({"nodes": nodes, "sources": {}}))


def test_each_verdict_is_stored_with_its_batch_and_the_overview_leads_with_failures(selbias):
    write_table(LOG)
    write_manifest(a_pass=HISTORY | {"batch": DAY_BEFORE}, b_error={"batch_by": "<b>"}, c_fail=HISTORY)
    code, out, _ = selbias(f"{RUN} --html all.html")
    assert (code, [line.split()[0] for line in out.splitlines()[:3]]) == (2, ["PASS", "ERROR", "FAIL"])
    with closing(sqlite3.connect("shop.db")) as database:
        rows = database.execute("select subject, verdict, passed, batch, result_json from verdicts").fetchall()
    assert [row[1:4] for row in rows] == [("pass", 1, DAY_BEFORE), ("error", 0, None), ("fail", 0, LAST_DAY)]
    assert {row[0] for row in rows} == {"main.log"}
    assert sb.BaselineResult.from_dict(json.loads(rows[2][4])).table_name == '"main"."log"'
    page = Path("all.html").read_text()
    assert page.index("c_fail") < page.index("b_error") < page.index("a_pass")
    assert "&lt;b&gt;" in page
    code, out, _ = selbias(f"{RUN} --select c_fail")
    assert (code, out.count("log: ")) == (0, 1)


@pytest.mark.parametrize(
    ("line", "tests", "message"),
    [
        (f"{RUN} --project-dir elsewhere", {}, "dbt writes it"),
        (RUN, {}, "declares no test"),
        (f"{RUN} --select tag:a --select lgo", {"daily": HISTORY}, "Did you mean 'log'?"),
        ("dbt --run-id tonight", {"daily": HISTORY}, "SELBIAS_URL"),
        ("dbt --url sqlite:///shop.db", {"daily": HISTORY}, "SELBIAS_RUN_ID"),
        (RUN, {"daily": None}, "dbt deps"),
    ],
)
def test_a_run_that_would_check_nothing_is_refused(selbias, monkeypatch, line, tests, message):
    monkeypatch.delenv("SELBIAS_RUN_ID", raising=False)
    write_manifest(**tests)
    code, _, error = selbias(line)
    assert (code, message in error) == (2, True), error


SECONDS = (LOG["at"] - pd.Timestamp(0)) // pd.Timedelta(seconds=1)


@pytest.mark.parametrize(
    ("times", "every", "limits"),
    [
        (LOG["at"].astype(str), "day", [DAY_BEFORE, LAST_DAY]),
        (LOG["at"].dt.strftime("%Y-%m-%d"), None, [DAY_BEFORE, LAST_DAY]),
        (LOG["at"].dt.strftime("%Y%m%d").astype(int), "day", [20250309, 20250310]),
        (SECONDS * 1000, "day", [1741478400000, 1741564800000]),
        (LOG["at"].dt.strftime("%Y/%m/%d"), "day", None),
    ],
)
@pytest.mark.usefixtures("selbias")
def test_the_count_for_dbt_compares_the_bare_column_with_the_judged_batch(times, every, limits):
    write_table(LOG.assign(at=times))
    options = {"batch_by": "at", "every": every, "timezone": None, "stored_timezone": None}
    rows = sb.results.RowCounts(240, 240, 0)
    result = sb.BaselineResult(verdict="pass", reason="", options=options, rows=rows, batch=DAY_BEFORE, baseline=None)
    expected = {"batch_rows": {"column": "at", "limits": limits, "typed": False, "count": 240}} if limits else {}
    assert batch_rows(result, "sqlite:///shop.db", "log", None) == expected


@pytest.mark.parametrize(("warehouse", "written"), [("athena", 1), ("trino", 1), ("bigquery", 2), ("snowflake", 2)])
def test_a_backslash_is_doubled_only_where_it_is_an_escape(warehouse, written):
    macros = (Path(__file__).parents[2] / "dbt_package" / "macros" / "generic_tests.sql").read_text()
    template = jinja2.Template(macros[macros.index("{% macro literal") :] + "{{ literal(text) }}")
    dbt = {"string_literal": str, "escape_single_quotes": str}
    assert template.render(text="\\", dbt=dbt, target={"type": warehouse}).strip() == "\\" * written
