"""EXP: the likelihood of a parametric population under linear selection."""

from selbias_checks.selection.candidate import Candidate
from selbias_checks.selection.detectors.base import Detector, Search


def _find(search: Search) -> list[Candidate]:
    # Imported here so that a report can read the detector's words without loading PyTorch.
    from selbias_checks.selection.detectors.exp.gaussian import fit_gaussian, gaussian_candidate
    from selbias_checks.selection.guards.smooth import guarded_exp
    from selbias_checks.selection.optimise import plain_torch

    sample, family = search.sample, search.options.family
    with plain_torch():
        if search.guarded:
            return [guarded_exp(search)]
        if family == "gaussian":
            return [gaussian_candidate(sample, fit_gaussian(sample.z, search.rng))]
        from selbias_checks.selection.detectors.exp.independent import independent_candidate

        return [independent_candidate(sample, family, search.rng)]


DETECTOR = Detector(
    name="exp",
    step="Fitting a selected population",
    assumption="The exp method assumes that the rows were {family} before selection, so other shapes can fail it.",
    fewest_rows=40,
    find=_find,
)
