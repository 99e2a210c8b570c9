"""Spark data frames. Sampling, counting and the fits of segments run on the executors."""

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
from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as f

from selbias_checks.errors import InputError, SelbiasError, SourceError
from selbias_checks.tables.base import Segment, SegmentRequest, T
from selbias_checks.tables.batches import Batching
from selbias_checks.tables.filters import AllOf, Filter
from selbias_checks.tables.groups import MAX_GROUPS, Key, check_group_count
from selbias_checks.tables.sampling import TICKETS, shortlist_size
from selbias_checks.tables.sql.base import QueryTable, Schema
from selbias_checks.tables.sql.conditions import condition
from selbias_checks.tables.sql.quoting import SPARK, to_sql
from selbias_checks.tables.sql.remote import plain_key, split_sample
from selbias_checks.tables.sql.templates import Expression
from selbias_checks.tables.types.columns import TEXT, Storage

SegmentSizes = Mapping[int, tuple[Key, int, int]]
"""For each segment: its key, rows seen and rows usable."""

_STORAGES: dict[Any, Storage] = {
    types.NullType: Storage.NULL,
    types.BooleanType: Storage.BOOLEAN,
    types.IntegralType: Storage.INTEGER,
    types.DecimalType: Storage.DECIMAL,
    types.FractionalType: Storage.FLOAT,
    types.StringType | types.CharType | types.VarcharType: Storage.TEXT,
    types.BinaryType: Storage.BYTES,
    types.DateType | types.TimestampNTZType: Storage.DATETIME,
    types.TimestampType: Storage.ZONED,
    types.DayTimeIntervalType: Storage.DURATION,
    object: Storage.NESTED,
}
_ROWS = "selbias_rows"
"""What statements call the frame."""
_MOST_FITTING_TASKS = 64
"""Each task starts a Python worker that has to import the detectors."""


class SparkTable(QueryTable):
    rows = sa.table(_ROWS)

    def __init__(self, frame: DataFrame) -> None:
        if frame.isStreaming:
            raise InputError("A streaming data frame has no fixed rows. Check each batch inside foreachBatch.")
        with reading():
            self._fields = frame.schema.fields
            # Known by position, a column may have dots or backticks in its name, or a twin in another letter case.
            self.frame = frame.toDF(*(f"c{i}" for i in range(len(self._fields))))

    @property
    def dialect(self) -> str:
        return "spark"

    def over(self, frame: DataFrame) -> "SparkTable":
        """A table of other rows that have the columns of `self.frame`, whose types are not decided again."""
        table = SparkTable(frame)
        table.source, table._schema, table.types = self.source, self._schema, self.types
        return table

    def answer(self, query: sa.SelectBase) -> DataFrame:
        """The frame that a statement about `rows` gives."""
        text = _sql(query).replace("{", "{{").replace("}", "}}").replace(f"FROM {_ROWS}", "FROM {rows}")
        # Spark drops the view that it makes for `rows`, and with it the cache of any frame that has the same plan.
        return self.frame.sparkSession.sql(text, rows=self.frame.where("1 = 1"))

    def fetch(self, query: sa.SelectBase) -> Sequence[Any]:
        with reading():
            return self.answer(query).collect()

    def chunks(self, query: sa.SelectBase) -> Iterator[pd.DataFrame]:
        with reading():
            return map(_from_arrow, self.answer(query).toArrow().to_batches())

    def segments(self, request: SegmentRequest) -> Iterator[Segment]:
        with reading():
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
        with reading():
            counts, samples = self._samples(request)

            def fit_row(segment: int, values: list[list[float]]) -> bytes:
                try:
                    return pickle.dumps(fit(_segment((segment, values), counts, request)))
                except SelbiasError as error:
                    return pickle.dumps(error)

            # Left alone, Spark merges samples this small into one task, and the fits would run one after another.
            spread = samples.repartition(min(len(counts), _MOST_FITTING_TASKS) or 1)
            rows = spread.select("segment", f.udf(fit_row, "binary", useArrow=False)("segment", "values")).collect()
        fitted = [pickle.loads(row[1]) for row in sorted(rows)]
        for outcome in fitted:
            if isinstance(outcome, SelbiasError):
                raise outcome
        return fitted + [fit(segment) for segment in _unsampled(rows, counts, request)]

    def sample_rows(
        self, columns: Sequence[str], max_rows: int | None, seed: int, where: Filter | None = None
    ) -> pd.DataFrame:
        with reading():
            rows = self.frame.where(_sql(condition(self.columns, where or AllOf())))
            rows = rows.selectExpr(_as_row(f"{_sql(value.element)} AS {value.name}" for value in self.sampled(columns)))
            if max_rows is not None:
                rows = _with_tickets(rows, self._hashed(columns), seed).orderBy("ticket", "hash").limit(max_rows)
            return self.sample_frame(columns, _from_arrow(rows.select("row").toArrow().flatten()))

    def sample_by_batch(
        self, batching: Batching | None, columns: Sequence[str], sizes: Sequence[int], rows: Sequence[int], seed: int
    ) -> list[pd.DataFrame]:
        *values, batch = self._by_batch(batching, self.sampled(columns)).c
        bars = [
            shortlist_size(size) * TICKETS / count if size and count else -1.0
            for size, count in zip(sizes, rows, strict=True)
        ]
        with reading():
            kept = self.answer(sa.select(batch, *values)).selectExpr("batch", _as_row(value.name for value in values))
            kept = kept.withColumn("bar", f.get(f.lit([*map(float, bars), -1.0]), f.col("batch"))).where("bar >= 0")
            drawn = _with_tickets(kept, self._hashed(columns), seed, within=["batch"]).where("ticket <= bar")
            cells = _from_arrow(drawn.select("batch", "ticket", "hash", "row").toArrow().flatten())
        cells = cells.iloc[np.lexsort([cells[2].to_numpy(np.int64), cells[1].to_numpy(np.int64)])]
        return split_sample(self.sample_frame(columns, cells), cells[0].to_numpy(np.int64), sizes)

    def _read_schema(self) -> Schema:
        names = [field.name for field in self._fields]
        declared = [next(s for kind, s in _STORAGES.items() if isinstance(x.dataType, kind)) for x in self._fields]
        codes = [field.dataType.simpleString() for field in self._fields]
        return Schema(SPARK, names, list(map(sa.column, self.frame.columns)), declared, codes)

    def _confine(self, window: Expression) -> None:
        with reading():
            self.frame = self.frame.where(_sql(window))

    def _hashed(self, names: Sequence[str]) -> list[str]:
        """The fields of `row` that tell it from others. Spark cannot hash a map."""
        return [f"isnull(row.v{i})" if kind == "other" else f"row.v{i}" for i, kind in enumerate(self._kinds(names))]

    def _samples(self, request: SegmentRequest) -> tuple[SegmentSizes, DataFrame]:
        """The counts, and a frame of (segment, sampled values), a row for each."""
        self.types.settle([*request.columns, *request.group_by])
        columns, kinds = self.columns, self._kinds(request.group_by)
        # A hash names each segment, so that no key has to travel back from Python to Spark.
        segment = _hash(0, [_sql(columns.value(name)) for name in request.group_by])
        # One array holds a row, with NaN for what is missing. NaN ranks above all numbers.
        nan = sa.literal(math.nan)
        values = f"array({', '.join(_sql(columns.finite(name, nan)) for name in request.columns)})"
        # The row if it is usable, or nothing. As a WHERE clause, hundreds of columns would take minutes to plan.
        usable = f"filter(array({values}), r -> NOT isnan({'array_max' if request.complete else 'array_min'}(r)))"
        aggregates = f.expr(f"min({segment})"), f.count("*"), f.expr(f"count_if(size({usable}) = 1)")
        rows = self._grouped(request.group_by, *aggregates)
        counts = {row[-3] or 0: (plain_key(row[:-3], kinds), row[-2], row[-1]) for row in rows}
        bars = {name: shortlist_size(request.max_rows) * TICKETS / max(size, 1) for name, (*_, size) in counts.items()}
        bar = f.map_from_arrays(f.lit(list(bars) or [0]).cast("array<long>"), f.lit(list(bars.values()) or [0.0]))
        kept = self.frame.selectExpr(f"{segment} AS segment", f"explode({usable}) AS row")
        drawn, entry = _with_tickets(kept, ["segment", "row"], request.seed), f.struct("ticket", "row")
        return counts, (
            drawn.where(f.col("ticket") <= f.try_element_at(bar, f.col("segment")))
            .groupBy("segment")
            .agg(f.slice(f.sort_array(f.collect_list(entry)), 1, request.max_rows)["row"].alias("values"))
        )

    def _grouped(self, names: Sequence[str], *aggregates: Column) -> list[Any]:
        keys = (f.expr(f"{_sql(key.element)} AS {key.name}") for key in self._keys(names))
        rows = self.frame.groupBy(*keys).agg(*aggregates).limit(MAX_GROUPS + 1).collect()
        check_group_count(len(rows), names)
        return rows


def _sql(expression: sa.ClauseElement) -> str:
    """Built from `Column` objects, an expression would take a round trip to Java for every operator."""
    return to_sql(expression, SPARK)


def _from_arrow(rows: pa.Table | pa.RecordBatch) -> pd.DataFrame:
    """With columns known by position, and long integers exact beside nulls."""
    exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype(), pa.string(): TEXT}
    return pd.DataFrame({i: column.to_pandas(types_mapper=exact.get) for i, column in enumerate(rows.columns)})


def _as_row(fields: Iterable[str]) -> str:
    """One struct holds a row, since Spark's time to plan grows with the square of the number of named columns."""
    return f"struct({', '.join(fields)}) AS row"


def _with_tickets(rows: DataFrame, fields: Sequence[str], seed: int, within: Sequence[str] = ()) -> DataFrame:
    """Add a hash, and a uniform ticket that ignores partitions and order but differs between copies of a row.

    Ranking all rows, as other tables do, would send them through one task. Numbering each row's copies does not.
    """
    # A hash stands for the row. Sorting and comparing by hundreds of columns takes minutes to plan.
    hashed = rows.selectExpr("*", f"{_hash(seed, fields)} AS hash")
    copy_number = f"row_number() OVER (PARTITION BY {', '.join([*within, 'hash'])} ORDER BY 0)"
    return hashed.selectExpr("*", f"pmod(xxhash64(hash, {copy_number}), {TICKETS}) AS ticket")


def _hash(seed: int, columns: Sequence[str]) -> str:
    # xxhash64 skips nulls, so it would not tell (null, 1) from (1, null).
    return f"xxhash64({', '.join([repr(str(seed)), *columns, *(f'isnull({column})' for column in columns)])})"


def _segment(row: Sequence[Any], counts: SegmentSizes, request: SegmentRequest) -> Segment:
    return Segment(*counts[row[0]], np.array(row[1], np.float64).reshape(-1, len(request.columns)))


def _unsampled(rows: Sequence[Any], counts: SegmentSizes, request: SegmentRequest) -> list[Segment]:
    """The segments that have no usable row, and so are not among the sampled `rows`."""
    return [_segment((name, []), counts, request) for name in sorted(counts.keys() - {row[0] for row in rows})]


@contextmanager
def reading() -> Iterator[None]:
    """Turn Spark's errors into `SourceError`."""
    try:
        yield
    except Exception as error:
        # Classic Spark has imported py4j by now, and a client for Spark Connect may not have it at all.
        from_java = getattr(sys.modules.get("py4j.protocol"), "Py4JError", PySparkException)
        if not isinstance(error, PySparkException | from_java | ConnectionError):
            raise
        raise SourceError(f"Spark could not answer: {str(error).strip()[:1000]}") from error
