"""From a segment's values to the samples that detectors see, however wide it is and whatever nulls it has."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from selbias_checks.selection.data.derived import derived_columns
from selbias_checks.selection.data.placeholders import find_placeholders
from selbias_checks.selection.data.sample import FEWEST_ROWS, ROWS_PER_COLUMN, Sample
from selbias_checks.selection.numerics.shape import Floats

MOST_TOGETHER = 50
"""The time grows with the number of pairs, and these have over a thousand."""
TOO_COARSE = "too few different values for this method"
_SCREEN_ROWS = 2000
"""On these, a co-skewness is known to about 0.03."""
_FEWEST_VALUES = 5
"""A selected bell has four parameters, so it takes the shares of five values to fit one."""


@dataclass(frozen=True)
class Prepared:
    columns: dict[str, Floats]
    """Every column's values, with NaN for infinities and placeholders."""
    placeholders: dict[str, list[float]]
    set_aside: dict[str, str]
    """The reason for each. A derived column is only left out of `joint`."""
    samples: tuple[Sample, Sample, Sample] | None
    """`DetectorInput.sample`, `DetectorInput.screened` and `DetectorInput.joint`; None if no column varies."""


def prepare(names: Sequence[str], values: Floats, dates: Sequence[str] = (), family: str | None = None) -> Prepared:
    """With `family`, only a model of that kind will be fitted, and columns that cannot support it are set aside."""
    columns, placeholders, set_aside = {}, {}, {}
    for name, given in zip(names, values.T, strict=True):
        column = columns[name] = np.where(np.isfinite(given), given, np.nan)
        if name not in dates and (codes := find_placeholders(column)):
            placeholders[name] = codes
            column[np.isin(column, codes)] = np.nan
        present = column[~np.isnan(column)] / 2
        if len(present) < FEWEST_ROWS or not np.ptp(present):
            set_aside[name] = "mostly empty" if len(present) < FEWEST_ROWS else "constant"
        elif family and not _supports_model(present, family):
            set_aside[name] = TOO_COARSE
    varied = [name for name in names if name not in set_aside]
    if not varied:
        return Prepared(columns, placeholders, set_aside, None)
    sample = Sample.of(varied, np.array([columns[name] for name in varied]).T, dates, placeholders)
    screened = _screen_columns(sample)
    joint, derived = _joint_rows(screened)
    return Prepared(columns, placeholders, set_aside | derived, (sample, screened, joint))


def _supports_model(values: Floats, family: str) -> bool:
    """A density cannot put most rows on one value. Counts can be mostly zero, but their fit rests on the others."""
    counts = np.unique(values, return_counts=True)[1]
    if family == "poisson":
        return bool(len(values) - counts.max() >= ROWS_PER_COLUMN)
    return bool(len(counts) >= _FEWEST_VALUES and counts.max() <= len(values) / 2)


def _screen_columns(sample: Sample) -> Sample:
    """The columns that a rule on several might use. Of too many, those in the most lopsided pairs.

    A cut on several columns gives their normal scores a co-skewness, `mean(x * x * y)`, that a copula lacks.
    """
    numbers = sample.take(name for name in sample.names if name not in sample.dates)
    if numbers.width <= MOST_TOGETHER:
        return numbers
    return numbers.take(_most_lopsided(numbers, MOST_TOGETHER))


def _joint_rows(screened: Sample) -> tuple[Sample, dict[str, str]]:
    """Complete rows on as many columns as leave half of the rows, and the derived columns that were taken out."""
    names, missing = list(screened.names), np.isnan(screened.z)
    while len(names) > 1 and np.count_nonzero(~missing.any(axis=1)) < max(screened.rows / 2, FEWEST_ROWS):
        sparsest = int(missing.sum(axis=0).argmax())
        del names[sparsest]
        missing = np.delete(missing, sparsest, axis=1)
    joint = screened.on(names)
    joint = joint.take(name for name, column in zip(names, joint.z.T, strict=True) if np.ptp(column))
    if joint.width < 2:
        return joint, {}
    if joint.rows < ROWS_PER_COLUMN * joint.width / 2:  # With so few rows, any column is nearly a sum of the others.
        joint = joint.take(_most_lopsided(joint, joint.rows // ROWS_PER_COLUMN))
    derived = derived_columns(joint)
    joint = joint.take(name for name in joint.names if name not in derived)
    if joint.rows < ROWS_PER_COLUMN * joint.width:
        joint = joint.take(_most_lopsided(joint, joint.rows // ROWS_PER_COLUMN))
    return screened.on(joint.names), derived


def _most_lopsided(sample: Sample, count: int) -> list[str]:
    scores = sample.scores[:_SCREEN_ROWS]
    squares = np.square(scores)
    skew = np.square((squares - squares.mean(axis=0)).T @ scores)
    np.fill_diagonal(skew, 0)
    best = np.argsort(-(skew + skew.T).max(axis=0), kind="stable")[:count]
    return [sample.names[j] for j in sorted(best)]
