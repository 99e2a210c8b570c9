"""The kinds of case that nobody accepted, of which the log says nothing and the model only guesses."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from selbias_checks.failure_rate.fit.fitting import Member
from selbias_checks.failure_rate.fit.models.base import indices
from selbias_checks.failure_rate.log.cases import Array, Cases, Mask
from selbias_checks.failure_rate.log.decision_log import DecisionLog
from selbias_checks.failure_rate.log.design import column, feature_columns

UNSEEN_ACCEPTANCE = 0.05
"""A case is of an unseen kind when even its stratum's most lenient decision maker would accept it less often."""
END_RUN_OUTCOMES = 7
"""So is one at either end of a column, or in a category, where there is no outcome and this many were to be expected.
By chance that happens once in a thousand."""
INNER_RUN_CASES = 100
"""So is one among this many cases with no outcome, in a stretch of one column or a box in several. At an acceptance of
5%, one case in thirty lies in such a stretch."""

_SEARCHED_ROWS = 50_000  # These show a kind that holds one case in 500; a smaller one moves no rate.
_TREE_ROWS = 10_000  # A tree costs more, and these show a box that holds one case in 100.
_TREE_LEAVES = 32  # Room for a few rules of two or three conditions.


def unseen_cases(log: DecisionLog, member: Member, signals: Sequence[Array]) -> Mask:
    """Among the cases with no outcome. The runs and boxes find a rule that the smooth model would blur."""
    cases, centre = log.cases, member.draws.mean()
    offsets = centre.offsets[:, 0]
    boldest = np.full(log.stratum.max() + 1, -np.inf)
    np.maximum.at(boldest, log.stratum, offsets[cases.maker])
    eta = indices(member.cases, centre.coefficients[:, 0], 0 * offsets)[0] + boldest[log.stratum]
    unseen = member.model.acceptance_probability(eta[:, None], centre)[:, 0] < UNSEEN_ACCEPTANCE

    searched = cases.take(slice(_SEARCHED_ROWS))
    if searched.labelled.any():
        end = END_RUN_OUTCOMES / searched.labelled.mean()
        inner = INNER_RUN_CASES * searched.accepted.sum() / searched.labelled.sum()
        for index, values in enumerate(feature_columns(searched.design)):
            if runs := list(_runs(values, searched.labelled, end, inner)):
                unseen |= _inside(column(cases.design, index), runs)
        for signal in signals:
            unseen |= _inside(signal, list(_runs(signal[:_SEARCHED_ROWS], searched.labelled, end, inner)))
        if cases.design.shape[1] > 2:
            unseen |= _in_empty_boxes(cases, inner)
    return unseen & ~cases.labelled


def _in_empty_boxes(cases: Cases, size: float) -> Mask:
    """The cases in a decision tree's large leaves that hold no outcome, or beyond the tree's own rows hardly any."""
    from sklearn.tree import DecisionTreeClassifier

    grown = cases.take(slice(_TREE_ROWS))
    tree = DecisionTreeClassifier(
        criterion="entropy", max_leaf_nodes=_TREE_LEAVES, min_samples_split=math.ceil(size), random_state=0
    ).fit(grown.design, grown.labelled)
    leaf = tree.apply(grown.design)
    empty = np.flatnonzero((np.bincount(leaf) >= size) & (np.bincount(leaf, grown.labelled) == 0))
    if not len(empty):
        return np.zeros(len(cases), dtype=bool)
    leaf = tree.apply(cases.design)
    return np.isin(leaf, empty[np.bincount(leaf, cases.labelled)[empty] < np.bincount(leaf)[empty] / size])


def _runs(values: Array, labelled: Mask, end: float, inner: float) -> Iterator[tuple[float, float]]:
    """The open intervals between labelled values that hold enough cases."""
    edges = np.concatenate([[-np.inf], np.unique(values[labelled]), [np.inf]])
    others = np.sort(values[~labelled])
    sizes = np.searchsorted(others, edges[1:]) - np.searchsorted(others, edges[:-1], side="right")
    needed = np.full(len(sizes), inner)
    needed[[0, -1]] = min(end, inner)
    return ((edges[i], edges[i + 1]) for i in np.flatnonzero(sizes >= needed))


def _inside(values: Array, runs: list[tuple[float, float]]) -> Mask:
    inside = np.zeros(len(values), dtype=bool)
    for low, high in runs:
        inside |= (low < values) & (values < high)
    return inside
