"""Gradual selection from an upstream table: a test over all columns at once, and each row's chance of being kept."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import chdtrc, expit, log_expit

from selbias_checks.new_selection.kept import Offset, Retention, Slope
from selbias_checks.new_selection.result import Loss
from selbias_checks.new_selection.search.columns import LARGEST, RARE, Floats, Scale
from selbias_checks.new_selection.search.conditions import Levels, Missing
from selbias_checks.new_selection.search.contrast import Contrast
from selbias_checks.new_selection.search.features import Feature
from selbias_checks.new_selection.upstream.marked import Known, Marked, Rule
from selbias_checks.new_selection.upstream.privacy import is_public
from selbias_checks.regions.base import Region

_TOO_FEW_LEFT = 0.03
"""With less than this left of a region, weights would rest on a handful of rows."""

_MIN_ROWS = 30
"""Of a label or of nulls, to get a term of their own."""

_MIN_EXPECTED = 10
"""Of those, in the smaller of the two groups, for the normal approximation of the test to hold."""

_HIGHEST_LEVEL = -1e-6
"""Just under a chance of 1, at which a lost row would be impossible."""

_MAX_TERMS = 1000
"""Labels and nulls. The test takes time with the square of this."""

_CLIP = 0.005
"""Numbers are clipped at this share of each tail, so that one outlier cannot get an extreme weight."""

_MIN_Z = 2.0
"""A term whose mean differs by fewer standard errors would add mostly noise to the weights."""

_PRIOR_SPREAD = 3.0
"""Of the intercept and of each standardised coefficient: wide, but it keeps a sharp rule's slope finite."""

Term = Slope | Offset


def can_be_offset(losses: Sequence[Loss]) -> bool:
    return all(loss.region and loss.observed_share > _TOO_FEW_LEFT * loss.expected_share for loss in losses)


def shift_p_value(features: Sequence[Feature], contrast: Contrast) -> float:
    """The score test of a logistic regression that tells the table's rows from the upstream ones."""
    current = contrast.group == contrast.group.max()
    if (smaller := min(current.sum(), (~current).sum())) < _MIN_ROWS:
        return 1.0
    fewest = max(_MIN_ROWS, _MIN_EXPECTED * len(current) / smaller)
    _, design, _, _ = _design(list(_terms(features, contrast, fewest)))
    if not len(design):
        return 1.0
    spread, axes = np.linalg.eigh(design @ design.T / len(current))
    kept = spread > 1e-8
    z = axes[:, kept].T @ _z_scores(design, current) / np.sqrt(spread[kept])
    return float(chdtrc(kept.sum(), z @ z))


def fit_retention(features: Sequence[Feature], regions: Sequence[Rule], contrast: Contrast) -> Retention | None:
    """Without a key: a row is in the table, not upstream, with odds `exp(level) * logistic(terms)`."""
    current = contrast.group == contrast.group.max()

    def deviance(level: float, log_logistic: Floats) -> tuple[float, Floats]:
        log_odds = level + log_logistic
        return np.logaddexp(0, log_odds).sum() - log_odds[current].sum(), expit(log_odds) - current

    fit = _fit(features, regions, contrast, deviance, None)
    return fit and fit[1]


def fit_marks(features: Sequence[Feature], regions: Sequence[Rule | Known], contrast: Marked) -> Retention | None:
    """With a key: a row is kept with chance `exp(level) * logistic(terms)`."""
    kept, weight = contrast.group == 1, contrast.weights[contrast.rows]
    weight /= weight.mean()

    def deviance(level: float, log_logistic: Floats) -> tuple[float, Floats]:
        log_kept = level + log_logistic
        lost = -np.expm1(log_kept)
        return -float(weight @ np.where(kept, log_kept, np.log(lost))), weight * np.where(kept, -1, (1 - lost) / lost)

    fit = _fit(features, regions, contrast, deviance, _HIGHEST_LEVEL)
    return fit and replace(fit[1], ceiling=float(np.exp(fit[0])))


def _fit(
    features: Sequence[Feature],
    regions: Sequence[Rule | Known],
    contrast: Contrast,
    deviance: Callable[[float, Floats], tuple[float, Floats]],
    highest_level: float | None,
) -> tuple[float, Retention] | None:
    """The level and the terms; None if the fit fails. `deviance` gives its value, and each row's slope in the level."""
    from scipy.optimize import minimize

    found = [(Offset(region=Region(r.where), coefficient=0), r.mask[contrast.rows].astype(float)) for r in regions]
    terms, design, centres, spreads = _design([*found, *filter(_is_public, _terms(features, contrast, _MIN_ROWS))])
    current = contrast.group == contrast.group.max()
    used = np.flatnonzero(abs(_z_scores(design, current)) >= _MIN_Z)
    design = np.vstack([np.ones(len(current)), design[used]])

    def loss(parameters: Floats) -> tuple[float, Floats]:
        level, coefficients = parameters[0], parameters[1:]
        value, error = deviance(level, log_expit(index := coefficients @ design))
        penalty = coefficients @ coefficients / _PRIOR_SPREAD**2 / 2
        slope = design @ (error * expit(-index)) + coefficients / _PRIOR_SPREAD**2
        return float(value + penalty) / len(current), np.append(error.sum(), slope) / len(current)

    bounds = [(None, highest_level), *[(None, None)] * len(design)]
    fit = minimize(loss, np.zeros(len(design) + 1), jac=True, method="L-BFGS-B", bounds=bounds)
    if not fit.success or not len(used):
        return None
    coefficients = fit.x[2:] / spreads[used]
    fitted = [replace(terms[n], coefficient=float(c)) for n, c in zip(used, coefficients, strict=True)]
    return fit.x[0], Retention(
        intercept=float(fit.x[1] - coefficients @ centres[used]),
        slopes=tuple(term for term in fitted if isinstance(term, Slope)),
        offsets=tuple(term for term in fitted if isinstance(term, Offset)),
    )


def _is_public(term: tuple[Term, Floats]) -> bool:
    """The model is stored with the result."""
    return isinstance(term[0], Slope) or is_public(term[0].region, term[1].mean())


def _terms(features: Sequence[Feature], contrast: Contrast, fewest: float) -> Iterator[tuple[Term, Floats]]:
    """Each with its values on the rows in play. Labels come last, so that they give way first in a wide table."""
    columns = [feature for feature in features if feature.is_column]
    for feature in columns:
        values = feature.values[contrast.rows]
        if feature.kind == Scale.NUMBER and len(finite := values[np.isfinite(values)]):
            ends = np.quantile(finite, [_CLIP, 0.5, 1 - _CLIP]).tolist()
            # To a thousandth of their range, since each is somebody's value.
            digits = 3 - math.floor(math.log10(min(ends[2] - ends[0], LARGEST) or 1))
            low, fill, high = (round(end, digits) if abs(end) < LARGEST else end for end in ends)
            (source,), column = feature.sources, feature.quantity.columns[0]
            path, unit = getattr(source, "path", ()), getattr(feature.subject, "unit", None)
            slope = Slope(column=column, path=path, unit=unit, coefficient=0, low=low, high=high, fill=fill)
            yield slope, slope.clipped(values)
    parts: list[Missing | Levels] = [*map(Missing, columns)]
    labelled = [feature for feature in columns if feature.kind in (Scale.LABEL, Scale.FLAG)]
    parts += [Levels(feature, (value,)) for feature in labelled for value in feature.distinct.tolist() if value != RARE]
    for part in parts[:_MAX_TERMS]:
        if fewest <= (inside := part.mask[contrast.rows]).sum() <= len(inside) - fewest:
            yield Offset(region=part.region(), coefficient=0), inside.astype(float)


def _design(terms: Sequence[tuple[Term, Floats]]) -> tuple[list[Term], Floats, Floats, Floats]:
    """The terms that vary, a standardised row for each, and their means and spreads."""
    with np.errstate(over="ignore", invalid="ignore"):
        varying = [(term, values) for term, values in terms if np.ptp(values) > 0 and 0 < values.std() < np.inf]
    values = np.array([values for _, values in varying]).reshape(len(varying), -1 if varying else 0)
    centres, spreads = (values.mean(axis=1), values.std(axis=1)) if varying else (np.zeros(0), np.zeros(0))
    return [term for term, _ in varying], (values - centres[:, None]) / spreads[:, None], centres, spreads


def _z_scores(design: Floats, current: Any) -> Floats:
    share = current.mean()
    return np.asarray(design @ (current - share) / np.sqrt(len(current) * share * (1 - share)))
