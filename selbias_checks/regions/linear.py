"""The straight lines in a rule, which the one-table check compares with the edges that it finds."""

import datetime
from typing import NamedTuple

from selbias_checks.tables import filters as f
from selbias_checks.tables.types.time_units import EPOCH

_DAY = datetime.timedelta(days=1)
_MILLISECOND = datetime.timedelta(milliseconds=1)


class Inequality(NamedTuple):
    """`sum(c * x) + intercept >= 0`, or `> 0` if strict."""

    coefficients: dict[str, float]
    intercept: float
    strict: bool
    dated: bool = False
    """Whether its one column holds dates, which it takes as days since 1970."""


def inequality(where: f.Filter) -> Inequality | None:
    """The line of a comparison of columns; None for any other filter.

    A ratio is multiplied out, which gives its line where the denominator is positive.

    >>> inequality(f.Compare(f.Quotient("debt", "income"), "<=", 0.43))
    Inequality(coefficients={'debt': -1.0, 'income': 0.43}, intercept=0.0, strict=False, dated=False)
    """
    if not isinstance(where, f.Compare) or isinstance(where.quantity, f.Hour):
        return None
    quantity, limit = where.quantity, where.limit
    if isinstance(limit, datetime.datetime):
        limit = (limit - EPOCH) / _DAY
    terms: list[tuple[f.Value, float]]
    match quantity:
        case f.Sum(coefficients):
            terms = list(coefficients.items())
        case f.Quotient(numerator, denominator):
            terms, limit = [(numerator, 1.0), (denominator, -limit)], 0.0
        case _:
            terms = [(quantity.column, 1.0)]
    sign = 1.0 if where.relation.startswith(">") else -1.0
    line: dict[str, float] = {}
    for value, coefficient in terms:
        if isinstance(value, f.Count):
            return None
        name = value if isinstance(value, str) else value.dotted
        line[name] = line.get(name, 0.0) + sign * coefficient
    line = {name: c for name, c in line.items() if c}
    if not line:
        return None
    return Inequality(line, 0.0 - sign * limit, where.relation in ("<", ">"), isinstance(quantity, f.Moment))


def lines_of(where: f.Filter) -> list[tuple[Inequality, ...]]:
    """The lines that every row of a region respects: one for each limit, and a pair for the two sides of a gap.

    Other conditions, such as labels, draw no line and are left out.
    """
    found: list[tuple[Inequality, ...]] = []
    for part in f.conjuncts(where):
        if line := inequality(part):
            found.append((line,))
        elif isinstance(part, f.AnyOf) and len(part.parts) == 2:
            one, other = map(inequality, part.parts)
            if one and other and _leave_a_band(one, other):
                found.append((one, other))
    return found


def to_time(days: float) -> datetime.datetime:
    """The time so many days after 1970, to the millisecond, which a float still holds."""
    return EPOCH + round(days * (_DAY / _MILLISECOND)) * _MILLISECOND


def _leave_a_band(*sides: Inequality) -> bool:
    if len({name for side in sides for name in side.coefficients}) != 1:
        return False
    (below, low), (above, high) = sorted((sum(side.coefficients.values()), side.intercept) for side in sides)
    return below < 0 < above and -low / below < -high / above
