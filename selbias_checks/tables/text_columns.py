"""Giving columns of text their types. A column that is mostly numbers is read as numbers or refused, never skipped."""

import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from selbias_checks.errors import InputError

_MISSING = ("", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n")
_MISSING_NUMBER = ("none", "-", ".", "?")
"""These can be labels, so they mean "missing" only among numbers."""
_FEW_LABELS = 20
_PROBE_ROWS = 2000

_PARTS = (
    r"^(?P<open>\()?(?P<sign>[-+])?(?P<currency>[$€£¥₹]?) ?(?P<inner_sign>-)?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?|(?i:inf|infinity))"
    r"(?P<last_sign>-)? ?(?P<unit>[^\d\s()\-+.,:_][^\d\s()]{0,11}[23]?|)(?P<close>\))?$"
)


def _spelling(point: str, thousands: str) -> str:
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:[{thousands}' ]\d{{2,3}})*[{thousands}' ]\d{{3}})"
    return rf"{whole}(?:[{point}]\d*)?(?:[eE][-+]?\d+)?|(?i:inf|infinity)"


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}


@dataclass(frozen=True)
class _Numerals:
    """A column of numbers whose decimal mark is still to be settled."""

    marks: frozenset[str]
    """The decimal marks under which every value can be read."""
    example: str | None
    """A value with a point or comma in it; None if the mark makes no difference."""
    read: Callable[[str], pd.Series]


@dataclass(frozen=True)
class TextRules:
    decimal: str | None
    usual_decimal: str | None
    """What the file's format suggests when no value settles it."""
    null_values: Collection[str]
    tell: Callable[[str], None]

    def convert(
        self, frame: pd.DataFrame, labels: Collection[str], measures: Collection[str], texts: Collection[str]
    ) -> None:
        """Retype the frame's text columns in place.

        `labels` are numbers only if every value is one, and `texts` never are. Zero-padded digits are codes, and stay
        text, except in `measures`.
        """
        undecided, settled = {}, set[str]()
        for position, name in enumerate(frame.columns):
            text = frame.iloc[:, position]
            if name in texts:
                frame.isetitem(position, self._tidy(text.astype("string[pyarrow]")).array)
            if name in texts or not isinstance(text.dtype, pd.StringDtype):
                continue
            # A column that a program wrote needs no tidying, which would cost more than the rest of reading it.
            if self.null_values or (plain := _plain_numbers(text)) is None:
                text = self._tidy(text)
                plain = _plain_numbers(text)
            if name not in measures and _all_match(text, r"\d+") and text.str.fullmatch(r"0\d+").any():
                found = None
            elif name in labels:
                found = None if plain is None else _known(plain)
            else:
                found = self._numerals(name, text, plain)
            if found is None:
                frame.isetitem(position, self._labels(name, text).array)
            elif found.example is not None and len(found.marks) > 1:
                undecided[position] = found
            else:
                frame.isetitem(position, found.read(min(found.marks)).array)
                settled |= found.marks if found.example is not None else set()
        for position, found in undecided.items():
            frame.isetitem(position, found.read(self._settle(frame.columns[position], found, settled)).array)
        self._mask_sentinels(frame)

    def _mask_sentinels(self, frame: pd.DataFrame) -> None:
        """A null value such as -999 also means missing when written -999.0, or stored as a number."""
        sentinels = pd.to_numeric(pd.Series(list(self.null_values), dtype=object), errors="coerce").dropna()
        for position, (_, column) in enumerate(frame.items() if len(sentinels) else ()):
            if column.dtype.kind in "iuf":
                frame.isetitem(position, column.mask(column.isin(sentinels)).array)

    def _tidy(self, text: pd.Series) -> pd.Series:
        text = text.str.strip().str.strip("\0")
        return text.mask(text.str.lower().isin(_MISSING) | text.isin(self.null_values))

    def _numerals(self, name: str, text: pd.Series, plain: pd.Series | None) -> _Numerals | None:
        """None for a column of text. `plain` is the column's values, if all are written as a program would."""
        if plain is not None and self.decimal != ",":
            pointed = text[text.str.contains(".", regex=False, na=False)]
            if pointed.empty:
                return _known(plain)
            if self.decimal or not _all_match(pointed, r"[-+]?[1-9]\d{0,2}\.\d{3}"):
                return _known(plain, example=pointed.iloc[0])
        present = text[~text.str.lower().isin(_MISSING_NUMBER)].dropna()
        if present.empty:
            return _known(pd.Series(np.nan, text.index))
        if not is_mostly_numbers(present):
            return None
        return self._written_numbers(name, present, text.index)

    def _written_numbers(self, name: str, present: pd.Series, index: pd.Index) -> _Numerals:
        """Numbers as people write them: grouped digits, one unit or currency throughout, accountants' negatives."""
        parts = _split(present)
        digits = parts["digits"]
        unit = parts["unit"][digits != ""].mode().iloc[0]
        signs = sum((parts[part] != "").astype(int) for part in ("open", "sign", "inner_sign", "last_sign"))
        sound = (digits != "") & (parts["unit"] == unit) & (signs <= 1)
        sound &= (parts["open"] == "") == (parts["close"] == "")
        fits = {mark: sound & digits.str.fullmatch(_SPELLINGS[mark]) for mark in self.decimal or _SPELLINGS}
        marks = frozenset(mark for mark, fit in fits.items() if fit.all())
        if not marks:
            self._refuse(name, present[~max(fits.values(), key=pd.Series.sum)])
        if unit:
            self.tell(f"Read {name!r} as numbers, without its unit {unit!r}.")
        sign = np.where((signs == 1) & (parts["sign"] != "+"), -1, 1)

        def read(mark: str) -> pd.Series:
            numbers = _plain_numbers(
                digits.str.replace(f"[' {'.,'.replace(mark, '')}]", "", regex=True).str.replace(",", ".")
            )
            assert numbers is not None
            return (numbers * sign).reindex(index)

        marked = present[digits.str.contains("[.,]")]
        return _Numerals(marks, None if marked.empty else marked.iloc[0], read)

    def _refuse(self, name: str, strays: pd.Series) -> NoReturn:
        row, value = strays.index[0] + 1, strays.iloc[0][:40]
        others = f" ({len(strays):,} rows do not fit)" if len(strays) > 1 else ""
        decimal = f" with --decimal {self.decimal!r}" if self.decimal else ""
        header = " If that row is the header, pass --skip-rows; if it gives units, delete it." if row <= 10 else ""
        raise InputError(
            f"Column {name!r} is mostly numbers, but data row {row:,} holds {value!r}, which cannot be read like the "
            f"others{decimal}{others}. Correct it, pass --null-values {value!r} if it means missing, or pass "
            f"--text-columns {name!r} if the column holds labels.{header}"
        )

    def _settle(self, name: str, found: _Numerals, settled: set[str]) -> str:
        if len(settled) == 1:
            return min(settled)
        if not settled and self.usual_decimal and self.usual_decimal in (found.example or ""):
            return self.usual_decimal
        raise InputError(
            f"In column {name!r}, the mark in {found.example!r} could separate decimals or thousands. "
            "Name the decimal mark: --decimal . or --decimal ,"
        )

    def _labels(self, name: str, text: pd.Series) -> pd.Series:
        """True and false become flags. Among a few labels, those that differ only in case or form become one."""
        spellings = text.value_counts().index
        if len(spellings) > _FEW_LABELS:
            return text
        keys = {label: unicodedata.normalize("NFKC", label).casefold() for label in spellings}
        if keys and set(keys.values()) <= {"true", "false"}:
            return text.map({label: key == "true" for label, key in keys.items()}).astype("boolean")
        commonest = {key: label for label, key in reversed(keys.items())}
        changes = {label: commonest[key] for label, key in keys.items() if commonest[key] != label}
        for label, usual in changes.items():
            self.tell(f"Read {label!r} as {usual!r} in {name!r}.")
        return text.replace(changes)


def is_mostly_numbers(values: pd.Series) -> bool:
    """Whether a column of text, or a sample of one, holds numbers, though some values may not be readable as such."""
    present = values.dropna()
    probe = present.iloc[:: max(1, len(present) // _PROBE_ROWS)].astype(str).astype("string[pyarrow]").str.strip()
    probe = probe[~probe.str.lower().isin(_MISSING + _MISSING_NUMBER)].reset_index(drop=True)
    if probe.empty or (_all_match(probe, r"\d+") and probe.str.fullmatch(r"0\d+").any()):
        return False
    # The distinct values give away a column in which one word for "missing" outnumbers the numbers.
    distinct = probe.drop_duplicates()
    return _half_are_numbers(probe) or (len(distinct) > _FEW_LABELS and _half_are_numbers(distinct))


def numbers_in_text(name: str, values: pd.Series) -> pd.Series | None:
    """A frame's column of text or mixed values, read as it would be in a file; None if it holds labels or codes.

    Raises:
        InputError: If it is mostly numbers and some value is not one.
    """
    if not is_mostly_numbers(values):
        return None
    frame = pd.DataFrame({name: values.astype("string[pyarrow]").array})
    TextRules(None, ".", (), lambda note: None).convert(frame, (), (name,), ())
    return frame[name].set_axis(values.index)


def _known(numbers: pd.Series, example: str | None = None) -> _Numerals:
    return _Numerals(frozenset("."), example, lambda _: numbers)


def _all_match(text: pd.Series, pattern: str) -> bool:
    """Whether every value that is present matches. The first rows usually settle it."""
    return all(part.dropna().str.fullmatch(pattern).all() for part in (text.iloc[:_PROBE_ROWS], text))


def _plain_numbers(text: pd.Series) -> pd.Series | None:
    """The column as a program would have written it, or None if any value is something else."""
    values = pa.array(text)
    try:
        floats = pc.cast(values, pa.float64())
    except pa.ArrowInvalid:
        return None
    if text.notna().any() and _all_match(text, r"-?\d{1,18}"):
        whole = pc.cast(values, pa.int64()).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        return (whole if whole.hasnans else whole.astype("int64")).set_axis(text.index)
    return floats.to_pandas().set_axis(text.index)


def _half_are_numbers(present: pd.Series) -> bool:
    parts = _split(present)
    parts = parts[(parts["digits"] != "") & ~parts["unit"].isin(("st", "nd", "rd", "th"))]
    readable = parts["digits"].str.fullmatch(f"(?:{_SPELLINGS['.']})|(?:{_SPELLINGS[',']})")
    # Up to three units count, so that "5 kg" beside "300 g" is refused while "12 Main" stays text.
    return bool(parts["unit"][readable].value_counts().iloc[:3].sum() >= len(present) / 2)


def _split(present: pd.Series) -> pd.DataFrame:
    """The parts of `_PARTS` for each value; all empty for one that is no number. The currency joins the unit."""
    normal = pc.utf8_normalize(pa.array(present), "NFKC")
    for written, plain in (("\N{MINUS SIGN}", "-"), ("\N{EN DASH}", "-"), ("\N{RIGHT SINGLE QUOTATION MARK}", "'")):
        normal = pc.replace_substring(normal, written, plain)
    fields = pa.Table.from_struct_array(pc.extract_regex(normal, _PARTS))
    parts = fields.to_pandas().astype("string[pyarrow]").fillna("").set_axis(present.index)
    return parts.assign(unit=parts["currency"] + parts["unit"])
