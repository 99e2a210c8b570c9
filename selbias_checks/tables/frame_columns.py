"""The columns of a pandas, Polars or Arrow frame: their kinds, and their values in NumPy's or pandas' types."""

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
from selbias_checks.tables.base import ColumnKind, LazyKinds, as_floats, check_unique, read_dates, wrong_kind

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
            self._series[name] = self._read(frame, name)
        return rerun

    @property
    def index(self) -> pd.Index:
        return next((series.index for series in self._series.values()), pd.RangeIndex(0))

    def series(self, name: str) -> pd.Series:
        return self._series[name]

    def numbers(self, name: str) -> NDArray[np.float64]:
        """With NaN for nulls. It may be a view of the caller's data."""
        if (name, "number") not in self._arrays:
            if self.kinds[name] != "number":
                raise wrong_kind(name, self.kinds[name], "number")
            self._arrays[name, "number"] = as_floats(self._series[name])
        return self._arrays[name, "number"]

    def dates(self, name: str) -> NDArray[np.datetime64]:
        """With NaT for nulls, and for text that is no date."""
        if (name, "date") not in self._arrays:
            if self.kinds[name] not in ("date", "text") and self._series[name].notna().any():
                raise wrong_kind(name, self.kinds[name], "date")
            self._arrays[name, "date"] = read_dates(self._series[name])
        return self._arrays[name, "date"]

    def values(self, name: str) -> Any:
        """A column as keys see it: integers exact, other numbers as floats, in which NaN and null are one."""
        series, kind = self._series[name], self.kinds[name]
        if kind == "number" and not pd.api.types.is_integer_dtype(series.dtype):
            return self.numbers(name)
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
        return column.cast(nw.Float64).to_pandas()
    if column.dtype.is_integer() and column.null_count():
        return pd.Series(pd.arrays.ArrowExtensionArray(column.to_arrow()))
    return column.to_pandas()


def _pandas_kind(series: pd.Series) -> ColumnKind:
    if isinstance(series.dtype, pd.ArrowDtype):
        return _narwhals_kind(nw.from_native(series, series_only=True).dtype)
    kind = _PANDAS_KINDS.get(pd.api.types.infer_dtype(series, skipna=True), "other")
    if kind != "number" and series.dtype == object and all(map(_is_number, series.dropna())):
        return "number"
    return kind


def _is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def _narwhals_kind(dtype: nw.dtypes.DType) -> ColumnKind:
    if dtype.is_numeric():
        return "number"
    if dtype == nw.Boolean:
        return "boolean"
    if dtype in (nw.Date, nw.Datetime):
        return "date"
    return "text" if dtype in (nw.String, nw.Categorical, nw.Enum, nw.Binary) else "other"
