"""The columns of a SQL table, as expressions that read them according to their types."""

import functools
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from selbias_checks.errors import InputError
from selbias_checks.tables.base import wrong_kind
from selbias_checks.tables.groups import nested_values
from selbias_checks.tables.sql.dialects import flavour_of
from selbias_checks.tables.sql.flavour import Flavour
from selbias_checks.tables.sql.templates import Expression, constant, divide, fill
from selbias_checks.tables.types.columns import SINGLE_ERROR, ColumnKind, ColumnType, Storage
from selbias_checks.tables.types.numerals import CODE_DIGITS, MISSING_AMONG_NUMBERS
from selbias_checks.tables.types.time_units import HOUR, MICROS_A_DAY

LARGEST = constant(sys.float_info.max)

_LARGEST_SINGLE = constant(3.4e38)
"""Postgres stops at an overflow, so nothing larger is scaled."""


@dataclass(frozen=True)
class SqlColumns:
    stored: Callable[[str], Expression]
    """A column as the source has it."""
    dialect: sa.Dialect
    types: Mapping[str, ColumnType]

    @property
    def flavour(self) -> Flavour:
        return flavour_of(self.dialect)

    def kind(self, name: str) -> ColumnKind:
        return self.types[name].kind

    def value(self, name: str) -> Expression:
        """A column as keys and samples see it: text exact, NaN as null, and dates in microseconds if possible."""
        kind, storage = self.kind(name), self.types[name].storage
        if storage is Storage.NESTED:
            raise nested_values(name)
        if kind == "text":
            return self.text(name)
        if kind == "date" and self.flavour.micros:
            return self.micros(name)
        if kind != "number" or storage is Storage.INTEGER:
            return self.stored(name)
        number = fill(self.flavour.nan_to_null, self.number(name))
        # As doubles, long identifiers would be merged.
        return sa.case((number.is_not(None), self.stored(name))) if storage is Storage.DECIMAL else number

    def text(self, name: str) -> Expression:
        """The stored value as text that compares letter for letter."""
        stored = self.stored(name)
        is_object = self.types[name].storage is Storage.OBJECT
        return fill(self.flavour.exact_text, sa.cast(stored, sa.String) if is_object else stored)

    def is_double(self, name: str) -> bool:
        return self.kind(name) == "number" and self.types[name].storage not in (Storage.INTEGER, Storage.DECIMAL)

    def number(self, name: str) -> Expression:
        """As a double, which may be NaN. A date is days since 1970."""
        column, stored = self.types[name], self.stored(name)
        if column.kind == "date":
            return divide(self._double(self.micros(name)), constant(MICROS_A_DAY))
        if column.kind != "number":
            raise wrong_kind(name, column.kind, "number")
        match column.storage:
            case Storage.NULL:  # Its declared type may have no cast to a number.
                return self._double(sa.null())
            case Storage.TEXT:
                return self._double(self._text_number(name))
            case Storage.DURATION:
                return self._double(fill(self._need(self.flavour.duration, "durations"), stored))
            case Storage.TIME_OF_DAY:
                seconds = fill(self._need(self.flavour.time_of_day, "times of day"), stored)
                return divide(self._double(seconds), constant(HOUR))
        number = self._double(stored)
        return number if column.decimals is None else self._unblurred(number, column.decimals)

    def finite(self, name: str, otherwise: Expression | None = None) -> Expression:
        return sa.case((sa.func.abs(self.number(name)) <= LARGEST, self.number(name)), else_=otherwise)

    def micros(self, name: str) -> Expression:
        """Microseconds since 1970; null for text that is no date."""
        column = self.types[name]
        if column.storage is Storage.NULL:
            return sa.cast(sa.null(), sa.BigInteger)
        if column.kind not in ("date", "text"):
            raise wrong_kind(name, column.kind, "date")
        plain = self._need(self.flavour.micros, "dates")
        zoned = self.flavour.zoned_micros or plain
        if column.storage in (Storage.DATETIME, Storage.ZONED):
            return fill(zoned if column.zoned else plain, self.stored(name), sa.BigInteger)
        text = sa.func.replace(self._trimmed(name), constant("/"), constant("-"))
        read = self._need(self.flavour.text_time, "dates in text")
        has_zone = sa.or_(*(text.like(constant("____-__-___%" + end)) for end in ("Z", "+%", "-%")))
        return sa.case(
            (has_zone, fill(zoned, fill(self.flavour.zoned_text_time or read, text), sa.BigInteger)),
            (text.like(constant("____-__-__%")), fill(plain, fill(read, text), sa.BigInteger)),
        )

    def stray(self, name: str) -> Expression:
        """For text that is read as numbers or dates: each value that cannot be, and null for the others."""
        text = self._trimmed(name)
        is_unread: Expression = (self.micros(name) if self.kind(name) == "date" else self._text_number(name)).is_(None)
        if self.types[name].only_digits:
            is_code = text.like(constant("0_%")) | text.like(constant("_" * CODE_DIGITS + "%"))
            is_unread |= is_code & text.not_like(constant("%.%"))
        # Most values are read, so this order spares them the second test.
        return sa.case((is_unread & sa.func.lower(text).not_in(MISSING_AMONG_NUMBERS), self.text(name)))

    def _text_number(self, name: str) -> Expression:
        spelling, read = self.types[name].spelling, self._need(self.flavour.text_number, "numbers in text")
        if self.types[name].clock:
            clock = self._trimmed(name)
            places = ((1, 2), (4, 2), (7, CODE_DIGITS))
            hours, minutes, seconds = (fill(read, sa.func.substring(clock, *map(constant, at))) for at in places)
            seconds += (hours * constant(60) + minutes) * constant(60)
            return sa.case((clock.like(constant("__:__:%")), divide(seconds, constant(HOUR))))
        # Text would round the numbers that a SQLite column holds beside it.
        text = self.stored(name) if self.dialect.name == "sqlite" and not spelling else self._trimmed(name)
        text = functools.reduce(lambda text, pair: sa.func.replace(text, *map(sa.literal, pair)), spelling, text)
        return fill(read, text)

    def _unblurred(self, number: Expression, decimals: int) -> Expression:
        scale, size = constant(10**decimals), sa.func.abs(number)
        rounded = divide(fill(self.flavour.nearest, number * scale), scale)
        is_blur = sa.func.abs(rounded - number) <= size * constant(SINGLE_ERROR)
        return sa.case((size > _LARGEST_SINGLE, number), (is_blur, rounded), else_=number)

    def _double(self, value: Expression) -> Expression:
        return fill(self.flavour.number, value, sa.Double) if self.flavour.number else sa.cast(value, sa.Double)

    def _trimmed(self, name: str) -> Expression:
        return sa.func.trim(self.text(name))

    def _need(self, template: str | None, what: str) -> str:
        if template is None:
            raise InputError(f"Reading {what} is not supported on {self.dialect.name}. Convert them in a query.")
        return template
