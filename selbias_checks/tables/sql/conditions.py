"""Filters as SQL: to be counted on a table whose types are known, or written out for one whose types are not."""

import datetime
import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, assert_never

import pandas as pd
import sqlalchemy as sa

from selbias_checks.tables import filters as f
from selbias_checks.tables.base import MICROS_A_DAY, MICROS_AN_HOUR, comparable, wrong_kind
from selbias_checks.tables.dates import as_dates
from selbias_checks.tables.derived import field_labels
from selbias_checks.tables.remote import to_micros
from selbias_checks.tables.sql.columns import LARGEST, SqlColumns
from selbias_checks.tables.sql.derived import Stored, chained, derived_sql, has_words_sql, supported
from selbias_checks.tables.sql.dialects import Expression, constant, flavour_of
from selbias_checks.tables.sql.quoting import quoted_name, text_dialect, to_sql
from selbias_checks.tables.sql.syntax import call, syntax_of

# SQL Server has no TRUE or FALSE, and SQLAlchemy does not always make up for that.
_ALWAYS, _NEVER = constant(1) == constant(1), constant(0) == constant(1)

Lists = list[tuple[Expression, Sequence[Any]]]
"""Ways to read one value, each with the labels that are looked for in it."""


def condition(columns: SqlColumns, where: f.Filter) -> Expression:
    """True where a row meets `where`, and otherwise false or null."""
    return _Typed(columns).condition(where)


def flag(columns: SqlColumns, where: f.Filter) -> Expression:
    return _flag(condition(columns, where))


def written_condition(where: f.Filter, dialect: str | None) -> str:
    """As text that can follow WHERE, AND or OR. Each column is taken to hold the kind of value it is compared with."""
    names = _Names(text_dialect(dialect))
    return to_sql(_Untyped(names).condition(where).self_group(operator.and_), names.dialect)


@dataclass(frozen=True)
class _Names:
    dialect: sa.Dialect

    def stored(self, name: str) -> Expression:
        return sa.literal_column(quoted_name(name, self.dialect))


class _Untyped:
    """Needs no column's type, which is also how derived values are always read."""

    def __init__(self, columns: Stored) -> None:
        self._stored, self._dialect = columns, columns.dialect
        self._flavour, self._syntax = flavour_of(columns.dialect), syntax_of(columns.dialect)

    def condition(self, where: f.Filter) -> Expression:
        match where:
            case f.AllOf(parts):
                conditions = [
                    self._band(*p) if isinstance(p, tuple) else self.condition(p) for p in f.with_bands(parts)
                ]
                return chained(sa.and_, conditions or [_ALWAYS])
            case f.AnyOf(parts):
                return chained(sa.or_, list(map(self.condition, parts)) or [_NEVER])
            case f.IsNull(value):
                return self._is_null(value)
            case f.Not(f.IsNull(value)):
                return sa.not_(self._is_null(value))
            case f.Not(part):
                return _flag(self.condition(part)) == constant(0)
            case f.IsFinite(value):
                return sa.func.abs(self._number(value)) <= LARGEST
            case f.OneOf(value, labels):
                return sa.or_(*[self._among(*one) for one in self._lists(value, labels) if one[1]] or [_NEVER])
            case f.NoneOf(value, labels):
                return self._none_of(value, labels)
            case f.HasWords(value, words, negated):
                found = has_words_sql(self._stored, value, words)
                return call("NOT ({})", found) if negated else found
            case f.Compare(_, relation):
                left, limit = self._sides(where)
                return f.RELATIONS[relation](left, limit)
        assert_never(where)

    def _band(self, low: f.Compare, high: f.Compare) -> Expression:
        if low.exact_column or high.exact_column:
            return sa.and_(self.condition(low), self.condition(high))
        left, limit = self._sides(high)
        return left.between(self._sides(low)[1], limit)

    def _sides(self, where: f.Compare) -> tuple[Expression, Expression]:
        quantity, limit = where.quantity, where.limit
        if isinstance(limit, datetime.date):
            left, (time,) = self._times(quantity.operands[0], [limit])
            return left, time
        bar: Expression = sa.bindparam(None, float(limit), type_=sa.Double)
        match quantity:
            case f.Hour(value) | f.Moment(value):
                return self._hour(value), bar
            case f.Quotient(numerator, denominator):
                divisor = sa.func.NULLIF(self._number(denominator), constant(0))
                left = call(self._syntax.dividend, self._number(numerator)).op("/", precedence=8)(divisor)
            case f.Sum(coefficients):
                left = self._sum(list(coefficients.items()))
        if where.relation.startswith(">") and not all(isinstance(value, f.Count) for value in quantity.operands):
            left = call(self._syntax.not_nan, left)
        if name := where.exact_column:
            return sa.case((left.is_not(None), self._whole(name))), constant(limit)
        return left, bar

    def _sum(self, terms: Sequence[tuple[f.Value, float]]) -> Expression:
        def term(value: f.Value, factor: float) -> Expression:
            number = self._number(value)
            return number if factor == 1 else sa.bindparam(None, float(factor), type_=sa.Double) * number

        def add(total: Expression, next_term: tuple[f.Value, float]) -> Expression:
            value, factor = next_term
            return total - term(value, -factor) if factor < 0 else total + term(value, factor)

        return functools.reduce(add, terms[1:], term(*terms[0]))

    def _none_of(self, value: f.Value, labels: Sequence[Any]) -> Expression:
        present = sa.not_(self._is_null(value))
        lists = [one for one in self._lists(value, labels) if one[1]]
        if len(lists) == 1 and isinstance(lists[0][1][0], str):
            return sa.not_(self._among(*lists[0]))
        if isinstance(value, f.Field):  # Read as a number, it is null where it holds a word.
            return sa.and_(present, self.condition(f.Not(f.OneOf(value, tuple(labels)))))
        return sa.and_(*(sa.not_(self._among(*one)) for one in lists), present)

    def _among(self, left: Expression, labels: Sequence[Any]) -> Expression:
        # A statement for SQL Server takes 2,100 parameters, so there the driver writes labels out.
        written = self._dialect.name == "mssql"
        items = []
        for label in labels:
            if type(label) is int:
                items.append(constant(label))
            else:
                items.append(label if isinstance(label, sa.ColumnElement) else sa.literal(label, None, written))
        return left == items[0] if len(items) == 1 else left.in_(items)

    def _lists(self, value: f.Value, labels: Sequence[Any]) -> Lists:
        stored = derived_sql(self._stored, value)
        text = call(self._syntax.label or self._flavour.exact_text, stored)
        if isinstance(value, f.Field):
            texts, numbers = field_labels(labels)
            return [(text, texts), *([(self._number(value), numbers)] if numbers else [])]
        if isinstance(value, f.Count) or not any(isinstance(label, str | datetime.date) for label in labels):
            if isinstance(value, str) and all(isinstance(label, bool) for label in labels):
                return [(stored, labels)]
            return _number_lists(stored, self._number(value), labels)
        if self._dialect.name != "standard" and as_dates(pd.Series(labels, dtype=object)) is not None:
            return [self._times(value, comparable(labels, "date"))]
        return [(text, comparable(labels, "text"))]

    def _is_null(self, value: f.Value) -> Expression:
        stored = derived_sql(self._stored, value)
        if isinstance(value, str) and self._syntax.is_nan:
            return sa.or_(stored.is_(None), call(self._syntax.is_nan, stored))
        return stored.is_(None)

    def _number(self, value: f.Value) -> Expression:
        stored = derived_sql(self._stored, value)
        if isinstance(value, f.Field):
            number = call(supported(self._flavour.text_number, "numbers in a field", self._dialect), stored)
            return call(self._syntax.not_nan, number)
        return call(self._syntax.number, stored)

    def _whole(self, name: str) -> Expression:
        return self._stored.stored(name)

    def _times(self, value: f.Value, times: Sequence[datetime.datetime]) -> tuple[Expression, list[Expression]]:
        """A value as a time, and constants to compare it with."""
        texts = [str(time) for time in times]
        if self._dialect.name == "sqlite":  # It compares them as text, so they need the digits that it writes.
            texts = [time.isoformat(" ", "microseconds").removesuffix("000") for time in times]
        elif self._dialect.name == "standard":
            texts = [text.removesuffix(" 00:00:00") for text in texts]
        left = call(self._syntax.utc_time, derived_sql(self._stored, value))
        return left, [sa.literal_column(self._syntax.time.format(text)) for text in texts]

    def _hour(self, value: f.Value) -> Expression:
        return call(self._syntax.hour, self._times(value, [])[0])


class _Typed(_Untyped):
    """Reads a stored column as its table does."""

    def __init__(self, columns: SqlColumns) -> None:
        super().__init__(columns)
        self._columns = columns

    def condition(self, where: f.Filter) -> Expression:
        if isinstance(where, f.Leaf):
            texts = [value.text for value in where.operands if isinstance(value, f.Count)]
            for name in [where.column] if isinstance(where, f.HasWords) else texts:
                if isinstance(name, str) and (kind := self._columns.kind(name)) != "text":
                    raise wrong_kind(name, kind, "text")
        return super().condition(where)

    def _lists(self, value: f.Value, labels: Sequence[Any]) -> Lists:
        if not isinstance(value, str):
            return super()._lists(value, labels)
        kind, column = self._columns.kind(value), self._columns.value(value)
        wanted = comparable(labels, kind)
        if kind == "date" and self._flavour.micros:
            return [(column, list(map(to_micros, wanted)))]
        if self._columns.is_double(value):
            return [(column, list(map(float, wanted)))]
        return _number_lists(column, self._number(value), wanted) if kind == "number" else [(column, wanted)]

    def _is_null(self, value: f.Value) -> Expression:
        if not isinstance(value, str):
            return super()._is_null(value)
        columns = self._columns
        return (columns.stored(value) if columns.kind(value) == "other" else columns.value(value)).is_(None)

    def _number(self, value: f.Value) -> Expression:
        return self._columns.number(value) if isinstance(value, str) else super()._number(value)

    def _whole(self, name: str) -> Expression:
        return self._columns.value(name)

    def _times(self, value: f.Value, times: Sequence[datetime.datetime]) -> tuple[Expression, list[Expression]]:
        if not isinstance(value, str):
            return super()._times(value, times)
        return self._columns.micros(value), [constant(to_micros(time)) for time in times]

    def _hour(self, value: f.Value) -> Expression:
        if not isinstance(value, str):
            return super()._hour(value)
        day, hour = constant(MICROS_A_DAY), constant(MICROS_AN_HOUR)
        clock = (self._columns.micros(value) % day + day) % day
        return (clock - clock % hour).op("/", precedence=8)(hour)


def _number_lists(stored: Expression, double: Expression, labels: Sequence[Any]) -> Lists:
    """Whole numbers are looked for as they are stored, since a double would merge long ones."""
    numbers = comparable(labels, "number")
    return [
        (stored, [n for n in numbers if isinstance(n, int)]),
        (double, [n for n in numbers if isinstance(n, float)]),
    ]


def _flag(met: Expression) -> Expression:
    return sa.case((met, constant(1)), else_=constant(0))
