"""The tables in the report of a failure rate."""

from selbias_checks.failure_rate.result import FailureRateResult, Range
from selbias_checks.report.outline import MAX_TABLE_ROWS, Listing, percent, percent_range


def listings(result: FailureRateResult) -> list[Listing]:
    tables = (table(result) for table in (_segments, _comparison, _sensitivity, _counts, _record))
    return [table for table in tables if table.rows]


def _rate(estimate: float | None, interval: Range | None, absent: str) -> tuple[str, str]:
    return (absent, "") if estimate is None or interval is None else (percent(estimate), percent_range(interval))


def _segments(result: FailureRateResult) -> Listing:
    """In the threshold's terms. Those that stop a pass come first, and then the highest rates."""
    per, gated = result.options["per"], any(group.verdict for group in result.groups)
    rated = [(group, group.rates(per)) for group in result.groups]
    rated.sort(key=lambda pair: (pair[0].verdict != "fail", pair[0].verdict == "pass", -(pair[1].estimate or 0)))
    weighted = f", weighted by {result.options['weight']}" if result.options.get("weight") else ""
    return Listing(
        f"Segments, each as a share of its own {'accepted ' * (per == 'accepted')}cases{weighted}",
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
        for name, swap in (
            ("Newly accepted", difference.newly_accepted),
            ("Newly rejected", difference.newly_rejected),
        ):
            rows.append((name, f"{swap.cases:,.0f}", *_rate(swap.estimate, swap.interval, "")))
        rates, per = difference.rates(result.options["per"]), result.options["per"]
        if rates.estimate is not None and rates.interval is not None:
            estimate, low, high = (f"{100 * rate:+.2f}" for rate in (rates.estimate, *rates.interval))
            rows.append(
                (
                    f"Difference per {'accepted ' * (per == 'accepted')}case",
                    "",
                    f"{estimate} points",
                    f"{low} to {high}",
                )
            )
    return Listing(
        f"The policy against {result.options.get('versus')}", ("", "Cases", "Failure rate", "Interval"), rows
    )


def _sensitivity(result: FailureRateResult) -> Listing:
    share = result.accepted_share if result.options["per"] == "accepted" else 1.0
    points = result.sensitivity[:: 1 + (len(result.sensitivity) > MAX_TABLE_ROWS)] if share else ()
    return Listing(
        "Sensitivity: the rate if hidden selection were known",
        ("Hidden selection", "Failure rate", "Interval"),
        [
            (
                f"{point.hidden_selection:+.2f}",
                *_rate(point.estimate / share, (point.interval[0] / share, point.interval[1] / share), ""),
            )
            for point in points
        ],
        brief=False,
        record=True,
    )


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
    """A result stored by an earlier version lacks the first three rows."""
    options, record = result.options, result.record
    rows = []
    if record is not None:
        rows += [
            ("Source", record.source or "a data frame or query"),
            ("Date", f"{record.date} (UTC)"),
            ("Version", f"selbias-checks {record.version}"),
        ]
    policy = options["policy"] or f"the lowest {percent(options['acceptance_rate'])} by {options['risk_score']}"
    models = (
        f"{model.hidden_factor}{', with curves' * model.curves}: {model.weight:.0%}"
        for model in (result.fit.models if result.fit else ())
    )
    named = {
        "Seed": options["seed"],
        "Decision": options["decision"],
        "Failure": f"{options['outcome']} is {options['failure_value']}",
        "Policy": policy,
        "Features": ", ".join(options["features"]) or "none",
        "Decision maker": options["decision_maker"],
        "Strata": ", ".join(options.get("strata", ())),
        "Acceptance probability": options.get("accept_probability"),
        "Weight": options.get("weight"),
        "Versus": options.get("versus"),
        "Hidden factor": "; ".join(models),
        "Require": options["require"].replace("_", " "),
    }
    rows += [(name, str(value)) for name, value in named.items() if value not in (None, "")]
    return Listing("Record", ("", ""), rows, brief=False, record=True)
