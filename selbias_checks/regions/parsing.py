"""Reading and writing linear rules such as `infect + induct <= 8`."""

import datetime
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

from selbias_checks.errors import InputError
from selbias_checks.regions.tokens import Token, Unreadable, literal, quote, tokenise

_EPOCH = datetime.datetime(1970, 1, 1)
_DAY = datetime.timedelta(days=1)


class Inequality(NamedTuple):
    """`sum(c * x) + intercept >= 0`, or `> 0` if strict."""

    coefficients: dict[str, float]
    intercept: float
    strict: bool


def parse_rule(rule: str) -> list[Inequality]:
    """The inequalities of a rule; `18 <= age <= 65` holds two, as does the gap `age <= 29 or age >= 40`.

    A date in single quotes is read as days since 1970.
    """
    try:
        tokens = tokenise(rule)
        parts = [part for side in _alternatives(tokens) for part in inequalities(list(map(_in_days, side)))]
        if has_date(rule) and any([*map(abs, part.coefficients.values())] != [1] for part in parts):
            raise Unreadable("a date can only be compared with one column")
        if is_gap(rule) and not _leave_a_band(parts):
            raise Unreadable("'or' can only join the two sides of a gap in one column, as in 'age <= 29 or age >= 40'")
        return parts
    except Unreadable as cause:
        raise InputError(
            f"Cannot read the boundary {rule!r}: {cause}. Write a linear rule such as 'income - 2*debt >= 100', "
            "with backticks around a column name that is not a plain word."
        ) from None


def has_date(rule: str) -> bool:
    """Whether a rule compares a column with a date."""
    return "'" in re.sub(r'`[^`]*`|"[^"]*"', "", rule)


def is_gap(rule: str) -> bool:
    """Whether rows need meet only one of a readable rule's two inequalities."""
    return len(_alternatives(tokenise(rule))) > 1


def to_time(days: float) -> datetime.datetime:
    """The time so many days after 1970, to the millisecond, which a float still holds."""
    return _EPOCH + datetime.timedelta(milliseconds=round(days * 86_400_000))


def read_time(text: str) -> datetime.datetime:
    """A time without a zone, in UTC if the text had one."""
    try:
        time = datetime.datetime.fromisoformat(text)
    except ValueError:
        raise Unreadable(f"{text!r} is not a date such as '2024-03-01' or '2024-03-01 12:00'") from None
    return time.astimezone(datetime.UTC).replace(tzinfo=None) if time.tzinfo else time


def _in_days(token: Token) -> Token:
    return ("number", repr((read_time(token[1]) - _EPOCH) / _DAY)) if token[0] == "text" else token


def _alternatives(tokens: list[Token]) -> list[list[Token]]:
    """Split at an `or` that follows a value. Anywhere else it is a column's name."""
    for place, (before, (kind, text)) in enumerate(pairwise(tokens), 1):
        if before[0] in ("number", "text", "name") and (kind, text.lower()) == ("name", "or"):
            return [tokens[:place], tokens[place + 1 :]]
    return [tokens]


def _leave_a_band(parts: list[Inequality]) -> bool:
    if len(parts) != 2 or len({name for part in parts for name in part.coefficients}) != 1:
        return False
    (below, low), (above, high) = sorted((sum(part.coefficients.values()), part.intercept) for part in parts)
    return below < 0 < above and -low / below < -high / above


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
