"""The example DAGs, run by `airflow dags test` in environments of their own."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from environments import ROOT, Environment
from pipeline_tables import LOOSE, STRICT, applicants, cut, deliveries

import selbias_checks as sb


@pytest.fixture(scope="module")
def airflow(wheel, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("airflow"), borrow="selbias-checks")
    return set_up(environment.install(f"{wheel}[airflow]", constraints="airflow.txt"), "airflow_dag.py")


@pytest.fixture(scope="module")
def oldest_airflow(wheel, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("airflow"), borrow="selbias-checks[gx]")
    environment.install(f"{wheel}[airflow,gx]", "airflow-provider-great-expectations", constraints="airflow-lowest.txt")
    return set_up(environment, "airflow_dag.py", "airflow_gx_dag.py")


def set_up(environment, *dags):
    (environment.folder / "dags").mkdir()
    for name in dags:
        shutil.copy(ROOT / "examples" / name, environment.folder / "dags")
    done = call(environment, "airflow", "db", "migrate")
    assert done.returncode == 0, done.stdout
    return environment


def call(environment, *command, **variables):
    return environment.run(*command, AIRFLOW_HOME=environment.folder, AIRFLOW__CORE__LOAD_EXAMPLES="false", **variables)


def run_dag(airflow, dag, *date, **parameters):
    """The exit code, each task's state, and the verdicts that reached XCom."""
    done = call(airflow, "airflow", "dags", "test", dag, *date, "--conf", json.dumps(parameters, default=str))
    print(done.stdout)
    latest = "run_id = (select run_id from dag_run order by id desc limit 1)"
    with closing(sqlite3.connect(airflow.folder / "airflow.db")) as database:
        states = dict(database.execute(f"select task_id, state from task_instance where {latest}"))
        results = database.execute(f"select task_id, value from xcom where key = 'result' and {latest}").fetchall()
    return done.returncode, states, {task: json.loads(value)["verdict"] for task, value in results}


def test_a_daily_run_judges_its_own_day(airflow, oldest_airflow, tmp_path):
    path, task = tmp_path / "rows.parquet", "compare_with_history"
    deliveries().rename(columns={"at": "created_at"}).to_parquet(path)
    assert run_dag(airflow, "check_each_day", "2025-03-11", path=path) == (1, {task: "failed"}, {task: "fail"})
    assert run_dag(oldest_airflow, "check_each_day", "2025-03-10", path=path) == (0, {task: "success"}, {task: "pass"})


def test_a_clean_table_reaches_training(airflow, tmp_path):
    applicants().to_parquet(tmp_path / "rows.parquet")
    assert run_dag(airflow, "train_on_checked_data", path=tmp_path / "rows.parquet", threshold=LOOSE) == (
        0,
        {"check_selection": "success", "check_policy": "success", "train": "success"},
        {"check_selection": "pass", "check_policy": "pass"},
    )


def test_failed_checks_block_training_and_still_reach_xcom(oldest_airflow, tmp_path):
    cut(applicants()).to_parquet(tmp_path / "rows.parquet")
    assert run_dag(oldest_airflow, "train_on_checked_data", path=tmp_path / "rows.parquet", threshold=STRICT) == (
        1,
        {"check_selection": "failed", "check_policy": "failed", "train": "upstream_failed"},
        {"check_selection": "fail", "check_policy": "fail"},
    )


def test_the_baseline_rolls_forward_only_after_a_pass(airflow, oldest_airflow, tmp_path):
    files = {"path": tmp_path / "rows.parquet", "baseline": tmp_path / "applicants.selbias"}
    sb.learn_baseline([applicants(1500, seed) for seed in (1, 2, 3)]).save(files["baseline"])
    applicants().to_parquet(files["path"])
    assert run_dag(oldest_airflow, "check_each_batch", **files) == (
        0,
        {"compare": "success", "roll_baseline_forward": "success"},
        {"compare": "pass"},
    )
    rolled = sb.Baseline.load(files["baseline"])
    assert [batch.rows_seen for batch in rolled.batches] == [1500, 1500, 1500, 4000]

    applicants(seed=4).query("region == 'north'").to_parquet(files["path"])
    assert run_dag(airflow, "check_each_batch", **files) == (
        1,
        {"compare": "failed", "roll_baseline_forward": "upstream_failed"},
        {"compare": "fail"},
    )
    assert sb.Baseline.load(files["baseline"]).digest == rolled.digest


def test_parsing_the_dag_needs_no_data_and_loads_no_check(airflow):
    code = "import runpy, sys; runpy.run_path('dags/airflow_dag.py'); sys.exit('selbias_checks' in sys.modules)"
    done = call(airflow, "python", "-c", code)
    assert done.returncode == 0, done.stdout


def test_the_gx_provider_fails_its_task_and_pushes_a_short_result(oldest_airflow, tmp_path):
    path = tmp_path / "rows.parquet"
    cut(applicants()).to_parquet(path)
    done = call(oldest_airflow, "airflow", "dags", "test", "validate_applicants", APPLICANTS_PATH=path)
    assert done.returncode == 1, done.stdout
    with closing(sqlite3.connect(oldest_airflow.folder / "airflow.db")) as database:
        ((pushed,),) = database.execute("select value from xcom where dag_id = 'validate_applicants'")
    assert len(pushed) < 15_000
    assert json.loads(pushed)["expectations"][0]["result"]["details"]["verdict"] == "fail"
