"""How much of a policy's low failure rate would vanish if it had merely memorised the outcomes of this log.

A score that was fitted on these rows predicts their outcomes far beyond the features, and so does one that truly knows
more. The log cannot tell which, so a pass does without that power until the user says that it is out of sample.
"""

import numpy as np

from selbias_checks.failure_rate.fit.fitting import POLICY_Z, Fit
from selbias_checks.failure_rate.impute.model_imputation import probabilities
from selbias_checks.failure_rate.impute.weighted_imputation import plain_predictions
from selbias_checks.failure_rate.log.cases import Array
from selbias_checks.failure_rate.log.decision_log import DecisionLog


def optimism(log: DecisionLog, signal: Array, fit: Fit | None, curved: bool) -> Array | None:
    """For each case, its chance of failure by the features alone less its outcome, known or imputed.

    None if the policy's `signal` adds nothing to the features.
    """
    cases = log.cases
    if fit is not None:
        if fit.policy_trial is None:
            return None
        without_policy, with_policy = (probabilities([member]) for member in fit.policy_trial)
        return without_policy - np.where(cases.labelled, cases.failed, with_policy)
    if not cases.failed.any():
        return None
    excess = (plain_predictions(cases, curved)[0] - cases.failed) * cases.labelled
    if trend_z(excess[cases.labelled], signal[cases.labelled]) > -POLICY_Z:
        return None
    # A known outcome stands for all the cases that had its chance of acceptance.
    return excess if log.chance is None else excess / np.where(cases.labelled, log.chance, 1)


def trend_z(values: Array, along: Array) -> float:
    """The covariance of the two over its standard error."""
    products = (values - values.mean()) * (along - along.mean())
    return float(products.sum() / (np.linalg.norm(products) or 1))
