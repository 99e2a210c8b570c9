"""What a report says of a failure-rate result."""

import math
from collections.abc import Iterator

from selbias_checks.failure_rate.result import WARNINGS, FailureRateResult
from selbias_checks.failure_rate.verdict import NO_PASS_BY_MODEL
from selbias_checks.report import failure_tables
from selbias_checks.report.outline import Fact, Outline, Step, percent, percent_range, rows_fact, verdict_word

_BASES = {
    "data": "The verdict rests on the data alone: it holds whatever the unknown outcomes are.",
    "known_probabilities": "The verdict rests on the stated probabilities of acceptance, and on no model.",
    "random_assignment": "The verdict rests on cases having been assigned to decision makers at random.",
    "model": "The verdict rests on the model.",
}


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
    return f"{cases} by {weight}" if (weight := result.options.get("weight")) else cases


def has_lenient_bounds(result: FailureRateResult) -> bool:
    """With one decision maker they only repeat the worst case."""
    return result.decision_maker_count > 1


def _warning(result: FailureRateResult, code: str) -> str:
    if code == "weak_identification" and not has_lenient_bounds(result):
        return "Nothing in the log reveals hidden selection, so the interval leans on the model's shape."
    return WARNINGS.get(code, code)


def _figures(result: FailureRateResult) -> list[str]:
    rates = result.gated
    parts = [] if rates.estimate is None else [f"estimate {percent(rates.estimate)}"]
    parts += [] if rates.interval is None else [f"interval {percent_range(rates.interval)}"]
    parts += [] if result.confidence is None else [f"confidence {percent(result.confidence)}"]
    return parts


def _facts(result: FailureRateResult) -> Iterator[Fact]:
    rates, options = result.gated, result.options
    if rates.estimate is not None:
        yield Fact("Failure rate", percent(rates.estimate), f"of {denominator(result)}, under the policy")
    if options["threshold"] is not None:
        below = "" if result.confidence is None else f"probability of being below it: {percent(result.confidence)}"
        if below and rates.unseen is not None:
            factor = options.get("unseen_factor")
            below += f", if the unseen cases {'all fail' if factor is None else f'fail {_times(factor)}'}"
        yield Fact("Threshold", f"{options['threshold'] * 100:g}%", below)
    by_design = rates.weighted_bounds is not None
    for label, ends, remark in (
        (
            f"{percent(options['level'])} interval",
            rates.interval,
            "rests on the known probabilities" if by_design else "rests on the model",
        ),
        (
            "Weighted bounds",
            None if rates.weighted_bounds == rates.interval else rates.weighted_bounds,
            "the same, whatever the pending outcomes are",
        ),
        (
            "Lenient bounds",
            rates.lenient_bounds if has_lenient_bounds(result) else None,
            "rest on random assignment of cases",
        ),
        ("Worst case", rates.worst_case, "rests on the data alone"),
    ):
        if ends is not None:
            yield Fact(label, percent_range(ends), remark)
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
    if result.hidden_selection is not None:
        change = "the estimate meets the threshold" if result.verdict == "inconclusive" else "the verdict would be lost"
        tipping = "" if result.tipping_point is None else f"; {change} at {result.tipping_point:.2f}"
        yield Fact("Hidden selection", f"{result.hidden_selection:.2f}", f"a correlation{tipping}")
    yield rows_fact(result.rows)
    if (fit := result.fit) is not None:
        sampler = (
            f"R-hat {fit.r_hat:.3f}, {fit.effective_sample_size:,.0f} effective draws, {fit.divergences} divergences"
            if fit.r_hat is not None and fit.effective_sample_size is not None
            else ""
        )
        yield Fact("Engine", fit.engine + (f" ({fit.runtime})" if fit.runtime else ""), sampler)


def _margins(result: FailureRateResult) -> Iterator[Fact]:
    """How wrong the predictions may be before the figure crosses the threshold."""
    rates, threshold = result.gated, result.options["threshold"]
    if rates.unseen is not None:
        remark = (
            f"of {denominator(result)}; if all of them fail, the interval reaches {percent(rates.unseen.high_at_worst)}"
        )
        yield Fact("Unseen kinds of case", percent(rates.unseen.share), remark)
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
    options = result.options
    if result.basis:
        yield _BASES[result.basis]
    if column := options.get("accept_probability"):
        yield (
            f"Each case was accepted by lot, with the probability in {column}. "
            "Cases that had no chance are counted as all succeeding, then as all failing."
        )
    elif result.counts.rejected:
        flexible = options.get("model") == "flexible"
        yield (
            "The model has one hidden factor behind both decisions and outcomes. "
            + (
                "It may be bell-shaped, skewed or rare, and the features may have curved effects."
                if flexible
                else "It is bell-shaped: if it is really rare or skewed, the interval can be narrow and wrong."
            )
        )
    if has_lenient_bounds(result):
        within = f" within each {' and '.join(options['strata'])}" if options.get("strata") else ""
        ranking = "" if column else " The model also takes decision makers to share one ranking."
        yield f"Cases went to decision makers by lot{within}.{ranking}"
    if (factor := options.get("unseen_factor")) is not None:
        yield f"Kinds of case that nobody accepted fail at most {factor:g} times as often as predicted, as was stated."
    if (horizon := options.get("horizon")) is not None:
        shown = horizon if isinstance(horizon, str) else f"{horizon:g}"
        yield f"An outcome is final once {options['outcome_age']} meets the horizon ({shown})."
    if result.counts.pending:
        yield "In the interval, pending cases turn out like the finished ones that they resemble."
    yield "The policy was not trained on these cases, and changes neither who applies nor how a case turns out."


def _steps(result: FailureRateResult) -> Iterator[Step]:
    options = result.options
    if options["threshold"] is None and options.get("max_difference") is None:
        yield Step("Set a threshold to get a verdict.")
    elif result.verdict == "pass":
        if result.basis == "model":
            stricter = "known_probabilities" if options.get("accept_probability") else "data"
            stricter = "random_assignment" if has_lenient_bounds(result) else stricter
            yield Step("To demand a pass that does not rest on the model:", {"require": stricter})
    else:
        if (rate := _safe_acceptance_rate(result)) is not None:
            yield Step("The interval lies below the threshold if the policy accepts fewer:", {"acceptance_rate": rate})
        elif result.verdict == "fail":
            yield Step("Make the policy stricter, or improve how it ranks cases.")
        if result.verdict == "inconclusive":
            yield from _ways_to_settle(result)


def _ways_to_settle(result: FailureRateResult) -> Iterator[Step]:
    options, counts = result.options, result.counts
    if result.unseen_break_even is not None and options["require"] == "model":
        yield Step("If you can say how much worse than predicted the unseen kinds of case may be, give unseen_factor.")
    if result.holdout_cases is not None:
        yield Step(
            f"A random holdout would settle it: accept about {result.holdout_cases:,} of the "
            f"{counts.policy_unlabelled:,.0f} cases that the policy accepts and that have no outcome, "
            "and give each case's chance as accept_probability."
        )
    else:
        yield Step("Collect more outcomes, best by accepting a random sample of the cases now rejected.")


def _safe_acceptance_rate(result: FailureRateResult) -> float | None:
    """The highest rate on the curve, below the policy's own, at which the model would pass it."""
    options = result.options
    other_gates = options.get("segments") == "gate" or options.get("max_difference") is not None
    if (
        other_gates
        or options["require"] != "model"
        or {"not_converged", "model_conflict", *NO_PASS_BY_MODEL} & {*result.warnings}
    ):
        return None
    safe = []
    for point in result.curve:
        rates = point.rates(options["per"])
        if rates.interval is not None and 0.01 <= point.acceptance_rate < (result.acceptance_rate or 0) - 1e-9:
            high = rates.unseen.high(options.get("unseen_factor")) if rates.unseen else rates.interval[1]
            safe += [math.floor(point.acceptance_rate * 100 + 1e-9) / 100] * (high < options["threshold"])
    return max(safe, default=None)
