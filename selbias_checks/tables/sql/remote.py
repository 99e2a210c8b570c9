"""What SQL and Spark tables share: reading the small answers that an engine sends back."""

import datetime
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.tables.base import typed
from selbias_checks.tables.groups import Key, plain_number
from selbias_checks.tables.types.columns import ColumnKind
from selbias_checks.tables.types.dates import read_dates
from selbias_checks.tables.types.time_units import EPOCH


def to_micros(time: datetime.date) -> int:
    return int(np.datetime64(time, "us").astype(np.int64))


def plain_key(values: Iterable[Any], kinds: Sequence[ColumnKind]) -> Key:
    return tuple(plain_value(value, kind) for value, kind in zip(values, kinds, strict=True))


def plain_value(value: Any, kind: ColumnKind) -> Any:
    if kind == "date" and value is not None:
        if isinstance(value, datetime.date):
            return read_dates(pd.Series([value], dtype=object))[0].item()
        return EPOCH + datetime.timedelta(microseconds=int(value))
    return plain_number(value) if isinstance(value, Decimal) else value


def sample_column(values: pd.Series, kind: ColumnKind) -> Any:
    """Fetched values, typed as `Table.sample_rows` promises. Dates may have come as microseconds."""
    if kind == "date" and not isinstance(next(iter(values.dropna()), None), datetime.date):
        return values.astype("Int64").to_numpy(np.int64, na_value=np.iinfo(np.int64).min).view("datetime64[us]")
    if kind == "number" and pd.api.types.infer_dtype(values) == "integer" and values.dtype == object:
        values = pd.Series(pd.array(values.tolist()))  # Beside a null, they would become floats.
    return typed(values if kind == "other" else values.infer_objects(), kind)


def split_sample(rows: pd.DataFrame, batch: NDArray[np.integer], sizes: Sequence[int]) -> list[pd.DataFrame]:
    """The first rows of each batch."""
    return [rows.iloc[np.flatnonzero(batch == i)[:size]].reset_index(drop=True) for i, size in enumerate(sizes)]
