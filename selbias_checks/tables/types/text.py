"""The ways in which text can hold numbers and times: which of them fit some values, and reading a column by one."""

import datetime
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.tables.types import numerals
from selbias_checks.tables.types.dates import YEAR_FIRST, read_dates
from selbias_checks.tables.types.time_units import DAY, HOUR

_READABLE_START = re.compile(r"\W*(\d|(?i:true|false)|[A-Za-z]{3,9} \d\d?, \d{4})")
_ISO = re.compile(rf"{YEAR_FIRST}([T ]\d[^AP]*)?")
_CLOCK = r"(\d?\d):(\d\d):(\d\d(?:\.\d+)?)"
"""With seconds, since 12:30 may as well be minutes, a score or a ratio."""
_WRITTEN_DATE = re.compile(r"(\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}|[A-Za-z]{3,9} \d\d?, \d{4})( \d\d?:.*)?")
_DAYS = (
    *(mark.join(order) for mark in "/-." for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"), ("%Y", "%m", "%d"))),
    *("%d/%m/%y", "%m/%d/%y", "%d-%b-%y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


@dataclass(frozen=True)
class Hints:
    """What a caller or a file knows of its text, beyond what the values show."""

    labels: Collection[str] = ()
    """Columns whose text stays text."""
    measures: Collection[str] = ()
    """Columns whose text is numbers even if it looks like codes, as 0517 does."""
    decimal: str | None = None
    """The only decimal mark."""
    open_marks: Mapping[str, str] = field(default_factory=lambda: {".": "."})
    """The decimal mark to assume where the mark in the values could go either way, as in 1.234 or 1,234."""
    date_format: str | None = None


class Form(Enum):
    NUMBER = auto()
    CLOCK = auto()
    """A time of day, read as hours since midnight."""
    DURATION = auto()
    """As in `2 days 03:00:00`, read as seconds."""
    ISO_DATE = auto()
    WRITTEN_DATE = auto()


_SPANS = {Form.CLOCK: f"(){_CLOCK}", Form.DURATION: rf"(-?\d+) days? \+?{_CLOCK}"}
"""Each has a group for the days, hours, minutes and seconds."""


@dataclass(frozen=True)
class Notation:
    """One way to read a column of text."""

    form: Form
    number: numerals.Spelling = field(default_factory=numerals.Spelling)
    date_formats: tuple[str, ...] = ()
    """Of a written date, for `strptime`: one spelling of the day, and the same with each way to add a time."""

    @property
    def is_date(self) -> bool:
        return self.form in (Form.ISO_DATE, Form.WRITTEN_DATE)


def without_missing(text: pd.Series) -> pd.Series:
    """Trimmed, and null for each word that means "missing" among numbers or dates."""
    text = text.str.strip()
    return text.mask(text.str.lower().isin(numerals.MISSING_AMONG_NUMBERS))


def may_be_readable(text: pd.Series) -> bool:
    """Whether half of the values, or of the distinct ones, start as numbers, dates and flags do. Most labels do not."""
    counts = Counter(text.tolist())
    hits = [rows for value, rows in counts.items() if _READABLE_START.match(value)]
    if not hits:
        return False
    present = [rows for value, rows in counts.items() if value.strip().lower() not in numerals.MISSING_AMONG_NUMBERS]
    return 2 * len(hits) >= len(present) or 2 * sum(hits) >= sum(present)


def notations_of(text: pd.Series, hints: Hints, measured: bool = False) -> tuple[list[Notation], str | None]:
    """The notations that read all of these trimmed values, of which none is missing.

    If there is none though most of the values are numbers, the second item is a value that stands in the way.

    >>> [each.date_formats[0] for each in notations_of(pd.Series(["01/02/2024"]), Hints())[0]]
    ['%d/%m/%Y', '%m/%d/%Y']
    >>> notations_of(pd.Series(["1.5", "2.5", "about 3"]), Hints())
    ([], 'about 3')
    """
    distinct = text.drop_duplicates()
    values = distinct.tolist()
    if not values:
        return [], None
    if hints.date_format and (given := _written_dates(distinct, [hints.date_format])):
        return given, None
    if all(map(_ISO.fullmatch, values)) and not np.isnat(read_dates(distinct)).any():
        return [Notation(Form.ISO_DATE)], None
    if all(map(_WRITTEN_DATE.fullmatch, values)) and (written := _written_dates(distinct, _DAYS)):
        return written, None
    for form, pattern in _SPANS.items():
        if all(map(re.compile(pattern).fullmatch, values)):
            return [Notation(form)], None
    spellings, stray = numerals.spellings_of(text, hints.decimal, hints.open_marks, measured)
    return [Notation(Form.NUMBER, spelling) for spelling in spellings], stray


def read_text(text: pd.Series, notation: Notation) -> NDArray[Any]:
    """Trimmed values as floats or times, with NaN or NaT for nulls and for what cannot be read."""
    if notation.form is Form.NUMBER:
        return numerals.read_numbers(text, notation.number)
    if notation.form is Form.ISO_DATE:
        return read_dates(text)
    if notation.form in _SPANS:
        parts = text.str.extract(f"^{_SPANS[notation.form]}$").replace("", "0")
        days, hours, minutes, seconds = (numerals.read_numbers(parts[i], numerals.Spelling()) for i in parts)
        seconds = days * DAY + (hours * 60 + minutes) * 60 + seconds
        return seconds / HOUR if notation.form is Form.CLOCK else seconds
    times = np.full(len(text), np.datetime64("NaT", "us"))
    for spelling in notation.date_formats:
        if (left := np.isnat(times) & text.notna().to_numpy()).any():
            times[left] = read_dates(pd.to_datetime(text[left], format=spelling, errors="coerce", utc=True))
    return times


def _written_dates(distinct: pd.Series, days: Collection[str]) -> list[Notation]:
    fitting = []
    for day in days:
        times = ("",) if "%H" in day or "%I" in day else _TIMES
        formats = tuple(dict.fromkeys(each + time for each in (day, day.replace("%b", "%B")) for time in times))
        notation = Notation(Form.WRITTEN_DATE, date_formats=formats)
        # The first test only saves time.
        if any(_fits(distinct.iloc[0], each) for each in formats) and not np.isnat(read_text(distinct, notation)).any():
            fitting.append(notation)
    return fitting


def _fits(value: str, spelling: str) -> bool:
    try:
        return bool(datetime.datetime.strptime(value, spelling))
    except (ValueError, re.error):  # The second is for a format that names a field twice.
        return False
