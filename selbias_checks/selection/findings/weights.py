"""Undoing noisy selection by weighting the rows that survived it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr

from selbias_checks.errors import InputError
from selbias_checks.selection.findings.finding import Finding
from selbias_checks.weights import SelectionWeights, inverse_weights


def selection_weights(findings: Sequence[Finding], frame: Any) -> SelectionWeights:
    if any(finding.group for finding in findings):
        raise InputError(
            "Weights need a result without group_by. Run the check on each segment that is to be weighted."
        )
    found = [finding for finding in findings if finding.status in ("counts", "known")]
    noisy = next((finding for finding in found if finding.noise_scale), None)
    if noisy is None or noisy.noise_scale is None:
        if hard := next((finding for finding in found if finding.kind in ("cut", "gap", "part_and_whole")), None):
            raise InputError(
                f"{hard.rule} is a hard cut: no row beyond it had any chance of being kept, so weights cannot "
                "restore the missing region. Get those rows, or use the model only inside the boundary."
            )
        raise InputError(
            'This result holds no noisy selection to undo. If the population is Gaussian, try method="exp".'
        )
    margin = noisy.boundary.margin(frame)
    usable = np.isfinite(margin)
    if not usable.any():
        raise InputError("The frame has no row with finite values in the boundary's columns.")
    return inverse_weights(np.where(usable, ndtr(margin / noisy.noise_scale), np.nan))
