"""An anti-join: each row of an upstream table is marked as kept or lost, by whether another table has its key."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from selbias_checks.tables.filters import Filter, Value

Keys = list[tuple[object, ...]]


class KeyPart(NamedTuple):
    name: str
    """In its table's own spelling."""
    by_text: bool


@dataclass(frozen=True)
class Matches:
    """Rows of the two whole tables."""

    upstream: int
    table: int
    lost: int
    """Upstream rows whose key the table lacks."""
    added: int
    """Rows of the table whose key is null or not upstream."""
    repeated: int
    """Rows of the table with an upstream key, beyond as many as upstream has with it."""
    null_upstream: int
    """Upstream rows in which every part of the key is null."""
    partly_null: int
    """Upstream rows in which any part is. Such a part matches a null in the table."""
    repeated_upstream: int
    """Further upstream rows with a key that another has. All are kept if the table has that key."""

    @property
    def kept(self) -> int:
        return self.upstream - self.lost


@dataclass(frozen=True)
class Patterns:
    """The upstream rows in cells, by their mark and by which of some filters they meet.

    They are counted once as they are, and once more for each of some label columns, by its value as well.
    """

    meets: NDArray[np.bool_]
    """A row for each filter, and a column for each cell."""
    kept: NDArray[np.bool_]
    rows: NDArray[Any]
    label: NDArray[np.intp]
    """0 for the plain cells, and n for those of the nth label column."""
    value: NDArray[np.object_]
    """Of that column; None for null."""

    @classmethod
    def of(cls, cells: Sequence[Sequence[Any]]) -> "Patterns":
        """From at least one row of (*meets, kept, rows, label, value)."""
        *meets, kept, rows, label, value = np.array(cells, dtype=object).T
        flags = np.array(meets, dtype=bool).reshape(len(meets), len(rows))
        return cls(flags, kept.astype(bool), rows.astype(np.int64), label.astype(np.intp), value)

    def count(self, cells: NDArray[np.bool_], times: Any = 1) -> NDArray[Any]:
        """The lost and the kept rows of these cells, each row counted so many `times`."""
        rows = self.rows * times * (cells & (self.label == 0))
        return np.array([rows[~self.kept].sum(), rows[self.kept].sum()])

    def by_value(self, label: int, cells: NDArray[np.bool_], times: Any = 1) -> tuple[list[Any], NDArray[np.float64]]:
        """Every value of a label column, and a column of what `count` gives for each."""
        own = self.label == label
        values = sorted(set(self.value[own]), key=repr)
        place = {value: n for n, value in enumerate(values)}
        counts = np.zeros((2, len(values)))
        where = self.kept[own].astype(np.intp), np.array([place[value] for value in self.value[own]], np.intp)
        np.add.at(counts, where, (self.rows * times * cells)[own])
        return values, counts


class Marks(ABC):
    """The marked upstream rows, where they live."""

    @abstractmethod
    def matches(self) -> Matches: ...

    @abstractmethod
    def unmatched(self, limit: int) -> tuple[Keys, Keys]:
        """The first keys that are only upstream, and the first that are only in the table, but for null ones."""

    @abstractmethod
    def sample(
        self, columns: Sequence[str], layers: Sequence[Filter], rates: NDArray[np.float64], seed: int
    ) -> tuple[pd.DataFrame, NDArray[np.bool_]]:
        """Rows as `Table.sample_rows` types them, and whether each was kept.

        They are chosen by key alone, so that no other column is sorted or held.

        Args:
            layers: A row belongs to the first of these that it meets, or else to one more.
            rates: For each layer, the chance that a lost row is drawn, and that a kept row is.
        """

    @abstractmethod
    def patterns(self, filters: Sequence[Filter], labels: Sequence[Value] = ()) -> Patterns:
        """Exact counts, in one pass that works out each filter once. A field among `labels` is counted by its text."""


def key_rows(keys: pa.Table) -> Keys:
    return list(zip(*(column.to_pylist() for column in keys.columns), strict=True))
