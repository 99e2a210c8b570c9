"""The baseline check as an expectation."""

from typing import Any, ClassVar

from selbias_expectations.base import with_option_fields
from selbias_expectations.metrics import NewSelectionBias

from selbias_checks.new_selection.result import BaselineResult

_Fields: Any = with_option_fields(NewSelectionBias)

_RULES_SHOWN = 3


class ExpectNoNewSelectionBias(_Fields):
    """Expect that no kind of row is missing that earlier batches, or the upstream table, held.

    It takes the path of a `baseline` file, which each validation reads, the other options of
    `selbias_checks.detect_new_selection_bias`, and what every expectation takes, such as `row_condition` and
    `severity`. The observed value is the share of rows lost, and `details` holds the result.

    >>> expectation = ExpectNoNewSelectionBias(baseline="flights.selbias", known_regions=["origin = 'JFK'"])
    """

    args_keys: ClassVar[tuple[str, ...]] = ("baseline",)

    def _observed_value(self, result: BaselineResult) -> float | None:
        return None if result.verdict == "inconclusive" else result.lost_fraction

    @classmethod
    def _sentence(cls, given: dict[str, Any]) -> str:
        known = ", other than $known_regions" if given["known_regions"] else ""
        excluded = ", leaving out $exclude" if given["exclude"] else ""
        return f"Every kind of row in the baseline $baseline must be present{known}{excluded} (alpha $alpha)."

    @classmethod
    def _rules_found(cls, result: BaselineResult) -> list[str]:
        return [f"missing: {region}" for region in result.regions[:_RULES_SHOWN]]
