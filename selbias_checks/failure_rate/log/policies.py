"""The evaluated policy and, with a risk score, those at other acceptance rates."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from selbias_checks.failure_rate.options import FailureRateOptions

CURVE_RATES = np.arange(1, 21) / 20


@dataclass(frozen=True)
class Policies:
    """Cases fall into bands of risk, within which every policy treats them alike."""

    band: NDArray[np.intp]
    shares: NDArray[np.float64]
    """The share of each band that each policy accepts: a fraction only where a cut-off falls among tied scores."""
    own: int
    """Which row of `shares` is the evaluated policy."""
    signal: NDArray[np.float64]
    """What the policy thinks of each case, on the scale of a feature: its decision, or its score's normal quantile."""
    cutoffs: list[float | None]
    """The riskiest score of which each policy accepts every case, as the user writes it."""

    @property
    def accepts(self) -> NDArray[np.float64]:
        """For each case, the chance that the evaluated policy accepts it."""
        return self.shares[self.own][self.band]

    def totals(self, values: NDArray[np.float64] | NDArray[np.bool_]) -> NDArray[np.float64]:
        """For each policy, the sum of `values` over the cases that it accepts."""
        return self.shares @ np.bincount(self.band, values, self.shares.shape[1])


def quota(acceptance_rate: float, cases: int) -> int:
    """How many cases a policy accepts. The small term keeps 0.29 of 100 from rounding down to 28."""
    return int(acceptance_rate * cases * (1 + 1e-12))


def policies_for(risk: NDArray[np.float64], options: FailureRateOptions) -> Policies:
    """Tied scores share the places left, as they would on average if lots were drawn."""
    if options.acceptance_rate is not None:
        accepted = quota(options.acceptance_rate, len(risk))
    elif options.cutoff is not None:
        accepted = int((risk <= options.score_sign * options.cutoff).sum())
    else:
        return Policies(risk.astype(np.intp), np.array([[1.0, 0.0]]), 0, risk, [None])
    quotas = np.unique([accepted, *(quota(rate, len(risk)) for rate in CURVE_RATES)])
    values, score, ties = np.unique(risk, return_inverse=True, return_counts=True)
    ends = np.cumsum(ties)
    starts = ends - ties
    # Two scores share a band when they have the same quotas below them and the same above.
    place = np.searchsorted(quotas, starts, side="right") + np.searchsorted(quotas, ends, side="left")
    _, first, band = np.unique(place, return_index=True, return_inverse=True)
    shares = np.clip((quotas[:, None] - starts[first]) / ties[first], 0, 1)
    whole = np.searchsorted(ends, quotas, side="right")
    cutoffs = [float(options.score_sign * values[count - 1]) if count else None for count in whole]
    signal = ndtri((starts + ends) / (2 * len(risk)))[score]
    return Policies(band[score], shares, int(np.searchsorted(quotas, accepted)), signal, cutoffs)
