"""INV under `auto`."""

import dataclasses

import numpy as np

from selbias_checks.selection.asymmetry import asymmetry_p_value
from selbias_checks.selection.candidate import Candidate
from selbias_checks.selection.detectors.base import Search
from selbias_checks.selection.detectors.inv.boundary import inv_candidate
from selbias_checks.selection.detectors.smooth import found_margins
from selbias_checks.selection.doubt import Doubt
from selbias_checks.selection.guards import rivals
from selbias_checks.selection.guards.smooth import LOPSIDED, against_rivals, plain_doubt, symmetry_along
from selbias_checks.selection.sample import Sample
from selbias_checks.selection.shape import whitener


def guarded_inv(search: Search, sample: Sample) -> Candidate:
    rng = search.rng
    candidate = inv_candidate(sample, rng, quick=True)
    if (doubt := plain_doubt(candidate, found_margins(search, sample), rng)) or candidate.p_value > search.level:
        return dataclasses.replace(candidate, doubt=doubt)
    scores = sample.scores @ whitener(np.cov(sample.scores.T) + 1e-9 * np.eye(sample.width))
    if asymmetry_p_value(scores, rng) > search.level:
        return dataclasses.replace(candidate, doubt=Doubt.SKEWED_COLUMNS)
    log_likelihood, weights = rivals.selected_symmetric(sample, candidate.weights, candidate.offset)
    if symmetry_along(sample, weights, rng) < LOPSIDED:
        return dataclasses.replace(candidate, doubt=Doubt.LOPSIDED)
    return against_rivals(candidate, log_likelihood, search.level)
