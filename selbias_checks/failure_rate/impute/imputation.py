"""Missing outcomes, and the posterior of how many of them are failures.

An imputer turns any part of the cases into `Sums`, which add up over parts, and `Sums` into draws.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from selbias_checks.failure_rate.log.cases import Array, Mask
from selbias_checks.failure_rate.log.decision_log import DecisionLog

REPLICATES = 4000
"""Draws of a number of failures."""

Sums = dict[str, Array]
"""Named sums over cases. For several parts, each has the parts along its first axis."""


@dataclass(frozen=True)
class Hidden:
    """The failures among some cases that have no outcome, in units of weight."""

    mean: float
    draws: Array
    at_best: Array
    """The same draws if no case of an unseen kind fails."""
    at_worst: Array
    unseen: float = 0.0
    """The weight of the cases of unseen kinds."""
    unseen_failures: float = 0.0
    pending: tuple[float, float] = (0.0, 0.0)
    """How far the draws would fall if no pending case failed, and rise if all did."""


class Imputer(ABC):
    probabilities: Array
    """For each case with no outcome, its probability of failure; 0 for the others."""
    unseen: Mask
    """The cases with no outcome that are of a kind that nobody accepted."""
    by_design = False
    """Whether its draws rest on known probabilities of acceptance. Unseen kinds are then bounded, and not predicted."""

    def __init__(self, log: DecisionLog, seed: int) -> None:
        self._log, self._seed = log, seed
        self._rows = np.flatnonzero(~log.cases.labelled)

    @abstractmethod
    def _seen_sums(self, part: NDArray[np.intp], count: int, share: Array) -> Sums:
        """What `_in_sample` needs beyond the sums that every imputer has."""

    @abstractmethod
    def _in_sample(self, sums: Sums, rng: np.random.Generator) -> tuple[float, Array, Array, Array]:
        """Among the fitted cases: the mean of the seen kinds' failures, draws of their expectation, draws of their
        number, and draws of the unseen kinds' failures."""

    def sums(self, part: NDArray[np.intp], count: int, share: Array | None = None) -> Sums:
        """For each of `count` parts. A case belongs to its `part` only as far as `share` says."""
        share = np.broadcast_to(1.0, len(part)) if share is None else share
        rows = self._rows
        weight, failure = self._log.weight[rows], self.probabilities[rows]
        amount, cell = share[rows] * weight, part[rows] + count * self.unseen[rows]
        lump, room = weight * self._log.repeats[rows], failure * (1 - failure)
        columns = {"amount": np.ones(1), "squares": lump, "failures": failure, "room": room, "variance": lump * room}
        sums = self._seen_sums(part, count, share)
        for name, values in columns.items():
            sums[name], sums[f"unseen_{name}"] = np.split(totals(cell, amount * values, 2 * count), 2)
        return sums

    def hidden(self, sums: Sums, in_table: float, stream: int = 0) -> Hidden:
        """For one part, whose cases with no outcome weigh `in_table` in the whole table.

        Parts that share no case take different `stream`s, and their draws can then be added.
        """
        if in_table < 1e-9:
            return Hidden(0.0, none := np.zeros(REPLICATES), none, none)
        rng = np.random.default_rng([self._seed, 2, stream])
        mean, expected, seen, predicted = self._in_sample(sums, rng)
        unseen, in_sample = float(sums["unseen_amount"]), float(sums["amount"] + sums["unseen_amount"])
        unit = float(sums["squares"] + sums["unseen_squares"]) / in_sample if in_sample > 0 else 1.0

        def in_whole(extra: Array | float) -> Array:
            failures = seen + extra
            if abs(in_table - in_sample) > 1e-3:
                # The cases outside the sample fail at a rate that the sample tells only so well.
                own = np.random.default_rng([self._seed, 3, stream])
                known = np.clip(expected + extra, 0, in_sample)
                rate = own.beta(known / unit + 0.5, (in_sample - known) / unit + 0.5)
                outside = int(np.ceil(max(in_table - in_sample, 0) / unit))
                failures = failures + unit * own.binomial(outside, rate)
                failures *= in_table / max(in_sample + unit * outside, 1e-12)
            return np.clip(failures, 0, in_table)

        draws = in_whole(predicted)
        if in_sample <= 0:
            return Hidden(in_table / 2, draws, draws, draws)
        scale, unseen_failures = in_table / in_sample, float(sums["unseen_failures"])
        best, worst = (in_whole(0.0), in_whole(unseen)) if unseen > 0 else (draws, draws)
        fall, rise = (scale * float(sums.get(name, 0)) for name in ("pending_failures", "pending_successes"))
        mean = min(scale * (mean + unseen_failures), in_table)
        return Hidden(mean, draws, best, worst, scale * unseen, scale * unseen_failures, (fall, rise))


def totals(part: NDArray[np.intp], values: Array, count: int) -> Array:
    return np.bincount(part, values, count).astype(np.float64)


def one_part(sums: Sums, part: int) -> Sums:
    return {name: values[part] for name, values in sums.items()}
