"""What a report says of a failure-rate result."""

from collections.abc import Iterator

from selbias_checks.failure_rate.options import as_tuple
from selbias_checks.failure_rate.result import FailureRateResult
from selbias_checks.failure_rate.verdict.advice import passing_policy
from selbias_checks.failure_rate.verdict.compare import deciding_strength, seems_memorised
from selbias_checks.failure_rate.verdict.decide import has_limit, obstacle, remedies
from selbias_checks.failure_rate.verdict.doubts import BASES, FLAWS, STATEMENTS, WARNINGS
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


def describe(result: FailureRateResult) -> Outline:
    return Outline(
        title="How often would the policy fail?",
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
    if confidence := _confidence(result):
        parts.append(f"confidence {confidence}")
    return parts


def _confidence(result: FailureRateResult) -> str:
    """Blank for a flawed log, since a probability that took it at its word would mislead."""
    flawed = result.doubt in FLAWS or seems_memorised(result, result)
    return "" if result.confidence is None or flawed else percent(result.confidence)


def _facts(result: FailureRateResult) -> Iterator[Fact]:
    rates, options = result.gated, result.options
    if rates.estimate is not None:
        yield Fact("Failure rate", percent(rates.estimate), f"of {denominator(result)}, under the policy")
    label, other = ("Per case", result) if options["per"] == "accepted" else ("Per accepted case", result.per_accepted)
    if other.estimate is not None and other.interval is not None:
        yield Fact(label, percent(other.estimate), f"interval {percent_range(other.interval)}")
    if options["threshold"] is not None:
        confidence = _confidence(result)
        below = confidence and f"probability of being below it, with the allowances for a pass: {confidence}"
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
            remark += f"; {failure_tables.tipping_words(result)} at {result.tipping_point:.2f}"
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
    if rates.optimism is not None and "policy_beyond_features" in result.warnings:
        remark = "the rate may be this much higher if the policy has only memorised these outcomes"
        yield Fact("Power beyond the features", f"{100 * rates.optimism:.3g} points", remark)
    if (times := result.unseen_break_even) is not None:
        remark = f"the limit is met unless the kinds of case that nobody accepted fail {_times(times)}"
        yield Fact("Break-even, unseen", f"{times:.3g} times", remark)
    if threshold is None or rates.worst_case is None:
        return
    if (times := result.break_even) is not None:
        side = "below" if times > 1 else "above"
        remark = f"the estimate is {side} the threshold unless the cases with no outcome fail {_times(times)}"
        yield Fact("Break-even", f"{times:.3g} times", remark)
    elif result.confidence is not None and not rates.worst_case[0] < threshold <= rates.worst_case[1]:
        yield Fact(
            "Break-even", "none", "this holds however many times as often as predicted the cases with no outcome fail"
        )


def _times(factor: float) -> str:
    return f"{factor:.3g} times as often as predicted"


def _assumptions(result: FailureRateResult) -> Iterator[str]:
    if result.basis:
        yield f"The verdict rests on {BASES[result.basis]}."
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
        stated = ", as was stated" if options["max_hidden_selection"] is not None else ""
        yield f"Hidden selection is at most {deciding_strength(result):g}{stated}, unless the log allows more."
        if has_lenient_bounds(result):
            yield f"Decision makers share one ranking, but for a spread in skill of {options['skill_spread']:g}."
    if (factor := options["unseen_factor"]) is not None:
        yield f"{STATEMENTS['unseen_factor'].format(factor).capitalize()}, as was stated."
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
    if not has_limit(result.options):
        yield Step("Set a threshold to get a verdict.")
    elif result.verdict != "pass" and not obstacle(result):
        if stricter := passing_policy(result):
            yield Step("The policy would pass if it accepted fewer:", stricter)
        elif result.verdict == "fail":
            yield Step("Change the policy, or the limit. The lowest limits that pass are in the table above.")
        for text, options in remedies(result):
            yield Step(text + (":" if options else "."), options)
