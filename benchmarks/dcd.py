"""DCD: Bhattacharya, Nagarajan, Malinsky and Shpitser, "Differentiable Causal Discovery Under Unmeasured Confounding", AISTATS 2021.

The model is `x = x @ D + e`. `D[i, j]` is the edge i -> j, and the covariance `B[i, j]` of two errors is the edge i <-> j.
Each column is regressed on the others and on their decorrelated errors, which are held fixed for one round (residual
iterative conditional fitting). A sum of `tanh` counts the edges, as in a BIC, and an augmented Lagrangian drives

    trace(exp(D * D)) - columns + sum(exp(D * D) * B * B)

to zero, at which the graph is ancestral. `*` is elementwise, and `exp` is that of a matrix.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import expm
from scipy.optimize import Bounds, minimize

EDGE_COST, LEAST_EDGE, LARGEST_EDGE, STARTS = 0.05, 0.05, 4.0, 5
"""The defaults of the authors' code, as are the ranges of the start and the count `tanh(log(rows) * |edge| / 2)`."""
ROUNDS, STEPS, TOLERANCE = 12, 30, 1e-6
"""Ours, to bound the time: rounds of the Lagrangian, L-BFGS steps in each, and the violation that ends them."""


class Graph(NamedTuple):
    directed: np.ndarray
    bidirected: np.ndarray
    """The correlations of the errors, with zeros where there is no edge and on the diagonal."""
    bic: float


def violation(directed: np.ndarray, bidirected: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """How far a graph is from being ancestral, with the gradients in both matrices."""
    d = len(directed)
    charges = np.eye(d) + bidirected**2
    # The exponential of this block matrix holds exp(D * D), and its derivative in the direction of the charges.
    block = np.zeros((2 * d, 2 * d))
    block[:d, :d] = block[d:, d:] = directed.T**2
    block[:d, d:] = charges
    paths, derivative = np.hsplit(expm(block)[:d], 2)
    return np.sum(paths.T * charges) - d, 2 * directed * derivative, 2 * bidirected * paths.T


def discover(rows: np.ndarray, rng: np.random.Generator, starts: int = STARTS) -> Graph:
    """The graph with the lowest BIC, of those reached from random starts."""
    return min((_from_one_start(np.cov(rows.T), len(rows), rng) for _ in range(starts)), key=lambda graph: graph.bic)


def _from_one_start(covariance: np.ndarray, n: int, rng: np.random.Generator) -> Graph:
    d = len(covariance)
    identity, steepness = np.eye(d), np.log(n) / 2
    apart, upper = identity == 0, np.triu(identity == 0)

    def matrices(parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each edge is a positive part less a negative one, so that its cost is smooth and it can be exactly zero."""
        edges, directed, bidirected = np.subtract(*parts.reshape(2, -1)), np.zeros((d, d)), np.zeros((d, d))
        directed[apart], bidirected[upper] = edges[: d * (d - 1)], edges[d * (d - 1) :]
        return directed, bidirected + bidirected.T

    def decorrelated_errors(directed: np.ndarray, bidirected: np.ndarray) -> np.ndarray:
        """For each column i, the matrix that turns a row into the other errors, times the inverse of their covariance."""
        variances = np.diag((identity - directed).T @ covariance @ (identity - directed))
        precision = np.linalg.inv(bidirected + np.diag(variances))
        without = precision - np.einsum("ij,ik,i->ijk", precision, precision, 1 / np.diag(precision))
        return (identity - directed) @ without

    def objective(parts: np.ndarray, errors: np.ndarray, penalty: float, multiplier: float) -> tuple[float, np.ndarray]:
        directed, bidirected = matrices(parts)
        residuals = identity - directed - np.einsum("ijk,ki->ji", errors, bidirected)
        pull, counts = covariance @ residuals, np.tanh(steepness * parts)
        h, by_directed, by_bidirected = violation(directed, bidirected)
        by_directed = (penalty * h + multiplier) * by_directed - pull
        by_bidirected = (penalty * h + multiplier) * by_bidirected - np.einsum("ijk,ji->ki", errors, pull)
        slopes = np.append(by_directed[apart], (by_bidirected + by_bidirected.T)[upper])
        value = np.sum(residuals * pull) / 2 + EDGE_COST * counts.sum() + penalty * h**2 / 2 + multiplier * h
        return value, np.append(slopes, -slopes) + EDGE_COST * steepness * (1 - counts**2)

    start = np.append(rng.uniform(-0.5, 0.5, apart.sum()), rng.uniform(-0.05, 0.05, upper.sum()))
    parts, penalty, multiplier, before = np.append(start, -start).clip(min=0), 1.0, 0.0, np.inf
    for _ in range(ROUNDS):
        fixed, bounds = (decorrelated_errors(*matrices(parts)), penalty, multiplier), Bounds(0, LARGEST_EDGE)
        parts = minimize(objective, parts, fixed, "L-BFGS-B", jac=True, bounds=bounds, options={"maxiter": STEPS}).x
        if (h := violation(*matrices(parts))[0]) < TOLERANCE:
            break
        multiplier += penalty * h
        penalty, before = penalty * (10 if h > before / 4 else 1), h
    directed, bidirected = (np.where(np.abs(edges) > LEAST_EDGE, edges, 0.0) for edges in matrices(parts))
    errors = (identity - directed).T @ covariance @ (identity - directed)
    variances = np.diag(errors)
    modelled, bic = bidirected + np.diag(variances), np.inf
    if np.linalg.eigvalsh(modelled)[0] > 0:
        deviance = n * (np.linalg.slogdet(modelled)[1] + np.trace(np.linalg.solve(modelled, errors)))
        bic = deviance + np.log(n) * (np.count_nonzero(directed) + np.count_nonzero(bidirected) / 2)
    return Graph(directed, bidirected / np.sqrt(np.outer(variances, variances)), bic)
