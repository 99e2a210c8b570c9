"""The columns of a SQL table: their kinds, and their values as expressions."""

import dataclasses
import datetime
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from selbias_checks.errors import InputError, SourceError
from selbias_checks.tables.base import MICROS_A_DAY, ColumnKind, check_unique, wrong_kind
from selbias_checks.tables.groups import nested_values
from selbias_checks.tables.numerals import MISSING_AMONG_NUMBERS, PROBE_ROWS
from selbias_checks.tables.remote import stray_text, written_kind
from selbias_checks.tables.sql.dialects import Expression, Flavour, constant, fill, flavour_of

LARGEST = constant(sys.float_info.max)

Fetch = Callable[[Expression, Expression, int], Sequence[Any]]
"""Given a value, a condition and a limit: that value in so many of the rows that meet the condition."""


@dataclass(frozen=True)
class SqlColumns:
    names: Sequence[str]
    """As the dialect reports them. These objects may know that they need quotes."""
    dialect: sa.Dialect
    example: Callable[[str], Any]
    """A value that shows a column's type, which a query does not declare; None if there are only nulls."""
    derived: Mapping[str, tuple[ColumnKind, Expression]] = field(default_factory=dict)
    """Columns that are worked out from the stored ones, as numbers, or as dates in microseconds."""

    @property
    def flavour(self) -> Flavour:
        return flavour_of(self.dialect)

    def kind(self, name: str) -> ColumnKind:
        return self.derived[name][0] if name in self.derived else _kind_of(self.example(name))

    def stored(self, name: str) -> Expression:
        check_unique(name, self.names)
        # Dialects that fold names to upper case report them in lower case, and mark those that must be quoted.
        reported = self.names[self.names.index(name)]
        return sa.column(reported if self.dialect.requires_name_normalize else sa.quoted_name(name, True))

    def value(self, name: str) -> Expression:
        """A column as keys and samples see it: text exact, NaN as null, and dates in microseconds if possible."""
        if name in self.derived:
            return self.derived[name][1]
        example, column = self.example(name), self.stored(name)
        if isinstance(example, list | dict):
            raise nested_values(name)
        if isinstance(example, str):
            return fill(self.flavour.exact_text, column)
        if isinstance(example, datetime.date) and self.flavour.micros:
            return self.micros(name)
        if example is None or isinstance(example, float | Decimal):
            number = fill(self.flavour.nan_to_null, self.number(name))
            # As doubles, long identifiers would be merged.
            return sa.case((number.is_not(None), column)) if isinstance(example, Decimal) else number
        return column

    def is_double(self, name: str) -> bool:
        return self.kind(name) == "number" and not isinstance(self.example(name), int | Decimal)

    def number(self, name: str) -> Expression:
        """As a double, which may be NaN. A date is days since 1970."""
        if (kind := self.kind(name)) == "date":
            return self._double(self.micros(name)).op("/", precedence=8)(constant(MICROS_A_DAY))
        if kind != "number":
            raise wrong_kind(name, kind, "number")
        if name in self.derived:
            return self._double(self.derived[name][1])
        # A column of nulls counts as numeric, though its declared type may have no cast to a number.
        return self._double(sa.null() if self.example(name) is None else self.stored(name))

    def finite(self, name: str, otherwise: Expression | None = None) -> Expression:
        return sa.case((sa.func.abs(self.number(name)) <= LARGEST, self.number(name)), else_=otherwise)

    def micros(self, name: str) -> Expression:
        """Microseconds since 1970; null for text that is no date."""
        kind, example = self.kind(name), self.example(name)
        if example is None:
            return sa.cast(sa.null(), sa.BigInteger)
        if kind not in ("date", "text"):
            raise wrong_kind(name, kind, "date")
        if name in self.derived:
            return self.derived[name][1]
        plain = self._need(self.flavour.micros, "dates")
        zoned = self.flavour.zoned_micros or plain
        if kind == "date":
            return fill(zoned if getattr(example, "tzinfo", None) else plain, self.stored(name), sa.BigInteger)
        text = sa.func.replace(self._trimmed(name), constant("/"), constant("-"))
        read = self._need(self.flavour.text_time, "dates in text")
        has_zone = sa.or_(*(text.like(constant("____-__-___%" + end)) for end in ("Z", "+%", "-%")))
        return sa.case(
            (has_zone, fill(zoned, fill(self.flavour.zoned_text_time or read, text), sa.BigInteger)),
            (text.like(constant("____-__-__%")), fill(plain, fill(read, text), sa.BigInteger)),
        )

    def parse_text(self, names: Iterable[str], fetch: Fetch) -> "SqlColumns":
        """See `Table.parse_text`."""
        derived = dict(self.derived)
        for name in names:
            if self.kind(name) != "text" or not isinstance(self.example(name), str):
                continue
            says_something = sa.func.lower(self._trimmed(name)).not_in(MISSING_AMONG_NUMBERS)
            kind = written_kind(fetch(self.value(name), says_something, PROBE_ROWS))
            if kind == "date" and self.flavour.text_time:
                # Postgres has no lenient cast, so there a day that does not exist stops the query.
                with suppress(SourceError):
                    if not fetch(self.value(name), says_something & self.micros(name).is_(None), 1):
                        derived[name] = kind, self.micros(name)
            elif kind == "number":
                number = self._text_number(name)
                for stray in fetch(self.value(name), says_something & number.is_(None), 1):
                    raise stray_text(name, stray)
                derived[name] = kind, number
        return dataclasses.replace(self, derived=derived)

    def _text_number(self, name: str) -> Expression:
        # Text would round the numbers that a SQLite column holds beside it.
        text = self.stored(name) if self.dialect.name == "sqlite" else self._trimmed(name)
        return fill(self.flavour.nan_to_null, fill(self._need(self.flavour.text_number, "numbers in text"), text))

    def _double(self, value: Expression) -> Expression:
        return fill(self.flavour.double, value, sa.Double) if self.flavour.double else sa.cast(value, sa.Double)

    def _trimmed(self, name: str) -> Expression:
        return sa.func.trim(fill(self.flavour.exact_text, self.stored(name)))

    def _need(self, template: str | None, what: str) -> str:
        if template is None:
            raise InputError(f"Reading {what} is not supported on {self.dialect.name}. Convert them in a query.")
        return template


def _kind_of(value: Any) -> ColumnKind:
    if isinstance(value, bool):
        return "boolean"
    if value is None or isinstance(value, int | float | Decimal):
        return "number"
    if isinstance(value, datetime.date):
        return "date"
    return "text" if isinstance(value, str | bytes) else "other"
