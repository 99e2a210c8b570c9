"""The kinds of case that nobody accepted, of which the log says nothing and the model only guesses."""

from collections.abc import Iterator, Sequence

import numpy as np

from selbias_checks.labels.cases import Array, Mask
from selbias_checks.labels.decision_log import DecisionLog
from selbias_checks.labels.design import column, feature_columns
from selbias_checks.labels.fitting import Member
from selbias_checks.labels.models.base import indices

UNSEEN_ACCEPTANCE = 0.05
"""A case is of an unseen kind when even its stratum's most lenient decision maker would accept it less often."""
END_RUN_OUTCOMES = 7
"""So is one at either end of a column, or in a category, where there is no outcome and this many were to be expected.
By chance that happens once in a thousand."""
INNER_RUN_CASES = 100
"""So is one in a stretch of this many cases with no outcome. At an acceptance of 5%, one case in thirty lies in one."""

_SEARCHED_ROWS = 50_000


def unseen_cases(log: DecisionLog, member: Member, signals: Sequence[Array]) -> Mask:
    """Among the cases with no outcome. The runs find a rule that the smooth model would blur."""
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
    return unseen & ~cases.labelled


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
