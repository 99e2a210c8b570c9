"""The chance of a decision and an outcome together, when their errors are jointly normal."""

import functools

import numpy as np
from scipy.special import ndtr

from selbias_checks.failure_rate.log.cases import Array

STRAY_SHARE = 1e-3
"""The share of cases whose outcome ignores the hidden factor, so that one odd case cannot rule out a strong `rho`."""


def density(x: Array) -> Array:
    return np.exp(-0.5 * x * x) / np.sqrt(2 * np.pi)


def quadrature(rho: float) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights on (0, 1), enough for `joint` at correlations up to this size."""
    return _legendre(4 if abs(rho) < 0.4 else 6 if abs(rho) < 0.75 else 8 if abs(rho) < 0.9 else 12)


@functools.cache
def _legendre(count: int) -> tuple[Array, Array]:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def joint(h: Array, k: Array, r: float | Array) -> Array:
    """P(U < h, V < k) for standard normals with correlation `r`, which are independent in `STRAY_SHARE` of cases."""
    return np.maximum(ndtr(h) * ndtr(k) + _dependence(h, k, r), 0)


def joint_with_slopes(h: Array, k: Array, r: float | Array) -> tuple[Array, Array, Array, Array]:
    """`joint`, and its derivatives in `h`, `k` and `r`."""
    below_h, below_k, at_h, scale = ndtr(h), ndtr(k), density(h), np.sqrt(1 - r * r)
    k_given_h = (k - r * h) / scale
    return (
        np.maximum(below_h * below_k + _dependence(h, k, r), 0),
        at_h * ((1 - STRAY_SHARE) * ndtr(k_given_h) + STRAY_SHARE * below_k),
        density(k) * ((1 - STRAY_SHARE) * ndtr((h - r * k) / scale) + STRAY_SHARE * below_h),
        (1 - STRAY_SHARE) / scale * at_h * density(k_given_h),
    )


def _dependence(h: Array, k: Array, r: float | Array) -> Array:
    """What `joint` adds to Phi(h) Phi(k).

    It is the integral of exp(-(h^2 + k^2 - 2 h k sin t) / (2 cos^2 t)) / (2 pi) from 0 to asin r.
    """
    angle = np.arcsin(r)
    squares, product = (h * h + k * k) / 2, h * k
    integral, term = np.zeros_like(squares), np.empty_like(squares)
    for node, weight in zip(*quadrature(np.abs(r).max()), strict=True):
        sine = np.sin(angle * node)
        np.multiply(product, sine, out=term)  # In place, as this loop is where most of the time goes.
        term -= squares
        term *= 1 / (1 - sine * sine)
        np.exp(term, out=term)
        term *= weight
        integral += term
    return (1 - STRAY_SHARE) * angle / (2 * np.pi) * integral
