"""A candidate with its status, before the number of segments is known."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from selbias_checks.regions.boundary import Boundary
from selbias_checks.selection import explanations
from selbias_checks.selection.auto import BESIDE_A_CUT, ECHO
from selbias_checks.selection.candidate import Candidate, spread_of
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.selection.result import Finding, Population, Status
from selbias_checks.selection.sample import Floats, Sample


@dataclass(frozen=True)
class Lead:
    """Its finding's status is what it would be if significant."""

    finding: Finding
    tested: bool
    """Whether its p-value is part of the check's: it is neither known nor explained away."""
    worth_a_note: bool
    worth_accepting: bool
    """Whether a team should know of it, because it fails this batch or might fail the next."""
    affected: tuple[str, ...]
    population: Population | None
    probes: dict[str, Floats]
    """A few of the rows along its border, by column."""
    tolerance: float
    """How far another boundary may lie from it there, in units of its margin, and still be the same."""

    def repeats(self, other: "Lead") -> bool:
        own, theirs = self.finding.boundary, other.finding.boundary
        signs = [{(name, c > 0) for name, c in boundary.coefficients.items()} for boundary in (own, theirs)]
        if signs[0] != signs[1]:
            return False
        with np.errstate(all="ignore"):
            stretch = np.mean([c / theirs.coefficients[name] for name, c in own.coefficients.items()])
            gap = own.intercept - stretch * theirs.intercept
            gap += sum(
                (c - stretch * theirs.coefficients[name]) * self.probes[name] for name, c in own.coefficients.items()
            )
            return bool(np.mean(np.abs(gap)) <= self.tolerance)


def to_lead(
    candidate: Candidate,
    boundary: Boundary,
    sample: Sample,
    known: str | None,
    options: SelectionOptions,
    group: str | None,
) -> Lead:
    rule, least_lost = str(boundary), options.min_lost_fraction
    if candidate.detector == "edge" and _is_part_and_whole(Boundary.parse(rule), sample):
        candidate = dataclasses.replace(candidate, kind="part_and_whole")
    status: Status
    if known is not None:
        status, explanation = "known", explanations.known(rule, known)
    elif candidate.doubt:
        status, explanation = "note", explanations.doubted(candidate, rule)
    elif candidate.lost_fraction < least_lost:
        status, explanation = "note", explanations.immaterial(candidate, rule, least_lost)
    else:
        status, explanation = "counts", explanations.evidence(candidate, rule)
    border, spread = candidate.border, spread_of(candidate.margin(sample))
    probes = sample.values[border.rows[:: 1 + len(border.rows) // 20]]
    finding = Finding(
        detector=candidate.detector,
        kind=candidate.kind,
        status=status,
        boundary=boundary,
        explanation=explanation,
        p_value=candidate.p_value,
        confidence=candidate.confidence,
        lost_fraction=candidate.lost_fraction,
        lost_fraction_interval=candidate.lost_fraction_interval,
        noise_scale=candidate.noise_scale and candidate.noise_scale / spread,
        group=group,
    )
    return Lead(
        finding,
        tested=known is None and not candidate.doubt,
        worth_a_note=status != "counts" and candidate.doubt not in (ECHO, BESIDE_A_CUT),
        worth_accepting=known is None
        and (candidate.borderline or (status == "counts" and candidate.p_value <= max(options.alpha, 0.01))),
        affected=tuple(sample.names[j] for j in candidate.affected),
        population=candidate.population,
        probes=dict(zip(sample.names, probes.T, strict=True)),
        tolerance=(border.precision + least_lost) / float(np.mean(1 / border.depth)) / spread * 0.8,
    )


def _is_part_and_whole(rule: Boundary, sample: Sample) -> bool:
    """Whether a rule says that amounts sum to no more than another amount, or shares to no more than the whole."""
    signs = sorted(rule.coefficients.values())
    amounts = sample.values[:, [sample.names.index(name) for name in rule.coefficients]]
    if len(signs) < 2 or set(signs[:-1]) != {-1} or np.mean(amounts < 0) > 0.01:
        return False
    return (signs[-1], rule.intercept) in ((1, 0), (-1, 1), (-1, 100))


def strength(lead: Lead) -> tuple[bool, float, float]:
    """A sort key that puts first the leads that could fail the table."""
    return lead.finding.status != "counts", lead.finding.p_value, -lead.finding.confidence


def distinct(leads: Iterable[Lead], most: int = 200) -> list[Lead]:
    """The first `most` leads that do not repeat an earlier one, as the same cut in another segment does."""
    kept: list[Lead] = []
    for lead in leads:
        if len(kept) < most and not any(
            str(lead.finding.boundary) == str(other.finding.boundary) or lead.repeats(other) for other in kept
        ):
            kept.append(lead)
    return kept
