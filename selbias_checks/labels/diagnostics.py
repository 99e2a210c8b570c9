"""Signs that the log cannot bear what the model asks of it."""

import numpy as np
from scipy.special import chdtrc

from selbias_checks.labels.cases import Array, Cases, Mask
from selbias_checks.labels.fitting import Member
from selbias_checks.labels.models import base

WEAK_F = 10
BALANCE_ALPHA = 0.005
UNSEEN_ACCEPTANCE = 0.05
"""A case is of an unseen kind when even the most lenient decision maker would accept it less often than this."""
MAX_UNSEEN_SHARE = 0.1
_OVERLAP = 0.01


def leniency_f(cases: Cases) -> float | None:
    """The F statistic for decision makers in a linear regression of acceptance on them and the features."""
    sizes = np.bincount(cases.maker)
    columns = [*cases.design.T[:-1], cases.accepted]
    spare = len(cases) - len(sizes) - len(columns) + 1
    if len(sizes) < 2 or spare < 1:
        return None
    mixed = cases.accepted @ cases.design[:, :-1]
    overall = np.block([[cases.design[:, :-1].T @ cases.design[:, :-1], mixed[:, None]], [mixed, cases.accepted.sum()]])
    sums = np.column_stack([np.bincount(cases.maker, column) for column in columns])
    pooled = _residual_squares(overall - np.outer(sums.sum(axis=0), sums.sum(axis=0)) / len(cases), len(cases))
    within = _residual_squares(overall - sums.T @ (sums / sizes[:, None]), len(cases))
    return float(max(pooled - within, 0) / (len(sizes) - 1) / max(within / spare, 1e-9))


def _residual_squares(moments: Array, count: int) -> float:
    """Of the last variable on the others. The ridge only keeps collinear columns solvable."""
    gram, mixed = moments[:-1, :-1], moments[-1, :-1]
    return moments[-1, -1] - mixed @ np.linalg.solve(gram + 1e-9 * count * np.eye(len(gram)), mixed)


def balance_p_value(cases: Cases, signal: Array) -> float | None:
    """Whether the means of the features and of the policy's signal differ between decision makers more than by lot.

    Each column's between-maker sum of squares is compared with a chi-square that is scaled to its variance under
    shuffling, which heavy tails and small caseloads raise. The smallest p-value is corrected by Bonferroni's rule.
    """
    sizes = np.bincount(cases.maker)
    count, freedom = len(cases), len(sizes) - 1
    if freedom < 1 or count - len(sizes) < 2:
        return None
    unevenness = (1 / sizes).sum() - (len(sizes) ** 2 + 2 * freedom) / count
    p_values = []
    for column in (*cases.design.T[:-1], signal):
        values = np.clip(column, -3, 3)
        if values.min() == values.max():
            continue
        values = (values - values.mean()) / values.std()
        between = (np.bincount(cases.maker, values) ** 2 / sizes).sum()
        variance = 2 * freedom * (1 - freedom / count) + (np.mean(np.square(values**2)) - 3) * unevenness
        scale = max(variance / (2 * freedom), 1 - freedom / count)
        p_values.append(chdtrc(freedom / scale, between / scale))
    return float(min(min(p_values) * len(p_values), 1)) if p_values else None


def extrapolates(member: Member, accepts: Array) -> bool:
    """Whether much of what the policy needs imputed is of a kind that no decision maker accepts."""
    cases, centre = member.cases, member.draws.mean()
    boldest = np.full(cases.maker_count, centre.offsets.max())
    eta, _ = base.indices(cases, centre.coefficients[:, 0], boldest)
    imputed = accepts * ~cases.labelled
    unseen = member.model.acceptance_probability(eta[:, None], centre)[:, 0] < UNSEEN_ACCEPTANCE
    return bool(imputed @ unseen > MAX_UNSEEN_SHARE * imputed.sum())


def separation(member: Member) -> tuple[bool, bool]:
    """Whether the recorded columns all but settle the decisions, and the outcomes."""
    cases, (eta, mu) = member.cases, member.central_indices()
    return _separates(eta, cases.accepted), _separates(mu[cases.labelled], cases.failed[cases.labelled])


def _separates(index: Array, event: Mask) -> bool:
    if event.all() or not event.any():
        return False
    return bool(np.quantile(index[event], _OVERLAP) > np.quantile(index[~event], 1 - _OVERLAP))
