"""What every region can do."""

import dataclasses
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from selbias_checks.tables import filters as f

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from selbias_checks.tables.base import Table


class Region(ABC):
    """A kind of row. As in SQL, a row is outside it where a compared value is null."""

    @abstractmethod
    def __str__(self) -> str:
        """The rule, which `parse_region` reads back."""

    @abstractmethod
    def sql(self) -> str:
        """The rule as a condition in standard SQL, with every name quoted."""

    @abstractmethod
    def filter(self) -> f.Filter:
        """The rule in the form that every table back end counts."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self}>"

    @property
    def columns(self) -> tuple[str, ...]:
        return self.filter().columns

    def contains(self, frame: Any) -> "NDArray[np.bool_]":
        """A mask of the rows of this kind.

        Args:
            frame: A table in memory. Its column names may differ from the rule's in letter case.
        """
        from selbias_checks.tables.frames import FrameTable

        table = FrameTable(frame)
        parsed = table.parse_text(map(table.resolve, _measured(self.filter())))
        assert isinstance(parsed, FrameTable)
        return parsed.mask(resolved(self.filter(), parsed))


def _measured(part: f.Filter) -> set[str]:
    """The columns that a filter does arithmetic on."""
    match part:
        case f.AllOf(parts):
            return set().union(*map(_measured, parts))
        case f.Not(inner):
            return _measured(inner)
        case f.Compare(f.Sum() | f.Quotient()):
            return set(part.columns)
    return set()


def resolved(part: Any, table: "Table") -> Any:
    """A filter, or a quantity in one, in the table's own spelling of its columns."""
    match part:
        case f.AllOf(parts):
            return f.AllOf(tuple(resolved(inner, table) for inner in parts))
        case f.Not(inner):
            return f.Not(resolved(inner, table))
        case f.Compare(quantity):
            return dataclasses.replace(part, quantity=resolved(quantity, table))
        case f.Sum(coefficients):
            return f.Sum({table.resolve_number(name): c for name, c in coefficients.items()})
        case f.Quotient(numerator, denominator):
            return f.Quotient(table.resolve_number(numerator), table.resolve_number(denominator))
    return dataclasses.replace(part, column=table.resolve(part.column))
