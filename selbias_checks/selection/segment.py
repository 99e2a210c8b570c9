"""Examining one segment of a table. This is the part that a distributed table runs where its rows are."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field

from selbias_checks.results import Progress, RowCounts
from selbias_checks.selection.known import Accepted, accepted_as, written_as
from selbias_checks.selection.lead import Lead, strength, to_lead
from selbias_checks.selection.methods import propose
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.selection.picture import draw
from selbias_checks.selection.result import Picture
from selbias_checks.selection.rounding import simplify, to_boundary
from selbias_checks.selection.sample import prepare
from selbias_checks.tables.base import Key, Segment

_FEWEST_ROWS = 40
_ROWS_PER_COLUMN = 10
_FEWEST_ROWS_WITHOUT_ASSUMPTION = 100


@dataclass(frozen=True, kw_only=True)
class SegmentReport:
    key: Key
    name: str | None
    rows: RowCounts
    unjudged: str | None = None
    """Why an absence of findings here means nothing, as a clause."""
    set_aside: dict[str, str] = field(default_factory=dict)
    leads: tuple[Lead, ...] = ()
    """Those that could count first, by strength."""
    picture: Picture | None = None
    """Of the first lead."""


def examine(
    segment: Segment,
    *,
    columns: Sequence[str],
    group_by: Sequence[str],
    accepted: Sequence[Accepted],
    options: SelectionOptions,
    progress: Progress | None = None,
) -> SegmentReport:
    name = ", ".join(
        f"{column}={'null' if value is None else value}" for column, value in zip(group_by, segment.key, strict=True)
    )
    n = len(segment.values)
    unfitted = SegmentReport(
        key=segment.key,
        name=name or None,
        rows=RowCounts(segment.rows_seen, 0, segment.rows_seen - segment.rows_usable),
    )
    if n < _FEWEST_ROWS:
        return dataclasses.replace(unfitted, unjudged=_too_few(n, _rows_to_pass(options, 1)))
    sample, set_aside = prepare(columns, segment.values)
    if sample is None:
        return dataclasses.replace(unfitted, unjudged="every column is constant", set_aside=set_aside)
    needed = _rows_to_pass(options, sample.width)
    if n < _ROWS_PER_COLUMN * sample.width:
        return dataclasses.replace(unfitted, unjudged=_too_few(n, needed), set_aside=set_aside)

    def report_step(step: str) -> None:
        if progress:
            progress(f"{step} ({name})" if name else step)

    by_name = dict(zip(columns, segment.values.T, strict=True))
    pairs = []
    for proposed in propose(sample, options, report_step):
        candidate = simplify(proposed, sample)
        boundary = to_boundary(candidate, sample)
        known = written_as(boundary, accepted) or accepted_as(
            candidate, sample, by_name, accepted, options.min_lost_fraction
        )
        pairs.append((to_lead(candidate, boundary, sample, known, options, name or None), candidate))
    pairs.sort(key=lambda pair: strength(pair[0]))
    return dataclasses.replace(
        unfitted,
        rows=dataclasses.replace(unfitted.rows, used=n),
        unjudged=_too_few(n, needed) if n < needed else None,
        set_aside=set_aside,
        leads=tuple(lead for lead, _ in pairs),
        picture=draw(pairs[0][1], pairs[0][0].finding.boundary, sample),
    )


def _rows_to_pass(options: SelectionOptions, columns: int) -> int:
    least = _FEWEST_ROWS if options.method in ("exp", "inv") else _FEWEST_ROWS_WITHOUT_ASSUMPTION
    return max(least, _ROWS_PER_COLUMN * columns)


def _too_few(rows: int, needed: int) -> str:
    return f"there {'is 1 usable row' if rows == 1 else f'are {rows} usable rows'} and at least {needed} are needed"
