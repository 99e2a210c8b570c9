"""From a fitted result and its limits to a verdict. Results import this, so it loads no numerical library."""

import bisect
import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import Any, TypeVar, get_args

from selbias_checks.failure_rate.fields import Basis, Doubt, FailureRateFields, GroupRate, Range, Rates
from selbias_checks.failure_rate.options import stressed_selection
from selbias_checks.failure_rate.verdict.doubts import DOUBTS, NO_PASS
from selbias_checks.results import Verdict
from selbias_checks.wording import counted, listed

MIN_OUTCOMES = 20
"""With fewer known outcomes the verdict is inconclusive."""
HOLDOUT_POWER = 0.8
"""The chance that the advised holdout settles the verdict, if the estimate is right."""
MIN_HOLDOUT = 30
"""The normal approximation behind the advice does not hold for fewer."""

_RESTS_ON: dict[Basis, str] = {
    "data": "the data alone",
    "known_probabilities": "the known probabilities of acceptance",
    "random_assignment": "random assignment of cases to decision makers",
    "model": "the model",
}
_MIN_VARIANCE = 0.01  # Of one outcome, so that a rate near 0 does not promise a tiny holdout.
_NAMED_SEGMENTS = 3  # More would not fit in a sentence.

Fields = TypeVar("Fields", bound=FailureRateFields)


@dataclass(frozen=True)
class Standing:
    """How one rate stands to one limit. A pass or a fail has a `basis`, and anything else a `doubt`."""

    verdict: Verdict
    basis: Basis | None = None
    doubt: Doubt | None = None


def has_limit(options: Mapping[str, Any]) -> bool:
    return options["threshold"] is not None or options["max_difference"] is not None


def decide(result: Fields, verdict_options: Mapping[str, Any]) -> Fields:
    """Fill in every field that depends on a limit. It reads only stored fields.

    The table, the difference and the segments may each have a limit. Any fail fails, and a pass needs all to pass.
    """
    unset: dict[str, Any] = dict.fromkeys(
        ("confidence", "tipping_point", "break_even", "unseen_break_even", "holdout_cases", "basis", "doubt")
    )
    groups = tuple(dataclasses.replace(group, verdict=None) for group in result.groups)
    options = {**result.options, **verdict_options}
    result = dataclasses.replace(result, verdict="inconclusive", options=options, groups=groups, **unset)
    if obstacle := _obstacle(result):
        return dataclasses.replace(result, reason=obstacle)
    threshold, most, gated = options["threshold"], options["max_difference"], options["segments"] == "gate"
    if threshold is None and (most is None or gated):
        return dataclasses.replace(result, reason=f"{_figures(result)}; no threshold was given.")

    findings, sentences = [], [_figures(result)]
    if threshold is not None:
        findings.append(compare(result, result.gated, threshold))
        sentences[0] += _words(result, findings[0], f"the threshold of {100 * threshold:.6g}%")
        result = _with_margins(result, findings[0].verdict, threshold)
        if gated:
            result, finding = _compare_segments(result, threshold)
            findings.append(finding)
            sentences.append(_segment_words(result, finding.verdict))
    if most is not None and result.difference is not None:
        rates = result.difference.rates(options["per"])
        findings.append(compare(result, rates, most))
        limit = f"the limit of {100 * most:.6g} points"
        sentences.append(_difference_figures(result, rates) + _words(result, findings[-1], limit))
    overall = _overall(findings)
    if overall.basis == "model" and result.warnings:
        sentences[-1] += f", with warnings ({', '.join(result.warnings)})"
    if overall.doubt is not None:
        sentences.append(remedy(result, overall.doubt))
    elif "score_backwards" in result.warnings:
        sentences.append(remedy(result, "score_backwards"))
    return dataclasses.replace(result, **vars(overall), reason=". ".join(sentences) + ".")


def compare(result: FailureRateFields, rates: Rates, limit: float) -> Standing:
    """Judge `rates`, which are the whole table's, a segment's, a difference or a point of the curve."""
    if rates.interval is None:
        return _doubt("no_rate")
    ranges = _ranges(result, rates)
    below = [basis for basis, (_, high) in ranges.items() if high < limit]
    above = [basis for basis, (low, _) in ranges.items() if low >= limit]
    if "data" in above:
        return Standing("fail", "data")
    if "data" not in below and ("model_conflict" in result.warnings or (below and above)):
        return _doubt("model_conflict")
    if "model" in above:
        if above[0] == "model" and "pending_outcomes" in result.warnings:
            return _doubt("pending_outcomes")
        return Standing("fail", above[0])

    allowed = [basis for basis in below if _assumes(basis) <= _assumes(result.options["require"])]
    doubts = {basis: _doubt_of_pass(result, rates, limit, basis) for basis in below or ["model"]}
    if passing := [basis for basis in allowed if doubts[basis] is None]:
        return Standing("pass", passing[0])
    # The range that assumes least is the nearest to a pass.
    nearest = next(iter(doubts.values()))
    return _doubt(nearest or "require")


def remedy(result: FailureRateFields, doubt: Doubt) -> str:
    """The one thing that would settle an inconclusive verdict."""
    return DOUBTS[doubt].remedy.format(**_particulars(result))


def _doubt(doubt: Doubt) -> Standing:
    return Standing("inconclusive", doubt=doubt)


def _doubt_of_pass(result: FailureRateFields, rates: Rates, limit: float, basis: Basis) -> Doubt | None:
    """Why no pass may rest on this basis. A flaw that the log shows comes first: more outcomes would not mend it."""
    assert rates.interval is not None
    for code, barred in NO_PASS.items():
        if code in result.warnings and basis in barred:
            return code
    predicted_high = rates.interval[1] if rates.unseen is None else rates.unseen.high_as_predicted
    if basis != "data" and predicted_high >= limit:
        unidentified = {"weak_identification", "nonrandom_assignment"} & set(result.warnings)
        if unidentified and result.options["max_hidden_selection"] is None and _selection_matters(result, rates, limit):
            return "weak_identification"
        return "spans_limit"
    high = _ranges(result, rates)[basis][1]
    if basis == "model":
        # The second condition is met only by a result that was stored before unseen cases were counted.
        if high >= limit or ("extrapolation" in result.warnings and result.unseen is None):
            return "unseen_cases"
        high += _selection_allowance(result, rates)
        if high >= limit:
            return "hidden_selection"
    if high + _optimism(result, rates) >= limit:
        return "policy_beyond_features"
    return None


def _selection_matters(result: FailureRateFields, rates: Rates, limit: float) -> bool:
    """Whether the rate would be below the limit with no hidden selection, so that a stated one could settle it."""
    assert rates.interval is not None
    return _ranges(result, rates)["model"][1] + _rise(result, rates, 0.0) < limit


def _rise(result: FailureRateFields, rates: Rates, strength: float) -> float:
    """How far the upper end of `rates` moves if hidden selection has this strength.

    The sensitivity curve gives that for the whole table, and each part takes its share by `exposure`.
    """
    points = result.sensitivity
    if len(points) < 2 or result.interval is None or not _exposure(result):
        return 0.0
    upper = min(max(bisect.bisect([point.hidden_selection for point in points], strength), 1), len(points) - 1)
    before, after = points[upper - 1], points[upper]
    along = (strength - before.hidden_selection) / (after.hidden_selection - before.hidden_selection)
    high = before.interval[1] + along * (after.interval[1] - before.interval[1])
    return (high - result.interval[1]) * max(_exposure(rates), 0) / _exposure(result)


def _selection_allowance(result: FailureRateFields, rates: Rates) -> float:
    return max(_rise(result, rates, stressed_selection(result.options["max_hidden_selection"])), 0.0)


def _exposure(rates: Rates) -> float:
    """In a result that was stored without one, the imputed part of the estimate stands in."""
    if rates.exposure is not None:
        return rates.exposure
    assert rates.estimate is not None
    assert rates.worst_case is not None
    return rates.estimate - rates.worst_case[0]


def _optimism(result: FailureRateFields, rates: Rates) -> float:
    if result.options["out_of_sample"]:
        return 0.0
    if rates.optimism is None:  # A result that was stored without it cannot say how much of its rate is at stake.
        return float("policy_beyond_features" in result.warnings)
    return max(rates.optimism, 0.0)


def _obstacle(result: FailureRateFields) -> str | None:
    """Why no threshold could be judged, if so."""
    counts = result.counts
    outcomes = counts.accepted - counts.pending
    if not counts.accepted + counts.rejected:
        return "The table has no cases."
    if outcomes < MIN_OUTCOMES:
        return f"Only {outcomes} accepted cases have an outcome, and a verdict needs {MIN_OUTCOMES}."
    if not result.accepted_share:
        return "The policy accepts no case, so there is nothing to judge."
    if result.estimate is None:
        return "No sampled case has an outcome; raise max_rows."
    if "not_converged" in result.warnings:
        return "The fit did not converge, so its estimate cannot be trusted. Try the other engine."
    return None


def _overall(findings: list[Standing]) -> Standing:
    """The surest fail, or else a doubt, or else the pass that assumes the most."""
    if fails := [finding for finding in findings if finding.verdict == "fail"]:
        return min(fails, key=lambda finding: _assumes(finding.basis))
    if doubts := [finding for finding in findings if finding.verdict == "inconclusive"]:
        return doubts[0]
    return max(findings, key=lambda finding: _assumes(finding.basis))


def _assumes(basis: Basis | None) -> int:
    return get_args(Basis).index(basis)


def _ranges(result: FailureRateFields, rates: Rates) -> dict[Basis, Range]:
    """The ranges that the log does not contradict, from the fewest assumptions to the most."""
    interval = rates.interval
    if interval is not None and rates.unseen is not None:
        interval = interval[0], rates.unseen.high(result.options["unseen_factor"])
    candidates = (
        rates.worst_case,
        None if "probabilities_contradicted" in result.warnings else rates.weighted_bounds,
        None if "nonrandom_assignment" in result.warnings else rates.lenient_bounds,
        interval,
    )
    return {basis: ends for basis, ends in zip(get_args(Basis), candidates, strict=True) if ends}


def _compare_segments(result: Fields, threshold: float) -> tuple[Fields, Standing]:
    """A segment in which the policy accepts nobody has no failures."""
    groups: list[GroupRate] = []
    findings = []
    for group in result.groups:
        rates = group.rates(result.options["per"])
        findings.append(Standing("pass", "data") if rates.estimate is None else compare(result, rates, threshold))
        groups.append(dataclasses.replace(group, verdict=findings[-1].verdict))
    if result.group_count > len(groups):
        findings.append(_doubt("segments_not_stored"))
    return dataclasses.replace(result, groups=tuple(groups)), _overall(findings)


def _words(result: FailureRateFields, finding: Standing, limit: str) -> str:
    """The end of a sentence that starts with the figure."""
    if finding.doubt is not None:
        return ", " + DOUBTS[finding.doubt].cause.format(limit=limit, **_particulars(result))
    assert finding.basis is not None
    return (
        f", {'below' if finding.verdict == 'pass' else 'not below'} {limit}; this rests on {_RESTS_ON[finding.basis]}"
    )


def _particulars(result: FailureRateFields) -> dict[str, Any]:
    """What the sentences in `DOUBTS` refer to."""
    return {
        "strength": stressed_selection(result.options["max_hidden_selection"]),
        "required": _RESTS_ON[result.options["require"]],
        "date": result.vintages and result.vintages.column,
        "score": result.options["risk_score"],
        "reversed": not result.options["higher_is_safer"],
    }


def _segment_words(result: FailureRateFields, verdict: Verdict) -> str:
    if verdict == "pass":
        return "Every segment is below the threshold"
    names = [group.name for group in result.groups if group.verdict == verdict]
    count = len(names) or result.group_count - len(result.groups)
    state = "not below the threshold" if verdict == "fail" else "not shown to be below the threshold"
    shown = listed(names, _NAMED_SEGMENTS, "; ") or "those that were not stored"
    return f"Of {result.group_count:,} segments, {counted(count, 'is', 'are')} {state} ({shown})"


def _figures(result: FailureRateFields) -> str:
    rates, options = result.gated, result.options
    assert rates.estimate is not None
    assert rates.interval is not None
    estimate, low, high = (f"{100 * rate:.3g}%" for rate in (rates.estimate, *rates.interval))
    whole = "the cases it accepts" if options["per"] == "accepted" else "all cases"
    if options["weight"]:
        whole += f", weighted by {options['weight']}"
    spread = "all observed"
    if result.counts.policy_unlabelled:
        spread = f"{100 * options['level']:.6g}% interval {low} to {high}"
    return f"The policy fails on {estimate} of {whole} ({spread})"


def _difference_figures(result: FailureRateFields, rates: Rates) -> str:
    if rates.estimate is None or rates.interval is None:
        return f"The policy in {result.options['versus']} accepts no case"
    estimate, low, high = (f"{100 * rate:+.3g}" for rate in (rates.estimate, *rates.interval))
    return f"Its rate less that of {result.options['versus']} is {estimate} points ({low} to {high})"


def _with_margins(result: Fields, verdict: Verdict, threshold: float) -> Fields:
    """Add how firmly the table's own `verdict` stands."""
    assert result.worst_case is not None
    assert result.estimate is not None
    if result.options["per"] == "accepted":
        threshold *= result.accepted_share
    observed, most = result.worst_case
    imputed, unseen = result.estimate - observed, result.unseen
    optimism, selection = _optimism(result, result), _selection_allowance(result, result)
    unseen_allowance = 0.0
    margins: dict[str, Any] = {}
    if unseen is not None:
        unseen_allowance = unseen.high(result.options["unseen_factor"]) - unseen.high_as_predicted
        room = threshold - optimism - selection
        if unseen.predicted > 0 and unseen.high_as_predicted < room <= unseen.high_at_worst:
            margins["unseen_break_even"] = 1 + (room - unseen.high_as_predicted) / unseen.predicted
    if observed < threshold <= most and imputed > 0:
        margins["break_even"] = (threshold - observed) / imputed
    if verdict == "inconclusive" and result.counts.rejected and most > observed:
        unknown = most - observed
        margins["holdout_cases"] = _holdout(result, imputed / unknown, (threshold - observed) / unknown)
    for_a_pass = threshold - unseen_allowance - optimism
    return dataclasses.replace(
        result,
        confidence=_probability_below(result, for_a_pass - selection),
        tipping_point=_tipping_point(result, verdict, for_a_pass if verdict == "pass" else threshold),
        **margins,
    )


def _holdout(result: FailureRateFields, estimate: float, limit: float) -> int:
    """The sample that tells `estimate` from `limit`, both as failure rates of the cases that have no outcome."""
    at_limit, at_estimate = (math.sqrt(max(rate * (1 - rate), _MIN_VARIANCE)) for rate in (limit, estimate))
    z = NormalDist().inv_cdf
    spread = z((1 + result.options["level"]) / 2) * at_limit + z(HOLDOUT_POWER) * at_estimate
    available = math.ceil(result.counts.policy_unlabelled)
    cases = 1 / ((limit - estimate) ** 2 / (result.design_effect * spread**2) + 1 / available)
    return min(max(math.ceil(cases), MIN_HOLDOUT), available)


def _probability_below(result: FailureRateFields, threshold: float) -> float:
    quantiles = result.quantiles
    below = bisect.bisect_left(quantiles, threshold)
    if below in (0, len(quantiles)):
        return float(below > 0)
    within = (threshold - quantiles[below - 1]) / (quantiles[below] - quantiles[below - 1])
    return (below - 1 + within) / (len(quantiles) - 1)


def _tipping_point(result: FailureRateFields, verdict: Verdict, threshold: float) -> float | None:
    """Where the end of the interval that decided the verdict crosses the threshold, nearest to the fitted strength."""
    deciding = {"fail": 0, "pass": 1, "inconclusive": 2}[verdict]
    excess = [(p.hidden_selection, (*p.interval, p.estimate)[deciding] - threshold) for p in result.sensitivity]
    crossings = [
        low - before * (high - low) / (after - before)
        for (low, before), (high, after) in pairwise(excess)
        if (before >= 0) != (after >= 0)
    ]
    return min(crossings, key=lambda strength: abs(strength - (result.hidden_selection or 0)), default=None)
