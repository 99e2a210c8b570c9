"""Filters as SQL: to be counted on a table whose types are known, or written out for one whose types are not."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, assert_never, cast

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.sql import operators

from selbias_checks.tables import filters as f
from selbias_checks.tables.base import comparable, wrong_kind
from selbias_checks.tables.derived import field_labels, with_singles
from selbias_checks.tables.groups import EXACT_FLOATS
from selbias_checks.tables.sql.columns import LARGEST, SqlColumns
from selbias_checks.tables.sql.derived import (
    Stored,
    chained,
    count_reached_sql,
    derived_sql,
    has_words_sql,
    supported,
    text_sql,
)
from selbias_checks.tables.sql.dialects import flavour_of
from selbias_checks.tables.sql.quoting import quoted_name, text_dialect, to_sql
from selbias_checks.tables.sql.remote import to_micros
from selbias_checks.tables.sql.templates import Expression, call, constant, divide
from selbias_checks.tables.types.columns import Storage
from selbias_checks.tables.types.dates import as_dates
from selbias_checks.tables.types.time_units import MICROS_A_DAY, MICROS_AN_HOUR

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
    return to_sql(_Untyped(names).condition(where).self_group(operators.and_), names.dialect)


@dataclass(frozen=True)
class _Names:
    dialect: sa.Dialect

    def stored(self, name: str) -> Expression:
        return sa.literal_column(quoted_name(name, self.dialect))


class _Untyped:
    """Needs no column's type, which is also how derived values are always read."""

    def __init__(self, columns: Stored) -> None:
        self._stored, self._dialect = columns, columns.dialect
        self._flavour = flavour_of(columns.dialect)

    def condition(self, where: f.Filter) -> Expression:
        match where:
            case f.AllOf(parts):
                return chained(sa.and_, list(map(self._conjunct, f.with_bands(parts))) or [_ALWAYS])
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
            case f.StartsWith(value, prefixes, negated):
                found = self._starts_with(value, prefixes)
                return call("NOT ({})", found) if negated else found
            case f.Compare():
                return self._compared(where)
        assert_never(where)

    def _compared(self, where: f.Compare) -> Expression:
        if (reached := count_reached_sql(self._stored, where)) is not None:
            return reached
        left, (limit,) = self._sides(where.quantity, [where.limit])
        is_counted = all(isinstance(value, f.Count) for value in where.operands)
        if where.relation.startswith(">") and isinstance(where.quantity, f.Sum | f.Quotient) and not is_counted:
            left = self._not_nan(left)
        if name := where.exact_column:
            left, limit = sa.case((left.is_not(None), self._whole(name))), self._integer(cast(int, where.limit))
        return f.RELATIONS[where.relation](left, limit)

    def _conjunct(self, ends: f.Filter | tuple[f.Compare, f.Compare]) -> Expression:
        if not isinstance(ends, tuple):
            return self.condition(ends)
        if any(end.exact_column or count_reached_sql(self._stored, end) is not None for end in ends):
            return sa.and_(*map(self._compared, ends))
        left, (low, high) = self._sides(ends[0].quantity, [end.limit for end in ends])
        return left.between(low, high)

    def _sides(self, quantity: f.Quantity, limits: Sequence[Any]) -> tuple[Expression, list[Expression]]:
        if isinstance(quantity, f.Moment):
            return self._times(quantity.column, limits)
        match quantity:
            case f.Hour(value):
                left = self._hour(value)
            case f.Quotient(numerator, denominator):
                divisor = sa.func.NULLIF(self._measure(denominator), constant(0))
                left = divide(call(self._flavour.dividend, self._measure(numerator)), divisor)
            case f.Sum(alone=value) if value is not None and not any(limit % 1 for limit in limits):
                left = self._number(value)  # No float32 lies on the other side of a whole number from its decimal.
            case f.Sum(coefficients):
                left = self._sum(list(coefficients.items()))
        return left, list(map(_double, limits))

    def _sum(self, terms: Sequence[tuple[f.Value, float]]) -> Expression:
        def term(value: f.Value, factor: float) -> Expression:
            return self._measure(value) if factor == 1 else _double(factor) * self._measure(value)

        total = term(*terms[0])
        for value, factor in terms[1:]:
            total = total - term(value, -factor) if factor < 0 else total + term(value, factor)
        return total

    def _none_of(self, value: f.Value, labels: Sequence[Any]) -> Expression:
        present = sa.not_(self._is_null(value))
        lists = [one for one in self._lists(value, labels) if one[1]]
        if len(lists) == 1 and isinstance(lists[0][1][0], str):
            return sa.not_(self._among(*lists[0]))
        if isinstance(value, f.Field):  # Read as a number, it is null where it holds a word.
            return sa.and_(present, self.condition(f.Not(f.OneOf(value, tuple(labels)))))
        return sa.and_(*(sa.not_(self._among(*one)) for one in lists), present)

    def _starts_with(self, value: f.Value, prefixes: Sequence[str]) -> Expression:
        text = text_sql(self._stored, value)
        tests = []
        for length in sorted(set(map(len, prefixes))):
            start = call(self._flavour.label or self._flavour.exact_text, call(f"SUBSTRING({{}}, 1, {length})", text))
            tests.append(self._among(start, [prefix for prefix in prefixes if len(prefix) == length]))
        return sa.or_(*tests)

    def _among(self, left: Expression, labels: Sequence[Any]) -> Expression:
        # A statement for SQL Server takes 2,100 parameters, so there the driver writes labels out.
        written = self._dialect.name == "mssql"
        items = []
        for label in labels:
            if type(label) is int:
                items.append(self._integer(label))
            else:
                items.append(label if isinstance(label, sa.ColumnElement) else sa.literal(label, None, written))
        return left == items[0] if len(items) == 1 else left.in_(items)

    def _lists(self, value: f.Value, labels: Sequence[Any]) -> Lists:
        stored = derived_sql(self._stored, value)
        text = call(self._flavour.label or self._flavour.exact_text, stored)
        if isinstance(value, f.Field):
            texts, numbers = field_labels(labels)
            return [(text, texts), *([(self._number(value), numbers)] if numbers else [])]
        if isinstance(value, str) and all(isinstance(label, bool) for label in labels):
            return [(stored, labels)]
        if isinstance(value, f.Count) or not any(isinstance(label, str | datetime.date) for label in labels):
            # As a double, a code is found in a column of text too. Only long ones would be merged.
            numbers = comparable(with_singles(labels), "number")
            short, long = ([n for n in numbers if (abs(n) >= EXACT_FLOATS) == is_long] for is_long in (False, True))
            return [(self._number(value), short), (stored, long)]
        if self._dialect.name != "standard" and as_dates(pd.Series(labels, dtype=object)) is not None:
            return [self._times(value, comparable(labels, "date"))]
        return [(text, comparable(labels, "text"))]

    def _is_null(self, value: f.Value) -> Expression:
        stored = derived_sql(self._stored, value)
        if isinstance(value, str) and self._flavour.is_nan:
            return sa.or_(stored.is_(None), call(self._flavour.is_nan, stored))
        return stored.is_(None)

    def _number(self, value: f.Value) -> Expression:
        stored = derived_sql(self._stored, value)
        if isinstance(value, f.Field):
            number = call(supported(self._flavour.text_number, "numbers in a field", self._dialect), stored)
            return self._not_nan(number)
        return call(self._flavour.number or "{}", stored)

    def _not_nan(self, number: Expression) -> Expression:
        """A double of which `>` is false for NaN."""
        return call(self._flavour.nan_to_null, number) if self._flavour.nan_is_highest else number

    def _measure(self, value: f.Value) -> Expression:
        """As `_number`, but with a float32 as its short decimal, which is how tables read it."""
        if isinstance(value, str) and self._flavour.short_number:
            return call(self._flavour.short_number, self._stored.stored(value))
        return self._number(value)

    def _integer(self, number: int) -> Expression:
        return constant(number) if abs(number) < 2**63 else sa.literal_column(self._flavour.long_integer.format(number))

    def _whole(self, name: str) -> Expression:
        return self._stored.stored(name)

    def _times(self, value: f.Value, times: Sequence[datetime.datetime]) -> tuple[Expression, list[Expression]]:
        """A value as a time, and constants to compare it with."""
        texts = [str(time) for time in times]
        if self._dialect.name == "sqlite":  # It compares them as text, so they need the digits that it writes.
            texts = [time.isoformat(" ", "microseconds").removesuffix("000") for time in times]
        elif self._dialect.name == "standard":
            texts = [text.removesuffix(" 00:00:00") for text in texts]
        left = call(self._flavour.utc_time, derived_sql(self._stored, value))
        return left, [sa.literal_column(self._flavour.time.format(text)) for text in texts]

    def _hour(self, value: f.Value) -> Expression:
        return call(self._flavour.hour, self._times(value, [])[0])


class _Typed(_Untyped):
    """Reads a stored column as its table does."""

    def __init__(self, columns: SqlColumns) -> None:
        super().__init__(columns)
        self._columns = columns

    def condition(self, where: f.Filter) -> Expression:
        if isinstance(where, f.Leaf):
            texts = [value.text for value in where.operands if isinstance(value, f.Count)]
            for name in [where.column] if isinstance(where, f.HasWords | f.StartsWith) else texts:
                column = self._columns.types[name] if isinstance(name, str) else None
                if column and column.kind != "text" and column.storage is not Storage.NULL:
                    raise wrong_kind(str(name), column.kind, "text")
        return super().condition(where)

    def _lists(self, value: f.Value, labels: Sequence[Any]) -> Lists:
        if not isinstance(value, str):
            return super()._lists(value, labels)
        kind, column = self._columns.kind(value), self._columns.value(value)
        wanted = comparable(with_singles(labels) if kind == "number" else labels, kind)
        if kind == "date" and self._flavour.micros:
            return [(column, list(map(to_micros, wanted)))]
        if self._columns.is_double(value):
            return [(column, list(map(float, wanted)))]
        if kind != "number":
            return [(column, wanted)]
        whole, fractions = ([n for n in wanted if isinstance(n, type_)] for type_ in (int, float))
        return [(column, whole), (self._number(value), fractions)]

    def _is_null(self, value: f.Value) -> Expression:
        if not isinstance(value, str):
            return super()._is_null(value)
        columns = self._columns
        return (columns.stored(value) if columns.kind(value) == "other" else columns.value(value)).is_(None)

    def _number(self, value: f.Value) -> Expression:
        return self._columns.number(value) if isinstance(value, str) else super()._number(value)

    def _measure(self, value: f.Value) -> Expression:
        return self._number(value)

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
        return divide(clock - clock % hour, hour)


def _double(number: float) -> Expression:
    return sa.bindparam(None, float(number), type_=sa.Double)


def _flag(met: Expression) -> Expression:
    return sa.case((met, constant(1)), else_=constant(0))
