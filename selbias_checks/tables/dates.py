"""Dates and times in one form, whatever type they came in."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

YEAR_FIRST = r"\s*\d{4}[-/]\d\d[-/]\d\d"
"""How text must start to be read as a date. In other spellings the day and the month can be mistaken."""


def as_dates(values: pd.Series) -> NDArray[np.datetime64] | None:
    """Microseconds without a zone, in UTC if they had one, and NaT for nulls; None unless every value is a date.

    >>> as_dates(pd.Series(["2024-03-01T12:00:00+02:00", None])).astype(str).tolist()
    ['2024-03-01T10:00:00.000000', 'NaT']
    """
    if isinstance(values.dtype, np.dtype) and values.dtype.kind == "M":
        return values.to_numpy().astype("datetime64[us]")
    if pd.api.types.is_numeric_dtype(values.dtype):
        return None
    codes, distinct = pd.factorize(values)
    if not isinstance(distinct, pd.DatetimeIndex):
        text = pd.Index(distinct, dtype=object).astype(str)
        if not len(text) or not text[:1].str.match(YEAR_FIRST).all() or not text.str.match(YEAR_FIRST).all():
            return None
        distinct = pd.to_datetime(text.str.strip(), format="ISO8601", utc=True, errors="coerce")
        if distinct.hasnans:
            return None
    times = (distinct.tz_convert(None) if distinct.tz else distinct).to_numpy().astype("datetime64[us]")
    return np.append(times, np.datetime64("NaT", "us"))[codes]
