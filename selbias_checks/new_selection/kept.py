"""What a result says about the rows that were kept from an upstream table."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from selbias_checks.errors import InputError
from selbias_checks.regions.reading import StoredRegion
from selbias_checks.regions.writing import literal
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
    """The two tables, matched by key.

    Attributes:
        upstream: Rows of the upstream table.
        lost: Upstream rows whose key the table lacks.
        added: Rows of the table whose key is null or not upstream.
        repeated: Further rows of the table with a key that it already has.
        repeated_upstream: Further upstream rows with a key that another has.
        partly_null: Upstream rows with a null in some part of the key.
        accepted: Lost rows that a known region accounts for.
        unexplained: Lost rows that lie in no region.
        even_loss: The share lost outside every rule, beyond the accepted rates. `max_loss` limits it.
        dialect: The upstream table's engine, for the report's query.
        table_name: Its name there.
    """

    upstream: int
    lost: int
    added: int
    repeated: int
    repeated_upstream: int = 0
    partly_null: int = 0
    accepted: int = 0
    unexplained: int
    even_loss: float = 0.0
    dialect: str | None = None
    table_name: str | None = None


@dataclass(frozen=True, kw_only=True)
class Group:
    """The upstream rows with one value of a label column, and how many of them were lost.

    Attributes:
        column: The column, or a field such as `metadata.language`.
        value: Its value; None for null.
        rows: Upstream rows with that value.
        lost: How many of them the table lacks, whether or not that is accepted.
        kept_share: The share of them that it has.
        hit: Whether that is under four fifths of the overall share, and lower than chance explains.
        gates: Whether the column is in `group_by`, so that the check fails if the group is hit.
        rule: The rule or known region that took most of the lost rows; None if most are unexplained.
    """

    column: str
    value: Any
    rows: int
    lost: int
    kept_share: float
    hit: bool = False
    gates: bool = False
    rule: str | None = None

    @property
    def name(self) -> str:
        """As in `language = 'ar'`."""
        return f"{self.column} is null" if self.value is None else f"{self.column} = {literal(self.value)}"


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
