"""A sample of one table's rows, with every column as floats."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.tables.base import Table
from selbias_checks.tables.dates import as_dates
from selbias_checks.tables.filters import AllOf, Filter

Floats = NDArray[np.float64]
Label = str | int | float | bool

RARE = -1.0
"""Stands for every label that a baseline does not keep."""

MIN_LABEL_ROWS = 3
"""A baseline keeps no rarer label. It could not show a loss, and it may be somebody's name."""

MAX_LABELS = 250
MAX_LABEL_LENGTH = 100
"""With `MAX_LABELS`, this bounds the room that a column's labels take. Longer text is free text."""

_COMMON = 0.02
"""A label with this share of the rows is worth watching, even among identifiers: it is the default material loss."""

_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|key|uuid|ssn|no|nr|number|index))$|[a-z](Id|ID|Key)$|^(?i:id)[\W_]")


class Kind(StrEnum):
    NUMBER = "numbers"
    FLAG = "true/false flags"
    DATE = "dates"
    LABEL = "labels"
    OPAQUE = "identifiers or free text"
    """Only whether a row has a value is kept."""


@dataclass(frozen=True, eq=False)
class Column:
    kind: Kind
    values: Floats
    """NaN for null. A date is in seconds since 1970, and a label is its position in `labels`, or `RARE`."""
    labels: tuple[Label, ...] = ()

    @property
    def blank(self) -> bool:
        return bool(np.isnan(self.values).all())

    def opaque(self) -> "Column":
        return Column(Kind.OPAQUE, np.where(np.isnan(self.values), np.nan, 0.0))

    def relabelled(self, labels: Sequence[Label]) -> "Column":
        """The same rows, coded by `labels`. Any other label becomes `RARE`."""
        position = {label: float(n) for n, label in enumerate(labels)}
        codes = np.array([*(position.get(label, RARE) for label in self.labels), np.nan, RARE])
        return Column(self.kind, codes[np.nan_to_num(self.values, nan=-2).astype(int)], tuple(labels))

    def series(self) -> pd.Series:
        """The values in their own type, with `RARE` as a label that no rule names."""
        if self.kind == Kind.DATE:
            return pd.Series(np.round(self.values * 1e6).astype("datetime64[us]"))
        if self.kind == Kind.LABEL:
            labels = np.array([*self.labels, None, "\0"], dtype=object)
            return pd.Series(labels[np.nan_to_num(self.values, nan=-2).astype(int)], dtype=object)
        return pd.Series(self.values)


@dataclass(frozen=True, eq=False)
class Batch:
    name: str
    rows_seen: int
    """Rows of the whole batch."""
    columns: Mapping[str, Column]

    @property
    def rows_kept(self) -> int:
        return len(next(iter(self.columns.values())).values)

    def thinned(self, size: int, rng: np.random.Generator) -> "Batch":
        """At most `size` rows, in random order."""
        rows = rng.permutation(self.rows_kept)[:size]
        return replace(self, columns={name: replace(c, values=c.values[rows]) for name, c in self.columns.items()})

    def without_rare_labels(self, known: Collection[Label]) -> "Batch":
        """With only the labels that are `known`, and those that a baseline would keep."""
        columns = {
            name: c.relabelled([*{*_common_labels(c), *(label for label in c.labels if label in known)}])
            for name, c in self.columns.items()
            if c.kind == Kind.LABEL
        }
        return replace(self, columns={**self.columns, **columns})

    def for_storing(self, named: Collection[str]) -> "Batch":
        """Without identifiers, free text and rare labels. A number in a `named` column is never an identifier."""
        return replace(self, columns={n: _for_storing(n, c, n in named) for n, c in self.columns.items()})


def sample_batch(
    table: Table, name: str, columns: Sequence[str], size: int, seed: int, where: Filter | None = None
) -> Batch:
    """Draw `size` rows where the table lies. Columns of nested values must be left out."""
    frame = table.sample_rows(columns, size, seed, where)
    seen = len(frame) if len(frame) < size else table.count([where or AllOf()])[0]
    return Batch(name, seen, {column: _read(frame[column], table.kinds[column]) for column in columns})


def _read(series: pd.Series, kind: str) -> Column:
    if kind in ("number", "boolean"):
        numbers = series.to_numpy(np.float64, na_value=np.nan)
        return Column(Kind.NUMBER if kind == "number" else Kind.FLAG, numbers)
    if (dates := as_dates(series)) is not None:
        return Column(Kind.DATE, np.where(np.isnat(dates), np.nan, dates.astype(np.int64) / 1e6))
    codes, distinct = pd.factorize(series)
    labels: list[Any] = distinct.tolist()
    # A label of another type, such as pandas.cut's intervals, cannot be written in a rule.
    column = Column(Kind.LABEL, np.where(codes < 0, np.nan, codes), tuple(labels))
    return column if all(isinstance(label, Label) for label in labels) else column.opaque()


def _for_storing(name: str, column: Column, named: bool) -> Column:
    present = column.values[~np.isnan(column.values)]
    if column.kind == Kind.NUMBER and not named and _IDENTIFIER_NAME.search(name) and len(present):
        is_identifier = (present == np.round(present)).all() and len(np.unique(present)) == len(present)
        return column.opaque() if is_identifier else column
    if column.kind != Kind.LABEL:
        return column
    kept = _common_labels(column)
    if 2 * sum(kept.values()) < len(present) and max(kept.values(), default=0) < _COMMON * len(column.values):
        return column.opaque()
    return column.relabelled(sorted(kept, key=repr))


def _common_labels(column: Column) -> dict[Label, int]:
    counts = np.bincount(column.values[column.values >= 0].astype(int), minlength=len(column.labels))
    common = (n for n in np.argsort(-counts, kind="stable")[:MAX_LABELS] if counts[n] >= MIN_LABEL_ROWS)
    return {column.labels[n]: int(counts[n]) for n in common if len(str(column.labels[n])) <= MAX_LABEL_LENGTH}
