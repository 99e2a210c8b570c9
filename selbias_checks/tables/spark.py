"""Spark data frames. Sampling, counting and the fits of segments run on the executors."""

import functools
import operator
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, Window, types
from pyspark.sql import functions as f

from selbias_checks.errors import InputError, SelbiasError, SourceError
from selbias_checks.tables.base import (
    MAX_GROUPS,
    ColumnKind,
    Key,
    RowFilter,
    Segment,
    SegmentRequest,
    T,
    Table,
    check_group_count,
    check_unique,
    comparable,
    frame_of_rows,
    nested_values,
)
from selbias_checks.tables.sampling import TICKETS, shortlist_size

Counts = Mapping[int, tuple[Key, int, int]]
"""For each segment: its key, rows seen and rows usable."""

_LARGEST = sys.float_info.max


class SparkTable(Table):
    def __init__(self, frame: DataFrame) -> None:
        if frame.isStreaming:
            raise InputError("A streaming data frame has no fixed rows. Check each batch inside foreachBatch.")
        with _reading():
            self._names = frame.columns
            self._types = {field.name: field.dataType for field in frame.schema}
            # Known by position, a column may have dots or backticks in its name, or a twin in another letter case.
            self._frame = frame.toDF(*(f"c{i}" for i in range(len(self._names))))

    @functools.cached_property
    def kinds(self) -> Mapping[str, ColumnKind]:
        return {name: _kind_of(data_type) for name, data_type in self._types.items()}

    def segments(self, request: SegmentRequest) -> Iterator[Segment]:
        with _reading():
            counts, samples = self._samples(request)
            rows = samples.collect()
        return iter([_segment(row, counts, request) for row in rows] + _unsampled(rows, counts, request))

    def map_segments(self, request: SegmentRequest, fit: Callable[[Segment], T]) -> list[T]:
        """A table with no grouping has one small sample, which is fitted on the driver."""
        if not request.group_by:
            return super().map_segments(request, fit)
        with _reading():
            counts, samples = self._samples(request)

            def fit_row(segment: int, values: list[list[float]]) -> bytes:
                try:
                    return pickle.dumps(fit(_segment((segment, values), counts, request)))
                except SelbiasError as error:
                    return pickle.dumps(error)

            # Left alone, Spark merges samples this small into one task, and the fits would run one after another.
            spread = samples.repartition(min(len(counts), 64) or 1)
            rows = spread.select("segment", f.udf(fit_row, "binary", useArrow=False)("segment", "values")).collect()
        fitted = [pickle.loads(row[1]) for row in sorted(rows)]
        for outcome in fitted:
            if isinstance(outcome, SelbiasError):
                raise outcome
        return fitted + [fit(segment) for segment in _unsampled(rows, counts, request)]

    def sample_rows(self, columns: Sequence[str], max_rows: int | None, seed: int) -> pd.DataFrame:
        with _reading():
            rows = self._frame.select(*self._keys(columns))
            if max_rows is not None:
                rows = _with_tickets(rows, seed).orderBy("ticket", *rows.columns).limit(max_rows).drop("ticket")
            return frame_of_rows(rows.collect(), columns, self)

    def count(self, filters: Sequence[RowFilter]) -> list[int]:
        if not filters:
            return []
        with _reading():
            return list(self._frame.agg(*(f.count_if(self._condition(where)) for where in filters)).collect()[0])

    def tally(self, columns: Sequence[str], where: RowFilter | None = None) -> dict[Key, int]:
        with _reading():
            rows = self._grouped(self._frame.where(self._condition(where or RowFilter())), columns, f.count("*"))
        return {tuple(row[:-1]): row[-1] for row in rows if row[-1]}

    def _samples(self, request: SegmentRequest) -> tuple[Counts, DataFrame]:
        """The counts, and a frame of (segment, sampled values), a row for each."""
        usable = self._condition(RowFilter(request.columns))
        # A hash names each segment, so that no key has to travel back from Python to Spark.
        segment = _hash(0, [self._value(name) for name in request.group_by])
        rows = self._grouped(self._frame, request.group_by, f.min(segment), f.count("*"), f.count_if(usable))
        counts = {row[-3] or 0: (tuple(row[:-3]), row[-2], row[-1]) for row in rows}
        bars = {name: shortlist_size(request.max_rows) * TICKETS / max(size, 1) for name, (*_, size) in counts.items()}
        bar = f.map_from_arrays(f.lit(list(bars) or [0]).cast("array<long>"), f.lit(list(bars.values()) or [0.0]))
        numbers = [self._number(name).alias(f"v{i}") for i, name in enumerate(request.columns)]
        drawn = _with_tickets(self._frame.where(usable).select(segment.alias("segment"), *numbers), request.seed)
        entry = f.struct("ticket", f.array(*drawn.columns[1:-1]).alias("row"))
        return counts, (
            drawn.where(f.col("ticket") <= f.try_element_at(bar, f.col("segment")))
            .groupBy("segment")
            .agg(f.slice(f.sort_array(f.collect_list(entry)), 1, request.max_rows)["row"].alias("values"))
        )

    def _grouped(self, frame: DataFrame, columns: Sequence[str], *aggregates: Column) -> list[Any]:
        rows = frame.groupBy(*self._keys(columns)).agg(*aggregates).limit(MAX_GROUPS + 1).collect()
        check_group_count(len(rows), columns)
        return rows

    def _condition(self, where: RowFilter) -> Column:
        parts = [self._number(name).between(-_LARGEST, _LARGEST) for name in where.finite]
        for name, value in where.equal.items():
            if value is None:
                parts.append(self._value(name).isNull())
            else:
                wanted = next(iter(comparable([value], self.kinds[name])), None)
                parts.append(f.lit(False) if wanted is None else self._value(name) == f.lit(wanted))
        if where.coefficients:
            first, *rest = (self._number(name) * float(c) for name, c in where.coefficients.items())
            parts.append(sum(rest, first) < -float(where.intercept))
        return functools.reduce(operator.and_, parts, f.lit(True))

    def _keys(self, names: Sequence[str]) -> list[Column]:
        return [self._value(name).alias(f"k{i}") for i, name in enumerate(names)]

    def _value(self, name: str) -> Column:
        """A column as it is, but with fractions as doubles, NaN as null and one zero."""
        if isinstance(self._types[name], types.ArrayType | types.MapType | types.StructType):
            raise nested_values(name)
        if isinstance(self._types[name], types.FractionalType | types.NullType):
            return f.when(~f.isnan(self._number(name)), self._number(name) + 0.0)
        return self._column(name)

    def _number(self, name: str) -> Column:
        return self._column(name).cast("double")

    def _column(self, name: str) -> Column:
        check_unique(name, self._names)
        return f.col(f"c{self._names.index(name)}")


def _with_tickets(rows: DataFrame, seed: int) -> DataFrame:
    """Add a uniform ticket that depends on neither partitioning nor order, and differs between copies of a row.

    Ranking all rows, as other tables do, would send them through one task. Numbering each row's copies does not.
    """
    copies = rows.withColumn("copy", f.row_number().over(Window.partitionBy(*rows.columns).orderBy(f.lit(0))))
    return copies.withColumn("ticket", f.pmod(_hash(seed, list(map(f.col, copies.columns))), TICKETS)).drop("copy")


def _hash(seed: int, columns: Sequence[Column]) -> Column:
    # xxhash64 skips nulls, so it would not tell (null, 1) from (1, null).
    return f.xxhash64(f.lit(seed), *columns, *(column.isNull() for column in columns))


def _segment(row: Sequence[Any], counts: Counts, request: SegmentRequest) -> Segment:
    return Segment(*counts[row[0]], np.array(row[1], np.float64).reshape(-1, len(request.columns)))


def _unsampled(rows: Sequence[Any], counts: Counts, request: SegmentRequest) -> list[Segment]:
    """The segments that have no usable row, and so are not among the sampled `rows`."""
    return [_segment((name, []), counts, request) for name in sorted(counts.keys() - {row[0] for row in rows})]


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JError, ConnectionError) as error:
        raise SourceError(f"Spark could not answer: {str(error).strip()[:1000]}") from error


def _kind_of(data_type: types.DataType) -> ColumnKind:
    if isinstance(data_type, types.NumericType | types.NullType):
        return "number"
    if isinstance(data_type, types.BooleanType):
        return "boolean"
    return "text" if isinstance(data_type, types.StringType | types.CharType | types.VarcharType) else "other"
