"""Reading numbers and dates as a file spells them. A column that is mostly numbers is read as such, or refused.

The rules are SQL, so that they hold alike for a table that fits in memory and one that does not. The forms that a
column's values take settle whatever a program wrote; only the other columns get a closer look.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NoReturn

import pandas as pd

from selbias_checks.errors import InputError
from selbias_checks.tables.files import date_spellings
from selbias_checks.tables.files.forms import (
    ABSENT,
    MISSING_WORDS,
    NULL_WORDS,
    NUMBERS,
    PROSE_LENGTH,
    TEXT,
    WHOLE_NUMBERS,
    WITH_MARK,
    Form,
    census,
    tidy,
)
from selbias_checks.tables.files.options import Use
from selbias_checks.tables.files.scratch import Reading, Rows, literal, literals
from selbias_checks.tables.types.numerals import (
    DIGITS,
    LOOKALIKES,
    MISSING,
    MISSING_NUMBER,
    PART_NAMES,
    PARTS,
    PROBE_ROWS,
    SPELLINGS,
    look_like_numbers,
)

_LOOKALIKE = f"[{''.join(LOOKALIKES)}]"
_NUMERIC_TYPES = ("int", "integer", "float", "double", "decimal")
"""How the names of numeric types end."""
_SPANS = {Form.TIME_OF_DAY: "TIME", Form.DURATION: "INTERVAL"}
_UNEQUAL_LABELS = {
    Form.MIXED_CASE: "differ only in letter case. They are kept apart.",
    Form.DECOMPOSED: "have accents stored apart from their letters (NFD), and so differ from the usual spelling.",
}
_TOP_ROWS = 10
"""A stray value among so many rows may belong to the header."""
_SHOWN_LENGTH = 40
"""Of a value that a message quotes."""


@dataclass(frozen=True)
class _Column:
    name: str
    sql: str
    type: str
    """DuckDB's name for it, in lower case."""
    use: Use


@dataclass(frozen=True)
class _Numerals:
    """A column of numbers whose decimal mark is still to be settled."""

    marks: frozenset[str]
    """The decimal marks under which every value can be read."""
    seen: str
    """The mark that its values hold; empty if they hold none, so that the choice makes no difference."""
    read: Callable[[str], str]


def read_values(rows: Rows, reading: Reading) -> list[tuple[str, str]]:
    """The name of each needed column, and an expression over `rows.query` for its values."""
    types = reading.work.database.sql(rows.query).types
    columns = []
    for i, name in enumerate(rows.names):
        if use := reading.use(name):
            is_declared_text = name in rows.categories or str(types[i]) == "JSON"
            columns.append(_exact(_Column(name, f"c{i}", types[i].id, Use.TEXT if is_declared_text else use)))
    reading.work.limit_memory(len(columns), rows.block_bytes)
    return list(zip((column.name for column in columns), _Reader(rows, reading).read(columns), strict=True))


class _Reader:
    def __init__(self, rows: Rows, reading: Reading) -> None:
        self.rows, self.options, self.work, self.tell = rows, reading.options, reading.work, reading.tell

    def read(self, columns: Sequence[_Column]) -> list[str]:
        texts = [column for column in columns if column.type == "varchar"]
        found = census([column.sql for column in texts], self.rows.query, self.options.null_values, self.work)
        forms = dict(zip(texts, found, strict=True))

        readings = {column: self._plain(column, forms[column]) for column in texts}
        unread = [column for column in texts if readings[column] is None]
        if doubtful := [column for column in unread if self._is_doubtful(column, forms[column])]:
            # A table of their own spares each of the closer looks a pass over the whole file.
            values = ", ".join(f"{self._tidy(column.sql)} AS v{i}" for i, column in enumerate(doubtful))
            table = self.work.store(f"SELECT {values} FROM ({self.rows.query})")
            for i, column in enumerate(doubtful):
                readings[column] = self._look_closer(column, forms[column], table, f"v{i}")
            self.work.fetch(f"DROP TABLE {table}")

        numerals = [each for each in readings.values() if isinstance(each, _Numerals)]
        settled = {min(each.marks) for each in numerals if each.seen and len(each.marks) == 1}
        if not self.rows.has_nulls and any(column.type == "double" for column in columns):
            settled.add(".")  # `plain_csv` has read decimal points.
        expressions = []
        for column in columns:
            reading = readings.get(column, column.sql) or self._labels(column, forms[column])
            if isinstance(reading, _Numerals):
                reading = self._mask_sentinels(reading.read(self._settle(column, reading, settled)))
            elif column.type.endswith(_NUMERIC_TYPES):
                reading = self._mask_sentinels(reading)
            expressions.append(reading)
        return expressions

    def _tidy(self, text: str, missing: Sequence[str] = MISSING) -> str:
        return tidy(text, self.options.null_values, missing)

    def _plain(self, column: _Column, forms: Form) -> _Numerals | str | None:
        """The reading of a column in which each value is a number or a date as a program writes it, or is missing."""
        if forms & ~ABSENT == Form.ISO_DATE and column.use in (Use.ANY, Use.MEASURE, Use.DATES):
            return date_spellings.iso_timestamp(self._tidy(column.sql) if self.options.null_values else column.sql)
        if forms & ~ABSENT in _SPANS and column.use in (Use.ANY, Use.MEASURE):
            return f"try_cast(replace({self._tidy(column.sql)}, '+', '') AS {_SPANS[forms & ~ABSENT]})"
        if forms & TEXT or _stays_text(column, forms, self.rows.has_nulls):
            return None
        if column.use is Use.LABEL and forms & NUMBERS & ~Form.WHOLE:
            return None
        seen = "".join(mark for mark, with_mark in WITH_MARK.items() if forms & with_mark)
        marks = {seen} if forms & (Form.POINT | Form.COMMA) else set(SPELLINGS)
        marks &= set(self.options.decimal or SPELLINGS)
        if len(seen) > 1 or not marks:
            return None

        def read(mark: str) -> str:
            # Never the bare column: DuckDB 2.0 moves that cast into its reader, which then refuses a word such as NA.
            text = self._tidy(column.sql) if self.options.null_values else f"nullif({column.sql}, '')"
            if seen and (seen, mark) != (".", "."):
                text = f"replace({text}, '{seen}', '{'.' if seen == mark else ''}')"
            if forms & NUMBERS and seen != mark and not forms & (Form.CODE | Form.EXPONENT):
                return f"try_cast({text} AS BIGINT)"
            return f"try_cast({text} AS DOUBLE)"

        return _Numerals(frozenset(marks), seen, read)

    def _is_doubtful(self, column: _Column, forms: Form) -> bool:
        if column.use is Use.DATES:
            return bool(Form.DATE_LIKE in forms or (forms and self.options.date_format))
        may_hold = forms & (NUMBERS | Form.NUMBER_LIKE) or (forms & Form.WORDS and self.options.date_format)
        return bool(may_hold) and not _stays_text(column, forms, self.rows.has_nulls)

    def _look_closer(self, column: _Column, forms: Form, table: str, v: str) -> _Numerals | str | None:
        """The reading of a column of numbers or dates as people write them; None for one of labels."""
        if column.use is Use.LABEL:
            number = f"try_cast({v} AS DOUBLE)"
            ((as_written,),) = self.work.fetch(
                f"SELECT bool_and({v} IS NOT DISTINCT FROM {number}::VARCHAR) FROM {table}"
            )
            return f"try_cast({self._tidy(column.sql)} AS DOUBLE)" if as_written else None
        if (forms & Form.DATE_LIKE or self.options.date_format) and (dates := self._dates(column, table, v)):
            return dates
        if column.use is Use.DATES:
            return None
        present = f"SELECT rowid AS row, {v} AS value FROM {table} WHERE lower({v}) NOT IN ({literals(MISSING_NUMBER)})"
        ((count,),) = self.work.fetch(f"SELECT count(*) FROM ({present})")
        numbered = f"SELECT left(value, {PROSE_LENGTH}) AS value, row_number() OVER () - 1 AS n FROM ({present})"
        probe = self.work.fetch(f"SELECT value FROM ({numbered}) WHERE n % {max(1, count // PROBE_ROWS)} = 0")
        if not look_like_numbers(pd.Series([value for (value,) in probe], dtype=object)):
            return None
        return self._written_numbers(column, present)

    def _dates(self, column: _Column, table: str, v: str) -> str | None:
        spellings = date_spellings.fitting_spellings(table, v, self.options.date_format, self.work)
        if len(spellings) > 1:
            first, second, *_ = spellings
            self.tell(
                f"Read {column.name!r} as text, since its dates could start with the day or with the month. To have "
                f"them examined, pass `date_format={first!r}` or `date_format={second!r}`."
            )
        return date_spellings.as_timestamp(self._tidy(column.sql), spellings[0]) if len(spellings) == 1 else None

    def _written_numbers(self, column: _Column, present: str) -> _Numerals:
        parts = f"regexp_extract({_without_lookalikes('value')}, {literal(PARTS)}, {PART_NAMES})"
        signs = " + ".join(f"(p.{part} <> '')::INT" for part in ("open", "sign", "inner_sign", "last_sign"))
        table = self.work.store(
            f"""SELECT row, value, p.digits, p.currency || p.unit AS unit,
                p.digits <> '' AND {signs} <= 1 AND (p.open = '') = (p.close = '') AS sound
            FROM (SELECT *, {parts} AS p FROM ({present}))"""
        )
        ((unit,),) = self.work.fetch(
            f"SELECT unit FROM {table} WHERE digits <> '' GROUP BY 1 ORDER BY -count(*), 1 LIMIT 1"
        )
        fits = {
            mark: f"sound AND unit = {literal(unit)} AND regexp_full_match(digits, {literal(SPELLINGS[mark])})"
            for mark in self.options.decimal or SPELLINGS
        }
        strays = {
            mark: self.work.fetch(f"SELECT count(*), min(row), arg_min(value, row) FROM {table} WHERE NOT ({fit})")[0]
            for mark, fit in fits.items()
        }
        marks = frozenset(mark for mark, (count, _, _) in strays.items() if not count)
        if not marks:
            self._refuse(column.name, *min(strays.values(), key=lambda stray: stray[0]))
        if unit:
            self.tell(f"Read {column.name!r} as numbers, without its unit {unit!r}.")
        ((points, commas, whole, has_lookalikes),) = self.work.fetch(
            "SELECT bool_or(contains(digits, '.')), bool_or(contains(digits, ',')), "
            f"bool_and(regexp_full_match(digits, '[^a-zA-Z]{{1,18}}')), "
            f"bool_or(regexp_matches(value, {literal(_LOOKALIKE)})) FROM {table}"
        )
        self.work.fetch(f"DROP TABLE {table}")
        seen = "." * points + "," * commas

        def read(mark: str) -> str:
            # Every value is known to be sound, so two quick patterns do for `PARTS`.
            text = self._tidy(column.sql) if self.options.null_values else column.sql
            text = _without_lookalikes(text) if has_lookalikes else text
            digits = f"regexp_extract({text}, {literal(DIGITS)})"
            for grouping in "' " + ".,".replace(mark, ""):
                digits = f"replace({digits}, {literal(grouping)}, '')"
            digits = f"replace({digits}, ',', '.')"
            minus = f"regexp_matches({text}, '^[^0-9]*[-(]|[0-9.]-')"
            kind = "BIGINT" if whole and mark not in seen else "DOUBLE"
            return f"try_cast({digits} AS {kind}) * (1 - 2 * {minus}::INT)"

        return _Numerals(marks, seen, read)

    def _refuse(self, name: str, count: int, position: int, value: str) -> NoReturn:
        row, value = position + 1, value[:_SHOWN_LENGTH]
        others = f" ({count:,} rows do not fit)" if count > 1 else ""
        decimal = f" with `decimal={self.options.decimal!r}`" if self.options.decimal else ""
        if value.casefold() == name.casefold():
            remedy = "That row repeats the header: give each table a file of its own, and read them by a pattern."
        else:
            remedy = (
                f"Correct it, pass `null_values={value!r}` if it means missing, or pass `text_columns={name!r}` if "
                "the column holds labels."
            )
            remedy += " If that row is the header, pass `skip_rows`; if it gives units, delete it." * (row <= _TOP_ROWS)
        raise InputError(
            f"Column {name!r} is mostly numbers, but data row {row:,} holds {value!r}, which cannot be read like the "
            f"others{decimal}{others}. {remedy}"
        )

    def _settle(self, column: _Column, found: _Numerals, settled: set[str]) -> str:
        if not found.seen or len(found.marks) == 1:
            return max(found.marks)
        if len(settled) == 1:
            return min(settled)
        if not settled and self.rows.usual_decimal == found.seen:
            return found.seen
        marked = f"{column.sql} ~ '.*\\d[.,]\\d.*'"
        ((example,),) = self.work.fetch(f"SELECT {column.sql} FROM ({self.rows.query}) WHERE {marked} LIMIT 1")
        raise InputError(
            f"In column {column.name!r}, the mark in {example!r} could separate decimals or thousands. "
            "Name the decimal mark: `decimal='.'` or `decimal=','`"
        )

    def _mask_sentinels(self, number: str) -> str:
        """A null value such as -999 also means missing when written -999.0, or stored as a number."""
        for value in self.options.null_values:
            with suppress(ValueError):
                number = f"nullif({number}, {_number_literal(float(value))})"
        return number

    def _labels(self, column: _Column, forms: Form) -> str:
        """A column that stays text, or holds true and false. Labels keep their letter case, as they do in a frame."""
        is_true_or_false = Form.TRUE_OR_FALSE in forms and forms in Form.TRUE_OR_FALSE | MISSING_WORDS | Form.UNTIDY
        if is_true_or_false and column.use not in (Use.WORDS, Use.TEXT):
            return f"lower({self._tidy(column.sql)}) = 'true'"
        for form, remark in _UNEQUAL_LABELS.items():
            if form in forms and column.use not in (Use.TEXT, Use.DATES):
                self.tell(f"Some labels in {column.name!r} {remark}")
        if column.use is Use.FLAG:
            return self._tidy(column.sql)
        if self.rows.has_nulls:
            given = literals(self.options.null_values)
            return f"CASE WHEN trim({column.sql}) NOT IN ({given}) THEN {column.sql} END" if given else column.sql
        if column.use in (Use.TEXT, Use.DATES):
            return self._tidy(column.sql, ("",))
        if Form.NA in forms:
            self.tell(f"Kept NA or n/a in {column.name!r} as a label. If it means missing, pass `null_values='NA'`.")
        if Form.NULL_WORD in forms:
            self.tell(
                f"Read words such as null and NaN in {column.name!r} as missing. If they are labels, pass "
                f"`text_columns={column.name!r}`."
            )
        if forms in Form.WORDS | Form.NA and not self.options.null_values:
            return column.sql
        return self._tidy(column.sql, NULL_WORDS)


def _exact(column: _Column) -> _Column:
    """Labels that are stored as decimals would meet as floats, in which long identifiers are alike."""
    if column.use is Use.TEXT or (column.use is Use.LABEL and column.type in ("decimal", "hugeint", "uhugeint")):
        return replace(column, sql=f"CAST({column.sql} AS VARCHAR)", type="varchar")
    return column


def _stays_text(column: _Column, forms: Form, has_nulls: bool) -> bool:
    """Whether a column is text, however many of its values are numbers."""
    are_codes = Form.CODE in forms and forms in WHOLE_NUMBERS | MISSING_WORDS | Form.UNTIDY
    if column.use is Use.FLAG:
        return are_codes or bool(forms & (TEXT | Form.DASH))
    if has_nulls and forms & MISSING_WORDS and (column.use is Use.LABEL or (column.use is Use.ANY and forms in ABSENT)):
        return True
    if column.use is Use.LABEL:
        return bool(forms & (TEXT | Form.DASH | Form.CODE | Form.LONG))
    return column.use in (Use.DATES, Use.WORDS, Use.TEXT) or (column.use is Use.ANY and are_codes)


def _without_lookalikes(text: str) -> str:
    return f"translate({text}, {literal(''.join(LOOKALIKES))}, {literal(''.join(LOOKALIKES.values()))})"


def _number_literal(value: float) -> str:
    return repr(value) if math.isfinite(value) else f"'{value}'::DOUBLE"
