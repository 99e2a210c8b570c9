"""A limit or a band on a column, a sum, a ratio, a date or the hour of the day."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass

from selbias_checks.regions.base import Region
from selbias_checks.regions.parsing import inequalities, sides_and_relations, write_sum
from selbias_checks.regions.tokens import Token, Unreadable, literal, quote, quote_sql, read_literal, split
from selbias_checks.tables.filters import AllOf, Compare, Filter, Hour, Moment, Quantity, Quotient, Relation, Sum

Limit = float | datetime.datetime


@dataclass(frozen=True, repr=False)
class Interval(Region):
    """Rows where a quantity lies between `low` and `high`. One of the two may be None.

    >>> str(Interval(Sum({"age": 1}), 30, 39)), str(Interval(Quotient("debt", "income"), 0.4, strict_low=True))
    ('age between 30 and 39', 'debt / income > 0.4')
    """

    quantity: Quantity
    low: Limit | None = None
    high: Limit | None = None
    strict_low: bool = False
    strict_high: bool = False

    def __str__(self) -> str:
        return self._write(write_quantity(self.quantity))

    def __hash__(self) -> int:
        return hash(str(self))

    def sql(self) -> str:
        match self.quantity:
            case Quotient(numerator, denominator):
                return self._write(f"1.0 * {quote_sql(numerator)} / nullif({quote_sql(denominator)}, 0)")
            case Hour(column):
                return self._write(f"extract(hour from {quote_sql(column)})")
        return self._write(write_quantity(self.quantity, quote_sql))

    def filter(self) -> Filter:
        return AllOf(tuple(Compare(self.quantity, relation, limit) for relation, limit in self._limits()))

    def _limits(self) -> list[tuple[Relation, Limit]]:
        ends: list[tuple[Relation, Limit | None]] = [
            (">" if self.strict_low else ">=", self.low),
            ("<" if self.strict_high else "<=", self.high),
        ]
        return [(relation, limit) for relation, limit in ends if limit is not None]

    def _write(self, quantity: str) -> str:
        if [relation for relation, _ in self._limits()] == [">=", "<="]:
            return f"{quantity} between {literal(self.low)} and {literal(self.high)}"
        return " and ".join(f"{quantity} {relation} {literal(limit)}" for relation, limit in self._limits())


def write_quantity(quantity: Quantity, write_name: Callable[[str], str] = quote) -> str:
    match quantity:
        case Sum(coefficients):
            return write_sum(coefficients.items(), write_name)
        case Quotient(numerator, denominator):
            return f"{write_name(numerator)} / {write_name(denominator)}"
        case Hour(column):
            return f"hour({write_name(column)})"
    return write_name(quantity.column)


def read_intervals(tokens: list[Token]) -> list[Region] | None:
    """`x < 3`, `1 <= x < 3` or `x between 1 and 3`."""
    match split(tokens, ("keyword", "between")):
        case [quantity, ends] if len(limits := split(ends, ("keyword", "and"))) == 2:
            low, high = _one(quantity, ">=", limits[0]), _one(quantity, "<=", limits[1])
            if low.quantity == high.quantity and low.low is not None and high.high is not None:
                return [Interval(low.quantity, low.low, high.high)]
            return [low, high]
    if not any(kind == "relation" for kind, _ in tokens):
        return None
    sides, relations = sides_and_relations(tokens)
    return [_one(sides[n], relation, sides[n + 1]) for n, relation in enumerate(relations)]


def _one(left: list[Token], relation: str, right: list[Token]) -> Interval:
    if not any(kind == "name" for kind, _ in left):
        left, relation, right = right, relation.translate(str.maketrans("<>", "><")), left
    above = relation[0] == ">"
    limit: Limit
    quantity: Quantity
    match left, right:
        case [("name", column)], [("text", text)]:
            quantity, limit = Moment(column), _time(text)
        case [("name", function), ("symbol", "("), ("name", column), ("symbol", ")")], _ if function.lower() == "hour":
            quantity, limit = Hour(column), _number(right)
        case [("name", numerator), ("operator", "/"), ("name", denominator)], _:
            quantity, limit = Quotient(numerator, denominator), _number(right)
        case _:
            ((coefficients, intercept, _),) = inequalities([*left, ("relation", relation), *right])
            above = next(iter(coefficients.values())) > 0
            sign = 1.0 if above else -1.0
            quantity, limit = Sum({name: sign * c for name, c in coefficients.items()}), -sign * intercept + 0.0
    strict = len(relation) == 1
    return Interval(quantity, low=limit, strict_low=strict) if above else Interval(quantity, None, limit, False, strict)


def _number(tokens: list[Token]) -> float:
    if isinstance(value := read_literal(tokens), str | bool):
        raise Unreadable(f"{literal(value)} is not a number")
    return float(value)


def _time(text: str) -> datetime.datetime:
    try:
        time = datetime.datetime.fromisoformat(text)
    except ValueError:
        raise Unreadable(f"{text!r} is not a date such as '2024-03-01' or '2024-03-01 12:00'") from None
    return time.astimezone(datetime.UTC).replace(tzinfo=None) if time.tzinfo else time
