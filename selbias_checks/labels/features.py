"""From feature columns to the design matrix: scaled numbers, indicators for categories, and a last column of ones."""

import datetime
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.errors import InputError
from selbias_checks.labels.flags import factorize
from selbias_checks.tables.base import ColumnKind

MAX_LEVELS = 50
MAX_DESIGN_COLUMNS = 1000

_INDICATOR = 0.4
"""The height of a 0/1 column. It narrows the prior of a level's effect, which few cases may inform."""
_NUMBER_AS_TEXT = re.compile(r"[-+(]?[$€£]?\s*[-+]?\d[\d.,'\s]*(e[-+]?\d+)?\s*[%$€£)]?", re.IGNORECASE)
_MAX_NUMBERED_LEVELS = 20
_MAX_NOTES = 20


@dataclass(frozen=True)
class Feature:
    name: str
    values: NDArray[np.float64]
    """Numbers, with NaN where missing; or for a categorical feature, each row's level."""
    categorical: bool
    note: str | None = None


def categories(values: pd.Series) -> tuple[NDArray[np.intp], list[str]]:
    """Each row's level, and the levels' names in sorted order. Null and blank text are the level ""."""
    codes, labels = factorize(values)
    names = np.array([label_text(label).strip() for label in labels], dtype=object)
    used = np.bincount(codes, minlength=len(names)) > 0
    levels = np.zeros(len(names), dtype=np.intp)
    levels[used], distinct = pd.factorize(names[used], sort=True)
    return levels[codes], list(distinct)


def label_text(label: object) -> str:
    """The same text however a back end types the value: 3, 3.0 and Decimal(3) are "3", and a midnight is its date."""
    if isinstance(label, Decimal):
        label = float(label)
    if isinstance(label, datetime.datetime):
        return str(label).removesuffix(" 00:00:00")
    if isinstance(label, float) and label.is_integer() and abs(label) < 1e16:
        return str(int(label))
    return "" if label is None else str(label)


def read_feature(values: pd.Series, kind: ColumnKind) -> Feature:
    name = str(values.name)
    if kind in ("date", "other"):
        raise InputError(f"Feature {name!r} holds dates or nested values. Convert it to numbers or leave it out.")
    if kind != "text":
        numbers = values.to_numpy(dtype=np.float64, na_value=np.nan)
        missing = ~np.isfinite(numbers)
        note = f"Feature {name!r} is missing or infinite in {missing.sum():,} rows, which are kept and marked as such."
        return Feature(name, np.where(missing, np.nan, numbers), False, note if missing.any() else None)
    levels, names = categories(values)
    numbered = [text for text in names if _NUMBER_AS_TEXT.fullmatch(text)]
    if len(numbered) > max(_MAX_NUMBERED_LEVELS, len(names) / 2) and not isinstance(values.dtype, pd.CategoricalDtype):
        raise InputError(
            f"Feature {name!r} holds numbers written as text, such as {numbered[-1]!r}. "
            "Convert it to numbers, or to a categorical type if they are codes."
        )
    if len(names) <= MAX_LEVELS:
        return Feature(name, levels.astype(np.float64), True)
    commonest = np.argsort(-np.bincount(levels), kind="stable")[: MAX_LEVELS - 1]
    note = f"Feature {name!r} has {len(names):,} levels; all but the {len(commonest)} commonest are pooled."
    return Feature(name, np.where(np.isin(levels, commonest), levels, -1.0), True, note)


def design_matrix(features: Sequence[Feature], order: NDArray[np.integer]) -> tuple[NDArray[np.float64], list[str]]:
    """The matrix with its rows in `order`, and notes on how the features were treated."""
    notes = [feature.note for feature in features if feature.note]
    widths = [_width(feature) for feature in features]
    if sum(widths) > MAX_DESIGN_COLUMNS:
        raise InputError(
            f"The features make {sum(widths):,} columns once categories are spelled out, "
            f"and the limit is {MAX_DESIGN_COLUMNS:,}. Choose fewer features."
        )
    design = np.empty((len(order), sum(widths) + 1), order="F")
    filled = 0
    for feature in features:
        before = filled
        for column in _columns(feature.values[order], feature.categorical):
            if column.min() < column.max():
                design[:, filled] = column - column.mean()
                filled += 1
        if filled == before:
            notes.append(f"Feature {feature.name!r} is the same in every row and tells nothing.")
    design[:, filled] = 1
    if len(notes) > _MAX_NOTES:
        notes[_MAX_NOTES:] = [f"Further notes on features, not shown: {len(notes) - _MAX_NOTES:,}."]
    return design[:, : filled + 1], notes


def _width(feature: Feature) -> int:
    return len(pd.unique(feature.values)) if feature.categorical else 1 + bool(np.isnan(feature.values).any())


def _columns(values: NDArray[np.float64], categorical: bool) -> Iterator[NDArray[np.float64]]:
    if categorical:
        levels = np.unique(values)
        # Every level has a column, so that no result depends on which comes first. Two levels need only one.
        yield from (_INDICATOR * (values == level) for level in levels[int(len(levels) == 2) :])
        return
    missing = np.isnan(values)
    known = values[~missing]
    if len(known) and known.min() < known.max():
        known = known / np.abs(known).max()  # Or else squares of values near 1e300 overflow.
        scaled = np.zeros(len(values))
        scaled[~missing] = (known - known.mean()) / known.std()
        yield scaled
    yield _INDICATOR * missing
