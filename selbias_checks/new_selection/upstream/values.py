"""What a rule can name in a sample: columns, the fields of nested ones, and counts and words of texts."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from selbias_checks.new_selection.search.columns import MAX_CODES, CodedColumn, Floats, Scale, coded
from selbias_checks.new_selection.search.features import Feature
from selbias_checks.new_selection.search.words import Beginnings, Vocabulary
from selbias_checks.regions.writing import write_value
from selbias_checks.tables import filters as f
from selbias_checks.tables.base import Table
from selbias_checks.tables.derived import derive
from selbias_checks.tables.frames.table import FrameTable
from selbias_checks.tables.types.roles import Role
from selbias_checks.tables.types.time_units import HOUR

MAX_FIELDS = 50
"""Of one nested column, the commonest first. A dictionary that is keyed by data has no end of them."""

_MAX_DEPTH = 5
"""Deeper fields are rare, and a document tree has no end of them."""

_JSON_INDENT, _JSON_TRIED = 16, 100
"""So many characters are searched for a text's opening brace, and so many texts are parsed for a first field."""

_MAX_DIMENSIONS = 4096
"""Those of the largest common embeddings. The test takes time with their cube."""

_MIN_LABEL_ROWS = 3
"""A rarer label cannot show a loss, and may be somebody's name."""

_PHRASE_WORDS = 3
"""Values that recur are read as text too if they have this many words. Names of places and people have fewer."""


@dataclass
class DerivedValues:
    features: list[Feature] = field(default_factory=list)
    vocabularies: list[Vocabulary] = field(default_factory=list)
    vectors: dict[str, Floats] = field(default_factory=dict)
    labels: list[Any] = field(default_factory=list)
    """The columns and fields that hold a few labels or a flag."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Columns and fields of which only the nulls are examined, with the reason."""

    def add(self, subject: Any, series: pd.Series, kind: str, role: Role, is_key: bool = False) -> None:
        present = _nulls(subject, series)
        if kind == "other" or (kind == "text" and _is_json(series)):
            self.features.append(present)
            self._add_nested(subject, series)
        elif kind == "text" and role is not Role.LABEL:
            self._add_text(present, series, role, is_key)
        else:
            self._add_column(subject, column := coded(series, kind))
            self.labels += [subject] if column.kind in (Scale.LABEL, Scale.FLAG) else []
            if len(column.labels) > MAX_CODES:
                self.vocabularies.append(Beginnings(present, as_texts(series)))

    def _add_column(self, subject: Any, column: CodedColumn) -> None:
        if column.kind == Scale.LABEL:
            rows = np.bincount(column.values[column.values >= 0].astype(int), minlength=len(column.labels))
            column = column.relabelled(sorted(column.labels[n] for n in np.flatnonzero(rows >= _MIN_LABEL_ROWS)))
        if column.kind != Scale.DATE:
            self.features.append(Feature(f.Sum({subject: 1.0}), column.kind, column.values, column.labels))
            return
        hours = Feature(f.Hour(subject), Scale.NUMBER, column.values // HOUR % 24)
        self.features.append(Feature(f.Moment(subject), Scale.DATE, column.values))
        if len(hours.distinct) > 1:
            self.features.append(hours)

    def _add_text(self, present: Feature, series: pd.Series, role: Role, is_key: bool) -> None:
        subject: Any = present.subject
        texts = as_texts(series)
        if role is Role.KEY:
            self._add_column(subject, coded(series, "text"))
        else:
            self.features.append(present)
        if role is not Role.TEXT:
            self.vocabularies.append(Beginnings(present, texts))
        if is_key:
            return
        is_prose = role is Role.TEXT or np.nanmean([0, *counted(texts, "word")]) >= _PHRASE_WORDS
        units = f.UNITS if is_prose else ("character",)
        counts = (Feature(f.Sum({f.Count(subject, u): 1.0}), Scale.NUMBER, counted(texts, u)) for u in units)
        self.features += [count for count in counts if len(count.distinct) > 1]
        if is_prose or role is Role.IDENTIFIER:
            self.vocabularies.append(Vocabulary(present, texts))

    def _add_nested(self, subject: Any, series: pd.Series) -> None:
        name = subject if isinstance(subject, str) else write_value(subject)
        if (vectors := _vectors(series)) is not None:
            self.vectors[name] = vectors
            return
        paths: Counter[tuple[str, ...]] = Counter()
        if isinstance(subject, str):
            paths.update(path for value in series.dropna().tolist() for path in _paths(value))
        if not paths:
            self.skipped[name] = "holds lists or bytes"
        elif len(paths) > MAX_FIELDS:
            self.skipped[name] = f"has more fields than the {MAX_FIELDS} that are examined"
        for path in sorted(paths, key=lambda path: (-paths[path], path))[:MAX_FIELDS]:
            value = f.Field(subject, path)
            field = path[-1].strip() or "field"
            alone = FrameTable(pa.table({field: derive(value, series)}), labels=[field])
            ((label, typed),) = alone.sample_rows(list(alone.kinds), None, 0).items()
            self.add(value, typed, alone.kinds[str(label)], alone.roles[str(label)])


def values_of(sample: pd.DataFrame, table: Table, key: Collection[str], split_by: Collection[str]) -> DerivedValues:
    """A split may choose its groups in any way, so of `split_by` only the nulls are examined."""
    values = DerivedValues()
    for name in map(str, sample):
        if name in split_by:
            values.features.append(_nulls(name, sample[name]))
        else:
            values.add(name, sample[name], table.kinds[name], table.roles[name], name in key)
    return values


def _nulls(subject: Any, series: pd.Series) -> Feature:
    return Feature(f.Sum({subject: 1.0}), Scale.OPAQUE, np.where(series.isna(), np.nan, 0.0))


def as_texts(series: pd.Series) -> pa.Array:
    texts = pa.array(series.astype("string[pyarrow]")).cast(pa.large_string())
    return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts


def counted(texts: pa.Array, unit: Any) -> Floats:
    return np.asarray(derive(f.Count("text", unit), texts).to_numpy(zero_copy_only=False), dtype=float)


def _is_json(series: pd.Series) -> bool:
    """Whether most texts look like JSON objects, and one of the first is. The others have no fields."""
    texts = series.dropna().astype("string").str[:_JSON_INDENT].str.lstrip()
    objects = series.dropna()[texts.str.startswith("{").to_numpy(bool)]
    return 2 * len(objects) > (texts != "").sum() and any(any(_paths(text)) for text in objects[:_JSON_TRIED])


def _paths(value: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The way to each value in a dictionary, or in the JSON text of one."""
    if not above and isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, list) and value and all(isinstance(pair, tuple) and len(pair) == 2 for pair in value):
        value = dict(value)  # A map reaches pandas as a list of pairs.
    if isinstance(value, dict) and len(above) < _MAX_DEPTH:
        for name, inner in value.items():
            if isinstance(name, str):
                yield from _paths(inner, (*above, name))
    elif above and value is not None:
        yield above


def _vectors(series: pd.Series) -> Floats | None:
    """If most lists are floats of one length: a row for each, with NaN for the others. Token ids are no vector."""
    lengths = np.array([len(cell) if isinstance(cell, list | tuple | np.ndarray) else 0 for cell in series.tolist()])
    present = lengths == np.bincount(lengths[lengths > 0], minlength=1).argmax()
    if 2 * present.sum() <= np.count_nonzero(lengths) or not lengths.any():
        return None
    try:
        rows = np.array(series[present].tolist())
    except ValueError:
        return None
    if rows.ndim != 2 or rows.dtype.kind != "f" or not 0 < rows.shape[1] <= _MAX_DIMENSIONS:
        return None
    vectors = np.full((len(series), rows.shape[1]), np.nan)
    vectors[present] = rows
    return vectors
