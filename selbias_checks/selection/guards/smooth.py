"""Guards on EXP and INV under `auto`. Taken alone, both read any skew as selection."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import null_space
from scipy.special import ndtr

from selbias_checks.selection.candidate import Candidate
from selbias_checks.selection.detectors.base import Search
from selbias_checks.selection.detectors.edge.ghosts import normal_scores
from selbias_checks.selection.detectors.exp.gaussian import fit_gaussian, gaussian_candidate
from selbias_checks.selection.detectors.inv.asymmetry import asymmetry_p_value
from selbias_checks.selection.detectors.inv.boundary import inv_candidate
from selbias_checks.selection.doubt import Doubt
from selbias_checks.selection.guards import rivals
from selbias_checks.selection.sample import Floats, Sample, whitener

_FIT_TEST_ROWS = 2000
"""With more rows than this, the test of fit would reject the slight skew that every real table has."""


def guarded_exp(search: Search) -> Candidate:
    sample, rng, found = search.sample, search.rng, _found(search)
    fit = fit_gaussian(sample.z, rng, quick=True)
    exp = gaussian_candidate(sample, fit)
    if _plain_doubt(sample, exp, found) not in (Doubt.TRACE, Doubt.BESIDE_A_CUT):
        fit = fit_gaussian(sample.z, rng)
        exp = gaussian_candidate(sample, fit)
    if (doubt := _plain_doubt(sample, exp, found)) or exp.p_value > search.options.alpha:
        return dataclasses.replace(exp, doubt=doubt)
    exp = _against_rivals(sample, exp, rivals.selected_gaussian(sample, float(fit.gain.mean())), search.level)
    return _unless_lopsided(sample, exp, fit.whitening @ fit.theta[: sample.width], rng)


def guarded_inv(search: Search) -> Candidate:
    sample, rng, alpha = search.sample, search.rng, search.options.alpha
    inv = inv_candidate(sample, rng, quick=True)
    if (doubt := _plain_doubt(sample, inv, _found(search))) or inv.p_value > alpha:
        return dataclasses.replace(inv, doubt=doubt)
    scores = normal_scores(sample.z)
    if asymmetry_p_value(scores @ whitener(np.cov(scores.T) + 1e-9 * np.eye(sample.width)), rng) > alpha:
        return dataclasses.replace(inv, doubt=Doubt.SKEWED_COLUMNS)
    log_likelihood, weights = rivals.selected_symmetric(sample, inv.weights, inv.offset)
    inv = _unless_lopsided(sample, inv, weights, rng)
    return inv if inv.doubt else _against_rivals(sample, inv, log_likelihood, search.level)


def _found(search: Search) -> list[Candidate]:
    return [
        other
        for other in search.earlier
        if other.p_value <= search.level and other.doubt != Doubt.FAINT and not (other.assumption and other.doubt)
    ]


def _plain_doubt(sample: Sample, candidate: Candidate, found: Sequence[Candidate]) -> Doubt | None:
    if found:
        root = np.linalg.inv(whitener(sample.robust_shape[1]))
        normals, own = root @ np.column_stack([other.weights for other in found]), root @ candidate.weights
        explained = normals @ np.linalg.lstsq(normals, own, rcond=None)[0]
        if explained @ explained > 0.8 * own @ own:
            return Doubt.TRACE
        if any(other.sharp and not other.doubt and other.lost_fraction > 0.1 for other in found):
            return Doubt.BESIDE_A_CUT
    return Doubt.ONE_COLUMN if len(candidate.affected) == 1 else None


def _unless_lopsided(sample: Sample, candidate: Candidate, weights: Floats, rng: np.random.Generator) -> Candidate:
    """Beating the rivals is not enough if no model fits. Selection leaves the rows symmetric along the boundary."""
    if candidate.doubt:
        return candidate
    center, scatter = sample.robust_shape
    whitening = whitener(scatter)
    along = null_space(np.linalg.solve(whitening, weights)[None])
    if asymmetry_p_value((sample.z[:_FIT_TEST_ROWS] - center) @ whitening @ along, rng) > 1e-4:
        return candidate
    return dataclasses.replace(candidate, doubt=Doubt.LOPSIDED, borderline=False)


def _against_rivals(sample: Sample, candidate: Candidate, log_likelihood: float, level: float) -> Candidate:
    """Were a rival true, the advantage over it would be about normal with some mean -m and variance 2m.

    The chance of an advantage L is then largest at m = L, where it is Phi(-sqrt(2L)).
    """
    advantage, rival, converged = rivals.advantage_over_rivals(sample, candidate.weights, log_likelihood)
    p_value = float(ndtr(-math.sqrt(2 * advantage))) if advantage > 0 else 1.0
    if p_value > level:
        return dataclasses.replace(candidate, doubt=rival, borderline=advantage > 0)
    return dataclasses.replace(
        candidate, p_value=max(candidate.p_value, p_value), borderline=True, converged=candidate.converged and converged
    )
