"""The questions that the checks may ask of a table. Each has a small answer, however large the table is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.errors import InputError
from selbias_checks.options import suggestion
from selbias_checks.tables.dates import YEAR_FIRST, as_dates
from selbias_checks.tables.filters import AllOf, Filter, IsFinite, IsNull, Not, any_of
from selbias_checks.tables.groups import EXACT_FLOATS, Key, plain_number

MICROS_AN_HOUR = 3_600_000_000
MICROS_A_DAY = 24 * MICROS_AN_HOUR

_STEPS_NEEDED = 1000
"""A range that spans this many floats places a limit to three digits."""

ColumnKind = Literal["number", "boolean", "text", "date", "other"]
"""`number` covers integers, floats and decimals, and a column of nulls that has no type. `text` covers categoricals,
and dates that are written as text. `date` covers dates with or without a time of day."""

T = TypeVar("T")

_HOLDS: dict[ColumnKind, str] = {
    "number": "numbers",
    "boolean": "true/false flags",
    "text": "text",
    "date": "dates",
    "other": "values of another type",
}


@dataclass(frozen=True)
class SegmentRequest:
    columns: tuple[str, ...]
    """At least one, all numbers or dates. A date is read as days since 1970, with a fraction for its time."""
    group_by: tuple[str, ...]
    max_rows: int
    """For each segment."""
    seed: int
    complete: bool = True
    """Whether a usable row needs a finite value in every column. If not, one is enough, and the others are NaN."""

    @property
    def usable(self) -> Filter:
        finite = tuple(map(IsFinite, self.columns))
        return AllOf(finite) if self.complete else any_of(*finite)


@dataclass(frozen=True)
class Segment:
    """One group of a table, or all of it when there is no grouping."""

    key: Key
    rows_seen: int
    rows_usable: int
    """See `SegmentRequest.complete`."""
    values: NDArray[np.float64]
    """A uniform sample of the usable rows, in no promised order; all of them if `max_rows` allows."""

    @property
    def is_whole(self) -> bool:
        """Whether `values` holds every usable row."""
        return len(self.values) == self.rows_usable


class Table(ABC):
    """A read-only table. Methods take the names that `resolve` returns."""

    in_memory: bool = False
    """Whether all rows are at hand, so that asking for every one of them is cheap."""

    typed: bool = False
    """Whether a reader has already settled which text is numbers or dates, so that what is left stays text."""

    source: str | None = None
    """The file or database table, for the record. It never holds credentials."""

    @property
    @abstractmethod
    def kinds(self) -> Mapping[str, ColumnKind]:
        """Each column's name and kind, in the table's order."""

    @abstractmethod
    def segments(self, request: SegmentRequest) -> Iterator[Segment]:
        """Every group, in no promised order, even one with no usable row. Without grouping, one with the key `()`."""

    @abstractmethod
    def sample_rows(
        self, columns: Sequence[str], max_rows: int | None, seed: int, where: Filter | None = None
    ) -> pd.DataFrame:
        """A uniform sample of the rows that meet `where`, nulls included.

        Numbers are float64 unless they are integers with no null. Booleans are `bool`, or pandas' `boolean` if one is
        null. Dates are `datetime64[us]`, in UTC if they had a zone. A categorical stays one.

        If `max_rows` is None or leaves no row out, an in-memory table keeps its own order. It always keeps its index.
        """

    @abstractmethod
    def totals(
        self, filters: Sequence[Filter], group_by: Sequence[str] = (), weight: str | None = None
    ) -> dict[Key, list[float]]:
        """For every group of the whole table, how many rows meet each filter, or the sum of their finite `weight`.

        An empty table has no group. More than `MAX_GROUPS` of them is an error.
        """

    def count(self, filters: Sequence[Filter]) -> list[int]:
        """How many rows of the whole table meet each filter."""
        found = self.totals(filters) if filters else {}
        return list(map(int, found.get((), [0] * len(filters))))

    @abstractmethod
    def tally(self, columns: Sequence[str], where: Filter | None = None) -> dict[Key, int]:
        """Rows of the whole table for each combination of values. More than `MAX_GROUPS` of them is an error."""

    def parse_text(self, names: Iterable[str]) -> "Table":
        """This table, but with those of `names` that are numbers or year-first dates written as text read as such.

        Words such as "n/a" become null. Labels, categoricals and columns that are not text stay as they are.

        Raises:
            InputError: If a column is mostly numbers and some value cannot be read as one.
        """
        return self if self.typed else self._parse_text(names)

    @abstractmethod
    def _parse_text(self, names: Iterable[str]) -> "Table": ...

    def check_resolution(self, name: str, sampled: NDArray[np.float64]) -> None:
        """Refuse a column of whole numbers that are so large, for their spread, that floats merge most of them."""
        finite = sampled[np.isfinite(sampled)]
        size = np.abs(finite).max(initial=0)
        if not EXACT_FLOATS < size <= 2.0**64 or np.ptp(finite) > _STEPS_NEEDED * np.spacing(size):
            return
        exact = self.sample_rows([name], len(finite), 0, Not(IsNull(name)))[name]
        if exact.nunique() > exact.astype(np.float64).nunique():
            raise InputError(
                f"Column {name!r} holds whole numbers near {finite[0]:.3g} that differ by too little to be measured. "
                "Subtract a constant from it, or leave it out."
            )

    def map_segments(self, request: SegmentRequest, fit: Callable[[Segment], T]) -> list[T]:
        """Apply `fit` to each segment. A distributed table runs it where the rows are, so it must pickle."""
        return [fit(segment) for segment in self.segments(request)]

    def resolve(self, name: str) -> str:
        """The table's own spelling of a column: an exact match, or else the only one that differs by letter case."""
        if name in self.kinds:
            return name
        matches = [column for column in self.kinds if column.casefold() == name.casefold()]
        if len(matches) != 1:
            raise InputError(f"The table has no column {name!r}.{suggestion(name, matches or self.kinds)}")
        return matches[0]

    def resolve_number(self, name: str) -> str:
        """As `resolve`, for a column that must be numeric."""
        column = self.resolve(name)
        if (kind := self.kinds[column]) != "number":
            raise wrong_kind(column, kind, "number")
        return column


class LazyKinds(Mapping[str, ColumnKind]):
    """Column kinds that are found when first asked for, so that a column that no check uses is never read."""

    def __init__(self, names: Sequence[str], find: Callable[[str], ColumnKind]) -> None:
        self._kinds: dict[str, ColumnKind | None] = dict.fromkeys(names)
        self._find = find

    def __getitem__(self, name: str) -> ColumnKind:
        kind = self._kinds[name] = self._kinds[name] or self._find(name)
        return kind

    def __contains__(self, name: object) -> bool:
        return name in self._kinds

    def __iter__(self) -> Iterator[str]:
        return iter(self._kinds)

    def __len__(self) -> int:
        return len(self._kinds)


def check_unique(name: str, names: Sequence[str]) -> None:
    if names.count(name) > 1:
        raise InputError(f"The table has more than one column named {name!r}. Rename or drop the copies.")


def wrong_kind(name: str, kind: ColumnKind, wanted: ColumnKind) -> InputError:
    return InputError(f"Column {name!r} holds {_HOLDS[kind]}, not {_HOLDS[wanted]}. Convert it or leave it out.")


def typed(values: pd.Series, kind: ColumnKind) -> Any:
    """An array of the type that `Table.sample_rows` promises for this kind."""
    if kind == "number":
        whole = pd.api.types.is_integer_dtype(values.dtype) and not values.hasnans
        return values.to_numpy() if whole else as_floats(values)
    if kind == "boolean":
        return values.astype("boolean").array if values.hasnans else values.to_numpy(bool)
    return read_dates(values) if kind == "date" else values.array


def as_floats(values: pd.Series) -> NDArray[np.float64]:
    """Numbers of any type, with NaN for nulls. Floats are not copied."""
    try:
        return values.to_numpy() if values.dtype == np.float64 else values.to_numpy(np.float64, na_value=np.nan)
    except (OverflowError, TypeError, ValueError) as error:
        raise InputError(f"Column {values.name!r} holds a value that is not a usable number: {error}") from None


def read_dates(values: pd.Series) -> NDArray[np.datetime64]:
    """As `as_dates`, with NaT for each value that is no date."""
    if (dates := as_dates(values)) is not None:
        return dates
    text = values.astype("string").str.strip()
    times = pd.to_datetime(text.where(text.str.match(YEAR_FIRST)), format="ISO8601", utc=True, errors="coerce")
    return times.dt.tz_convert(None).to_numpy().astype("datetime64[us]")


def comparable(values: Iterable[Any], kind: ColumnKind) -> list[Any]:
    """`values` in the type of a column of this kind, less those that Python would find equal to nothing there.

    Databases refuse to compare across types, or convert by rules of their own.
    """
    if kind == "date":
        return [time for time in read_dates(pd.Series(list(values), dtype=object)).tolist() if time is not None]
    plain = [value.item() if isinstance(value, np.generic) else value for value in values if not pd.isna(value)]
    if kind == "boolean":
        return [bool(value) for value in plain if value in (0, 1)]
    if kind == "number":
        numbers = [plain_number(v) if isinstance(v, Decimal) else v for v in plain]
        # Beside one float, all would be compared as floats, which merges large integers.
        return [int(v) if abs(v) < 2**63 and v % 1 == 0 else v for v in numbers if isinstance(v, int | float)]
    return [value for value in plain if kind != "text" or isinstance(value, str | bytes)]
