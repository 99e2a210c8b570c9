"""Recognising one cut that was found twice: by another detector, in another column or in another segment."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from selbias_checks.regions.boundary import Boundary
from selbias_checks.selection.findings.candidate import Candidate
from selbias_checks.selection.findings.finding import Finding
from selbias_checks.selection.findings.known import end_of
from selbias_checks.selection.numerics.pruning import without_repeats
from selbias_checks.selection.numerics.shape import Floats, spread_of

_SAME_ROWS = 0.9
"""The share of its nearest rows that a trace has along the other boundary. The rest allows for ties."""
_PROVEN = 1e-3
"""A p-value that counts under the default alpha, so that no stronger finding gives way to one that will not."""
_FOOTPRINT_ROWS, _OVERLAP = 20, 0.8
"""Footprints are a little narrower than what a known rule silences, so that accepting one covers its repeats."""


def without_traces(found: Mapping[Candidate, Finding]) -> list[Candidate]:
    """One segment's candidates, less any with a better one's rule, or whose rows stop where a better one's do.

    A cut on `wage` also shows in `log_wage`. An accepted rule is better than any other, and then a simpler one.
    """

    def rank(candidate: Candidate) -> tuple[bool, bool, bool, int, float]:
        finding = found[candidate]
        unproven = finding.status == "note" or finding.p_value > _PROVEN
        columns = len(finding.boundary.coefficients)
        return finding.status != "known", unproven, bool(candidate.assumption), columns, finding.p_value

    ranked = sorted(found, key=rank)
    return list(
        without_repeats(ranked, lambda one, other: found[one].rule == found[other].rule or _retraces(one, other))
    )


def _retraces(candidate: Candidate, other: Candidate) -> bool:
    if any(c.assumption or c.band for c in (candidate, other)) or (other.doubt and not other.borderline):
        return False
    if candidate.sample.names == other.sample.names and candidate.sample.width == 1:
        return False
    # Ties are broken by row number or not at all, so rows are compared by their margins and not by their ranks.
    nearest = candidate.sample.positions[candidate.border.rows[: len(candidate.border.rows) // 2 + 1]]
    along = other.sample.positions[other.margin <= other.margin[other.border.rows].max()]
    return bool(len(along) <= 4 * len(other.border.rows) and np.isin(nearest, along).mean() > _SAME_ROWS)


@dataclass(frozen=True)
class Footprint:
    """Where a boundary runs through its segment, by which the same cut is recognised in another."""

    boundary: Boundary
    rows: dict[str, Floats]
    """A few of the rows along it, by column."""
    tolerance: float
    """How far another boundary may lie from it there, in units of its margin, and still be the same."""

    @classmethod
    def of(cls, candidate: Candidate, boundary: Boundary, least_lost: float) -> "Footprint":
        sample, border = candidate.sample, candidate.border
        rows = sample.values[border.rows[:: 1 + len(border.rows) // _FOOTPRINT_ROWS]]
        width = (border.precision + least_lost) / float(np.mean(1 / border.depth)) / spread_of(candidate.margin)
        return cls(
            boundary, {name: rows[:, sample.names.index(name)] for name in boundary.coefficients}, _OVERLAP * width
        )

    def matches(self, other: Boundary) -> bool:
        own = self.boundary
        if end_of(own) != end_of(other):
            return False
        with np.errstate(all="ignore"):
            stretch = np.mean([c / other.coefficients[name] for name, c in own.coefficients.items()])
            gap = own.intercept - stretch * other.intercept
            gap += sum(
                (c - stretch * other.coefficients[name]) * self.rows[name] for name, c in own.coefficients.items()
            )
            return str(own) == str(other) or bool(np.mean(np.abs(gap)) <= self.tolerance)
