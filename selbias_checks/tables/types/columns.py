"""Each column's type and role, decided once and by the same rules on every back end.

A back end says how a column is stored and hands over a probe of its values. Where the probe reads as numbers or dates
in text, the back end then looks in the whole column for a stray: a value that cannot be read so. A stray joins the
probe, until one notation reads the whole column or it is clear that none does.
"""

import datetime
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import Enum, auto
from numbers import Integral, Real
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.errors import InputError, SourceError
from selbias_checks.tables.groups import label_text
from selbias_checks.tables.types.dates import Stamp, stamp_of
from selbias_checks.tables.types.roles import Role, role_of_labels, role_of_numbers, role_of_text
from selbias_checks.tables.types.text import (
    Form,
    Hints,
    Notation,
    may_be_readable,
    notations_of,
    read_text,
    without_missing,
)

ColumnKind = Literal["number", "boolean", "text", "date", "other"]
"""How a column is read. `number` includes a column of nulls that has no type, and `text` is always `str`."""

T = TypeVar("T")

PROBE_ROWS = 5000
"""Enough to tell a key with 10,000 values from an identifier."""
FEWEST_PROBED = 200
"""Where a probe of rows shows fewer values of a column, the column is probed again without its nulls."""
SINGLE_ERROR = 2.0**-24
"""The largest relative error of a number that is stored in four bytes."""
TEXT = pd.StringDtype("pyarrow")

_SINGLE_DIGITS = 6
"""Four bytes hold any number of this many digits."""
_FEW_COLUMNS = 8
"""A caller who has asked for more types than this, one at a time, probably wants them all."""
_HAS_ZONE = r":.*[-+Z]"
_NEARLY_ALL = 0.99
"""Of the distinct values. Codes such as tickets and diagnoses have letters far more often than typos occur."""
_SHOWN_LENGTH = 40
"""Of a value that a message quotes."""
_ROW_NUMBERS = re.compile(r"__index_level_\d+__")


class Storage(Enum):
    """How the source holds a column."""

    NULL = auto()
    BOOLEAN = auto()
    INTEGER = auto()
    DECIMAL = auto()
    FLOAT = auto()
    SINGLE = auto()
    """A float of four bytes."""
    TEXT = auto()
    CATEGORY = auto()
    """Declared to hold labels, which may be numbers."""
    OBJECT = auto()
    """Single values that are known by their text, such as UUIDs and intervals."""
    DATETIME = auto()
    """A date, a period's start, or a time without a zone."""
    ZONED = auto()
    DURATION = auto()
    """Read as a number of seconds."""
    TIME_OF_DAY = auto()
    """Read as a number of hours since midnight."""
    BYTES = auto()
    NESTED = auto()


NUMBERS = (Storage.INTEGER, Storage.DECIMAL, Storage.FLOAT, Storage.SINGLE)
PROBED = (*NUMBERS, Storage.TEXT, Storage.CATEGORY, Storage.OBJECT)
"""For the others, the storage settles everything."""

_USUAL: dict[Storage, tuple[ColumnKind, Role]] = {
    **dict.fromkeys((*NUMBERS, Storage.NULL, Storage.DURATION, Storage.TIME_OF_DAY), ("number", Role.MEASUREMENT)),
    **dict.fromkeys((Storage.TEXT, Storage.CATEGORY, Storage.OBJECT), ("text", Role.LABEL)),
    **dict.fromkeys((Storage.DATETIME, Storage.ZONED), ("date", Role.TIME)),
    **dict.fromkeys((Storage.BYTES, Storage.NESTED), ("other", Role.NESTED)),
    Storage.BOOLEAN: ("boolean", Role.FLAG),
}
_STORAGES: dict[Any, Storage] = {
    bool | np.bool_: Storage.BOOLEAN,
    datetime.timedelta | np.timedelta64: Storage.DURATION,
    Integral: Storage.INTEGER,
    Decimal: Storage.DECIMAL,
    Real: Storage.FLOAT,
    str: Storage.TEXT,
    datetime.date | np.datetime64 | pd.Period: Storage.DATETIME,
    datetime.time: Storage.TIME_OF_DAY,
    bytes | bytearray | memoryview: Storage.BYTES,
    Iterable: Storage.NESTED,
    object: Storage.OBJECT,
}


@dataclass(frozen=True)
class ColumnType:
    storage: Storage
    kind: ColumnKind
    role: Role
    zoned: bool = False
    """Whether times have a zone, in their type or in their text. They are read in UTC."""
    notation: Notation | None = None
    """Of numbers or times in text."""
    continuous: bool = False
    """Whether the probe holds fractions, and more than two values."""
    decimals: int | None = None
    """The places to round to, where four bytes have turned 0.1 into 0.10000000149."""
    stamp: Stamp | None = None
    """How the numbers would be read as times. They are, once `ColumnTypes.read_as_times` has made the kind a date."""
    stray: str | None = None
    """A value that keeps a column of mostly numbers from being read as numbers."""
    rivals: tuple[Notation, ...] = ()
    """The notations that all read the whole column, which stays text since nothing says which is meant."""
    refusal: str | None = None
    """What to tell a user who would measure a column with a `stray`."""
    spoilt: bool = False
    """Whether a rare stray keeps it from being a measurement, with too many values to be examined as labels."""

    @classmethod
    def of(cls, storage: Storage) -> "ColumnType":
        """The type of a column whose values hold no surprise."""
        return cls(storage, *_USUAL[storage], zoned=storage is Storage.ZONED)

    @property
    def is_parsed(self) -> bool:
        """Whether it is stored as text, and read as numbers or dates."""
        return self.notation is not None


def storage_of(values: Sequence[Any]) -> Storage:
    """Of Python objects, none of them null. Text beside numbers is text, as it would be in a file."""
    classes = set(map(type, values))
    found = {next(storage for base, storage in _STORAGES.items() if issubclass(cls, base)) for cls in classes}
    if found == {Storage.DATETIME} and getattr(values[0], "tzinfo", None):
        return Storage.ZONED
    if len(found) <= 1:
        return next(iter(found), Storage.NULL)
    if found & {Storage.NESTED, Storage.BYTES}:
        return Storage.NESTED
    if found <= set(NUMBERS):
        return Storage.DECIMAL if Storage.DECIMAL in found else Storage.FLOAT
    return Storage.TEXT


def as_text(values: pd.Series) -> pd.Series:
    """Any single values as `str`, so that 1 and "1" are one label. Nulls stay."""
    if pd.api.types.infer_dtype(values) == "string":
        return values.astype(TEXT)
    return values.astype(object).map(label_text, na_action="ignore").astype(TEXT)


def decide(
    name: str, storage: Storage, probe: pd.Series, hints: Hints, find_stray: Callable[[ColumnType], str | None]
) -> ColumnType:
    """A column's type.

    Args:
        probe: Some of its values, none of them null.
        find_stray: Gives a value of the whole column that a type which `is_parsed` cannot read, or None. Empty text
            rules the type out without naming a value.
    """
    if storage in NUMBERS:
        return _of_numbers(name, storage, _as_numbers(name, probe))
    if storage is Storage.CATEGORY and pd.api.types.is_numeric_dtype(probe.dtype):
        return ColumnType(storage, "number", role_of_labels(probe), stamp=stamp_of(probe.to_numpy(np.float64)))
    if storage not in PROBED:
        return ColumnType.of(storage)
    text = as_text(probe)
    labels = ColumnType(storage, "text", role_of_text(text))
    if storage is Storage.OBJECT or name in hints.labels or not (hints.date_format or may_be_readable(text)):
        return labels
    column = _of_text(name, without_missing(text).dropna(), hints, find_stray, labels)
    # Dates come as a categorical when Arrow reads the folders of a partitioned table.
    return column if storage is Storage.TEXT or column.kind == "date" else labels


def _of_numbers(name: str, storage: Storage, probe: pd.Series) -> ColumnType:
    numbers = probe.to_numpy(np.float64)
    role, decimals = role_of_numbers(name, probe), _decimals(numbers, storage)
    continuous, stamp = _is_continuous(numbers), stamp_of(numbers)
    return ColumnType(storage, "number", role, continuous=continuous, decimals=decimals, stamp=stamp)


def _of_text(
    name: str, text: pd.Series, hints: Hints, find_stray: Callable[[ColumnType], str | None], labels: ColumnType
) -> ColumnType:
    while True:
        notations, stray = notations_of(text, hints, measured=name in hints.measures)
        if not notations:
            return _with_stray(name, labels, stray, text)
        trials = [_parsed(name, text, notation) for notation in notations]
        stray = next((value for value in map(find_stray, trials) if value is not None), None)
        are_numbers = notations[0].form is Form.NUMBER
        if stray is None and len(trials) == 1:
            return trials[0]
        if stray is None:
            unclear = text[text.str.contains("[.,]")].iloc[0] if are_numbers else None
            return _with_stray(name, replace(labels, rivals=tuple(notations)), unclear, text)
        if not (stray := stray.strip()) or (text == stray).any():  # The engine cannot read what the probe's reader can.
            return _with_stray(name, labels, stray if are_numbers else None, text)
        text = pd.concat([text, pd.Series([stray], dtype=TEXT)], ignore_index=True)


def _parsed(name: str, text: pd.Series, notation: Notation) -> ColumnType:
    if notation.is_date:
        zoned = bool(text.str.contains(_HAS_ZONE).any()) if notation.form is Form.ISO_DATE else False
        return ColumnType(Storage.TEXT, "date", Role.TIME, zoned or "%z" in "".join(notation.date_formats), notation)
    if notation.form is not Form.NUMBER:
        return ColumnType(Storage.TEXT, "number", Role.MEASUREMENT, notation=notation)
    column = _of_numbers(name, Storage.TEXT, pd.Series(read_text(text, notation)).dropna())
    return replace(column, decimals=None, notation=notation)


def _with_stray(name: str, labels: ColumnType, stray: str | None, text: pd.Series) -> ColumnType:
    if not stray:
        return labels
    stray = stray[:_SHOWN_LENGTH]
    fault = (
        "whose mark could separate decimals or thousands" if labels.rivals else "which cannot be read like the others"
    )
    refusal = (
        f"Column {name!r} is mostly numbers, but holds {stray!r}, {fault}. "
        "Correct it or make it null, convert the column, or leave it out."
    )
    # Near enough for a role, whichever the decimal mark is.
    numbers = text.str.extract(r"^\W*([0-9]+(?:[.,][0-9]+)?)")[0].str.replace(",", ".").astype(np.float64)
    are_rare = numbers[~text.duplicated()].notna().mean() > _NEARLY_ALL
    spoilt = labels.role is not Role.LABEL and are_rare and role_of_numbers(name, numbers.dropna()) is Role.MEASUREMENT
    return replace(labels, stray=stray, refusal=refusal, spoilt=bool(spoilt))


def _as_numbers(name: str, probe: pd.Series) -> pd.Series:
    if probe.dtype != object:
        return probe
    try:
        return probe[probe.astype(np.float64).notna()]
    except (OverflowError, ValueError) as error:
        raise unusable_number(name, error) from None


def _is_continuous(values: NDArray[np.float64]) -> bool:
    finite = values[np.isfinite(values)]
    return bool((finite % 1).any() and ((finite > finite.min()) & (finite < finite.max())).any())


def _decimals(values: NDArray[np.float64], storage: Storage) -> int | None:
    """The fewest places that give these numbers back, if four bytes have blurred them."""
    values = values[np.abs(values) < 10.0**_SINGLE_DIGITS]
    singles = values.astype(np.float32)
    # A driver may tidy the values that it hands over, while the engine goes on comparing the blurred ones.
    if storage is not Storage.SINGLE and (singles != values).any():
        return None
    for places in range(_SINGLE_DIGITS + 1):
        rounded = singles.astype(np.float64).round(places)
        if (rounded.astype(np.float32) == singles).all():
            is_blurred = (rounded != singles).any()
            return places if is_blurred and np.median(np.abs(rounded)) < 10.0 ** (_SINGLE_DIGITS - places) else None
    return None


def unusable_number(name: object, error: Exception) -> InputError:
    return InputError(f"Column {name!r} holds a value that is not a usable number: {error}")


def column_places(labels: Iterable[object]) -> dict[str, list[int]]:
    """Each column's name, and where the source has columns of that name.

    Spaces around a name are dropped unless they tell two apart. The row numbers that pandas stores are no column.

    >>> column_places([" age ", "__index_level_0__", "b", "b ", 1, "1"])
    {'age': [0], 'b': [2], 'b ': [3], '1': [4, 5]}
    """
    names = list(map(str, labels))
    uses = Counter(name.strip() for name in set(names))
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        if not _ROW_NUMBERS.fullmatch(name):
            places.setdefault(name.strip() if uses[name.strip()] == 1 else name, []).append(place)
    return places


class ColumnTypes(Mapping[str, ColumnType]):
    """Types that are decided when first asked for, so that a column that no check uses is never read.

    Args:
        places: From `column_places`.
        find: Puts the types of some columns into `known`.
        together: Whether each call of `find` is costly. All types are then found in one, for a caller who has listed
            the columns or has asked for many.
    """

    def __init__(self, places: Mapping[str, list[int]], find: Callable[[Sequence[str]], None], together: bool) -> None:
        self.known: dict[str, ColumnType] = {}
        self.names = list(places)
        self.hints = Hints()
        """For the types that are still to be decided."""
        self._places, self._find, self._together = places, find, together
        self._listed = False

    def place(self, name: str) -> int:
        """Where the source has this column."""
        place, *copies = self._places[name]
        if copies:
            raise InputError(f"The table has more than one column named {name!r}. Rename or drop the copies.")
        return place

    def settle(self, names: Iterable[str]) -> None:
        """Decide the types of these columns at one go."""
        if unknown := [name for name in dict.fromkeys(names) if name not in self.known]:
            self._find(unknown)

    def read_as_numbers(self, name: str, only_with_unit: bool = False) -> None:
        """From now on, read a column's text as numbers even if it looks like labels, as 0517 and "36 months" do."""
        if (self[name].storage, self[name].kind, self[name].stray) != (Storage.TEXT, "text", None):
            return
        before = self.hints
        self._decide_again(name, replace(before, measures=(*before.measures, name)))
        if only_with_unit and not ((notation := self[name].notation) and notation.number.unit):
            self._decide_again(name, before)

    def read_as_times(self, name: str) -> None:
        """From now on, read a column as times if its numbers are days such as 20250303, or count from 1970."""
        column = self[name]
        if column.stamp not in (None, Stamp.SERIAL):
            self.known[name] = replace(column, kind="date", role=Role.TIME, zoned=column.stamp is not Stamp.YYYYMMDD)

    def _decide_again(self, name: str, hints: Hints) -> None:
        self.hints = hints
        del self.known[name]
        self.settle([name])

    def __getitem__(self, name: str) -> ColumnType:
        if name not in self.known:
            self.place(name)
            if self._together and (self._listed or len(self.known) >= _FEW_COLUMNS):
                self._together = False
                with suppress(SourceError):  # The fault may lie in a column that nobody asks for.
                    self.settle(other for other in self.names if len(self._places[other]) == 1)
            self.settle([name])
        return self.known[name]

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        self._listed = True
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


@dataclass(frozen=True, eq=False)
class ByColumn(Mapping[str, T]):
    """One field of each column's type."""

    types: Mapping[str, ColumnType]
    field: Callable[[ColumnType], T]

    def __getitem__(self, name: str) -> T:
        return self.field(self.types[name])

    def __contains__(self, name: object) -> bool:
        return name in self.types

    def __iter__(self) -> Iterator[str]:
        return iter(self.types)

    def __len__(self) -> int:
        return len(self.types)
