"""Examining one segment of a table. This is the part that a distributed table runs where its rows are."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from selbias_checks.results import Progress, RowCounts
from selbias_checks.selection.candidate import Candidate
from selbias_checks.selection.detectors import detectors_for
from selbias_checks.selection.detectors.base import Search
from selbias_checks.selection.findings import Footprint, strength, to_finding
from selbias_checks.selection.known import Accepted, accepted_as, written_as
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.selection.picture import draw
from selbias_checks.selection.result import Finding, Picture, Population
from selbias_checks.selection.rounding import simplify, to_boundary
from selbias_checks.selection.sample import prepare
from selbias_checks.tables.base import Key, Segment

_FEWEST_ROWS = 40
_ROWS_PER_COLUMN = 10


@dataclass(frozen=True, kw_only=True)
class SegmentReport:
    key: Key
    name: str | None
    rows: RowCounts
    unjudged: str | None = None
    """Why an absence of findings here means nothing, as a clause."""
    set_aside: dict[str, str] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    """By strength. The three fields after `footprints` describe the first."""
    footprints: dict[str, Footprint] = field(default_factory=dict)
    """By the text of their boundaries."""
    affected: tuple[str, ...] = ()
    population: Population | None = None
    picture: Picture | None = None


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

    detectors, rng = detectors_for(options.method), np.random.default_rng(options.seed)
    candidates: list[Candidate] = []
    for detector in detectors:
        if progress:
            progress(f"{detector.step} ({name})" if name else detector.step)
        level = options.alpha / len(detectors)
        search = Search(sample=sample, options=options, accepted=accepted, earlier=candidates, level=level, rng=rng)
        candidates = [*candidates, *(simplify(candidate, sample) for candidate in detector.find(search))]

    by_name, least_lost = dict(zip(columns, segment.values.T, strict=True)), options.min_lost_fraction
    pairs, footprints = [], {}
    for candidate in candidates:
        boundary = to_boundary(candidate, sample)
        known = written_as(boundary, accepted) or accepted_as(candidate, sample, by_name, accepted, least_lost)
        pairs.append((to_finding(candidate, boundary, sample, known, least_lost, name or None), candidate))
        footprints[str(boundary)] = Footprint.of(candidate, boundary, sample, least_lost)
    pairs.sort(key=lambda pair: strength(pair[0]))
    first, best = pairs[0]
    return dataclasses.replace(
        unfitted,
        rows=dataclasses.replace(unfitted.rows, used=n),
        unjudged=_too_few(n, needed) if n < needed else None,
        set_aside=set_aside,
        findings=tuple(finding for finding, _ in pairs),
        footprints=footprints,
        affected=tuple(sample.names[j] for j in best.affected),
        population=best.population,
        picture=draw(best, first.boundary, sample),
    )


def _rows_to_pass(options: SelectionOptions, columns: int) -> int:
    return max(_ROWS_PER_COLUMN * columns, *(detector.fewest_rows for detector in detectors_for(options.method)))


def _too_few(rows: int, needed: int) -> str:
    return f"there {'is 1 usable row' if rows == 1 else f'are {rows} usable rows'} and at least {needed} are needed"
