"""EXP for independent gamma or Poisson columns under a hard cut (Kaltenpoth and Vreeken, 2023, Theorem 1).

The cut is approached through ever sharper probit selection. The share of the population that it keeps has no closed
form, but the margin's characteristic function has, and one integral inverts that.
"""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from selbias_checks.errors import InputError
from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.detectors.exp.gaussian import describe_population, fit_gaussian
from selbias_checks.selection.findings.candidate import Candidate, tight_border
from selbias_checks.selection.numerics.optimise import Maximum, maximise
from selbias_checks.selection.numerics.shape import Floats

_BLURS = (0.15, 0.04, 0.01)
"""The noise at each stage, in standard deviations of the kept rows' margin."""
_PERIOD = 80.0
"""The inversion is exact for margins within half of this many standard deviations of zero."""
_SCREENED = 24
_STEPS, _SEARCH_STEPS = 150, 25
_SMALL_WEIGHT, _NEEDED_GAIN = 0.25, 5
"""A column with under this share of the largest weight is dropped, unless it adds so much log-likelihood."""
_LEAST = 1e-3
"""The floor of a kept share, a mean and a shape, and the share of unselected rows mixed into the held-out test."""
_DRAWS = 4000
"""Rows drawn from the fitted population. They place a share of it to about a point."""


@dataclass(frozen=True)
class _Model:
    """Parameters are `log_mean` and `log_shape` for each column (Poisson ignores the shape), `direction`, `offset`."""

    family: str
    x: Tensor
    mean: Tensor
    covariance: Tensor

    def weights(self, direction: Tensor) -> Tensor:
        scaled = direction / self.covariance.diagonal().sqrt()
        return scaled / (scaled @ self.covariance @ scaled).sqrt()

    def log_density(self, x: Tensor, log_mean: Tensor, log_shape: Tensor) -> Tensor:
        """The mean over rows, which depends on them only through their sufficient statistics."""
        if self.family == "poisson":
            return (x.mean(dim=0) * log_mean - log_mean.exp() - torch.lgamma(x + 1).mean(dim=0)).sum()
        shape, log_rate = log_shape.exp(), log_shape - log_mean
        return (
            (shape - 1) * x.log().mean(dim=0) - log_rate.exp() * x.mean(dim=0) + shape * log_rate - shape.lgamma()
        ).sum()

    def kept_share(self, log_mean: Tensor, log_shape: Tensor, weights: Tensor, offset: Tensor, blur: float) -> Tensor:
        """P(margin + noise > 0) = 1/2 + (1/pi) * integral of Im(characteristic function) / t, by the midpoint rule."""
        node = torch.arange(math.ceil(5 / blur * _PERIOD / (2 * math.pi)), dtype=self.x.dtype, device="cpu") + 0.5
        t = node * (2 * math.pi / _PERIOD)
        angle = t[:, None] * weights
        if self.family == "poisson":
            decay, phase = (angle.cos() - 1) @ log_mean.exp(), angle.sin() @ log_mean.exp()
        else:
            angle = angle * (log_mean - log_shape).exp()
            decay, phase = -0.5 * torch.log1p(angle**2) @ log_shape.exp(), angle.atan() @ log_shape.exp()
        size = (decay - 0.5 * (blur * t) ** 2).clamp(min=-100).exp()
        return (0.5 + (size * (phase + t * (offset - weights @ self.mean)).sin() / node).sum() / math.pi).clamp(
            _LEAST, 1
        )

    def fit(self, start: list[Floats], blur: float, steps: int, free: Floats | float = 1.0) -> Maximum:
        mask, centred = torch.as_tensor(free, dtype=self.x.dtype, device="cpu"), self.x - self.mean

        def objective(log_mean: Tensor, log_shape: Tensor, direction: Tensor, offset: Tensor) -> Tensor:
            weights = self.weights(direction * mask)
            selected = torch.special.log_ndtr((centred @ weights + offset) / blur).mean()
            share = self.kept_share(log_mean, log_shape, weights, offset, blur)
            # As in the Gaussian fit, a light penalty keeps the lost share from running to everything.
            return self.log_density(self.x, log_mean, log_shape) + selected - share.log() * (1 - 1 / len(self.x))

        best = maximise(objective, start, steps=steps)
        best.arguments[2] *= free
        return best

    def unselected(self, x: Tensor) -> Maximum:
        """The plain fit to some rows."""
        start = [
            x.mean(dim=0).clamp(min=_LEAST).log().numpy(),
            (x.mean(dim=0) ** 2 / x.var(dim=0).clamp(min=1e-9)).clamp(min=_LEAST).log().numpy(),
        ]
        return maximise(lambda log_mean, log_shape: self.log_density(x, log_mean, log_shape), start, steps=_STEPS)

    def search(self, rng: np.random.Generator) -> list[Floats]:
        x, d = self.x.numpy(), self.x.shape[1]
        spread = x.std(axis=0) + 1e-9
        gaussian = fit_gaussian((x - x.mean(axis=0)) / spread, rng)
        directions = np.vstack(
            [gaussian.whitening @ gaussian.theta[:d], np.eye(d), -np.eye(d), rng.normal(size=(_SCREENED * (d > 1), d))]
        )
        plain = self.unselected(self.x)[1]
        log_mean, log_shape = map(torch.from_numpy, plain)
        starts = []
        for direction in directions / np.linalg.norm(directions, axis=1, keepdims=True):
            weights = self.weights(torch.from_numpy(direction))
            offset = -((self.x - self.mean) @ weights).quantile(0.01)
            share = self.kept_share(log_mean, log_shape, weights, offset, _BLURS[0])
            starts.append((float(share), [*plain, direction, offset.numpy()]))
        promising = [starts[0], *sorted(starts[1:], key=lambda start: start[0])[:3]]
        return max((self.fit(start, _BLURS[0], _SEARCH_STEPS) for _, start in promising), key=lambda fit: fit[0])[1]

    def sharpen(self, parameters: list[Floats], free: Floats | float = 1.0) -> Maximum:
        for blur in _BLURS[1:]:
            best = self.fit(parameters, blur, _STEPS, free)
            parameters = best.arguments
        return best


def independent_candidate(sample: Sample, family: str, rng: np.random.Generator) -> Candidate:
    _check_support(sample, family)
    n, d = sample.rows, sample.width
    unit = sample.scale if family == "gamma" else np.ones(d)
    x = torch.from_numpy(sample.z + sample.center / unit if family == "gamma" else sample.values.copy()).clamp(
        min=1e-12 * (family == "gamma")
    )
    mean, covariance = x.mean(dim=0), torch.atleast_2d(x.T.cov())
    half, whole = (_Model(family, rows, mean, covariance) for rows in (x[: n // 2], x))

    trained = half.sharpen(half.search(rng)).arguments
    p_value = _held_out_p_value(half, trained, x[n // 2 :])
    value, parameters, converged = whole.sharpen(trained)
    free = np.ones(d)
    for j in np.argsort(np.abs(parameters[2]))[:-1]:
        if abs(parameters[2][j]) > _SMALL_WEIGHT * np.abs(parameters[2]).max():
            break
        fewer = free * (np.arange(d) != j)
        reduced = whole.sharpen(parameters, fewer)
        if n * (value - reduced.value) > _NEEDED_GAIN:
            break
        free, (value, parameters, converged) = fewer, reduced

    log_mean, log_shape, direction, offset = map(torch.from_numpy, parameters)
    weights = whole.weights(direction)
    lost = 1 - float(whole.kept_share(log_mean, log_shape, weights, offset, _BLURS[-1]))
    means, shapes = np.exp(parameters[0]), np.exp(parameters[1])
    if family == "gamma":
        variances, named = means**2 / shapes, {"shape": shapes, "scale": means / shapes * unit}
        population = stats.gamma.rvs(shapes, scale=means / shapes, size=(_DRAWS, d), random_state=rng)
    else:
        variances, named = means, {"rate": means}
        population = rng.poisson(means, size=(_DRAWS, d))

    to_z = sample.scale / unit
    score = sample.z @ (weights.numpy() * to_z)
    plain = whole.unselected(x)[0]
    described = describe_population(sample, family, (means - sample.center / unit) / to_z, np.diag(variances / to_z**2))
    by_column = {name: {key: float(values[j]) for key, values in named.items()} for j, name in enumerate(sample.names)}
    return Candidate(
        detector="exp",
        sample=sample,
        kind="cut",
        weights=weights.numpy() * to_z,
        offset=1e-8 - score.min(),
        border=tight_border(score - score.min(), int(free.sum())),
        sharp=True,
        p_value=p_value,
        confidence=float(np.clip((value - plain) / (0.5 * d * math.log(2 * math.pi * math.e)), 0, 1)),
        lost_fraction=lost,
        affected=tuple(np.flatnonzero(free)),
        unselected=(population - sample.center / unit) @ weights.numpy() - score.min() + 1e-8,
        assumption=f"the columns are independent and {family.capitalize()}-distributed",
        converged=converged,
        noise_scale=0.0,
        population=dataclasses.replace(described, parameters=by_column),
    )


def _held_out_p_value(model: _Model, parameters: list[Floats], held_out: Tensor) -> float:
    """The reciprocal of a likelihood ratio on rows that the selection model never saw, which is a valid p-value.

    A thousandth of the unselected population is mixed in, so that one row beyond the cut does not void the test.
    """
    log_mean, log_shape, direction, offset = map(torch.from_numpy, parameters)
    weights, blur = model.weights(direction), _BLURS[-1]
    selection = torch.special.ndtr(((held_out - model.mean) @ weights + offset) / blur)
    ratio = (1 - _LEAST) * selection / model.kept_share(log_mean, log_shape, weights, offset, blur) + _LEAST
    lead = float(model.log_density(held_out, log_mean, log_shape) + ratio.log().mean()) - model.unselected(held_out)[0]
    return math.exp(-max(len(held_out) * lead, 0.0))


def _check_support(sample: Sample, family: str) -> None:
    for name, column in zip(sample.names, sample.values.T, strict=True):
        wrong = column <= 0 if family == "gamma" else (column < 0) | (column > 1e9) | (column != np.round(column))
        if wrong.any():
            needs = "values above 0" if family == "gamma" else "whole numbers from 0 to 1e9"
            raise InputError(f"family={family!r} needs {needs}, and column {name!r} holds {column[wrong][0]:g}.")
