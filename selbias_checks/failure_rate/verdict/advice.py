"""What would settle a verdict. Each piece of advice is tried on the result's own figures before it is given."""

import bisect
import dataclasses
import math
from collections.abc import Mapping, Sequence
from itertools import product
from statistics import NormalDist
from typing import Any, NamedTuple, TypeVar

from selbias_checks.failure_rate.fields import FailureRateFields, Rates
from selbias_checks.failure_rate.verdict.compare import Target, compare, judge, lowest_limit, seems_memorised, targets
from selbias_checks.failure_rate.verdict.doubts import WARNINGS

HOLDOUT_POWER = 0.8
"""The chance that the advised holdout settles the verdict, if the estimate is right."""
MIN_HOLDOUT = 30
"""The normal approximation behind the advice does not hold for fewer."""
LADDER_HOLDOUT = 0.1
"""The share of the rejected cases that the ladder's last step accepts."""
POLICY_MARGIN = 0.3
"""An advised policy must pass with this share of the way from its estimate to the threshold to spare. The curve only
approximates its own run's allowance for hidden selection, and on simulated logs fell short by up to a quarter."""
STRENGTH_MARGIN = 0.05
"""An advised `max_hidden_selection` that changes the fit must pass at this much more, since a new fit has new draws."""

_STATEMENTS: dict[str, tuple[Any, ...]] = {
    "horizon": (0,),
    "out_of_sample": (True,),
    "unseen_factor": (5, 3, 2, 1.5, 1.2, 1),
    "max_hidden_selection": (0.7, 0.5, 0.4, 0.3, 0.2, 0.1, 0),
}
"""What a user could state that the log cannot show, each from the mildest claim to the boldest."""
_CHANCES = [1.05**-power for power in reversed(range(300))]  # Of a holdout, in steps of a twentieth.
_MOOT_AFTER_HOLDOUT = {"backward_selection", "rankings_differ", "separation", "model_conflict"}

Fields = TypeVar("Fields", bound=FailureRateFields)


class Rung(NamedTuple):
    """The lowest limits that pass, with these options stated and those of the rungs before."""

    stated: dict[str, Any]
    limits: tuple[float | None, float | None]
    """As `threshold`, and as `max_difference`."""
    holdout: bool = False


def with_options(result: Fields, changes: Mapping[str, Any]) -> Fields:
    """The result with other options and the warnings that go with them. Its verdict is not renewed."""
    options, raised = {**result.options, **changes}, set(result.warnings) - {"policy_beyond_features"}
    if (result.optimism or 0) > 0 and not options["out_of_sample"]:
        raised.add("policy_beyond_features")
    if options["horizon"] is not None:
        raised -= {"open_cases", "pending_outcomes"}
    return dataclasses.replace(result, options=options, warnings=tuple(code for code in WARNINGS if code in raised))


def _unstated(result: FailureRateFields) -> dict[str, tuple[Any, ...]]:
    """Options that the user has given are never asked for again."""
    given = {name for name, value in result.options.items() if value is not None and value is not False}
    return {name: values for name, values in _STATEMENTS.items() if name not in given}


def passing_statements(result: FailureRateFields) -> dict[str, Any]:
    """The fewest and mildest statements with which the verdict is a pass; none if none give one."""
    unstated = _unstated(result)
    among = [target for target in targets(result) if result.options[target.option] is not None]

    def passes(stated: dict[str, Any]) -> bool:
        if "max_hidden_selection" in stated and result.selection_cap is not None:
            stated = stated | {"max_hidden_selection": stated["max_hidden_selection"] + STRENGTH_MARGIN}
        supposed = with_options(result, stated)
        return all(compare(supposed, rates, result.options[option]).verdict == "pass" for option, rates, _ in among)

    def boldness(stated: dict[str, Any]) -> tuple[int, list[int]]:
        return len(stated), sorted((unstated[name].index(value) for name, value in stated.items()), reverse=True)

    if "segments_not_stored" in result.doubts or not passes({name: values[-1] for name, values in unstated.items()}):
        return {}
    choices = product(*((None, *values) for values in unstated.values()))
    every = [{name: v for name, v in zip(unstated, choice, strict=True) if v is not None} for choice in choices]
    return next(filter(passes, sorted(every, key=boldness)))


def passing_policy(result: FailureRateFields) -> dict[str, float]:
    """The option that gives the most lenient policy on the curve that is stricter than this one and would pass."""
    options = result.options
    if options["segments"] == "gate" or options["max_difference"] is not None:
        return {}
    for point in reversed(result.curve):
        rate, rates = round(point.acceptance_rate, 2), point.rates(options["per"])
        if not 0 < rate < round(result.acceptance_rate or 0, 2) or seems_memorised(result, point):
            continue
        spare = POLICY_MARGIN * max(options["threshold"] - (rates.estimate or 0), 0)
        if compare(result, rates, options["threshold"] - spare).verdict == "pass":
            if options["cutoff"] is None:
                return {"acceptance_rate": rate}
            if point.cutoff is not None:
                return {"cutoff": point.cutoff}
    return {}


def settling_holdout(result: FailureRateFields) -> float | None:
    """The least share of the rejected cases to accept at random that settles the verdict; None if all would not."""
    among = targets(result)

    def settles(chance: float) -> bool:
        return judge(*_after_holdout(result, among, chance)).verdict != "inconclusive"

    if not result.counts.rejected or not settles(1):
        return None
    chances = [chance for chance in _CHANCES if chance * result.holdout_pool >= MIN_HOLDOUT] or [1]
    return chances[bisect.bisect_left(chances, True, key=settles)]


def _after_holdout(result: Fields, among: Sequence[Target], chance: float) -> tuple[Fields, list[Target]]:
    """The ranges that a holdout would give `HOLDOUT_POWER` of the time or better, if the estimate is right.

    Pending cases cannot be drawn, since they were accepted already. Each target is taken to have the table's mix of
    pending and rejected cases, and its failure rate among them.
    """
    assert result.worst_case is not None
    assert result.estimate is not None
    counts, (least, most) = result.counts, result.worst_case
    z = sum(map(NormalDist().inv_cdf, ((1 + result.options["level"]) / 2, HOLDOUT_POWER)))
    rejected = result.holdout_pool / counts.policy_unlabelled if counts.policy_unlabelled else 1.0
    failing = min((result.estimate - least) / (most - least), 1) if most > least else 0.5

    def variance(cases: float, known: float, rate: float) -> float:
        """Of the failures among `cases`, from `known` like ones. Agresti and Coull's rate keeps it above 0."""
        rate = (known * min(rate, 0.5) + z**2 / 2) / (known + z**2)
        return result.design_effect * cases**2 * rate * (1 - rate) / known if known else 0.0

    def after(target: Target) -> Target:
        rates = target.rates
        if rates.estimate is None or rates.worst_case is None:
            return target
        low, high = rates.worst_case
        drawable, pending = (share * (high - low) * target.cases for share in (rejected, 1 - rejected))
        finished = target.cases * (counts.accepted - counts.pending) / (counts.accepted + counts.rejected)
        spread = variance(drawable, chance * drawable, failing / (rejected or 1)) * (1 - chance)
        spread += variance(pending, pending * finished / (pending + finished), failing)
        margin, unknown = z * math.sqrt(spread) / target.cases, pending / target.cases
        interval, bounds = (
            (max(rates.estimate - m, low), min(rates.estimate + m, high)) for m in (margin, margin + unknown)
        )
        # With known probabilities, neither hidden selection nor unseen kinds of case need an allowance.
        drawn = Rates(estimate=rates.estimate, worst_case=rates.worst_case, optimism=rates.optimism)
        return target._replace(rates=dataclasses.replace(drawn, interval=interval, weighted_bounds=bounds))

    warnings = tuple(code for code in result.warnings if code not in _MOOT_AFTER_HOLDOUT)
    return dataclasses.replace(result, warnings=warnings), [after(target) for target in among]


def ladder(result: FailureRateFields) -> list[Rung]:
    """As things stand, then with each statement that lowers a limit, at a middling value, and then with a holdout."""
    among = targets(result)

    def limits(stated: Mapping[str, Any], holdout: bool = False) -> tuple[float | None, float | None]:
        supposed = with_options(result, stated), among
        supposed = _after_holdout(*supposed, LADDER_HOLDOUT) if holdout else supposed
        return lowest_limit(*supposed, "threshold"), lowest_limit(*supposed, "max_difference")

    every = {name: values[len(values) // 2] for name, values in _unstated(result).items()}
    needed = [name for name in every if limits({k: v for k, v in every.items() if k != name}) != limits(every)]
    rungs, stated, added = [Rung({}, limits({}))], {}, {}
    for name in needed:
        stated[name] = added[name] = every[name]
        if limits(stated) != rungs[-1].limits:  # Some help only together with the next.
            rungs.append(Rung(added, limits(stated)))
            added = {}
    if result.counts.rejected and LADDER_HOLDOUT * result.holdout_pool >= MIN_HOLDOUT:
        rungs.append(Rung({}, limits(stated, holdout=True), holdout=True))
    return rungs
