"""The text of a rule, which `grammar` reads back to the same tree."""

import datetime
import re
import sys
from collections.abc import Iterable
from numbers import Integral
from typing import Any, assert_never

from selbias_checks.regions.tokens import COUNT_NAMES, KEYWORDS, PLAIN_NAME
from selbias_checks.tables import filters as f


def write(where: f.Filter) -> str:
    """A filter as a rule.

    >>> write(f.all_of(f.interval(f.Sum({"age": 1}), 30, 39), f.any_of(f.OneOf("tier", (1, 2)), f.IsNull("tier"))))
    'age between 30 and 39 and (tier in (1, 2) or tier is null)'
    """
    match where:
        case f.AllOf(parts):
            return " and ".join(map(_conjunct, f.with_bands(parts))) or "true"
        case f.AnyOf(parts):
            return " or ".join(map(write, parts)) or "false"
        case f.IsNull(value):
            return f"{write_value(value)} is null"
        case f.Not(f.IsNull(value)):
            return f"{write_value(value)} is not null"
        case f.Not(part):
            return f"({write(part)}) is not true"
        case f.IsFinite(value):
            return write(f.interval(f.Sum({value: 1.0}), -sys.float_info.max, sys.float_info.max))
        case f.Compare(quantity, relation, limit):
            return f"{write_quantity(quantity)} {relation} {literal(limit)}"
        case f.OneOf(value, labels):
            return _labels(value, labels, "=", "in") if labels else "false"
        case f.NoneOf(value, labels):
            return _labels(value, labels, "<>", "not in") if labels else write(f.Not(f.IsNull(value)))
        case f.HasWords(value, words, negated):
            return f"{'not ' * negated}contains_word({write_value(value)}, {', '.join(map(literal, words))})"
        case f.StartsWith(value, prefixes, negated):
            return f"{'not ' * negated}starts_with({write_value(value)}, {', '.join(map(literal, prefixes))})"
    assert_never(where)


def write_quantity(quantity: f.Quantity) -> str:
    match quantity:
        case f.Sum(coefficients):
            return write_sum(coefficients.items())
        case f.Quotient(numerator, denominator):
            return f"{write_value(numerator)} / {write_value(denominator)}"
        case f.Hour(value):
            return f"hour({write_value(value)})"
    return write_value(quantity.column)


def write_sum(terms: Iterable[tuple[f.Value, float]]) -> str:
    parts = []
    for value, coefficient in terms:
        factor = "" if abs(coefficient) == 1 else literal(abs(coefficient)) + "*"
        parts.append(f"{'-' if coefficient < 0 else '+'} {factor}{write_value(value)}")
    return " ".join(parts).removeprefix("+ ")


def write_value(value: f.Value) -> str:
    match value:
        case f.Field(column, path):
            return ".".join(map(quote, (column, *path)))
        case f.Count(text, unit):
            return f"{COUNT_NAMES[unit]}({write_value(text)})"
    return quote(value)


def quote(name: str) -> str:
    """A column name as a rule writes it: in backticks unless it is a plain word."""
    plain = re.fullmatch(PLAIN_NAME, name) and name.lower() not in KEYWORDS
    return name if plain else "`" + name.replace("`", "``") + "`"


def literal(value: Any) -> str:
    """A label or a limit as a rule writes it.

    >>> literal("O'Hare"), literal(3.0), literal(True), literal(datetime.datetime(2024, 3, 1))
    ("'O''Hare'", '3', 'true', "'2024-03-01'")
    """
    if isinstance(value, datetime.date):
        value = re.sub(r":00(?=[-+]\d\d:\d\d$)", "", str(value).removesuffix(" 00:00:00"))
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    if isinstance(value, Integral):
        return str(value).lower()
    number = float(value) + 0.0
    # A long whole number without its point would be read back as an exact one.
    return repr(number) if number + 1 == number else repr(number).removesuffix(".0")


def _conjunct(part: f.Filter | tuple[f.Compare, f.Compare]) -> str:
    if isinstance(part, tuple):
        low, high = part
        return f"{write_quantity(low.quantity)} between {literal(low.limit)} and {literal(high.limit)}"
    return f"({write(part)})" if isinstance(part, f.AnyOf) else write(part)


def _labels(value: f.Value, labels: tuple[Any, ...], one: str, several: str) -> str:
    if len(labels) == 1:
        return f"{write_value(value)} {one} {literal(labels[0])}"
    return f"{write_value(value)} {several} ({', '.join(map(literal, labels))})"
