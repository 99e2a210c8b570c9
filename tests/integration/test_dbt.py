"""The project in examples/dbt, built by dbt in an environment of its own."""

import datetime
import json
import shutil

import pandas as pd
import pytest
import sqlalchemy as sa
import yaml
from decision_logs import EVERY_OPTION, ROLES, full_log
from environments import ROOT, Environment
from pipeline_tables import STRICT, cut
from pipeline_tables import applicants as undated_applicants
from sql_tables import url_of, write

import selbias_checks as sb
from selbias_checks.tables.sql.verdict_table import append_verdict

SELECTION = "selbias_checks.expect_no_linear_selection_bias"
FAILURE_RATE = "selbias_checks.expect_decision_failure_rate_below"
NEW_SELECTION = "selbias_checks.expect_no_new_selection_bias"
DAILY_TESTS = ("yesterday_is_whole", "yesterday_is_nearly_full")
EXAMPLE_TESTS = ("applicants_are_unfiltered", "policy_is_safe", "no_applicants_were_lost", *DAILY_TESTS)
LAST_DAY = ("--vars", "day: '2025-03-10'")
RAW = "source('raw', 'raw_applicants')"
DAILY = {"batch_by": "applied_at", "every": "day"}


def applicants(rows=4000):
    """With the key and the ten days from 1 March 2025 that the example needs."""
    times = pd.date_range("2025-03-01", "2025-03-11", periods=rows + 1)[:-1].floor("s")
    return undated_applicants(rows).assign(id=range(rows), applied_at=times)


class Project:
    def __init__(self, environment, folder):
        self.environment, self.folder, self.variables = environment, folder, {}

    def run(self, *command, **variables):
        (self.folder / "target" / "run_results.json").unlink(missing_ok=True)
        return self.environment.run(*command, cwd=self.folder, **self.variables, **variables)

    def dbt(self, *arguments, **variables):
        """The exit code, and each node's status by its name."""
        done = self.run("dbt", *arguments, **variables)
        self.output = done.stdout
        print(self.output)
        self.results = json.loads((self.folder / "target" / "run_results.json").read_text())["results"]
        return done.returncode, {result["unique_id"].split(".")[2]: result["status"] for result in self.results}

    def add_tests(self, *tests):
        """Each is (name, generic test, arguments, config), on the model `applicants`."""
        path = self.folder / "models" / "schema.yml"
        schema = yaml.safe_load(path.read_text())
        schema["models"][0]["data_tests"] += [
            {test: {"name": name, "arguments": arguments, "config": config}} for name, test, arguments, config in tests
        ]
        path.write_text(yaml.safe_dump(schema))

    @property
    def policy(self):
        schema = yaml.safe_load((self.folder / "models" / "schema.yml").read_text())
        return schema["models"][0]["data_tests"][1][FAILURE_RATE]["arguments"]


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("dbt"), borrow="selbias-checks[postgres]")
    environment.install(f"{wheel}[dbt,postgres]", "dbt-postgres", constraints="dbt.txt")
    shutil.copytree(ROOT / "dbt_package", environment.folder / "dbt_package")
    leftovers = shutil.ignore_patterns("target", "logs", "dbt_packages", "package-lock.yml", "*.duckdb")
    example = shutil.copytree(ROOT / "examples" / "dbt", environment.folder / "examples" / "dbt", ignore=leftovers)
    done = environment.run("dbt", "deps", cwd=example)
    assert done.returncode == 0, done.stdout
    return environment, example


@pytest.fixture
def project(installed, request):
    environment, example = installed
    return Project(environment, shutil.copytree(example, example.parent / request.node.name))


@pytest.fixture
def duckdb(project):
    return sa.create_engine(f"duckdb:///{project.folder}/lending.duckdb", poolclass=sa.NullPool)


@pytest.fixture
def warehouse(project, postgres):
    url = postgres.url
    project.variables = {
        **{"PGHOST": url.host, "PGPORT": url.port, "PGDATABASE": url.database},
        **{"PGUSER": url.username, "PGPASSWORD": url.password, "SELBIAS_URL": url_of(postgres)},
    }
    return postgres


def stored_failures(engine, schema, test):
    with engine.connect() as connection:
        return connection.exec_driver_sql(f"select * from {schema}_dbt_test__audit.{test}").all()


def test_duckdb_builds_on_a_clean_table(project, duckdb):
    write(duckdb, applicants(), "raw_applicants")
    project.add_tests(("strict_policy", FAILURE_RATE, project.policy | {"threshold": STRICT}, {"severity": "warn"}))
    assert project.dbt("build", "--threads", "3", *LAST_DAY) == (
        0,
        {
            "applicants": "success",
            "applicants_are_unfiltered": "pass",
            "policy_is_safe": "pass",
            "no_applicants_were_lost": "pass",
            **dict.fromkeys(DAILY_TESTS, "pass"),
            "strict_policy": "warn",
            "training_set": "success",
        },
    )
    assert stored_failures(duckdb, "main", "applicants_are_unfiltered") == []
    code, statuses = project.dbt("build", "--empty")
    assert (code, statuses["training_set"], "was not run" in project.output) == (0, "success", True)


def test_duckdb_stops_downstream_models_on_a_cut_table(project, duckdb):
    write(duckdb, cut(applicants()).query("applied_at < '2025-03-10' or region == 'south'"), "raw_applicants")
    as_view = {"store_failures_as": "view"}
    project.add_tests(
        ("newest", NEW_SELECTION, DAILY, as_view),
        ("earlier", NEW_SELECTION, DAILY | {"batch": datetime.date(2025, 3, 9)}, as_view),
    )
    code, statuses = project.dbt("build", "--exclude", *EXAMPLE_TESTS[1:])
    assert [statuses["newest"], statuses["earlier"], stored_failures(duckdb, "main", "earlier")] == ["fail", "pass", []]
    assert json.loads(stored_failures(duckdb, "main", "newest")[0].result_json)["regions"] == ["region = 'north'"]
    assert (code, statuses["applicants_are_unfiltered"], statuses["training_set"]) == (1, "fail", "skipped")
    (failure,) = stored_failures(duckdb, "main", "applicants_are_unfiltered")
    assert failure.verdict == "fail"
    assert set(json.loads(failure.result_json)["affected_columns"]) == {"income", "debt"}


def test_duckdb_honours_where_and_passes_neither_an_empty_table_nor_a_mistake(project, duckdb):
    write(duckdb, cut(applicants(8000), "north").assign(**{"it's:\\": 1}), "raw_applicants")
    columns = {"columns": ["income", "debt"]}
    project.add_tests(
        ("south", SELECTION, columns | {"group_by": "it's:\\"}, {"where": "region = 'south'"}),
        ("north", SELECTION, columns, {"where": "region = 'north'"}),
        ("empty", SELECTION, columns, {"where": "false"}),
        ("empty_log", FAILURE_RATE, project.policy, {"where": "false"}),
        ("empty_allowed", SELECTION, columns | {"on_inconclusive": "pass"}, {"where": "false"}),
        ("wrong_column", SELECTION, {"columns": ["incme"]}, {}),
        ("wrong_option", SELECTION, {"colums": ["income"]}, {}),
    )
    (project.folder / "models" / "fleeting.sql").write_text("{{ config(materialized='ephemeral') }} select 1 as x")
    on_one_column = {"name": "income", "data_tests": [{SELECTION: {"name": "one_column"}}]}
    (project.folder / "models" / "view.sql").write_text(
        "{{ config(materialized='view') }} select * from {{ source('raw', 'raw_applicants') }} where income > 55"
    )
    models = [
        {"name": "fleeting", "data_tests": [{SELECTION: {"name": "ephemeral"}}]},
        {"name": "view", "columns": [on_one_column]},
    ]
    (project.folder / "models" / "more.yml").write_text(yaml.safe_dump({"models": models}))
    expected = {"south": "pass", "north": "fail", "empty": "fail", "empty_log": "fail", "empty_allowed": "pass"}
    expected |= {"wrong_column": "error", "wrong_option": "error", "ephemeral": "error", "one_column": "fail"}
    _, statuses = project.dbt("build", "--exclude", *EXAMPLE_TESTS)
    assert {name: statuses[name] for name in expected} == expected
    messages = " ".join(str(result["message"]) for result in project.results)
    assert "Did you mean 'income'?" in messages
    assert "Did you mean 'columns'?" in messages
    assert "cannot read an ephemeral model" in messages


def test_duckdb_names_the_rows_that_a_model_lost_and_sees_them_as_dbt_does(project, duckdb):
    rows = applicants()
    times = pd.date_range("2024-03-01", periods=len(rows), freq="min", tz="UTC")
    write(duckdb, rows.assign(at=times), "raw_applicants")
    models = project.folder / "models"
    (models / "applicants.sql").write_text(f"select * from {{{{ {RAW} }}}} where region <> 'north'")
    (models / "raw.sql").write_text(f"select * from {{{{ {RAW} }}}}")
    (models / "fleeting.sql").write_text("{{ config(materialized='ephemeral') }} select 1 as x")
    (models / "first_day.sql").write_text(
        f"""{{{{ config(materialized='view') }}}} select * from {{{{ {RAW} }}}} where "at"::date <= '2024-03-01'"""
    )
    profile = yaml.safe_load((project.folder / "profiles.yml").read_text())
    profile["lending"]["outputs"]["duckdb"]["settings"] = {"TimeZone": "America/Los_Angeles"}
    (project.folder / "profiles.yml").write_text(yaml.safe_dump(profile))
    (project.folder / "intended.txt").write_text("region = 'north'\n")
    sb.learn_baseline([undated_applicants(seed=seed) for seed in (1, 2, 3)]).save(project.folder / "raw.selbias")
    stored = {"store_failures": True}
    project.add_tests(
        ("of_ref", NEW_SELECTION, {"upstream": "ref('raw')", "exclude": ["officer"]}, stored),
        ("of_file", NEW_SELECTION, {"baseline": "raw.selbias"}, stored),
        ("intended", NEW_SELECTION, {"upstream": RAW, "known_regions": ["@intended.txt"]}, {}),
        ("same_part", NEW_SELECTION, {"upstream": RAW, "upstream_where": "region = 'south'"}, {}),
        ("of_view", NEW_SELECTION, {"upstream": "ref('first_day')"}, stored),
        ("of_ephemeral", NEW_SELECTION, {"upstream": "ref('fleeting')"}, {}),
        ("no_file", NEW_SELECTION, {"baseline": "nowhere.selbias", "on_inconclusive": "pass"}, {}),
    )
    expected = {"no_applicants_were_lost": "fail", "of_ref": "fail", "of_file": "fail", "intended": "pass"}
    expected |= {"same_part": "pass", "of_ephemeral": "error", "no_file": "error", "training_set": "skipped"}
    _, statuses = project.dbt("build", "--exclude", *EXAMPLE_TESTS[:2], *DAILY_TESTS)
    assert {name: statuses[name] for name in expected} == expected
    results = {
        name: sb.BaselineResult.from_dict(json.loads(stored_failures(duckdb, "main", name)[0].result_json))
        for name in ("of_ref", "of_file", "of_view")
    }
    for name in ("of_ref", "of_file"):
        assert results[name].regions[0].contains(rows).tolist() == (rows.region == "north").tolist()
    assert results["of_view"].baseline.rows == ((24 + 8) * 60,)


def test_duckdb_hands_every_option_to_the_checks(project, duckdb):
    log = full_log().assign(chance=0.5)
    write(duckdb, log[log.debt > -0.5], "raw_applicants")
    too_strict = ROLES | {"outcome_model": "bell", "threshold": 0.01}
    declared = {
        "every": (FAILURE_RATE, too_strict | EVERY_OPTION),
        "by_lot": (FAILURE_RATE, too_strict | {"accept_probability": "chance", "decision_maker": None}),
        "audit": (SELECTION, {"exclude": ["amount", "months"], "sensitivity": "audit"}),
    }
    project.add_tests(*((name, test, options, {"store_failures": True}) for name, (test, options) in declared.items()))
    project.dbt("build", "--exclude", *EXAMPLE_TESTS, "training_set")
    for name, (_, options) in declared.items():
        (failure,) = stored_failures(duckdb, "main", name)
        used = json.loads(failure.result_json)["options"]
        used["outcome_model"] = used.get("model")
        assert failure.verdict == "fail"
        assert {key: value for key, value in options.items() if used[key] not in (value, [value])} == {}


def test_one_command_runs_the_example_on_postgres(project, warehouse):
    """Yesterday is clean but for two fifths of its rows, which the lower limit warns of."""
    today = pd.Timestamp.now("UTC").tz_localize(None).floor("D")
    rows = applicants(21_600).assign(applied_at=pd.date_range(end=today, periods=21_600, freq="1min"))
    # Should midnight pass during the test, the day that has then ended is like the one before.
    rows.applied_at += pd.Timedelta(days=1)
    rows = rows[(rows.applied_at < today - pd.Timedelta(days=1)) | (rows.id % 5 > 1)]
    write(warehouse, rows, "raw_applicants")
    project.variables |= {"SELBIAS_RUN_ID": "tonight"}
    assert project.dbt("run", "--target", "postgres", "--select", "applicants")[0] == 0
    done = project.run("selbias", "dbt", "--html", "checks.html")
    assert (done.returncode, "5 tests: 4 passed, 1 did not pass." in done.stdout) == (0, True), done.stdout
    page = (project.folder / "checks.html").read_text()
    assert min(EXAMPLE_TESTS, key=page.index) == "yesterday_is_nearly_full"
    expected = dict.fromkeys(EXAMPLE_TESTS, "pass") | {"yesterday_is_nearly_full": "warn"}
    assert project.dbt("test", "--target", "postgres") == (0, expected)
    assert "selbias: yesterday_is_nearly_full: fail. " in project.output
    assert project.dbt("build", "--target", "postgres", "--empty")[0] == 0


def test_the_command_reads_every_form_of_test_and_an_error_stops_no_other(project, warehouse):
    rows = applicants()
    write(warehouse, rows, "raw_applicants")
    models = project.folder / "models"
    (models / "applicants.sql").write_text(
        f"select *, id as person from {{{{ {RAW} }}}} where applied_at < '2025-03-10' or region = 'south'"
    )
    (models / "fleeting.sql").write_text("{{ config(materialized='ephemeral') }} select 1 as x")
    (project.folder / "intended.txt").write_text("region = 'north'\n")
    schema = yaml.safe_load((models / "schema.yml").read_text())
    schema["models"][0]["data_tests"] = []
    ninth = DAILY | {"batch": datetime.date(2025, 3, 9)}
    schema["sources"][0]["tables"][0]["data_tests"] = [{NEW_SELECTION: {"name": "on_source", "arguments": ninth}}]
    schema["models"].append({"name": "fleeting", "data_tests": [{SELECTION: {"name": "ephemeral"}}]})
    (models / "schema.yml").write_text(yaml.safe_dump(schema))
    tenth, south = DAILY | {"batch": "{{ var('day') }}"}, {"where": "region = 'south'"}
    every_option = {"holidays": ["us", datetime.date(2025, 3, 3)], "recheck": 2, "max_loss": 0.6, "examples": True}
    project.add_tests(
        ("lost", NEW_SELECTION, tenth, {"meta": {"owner": "lending"}}),
        ("intended", NEW_SELECTION, tenth | {"known_regions": ["@intended.txt"]}, {}),
        ("south", NEW_SELECTION, tenth, south),
        ("ninth", NEW_SELECTION, ninth | every_option | {"stored_timezone": "UTC", "timezone": "Europe/Paris"}, {}),
        ("dead", NEW_SELECTION, DAILY | {"batch": "last_complete", "delay": "1 hour"}, {}),
        ("keyed", NEW_SELECTION, {"upstream": RAW, "upstream_where": south["where"], "key": {"person": "id"}}, south),
        ("wrong_column", SELECTION, {"columns": ["in\\come's"]}, {}),
    )
    on_postgres = ("--target", "postgres", *LAST_DAY)
    project.variables |= {"SELBIAS_RUN_ID": "tonight"}
    project.dbt("run", *on_postgres)
    assert "owner" in (project.folder / "target" / "manifest.json").read_text()
    done = project.environment.run("selbias", "dbt", "--project-dir", project.folder, **project.variables)
    lines = {words[2]: words[0] for words in map(str.split, done.stdout.splitlines()) if words and words[0].isupper()}
    passing = ("intended", "south", "ninth", "keyed", "on_source")
    expected = dict.fromkeys(passing, "PASS") | {"lost": "FAIL", "dead": "FAIL"}
    assert (done.returncode, lines) == (2, expected | {"wrong_column": "ERROR", "ephemeral": "ERROR"}), done.stdout
    with warehouse.begin() as connection:
        assert connection.exec_driver_sql("select batch from selbias_verdicts where subject = 'south'").all() == [
            ("2025-03-10",)
        ]
        # Only the checks of that day, or of the whole table, are out of date.
        connection.exec_driver_sql("delete from applicants where applied_at::date = '2025-03-09' and id %% 9 = 0")
    _, statuses = project.dbt("test", *on_postgres, "--store-failures")
    assert {name for name, status in statuses.items() if status == "pass"} == {"intended", "south", "on_source"}
    verdicts = {"lost": "fail", "ninth": "stale", "keyed": "stale", "wrong_column": "error"}
    failures = {name: stored_failures(warehouse, "public", name)[0] for name in verdicts}
    assert {name: row.verdict for name, row in failures.items()} == verdicts
    assert list(map(str, sb.BaselineResult.from_dict(json.loads(failures["lost"].result_json)).regions)) == [
        "region = 'north'"
    ]


def test_a_missing_or_stale_verdict_fails(project, warehouse):
    rows = applicants()
    write(warehouse, rows, "applicants")
    write(warehouse, rows, "raw_applicants")
    test = ("test", "--target", "postgres", "--store-failures")
    for variables, reason in [({}, "No run is named"), ({"SELBIAS_RUN_ID": "today"}, "no verdict table")]:
        warnings = dict.fromkeys(["policy_is_safe", "yesterday_is_nearly_full"], "warn")
        assert project.dbt(*test, **variables) == (1, dict.fromkeys(EXAMPLE_TESTS, "fail") | warnings)
        assert reason in stored_failures(warehouse, "public", "applicants_are_unfiltered")[0].reason

    clean = sb.detect_selection_bias(rows, ["income", "debt"])
    failing = sb.detect_selection_bias(cut(applicants(6000)).head(len(rows)), ["income", "debt"])
    histories = {
        "current": [("today", clean)],
        "mended": [("today", failing), ("today", clean)],
        "spoiled": [("today", clean), ("today", failing)],
        "old_run": [("yesterday", clean)],
        "other_rows": [("today", sb.detect_selection_bias(rows.head(3000), ["income", "debt"]))],
        "other_options": [("today", sb.detect_selection_bias(rows, ["income"]))],
        "never_checked": [],
    }
    project.add_tests(*((name, SELECTION, {"columns": ["debt", "income"], "subject": name}, {}) for name in histories))
    sb.learn_baseline(rows, drift=False).save(project.folder / "raw.selbias")
    compared = {
        "same_upstream": ({"upstream": RAW, "key": "id"}, rows, {"upstream": rows, "key": "id"}),
        "other_upstream": ({"upstream": RAW}, rows, {"upstream": rows.head(3000)}),
        "no_upstream": ({"upstream": RAW}, rows, {"baseline": project.folder / "raw.selbias"}),
        "history_as_upstream": ({"upstream": RAW}, rows, DAILY),
        "same_history": (DAILY, rows, DAILY),
        "shorter_history": (DAILY, rows.head(3600), DAILY),
    }
    for subject, (declared, seen, options) in compared.items():
        project.add_tests((subject, NEW_SELECTION, declared | {"subject": subject}, {}))
        histories[subject] = [("today", sb.detect_new_selection_bias(seen, **options))]
    for subject, history in histories.items():
        for run_id, result in history:
            append_verdict(url_of(warehouse), "selbias_verdicts", result, subject=subject, run_id=run_id)
    catalogued = ("--vars", "selbias_verdict_table: postgres.public.selbias_verdicts")
    _, statuses = project.dbt(*test, *catalogued, SELBIAS_RUN_ID="today")
    assert {name for name, status in statuses.items() if status == "pass"} == {
        "current",
        "mended",
        "same_upstream",
        "same_history",
    }
    assert {name: [row.verdict for row in stored_failures(warehouse, "public", name)] for name in histories} == {
        **{"current": [], "mended": [], "spoiled": ["fail"], "other_rows": ["stale"]},
        **{"old_run": ["missing"], "other_options": ["missing"], "never_checked": ["missing"]},
        **{"same_upstream": [], "other_upstream": ["stale"], "no_upstream": ["missing"]},
        **{"history_as_upstream": ["missing"], "same_history": [], "shorter_history": ["stale"]},
    }
