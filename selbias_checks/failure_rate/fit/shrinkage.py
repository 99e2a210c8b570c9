"""Narrowing the prior of a category's levels where the data says that they differ little.

Many loosely held effects fit noise, which inflates every slope and so makes rejected cases look safer than they are.
"""

import dataclasses

import numpy as np
from scipy import linalg

from selbias_checks.failure_rate.fit.engines.laplace import PILOT_ROWS
from selbias_checks.failure_rate.fit.engines.newton import Posterior
from selbias_checks.failure_rate.fit.models.base import SLOPE_SD
from selbias_checks.failure_rate.fit.models.probit import Probit
from selbias_checks.failure_rate.log.cases import Cases
from selbias_checks.failure_rate.log.design import scale_columns

MIN_LEVELS = 8
"""Fewer cannot tell their own spread."""
FACTORS = (1.0, 0.5, 0.25, 0.1)
"""By which the prior's standard deviation may be narrowed."""


def with_shrunk_levels(cases: Cases, features: list[slice]) -> Cases:
    """Scale each wide feature's columns by the factor that has the most evidence, in both equations together."""
    wide = [columns for columns in features if columns.stop - columns.start >= MIN_LEVELS]
    if not wide:
        return cases
    mode, width = Posterior(Probit(), cases.head(PILOT_ROWS)).first_mode(0.0), cases.design.shape[1]
    covariance = linalg.cho_solve((mode.precision.root, True), np.eye(2 * width))
    factors = np.ones(width)
    for columns in wide:
        own = np.r_[columns, columns.start + width : columns.stop + width]
        # Along the axes of the posterior, the evidence for another prior is a product of one-dimensional ones.
        variance, axes = np.linalg.eigh(covariance[np.ix_(own, own)])
        pull = axes.T @ mode.coefficients[own] / variance
        prior = (SLOPE_SD * np.array(FACTORS)[:, None]) ** 2
        precision = np.maximum(1 / variance - SLOPE_SD**-2, 0) + 1 / prior
        factors[columns] = FACTORS[np.argmax((pull**2 / precision - np.log(precision * prior)).sum(axis=1))]
    return dataclasses.replace(cases, design=scale_columns(cases.design, factors))
