"""Giving columns of text their types. A column that is mostly numbers is read as numbers or refused, never skipped.

The rules are SQL, so that they hold alike for a table that fits in memory and one that does not. One pass finds which
forms each column's values take. That settles whatever a program wrote; only the other columns get a closer look.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, IntFlag, auto
from typing import TYPE_CHECKING, NoReturn

import pandas as pd
import pyarrow as pa

from selbias_checks.errors import InputError
from selbias_checks.tables.files import date_spellings
from selbias_checks.tables.files.options import FileOptions
from selbias_checks.tables.files.scratch import Scratch, Tell, literal, literals, scratch
from selbias_checks.tables.numerals import (
    DIGITS,
    FEW_LABELS,
    LOOKALIKES,
    MISSING,
    MISSING_NUMBER,
    PART_NAMES,
    PARTS,
    PROBE_ROWS,
    SPELLINGS,
    look_like_numbers,
)

if TYPE_CHECKING:
    import duckdb

_SPACE = "[\\s\\v\\x00\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{IDEOGRAPHIC SPACE}]"
_NOT_JUST_WORDS = rf"^(?i:{'|'.join(map(re.escape, (*MISSING, 'none', 'inf', 'infinity')))})$|^[A-Za-z]+ \d|[^!-~]$"
"""What, though it starts with a letter, may be missing, a number or a date, or may end in a space."""
_DIGIT_FIRST = "^[^A-Za-z]{0,8}[0-9\N{FULLWIDTH DIGIT ZERO}-\N{FULLWIDTH DIGIT NINE}]"
_LOOKALIKE = f"[{''.join(LOOKALIKES)}]"
_NUMERIC_TYPES = ("int", "integer", "float", "double", "decimal")
"""How the names of numeric types end."""


class Role(Enum):
    ANY = auto()
    """Numbers if it is mostly numbers, unless they are codes: zero-padded, or too long for an integer."""
    MEASURE = auto()
    """Numbers if it is mostly numbers."""
    FLAG = auto()
    """Numbers if every value is one."""
    LABEL = auto()
    """Numbers only if each label prints as it was written."""
    WORDS = auto()
    """Never numbers."""
    TEXT = auto()
    """Never numbers, and its labels are neither merged nor taken for missing."""


@dataclass(frozen=True)
class Column:
    name: str
    sql: str
    type: str
    """DuckDB's name for it, in lower case."""
    role: Role


@dataclass(frozen=True)
class Typed:
    expressions: list[str]
    size: int
    """About how many bytes the columns would take in memory."""


class _Form(IntFlag):
    WHOLE = auto()
    CODE = auto()
    """Digits that are zero-padded, or too many for an integer."""
    LONG = auto()
    """A whole number that a float might not tell from its neighbour."""
    EXPONENT = auto()
    POINT = auto()
    POINT_OR_THOUSANDS = auto()
    COMMA = auto()
    COMMA_OR_THOUSANDS = auto()
    MISSING_WORD = auto()
    DASH = auto()
    """One of `MISSING_NUMBER`."""
    ISO_DATE = auto()
    NUMBER_LIKE = auto()
    DATE_LIKE = auto()
    WORDS = auto()
    UNTIDY = auto()
    """Blank, or perhaps with spaces around it."""


_DIGITS = _Form.WHOLE | _Form.CODE | _Form.LONG
_WITH_MARK = {".": _Form.POINT | _Form.POINT_OR_THOUSANDS, ",": _Form.COMMA | _Form.COMMA_OR_THOUSANDS}
_NUMBERS = _DIGITS | _Form.EXPONENT | _WITH_MARK["."] | _WITH_MARK[","]
_TEXT = _Form.ISO_DATE | _Form.NUMBER_LIKE | _Form.DATE_LIKE | _Form.WORDS
_ABSENT = _Form.MISSING_WORD | _Form.DASH | _Form.UNTIDY


@dataclass(frozen=True)
class _Numerals:
    """A column of numbers whose decimal mark is still to be settled."""

    marks: frozenset[str]
    """The decimal marks under which every value can be read."""
    seen: str
    """The mark that its values hold; empty if they hold none, so that the choice makes no difference."""
    read: Callable[[str], str]


@dataclass(frozen=True)
class TextRules:
    options: FileOptions
    usual_decimal: str | None
    has_nulls: bool
    tell: Tell
    in_file: bool = True
    """Whether the caller can pass `FileOptions`, so that errors may advise them."""

    def read(self, columns: Sequence[Column], query: str, work: Scratch) -> Typed:
        """An expression over the rows of `query` for each column."""
        columns = list(map(_exact, columns))
        texts = [column for column in columns if column.type == "varchar"]
        rows, forms = self._census(texts, query, work)

        readings = {column: self._plain(column, forms[column]) for column in texts}
        unread = [column for column in texts if readings[column] is None]
        if doubtful := [column for column in unread if self._is_doubtful(column, forms[column])]:
            # A table of their own spares each of the closer looks a pass over the whole file.
            values = ", ".join(f"{self._tidy(column.sql)} AS v{i}" for i, column in enumerate(doubtful))
            table = work.store(f"SELECT {values} FROM ({query})")
            for i, column in enumerate(doubtful):
                readings[column] = self._look_closer(column, forms[column], table, f"v{i}", work)

        numerals = {column: found for column, found in readings.items() if isinstance(found, _Numerals)}
        settled = {min(found.marks) for found in numerals.values() if found.seen and len(found.marks) == 1}
        labels, size = self._labels([column for column in texts if readings[column] is None], forms, query, work)
        expressions = []
        for column in columns:
            reading = readings.get(column, column.sql) or labels[column]
            if isinstance(reading, _Numerals):
                reading = self._mask_sentinels(reading.read(self._settle(column, reading, settled, query, work)))
            elif column.type.endswith(_NUMERIC_TYPES):
                reading = self._mask_sentinels(reading)
            expressions.append(reading)
        return Typed(expressions, size + 8 * rows * len(columns))

    def _census(self, texts: Sequence[Column], query: str, work: Scratch) -> tuple[int, dict[Column, _Form]]:
        """The number of rows, and the forms that occur in each column."""
        if not texts:
            return work.fetch(f"SELECT count(*) FROM ({query})")[0][0], {}
        # As one long column, so that the patterns are compiled once.
        cells = f"SELECT unnest({[*range(len(texts))]}) AS i, unnest([{', '.join(c.sql for c in texts)}]) AS v"
        found = work.fetch(f"SELECT i, count(*), bit_or({self._form('v')}) FROM ({cells} FROM ({query})) GROUP BY i")
        forms = dict.fromkeys(texts, _Form(0)) | {texts[i]: _Form(bits) for i, _, bits in found}
        return found[0][1] if found else 0, forms

    def _tidy(self, text: str, missing: Sequence[str] = MISSING) -> str:
        # Several times quicker than DuckDB's trim with a set of characters.
        text = f"regexp_replace({text}, {literal(f'^{_SPACE}+|{_SPACE}+$')}, '', 'g')"
        given = f" OR {text} IN ({literals(self.options.null_values)})" if self.options.null_values else ""
        return f"CASE WHEN NOT (lower({text}) IN ({literals(missing)}){given}) THEN {text} END"

    def _form(self, text: str) -> str:
        def matches(pattern: str) -> str:
            return f"regexp_full_match({text}, {literal(rf' *(?:{pattern}) *')})"

        def marked(mark: str, alone: _Form, either: _Form) -> str:
            grouped = matches(f"[-+]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}")
            # The first test only saves time.
            short = f"strlen({text}) - strpos({text}, '{mark}') = 3 OR suffix({text}, ' ')"
            return f"CASE WHEN NOT ({short}) THEN {alone:d} WHEN {grouped} THEN {either:d} ELSE {alone:d} END"

        given = f" OR trim({text}) IN ({literals(self.options.null_values)})" if self.options.null_values else ""
        return f"""CASE
            WHEN {text} IS NULL{given} THEN 0
            WHEN ascii({text}) >= ascii('A') AND ascii({text}) <= ascii('z')
                AND NOT regexp_matches({text}, {literal(_NOT_JUST_WORDS)}) THEN {_Form.WORDS:d}
            WHEN contains({text}, '.') AND try_cast({text} AS DOUBLE) NOT NULL AND NOT contains({text}, '_')
                THEN {marked(".", _Form.POINT, _Form.POINT_OR_THOUSANDS)}
            WHEN {matches("[-+]?(?:0|[1-9][0-9]{0,14})")} THEN {_Form.WHOLE:d}
            ELSE CASE
                WHEN {matches("[-+]?[0-9]+")} THEN
                    CASE WHEN {matches("0.*")} OR try_cast({text} AS BIGINT) IS NULL THEN {_Form.CODE:d}
                    ELSE {_Form.LONG:d} END
                WHEN {matches("[-+]?[0-9]*,[0-9]+(?:[eE][-+]?[0-9]+)?")}
                    THEN {marked(",", _Form.COMMA, _Form.COMMA_OR_THOUSANDS)}
                WHEN {matches("[-+]?(?:[0-9]+[eE][-+]?[0-9]+|(?i:inf|infinity))")} THEN {_Form.EXPONENT:d}
                WHEN {matches(date_spellings.ISO)} AND {date_spellings.iso_timestamp(text)} NOT NULL
                    THEN {_Form.ISO_DATE:d}
                WHEN {matches(date_spellings.SHAPE)} THEN {_Form.DATE_LIKE | _Form.NUMBER_LIKE:d}
                WHEN regexp_matches({text}, {literal(_DIGIT_FIRST)}) THEN {_Form.NUMBER_LIKE:d}
                WHEN {matches("")} THEN {_Form.UNTIDY:d}
                WHEN {self._tidy(text)} IS NULL THEN {_Form.MISSING_WORD:d}
                WHEN lower(trim({text})) IN ({literals(MISSING_NUMBER)}) THEN {_Form.DASH:d}
                ELSE {_Form.WORDS | _Form.UNTIDY:d} END
            END"""

    def _plain(self, column: Column, forms: _Form) -> _Numerals | str | None:
        """The reading of a column in which each value is a number or a date as a program writes it, or is missing."""
        if forms & ~_ABSENT == _Form.ISO_DATE and column.role in (Role.ANY, Role.MEASURE):
            return date_spellings.iso_timestamp(self._tidy(column.sql) if self.options.null_values else column.sql)
        if forms & _TEXT or _stays_text(column, forms, self.has_nulls):
            return None
        if column.role is Role.LABEL and forms & _NUMBERS & ~_Form.WHOLE:
            return None
        seen = "".join(mark for mark, with_mark in _WITH_MARK.items() if forms & with_mark)
        marks = {seen} if forms & (_Form.POINT | _Form.COMMA) else set(SPELLINGS)
        marks &= set(self.options.decimal or SPELLINGS)
        if len(seen) > 1 or not marks:
            return None

        def read(mark: str) -> str:
            # Never the bare column: DuckDB 2.0 moves that cast into its reader, which then refuses a word such as NA.
            text = self._tidy(column.sql) if self.options.null_values else f"nullif({column.sql}, '')"
            if seen and (seen, mark) != (".", "."):
                text = f"replace({text}, '{seen}', '{'.' if seen == mark else ''}')"
            if forms & _NUMBERS and seen != mark and not forms & (_Form.CODE | _Form.EXPONENT):
                return f"try_cast({text} AS BIGINT)"
            return f"try_cast({text} AS DOUBLE)"

        return _Numerals(frozenset(marks), seen, read)

    def _is_doubtful(self, column: Column, forms: _Form) -> bool:
        may_hold = forms & (_NUMBERS | _Form.NUMBER_LIKE) or (forms & _Form.WORDS and self.options.date_format)
        return bool(may_hold) and not _stays_text(column, forms, self.has_nulls)

    def _look_closer(self, column: Column, forms: _Form, table: str, v: str, work: Scratch) -> _Numerals | str | None:
        """The reading of a column of numbers or dates as people write them; None for one of labels."""
        if column.role is Role.LABEL:
            number = f"try_cast({v} AS DOUBLE)"
            ((as_written,),) = work.fetch(f"SELECT bool_and({v} IS NOT DISTINCT FROM {number}::VARCHAR) FROM {table}")
            return f"try_cast({self._tidy(column.sql)} AS DOUBLE)" if as_written else None
        if (forms & _Form.DATE_LIKE or self.options.date_format) and (dates := self._dates(column, table, v, work)):
            return dates
        present = f"SELECT rowid AS row, {v} AS value FROM {table} WHERE lower({v}) NOT IN ({literals(MISSING_NUMBER)})"
        ((count,),) = work.fetch(f"SELECT count(*) FROM ({present})")
        numbered = f"SELECT left(value, 100) AS value, row_number() OVER () - 1 AS n FROM ({present})"
        probe = work.fetch(f"SELECT value FROM ({numbered}) WHERE n % {max(1, count // PROBE_ROWS)} = 0")
        if not look_like_numbers(pd.Series([value for (value,) in probe], dtype=object)):
            return None
        return self._written_numbers(column, present, work)

    def _dates(self, column: Column, table: str, v: str, work: Scratch) -> str | None:
        spellings = date_spellings.fitting_spellings(table, v, self.options.date_format, work)
        if len(spellings) > 1:
            first, second, *_ = spellings
            self.tell(
                f"Read {column.name!r} as text, since its dates could start with the day or with the month. To have "
                f"them examined, pass `date_format={first!r}` or `date_format={second!r}`."
            )
        return date_spellings.as_timestamp(self._tidy(column.sql), spellings[0]) if len(spellings) == 1 else None

    def _written_numbers(self, column: Column, present: str, work: Scratch) -> _Numerals:
        parts = f"regexp_extract({_without_lookalikes('value')}, {literal(PARTS)}, {PART_NAMES})"
        signs = " + ".join(f"(p.{part} <> '')::INT" for part in ("open", "sign", "inner_sign", "last_sign"))
        table = work.store(
            f"""SELECT row, value, p.digits, p.currency || p.unit AS unit,
                p.digits <> '' AND {signs} <= 1 AND (p.open = '') = (p.close = '') AS sound
            FROM (SELECT *, {parts} AS p FROM ({present}))"""
        )
        ((unit,),) = work.fetch(f"SELECT unit FROM {table} WHERE digits <> '' GROUP BY 1 ORDER BY -count(*), 1 LIMIT 1")
        fits = {
            mark: f"sound AND unit = {literal(unit)} AND regexp_full_match(digits, {literal(SPELLINGS[mark])})"
            for mark in self.options.decimal or SPELLINGS
        }
        strays = {
            mark: work.fetch(f"SELECT count(*), min(row), arg_min(value, row) FROM {table} WHERE NOT ({fit})")[0]
            for mark, fit in fits.items()
        }
        marks = frozenset(mark for mark, (count, _, _) in strays.items() if not count)
        if not marks:
            self._refuse(column.name, *min(strays.values(), key=lambda stray: stray[0]))
        if unit:
            self.tell(f"Read {column.name!r} as numbers, without its unit {unit!r}.")
        ((points, commas, whole, has_lookalikes),) = work.fetch(
            "SELECT bool_or(contains(digits, '.')), bool_or(contains(digits, ',')), "
            f"bool_and(regexp_full_match(digits, '[^a-zA-Z]{{1,18}}')), "
            f"bool_or(regexp_matches(value, {literal(_LOOKALIKE)})) FROM {table}"
        )
        work.fetch(f"DROP TABLE {table}")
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
        row, value = position + 1, value[:40]
        others = f" ({count:,} rows do not fit)" if count > 1 else ""
        decimal = f" with `decimal={self.options.decimal!r}`" if self.options.decimal else ""
        if not self.in_file:
            remedy = "Correct it or make it null, or name the `columns` to examine."
        elif value.casefold() == name.casefold():
            remedy = "That row repeats the header: give each table a file of its own, and read them by a pattern."
        else:
            remedy = (
                f"Correct it, pass `null_values={value!r}` if it means missing, or pass `text_columns={name!r}` if "
                "the column holds labels."
            )
            remedy += " If that row is the header, pass `skip_rows`; if it gives units, delete it." * (row <= 10)
        raise InputError(
            f"Column {name!r} is mostly numbers, but data row {row:,} holds {value!r}, which cannot be read like the "
            f"others{decimal}{others}. {remedy}"
        )

    def _settle(self, column: Column, found: _Numerals, settled: set[str], query: str, work: Scratch) -> str:
        if not found.seen or len(found.marks) == 1:
            return max(found.marks)
        if len(settled) == 1:
            return min(settled)
        if not settled and self.usual_decimal == found.seen:
            return found.seen
        ((example,),) = work.fetch(f"SELECT {column.sql} FROM ({query}) WHERE {column.sql} ~ '.*\\d[.,]\\d.*' LIMIT 1")
        remedy = "Name the decimal mark: `decimal='.'` or `decimal=','`" if self.in_file else "Convert it to numbers."
        raise InputError(
            f"In column {column.name!r}, the mark in {example!r} could separate decimals or thousands. {remedy}"
        )

    def _mask_sentinels(self, number: str) -> str:
        """A null value such as -999 also means missing when written -999.0, or stored as a number."""
        for value in self.options.null_values:
            with suppress(ValueError):
                number = f"nullif({number}, {_number_literal(float(value))})"
        return number

    def _labels(
        self, columns: Sequence[Column], forms: dict[Column, _Form], query: str, work: Scratch
    ) -> tuple[dict[Column, str], int]:
        """Expressions for the columns that stay text, and the bytes of that text."""
        texts = {}
        for column in columns:
            keeps_words = _keeps_missing_words(column, self.has_nulls)
            is_tidy = forms[column] == _Form.WORDS and not self.options.null_values
            texts[column] = column.sql if is_tidy else self._tidy(column.sql, ("",) if keeps_words else MISSING)
        for column, found in forms.items():
            if column.role is Role.LABEL and found & _Form.MISSING_WORD and not self.has_nulls:
                self.tell(
                    f"Read words such as NA in {column.name!r} as missing. If they are labels, pass "
                    f"`text_columns={column.name!r}`."
                )
        if not texts:
            return {}, 0
        size = ", ".join(f"coalesce(sum(strlen({column.sql})), 0)" for column in texts)
        commonest = ", ".join(f"approx_top_k({text}, {FEW_LABELS + 1})" for text in texts.values())
        ((total, *tops),) = work.fetch(f"SELECT list_sum([{size}]), {commonest} FROM ({query})")
        for (column, text), spellings in zip(texts.items(), tops, strict=True):
            if column.role is not Role.TEXT and spellings and len(spellings) <= FEW_LABELS:
                texts[column] = self._merge_spellings(column, text, spellings, query, work)
        return texts, total

    def _merge_spellings(self, column: Column, text: str, spellings: list[str], query: str, work: Scratch) -> str:
        """True and false become flags. Labels that differ only in case or form become the commonest of them."""
        if column.role is not Role.WORDS and set(map(str.lower, spellings)) <= {"true", "false"}:
            return f"lower({text}) = 'true'"
        if len(set(map(_folded, spellings))) == len(spellings):
            return text
        labels = f"SELECT {text} AS label FROM ({query})"
        commonest: dict[str, str] = {}
        changes = ""
        for (label,) in work.fetch(
            f"SELECT label FROM ({labels}) WHERE label NOT NULL GROUP BY 1 ORDER BY -count(*), 1 DESC"
        ):
            if (usual := commonest.setdefault(_folded(label), label)) != label:
                self.tell(f"Read {label!r} as {usual!r} in {column.name!r}.")
                changes += f" WHEN {literal(label)} THEN {literal(usual)}"
        return f"CASE {text}{changes} ELSE {text} END"


def is_mostly_numbers(values: pd.Series) -> bool:
    """Whether a column of text, or a sample of one, holds numbers, though some values may not be readable as such."""
    present = values.dropna()
    probe = pd.Series(
        [str(value).strip() for value in present.iloc[:: max(1, len(present) // PROBE_ROWS)]], dtype=object
    )
    probe = probe[~probe.str.lower().isin(MISSING + MISSING_NUMBER)]
    are_codes = probe.str.fullmatch(r"\d+").all() and probe.str.fullmatch(r"0\d+|\d{20,}").any()
    return not are_codes and look_like_numbers(probe)


def numbers_in_text(name: str, values: pd.Series) -> pd.Series | None:
    """A frame's column of text or mixed values, read as it would be in a file; None if it holds labels or codes.

    Raises:
        InputError: If it is mostly numbers and some value is not one.
    """
    if not is_mostly_numbers(values):
        return None
    rules = TextRules(FileOptions(), ".", has_nulls=True, tell=lambda note: None, in_file=False)
    with scratch() as work:
        work.database.register("given", pa.table({"c": pa.array(values.astype("string[pyarrow]"))}))
        (number,) = rules.read([Column(name, "c", "varchar", Role.MEASURE)], "FROM given", work).expressions
        with work.in_order():
            numbers = to_frame(work.database.sql(f"SELECT {number} FROM given"), [name])[name]
    return numbers.set_axis(values.index) if numbers.dtype.kind in "if" else None


def to_frame(rows: "duckdb.DuckDBPyRelation", names: Sequence[str]) -> pd.DataFrame:
    """Integers and flags keep their type where there are nulls."""
    table = pa.table(rows)
    nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype(), pa.bool_(): pd.BooleanDtype()}
    text = dict.fromkeys((pa.string(), pa.large_string(), pa.string_view()), pd.StringDtype("pyarrow"))
    columns = [column.to_pandas(types_mapper=(text | nullable if column.null_count else text).get) for column in table]
    return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(list(names), axis="columns")


def _exact(column: Column) -> Column:
    """Labels that are stored as decimals would meet as floats, in which long identifiers are alike."""
    if column.role is Role.TEXT or (column.role is Role.LABEL and column.type in ("decimal", "hugeint", "uhugeint")):
        return replace(column, sql=f"CAST({column.sql} AS VARCHAR)", type="varchar")
    return column


def _keeps_missing_words(column: Column, has_nulls: bool) -> bool:
    """Whether NA is a label, as Namibia's is."""
    return column.role is Role.TEXT or (has_nulls and column.role is not Role.FLAG)


def _stays_text(column: Column, forms: _Form, has_nulls: bool) -> bool:
    """Whether a column is text, however many of its values are numbers."""
    are_codes = forms & _Form.CODE and not forms & ~(_DIGITS | _Form.MISSING_WORD | _Form.UNTIDY)
    if column.role is Role.LABEL:
        words = _TEXT | _Form.DASH | (_Form.MISSING_WORD if has_nulls else 0)
        return bool(forms & (words | _Form.CODE | _Form.LONG))
    if column.role is Role.FLAG:
        return bool(are_codes or forms & (_TEXT | _Form.DASH))
    return column.role in (Role.WORDS, Role.TEXT) or (column.role is Role.ANY and bool(are_codes))


def _without_lookalikes(text: str) -> str:
    return f"translate({text}, {literal(''.join(LOOKALIKES))}, {literal(''.join(LOOKALIKES.values()))})"


def _number_literal(value: float) -> str:
    return repr(value) if math.isfinite(value) else f"'{value}'::DOUBLE"


def _folded(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold()
