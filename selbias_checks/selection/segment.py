"""Examining one segment of a table. This is the part that a distributed table runs where its rows are."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from selbias_checks.regions.boundary import Boundary
from selbias_checks.results import Progress, RowCounts
from selbias_checks.selection.data.prepare import TOO_COARSE, Prepared, prepare
from selbias_checks.selection.data.sample import FEWEST_ROWS, ROWS_PER_COLUMN
from selbias_checks.selection.detectors import detectors_for
from selbias_checks.selection.detectors.base import Detector, DetectorInput
from selbias_checks.selection.detectors.edge.trial_cuts import End, column_ends
from selbias_checks.selection.findings.candidate import Candidate
from selbias_checks.selection.findings.finding import Finding, Picture, Population, strength
from selbias_checks.selection.findings.known import Accepted, accepted_as, tightens
from selbias_checks.selection.findings.picture import draw
from selbias_checks.selection.findings.repeats import Footprint, without_traces
from selbias_checks.selection.findings.rounding import simplify, to_boundary
from selbias_checks.selection.findings.status import to_finding
from selbias_checks.selection.numerics.shape import Floats, distinct_rows
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.tables.base import Segment
from selbias_checks.tables.groups import EXACT_FLOATS, Key, segment_name
from selbias_checks.wording import counted


@dataclass(frozen=True, kw_only=True)
class SegmentReport:
    key: Key
    name: str | None
    rows: RowCounts
    sampled: bool = False
    """Whether `rows.dropped` is an estimate, because the fit saw only some of the rows."""
    unjudged: str | None = None
    """Why an absence of findings here means nothing, as a clause."""
    set_aside: dict[str, str] = field(default_factory=dict)
    placeholders: dict[str, list[float]] = field(default_factory=dict)
    huge: tuple[str, ...] = ()
    """The columns with values so large that floats might merge them."""
    together: tuple[str, ...] = ()
    """The columns that were fitted together."""
    ends: tuple[End, ...] = ()
    """Only when asked for."""
    findings: tuple[Finding, ...] = ()
    """By strength. The three fields after `footprints` describe the first."""
    footprints: dict[str, Footprint] = field(default_factory=dict)
    """By the findings' rules."""
    affected: tuple[str, ...] = ()
    population: Population | None = None
    picture: Picture | None = None


def examine(
    segment: Segment,
    *,
    columns: Sequence[str],
    dates: Sequence[str],
    group_by: Sequence[str],
    accepted: Sequence[Accepted],
    options: SelectionOptions,
    ends: bool = False,
    progress: Progress | None = None,
) -> SegmentReport:
    name, n = segment_name(group_by, segment.key) or None, len(segment.values)
    detectors = detectors_for(options.method)
    needed = max(detector.fewest_rows for detector in detectors)
    report = SegmentReport(
        key=segment.key, name=name, rows=RowCounts(segment.rows_seen, 0, segment.rows_seen - segment.rows_usable)
    )
    if n < FEWEST_ROWS:
        return dataclasses.replace(report, unjudged=_too_few(n, needed))
    only_models = all(detector.fits_one_model for detector in detectors)
    prepared = prepare(columns, segment.values, dates, options.family if only_models else None)
    huge = tuple(name for name, values in prepared.columns.items() if (np.abs(values) > EXACT_FLOATS).any())
    report = dataclasses.replace(report, set_aside=prepared.set_aside, placeholders=prepared.placeholders, huge=huge)
    if prepared.samples is None:
        why = f"has {TOO_COARSE}" if TOO_COARSE in prepared.set_aside.values() else "is constant or nearly empty"
        return dataclasses.replace(report, unjudged=f"every column {why}")
    sample, screened, joint = prepared.samples
    continuous = only_models and options.family != "poisson"
    if continuous and joint.width > 1 and (kinds := len(distinct_rows(joint.z))) < ROWS_PER_COLUMN * joint.width:
        return dataclasses.replace(report, unjudged=f"only {kinds} of its rows differ, too few for this method")

    search = DetectorInput(
        sample=sample,
        screened=screened,
        joint=joint,
        accepted=accepted,
        earlier=(),
        guarded=options.method == "auto",
        level=options.alpha / len(detectors),
        family=options.family,
        rng=np.random.default_rng(options.seed),
    )
    boundaries: dict[Candidate, Boundary] = {}
    for detector in detectors:
        if progress:
            progress(f"{detector.step} ({name})" if name else detector.step)
        so_far = dataclasses.replace(search, earlier=tuple(boundaries))
        boundaries.update(_propose(detector, so_far, prepared.columns, options.min_lost_fraction))

    found = {candidate: to_finding(candidate, boundaries[candidate], options, name) for candidate in boundaries}
    ranked = sorted(without_traces(found), key=lambda candidate: strength(found[candidate]))
    used = joint.rows if joint.width else n
    report = dataclasses.replace(
        report,
        rows=RowCounts(segment.rows_seen, used, segment.rows_seen - round(segment.rows_usable * used / n)),
        sampled=not segment.is_whole,
        unjudged=_shortcoming(prepared, segment, detectors, options),
        together=joint.names,
        ends=tuple(column_ends(sample, options.alpha / len(detectors))) if ends else (),
    )
    if not ranked:
        return report
    best = ranked[0]
    return dataclasses.replace(
        report,
        findings=tuple(found[candidate] for candidate in ranked),
        footprints={found[c].rule: Footprint.of(c, boundaries[c], options.min_lost_fraction) for c in ranked},
        affected=tuple(best.sample.names[j] for j in best.affected),
        population=best.population,
        picture=draw(best, boundaries[best], joint),
    )


def _propose(
    detector: Detector, search: DetectorInput, columns: Mapping[str, Floats], material: float
) -> Iterator[tuple[Candidate, Boundary]]:
    """The detector's candidates with their printed boundaries, marked where they are accepted."""
    for _ in range(1 + len(search.accepted) * detector.fits_one_model):
        candidates = []
        for candidate in map(simplify, detector.find(search)):
            boundary = to_boundary(candidate)
            if known := accepted_as(candidate, boundary, columns, search.accepted, material):
                candidate = dataclasses.replace(candidate, accepted_as=known)
            elif candidate.may_be_a_cut and candidate.doubt and tightens(candidate, boundary, columns, search.accepted):
                candidate = dataclasses.replace(candidate, doubt=None, kind="cut")
            candidates.append(candidate)
            yield candidate, boundary
        seen = {None, *(other.accepted_as for other in search.earlier)}
        if not any(candidate.accepted_as not in seen and candidate.p_value <= search.level for candidate in candidates):
            return
        # A second look is guarded: rows that one cut does not explain are seldom of the assumed shape either.
        search = dataclasses.replace(search, earlier=(*search.earlier, *candidates), guarded=True)


def _shortcoming(
    prepared: Prepared, segment: Segment, detectors: Sequence[Detector], options: SelectionOptions
) -> str | None:
    """Why finding nothing would be no pass."""
    assert prepared.samples
    _, screened, joint = prepared.samples
    present = {name: np.isfinite(values).mean() * segment.rows_usable for name, values in prepared.columns.items()}
    # A column that the caller named must be there to be judged. Of those chosen by default, one is enough.
    name = (min if options.columns else max)(present, key=present.__getitem__)
    if present[name] < segment.rows_seen / 2:
        return f"column {name!r} is null or a placeholder in most rows"
    if options.columns and (coarse := [name for name, why in prepared.set_aside.items() if why == TOO_COARSE]):
        return f"column {coarse[0]!r} has {TOO_COARSE}"
    rows, needed = screened.rows, max(detector.fewest_rows for detector in detectors)
    if all(detector.fits_one_model for detector in detectors):
        if not joint.width:
            return "this method cannot fit dates"
        rows, needed = joint.rows, max(needed, ROWS_PER_COLUMN * len(screened.names - prepared.set_aside.keys()))
    return _too_few(rows, needed) if rows < needed else None


def _too_few(rows: int, needed: int) -> str:
    return f"there {'is' if rows == 1 else 'are'} {counted(rows, 'usable row')} and at least {needed} are needed"
