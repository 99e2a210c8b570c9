"""Counts and imputed outcomes put together into rates: for the policy, along the curve and for each segment."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from selbias_checks.labels import bounds, imputation
from selbias_checks.labels.cases import Array, Mask
from selbias_checks.labels.counts import TableCounts, Tally
from selbias_checks.labels.decision_log import DecisionLog
from selbias_checks.labels.fitting import Fit
from selbias_checks.labels.options import FailureRateOptions
from selbias_checks.labels.policies import Policies
from selbias_checks.labels.result import CurvePoint, GroupRate, Range, Rates

_QUANTILES = np.linspace(0, 1, 201)


@dataclass(frozen=True)
class _Imputed:
    """Sums over the fitted cases that a policy accepts and that have no outcome."""

    cases: float
    failures: float
    variance: float
    moves: Array
    """How far each posterior draw moves `failures`."""


class RateCalculator:
    """Without a fit it gives the model-free ranges, and an estimate only where no outcome is missing."""

    def __init__(
        self, log: DecisionLog, policies: Policies, counted: TableCounts, fit: Fit | None, options: FailureRateOptions
    ) -> None:
        self._log, self._policies, self._counted, self._fit, self._options = log, policies, counted, fit, options
        self._missing = ~log.cases.labelled
        self.lenient = bounds.lenient_cases(log.cases)
        self.outcomes = np.where(self._missing, np.nan, log.cases.failed)
        """For each case: its outcome, or else its probability of failure."""
        bands = policies.shares.shape[1]
        self._band_moves = np.zeros((bands, 1))
        if fit is not None:
            members, band = [m.take(np.flatnonzero(self._missing)) for m in fit.members], policies.band[self._missing]
            drift = imputation.drift(members, band, bands)
            central = imputation.probabilities(members)
            self.outcomes[self._missing] = imputation.posterior_means(central, band, drift)
            self._band_moves = _centred(drift) * np.bincount(band, minlength=bands)[:, None]
        self._imputed = np.where(self._missing, np.nan_to_num(self.outcomes), 0)

    def policies(self) -> tuple[Rates, tuple[CurvePoint, ...], tuple[float, ...]]:
        """The evaluated policy's rates, the curve, and the quantiles of the policy's posterior."""
        policies, cases, whole = self._policies, self._log.cases, self._counted.whole
        tallies, lenient = self._tallies(np.ones(len(cases), dtype=bool)), self._tallies(self.lenient)
        sums = [policies.totals(values) for values in (self._missing, self._imputed, _variance(self._imputed))]
        imputed = [_Imputed(*values) for values in zip(*sums, policies.shares @ self._band_moves, strict=True)]
        accepted = np.array([tally.accepted for tally in tallies]) / len(cases)
        scored = self._options.risk_score is not None
        contraction = bounds.contraction(cases, self._log.risk, accepted) if scored else [None]

        def rates(i: int, tally: Tally, table_cases: float) -> tuple[Rates, Array | None]:
            estimate, draws = self._posterior(tally, imputed[i])
            found = Rates(
                estimate=estimate,
                interval=None if estimate is None else self._interval(estimate, draws),
                lenient_bounds=bounds.lenient_bounds(tally, lenient[i], self._options.level),
                worst_case=bounds.worst_case(tally),
                naive=bounds.naive(tally),
                contraction=contraction[i],
            )
            return self._with_sampling_error(found, tally.cases, table_cases), draws

        own, draws = rates(policies.own, whole, whole.cases)
        curve = [
            CurvePoint(acceptance_rate=whole.accepted / whole.cases, **vars(own))
            if i == policies.own
            else CurvePoint(acceptance_rate=float(accepted[i]), **vars(rates(i, tally, whole.cases)[0]))
            for i, tally in enumerate(tallies)
            if scored
        ]
        return own, tuple(curve), () if draws is None else tuple(np.quantile(draws, _QUANTILES).tolist())

    def groups(self) -> tuple[GroupRate, ...]:
        if not self._options.group_by:
            return ()
        log, accepts = self._log, self._policies.accepts
        count = len(log.group_names) + 1  # The last stays empty, for the segments that the sample missed.
        sums = [
            np.bincount(log.group, accepts * v, count) for v in (self._missing, self._imputed, _variance(self._imputed))
        ]
        moves = np.zeros((count, 1))
        if self._fit is not None:
            rows = np.flatnonzero(accepts * self._missing)
            drift = imputation.drift([m.take(rows) for m in self._fit.members], log.group[rows], count, accepts[rows])
            moves = _centred(drift) * sums[0][:, None]
        places = {name: i for i, name in enumerate(log.group_names)}
        groups = []
        for name, tally in self._counted.groups.items():
            i = places.get(name, -1)
            estimate, draws = self._posterior(tally, _Imputed(sums[0][i], sums[1][i], sums[2][i], moves[i]))
            if estimate is not None:
                groups.append(
                    GroupRate(
                        name=name,
                        cases=int(tally.cases),
                        acceptance_rate=tally.accepted / tally.cases,
                        estimate=estimate,
                        interval=self._interval(estimate, draws),
                        worst_case=bounds.worst_case(tally),
                        naive=bounds.naive(tally),
                    )
                )
        return tuple(sorted(groups, key=lambda group: -group.estimate))

    def _tallies(self, among: Mask) -> list[Tally]:
        cases = self._log.cases
        sums = (self._policies.totals(mask).tolist() for mask in (among, among & cases.labelled, among & cases.failed))
        return [Tally(int(among.sum()), *values) for values in zip(*sums, strict=True)]

    def _posterior(self, tally: Tally, imputed: _Imputed) -> tuple[float | None, Array | None]:
        """The mean of the rate, and draws of it."""
        if tally.unlabelled < 1e-9:
            return tally.failures / tally.cases, np.array([tally.failures / tally.cases])
        if not self._log.cases.labelled.any():
            return None, None
        rng = np.random.default_rng([self._options.seed, 2])
        hidden = imputation.hidden_failures(
            imputed.failures + imputed.moves, imputed.variance, imputed.cases, tally.unlabelled, rng
        )
        share = min(imputed.failures / imputed.cases, 1) if imputed.cases else 0.5
        return float(tally.failures + share * tally.unlabelled) / tally.cases, (tally.failures + hidden) / tally.cases

    def _interval(self, estimate: float, draws: Array | None) -> Range:
        assert draws is not None
        low, high = np.quantile(draws, [(1 - self._options.level) / 2, (1 + self._options.level) / 2]).tolist()
        return min(low, estimate), max(high, estimate)

    def _with_sampling_error(self, rates: Rates, counted: float, table_cases: float) -> Rates:
        """Widen ranges that were counted on a sample, as those of the curve are."""
        error = float(ndtri((1 + self._options.level) / 2) * np.sqrt(max(1 / counted - 1 / table_cases, 0)))

        def widen(ends: Range) -> Range:
            low, high = (error * max(rate * (1 - rate), 1 / counted) ** 0.5 for rate in ends)
            return max(ends[0] - low, 0.0), min(ends[1] + high, 1.0)

        ranges = {name: widen(value) for name, value in vars(rates).items() if isinstance(value, tuple) and error}
        return dataclasses.replace(rates, **ranges)  # type: ignore[arg-type]


def _variance(probabilities: Array) -> Array:
    return probabilities * (1 - probabilities)


def _centred(draws: Array) -> Array:
    return draws - draws.mean(axis=1, keepdims=True)
