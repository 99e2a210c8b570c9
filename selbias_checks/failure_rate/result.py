"""The result of the failure-rate check. `fields` describes what it holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from selbias_checks.errors import InputError
from selbias_checks.failure_rate.fields import FailureRateFields
from selbias_checks.failure_rate.options import FailureRateOptions
from selbias_checks.failure_rate.verdict.decide import decide, has_limit
from selbias_checks.failure_rate.verdict.migration import migrated
from selbias_checks.options import Options

MAX_STORED_GROUPS = 100
MAX_STORED_NAME = 80
"""These two keep a stored result under 100 kB, which every store of validation results takes."""

_KEPT: Any = object()


@dataclass(frozen=True, kw_only=True, repr=False)
class FailureRateResult(FailureRateFields):
    """How often a policy would fail, and whether that is below its limit. `estimate_failure_rate` returns it.

    Rates are shares of all cases, whatever `per` says. The manual's page on the failure rate lists the other fields.

    Attributes:
        verdict: "pass", "fail" or "inconclusive". `reason` says why, and `passed` what a gate does.
        basis: What a pass or a fail rests on: "data", "known_probabilities", "random_assignment" or "model".
        doubts: All that stands in the way of a pass, when inconclusive. `doubt` is the first.
        passes_above: Every threshold above it passes with these options. None if no threshold does.
        estimate, interval: The failure rate, with the missing outcomes imputed.
        lenient_bounds, weighted_bounds, worst_case: Ranges that need no model.
        naive: The rate if the known outcomes were typical of all.
        per_accepted, gated: The same rates per accepted case; and in the terms of the threshold.
        hidden_selection: How much worse the rejected cases are than they look, as a correlation.
        sensitivity: The rate at each strength of hidden selection.
        unseen: The kinds of case that the policy accepts and nobody accepted before.
        optimism: How much higher the rate would be if the policy had only memorised these outcomes.
        holdout_cases: How many rejected cases to accept at random to settle an inconclusive verdict.
        curve, groups, difference: The rates by acceptance rate, by segment, and less those of `versus`.
        imputed_outcomes: Each row's outcome, or its probability of failure. It is not stored.
        warnings, notes: Codes for what the log makes doubtful; sentences on how it was read.
    """

    check: ClassVar[str] = "decision_failure_rate_below"
    options_type: ClassVar[type[Options]] = FailureRateOptions

    @property
    def passed(self) -> bool:
        """As for any result, but with neither a threshold nor `max_difference` nothing passes."""
        return has_limit(self.options) and super().passed

    def with_threshold(
        self,
        threshold: float | None,
        *,
        per: str = _KEPT,
        require: str = _KEPT,
        unseen_factor: float | None = _KEPT,
        max_hidden_selection: float | None = _KEPT,
        out_of_sample: bool = _KEPT,
        max_difference: float | None = _KEPT,
        on_inconclusive: str = _KEPT,
    ) -> Self:
        """Judge the same fit by other limits or assumptions. It also works after `from_dict`.

        `threshold`, `per`, `require`, `unseen_factor`, `max_hidden_selection`, `out_of_sample`, `max_difference` and
        `on_inconclusive` are as in `estimate_failure_rate`. One that is not given stays as it is in this result.

        Returns:
            What a new run with these options would. Only `max_hidden_selection` can also change a fit: here it leaves
            the estimates and intervals as they are, so a new run may pass a segment or a difference that this does not.
        """
        given = {name: value for name, value in locals().items() if name != "self" and value is not _KEPT}
        parsed = {name: FailureRateOptions.parse_one(name, value) for name, value in given.items()}
        if parsed.get("max_difference") is not None and self.options["versus"] is None:
            raise InputError("max_difference needs a result that was fitted with versus.")
        return decide(self, parsed)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Open `stored`, which `to_dict` wrote in this release or an earlier one."""
        result = super().from_dict(stored)
        return result if "doubts" in stored else migrated(result, stored)

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON values. It holds summaries, never the table's rows."""
        stored = super().to_dict()
        del stored["groups"][MAX_STORED_GROUPS:]
        for entry in (*stored["groups"], *stored["decision_makers"]):
            entry["name"] = entry["name"][:MAX_STORED_NAME]
        return stored
