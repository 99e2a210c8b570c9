"""Numbers as people write them: grouped digits, one unit or currency throughout, accountants' negatives.

The patterns are RE2's, which both Arrow and DuckDB run.
"""

import re
from collections import Counter

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n")
MISSING_NUMBER = ("none", "-", ".", "?")
"""These can be labels, so they mean "missing" only among numbers."""
MISSING_AMONG_NUMBERS = MISSING + MISSING_NUMBER
FEW_LABELS = 20
"""Text with no more values than this may be labels that look like numbers, as "36 months" and "60 months" do."""
PROBE_ROWS = 2000
"""Of a file's column, to see whether `look_like_numbers`."""
CODE_DIGITS = 16
"""Floats cannot tell all whole numbers of this length apart."""

Spelling = tuple[tuple[str, str], ...]
"""Replacements, to be made in order, after which a value is a plain number. Every engine can make them."""

FLAGS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
"""Text of only these words is read as 1 and 0, which is how SQLite and MySQL hold flags."""
PLAIN = r"[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?"
CODE = rf"0\d+|\d{{{CODE_DIGITS},}}"
_GROUPING = "' "
_READABLE_START = re.compile(r"\W*(\d|(?i:true|false))")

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


def may_be_readable(text: pd.Series) -> bool:
    """Whether half of the values, or of the distinct ones, start as numbers, dates and flags do. Most labels do not."""
    counts = Counter(text.tolist())
    hits = [rows for value, rows in counts.items() if _READABLE_START.match(value)]
    if not hits:
        return False
    present = [rows for value, rows in counts.items() if value.strip().lower() not in MISSING_AMONG_NUMBERS]
    return 2 * len(hits) >= len(present) or 2 * sum(hits) >= sum(present)


def without_missing(text: pd.Series) -> pd.Series:
    """Trimmed, and null for each word that means "missing" among numbers or dates."""
    text = text.str.strip()
    return text.mask(text.str.lower().isin(MISSING_AMONG_NUMBERS))


def spelling_of(text: pd.Series) -> Spelling | None:
    """How the numbers among these trimmed values are written; None if they are labels or codes. None may be missing.

    Where the values disagree on the unit or leave the decimal mark open, that part stays, and so they cannot be read.
    """
    distinct = text.drop_duplicates()
    if len(distinct) and distinct.isin(FLAGS).all():
        return tuple((word, str(int(flag))) for word, flag in FLAGS.items())
    are_few = len(distinct) <= FEW_LABELS
    if distinct.str.isdecimal().all() and (distinct.empty or distinct.str.fullmatch(CODE).any()):
        return None
    if (numbers := read_numbers(distinct, ())).notna().all():
        # Versions 1.1 and 1.10 are two labels.
        return None if are_few and not numbers.is_unique else ()
    if not look_like_numbers(text):
        return None
    parts = _parts(distinct)
    spelling = [(odd, plain) for odd, plain in LOOKALIKES.items() if distinct.str.contains(odd, regex=False).any()]
    if len(units := parts[["currency", "unit"]].drop_duplicates()) == 1:
        spelling += [(unit, "") for unit in units.iloc[0] if unit]
    if are_few and (parts["unit"] != "").all():
        return None
    if (parts["open"] != "").any():
        spelling += [("(", "-"), (")", "")]
    return (*spelling, *_marks(parts["digits"]))


def read_numbers(text: pd.Series, spelling: Spelling) -> pd.Series:
    """Floats, with NaN for nulls and for what cannot be read."""
    values = pa.array(text, pa.large_string())
    for old, new in spelling:
        values = pc.replace_substring(values, old, new)
    is_plain = pc.match_substring_regex(values, f"^(?:{PLAIN}|[-+]?(?i:inf|infinity))$")
    numbers = pc.if_else(is_plain, pc.utf8_ltrim(values, "+"), None).cast(pa.float64())
    return pd.Series(numbers.to_numpy(zero_copy_only=False), text.index, name=text.name)


def look_like_numbers(probe: pd.Series) -> bool:
    """Whether half of these values, or half of the distinct ones, are numbers. None may be missing."""
    # The distinct values give away a column in which one word for "missing" outnumbers the numbers.
    distinct = probe.drop_duplicates()
    return _half_are_numbers(probe) or (len(distinct) > FEW_LABELS and _half_are_numbers(distinct))


def _half_are_numbers(values: pd.Series) -> bool:
    # Ordinals, and periods such as "2010 Q3" or "2010 H2", are labels.
    units = _parts(values)["unit"].value_counts()
    counts = [count for unit, count in units.items() if not re.fullmatch("st|nd|rd|th|[QqHhSsTt][23]", str(unit))]
    # Up to three units count, so that "5 kg" beside "300 g" is a fault while "12 Main" is a label.
    return len(values) > 0 and sum(counts[:3]) >= len(values) / 2


def _parts(values: pd.Series) -> pd.DataFrame:
    """The `PART_NAMES` of those values that are numbers in some spelling."""
    text = pa.array(values.astype("string[pyarrow]"), pa.large_string())
    if not pc.all(pc.string_is_ascii(text)).as_py():
        table = str.maketrans(LOOKALIKES)
        text = pa.array([value.translate(table) for value in values], pa.large_string())
    parts = pc.extract_regex(text.filter(pc.match_substring_regex(text, PARTS)), PARTS)
    found = pa.table(parts.flatten(), names=PART_NAMES)
    is_number = pc.match_substring_regex(found["digits"], f"^(?:{SPELLINGS['.']}|{SPELLINGS[',']})$")
    return found.filter(is_number).to_pandas(types_mapper=pd.ArrowDtype)


def _marks(digits: pd.Series) -> Spelling:
    """Replacements that drop the marks between thousands, and leave a point as the decimal mark."""
    fitting = [mark for mark, pattern in SPELLINGS.items() if digits.str.fullmatch(f"(?:{pattern})").all()]
    spelling = [(mark, "") for mark in _GROUPING]
    if fitting == [","]:
        spelling += [(".", ""), (",", ".")]
    elif fitting == ["."]:
        spelling += [(",", "")]
    return tuple(spelling)
