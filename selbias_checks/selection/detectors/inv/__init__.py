"""INV: a population that has a symmetry, and rows whose images under it are missing."""

from selbias_checks.selection.detectors.base import Detector, DetectorInput
from selbias_checks.selection.detectors.smooth import fit_smooth
from selbias_checks.selection.findings.candidate import Candidate


def _find(search: DetectorInput) -> list[Candidate]:
    # Imported here so that a report can read the detector's words without loading PyTorch.
    from selbias_checks.selection.detectors.inv.boundary import inv_candidate, symmetry_p_value
    from selbias_checks.selection.detectors.inv.guarded import guarded_inv
    from selbias_checks.selection.numerics.optimise import plain_torch

    with plain_torch():
        if search.guarded:
            return fit_smooth(search, lambda sample: guarded_inv(search, sample))
        return fit_smooth(
            search, lambda sample: inv_candidate(sample, symmetry_p_value(sample, search.rng), search.rng)
        )


DETECTOR = Detector(
    name="inv",
    step="Learning a symmetry",
    assumption="The inv method assumes that the rows were symmetric before selection, so natural skew can fail it.",
    fewest_rows=40,
    find=_find,
    fits_one_model=True,
)
