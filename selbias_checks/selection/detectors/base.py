"""What a detector is, and what it is given. This module loads no numerical library."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

    from selbias_checks.selection.data.sample import Sample
    from selbias_checks.selection.findings.candidate import Candidate
    from selbias_checks.selection.findings.known import Accepted


@dataclass(frozen=True, kw_only=True)
class DetectorInput:
    """One detector's look at one segment."""

    sample: "Sample"
    """Every column that varies, with its nulls. `sample.on(names)` gives the complete rows of a few."""
    screened: "Sample"
    """The columns that a rule on several might use, with their nulls."""
    joint: "Sample"
    """Complete rows on as many of those as can be fitted together."""
    accepted: Sequence["Accepted"]
    earlier: Sequence["Candidate"]
    """What has been proposed so far."""
    guarded: bool
    """Under `auto`, a detector must put a doubt on evidence that an ordinary shape would also give."""
    level: float
    """The p-value that a candidate needs, which is this detector's share of `alpha`."""
    family: str
    rng: "np.random.Generator"


@dataclass(frozen=True, kw_only=True)
class Detector:
    step: str
    """A few words for the progress line."""
    assumption: str
    """For the report, a sentence on what the method takes for granted. It may hold `{family}`."""
    fewest_rows: int
    """With fewer, finding nothing is inconclusive."""
    find: Callable[[DetectorInput], "list[Candidate]"]
    fits_one_model: bool = False
    """Whether it fits `joint` whole and gives one boundary. If that is an accepted one, it is run again."""
