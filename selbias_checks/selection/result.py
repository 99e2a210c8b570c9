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
    """The verdict on one segment.

    Attributes:
        name: As in `region=north, year=2024`.
        verdict, rows, boundaries: As for the table. A segment that is too small to judge is inconclusive.
        p_value: Adjusted for the number of segments.
    """

    name: str
    verdict: Verdict
    p_value: float | None
    rows: RowCounts
    boundaries: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True, repr=False)
class SelectionResult(Result):
    """Whether rows are missing beyond a boundary. `boundary` to `picture` describe `findings[0]`, also on a pass.

    Attributes:
        verdict, reason: "pass", "fail" or "inconclusive", and why, in one sentence.
        options, rows: Every option as it took effect; the rows that were seen, used and dropped.
        p_value: For the whole search, over all detectors and segments; None when nothing could be fitted.
        confidence: The detector's score, 0 to 1. It ranks results and is not a probability.
        boundaries: Those that fail the table, strongest first.
        regions: The kinds of row that are missing: those beyond each of `boundaries`, or in a gap.
        boundary, affected_columns: The best candidate, unless it is a gap, and the columns that matter to it.
        lost_fraction, lost_fraction_interval: The estimated loss, and a 90% interval unless it is only a guess.
        noise_scale, population: From EXP: how gradual the cut is, and the distribution before it.
        picture: The binned counts behind the plots.
        findings: What each detector proposed, strongest first.
        notes: Sentences on harmless shapes, evidence that needs an assumption, and what was left out.
        groups: With `group_by`, each segment's verdict.
        columns, skipped_columns: The columns that were examined, and the others, each with the reason.
    """

    check: ClassVar[str] = "no_linear_selection_bias"
    options_type: ClassVar[type[Options]] = SelectionOptions

    p_value: float | None = None
    confidence: float = 0.0
    boundaries: tuple[Boundary, ...] = ()
    regions: tuple[StoredRegion, ...] = ()
    boundary: Boundary | None = None
    affected_columns: tuple[str, ...] = ()
    lost_fraction: float | None = None
    lost_fraction_interval: tuple[float, float] | None = None
    noise_scale: float | None = None
    population: Population | None = None
    picture: Picture | None = None
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    groups: tuple[GroupResult, ...] = ()
    columns: tuple[str, ...] = ()
    skipped_columns: dict[str, str] = field(default_factory=dict)

    def weights(self, frame: Any) -> "SelectionWeights":
        """Selection probabilities and inverse-probability weights for the rows of `frame`, under a noisy cut.

        Args:
            frame: A table in memory that has the boundary's columns.

        Returns:
            Each row's `probabilities` and `weights`, and their `effective_sample_size`.
        """
        from selbias_checks.selection.findings.weights import selection_weights

        return selection_weights(self.findings, frame)
