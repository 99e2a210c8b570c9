"""The verdict on one batch, given the batches before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from selbias_checks.new_selection.batch import MAX_VALUES, Batch, named
from selbias_checks.new_selection.comparison import EXCLUDED, Comparison, compare
from selbias_checks.new_selection.history import volume
from selbias_checks.new_selection.history.accepted import accepted_batches, as_of
from selbias_checks.new_selection.history.findings import Findings
from selbias_checks.new_selection.history.movement import MOVES, moves, repeats_a_date
from selbias_checks.new_selection.history.situation import Situation
from selbias_checks.new_selection.history.timeline import Timeline, inferred
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import BaselineResult, Unwatched
from selbias_checks.new_selection.search.columns import Scale
from selbias_checks.new_selection.sizes import count_rows, measure
from selbias_checks.new_selection.verdict import MUST_SHOW, Evidence, Reference, conclude, known_region_notes
from selbias_checks.regions.base import Region
from selbias_checks.regions.reading import parse_region
from selbias_checks.tables.base import Table
from selbias_checks.tables.filters import ALWAYS
from selbias_checks.wording import listed


@dataclass(frozen=True, kw_only=True)
class Case:
    """A batch to judge. The optional parts are known when a table was cut by `batch_by`."""

    batches: Sequence[Batch]
    """Oldest first. The last is the one to judge."""
    table: Table
    recount: bool = True
    """Whether the regions that are found are counted in the table, or estimated from the sample."""
    column: str | None = None
    timeline: Timeline | None = None
    rows: Region | None = None
    """The judged batch's rows in the table."""


def judge(case: Case, reference: Reference, options: BaselineOptions, **fields: Any) -> BaselineResult:
    known = [*map(parse_region, options.known_regions)]
    comparison, moving, clocks = _lined_up(case.batches, case.column, case.timeline, options)
    evidence = Evidence(comparison=comparison)
    if not comparison.rows[:-1].any():
        evidence.settled = "inconclusive", "No earlier batch has any rows. If this is the wrong one, name the `batch`."
        return conclude(evidence, reference, options, case.table, **fields)
    timeline = next(iter(clocks), Timeline.undated(len(case.batches)))
    kept = ~accepted_batches(known, comparison, timeline, moving)
    if not kept.all() and comparison.rows[:-1][kept[:-1]].any():
        batches = [batch for batch, keep in zip(case.batches, kept, strict=True) if keep]
        comparison = evidence.comparison = compare(batches, options.exclude)
        _mark_moving(comparison, moving)
        timeline, clocks = timeline.of(kept), [clock.of(kept) for clock in clocks]
    masks = [as_of(region, len(comparison.batches) - 1, comparison, timeline, moving) for region in known]
    evidence.notes += known_region_notes(known, masks, comparison)
    situation = Situation(comparison, timeline, options, np.any([comparison.current & False, *masks], axis=0))
    if not _is_old(case, situation, moving, evidence):
        watched = [clock for clock in clocks if comparison.skipped.get(str(clock.column)) == MOVES]
        fields |= _examine(case, situation, moving, watched, evidence)
    return conclude(evidence, reference, options, case.table, **fields)


def _lined_up(
    batches: Sequence[Batch], column: str | None, calendar: Timeline | None, options: BaselineOptions
) -> tuple[Comparison, list[str], list[Timeline]]:
    """The comparison, its columns that move with the batch, and their timelines, the most telling first."""
    comparison = compare(batches, options.exclude)
    columns = {name: c for name, c in comparison.columns.items() if name in comparison.usable or name == column}
    moving = [name for name, c in columns.items() if name == column or moves(c.values, c.kind, comparison)]
    dates = [columns[name] for name in moving if columns[name].kind == Scale.DATE]
    moving += [name for name, c in columns.items() if name not in moving and any(repeats_a_date(c, d) for d in dates)]
    _mark_moving(comparison, moving)
    dated = [name for name in moving if columns[name].kind == Scale.DATE and not (calendar and name == column)]
    clocks = [inferred(name, comparison.by_batch(columns[name].values)) for name in dated]
    clocks.sort(key=lambda clock: (clock.length is None, np.isnan(columns[str(clock.column)].values).sum()))
    return comparison, moving, [*filter(None, [calendar]), *clocks]


def _mark_moving(comparison: Comparison, moving: Sequence[str]) -> None:
    comparison.skipped |= {name: MOVES for name in moving if comparison.skipped.get(name) != EXCLUDED}


def _is_old(case: Case, situation: Situation, moving: Sequence[str], evidence: Evidence) -> bool:
    """Settle the verdict if the table's rows are those of earlier batches."""
    comparison = situation.comparison
    if not all(situation.in_play) or not comparison.rows[-1]:
        return False
    held, is_all = volume.held_batches(comparison, [name for name in moving if name != case.column])
    names = [comparison.batches[n].name for n in held]
    if held and not is_all and not case.column:
        span = names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"
        evidence.settled = (
            "inconclusive",
            f"The table still holds the rows of the baseline (batch {span}), which would hide what the newest batch "
            "lacks. Check the new rows alone, or give `batch_by` in place of the baseline.",
        )
    elif (copied := volume.copied_batch(comparison, moving)) is not None:
        evidence.losses = [
            volume.repeated(situation, case.rows, f"the rows of batch {comparison.batches[copied].name}")
        ]
    elif is_all:
        evidence.losses = [volume.repeated(situation, case.rows, f"rows with the dates of batch {names[0]}")]
    for loss in evidence.losses:
        evidence.lost_interval = loss.rows_lost_interval
    return bool(evidence.settled or evidence.losses)


def _examine(
    case: Case, situation: Situation, moving: Sequence[str], clocks: Sequence[Timeline], evidence: Evidence
) -> dict[str, Any]:
    """Fill in the evidence, and give the result's fields that only a history has."""
    comparison, known, fields = situation.comparison, situation.out, {}
    if not situation.in_play[0]:
        evidence.settled = "pass", "The known regions accept the whole batch."
    elif not situation.volume.share[0] and not comparison.rows[-1]:
        evidence.settled = "pass", "The batch has no rows, as is usual on this day or at this hour."
    elif situation.in_play[1] and comparison.rows[-1]:
        findings = Findings(situation, moving, clocks)
        findings.run()
        findings.search.withdraw_notes(situation.out)
        counts = count_rows(
            findings.found,
            comparison,
            case.table if case.recount else None,
            case.rows.filter() if case.rows else ALWAYS,
        )
        evidence.losses, evidence.lost_interval = measure(findings.found, counts, comparison, known)
        evidence.search, unwatched = findings.search, findings.labels.unwatched()
        evidence.counted = [tally.column for tally in findings.labels.tallies if tally.regular > 1]
        evidence.timed = bool(clocks)
        evidence.small_as_usual = situation.options.volume and situation.is_long
        evidence.notes += [*findings.labels.notes, *_blind_spots(findings, unwatched, comparison)]
        largest = max(
            zip(evidence.losses, findings.found, strict=True), key=lambda pair: pair[0].rows_lost, default=None
        )
        fields = {"unwatched": unwatched, "profiles": largest[1].profiles if largest else ()}
    if small := volume.too_small(situation, case.rows, evidence.notes):
        evidence.losses = [*evidence.losses, small]
        low, high = np.add(evidence.lost_interval, small.rows_lost_interval).tolist()
        evidence.lost_interval = low, high
    return fields


def _blind_spots(findings: Findings, unwatched: dict[str, Unwatched], comparison: Comparison) -> list[str]:
    notes, search = [], findings.search
    if unwatched:
        parts = [f"{rare.values:,} of {name} ({rare.share:.1%} of the rows)" for name, rare in unwatched.items()]
        notes.append(f"Values too rare or unsteady to watch one by one: {listed(parts)}.")
    uncounted = [name for name in comparison.batches[-1].too_many if named(comparison.skipped, name) is None]
    if uncounted:
        notes.append(f"With over {MAX_VALUES:,} values, these are sampled and not counted: {', '.join(uncounted)}.")
    if weak := [f.name for f in search.search.features if 1 < f.repeats > MUST_SHOW / search.detectable_fraction]:
        sentence = (
            "Many rows share each value, and the values change with the batch, so only a large loss would show in"
        )
        notes.append(f"{sentence} {', '.join(weak)}.")
    return notes
