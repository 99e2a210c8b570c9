"""Giving a result of an earlier release the figures that a verdict now needs, at their most cautious."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from selbias_checks.failure_rate.fields import Unseen
from selbias_checks.failure_rate.verdict.advice import Fields
from selbias_checks.failure_rate.verdict.decide import decide


def migrated(result: Fields, stored: Mapping[str, Any]) -> Fields:
    """Its verdict and every field that was `stored` stay as they are."""

    def completed(rates: Any) -> Any:
        """Release 0.1 warned of extrapolation and of a policy's own power, and measured neither."""
        if rates.estimate is None:
            return rates
        (least, most), unseen = rates.worst_case, None
        imputed = rates.estimate - least
        if "extrapolation" in result.warnings:
            unseen = Unseen(
                share=most - least, predicted=imputed, high_as_predicted=rates.interval[1], high_at_worst=most
            )
        optimism = float("policy_beyond_features" in result.warnings)
        return dataclasses.replace(rates, exposure=imputed, unseen=unseen, optimism=optimism)

    if "exposure" not in stored:
        result = dataclasses.replace(
            completed(result),
            per_accepted=completed(result.per_accepted),
            curve=tuple(map(completed, result.curve)),
            groups=tuple(map(completed, result.groups)),
            options=result.options | {"skill_spread": 0.0},
        )
    unidentified = {"weak_identification", "nonrandom_assignment"} & set(result.warnings)
    result = dataclasses.replace(
        result,
        doubts=(result.doubt,) if result.doubt else (),
        holdout_pool=round(max(result.counts.policy_unlabelled - result.counts.pending, 0)),
        selection_cap=result.options["max_hidden_selection"] if unidentified else None,
    )
    return dataclasses.replace(result, passes_above=decide(result, {}).passes_above)
