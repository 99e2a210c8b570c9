"""From a candidate to a finding with its status, and which findings repeat one another."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from selbias_checks.regions.boundary import Boundary
from selbias_checks.selection import explanations
from selbias_checks.selection.candidate import Candidate, spread_of
from selbias_checks.selection.result import Finding, Status
from selbias_checks.selection.sample import Floats, Sample


def to_finding(
    candidate: Candidate, boundary: Boundary, sample: Sample, known: str | None, least_lost: float, group: str | None
) -> Finding:
    """Its status is what it would be if significant, which depends on the number of segments."""
    rule = str(boundary)
    if not candidate.assumption and _is_part_and_whole(Boundary.parse(rule), sample):
        candidate = dataclasses.replace(candidate, kind="part_and_whole")
    status: Status
    if known is not None:
        status, explanation = "known", explanations.known(rule, known)
    elif candidate.doubt:
        status, explanation = "note", explanations.doubted(candidate, rule, candidate.doubt)
    elif candidate.lost_fraction < least_lost:
        status, explanation = "note", explanations.immaterial(candidate, rule, least_lost)
    else:
        status, explanation = "counts", explanations.evidence(candidate, rule)
    return Finding(
        detector=candidate.detector,
        kind=candidate.kind,
        status=status,
        boundary=boundary,
        explanation=explanation if candidate.converged else f"{explanation} A fit behind this did not converge.",
        p_value=candidate.p_value,
        confidence=candidate.confidence,
        lost_fraction=candidate.lost_fraction,
        lost_fraction_interval=candidate.lost_fraction_interval,
        noise_scale=candidate.noise_scale and candidate.noise_scale / spread_of(candidate.margin(sample)),
        group=group,
        doubt=candidate.doubt,
        borderline=candidate.borderline,
    )


def _is_part_and_whole(rule: Boundary, sample: Sample) -> bool:
    """Whether a rule says that amounts sum to no more than another amount, or shares to no more than the whole."""
    signs = sorted(rule.coefficients.values())
    amounts = sample.values[:, [sample.names.index(name) for name in rule.coefficients]]
    if len(signs) < 2 or set(signs[:-1]) != {-1} or np.mean(amounts < 0) > 0.01:
        return False
    return (signs[-1], rule.intercept) in ((1, 0), (-1, 1), (-1, 100))


def strength(finding: Finding) -> tuple[bool, float, float]:
    """A sort key that puts first the findings that could fail the table."""
    return finding.status != "counts", finding.p_value, -finding.confidence


@dataclass(frozen=True)
class Footprint:
    """Where a boundary runs through its segment, by which the same cut is recognised in another."""

    boundary: Boundary
    rows: dict[str, Floats]
    """A few of the rows along it, by column."""
    tolerance: float
    """How far another boundary may lie from it there, in units of its margin, and still be the same."""

    @classmethod
    def of(cls, candidate: Candidate, boundary: Boundary, sample: Sample, least_lost: float) -> "Footprint":
        border = candidate.border
        rows = sample.values[border.rows[:: 1 + len(border.rows) // 20]]
        width = (border.precision + least_lost) / float(np.mean(1 / border.depth)) / spread_of(candidate.margin(sample))
        return cls(boundary, {name: rows[:, sample.names.index(name)] for name in boundary.coefficients}, 0.8 * width)

    def matches(self, other: Boundary) -> bool:
        own = self.boundary
        signs = [{(name, c > 0) for name, c in boundary.coefficients.items()} for boundary in (own, other)]
        if signs[0] != signs[1]:
            return False
        with np.errstate(all="ignore"):
            stretch = np.mean([c / other.coefficients[name] for name, c in own.coefficients.items()])
            gap = own.intercept - stretch * other.intercept
            gap += sum(
                (c - stretch * other.coefficients[name]) * self.rows[name] for name, c in own.coefficients.items()
            )
            return str(own) == str(other) or bool(np.mean(np.abs(gap)) <= self.tolerance)


def distinct(findings: Iterable[Finding], footprints: Mapping[str, Footprint], most: int = 200) -> list[Finding]:
    """The first `most` findings that do not repeat an earlier one, as the same cut in another segment does."""
    kept: list[Finding] = []
    for finding in findings:
        footprint = footprints[str(finding.boundary)]
        if len(kept) < most and not any(footprint.matches(other.boundary) for other in kept):
            kept.append(finding)
    return kept
