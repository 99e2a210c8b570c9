"""With known probabilities of acceptance: a doubly robust estimate, which needs no model of a hidden factor.

A plain outcome model predicts the cases with no outcome. Each labelled case stands for `(1 - p) / p` of them, where `p`
was its chance of a label, and its residual corrects their predictions. The model only narrows the interval.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtr, ndtri

from selbias_checks.failure_rate.fit import curves
from selbias_checks.failure_rate.fit.engines.laplace import PILOT_ROWS
from selbias_checks.failure_rate.fit.engines.newton import Mode, Posterior
from selbias_checks.failure_rate.fit.models.base import indices
from selbias_checks.failure_rate.fit.models.probit import Probit
from selbias_checks.failure_rate.impute.imputation import REPLICATES, Imputer, Sums, totals
from selbias_checks.failure_rate.log.cases import Array, Cases
from selbias_checks.failure_rate.log.decision_log import DecisionLog

CALIBRATION_ALPHA = 0.001
"""A true lottery is doubted once in a thousand."""
MIN_EXPECTED_ACCEPTANCES = 1.0
"""The least likely cases count as having had no chance, for as long as together they expect fewer than this."""

_MAX_FITTED = 100_000  # The predictions only narrow the interval, and more cases would not improve them.
_CLASSES = 5  # The usual quintiles of a propensity score.
_SUREST = 0.99  # As a feature, a chance of 0 or 1 needs a finite normal score.


class WeightedImputer(Imputer):
    by_design = True

    def __init__(self, log: DecisionLog, chance: Array, signals: Sequence[Array], curved: bool, seed: int) -> None:
        super().__init__(log, seed)
        cases = log.cases
        columns = [each for each in (ndtri(chance.clip(1 - _SUREST, _SUREST)), *signals) if np.ptp(each) > 0]
        self._predicted, self.converged = plain_predictions(
            cases.with_columns(np.column_stack(columns)) if columns else cases, curved
        )
        self.probabilities = np.where(cases.labelled, 0, self._predicted)

        # Outcomes are taken to be pending at random among accepted cases that had a like chance.
        self._chance, kind = chance, _classes(chance)
        complete = (np.bincount(kind, cases.labelled) + 1e-12) / (np.bincount(kind, cases.accepted) + 1e-12)
        labelled_chance = chance * complete[kind]
        values, value, ties = np.unique(labelled_chance, return_inverse=True, return_counts=True)
        hopeless = (np.cumsum(values * ties) < MIN_EXPECTED_ACCEPTANCES)[value]
        self.unseen = hopeless & ~cases.labelled
        self._labelled_chance = np.where(hopeless, 1, labelled_chance)

    def _seen_sums(self, part: NDArray[np.intp], count: int, share: Array) -> Sums:
        cases, weight, chance = self._log.cases, self._log.weight, self._labelled_chance
        lump = weight * self._log.repeats
        odds, residual = (1 - chance) / chance, cases.failed - self._predicted
        carried, spread = cases.labelled * odds, cases.labelled * lump * odds / chance
        pending = (cases.accepted & ~cases.labelled & ~self.unseen) / np.where(cases.accepted, self._chance, 1)
        columns = {
            "carried": carried,
            "residuals": carried * residual,
            "carried_squares": spread,
            "squared_residuals": spread * residual**2,
            "due": 1 - chance,
            "due_squares": lump * odds,
            "pending_failures": pending * self._predicted,
            "pending_successes": pending * (1 - self._predicted),
        }
        return {name: totals(part, share * weight * values, count) for name, values in columns.items()}

    def _in_sample(self, sums: Sums, rng: np.random.Generator) -> tuple[float, Array, Array, Array]:
        """The failure rate has the Jeffreys posterior of a binomial sample that would be as precise as the estimate.

        Its size is Kish's for the labelled cases, or the expected one if that is smaller, times what the model saves.
        """
        amount = float(sums["amount"])
        rate, size = float(sums["failures"]) / max(amount, 1e-12), 0.0
        if sums["carried"] > 0:
            rate = float(np.clip(rate + sums["residuals"] / sums["carried"], 0, 1))
            size = float(min(sums["carried"] ** 2 / sums["carried_squares"], sums["due"] ** 2 / sums["due_squares"]))
            # One more failure on each side keeps a few small residuals from claiming a large saving.
            size *= (size * rate * (1 - rate) + 1) / (
                size * float(sums["squared_residuals"] / sums["carried_squares"]) + 1
            )
        draws = amount * rng.beta(size * rate + 0.5, size * (1 - rate) + 0.5, REPLICATES)
        return amount * rate, draws, draws, np.full(REPLICATES, sums["unseen_failures"])


def contradicted(chance: Array, accepted: NDArray[np.bool_]) -> bool:
    """Whether, among cases of like chance, the number accepted is too far from the number expected."""
    kind = _classes(chance)
    excess, variance = np.bincount(kind, accepted - chance), np.bincount(kind, chance * (1 - chance))
    # The added unit keeps one acceptance in a class that expects almost none from deciding the test.
    statistic = np.sum(np.maximum(np.abs(excess) - 0.5, 0) ** 2 / (variance + 1))
    return bool(chdtrc(max(np.count_nonzero(variance), 1), statistic) < CALIBRATION_ALPHA)


def _classes(chance: Array) -> NDArray[np.intp]:
    """The certain cases, and the others in a few classes of like chance."""
    open_chances = chance[(chance > 0) & (chance < 1)]
    if not len(open_chances):
        return chance.astype(np.intp)
    edges = np.quantile(open_chances, np.arange(1, _CLASSES + 1) / _CLASSES, method="higher")
    return np.searchsorted(np.unique([0, *edges]), chance)


def plain_predictions(cases: Cases, curved: bool) -> tuple[Array, bool]:
    """Each case's probability of failure, and whether the fits converged.

    Each half of the cases is predicted from the other, so that no residual is small merely because it was fitted.
    """
    cases = dataclasses.replace(cases, maker=np.zeros(len(cases), dtype=np.intp), maker_count=1)
    known = np.flatnonzero(cases.head().labelled)[:_MAX_FITTED]
    if curved:
        pilot = cases.take(known[:PILOT_ROWS])
        cases = curves.with_terms(cases, curves.select_terms(Probit(), pilot, _fit(pilot))[0])
    predicted, converged = np.empty(len(cases)), True
    for half in (0, 1):
        mode = _fit(cases.take(known[known % 2 != half]))
        predicted[half::2] = ndtr(indices(cases, mode.coefficients, mode.offsets)[1][half::2])
        converged &= mode.converged
    return predicted, converged


def _fit(labelled: Cases) -> Mode:
    """With `rho` 0, the outcome's equation is a probit regression of its own."""
    return Posterior(Probit(), labelled).mode(0.0, 0.1, np.zeros(2 * labelled.design.shape[1]), np.zeros(1))
