"""How a rate stands to a limit, and the lowest limit that it passes."""

import bisect
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

from selbias_checks.failure_rate.fields import Basis, Doubt, FailureRateFields, Range, Rates, SensitivityPoint
from selbias_checks.failure_rate.options import stressed_selection
from selbias_checks.failure_rate.verdict.doubts import FLAWS
from selbias_checks.results import Verdict

MAX_OPTIMISM = 3
"""Times the estimate. A policy whose power beyond the features removes over three quarters of its failures has most
likely memorised them. It would then accept other cases on a new log, so this one bounds nothing. A forest with two
cases to a leaf reaches 60 or more; milder overfitting stays near 1, where adding `optimism` was enough."""


@dataclass(frozen=True)
class Standing:
    """How one rate stands to one limit. A pass or a fail has a `basis`, and anything else has `doubts`."""

    verdict: Verdict
    basis: Basis | None = None
    doubts: tuple[Doubt, ...] = ()


class Target(NamedTuple):
    """A rate that a limit applies to."""

    option: str
    """The one that holds the limit."""
    rates: Rates
    cases: float
    """About how many the rate is a share of."""


def targets(result: FailureRateFields) -> list[Target]:
    """The whole table, then each gated segment in which the policy accepts anyone, then the difference."""
    per, counts = result.options["per"], result.counts
    cases = counts.policy_accepted if per == "accepted" else counts.accepted + counts.rejected
    found = [Target("threshold", result.gated, cases)]
    for group in result.groups if result.options["segments"] == "gate" else ():
        if (rates := group.rates(per)).estimate is not None:
            found.append(Target("threshold", rates, group.cases * (group.acceptance_rate if per == "accepted" else 1)))
    if result.difference is not None:
        found.append(Target("max_difference", result.difference.rates(per), cases))
    return found


def judge(result: FailureRateFields, among: Sequence[Target]) -> Standing:
    """Judge each target whose limit is given."""
    limited = ((target.rates, result.options[target.option]) for target in among)
    findings = [compare(result, rates, limit) for rates, limit in limited if limit is not None]
    if _lacks_segments(result):
        findings.append(Standing("inconclusive", doubts=("segments_not_stored",)))
    return overall(findings)


def overall(findings: Sequence[Standing]) -> Standing:
    """The surest fail, or else every doubt, or else the pass that assumes the most."""
    if fails := [finding for finding in findings if finding.verdict == "fail"]:
        return min(fails, key=lambda finding: _assumes(finding.basis))
    if doubts := [doubt for finding in findings for doubt in finding.doubts]:
        return _doubted(doubts)
    return max(findings, key=lambda finding: _assumes(finding.basis))


def compare(result: FailureRateFields, rates: Rates, limit: float) -> Standing:
    """Judge `rates`, which are the whole table's, a segment's, a difference or a point of the curve."""
    if rates.interval is None:
        return _doubted(["no_rate"])
    ranges = _ranges(result, rates)
    below = [basis for basis, (_, high) in ranges.items() if high < limit]
    above = [basis for basis, (low, _) in ranges.items() if low >= limit]
    if "data" in above:
        return Standing("fail", "data")
    doubts: list[Doubt] = []
    if "data" not in below and ("model_conflict" in result.warnings or (below and above)):
        doubts.append("model_conflict")
    elif above[:1] == ["model"] and "pending_outcomes" in result.warnings:
        doubts.append("pending_outcomes")
    elif "model" in above:
        return Standing("fail", above[0])
    else:
        for basis in _allowed(result, below):
            if not _doubts(result, rates, limit, basis):
                return Standing("pass", basis)
    # The range that assumes least is the nearest to a pass.
    nearest = below[0] if below else "model"
    doubts += _doubts(result, rates, limit, nearest)
    if all(ranges[basis][1] >= limit and ranges[basis][1] > ranges[nearest][1] for basis in _allowed(result, ranges)):
        doubts.append("require")
    return _doubted(doubts)


def lowest_limit(result: FailureRateFields, among: Sequence[Target], option: str) -> float | None:
    """The targets of this option pass at every limit above it, and at no other. None if they pass at none."""
    lowest = max((_lowest_limit(result, target.rates) for target in among if target.option == option), default=1)
    return None if lowest >= 1 or (option == "threshold" and _lacks_segments(result)) else lowest


def _lowest_limit(result: FailureRateFields, rates: Rates) -> float:
    if rates.interval is None:
        return math.inf
    ranges = _ranges(result, rates)
    conflict_ends = math.inf if "model_conflict" in result.warnings else max(low for low, _ in ranges.values())
    needed = [math.inf]
    for basis in _allowed(result, ranges):
        if not _flaws(result, basis):
            floor, start, allowed_for = _demands(result, rates, basis)
            needed.append(max(floor, start + sum(allowed_for.values())))
    return max(min(needed), min(conflict_ends, ranges["data"][1]))


def _doubts(result: FailureRateFields, rates: Rates, limit: float, basis: Basis) -> list[Doubt]:
    """All that stops a pass on this basis. Flaws of the log come first, since no limit gets past them."""
    doubts = _flaws(result, basis)
    floor, high, allowed_for = _demands(result, rates, basis)
    if floor >= limit:
        unidentified = {"weak_identification", "nonrandom_assignment"} & set(result.warnings)
        could_state = unidentified and result.options["max_hidden_selection"] is None
        doubts.append(
            "weak_identification" if could_state and high + _rise(result, rates, 0) < limit else "spans_limit"
        )
    for doubt, amount in allowed_for.items():
        if high + amount < limit:
            high += amount
        elif amount > 0:
            doubts.append(doubt)
    return doubts


def _flaws(result: FailureRateFields, basis: Basis) -> list[Doubt]:
    flaws = [code for code, flaw in FLAWS.items() if code in result.warnings and basis in flaw.bars]
    return [*flaws, "policy_beyond_features"] if seems_memorised(result, result) else flaws


def seems_memorised(result: FailureRateFields, rates: Rates) -> bool:
    return allowances(result, rates)["policy_beyond_features"] > MAX_OPTIMISM * (rates.estimate or 0)


def _demands(result: FailureRateFields, rates: Rates, basis: Basis) -> tuple[float, float, dict[Doubt, float]]:
    """A pass needs the limit to be above the first figure, and above the second with the allowances added."""
    high, allowed_for = predicted_high(result, rates), allowances(result, rates)
    if basis == "model":
        return high, high, allowed_for
    own = _ranges(result, rates)[basis][1]
    return own if basis == "data" else high, own, {"policy_beyond_features": allowed_for["policy_beyond_features"]}


def predicted_high(result: FailureRateFields, rates: Rates) -> float:
    """The interval's upper end if the model is right about the cases of unseen kinds."""
    assert rates.interval is not None
    high = rates.interval[1] if rates.unseen is None else rates.unseen.high_as_predicted
    return high + fall(result, rates)


def allowances(result: FailureRateFields, rates: Rates) -> dict[Doubt, float]:
    """What a pass by the model must survive adding to `predicted_high`, by the doubt that each can raise."""
    options, unseen = result.options, 0.0
    if rates.unseen is not None:
        unseen = min(rates.unseen.high_at_worst - predicted_high(result, rates), rates.unseen.share)
        if options["unseen_factor"] is not None:
            unseen = min(unseen, (options["unseen_factor"] - 1) * rates.unseen.predicted)
    return {
        "unseen_cases": unseen,
        "hidden_selection": max(_rise(result, rates, deciding_strength(result)), 0.0),
        "policy_beyond_features": 0.0 if options["out_of_sample"] else max(rates.optimism or 0.0, 0.0),
    }


def deciding_strength(result: FailureRateFields) -> float:
    """The hidden selection that a pass must survive: any, if the statement that cut the interval was withdrawn."""
    stated = result.options["max_hidden_selection"]
    return 1.0 if stated is None and result.selection_cap not in (None, 1) else stressed_selection(stated)


def fall(result: FailureRateFields, rates: Rates) -> float:
    """How far the upper end moves down, if `max_hidden_selection` was lowered after a fit that it would have cut.

    The sensitivity curve tells that only for the whole table. Shared out by `exposure`, it passed segments that a new
    fit did not.
    """
    stated, cap = result.options["max_hidden_selection"], result.selection_cap
    if (
        stated is None
        or cap is None
        or stated >= cap
        or rates.interval not in (result.interval, result.per_accepted.interval)
    ):
        return 0.0
    return min(_rise(result, rates, stated), 0.0)


def at_strength(result: FailureRateFields, strength: float) -> SensitivityPoint:
    """The sensitivity curve, which must have two points, read between them."""
    points = result.sensitivity
    upper = min(max(bisect.bisect([point.hidden_selection for point in points], strength), 1), len(points) - 1)
    before, after = points[upper - 1], points[upper]
    along = (strength - before.hidden_selection) / (after.hidden_selection - before.hidden_selection)
    ends = zip((before.estimate, *before.interval), (after.estimate, *after.interval), strict=True)
    estimate, low, high = (first + along * (second - first) for first, second in ends)
    return SensitivityPoint(hidden_selection=strength, estimate=estimate, interval=(low, high))


def _rise(result: FailureRateFields, rates: Rates, strength: float) -> float:
    """How far the upper end of `rates` moves if hidden selection is known to have this strength.

    The sensitivity curve gives that for the whole table. A part takes its share by `exposure` of the estimate's move
    and of the change in the margin, and keeps the margin that is its own.
    """
    if len(result.sensitivity) < 2 or not result.exposure or not rates.exposure or rates.exposure < 0:
        return 0.0
    assert result.interval
    assert rates.interval
    assert result.estimate is not None
    assert rates.estimate is not None
    point, share = at_strength(result, strength), rates.exposure / result.exposure
    margin = rates.interval[1] - rates.estimate
    own = math.sqrt(max(margin**2 - (share * (result.interval[1] - result.estimate)) ** 2, 0))
    then = math.hypot(own, share * (point.interval[1] - point.estimate))
    return share * (point.estimate - result.estimate) + then - margin


def _ranges(result: FailureRateFields, rates: Rates) -> dict[Basis, Range]:
    """The ranges that the log does not contradict, from the fewest assumptions to the most."""
    assert rates.interval is not None
    assert rates.worst_case is not None
    low = max(rates.interval[0] + fall(result, rates), rates.worst_case[0])  # It falls no further than the upper end.
    candidates = (
        rates.worst_case,
        None if "probabilities_contradicted" in result.warnings else rates.weighted_bounds,
        None if "nonrandom_assignment" in result.warnings else rates.lenient_bounds,
        (low, predicted_high(result, rates) + allowances(result, rates)["unseen_cases"]),
    )
    return {basis: ends for basis, ends in zip(get_args(Basis), candidates, strict=True) if ends}


def _allowed(result: FailureRateFields, bases: Iterable[Basis]) -> list[Basis]:
    return [basis for basis in bases if _assumes(basis) <= _assumes(result.options["require"])]


def _assumes(basis: Basis | None) -> int:
    return get_args(Basis).index(basis)


def _doubted(doubts: Iterable[Doubt]) -> Standing:
    return Standing("inconclusive", doubts=tuple(dict.fromkeys(doubts)))


def _lacks_segments(result: FailureRateFields) -> bool:
    return result.options["segments"] == "gate" and result.group_count > len(result.groups)
