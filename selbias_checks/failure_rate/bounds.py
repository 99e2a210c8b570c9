"""What can be said of the failure rate without the model."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from selbias_checks.failure_rate.cases import Array, Cases, maker_cells
from selbias_checks.failure_rate.counts import Tally
from selbias_checks.failure_rate.fields import Range

_SHARES = np.geomspace(1e-4, 0.5, 40)
"""Of each stratum's cases, that the lenient bounds may use."""
_ERROR_WIDTH = 1.5
"""The width that sampling error adds to the bounds, times the root of the sample's size: 2 z sqrt(p (1 - p))."""
MIN_CONTRACTION_CASES = 30
_PRIOR_CASES = 10
"""A decision maker's leniency is ranked as if they had also decided this many cases at the common rate."""


def worst_case(tally: Tally) -> Range:
    return tally.failures / tally.cases, (tally.failures + tally.unlabelled) / tally.cases


def naive(tally: Tally) -> float | None:
    return tally.failures / tally.labelled * tally.accepted / tally.cases if tally.labelled else None


def lenient_weights(cases: Cases, stratum: NDArray[np.intp]) -> Array:
    """How many cases of its stratum each case stands for, if it went to one of the most lenient decision makers; or 0.

    Each half of the log ranks the decision makers for the other half. Ranked on the cases themselves, those who
    happened to get good cases would look lenient, and their cases would be no random sample. Taking more of them
    lessens the sampling error and leaves more outcomes unknown; the share that promises the narrowest bounds is used.
    """
    weights, strata = np.zeros(len(cases)), int(stratum.max()) + 1
    cell, cells = maker_cells(cases, stratum)
    cell_stratum, cell_maker = np.divmod(cells, cases.maker_count)
    halves = slice(0, None, 2), slice(1, None, 2)
    for own, other in (halves, halves[::-1]):
        seen, accepted = (np.bincount(cell[other], w, len(cells)) for w in (None, cases.accepted[other]))
        usual = (np.bincount(cell_stratum, accepted) / np.maximum(np.bincount(cell_stratum, seen), 1))[cell_stratum]
        excess = np.bincount(cell_maker, accepted - usual * seen) / (np.bincount(cell_maker, seen) + _PRIOR_CASES)
        order = np.lexsort((-excess[cell_maker], cell_stratum))
        sizes, home = np.bincount(cell[own], minlength=len(cells))[order], cell_stratum[order]
        totals = np.bincount(home, sizes, strata)
        before = np.cumsum(sizes) - sizes - (np.cumsum(totals) - totals)[home]
        narrowest = np.inf
        for share in _SHARES:
            chosen = before < share * totals[home]
            stands_for = chosen * (totals / np.maximum(np.bincount(home, sizes * chosen, strata), 1))[home]
            rejected = (stands_for * sizes) @ (1 - usual[order] - excess[cell_maker[order]])
            if (width := rejected + _ERROR_WIDTH * np.sqrt(sizes @ (stands_for * (stands_for - 1)))) < narrowest:
                narrowest, best = width, stands_for
        weights[own] = best[np.argsort(order)][cell[own]]
    return weights


def lenient_bounds(whole: Tally, lenient: Tally, variance: float, level: float) -> Range:
    """The worst case among the lenient cases that the policy accepts, carried over to all that it accepts.

    `lenient` counts each case for all that it stands for, and `variance` is the sum of `weight^2 w (w - 1)` for a case
    that stands for `w`. Each end is a Clopper-Pearson limit, on the effective size of that sample.
    """
    widest = worst_case(whole)
    if lenient.accepted <= 0 or variance < 1e-9:
        return widest
    size = lenient.accepted**2 / variance

    def lower_limit(amount: float) -> float:
        count = min(amount / lenient.accepted, 1) * size
        return float(betaincinv(count, size - count + 1, (1 - level) / 2)) if count > 1e-9 else 0.0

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
