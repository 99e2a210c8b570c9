"""INV under `auto`."""

import dataclasses

import numpy as np

from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.detectors.base import DetectorInput
from selbias_checks.selection.detectors.inv.boundary import inv_candidate
from selbias_checks.selection.detectors.smooth import found_margins
from selbias_checks.selection.findings.candidate import Candidate
from selbias_checks.selection.findings.finding import Doubt
from selbias_checks.selection.guards import alternatives
from selbias_checks.selection.guards.smooth import against_alternatives, plain_doubt
from selbias_checks.selection.numerics.asymmetry import asymmetry_p_value
from selbias_checks.selection.numerics.shape import whitener


def guarded_inv(search: DetectorInput, sample: Sample) -> Candidate | None:
    """None for symmetric rows, on which learning a boundary would take most of the time and show nothing."""
    rng = search.rng
    if (p_value := asymmetry_p_value(sample.whitened[0], rng)) > search.level:
        return None
    candidate = inv_candidate(sample, p_value, rng, quick=True)
    if doubt := plain_doubt(candidate, found_margins(search, sample), rng):
        return dataclasses.replace(candidate, doubt=doubt)
    scores = sample.scores @ whitener(np.cov(sample.scores.T) + 1e-9 * np.eye(sample.width))
    if asymmetry_p_value(scores, rng) > search.level:
        return dataclasses.replace(candidate, doubt=Doubt.SKEWED_COLUMNS)
    log_likelihood, weights = alternatives.selected_symmetric(sample, candidate.weights, candidate.offset)
    return against_alternatives(candidate, weights, log_likelihood, search.level, rng)
