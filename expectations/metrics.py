"""One metric for each check, on every execution engine."""

import json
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
from selbias_checks.stored_options import options_to_run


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
        try:
            if isinstance(execution_engine, SqlAlchemyExecutionEngine):
                from selbias_checks.tables.sql.table import SqlTable

                table = SqlTable(table, execution_engine.get_connection)
            return cls.gate.run(table, options_to_run(cls.gate, json.loads(metric_value_kwargs["options"])), None)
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


class LinearSelectionBias(GateMetric):
    metric_name = "table.linear_selection_bias"
    gate = SELECTION


class NewSelectionBias(GateMetric):
    metric_name = "table.new_selection_bias"
    gate = NEW_SELECTION


class DecisionFailureRate(GateMetric):
    metric_name = "table.decision_failure_rate"
    gate = FAILURE_RATE
