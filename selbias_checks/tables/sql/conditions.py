"""Filters as SQL expressions."""

import datetime
from collections.abc import Sequence
from typing import Any, assert_never

import sqlalchemy as sa

from selbias_checks.tables import filters as f
from selbias_checks.tables.base import MICROS_A_DAY, MICROS_AN_HOUR, comparable
from selbias_checks.tables.remote import to_micros
from selbias_checks.tables.sql.columns import LARGEST, SqlColumns
from selbias_checks.tables.sql.dialects import Expression, constant

# SQL Server has no TRUE or FALSE, and SQLAlchemy does not always make up for that.
_ALWAYS, _NEVER = constant(1) == constant(1), constant(0) == constant(1)

_LONGEST_CHAIN = 100
"""Of ANDs. SQLite refuses an expression that is 1,000 deep."""


def condition(columns: SqlColumns, where: f.Filter) -> Expression:
    """True where a row meets `where`, and otherwise false or null."""
    match where:
        case f.AllOf(parts) if len(parts) > _LONGEST_CHAIN:
            chains = (f.AllOf(parts[i : i + _LONGEST_CHAIN]) for i in range(0, len(parts), _LONGEST_CHAIN))
            return sa.and_(*(flag(columns, chain) == constant(1) for chain in chains))
        case f.AllOf(parts):
            return sa.and_(*(condition(columns, part) for part in parts)) if parts else _ALWAYS
        case f.Not(part):
            return flag(columns, part) == constant(0)
        case f.IsNull(name):
            return (columns.stored(name) if columns.kind(name) == "other" else columns.value(name)).is_(None)
        case f.IsFinite(name):
            return sa.func.abs(columns.number(name)) <= LARGEST
        case f.OneOf(name, values):
            return _one_of(columns, name, values)
        case f.Compare(quantity, relation, limit):
            bar = to_micros(limit) if isinstance(limit, datetime.date) else float(limit)
            bar *= MICROS_AN_HOUR if isinstance(quantity, f.Hour) else 1
            left = _quantity(columns, quantity)
            kind: Any = sa.BigInteger if isinstance(bar, int) else sa.Double
            # NaN is below no limit in any engine, though most put it above all.
            if relation.startswith(">"):
                left, bar = -left, -bar
            return left.bool_op(relation.replace(">", "<"), precedence=5)(sa.bindparam(None, bar, type_=kind))
    assert_never(where)


def flag(columns: SqlColumns, where: f.Filter) -> Expression:
    return sa.case((condition(columns, where), constant(1)), else_=constant(0))


def _one_of(columns: SqlColumns, name: str, values: Sequence[Any]) -> Expression:
    kind, column = columns.kind(name), columns.value(name)
    wanted = comparable(values, kind)
    if kind == "date" and columns.flavour.micros:
        wanted = list(map(to_micros, wanted))
    elif columns.is_double(name):
        wanted = list(map(float, wanted))
    elif kind == "number":
        whole = [constant(value) for value in wanted if isinstance(value, int)]
        fractions = [value for value in wanted if isinstance(value, float)]
        return sa.or_(_among(column, whole), _among(columns.number(name), fractions))
    return _among(column, wanted)


def _quantity(columns: SqlColumns, quantity: f.Quantity) -> Expression:
    match quantity:
        case f.Sum(coefficients):
            first, *rest = (columns.number(name) * float(c) for name, c in coefficients.items())
            return sum(rest, first)
        case f.Quotient(numerator, denominator):
            divisor = sa.func.nullif(columns.number(denominator), constant(0))
            return columns.number(numerator).op("/", precedence=8)(divisor)
        case f.Moment(name):
            return columns.micros(name)
        case f.Hour(name):
            day = constant(MICROS_A_DAY)
            clock = (columns.micros(name) % day + day) % day
            return clock - clock % constant(MICROS_AN_HOUR)
    assert_never(quantity)


def _among(column: Expression, values: Sequence[Any]) -> Expression:
    if not values:
        return _NEVER
    return column.in_([value if isinstance(value, sa.ColumnElement) else sa.literal(value) for value in values])
