"""Numbers as people write them: grouped digits, one unit or currency throughout, accountants' negatives."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from selbias_checks.tables.types.roles import MAX_LABELS

MISSING = ("", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n")
MISSING_NUMBER = ("none", "-", ".", "?")
"""These can be labels, so they mean "missing" only among numbers."""
MISSING_AMONG_NUMBERS = MISSING + MISSING_NUMBER
FEW_LABELS = 20
"""Text with no more values than this may be labels that look like numbers, as "36 months" and "60 months" do."""
CODE_DIGITS = 16
"""Floats cannot tell all whole numbers of this length apart."""

FLAGS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
"""Text of only these words is read as 1 and 0, which is how SQLite and MySQL hold flags."""
PLAIN = r"[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?"
CODE = rf"0\d+|\d{{{CODE_DIGITS},}}"
_GROUPING = "' "
_VERSION = r"\d+(?:\.(?:0|[1-9]\d*))?"
_PADDED_FRACTION, _SHORT_FRACTION = "[.][0-9]+0$", "[.][1-9]$"

_LONGEST = 100
"""No number is written with more characters, and the pattern below is slow on long runs of digits."""
_PARTS = re.compile(
    r"(?P<open>\()?[-+]?(?P<currency>[$€£¥₹]?) ?-?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?|(?i:infinity|inf))"
    r"(?P<last_sign>-)? ?(?P<unit>[^\d\s()\-+.,:_][^\d\s()]{0,11}[23]?|)\)?",
    re.ASCII,
)

_LOOKALIKES = {
    **dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}", "-"),
    **dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{FIGURE SPACE}", " "),
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    **{chr(ord(plain) + 0xFEE0): plain for plain in "0123456789.,+-%$()"},  # Their full-width forms.
}
_TO_PLAIN = str.maketrans(_LOOKALIKES)


def _digits(point: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:[{thousands}' ]\d{{2,3}})*[{thousands}' ]\d{{3}})"
    return re.compile(rf"(?:{whole}(?:[{point}]\d*)?(?:[eE][-+]?\d+)?|(?i:inf|infinity))")


_DIGITS = {".": _digits(".", ","), ",": _digits(",", ".")}
"""The digits of a number, under each decimal mark."""


@dataclass(frozen=True)
class Spelling:
    """How a column writes its numbers. The default is as a program does."""

    replacements: tuple[tuple[str, str], ...] = ()
    """To be made in order, after which a value is a plain number. Every engine can make them."""
    minus_last: bool = False
    """Whether a sign may follow the digits, as in 12-."""
    unit: str = ""
    only_digits: bool = False
    """Whether the numbers are so plain that a padded or long one would show them to be codes."""
    suspect: str = ""
    """A pattern of other values that could be read, and yet would show the spelling to be the wrong one."""


def spellings_of(
    text: pd.Series, decimal: str | None, open_marks: Mapping[str, str], measured: bool
) -> tuple[list[Spelling], str | None]:
    """As `text.notations_of`. There are two spellings if the decimal mark is open, and none for labels and codes."""
    distinct = text.drop_duplicates()
    if distinct.isin(FLAGS).all():
        return [Spelling(tuple((word, str(int(flag))) for word, flag in FLAGS.items()))], None
    if distinct.str.isdecimal().all() and not np.isnan(read_numbers(distinct, Spelling())).any():
        are_codes = distinct.str.fullmatch(CODE).any() and not measured
        return [] if are_codes else [Spelling(only_digits=not measured)], None
    is_plain = not np.isnan(read_numbers(distinct, Spelling())).any()
    if is_plain and not measured and _are_versions(distinct):
        return [], None
    if is_plain and decimal != "," and (open_marks.get(".") == "." or decimal_mark(distinct.tolist()) == "."):
        return [Spelling(suspect="" if measured else _signs_of_versions(distinct))], None
    # The distinct values give away a column in which one word for "missing" outnumbers the numbers.
    parts, are_few = _parts(values := distinct.tolist()), len(distinct) <= FEW_LABELS
    if not _half_are_numbers(text.tolist(), parts) and (are_few or not _half_are_numbers(values, parts)):
        return [], None
    if are_few and not measured and all(part["unit"] for part in parts.values()):
        return [], None
    return _written(values, parts, decimal, open_marks)


def decimal_mark(values: Collection[str]) -> str | None:
    """The one decimal mark under which all of these values are numbers, if there is just one."""
    patterns = {mark: re.compile(rf"[^\w.,]*{digits.pattern}[^\d.,]*") for mark, digits in _DIGITS.items()}
    marks = [mark for mark, pattern in patterns.items() if all(map(pattern.fullmatch, values))]
    return marks[0] if len(marks) == 1 else None


def read_numbers(text: pd.Series, spelling: Spelling) -> NDArray[np.float64]:
    """With NaN for nulls and for what cannot be read."""
    values = pa.array(text, pa.large_string())
    for old, new in spelling.replacements:
        values = pc.replace_substring(values, old, new)
    if spelling.minus_last:
        values = pc.replace_substring_regex(values, "^(.*)-$", r"-\1")
    is_plain = pc.match_substring_regex(values, f"^(?:{PLAIN}|[-+]?(?i:inf|infinity))$")
    return np.asarray(pc.if_else(is_plain, pc.utf8_ltrim(values, "+"), None).cast(pa.float64()))


def _are_versions(distinct: pd.Series) -> bool:
    """Whether plain numbers are labels: a few of which two would merge, or some that count from 1.9 on to 1.10."""
    # One export writes 1 where another writes 1.0.
    spelled = distinct.str.replace(r"\.0+$", "", regex=True).drop_duplicates()
    if len(spelled) <= FEW_LABELS and len(np.unique(read_numbers(spelled, Spelling()))) < len(spelled):
        return True
    tenths, earlier = (distinct.str.extract(rf"^(\d+)\.{minor}$")[0].dropna() for minor in ("10", "[1-9]"))
    return _may_be_versions(distinct) and bool(tenths.isin(earlier).any())


def _may_be_versions(distinct: pd.Series) -> bool:
    return len(distinct) <= MAX_LABELS and bool(distinct.str.fullmatch(_VERSION).all())


def _signs_of_versions(distinct: pd.Series) -> str:
    """A pattern of the values that, beside these, could make them versions."""
    signs = (_PADDED_FRACTION, _SHORT_FRACTION) if _may_be_versions(distinct) else ()
    return "|".join(sign for sign in signs if not distinct.str.contains(sign).any())


def _written(
    values: list[str], parts: dict[str, re.Match[str]], decimal: str | None, open_marks: Mapping[str, str]
) -> tuple[list[Spelling], str | None]:
    """For values that are mostly numbers, in which the commonest unit and decimal mark are the right ones."""
    ((units, _),) = Counter(part.group("currency", "unit") for part in parts.values()).most_common(1)
    digits = {value: part["digits"] for value, part in parts.items() if part.group("currency", "unit") == units}
    strays = {
        mark: [value for value in values if not _DIGITS[mark].fullmatch(digits.get(value, "?"))]
        for mark in decimal or _DIGITS
    }
    if not (marks := [mark for mark in strays if not strays[mark]]):
        return [], min(strays.values(), key=len)[0]
    all_digits, all_text = "".join(digits.values()), "".join(values)
    if len(marks) > 1:
        seen = "".join(mark for mark in marks if mark in all_digits)
        marks = list(open_marks.get(seen, marks) if seen else ".")

    common = [(odd, plain) for odd, plain in _LOOKALIKES.items() if odd in all_text]
    common += [(unit, "") for unit in units if unit]
    common += [("(", "-"), (")", "")] if any(part["open"] for part in parts.values()) else []
    common += [(mark, "") for mark in _GROUPING if mark in all_text.translate(_TO_PLAIN)]
    spelling = Spelling(tuple(common), any(part["last_sign"] for part in parts.values()), "".join(units))
    return [_with_mark(spelling, mark) for mark in marks], None


def _with_mark(spelling: Spelling, point: str) -> Spelling:
    """The other mark is dropped, so a value in which it does not separate thousands would be misread."""
    other = ".,".replace(point, "")
    misplaced = [
        f"[{other}]([0-9][0-9]?|[0-9]{{4,}})([^0-9{other}]|$)",
        f"([{point}][0-9]*|[0-9]{{4}}|(^|[^0-9])0)[{other}][0-9]",
    ]
    without_unit = ["^[-+0-9.,]*[0-9]$"] if spelling.unit else []
    replacements = (*spelling.replacements, (other, ""), *([(",", ".")] if point == "," else []))
    return replace(spelling, replacements=replacements, suspect="|".join(misplaced + without_unit))


def _half_are_numbers(values: list[str], parts: dict[str, re.Match[str]]) -> bool:
    # Ordinals, and periods such as "2010 Q3" or "2010 H2", are labels.
    units = Counter(parts[value]["unit"] for value in values if value in parts).most_common()
    counts = [count for unit, count in units if not re.fullmatch("st|nd|rd|th|[QqHhSsTt][23]", unit)]
    # Up to three units count, so that "5 kg" beside "300 g" is a fault while "12 Main" is a label.
    return sum(counts[:3]) >= len(values) / 2


def _parts(values: list[str]) -> dict[str, re.Match[str]]:
    """Of those values that are numbers in some spelling."""
    found = {value: _PARTS.fullmatch(value.translate(_TO_PLAIN)) for value in values if len(value) <= _LONGEST}
    return {
        value: part
        for value, part in found.items()
        if part and any(digits.fullmatch(part["digits"]) for digits in _DIGITS.values())
    }
