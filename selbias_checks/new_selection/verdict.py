"""Pass, fail or inconclusive, and why: the result of a comparison with earlier batches or an upstream sample."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from selbias_checks.new_selection.batch import folded
from selbias_checks.new_selection.comparison import EXCLUDED, Comparison
from selbias_checks.new_selection.losses import MAX_REGIONS, RegionSearch
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import BaselineResult, BaselineSummary, Change, Loss
from selbias_checks.new_selection.search.columns import Scale
from selbias_checks.new_selection.search.features import Mask
from selbias_checks.regions.base import Region
from selbias_checks.results import RowCounts, Verdict
from selbias_checks.storage import shown
from selbias_checks.tables.base import Table
from selbias_checks.wording import counted, listed, rough_percent

MUST_SHOW = 0.1
"""A pass means little unless the samples could have shown the loss of a tenth of the rows."""

_MAX_DRIFT_NOTES = 3
"""The largest come first, and the rest are mostly the same drift seen through other columns."""

_ALL_THERE = 0.9
"""A region with this much of its share has lost nothing."""


@dataclass(frozen=True, kw_only=True)
class Reference:
    """What is known of the reference besides its batches."""

    drift: bool = True
    digest: str = ""
    named: Sequence[str] = ()
    """Columns that the user asked to have watched."""
    changes: Sequence[Change] = ()
    notes: Sequence[str] = ()


@dataclass(kw_only=True)
class Evidence:
    """What a comparison has found."""

    comparison: Comparison
    search: RegionSearch | None = None
    losses: Sequence[Loss] = ()
    lost_interval: tuple[int, int] = (0, 0)
    """Of all the rows lost."""
    p_value: float = 1.0
    """The least of the tests other than the search."""
    settled: tuple[Verdict, str] | None = None
    """A verdict that the caller has reached, which holds unless rows are missing."""
    counted: Sequence[str] = ()
    """Columns that were examined by their counts, whether or not the search could use them."""
    timed: bool = False
    """Whether the batch's own dates were examined for gaps."""
    small_as_usual: bool = False
    """Whether the batch is known to be of its usual size, however few rows that is."""
    notes: list[str] = field(default_factory=list)


def conclude(
    evidence: Evidence, reference: Reference, options: BaselineOptions, table: Table, **fields: Any
) -> BaselineResult:
    comparison, search = evidence.comparison, evidence.search
    *earlier, current = comparison.batches
    losses = sorted(evidence.losses, key=lambda loss: -loss.rows_lost)
    skipped = {name: why for name, why in comparison.skipped.items() if name not in evidence.counted}
    changes, notes, p_value = [*comparison.changes, *reference.changes], evidence.notes, evidence.p_value
    if search:
        skipped |= search.unexamined
        changes += search.changes
        notes = [*list(search.notes)[:_MAX_DRIFT_NOTES], *notes]
        p_value = min([p_value, search.p_value])
    if len(losses) >= MAX_REGIONS:
        notes = [f"The search stops at {MAX_REGIONS} regions. Accept or mend these to see any others.", *notes]
    examined = tuple(name for name in comparison.columns if name not in skipped)
    verdict, reason = _decide(evidence, losses, changes, examined, reference, options)
    if losses:
        lost = (sum(loss.rows_lost for loss in losses), *evidence.lost_interval)
        fraction, low, high = (rows / max(rows + current.rows_seen, 1) for rows in lost)
        fields |= {"lost_fraction": fraction, "lost_fraction_interval": (min(low, fraction), max(high, fraction))}
        p_value = min(loss.p_value for loss in losses)
    return BaselineResult(
        verdict=verdict,
        reason=reason,
        options=recorded(options),
        rows=RowCounts(current.rows_seen, current.rows_kept, 0),
        baseline=BaselineSummary(
            digest=reference.digest,
            drift=reference.drift,
            batches=tuple(batch.name for batch in earlier),
            rows=tuple(batch.rows_seen for batch in earlier),
        ),
        table_name=table.table_name or table.source,
        dialect=table.dialect,
        p_value=p_value if search or losses else None,
        confidence=1 - p_value if losses else 0.0,
        regions=tuple(loss.region for loss in losses if loss.region),
        losses=tuple(losses),
        detectable_fraction=search.detectable_fraction if search else None,
        changes=tuple(changes),
        notes=(*(c.explanation for c in changes), *notes, *reference.notes, *_skipped_notes(skipped, changes)),
        columns=examined,
        skipped_columns={name: str(why) for name, why in skipped.items()},
        **fields,
    )


def history_notes(batches: int) -> tuple[str, ...]:
    return ("With one earlier batch, drift could not be learned. Three or more give fewer false alarms.",) * (
        batches == 1
    )


def known_region_notes(regions: Sequence[Region], masks: Sequence[Mask], comparison: Comparison) -> list[str]:
    """A note on each known region that has lost nothing."""
    notes = []
    for region, mask in zip(regions, masks, strict=True):
        if not mask.any():
            notes.append(f"The known region {region} matches no row of this batch or its like, and may be removed.")
        elif comparison.shares(mask)[-1] > _ALL_THERE * mask[~comparison.current].mean() and not mask.all():
            notes.append(f"The known region {region} has lost no rows. While it is listed, it is not watched.")
    return notes


def recorded(options: BaselineOptions) -> dict[str, Any]:
    """The options for a result, with no password in a URL."""
    given = options.to_dict()
    return given | {name: shown(given[name]) for name in ("baseline", "upstream") if given[name]}


def _decide(
    evidence: Evidence,
    losses: Sequence[Loss],
    changes: Sequence[Change],
    examined: Sequence[str],
    reference: Reference,
    options: BaselineOptions,
) -> tuple[Verdict, str]:
    if losses:
        others = len(losses) - 1
        more = f" {counted(others, 'more kind of row is', 'more kinds of row are')} missing." if others else ""
        return "fail", _sentence(losses[0], reference.drift) + more
    if evidence.settled:
        return evidence.settled
    if doubt := _doubt(evidence, changes, examined, reference, options):
        return "inconclusive", doubt
    assert evidence.search
    reason = f"No kind of row is missing that {'the earlier batches' if reference.drift else 'the upstream table'} held"
    moved = [change.columns[0] for change in changes if change.kind == "moved"]
    if unexamined := [*evidence.search.unexamined, *(c.columns[0] for c in changes if c.kind == "absent")]:
        return "pass", f"{reason}, but {listed(map(repr, unexamined))} could not be examined."
    if moved:
        return "pass", f"{reason}, but values of {moved[0]!r} have changed."
    if evidence.search.detectable_fraction > max(MUST_SHOW, options.material_fraction):
        return "pass", f"{reason}, but in so small a batch only a large loss would show."
    return "pass", f"{reason}."


def _doubt(
    evidence: Evidence,
    changes: Sequence[Change],
    examined: Sequence[str],
    reference: Reference,
    options: BaselineOptions,
) -> str | None:
    """Why finding nothing is no pass."""
    search, comparison = evidence.search, evidence.comparison
    if search is None:
        return "No rows are left to compare."
    named = set(map(folded, reference.named))
    # An upstream table may have more columns than what was made from it.
    lost = [
        change.columns[0]
        for change in changes
        if change.kind in ("blank", "retyped")
        or (change.kind == "absent" and (reference.drift or folded(change.columns[0]) in named))
    ]
    most = len(search.unexamined) > len(examined)
    if lost := lost + [name for name in search.unexamined if most or folded(name) in named]:
        names = listed(map(repr, lost))
        return f"{names} can no longer be examined. If that is intended, name {_them(lost)} in `exclude`."
    varied = (feature for feature in search.search.features if len(feature.distinct) > 1)
    if (
        not evidence.counted
        and not evidence.timed
        and not any(feature.quantity.columns[0] in examined for feature in varied)
    ):
        return "No column could be examined."
    needed = max(MUST_SHOW, options.material_fraction)
    if search.detectable_fraction > needed and not evidence.small_as_usual:
        now = int(comparison.current.sum())
        before = len(comparison.current) - now
        return f"{now:,} rows against {before:,} in the baseline are too few to show the loss of {needed:.0%}."
    if search.cut_short:
        return "The table differs from the baseline in so many ways that the search was cut short."
    return None


def _them(columns: Sequence[str]) -> str:
    return "them" if columns[1:] else "it"


def _sentence(loss: Loss, drift: bool) -> str:
    since = f" They have been missing since {loss.since}." if loss.since else ""
    if loss.kind == "repeat":
        return f"No new rows have come: these are {loss.description}."
    if loss.kind == "volume":
        since = f" Batches have been small since {loss.since}." if loss.since else ""
        return f"The batch has {loss.counts[-1]:,} rows, where about {loss.expected_counts[-1]:,} were expected.{since}"
    expected, observed = rough_percent(loss.expected_share), rough_percent(loss.observed_share)
    if loss.kind == "gap":
        lead = f"{loss.description}. " if loss.description else ""
        return f"{lead}Rows with {loss.region} should be about {expected} of this batch and are {observed}."
    source = "earlier batches" if loss.shares[1:] else "the earlier batch"
    source = source if drift else "the upstream table"
    return f"Rows with {loss.name} were {expected} of {source} and are {observed} of this one.{since}"


def _skipped_notes(skipped: dict[str, str], changes: Sequence[Change]) -> list[str]:
    said = {name for change in changes for name in change.columns}
    by_reason: dict[str, list[str]] = {}
    for name, reason in skipped.items():
        if name not in said and reason != EXCLUDED:
            by_reason.setdefault(reason, []).append(name)
    return [
        f"Set aside as {reason}, but for their nulls: {', '.join(names)}."
        if reason == Scale.OPAQUE
        else f"Set aside, since each {reason}: {', '.join(names)}."
        for reason, names in by_reason.items()
    ]
