"""Dates and times in one form, whatever type they came in."""

import datetime
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

YEAR_FIRST = r"\s*\d{4}[-/]\d\d[-/]\d\d"
"""How text must start to be read as a date. In other spellings the day and the month can be mistaken."""

LAST_MICROS = 253_402_300_800 * 10**6
"""The end of the year 9999, since 1970."""

_NO_DATE = np.datetime64("NaT", "us")


class Stamp(Enum):
    """A way to write a time as a number. The value is the range in which such numbers usually lie.

    Times since 1970 are those of 1985 to 2033, which stops short of `yyyymmddhh` and `yyyymmddhhmm` in this century.
    """

    SERIAL = (20_000, 60_000)
    """A spreadsheet's days. They are never read, since workbooks count them from either 1900 or 1904."""
    YYYYMMDD = (19000101, 21001231)
    SECONDS = (5 * 10**8, 2 * 10**9)
    MILLISECONDS = (5 * 10**11, 2 * 10**12)
    MICROSECONDS = (5 * 10**14, 2 * 10**15)
    NANOSECONDS = (5 * 10**17, 2 * 10**18)

    @property
    def micros(self) -> float:
        """The length of its unit, for a time since 1970."""
        return 10**6 * Stamp.SECONDS.value[0] / self.value[0]


def stamp_of(numbers: NDArray[np.float64]) -> Stamp | None:
    """How these numbers are to be read, should they be times. Zero and below stand for "unknown".

    >>> stamp_of(np.array([20250303.0, 0.0])).name, stamp_of(np.array([20251303.0]))
    ('YYYYMMDD', None)
    """
    if not len(numbers := numbers[(numbers > 0) & (numbers < np.inf)]):
        return None
    middle = np.median(numbers)
    stamp = next((each for each in Stamp if each.value[0] <= middle <= each.value[1]), None)
    return None if stamp is Stamp.YYYYMMDD and np.isnat(read_stamps(numbers, stamp)).any() else stamp


def read_stamps(numbers: NDArray[np.float64], stamp: Stamp) -> NDArray[np.datetime64]:
    """As `read_dates`, for numbers."""
    if stamp is not Stamp.YYYYMMDD:
        is_time = (numbers > 0) & (numbers < LAST_MICROS / stamp.micros)
        micros = np.round(np.where(is_time, numbers, 0) * stamp.micros).astype(np.int64)
        return np.where(is_time, micros.astype("datetime64[us]"), _NO_DATE)
    whole = np.where((numbers >= 10**7) & (numbers < 10**8), numbers, 0).astype(np.int64)
    year, month, day = whole // 10_000, whole // 100 % 100, whole % 100
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months + (day - 1).astype("timedelta64[D]")
    is_day = (whole == numbers) & (month >= 1) & (month <= 12) & (days.astype(months.dtype) == months)
    return np.where(is_day, days, _NO_DATE)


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
