"""Guards on EXP and INV under `auto`. Taken alone, both read any skew as selection."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.findings.candidate import Candidate
from selbias_checks.selection.findings.finding import Doubt
from selbias_checks.selection.guards.alternatives import advantage_over_alternatives
from selbias_checks.selection.numerics.asymmetry import asymmetry_p_value
from selbias_checks.selection.numerics.shape import Floats

_LOPSIDED = 1e-4
"""The level of the test of fit. It is low because a true cut must not be dismissed by chance."""
_PLAINLY_LOPSIDED = 1e-12
"""No error in a rough boundary's direction gives this, so the costly fits are skipped."""
_FIT_TEST_ROWS = 2000
"""With more rows than this, the test of fit would reject the slight skew that every real table has."""
_TRACE = 0.8
"""The share of a margin's variance that other findings' margins explain, when it is their trace."""
_COST_PER_COLUMN = 2.0
"""In log-likelihood, for each column after the second: rules on many are rare, and misfits on many are not."""


def plain_doubt(candidate: Candidate, found: Sequence[Floats], rng: np.random.Generator) -> Doubt | None:
    """The doubts that need no further fit. `found` holds the margins of what other detectors found."""
    if found:
        others = np.column_stack([*found, np.ones(candidate.sample.rows)])
        residual = candidate.margin - others @ np.linalg.lstsq(others, candidate.margin, rcond=None)[0]
        if residual.var() < (1 - _TRACE) * candidate.margin.var():
            return Doubt.TRACE
    if len(candidate.affected) == 1:
        return Doubt.ONE_COLUMN
    return Doubt.LOPSIDED if _symmetry_along(candidate.sample, candidate.weights, rng) < _PLAINLY_LOPSIDED else None


def _symmetry_along(sample: Sample, weights: Floats, rng: np.random.Generator) -> float:
    """A p-value. Selection from an elliptical population leaves the rows symmetric along the boundary."""
    y, _, whitening = sample.whitened
    along = np.linalg.svd(np.linalg.solve(whitening, weights)[None])[2][1:].T
    return asymmetry_p_value(y[:_FIT_TEST_ROWS] @ along, rng)


def against_alternatives(
    candidate: Candidate, weights: Floats, log_likelihood: float, level: float, rng: np.random.Generator
) -> Candidate:
    """Test the selection model, of these weights and likelihood: first its fit, then against harmless models.

    Were an alternative true, the advantage over it would be about normal with some mean -m and variance 2m.
    The chance of an advantage L is then largest at m = L, where it is Phi(-sqrt(2L)).
    """
    if _symmetry_along(candidate.sample, weights, rng) < _LOPSIDED:
        return dataclasses.replace(candidate, doubt=Doubt.LOPSIDED)
    advantage, alternative, converged = advantage_over_alternatives(candidate.sample, candidate.weights, log_likelihood)
    advantage -= _COST_PER_COLUMN * max(len(candidate.affected) - 2, 0)
    p_value = float(ndtr(-math.sqrt(2 * advantage))) if advantage > 0 else 1.0
    candidate = dataclasses.replace(candidate, borderline=advantage > 0, converged=candidate.converged and converged)
    if p_value > level:
        return dataclasses.replace(candidate, doubt=alternative)
    return dataclasses.replace(candidate, p_value=max(candidate.p_value, p_value))
