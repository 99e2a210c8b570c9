"""What a report says of a selection-bias result."""

from collections.abc import Iterator

from selbias_checks.regions.boundary import Boundary
from selbias_checks.report.outline import (
    MAX_TABLE_ROWS,
    Fact,
    Listing,
    Outline,
    Step,
    percent_range,
    probability,
    rows_fact,
    verdict_word,
)
from selbias_checks.selection.detectors import detectors_for
from selbias_checks.selection.result import SelectionResult
from selbias_checks.wording import listed, percent

_STATUSES = {"counts": "fails the check", "known": "accepted", "note": "noted", "insignificant": "not significant"}

_MOST_COLUMNS = 50  # About five lines of a terminal.

_RECURRING = (
    "If the table arrives in batches, the history check (detect_new_selection_bias with batch_by, or selbias "
    "compare) finds more kinds of loss, and needs no list of accepted boundaries."
)

_AUTO = "A boundary fails the check only where ordinary shapes (skew, clusters, natural limits) do not explain it."


def describe(result: SelectionResult) -> Outline:
    headline = result.reason
    if result.verdict == "fail" and result.boundary is not None:
        headline += f" {missing_rows(result.boundary)}"
    return Outline(
        title="Are rows missing beyond a boundary?",
        verdict=verdict_word(result),
        headline=headline,
        figures=_figures(result),
        facts=list(_facts(result)),
        listings=[listing for listing in _listings(result) if listing.rows],
        notes=result.notes,
        assumptions=list(_assumptions(result)),
        steps=list(_steps(result)),
    )


def missing_rows(boundary: Boundary) -> str:
    ends = [f"{'low' if c > 0 else 'high'} {name}" for name, c in boundary.coefficients.items() if c]
    return f"The missing rows have {listed(ends)}." if len(ends) <= 5 else ""


def _failing_rules(result: SelectionResult) -> list[str]:
    counting = [finding for finding in result.findings if finding.status == "counts"]
    whole = {str(finding.boundary): finding.rule for finding in reversed(counting) if finding.exception}
    gaps = [finding.rule for finding in counting if finding.kind == "gap"]
    return list(dict.fromkeys([*(whole.get(rule, rule) for rule in map(str, result.boundaries)), *gaps]))


def _figures(result: SelectionResult) -> list[str]:
    if result.p_value is None:
        return []
    boundaries = [f"boundary {rule}" for rule in _failing_rules(result)[:3]]
    return [*boundaries, f"p-value {probability(result.p_value)}", f"confidence {result.confidence:.2f}"]


def _facts(result: SelectionResult) -> Iterator[Fact]:
    best = result.findings[0] if result.findings else None
    if best is not None and result.verdict == "fail":
        where = {finding.rule: finding.group for finding in reversed(result.findings)}
        for rule in _failing_rules(result)[:MAX_TABLE_ROWS]:
            yield Fact(
                "Boundary", rule, "the rule that kept rows meet" + (f", in {where[rule]}" if where.get(rule) else "")
            )
        if interval := result.lost_fraction_interval:
            yield Fact("Rows lost", percent_range(interval), "a 90% interval, extrapolated from the rows that remain")
        elif best.kind == "asymmetry":
            least = percent(round(best.lost_fraction, 2) or best.lost_fraction)
            yield Fact("Rows lost", f"{least} or more", "this is what it takes to make the rows symmetric")
        if result.noise_scale:
            yield Fact("Noise", f"{result.noise_scale:.3g}", "the cut is gradual: some rows beyond it were kept")
        elif best.rows_beyond:
            yield Fact("Exceptions", f"{best.rows_beyond:,}", "rows of the table that lie beyond the boundary")
    elif best is not None:
        yield Fact("Best candidate", best.rule, _STATUSES[best.status])
    if result.p_value is not None:
        yield Fact(
            "p-value", probability(result.p_value), f"for the whole search; alpha is {result.options['alpha']:g}"
        )
        yield Fact("Confidence", f"{result.confidence:.2f}", "a score for ranking, not a probability")
    yield rows_fact(result.rows)
    if result.columns:
        yield Fact("Columns", listed(result.columns, _MOST_COLUMNS))
    by_reason: dict[str, list[str]] = {}
    for name, reason in result.skipped_columns.items():
        by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        yield Fact("Skipped", listed(names), reason)


def _listings(result: SelectionResult) -> Iterator[Listing]:
    yield Listing(
        "Segments",
        ("Segment", "Verdict", "p-value", "Rows", "Boundaries"),
        [
            (
                group.name,
                group.verdict,
                "" if group.p_value is None else probability(group.p_value),
                f"{group.rows.seen:,}",
                "; ".join(group.boundaries),
            )
            for group in sorted(result.groups, key=lambda group: group.verdict != "fail")
        ],
    )
    yield Listing(
        "What each detector found",
        ("Detector", "Boundary", "Status", "p-value", "Why"),
        [
            (
                finding.detector,
                finding.rule + (f" ({finding.group})" if finding.group else ""),
                _STATUSES[finding.status],
                probability(finding.p_value),
                finding.explanation,
            )
            for finding in result.findings
        ],
        brief=False,
    )


def _assumptions(result: SelectionResult) -> Iterator[str]:
    if result.verdict == "inconclusive":
        return
    method, family = result.options["method"], result.options["family"].capitalize()
    yield _AUTO if method == "auto" else detectors_for(method)[0].assumption.format(family=family)
    if result.verdict == "pass":
        yield (
            "A pass means that no new linear boundary shows in these columns. Selection on other columns, "
            f"or selection that leaves an ordinary shape, cannot be seen in one table. {_RECURRING}"
        )
    if result.options["sensitivity"] == "audit":
        yield "This is an audit: it also fails on borderline boundaries, which many unfiltered tables have."


def _steps(result: SelectionResult) -> Iterator[Step]:
    if result.verdict == "inconclusive":
        needed = "more usable rows, fewer columns or larger segments"
        if result.rows.seen and not result.columns:
            needed = "columns of numbers or dates that vary. Those that it skips by default can be named in `columns`"
        yield Step(f"Give the check {needed}.")
        if not result.passed:
            yield Step("To let such tables through:", {"on_inconclusive": "pass"})
    elif result.verdict == "fail":
        yield Step(f"Look upstream for a filter, join or rule on {listed(result.affected_columns)}.")
        rules = list(dict.fromkeys([*result.options["known_boundaries"], *_failing_rules(result)]))
        yield Step("If the boundary is intended, accept it, so that only new ones fail:", {"known_boundaries": rules})
        yield Step(_RECURRING)
        if result.noise_scale:
            yield Step("To train on these rows, result.weights(table) gives weights that offset a gradual cut.")
        elif result.findings[0].kind != "asymmetry":
            yield Step("Do not trust a model beyond the boundary: weights cannot restore a region with no rows.")
