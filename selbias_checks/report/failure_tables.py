"""The tables in the report of a failure rate."""

import math

from selbias_checks.failure_rate.fields import Range
from selbias_checks.failure_rate.options import as_tuple
from selbias_checks.failure_rate.result import FailureRateResult
from selbias_checks.failure_rate.verdict.advice import LADDER_HOLDOUT, ladder
from selbias_checks.failure_rate.verdict.compare import at_strength, deciding_strength
from selbias_checks.failure_rate.verdict.decide import obstacle
from selbias_checks.report.outline import Listing, percent_range
from selbias_checks.wording import percent

_STRENGTHS = (-0.4, -0.2, 0.0, 0.2, 0.4, 0.6, 0.8, 0.9)  # Of hidden selection, in its table.


def listings(result: FailureRateResult) -> list[Listing]:
    makers = (_segments, _comparison, _ladder, _score_bands, _vintages, _sensitivity, _counts, _record)
    return [table for make in makers if (table := make(result)).rows]


def _rate(estimate: float | None, interval: Range | None, absent: str) -> tuple[str, str]:
    if estimate is None or interval is None:
        return absent, ""
    return percent(estimate), percent_range(interval)


def _percent_or_blank(share: float | None) -> str:
    return "" if share is None else percent(share)


def _case_word(result: FailureRateResult) -> str:
    return "accepted case" if result.options["per"] == "accepted" else "case"


def _segments(result: FailureRateResult) -> Listing:
    """In the threshold's terms. Those that stop a pass come first, and then the highest rates."""
    gated = any(group.verdict for group in result.groups)
    rated = [(group, group.rates(result.options["per"])) for group in result.groups]
    rated.sort(key=lambda pair: (pair[0].verdict != "fail", pair[0].verdict == "pass", -(pair[1].estimate or 0)))
    title = f"Segments, each as a share of its own {_case_word(result)}s"
    if weight := result.options["weight"]:
        title += f", weighted by {weight}"
    return Listing(
        title,
        ("Segment", "Cases", "Policy accepts", "Failure rate", "Interval", *["Verdict"] * gated),
        [
            (
                group.name,
                f"{group.cases:,}",
                percent(group.acceptance_rate),
                *_rate(rates.estimate, rates.interval, "none accepted"),
                *[str(group.verdict)] * gated,
            )
            for group, rates in rated
        ],
    )


def _comparison(result: FailureRateResult) -> Listing:
    rows = []
    if (difference := result.difference) is not None:
        swaps = {"Newly accepted": difference.newly_accepted, "Newly rejected": difference.newly_rejected}
        rows += [(name, f"{swap.cases:,.0f}", *_rate(swap.estimate, swap.interval, "")) for name, swap in swaps.items()]
        rates = difference.rates(result.options["per"])
        if rates.estimate is not None and rates.interval is not None:
            estimate, low, high = (f"{100 * rate:+.2f}" for rate in (rates.estimate, *rates.interval))
            rows.append((f"Difference per {_case_word(result)}", "", f"{estimate} points", f"{low} to {high}"))
    return Listing(f"The policy against {result.options['versus']}", ("", "Cases", "Failure rate", "Interval"), rows)


def _ladder(result: FailureRateResult) -> Listing:
    def rounded_up(limit: float | None, form: str) -> str:
        return "none" if limit is None else form.format(math.floor(limit * 10_000 + 1) / 100)

    rows, compared = [], result.difference is not None
    for rung in [] if obstacle(result) else ladder(result):
        claims = [f"{name}={value}" for name, value in rung.stated.items()]
        if rung.holdout:
            claims = [f"a holdout of {percent(LADDER_HOLDOUT)} of the rejected cases, if the estimate is right"]
        limits = map(rounded_up, rung.limits, ("{:.2f}%", "{:+.2f} points")[: 1 + compared])
        rows.append((f"and with {', '.join(claims)}" if claims else "As things stand", *limits))
    header = ("", "threshold", "max_difference") if compared else ("", "threshold")
    return Listing(f"The lowest limit that passes, per {_case_word(result)}", header, rows)


def _score_bands(result: FailureRateResult) -> Listing:
    return Listing(
        f"Known and inferred failure rates by {result.options['risk_score']}, safest first",
        ("Scores", "Cases", "With an outcome", "Known rate", "Inferred rate of the rest"),
        [
            (
                "{:.4g} to {:.4g}".format(*band.scores),
                f"{band.cases:,}",
                f"{band.outcomes:,}",
                _percent_or_blank(band.known_rate),
                _percent_or_blank(band.inferred_rate),
            )
            for band in result.score_bands
        ],
        brief=False,
        record=True,
    )


def _vintages(result: FailureRateResult) -> Listing:
    vintages = result.vintages
    return Listing(
        f"Past acceptances by {vintages and vintages.column}",
        ("Vintage", "Accepted", "With an outcome", "Known rate"),
        [
            (
                each.period,
                f"{each.accepted:,}",
                f"{each.outcomes:,}",
                percent(each.failures / each.outcomes) if each.outcomes else "",
            )
            for each in (vintages.periods if vintages else ())
        ],
        brief="open_cases" in result.warnings,
        record=True,
    )


def _sensitivity(result: FailureRateResult) -> Listing:
    share, rows = result.accepted_share if result.options["per"] == "accepted" else 1.0, []
    if share and len(result.sensitivity) > 1:
        remarks = dict.fromkeys(_STRENGTHS, "") | {deciding_strength(result): "a pass by the model must survive this"}
        if result.tipping_point is not None:
            remarks[result.tipping_point] = tipping_words(result)
        for strength, remark in sorted(remarks.items()):
            point = at_strength(result, strength)
            low, high = (end / share for end in point.interval)
            rows.append((f"{strength:+.2f}", *_rate(point.estimate / share, (low, high), ""), remark))
    header = ("Hidden selection", "Failure rate", "Interval", "")
    return Listing("Sensitivity: the rate if hidden selection were known", header, rows, brief=False, record=True)


def tipping_words(result: FailureRateResult) -> str:
    return "the estimate meets the threshold" if result.doubt else "the verdict would be lost"


def _counts(result: FailureRateResult) -> Listing:
    counts = result.counts
    past = (counts.accepted, counts.rejected, counts.pending, counts.failures)
    rejected = counts.accepted + counts.rejected - counts.policy_accepted
    policy = (counts.policy_accepted, rejected, counts.policy_unlabelled, counts.policy_failures)
    return Listing(
        "Cases",
        ("", "Accepted", "Rejected", "Accepted, no outcome", "Seen to fail"),
        [(name, *(f"{n:,.0f}" for n in row)) for name, row in (("Past decisions", past), ("The policy", policy))],
        brief=False,
        record=True,
    )


def _record(result: FailureRateResult) -> Listing:
    options, record = result.options, result.record
    models = (
        f"{model.hidden_factor}{', with curves' * model.curves}: {model.weight:.0%}"
        for model in (result.fit.models if result.fit else ())
    )
    named = {
        "Source": record and (record.source or "a data frame or query"),
        "Fingerprint": record and record.fingerprint,
        "Date": record and f"{record.date} (UTC)",
        "Version": record and f"selbias-checks {record.version}",
        "Seed": options["seed"],
        "Decision": options["decision"],
        "Failure": f"{options['outcome']} is {' or '.join(map(str, as_tuple(options['failure_value'])))}",
        "Policy": _policy(result),
        "Features": ", ".join(options["features"]) or "none",
        "Decision maker": options["decision_maker"],
        "Applicant": options["applicant"],
        "Strata": ", ".join(options["strata"]),
        "Acceptance probability": options["accept_probability"],
        "Weight": options["weight"],
        "Versus": options["versus"],
        "Hidden factor": "; ".join(models),
        "Require": options["require"].replace("_", " "),
    }
    rows = [(name, str(value)) for name, value in named.items() if value not in (None, "")]
    return Listing("Record", ("", ""), rows, brief=False, record=True)


def safe_end(result: FailureRateResult) -> str:
    return "highest" if result.options["higher_is_safer"] else "lowest"


def _policy(result: FailureRateResult) -> str:
    options = result.options
    if options["policy"] is not None:
        return options["policy"]
    if options["cutoff"] is not None:
        return f"{options['risk_score']} {'>=' if options['higher_is_safer'] else '<='} {options['cutoff']:.12g}"
    return f"the {safe_end(result)} {percent(options['acceptance_rate'])} by {options['risk_score']}"
