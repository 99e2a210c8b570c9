"""What can be said of the failure rate without the model."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from selbias_checks.failure_rate.fields import Range
from selbias_checks.failure_rate.log.cases import Array, Cases, maker_cells
from selbias_checks.failure_rate.log.counts import Tally

_SHARES = np.geomspace(1e-4, 0.5, 40)
"""Of each stratum's cases, that the lenient bounds may use."""
_ERROR_WIDTH = 1.5
"""The width that sampling error adds to the bounds, times the root of the sample's size: 2 z sqrt(p (1 - p))."""
_MAX_HALVINGS = 64
_HALVED_CELLS = 20_000
"""Halvings times cells. With very many cells, the luck of one halving averages out among them."""
MIN_CONTRACTION_CASES = 30
"""With fewer, the most lenient decision maker would be whoever was luckiest."""
_PRIOR_CASES = 10
"""A decision maker's leniency is ranked as if they had also decided this many cases at the common rate."""


def worst_case(tally: Tally) -> Range:
    return tally.failures / tally.cases, (tally.failures + tally.unlabelled) / tally.cases


def naive(tally: Tally) -> float | None:
    return tally.failures / tally.labelled * tally.accepted / tally.cases if tally.labelled else None


def lenient_weights(cases: Cases, stratum: NDArray[np.intp]) -> Array:
    """How many cases of its stratum each case stands for: several if it went to a lenient decision maker, or else none.

    Each half of the log ranks the decision makers for the other half. Ranked on the cases themselves, those who
    happened to get good cases would look lenient, and their cases would be no random sample. The weights are averaged
    over many halvings of the counts, so that they hang neither on one of them nor on the seed.
    """
    cell, cells = maker_cells(cases, stratum)
    counts = np.bincount(2 * cell + cases.accepted, minlength=2 * len(cells)).reshape(-1, 2)
    halvings = int(np.clip(_HALVED_CELLS // len(cells), 1, _MAX_HALVINGS))
    half = np.random.default_rng(0).binomial(counts, 0.5, (halvings, *counts.shape))
    own = np.concatenate([half, counts - half])
    stands_for = _stands_for(own.sum(axis=2), counts - own, *np.divmod(cells, cases.maker_count))
    weights = (stands_for[..., None] * own).sum(axis=0) / (halvings * np.maximum(counts, 1))
    return weights[cell, cases.accepted.astype(np.intp)]


def _stands_for(sizes: Array, other: Array, stratum: NDArray[np.intp], maker: NDArray[np.intp]) -> Array:
    """For each half and each cell of stratum and decision maker, from the `other` half's rejections and acceptances.

    Taking more of the lenient lessens the sampling error and leaves more outcomes unknown; each half uses the share
    that promises the narrowest bounds.
    """
    shape, half = sizes.shape, np.arange(len(sizes))[:, None]
    home, maker = ((half * (each.max() + 1) + each).ravel() for each in (stratum, maker))
    seen, accepted = other.sum(axis=2).ravel(), other[..., 1].ravel()
    usual = (np.bincount(home, accepted) / np.maximum(np.bincount(home, seen), 1))[home]
    excess = (np.bincount(maker, accepted - usual * seen) / (np.bincount(maker, seen) + _PRIOR_CASES))[maker]
    order = np.lexsort((-excess, home))
    sizes, home, rejecting = sizes.ravel()[order], home[order], (1 - usual - excess)[order]
    totals = np.bincount(home, sizes)
    before = np.cumsum(sizes) - sizes - (np.cumsum(totals) - totals)[home]
    narrowest, best = np.full(shape[0], np.inf), np.zeros(shape)
    for share in _SHARES:
        chosen = before < share * totals[home]
        stands_for = chosen * (totals / np.maximum(np.bincount(home, sizes * chosen), 1))[home]
        rejected, variance = (
            (sizes * stands_for * each).reshape(shape).sum(axis=1) for each in (rejecting, stands_for - 1)
        )
        width = rejected + _ERROR_WIDTH * np.sqrt(variance)
        better = width < narrowest
        narrowest[better], best[better] = width[better], stands_for.reshape(shape)[better]
    return best.ravel()[np.argsort(order)].reshape(shape)


def lenient_bounds(whole: Tally, lenient: Tally, variance: float, level: float) -> Range:
    """The worst case among the lenient cases that the policy accepts, carried over to all that it accepts.

    `lenient` counts each case for all that it stands for, and `variance` is the sum of `weight^2 (w - 1)^2` for a case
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
