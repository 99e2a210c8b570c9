"""One batch of a table: a sample of its rows, and exact counts of its labels and keys."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from selbias_checks.errors import InputError
from selbias_checks.new_selection.search.columns import CodedColumn, Scale, coded
from selbias_checks.regions.writing import write_value
from selbias_checks.tables.base import Table
from selbias_checks.tables.batches import Batching
from selbias_checks.tables.derived import derive
from selbias_checks.tables.filters import UNITS, Count, IsNull
from selbias_checks.tables.groups import label_text
from selbias_checks.tables.types.columns import ColumnType, Storage
from selbias_checks.tables.types.roles import Role

MAX_COLUMNS = 500
"""So many take about five seconds to search, and a baseline of 45 MB."""

MAX_VALUES = 20_000
"""Values of one column that are counted. It bounds the answer that a database sends."""

_COUNTED = (Role.LABEL, Role.FLAG, Role.KEY, Role.IDENTIFIER)
"""An identifier too, since a sensor that reports once a day is unique in each batch and yet recurs."""

_MAX_MEASURED = 250
"""Whole numbers with more values, and no sign of being a key, are a measurement."""

_PAIRED_COLUMNS, _PAIRED_VALUES = 6, 20
"""Pairs of labels are counted for so many columns, of at most so many values. The search finds other pairs."""

_CELLS = 580_000
"""Sampled values of all earlier batches. At eight bytes each, 50 columns stay under 5 MB even if nothing compresses."""

_ROWS = (_CELLS // 50, 24_000)
"""The fewest and most sampled rows of all earlier batches. More would slow every check, and hardly sharpen one."""


@dataclass(frozen=True, eq=False)
class Batch:
    name: str
    rows_seen: int
    """Rows of the whole batch."""
    columns: dict[str, CodedColumn]
    """A sample in the order of its draw, so that its first rows are a sample too."""
    counts: dict[str, pd.Series] = field(default_factory=dict)
    """Rows of the whole batch by value, with each value as `value_name` writes it."""
    grids: dict[str, float] = field(default_factory=dict)
    """In a stored baseline, the width of the cells to which the rare values of a sampled column are rounded."""
    measured: tuple[str, ...] = ()
    """Those of `counts` that may be measurements, not codes."""
    too_many: tuple[str, ...] = ()
    """Columns of codes with too many values to count. This and what follows is not stored."""
    nulls: dict[str, int] = field(default_factory=dict)
    pairs: dict[tuple[str, str], pd.Series] = field(default_factory=dict)
    """Rows by the values of two columns. All batches that were read together have the same index."""

    @property
    def rows_kept(self) -> int:
        return len(next(iter(self.columns.values())).values)

    def thinned(self, size: int) -> "Batch":
        return replace(self, columns={name: replace(c, values=c.values[:size]) for name, c in self.columns.items()})


@dataclass(frozen=True)
class BatchColumns:
    """Which columns of a table to read, and how. Names are the table's own."""

    columns: Sequence[str]
    counted: Sequence[str]
    opaque: Collection[str]
    """Of these, only whether a row has a value is sampled."""
    measured: Collection[str] = ()
    texts: Collection[str] = ()
    """Of these, the sample also holds the counts that `count_names` lists."""


def count_names(text: str) -> dict[str, Count]:
    """The counts of a column of text, by the names under which a batch holds them, such as `length(text)`."""
    return {write_value(count): count for count in (Count(text, unit) for unit in UNITS)}


def folded(name: str) -> str:
    """Names that are the same in this form are the same column."""
    return name.strip().casefold()


def named(by_column: Mapping[str, Any], name: str) -> Any:
    """The entry for a column, however its name is spelled; None if there is none."""
    if name in by_column:
        return by_column[name]
    return next((entry for other, entry in by_column.items() if folded(other) == folded(name)), None)


def value_name(value: Any) -> str:
    """The same text for a value whatever its type: 1, 1.0, '1' and true are one."""
    if type(value) in (str, int):  # Nearly all are, and there may be a million.
        return str(value)
    return label_text(int(value) if isinstance(value, bool | np.bool_) else value)


def few_valued(values: Mapping[str, int]) -> list[str]:
    """Of columns with so many values, those whose labels are counted in pairs, in the order given."""
    few = sorted((name for name, count in values.items() if 1 < count <= _PAIRED_VALUES), key=values.__getitem__)
    return [name for name in values if name in few[:_PAIRED_COLUMNS]]


def sample_size(columns: int, batches: int) -> int:
    """The rows to sample from each of so many earlier batches."""
    return int(np.clip(_CELLS // columns, *_ROWS)) // max(batches, 1)


def chosen_columns(table: Table, wanted: Iterable[str] | None, excluded: Iterable[str]) -> list[str]:
    left_out = set(map(folded, excluded))
    given = table.kinds if wanted is None else map(table.resolve, wanted)
    names = [name for name in given if folded(name) not in left_out]
    if len(names) > MAX_COLUMNS:
        raise InputError(f"The table has {len(names):,} columns and the limit is {MAX_COLUMNS}. `exclude` some.")
    if not names:
        raise InputError("The table has no column to examine.")
    table.types.settle(names)
    # As text, a measurement with one typo would go unexamined. Sizes such as 6, 7 and XL are labels.
    table.refuse_strays(name for name in names if table.types[name].spoilt)
    return names


def by_roles(types: Mapping[str, ColumnType]) -> BatchColumns:
    """Whole numbers are counted whatever their role, since a station's number looks like any other."""
    measured = {name for name, t in types.items() if t.role == Role.MEASUREMENT and t.storage == Storage.INTEGER}
    return BatchColumns(
        list(types),
        counted=[name for name, t in types.items() if t.role in _COUNTED or name in measured],
        opaque={name for name, t in types.items() if t.role in (Role.IDENTIFIER, Role.NESTED)} - numbered(types),
        measured=measured,
    )


def numbered(types: Mapping[str, ColumnType]) -> set[str]:
    """The identifiers that are numbers. If they recur, as those of a panel do, a range of them can go missing."""
    return {name for name, t in types.items() if t.role == Role.IDENTIFIER and t.kind == "number"}


def like_earlier(table: Table, columns: Sequence[str], earlier: Sequence[Batch]) -> BatchColumns:
    """Each column as the earlier batches hold it, so that a small or broken batch cannot change its role."""
    counted = {folded(name) for batch in earlier for name in batch.counts}
    scales = [(folded(name), c.kind) for batch in earlier for name, c in batch.columns.items() if not c.blank]
    counted |= {name for name, scale in scales if scale in (Scale.LABEL, Scale.FLAG)}
    shown = {name for name, scale in scales if scale != Scale.OPAQUE}
    measured = {folded(name) for batch in earlier for name in batch.measured}
    nested = {name for name in columns if table.kinds[name] == "other"}
    return BatchColumns(
        columns,
        counted=[name for name in columns if folded(name) in counted and name not in nested],
        opaque=nested | {name for name in columns if folded(name) not in shown},
        measured={name for name in columns if folded(name) in measured},
        texts=[name for name in columns if table.kinds[name] == "text" and shown & {*map(folded, count_names(name))}],
    )


def read_batches(
    table: Table,
    batching: Batching | None,
    names: Sequence[str],
    reading: BatchColumns,
    sizes: Sequence[int],
    seed: int,
) -> list[Batch]:
    """Count and sample where the table lies."""
    counts = table.count_by_batch(batching, reading.counted, MAX_VALUES)
    rows = counts.rows.tolist()
    frames = table.sample_by_batch(batching, reading.columns, sizes, rows, seed)
    indexes = {
        name: pd.Index([*map(value_name, counts.values[name][0])], dtype=object)
        for name in reading.counted
        if name in counts.values and (name not in reading.measured or len(counts.values[name][0]) <= _MAX_MEASURED)
    }
    measured = tuple(name for name in indexes if name in reading.measured)
    too_many = tuple(name for name in reading.counted if name in counts.too_many and name not in reading.measured)
    frame, ends = pd.concat([f for f in frames if len(f)] or frames), np.cumsum([0, *map(len, frames)])
    pooled = {name: _sampled(frame[name], table.kinds[name], name in reading.opaque) for name in reading.columns}
    for label, count in (pair for name in reading.texts for pair in count_names(name).items()):
        pooled.setdefault(label, coded(derive(count, frame[count.text]).to_pandas(), "number"))
    batches = []
    for n in range(len(frames)):
        columns = {name: replace(c, values=c.values[ends[n] : ends[n + 1]]) for name, c in pooled.items()}
        by_value = {name: counts.values[name][1][n] for name in indexes}
        tallies = {name: pd.Series(found[found > 0], indexes[name][found > 0]) for name, found in by_value.items()}
        batches.append(Batch(names[n], rows[n], columns, tallies, measured=measured, too_many=too_many))
    return batches


def with_pairs_and_nulls(table: Table, batching: Batching, batches: Sequence[Batch]) -> list[Batch]:
    """The batches of one table, with exact counts of what their samples would otherwise stand for."""
    labels = [name for name in batches[-1].counts if name not in batches[-1].measured]
    values = {name: len(set().union(*(batch.counts[name].index for batch in batches))) for name in labels}
    pairs, columns = [*itertools.combinations(few_valued(values), 2)], list(batches[-1].columns)
    found = table.count_by_batch(batching, pairs, MAX_VALUES, [*map(IsNull, columns)])
    indexes = {
        pair: pd.Index([tuple(map(value_name, both)) for both in found.values[pair][0]], tupleize_cols=False)
        for pair in pairs
    }
    return [
        replace(
            batch,
            nulls=dict(zip(columns, found.matches[n].tolist(), strict=True)),
            pairs={pair: pd.Series(found.values[pair][1][n], index) for pair, index in indexes.items()},
        )
        for n, batch in enumerate(batches)
    ]


def _sampled(series: pd.Series, kind: str, opaque: bool) -> CodedColumn:
    if opaque:
        return CodedColumn(Scale.OPAQUE, np.where(series.isna(), np.nan, 0.0))
    return coded(series, kind)
