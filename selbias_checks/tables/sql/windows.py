"""A span of days as comparisons of a bare column, which alone let an engine skip partitions or use an index."""

import datetime
import re
from collections.abc import Iterator

import sqlalchemy as sa

from selbias_checks.tables.sql.derived import chained
from selbias_checks.tables.sql.flavour import Flavour
from selbias_checks.tables.sql.remote import to_micros
from selbias_checks.tables.sql.templates import Expression, constant, fill

_Range = tuple[Expression, Expression]

_LARGEST_INTEGER = 2**63 - 1


def in_window(
    column: Expression, type_code: str, flavour: Flavour, first: datetime.date, last: datetime.date
) -> Expression | None:
    """Whether a column is null or names a day from `first` to `last`; None for a type that is not known to hold times.

    No value has been read yet, so each spelling that the type allows has a range of its own.
    """
    spellings = ((flavour.time_codes, _as_times), (flavour.text_codes, _as_text), (flavour.number_codes, _as_numbers))
    ranges = [
        sa.and_(column >= low, column < high)
        for codes, spell in spellings
        if codes and re.fullmatch(codes, type_code, re.IGNORECASE)
        for low, high in spell(flavour, first, last)
    ]
    return chained(sa.or_, [*ranges, column.is_(None)]) if ranges else None


def _as_times(flavour: Flavour, first: datetime.date, last: datetime.date) -> Iterator[_Range]:
    if flavour.day and last < datetime.date.max:
        yield fill(flavour.day, constant(str(first))), fill(flavour.day, constant(str(last + datetime.timedelta(1))))


def _as_text(_: Flavour, first: datetime.date, last: datetime.date) -> Iterator[_Range]:
    """In every collation, "z" sorts after a digit, a space and "T"."""
    for low, high in _by_year(first, last):
        yield constant(low), constant(high + "z")
        yield constant(low.replace("-", "/")), constant(high.replace("-", "/") + "z")
        # SQLite would take a limit of digits alone for a number.
        yield constant(f"{_digits(low) - 1}z"), constant(f"{_digits(high)}z")
    yield constant(" "), constant(" z")
    start, end = _epoch_seconds(first, last)
    yield constant(str(start)), constant(str(end))


def _as_numbers(_: Flavour, first: datetime.date, last: datetime.date) -> Iterator[_Range]:
    for low, high in _by_year(first, last):
        yield constant(_digits(low)), constant(_digits(high) + 1)
    for unit in (1, 10**3, 10**6, 10**9):
        start, end = (seconds * unit for seconds in _epoch_seconds(first, last))
        if max(abs(start), abs(end)) <= _LARGEST_INTEGER:
            yield constant(start), constant(end)


def _by_year(first: datetime.date, last: datetime.date) -> Iterator[tuple[str, str]]:
    """The first and last day in each year. Text from one year to the next would hold a year in the other spellings."""
    for year in range(first.year, last.year + 1):
        yield str(max(first, datetime.date(year, 1, 1))), str(min(last, datetime.date(year, 12, 31)))


def _digits(day: str) -> int:
    return int(day.replace("-", ""))


def _epoch_seconds(first: datetime.date, last: datetime.date) -> tuple[int, int]:
    return to_micros(first) // 10**6, to_micros(last) // 10**6 + 86_400
