"""Spark data frames. Sampling, counting and the fits of segments run on the executors."""

import copy
import math
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as f

from selbias_checks.errors import InputError, SelbiasError, SourceError
from selbias_checks.tables.base import ColumnKind, LazyKinds, Segment, SegmentRequest, T, Table
from selbias_checks.tables.filters import AllOf, Filter
from selbias_checks.tables.groups import MAX_GROUPS, Key, check_group_count
from selbias_checks.tables.remote import (
    plain_key,
    sample_column,
    totals_in_batches,
)
from selbias_checks.tables.sampling import TICKETS, shortlist_size
from selbias_checks.tables.spark_columns import spark_columns, to_column, to_sql
from selbias_checks.tables.sql.conditions import condition
from selbias_checks.tables.sql.dialects import Expression

Counts = Mapping[int, tuple[Key, int, int]]
"""For each segment: its key, rows seen and rows usable."""

_COUNTS_PER_JOB = 500


class SparkTable(Table):
    def __init__(self, frame: DataFrame) -> None:
        if frame.isStreaming:
            raise InputError("A streaming data frame has no fixed rows. Check each batch inside foreachBatch.")
        with _reading():
            self._columns = spark_columns(frame.schema)
            # Known by position, a column may have dots or backticks in its name, or a twin in another letter case.
            self._frame = frame.toDF(*(f"c{i}" for i in range(len(frame.columns))))

    @property
    def kinds(self) -> Mapping[str, ColumnKind]:
        return LazyKinds(self._columns.names, self._columns.kind)

    def segments(self, request: SegmentRequest) -> Iterator[Segment]:
        with _reading():
            counts, samples = self._samples(request)
            fetched = samples.toArrow()
        # Arrow keeps a wide sample as one block of doubles, where rows would make an object of each.
        rows = [
            (name.as_py(), values.values.flatten().to_numpy(zero_copy_only=False).copy())
            for name, values in zip(*fetched.columns, strict=True)
        ]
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

    def sample_rows(
        self, columns: Sequence[str], max_rows: int | None, seed: int, where: Filter | None = None
    ) -> pd.DataFrame:
        with _reading():
            # One struct holds a row, since Spark's time to plan grows with the square of the number of named columns.
            rows = self._rows(where or AllOf()).selectExpr(f"struct({', '.join(self._keys(columns))}) AS row")
            if max_rows is not None:
                fields = [f"row.k{i}" for i in range(len(columns))]
                rows = _with_tickets(rows, fields, seed).orderBy("ticket", "hash").limit(max_rows).select("row")
            fetched = rows.toArrow().flatten().to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        kinds = self.kinds
        return pd.DataFrame({name: sample_column(fetched.iloc[:, i], kinds[name]) for i, name in enumerate(columns)})

    def totals(
        self, filters: Sequence[Filter], group_by: Sequence[str] = (), weight: str | None = None
    ) -> dict[Key, list[float]]:
        return self._totals(filters, group_by, weight, AllOf())

    def tally(self, columns: Sequence[str], where: Filter | None = None) -> dict[Key, int]:
        return {key: int(count) for key, (count,) in self._totals([AllOf()], columns, None, where or AllOf()).items()}

    def _parse_text(self, names: Iterable[str]) -> "SparkTable":
        def fetch(value: Expression, where: Expression, limit: int) -> list[Any]:
            return [row[0] for row in self._frame.where(to_sql(where)).select(to_column(value)).take(limit)]

        table = copy.copy(self)
        with _reading():
            table._columns = self._columns.parse_text(names, fetch)
        return table

    def _totals(
        self, filters: Sequence[Filter], group_by: Sequence[str], weight: str | None, where: Filter
    ) -> dict[Key, list[float]]:
        columns = self._columns

        def total(part: Filter) -> Column:
            met = condition(columns, part)
            return to_column(
                sa.func.count_if(met) if weight is None else sa.func.sum(sa.case((met, columns.finite(weight))))
            )

        def fetch(batch: Sequence[Filter]) -> Sequence[Any]:
            return self._grouped(self._rows(where), group_by, f.count("*"), *map(total, batch))

        with _reading():
            return totals_in_batches(group_by, [self.kinds[name] for name in group_by], filters, _COUNTS_PER_JOB, fetch)

    def _samples(self, request: SegmentRequest) -> tuple[Counts, DataFrame]:
        """The counts, and a frame of (segment, sampled values), a row for each."""
        columns, kinds = self._columns, [self.kinds[name] for name in request.group_by]
        # A hash names each segment, so that no key has to travel back from Python to Spark.
        segment = _hash(0, [to_sql(columns.value(name)) for name in request.group_by])
        # One array holds a row, with NaN for what is missing. NaN ranks above all numbers.
        nan = sa.literal(math.nan)
        values = f"array({', '.join(to_sql(columns.finite(name, nan)) for name in request.columns)})"
        # The row if it is usable, or nothing. As a WHERE clause, hundreds of columns would take minutes to plan.
        usable = f"filter(array({values}), r -> NOT isnan({'array_max' if request.complete else 'array_min'}(r)))"
        aggregates = f.expr(f"min({segment})"), f.count("*"), f.expr(f"count_if(size({usable}) = 1)")
        rows = self._grouped(self._frame, request.group_by, *aggregates)
        counts = {row[-3] or 0: (plain_key(row[:-3], kinds), row[-2], row[-1]) for row in rows}
        bars = {name: shortlist_size(request.max_rows) * TICKETS / max(size, 1) for name, (*_, size) in counts.items()}
        bar = f.map_from_arrays(f.lit(list(bars) or [0]).cast("array<long>"), f.lit(list(bars.values()) or [0.0]))
        kept = self._frame.selectExpr(f"{segment} AS segment", f"explode({usable}) AS row")
        drawn, entry = _with_tickets(kept, ["segment", "row"], request.seed), f.struct("ticket", "row")
        return counts, (
            drawn.where(f.col("ticket") <= f.try_element_at(bar, f.col("segment")))
            .groupBy("segment")
            .agg(f.slice(f.sort_array(f.collect_list(entry)), 1, request.max_rows)["row"].alias("values"))
        )

    def _grouped(self, frame: DataFrame, columns: Sequence[str], *aggregates: Column) -> list[Any]:
        rows = frame.groupBy(*map(f.expr, self._keys(columns))).agg(*aggregates).limit(MAX_GROUPS + 1).collect()
        check_group_count(len(rows), columns)
        return rows

    def _rows(self, where: Filter) -> DataFrame:
        return self._frame.where(to_sql(condition(self._columns, where)))

    def _keys(self, names: Sequence[str]) -> list[str]:
        return [f"{to_sql(self._columns.value(name))} AS k{i}" for i, name in enumerate(names)]


def _with_tickets(rows: DataFrame, fields: Sequence[str], seed: int) -> DataFrame:
    """Add a hash, and a uniform ticket that ignores partitions and order but differs between copies of a row.

    Ranking all rows, as other tables do, would send them through one task. Numbering each row's copies does not.
    """
    # A hash stands for the row. Sorting and comparing by hundreds of columns takes minutes to plan.
    hashed = rows.selectExpr("*", f"{_hash(seed, fields)} AS hash")
    copy_number = "row_number() OVER (PARTITION BY hash ORDER BY 0)"
    return hashed.selectExpr("*", f"pmod(xxhash64(hash, {copy_number}), {TICKETS}) AS ticket")


def _hash(seed: int, columns: Sequence[str]) -> str:
    # xxhash64 skips nulls, so it would not tell (null, 1) from (1, null).
    return f"xxhash64({', '.join([repr(str(seed)), *columns, *(f'isnull({column})' for column in columns)])})"


def _segment(row: Sequence[Any], counts: Counts, request: SegmentRequest) -> Segment:
    return Segment(*counts[row[0]], np.array(row[1], np.float64).reshape(-1, len(request.columns)))


def _unsampled(rows: Sequence[Any], counts: Counts, request: SegmentRequest) -> list[Segment]:
    """The segments that have no usable row, and so are not among the sampled `rows`."""
    return [_segment((name, []), counts, request) for name in sorted(counts.keys() - {row[0] for row in rows})]


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Classic Spark has imported py4j by now, and a client for Spark Connect may not have it at all.
        from_java = getattr(sys.modules.get("py4j.protocol"), "Py4JError", PySparkException)
        if not isinstance(error, PySparkException | from_java | ConnectionError):
            raise
        raise SourceError(f"Spark could not answer: {str(error).strip()[:1000]}") from error
