"""Numbers as people write them: grouped digits, one unit or currency throughout, accountants' negatives.

The patterns are RE2's, which both Arrow and DuckDB run.
"""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n")
MISSING_NUMBER = ("none", "-", ".", "?")
"""These can be labels, so they mean "missing" only among numbers."""
MISSING_AMONG_NUMBERS = MISSING + MISSING_NUMBER
FEW_LABELS = 20
PROBE_ROWS = 2000

DIGITS = r"[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?|(?i:infinity|inf)"
PART_NAMES = ["open", "sign", "currency", "inner_sign", "digits", "last_sign", "unit", "close"]
PARTS = (
    r"^(?P<open>\()?(?P<sign>[-+])?(?P<currency>[$€£¥₹]?) ?(?P<inner_sign>-)?"
    rf"(?P<digits>{DIGITS})"
    r"(?P<last_sign>-)? ?(?P<unit>[^\d\s()\-+.,:_][^\d\s()]{0,11}[23]?|)(?P<close>\))?$"
)

LOOKALIKES = {
    **dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}", "-"),
    **dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{FIGURE SPACE}", " "),
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    **{chr(ord(plain) + 0xFEE0): plain for plain in "0123456789.,+-%$()"},  # Their full-width forms.
}


def _spelling(point: str, thousands: str) -> str:
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:[{thousands}' ]\d{{2,3}})*[{thousands}' ]\d{{3}})"
    return rf"{whole}(?:[{point}]\d*)?(?:[eE][-+]?\d+)?|(?i:inf|infinity)"


SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
"""The digits of a number, under each decimal mark."""


def look_like_numbers(probe: pd.Series) -> bool:
    """Whether half of these values, or half of the distinct ones, are numbers. None may be missing."""
    # The distinct values give away a column in which one word for "missing" outnumbers the numbers.
    distinct = probe.drop_duplicates()
    return _half_are_numbers(probe) or (len(distinct) > FEW_LABELS and _half_are_numbers(distinct))


def _half_are_numbers(values: pd.Series) -> bool:
    table = str.maketrans(LOOKALIKES)
    text = pa.array([value.translate(table) for value in values], pa.string())
    parts = pc.extract_regex(text, PARTS).drop_null()
    readable = pc.match_substring_regex(parts.field("digits"), f"^(?:{SPELLINGS['.']}|{SPELLINGS[',']})$")
    units = pd.Series(parts.filter(readable).field("unit").to_pylist(), dtype=object)
    # Ordinals, and periods such as "2010 Q3" or "2010 H2", are labels.
    counts = units[~units.str.fullmatch("st|nd|rd|th|[QqHhSsTt][23]").astype(bool)].value_counts()
    # Up to three units count, so that "5 kg" beside "300 g" is refused while "12 Main" stays text.
    return bool(len(values) and counts.iloc[:3].sum() >= len(values) / 2)
