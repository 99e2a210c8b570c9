"""SQL as text, for any engine and without its driver.

A character that a server's settings could read as an escape is written by its code, so users' text stays text.
"""

import datetime
import math
import re
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.sql.compiler import SQLCompiler

from selbias_checks.errors import InputError
from selbias_checks.tables.sql.dialects import FLAVOURS
from selbias_checks.tables.sql.flavour import Flavour

_DECIMAL_DIGITS = 15
"""DuckDB 1.2 reads a number without an exponent as a decimal, and a longer one then misses its double."""

_ESCAPES = {"\\": r"\\", "'": r"\'", "\t": r"\t", "\n": r"\n", "\r": r"\r"}

DIALECTS = tuple(sorted({*FLAVOURS, "spark"} - {"standard"}))


class _Compiler(SQLCompiler):
    def render_literal_value(self, value: Any, type_: Any) -> str:
        flavour = FLAVOURS[self.dialect.name]
        if isinstance(value, str):
            return _text(value, flavour)
        if isinstance(value, bool):
            return str(value).upper() if flavour.has_booleans else str(int(value))
        if isinstance(value, int):
            return str(value)
        if isinstance(value, float):
            return _double(value, self.dialect.name)
        # Only Spark's counts hold these two, since a rule has no way to write them.
        if isinstance(value, bytes | bytearray):
            return f"X'{value.hex()}'"
        if isinstance(value, datetime.timedelta):
            return f"MAKE_DT_INTERVAL({value.days}, 0, 0, {value.seconds}.{value.microseconds:06})"
        return super().render_literal_value(value, type_)


class _Dialect(DefaultDialect):
    statement_compiler = _Compiler
    supports_native_boolean = True

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        marks = FLAVOURS[name].name_marks
        self.identifier_preparer = self.preparer(self, marks[0], marks[1], marks[1])


def text_dialect(name: str | None) -> sa.Dialect:
    """The dialect that `to_sql` takes for an engine; standard SQL for None."""
    if name is not None and name not in DIALECTS:
        raise InputError(f"dialect must be one of {', '.join(DIALECTS)}; got {name!r}.")
    return _Dialect("databricks" if name == "spark" else name or "standard")


SPARK = text_dialect("spark")


def to_sql(expression: sa.ClauseElement, dialect: sa.Dialect) -> str:
    return str(expression.compile(dialect=dialect, compile_kwargs={"literal_binds": True}))


def quoted_name(name: str, dialect: sa.Dialect) -> str:
    """The name of a column or a table, in the quotes of a `text_dialect`."""
    flavour = FLAVOURS[dialect.name]
    if unsafe := re.search(flavour.unsafe_name, name):
        raise InputError(f"The name {name!r} holds {unsafe[0]!r}, which cannot be quoted in this dialect of SQL.")
    # Snowflake's dialect reports in lower case a name that is stored in upper case.
    if dialect.name == "snowflake" and re.fullmatch("[a-z_][a-z0-9_$]*", name):
        name = name.upper()
    opening, closing = flavour.name_marks[0], flavour.name_marks[1]
    return opening + name.replace(closing, closing * 2) + closing


def _text(text: str, flavour: Flavour) -> str:
    if flavour.character is None:
        escaped = re.sub(flavour.by_code, lambda found: _ESCAPES.get(found[0], f"\\{ord(found[0]):03o}"), text)
        return "'" + (escaped if re.match(flavour.by_code, "'") else escaped.replace("'", "''")) + "'"
    pieces = []
    for place, piece in enumerate(re.split(f"({flavour.by_code})", text)):
        if place % 2:
            pieces.append(flavour.character.format(ord(piece)))
        elif piece or not text:
            pieces.append(flavour.text_prefix + "'" + piece.replace("'", "''") + "'")
    return flavour.joined.format(flavour.joint.join(pieces)) if pieces[1:] else pieces[0]


def _double(number: float, engine: str) -> str:
    if not math.isfinite(number):
        return f"CAST('{number}' AS DOUBLE)"
    text = repr(float(number)).removesuffix(".0")
    if engine == "databricks":
        return text + "D"
    return text + "e0" if "e" not in text and sum(map(str.isdigit, text)) > _DECIMAL_DIGITS else text
