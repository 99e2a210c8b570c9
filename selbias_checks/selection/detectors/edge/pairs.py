"""Rough directions on two columns, for cuts with exceptions. The hull rests on those, and has no face at the cut."""

import math

import numpy as np

from selbias_checks.selection.data.sample import FEWEST_ROWS, Sample
from selbias_checks.selection.detectors.edge.copula import rank_correlations
from selbias_checks.selection.numerics.shape import Floats
from selbias_checks.selection.numerics.sharpness import MOST_EXCEPTIONS

_ANGLES = (np.arange(16) + 0.5) * (2 * math.pi / 16)
"""A plane settles on its edge from half the space between two of these."""
_MOST_STARTS = 5
"""Each takes two fits, which is several times the cost of a face."""
_LEAST_BEHIND = 1.3 * MOST_EXCEPTIONS
"""Without a cut, the share of synthetic rows behind the last rows is that of the rows there."""
_MOST_CORRELATION = 0.99
"""Keeps the directions finite for a column and its copy."""


def pair_starts(sample: Sample, synthetic: Floats) -> list[dict[str, float]]:
    """Weights for the pairs with the most synthetic rows behind their last rows, each on the rows that have both."""
    real = np.ascontiguousarray(sample.z.T, dtype=np.float32)
    synthetic = np.ascontiguousarray(synthetic.T, dtype=np.float32)
    correlations, starts = rank_correlations(sample).clip(-_MOST_CORRELATION, _MOST_CORRELATION), []
    for i, j in zip(*np.triu_indices(sample.width, 1), strict=True):
        pair = real[[i, j]]
        pair = pair[:, ~np.isnan(pair[0] + pair[1])]
        if pair.shape[1] < FEWEST_ROWS:
            continue
        # The angles are even where the pair is uncorrelated.
        second = np.sin(_ANGLES) / math.sqrt(1 - correlations[i, j] ** 2)
        weights = np.column_stack([np.cos(_ANGLES) - correlations[i, j] * second, second]).astype(np.float32)
        last = round(MOST_EXCEPTIONS * pair.shape[1])
        limits = np.partition(weights @ pair, last, axis=1)[:, [last]]
        behind = (weights @ synthetic[[i, j]] < limits).sum(axis=1)
        first, other = weights[behind.argmax()].tolist()
        starts.append((behind.max() / synthetic.shape[1], {sample.names[i]: first, sample.names[j]: other}))
    starts.sort(key=lambda start: -start[0])
    return [named for share, named in starts[:_MOST_STARTS] if share > _LEAST_BEHIND]
