"""Harmless explanations of a lopsided table, which smooth evidence of selection has to beat in likelihood.

Log-likelihoods here are means over standardised rows, less half a unit per parameter in total, which is what a
parameter gains by chance.
"""

import math

import numpy as np
import torch
from torch import Tensor

from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.findings.finding import Doubt
from selbias_checks.selection.numerics.optimise import Maximum, maximise
from selbias_checks.selection.numerics.shape import Floats

_STEPS = 150
"""A budget. A fit that uses it up is reported as not converged."""
_LEAST_KEPT = 0.05
"""The far tail of a t can mimic many shapes, and its mass is lost to rounding. A fit gains nothing by going there."""


def advantage_over_alternatives(sample: Sample, weights: Floats, log_likelihood: float) -> tuple[float, Doubt, bool]:
    """By how much a selection model beats the best alternative, which that is, and whether their fits converged."""
    advantages, converged = [], True
    for alternative, doubt in ((_skewed_columns, Doubt.SKEWED_COLUMNS), (_two_clusters, Doubt.CLUSTERS)):
        fit, shift = alternative(sample, weights, log_likelihood)
        advantages.append((sample.rows * (log_likelihood - fit.value - shift), doubt))
        converged &= fit.converged
        if advantages[-1][0] < 0:
            break
    return *min(advantages), converged


def selected_gaussian(sample: Sample, gain: float) -> float:
    """The log-likelihood of EXP's model, from its mean gain over a plain Gaussian."""
    d = sample.width
    plain = -0.5 * (
        d * math.log(2 * math.pi * math.e) + np.linalg.slogdet(np.atleast_2d(np.cov(sample.z.T, ddof=0)))[1]
    )
    return float(plain + gain - _chance(sample, d + 1))


def selected_symmetric(sample: Sample, weights: Floats, offset: float) -> tuple[float, Floats]:
    """Fit a t distribution under noisy linear selection from INV's boundary: the log-likelihood and the weights."""
    y, log_volume = _whitened(sample)
    (_, center, whitening), d = sample.whitened, sample.width
    log_scales = torch.linspace(-9, 3, 240, dtype=y.dtype, device=y.device)

    def objective(mean: Tensor, root: Tensor, tail: Tensor, v: Tensor, b: Tensor) -> Tensor:
        factor = _triangular(root)
        variance = torch.linalg.solve_triangular(factor, v[:, None], upper=False).square().sum()
        # A t is a normal whose precision is gamma distributed, so the kept share is a mixture of normal CDFs.
        mixing = torch.softmax(_freedom(tail) / 2 * (log_scales - log_scales.exp()), dim=0)
        kept = mixing @ torch.special.ndtr((mean @ v + b) / (1 + variance * (-log_scales).exp()).sqrt())
        return (_log_t(y - mean, root, tail) + torch.special.log_ndtr(y @ v + b)).mean() - kept.clamp(
            min=_LEAST_KEPT
        ).log()

    start = [np.zeros(d), np.zeros((d, d)), 1.0, np.linalg.solve(whitening, weights), offset + center @ weights]
    value, (*_, v, _), _ = maximise(objective, start, steps=_STEPS)
    return value + log_volume - _chance(sample, d + 2), whitening @ v


def _skewed_columns(sample: Sample, weights: Floats, target: float) -> tuple[Maximum, float]:
    """A t distribution with each column bent by its own sinh-arcsinh map."""
    z, d = torch.from_numpy(sample.z), sample.width
    center, whitening = sample.whitened[1], torch.from_numpy(sample.whitened[2])
    shift = float(torch.logdet(whitening)) - _chance(sample, 3 * d + 1)

    def objective(
        knee: Tensor, log_width: Tensor, log_power: Tensor, skew: Tensor, mean: Tensor, root: Tensor, tail: Tensor
    ) -> Tensor:
        x = (z - knee) * (-log_width).exp()
        bent = (log_power.exp() * torch.asinh(x) - skew).clamp(-30, 30)
        # Dividing by the slope at the knee keeps the columns near their own scale, which suits the whitening.
        gain = (log_width - log_power).exp() / skew.cosh()
        columns = (bent.sinh() + skew.sinh()) * gain + knee
        log_slope = bent.cosh().log() - skew.cosh().log() - 0.5 * torch.log1p(x * x)
        return (_log_t(columns @ whitening - mean, root, tail) + log_slope.sum(dim=1)).mean()

    low, high = np.quantile(sample.z, [0.05, 0.95], axis=0)
    skew = np.clip(2 * (high + low) / (high - low + 1e-9), -1, 1)
    start = [-skew, np.zeros(d), np.zeros(d), np.zeros(d), center @ whitening.numpy(), np.zeros((d, d)), 2.0]
    return maximise(objective, start, steps=_STEPS, enough=target - shift), shift


def _two_clusters(sample: Sample, weights: Floats, target: float) -> tuple[Maximum, float]:
    """A mixture of two t distributions, started from a split of the rows along the suspected boundary."""
    y, log_volume = _whitened(sample)
    d = sample.width
    shift = log_volume - _chance(sample, d * (d + 3) // 2 + 2)

    def objective(means: Tensor, roots: Tensor, tail: Tensor, odds: Tensor) -> Tensor:
        first, second = (_log_t(y - mean, root, tail) for mean, root in zip(means, roots, strict=True))
        return torch.logaddexp(first + odds, second).mean() - torch.nn.functional.softplus(odds)

    halves = np.array_split(y.numpy()[np.argsort(sample.z @ weights)], 2)
    start = [np.array([np.median(half, axis=0) for half in halves]), np.zeros((2, d, d)), 2.0, 0.0]
    return maximise(objective, start, steps=_STEPS, enough=target - shift), shift


def _whitened(sample: Sample) -> tuple[Tensor, float]:
    y, _, whitening = sample.whitened
    return torch.from_numpy(y), float(np.linalg.slogdet(whitening)[1])


def _chance(sample: Sample, extra_parameters: int) -> float:
    return 0.5 * extra_parameters / sample.rows


def _freedom(tail: Tensor) -> Tensor:
    return 1 + tail.clamp(max=7).exp()


def _triangular(root: Tensor) -> Tensor:
    return root.tril(diagonal=-1) + torch.diag(root.diagonal().exp())


def _log_t(centred: Tensor, root: Tensor, tail: Tensor) -> Tensor:
    """The log density of a multivariate t whose precision matrix is `L @ L.T`, with L from `_triangular(root)`."""
    d, freedom = centred.shape[1], _freedom(tail)
    distance = (centred @ _triangular(root)).square().sum(dim=1)
    constant = torch.lgamma((freedom + d) / 2) - torch.lgamma(freedom / 2) - d / 2 * torch.log(freedom * math.pi)
    return constant + root.trace() - (freedom + d) / 2 * torch.log1p(distance / freedom)
