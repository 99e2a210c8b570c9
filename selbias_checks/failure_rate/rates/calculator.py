"""Counts and imputed outcomes put together into rates: for the policy, the curve, each segment and a difference."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from selbias_checks.failure_rate.fields import CurvePoint, Difference, GroupRate, Range, Rates, SwapSet, Unseen
from selbias_checks.failure_rate.impute.imputation import Hidden, Imputer, Sums, one_part, totals
from selbias_checks.failure_rate.log.cases import Array
from selbias_checks.failure_rate.log.counts import TableCounts, Tally, swap_shares
from selbias_checks.failure_rate.log.decision_log import DecisionLog
from selbias_checks.failure_rate.log.policies import Policies
from selbias_checks.failure_rate.options import FailureRateOptions
from selbias_checks.failure_rate.rates import bounds

_QUANTILES = np.linspace(0, 1, 201)  # They give `confidence` to half a point.


class _Part(NamedTuple):
    """Some cases that a policy accepts. `optimism` and `exposure` are those of `Rates`, as sums."""

    tally: Tally
    hidden: Hidden
    optimism: float
    exposure: float


_Term = tuple[float, _Part]
"""A rate is a sum of terms, each the failures among some cases over a divisor. No two terms share a case."""


class RateCalculator:
    """Where no outcome is known it gives only the model-free ranges."""

    def __init__(
        self,
        log: DecisionLog,
        policies: Policies,
        counted: TableCounts,
        imputer: Imputer,
        optimism: Array | None,
        options: FailureRateOptions,
    ) -> None:
        self._log, self._policies, self._counted, self._imputer = log, policies, counted, imputer
        self._options = options
        self._scale = counted.by_case.whole.cases / len(log.cases)  # From the fitted cases to the whole table.
        failure = imputer.probabilities
        exposure = failure * (1 - failure) * ~(log.cases.accepted | imputer.unseen)
        self._by_case = {"optimism": 0.0 if optimism is None else optimism, "exposure": exposure}
        self.lenient = bounds.lenient_weights(log.cases, log.stratum)
        self.design_effect = float(np.mean(log.weight**2 * log.repeats))

    def policies(self, follows_decisions: bool) -> tuple[Rates, tuple[CurvePoint, ...], tuple[float, ...]]:
        """The evaluated policy's rates, the curve, and the quantiles of the policy's posterior.

        If the policy follows the past decisions, its cases among the lenient are no random sample, and bound nothing.
        """
        log, policies, options, cases = self._log, self._policies, self._options, self._log.cases
        whole, table_cases = self._counted.by_weight.whole, self._counted.by_case.whole.cases
        by_band = self._sums(policies.band, policies.shares.shape[1])
        sums = {name: policies.shares @ values for name, values in by_band.items()}
        stands_for = self.lenient * self._scale
        tallies, lenient = self._tallies(log.weight), self._tallies(log.weight * stands_for)
        # Each case outside the sample stands for none.
        errors = log.weight**2 * log.repeats * ((stands_for - 1) ** 2 + self._scale - 1)
        variance = policies.totals(errors) * (cases.maker_count > 1 and not follows_decisions)
        accepted = policies.shares @ np.bincount(policies.band, minlength=policies.shares.shape[1]) / len(cases)
        accepted[policies.own] = self._counted.by_case.whole.accepted / table_cases
        scored = options.risk_score is not None
        plain = scored and not options.strata and options.weight is None
        contraction = bounds.contraction(cases, log.risk, accepted) if plain else [None] * len(accepted)

        curve, quantiles = [], []
        for i, tally in enumerate(tallies):
            tally = whole if i == policies.own else tally
            part = self._part(one_part(sums, i), tally)
            rates = dataclasses.replace(
                self._rates([(tally.cases, part)]),
                lenient_bounds=bounds.lenient_bounds(tally, lenient[i], variance[i], options.level),
                naive=bounds.naive(tally),
                contraction=contraction[i],
            )
            if i == policies.own:
                own = rates
                if rates.estimate is not None:
                    quantiles = np.quantile((tally.failures + part.hidden.draws) / tally.cases, _QUANTILES).tolist()
            else:
                rates = self._with_sampling_error(rates, self.design_effect * (1 / len(cases) - 1 / table_cases))
            curve.append(
                CurvePoint(
                    acceptance_rate=float(accepted[i]),
                    accepted_weight=self.accepted_weight(tally),
                    cutoff=policies.cutoffs[i],
                    **vars(rates),
                )
            )
        return own, tuple(curve) if scored else (), tuple(quantiles)

    def accepted_weight(self, tally: Tally) -> float | None:
        return None if self._options.weight is None else tally.accepted / tally.cases

    def groups(self) -> tuple[GroupRate, ...]:
        if not self._options.group_by:
            return ()
        log = self._log
        # The last part stays empty, for the segments that the sample missed.
        sums = self._sums(log.group, len(log.group_names) + 1, self._policies.accepts)
        places = {name: i for i, name in enumerate(log.group_names)}
        groups = []
        for name, tally in self._counted.by_weight.groups.items():
            part = self._part(one_part(sums, places.get(name, -1)), tally)
            rates, by_case = self._rates([(tally.cases, part)]), self._counted.by_case.groups[name]
            if rates.estimate is not None and rates.interval is not None:
                groups.append(
                    GroupRate(
                        name=name,
                        cases=round(by_case.cases),
                        acceptance_rate=by_case.accepted / by_case.cases,
                        accepted_weight=self.accepted_weight(tally),
                        estimate=rates.estimate,
                        interval=rates.interval,
                        weighted_bounds=rates.weighted_bounds,
                        worst_case=bounds.worst_case(tally),
                        naive=bounds.naive(tally),
                        unseen=rates.unseen,
                        optimism=rates.optimism,
                        exposure=rates.exposure,
                    )
                )
        return tuple(sorted(groups, key=lambda group: -group.estimate))

    def difference(self) -> Difference | None:
        """Per case, those that both policies accept cancel, and with them their uncertainty."""
        shares, tallies = swap_shares(self._policies.accepts, self._log.versus), self._counted.by_weight.swaps
        if not shares or not self._log.cases.labelled.any():
            return None
        everyone = np.zeros(len(self._log.cases), dtype=np.intp)
        both, gained, lost = (
            self._part(one_part(self._sums(everyone, 1, share), 0), tally, i)
            for i, (tally, share) in enumerate(zip(tallies, shares, strict=True))
        )
        cases = both.tally.cases
        own, other = (both.tally.accepted + part.tally.accepted for part in (gained, lost))
        per_accepted = Rates()
        if own > 0 and other > 0:
            terms = [(own, gained), (-other, lost)]
            if own != other:
                terms.append((own * other / (other - own), both))
            per_accepted = self._rates(terms)

        def swap_set(part: _Part, by_case: Tally) -> SwapSet:
            accepted = part.tally.accepted
            rates = self._rates([(accepted, part)]) if accepted > 0 else Rates()
            return SwapSet(
                cases=by_case.accepted, share=accepted / cases, estimate=rates.estimate, interval=rates.interval
            )

        shared, newly_accepted, newly_rejected = self._counted.by_case.swaps
        return Difference(
            **vars(self._rates([(cases, gained), (-cases, lost)])),
            per_accepted=per_accepted,
            versus_estimate=sum(part.tally.failures + part.hidden.mean for part in (both, lost)) / cases,
            versus_acceptance_rate=(shared.accepted + newly_rejected.accepted) / shared.cases,
            newly_accepted=swap_set(gained, newly_accepted),
            newly_rejected=swap_set(lost, newly_rejected),
        )

    def _sums(self, part: NDArray[np.intp], count: int, share: Array | None = None) -> Sums:
        amount = self._scale * self._log.weight * (1 if share is None else share)
        own = {name: totals(part, amount * values, count) for name, values in self._by_case.items()}
        return self._imputer.sums(part, count, share) | own

    def _part(self, sums: Sums, tally: Tally, stream: int = 0) -> _Part:
        hidden = self._imputer.hidden(sums, tally.unlabelled, stream)
        return _Part(tally, hidden, float(sums["optimism"]), float(sums["exposure"]))

    def _tallies(self, weight: Array) -> list[Tally]:
        cases = self._log.cases
        sums = (self._policies.totals(weight * mask).tolist() for mask in (True, cases.labelled, cases.failed))
        return [Tally(float(weight.sum()), *values) for values in zip(*sums, strict=True)]

    def _rates(self, terms: Sequence[_Term]) -> Rates:
        """A term with a negative divisor makes the sum highest when it is at its own best."""

        def total(hidden_failures: Sequence[Array | float]) -> Array:
            parts = zip(terms, hidden_failures, strict=True)
            return np.asarray(sum((part.tally.failures + more) / divisor for (divisor, part), more in parts))

        def ends(pairs: Sequence[tuple[Array | float, Array | float]]) -> tuple[Array, Array]:
            """The sum's lowest and highest, from each term's fewest and most hidden failures."""
            ordered = [pair if divisor > 0 else pair[::-1] for (divisor, _), pair in zip(terms, pairs, strict=True)]
            return total([low for low, _ in ordered]), total([high for _, high in ordered])

        least, most = map(float, ends([(0.0, part.tally.unlabelled) for _, part in terms]))
        if most > least and not self._log.cases.labelled.any():
            return Rates(worst_case=(least, most))
        hidden, level = [part.hidden for _, part in terms], self._options.level
        estimate = float(total([each.mean for each in hidden]))

        def interval(lowest: Array, highest: Array) -> Range:
            low, high = float(np.quantile(lowest, (1 - level) / 2)), float(np.quantile(highest, (1 + level) / 2))
            return max(min(low, estimate), least), min(max(high, estimate), most)

        draws = total([each.draws for each in hidden])
        predicted = bounded = interval(draws, draws)
        unseen = None
        if any(each.unseen > 0 for each in hidden):
            bounded = interval(*ends([(each.at_best, each.at_worst) for each in hidden]))
            unseen = Unseen(
                share=sum(part.hidden.unseen / abs(divisor) for divisor, part in terms),
                predicted=sum(part.hidden.unseen_failures / abs(divisor) for divisor, part in terms),
                high_as_predicted=predicted[1],
                high_at_worst=max(bounded[1], predicted[1]),
            )
        rates = Rates(
            estimate=estimate,
            interval=predicted,
            worst_case=(least, most),
            unseen=unseen,
            optimism=sum(part.optimism / divisor for divisor, part in terms),
            exposure=sum(part.exposure / divisor for divisor, part in terms),
        )
        if not self._imputer.by_design:
            return rates
        widened = interval(
            *ends([(each.at_best - each.pending[0], each.at_worst + each.pending[1]) for each in hidden])
        )
        return dataclasses.replace(rates, interval=bounded, weighted_bounds=widened)

    def _with_sampling_error(self, rates: Rates, variance: float) -> Rates:
        """Widen ranges that were counted on a sample, as those of the curve are. `variance` is per unit of p(1 - p)."""
        if variance <= 0:
            return rates

        def error(rate: float) -> float:
            return float(ndtri((1 + self._options.level) / 2) * np.sqrt(variance * max(rate * (1 - rate), variance)))

        ranges = {
            name: (max(value[0] - error(value[0]), 0.0), min(value[1] + error(value[1]), 1.0))
            for name, value in vars(rates).items()
            if isinstance(value, tuple)
        }
        unseen = rates.unseen and dataclasses.replace(
            rates.unseen,
            high_as_predicted=min(rates.unseen.high_as_predicted + error(rates.unseen.high_as_predicted), 1.0),
            high_at_worst=min(rates.unseen.high_at_worst + error(rates.unseen.high_at_worst), 1.0),
        )
        return dataclasses.replace(rates, unseen=unseen, **ranges)  # type: ignore[arg-type]
