"""The history check and the upstream check, as one expectation."""

from typing import Any, ClassVar

from selbias_expectations.base import with_option_fields
from selbias_expectations.metrics import NewSelectionBias

from selbias_checks.new_selection.result import BaselineResult

_Fields: Any = with_option_fields(NewSelectionBias)

_RULES_SHOWN = 3
"""As many as fit in a cell of Data Docs. The report below it has them all."""


class ExpectNoNewSelectionBias(_Fields):
    """Expect that no kind of row is missing that earlier batches, or the upstream table, held.

    It takes one reference: `batch_by`, the path of a `baseline` file, or `upstream`, which is a path or, for a batch
    in a database or in Spark, the name of a table there. It takes the other options of
    `selbias_checks.detect_new_selection_bias`, and what every expectation takes, such as `row_condition` and
    `severity`. The observed value is the share of rows lost, and `details` holds the result.

    >>> expectation = ExpectNoNewSelectionBias(batch_by="departed", every="day", batch="last_complete")
    """

    args_keys: ClassVar[tuple[str, ...]] = ("baseline",)

    def _observed_value(self, result: BaselineResult) -> float | None:
        return None if result.verdict == "inconclusive" else result.lost_fraction

    @classmethod
    def _sentence(cls, given: dict[str, Any]) -> str:
        clauses = {
            "Every kind of row in the baseline $baseline must be present": given["baseline"],
            "Every kind of row in the upstream table $upstream must be present": given["upstream"],
            "Every kind of row in the $lookback earlier batches by $batch_by must be present": given["batch_by"],
            " in the last complete batch": given["batch"] == "last_complete",
            " in batch $batch": given["batch"] not in (None, "last_complete"),
            " in the newest batch": given["batch_by"] and not given["batch"],
            ", with a batch for each $every": given["every"],
            ", matched by $key": given["key"],
            ", split by $split_by": given["split_by"],
            ", with no group of $group_by left behind": given["group_by"],
            ", other than $known_regions": given["known_regions"],
            ", leaving out $exclude": given["exclude"],
        }
        return (
            "".join(clause for clause, applies in clauses.items() if applies) + " (max_loss $max_loss, alpha $alpha)."
        )

    @classmethod
    def _rules_found(cls, result: BaselineResult) -> list[str]:
        return [f"missing: {region}" for region in result.regions[:_RULES_SHOWN]]
