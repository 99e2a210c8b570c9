"""What the expectations share: fields made from a check's options, the metric's request, and the verdict."""

import dataclasses
import json
import traceback
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from great_expectations.compatibility import pydantic
from great_expectations.core.suite_parameters import is_suite_parameter
from great_expectations.expectations.model_field_types import ConditionParser
from great_expectations.expectations.row_conditions import RowConditionType
from great_expectations.validator.metric_configuration import MetricConfiguration
from great_expectations.validator.validator import ValidationDependencies
from selbias_expectations.data_docs import RenderedExpectation
from selbias_expectations.metrics import GateMetric
from selbias_expectations.outcome import GateOutcome

from selbias_checks.errors import SelbiasError
from selbias_checks.results import Result
from selbias_checks.stored_options import stored_options, stored_value

_FIELD_NAMES = {"columns": "column_list"}
"""Where Great Expectations has its own word for an option."""

_ROW_KEYS = ("batch_id", "row_condition", "condition_parser")

_ADJUSTABLE = frozenset(
    {"alpha", "known_boundaries", "known_regions", "min_lost_fraction", "threshold", "require", "level"}
    | {"max_loss", "holidays", "recheck", "delay", "examples"}
    | {"engine", "lookback", "volume", "max_rows", "on_inconclusive", "seed"}
)
"""Options that adjust a check, as `max_value` does a built-in one. Every other option says which check it is.

A Validator and `add_expectation_configuration` replace an expectation with one that has the same `domain_keys`.
"""


class GateExpectation(RenderedExpectation, ABC):
    row_condition: RowConditionType = None
    condition_parser: ConditionParser | None = None

    metric: ClassVar[type[GateMetric]]

    @pydantic.root_validator(pre=True)
    def _accept_option_names(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {
            _FIELD_NAMES[name] if _FIELD_NAMES.get(name) in cls.__fields__.keys() - values else name: value
            for name, value in values.items()
        }

    @pydantic.root_validator(skip_on_failure=True)
    def _check_options(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Validate each option that is not a suite parameter, and the rules between them once none is."""
        given = cls._given(values)
        for name, value in given.items():
            if not is_suite_parameter(value):
                values[_FIELD_NAMES.get(name, name)] = stored_value(cls.gate, name, value)
        if not any(map(is_suite_parameter, given.values())):
            stored_options(cls.gate, cls._given(values))
        return values

    @classmethod
    def _given(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: values[_FIELD_NAMES.get(name, name)] for name in cls.gate.options_type.__dataclass_fields__}

    def _fit_options(self) -> dict[str, Any]:
        """The options that the metric needs. Expectations that agree on them share one fit."""
        return stored_options(self.gate, self._given(vars(self)))

    def _judge(self, fitted: Any) -> Result:
        return fitted

    @abstractmethod
    def _observed_value(self, result: Any) -> float | None: ...

    def get_validation_dependencies(
        self, execution_engine: Any = None, runtime_configuration: dict[str, Any] | None = None
    ) -> ValidationDependencies:
        dependencies = super().get_validation_dependencies(execution_engine, runtime_configuration)
        name, options = self.metric.metric_name, {"options": json.dumps(self._fit_options())}
        rows = {key: value for key, value in self._get_domain_kwargs().items() if key in _ROW_KEYS}
        dependencies.set_metric_configuration(name, MetricConfiguration(name, rows, options))
        return dependencies

    def _validate(
        self, metrics: dict[str, Any], runtime_configuration: dict[str, Any] | None = None, execution_engine: Any = None
    ) -> dict[str, Any]:
        fitted = metrics[self.metric.metric_name]
        if isinstance(fitted, SelbiasError):
            exception_info = {
                "raised_exception": True,
                "exception_message": str(fitted),
                "exception_traceback": "".join(traceback.format_exception(fitted)),
            }
            return {"success": False, "result": {}, "exception_info": exception_info}
        result = self._judge(fitted)
        return {
            "success": result.passed,
            "result": {"observed_value": self._observed_value(result), "details": result.to_dict()},
        }

    def _build_evr(self, raw_response: Any, **_: Any) -> GateOutcome:
        return GateOutcome(**raw_response, expectation_config=self.configuration)


def with_option_fields(metric: type[GateMetric]) -> Any:
    """A base class with one field for each option of the metric's check, which also takes a suite parameter."""
    gate = metric.gate
    defaults = gate.options_type.defaults()
    fields: dict[str, Any] = {
        _FIELD_NAMES.get(option.name, option.name): (
            Any,
            pydantic.Field(defaults.get(option.name, ...), description=option.metadata["help"]),
        )
        for option in dataclasses.fields(gate.options_type)
    }
    base = pydantic.create_model(f"{metric.__name__}Fields", __base__=GateExpectation, __module__=__name__, **fields)
    base.metric, base.gate, base.success_keys = metric, gate, tuple(fields)
    # A configuration written by hand may say `columns`, so both spellings count.
    names = dict.fromkeys([*fields, *gate.options_type.__dataclass_fields__])
    base.domain_keys = (*_ROW_KEYS, *(name for name in names if name not in _ADJUSTABLE))
    return base
