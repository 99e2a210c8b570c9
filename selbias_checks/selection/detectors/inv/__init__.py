"""INV: a population that has a symmetry, and rows whose images under it are missing."""

from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.detectors.base import Detector, DetectorInput
from selbias_checks.selection.detectors.smooth import fit_smooth
from selbias_checks.selection.findings.candidate import Candidate


def _find(search: DetectorInput) -> list[Candidate]:
    # Imported here so that a report can read the detector's words without loading PyTorch.
    from selbias_checks.selection.detectors.inv.boundary import guarded_inv, inv_candidate
    from selbias_checks.selection.numerics.asymmetry import asymmetry_p_value
    from selbias_checks.selection.numerics.optimise import plain_torch

    def alone(sample: Sample) -> Candidate:
        return inv_candidate(sample, asymmetry_p_value(sample.whitened[0], search.rng), search.rng)

    with plain_torch():
        return fit_smooth(search, (lambda sample: guarded_inv(search, sample)) if search.guarded else alone)


DETECTOR = Detector(
    step="Learning a symmetry",
    assumption="The inv method assumes that the rows were symmetric before selection, so natural skew can fail it.",
    fewest_rows=40,
    find=_find,
    fits_one_model=True,
)
