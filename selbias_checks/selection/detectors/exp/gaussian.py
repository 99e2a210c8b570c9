"""EXP for a Gaussian population under hard or noisy linear selection (Kaltenpoth and Vreeken, 2023, Theorem 2)."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import ndtr, ndtri

from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.detectors.base import DetectorInput
from selbias_checks.selection.detectors.exp import calibration, skew_normal
from selbias_checks.selection.detectors.smooth import found_margins
from selbias_checks.selection.findings.candidate import Candidate, soft_border, tight_border
from selbias_checks.selection.findings.finding import Doubt, Population
from selbias_checks.selection.guards.alternatives import selected_gaussian
from selbias_checks.selection.guards.smooth import against_alternatives, plain_doubt
from selbias_checks.selection.numerics.pruning import prune
from selbias_checks.selection.numerics.shape import Floats, skewed_directions, whitener

_SEARCH_ROWS = 2000
"""The starts are compared on these, and only the best is fitted on all."""
_Z90 = 1.645
"""Half a 90% interval, in standard errors."""
_STEPS, _QUICK_STEPS = (10, 60), (6, 4)
"""From all starts on a few rows, then from the best on all."""
_KEPT_Z, _AFFECTED_Z = 1.5, 2.5
"""The z-scores that a column needs to stay in the boundary, and to be named as affected."""
_BLURRED_PER_COLUMN, _FARTHEST_SHARP = 6, 2.5
"""A cut is hard if noise blurs no more rows than the first, and it lies within the second, in standard deviations."""
_SHARE_PER_SIGMA, _LOOSEST = 0.2, 0.05
"""The share of rows that a boundary sweeps for each unit of error in it, and the most that is ever forgiven."""
_HOPELESS = 0.5
"""A rough fit with a larger p-value is not finished."""


@dataclass(frozen=True)
class GaussianFit:
    """The best extended skew-normal for `(z - mean) @ whitening`."""

    mean: Floats
    whitening: Floats
    theta: Floats
    covariance: Floats
    """Of `theta`."""
    statistic: float
    """Twice the penalised gain in log-likelihood."""
    gain: float
    """The mean gain of a row over a plain Gaussian, without the penalty."""
    converged: bool


def fit_gaussian(z: Floats, rng: np.random.Generator, *, quick: bool = False) -> GaussianFit:
    """With `quick`, the direction is found, but a sharp boundary is left blurred and its evidence understated."""
    mean, whitening, design = _whiten(z)
    few = design if len(z) <= _SEARCH_ROWS else _whiten(design[:_SEARCH_ROWS, :-1].numpy())[2]
    # The likelihood is flat at zero skew, so blind starts stall.
    starts = skew_normal.start_from(torch.from_numpy(skewed_directions(design[:, :-1].numpy(), rng)))
    first, then = _QUICK_STEPS if quick else _STEPS
    theta, value, *_ = skew_normal.maximise(few, starts, steps=first)
    theta, value, hessian, converged = skew_normal.maximise(design, theta[value.argmax()][None], steps=then)
    return GaussianFit(
        mean,
        whitening,
        theta[0].numpy(),
        _invert(-hessian[0].numpy()),
        2 * float(value),
        float(value + skew_normal.penalty(theta)) / len(z),
        converged or quick,
    )


def gaussian_candidate(sample: Sample, fit: GaussianFit) -> Candidate:
    d = sample.width
    v, (b, k, log_tau) = fit.theta[:d], fit.theta[d:]
    r, tau = float(np.linalg.norm(v)), math.exp(log_tau)
    population_margin = k * math.hypot(1, tau)

    # Only the direction of v is in question, so its length is held fixed.
    across = np.eye(d) - np.outer(v, v) / r**2
    turning = across @ fit.covariance[:d, :d] @ across
    full, spread = fit.whitening @ v, fit.whitening @ turning @ fit.whitening
    spread += 1e-6 * np.outer(full, full)
    weights = prune(full, spread, least_z=_KEPT_Z)
    weights *= r / (sample.z @ weights).std()
    offset = b - fit.mean @ weights
    margin = sample.z @ weights + offset

    # Noise that blurs fewer rows than the direction has parameters is no different from none.
    sharp = np.count_nonzero(margin < 1) <= _BLURRED_PER_COLUMN * (d + 1) and k < _FARTHEST_SHARP
    precision = _SHARE_PER_SIGMA * math.sqrt(np.trace(turning) + fit.covariance[d, d]) / r
    border = soft_border(margin, min(precision, _LOOSEST))
    if sharp:
        offset -= margin.min() - 1e-6
        border = tight_border(margin, int(np.count_nonzero(weights)))

    along = np.linalg.solve(fit.whitening, v / r)
    covariance = np.cov(sample.z.T, ddof=0).reshape(d, d) + ((tau / r) ** 2 - 1) * np.outer(along, along)
    k_error = _Z90 * math.sqrt(fit.covariance[-2, -2])
    return Candidate(
        detector="exp",
        sample=sample,
        kind="cut" if sharp else "noisy_cut",
        weights=weights,
        offset=float(offset),
        border=border,
        sharp=bool(sharp),
        p_value=calibration.p_value(fit.statistic, sample.rows, d),
        confidence=float(np.clip(fit.gain / (0.5 * d * math.log(2 * math.pi * math.e)), 0, 1)),
        lost_fraction=float(min(ndtr(-k), 0.999)),
        lost_fraction_interval=(float(ndtr(-k - k_error)), float(ndtr(-k + k_error))),
        affected=tuple(np.flatnonzero(prune(full, spread, least_z=_AFFECTED_Z))),
        unselected=population_margin + tau * ndtri(np.linspace(0, 1, 4002)[1:-1]),
        assumption="the population is Gaussian",
        converged=fit.converged,
        noise_scale=0.0 if sharp else 1.0,
        population=describe_population(sample, "gaussian", fit.mean + along * (population_margin - b) / r, covariance),
    )


def guarded_exp(search: DetectorInput, sample: Sample) -> Candidate:
    """EXP under `auto`: with a doubt on any evidence that an ordinary shape would also give."""
    rng, found = search.rng, found_margins(search, sample)
    rough = gaussian_candidate(sample, fit_gaussian(sample.z, rng, quick=True))
    doubt = plain_doubt(rough, found, rng)
    if doubt in (Doubt.TRACE, Doubt.LOPSIDED) or rough.p_value > _HOPELESS:
        return replace(rough, doubt=doubt)
    fit = fit_gaussian(sample.z, rng)
    candidate = gaussian_candidate(sample, fit)
    if (doubt := plain_doubt(candidate, found, rng)) or candidate.p_value > search.level:
        return replace(candidate, doubt=doubt)
    weights, log_likelihood = fit.whitening @ fit.theta[: sample.width], selected_gaussian(sample, fit.gain)
    return against_alternatives(candidate, weights, log_likelihood, search.level, rng)


def describe_population(sample: Sample, family: str, mean: Floats, covariance: Floats) -> Population:
    """`mean` and `covariance` are standardised. The population is in the columns' own units."""
    with np.errstate(over="ignore"):
        own_mean = sample.center + sample.scale * mean
        own_covariance = covariance * sample.scale * sample.scale[:, None]
    return Population(
        family=family,
        mean={name: float(x) if np.isfinite(x) else None for name, x in zip(sample.names, own_mean, strict=True)},
        covariance=tuple(tuple(float(f"{x:.7g}") if np.isfinite(x) else None for x in row) for row in own_covariance),
    )


def _whiten(z: Floats) -> tuple[Floats, Floats, torch.Tensor]:
    mean = z.mean(axis=0)
    whitening = whitener(np.atleast_2d(np.cov(z.T, ddof=0)))
    return mean, whitening, torch.from_numpy(np.column_stack([(z - mean) @ whitening, np.ones(len(z))]))


def _invert(information: Floats) -> Floats:
    """A covariance from an information matrix that may be singular, as it is where nothing was selected."""
    unit = 1 / np.sqrt(np.maximum(np.abs(np.diag(information)), 1e-12))
    curvature, axes = np.linalg.eigh(information * np.outer(unit, unit))
    return (axes / np.maximum(np.abs(curvature), 1e-12) @ axes.T) * np.outer(unit, unit)
