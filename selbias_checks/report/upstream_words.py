"""The result of a comparison by key, in words."""

from selbias_checks.new_selection.kept import KeyCounts
from selbias_checks.new_selection.result import BaselineResult, Loss
from selbias_checks.report.outline import Fact, Listing, Outline, Step, probability, verdict_word
from selbias_checks.wording import percent


def describe(result: BaselineResult) -> Outline:
    keys = result.keys
    assert keys is not None
    warnings = [change.explanation for change in result.changes]
    figures = [f"{percent(result.lost_fraction)} of rows lost"]
    if result.p_value is not None:
        figures.append(f"p = {probability(result.p_value)}".replace("= <", "<"))
    return Outline(
        title="New selection bias",
        verdict=verdict_word(result),
        headline=result.reason,
        figures=figures,
        facts=_facts(result, keys),
        listings=[listing for listing in _listings(result) if listing.rows],
        warnings=warnings,
        notes=[note for note in result.notes if note not in warnings],
        assumptions=[
            "A filter shows only through the upstream table's own columns. One on anything else looks like a random "
            "split, except as far as those columns follow it."
        ],
        steps=_steps(result, keys),
    )


def _facts(result: BaselineResult, keys: KeyCounts) -> list[Fact]:
    searched = f"{result.rows.used:,} searched" * (0 < result.rows.used < keys.upstream)
    facts = [
        Fact("Upstream rows", f"{keys.upstream:,}", searched),
        Fact("Rows", f"{result.rows.seen:,}", f"matched by {', '.join(result.options['key'])}"),
        Fact("Rows lost", f"{keys.lost:,}", percent(result.lost_fraction)),
    ]
    if keys.accepted:
        facts.append(Fact("In known regions", f"{keys.accepted:,}"))
    if keys.unexplained < keys.lost:
        others = keys.upstream - keys.lost - sum(loss.rows_found for loss in result.losses) + keys.unexplained
        share = percent(keys.unexplained / max(others, keys.unexplained, 1))
        facts.append(
            Fact("Unexplained", f"{keys.unexplained:,}", f"about {share} of the other rows" * bool(keys.unexplained))
        )
    facts += [Fact(name, f"{rows:,}") for name, rows in (("Added", keys.added), ("Repeated", keys.repeated)) if rows]
    if result.p_value is not None:
        facts += [
            Fact("p-value", probability(result.p_value), f"for the whole search; alpha {result.options['alpha']:g}"),
            Fact("Columns", f"{len(result.columns)} examined"),
        ]
    return facts + [Fact("Accepted", rule) for rule in result.options["known_regions"]]


def _listings(result: BaselineResult) -> list[Listing]:
    examples = [(str(n), text) for n, loss in enumerate(result.losses, 1) for text in loss.examples]
    header = ("Rule", "Rows with", "Lost", "Kept", "Example keys")
    return [
        Listing("What was dropped", header, [_loss_row(*pair) for pair in enumerate(result.losses, 1)]),
        Listing("Some lost texts", ("Rule", "Text"), examples),
        Listing("Columns set aside", ("Column", "Why"), [*result.skipped_columns.items()], brief=False),
    ]


def _loss_row(number: int, loss: Loss) -> tuple[str, ...]:
    low, high = loss.rows_lost_interval
    lost = f"{loss.rows_lost:,}" + f" ({low:,} to {high:,})" * (low < high)
    return str(number), loss.name, lost, f"{loss.rows_found:,}", "; ".join(loss.example_keys)


def _steps(result: BaselineResult, keys: KeyCounts) -> list[Step]:
    steps = []
    if result.regions:
        steps.append(
            Step("Fetch these rows from upstream, and find the step that drops them:", query=_query(result, keys))
        )
    if rules := [str(loss.region) for loss in result.losses if loss.region and loss.kind != "keys"]:
        steps.append(
            Step("If the loss is intended, accept it:", {"known_regions": [*result.options["known_regions"], *rules]})
        )
    if any(loss.kind == "keys" for loss in result.losses):
        steps.append(
            Step(
                "Whole groups of rows are gone, as after an inner join or a split by group. "
                "If that is intended, put their column in `exclude`."
            )
        )
    if any(loss.kind == "direction" for loss in result.losses):
        steps.append(Step("No rule describes a direction. If its loss is intended, put the vectors in `exclude`."))
    if result.retention:
        steps.append(Step("The selection is gradual, so `result.weights(table)` can offset it when you train a model."))
    return steps


def _query(result: BaselineResult, keys: KeyCounts) -> str:
    """Standard SQL has no fields and no words, so a frame gets DuckDB's, which can query it."""
    conditions = [region.sql(keys.dialect or "duckdb") for region in result.regions]
    if conditions[1:]:
        conditions = [f"({condition})" for condition in conditions]
    return f"select * from {keys.table_name or 'upstream'}\nwhere " + "\n   or ".join(conditions)
