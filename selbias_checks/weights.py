"""Weights that offset selection, for the rows that survived it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_LEAST_PROBABILITY = 0.01
"""Weights treat rarer rows as this likely, so that no single row can dominate a fit."""


@dataclass(frozen=True)
class SelectionWeights:
    """One entry for each row of the frame, in its order."""

    probabilities: NDArray[np.float64]
    """The chance that a row like this one was kept; NaN where a value that it depends on is null or infinite."""
    weights: NDArray[np.float64]
    """Inverse probabilities with mean 1, for scikit-learn's `sample_weight`; 0 where the probability is NaN."""
    effective_sample_size: float
    """How many unweighted rows carry as much information: `sum(w)^2 / sum(w^2)`."""


def inverse_weights(probabilities: NDArray[np.float64]) -> SelectionWeights:
    """The weights for rows with these chances of being kept, of which at least one is not NaN."""
    usable = ~np.isnan(probabilities)
    weights = np.where(usable, 1 / np.maximum(probabilities, _LEAST_PROBABILITY), 0.0)
    weights /= weights[usable].mean()
    return SelectionWeights(probabilities, weights, float(weights.sum() ** 2 / np.square(weights).sum()))
