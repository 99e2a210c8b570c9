"""How a file is to be read, where it cannot speak for itself."""

import codecs
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from selbias_checks import options as o


def _delimiter(value: Any) -> str:
    character = "\t" if value in ("tab", "\\t") else value
    if not isinstance(character, str) or len(character) != 1 or character in '"\r\n':
        raise o.Expected("one character, or 'tab'")
    return character


def _encoding(value: Any) -> str:
    try:
        "a".encode(value)
    except (LookupError, TypeError, UnicodeError):
        raise o.Expected("a text encoding such as 'utf-8', 'utf-16' or 'cp1252'") from None
    return codecs.lookup(value).name


def _date_format(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"(?=.*%[Yy])(?:[^%]|%[aAbBdfHIjmMpSyYz%])+", value):
        raise o.Expected("a format of strptime with a year, such as '%d/%m/%Y'")
    return value


@dataclass(frozen=True, kw_only=True)
class FileOptions(o.Options):
    format: str | None = o.option(
        o.optional(o.Choice(("csv", "jsonl", "parquet", "arrow", "excel"))),
        "By default, from the file's name. csv covers TSV.",
        None,
    )
    delimiter: str | None = o.option(o.optional(_delimiter), "By default, a comma, semicolon, tab or bar.", None)
    quote: str | None = o.option(
        o.optional(o.Choice(("double", "single", "none"))),
        "The quotes around cells. By default, double ones, which may not hide rows.",
        None,
    )
    decimal: str | None = o.option(
        o.optional(o.Choice((".", ","))), "The decimal mark. Needed only where the values leave it open.", None
    )
    date_format: str | None = o.option(
        o.optional(_date_format), "As in %d/%m/%Y. Needed only where the day and the month can be mistaken.", None
    )
    sheet: str | None = o.option(o.optional(str), "The sheet of a workbook that has several.", None)
    encoding: str = o.option(_encoding, "The text's encoding.", "utf-8")
    skip_rows: int | None = o.option(
        o.optional(o.whole_number(0, 100_000)), "Lines above the header. By default, titles are skipped.", None
    )
    null_values: tuple[str, ...] = o.option(tuple, "More spellings of a missing value, such as NA among labels.", ())
    text_columns: tuple[str, ...] = o.option(o.column_names, "Columns that hold labels, whatever they look like.", ())


class Use(Enum):
    """What a check does with a column, which decides how readily its text is read as numbers."""

    ANY = auto()
    """Numbers if it is mostly numbers, unless they are codes: zero-padded, or too long for an integer."""
    MEASURE = auto()
    """Numbers if it is mostly numbers."""
    FLAG = auto()
    """Numbers if every value is one."""
    LABEL = auto()
    """Numbers only if each label prints as it was written."""
    DATES = auto()
    """Dates if every value is one, and never numbers."""
    WORDS = auto()
    """Never numbers or dates."""
    TEXT = auto()
    """Never numbers, and no word in it is taken for missing."""


@dataclass(frozen=True)
class Needs:
    """The columns that a check uses, by what it does with them."""

    measures: Collection[str] = ()
    """If mostly numbers, they must be all numbers."""
    labels: Collection[str] = ()
    """They name groups, so that two spellings of one number stay apart."""
    flags: Collection[str] = ()
    """They are compared with a value, as a decision or an outcome is."""
    others: Collection[str] | None = None
    """More columns, typed by their values. None for all that remain."""
    is_text: Callable[[str], bool] = lambda name: False
    """Whether one of the others, if it is stored as text, stays text though its values are numbers."""
    dates_only: bool = False
    """Whether the others matter only if they are dates, so that none is refused as mostly numbers."""

    @property
    def named(self) -> list[str]:
        return [*self.measures, *self.labels, *self.flags, *(self.others or ())]

    def use(self, name: str, text_columns: Collection[str]) -> Use | None:
        """None for a column that is not needed."""
        # In order of precedence: a column that is both measured and used as a label must be numbers.
        uses = {Use.TEXT: text_columns, Use.MEASURE: self.measures, Use.LABEL: self.labels, Use.FLAG: self.flags}
        for use, names in uses.items():
            if is_among(name, names):
                return use
        if self.others is not None and not is_among(name, self.others):
            return None
        if self.is_text(name):
            return Use.WORDS
        return Use.DATES if self.dates_only else Use.ANY


def is_among(name: str, names: Collection[str]) -> bool:
    return name.casefold() in map(str.casefold, names)
