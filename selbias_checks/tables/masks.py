"""Filters on a frame in memory, as NumPy masks."""

import datetime
import functools
import operator
from typing import Any, assert_never

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.tables.base import comparable
from selbias_checks.tables.filters import (
    RELATIONS,
    AllOf,
    Compare,
    Filter,
    Hour,
    IsFinite,
    IsNull,
    Moment,
    Not,
    OneOf,
    Quantity,
    Quotient,
    Sum,
)
from selbias_checks.tables.frame_columns import FrameColumns
from selbias_checks.tables.groups import label_text, nested_values

Rows = slice | NDArray[np.integer]
"""All rows, or some positions."""


def mask_of(where: Filter, columns: FrameColumns, rows: Rows) -> NDArray[np.bool_]:
    """Whether each of `rows` meets `where`, whose columns must be loaded."""
    match where:
        case AllOf(parts):
            every = np.ones(len(columns.index if isinstance(rows, slice) else rows), dtype=bool)
            return functools.reduce(operator.iand, (mask_of(part, columns, rows) for part in parts), every)
        case Not(part):
            return ~mask_of(part, columns, rows)
        case IsNull(name):
            return np.asarray(pd.isna(columns.values(name)[rows]), dtype=bool)
        case IsFinite(name):
            return np.isfinite(columns.numbers(name)[rows])
        case OneOf(name, values):
            return _one_of(name, values, columns, rows)
        case Compare(quantity, relation, limit):
            bar = np.datetime64(limit, "us") if isinstance(limit, datetime.date) else limit
            with np.errstate(all="ignore"):
                return RELATIONS[relation](_values_of(quantity, columns, rows), bar)
    assert_never(where)


def _one_of(name: str, wanted: tuple[Any, ...], columns: FrameColumns, rows: Rows) -> NDArray[np.bool_]:
    values, kind = columns.values(name)[rows], columns.kinds[name]
    # The labels of a categorical, or of a column of objects, may be of any type.
    any_type = (kind == "text" and not pd.api.types.is_string_dtype(values.dtype)) or values.dtype == object
    matching = comparable(wanted, "other" if any_type and kind != "number" else kind)
    if name in columns.mixed:
        matching = list(map(label_text, comparable(wanted, "other")))
    if kind == "number" and pd.api.types.is_integer_dtype(values.dtype):
        matching = [int(value) for value in matching if value % 1 == 0]
    try:
        return pd.Series(values, dtype=values.dtype, copy=False).isin(matching).to_numpy(dtype=bool, na_value=False)
    except (TypeError, NotImplementedError):
        raise nested_values(name) from None


def _values_of(quantity: Quantity, columns: FrameColumns, rows: Rows) -> NDArray[Any]:
    match quantity:
        case Sum(coefficients):
            return functools.reduce(
                operator.iadd, (c * columns.numbers(name)[rows] for name, c in coefficients.items())
            )
        case Quotient(numerator, denominator):
            divisor = columns.numbers(denominator)[rows]
            return np.where(divisor == 0, np.nan, columns.numbers(numerator)[rows] / divisor)
        case Moment(name):
            return columns.dates(name)[rows]
        case Hour(name):
            times = columns.dates(name)[rows]
            return np.where(np.isnat(times), np.nan, times.astype("datetime64[h]").view(np.int64) % 24)
    assert_never(quantity)
