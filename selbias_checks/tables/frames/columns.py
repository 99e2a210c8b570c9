"""The columns of a pandas, Polars or Arrow frame: their types, and their values in NumPy's or pandas' types."""

import datetime
import functools
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from selbias_checks.errors import InputError, SourceError
from selbias_checks.tables.base import as_floats, wrong_kind
from selbias_checks.tables.groups import EXACT_FLOATS, plain_number
from selbias_checks.tables.types import numerals
from selbias_checks.tables.types.columns import (
    FEWEST_PROBED,
    NUMBERS,
    PROBE_ROWS,
    PROBED,
    SINGLE_ERROR,
    ByColumn,
    ColumnKind,
    ColumnType,
    ColumnTypes,
    Storage,
    as_text,
    column_places,
    decide,
    storage_of,
)
from selbias_checks.tables.types.dates import read_dates, read_stamps
from selbias_checks.tables.types.text import Notation, read_text, without_missing
from selbias_checks.tables.types.time_units import HOUR, MICROS_A_DAY

_BY_DTYPE_KIND = {
    **dict.fromkeys("iu", Storage.INTEGER),
    "b": Storage.BOOLEAN,
    "f": Storage.FLOAT,
    "M": Storage.DATETIME,
    "m": Storage.DURATION,
    "S": Storage.BYTES,
}
_UNNAMED = ("", "Unnamed: 0")
"""What Polars and pandas call the first column of a CSV file that was saved with its row numbers."""


class FrameColumns:
    """Columns are typed and converted when first asked for, and remembered. The caller's frame is never written to."""

    def __init__(self, frame: Any) -> None:
        self._frame: Any = frame if isinstance(frame, pd.DataFrame) else _wrap(frame)
        self._lazy = isinstance(self._frame, nw.LazyFrame)
        self._series: dict[str, pd.Series] = {}
        self._arrays: dict[tuple[str, str], NDArray[Any]] = {}
        self.groupings: dict[tuple[str, ...], Any] = {}
        """For the table's own use. It is emptied whenever rows may have changed places."""
        if isinstance(frame, pd.DataFrame):
            taken = set(map(str, frame.columns))
            self._levels = [
                i for i, name in enumerate(frame.index.names) if name is not None and str(name) not in taken
            ]
            self._labels: list[Any] = [*frame.columns, *(frame.index.names[i] for i in self._levels)]
        else:
            self._labels = list(self._schema)
        places = column_places(self._labels)
        if self._labels[:1] and self._labels[0] in _UNNAMED and self._starts_with_integers():
            del places[self._labels[0]]
        self.types = ColumnTypes(places, self._find_types, together=self._lazy)
        self.kinds: Mapping[str, ColumnKind] = ByColumn(self.types, lambda column: column.kind)

    def load(self, names: Iterable[str]) -> None:
        """Have these columns at hand, with their rows lined up."""
        needed = list(dict.fromkeys([*self._series, *names])) or self.types.names[:1]
        missing = [name for name in needed if name not in self._series]
        frame = self._frame
        if missing and self._lazy:
            # Each run of a lazy query may order its rows differently, so nothing is kept from an earlier one.
            frame, missing = self._collect(list(map(self.types.place, needed))), needed
            self._series, self._arrays, self.groupings = {}, {}, {}
        for name in missing:
            series, storage = _stored(pd.Series(self._read(frame, self.types.place(name)), name=name, copy=False))
            self._series[name] = self._typed(name, series, storage)

    def collected(self) -> Any:
        """The frame with its rows in one fixed order, for which a lazy one has to be collected."""
        if self._lazy:
            self._frame, self._lazy = self._collect(range(len(self._labels))), False
            self._series, self._arrays, self.groupings = {}, {}, {}
        return self._frame

    def take(self, rows: NDArray[np.integer]) -> "FrameColumns":
        """These rows, in columns of the same types."""
        is_pandas = isinstance(self._frame, pd.DataFrame)
        other = FrameColumns(self._frame.iloc[rows] if is_pandas else self.collected()[rows].to_native())
        other.types.hints = self.types.hints
        other.types.known |= self.types.known
        return other

    def arrow(self, name: str) -> pa.Array | pa.ChunkedArray:
        """A column as it is stored."""
        place = self.types.place(name)
        if isinstance(self._frame, pd.DataFrame):
            return pa.array(self._read(self._frame, place), from_pandas=True)
        return self.collected().get_column(self._labels[place]).to_arrow()

    def measured_if_lazy(self) -> list[str]:
        """The columns of a lazy frame that are stored as numbers or dates."""
        if not self._lazy:
            return []
        dtypes = {name: self._dtype(name) for name in self.types.names}
        return [name for name, dtype in dtypes.items() if dtype.is_numeric() or dtype.is_temporal()]

    @property
    def index(self) -> pd.Index:
        return next((series.index for series in self._series.values()), pd.RangeIndex(0))

    def series(self, name: str) -> pd.Series:
        series = self._series[name]
        if self.types[name].stamp and self.kinds[name] == "date":
            return pd.Series(self.dates(name), series.index, name=name)
        return series

    def zone(self, name: str) -> str | None:
        """The IANA name of a column's time zone, if it has one."""
        series = self._series[name]
        zone = getattr(series.dtype, "tz", None) or getattr(next(iter(series.dropna()[:1]), None), "tzinfo", None)
        return "UTC" if zone is datetime.UTC else getattr(zone, "key", None) or getattr(zone, "zone", None)

    def numbers(self, name: str) -> NDArray[np.float64]:
        """With NaN for nulls, and dates as days since 1970. It may be a view of the caller's data."""
        key = name, f"{self.kinds[name]} as number"
        if key not in self._arrays:
            if self.kinds[name] == "date":
                self._arrays[key] = (self.dates(name) - np.datetime64(0, "us")) / np.timedelta64(MICROS_A_DAY, "us")
            elif self.kinds[name] == "number":
                self._arrays[key] = as_floats(self._series[name])
            else:
                raise wrong_kind(name, self.kinds[name], "number")
        return self._arrays[key]

    def dates(self, name: str) -> NDArray[np.datetime64]:
        """With NaT for nulls, and for text that is no date."""
        if (name, "date") not in self._arrays:
            if self.kinds[name] not in ("date", "text") and self._series[name].notna().any():
                raise wrong_kind(name, self.kinds[name], "date")
            series, stamp = self._series[name], self.types[name].stamp
            self._arrays[name, "date"] = read_stamps(as_floats(series), stamp) if stamp else read_dates(series)
        return self._arrays[name, "date"]

    def values(self, name: str) -> Any:
        """A column as keys see it: whole numbers exact, others as floats, in which NaN and null are one."""
        series, kind = self._series[name], self.kinds[name]
        if kind == "number" and not pd.api.types.is_integer_dtype(series.dtype):
            numbers = self.numbers(name)
            if not pd.api.types.is_float_dtype(series.dtype) and (np.abs(numbers) > EXACT_FLOATS).any():
                return np.array([None if pd.isna(v) else plain_number(Decimal(str(v))) for v in series], dtype=object)
            return numbers
        if kind == "date":
            return self.dates(name)
        return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array

    def _find_types(self, names: Sequence[str]) -> None:
        if not isinstance(self._frame, pd.DataFrame):
            # To convert a column of vectors only to learn that it is nested would take long.
            nested = [name for name in names if self._dtype(name).is_nested()]
            self.types.known |= dict.fromkeys(nested, ColumnType.of(Storage.NESTED))
        if rest := [name for name in names if name not in self.types.known]:
            self._series = {name: series for name, series in self._series.items() if name not in rest}
            self.load(rest)

    def _typed(self, name: str, series: pd.Series, storage: Storage) -> pd.Series:
        """The column as its type reads it. The type is decided here, if it is not yet known."""
        parse = functools.cache(functools.partial(_parse, series))
        if (column := self.types.known.get(name)) is None:
            probe = _probe(series) if storage in PROBED else series[:0]
            column = decide(name, storage, probe, self.types.hints, lambda trial: parse(trial.notation)[1])
            self.types.known[name] = column
        if column.is_parsed:
            return parse(column.notation)[0]
        if column.decimals is not None:
            return _unblurred(series, column.decimals)
        return series

    def _read(self, frame: Any, place: int) -> pd.Series:
        if not isinstance(frame, pd.DataFrame):
            return _to_pandas(frame.get_column(self._labels[place]))
        if place < frame.shape[1]:
            return frame.iloc[:, place]
        return frame.index.get_level_values(self._labels[place]).to_series(index=frame.index)

    def _starts_with_integers(self) -> bool:
        if isinstance(self._frame, pd.DataFrame):
            return pd.api.types.is_integer_dtype(self._read(self._frame, 0))
        return self._schema[self._labels[0]].is_integer()

    def _dtype(self, name: str) -> nw.dtypes.DType:
        return self._schema[self._labels[self.types.place(name)]]

    def _collect(self, places: Sequence[int]) -> Any:
        try:
            return self._frame.select(nw.nth(*places)).collect()
        except Exception as error:
            raise _unreadable(error) from error

    @functools.cached_property
    def _schema(self) -> Mapping[str, nw.dtypes.DType]:
        try:
            return self._frame.collect_schema()
        except Exception as error:
            raise _unreadable(error) from error


def _wrap(frame: Any) -> Any:
    try:
        wrapped = nw.from_native(frame, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"The table has more than one column of the same name. {error}") from None
    if not isinstance(wrapped, nw.DataFrame | nw.LazyFrame):
        raise InputError(f"table must be a pandas, Polars, Arrow or Spark data frame; got {type(frame).__name__}.")
    return wrapped


def _unreadable(error: Exception) -> SourceError:
    """A lazy frame can fail in any way that its source or its own functions can."""
    return SourceError(f"The lazy frame could not be read: {error}")


def _to_pandas(column: "nw.Series[Any]") -> pd.Series:
    if column.dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        floats = column.cast(nw.Float64).to_pandas()
        return pd.Series(column.to_list(), dtype=object) if (floats.abs() > EXACT_FLOATS).any() else floats
    if column.dtype.is_integer() and column.null_count():
        return pd.Series(pd.arrays.ArrowExtensionArray(column.to_arrow()))
    return column.to_pandas()


def _stored(series: pd.Series) -> tuple[pd.Series, Storage]:
    """How a column is stored, and its values with durations and times of day as numbers, and labels as text."""
    if isinstance(series.dtype, pd.ArrowDtype) and pa.types.is_nested(series.dtype.pyarrow_dtype):
        return series, Storage.NESTED
    if isinstance(series.dtype, pd.ArrowDtype) and series.dtype.kind not in "iufbU":
        series = pa.array(series.array).to_pandas().set_axis(series.index).rename(series.name)
    if isinstance(series.dtype, pd.CategoricalDtype):
        return _stored_categories(series)
    if isinstance(series.dtype, pd.StringDtype) or series.dtype.kind == "U":
        return series, Storage.TEXT
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        return series, Storage.ZONED
    if isinstance(series.dtype, pd.PeriodDtype):
        return series.dt.to_timestamp(), Storage.DATETIME
    if series.dtype == object and pd.api.types.infer_dtype(series) == "string":
        return series, Storage.TEXT
    storage = _BY_DTYPE_KIND.get(series.dtype.kind) or storage_of(series.dropna().tolist())
    if storage is Storage.DURATION:
        series = pd.to_timedelta(series) / pd.Timedelta(seconds=1)
    elif storage is Storage.TIME_OF_DAY:
        series = series.map(_hours, na_action="ignore").astype(np.float64)
    elif storage in (Storage.TEXT, Storage.OBJECT):
        series = as_text(series)
    elif storage is Storage.NULL:
        series = pd.Series(np.nan, series.index, name=series.name)
    return series, storage


def _stored_categories(series: pd.Series) -> tuple[pd.Series, Storage]:
    codes = series.cat.codes.to_numpy()
    labels, storage = _stored(series.cat.categories.to_series())
    if storage in (Storage.TEXT, Storage.OBJECT):
        merged, names = pd.factorize(labels)
        values = pd.Categorical.from_codes(np.append(merged, -1)[codes], names)
    else:
        if storage in (Storage.INTEGER, Storage.BOOLEAN):
            labels = labels.convert_dtypes()  # Into a type that has nulls.
        elif storage in NUMBERS:
            labels = labels.astype(np.float64)
        values = labels.array.take(codes, allow_fill=True)
    return pd.Series(values, series.index, name=series.name), Storage.CATEGORY if storage in PROBED else storage


def _hours(time: datetime.time) -> float:
    return ((time.hour * 60 + time.minute) * 60 + (time.second + time.microsecond / 1e6)) / HOUR


def _probe(series: pd.Series) -> pd.Series:
    """Values from all over a column, less nulls."""
    probe = series.iloc[_probe_places(len(series))].dropna()
    if len(probe) < FEWEST_PROBED and len(series) > PROBE_ROWS:
        present = series.dropna()
        probe = present.iloc[_probe_places(len(present))]
    return probe


@functools.lru_cache(maxsize=1)
def _probe_places(rows: int) -> Any:
    """At random, since even steps could keep time with a pattern in the rows."""
    if rows <= PROBE_ROWS:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(rows, PROBE_ROWS, replace=False))


def _parse(series: pd.Series, notation: Notation) -> tuple[pd.Series, str | None]:
    """A column of text as numbers or dates, and its first stray."""
    codes, distinct = pd.factorize(series)
    # The last is for the code of null, which is -1.
    text = without_missing(as_text(pd.Series(distinct))).reindex(range(len(distinct) + 1))
    values = read_text(text, notation)
    unread = pd.isna(values) & text.notna().to_numpy()
    if notation.number.only_digits:
        unread |= text.str.fullmatch(f"(?:{numerals.CODE})").to_numpy(bool, na_value=False)
    if notation.number.suspect:
        unread |= np.asarray(pc.match_substring_regex(pa.array(text), notation.number.suspect).fill_null(False))
    return pd.Series(values[codes], series.index, name=series.name), text[unread].iloc[0] if unread.any() else None


def _unblurred(series: pd.Series, decimals: int) -> pd.Series:
    numbers = as_floats(series)
    with np.errstate(invalid="ignore", over="ignore"):
        rounded = numbers.round(decimals)
        is_blur = np.abs(rounded - numbers) <= SINGLE_ERROR * np.abs(numbers)
    return pd.Series(np.where(is_blur, rounded, numbers), series.index, name=series.name)
