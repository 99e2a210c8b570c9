"""From feature columns to the design matrix: scaled numbers, indicators for categories, and a last column of ones."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from selbias_checks.errors import InputError
from selbias_checks.failure_rate.log.design import Design
from selbias_checks.failure_rate.log.flags import factorize
from selbias_checks.tables.groups import label_text
from selbias_checks.tables.types.columns import ColumnType, Storage

MAX_LEVELS = 50
"""Of one feature. Rarer levels have too few failures for an effect of their own."""
MAX_DESIGN_COLUMNS = 1000
"""The cost of a fit grows with their square, and is near a minute here."""
MAX_DESIGN_VALUES = 250_000_000
"""Rows times features. A fit holds about three copies, of eight bytes a value."""

_INDICATOR = 0.4
"""The height of a 0/1 column. It narrows the prior of a level's effect, which few cases may inform."""
_MAX_CODES = 20
"""Text that looks like numbers or dates is a category only if it has no more values than this."""
_DATE_OR_AMOUNT = re.compile(
    r"""\d{1,4}[-/.]\d{1,2}([-/.]\d{1,4})?([ T].*)?
    | (\d{1,2}[-/. ]*)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/. ]*\d[\d,: ]*
    | (usd|eur|gbp|chf|jpy|cad|aud|inr)[ ]?[\d.,' ]+
    | \d[\d.,']*[ ][a-z]+""",
    re.IGNORECASE | re.VERBOSE,
)
"""Spellings that a table does not read, since they are ambiguous or carry a unit in words."""
_MAX_NOTES = 20  # More would bury the report.
_SPARSE_COLUMNS = 100  # A narrower design is faster dense.
_SPARSE_SHARE = 0.15
"""A wider one is stored sparsely if at most this share of its values are not zero."""


@dataclass(frozen=True)
class Covariate:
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


def read_feature(values: pd.Series, column: ColumnType) -> Covariate:
    name = str(values.name)
    if column.kind == "other":
        raise InputError(f"Feature {name!r} holds nested values. Convert it to numbers or leave it out.")
    if column.kind == "date":
        return _numeric(name, (values.to_numpy() - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
    declared = column.storage is Storage.CATEGORY
    digits = column.notation is not None and column.notation.number.only_digits
    if column.kind != "text" and not declared and not (digits and values.nunique() <= _MAX_CODES):
        return _numeric(name, values.to_numpy(dtype=np.float64, na_value=np.nan))
    levels, names = categories(values)
    measured = list(filter(_DATE_OR_AMOUNT.fullmatch, names))
    if not declared and len(measured) > max(_MAX_CODES, len(names) / 2):
        raise InputError(
            f"Feature {name!r} holds dates or amounts written as text, such as {measured[-1]!r}. "
            "Convert it to dates or numbers, or to a categorical type if they are codes."
        )
    if len(names) <= MAX_LEVELS:
        return Covariate(name, levels.astype(np.float64), True)
    commonest = np.argsort(-np.bincount(levels), kind="stable")[: MAX_LEVELS - 1]
    note = f"Feature {name!r} has {len(names):,} levels; all but the {len(commonest)} commonest are pooled."
    return Covariate(name, np.where(np.isin(levels, commonest), levels, -1.0), True, note)


def _numeric(name: str, numbers: NDArray[np.float64]) -> Covariate:
    missing = ~np.isfinite(numbers)
    if not missing.any():
        return Covariate(name, numbers, False)
    note = f"Feature {name!r} is missing or infinite in {missing.sum():,} rows, which are kept and marked as such."
    return Covariate(name, np.where(missing, np.nan, numbers), False, note)


def design_matrix(features: Sequence[Covariate], order: NDArray[np.integer]) -> tuple[Design, list[slice], list[str]]:
    """The matrix with its rows in `order`, each feature's columns in it, and notes on how the features were treated."""
    notes = [feature.note for feature in features if feature.note]
    widths = [_width(feature) for feature in features]
    if sum(widths) > MAX_DESIGN_COLUMNS:
        raise InputError(
            f"The features make {sum(widths):,} columns once categories are spelled out, "
            f"and the limit is {MAX_DESIGN_COLUMNS:,}. Choose fewer features."
        )
    stored = sum(1 if feature.categorical else width for feature, width in zip(features, widths, strict=True))
    is_sparse = sum(widths) > _SPARSE_COLUMNS and stored < _SPARSE_SHARE * sum(widths)
    if (values := len(order) * (stored if is_sparse else sum(widths))) > MAX_DESIGN_VALUES:
        raise InputError(
            f"The features make {values:,} values over all rows, and the limit is {MAX_DESIGN_VALUES:,}. "
            "Choose fewer features, or a sample of the rows."
        )
    design, sizes = _sparse(features, order) if is_sparse else _dense(features, order, sum(widths))
    constant = [feature.name for feature, size in zip(features, sizes, strict=True) if not size]
    notes += [f"Feature {name!r} is the same in every row and tells nothing." for name in constant]
    if len(notes) > _MAX_NOTES:
        notes[_MAX_NOTES:] = [f"Further notes on features, not shown: {len(notes) - _MAX_NOTES:,}."]
    return design, [slice(*ends) for ends in pairwise(np.cumsum([0, *sizes]).tolist())], notes


def _dense(features: Sequence[Covariate], order: NDArray[np.integer], width: int) -> tuple[Design, list[int]]:
    """The centred design, and how many columns each feature has in it."""
    design, filled, sizes = np.empty((len(order), width + 1), order="F"), 0, []
    for feature in features:
        before = filled
        for column in _columns(feature.values[order], feature.categorical):
            if column.min() < column.max():
                design[:, filled] = column - column.mean()
                filled += 1
        sizes.append(filled - before)
    design[:, filled] = 1
    return design[:, : filled + 1], sizes


def _sparse(features: Sequence[Covariate], order: NDArray[np.integer]) -> tuple[Design, list[int]]:
    """As `_dense`, but the indicators of categories are not centred."""
    blocks, rows = [], np.arange(len(order) + 1, dtype=np.int32)
    for feature in features:
        if feature.categorical and (codes := pd.factorize(feature.values[order], sort=True)[0]).any():
            blocks.append(sparse.csr_array((np.full(len(order), _INDICATOR), codes.astype(np.int32), rows)))
        else:
            blocks.append(sparse.csr_array(_dense([feature], order, 2)[0][:, :-1]))
    ones = sparse.csr_array(np.ones((len(order), 1)))
    return sparse.hstack([*blocks, ones], format="csr"), [block.shape[1] for block in blocks]


def _width(feature: Covariate) -> int:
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
