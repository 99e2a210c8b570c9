"""Reading rules such as `infect + induct <= 8`. The text is tokenised and parsed, never evaluated."""

import math
import re
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from selbias_checks.errors import InputError

_PLAIN_NAME = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    r"\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))"
    rf"|(?P<name>{_PLAIN_NAME})"
    r"""|(?P<quoted>`(?:[^`]|``)*`|"(?:[^"]|"")*")"""
    r"|(?P<relation>[<>]=?|[≤≥])"
    r"|(?P<sign>[-+])"
    r"|(?P<operator>[*/]))"
)

Token = tuple[str, str]


class Inequality(NamedTuple):
    """`sum(c * x) + intercept >= 0`, or `> 0` if strict."""

    coefficients: dict[str, float]
    intercept: float
    strict: bool


class _Unreadable(Exception):
    pass


def quote(name: str) -> str:
    """A column name as a rule writes it: in backticks unless it is a plain word."""
    return name if re.fullmatch(_PLAIN_NAME, name) else "`" + name.replace("`", "``") + "`"


def parse_rule(rule: str) -> list[Inequality]:
    """The inequalities of a rule; `18 <= age <= 65` holds two."""
    try:
        sides: list[list[Token]] = [[]]
        relations = []
        for kind, text in _tokens(rule):
            if kind == "relation":
                relations.append(text)
                sides.append([])
            else:
                sides[-1].append((kind, text))
        if not relations:
            raise _Unreadable("it has no <= or >=")
        sums = [_sum(side) for side in sides]
        return [_compare(*pair, relation) for pair, relation in zip(pairwise(sums), relations, strict=True)]
    except _Unreadable as cause:
        raise InputError(
            f"Cannot read the boundary {rule!r}: {cause}. Write a linear rule such as 'income - 2*debt >= 100', "
            "with backticks around a column name that is not a plain word."
        ) from None


def _tokens(rule: str) -> list[Token]:
    tokens, position, end = [], 0, len(rule.rstrip())
    while position < end:
        match = _TOKEN.match(rule, position)
        if match is None or match.lastgroup is None:
            raise _Unreadable(f"{rule[position:].strip()[:20]!r} is not understood")
        kind, text = match.lastgroup, match[match.lastgroup]
        tokens.append(("name", text[1:-1].replace(text[0] * 2, text[0])) if kind == "quoted" else (kind, text))
        position = match.end()
    return tokens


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
        if (kind == "operator") == bool(pending):
            raise _Unreadable(f"{text!r} is out of place")
        if kind == "sign":
            factor *= -1.0 if text == "-" else 1.0
            continue
        if kind == "name":
            if name is not None or pending == "/":
                raise _Unreadable("columns may be multiplied or divided by numbers only")
            name = text
        elif kind == "number":
            if pending == "/" and float(text) == 0:
                raise _Unreadable("it divides by zero")
            factor = factor * float(text) if pending == "*" else factor / float(text)
        pending = text if kind == "operator" else ""
    if pending:
        raise _Unreadable("a number or a column is missing")
    return name, factor


def _compare(left: dict[str | None, float], right: dict[str | None, float], relation: str) -> Inequality:
    sign = 1.0 if relation[0] in ">≥" else -1.0
    total = {name: sign * (left.get(name, 0.0) - right.get(name, 0.0)) for name in {**left, **right}}
    if not all(map(math.isfinite, total.values())):
        raise _Unreadable("a number is too large")
    coefficients = {name: c for name, c in total.items() if name is not None and c != 0}
    if not coefficients:
        raise _Unreadable("it depends on no column")
    return Inequality(coefficients, total.get(None, 0.0) + 0.0, strict=relation in ("<", ">"))
