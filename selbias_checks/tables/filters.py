"""Conditions on rows: the one tree that rules are read into, and that every table back end counts.

A condition is true or false for each row, and false where a value that it compares is null or NaN. `Not` is the plain
complement, which holds those rows. `negated` is SQL's NOT, which does not.
"""

import dataclasses
import datetime
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from operator import ge, gt, le, lt
from typing import Any, Literal, get_args

Relation = Literal["<", "<=", ">", ">="]
RELATIONS: dict[Relation, Callable[[Any, Any], Any]] = {"<": lt, "<=": le, ">": gt, ">=": ge}
_OPPOSITE: dict[Relation, Relation] = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}

Limit = float | datetime.datetime

Unit = Literal["character", "word", "line", "digit", "letter", "upper", "punctuation", "space", "non_ascii"]
UNITS: tuple[Unit, ...] = get_args(Unit)


@dataclass(frozen=True)
class Field:
    """What a column of structs, maps or JSON text holds under some keys; null where a key is absent."""

    column: str
    path: tuple[str, ...]

    @property
    def dotted(self) -> str:
        """The name that it has once the table is flattened."""
        return ".".join((self.column, *self.path))


@dataclass(frozen=True)
class Count:
    """How many of a unit a text has. `derived` says what each unit is."""

    text: str | Field
    unit: Unit


Value = str | Field | Count
"""A column, by its name, or something derived from one."""


def column_of(value: Value) -> str:
    """The stored column that a value comes from."""
    if isinstance(value, Count):
        value = value.text
    return value if isinstance(value, str) else value.column


class _Node:
    @property
    def operands(self) -> tuple[Value, ...]:
        """The values that it reads, each once."""
        raise NotImplementedError

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(column_of, self.operands)))


@dataclass(frozen=True)
class Sum(_Node):
    """Numeric values, each times its coefficient."""

    coefficients: Mapping[Any, float]
    """By `Value`."""

    def __hash__(self) -> int:
        return hash(frozenset(self.coefficients.items()))

    @property
    def operands(self) -> tuple[Value, ...]:
        return tuple(self.coefficients)

    @property
    def alone(self) -> Value | None:
        """Its value, if it is just one value times 1."""
        return self.operands[0] if list(self.coefficients.values()) == [1] else None


@dataclass(frozen=True)
class Quotient(_Node):
    """One numeric value over another; null where the second is zero."""

    numerator: Value
    denominator: Value

    @property
    def operands(self) -> tuple[Value, ...]:
        return tuple(dict.fromkeys((self.numerator, self.denominator)))


@dataclass(frozen=True)
class _OfValue(_Node):
    column: Value

    @property
    def operands(self) -> tuple[Value, ...]:
        return (self.column,)


@dataclass(frozen=True)
class Moment(_OfValue):
    """Dates or times, or text that `dates.as_dates` reads. A time with a zone is taken in UTC."""


@dataclass(frozen=True)
class Hour(_OfValue):
    """The hour of the day, 0 to 23, of what `Moment` takes."""


Quantity = Sum | Quotient | Moment | Hour


@dataclass(frozen=True)
class Compare(_Node):
    quantity: Quantity
    relation: Relation
    limit: Limit
    """For a `Moment`, a time without a zone; otherwise a number."""

    @property
    def operands(self) -> tuple[Value, ...]:
        return self.quantity.operands

    @property
    def exact_column(self) -> str | None:
        """The column to compare without going through floats, if the limit is a whole number that they would round."""
        alone = self.quantity.alone if isinstance(self.quantity, Sum) else None
        is_long = isinstance(self.limit, int) and float(self.limit) + 1 == float(self.limit)
        return alone if is_long and isinstance(alone, str) else None


@dataclass(frozen=True)
class OneOf(_OfValue):
    """Text matches letter for letter, whatever the engine's collation."""

    values: tuple[Any, ...]


@dataclass(frozen=True)
class NoneOf(_OfValue):
    """A value that is neither null nor one of these."""

    values: tuple[Any, ...]


@dataclass(frozen=True)
class HasWords(_OfValue):
    """A text with one of these words or phrases, in any letter case; if `negated`, a text with none."""

    words: tuple[str, ...]
    negated: bool = False


@dataclass(frozen=True)
class StartsWith(_OfValue):
    """A text that begins, letter for letter, with one of these; if `negated`, a text that begins with none."""

    prefixes: tuple[str, ...]
    negated: bool = False


@dataclass(frozen=True)
class IsNull(_OfValue):
    """Null or NaN."""


@dataclass(frozen=True)
class IsFinite(_OfValue):
    """A number that is neither null, NaN nor infinite."""


@dataclass(frozen=True)
class Not(_Node):
    part: "Filter"

    @property
    def operands(self) -> tuple[Value, ...]:
        return self.part.operands


@dataclass(frozen=True)
class _OfParts(_Node):
    parts: tuple["Filter", ...] = ()

    @property
    def operands(self) -> tuple[Value, ...]:
        return tuple(dict.fromkeys(value for part in self.parts for value in part.operands))


@dataclass(frozen=True)
class AllOf(_OfParts):
    """With no parts, every row."""


@dataclass(frozen=True)
class AnyOf(_OfParts):
    """With no parts, no row."""


Leaf = Compare | OneOf | NoneOf | HasWords | StartsWith | IsNull | IsFinite
Filter = Leaf | Not | AllOf | AnyOf

ALWAYS, NEVER = AllOf(), AnyOf()


def all_of(*parts: Filter) -> Filter:
    return _joined(AllOf, parts, NEVER)


def any_of(*parts: Filter) -> Filter:
    return _joined(AnyOf, parts, ALWAYS)


def _joined(kind: type[AllOf] | type[AnyOf], parts: Iterable[Filter], decisive: Filter) -> Filter:
    flat = tuple(inner for part in parts for inner in (part.parts if isinstance(part, kind) else (part,)))
    if decisive in flat:
        return decisive
    return flat[0] if len(flat) == 1 else kind(flat)


def interval(
    quantity: Quantity,
    low: Limit | None = None,
    high: Limit | None = None,
    strict_low: bool = False,
    strict_high: bool = False,
) -> Filter:
    """Rows where a quantity lies between two limits. None stands for no limit."""
    ends = []
    if low is not None:
        ends.append(Compare(quantity, ">" if strict_low else ">=", low))
    if high is not None:
        ends.append(Compare(quantity, "<" if strict_high else "<=", high))
    return all_of(*ends)


def negated(where: Filter) -> Filter:
    """The rows that SQL's NOT would give, in which a comparison with a null stays false."""
    match where:
        case AllOf(parts):
            return any_of(*map(negated, parts))
        case AnyOf(parts):
            return all_of(*map(negated, parts))
        case Not(part):
            return part
        case Compare(quantity, relation, limit):
            return Compare(quantity, _OPPOSITE[relation], limit)
        case OneOf(value, labels):
            return NoneOf(value, labels)
        case NoneOf(value, labels):
            return OneOf(value, labels)
        case HasWords() | StartsWith():
            return dataclasses.replace(where, negated=not where.negated)
    return Not(where)


def complement(where: Filter) -> Filter:
    """`Not(where)`, in its simplest form."""
    return negated(where) if isinstance(where, Not) or where in (ALWAYS, NEVER) else Not(where)


def conjuncts(where: Filter) -> tuple[Filter, ...]:
    """The conditions that are joined by the outermost `and`, or else `where` itself."""
    return tuple(inner for part in where.parts for inner in conjuncts(part)) if isinstance(where, AllOf) else (where,)


def leaves(where: Filter) -> Iterator[Leaf]:
    match where:
        case AllOf(parts) | AnyOf(parts):
            for part in parts:
                yield from leaves(part)
        case Not(part):
            yield from leaves(part)
        case _:
            yield where


def rewritten(where: Filter, change: Callable[[Leaf], Filter]) -> Filter:
    """With each leaf replaced by what `change` makes of it. What `ALWAYS` or `NEVER` then settles is taken out."""
    match where:
        case AllOf(parts):
            return all_of(*(rewritten(part, change) for part in parts))
        case AnyOf(parts):
            return any_of(*(rewritten(part, change) for part in parts))
        case Not(part):
            return complement(rewritten(part, change))
    return change(where)


def with_bands(parts: Iterable[Filter]) -> list[Filter | tuple[Compare, Compare]]:
    """The parts of a conjunction, with each `x >= a` that is followed by `x <= b` paired with it, as in `between`."""
    found: list[Filter | tuple[Compare, Compare]] = []
    for part in parts:
        match found[-1:], part:
            case [Compare(quantity, ">=") as low], Compare(same, "<=") as high if quantity == same:
                found[-1] = low, high
            case _:
                found.append(part)
    return found
