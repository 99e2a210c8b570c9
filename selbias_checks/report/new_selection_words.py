"""The baseline check's result in words."""

from selbias_checks.new_selection.result import BaselineResult, Loss
from selbias_checks.report.outline import (
    Fact,
    Listing,
    Outline,
    Step,
    percent,
    percent_range,
    probability,
    verdict_word,
)


def describe(result: BaselineResult) -> Outline:
    warnings = [change.explanation for change in result.changes if change.kind != "new"]
    return Outline(
        title="New selection bias",
        verdict=verdict_word(result),
        headline=result.reason,
        figures=_figures(result),
        facts=_facts(result),
        listings=[listing for listing in _listings(result) if listing.rows],
        warnings=warnings,
        notes=[note for note in result.notes if note not in warnings],
        assumptions=[
            "A region counts only if it is nearly empty, and every earlier batch held it. One that was merely thinned "
            "looks like drift, and passes."
            if result.baseline.drift
            else "But for selection, the table is a random draw from upstream. Any real change counts as a loss."
        ],
        steps=_steps(result),
    )


def upstream_query(result: BaselineResult) -> str:
    """SQL for the missing rows, from a table that the reader names."""
    conditions = [region.sql() for region in result.regions]
    where = "\n   or ".join(f"({condition})" for condition in conditions) if conditions[1:] else conditions[0]
    return f"select * from upstream\nwhere {where}"


def _figures(result: BaselineResult) -> list[str]:
    figures = [f"{percent(result.lost_fraction)} of rows lost"] if result.losses else []
    return figures + ([] if result.p_value is None else [f"p = {probability(result.p_value)}".replace("= <", "<")])


def _facts(result: BaselineResult) -> list[Fact]:
    facts = []
    if result.lost_fraction_interval:
        remark = f"90% interval {percent_range(result.lost_fraction_interval)}"
        facts += [Fact("Missing", str(result.regions[0])), Fact("Rows lost", percent(result.lost_fraction), remark)]
    elif result.detectable_fraction is not None:
        smallest = max(result.detectable_fraction, result.options["min_lost_fraction"])
        facts.append(Fact("Would show", f"a loss of {percent(smallest)}", "by a limit on one column"))
    if result.p_value is not None:
        facts.append(
            Fact("p-value", probability(result.p_value), f"for the whole search; alpha {result.options['alpha']:g}")
        )
    rows, baseline = result.rows, result.baseline
    batches = f"{len(baseline.batches)} earlier batch{'es' * (len(baseline.batches) > 1)}"
    facts += [
        Fact("Rows", f"{rows.seen:,}", f"{rows.used:,} searched" if rows.used < rows.seen else ""),
        Fact(
            "Columns",
            f"{len(result.columns)} examined",
            f"{len(result.skipped_columns)} set aside" if result.skipped_columns else "",
        ),
        Fact(
            "Baseline",
            batches if baseline.drift else "the upstream table",
            f"{sum(baseline.rows):,} rows; digest {baseline.digest[:12]}",
        ),
    ]
    return facts + [Fact("Accepted", rule) for rule in result.options["known_regions"]]


def _listings(result: BaselineResult) -> list[Listing]:
    header = ("Rows with", "Expected", "Observed", "Found", "Lost (90% interval)")
    return [
        Listing("Missing kinds of row", header, [*map(_loss_row, result.losses)]),
        Listing("Columns set aside", ("Column", "Why"), [*result.skipped_columns.items()], brief=False),
    ]


def _loss_row(loss: Loss) -> tuple[str, ...]:
    low, high = loss.rows_lost_interval
    lost = f"{loss.rows_lost:,} ({low:,} to {high:,})"
    return str(loss.region), percent(loss.expected_share), percent(loss.observed_share), f"{loss.rows_found:,}", lost


def _steps(result: BaselineResult) -> list[Step]:
    steps = []
    if result.losses:
        known = [*result.options["known_regions"], *map(str, result.regions)]
        steps.append(
            Step(
                "Fetch the missing rows from upstream, and find the step that drops them:", query=upstream_query(result)
            )
        )
        steps.append(Step("If the loss is intended, accept it:", {"known_regions": known}))
    if result.retention:
        steps.append(Step("The selection is gradual, so `result.weights(table)` can offset it when you train a model."))
    gone = [change.columns[0] for change in result.changes if change.kind in ("absent", "blank", "retyped")]
    if gone:
        steps.append(
            Step(
                "If these columns were meant to change, learn the baseline again or leave them out:",
                {"exclude": [*result.options["exclude"], *gone]},
            )
        )
    return steps
