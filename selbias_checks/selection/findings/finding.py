"""What one detector found, in the columns' own units."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from selbias_checks.regions.boundary import Boundary
from selbias_checks.regions.reading import StoredRegion

FindingKind = Literal["cut", "noisy_cut", "asymmetry", "gap", "natural_limit", "clipping", "part_and_whole"]

HARMLESS = {"natural_limit": "a natural limit", "clipping": "clipping", "part_and_whole": "a part-and-whole constraint"}
"""The kinds that need no filter, in words. The last still fails unless rows pile up on it."""

Status = Literal["counts", "known", "note", "insignificant"]


class Doubt(StrEnum):
    """Why significant evidence does not fail a table: the stored name, and a clause for the explanation."""

    clause: str

    def __new__(cls, name: str, clause: str = "") -> "Doubt":
        doubt = str.__new__(cls, name)
        doubt._value_, doubt.clause = name, clause
        return doubt

    AT_LIMIT = "at_limit", "the column cannot go past it"
    FEW_LEVELS = "few_levels", "it is the end of a scale with few values"
    FLAT = "flat", "the column is spread evenly up to it, as over a fixed range"
    PILE = "pile", "rows pile up on it, so values were capped and not removed"
    FAINT = "faint", "unfiltered tables often have edges like it"
    TRACE = "trace", "another finding explains it"
    TWO_GROUPS = "two_groups", "two distinct groups of rows would leave such a gap too"
    ONE_COLUMN = "one_column", "it rests on one column, where selection cannot be told from natural skew"
    LOPSIDED = "lopsided", "the rows are also skewed in directions that this boundary does not explain"
    SKEWED_COLUMNS = "skewed_columns", "skewed columns explain it as well"
    CLUSTERS = "clusters", "two clusters explain it as well"


@dataclass(frozen=True)
class Population:
    """The distribution before selection, as EXP recovered it.

    Attributes:
        family: "gaussian", "gamma" or "poisson".
        mean: By column.
        covariance: In the order of `mean`. An entry is None where it is too large for a float.
        parameters: For each column: `shape` and `scale` (gamma) or `rate` (Poisson).
    """

    family: str
    mean: dict[str, float | None]
    covariance: tuple[tuple[float | None, ...], ...]
    parameters: dict[str, dict[str, float]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Picture:
    """Binned counts of the fitted rows around `SelectionResult.boundary`, from which the plots are drawn.

    Attributes:
        x_column, y_column: The axes. There is no y when only one column was examined.
        x_edges, y_edges, counts: `counts[i][j]` rows lie in x bin i and y bin j. Far outliers are left out.
        line: (a, b, c): the kept side is `a*x + b*y + c >= 0`.
        y_is_sum: Whether y is the sum of the boundary's other terms, as it is on three or more columns.
        band: For a gap, the values of x on either side of it.
        x_is_date: Whether x is in days since 1970.
        margin_edges: Bins of the distance to the boundary, in standard deviations; negative is beyond it.
        observed, expected: The rows in each of those bins, and how many there would be had none been removed.
    """

    x_column: str
    x_edges: tuple[float, ...]
    y_column: str | None
    y_edges: tuple[float, ...]
    counts: tuple[tuple[int, ...], ...]
    line: tuple[float, float, float]
    y_is_sum: bool = False
    band: tuple[float, float] | None = None
    x_is_date: bool = False
    margin_edges: tuple[float, ...]
    observed: tuple[int, ...]
    expected: tuple[float, ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class Evidence:
    """The fields that a detector's candidate passes on to its `Finding`, which describes them."""

    detector: str
    kind: FindingKind
    p_value: float
    confidence: float
    lost_fraction: float
    lost_fraction_interval: tuple[float, float] | None = None
    noise_scale: float | None = None
    doubt: Doubt | None = None
    borderline: bool = False
    accepted_as: str | None = None


@dataclass(frozen=True, kw_only=True)
class Finding(Evidence):
    """One boundary that one detector proposed, and what became of it.

    Attributes:
        detector, kind: The method that proposed it, and what it looks like, such as "cut" or "clipping".
        status: "counts" fails the table; "known" was accepted; a "note" is harmless, small or rests on an assumption.
        explanation: Why it has that status, in one sentence.
        boundary, other_side: The line that kept rows meet. A gap has one for the rows below it, and one for above.
        exception: The placeholders that lie beyond the boundary, as a rule such as `fico = -999`.
        region: The kind of row that is missing.
        p_value, confidence: For this detector's search of this segment.
        lost_fraction, lost_fraction_interval: The estimated loss, and a 90% interval unless it is only a guess.
        noise_scale: From EXP, the standard deviation of the noise added to the margin; 0 for a hard cut.
        rows_beyond: Rows of the whole table or segment that break `rule`.
        group: The segment's name.
        doubt: What else would explain the evidence, which then does not count.
        borderline: Whether it fails an audit, and might fail a gate on another batch of the same table.
        accepted_as: The known boundary that it matches.
    """

    status: Status
    explanation: str
    boundary: Boundary
    other_side: Boundary | None = None
    exception: str | None = None
    region: StoredRegion | None = None
    rows_beyond: int | None = None
    group: str | None = None

    @property
    def rule(self) -> str:
        """What the kept rows meet, as `known_boundaries` takes it."""
        return " or ".join(str(part) for part in (self.boundary, self.other_side, self.exception) if part)


def strength(finding: Finding) -> tuple[bool, bool, float, float]:
    """A sort key that puts first the findings that could fail the table."""
    return finding.status != "counts", finding.doubt is Doubt.TRACE, finding.p_value, -finding.confidence
