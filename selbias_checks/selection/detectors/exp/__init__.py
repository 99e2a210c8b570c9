"""EXP: the likelihood of a parametric population under linear selection."""

from selbias_checks.selection.detectors.base import Detector, DetectorInput
from selbias_checks.selection.detectors.smooth import fit_smooth
from selbias_checks.selection.findings.candidate import Candidate


def _find(search: DetectorInput) -> list[Candidate]:
    # Imported here so that a report can read the detector's words without loading PyTorch.
    from selbias_checks.selection.detectors.exp.gaussian import fit_gaussian, gaussian_candidate, guarded_exp
    from selbias_checks.selection.numerics.optimise import plain_torch

    with plain_torch():
        if search.family == "gaussian":
            if search.guarded:
                return fit_smooth(search, lambda sample: guarded_exp(search, sample))
            return fit_smooth(search, lambda sample: gaussian_candidate(sample, fit_gaussian(sample.z, search.rng)))
        from selbias_checks.selection.detectors.exp.independent import independent_candidate

        if search.earlier:  # A cut cannot be undone in these families, so there is no looking past an accepted one.
            return []
        return fit_smooth(search, lambda sample: independent_candidate(sample, search.family, search.rng))


DETECTOR = Detector(
    step="Fitting a selected population",
    assumption="The exp method assumes that the rows were {family} before selection, so other shapes can fail it.",
    fewest_rows=40,
    find=_find,
    fits_one_model=True,
)
