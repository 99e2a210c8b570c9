"""Conditions on rows, which every table back end can count. A region compiles to these, so it needs no back end.

Logic has two values. A comparison is false where a value that it needs is null or NaN, and `Not` makes that true.
"""

import datetime
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import ge, gt, le, lt
from typing import Any, Literal

Relation = Literal["<", "<=", ">", ">="]

RELATIONS: dict[Relation, Callable[[Any, Any], Any]] = {"<": lt, "<=": le, ">": gt, ">=": ge}


@dataclass(frozen=True)
class Sum:
    """Numeric columns, each times its coefficient."""

    coefficients: Mapping[str, float]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.coefficients)


@dataclass(frozen=True)
class Quotient:
    """One numeric column over another; null where the second is zero."""

    numerator: str
    denominator: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.numerator, self.denominator)


@dataclass(frozen=True)
class _OfColumn:
    column: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)


@dataclass(frozen=True)
class Moment(_OfColumn):
    """A column of dates or times, or of text that `dates.as_dates` reads. A time with a zone is taken in UTC."""


@dataclass(frozen=True)
class Hour(_OfColumn):
    """The hour of the day, 0 to 23, of a column that `Moment` takes."""


Quantity = Sum | Quotient | Moment | Hour


@dataclass(frozen=True)
class Compare:
    quantity: Quantity
    relation: Relation
    limit: float | datetime.datetime
    """For a `Moment`, a time without a zone; otherwise a number."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.quantity.columns


@dataclass(frozen=True)
class OneOf(_OfColumn):
    """Text matches letter for letter, whatever the engine's collation."""

    values: tuple[Any, ...]


@dataclass(frozen=True)
class IsNull(_OfColumn):
    """Null or NaN."""


@dataclass(frozen=True)
class IsFinite(_OfColumn):
    """A number that is neither null, NaN nor infinite."""


@dataclass(frozen=True)
class Not:
    part: "Filter"

    @property
    def columns(self) -> tuple[str, ...]:
        return self.part.columns


@dataclass(frozen=True)
class AllOf:
    """With no parts, every row."""

    parts: tuple["Filter", ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.parts for name in part.columns))


Filter = Compare | OneOf | IsNull | IsFinite | Not | AllOf


def any_of(*parts: Filter) -> Filter:
    return Not(AllOf(tuple(map(Not, parts))))
