"""The result of the failure-rate check. `fields` describes what it holds."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from selbias_checks.errors import InputError
from selbias_checks.failure_rate.fields import FailureRateFields
from selbias_checks.failure_rate.options import FailureRateOptions
from selbias_checks.failure_rate.verdict.decide import decide, has_limit
from selbias_checks.options import Options

MAX_STORED_GROUPS = 100
MAX_STORED_NAME = 80
"""These two keep a stored result under 100 kB, which every store of validation results takes."""

_KEPT: Any = object()


@dataclass(frozen=True, kw_only=True, repr=False)
class FailureRateResult(FailureRateFields):
    """The fields of `Rates` are here per case, whatever `per` says; `gated` gives them in the threshold's terms."""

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
        out_of_sample: bool = _KEPT,
        max_difference: float | None = _KEPT,
        on_inconclusive: str = _KEPT,
    ) -> Self:
        """The result that these options would have given, with no new fit. It also works after `from_dict`.

        `threshold`, `per`, `require`, `unseen_factor`, `out_of_sample`, `max_difference` and `on_inconclusive` are as
        in `estimate_failure_rate`. One that is not given stays as it is in this result.
        """
        given = {name: value for name, value in locals().items() if name != "self" and value is not _KEPT}
        parsed = {name: FailureRateOptions.parse_one(name, value) for name, value in given.items()}
        if parsed.get("max_difference") is not None and self.options["versus"] is None:
            raise InputError("max_difference needs a result that was fitted with versus.")
        return decide(self, parsed)

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON values. It holds summaries, never the table's rows."""
        stored = super().to_dict()
        del stored["groups"][MAX_STORED_GROUPS:]
        for entry in (*stored["groups"], *stored["decision_makers"]):
            entry["name"] = entry["name"][:MAX_STORED_NAME]
        return stored
