"""The questions that the checks may ask of a table. Each has a small answer, however large the table is."""

import datetime
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.errors import InputError
from selbias_checks.options import suggestion
from selbias_checks.tables.batches import BatchCounts, Batching, Counted, Extent
from selbias_checks.tables.filters import AllOf, Filter, IsFinite, IsNull, Not, any_of
from selbias_checks.tables.groups import EXACT_FLOATS, MAX_GROUPS, Key, label_text, plain_number
from selbias_checks.tables.types.columns import ByColumn, ColumnKind, ColumnTypes, unusable_number
from selbias_checks.tables.types.dates import read_dates
from selbias_checks.tables.types.numerals import FLAGS, PLAIN
from selbias_checks.tables.types.roles import Role

_STEPS_NEEDED = 1000
"""A range that spans this many floats places a limit to three digits."""

T = TypeVar("T")

_HOLDS: dict[ColumnKind, str] = {
    "number": "numbers",
    "boolean": "true/false flags",
    "text": "text",
    "date": "dates",
    "other": "nested values",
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

    source: str | None = None
    """The file or database table, for the record. It never holds credentials."""

    @property
    def dialect(self) -> str | None:
        """SQLAlchemy's name for the engine that holds the rows, or "spark"; None for a frame."""
        return None

    @property
    def table_name(self) -> str | None:
        """The table as that engine's SQL names it; None for a query or a frame."""
        return None

    @property
    @abstractmethod
    def types(self) -> ColumnTypes:
        """Each column's name and type, in the table's order. Numbers and dates in text are read as such."""

    @property
    def kinds(self) -> Mapping[str, ColumnKind]:
        return ByColumn(self.types, lambda column: column.kind)

    @property
    def roles(self) -> Mapping[str, Role]:
        return ByColumn(self.types, lambda column: column.role)

    @abstractmethod
    def segments(self, request: SegmentRequest) -> Iterator[Segment]:
        """Every group, in no promised order, even one with no usable row. Without grouping, one with the key `()`."""

    @abstractmethod
    def sample_rows(
        self, columns: Sequence[str], max_rows: int | None, seed: int, where: Filter | None = None
    ) -> pd.DataFrame:
        """A uniform sample of the rows that meet `where`, nulls included.

        Numbers are float64, unless they are integers that have no null or are too long for floats. Booleans are `bool`,
        or pandas' `boolean` if one is null. Dates are `datetime64[us]`, in UTC if they had a zone. Text that was
        categorical stays so. Nested values are as the back end gives them.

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
    def tally(self, columns: Sequence[str], where: Filter | None = None, limit: int = MAX_GROUPS) -> dict[Key, int]:
        """Rows of the whole table for each combination of values. More than `limit` of them is an error."""

    @abstractmethod
    def within(self, column: str, start: datetime.datetime, end: datetime.datetime) -> "Table":
        """The rows whose time lies from the day of `start` to the day of `end`, both whole, and those that have none.

        This reads no row. Every statement of the new table compares the bare column with those days, and types that are
        still open are decided from its own rows. It may hold other rows too. An engine takes a day in its session's
        time zone, so leave a day or more to spare at each end. If `column` holds no times, its rows are not defined.
        """

    @abstractmethod
    def extent(self, column: str) -> Extent:
        """The span of a column of dates."""

    @abstractmethod
    def count_by_batch(
        self, batching: Batching | None, values: Sequence[Counted], max_values: int, filters: Sequence[Filter] = ()
    ) -> BatchCounts:
        """Each batch's rows, those with each value of the columns or pairs `values`, and those in each filter."""

    @abstractmethod
    def sample_by_batch(
        self, batching: Batching | None, columns: Sequence[str], sizes: Sequence[int], rows: Sequence[int], seed: int
    ) -> list[pd.DataFrame]:
        """A sample of each batch, of its size in `sizes`, typed as by `sample_rows`. `rows` is `BatchCounts.rows`.

        A sample is in the order of the draw, so its first rows are the sample of any smaller size. It does not depend
        on which other batches are asked for.
        """

    def refuse_strays(self, names: Iterable[str]) -> None:
        """Raise `InputError` if one of these columns is mostly numbers, and is text only for a value that is none."""
        self.types.settle(names := list(names))
        for name in names:
            if refusal := self.types[name].refusal:
                raise InputError(refusal)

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
        """The table's own spelling of a column: an exact match, or the only one but for letter case and spaces."""
        if name in self.types:
            return name
        names = self.types.names
        matches = [column for column in names if column == name.strip()]
        matches = matches or [column for column in names if column.casefold() == name.strip().casefold()]
        if len(matches) != 1:
            raise InputError(f"The table has no column {name!r}.{suggestion(name, matches or names)}")
        return matches[0]

    def resolve_number(self, name: str) -> str:
        """As `resolve`, for a column that must be numeric."""
        column = self.resolve(name)
        self.types.read_as_numbers(column)
        self.refuse_strays([column])
        if (kind := self.kinds[column]) != "number":
            raise wrong_kind(column, kind, "number")
        return column


def wrong_kind(name: str, kind: ColumnKind, wanted: ColumnKind) -> InputError:
    return InputError(f"Column {name!r} holds {_HOLDS[kind]}, not {_HOLDS[wanted]}. Convert it or leave it out.")


def typed(values: pd.Series, kind: ColumnKind) -> Any:
    """An array of the type that `Table.sample_rows` promises for this kind."""
    if kind == "number":
        if not pd.api.types.is_integer_dtype(values.dtype):
            return as_floats(values)
        if not values.hasnans:
            return values.to_numpy()
        floats = as_floats(values)
        return values.array if (np.abs(floats) > EXACT_FLOATS).any() else floats
    if kind == "boolean":
        return values.astype("boolean").array if values.hasnans else values.to_numpy(bool)
    return read_dates(values) if kind == "date" else values.array


def as_floats(values: pd.Series) -> NDArray[np.float64]:
    """Numbers of any type, with NaN for nulls. Floats are not copied."""
    try:
        return values.to_numpy() if values.dtype == np.float64 else values.to_numpy(np.float64, na_value=np.nan)
    except (OverflowError, TypeError, ValueError) as error:
        raise unusable_number(values.name, error) from None


def comparable(values: Iterable[Any], kind: ColumnKind) -> list[Any]:
    """`values` in the type of a column of this kind, less those that can equal nothing there.

    A number and its text are one value, since a column of codes may be either from one batch to the next. Databases
    refuse to compare across types, or convert by rules of their own.
    """
    if kind == "date":
        return [time for time in read_dates(pd.Series(list(values), dtype=object)).tolist() if time is not None]
    plain = [value.item() if isinstance(value, np.generic) else value for value in values if not pd.isna(value)]
    if kind == "boolean":
        return [bool(value) for value in (FLAGS.get(value, value) for value in plain) if value in (0, 1)]
    if kind == "number":
        numbers = [number for number in map(_as_number, plain) if isinstance(number, int | float)]
        # Beside one float, all would be compared as floats, which merges large integers.
        return [int(v) if abs(v) < 2**63 and v % 1 == 0 else v for v in numbers]
    return [text for value in plain for text in _as_texts(value)] if kind == "text" else plain


def _as_texts(value: Any) -> list[str]:
    text = label_text(value)
    if isinstance(value, bool):
        return [word for word, flag in FLAGS.items() if flag == value]
    return [text, f"{text}.0"] if not isinstance(value, str) and text.lstrip("-").isdecimal() else [text]


def _as_number(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(PLAIN, value) and not re.fullmatch(r"0\d+", value):
        value = Decimal(value)
    return plain_number(value) if isinstance(value, Decimal) else FLAGS.get(value, value)
