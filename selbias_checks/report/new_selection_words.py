"""The history check in words."""

import datetime
from contextlib import suppress

from selbias_checks.errors import InputError
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import BaselineResult, Loss
from selbias_checks.regions.base import Region
from selbias_checks.regions.writing import quote
from selbias_checks.report.outline import Fact, Listing, Outline, Step, percent_range, probability, verdict_word
from selbias_checks.tables import filters as f
from selbias_checks.wording import counted, percent

_OF_THE_BATCH = ("gap", "volume", "repeat")
"""Findings whose rules name the batch's own dates."""

_QUERIED_VALUES = 10
"""Of a long list. A few are enough to find the step that drops them."""

_QUIET = 0.8
"""A failing batch with a smaller part of its usual rows may be a holiday's."""

_GRACE_DAYS = {"hour": 2, "day": 8, "week": 28, "month": 92}
"""How long the acceptance that is offered runs. It is an example, for the reader to change."""


def describe(result: BaselineResult) -> Outline:
    warnings = [change.explanation for change in result.changes if change.kind != "new"]
    limit = percent(result.options["max_loss"])
    return Outline(
        title="Does this batch lack rows that earlier batches had?",
        verdict=verdict_word(result),
        headline=result.reason,
        figures=_figures(result),
        facts=_facts(result),
        listings=[listing for listing in _listings(result) if listing.rows],
        warnings=[warning for warning in warnings if warning not in result.reason],
        notes=[note for note in result.notes if note not in warnings and note not in result.reason],
        assumptions=[
            f"The earlier batches show what is usual. A label or the whole batch fails once it has lost over {limit} "
            "of its rows, and a range of values only if it is nearly empty."
        ],
        steps=[*_look_up(result), *_accept(result), *_adjust(result)],
    )


def upstream_query(result: BaselineResult) -> str:
    """SQL for the missing rows of the judged batch: in the source's dialect, and from it if it holds its history."""
    rules = []
    for loss in result.losses:
        if loss.region:
            is_dated = loss.batch or loss.kind in _OF_THE_BATCH
            batch = result.batch_region.filter() if result.batch_region and not is_dated else f.ALWAYS
            rules.append((_shortened(loss.region.filter()), batch))
    batches = dict.fromkeys(batch for _, batch in rules)
    where = Region(f.any_of(*(f.all_of(f.any_of(*(r for r, b in rules if b == batch)), batch) for batch in batches)))
    table = result.table_name if result.dialect and result.batch else None
    with suppress(InputError):
        return f"select * from {table or 'upstream'}\nwhere {where.sql(result.dialect)}"
    # Not every function has a standard form.
    return f"select * from upstream\nwhere {where.sql('duckdb')}"


def _shortened(where: f.Filter) -> f.Filter:
    return f.rewritten(where, lambda x: f.OneOf(x.column, x.values[:_QUERIED_VALUES]) if isinstance(x, f.OneOf) else x)


def _is_long_list(loss: Loss) -> bool:
    return loss.kind in ("label", "keys") and loss.name != str(loss.region)


def _figures(result: BaselineResult) -> list[str]:
    figures = [f"batch {result.batch}"] if result.batch else []
    if result.losses:
        figures.append(f"{percent(result.lost_fraction)} of rows lost")
    if result.losses and result.p_value is not None:
        figures.append(f"p = {probability(result.p_value)}".replace("= <", "<"))
    return figures


def _facts(result: BaselineResult) -> list[Fact]:
    facts, baseline, options = [], result.baseline, result.options
    if result.table_name:
        facts.append(Fact("Table", result.table_name))
    if result.batch:
        cut = f"by {options['every'] or 'value'} of {options['batch_by']}"
        facts.append(Fact("Batch", result.batch_title or result.batch, "; ".join(filter(None, [result.holiday, cut]))))
    usual = "" if result.usual_rows is None else f"about {result.usual_rows:,} are usual"
    facts.append(Fact("Rows", f"{result.rows.seen:,}", usual))
    if result.lost_fraction_interval:
        remark = f"90% interval {percent_range(result.lost_fraction_interval)}"
        facts.append(Fact("Rows lost", percent(result.lost_fraction), remark))
    elif result.detectable_fraction is not None:
        material = BaselineOptions(min_lost_fraction=options["min_lost_fraction"]).material_fraction
        smallest = percent(max(result.detectable_fraction, material))
        facts.append(Fact("Would show", f"a loss of {smallest}", "at best, by a limit on one column"))
    if result.losses and result.p_value is not None:
        facts.append(
            Fact("p-value", probability(result.p_value), f"for all that was tested; alpha {options['alpha']:g}")
        )
    stored = f"in the baseline {baseline.digest[:12]}" if baseline.digest else ""
    set_aside = f"{len(result.skipped_columns)} set aside" if result.skipped_columns else ""
    facts += [
        Fact("Columns", f"{len(result.columns)} examined", set_aside),
        Fact("Compared with", counted(len(baseline.batches), "earlier batch", "earlier batches"), stored),
    ]
    return facts + [Fact("Accepted", rule) for rule in options["known_regions"]]


def _listings(result: BaselineResult) -> list[Listing]:
    header = ("Rows with", "Expected", "Found", "Lost (90% interval)", "Since")
    width = len(header) if any(loss.since for loss in result.losses) else -1
    unwatched = [
        (name, f"{rare.values:,}", percent(rare.share), ", ".join(rare.largest))
        for name, rare in result.unwatched.items()
    ]
    shown = 4 if any(rare.largest for rare in result.unwatched.values()) else 3
    rare_header = ("Column", "Values", "Of the rows", "Largest")[:shown]
    return [
        Listing("Missing kinds of row", header[:width], [_loss_row(loss)[:width] for loss in result.losses]),
        Listing("Too rare to watch one by one", rare_header, [row[:shown] for row in unwatched], brief=False),
        Listing("Columns set aside", ("Column", "Why"), [*result.skipped_columns.items()], brief=False),
    ]


def _loss_row(loss: Loss) -> tuple[str, ...]:
    low, high = loss.rows_lost_interval
    lost = f"{loss.rows_lost:,} ({low:,} to {high:,})"
    name = f"{loss.name}, in {loss.batch}" if loss.batch and loss.name == loss.description else loss.name
    return name, f"{loss.rows_expected:,}", f"{loss.rows_found:,}", lost, loss.since or ""


def _look_up(result: BaselineResult) -> list[Step]:
    steps = []
    if result.regions:
        some = "some of these rows" if any(map(_is_long_list, result.losses)) else "these rows"
        is_moved = result.batch_region and str(result.batch_region) != str(Region(result.batch_region.filter()))
        zone = f" (its times are in {result.options['stored_timezone'] or 'UTC'})" if is_moved else ""
        text = f"Look for {some} upstream with this query{zone}, and find the step that drops them:"
        steps.append(Step(text, query=upstream_query(result)))
    for n, loss in enumerate(result.losses):
        if _is_long_list(loss) and loss.region:
            text = (
                f"The result lists every absent value in `losses[{n}].region`, which `known_regions` takes. If the "
                "values of this column often change together, leave it out:"
            )
            steps.append(Step(text, {"exclude": [*result.options["exclude"], loss.region.columns[0]]}))
        elif _is_long_list(loss):
            steps.append(Step(f"A baseline stores no rare key, so it cannot list the {loss.name}. `batch_by` can."))
    return steps


def _accept(result: BaselineResult) -> list[Step]:
    """For this batch, until a date, and for good."""
    known, every, batch = result.options["known_regions"], result.options["every"], result.batch_region
    losses = [loss for loss in result.losses if loss.region and not _is_long_list(loss)]
    dated = [str(loss.region) for loss in losses if batch and (loss.batch or loss.kind in _OF_THE_BATCH)]
    lasting = [loss.region for loss in losses if loss.region and str(loss.region) not in dated]

    def step(text: str, condition: str = "") -> Step:
        rules = [_both(region, condition) if condition else str(region) for region in lasting]
        return Step(text, {"known_regions": [*known, *dated, *rules]})

    steps = [step("To accept the loss for this batch alone:", str(batch))] if batch and losses else []
    if lasting and batch and every:
        start = datetime.date.fromisoformat(f"{result.batch}-01"[:10])
        until = start + datetime.timedelta(days=_GRACE_DAYS[every])
        until = until.replace(day=1) if every == "month" else until
        steps.append(step("To accept it until a date, such as:", f"{quote(batch.columns[0])} < '{until}'"))
    return [*steps, step("If it is intended, accept it for good:")] if lasting else steps


def _both(region: Region, condition: str) -> str:
    return f"({region}) and {condition}" if isinstance(region.filter(), f.AnyOf) else f"{region} and {condition}"


def _adjust(result: BaselineResult) -> list[Step]:
    steps, options = [], result.options
    is_small = any(not loss.since for loss in result.losses) and result.rows.seen < _QUIET * (result.usual_rows or 0)
    if is_small and not result.holiday and options["every"] in ("day", "hour") and result.batch:
        text = 'If this day was a holiday, declare it. A country code such as "US" declares all its holidays:'
        steps.append(Step(text, {"holidays": [*options["holidays"], result.batch[:10]]}))
    if any(loss.kind == "volume" for loss in result.losses) and not result.batch:
        steps.append(Step("If you check only a sample of each batch, turn its size off:", {"volume": False}))
    if gone := [change.columns[0] for change in result.changes if change.kind in ("absent", "blank", "retyped")]:
        steps.append(
            Step("If these columns were meant to change, leave them out:", {"exclude": [*options["exclude"], *gone]})
        )
    return steps
