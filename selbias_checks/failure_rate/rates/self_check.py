"""A trial of the model on the log: hide the outcomes of the marginal acceptances, fit again, and predict them."""

import dataclasses

import numpy as np
from scipy.special import ndtri

from selbias_checks.failure_rate.fields import SelfCheck
from selbias_checks.failure_rate.fit.engines import laplace
from selbias_checks.failure_rate.fit.fitting import Fit, Member
from selbias_checks.failure_rate.fit.models.base import indices
from selbias_checks.failure_rate.impute.model_imputation import drift, probabilities

MARGINAL_SHARE = 0.2
"""Of the known outcomes. More would leave the second fit too little, and reach cases that are not marginal."""
MIN_MARGINAL_CASES = 30
"""The failure rate of fewer says next to nothing."""

_DRAWS = 40  # Enough for a standard deviation to one digit.


def self_check(fit: Fit, level: float) -> SelfCheck | None:
    """Marginal cases are the accepted ones that an average decision maker was least likely to accept."""
    cases, mode = fit.members[0].cases.head(laplace.PILOT_ROWS), fit.grid.central_mode()
    eta = indices(cases, mode.coefficients, 0 * mode.offsets)[0]
    known = np.flatnonzero(cases.labelled)
    count = int(MARGINAL_SHARE * len(known))
    if count < MIN_MARGINAL_CASES:
        return None
    marginal = np.sort(known[np.argsort(eta[known], kind="stable")[:count]])
    shown = np.ones(len(cases), dtype=bool)
    shown[marginal] = False
    masked = dataclasses.replace(cases, labelled=cases.labelled & shown, failed=cases.failed & shown)
    grid = laplace.refit(masked, fit.grid)
    if not grid.converged:
        return None
    members = [Member(grid.model, masked.take(marginal), grid.draws(_DRAWS, np.random.default_rng(0)))]
    chances = probabilities(members)
    moves = drift(members, np.zeros(count, dtype=np.intp), 1, np.ones(count))
    predicted = float(np.clip(chances.mean() + moves.mean(), 0, 1))
    margin = float(ndtri((1 + level) / 2) * np.sqrt(moves.var() + (chances * (1 - chances)).mean() / count))
    return SelfCheck(
        cases=count,
        observed=float(cases.failed[marginal].mean()),
        predicted=predicted,
        interval=(max(predicted - margin, 0.0), min(predicted + margin, 1.0)),
    )
