"""What a report says of a failure-rate result."""

import math
from collections.abc import Iterator

from selbias_checks.failure_rate.options import as_tuple, stressed_selection
from selbias_checks.failure_rate.result import FailureRateResult
from selbias_checks.failure_rate.verdict.decide import compare, has_limit, remedy
from selbias_checks.failure_rate.verdict.doubts import NO_PASS, WARNINGS
from selbias_checks.report import failure_tables
from selbias_checks.report.outline import (
    Fact,
    Outline,
    Step,
    percent_range,
    probability,
    rows_fact,
    verdict_word,
)
from selbias_checks.wording import percent

_BASES = {
    "data": "The verdict rests on the data alone: it holds whatever the unknown outcomes are.",
    "known_probabilities": "The verdict rests on the stated probabilities of acceptance, and on no model.",
    "random_assignment": "The verdict rests on cases having been assigned to decision makers at random.",
    "model": "The verdict rests on the model.",
}
_ONLY_MORE_OUTCOMES = ("spans_limit", "model_conflict", "require")
_HOLDOUT_SETTLES = (
    *_ONLY_MORE_OUTCOMES,
    *("backward_selection", "rankings_differ", "weak_identification", "unseen_cases", "hidden_selection"),
)


def describe(result: FailureRateResult) -> Outline:
    return Outline(
        title="Failure rate under selective labels",
        verdict=verdict_word(result),
        headline=result.reason,
        figures=_figures(result),
        facts=list(_facts(result)),
        listings=failure_tables.listings(result),
        warnings=[_warning(result, code) for code in result.warnings],
        notes=result.notes,
        assumptions=list(_assumptions(result)),
        steps=list(_steps(result)),
    )


def denominator(result: FailureRateResult) -> str:
    cases = "accepted cases" if result.options["per"] == "accepted" else "all cases"
    return f"{cases} by {weight}" if (weight := result.options["weight"]) else cases


def has_lenient_bounds(result: FailureRateResult) -> bool:
    """With one decision maker they only repeat the worst case."""
    return result.decision_maker_count > 1


def _warning(result: FailureRateResult, code: str) -> str:
    if code == "weak_identification" and not has_lenient_bounds(result):
        return "Nothing in the log reveals hidden selection, so the interval allows for any plausible strength of it."
    return WARNINGS.get(code, code)


def _figures(result: FailureRateResult) -> list[str]:
    rates, parts = result.gated, []
    if rates.estimate is not None and rates.interval is not None:
        parts += [f"estimate {percent(rates.estimate)}", f"interval {percent_range(rates.interval)}"]
    if result.confidence is not None and result.doubt not in NO_PASS:
        parts.append(f"confidence {percent(result.confidence)}")
    return parts


def _facts(result: FailureRateResult) -> Iterator[Fact]:
    rates, options = result.gated, result.options
    if rates.estimate is not None:
        yield Fact("Failure rate", percent(rates.estimate), f"of {denominator(result)}, under the policy")
    label, other = ("Per case", result) if options["per"] == "accepted" else ("Per accepted case", result.per_accepted)
    if other.estimate is not None and other.interval is not None:
        yield Fact(label, percent(other.estimate), f"interval {percent_range(other.interval)}")
    if options["threshold"] is not None:
        below = ""
        # A probability that takes a flawed log at its word would mislead.
        if result.confidence is not None and result.doubt not in NO_PASS:
            below = f"probability of being below it, with the allowances for a pass: {percent(result.confidence)}"
        yield Fact("Threshold", f"{options['threshold'] * 100:g}%", below)
    yield from _ranges(result)
    yield from _margins(result)
    for label, share, remark in (
        ("Naive figure", rates.naive, "from the labelled rows alone"),
        (
            "Contraction",
            rates.contraction if has_lenient_bounds(result) else None,
            "from the most lenient decision maker alone",
        ),
        ("Policy accepts", result.acceptance_rate, "of all cases"),
        ("Imputed", result.imputed_share, "of the estimate; the rest was observed"),
    ):
        if share is not None:
            yield Fact(label, percent(share), remark)
    yield from _diagnostics(result)
    yield rows_fact(result.rows)
    if (fit := result.fit) is not None:
        sampler = ""
        if fit.r_hat is not None and fit.effective_sample_size is not None:
            draws = f"{fit.effective_sample_size:,.0f} effective draws"
            sampler = f"R-hat {fit.r_hat:.3f}, {draws}, {fit.divergences} divergences"
        yield Fact("Engine", f"{fit.engine} ({fit.runtime})" if fit.runtime else fit.engine, sampler)


def _ranges(result: FailureRateResult) -> Iterator[Fact]:
    rates = result.gated
    if rates.interval is not None:
        basis = "the model" if rates.weighted_bounds is None else "the known probabilities"
        yield Fact(f"{percent(result.options['level'])} interval", percent_range(rates.interval), f"rests on {basis}")
    if rates.weighted_bounds is not None and rates.weighted_bounds != rates.interval:
        remark = "the same, whatever the pending outcomes are"
        yield Fact("Weighted bounds", percent_range(rates.weighted_bounds), remark)
    if rates.lenient_bounds is not None and has_lenient_bounds(result):
        yield Fact("Lenient bounds", percent_range(rates.lenient_bounds), "rest on random assignment of cases")
    if rates.worst_case is not None:
        yield Fact("Worst case", percent_range(rates.worst_case), "rests on the data alone")


def _diagnostics(result: FailureRateResult) -> Iterator[Fact]:
    if result.hidden_selection is not None and result.hidden_selection_interval is not None:
        remark = "a correlation, with the interval {:.2f} to {:.2f}".format(*result.hidden_selection_interval)
        if result.tipping_point is not None:
            change = "the estimate meets the threshold" if result.doubt else "the verdict would be lost"
            remark += f"; {change} at {result.tipping_point:.2f}"
        yield Fact("Hidden selection", f"{result.hidden_selection:.2f}", remark)
    if result.balance_p_value is not None:
        same = "different kinds of case" if "nonrandom_assignment" in result.warnings else "the same mix of cases"
        yield Fact("Balance test, p", probability(result.balance_p_value), f"decision makers seem to have seen {same}")
    if (trial := result.self_check) is not None:
        yield Fact(
            "Self-check error",
            f"{100 * (trial.predicted - trial.observed):+.1f} points",
            f"with their outcomes hidden, {percent(trial.predicted)} ({percent_range(trial.interval)}) of the "
            f"{trial.cases:,} most marginal acceptances were predicted to fail; {percent(trial.observed)} did",
        )


def _margins(result: FailureRateResult) -> Iterator[Fact]:
    """How wrong the predictions may be before the figure crosses the threshold."""
    rates, threshold = result.gated, result.options["threshold"]
    if rates.unseen is not None:
        remark = (
            f"of {denominator(result)}; if all of them fail, the interval reaches {percent(rates.unseen.high_at_worst)}"
        )
        yield Fact("Unseen kinds of case", percent(rates.unseen.share), remark)
    if rates.optimism is not None and rates.optimism > 0:
        remark = "the rate is this much higher if the policy has only memorised these outcomes"
        yield Fact("Power beyond the features", f"{100 * rates.optimism:.3g} points", remark)
    if threshold is None or rates.worst_case is None:
        return
    if (times := result.unseen_break_even) is not None:
        remark = f"the interval is below the threshold unless the unseen cases fail {_times(times)}"
        yield Fact("Break-even, unseen", f"{times:.3g} times", remark)
    if (times := result.break_even) is not None:
        side = "below" if times > 1 else "above"
        remark = f"the estimate is {side} the threshold unless the cases with no outcome fail {_times(times)}"
        yield Fact("Break-even", f"{times:.3g} times", remark)
    elif result.confidence is not None and not rates.worst_case[0] < threshold <= rates.worst_case[1]:
        yield Fact("Break-even", "none", "this holds however many times as often as predicted the unseen cases fail")


def _times(factor: float) -> str:
    return f"{factor:.3g} times as often as predicted"


def _assumptions(result: FailureRateResult) -> Iterator[str]:
    if result.basis:
        yield _BASES[result.basis]
    yield from _assumed_of_decisions(result)
    yield from _assumed_of_outcomes(result)
    if result.options["out_of_sample"]:
        yield "The policy was made without the outcomes of these cases, as was stated."
    else:
        yield "No feature was made from the outcomes of these cases."
    yield "The policy changes neither who applies nor how a case turns out."


def _assumed_of_decisions(result: FailureRateResult) -> Iterator[str]:
    options = result.options
    if has_lenient_bounds(result):
        within = f" within each {' and '.join(options['strata'])}" if options["strata"] else ""
        yield f"Cases went to decision makers by lot{within}."
    if column := options["accept_probability"]:
        yield (
            f"Each case was accepted by lot, with the probability in {column}. "
            "Cases that had no chance are counted as all succeeding, then as all failing."
        )
    elif result.counts.rejected:
        shape = "It is bell-shaped: if it is really rare or skewed, the interval can be narrow and wrong."
        if result.fit is not None and result.fit.models and options["model"] == "flexible":
            shape = "It may be bell-shaped, skewed or rare, and the features may have curved effects."
        yield f"The model has one hidden factor behind both decisions and outcomes. {shape}"
        if result.exposure is not None:  # A result that was stored without it had neither allowance.
            stated = ", as was stated" if options["max_hidden_selection"] is not None else ""
            strength = stressed_selection(options["max_hidden_selection"])
            yield f"Hidden selection is at most {strength:g}{stated}, unless the log allows more."
            if has_lenient_bounds(result):
                yield f"Decision makers share one ranking, but for a spread in skill of {options['skill_spread']:g}."
    if (factor := options["unseen_factor"]) is not None:
        yield f"Kinds of case that nobody accepted fail at most {factor:g} times as often as predicted, as was stated."
    if result.counts.withdrawn:
        yield "Applications that were withdrawn before a decision would be withdrawn under the policy too."


def _assumed_of_outcomes(result: FailureRateResult) -> Iterator[str]:
    options, horizon = result.options, result.options["horizon"]
    if options["outcome_age"] is not None:
        shown = horizon if isinstance(horizon, str) else f"{horizon:g}"
        yield f"An outcome is final once {options['outcome_age']} meets the horizon ({shown})."
        if labels := as_tuple(options["pending_value"]):
            yield f"A case that is still {' or '.join(map(str, labels))} by then has succeeded."
    else:
        yield f"Every recorded outcome is final{', as was stated' if horizon == 0 else ''}."
    if result.counts.pending:
        yield "In the interval, accepted cases with no outcome turn out like the finished ones that they resemble."
    if options["applicant"] is None:
        yield "No applicant has several cases."


def _steps(result: FailureRateResult) -> Iterator[Step]:
    options = result.options
    if not has_limit(options):
        yield Step("Set a threshold to get a verdict.")
        return
    if result.verdict == "pass":
        if result.basis == "model":
            yield Step("To demand a pass that does not rest on the model:", {"require": _stricter_basis(result)})
        return
    if stricter := _passing_policy(result):
        yield Step("The policy would be below the threshold if it accepted fewer:", stricter)
    elif result.verdict == "fail":
        yield Step("Make the policy stricter, or improve how it ranks cases.")
    if result.doubt is None:
        return
    if result.doubt not in _ONLY_MORE_OUTCOMES or result.holdout_cases is None:
        yield Step(f"{remedy(result, result.doubt)}.")
    if result.doubt in _HOLDOUT_SETTLES and result.holdout_cases is not None:
        yield Step(
            f"A random holdout would settle it: accept about {result.holdout_cases:,} of the "
            f"{result.counts.policy_unlabelled:,.0f} cases that the policy accepts and that have no outcome, "
            "and give each case's chance as accept_probability."
        )


def _stricter_basis(result: FailureRateResult) -> str:
    if has_lenient_bounds(result):
        return "random_assignment"
    return "known_probabilities" if result.options["accept_probability"] else "data"


def _passing_policy(result: FailureRateResult) -> dict[str, float]:
    """The option that gives the most lenient policy on the curve that is stricter than this one and would pass."""
    options = result.options
    judged = result.verdict == "fail" or result.doubt is not None
    if not judged or options["segments"] == "gate" or options["max_difference"] is not None:
        return {}
    for point in reversed(result.curve):
        rate = math.floor(point.acceptance_rate * 100 + 1e-9) / 100
        stricter = rate > 0 and point.acceptance_rate < (result.acceptance_rate or 0) - 1e-9
        if stricter and compare(result, point.rates(options["per"]), options["threshold"]).verdict == "pass":
            if options["cutoff"] is None:
                return {"acceptance_rate": rate}
            if point.cutoff is not None:
                return {"cutoff": point.cutoff}
    return {}
