"""A comparison with earlier batches, or with an upstream table without a key, in words."""

from contextlib import suppress

from selbias_checks.errors import InputError
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import BaselineResult, Loss
from selbias_checks.regions.base import Region
from selbias_checks.report.outline import (
    Fact,
    Listing,
    Outline,
    Step,
    percent_range,
    probability,
    verdict_word,
)
from selbias_checks.tables import filters as f
from selbias_checks.wording import percent

_HISTORY = (
    "Most earlier batches were sound. A label counts if under 40% of its expected rows came, and any other region only "
    "if it is nearly empty."
)
_UPSTREAM = "But for selection, the table is a random draw from upstream. Any real change counts as a loss."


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
        assumptions=[_HISTORY if result.baseline.drift else _UPSTREAM],
        steps=_steps(result),
    )


def upstream_query(result: BaselineResult) -> str:
    """SQL for the missing kinds of row: in the source's dialect, and from the source if it holds its own history."""
    where = Region(f.any_of(*(region.filter() for region in result.regions)))
    table = result.table_name if result.dialect and result.batch else None
    with suppress(InputError):
        return f"select * from {table or 'upstream'}\nwhere {where.sql(result.dialect)}"
    # Not every function has a standard form.
    return f"select * from upstream\nwhere {where.sql('duckdb')}"


def _figures(result: BaselineResult) -> list[str]:
    figures = [f"batch {result.batch}"] if result.batch else []
    if result.losses:
        figures.append(f"{percent(result.lost_fraction)} of rows lost")
    if result.p_value is not None:
        figures.append(f"p = {probability(result.p_value)}".replace("= <", "<"))
    return figures


def _facts(result: BaselineResult) -> list[Fact]:
    facts, rows, baseline, options = [], result.rows, result.baseline, result.options
    if result.table_name:
        facts.append(Fact("Table", result.table_name))
    if result.batch:
        facts.append(Fact("Batch", result.batch, f"by {options['every'] or 'value'} of {options['batch_by']}"))
    if result.lost_fraction_interval:
        remark = f"90% interval {percent_range(result.lost_fraction_interval)}"
        facts += [Fact("Missing", result.losses[0].name), Fact("Rows lost", percent(result.lost_fraction), remark)]
    elif result.detectable_fraction is not None:
        smallest = max(
            result.detectable_fraction,
            BaselineOptions(min_lost_fraction=options["min_lost_fraction"]).material_fraction,
        )
        facts.append(Fact("Would show", f"a loss of {percent(smallest)}", "by a limit on one column"))
    if result.p_value is not None:
        facts.append(Fact("p-value", probability(result.p_value), f"for the whole search; alpha {options['alpha']:g}"))
    reference = f"{len(baseline.batches)} earlier batch{'es' * (len(baseline.batches) != 1)}"
    digest = f"; digest {baseline.digest[:12]}" * bool(baseline.digest)
    set_aside = len(result.skipped_columns)
    facts += [
        Fact("Rows", f"{rows.seen:,}", f"{rows.used:,} searched" * (rows.used < rows.seen)),
        Fact("Columns", f"{len(result.columns)} examined", f"{set_aside} set aside" * bool(set_aside)),
        Fact("Baseline", reference if baseline.drift else "the upstream table", f"{sum(baseline.rows):,} rows{digest}"),
    ]
    return facts + [Fact("Accepted", rule) for rule in options["known_regions"]]


def _listings(result: BaselineResult) -> list[Listing]:
    header = ("Rows with", "Expected", "Found", "Lost (90% interval)", "Since")
    width = len(header) - (not any(loss.since for loss in result.losses))
    unwatched = [
        (name, f"{rare.values:,}", percent(rare.share), ", ".join(rare.largest))
        for name, rare in result.unwatched.items()
    ]
    return [
        Listing("Missing kinds of row", header[:width], [_loss_row(loss)[:width] for loss in result.losses]),
        Listing("Too rare to watch one by one", ("Column", "Values", "Of the rows", "Largest"), unwatched, brief=False),
        Listing("Columns set aside", ("Column", "Why"), [*result.skipped_columns.items()], brief=False),
    ]


def _loss_row(loss: Loss) -> tuple[str, ...]:
    low, high = loss.rows_lost_interval
    lost = f"{loss.rows_lost:,} ({low:,} to {high:,})"
    return loss.name, f"{loss.rows_expected:,}", f"{loss.rows_found:,}", lost, loss.since or ""


def _steps(result: BaselineResult) -> list[Step]:
    steps, known = [], result.options["known_regions"]
    if result.regions:
        fetch = "Look for these rows upstream, and find the step that drops them:"
        steps.append(Step(fetch, query=upstream_query(result)))
    if result.regions and result.batch_region:
        this_batch = [_in_batch(loss, result.batch_region) for loss in result.losses]
        steps.append(
            Step("To accept the loss for this batch alone:", {"known_regions": [*known, *filter(None, this_batch)]})
        )
    if lasting := [str(x.region) for x in result.losses if x.region and not (result.batch and x.kind in _OF_THE_BATCH)]:
        steps.append(Step("If the loss is intended, accept it:", {"known_regions": [*known, *lasting]}))
    if any(loss.kind == "volume" for loss in result.losses) and not result.batch:
        steps.append(Step("If you check only a sample of each batch, turn its size off:", {"volume": False}))
    if unnamed := [loss.description for loss in result.losses if not loss.region and loss.kind in ("label", "keys")]:
        steps.append(Step(f"A baseline stores no rare key, so it cannot list the {unnamed[0]}. `batch_by` can."))
    if result.retention:
        steps.append(Step("The selection is gradual, so `result.weights(table)` can offset it when you train a model."))
    if gone := [change.columns[0] for change in result.changes if change.kind in ("absent", "blank", "retyped")]:
        text = "If these columns were meant to change, learn the baseline again or leave them out:"
        steps.append(Step(text, {"exclude": [*result.options["exclude"], *gone]}))
    return steps


_OF_THE_BATCH = ("gap", "volume", "repeat")
"""Findings whose regions name the batch's own dates."""


def _in_batch(loss: Loss, batch: Region) -> str | None:
    if loss.region is None or loss.kind in _OF_THE_BATCH:
        return str(loss.region) if loss.region else None
    return str(Region(f.all_of(loss.region.filter(), batch.filter())))
