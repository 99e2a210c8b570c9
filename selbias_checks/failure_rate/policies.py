"""The evaluated policy and, with a risk score, those at other acceptance rates."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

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


def policies_for(risk: NDArray[np.float64], acceptance_rate: float | None) -> Policies:
    """Tied scores share the places left, as they would on average if lots were drawn."""
    if acceptance_rate is None:
        return Policies(risk.astype(np.intp), np.array([[1.0, 0.0]]), 0, risk)
    quotas = np.unique([quota(rate, len(risk)) for rate in (*CURVE_RATES, acceptance_rate)])
    _, score, ties = np.unique(risk, return_inverse=True, return_counts=True)
    ends = np.cumsum(ties)
    starts = ends - ties
    # Two scores share a band when they have the same quotas below them and the same above.
    place = np.searchsorted(quotas, starts, side="right") + np.searchsorted(quotas, ends, side="left")
    _, first, band = np.unique(place, return_index=True, return_inverse=True)
    shares = np.clip((quotas[:, None] - starts[first]) / ties[first], 0, 1)
    own = int(np.searchsorted(quotas, quota(acceptance_rate, len(risk))))
    return Policies(band[score], shares, own, ndtri((starts + ends) / (2 * len(risk)))[score])
