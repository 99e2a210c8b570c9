"""What can be said of the failure rate without the model."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from selbias_checks.labels.cases import Cases, Mask
from selbias_checks.labels.counts import Tally
from selbias_checks.labels.result import Range

LENIENT_SHARE = 0.1
MIN_CONTRACTION_CASES = 30
_PRIOR_CASES = 10
"""A decision maker's leniency is ranked as if they had also decided this many cases at the common rate."""


def worst_case(tally: Tally) -> Range:
    return tally.failures / tally.cases, (tally.failures + tally.unlabelled) / tally.cases


def naive(tally: Tally) -> float | None:
    return tally.failures / tally.labelled * tally.accepted / tally.cases if tally.labelled else None


def lenient_cases(cases: Cases) -> Mask:
    """The tenth of the cases that went to the most lenient decision makers.

    Each half of the log ranks the decision makers for the other half. Ranked on the cases themselves, those who
    happened to get good cases would look lenient, and their cases would be no random sample.
    """
    chosen = np.zeros(len(cases), dtype=bool)
    halves = slice(0, None, 2), slice(1, None, 2)
    for own, other in (halves, halves[::-1]):
        seen, accepted = (np.bincount(cases.maker[other], w, cases.maker_count) for w in (None, cases.accepted[other]))
        leniency = ((accepted + _PRIOR_CASES * cases.accepted.mean()) / (seen + _PRIOR_CASES))[cases.maker[own]]
        if len(leniency):
            chosen[own] = leniency >= np.quantile(leniency, 1 - LENIENT_SHARE, method="higher")
    return chosen


def lenient_bounds(whole: Tally, lenient: Tally, level: float) -> Range:
    """The worst case among the lenient cases that the policy accepts, carried over to all that it accepts.

    Each end is a Clopper-Pearson limit, on a sample size corrected for the share of the cases that the sample holds.
    """
    widest = worst_case(whole)
    unseen = 1 - lenient.accepted / whole.accepted if whole.accepted else 0
    if lenient.accepted == 0 or unseen < 1e-9:
        return widest

    def lower_limit(count: float) -> float:
        if count <= 1e-9:
            return 0.0
        return float(betaincinv(count / unseen, (lenient.accepted - count) / unseen + 1, (1 - level) / 2))

    share = whole.accepted / whole.cases
    low = max(share * lower_limit(lenient.failures), widest[0])
    high = min(share * (1 - lower_limit(lenient.labelled - lenient.failures)), widest[1])
    return (low, high) if low <= high else widest


def contraction(cases: Cases, risk: NDArray[np.float64], acceptance_rates: NDArray[np.float64]) -> list[float | None]:
    """Lakkaraju et al.'s estimate: thin out the most lenient decision maker's accepted cases, highest scores first."""
    seen, accepted = (np.bincount(cases.maker, weights, cases.maker_count) for weights in (None, cases.accepted))
    maker = np.argmax(np.where(seen >= MIN_CONTRACTION_CASES, accepted / seen, -1))
    rows = np.flatnonzero((cases.maker == maker) & cases.accepted)
    rows = rows[np.argsort(risk[rows], kind="stable")]
    estimates: list[float | None] = []
    for rate in acceptance_rates:
        kept = rows[: round(rate * seen[maker])]
        defined = seen[maker] >= MIN_CONTRACTION_CASES and rate * seen[maker] <= len(rows) + 1e-9
        labelled = cases.labelled[kept].sum()
        estimates.append(float(rate * cases.failed[kept].sum() / labelled) if defined and labelled else None)
    return estimates
