"""The fast engine: Laplace fits of a model along a grid of `rho`, mixed by their evidence.

One Laplace fit of all parameters is far too sure of `rho` when the data says little about it.
"""

import bisect
import dataclasses

import numpy as np
from scipy.interpolate import CubicSpline

from selbias_checks.failure_rate.fit.engines.newton import Mode, Posterior
from selbias_checks.failure_rate.fit.models.base import MAX_RHO, DifferentiableModel, Draws
from selbias_checks.failure_rate.log.cases import Array, Cases

PILOT_ROWS = 20_000
"""The whole range of `rho` is surveyed on at most this many cases; all cases are fitted only where it is plausible."""

_LIMIT = float(np.arctanh(MAX_RHO))
_SURVEY = np.linspace(0, _LIMIT, 7)[1:]  # On each side of 0; `refine` fills in where the posterior lies.
_NEGLIGIBLE = 10  # In log evidence: under a twenty-thousandth of the peak.
_PLAUSIBLE = np.array([0.02, 0.5, 0.98])  # The quantiles of one fit at which the next one starts.
_MAX_REFINEMENTS = 14
"""A posterior with one peak needs fewer than half as many; a grid that needs more counts as not converged."""
_NEAR = 1.5  # In quarters of the 95% interval, each about a standard deviation. The spline is good over so far.


class Grid:
    """Modes in rising order of `rho`. Their places are atanh(rho), on which scale the evidence is nearly quadratic."""

    def __init__(self, posterior: Posterior, first: Mode) -> None:
        self._posterior, self.model = posterior, posterior.model
        self.modes = [first]
        self._settled = False
        self._integrated: tuple[Array, Array, float] | None = None

    @property
    def places(self) -> Array:
        return np.arctanh([mode.rho for mode in self.modes])

    @property
    def converged(self) -> bool:
        """Whether the grid resolves the posterior, and every fit that bears on it reached its mode."""
        return self._settled and all(mode.converged for mode in self.modes if mode.log_evidence > self._relevant)

    @property
    def _relevant(self) -> float:
        """The log evidence below which a mode has no bearing on the posterior."""
        return max(mode.log_evidence for mode in self.modes) - _NEGLIGIBLE

    def add(self, place: float) -> None:
        coefficients, offsets = self.path(np.array([place]))
        mode = self._posterior.mode(
            float(np.tanh(place)), self.modes[0].spread, coefficients[:, 0], offsets[:, 0], self._relevant
        )
        bisect.insort(self.modes, mode, key=lambda item: item.rho)
        self._integrated = None

    def refine(self) -> None:
        """Add modes until the posterior's centre and tails each have one near, and none of it lies off the grid."""
        for _ in range(_MAX_REFINEMENTS):
            places = self.places
            low, centre, high = wanted = self.quantiles(np.array([0.025, 0.5, 0.975]))
            reach = (high - low) / 4
            gaps = np.abs(wanted[:, None] - places).min(axis=1)
            if places[0] > max(low - reach / 2, 1e-6 - _LIMIT):
                self.add(max(places[0] - np.ptp(places) / 2, -_LIMIT))
            elif places[-1] < min(high + reach / 2, _LIMIT - 1e-6):
                self.add(min(places[-1] + np.ptp(places) / 2, _LIMIT))
            elif gaps[1] > _NEAR * reach:
                self.add(centre)
            elif gaps.max() > _NEAR * reach:
                self.add(wanted[gaps.argmax()])
            else:
                self._settled = True
                return

    def quantiles(self, probabilities: Array) -> Array:
        """Of the posterior of atanh(rho)."""
        fine, mass, _ = self._integral()
        return np.interp(probabilities, mass / mass[-1], fine)

    @property
    def log_evidence(self) -> float:
        """Of the model, with `rho` integrated out."""
        _, mass, log_scale = self._integral()
        return float(np.log(mass[-1]) + log_scale)

    def _integral(self) -> tuple[Array, Array, float]:
        """Fine places, the mass below each, and the log of its unit."""
        if self._integrated is not None:
            return self._integrated
        places = self.places
        evidence = CubicSpline(places, [mode.log_evidence for mode in self.modes])
        fine = np.interp(np.linspace(0, len(places) - 1, 100 * len(places)), np.arange(len(places)), places)
        log_density = evidence(fine) - 2 * np.log(np.cosh(fine))  # From rho to its place.
        density = np.exp(log_density - log_density.max())
        mass = np.append(0, np.cumsum((density[1:] + density[:-1]) * np.diff(fine)))
        self._integrated = fine, mass, log_density.max()
        return self._integrated

    def path(self, places: Array) -> tuple[Array, Array]:
        """The coefficients and offsets at other places, on straight lines in `rho` through the nearest two modes."""
        rhos = np.array([mode.rho for mode in self.modes])
        weights = np.zeros((len(rhos), len(places)))
        if len(rhos) == 1:
            weights += 1
        else:
            upper = np.clip(np.searchsorted(rhos, np.tanh(places)), 1, len(rhos) - 1)
            share = (np.tanh(places) - rhos[upper - 1]) / (rhos[upper] - rhos[upper - 1])
            weights[upper - 1, np.arange(len(places))], weights[upper, np.arange(len(places))] = 1 - share, share
        return (
            np.column_stack([mode.coefficients for mode in self.modes]) @ weights,
            np.column_stack([mode.offsets for mode in self.modes]) @ weights,
        )

    def central_mode(self) -> Mode:
        return self.modes[np.abs(self.places - self.quantiles(np.array([0.5]))).argmin()]

    def draws(self, count: int, rng: np.random.Generator) -> Draws:
        """`rho` at evenly spaced quantiles and the rest in mirrored pairs, so `count` must be even."""
        places = self.quantiles((np.arange(count) + 0.5) / count)
        coefficients, offsets = self.path(places)
        nearest = np.abs(places[::2, None] - self.places).argmin(axis=1)
        for i in np.unique(nearest):
            pairs = 2 * np.flatnonzero(nearest == i)
            deviations = self.modes[i].precision.deviations(len(pairs), rng)
            for values, deviation in zip((coefficients, offsets), deviations, strict=True):
                values[:, pairs] += deviation
                values[:, pairs + 1] -= deviation
        shape, coefficients = np.split(coefficients, [self.model.shape_size])
        return Draws(coefficients, offsets, np.tanh(places), shape)


def survey(model: DifferentiableModel, cases: Cases) -> Grid:
    """A grid over the whole range of `rho`, on the first `PILOT_ROWS` cases."""
    posterior = Posterior(model, cases.head(PILOT_ROWS))
    grid = Grid(posterior, posterior.first_mode(0.0))
    for place in (*_SURVEY, *-_SURVEY):
        grid.add(place)
    grid.refine()
    return grid


def explore(model: DifferentiableModel, cases: Cases, surveyed: Grid) -> Grid:
    """A grid for a richer model on the cases of a survey, started from the survey's fit and the model's prior."""
    near, posterior = surveyed.central_mode(), Posterior(model, cases.head(PILOT_ROWS))
    low, centre, high = surveyed.quantiles(_PLAUSIBLE)
    start = np.append(model.shape_mean, near.coefficients)
    first = posterior.first_mode(float(np.tanh(centre)), dataclasses.replace(near, coefficients=start))
    return _around(Grid(posterior, first), low, high)


def refit(cases: Cases, pilot: Grid) -> Grid:
    """The grid for other cases with the same columns, started where the pilot found `rho` plausible."""
    low, centre, high = pilot.quantiles(_PLAUSIBLE)
    posterior = Posterior(pilot.model, cases)
    first = posterior.first_mode(float(np.tanh(centre)), pilot.central_mode())
    return _around(Grid(posterior, first), low, high)


def _around(grid: Grid, low: float, high: float) -> Grid:
    grid.add(low)
    grid.add(high)
    grid.refine()
    return grid
