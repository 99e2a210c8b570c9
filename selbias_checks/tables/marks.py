"""An anti-join: each row of an upstream table is marked as kept or lost, by whether another table has its key."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from selbias_checks.tables.filters import Filter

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
    """Further rows of the table with an upstream key that it already has."""
    null_upstream: int
    repeated_upstream: int

    @property
    def kept(self) -> int:
        return self.upstream - self.lost


@dataclass(frozen=True)
class Patterns:
    """The upstream rows, grouped by their mark and by which of some filters they meet."""

    meets: NDArray[np.bool_]
    """A row for each filter, and a column for each group."""
    kept: NDArray[np.bool_]
    rows: NDArray[np.int64]

    @classmethod
    def of(cls, groups: Sequence[Sequence[int]]) -> "Patterns":
        """From at least one row of (*meets, kept, rows)."""
        *meets, kept, rows = np.array(groups, dtype=np.int64).T
        return cls(np.array(meets, dtype=bool).reshape(len(meets), len(rows)), kept.astype(bool), rows)

    def count(self, groups: NDArray[np.bool_]) -> NDArray[np.int64]:
        """The lost and the kept rows of these groups."""
        return np.array([self.rows[groups & ~self.kept].sum(), self.rows[groups & self.kept].sum()])


class Marks(ABC):
    """The marked upstream rows, where they live. While an upstream key is null or repeats, only `matches` holds."""

    @abstractmethod
    def matches(self) -> Matches: ...

    @abstractmethod
    def unmatched(self, limit: int) -> tuple[Keys, Keys]:
        """The first keys that are only upstream, and the first that are only in the table."""

    @abstractmethod
    def sample(
        self, columns: Sequence[str], rates: tuple[float, float], seed: int, where: Filter | None
    ) -> tuple[pd.DataFrame, NDArray[np.bool_]]:
        """Rows that meet `where` as `Table.sample_rows` types them, and whether each was kept.

        They are chosen by key alone, so that no other column is sorted or held.

        Args:
            rates: The chance that a lost row is drawn, and that a kept row is.
        """

    @abstractmethod
    def patterns(self, filters: Sequence[Filter]) -> Patterns:
        """Exact counts, in one pass that works out each filter once."""


def key_rows(keys: pa.Table) -> Keys:
    return list(zip(*(column.to_pylist() for column in keys.columns), strict=True))
