"""The two sides of a comparison while a rule is being read, and the condition that they make."""

import datetime
import math
from dataclasses import dataclass, field
from typing import Any

from selbias_checks.regions.tokens import Unreadable
from selbias_checks.regions.writing import literal
from selbias_checks.tables import filters as f

_MIRRORED: dict[f.Relation, f.Relation] = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


@dataclass(frozen=True)
class Linear:
    """A sum of values times their coefficients, and a constant. With no values, it is a number."""

    coefficients: dict[f.Value, float] = field(default_factory=dict)
    constant: float = 0


Term = Linear | f.Quotient | f.Hour | str | bool
"""A `str` is text in quotes."""


def added(*terms: Term) -> Linear:
    coefficients: dict[f.Value, float] = {}
    for term in map(_linear, terms):
        for value, coefficient in term.coefficients.items():
            coefficients[value] = coefficients.get(value, 0.0) + coefficient
    return _checked(coefficients, sum(_linear(term).constant for term in terms))


def multiplied(left: Term, right: Term) -> Linear:
    number, term = sorted(map(_linear, (left, right)), key=lambda side: bool(side.coefficients))
    if number.coefficients:
        raise Unreadable("a column can be multiplied by a number only")
    factor = number.constant
    return _checked({value: c * factor for value, c in term.coefficients.items()}, term.constant * factor)


def divided(left: Term, right: Term) -> Term:
    term, divisor = _linear(left), _linear(right)
    if divisor.coefficients:
        numerator, denominator = _alone(term), _alone(divisor)
        if numerator is None or denominator is None:
            raise Unreadable("a ratio must be one column over another, as in 'debt / income'")
        return f.Quotient(numerator, denominator)
    if divisor.constant == 0:
        raise Unreadable("it divides by zero")
    by = divisor.constant
    return _checked({value: c / by for value, c in term.coefficients.items()}, term.constant / by)


def negative(term: Term) -> Linear:
    return multiplied(term, Linear(constant=-1))


def compared(left: Term, relation: f.Relation, right: Term) -> f.Compare:
    if _is_literal(left):
        left, relation, right = right, _MIRRORED[relation], left
    if _is_literal(left):
        raise Unreadable("it depends on no column")
    if isinstance(left, f.Quotient | f.Hour):
        return f.Compare(left, relation, _number(right))
    if isinstance(right, str):
        column = _alone(left)
        if column is None or isinstance(column, f.Count):
            raise Unreadable(f"{literal(right)} is not a number, and a date can only be compared with one column")
        return f.Compare(f.Moment(column), relation, _time(right))
    difference = added(left, negative(right))
    coefficients = {value: c for value, c in difference.coefficients.items() if c}
    if not coefficients:
        raise Unreadable("it depends on no column")
    if next(iter(coefficients.values())) > 0:
        return f.Compare(f.Sum(coefficients), relation, 0 - difference.constant)
    return f.Compare(f.Sum({value: -c for value, c in coefficients.items()}), _MIRRORED[relation], difference.constant)


def among(left: Term, labels: list[Term]) -> f.Filter:
    if _is_literal(left) and len(labels) == 1:
        left, labels = labels[0], [left]
    if not all(map(_is_literal, labels)):
        raise Unreadable("a value must be a number, true, false or text in single quotes")
    if (value := _alone(left)) is not None:
        return f.OneOf(value, tuple(label.constant if isinstance(label, Linear) else label for label in labels))
    points = ([compared(left, relation, label) for relation in (">=", "<=")] for label in labels)
    return f.any_of(*(f.all_of(*sorted(ends, key=lambda end: end.relation, reverse=True)) for ends in points))


def value_of(term: Term, user: str) -> f.Value:
    if (value := _alone(term)) is None:
        raise Unreadable(f"{user} takes one column")
    return value


def without_offset(time: datetime.datetime) -> datetime.datetime:
    """In UTC, if it had an offset."""
    return time.astimezone(datetime.UTC).replace(tzinfo=None) if time.tzinfo else time


def _alone(term: Term) -> f.Value | None:
    return f.Sum(term.coefficients).alone if isinstance(term, Linear) and not term.constant else None


def _is_literal(term: Term) -> bool:
    return isinstance(term, str | bool) or (isinstance(term, Linear) and not term.coefficients)


def _linear(term: Term) -> Linear:
    if isinstance(term, str | bool):
        raise Unreadable(f"{literal(term)} is not a number")
    if not isinstance(term, Linear):
        raise Unreadable("a ratio or an hour can only be compared with a number")
    return term


def _number(term: Term) -> float:
    if _linear(term).coefficients:
        raise Unreadable("a ratio or an hour can only be compared with a number")
    return _linear(term).constant


def _checked(coefficients: dict[f.Value, float], constant: Any) -> Linear:
    try:
        finite = all(map(math.isfinite, [*coefficients.values(), constant]))
    except OverflowError:
        finite = False
    if not finite:
        raise Unreadable("a number is too large")
    return Linear(coefficients, constant)


def _time(text: str) -> datetime.datetime:
    try:
        without_offset(time := datetime.datetime.fromisoformat(text))
        return time
    except (ValueError, OverflowError):
        raise Unreadable(f"{text!r} is not a date such as '2024-03-01' or '2024-03-01 12:00'") from None
