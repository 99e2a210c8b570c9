"""What one detector found, in the columns' own units."""

from dataclasses import dataclass, field
from typing import Literal

from selbias_checks.regions.boundary import Boundary
from selbias_checks.regions.reading import StoredRegion
from selbias_checks.selection.findings.doubt import Doubt

FindingKind = Literal["cut", "noisy_cut", "asymmetry", "gap", "natural_limit", "clipping", "part_and_whole"]
"""What a boundary looks like."""

HARMLESS = {"natural_limit": "a natural limit", "clipping": "clipping", "part_and_whole": "a part-and-whole constraint"}
"""The kinds that need no filter, in words. The last still fails unless rows pile up on it."""

Status = Literal["counts", "known", "note", "insignificant"]
"""`counts` fails the table; `known` was accepted; a `note` is harmless, too small, or true only under an assumption."""


@dataclass(frozen=True)
class Population:
    """The distribution before selection, as EXP recovered it."""

    family: str
    mean: dict[str, float | None]
    covariance: tuple[tuple[float | None, ...], ...]
    """Rows and columns are in the order of `mean`. An entry is None where it is too large for a float."""
    parameters: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each column: `shape` and `scale` (gamma) or `rate` (Poisson)."""


@dataclass(frozen=True, kw_only=True)
class Picture:
    """Binned counts of the fitted rows around `SelectionResult.boundary`, from which the plots are drawn."""

    x_column: str
    x_edges: tuple[float, ...]
    y_column: str | None
    """None when only one column was examined."""
    y_edges: tuple[float, ...]
    counts: tuple[tuple[int, ...], ...]
    """`counts[i][j]` rows lie in x bin i and y bin j (j is 0 without a y column). Far outliers are left out."""
    line: tuple[float, float, float]
    """(a, b, c): the kept side is `a*x + b*y + c >= 0`."""
    y_is_sum: bool = False
    """With a boundary on three or more columns, y is the sum of its other terms, and `y_column` writes that sum."""
    band: tuple[float, float] | None = None
    """For a gap, the values of x on either side of it."""
    x_is_date: bool = False
    """Whether x is in days since 1970."""
    margin_edges: tuple[float, ...]
    """Bins of the distance to the boundary, in standard deviations of the kept rows; negative is beyond it."""
    observed: tuple[int, ...]
    expected: tuple[float, ...]
    """Rows that the detector expects in each bin had nothing been removed."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One boundary that one detector proposed, and what became of it."""

    detector: str
    kind: FindingKind
    status: Status
    boundary: Boundary
    explanation: str
    """One sentence: why it has this status, with the assumption that it rests on."""
    p_value: float
    """For this detector's search of this segment."""
    confidence: float
    lost_fraction: float
    lost_fraction_interval: tuple[float, float] | None = None
    """A 90% interval; None where the figure is too much of a guess."""
    noise_scale: float | None = None
    """From EXP: the standard deviation of the noise added to the margin; 0 for a hard cut."""
    rows_beyond: int | None = None
    """Rows of the whole table or segment that break the printed rule."""
    group: str | None = None
    doubt: Doubt | None = None
    """What else would explain the evidence, which then does not count."""
    borderline: bool = False
    """Whether it might fail another batch of the same table, even if it does not fail this one."""
    accepted_as: str | None = None
    """The known boundary that it matches."""
    region: StoredRegion | None = None
    """The kind of row that is missing."""
    other_side: Boundary | None = None
    """For a gap, what the rows above it meet. `boundary` is what those below it meet."""
    exception: str | None = None

    @property
    def rule(self) -> str:
        """What the kept rows meet, as `known_boundaries` takes it."""
        return " or ".join(str(part) for part in (self.boundary, self.other_side, self.exception) if part)


def strength(finding: Finding) -> tuple[bool, bool, float, float]:
    """A sort key that puts first the findings that could fail the table."""
    return finding.status != "counts", finding.doubt is Doubt.TRACE, finding.p_value, -finding.confidence
