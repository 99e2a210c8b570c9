"""What every outcome model shares, and what each must state. The Stan programs state the same.

A case is accepted when `eta + u > 0` and fails when `mu + v > 0`. Here `eta` is the decision maker's intercept plus a
linear function of the design, `mu` is another such function, and the errors `u`, `v` have correlation
`-rho`. So `rho`, the strength of hidden selection, is positive when rejected cases are worse than they look. Models
differ in the joint distribution of `u` and `v`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from selbias_checks.failure_rate.log.cases import Array, Cases

MAX_RHO = 0.99
"""`rho` lies between this and its negative."""
SLOPE_SD = 2.5  # With the next, the usual weakly informative priors of a regression on standardised features.
INTERCEPT_SD = 2.0
SPREAD_SD = 1.0
"""The scale of the half-normal prior on the standard deviation of the decision makers' intercepts."""
MISFIT_SD = 0.1
"""Of an unknown shift in the log odds of every imputed outcome. No link function is exactly right, and without this a
large log would give an interval narrower than the link's own error."""
FLOOR = 1e-12
"""Added to each case's likelihood, so that a wild outlier has no pull."""

_MAX_INDEX = 5.0  # Further out, the quadrature's error is as large as the probability.


@dataclass(frozen=True)
class Draws:
    """Parameter values, with one draw in each column."""

    coefficients: Array
    """Those of `mu` above those of `eta`, each in the order of the design's columns."""
    offsets: Array
    """Each decision maker's intercept less the common one."""
    rho: Array
    shape: Array
    """The model's own parameters, if it has any."""

    def __len__(self) -> int:
        return len(self.rho)

    def take(self, draws: slice | NDArray[np.intp]) -> "Draws":
        return self._map(lambda values: values[..., draws])

    def mean(self) -> "Draws":
        return self._map(lambda values: values.mean(-1, keepdims=True))

    def _map(self, change: Callable[[Array], Array]) -> "Draws":
        return Draws(**{name: change(values) for name, values in vars(self).items()})


@dataclass(frozen=True)
class ShapeDerivatives:
    """The slopes and curvatures that involve a model's own parameters."""

    slope: Array
    """This and `curvature` are summed over the cases."""
    curvature: Array
    eta: Array
    """This and `mu` are mixed curvatures: parameters by cases."""
    mu: Array


@dataclass(frozen=True)
class Derivatives:
    """A log likelihood, with each case's slopes and curvatures (negative second derivatives) in `eta` and `mu`."""

    value: float
    eta: Array
    eta_eta: Array
    mu: Array | None = None
    """This and the next two are None for cases with no outcome."""
    mu_mu: Array | None = None
    eta_mu: Array | None = None
    shape: "ShapeDerivatives | None" = None


class OutcomeModel(ABC):
    """A distribution of what the table does not record. An engine needs no more than this to fit it."""

    name: str
    """What it takes the hidden factor to be, for the reader."""
    program: str
    """Its Stan program, which returns `coefficients`, `offsets`, `rho`, `spread`, and `shape` if there is any."""
    shape_size = 0
    misfit_sd = MISFIT_SD

    @abstractmethod
    def failure_probability(self, cases: Cases, draws: Draws) -> Array:
        """For each case and draw: P(fails if accepted | features, decision maker, the decision that was made)."""

    def acceptance_probability(self, eta: Array, draws: Draws) -> Array:
        """For each case and draw, from `eta` for each."""
        return ndtr(eta)

    def shape_at(self, draws: Draws, rho: Array) -> Array:
        """Its own parameters, if each draw had another `rho`."""
        return draws.shape

    @abstractmethod
    def stan_data(self, rho: Array) -> dict[str, Any]:
        """What its program takes beyond stan/data.stan's cases and priors, for values of `rho` such as these."""

    @property
    @abstractmethod
    def for_laplace(self) -> "DifferentiableModel":
        """The model that the fast engine fits: this one, or a near one that shows Stan the posterior's scale."""


class DifferentiableModel(OutcomeModel):
    """A model that the fast engine can fit too."""

    shape_mean: Array = np.empty(0)
    shape_sd: Array = np.empty(0)
    """Each of its own parameters has an independent normal prior."""
    rho_tilt = 0.0
    """The prior density of `rho` is in proportion to `1 + rho` to this power."""

    def log_tilt(self, rho: float) -> float:
        """Of the prior density of `rho` over the uniform one."""
        return float(np.log1p(self.rho_tilt) + self.rho_tilt * np.log((1 + rho) / 2))

    def prior(self, design_columns: int) -> tuple[Array, Array]:
        """The means and standard deviations of the shape, then of the coefficients."""
        sd = np.tile(np.append(np.full(design_columns - 1, SLOPE_SD), INTERCEPT_SD), 2)
        return np.append(self.shape_mean, 0 * sd), np.append(self.shape_sd, sd)

    @abstractmethod
    def derivatives(self, cases: Cases, eta: Array, mu: Array, rho: float, shape: Array, concave: bool) -> Derivatives:
        """For cases that share their decision and outcome. With `concave`, no case's curvature may be negative."""

    @property
    def for_laplace(self) -> "DifferentiableModel":
        return self


def indices(cases: Cases, coefficients: Array, offsets: Array) -> tuple[Array, Array]:
    """`eta` and `mu` for each case. A shape that stands before the coefficients is skipped."""
    width = cases.design.shape[1]
    outcome, decision = coefficients[-2 * width : -width], coefficients[-width:]
    return cases.design @ decision + offsets[cases.maker], cases.design @ outcome


def decision_side(cases: Cases, eta: Array) -> tuple[Array, Array]:
    """1 for an accepted case and -1 for a rejected one; and `eta` towards that side, kept where ratios are accurate."""
    side = np.where(cases.accepted, 1.0, -1.0).reshape(-1, *[1] * (eta.ndim - 1))
    return side, np.maximum(side * eta, -_MAX_INDEX)
