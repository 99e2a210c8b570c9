"""The design matrix, which is dense unless categories make it wide, and the few products that a fit needs of it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Design = Any
"""A NumPy array, or a SciPy array of compressed sparse rows. Its last column is all ones."""


def dense(matrix: Design) -> NDArray[np.float64]:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def scale_rows(design: Design, factors: NDArray[np.float64]) -> Design:
    if not sparse.issparse(design):
        return design * factors[:, None]
    values = design.data * np.repeat(factors, np.diff(design.indptr))
    return sparse.csr_array((values, design.indices, design.indptr), shape=design.shape)


def scale_columns(design: Design, factors: NDArray[np.float64]) -> Design:
    if not sparse.issparse(design):
        return design * factors
    return sparse.csr_array((design.data * factors[design.indices], design.indices, design.indptr), shape=design.shape)


def prepend(columns: NDArray[np.float64], design: Design) -> Design:
    if sparse.issparse(design):
        return sparse.hstack([sparse.csr_array(columns), design], format="csr")
    joined = np.empty((len(design), columns.shape[1] + design.shape[1]), order="F")
    joined[:, : columns.shape[1]], joined[:, columns.shape[1] :] = columns, design
    return joined


def column(design: Design, index: int) -> NDArray[np.float64]:
    return design @ np.eye(1, design.shape[1], index)[0] if sparse.issparse(design) else design[:, index]


def feature_columns(design: Design) -> Iterator[NDArray[np.float64]]:
    """Every column but the ones, each dense."""
    if not sparse.issparse(design):
        yield from design.T[:-1]
        return
    by_column = design.tocsc()
    for start, end in pairwise(by_column.indptr[:-1]):
        values = np.zeros(design.shape[0])
        values[by_column.indices[start:end]] = by_column.data[start:end]
        yield values


def sums_by(labels: NDArray[np.intp], count: int) -> sparse.csc_array:
    """The matrix that adds up the rows with each label."""
    return sparse.csc_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)), shape=(count, len(labels)))
