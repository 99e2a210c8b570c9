"""The columns of a SQL table, as expressions that read them according to their types."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import sqlalchemy as sa

from selbias_checks.errors import InputError
from selbias_checks.tables.base import wrong_kind
from selbias_checks.tables.groups import nested_values
from selbias_checks.tables.sql.dialects import flavour_of
from selbias_checks.tables.sql.flavour import Flavour
from selbias_checks.tables.sql.templates import Expression, call, constant, divide, fill
from selbias_checks.tables.types.columns import SINGLE_ERROR, ColumnKind, ColumnType, Storage
from selbias_checks.tables.types.dates import LAST_MICROS, Stamp
from selbias_checks.tables.types.numerals import CODE_DIGITS, MISSING_AMONG_NUMBERS
from selbias_checks.tables.types.text import Form, Notation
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
        if column.stamp:
            return self._stamp_micros(name, column.stamp)
        plain = self._need(self.flavour.micros, "dates")
        zoned = self.flavour.zoned_micros or plain
        if column.storage in (Storage.DATETIME, Storage.ZONED):
            return fill(zoned if column.zoned else plain, self.stored(name), sa.BigInteger)
        if column.notation and column.notation.form is Form.WRITTEN_DATE:
            read = self._need(self.flavour.written_time, "written dates")
            times = (call(read, self._trimmed(name), each) for each in column.notation.date_formats)
            return fill(plain, sa.func.coalesce(*times), sa.BigInteger)
        text = sa.func.replace(self._trimmed(name), constant("/"), constant("-"))
        read = self._need(self.flavour.text_time, "dates in text")
        has_zone = sa.or_(*(text.like(constant("____-__-___%" + end)) for end in ("Z", "+%", "-%")))
        return sa.case(
            (has_zone, fill(zoned, fill(self.flavour.zoned_text_time or read, text), sa.BigInteger)),
            (text.like(constant("____-__-__%")), fill(plain, fill(read, text), sa.BigInteger)),
        )

    def can_read(self, notation: Notation) -> bool:
        """Whether the engine is known to have the function for text in this notation."""
        flavour = self.flavour
        templates = {
            Form.ISO_DATE: flavour.text_time,
            Form.WRITTEN_DATE: flavour.written_time,
            Form.DURATION: flavour.text_duration,
        }
        return templates.get(notation.form, flavour.text_number) is not None

    def stray(self, name: str) -> Expression:
        """For text that is read as numbers or dates: each value that cannot be, and null for the others."""
        text, spelling = self._trimmed(name), self._notation(name).number
        is_unread: Expression = (self.micros(name) if self.kind(name) == "date" else self._text_number(name)).is_(None)
        if spelling.suspect and self.flavour.matches:
            is_unread |= call(f"({self.flavour.matches})", text, spelling.suspect)
        if spelling.only_digits:
            is_code = text.like(constant("0_%")) | text.like(constant("_" * CODE_DIGITS + "%"))
            is_unread |= is_code & text.not_like(constant("%.%"))
        # Most values are read, so this order spares them the second test.
        return sa.case((is_unread & sa.func.lower(text).not_in(MISSING_AMONG_NUMBERS), self.text(name)))

    def _notation(self, name: str) -> Notation:
        return self.types[name].notation or Notation(Form.NUMBER)

    def _text_number(self, name: str) -> Expression:
        form, spelling, text = self._notation(name).form, self._notation(name).number, self._trimmed(name)
        read, minus = self._need(self.flavour.text_number, "numbers in text"), constant("-")
        if form is Form.DURATION:
            seconds = fill(self._need(self.flavour.text_duration, "durations in text"), text)
            return sa.case((text.like(constant("% day% %:__:__%")), seconds))
        if form is Form.CLOCK:
            clock = sa.case((text.like(constant("_:%")), constant("0") + text), else_=text)
            places = ((1, 2), (4, 2), (7, CODE_DIGITS))
            hours, minutes, seconds = (fill(read, sa.func.substring(clock, *map(constant, at))) for at in places)
            seconds += (hours * constant(60) + minutes) * constant(60)
            return sa.case((clock.like(constant("__:__:%")), divide(seconds, constant(HOUR))))
        if self.dialect.name == "sqlite" and not spelling.replacements:
            text = self.stored(name)  # Text would round the numbers that a SQLite column holds beside it.
        for old, new in spelling.replacements:
            text = sa.func.replace(text, sa.literal(old), sa.literal(new))
        if spelling.minus_last:
            text = sa.case((text.like(constant("%-")), minus + sa.func.replace(text, minus, constant(""))), else_=text)
        return fill(read, text)

    def _stamp_micros(self, name: str, stamp: Stamp) -> Expression:
        number = replace(self, types={name: replace(self.types[name], kind="number")}).number(name)
        if stamp is not Stamp.YYYYMMDD:
            is_time = (number > constant(0)) & (number < constant(LAST_MICROS / stamp.micros))
            micros = fill(self.flavour.nearest, number * constant(stamp.micros))
            return sa.case((is_time, sa.cast(micros, sa.BigInteger)))
        is_day = (number >= constant(10**7)) & (number < constant(10**8))
        digits = sa.cast(sa.cast(sa.case((is_day, number)), sa.BigInteger), sa.String(8))
        year, month, day = (
            sa.func.substring(digits, *map(constant, at), type_=sa.String) for at in ((1, 4), (5, 2), (7, 2))
        )
        time = fill(
            self._need(self.flavour.text_time, "dates in text"), year + constant("-") + month + constant("-") + day
        )
        return fill(self._need(self.flavour.micros, "dates"), time, sa.BigInteger)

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
