"""How the expectations appear in Data Docs.

Great Expectations escapes a template's parameters, but neither the template, a table's cells nor a traceback.
"""

import copy
import html
import re
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from great_expectations.core import ExpectationValidationResult
from great_expectations.core.suite_parameters import get_suite_parameter_key, is_suite_parameter
from great_expectations.expectations.expectation import BatchExpectation
from great_expectations.render import (
    AtomicDiagnosticRendererType,
    LegacyDiagnosticRendererType,
    LegacyRendererType,
    RenderedStringTemplateContent,
)
from great_expectations.render.renderer.renderer import renderer
from great_expectations.render.renderer_configuration import RendererConfiguration, RendererValueType
from great_expectations.render.util import parse_row_condition_string

from selbias_checks.gates import Gate
from selbias_checks.report.words import describe
from selbias_checks.results import Result
from selbias_checks.storage import shown


class RenderedExpectation(BatchExpectation, ABC):
    gate: ClassVar[Gate]

    @classmethod
    @abstractmethod
    def _sentence(cls, given: dict[str, Any]) -> str:
        """What is expected, with `$name` for the value of each field."""

    @classmethod
    def _template(cls, kwargs: dict[str, Any]) -> tuple[str, dict[str, str]]:
        given = {name: kwargs.get(name, cls.__fields__[name].default) for name in cls.success_keys}
        return cls._sentence(given), {name: _written(value) for name, value in given.items()}

    @classmethod
    def _prescriptive_template(cls, renderer_configuration: RendererConfiguration) -> RendererConfiguration:
        sentence, params = cls._template(renderer_configuration.kwargs)
        for name, value in params.items():
            if re.search(rf"\${name}\b", sentence):
                renderer_configuration.add_param(name=name, param_type=RendererValueType.STRING, value=value)
        renderer_configuration.template_str = sentence
        return renderer_configuration

    @classmethod
    @renderer(renderer_type=LegacyRendererType.PRESCRIPTIVE)
    def _prescriptive_renderer(
        cls, configuration: Any = None, result: Any = None, runtime_configuration: Any = None, **_: Any
    ) -> list[RenderedStringTemplateContent]:
        kwargs = (configuration or result.expectation_config).kwargs
        sentence, params = cls._template(kwargs)
        if condition := kwargs.get("row_condition"):
            sentence = f"If $row_condition, then {sentence[0].lower()}{sentence[1:]}"
            params["row_condition"] = condition if isinstance(condition, str) else parse_row_condition_string(condition)
        styling = dict((runtime_configuration or {}).get("styling") or {})
        if "default" in styling:  # Each value is a badge, and a list of 50 columns has to wrap.
            styling["default"] = {**styling["default"], "styles": {"white-space": "normal"}}
        template = {"template": sentence, "params": params, "styling": styling}
        return [RenderedStringTemplateContent(string_template=template)]

    @classmethod
    @renderer(renderer_type=LegacyDiagnosticRendererType.OBSERVED_VALUE)
    def _diagnostic_observed_value_renderer(
        cls, configuration: Any = None, result: Any = None, runtime_configuration: Any = None
    ) -> str:
        return "<br>".join(map(html.escape, cls._observed_lines(result)))

    @classmethod
    @renderer(renderer_type=AtomicDiagnosticRendererType.OBSERVED_VALUE)
    def _atomic_diagnostic_observed_value(
        cls, configuration: Any = None, result: Any = None, runtime_configuration: Any = None
    ) -> Any:
        """The same for GX Cloud, which would show the bare number."""
        worded = copy.copy(result)
        worded.result = {"observed_value": "; ".join(cls._observed_lines(result))}
        return super()._atomic_diagnostic_observed_value(configuration, worded, runtime_configuration)

    @classmethod
    def _observed_lines(cls, result: ExpectationValidationResult) -> list[str]:
        """The verdict in words, because the icon beside it does not load offline; then the rules and figures."""
        if (stored := cls._reopen(result)) is None:
            return ["PASS" if result.success else "NOT PASSED"]
        outline = describe(stored)
        return [outline.verdict.upper(), *cls._rules_found(stored), *outline.figures]

    @classmethod
    def _rules_found(cls, result: Any) -> list[str]:
        """Those that the report's figures do not give."""
        return []

    @classmethod
    @renderer(renderer_type=LegacyDiagnosticRendererType.UNEXPECTED_TABLE)
    def _diagnostic_unexpected_table_renderer(
        cls, configuration: Any = None, result: Any = None, runtime_configuration: Any = None
    ) -> list[Any] | None:
        from selbias_checks.report.html import fragment

        stored = cls._reopen(result)
        return None if stored is None else [fragment(stored)]

    @classmethod
    @renderer(renderer_type=LegacyDiagnosticRendererType.UNEXPECTED_STATEMENT)
    def _diagnostic_unexpected_statement_renderer(
        cls, configuration: Any = None, result: Any = None, runtime_configuration: Any = None
    ) -> list[Any]:
        """The built-in account of an exception, with its traceback escaped: it can quote a column's name."""
        safe = copy.copy(result)
        safe.exception_info = _with_escaped_traceback(result.exception_info)
        return super()._diagnostic_unexpected_statement_renderer(result=safe)

    @classmethod
    def _reopen(cls, result: ExpectationValidationResult) -> Result | None:
        details = (result.result or {}).get("details")
        return cls.gate.result_type.from_dict(details) if details else None


def _written(value: Any) -> str:
    if is_suite_parameter(value):
        return f"the parameter {get_suite_parameter_key(value)}"
    if isinstance(value, list):
        return ", ".join(map(_written, value))
    if isinstance(value, dict):
        return ", ".join(f"{name} = {other}" for name, other in value.items())
    if str(value).startswith("@"):
        return f"@{shown(value[1:])}"
    return shown(str(value))


def _with_escaped_traceback(info: Any) -> dict[str, Any]:
    """`info` describes one exception, or maps each failed metric to its own."""
    if "raised_exception" not in info:
        return {metric: _with_escaped_traceback(dict(each)) for metric, each in info.items()}
    return {**info, "exception_traceback": html.escape(info["exception_traceback"] or "").replace("$", "&#36;")}
