"""One metric for each check, on every execution engine."""

import json
from pathlib import Path
from typing import Any, ClassVar

from great_expectations.core.metric_domain_types import MetricDomainTypes
from great_expectations.execution_engine import (
    ExecutionEngine,
    PandasExecutionEngine,
    SparkDFExecutionEngine,
    SqlAlchemyExecutionEngine,
)
from great_expectations.expectations.metrics.metric_provider import metric_value
from great_expectations.expectations.metrics.table_metric_provider import TableMetricProvider

from selbias_checks.errors import SelbiasError
from selbias_checks.gates import FAILURE_RATE, NEW_SELECTION, SELECTION, Gate
from selbias_checks.results import Result
from selbias_checks.stored_options import run_stored
from selbias_checks.tables.files.paths import is_named_as_table


class GateMetric(TableMetricProvider):
    """Its value is the check's result, or the error that stopped it: a metric that raises is run three times."""

    metric_name: ClassVar[str]
    gate: ClassVar[Gate]
    value_keys = ("options",)

    @classmethod
    def _compute(
        cls,
        execution_engine: ExecutionEngine,
        metric_domain_kwargs: dict[str, Any],
        metric_value_kwargs: dict[str, Any],
        **_: Any,
    ) -> Result | SelbiasError:
        table = execution_engine.get_compute_domain(metric_domain_kwargs, domain_type=MetricDomainTypes.TABLE)[0]
        options = json.loads(metric_value_kwargs["options"])
        try:
            upstream = _table_beside(options.get("upstream"), execution_engine)
            if isinstance(execution_engine, SqlAlchemyExecutionEngine):
                table = _sql_table(table, execution_engine)
            return run_stored(cls.gate, table, options, upstream)
        except SelbiasError as error:
            return error

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(cls, **arguments: Any) -> Result | SelbiasError:
        return cls._compute(**arguments)

    @metric_value(engine=SqlAlchemyExecutionEngine)
    def _sqlalchemy(cls, **arguments: Any) -> Result | SelbiasError:
        return cls._compute(**arguments)

    @metric_value(engine=SparkDFExecutionEngine)
    def _spark(cls, **arguments: Any) -> Result | SelbiasError:
        return cls._compute(**arguments)


def _table_beside(name: str | None, engine: ExecutionEngine) -> Any:
    """The table that `upstream` names in the batch's own database or Spark session. None if it names a file."""
    if name is None or "/" in name or is_named_as_table(Path(name)):
        return None
    if isinstance(engine, SparkDFExecutionEngine):
        return engine.spark.table(name)
    if isinstance(engine, SqlAlchemyExecutionEngine):
        from selbias_checks.tables.database import table_source

        return _sql_table(table_source(name, engine.engine.dialect), engine)
    return None


def _sql_table(rows: Any, engine: SqlAlchemyExecutionEngine) -> Any:
    from selbias_checks.tables.sql.table import SqlTable

    return SqlTable(rows, engine.get_connection)


class LinearSelectionBias(GateMetric):
    metric_name = "table.linear_selection_bias"
    gate = SELECTION


class NewSelectionBias(GateMetric):
    metric_name = "table.new_selection_bias"
    gate = NEW_SELECTION


class DecisionFailureRate(GateMetric):
    metric_name = "table.decision_failure_rate"
    gate = FAILURE_RATE
