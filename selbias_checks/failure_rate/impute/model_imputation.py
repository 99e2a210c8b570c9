"""Imputing outcomes from the fitted models of decisions and outcomes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from selbias_checks.failure_rate.fit.fitting import Member
from selbias_checks.failure_rate.impute.imputation import REPLICATES, Imputer, Sums
from selbias_checks.failure_rate.log.cases import Array, Mask
from selbias_checks.failure_rate.log.decision_log import DecisionLog
from selbias_checks.failure_rate.log.policies import Policies

_SAMPLED_CASES = 300  # At least this many cases tell how the draws move the total,
_SAMPLED_SHARE = 0.005  # and at least this share of them,
_SAMPLED_PER_PART = 30  # and this many of each band or segment.
_CHUNK = 16_000  # Cases times draws at a time, so that the working arrays stay in the processor's cache.


class ModelImputer(Imputer):
    """With no members, it serves a log in which no outcome is missing or none is known."""

    def __init__(
        self, log: DecisionLog, members: Sequence[Member], unseen: Mask, policies: Policies, seed: int
    ) -> None:
        super().__init__(log, seed)
        self.unseen, self.probabilities = unseen, np.zeros(len(unseen))
        self._members = [member.take(self._rows) for member in members]
        self._band, bands = policies.band, policies.shares.shape[1]
        spread = np.array([member.model.misfit_sd for member in members for _ in range(len(member.draws))] or [0.0])
        self._misfit = np.random.default_rng([seed, 4]).normal(0, _replicated(spread))
        if members:
            cell = self._band[self._rows] + bands * unseen[self._rows]
            self._band_drift = drift(self._members, cell, 2 * bands, log.weight[self._rows])
            # The mean over draws differs a little from the value at their mean. Shift to it, evenly in log odds.
            central = probabilities(self._members)
            room = central * (1 - central) + 1e-12
            mean_room = np.bincount(cell, room)[cell] / np.bincount(cell)[cell]
            self.probabilities[self._rows] = np.clip(
                central + self._band_drift.mean(axis=1)[cell] * room / mean_room, 0, 1
            )

    def _seen_sums(self, part: NDArray[np.intp], count: int, share: Array) -> Sums:
        """How far each posterior draw moves the failures."""
        moves = np.zeros((2 * count, 1))
        if self._members:
            amount, cell = (share * self._log.weight)[self._rows], (part + count * self.unseen)[self._rows]
            if part is self._band:  # The curve's own parts, whose drift is known.
                moves = self._band_drift
            else:
                rows = np.flatnonzero(amount)
                moves = drift([member.take(rows) for member in self._members], cell[rows], 2 * count, amount[rows])
            moves = (moves - moves.mean(axis=1, keepdims=True)) * np.bincount(cell, amount, 2 * count)[:, None]
        return {"moves": moves[:count], "unseen_moves": moves[count:]}

    def _in_sample(self, sums: Sums, rng: np.random.Generator) -> tuple[float, Array, Array, Array]:
        expected, seen = self._tosses(sums, "", rng)
        return float(sums["failures"]), expected, seen, self._tosses(sums, "unseen_", rng)[1]

    def _tosses(self, sums: Sums, kind: str, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draws of the expected failures, and of their number: even with known parameters each outcome is a coin toss.

        The toss is binomial, narrowed to the variance that the cases' own probabilities and weights give.
        """
        amount = float(sums[f"{kind}amount"])
        if amount <= 0:
            return np.zeros(REPLICATES), np.zeros(REPLICATES)
        moves = _replicated(sums[f"{kind}moves"])
        # A small shift in the log odds moves each probability by that shift times p(1 - p).
        expected = np.clip(sums[f"{kind}failures"] + moves + sums[f"{kind}room"] * self._misfit, 0, amount)
        rate, squares = expected / amount, float(sums[f"{kind}squares"])
        trials = int(np.ceil(amount**2 / squares - 1e-9)) or 1
        narrowing = min(float(sums[f"{kind}variance"]) / max(squares * rate.mean() * (1 - rate.mean()), 1e-12), 1)
        failures = expected + np.sqrt(narrowing) * (rng.binomial(trials, rate) * (amount / trials) - expected)
        return expected, np.minimum(failures.round(), amount) if np.isclose(squares, amount, rtol=1e-9) else failures


def _replicated(by_draw: Array) -> Array:
    return by_draw[np.arange(REPLICATES) * len(by_draw) // REPLICATES]


def probabilities(members: Sequence[Member]) -> Array:
    """Each case's probability of failure at the posterior mean of each model's parameters, averaged over the models."""
    return np.average([_central(member) for member in members], axis=0, weights=[len(m.draws) for m in members])


def _central(member: Member) -> Array:
    cases, centre = member.cases, member.draws.mean()
    chunks = (cases.take(slice(start, start + _CHUNK)) for start in range(0, len(cases), _CHUNK))
    return np.concatenate([np.empty(0), *(member.model.failure_probability(chunk, centre)[:, 0] for chunk in chunks)])


def drift(members: Sequence[Member], parts: NDArray[np.intp], count: int, weights: Array) -> Array:
    """For each part of the cases and each draw: how far the mean probability of failure lies from `probabilities`.

    Cases move together from draw to draw, so the first few of each part tell the move of all.
    """
    sizes = np.bincount(parts, minlength=count)
    share = max(_SAMPLED_CASES / max(len(parts), 1), _SAMPLED_SHARE)
    by_part = np.argsort(parts.astype(np.int16), kind="stable")
    rank = np.arange(len(parts)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    rows = by_part[rank < np.repeat(np.maximum(share * sizes, _SAMPLED_PER_PART), sizes)]
    if not len(rows):
        return np.zeros((count, sum(len(member.draws) for member in members)))
    weight = weights[rows] + 1e-12
    weight = weight / np.bincount(parts[rows], weight)[parts[rows]]
    average = sparse.csr_array((weight, (parts[rows], np.arange(len(rows)))), shape=(count, len(rows)))
    samples, step = [member.take(rows) for member in members], max(_CHUNK // len(rows), 1)
    means = [
        average @ sample.model.failure_probability(sample.cases, sample.draws.take(slice(i, i + step)))
        for sample in samples
        for i in range(0, len(sample.draws), step)
    ]
    return np.hstack(means) - (average @ probabilities(samples))[:, None]
