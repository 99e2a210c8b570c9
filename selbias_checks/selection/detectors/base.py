"""What a detector is, and what it is given. This module loads no numerical library."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

    from selbias_checks.selection.candidate import Candidate
    from selbias_checks.selection.known import Accepted
    from selbias_checks.selection.options import SelectionOptions
    from selbias_checks.selection.sample import Sample


@dataclass(frozen=True, kw_only=True)
class Search:
    """One detector's look at one segment."""

    sample: "Sample"
    options: "SelectionOptions"
    accepted: Sequence["Accepted"]
    earlier: Sequence["Candidate"]
    """What the detectors before this one proposed."""
    level: float
    """The p-value that a candidate needs, which is this detector's share of `alpha`."""
    rng: "np.random.Generator"

    @property
    def guarded(self) -> bool:
        """Under `auto`, a detector must put a doubt on evidence that an ordinary shape would also give."""
        return self.options.method == "auto"


@dataclass(frozen=True, kw_only=True)
class Detector:
    name: str
    step: str
    """A few words for the progress line."""
    assumption: str
    """For the report, a sentence on what the method takes for granted. It may hold `{family}`."""
    fewest_rows: int
    """With fewer, finding nothing is inconclusive."""
    find: Callable[[Search], "list[Candidate]"]
