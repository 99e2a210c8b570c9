"""Reading and writing linear rules such as `infect + induct <= 8`."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

from selbias_checks.errors import InputError
from selbias_checks.regions.tokens import Token, Unreadable, literal, quote, tokenise


class Inequality(NamedTuple):
    """`sum(c * x) + intercept >= 0`, or `> 0` if strict."""

    coefficients: dict[str, float]
    intercept: float
    strict: bool


def parse_rule(rule: str) -> list[Inequality]:
    """The inequalities of a rule; `18 <= age <= 65` holds two."""
    try:
        return inequalities(tokenise(rule))
    except Unreadable as cause:
        raise InputError(
            f"Cannot read the boundary {rule!r}: {cause}. Write a linear rule such as 'income - 2*debt >= 100', "
            "with backticks around a column name that is not a plain word."
        ) from None


def inequalities(tokens: list[Token]) -> list[Inequality]:
    sides, relations = sides_and_relations(tokens)
    sums = [_sum(side) for side in sides]
    return [_compare(*pair, relation) for pair, relation in zip(pairwise(sums), relations, strict=True)]


def sides_and_relations(tokens: list[Token]) -> tuple[list[list[Token]], list[str]]:
    sides: list[list[Token]] = [[]]
    relations = []
    for kind, text in tokens:
        if kind == "relation":
            relations.append({"≤": "<=", "≥": ">="}.get(text, text))
            sides.append([])
        else:
            sides[-1].append((kind, text))
    if not relations:
        raise Unreadable("it has no <= or >=")
    return sides, relations


def write_sum(terms: Iterable[tuple[str, float]], write_name: Callable[[str], str] = quote) -> str:
    parts = [
        f"{'-' if c < 0 else '+'} {'' if abs(c) == 1 else literal(abs(c)) + '*'}{write_name(name)}" for name, c in terms
    ]
    return " ".join(parts).removeprefix("+ ")


def _sum(tokens: list[Token]) -> dict[str | None, float]:
    """One side of a rule as {column: coefficient}, with the constant under None."""
    terms: list[list[Token]] = [[]]
    for token in tokens:
        if token[0] == "sign" and terms[-1] and terms[-1][-1][0] in ("name", "number"):
            terms.append([])
        terms[-1].append(token)
    total: dict[str | None, float] = defaultdict(float)
    for term in terms:
        name, factor = _product(term)
        total[name] += factor
    return total


def _product(term: list[Token]) -> tuple[str | None, float]:
    name, factor, pending = None, 1.0, "*"
    for kind, text in term:
        if kind not in ("name", "number", "sign", "operator") or (kind == "operator") == bool(pending):
            raise Unreadable(f"{text!r} is out of place")
        if kind == "sign":
            factor *= -1.0 if text == "-" else 1.0
            continue
        if kind == "name":
            if name is not None or pending == "/":
                raise Unreadable("columns may be multiplied or divided by numbers only")
            name = text
        elif kind == "number":
            if pending == "/" and float(text) == 0:
                raise Unreadable("it divides by zero")
            factor = factor * float(text) if pending == "*" else factor / float(text)
        pending = text if kind == "operator" else ""
    if pending:
        raise Unreadable("a number or a column is missing")
    return name, factor


def _compare(left: dict[str | None, float], right: dict[str | None, float], relation: str) -> Inequality:
    sign = 1.0 if relation[0] == ">" else -1.0
    total = {name: sign * (left.get(name, 0.0) - right.get(name, 0.0)) for name in {**left, **right}}
    if not all(map(math.isfinite, total.values())):
        raise Unreadable("a number is too large")
    coefficients = {name: c for name, c in total.items() if name is not None and c != 0}
    if not coefficients:
        raise Unreadable("it depends on no column")
    return Inequality(coefficients, total.get(None, 0.0) + 0.0, strict=relation in ("<", ">"))
