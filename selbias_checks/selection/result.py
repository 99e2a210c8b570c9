"""The result of the selection-bias check."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from selbias_checks.options import Options
from selbias_checks.regions.boundary import Boundary
from selbias_checks.regions.reading import StoredRegion
from selbias_checks.results import Result, RowCounts, Verdict
from selbias_checks.selection.findings.finding import Finding, Picture, Population
from selbias_checks.selection.options import SelectionOptions

if TYPE_CHECKING:
    from selbias_checks.weights import SelectionWeights


@dataclass(frozen=True, kw_only=True)
class GroupResult:
    name: str
    """As in `region=north, year=2024`."""
    verdict: Verdict
    """`inconclusive` where the segment is too small to judge."""
    p_value: float | None
    """Adjusted for the number of segments."""
    rows: RowCounts
    boundaries: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True, repr=False)
class SelectionResult(Result):
    """`boundary` and the fields after it describe the strongest finding, `findings[0]`, also on a pass."""

    check: ClassVar[str] = "no_linear_selection_bias"
    options_type: ClassVar[type[Options]] = SelectionOptions

    p_value: float | None = None
    """For the whole search, over all detectors and segments; None when nothing could be fitted."""
    confidence: float = 0.0
    """The detector's score, 0 to 1. It ranks results and is not a probability."""
    boundaries: tuple[Boundary, ...] = ()
    """Those that count against the table, strongest first."""
    regions: tuple[StoredRegion, ...] = ()
    """The kinds of row that are missing: those beyond each of `boundaries`, or the gaps that `method="gap"` found."""
    boundary: Boundary | None = None
    affected_columns: tuple[str, ...] = ()
    lost_fraction: float | None = None
    lost_fraction_interval: tuple[float, float] | None = None
    noise_scale: float | None = None
    population: Population | None = None
    picture: Picture | None = None
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    """Sentences for the reader: harmless shapes, evidence that needs an assumption, rows and segments left out."""
    groups: tuple[GroupResult, ...] = ()
    columns: tuple[str, ...] = ()
    """The columns that were examined."""
    skipped_columns: dict[str, str] = field(default_factory=dict)
    """Each column that was set aside, with the reason."""

    def weights(self, frame: Any) -> "SelectionWeights":
        """Selection probabilities and inverse-probability weights for the rows of `frame`, under a noisy cut.

        Args:
            frame: A table in memory that has the boundary's columns.
        """
        from selbias_checks.selection.findings.weights import selection_weights

        return selection_weights(self.findings, frame)
