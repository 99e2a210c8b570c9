"""The test of a column of vectors for a direction along which rows were lost."""

import math

import numpy as np

from selbias_checks.new_selection.search.columns import Floats, Scale
from selbias_checks.new_selection.search.conditions import Span
from selbias_checks.new_selection.search.contrast import Contrast
from selbias_checks.new_selection.search.features import Feature
from selbias_checks.tables.filters import Sum

_LIMITS = 200
"""Places along the direction at which a limit is tried."""


def lost_direction(name: str, vectors: Floats, contrast: Contrast, rng: np.random.Generator) -> tuple[Span, float]:
    """The far end of the direction that best tells lost rows from kept ones, and the logarithm of its p-value.

    Each half of the rows is projected on a direction that was fitted on the other, so no row is placed by its own
    mark. The p-value takes the better half alone, since the two are not independent.

    Args:
        vectors: A row for each sampled row, with NaN where it has none.
    """
    usable = rng.permutation(contrast.rows[np.isfinite(vectors[contrast.rows]).all(axis=1)])
    lost = np.zeros(len(vectors))
    lost[contrast.rows] = contrast.group == 0
    places, halves = np.full(len(vectors), np.nan), (usable[::2], usable[1::2])
    for fitted, held in (halves, halves[::-1]):
        if len(fitted) and len(held):
            along = vectors[held] @ _discriminant(vectors[fitted], lost[fitted])
            places[held] = (along - along.mean()) / (along.std() or 1)
    feature = Feature(Sum({name: 1.0}), Scale.NUMBER, places)
    log_p = 0.0
    for half in halves:
        rows = contrast.without(~np.isin(np.arange(len(vectors)), half))
        log_p = min(log_p, rows.log_p_value(rows.count(_far_end(feature, rows).mask)) + math.log(2 * _LIMITS))
    return _far_end(feature, contrast), log_p


def _discriminant(vectors: Floats, lost: Floats) -> Floats:
    """Ridge regression of the marks. The penalty is the mean variance, so the vectors' unit does not matter."""
    centred = vectors - vectors.mean(axis=0)
    centred /= abs(centred).max() or 1
    scatter = (centred.T @ centred).astype(float)
    penalty = np.trace(scatter) / len(scatter) or 1
    return np.linalg.solve(scatter + penalty * np.eye(len(scatter)), centred.T @ lost)


def _far_end(feature: Feature, contrast: Contrast) -> Span:
    places = feature.values[contrast.rows]
    ordered = np.sort(places[~np.isnan(places)])
    spans = [Span(feature, float(low)) for low in ordered[:: len(ordered) // _LIMITS + 1]]
    return max(spans, key=lambda span: contrast.evidence_of(span.mask), default=Span(feature, 0.0))
