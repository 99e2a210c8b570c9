"""The columns of a pandas, Polars or Arrow frame: their kinds, and their values in NumPy's or pandas' types."""

import copy
import functools
from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.errors import InputError, SourceError
from selbias_checks.tables.base import (
    MICROS_A_DAY,
    ColumnKind,
    LazyKinds,
    as_floats,
    check_unique,
    read_dates,
    wrong_kind,
)
from selbias_checks.tables.dates import YEAR_FIRST, as_dates
from selbias_checks.tables.groups import EXACT_FLOATS, label_codes, label_text, plain_number
from selbias_checks.tables.numerals import MISSING_AMONG_NUMBERS, PROBE_ROWS

_PANDAS_KINDS: dict[str, ColumnKind] = {
    **dict.fromkeys(("floating", "integer", "mixed-integer-float", "integer-na", "decimal", "empty"), "number"),
    **dict.fromkeys(("string", "categorical", "mixed", "mixed-integer", "bytes"), "text"),
    **dict.fromkeys(("datetime64", "datetime", "date"), "date"),
    "boolean": "boolean",
}


class FrameColumns:
    """Columns are converted when first asked for, and remembered. The caller's frame is never written to."""

    def __init__(self, frame: Any) -> None:
        self._frame: Any = frame if isinstance(frame, pd.DataFrame) else _wrap(frame)
        self._names = [str(label) for label in (frame if isinstance(frame, pd.DataFrame) else self._schema)]
        self.kinds: Mapping[str, ColumnKind] = LazyKinds(self._names, self._find_kind)
        self.lazy = isinstance(self._frame, nw.LazyFrame)
        self._series: dict[str, pd.Series] = {}
        self._arrays: dict[tuple[str, ColumnKind], NDArray[Any]] = {}
        self._parsed: dict[str, ColumnKind] = {}
        self.mixed: set[str] = set()
        """The loaded columns that held text beside other values, all of which are read as text."""

    def parse_text(self, names: Iterable[str]) -> "FrameColumns":
        """See `Table.parse_text`."""
        texts = [name for name in names if self.kinds[name] == "text"]
        if texts:
            self.load(texts)
        found = {name: values for name in texts if (values := _parse(name, self._series[name])) is not None}
        other = copy.copy(self)
        other._series, other.mixed = self._series | found, self.mixed - found.keys()
        other._arrays = {key: values for key, values in self._arrays.items() if key[0] not in found}
        other._parsed = self._parsed | {name: _pandas_kind(values) for name, values in found.items()}
        other.kinds = LazyKinds(self._names, lambda name: other._parsed.get(name) or self.kinds[name])
        return other

    def load(self, names: Iterable[str]) -> bool:
        """Have these columns at hand, with their rows lined up. True if the rows may have changed places."""
        needed = list(dict.fromkeys([*self._series, *names])) or self._names[:1]
        missing = [name for name in needed if name not in self._series]
        frame = self._frame
        if rerun := bool(missing) and self.lazy:
            # Each run of a lazy query may order its rows differently, so nothing is kept from an earlier one.
            self._series, self._arrays, missing = {}, {}, needed
            frame = self._collect(needed)
        for name in missing:
            check_unique(name, self._names)
            series = self._read(frame, name)
            if name in self._parsed:
                series = series if (parsed := _parse(name, series)) is None else parsed
            elif series.dtype == object and (text := _mixed_as_text(name, series)) is not None:
                series = text
                self.mixed.add(name)
            self._series[name] = series
        return rerun

    @property
    def index(self) -> pd.Index:
        return next((series.index for series in self._series.values()), pd.RangeIndex(0))

    def series(self, name: str) -> pd.Series:
        return self._series[name]

    def numbers(self, name: str) -> NDArray[np.float64]:
        """With NaN for nulls, and dates as days since 1970. It may be a view of the caller's data."""
        if (name, "number") not in self._arrays:
            if self.kinds[name] == "date":
                micros = self.dates(name) - np.datetime64(0, "us")
                self._arrays[name, "number"] = micros / np.timedelta64(MICROS_A_DAY, "us")
            elif self.kinds[name] == "number":
                self._arrays[name, "number"] = as_floats(self._series[name])
            else:
                raise wrong_kind(name, self.kinds[name], "number")
        return self._arrays[name, "number"]

    def dates(self, name: str) -> NDArray[np.datetime64]:
        """With NaT for nulls, and for text that is no date."""
        if (name, "date") not in self._arrays:
            if self.kinds[name] not in ("date", "text") and self._series[name].notna().any():
                raise wrong_kind(name, self.kinds[name], "date")
            self._arrays[name, "date"] = read_dates(self._series[name])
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

    def _find_kind(self, name: str) -> ColumnKind:
        if isinstance(self._frame, pd.DataFrame):
            return _pandas_kind(self._read(self._frame, name))
        if self._schema[name] == nw.Unknown and not self.lazy and self._frame.get_column(name).is_null().all():
            return "number"
        return _narwhals_kind(self._schema[name])

    def _read(self, frame: Any, name: str) -> pd.Series:
        if isinstance(frame, pd.DataFrame):
            return frame.iloc[:, self._names.index(name)]
        return _to_pandas(frame.get_column(name))

    def _collect(self, names: Iterable[str]) -> Any:
        try:
            return self._frame.select(nw.nth(*map(self._names.index, names))).collect()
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


def _parse(name: str, text: pd.Series) -> pd.Series | None:
    from selbias_checks.tables.text_columns import numbers_in_text  # It loads DuckDB.

    if isinstance(text.dtype, pd.CategoricalDtype) or pd.api.types.infer_dtype(text) != "string":
        return None
    if (numbers := numbers_in_text(name, text)) is not None:
        return numbers
    if not text.dropna().iloc[:PROBE_ROWS].str.match(YEAR_FIRST).any():
        return None
    dates = as_dates(text.mask(text.str.strip().str.lower().isin(MISSING_AMONG_NUMBERS)))
    return None if dates is None else pd.Series(dates, text.index, name=name)


def _mixed_as_text(name: str, series: pd.Series) -> pd.Series | None:
    """So that 1 and "1" are one label, as they would be in a file. None unless there is text beside other scalars."""
    if pd.api.types.infer_dtype(series) not in ("mixed", "mixed-integer"):
        return None
    present = series.dropna()
    if not any(isinstance(value, str) for value in present) or not all(map(pd.api.types.is_hashable, present)):
        return None
    codes, labels = label_codes(name, series)
    text = pd.array([None, *map(label_text, labels[1:])], dtype="string[pyarrow]")
    return pd.Series(text[codes], series.index, name=name)


def _pandas_kind(series: pd.Series) -> ColumnKind:
    if isinstance(series.dtype, pd.ArrowDtype):
        return _narwhals_kind(nw.from_native(series, series_only=True).dtype)
    kind = _PANDAS_KINDS.get(pd.api.types.infer_dtype(series, skipna=True), "other")
    if kind != "number" and series.dtype == object and all(map(_is_number_or_null, series)):
        return "number"
    return kind


def _is_number_or_null(value: Any) -> bool:
    return (isinstance(value, Real | Decimal) and not isinstance(value, bool)) or pd.isna(value) is True


def _narwhals_kind(dtype: nw.dtypes.DType) -> ColumnKind:
    if dtype.is_numeric():
        return "number"
    if dtype == nw.Boolean:
        return "boolean"
    if dtype in (nw.Date, nw.Datetime):
        return "date"
    return "text" if dtype in (nw.String, nw.Categorical, nw.Enum, nw.Binary) else "other"
