"""The arrays that a model is fitted to."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.failure_rate.log.design import Design, prepend

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Cases:
    """What the model is fitted to, one entry for each case."""

    design: Design
    maker: NDArray[np.intp]
    maker_count: int
    accepted: Mask
    labelled: Mask
    failed: Mask
    independent: int | None = None
    """Where applicants recur: this many cases at the front have one applicant each, and the rest repeat them."""

    def __len__(self) -> int:
        return len(self.maker)

    def take(self, rows: slice | NDArray[np.intp]) -> "Cases":
        return Cases(
            self.design[rows],
            self.maker[rows],
            self.maker_count,
            self.accepted[rows],
            self.labelled[rows],
            self.failed[rows],
        )

    def head(self, count: int | None = None) -> "Cases":
        """A random sample of up to `count` cases, with no applicant twice. Fits and tests take these as independent."""
        return self.take(slice(min(count or len(self), self.independent or len(self))))

    def with_columns(self, columns: Array) -> "Cases":
        """The new columns come first."""
        return dataclasses.replace(self, design=prepend(columns - columns.mean(axis=0), self.design))


def maker_cells(cases: Cases, stratum: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each case's pair of stratum and decision maker, and the pairs in order, as `stratum * maker_count + maker`."""
    return pd.factorize(stratum * cases.maker_count + cases.maker, sort=True)
