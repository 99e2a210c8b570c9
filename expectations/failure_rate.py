"""The failure-rate check as an expectation."""

from typing import Any, ClassVar

from selbias_expectations.base import with_option_fields
from selbias_expectations.metrics import DecisionFailureRate

from selbias_checks.failure_rate.options import VERDICT_OPTIONS
from selbias_checks.failure_rate.result import FailureRateResult

_Fields: Any = with_option_fields(DecisionFailureRate)


class ExpectDecisionFailureRateBelow(_Fields):
    """Expect a policy's failure rate to be below `threshold`, counting the cases whose outcome was never seen.

    It takes the options of `selbias_checks.estimate_failure_rate`, and what every expectation takes, such as
    `row_condition` and `severity`. The observed value is the estimated rate, and `details` holds the result.

    >>> expectation = ExpectDecisionFailureRateBelow(
    ...     threshold=0.1, decision="approved", outcome="defaulted", failure_value=1, features=["fico"], policy="new"
    ... )
    """

    args_keys: ClassVar[tuple[str, ...]] = ("threshold",)

    def _fit_options(self) -> dict[str, Any]:
        return {name: value for name, value in super()._fit_options().items() if name not in VERDICT_OPTIONS}

    def _judge(self, fitted: FailureRateResult) -> FailureRateResult:
        return fitted.with_threshold(**{name: getattr(self, name) for name in VERDICT_OPTIONS})

    def _observed_value(self, result: FailureRateResult) -> float | None:
        return result.gated.estimate

    @classmethod
    def _sentence(cls, given: dict[str, Any]) -> str:
        if given["policy"]:
            policy = "in $policy"
        elif given["cutoff"] is None:
            policy = "that accepts a share of $acceptance_rate by $risk_score"
        else:
            policy = "that accepts by $risk_score with a cut-off of $cutoff"
        rate = "the failure rate per accepted case" if given["per"] == "accepted" else "the failure rate"
        weighted = ", weighted by $weight" if given["weight"] else ""
        limited, compared = given["threshold"] is not None, given["max_difference"] is not None
        clauses = {
            " be below $threshold": limited,
            " overall and in each segment of $group_by": limited and given["segments"] != "report",
            ", and": limited and compared,
            " exceed that of $versus by less than $max_difference": compared,
            ", if unseen kinds of case fail at most $unseen_factor times as often as predicted": given["unseen_factor"],
            ", resting on no more than $require": given["require"] != "model",
        }
        rest = "".join(clause for clause, applies in clauses.items() if applies)
        measure = f"{rate} ($outcome is $failure_value{weighted})"
        return f"Under the policy {policy}, {measure} must{rest}."
