"""Dates and times in one form, whatever type they came in."""

import datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

YEAR_FIRST = r"\s*\d{4}[-/]\d\d[-/]\d\d"
"""How text must start to be read as a date. In other spellings the day and the month can be mistaken."""

_NO_DATE = np.datetime64("NaT", "us")


def read_dates(values: pd.Series) -> NDArray[np.datetime64]:
    """Microseconds without a zone, in UTC if they had one; NaT for each value that is no date.

    >>> read_dates(pd.Series(["2024-03-01T12:00:00+02:00", "soon"])).astype(str).tolist()
    ['2024-03-01T10:00:00.000000', 'NaT']
    """
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        values = values.dt.tz_convert(None)
    if isinstance(values.dtype, np.dtype) and values.dtype.kind == "M":
        return values.to_numpy().astype("datetime64[us]", copy=False)
    codes, distinct = pd.factorize(values)
    if pd.api.types.infer_dtype(distinct) == "string":
        text = pd.Series(distinct, dtype="string[pyarrow]").str.strip()
        parsed = pd.to_datetime(text.where(text.str.match(YEAR_FIRST)), format="ISO8601", utc=True, errors="coerce")
        times = read_dates(parsed)
    else:
        times = np.array(list(map(_moment, distinct)), "datetime64[us]")
    return np.append(times, _NO_DATE)[codes]


def as_dates(values: pd.Series) -> NDArray[np.datetime64] | None:
    """As `read_dates`; None unless there are values, and each is a date."""
    present = values.notna().to_numpy()
    if not present.any() or np.isnat(read_dates(values.iloc[[int(present.argmax())]])[0]):
        return None
    dates = read_dates(values)
    return None if np.isnat(dates[present]).any() else dates


def _moment(value: Any) -> Any:
    """Through NumPy, since the years of `datetime.min` and `datetime.max` are beyond some releases of pandas."""
    if isinstance(value, str):
        return read_dates(pd.Series([value]))[0]
    if isinstance(value, pd.Period):
        return value.start_time.to_datetime64()
    if isinstance(value, datetime.datetime) and (offset := value.utcoffset()) is not None:
        return np.datetime64(value.replace(tzinfo=None), "us") - np.timedelta64(offset)
    return value if isinstance(value, datetime.date | np.datetime64) else _NO_DATE
