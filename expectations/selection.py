"""The selection-bias check as an expectation."""

from typing import Any, ClassVar

from selbias_expectations.base import with_option_fields
from selbias_expectations.metrics import LinearSelectionBias

from selbias_checks.selection.result import SelectionResult

_Fields: Any = with_option_fields(LinearSelectionBias)


class ExpectNoLinearSelectionBias(_Fields):
    """Expect that no rows are missing beyond a linear boundary in the table's numeric columns.

    It takes `column_list`, the other options of `selbias_checks.detect_selection_bias`, and what every expectation
    takes, such as `row_condition` and `severity`. The observed value is the p-value, and `details` holds the result.

    >>> expectation = ExpectNoLinearSelectionBias(column_list=["fico", "dti"], known_boundaries=["fico >= 660"])
    """

    args_keys: ClassVar[tuple[str, ...]] = ("column_list",)

    def _observed_value(self, result: SelectionResult) -> float | None:
        return result.p_value

    @classmethod
    def _sentence(cls, given: dict[str, Any]) -> str:
        columns = "$column_list" if given["column_list"] else "the numeric columns"
        segments = ", within each segment of $group_by" if given["group_by"] else ""
        known = ", other than $known_boundaries" if given["known_boundaries"] else ""
        excluded = " except $exclude" if given["exclude"] else ""
        where = "from a band" if given["method"] == "gap" else "beyond a linear boundary"
        audit = "" if given["sensitivity"] == "gate" else ", sensitivity $sensitivity"
        test = f"(method $method, alpha $alpha{audit})"
        return f"Rows must not be missing {where} in {columns}{excluded}{segments}{known} {test}."
