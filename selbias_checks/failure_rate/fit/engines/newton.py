"""A model's posterior mode at one value of `rho`, by Newton's method.

Each case has one decision maker, so the Hessian's block for their intercepts is diagonal. It is eliminated first, which
keeps every step linear in the number of decision makers.
"""

import dataclasses
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from selbias_checks.failure_rate.fit.models import base
from selbias_checks.failure_rate.fit.models.base import DifferentiableModel
from selbias_checks.failure_rate.log.cases import Array, Cases
from selbias_checks.failure_rate.log.design import dense, scale_rows, sums_by

_BLOCK_ROWS = 16_384  # So that a block's working arrays stay in the processor's cache.
_MAX_STEPS = 60  # A fit from a neighbouring mode takes about three.
_TOLERANCE = 0.02
"""On the gain in log density that one more step promises. That step is still taken, without a new evaluation.

It grows to 0.3 by the last step: only a direction in which the posterior is nearly flat takes so long."""
_SPREADS = np.geomspace(0.003, 5, 80)  # From as good as equal to as good as all or nothing.
_SPREAD_ROUNDS, _SAME_SPREAD = 5, 0.12
"""The spread is refitted until its logarithm moves by less than this, which is about one step of `_SPREADS`."""
_STEP_LENGTHS = 0.4 ** np.arange(12)  # Down to a twenty-thousandth of Newton's step.


@dataclass(frozen=True)
class Precision:
    """The log posterior's negative Hessian, factorised."""

    offsets: Array
    """The diagonal block."""
    cross: Array
    """Decision makers by coefficients."""
    root: Array
    """The lower Cholesky factor of the coefficients' precision once the offsets are integrated out."""

    def solve(self, for_coefficients: Array, for_offsets: Array) -> tuple[Array, Array]:
        reduced = for_coefficients - (for_offsets / self.offsets) @ self.cross
        coefficients = linalg.cho_solve((self.root, True), reduced, check_finite=False)
        return coefficients, (for_offsets - self.cross @ coefficients) / self.offsets

    def deviations(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draws from the normal with this precision, one in each column."""
        noise = rng.standard_normal((len(self.root), count))
        # Unlike SciPy's solver, NumPy's wakes no second pool of threads to spin beside the rest of the fit.
        coefficients = np.asarray(np.linalg.solve(self.root.T, noise), dtype=np.float64)
        diagonal = self.offsets[:, None]
        own = rng.standard_normal((len(diagonal), count)) / np.sqrt(diagonal)
        return coefficients, own - self.cross @ coefficients / diagonal

    @property
    def log_determinant(self) -> float:
        return float(np.log(self.offsets).sum() + 2 * np.log(np.diag(self.root)).sum())


@dataclass(frozen=True)
class Mode:
    rho: float
    spread: float
    """The standard deviation of the decision makers' intercepts, held fixed."""
    coefficients: Array
    """The model's shape, then the coefficients of `mu`, then those of `eta`."""
    offsets: Array
    precision: Precision
    log_evidence: float
    """Laplace's approximation of log p(data, rho), up to a constant that is the same for every model and design."""
    converged: bool

    def widened(self, count: int, shape_size: int) -> Array:
        """The coefficients, with zeros for `count` new columns at the front of the design."""
        starts = [shape_size, (len(self.coefficients) + shape_size) // 2]
        return np.insert(self.coefficients, np.repeat(starts, count), 0)


@dataclass(frozen=True)
class _Block:
    """Cases with the same decision and outcome, so that all share their signs."""

    cases: Cases
    by_maker: sparse.csc_array


@dataclass
class Expansion:
    """The log posterior to second order. The curvatures are negative second derivatives."""

    value: float
    gradient: Array
    offset_gradient: Array
    curvature: Array
    cross_curvature: Array
    offset_curvature: Array

    def precision(self) -> Precision:
        if (self.offset_curvature <= 0).any():
            raise linalg.LinAlgError
        reduced = self.curvature - self.cross_curvature.T @ (self.cross_curvature / self.offset_curvature[:, None])
        return Precision(self.offset_curvature, self.cross_curvature, linalg.cholesky(reduced, lower=True))


class Posterior:
    def __init__(self, model: DifferentiableModel, cases: Cases) -> None:
        self.model = model
        self._width, self._makers = cases.design.shape[1], cases.maker_count
        self._centre, sd = model.prior(self._width)
        self._prior = sd**-2
        self._blocks = []
        kind = cases.accepted.astype(np.int8) + cases.labelled + cases.failed
        for rows in (np.flatnonzero(kind == value) for value in range(4)):
            for start in range(0, len(rows), _BLOCK_ROWS):
                block = cases.take(rows[start : start + _BLOCK_ROWS])
                self._blocks.append(_Block(block, sums_by(block.maker, self._makers)))

    def first_mode(self, rho: float, near: Mode | None = None) -> Mode:
        """The mode, with the spread of the decision makers fitted in turn with it."""
        if near is None:
            mode = self.mode(rho, 0.5, self._centre, np.zeros(self._makers))
        else:
            mode = self.mode(rho, near.spread, near.coefficients, near.offsets)
        for _ in range(_SPREAD_ROUNDS):
            spread = _likeliest_spread(mode)
            if abs(np.log(spread / mode.spread)) < _SAME_SPREAD:
                break
            mode = self.mode(rho, spread, mode.coefficients, mode.offsets)
        return mode

    def mode(self, rho: float, spread: float, coefficients: Array, offsets: Array, relevant: float = -np.inf) -> Mode:
        """Climb from the given coefficients and offsets; less exactly, the further its evidence is below `relevant`."""
        here = self.expand(rho, spread, coefficients, offsets)
        for taken in range(_MAX_STEPS):
            try:
                precision = here.precision()
            except linalg.LinAlgError:  # Stray cases make the density convex in places, away from the mode.
                precision = self.expand(rho, spread, coefficients, offsets, concave=True).precision()
            step, offset_step = precision.solve(here.gradient, here.offset_gradient)
            gain = float(step @ here.gradient + offset_step @ here.offset_gradient) / 2
            evidence = here.value + (np.log(self._prior).sum() - precision.log_determinant) / 2
            evidence += (1 - self._makers) * np.log(spread) - (spread / base.SPREAD_SD) ** 2 / 2
            evidence += self.model.log_tilt(rho)
            reached = Mode(rho, spread, coefficients, offsets, precision, evidence, converged=False)
            # Quadrature errors grow with the log density, and below them a line search cannot see its way.
            slack = 1e-6 * abs(here.value)
            if gain < _TOLERANCE * max(1 + taken / 4, relevant - evidence) + slack:
                return dataclasses.replace(
                    reached,
                    coefficients=coefficients + step,
                    offsets=offsets + offset_step,
                    log_evidence=evidence + gain,
                    converged=True,
                )
            # A long step in the shape can land on a far worse mode.
            reach = np.abs(step[: self.model.shape_size] / self.model.shape_sd).max(initial=1)
            for length in _STEP_LENGTHS / reach:
                trial = coefficients + length * step, offsets + length * offset_step
                there = self.expand(rho, spread, *trial)
                if there.value > here.value + length * gain / 2 - slack:
                    break
            else:
                break
            here, (coefficients, offsets) = there, trial
        return reached

    def expand(
        self, rho: float, spread: float, coefficients: Array, offsets: Array, concave: bool = False
    ) -> Expansion:
        total = Expansion(
            value=-float(self._prior @ (coefficients - self._centre) ** 2 + offsets @ offsets / spread**2) / 2,
            gradient=-self._prior * (coefficients - self._centre),
            offset_gradient=-offsets / spread**2,
            curvature=np.diag(self._prior),
            cross_curvature=np.zeros((self._makers, len(coefficients))),
            offset_curvature=np.full(self._makers, spread**-2),
        )
        own = self.model.shape_size
        shape, outcome, decision = slice(own), slice(own, own + self._width), slice(own + self._width, None)
        for block in self._blocks:
            cases, design = block.cases, block.cases.design
            eta, mu = base.indices(cases, coefficients, offsets)
            terms = self.model.derivatives(cases, eta, mu, rho, coefficients[shape], concave)
            if terms.mu is not None and terms.mu_mu is not None and terms.eta_mu is not None:
                weighted = scale_rows(design, terms.eta_mu)
                total.gradient[outcome] += terms.mu @ design
                total.curvature[outcome, outcome] += dense(scale_rows(design, terms.mu_mu).T @ design)
                total.curvature[decision, outcome] += dense(weighted.T @ design)
                total.cross_curvature[:, outcome] += dense(block.by_maker @ weighted)
            if terms.shape is not None:
                total.gradient[shape] += terms.shape.slope
                total.curvature[shape, shape] += terms.shape.curvature
                total.curvature[outcome, shape] += design.T @ terms.shape.mu.T
                total.curvature[decision, shape] += design.T @ terms.shape.eta.T
                total.cross_curvature[:, shape] += block.by_maker @ terms.shape.eta.T
            weighted = scale_rows(design, terms.eta_eta)
            by_maker = dense(block.by_maker @ weighted)
            total.value += terms.value
            total.gradient[decision] += terms.eta @ design
            total.offset_gradient += block.by_maker @ terms.eta
            total.curvature[decision, decision] += dense(weighted.T @ design)
            total.cross_curvature[:, decision] += by_maker
            total.offset_curvature += by_maker[:, -1]
        total.curvature[outcome, decision] = total.curvature[decision, outcome].T
        total.curvature[shape] = total.curvature[:, shape].T.copy()
        return total


def maker_information(mode: Mode) -> Array:
    """The precision that each decision maker's own cases give to their intercept."""
    return np.maximum(mode.precision.offsets - mode.spread**-2, 1e-6)


def _likeliest_spread(mode: Mode) -> float:
    """The posterior mode of log(spread), with each intercept taken as one noisy measurement."""
    information = maker_information(mode)
    measured = mode.offsets * mode.precision.offsets / information

    def log_density(spread: float) -> float:
        weights = 1 / (spread**2 + 1 / information)
        common = weights.sum() + base.INTERCEPT_SD**-2
        misfit = weights @ measured**2 - (weights @ measured) ** 2 / common
        return (np.log(weights).sum() - np.log(common) - misfit - (spread / base.SPREAD_SD) ** 2) / 2 + np.log(spread)

    return float(max(_SPREADS, key=log_density))
