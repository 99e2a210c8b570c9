"""A sampled column as floats, whatever it holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Label = str | int | float | bool

RARE = -1.0
"""Stands for every label that is too rare to be named."""

LARGEST = float(np.finfo(float).max)
"""Stands for infinity, which lies on the same side of every limit."""

MAX_CODES = 24
"""A number with no more values than this may be a code, so that any set of its values can be a region."""


class Scale(StrEnum):
    NUMBER = "numbers"
    FLAG = "true/false flags"
    DATE = "dates"
    LABEL = "labels"
    OPAQUE = "identifiers or free text"
    """Only whether a row has a value is kept."""


@dataclass(frozen=True, eq=False)
class CodedColumn:
    kind: Scale
    values: Floats
    """NaN for null. A date is in seconds since 1970, and a label is its position in `labels`, or `RARE`."""
    labels: tuple[Label, ...] = ()

    @property
    def blank(self) -> bool:
        return bool(np.isnan(self.values).all())

    def opaque(self) -> "CodedColumn":
        return CodedColumn(Scale.OPAQUE, np.where(np.isnan(self.values), np.nan, 0.0))

    def relabelled(self, labels: Sequence[Label]) -> "CodedColumn":
        """The same rows, coded by `labels`. Any other label becomes `RARE`."""
        position = {label: float(n) for n, label in enumerate(labels)}
        codes = np.array([*(position.get(label, RARE) for label in self.labels), np.nan, RARE])
        return CodedColumn(self.kind, codes[np.nan_to_num(self.values, nan=-2).astype(int)], tuple(labels))

    def series(self) -> pd.Series:
        """The values in their own type, with `RARE` as a label that no rule names."""
        if self.kind == Scale.DATE:
            return pd.Series(np.round(self.values * 1e6).astype("datetime64[us]"))
        if self.kind == Scale.LABEL:
            labels = np.array([*self.labels, None, "\0"], dtype=object)
            return pd.Series(labels[np.nan_to_num(self.values, nan=-2).astype(int)], dtype=object)
        return pd.Series(self.values)


def coded(series: pd.Series, kind: str) -> CodedColumn:
    """A column of `Table.sample_rows`, given its entry in `Table.kinds`. It must not be nested."""
    if kind in ("number", "boolean"):
        numbers = series.to_numpy(np.float64, na_value=np.nan).clip(-LARGEST, LARGEST)
        return CodedColumn(Scale.NUMBER if kind == "number" else Scale.FLAG, numbers)
    if kind == "date":
        dates = series.to_numpy("datetime64[us]")
        return CodedColumn(Scale.DATE, np.where(np.isnat(dates), np.nan, dates.astype(np.int64) / 1e6))
    codes, distinct = pd.factorize(series)
    return CodedColumn(Scale.LABEL, np.where(codes < 0, np.nan, codes), tuple(distinct.tolist()))
