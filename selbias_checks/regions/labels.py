"""Rows that have one of some labels, or that have no value."""

from dataclasses import dataclass
from typing import Any

from selbias_checks.regions.base import Region
from selbias_checks.regions.tokens import Token, literal, quote, quote_sql, read_literal, split
from selbias_checks.tables.filters import AllOf, Filter, IsNull, Not, OneOf


@dataclass(frozen=True, repr=False)
class Labels(Region):
    """Rows whose value is one of `values`; if `negated`, those with any other value.

    >>> str(Labels("carrier", ("AA", "DL"))), str(Labels("origin", ("JFK",), negated=True))
    ("carrier in ('AA', 'DL')", "origin <> 'JFK'")
    """

    column: str
    values: tuple[Any, ...]
    negated: bool = False

    def __str__(self) -> str:
        return f"{quote(self.column)} {self._test()}"

    def sql(self) -> str:
        return f"{quote_sql(self.column)} {self._test()}"

    def filter(self) -> Filter:
        listed = OneOf(self.column, self.values)
        return AllOf((Not(listed), Not(IsNull(self.column)))) if self.negated else listed

    def _test(self) -> str:
        if len(self.values) == 1:
            return f"{'<>' if self.negated else '='} {literal(self.values[0])}"
        return f"{'not in' if self.negated else 'in'} ({', '.join(map(literal, self.values))})"


@dataclass(frozen=True, repr=False)
class Null(Region):
    """Rows with no value in a column; if `negated`, those with one."""

    column: str
    negated: bool = False

    def __str__(self) -> str:
        return f"{quote(self.column)} is {'not ' * self.negated}null"

    def sql(self) -> str:
        return f"{quote_sql(self.column)} is {'not ' * self.negated}null"

    def filter(self) -> Filter:
        return Not(IsNull(self.column)) if self.negated else IsNull(self.column)


def read_labels(tokens: list[Token]) -> list[Region] | None:
    """`x = 'a'`, `x <> 'a'`, `x in ('a', 'b')` or `x is null`, the last two also with `not`."""
    negated = ("keyword", "not") in tokens[1:3]
    match [token for n, token in enumerate(tokens) if n not in (1, 2) or token != ("keyword", "not")]:
        case [("name", column), ("keyword", "is"), ("keyword", "null")]:
            return [Null(column, negated)]
        case [("name", column), ("keyword", "in"), ("symbol", "("), *values, ("symbol", ")")]:
            return [Labels(column, tuple(map(read_literal, split(values, ("symbol", ",")))), negated)]
        case [("name", column), ("symbol", "=" | "==" | "<>" | "!=" as symbol), *value] if not negated:
            return [Labels(column, (read_literal(value),), symbol in ("<>", "!="))]
    return None
