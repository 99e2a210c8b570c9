"""What a report says of a failure-rate result."""

import math
from collections.abc import Iterator

from selbias_checks.labels.result import WARNINGS, FailureRateResult
from selbias_checks.report.outline import Fact, Listing, Outline, Step, percent, percent_range, rows_fact, verdict_word

_BASES = {
    "data": "The verdict rests on the data alone: it holds whatever the unknown outcomes are.",
    "random_assignment": "The verdict rests on cases having been assigned to decision makers at random.",
    "model": "The verdict rests on the model: one hidden, bell-shaped factor behind both decisions and outcomes. "
    "If what the decision makers saw was rare or skewed, the interval can be narrow and wrong.",
}


def describe(result: FailureRateResult) -> Outline:
    groups = _groups(result)
    return Outline(
        title="Failure rate under selective labels",
        verdict=verdict_word(result),
        headline=result.reason,
        figures=_figures(result),
        facts=list(_facts(result)),
        listings=[groups] if groups.rows else [],
        warnings=[WARNINGS.get(code, code) for code in result.warnings],
        notes=result.notes,
        assumptions=[_BASES[result.basis]] if result.basis else [],
        steps=list(_steps(result)),
    )


def denominator(per: str) -> str:
    return "accepted cases" if per == "accepted" else "all cases"


def _figures(result: FailureRateResult) -> list[str]:
    rates = result.gated
    parts = [] if rates.estimate is None else [f"estimate {percent(rates.estimate)}"]
    parts += [] if rates.interval is None else [f"interval {percent_range(rates.interval)}"]
    parts += [] if result.confidence is None else [f"confidence {percent(result.confidence)}"]
    return parts


def _facts(result: FailureRateResult) -> Iterator[Fact]:
    rates, options = result.gated, result.options
    if rates.estimate is not None:
        yield Fact("Failure rate", percent(rates.estimate), f"of {denominator(options['per'])}, under the policy")
    if options["threshold"] is not None:
        below = "" if result.confidence is None else f"probability of being below it: {percent(result.confidence)}"
        yield Fact("Threshold", f"{options['threshold'] * 100:g}%", below)
    for label, ends, remark in (
        (f"{percent(options['level'])} interval", rates.interval, "rests on the model"),
        ("Lenient bounds", rates.lenient_bounds, "rest on random assignment of cases"),
        ("Worst case", rates.worst_case, "rests on the data alone"),
    ):
        if ends is not None:
            yield Fact(label, percent_range(ends), remark)
    for label, share, remark in (
        ("Naive figure", rates.naive, "from the labelled rows alone"),
        ("Contraction", rates.contraction, "from the most lenient decision maker alone"),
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


def _groups(result: FailureRateResult) -> Listing:
    """In the threshold's terms, the highest rate first."""
    per = result.options["per"]
    rated = sorted(((group, group.rates(per)) for group in result.groups), key=lambda pair: -(pair[1].estimate or 0))
    return Listing(
        f"Segments, each as a share of its own {'accepted ' * (per == 'accepted')}cases",
        ("Segment", "Cases", "Policy accepts", "Failure rate", "Interval"),
        [
            (
                group.name,
                f"{group.cases:,}",
                percent(group.acceptance_rate),
                "none accepted" if rates.estimate is None else percent(rates.estimate),
                "" if rates.interval is None else percent_range(rates.interval),
            )
            for group, rates in rated
        ],
    )


def _steps(result: FailureRateResult) -> Iterator[Step]:
    if result.options["threshold"] is None:
        yield Step("Set a threshold to get a verdict.")
    elif result.verdict == "pass":
        if result.basis == "model":
            yield Step("To demand a pass that does not rest on the model:", {"require": "random_assignment"})
    else:
        if (rate := _safe_acceptance_rate(result)) is not None:
            yield Step("The interval lies below the threshold if the policy accepts fewer:", {"acceptance_rate": rate})
        elif result.verdict == "fail":
            yield Step("Make the policy stricter, or improve how it ranks cases.")
        if result.verdict == "inconclusive":
            if result.options["decision_maker"] is None:
                yield Step("Name the decision_maker column, if there is one: it narrows the ranges.")
            yield Step("Collect more outcomes, best by accepting a random sample of the cases now rejected.")


def _safe_acceptance_rate(result: FailureRateResult) -> float | None:
    """The highest rate on the curve, below the policy's own, whose interval is under the threshold."""
    if "not_converged" in result.warnings or result.options["require"] != "model":
        return None
    per_accepted = result.options["per"] == "accepted"
    safe = [
        math.floor(point.acceptance_rate * 100 + 1e-9) / 100
        for point in result.curve
        if point.interval is not None
        and 0.01 <= point.acceptance_rate < (result.acceptance_rate or 0) - 1e-9
        and point.interval[1] < result.options["threshold"] * (point.acceptance_rate if per_accepted else 1)
    ]
    return max(safe, default=None)
