"""The forms that the values of a text column take, found in one pass, and the SQL that tidies such values."""

import re
from collections.abc import Sequence
from enum import IntFlag, auto

from selbias_checks.tables.files import date_spellings
from selbias_checks.tables.files.scratch import Scratch, literal, literals
from selbias_checks.tables.types.numerals import MISSING, MISSING_NUMBER, PROBE_ROWS

MAY_BE_LABELS = ("na", "n/a")
"""Of the words for a missing value, those that also name things: Namibia, or an answer in a survey."""
NULL_WORDS = tuple(word for word in MISSING if word not in MAY_BE_LABELS)

PROSE_LENGTH = 100
"""No number or date is this long. A column whose values mostly are need not be read to be known as text."""
_REPEATS = 10
"""Where values recur this often, to group them first is quicker than to match each."""
_SPACE = "[\\s\\v\\x00\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{IDEOGRAPHIC SPACE}]"
_SPECIAL_WORDS = (*MISSING, "none", "inf", "infinity", "true", "false")
_NOT_JUST_WORDS = rf"^(?i:{'|'.join(map(re.escape, _SPECIAL_WORDS))})$|^[A-Za-z]+ \d|[^!-~]$"
"""What, though it starts with a letter, may be missing, a flag, a number or a date, or may end in a space."""
_CLOCK = "(?:[01]?[0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:[.][0-9]+)?"
"""With seconds, since 12:30 may as well be minutes, a score or a ratio."""
_DIGIT_FIRST = "^[^A-Za-z]{0,8}[0-9\N{FULLWIDTH DIGIT ZERO}-\N{FULLWIDTH DIGIT NINE}]"


class Form(IntFlag):
    WHOLE = auto()
    CODE = auto()
    """Digits that are zero-padded, or too many for an integer."""
    LONG = auto()
    """A whole number that a float might not tell from its neighbour."""
    EXPONENT = auto()
    POINT = auto()
    POINT_OR_THOUSANDS = auto()
    """As in 1.234."""
    COMMA = auto()
    COMMA_OR_THOUSANDS = auto()
    NULL_WORD = auto()
    NA = auto()
    """One of `MAY_BE_LABELS`."""
    TRUE_OR_FALSE = auto()
    DASH = auto()
    """One of `MISSING_NUMBER`."""
    ISO_DATE = auto()
    TIME_OF_DAY = auto()
    DURATION = auto()
    NUMBER_LIKE = auto()
    DATE_LIKE = auto()
    WORDS = auto()
    UNTIDY = auto()
    """Blank, or perhaps with spaces around it."""
    MIXED_CASE = auto()
    """Words that differ from another label of the column only in letter case."""
    DECOMPOSED = auto()
    """Words with an accent that is stored apart from its letter."""


WHOLE_NUMBERS = Form.WHOLE | Form.CODE | Form.LONG
WITH_MARK = {".": Form.POINT | Form.POINT_OR_THOUSANDS, ",": Form.COMMA | Form.COMMA_OR_THOUSANDS}
NUMBERS = WHOLE_NUMBERS | Form.EXPONENT | WITH_MARK["."] | WITH_MARK[","]
TEXT = (
    Form.ISO_DATE
    | Form.TIME_OF_DAY
    | Form.DURATION
    | Form.NUMBER_LIKE
    | Form.DATE_LIKE
    | Form.WORDS
    | Form.TRUE_OR_FALSE
)
MISSING_WORDS = Form.NULL_WORD | Form.NA
ABSENT = MISSING_WORDS | Form.DASH | Form.UNTIDY


def census(columns: Sequence[str], query: str, null_values: Sequence[str], work: Scratch) -> list[Form]:
    """The forms that occur in each of these text columns of `query`."""

    def cells(chosen: Sequence[int], rows: str) -> str:
        """As one long column, so that the patterns are compiled once."""
        return f"SELECT unnest({[*chosen]}) AS i, unnest([{', '.join(columns[i] for i in chosen)}]) AS v FROM ({rows})"

    if not columns:
        return []
    first = cells(range(len(columns)), f"FROM ({query}) LIMIT {PROBE_ROWS}")
    forms = [Form(0)] * len(columns)
    by_repetition: dict[bool, list[int]] = {}
    for i, is_prose, recurs in work.fetch(
        f"""SELECT i, median(strlen(v)) > {PROSE_LENGTH}, count(*) >= {_REPEATS} * count(DISTINCT hash(v))
        FROM ({first}) GROUP BY i"""
    ):
        if is_prose:
            forms[i] = Form.WORDS
        else:
            by_repetition.setdefault(recurs, []).append(i)
    for recurs, chosen in by_repetition.items():
        values, found = cells(chosen, query), "bit_or(form)"
        if recurs:
            values = f"SELECT DISTINCT * FROM ({values})"
            words = f"FILTER (form = {Form.WORDS:d})"
            found += f""" | if(count(*) {words} > count(DISTINCT lower(v)) {words}, {Form.MIXED_CASE:d}, 0)
                | if(bool_or(v <> nfc_normalize(v)) {words}, {Form.DECOMPOSED:d}, 0)"""
        classified = f"SELECT *, {_form('v', null_values)} AS form FROM ({values})"
        for i, bits in work.fetch(f"SELECT i, {found} FROM ({classified}) GROUP BY i"):
            forms[i] = Form(bits)
    return forms


def tidy(text: str, null_values: Sequence[str], missing: Sequence[str] = MISSING) -> str:
    """SQL for `text` without the spaces around it; null for `null_values`, and for `missing` in any letter case."""
    # Several times quicker than DuckDB's trim with a set of characters.
    text = f"regexp_replace({text}, {literal(f'^{_SPACE}+|{_SPACE}+$')}, '', 'g')"
    given = f" OR {text} IN ({literals(null_values)})" if null_values else ""
    return f"CASE WHEN NOT (lower({text}) IN ({literals(missing)}){given}) THEN {text} END"


def _form(text: str, null_values: Sequence[str]) -> str:
    def matches(pattern: str) -> str:
        return f"regexp_full_match({text}, {literal(rf' *(?:{pattern}) *')})"

    def marked(mark: str, alone: Form, either: Form) -> str:
        grouped = matches(f"[-+]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}")
        # The first test only saves time.
        short = f"strlen({text}) - strpos({text}, '{mark}') = 3 OR suffix({text}, ' ')"
        return f"CASE WHEN NOT ({short}) THEN {alone:d} WHEN {grouped} THEN {either:d} ELSE {alone:d} END"

    word = f"lower({tidy(text, (), ('',))})"
    untidy = f"({Form.UNTIDY:d} * ({word} <> lower({text}))::INT)"
    given = f" OR trim({text}) IN ({literals(null_values)})" if null_values else ""
    return f"""CASE
        WHEN {text} IS NULL{given} THEN 0
        WHEN ascii({text}) >= ascii('A') AND ascii({text}) <= ascii('z')
            AND NOT regexp_matches({text}, {literal(_NOT_JUST_WORDS)}) THEN {Form.WORDS:d}
        WHEN contains({text}, '.') AND try_cast({text} AS DOUBLE) NOT NULL AND NOT contains({text}, '_')
            THEN {marked(".", Form.POINT, Form.POINT_OR_THOUSANDS)}
        WHEN {matches("[-+]?(?:0|[1-9][0-9]{0,14})")} THEN {Form.WHOLE:d}
        ELSE CASE
            WHEN {matches("[-+]?[0-9]+")} THEN
                CASE WHEN {matches("0.*")} OR try_cast({text} AS BIGINT) IS NULL THEN {Form.CODE:d}
                ELSE {Form.LONG:d} END
            WHEN {matches("[-+]?[0-9]*,[0-9]+(?:[eE][-+]?[0-9]+)?")}
                THEN {marked(",", Form.COMMA, Form.COMMA_OR_THOUSANDS)}
            WHEN {matches("[-+]?(?:[0-9]+[eE][-+]?[0-9]+|(?i:inf|infinity))")} THEN {Form.EXPONENT:d}
            WHEN {matches(date_spellings.ISO)} AND {date_spellings.iso_timestamp(text)} NOT NULL
                THEN {Form.ISO_DATE:d}
            WHEN {matches(_CLOCK)} THEN {Form.TIME_OF_DAY:d}
            WHEN {matches(f"-?[0-9]{{1,6}} days? [+]?{_CLOCK}")} THEN {Form.DURATION:d}
            WHEN {matches(date_spellings.SHAPE)} THEN {Form.DATE_LIKE | Form.NUMBER_LIKE:d}
            WHEN regexp_matches({text}, {literal(_DIGIT_FIRST)}) THEN {Form.NUMBER_LIKE:d}
            WHEN {matches("")} THEN {Form.UNTIDY:d}
            WHEN {word} IN ({literals(MAY_BE_LABELS)}) THEN {Form.NA:d} | {untidy}
            WHEN {word} IN ({literals(NULL_WORDS)}) THEN {Form.NULL_WORD:d}
            WHEN {word} IN ('true', 'false') THEN {Form.TRUE_OR_FALSE:d} | {untidy}
            WHEN {word} IN ({literals(MISSING_NUMBER)}) THEN {Form.DASH:d} | {untidy}
            ELSE {Form.WORDS | Form.UNTIDY:d} END
        END"""
