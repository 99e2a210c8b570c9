"""Pass, fail or inconclusive, and why: the result of the history check."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from selbias_checks.new_selection.comparison import EXCLUDED
from selbias_checks.new_selection.history.findings import MAX_FINDINGS
from selbias_checks.new_selection.history.judge import Evidence, judge
from selbias_checks.new_selection.history.lineup import Case, Lineup, lined_up
from selbias_checks.new_selection.history.movement import MOVES
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import BaselineResult, BaselineSummary, Change, Loss
from selbias_checks.new_selection.search.columns import Scale
from selbias_checks.new_selection.verdict import Reference, recorded
from selbias_checks.results import RowCounts, Verdict
from selbias_checks.tables.base import Table
from selbias_checks.wording import counted, listed

_MUST_SHOW = 0.1
"""A pass means little unless the samples could have shown the loss of a tenth of the rows."""


def check(case: Case, reference: Reference, options: BaselineOptions, table: Table, **fields: Any) -> BaselineResult:
    lineup = lined_up(case, options)
    evidence, comparison = judge(lineup), lineup.comparison
    *earlier, current = comparison.batches
    absent = [name for name, kind in comparison.empty.items() if kind == "absent" and name in earlier[-1].columns]
    changes = [
        *evidence.changes,
        *(Change("absent", (name,), f"Column {name!r} is in the baseline and not in this table.") for name in absent),
        *comparison.changes,
        *reference.changes,
    ]
    skipped = {name: why for name, why in comparison.skipped.items() if name not in evidence.examined}
    skipped |= dict.fromkeys(evidence.opaque, Scale.OPAQUE)
    skipped |= {name: MOVES for name in lineup.moving if comparison.skipped.get(name) != EXCLUDED}
    losses = [replace(loss, region=loss.region and case.printed(loss.region)) for loss in evidence.losses]
    losses.sort(key=lambda loss: -loss.rows_lost)
    moved = [c for c in evidence.changes if losses and losses[0].region and c.columns == losses[0].region.columns]
    failed: tuple[Verdict, str] | None = ("fail", explained(losses, moved)) if losses else None
    verdict, why = failed or _without_losses(lineup, evidence, changes)
    title = lineup.timeline.title(fields.get("batch"))
    notes = [*(change.explanation for change in changes), *evidence.short, *evidence.notes, *lineup.accepted.notes()]
    if len(losses) >= MAX_FINDINGS:
        notes.insert(0, f"The check stops at {MAX_FINDINGS} findings. Accept or mend these to see any others.")
    return BaselineResult(
        verdict=verdict,
        reason=f"{_size(title, lineup, evidence, table.table_name)} {why}",
        options=recorded(options),
        rows=RowCounts(current.rows_seen, current.rows_kept, 0),
        baseline=BaselineSummary(
            digest=reference.digest,
            drift=True,
            batches=tuple(batch.name for batch in earlier),
            rows=tuple(batch.rows_seen for batch in earlier),
        ),
        batch_title=title,
        holiday=lineup.holiday,
        usual_rows=evidence.usual_rows,
        table_name=table.table_name or table.source,
        dialect=table.dialect,
        detectable_fraction=evidence.detectable_fraction,
        changes=tuple(changes),
        notes=(*notes, *reference.notes, *_blind_spots(evidence, skipped, changes)),
        columns=tuple(name for name in comparison.columns if name not in skipped),
        skipped_columns={name: str(why) for name, why in skipped.items()},
        unwatched=evidence.unwatched,
        profiles=evidence.profiles,
        **{"p_value": evidence.p_value, **with_losses(losses, current.rows_seen), **fields},
    )


def with_losses(losses: Sequence[Loss], rows: int) -> dict[str, Any]:
    """The fields of a result that follow from its losses, in a batch of so many rows."""
    if not losses:
        return {}
    lost = sum(loss.rows_lost for loss in losses)
    reach = np.hypot.reduce([0, *(loss.rows_lost_interval[1] - loss.rows_lost for loss in losses)])
    rows *= all(loss.kind != "repeat" for loss in losses)
    fraction, low, high = (float(n / max(n + rows, 1)) for n in (lost, max(lost - reach, min(lost, 1)), lost + reach))
    p_value = min(loss.p_value for loss in losses)
    return {
        "losses": tuple(losses),
        "regions": tuple(loss.region for loss in losses if loss.region),
        "lost_fraction": fraction,
        "lost_fraction_interval": (low, high),
        "p_value": p_value,
        "confidence": 1 - p_value,
    }


def explained(losses: Sequence[Loss], changes: Sequence[Change] = ()) -> str:
    """The largest loss in a sentence or two, and how many others there are."""
    loss, sentences = losses[0], []
    came = f"{loss.rows_found:,} came, of about {loss.rows_expected:,}"
    if loss.kind == "repeat":
        sentences.append(f"No new rows have come: these are {loss.description}.")
    elif loss.kind == "volume":
        sentences.append(f"Too few rows have come in {loss.description}." if loss.rows_found else "No rows have come.")
    elif loss.kind == "keys":
        sentences.append(
            f"Far more keys are absent than usual: {loss.description}, with about {loss.rows_lost:,} rows."
        )
    else:
        sentences += [f"{loss.description}."] if loss.kind == "gap" and loss.description else []
        sentences.append(f"Rows with {loss.name} are missing: {came}.")
    sentences += [f"This began in batch {loss.since}."] if loss.since else []
    sentences += [change.explanation for change in changes[:1]]
    if others := len(losses) - 1:
        sentences.append(f"{counted(others, 'more kind of row is', 'more kinds of row are')} missing.")
    return " ".join(sentences)


def _size(title: str, lineup: Lineup, evidence: Evidence, table: str | None) -> str:
    """The batch and its rows against the usual."""
    subject = f"{table}: {title}" if table else title
    subject += f", {lineup.holiday}," if lineup.holiday else ""
    usual = "" if evidence.usual_rows is None else f", where about {evidence.usual_rows:,} are usual"
    return f"{subject} has {counted(int(lineup.comparison.rows[-1]), 'row')}{usual}."


def _without_losses(lineup: Lineup, evidence: Evidence, changes: Sequence[Change]) -> tuple[Verdict, str]:
    if evidence.settled:
        return evidence.settled
    if unfit := [change.columns[0] for change in changes if change.kind in ("absent", "retyped")]:
        advice = f"If that is intended, name {'them' if unfit[1:] else 'it'} in `exclude`."
        return "inconclusive", f"{listed(map(repr, unfit))} can no longer be examined. {advice}"
    if not evidence.examined:
        return "inconclusive", "No column could be examined."
    for region in lineup.accepted.overdue():
        advice = "Accept the loss for longer or for good, or remove the rule."
        return "inconclusive", f"The known region {region} has run out, and its rows are not back. {advice}"
    needed = max(_MUST_SHOW, lineup.options.material_fraction)
    is_small = (evidence.detectable_fraction or 0) > needed
    if is_small and not lineup.options.volume:
        return "inconclusive", f"These are too few to show the loss of {needed:.0%}."
    if evidence.short:
        return "pass", evidence.short[0]
    reason = "No kind of row is missing that the earlier batches held"
    if shifted := [repr(change.columns[0]) for change in evidence.changes]:
        return "pass", f"{reason}, but the values of {listed(shifted)} have shifted."
    return "pass", f"{reason}, but in so small a batch only a large loss would show." if is_small else f"{reason}."


def _blind_spots(evidence: Evidence, skipped: Mapping[str, str], changes: Sequence[Change]) -> Iterator[str]:
    if evidence.unwatched:
        parts = (
            f"{rare.values:,} of {name} ({rare.share:.1%} of the rows)" for name, rare in evidence.unwatched.items()
        )
        yield f"Some values are too rare or unsteady to watch one by one: {listed(parts)}."
    said = {name for change in changes for name in change.columns}
    for why in dict.fromkeys(skipped.values()):
        names = ", ".join(name for name in skipped if skipped[name] == why and name not in said)
        if names and why == Scale.OPAQUE:
            yield f"Only missing values were checked in these columns, which look like {why}: {names}."
        elif names and why != EXCLUDED:
            yield f"These columns were set aside, since each {why}: {names}."
