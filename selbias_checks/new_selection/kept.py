"""What a result says about the rows that were kept from an upstream table."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from selbias_checks.regions.reading import StoredRegion

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from selbias_checks.weights import SelectionWeights


@dataclass(frozen=True, kw_only=True)
class KeyCounts:
    """The two tables, matched by key."""

    upstream: int
    lost: int
    added: int
    repeated: int
    unexplained: int
    """Lost rows that lie in no region."""


@dataclass(frozen=True, kw_only=True)
class Slope:
    """One term of `Retention`: `coefficient` times the column, which is first clipped to `low` and `high`."""

    column: str
    coefficient: float
    low: float
    high: float
    fill: float
    """Stands in for a null."""

    def clipped(self, values: "NDArray[np.float64]") -> "NDArray[np.float64]":
        import numpy as np

        return np.where(np.isnan(values), self.fill, values.clip(self.low, self.high))


@dataclass(frozen=True, kw_only=True)
class Offset:
    """One term of `Retention`: `coefficient` for the rows of a region."""

    region: StoredRegion
    coefficient: float


@dataclass(frozen=True, kw_only=True)
class Retention:
    """The fitted chance that an upstream row was kept: the logistic function of the sum of these terms."""

    intercept: float
    slopes: tuple[Slope, ...]
    offsets: tuple[Offset, ...]

    def weights(self, frame: Any) -> "SelectionWeights":
        from scipy.special import expit

        from selbias_checks.tables.frames import FrameTable
        from selbias_checks.weights import inverse_weights

        table = FrameTable(frame)
        terms: list[Any] = [
            t.coefficient * t.clipped(table.numbers(table.resolve_number(t.column))) for t in self.slopes
        ]
        terms += [t.coefficient * t.region.contains(frame) for t in self.offsets]
        return inverse_weights(expit(self.intercept + sum(terms)))
