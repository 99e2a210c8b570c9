"""How a file is to be read, where it cannot speak for itself."""

import codecs
import re
from collections.abc import Collection
from dataclasses import dataclass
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


def is_among(name: str, names: Collection[str]) -> bool:
    return name.strip().casefold() in (other.strip().casefold() for other in names)
