"""Tests of how cases were assigned and decided, which need no model. Each compares decision makers within strata."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtrc, ndtr

from selbias_checks.failure_rate.log.cases import Array, Cases, maker_cells
from selbias_checks.failure_rate.log.design import Design, dense, feature_columns, sums_by

WEAK_F = 10
"""The usual bar for a weak instrument."""
ALPHA = 0.005
"""Of the test of balance, and of the test of one ranking."""
TESTED_ROWS = 200_000
"""Those two tests read no more cases: with more they would only find faults too small to matter."""
MIN_REVERSAL = 0.005
"""Of a decision maker's cases. A smaller reversal between two decision makers is not held against them."""
MAX_SKILL_SPREAD = 0.2
"""Nor is a smaller standard deviation in the log odds of failure among equally lenient ones."""

_MAX_SCORE = 3  # In standard deviations, so that one outlier cannot unbalance a decision maker.
_LENIENCY_GROUPS = (3, 8)  # Coarse and fine, for decision makers who have too few cases to be compared singly.
_MIN_COMPARED_CASES = 30  # For the normal approximation of a share.
_MAX_COMPARED = 300  # Every pair is compared, so the cost is quadratic.
_MIN_TREND_MAKERS = 8  # Twice the parameters of the cubic that they are fitted by.
_LEAST_RATE = 0.02  # A fitted rate nearer to 0 or 1 would have next to no variance.


@dataclass(frozen=True)
class Assignment:
    leniency_f: float | None
    balance_p_value: float | None
    policy_follows_decisions: bool
    """The policy keeps all the past acceptances, or all the rejections, and so differs between decision makers as they
    do. That says nothing of how cases were assigned, so the balance test leaves it out."""

    @classmethod
    def of(cls, cases: Cases, stratum: NDArray[np.intp], signal: Array) -> "Assignment":
        cases = cases.head()
        stratum, signal = stratum[: len(cases)], signal[: len(cases)]
        *of_features, of_policy = _balance_p_values(cases, stratum, signal)
        refused = signal > 0
        nested = np.isin(signal, (0, 1)).all() and (refused[~cases.accepted].all() or not refused[cases.accepted].any())
        follows = bool(nested and of_policy is not None and of_policy < ALPHA)
        tested = [p for p in (*of_features, None if follows else of_policy) if p is not None]
        # Bonferroni's rule.
        return cls(leniency_f(cases, stratum), min(min(tested) * len(tested), 1) if tested else None, follows)

    @property
    def leniency_differs(self) -> bool:
        return self.leniency_f is not None and self.leniency_f >= WEAK_F

    @property
    def balanced(self) -> bool:
        return self.balance_p_value is None or self.balance_p_value >= ALPHA


def leniency_f(cases: Cases, stratum: NDArray[np.intp]) -> float | None:
    """The F statistic for decision makers in a linear regression of acceptance on them and the design."""
    freedom = cases.maker_count - _pools(cases, stratum).max() - 1
    spare = len(cases) - freedom - cases.design.shape[1]
    if freedom < 1 or spare < 1:
        return None
    accepted = cases.accepted.astype(float)[:, None]
    pooled, within = (_regress(cases.design, accepted, by)[2][0] for by in (0 * cases.maker, cases.maker))
    return float(max(pooled - within, 0) / freedom / max(within / spare, 1e-9))


def _pools(cases: Cases, stratum: NDArray[np.intp]) -> NDArray[np.intp]:
    """Each decision maker's pool: those whom shared strata connect, and who can therefore be compared."""
    if not stratum.any():
        return np.zeros(cases.maker_count, dtype=np.intp)
    nodes = cases.maker_count + stratum.max() + 1
    links = sparse.coo_array((np.ones(len(cases)), (cases.maker, cases.maker_count + stratum)), shape=(nodes, nodes))
    return np.unique(connected_components(links, directed=False)[1][: cases.maker_count], return_inverse=True)[1]


def _regress(design: Design, values: Array, group: NDArray[np.intp], count: int = 0) -> tuple[Array, Array, Array]:
    """Regress each column of `values` on the design, with an intercept for each group.

    Returns the groups' means, the part of each that the design explains, and the residual sums of squares.
    """
    sizes = np.maximum(np.bincount(group, minlength=count), 1)[:, None]
    add_up = sums_by(group, len(sizes))
    design_sums = dense(add_up @ design) if sparse.issparse(design) else np.column_stack([add_up @ c for c in design.T])
    means = add_up @ values / sizes
    gram = dense(design.T @ design) - design_sums.T @ (design_sums / sizes)
    mixed = design.T @ values - design_sums.T @ means
    # The ridge only keeps collinear columns solvable.
    slopes = np.linalg.solve(gram + 1e-9 * len(values) * np.eye(len(gram)), mixed)
    squares = (values**2).sum(axis=0) - (sizes * means**2).sum(axis=0) - (mixed * slopes).sum(axis=0)
    return means, design_sums / sizes @ slopes, squares


def _balance_p_values(cases: Cases, stratum: NDArray[np.intp], signal: Array) -> Iterator[float | None]:
    """For each feature and then the policy's signal: whether its mean differs between decision makers more than by lot.

    Each column's between-maker sum of squares is compared with a chi-square that is scaled to its variance under
    shuffling, which heavy tails and small caseloads raise.
    """
    cases, stratum = cases.take(slice(TESTED_ROWS)), stratum[:TESTED_ROWS]
    cell, cells = maker_cells(cases, stratum)
    home, sizes = cells // cases.maker_count, np.bincount(cell)
    count, makers = np.maximum(np.bincount(stratum), 1), np.bincount(home)
    unevenness = np.bincount(home, 1 / sizes) - (makers**2 + 2 * (makers - 1)) / count
    for column in (*feature_columns(cases.design), signal[:TESTED_ROWS]):
        values = np.clip(column, -_MAX_SCORE, _MAX_SCORE)
        values -= (np.bincount(stratum, values) / count)[stratum]
        squares = values * values
        spread = np.bincount(stratum, squares) / count
        tested = (spread > 1e-18) & (makers > 1) & (count - makers > 1)
        if tested.any():
            spread, freedom, size = spread[tested], makers[tested] - 1, count[tested]
            between = np.bincount(home, np.bincount(cell, values) ** 2 / sizes)[tested] / spread
            kurtosis = np.bincount(stratum, squares * squares)[tested] / size / spread**2
            least = 2 * freedom * (1 - freedom / size)
            scale = max((least + (kurtosis - 3) * unevenness[tested]).sum(), least.sum()) / (2 * freedom.sum())
            yield float(chdtrc(freedom.sum() / scale, between.sum() / scale))
        else:
            yield None


def rankings_differ(cases: Cases, stratum: NDArray[np.intp]) -> bool:
    """Whether the log contradicts that decision makers share one ranking and differ only in where they draw the line.

    If they do, a more lenient one accepts all that a stricter one would, and so has no fewer failures per case and no
    fewer successes. That is tested between single decision makers and between groups of like leniency. Those who are
    equally lenient would also fail equally often.
    """
    pool, cases = _pools(cases, stratum), cases.head(TESTED_ROWS)
    seen, accepted, labelled = (
        np.bincount(cases.maker, m, cases.maker_count).astype(float) for m in (None, cases.accepted, cases.labelled)
    )
    usable = labelled > 0
    if usable.sum() < 2:
        return False
    # A labelled case stands for its decision maker's pending ones too.
    carried = (accepted / np.maximum(labelled, 1))[cases.maker]
    kinds = np.column_stack([cases.failed, cases.labelled & ~cases.failed]) * carried[:, None]
    shares, explained, _ = (
        each[usable] if each.ndim > 1 else each for each in _regress(cases.design, kinds, cases.maker, len(seen))
    )
    known = cases.take(np.flatnonzero(cases.labelled))
    rate, risk, _ = _regress(known.design, known.failed.astype(float)[:, None], known.maker, len(seen))
    pool, seen, accepted, labelled = pool[usable], seen[usable], accepted[usable], labelled[usable]
    smoothed = (shares * seen[:, None] + 1) / (seen[:, None] + 2)
    variance = smoothed * ((accepted / labelled)[:, None] - smoothed) / seen[:, None]
    leniency = (shares - explained).sum(axis=1)

    p_values = [_spread_p_value(pool, leniency, (rate - risk)[usable, 0], rate[usable, 0], seen, labelled)]
    order = np.lexsort((leniency, pool))
    totals = np.bincount(pool, seen)
    place = np.empty(len(seen))
    before = (np.cumsum(totals) - totals)[pool[order]]
    place[order] = (np.cumsum(seen[order]) - seen[order] / 2 - before) / totals[pool[order]]
    for labels in (np.arange(len(seen)), *(pool * parts + (place * parts).astype(int) for parts in _LENIENCY_GROUPS)):
        _, first, group = np.unique(labels, return_index=True, return_inverse=True)
        sizes = np.bincount(group, seen)
        average = sums_by(group, len(sizes)) @ sparse.diags_array(seen / sizes[group])
        kept = np.argsort(-sizes, kind="stable")[: min(_MAX_COMPARED, (sizes >= _MIN_COMPARED_CASES).sum())]
        pooled: tuple[Any, ...] = (average @ shares, average @ explained, average.power(2) @ variance, pool[first])
        p_values.append(_reversal_p_value(*(each[kept] for each in pooled)))
    return min(p_values) * len(p_values) < ALPHA


def _reversal_p_value(shares: Array, explained: Array, variance: Array, pool: NDArray[np.intp]) -> float:
    """That someone has more failures per case than another of their pool, and fewer successes. Both are in `shares`."""
    compared = (pool[:, None] == pool) & ~np.eye(len(pool), dtype=bool)
    if not compared.any():
        return 1.0
    adjustment = explained[:, None] - explained
    gap = (shares[:, None] - shares - adjustment) * [1, -1]
    # The adjustment for the features is only linear, so half of it is allowed to be wrong.
    z = (gap - MIN_REVERSAL - np.abs(adjustment) / 2) / np.sqrt(variance[:, None] + variance)
    return float(ndtr(-z.min(axis=2)[compared].max()) * compared.sum())


def _spread_p_value(
    pool: NDArray[np.intp], leniency: Array, adjusted: Array, rate: Array, seen: Array, labelled: Array
) -> float:
    """That failure rates scatter around a smooth curve in leniency by more than chance and `MAX_SKILL_SPREAD`."""
    statistic, freedom = 0.0, 0
    enough = labelled >= _MIN_COMPARED_CASES
    for members in (np.flatnonzero(enough & (pool == each)) for each in np.unique(pool[enough])):
        if len(members) >= _MIN_TREND_MAKERS:
            size = labelled[members]
            trend = np.vander(leniency[members] - leniency[members].mean(), 4)

            def smooth(values: Array, trend: Array = trend, root: Array = size**0.5) -> Array:
                return trend @ np.linalg.lstsq(trend * root[:, None], values * root)[0]

            expected = smooth(rate[members]).clip(_LEAST_RATE, 1 - _LEAST_RATE)
            room, explained = expected * (1 - expected), rate[members] - adjusted[members]
            # Leniency is itself measured with error, which moves a rate by at most about half as much.
            variance = room / size + 1 / (16 * seen[members]) + (MAX_SKILL_SPREAD * room) ** 2
            variance += (explained - explained.mean()) ** 2 / 4
            statistic += float(((adjusted[members] - smooth(adjusted[members])) ** 2 / variance).sum())
            freedom += len(members) - 4
    return float(chdtrc(freedom, statistic)) if freedom else 1.0
