"""EXP under `auto`."""

import dataclasses

from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.detectors.base import DetectorInput
from selbias_checks.selection.detectors.exp.gaussian import fit_gaussian, gaussian_candidate
from selbias_checks.selection.detectors.smooth import found_margins
from selbias_checks.selection.findings.candidate import Candidate
from selbias_checks.selection.findings.finding import Doubt
from selbias_checks.selection.guards.alternatives import selected_gaussian
from selbias_checks.selection.guards.smooth import against_alternatives, plain_doubt

_HOPELESS = 0.5
"""A rough fit with a larger p-value is not finished."""


def guarded_exp(search: DetectorInput, sample: Sample) -> Candidate:
    rng, found = search.rng, found_margins(search, sample)
    rough = gaussian_candidate(sample, fit_gaussian(sample.z, rng, quick=True))
    doubt = plain_doubt(rough, found, rng)
    if doubt in (Doubt.TRACE, Doubt.LOPSIDED) or rough.p_value > _HOPELESS:
        return dataclasses.replace(rough, doubt=doubt)
    fit = fit_gaussian(sample.z, rng)
    candidate = gaussian_candidate(sample, fit)
    if (doubt := plain_doubt(candidate, found, rng)) or candidate.p_value > search.level:
        return dataclasses.replace(candidate, doubt=doubt)
    weights, log_likelihood = fit.whitening @ fit.theta[: sample.width], selected_gaussian(sample, fit.gain)
    return against_alternatives(candidate, weights, log_likelihood, search.level, rng)
