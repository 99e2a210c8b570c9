"""Splitting a table into batches, and what is counted in each."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selbias_checks.tables.groups import EXACT_FLOATS

Counts = NDArray[np.int64]

Counted = str | tuple[str, str]
"""A column whose values are counted, or two whose pairs of values are."""


@dataclass(frozen=True)
class Periods:
    """Batch `i` holds the rows with `edges[i] <= time < edges[i + 1]`."""

    column: str
    edges: Sequence[datetime.datetime]
    """In rising order and without a zone; in UTC if the column has one."""

    def __len__(self) -> int:
        return len(self.edges) - 1


@dataclass(frozen=True)
class Values:
    """Batch `i` holds the rows whose value is `values[i]`, as `Table.tally` gives it."""

    column: str
    values: Sequence[Any]

    def __len__(self) -> int:
        return len(self.values)


Batching = Periods | Values
"""Rows that are in no batch are left out. Where None is allowed, the whole table is one batch."""


def batch_count(batching: Batching | None) -> int:
    return 1 if batching is None else len(batching)


def batch_columns(batching: Batching | None) -> list[str]:
    return [] if batching is None else [batching.column]


@dataclass(frozen=True)
class Extent:
    """The span of a column of times, which are in UTC if they have a zone."""

    first: datetime.datetime | None
    last: datetime.datetime | None
    rows: int
    """Nulls included."""
    nulls: int
    zoned: bool
    zone: str | None = None
    """The IANA name of the column's own zone, which only a frame has."""


@dataclass(frozen=True)
class BatchCounts:
    rows: Counts
    """By batch."""
    matches: Counts
    """The rows that meet each filter, as batches by filters."""
    values: Mapping[Any, tuple[list[Any], Counts]]
    """By column: its distinct values in sorted order, less null, and their rows as batches by values.

    By a pair of columns: the same for the pairs of values that occur, less those with a null.
    """
    too_many: tuple[Any, ...]
    """What is not in `values`, because the batches together hold more values than were allowed.

    A pair of columns has as many as the product of its columns' values.
    """


def columns_of(counted: Counted) -> tuple[str, ...]:
    return (counted,) if isinstance(counted, str) else counted


def in_order(values: Sequence[Any], counts: Counts) -> tuple[list[Any], Counts]:
    """An entry of `BatchCounts.values`. Whole numbers are `int`, though a null may have made their column floats."""
    plain = [tuple(map(_whole, value)) if isinstance(value, tuple) else _whole(value) for value in values]
    order = sorted(range(len(plain)), key=plain.__getitem__)
    return [plain[i] for i in order], counts[:, order]


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= EXACT_FLOATS else value
