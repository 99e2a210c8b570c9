"""Filling in the verdict of a result, its reason, and how firmly it stands."""

import bisect
import dataclasses
import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from selbias_checks.failure_rate.fields import Doubt, FailureRateFields, Rates
from selbias_checks.failure_rate.verdict.advice import Fields, passing_statements, settling_holdout, with_options
from selbias_checks.failure_rate.verdict.compare import (
    Standing,
    Target,
    allowances,
    compare,
    deciding_strength,
    fall,
    judge,
    lowest_limit,
    predicted_high,
    targets,
)
from selbias_checks.failure_rate.verdict.doubts import BASES, DOUBTS, FLAWS, STATEMENTS
from selbias_checks.results import Verdict
from selbias_checks.wording import counted, listed, percent

MIN_OUTCOMES = 20
"""With fewer known outcomes the verdict is inconclusive."""

_RELATIONS = {"pass": "below", "fail": "not below", "inconclusive": "not shown to be below"}
_BY_LIMIT = ("confidence", "tipping_point", "break_even", "unseen_break_even", "holdout_cases", "passes_above")
_NAMED_SEGMENTS = 3  # More would not fit in a sentence.


def has_limit(options: Mapping[str, Any]) -> bool:
    return options["threshold"] is not None or options["max_difference"] is not None


def decide(result: Fields, verdict_options: Mapping[str, Any]) -> Fields:
    """Fill in every field that depends on a limit. It reads only stored fields.

    The table, the difference and the segments may each have a limit. Any fail fails, and a pass needs all to pass.
    """
    unset: dict[str, Any] = dict.fromkeys((*_BY_LIMIT, "basis", "doubt")) | {"doubts": (), "verdict": "inconclusive"}
    groups = tuple(dataclasses.replace(group, verdict=None) for group in result.groups)
    result = dataclasses.replace(with_options(result, verdict_options), groups=groups, **unset)
    if cause := obstacle(result):
        return dataclasses.replace(result, reason=cause)
    options, among = result.options, targets(result)
    threshold, most, gated = options["threshold"], options["max_difference"], options["segments"] == "gate"
    difference = compare(result, among[-1].rates, most) if most is not None else None
    if difference is None or difference.verdict == "pass":
        result = dataclasses.replace(result, passes_above=lowest_limit(result, among, "threshold"))
    if threshold is None and (most is None or gated):
        return dataclasses.replace(result, reason=f"{_figures(result)}; no threshold was given.")

    sentences = [_figures(result)]
    if threshold is not None:
        own = compare(result, result.gated, threshold)
        sentences[0] += _words(own, f"the threshold of {100 * threshold:.6g}%")
        result = _with_margins(result, own.verdict, threshold)
        if gated:
            result = _with_segment_verdicts(result, threshold)
            sentences.append(_segment_words(result))
    if difference is not None:
        limit = f"the limit of {100 * most:.6g} points"
        sentences.append(_difference_figures(result, among[-1].rates) + _words(difference, limit))
    standing = judge(result, among)
    result = dataclasses.replace(result, **vars(standing), unseen_break_even=_unseen_break_even(result, among))
    if standing.basis == "model" and result.warnings:
        sentences[-1] += f", with warnings ({', '.join(result.warnings)})"
    if standing.doubts:
        chance = settling_holdout(result)
        cases = math.ceil(chance * result.holdout_pool) if chance else None
        result = dataclasses.replace(result, doubt=standing.doubts[0], holdout_cases=cases or None)
        sentences.append("In the way of a pass: " + "; ".join(_clause(result, DOUBTS[d]) for d in standing.doubts))
    sentences += [text for text, _ in remedies(result)]
    return dataclasses.replace(result, reason=". ".join(sentences) + ".")


def remedies(result: FailureRateFields) -> list[tuple[str, dict[str, Any]]]:
    """How to mend each flaw that stops a pass, and what would settle the verdict; with the options that do it."""
    flaws: list[Doubt] = [code for code in result.doubts if code in FLAWS]
    if "score_backwards" in result.warnings:
        flaws.append("score_backwards")
    found: list[tuple[str, dict[str, Any]]] = [
        (text, {}) for text in dict.fromkeys(_clause(result, FLAWS[code].remedy) for code in flaws)
    ]
    if not result.doubts:
        return found
    if stated := passing_statements(result):
        claims = listed(f"{STATEMENTS[name].format(value)} ({name}={value})" for name, value in stated.items())
        found.append((f"It would pass if you can state that {claims}", stated))
    if chance := settling_holdout(result):
        if result.options["max_difference"] is None:
            drawn = (
                f"{math.ceil(chance * result.holdout_pool):,} of the {result.holdout_pool:,} rejected cases that the"
            )
        else:
            drawn = f"{percent(chance)} of the rejected cases that either"
        found.append((f"A holdout would likely settle it: accept at random {drawn} policy accepts", {}))
    return found


def obstacle(result: FailureRateFields) -> str | None:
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


def _with_segment_verdicts(result: Fields, threshold: float) -> Fields:
    """A segment in which the policy accepts nobody has no failures."""
    groups = []
    for group in result.groups:
        rates = group.rates(result.options["per"])
        verdict = "pass" if rates.estimate is None else compare(result, rates, threshold).verdict
        groups.append(dataclasses.replace(group, verdict=verdict))
    return dataclasses.replace(result, groups=tuple(groups))


def _words(finding: Standing, limit: str) -> str:
    """The end of a sentence that starts with the figure."""
    basis = f"; this rests on {BASES[finding.basis]}" if finding.basis else ""
    return f", {_RELATIONS[finding.verdict]} {limit}{basis}"


def _clause(result: FailureRateFields, template: str) -> str:
    factor = result.options["unseen_factor"]
    return template.format(
        strength=deciding_strength(result),
        unseen="all fail" if factor is None else f"fail {factor:g} times as often as predicted, as was stated",
        required=BASES[result.options["require"]],
        date=result.vintages and result.vintages.column,
        score=result.options["risk_score"],
        reversed=not result.options["higher_is_safer"],
    )


def _segment_words(result: FailureRateFields) -> str:
    verdict = "fail" if any(group.verdict == "fail" for group in result.groups) else "inconclusive"
    names = [group.name for group in result.groups if group.verdict == verdict]
    if not (count := len(names) or result.group_count - len(result.groups)):
        return "Every segment is below the threshold"
    shown = listed(names, _NAMED_SEGMENTS, "; ") or "those that were not stored"
    state = f"{counted(count, 'is', 'are')} {_RELATIONS[verdict]} the threshold"
    return f"Of {result.group_count:,} segments, {state} ({shown})"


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
    if fall(result, rates):
        claim = STATEMENTS["max_hidden_selection"].format(options["max_hidden_selection"])
        spread += f"; up to {100 * predicted_high(result, rates):.3g}% if {claim}"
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
    imputed, allowed_for = result.estimate - observed, allowances(result, result)
    for_a_pass = threshold - allowed_for["unseen_cases"] - allowed_for["policy_beyond_features"]
    return dataclasses.replace(
        result,
        break_even=(threshold - observed) / imputed if observed < threshold <= most and imputed > 0 else None,
        confidence=_probability_below(result, for_a_pass - allowed_for["hidden_selection"] - fall(result, result)),
        tipping_point=_tipping_point(result, verdict, for_a_pass if verdict == "pass" else threshold),
    )


def _unseen_break_even(result: FailureRateFields, among: Sequence[Target]) -> float | None:
    """The least over the targets. None if the unseen kinds stop no target, or if one is stopped without them."""
    factors = []
    for option, rates, _ in among:
        if (limit := result.options[option]) is not None and rates.interval is not None:
            allowed_for = allowances(result, rates) | {"unseen_cases": 0.0}
            high, unseen = predicted_high(result, rates), rates.unseen
            room = limit - high - sum(allowed_for.values())
            if room <= 0 and compare(result, rates, limit).verdict != "pass":
                return None
            if unseen and unseen.predicted > 0 and 0 < room <= min(unseen.high_at_worst - high, unseen.share):
                factors.append(1 + room / unseen.predicted)
    return min(factors, default=None)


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
