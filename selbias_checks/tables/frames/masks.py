"""Filters on a frame in memory, as NumPy masks."""

import datetime
import functools
import operator
from typing import Any, assert_never

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from selbias_checks.tables import filters as f
from selbias_checks.tables.base import comparable
from selbias_checks.tables.derived import as_numbers, as_texts, derive, field_labels, has_words, with_singles
from selbias_checks.tables.frames.columns import FrameColumns
from selbias_checks.tables.groups import nested_values
from selbias_checks.tables.types.dates import read_dates

Rows = slice | NDArray[np.integer]
"""All rows, or some positions."""
Mask = NDArray[np.bool_]


def mask_of(where: f.Filter, columns: FrameColumns, rows: Rows) -> Mask:
    """Whether each of `rows` meets `where`, whose columns must be loaded."""
    return _Masks(columns, rows).of(where)


class _Masks:
    def __init__(self, columns: FrameColumns, rows: Rows) -> None:
        self._columns, self._rows = columns, rows
        self._size = len(columns.index if isinstance(rows, slice) else rows)
        self._derived: dict[f.Value, Any] = {}

    def of(self, where: f.Filter) -> Mask:
        match where:
            case f.AllOf(parts):
                return functools.reduce(operator.iand, map(self.of, parts), np.ones(self._size, dtype=bool))
            case f.AnyOf(parts):
                return functools.reduce(operator.ior, map(self.of, parts), np.zeros(self._size, dtype=bool))
            case f.Not(part):
                return ~self.of(part)
            case f.IsNull(str(name)):
                return np.asarray(pd.isna(self._columns.values(name)[self._rows]), dtype=bool)
            case f.IsNull(value):
                return _true(self._arrow(value).is_null(nan_is_null=True))
            case f.IsFinite(value):
                return np.isfinite(self._numbers(value))
            case f.OneOf(value, labels):
                return self._one_of(value, labels)
            case f.NoneOf(value, labels):
                return ~(self._one_of(value, labels) | self.of(f.IsNull(value)))
            case f.HasWords(value, words, negated):
                return _true(pc.equal(has_words(self._texts(value), words), not negated))
            case f.StartsWith(value, prefixes, negated):
                texts = self._texts(value)
                found = functools.reduce(pc.or_, (pc.starts_with(texts, prefix) for prefix in prefixes))
                return _true(pc.equal(found, not negated))
            case f.Compare():
                with np.errstate(all="ignore"):
                    return self._compared(where)
        assert_never(where)

    def _compared(self, where: f.Compare) -> Mask:
        relation, limit = f.RELATIONS[where.relation], where.limit
        if isinstance(limit, datetime.date):
            return relation(self._quantity(where.quantity), np.datetime64(limit, "us"))
        numbers = self._quantity(where.quantity)
        met = relation(numbers, float(limit))
        if name := where.exact_column:
            # Floats settle every row but those that they merge with the limit.
            tied = np.flatnonzero(numbers == float(limit))
            met[tied] = [relation(int(value), limit) for value in self._columns.values(name)[self._rows][tied]]
        return met

    def _one_of(self, value: f.Value, labels: tuple[Any, ...]) -> Mask:
        if isinstance(value, str):
            return _one_of(value, labels, self._columns, self._rows)
        if isinstance(value, f.Count):
            return np.isin(self._numbers(value), comparable(labels, "number"))
        texts, numbers = field_labels(labels)
        found = _true(pc.is_in(self._texts(value), pa.array(texts, pa.string())))
        return found | np.isin(self._numbers(value), numbers) if numbers else found

    def _quantity(self, quantity: f.Quantity) -> NDArray[Any]:
        match quantity:
            case f.Sum(coefficients):
                return functools.reduce(operator.iadd, (c * self._numbers(v) for v, c in coefficients.items()))
            case f.Quotient(numerator, denominator):
                divisor = self._numbers(denominator)
                return np.where(divisor == 0, np.nan, self._numbers(numerator) / divisor)
            case f.Moment(value):
                return self._dates(value)
            case f.Hour(value):
                times = self._dates(value)
                return np.where(np.isnat(times), np.nan, times.astype("datetime64[h]").view(np.int64) % 24)
        assert_never(quantity)

    def _numbers(self, value: f.Value) -> NDArray[np.float64]:
        if isinstance(value, str):
            return self._columns.numbers(value)[self._rows]
        return as_numbers(value, self._arrow(value))

    def _dates(self, value: f.Value) -> NDArray[np.datetime64]:
        if isinstance(value, str):
            return self._columns.dates(value)[self._rows]
        return read_dates(self._texts(value).to_pandas())

    def _texts(self, value: f.Value) -> Any:
        return as_texts(value, self._arrow(value))

    def _arrow(self, value: f.Value) -> Any:
        if value not in self._derived:
            self._derived[value] = derive(value, self._columns.series(f.column_of(value)).iloc[self._rows])
        return self._derived[value]


def _true(flags: Any) -> Mask:
    return np.array(flags.fill_null(False), dtype=bool)


def _one_of(name: str, wanted: tuple[Any, ...], columns: FrameColumns, rows: Rows) -> NDArray[np.bool_]:
    values, kind = columns.values(name)[rows], columns.kinds[name]
    matching = comparable(with_singles(wanted) if kind == "number" else wanted, kind)
    if kind == "number" and pd.api.types.is_integer_dtype(values.dtype):
        matching = [int(value) for value in matching if value % 1 == 0]
    try:
        return pd.Series(values, dtype=values.dtype, copy=False).isin(matching).to_numpy(dtype=bool, na_value=False)
    except (TypeError, NotImplementedError):
        raise nested_values(name) from None
