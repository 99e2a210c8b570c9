"""The extended skew-normal likelihood: a Gaussian population under noisy linear selection.

Rows y are whitened, and a row is kept with probability Phi(u), where u = v.y + b. Before selection u is normal with
mean m and standard deviation tau, so the kept share is Phi(k) with k = m / sqrt(1 + tau^2). Directions orthogonal to
v are untouched. With r = |v|, the gain in log-likelihood per row over a plain Gaussian is

    mean(log Phi(u)) - log Phi(k) + log(r / tau) + 1/2 - (r^2 + (m - b)^2) / (2 tau^2).

A parameter vector is (v, b, k, log tau); every function takes a batch of them.
"""

import math

import torch
from torch import Tensor

_KEPT_PRIOR_VARIANCE = 1.5**2
"""A weak normal prior on k. Without it the fit can drift to an exponential tail from which everything was lost."""
_SOFT = 3.0**2
"""The r^2 from which sharpness is charged for."""


def penalty(theta: Tensor) -> Tensor:
    """The prior on k, and `(columns / 2) log(1 + r^2 / 9)` for the many directions that a sharp boundary could take.

    That keeps r finite on a hard cut, and stops a chance gap in the outer rows from beating a real noisy cut.
    """
    v, k = theta[:, :-3], theta[:, -2]
    return 0.5 * (v.shape[1] * torch.log1p(v.square().sum(dim=1) / _SOFT) + k**2 / _KEPT_PRIOR_VARIANCE)


def objective(design: Tensor, theta: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The penalised total gain with its gradient and Hessian. `design` is y with a column of ones."""
    n, d = design.shape[0], design.shape[1] - 1
    v, (b, k, log_tau) = theta[:, :d], theta[:, d:].T
    u = theta[:, : d + 1] @ design.T
    log_kept, slope, curve = _log_cdf(u)
    log_share, share_slope, share_curve = _log_cdf(k)

    r2, precision = v.square().sum(dim=1), (-2 * log_tau).exp()
    root, q = (1 + 1 / precision).sqrt(), 1 / (1 + precision)
    m = k * root
    pull = (m - b) * precision
    misfit = r2 * precision + (m - b) * pull
    value = log_kept.sum(dim=1) + n * (0.5 * (r2.log() + 1 - misfit) - log_tau - log_share)
    value -= penalty(theta)

    radial = n * (1 / r2 - precision) - d / (_SOFT + r2)
    gradient = torch.cat(
        [
            radial[:, None] * v,
            torch.stack(
                [
                    n * pull,
                    -n * (pull * root + share_slope) - k / _KEPT_PRIOR_VARIANCE,
                    n * (misfit - 1 - pull * m * q),
                ],
                dim=1,
            ),
        ],
        dim=1,
    )
    gradient[:, : d + 1] += slope @ design

    hessian = theta.new_zeros(len(theta), d + 3, d + 3)
    hessian[:, :d, :d] = (2 * (d / (_SOFT + r2) ** 2 - n / r2**2))[:, None, None] * v[:, :, None] * v[:, None, :]
    hessian[:, :d, :d].diagonal(dim1=1, dim2=2).add_(radial[:, None])
    hessian[:, :d, -1] = hessian[:, -1, :d] = 2 * n * precision[:, None] * v
    pull_by_tau = precision * m * q - 2 * pull
    bk, bt, kt = precision * root, pull_by_tau, -root * (pull_by_tau + pull * q)
    kk = -precision * root**2 - share_curve - 1 / (n * _KEPT_PRIOR_VARIANCE)
    tt = -2 * misfit + m * q * (pull * q - pull_by_tau)
    hessian[:, d:, d:] = n * torch.stack([-precision, bk, bt, bk, kk, kt, bt, kt, tt], dim=1).view(-1, 3, 3)
    hessian[:, : d + 1, : d + 1] += (curve[:, None, :] * design.T) @ design
    return value, gradient, hessian


def maximise(design: Tensor, theta: Tensor, steps: int) -> tuple[Tensor, Tensor, Tensor, bool]:
    """Damped Newton ascent from each start; returns the parameters, values and Hessians, and if all converged."""
    value, gradient, hessian = objective(design, theta)
    damping = torch.full_like(value, 1e-2)
    for _ in range(steps):
        unit = hessian.diagonal(dim1=1, dim2=2).abs().clamp(min=1e-12).rsqrt()
        curvature, axes = torch.linalg.eigh(-hessian * unit[:, :, None] * unit[:, None, :])
        slope = ((gradient * unit)[:, None, :] @ axes)[:, 0]
        if ((slope**2 / (curvature.abs() + 1e-9)).sum(dim=1) < 0.01).logical_or(damping > 1e4).all():
            return theta, value, hessian, True
        trial = theta + unit * (axes @ (slope / (curvature.abs() + damping[:, None]))[:, :, None])[:, :, 0]
        new_value, new_gradient, new_hessian = objective(design, trial)
        better = (new_value > value) & new_hessian.sum(dim=(1, 2)).isfinite()
        damping = torch.where(better, damping / 6, damping * 8)
        value = torch.where(better, new_value, value)
        theta = torch.where(better[:, None], trial, theta)
        gradient = torch.where(better[:, None], new_gradient, gradient)
        hessian = torch.where(better[:, None, None], new_hessian, hessian)
    return theta, value, hessian, False


def start_from(directions: Tensor) -> Tensor:
    """Parameters for unit `directions` that keep half the population and match the rows' mean and variance."""
    tau = 2.5
    mean = math.sqrt(2 / math.pi) * tau**2 / math.sqrt(1 + tau**2)
    scalars = directions.new_tensor([mean, 0.0, math.log(tau)]).expand(len(directions), 3)
    return torch.cat([math.sqrt(tau**2 - mean**2) * directions, scalars], dim=1)


def _log_cdf(u: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """log Phi(u) and its first two derivatives."""
    u = u.clamp(max=8.0)  # Beyond this all three are zero to rounding, and underflow is slow.
    value = torch.special.log_ndtr(u)
    slope = (-0.5 * u * u - value).exp() / math.sqrt(2 * math.pi)
    return value, slope, -slope * (u + slope)
