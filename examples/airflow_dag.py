"""Three Airflow 3 DAGs in which a failed check blocks what follows. Copy the file to your DAGs folder."""

from datetime import timedelta
from typing import Any

from airflow.sdk import dag, task
from airflow.sdk.exceptions import AirflowFailException


@dag(schedule="@daily", params={"path": "orders.parquet"})
def check_each_day() -> None:
    # Airflow parses this file again and again, so the data and the libraries are loaded inside the tasks.
    @task
    def compare_with_history(params: Any = None, dag_run: Any = None, ti: Any = None) -> None:
        import selbias_checks as sb

        day = "last_complete"
        if dag_run.logical_date:  # A backfill or a late run must not go by the clock.
            day = str(dag_run.logical_date.date() - timedelta(days=1))
        gate(sb.detect_new_selection_bias(params["path"], batch_by="created_at", every="day", batch=day), ti)

    compare_with_history()


@dag(schedule=None, params={"path": "applicants.parquet", "threshold": 0.3})
def train_on_checked_data() -> None:
    @task
    def check_selection(params: Any = None, ti: Any = None) -> None:
        import selbias_checks as sb

        gate(sb.detect_selection_bias(params["path"], ["income", "debt"]), ti)

    @task
    def check_policy(params: Any = None, ti: Any = None) -> None:
        import selbias_checks as sb

        result = sb.estimate_failure_rate(
            params["path"],
            threshold=params["threshold"],
            decision="approved",
            outcome="defaulted",
            failure_value=1,
            features=["income", "debt"],
            decision_maker="officer",
            policy="model_approves",
        )
        gate(result, ti)

    @task
    def train(params: Any = None) -> list[float]:
        import pandas as pd
        from sklearn.linear_model import LogisticRegression

        loans = pd.read_parquet(params["path"]).query("approved")
        return LogisticRegression().fit(loans[["income", "debt"]], loans["defaulted"]).coef_[0].tolist()

    [check_selection(), check_policy()] >> train()


@dag(schedule=None, params={"path": "applicants.parquet", "baseline": "applicants.selbias"})
def check_each_batch() -> None:
    @task
    def compare(params: Any = None, ti: Any = None) -> None:
        import selbias_checks as sb

        gate(sb.detect_new_selection_bias(params["path"], params["baseline"]), ti)

    @task
    def roll_baseline_forward(params: Any = None, dag_run: Any = None) -> None:
        import selbias_checks as sb

        name = f"{dag_run.run_after:%Y-%m-%d %H:%M:%S}"
        sb.Baseline.update(params["baseline"], lambda baseline: baseline.add(params["path"], keep=12, name=name))

    compare() >> roll_baseline_forward()


def gate(result: Any, ti: Any) -> None:
    # A task that fails returns nothing, so the result is pushed first.
    ti.xcom_push(key="result", value=result.to_dict())
    if not result.passed:
        # Unlike other errors, this one is not retried: the same data would give the same verdict.
        raise AirflowFailException(f"{result.verdict}: {result.reason}")


check_each_day()
train_on_checked_data()
check_each_batch()
