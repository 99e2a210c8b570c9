"""A sample of one table's rows, with every column as floats."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.errors import InputError
from selbias_checks.tables.base import Table
from selbias_checks.tables.dates import as_dates
from selbias_checks.tables.filters import AllOf, Filter
from selbias_checks.tables.text_columns import is_mostly_numbers

Floats = NDArray[np.float64]
Label = str | int | float | bool

RARE = -1.0
"""Stands for every label that a baseline does not keep."""

LARGEST = float(np.finfo(float).max)
"""Stands for infinity, which lies on the same side of every limit."""

MAX_CODES = 24
"""A number with no more values than this may be a code, so that any set of its values can be a region."""

MIN_LABEL_ROWS = 3
MIN_LABEL_SHARE = 0.002
"""A baseline keeps no rarer label. It could not show a loss, and it may be somebody's name."""

MAX_LABELS = 250
MAX_LABEL_LENGTH = 100
"""With `MAX_LABELS`, this bounds the room that a column's labels take. Longer text is free text."""

_WORTH_WATCHING = 0.02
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

    def find(self, name: str) -> Column | None:
        """The column of this name, whatever its letter case."""
        alike = (column for other, column in self.columns.items() if other.casefold() == name.casefold())
        return self.columns.get(name) or next(alike, None)

    def thinned(self, size: int, rng: np.random.Generator) -> "Batch":
        """At most `size` rows, in random order."""
        rows = rng.permutation(self.rows_kept)[:size]
        return replace(self, columns={name: replace(c, values=c.values[rows]) for name, c in self.columns.items()})


def sample_batch(
    table: Table, name: str, columns: Sequence[str], size: int, seed: int, where: Filter | None = None
) -> Batch:
    """Draw `size` rows where the table lies. Columns of nested values must be left out."""
    frame = table.sample_rows(columns, size, seed, where)
    seen = len(frame) if len(frame) < size else table.count([where or AllOf()])[0]
    return Batch(name, seen, {column: _read(frame[column], table.kinds[column]) for column in columns})


def measurements_in_text(batch: Batch) -> list[str]:
    """Columns of text that may be numbers with some "n/a" among them. Few values, or digits alone, are codes."""
    texts = {name: pd.Series(c.labels, dtype=str) for name, c in batch.columns.items() if len(c.labels) > MAX_CODES}
    return [name for name, text in texts.items() if is_mostly_numbers(text) and not text.str.isdecimal().all()]


def with_numbers(table: Table, names: Iterable[str]) -> Table:
    """The table with these columns of text read as numbers. One that cannot be stays labels, as postcodes should."""
    for name in names:
        with suppress(InputError):
            table = table.parse_text([name])
    return table


def text_for_numbers(table: Table, earlier: Sequence[Batch]) -> list[str]:
    """The table's columns of text that held numbers in the newest of the earlier batches."""
    before = {
        name.casefold()
        for batch in earlier[-1:]
        for name, c in batch.columns.items()
        if c.kind == Kind.NUMBER and not c.blank
    }
    return [name for name in table.kinds if name.casefold() in before and table.kinds[name] == "text"]


def _read(series: pd.Series, kind: str) -> Column:
    if kind in ("number", "boolean"):
        numbers = series.to_numpy(np.float64, na_value=np.nan).clip(-LARGEST, LARGEST)
        return Column(Kind.NUMBER if kind == "number" else Kind.FLAG, numbers)
    if (dates := as_dates(series)) is not None:
        return Column(Kind.DATE, np.where(np.isnat(dates), np.nan, dates.astype(np.int64) / 1e6))
    codes, distinct = pd.factorize(series)
    labels: list[Any] = distinct.tolist()
    # A label of another type, such as pandas.cut's intervals, cannot be written in a rule.
    column = Column(Kind.LABEL, np.where(codes < 0, np.nan, codes), tuple(labels))
    return column if all(isinstance(label, Label) for label in labels) else column.opaque()


def without_rare_labels(batch: Batch, earlier: Sequence[Batch]) -> Batch:
    """With only the labels that the earlier batches have, and those that a baseline would keep."""
    columns = dict(batch.columns)
    for name, column in batch.columns.items():
        if column.kind == Kind.LABEL:
            known = {label for other in earlier if (found := other.find(name)) for label in found.labels}
            columns[name] = column.relabelled([*{*_labels_to_keep([column]), *known.intersection(column.labels)}])
    return replace(batch, columns=columns)


def for_storing(batches: Sequence[Batch], named: Collection[str]) -> tuple[Batch, ...]:
    """Without identifiers, free text and rare labels. A column has the same labels in every batch.

    Args:
        named: Columns in which numbers are never taken for identifiers.
    """
    stored = [dict(batch.columns) for batch in batches]
    wanted = {name.casefold() for name in named}
    for name in {name for columns in stored for name in columns}:
        having = [columns for columns in stored if name in columns]
        labels = _labels_to_keep([columns[name] for columns in having if columns[name].kind == Kind.LABEL])
        for columns in having:
            column = columns[name]
            if column.kind == Kind.LABEL:
                columns[name] = column.relabelled(labels) if labels else column.opaque()
            elif name.casefold() not in wanted and _is_identifier(name, column):
                columns[name] = column.opaque()
    return tuple(replace(batch, columns=columns) for batch, columns in zip(batches, stored, strict=True))


def _is_identifier(name: str, column: Column) -> bool:
    if column.kind != Kind.NUMBER or not _IDENTIFIER_NAME.search(name):
        return False
    present = column.values[~np.isnan(column.values)]
    return bool((present == np.round(present)).all()) and len(np.unique(present)) == len(present)


def _labels_to_keep(parts: Sequence[Column]) -> list[Label]:
    """In a column of mostly rare labels, only those worth watching. The rest are stock phrases, which come and go."""
    counts = _common_labels(parts)
    filled = sum(int((~np.isnan(part.values)).sum()) for part in parts)
    fewest = 0 if 2 * sum(counts.values()) >= filled else _WORTH_WATCHING * sum(len(part.values) for part in parts)
    return sorted((label for label, rows in counts.items() if rows >= fewest), key=repr)


def _common_labels(parts: Sequence[Column]) -> dict[Label, int]:
    counts: Counter[Label] = Counter()
    for part in parts:
        rows = np.bincount(part.values[part.values >= 0].astype(int), minlength=len(part.labels))
        counts.update(dict(zip(part.labels, rows.tolist(), strict=True)))
    fewest = max(MIN_LABEL_ROWS, MIN_LABEL_SHARE * sum(len(part.values) for part in parts))
    common = [(label, n) for label, n in counts.items() if n >= fewest and len(str(label)) <= MAX_LABEL_LENGTH]
    return dict(sorted(common, key=lambda pair: (-pair[1], repr(pair[0])))[:MAX_LABELS])
