"""From a fitted result and a threshold to a verdict."""

import dataclasses
from collections.abc import Mapping
from typing import Any, get_args

import numpy as np

from selbias_checks.labels.result import Basis, FailureRateResult, Range
from selbias_checks.results import Verdict

MIN_OUTCOMES = 20
"""With fewer known outcomes the verdict is inconclusive."""

_RESTS_ON: dict[Basis, str] = {
    "data": "the data alone",
    "random_assignment": "random assignment of cases to decision makers",
    "model": "the model",
}


def decide(result: FailureRateResult, verdict_options: Mapping[str, Any]) -> FailureRateResult:
    """Fill in every field that depends on the threshold. It reads only stored fields."""
    result = dataclasses.replace(
        result, options={**result.options, **verdict_options}, confidence=None, tipping_point=None
    )
    threshold = result.options["threshold"]
    if obstacle := _obstacle(result):
        return dataclasses.replace(result, verdict="inconclusive", basis=None, reason=obstacle)
    verdict, basis, finding = _compare(result, threshold)
    if basis == "model" and result.warnings:
        finding += f", with warnings ({', '.join(result.warnings)})"
    result = dataclasses.replace(result, verdict=verdict, basis=basis, reason=f"{_figures(result)}{finding}.")
    if threshold is None:
        return result
    per_case = threshold * (result.acceptance_rate if result.options["per"] == "accepted" else 1)
    return dataclasses.replace(
        result, confidence=_probability_below(result, per_case), tipping_point=_tipping_point(result, per_case)
    )


def _obstacle(result: FailureRateResult) -> str | None:
    """Why no threshold could be judged, if so."""
    counts = result.counts
    outcomes = counts.accepted - counts.pending
    if not counts.accepted + counts.rejected:
        return "The table has no cases."
    if outcomes < MIN_OUTCOMES:
        return f"Only {outcomes} accepted cases have an outcome, and a verdict needs {MIN_OUTCOMES}."
    if not counts.policy_accepted:
        return "The policy accepts no case, so there is nothing to judge."
    if result.estimate is None:
        return "No sampled case has an outcome; raise max_rows."
    if "not_converged" in result.warnings:
        return "The fit did not converge, so its estimate cannot be trusted."
    return None


def _compare(result: FailureRateResult, threshold: float | None) -> tuple[Verdict, Basis | None, str]:
    if threshold is None:
        return "inconclusive", None, "; no threshold was given"
    rates, limit = result.gated, f"the threshold of {100 * threshold:.6g}%"
    at_random = "nonrandom_assignment" not in result.warnings
    candidates = rates.worst_case, rates.lenient_bounds if at_random else None, rates.interval
    ranges: dict[Basis, Range] = {name: ends for name, ends in zip(get_args(Basis), candidates, strict=True) if ends}
    below = [basis for basis, (_, high) in ranges.items() if high < threshold]
    above = [basis for basis, (low, _) in ranges.items() if low >= threshold]
    if "data" in above:
        return "fail", "data", f", not below {limit}; this rests on {_RESTS_ON['data']}"
    if "data" in below:
        return "pass", "data", f", below {limit}; this rests on {_RESTS_ON['data']}"
    if "model_conflict" in result.warnings or (below and above):
        return (
            "inconclusive",
            None,
            f", but the model and the lenient bounds disagree, and the worst case spans {limit}",
        )
    if "model" in above:
        return "fail", above[0], f", not below {limit}; this rests on {_RESTS_ON[above[0]]}"
    if "model" not in below:
        return "inconclusive", None, f", which may lie on either side of {limit}"
    basis, required = below[0], result.options["require"]
    if get_args(Basis).index(basis) > get_args(Basis).index(required):
        return (
            "inconclusive",
            None,
            f", below {limit}, but that cannot be shown from {_RESTS_ON[required]}, as required",
        )
    if basis == "model" and "no_failures" in result.warnings:
        return "inconclusive", None, f", below {limit}, but only by a model that has seen no failure"
    if basis == "model" and "separation" in result.warnings:
        return "inconclusive", None, f", below {limit}, but only by a model whose features give the outcome away"
    return "pass", basis, f", below {limit}; this rests on {_RESTS_ON[basis]}"


def _figures(result: FailureRateResult) -> str:
    rates = result.gated
    assert rates.estimate is not None
    assert rates.interval is not None
    estimate, low, high = (f"{100 * rate:.3g}%" for rate in (rates.estimate, *rates.interval))
    whole = "the cases it accepts" if result.options["per"] == "accepted" else "all cases"
    spread = f"{100 * result.options['level']:.6g}% interval {low} to {high}"
    return (
        f"The policy fails on {estimate} of {whole} ({spread if result.counts.policy_unlabelled else 'all observed'})"
    )


def _probability_below(result: FailureRateResult, threshold: float) -> float:
    quantiles = result.quantiles
    below = int(np.searchsorted(quantiles, threshold))
    if below in (0, len(quantiles)):
        return float(below > 0)
    within = (threshold - quantiles[below - 1]) / (quantiles[below] - quantiles[below - 1])
    return (below - 1 + within) / (len(quantiles) - 1)


def _tipping_point(result: FailureRateResult, threshold: float) -> float | None:
    """Where the end of the interval that decided the verdict crosses the threshold, nearest to the fitted strength."""
    if not result.sensitivity:
        return None
    strengths = np.array([point.hidden_selection for point in result.sensitivity])
    deciding = {"fail": 0, "pass": 1, "inconclusive": 2}[result.verdict]
    excess = np.array([(*point.interval, point.estimate)[deciding] for point in result.sensitivity]) - threshold
    before = np.flatnonzero(np.diff(excess >= 0))
    crossings = strengths[before] - excess[before] * np.diff(strengths)[before] / np.diff(excess)[before]
    return float(crossings[np.abs(crossings - result.hidden_selection).argmin()]) if len(crossings) else None
