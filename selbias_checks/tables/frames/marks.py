"""The anti-join for an upstream table in memory. Only the keys of the other table are fetched."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from selbias_checks.tables.filters import Filter
from selbias_checks.tables.frames.table import FrameTable
from selbias_checks.tables.marks import Keys, Marks, Matches, Patterns, key_rows
from selbias_checks.tables.sampling import TICKETS, ticket


class FrameMarks(Marks):
    def __init__(self, upstream: FrameTable, upstream_keys: pa.Table, table_keys: pa.Table) -> None:
        self._upstream, self._upstream_keys, self._table_keys = upstream, upstream_keys, table_keys
        self._upstream_codes, self._table_codes = key_codes(upstream_keys, table_keys)
        copies = np.bincount(self._table_codes, minlength=len(upstream_keys))
        self._kept: NDArray[np.bool_] = copies[self._upstream_codes] > 0
        self._distinct = int(self._upstream_codes.max(initial=-1)) + 1

    def matches(self) -> Matches:
        kept, added = int(self._kept.sum()), int((self._table_codes >= self._distinct).sum())
        return Matches(
            upstream=len(self._kept),
            table=len(self._table_keys),
            lost=len(self._kept) - kept,
            added=added,
            repeated=len(self._table_keys) - added - kept,
            null_upstream=len(self._kept) - len(self._upstream_keys.drop_null()),
            repeated_upstream=len(self._kept) - self._distinct,
        )

    def unmatched(self, limit: int) -> tuple[Keys, Keys]:
        def first(keys: pa.Table) -> Keys:
            order = [(name, "ascending") for name in keys.column_names]
            return key_rows(keys.take(pc.select_k_unstable(keys, limit, order)).sort_by(order)) if len(keys) else []

        added = self._table_keys.filter(self._table_codes >= self._distinct).drop_null()
        return first(self._upstream_keys.filter(~self._kept)), first(added.group_by(added.column_names).aggregate([]))

    def sample(
        self, columns: Sequence[str], rates: tuple[float, float], seed: int, where: Filter | None
    ) -> tuple[pd.DataFrame, NDArray[np.bool_]]:
        """The rows that a database would draw."""
        keys = self._upstream_keys
        rows = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy().astype(np.intp)
        if where is not None:
            rows = rows[self._upstream.mask(where)[rows]]
        kept = self._kept[rows]
        place = np.where(kept, np.cumsum(kept), np.cumsum(~kept))
        rows = rows[ticket(place, seed) < np.where(kept, int(rates[1] * TICKETS), int(rates[0] * TICKETS))]
        return self._upstream.take(rows).sample_rows(columns, None, seed), self._kept[rows]

    def patterns(self, filters: Sequence[Filter]) -> Patterns:
        marks = pd.DataFrame(dict(enumerate([*map(self._upstream.mask, filters), self._kept])))
        return Patterns.of(marks.value_counts().reset_index().to_numpy(np.int64).tolist())

    def keyed(self, compute: Callable[[FrameTable], NDArray[np.float64]]) -> pa.Table:
        """The keys of the kept rows, and then a number that is computed from each one's upstream row."""
        values = compute(self._upstream.take(np.flatnonzero(self._kept)))
        return self._upstream_keys.filter(self._kept).append_column("", pa.array(values))


def key_codes(first: pa.Table, second: pa.Table) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """A number for each row's key, counted from 0 in the order in which the keys first appear."""
    codes = np.zeros(len(first) + len(second), np.intp)
    for one, other in zip(first.columns, second.columns, strict=True):
        both = pa.chunked_array([*one.chunks, *other.chunks], one.type).combine_chunks()
        encoded = pc.dictionary_encode(both, null_encoding="encode")
        codes = pd.factorize(codes * len(encoded.dictionary) + encoded.indices.to_numpy())[0]
    return codes[: len(first)], codes[len(first) :]
