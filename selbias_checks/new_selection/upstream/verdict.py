"""Pass, fail or inconclusive against an upstream table, with a key or without, and why."""

from collections.abc import Sequence
from typing import Any

from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import BaselineResult, Change, Loss
from selbias_checks.new_selection.upstream.account import Entry
from selbias_checks.new_selection.upstream.privacy import without_private_labels
from selbias_checks.new_selection.verdict import recorded
from selbias_checks.results import Verdict
from selbias_checks.tables.base import Table
from selbias_checks.wording import counted, rough_percent

MUST_SHOW = 0.1
"""A pass means little unless a filter that took a tenth of the rows, or all the lost ones, would have shown."""


def conclude(
    table: Table,
    options: BaselineOptions,
    *,
    entries: Sequence[Entry] = (),
    faults: Sequence[str] = (),
    doubt: str | None = None,
    passing: str,
    changes: Sequence[Change],
    notes: Sequence[str] = (),
    **fields: Any,
) -> BaselineResult:
    """The result, with these other `fields`.

    Args:
        entries: The rules that were found.
        faults: A sentence on each other cause of a fail.
        doubt: Why finding nothing is no pass.
        passing: The reason for a pass.
    """
    entries = sorted(entries, key=lambda entry: -entry.loss.rows_lost)
    failing = [entry for entry in entries if entry.fails]
    verdict: Verdict = "fail" if failing or faults else "inconclusive" if doubt else "pass"
    if failing:
        losses = tuple(entry.loss for entry in entries)
        more = [f"{counted(len(losses) - 1, 'more rule holds', 'more rules hold')} lost rows."] if losses[1:] else []
        faults = [_sentence(failing[0].loss, "keys" in fields), failing[0].remark, *more, *faults]
        fields["p_value"] = min(entry.loss.p_value for entry in failing)
        fields |= {"losses": losses, "regions": tuple(loss.region for loss in losses if loss.region)}
        fields["confidence"] = 1 - fields["p_value"]
    else:
        notes = [*(_small_loss(entry.loss) for entry in entries), *notes]
    if not options.examples:
        fields["profiles"] = tuple(map(without_private_labels, fields.get("profiles", ())))
    return BaselineResult(
        verdict=verdict,
        reason=" ".join(filter(None, faults)) or doubt or passing,
        options=recorded(options),
        table_name=table.table_name or table.source,
        dialect=table.dialect,
        changes=tuple(changes),
        notes=(*(change.explanation for change in changes), *notes),
        **fields,
    )


def too_much_dropped(share: float, options: BaselineOptions) -> str:
    beyond = ", beyond what is accepted" if options.known_regions else ""
    return (
        f"{rough_percent(share)} of the upstream rows were dropped evenly{beyond}. "
        f"`max_loss` allows {rough_percent(options.max_loss)}."
    )


def _sentence(loss: Loss, by_key: bool) -> str:
    if not by_key:
        before, now = rough_percent(loss.expected_share), rough_percent(loss.observed_share)
        return f"Rows with {loss.name} were {before} of the upstream table and are {now} of this one."
    if not loss.rows_found:
        return f"All {counted(loss.rows_lost, 'row')} with {loss.name} were dropped."
    if loss.keeps is None:
        return f"Rows with {loss.name} were dropped: {loss.rows_lost:,} are lost, and {loss.rows_found:,} are left."
    return (
        f"Rows with {loss.name} were kept at {rough_percent(loss.keeps)} of the others' rate: "
        f"{loss.rows_lost:,} are lost, and {loss.rows_found:,} are left."
    )


def _small_loss(loss: Loss) -> str:
    rows = f"{loss.rows_lost:,} of {loss.rows_expected:,}"
    return f"Rows with {loss.name} were dropped ({rows}), but too few to count under `min_lost_fraction`."
