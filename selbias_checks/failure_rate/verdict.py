"""From a fitted result and its limits to a verdict. Results import this, so it loads no numerical library."""

import bisect
import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import Any, TypeVar, get_args

from selbias_checks.failure_rate.fields import Basis, FailureRateFields, GroupRate, Range, Rates
from selbias_checks.results import Verdict

MIN_OUTCOMES = 20
"""With fewer known outcomes the verdict is inconclusive."""
HOLDOUT_POWER = 0.8
"""The chance that the advised holdout settles the verdict, if the estimate is right."""
MIN_HOLDOUT = 30

_RESTS_ON: dict[Basis, str] = {
    "data": "the data alone",
    "known_probabilities": "the known probabilities of acceptance",
    "random_assignment": "random assignment of cases to decision makers",
    "model": "the model",
}
NO_PASS_BY_MODEL = {
    "no_failures": "a model that has seen no failure",
    "separation": "a model whose features give the outcome away",
    "rankings_differ": "a model in which decision makers share one ranking, and these do not",
    "early_failures": "taking recent cases to be like older ones, and they are worse",
    "probabilities_contradicted": "probabilities of acceptance that the decisions contradict",
}

Fields = TypeVar("Fields", bound=FailureRateFields)


@dataclass(frozen=True)
class _Finding:
    verdict: Verdict
    basis: Basis | None
    words: str
    """The end of a sentence that starts with the figure."""


def has_limit(options: Mapping[str, Any]) -> bool:
    return options["threshold"] is not None or options.get("max_difference") is not None


def decide(result: Fields, verdict_options: Mapping[str, Any]) -> Fields:
    """Fill in every field that depends on a limit. It reads only stored fields.

    The table, the difference and the segments may each have a limit. Any fail fails, and a pass needs all to pass.
    """
    unset: dict[str, Any] = dict.fromkeys(
        ("confidence", "tipping_point", "break_even", "unseen_break_even", "holdout_cases")
    )
    groups = tuple(dataclasses.replace(group, verdict=None) for group in result.groups)
    result = dataclasses.replace(result, options={**result.options, **verdict_options}, groups=groups, **unset)
    if obstacle := _obstacle(result):
        return dataclasses.replace(result, verdict="inconclusive", basis=None, reason=obstacle)
    options, threshold = result.options, result.options["threshold"]
    if threshold is None and (not has_limit(options) or options.get("segments") == "gate"):
        reason = f"{_figures(result)}; no threshold was given."
        return dataclasses.replace(result, verdict="inconclusive", basis=None, reason=reason)

    findings, sentences = [], [_figures(result)]
    if threshold is not None:
        findings.append(_compare(result, result.gated, threshold, f"the threshold of {100 * threshold:.6g}%"))
        sentences[0] += findings[0].words
        result = _with_margins(result, findings[0].verdict, threshold)
        if options.get("segments") == "gate":
            groups, finding = _compare_segments(result, threshold)
            result = dataclasses.replace(result, groups=groups)
            findings.append(finding)
            sentences.append(finding.words)
    if (most := options.get("max_difference")) is not None and result.difference is not None:
        rates = result.difference.rates(options["per"])
        findings.append(_compare(result, rates, most, f"the limit of {100 * most:.6g} points"))
        sentences.append(_difference_figures(result, rates) + findings[-1].words)
    overall = _overall(findings)
    if overall.basis == "model" and result.warnings:
        sentences[-1] += f", with warnings ({', '.join(result.warnings)})"
    return dataclasses.replace(result, verdict=overall.verdict, basis=overall.basis, reason=". ".join(sentences) + ".")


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
        return "The fit did not converge, so its estimate cannot be trusted."
    return None


def _overall(findings: list[_Finding]) -> _Finding:
    """The surest fail, or else a doubt, or else the pass that assumes the most."""
    if fails := [finding for finding in findings if finding.verdict == "fail"]:
        return min(fails, key=lambda finding: _assumes(finding.basis))
    doubts = [finding for finding in findings if finding.verdict == "inconclusive"]
    return doubts[0] if doubts else max(findings, key=lambda finding: _assumes(finding.basis))


def _assumes(basis: Basis | None) -> int:
    return get_args(Basis).index(basis)


def _ranges(result: FailureRateFields, rates: Rates) -> dict[Basis, Range]:
    """The ranges that the log does not contradict, from the fewest assumptions to the most."""
    interval = rates.interval
    if interval is not None and rates.unseen is not None:
        interval = interval[0], rates.unseen.high(result.options.get("unseen_factor"))
    candidates = (
        rates.worst_case,
        None if "probabilities_contradicted" in result.warnings else rates.weighted_bounds,
        None if "nonrandom_assignment" in result.warnings else rates.lenient_bounds,
        interval,
    )
    return {basis: ends for basis, ends in zip(get_args(Basis), candidates, strict=True) if ends}


def _compare(result: FailureRateFields, rates: Rates, limit: float, named: str) -> _Finding:
    def doubt(words: str) -> _Finding:
        return _Finding("inconclusive", None, words)

    if rates.interval is None:
        return doubt(f", so it cannot be compared with {named}")
    ranges = _ranges(result, rates)
    below = [basis for basis, (_, high) in ranges.items() if high < limit]
    above = [basis for basis, (low, _) in ranges.items() if low >= limit]
    settled = "data" in below + above
    if not settled and ("model_conflict" in result.warnings or (below and above)):
        return doubt(f", but the model and the lenient bounds disagree, and the worst case spans {named}")
    if "model" in above or "data" in above:
        return _Finding("fail", above[0], f", not below {named}; this rests on {_RESTS_ON[above[0]]}")
    if not settled and (rates.interval[1] if rates.unseen is None else rates.unseen.high_as_predicted) >= limit:
        return doubt(f", which may lie on either side of {named}")
    if not below:
        times = _unseen_break_even(rates, limit)
        often = "never fail" if times is None else f"fail less than {times:.3g} times as often as predicted"
        return doubt(f", below {named} only if the kinds of case that nobody accepted {often}")
    basis, required = below[0], result.options["require"]
    if _assumes(basis) > _assumes(required):
        return doubt(f", below {named}, but that cannot be shown from {_RESTS_ON[required]}, as required")
    if basis == "model":
        if flaw := next((NO_PASS_BY_MODEL[code] for code in result.warnings if code in NO_PASS_BY_MODEL), None):
            return doubt(f", below {named}, but only by {flaw}")
        if "extrapolation" in result.warnings and result.unseen is None:  # Stored before unseen cases were counted.
            return doubt(f", below {named}, but only by extrapolation")
    return _Finding("pass", basis, f", below {named}; this rests on {_RESTS_ON[basis]}")


def _compare_segments(result: FailureRateFields, threshold: float) -> tuple[tuple[GroupRate, ...], _Finding]:
    """A segment in which the policy accepts nobody has no failures."""
    findings = [
        _compare(result, rates, threshold, "") if rates.estimate is not None else _Finding("pass", "data", "")
        for rates in (group.rates(result.options["per"]) for group in result.groups)
    ]
    groups = tuple(dataclasses.replace(g, verdict=f.verdict) for g, f in zip(result.groups, findings, strict=True))
    unlisted = [_Finding("inconclusive", None, "")] * (result.group_count - len(groups))
    overall = _overall(findings + unlisted)
    if overall.verdict == "pass":
        return groups, dataclasses.replace(overall, words="Every segment is below the threshold")
    names = [group.name for group in groups if group.verdict == overall.verdict]
    state = "not below the threshold" if overall.verdict == "fail" else "not shown to be below the threshold"
    shown = "; ".join(names[:3]) + "; ..." * (len(names) > 3) if names else "those that were not stored"
    count = len(names) or len(unlisted)
    words = f"Of {result.group_count:,} segments, {count:,} {'is' if count == 1 else 'are'} {state} ({shown})"
    return groups, dataclasses.replace(overall, words=words)


def _figures(result: FailureRateFields) -> str:
    rates, options = result.gated, result.options
    assert rates.estimate is not None
    assert rates.interval is not None
    estimate, low, high = (f"{100 * rate:.3g}%" for rate in (rates.estimate, *rates.interval))
    whole = "the cases it accepts" if options["per"] == "accepted" else "all cases"
    whole += f", weighted by {options['weight']}" if options.get("weight") else ""
    spread = f"{100 * options['level']:.6g}% interval {low} to {high}"
    return (
        f"The policy fails on {estimate} of {whole} ({spread if result.counts.policy_unlabelled else 'all observed'})"
    )


def _difference_figures(result: FailureRateFields, rates: Rates) -> str:
    if rates.estimate is None or rates.interval is None:
        return f"The policy in {result.options['versus']} accepts no case"
    estimate, low, high = (f"{100 * rate:+.3g}" for rate in (rates.estimate, *rates.interval))
    return f"Its rate less that of {result.options['versus']} is {estimate} points ({low} to {high})"


def _with_margins(result: Fields, verdict: Verdict, threshold: float) -> Fields:
    """Add how firmly the table's own `verdict` stands."""
    per_case = threshold * (result.accepted_share if result.options["per"] == "accepted" else 1)
    unseen = result.unseen
    stress = 0 if unseen is None else unseen.high(result.options.get("unseen_factor")) - unseen.high_as_predicted
    assert result.worst_case is not None
    assert result.estimate is not None
    observed, most = result.worst_case
    imputed = result.estimate - observed
    return dataclasses.replace(
        result,
        confidence=_probability_below(result, per_case - stress),
        tipping_point=_tipping_point(result, verdict, per_case - stress * (verdict == "pass")),
        break_even=(per_case - observed) / imputed if observed < per_case <= most and imputed > 0 else None,
        unseen_break_even=_unseen_break_even(result, per_case),
        holdout_cases=_holdout(result, imputed / (most - observed), (per_case - observed) / (most - observed))
        if verdict == "inconclusive" and result.counts.rejected and most > observed
        else None,
    )


def _unseen_break_even(rates: Rates, limit: float) -> float | None:
    unseen = rates.unseen
    if unseen is None or unseen.predicted <= 0 or not unseen.high_as_predicted < limit <= unseen.high_at_worst:
        return None
    return 1 + (limit - unseen.high_as_predicted) / unseen.predicted


def _holdout(result: FailureRateFields, estimate: float, limit: float) -> int:
    """The sample that tells `estimate` from `limit`, both as failure rates of the cases that have no outcome."""
    at_limit, at_estimate = (math.sqrt(max(rate * (1 - rate), 0.01)) for rate in (limit, estimate))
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
