"""Columns that are computed from others. They would put an edge in any search over several columns."""

import numpy as np

from selbias_checks.selection.data.sample import Sample

_SAME_ORDER = 0.9999
"""A correlation of normal scores that only a function of a column reaches, such as its square or logarithm."""
_MOST_ROUNDING = 1e-3
"""The share of a column's variance that rounding is ever taken to explain."""
_ROUNDING_MARGIN = 1.5
"""Over the variance of even rounding errors, which real ones only roughly are."""
_LEAST_SLOPE = 0.01
"""On standardised columns. One with less is not named as a source."""


def derived_columns(sample: Sample) -> dict[str, str]:
    """For complete rows: each column that earlier ones give, exactly or to within rounding, and how."""
    # Shrinking whole rows keeps exact relations and stops one wild row from faking one.
    shrink = 1 / np.maximum(1, np.abs(sample.z).max(axis=1, keepdims=True) / 3)
    design = np.column_stack([sample.z, np.ones(sample.rows)]) * shrink
    gram = design.T @ design / sample.rows
    rounding = np.square(np.minimum(sample.cells, np.median(sample.cells, axis=0))).mean(axis=0) / 12
    order = np.abs(np.atleast_2d(np.corrcoef(sample.scores.T)))
    kept: list[int] = []
    derived = {}
    for j, name in enumerate(sample.names):
        basis = [*kept, -1]
        slopes = np.linalg.lstsq(gram[np.ix_(basis, basis)], gram[basis, j], rcond=None)[0]
        residual = gram[j, j] - slopes @ gram[basis, j]
        from_rounding = rounding[j] + np.square(slopes[:-1]) @ rounding[kept]
        allowed = min(_ROUNDING_MARGIN * from_rounding, _MOST_ROUNDING * gram[j, j])
        if kept and residual <= max(allowed, 1e-9 * gram[j, j]):
            sources = [sample.names[k] for k, slope in zip(kept, slopes, strict=False) if abs(slope) > _LEAST_SLOPE]
            derived[name] = f"collinear with {', '.join(sources)}"
        elif twins := [k for k in kept if order[j, k] > _SAME_ORDER]:
            derived[name] = f"computed from {sample.names[twins[0]]}"
        else:
            kept.append(j)
    return derived
