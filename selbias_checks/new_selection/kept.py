"""What a result says about the rows that were kept from an upstream table."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from selbias_checks.errors import InputError
from selbias_checks.regions.reading import StoredRegion
from selbias_checks.tables import filters as f

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from selbias_checks.tables.frames.table import FrameTable
    from selbias_checks.weights import SelectionWeights

_FEW_ROWS = 10
"""So many rows may all be outliers."""


@dataclass(frozen=True, kw_only=True)
class KeyCounts:
    """The two tables, matched by key."""

    upstream: int
    lost: int
    """Upstream rows whose key the table lacks."""
    added: int
    """Rows of the table whose key is null or not upstream."""
    repeated: int
    """Further rows of the table with a key that it already has."""
    accepted: int = 0
    """Lost rows that lie in a known region."""
    unexplained: int
    """Lost rows that lie in no region."""
    dialect: str | None = None
    table_name: str | None = None
    """Of the upstream table, for the report's query."""


@dataclass(frozen=True, kw_only=True)
class Group:
    """The upstream rows with one value of a label column, and how many of them were lost."""

    column: str
    value: Any
    rows: int
    lost: int
    kept_share: float


@dataclass(frozen=True, kw_only=True)
class Slope:
    """One term of `Retention`: `coefficient` times the column, which is first clipped to `low` and `high`."""

    column: str
    coefficient: float
    low: float
    high: float
    fill: float
    """Stands in for a null."""
    path: tuple[str, ...] = ()
    """For a field of a nested column."""
    unit: f.Unit | None = None
    """For a count in a text."""

    def numbers(self, table: "FrameTable") -> "NDArray[np.float64]":
        from selbias_checks.tables.derived import derive

        if not self.path and not self.unit:
            return table.numbers(table.resolve_number(self.column))
        value: Any = table.resolve(self.column)
        stored = table.sample_rows([value], None, 0)[value]
        value = f.Field(value, self.path) if self.path else value
        return derive(f.Count(value, self.unit) if self.unit else value, stored).to_pandas().to_numpy(float)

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
    """The fitted chance that an upstream row was kept: `ceiling` times the logistic function of these terms' sum."""

    intercept: float
    slopes: tuple[Slope, ...]
    offsets: tuple[Offset, ...]
    ceiling: float = 1.0
    """What a random split has left."""
    by_key: Any = field(default=None, compare=False, repr=False, metadata={"exclude": True})
    """An Arrow table of the kept rows' keys and then their chances, if the upstream table was in memory."""

    def chances(self, table: "FrameTable") -> "NDArray[np.float64]":
        """From the rows' own values, which must be as they were upstream."""
        import numpy as np
        from scipy.special import expit

        from selbias_checks.regions.base import resolved

        index: Any = self.intercept
        for slope in self.slopes:
            numbers = slope.numbers(table)
            if np.sum((numbers < slope.low) | (numbers > slope.high)) > max(len(numbers) / 2, _FEW_ROWS):
                raise InputError(
                    f"Most values of {slope.column!r} lie outside their upstream range. Weights need the rows as they "
                    "were upstream, before any scaling."
                )
            index = index + slope.coefficient * slope.clipped(numbers)
        for offset in self.offsets:
            index = index + offset.coefficient * table.mask(resolved(offset.region.filter(), table))
        return np.asarray(self.ceiling * expit(index))

    def weights(self, frame: Any) -> "SelectionWeights":
        from selbias_checks.tables.frames.table import FrameTable
        from selbias_checks.tables.key_marks import look_up
        from selbias_checks.weights import inverse_weights

        table = FrameTable(frame)
        chances = None if self.by_key is None else look_up(self.by_key, table)
        return inverse_weights(self.chances(table) if chances is None else chances)
