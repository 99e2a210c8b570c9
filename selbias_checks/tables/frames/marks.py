"""The anti-join for an upstream table in memory. Only the keys of the other table are fetched."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from selbias_checks.tables.derived import as_texts, derive
from selbias_checks.tables.filters import Filter, Value, column_of
from selbias_checks.tables.frames.table import FrameTable
from selbias_checks.tables.groups import label_codes
from selbias_checks.tables.marks import Keys, Marks, Matches, Patterns, key_rows
from selbias_checks.tables.sampling import TICKETS, ticket


class FrameMarks(Marks):
    def __init__(self, upstream: FrameTable, upstream_keys: pa.Table, table_keys: pa.Table) -> None:
        self._upstream, self._upstream_keys, self._table_keys = upstream, upstream_keys, table_keys
        self._upstream_codes, self._table_codes = key_codes(upstream_keys, table_keys)
        self._distinct = int(self._upstream_codes.max(initial=-1)) + 1
        self._copies = np.bincount(self._table_codes, minlength=self._distinct)[: self._distinct]
        self._kept: NDArray[np.bool_] = self._copies[self._upstream_codes] > 0

    def matches(self) -> Matches:
        nulls = _nulls(self._upstream_keys)
        return Matches(
            upstream=len(self._kept),
            table=len(self._table_keys),
            lost=int((~self._kept).sum()),
            added=int((self._table_codes >= self._distinct).sum()),
            repeated=int((self._copies - np.bincount(self._upstream_codes)).clip(0).sum()),
            null_upstream=int(nulls.all(axis=0).sum()),
            partly_null=int(nulls.any(axis=0).sum()),
            repeated_upstream=len(self._kept) - self._distinct,
        )

    def unmatched(self, limit: int) -> tuple[Keys, Keys]:
        def first(keys: pa.Table, only_here: NDArray[np.bool_]) -> Keys:
            keys = keys.filter(only_here & ~_nulls(keys).all(axis=0)).group_by(keys.column_names).aggregate([])
            return key_rows(keys.take(_in_order(keys)[:limit]))

        return first(self._upstream_keys, ~self._kept), first(self._table_keys, self._table_codes >= self._distinct)

    def sample(
        self, columns: Sequence[str], layers: Sequence[Filter], rates: NDArray[np.float64], seed: int
    ) -> tuple[pd.DataFrame, NDArray[np.bool_]]:
        """The rows that a database would draw."""
        rows = _in_order(self._upstream_keys)
        layer = np.argmax([*map(self._upstream.mask, layers), np.ones(len(rows), bool)], axis=0)
        box = (2 * layer + self._kept)[rows]
        place = pd.Series(box).groupby(box).cumcount().to_numpy() + 1
        rows = rows[ticket(place, seed) < (rates.ravel() * TICKETS).astype(np.int64)[box]]
        return self._upstream.take(rows).sample_rows(columns, None, seed).reset_index(drop=True), self._kept[rows]

    def patterns(self, filters: Sequence[Filter], labels: Sequence[Value] = ()) -> Patterns:
        return frame_patterns(self._upstream, self._kept, filters, labels)

    def keyed(self, compute: Callable[[FrameTable], NDArray[np.float64]]) -> pa.Table:
        """Each kept key under the table's names, and then a number that is computed from its upstream row."""
        rows = np.unique(self._upstream_codes, return_index=True)[1][self._copies > 0]
        keys = self._upstream_keys.take(rows).rename_columns(self._table_keys.column_names)
        return keys.append_column("", pa.array(compute(self._upstream.take(rows))))


def frame_patterns(
    table: FrameTable, kept: NDArray[np.bool_], filters: Sequence[Filter], labels: Sequence[Value]
) -> Patterns:
    flags, pattern = np.array([*map(table.mask, filters), kept]), np.zeros(len(kept), np.intp)
    for flag in flags:
        pattern = pd.factorize(2 * pattern + flag)[0]
    _, firsts, sizes = np.unique(pattern, return_index=True, return_counts=True)
    met = flags[:, firsts].T.tolist()
    cells = [(*one, size, 0, None) for one, size in zip(met, sizes, strict=True)]
    for n, label in enumerate(labels, 1):
        column = table.sample_rows([name := column_of(label)], None, 0)[name]
        if not isinstance(label, str):
            column = as_texts(label, derive(label, column)).to_pandas()
        codes, values = label_codes(name, column)
        counts = pd.Series(pattern * len(values) + codes).value_counts()
        for cell, size in zip(counts.index, counts, strict=True):
            cells.append((*met[cell // len(values)], size, n, values[cell % len(values)]))
    return Patterns.of(cells)


def _nulls(keys: pa.Table) -> NDArray[np.bool_]:
    """A row for each part of the key."""
    return np.array([column.is_null().to_numpy() for column in keys.columns], dtype=bool)


def _in_order(keys: pa.Table) -> NDArray[np.intp]:
    return np.asarray(pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]), np.intp)


def key_codes(first: pa.Table, second: pa.Table) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """A number for each row's key, counted from 0 in the order in which the keys first appear."""
    codes = np.zeros(len(first) + len(second), np.intp)
    for one, other in zip(first.columns, second.columns, strict=True):
        both = pa.chunked_array([*one.chunks, *other.chunks], one.type).combine_chunks()
        encoded = pc.dictionary_encode(both, null_encoding="encode")
        codes = pd.factorize(codes * len(encoded.dictionary) + encoded.indices.to_numpy())[0]
    return codes[: len(first)], codes[len(first) :]
