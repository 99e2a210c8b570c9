"""The result of the upstream check, with a key or without, in words."""

from collections.abc import Iterator

from selbias_checks.errors import InputError
from selbias_checks.new_selection.kept import Group, KeyCounts
from selbias_checks.new_selection.result import BaselineResult, Loss
from selbias_checks.regions.base import Region
from selbias_checks.regions.known import split_rate
from selbias_checks.regions.reading import parse_region
from selbias_checks.regions.rounding import with_digits
from selbias_checks.report.outline import Fact, Listing, Outline, Step, percent_range, probability, verdict_word
from selbias_checks.tables import filters as f
from selbias_checks.wording import percent, rough_percent

GROUPS_SHOWN = 6
"""Enough to see whether one group stands apart."""

_ROOM = 0.8
"""The `max_loss` that a report offers lets a later run keep this much of today's share."""

_BY_KEY = (
    "A filter shows only through the upstream table's own columns. One on anything else looks like a random split, "
    "except as far as those columns follow it."
)
_WITHOUT_KEY = "But for selection, the table is a random draw from upstream, with its values unchanged."


def describe(result: BaselineResult) -> Outline:
    warnings = [change.explanation for change in result.changes if change.kind != "new"]
    figures = [f"{percent(result.lost_fraction)} of rows lost"] if result.keys or result.lost_fraction else []
    if result.p_value is not None:
        figures.append(f"p = {probability(result.p_value)}".replace("= <", "<"))
    return Outline(
        title="Which upstream rows were dropped?",
        verdict=verdict_word(result),
        headline=result.reason,
        figures=figures,
        facts=list(_facts(result)),
        listings=[listing for listing in _listings(result) if listing.rows],
        warnings=warnings,
        notes=[note for note in result.notes if note not in warnings],
        assumptions=[_BY_KEY if result.keys else _WITHOUT_KEY],
        steps=list(_steps(result)),
    )


def _facts(result: BaselineResult) -> Iterator[Fact]:
    if result.table_name:
        yield Fact("Table", result.table_name)
    yield from _key_facts(result, result.keys) if result.keys else _sample_facts(result)
    if result.p_value is not None:
        yield Fact("p-value", probability(result.p_value), f"for the whole search; alpha {result.options['alpha']:g}")
        yield Fact("Columns", f"{len(result.columns)} examined")
    yield from (Fact("Accepted", rule) for rule in result.options["known_regions"])


def _key_facts(result: BaselineResult, keys: KeyCounts) -> Iterator[Fact]:
    searched = f"{result.rows.used:,} searched" if 0 < result.rows.used < keys.upstream - keys.accepted else ""
    yield Fact("Upstream rows", f"{keys.upstream:,}", searched)
    yield Fact("Rows", f"{result.rows.seen:,}", f"matched by {', '.join(result.options['key'])}")
    yield Fact("Rows lost", f"{keys.lost:,}", percent(result.lost_fraction))
    counts = {
        "In known regions": keys.accepted,
        "In no rule": keys.unexplained,
        "Added": keys.added,
        "Repeated": keys.repeated,
        "Repeated upstream": keys.repeated_upstream,
        "Null in part of the key": keys.partly_null,
    }
    yield from (Fact(name, f"{rows:,}") for name, rows in counts.items() if rows)
    if keys.even_loss:
        yield Fact("Even loss", percent(keys.even_loss), f"up to {percent(result.options['max_loss'])} is allowed")


def _sample_facts(result: BaselineResult) -> Iterator[Fact]:
    rows = result.rows
    yield Fact("Upstream rows", f"{sum(result.baseline.rows):,}")
    yield Fact("Rows", f"{rows.seen:,}", f"{rows.used:,} searched" if rows.used < rows.seen else "")
    if interval := result.lost_fraction_interval:
        yield Fact("Rows lost", percent(result.lost_fraction), f"90% interval {percent_range(interval)}")
    elif result.detectable_fraction is not None:
        yield Fact("Would show", f"a loss of {percent(result.detectable_fraction)}", "by a limit on one column")


def _listings(result: BaselineResult) -> list[Listing]:
    losses = list(enumerate(result.losses, 1))
    header = ("Rule", "Rows with", "Lost", "Kept", "Example keys")
    width = len(header) if any(loss.example_keys for loss in result.losses) else -1
    groups = [_group_row(group) for group in result.groups if group.lost]
    return [
        Listing("What was dropped", header[:width], [_loss_row(*pair)[:width] for pair in losses]),
        Listing("Who was hit hardest", ("Group", "Rows", "Kept", "Mostly taken by"), groups, limit=GROUPS_SHOWN),
        Listing("Some lost texts", ("Rule", "Text"), [(str(n), text) for n, loss in losses for text in loss.examples]),
        Listing("Columns set aside", ("Column", "Why"), [*result.skipped_columns.items()], brief=False),
    ]


def _loss_row(number: int, loss: Loss) -> tuple[str, ...]:
    low, high = loss.rows_lost_interval
    lost = f"{loss.rows_lost:,} ({low:,} to {high:,})" if low < high else f"{loss.rows_lost:,}"
    return str(number), loss.name, lost, f"{loss.rows_found:,}", "; ".join(loss.example_keys)


def _group_row(group: Group) -> tuple[str, ...]:
    return group.name, f"{group.rows:,}", rough_percent(group.kept_share), group.rule or "no rule"


def _steps(result: BaselineResult) -> Iterator[Step]:
    options, keys = result.options, result.keys
    # A long list of values is no rule that a reader could check.
    if ruled := [loss for loss in result.losses if loss.region and loss.kind != "keys"]:
        regions = [loss.region for loss in ruled if loss.region]
        if query := _query(regions, result):
            yield Step("Fetch these rows from upstream, and find the step that drops them:", query=query)
        known = [rule for rule in options["known_regions"] if parse_region(split_rate(rule)[0]) not in regions]
        yield Step("If the loss is intended, accept it:", {"known_regions": [*known, *(x.acceptance for x in ruled)]})
    for region in (loss.region for loss in result.losses if loss.region and loss.kind == "keys"):
        whole = (
            f"Whole groups of {region.columns[0]} are gone, as after an inner join. The result's `regions` list them."
        )
        if keys:
            yield Step(f"{whole} If a split by group did it, say so:", {"split_by": [*region.columns]})
        else:
            yield Step(f"{whole} If a split by group did it, give `key` and `split_by`.")
    even_loss = keys.even_loss if keys else 0 if result.losses else result.lost_fraction
    if result.verdict == "fail" and options["max_loss"] < even_loss < 1:
        allowed = 1 - with_digits(_ROOM * (1 - even_loss), 2)
        yield Step("If so small a part is intended, as for a test split, allow it:", {"max_loss": round(allowed, 12)})
    if any(loss.kind == "direction" for loss in result.losses):
        yield Step("No rule describes a direction. If its loss is intended, put the vectors in `exclude`.")
    if result.retention:
        yield Step("Some rows of each kind are left, so `result.weights(table)` can offset the loss in training.")
    if result.losses and keys and not options["examples"]:
        yield Step("Turn on `examples` to see the keys and texts of some lost rows. They are stored with the result.")


def _query(regions: list[Region], result: BaselineResult) -> str:
    """Standard SQL has no fields and no words, so a frame gets DuckDB's, which can query it."""
    name, where = result.keys and result.keys.table_name, Region(f.any_of(*(one.filter() for one in regions)))
    try:
        return f"select * from {name or 'upstream'}\nwhere {where.sql((result.keys or result).dialect or 'duckdb')}"
    except InputError:  # The engine has no way to write one of the rules.
        return ""
