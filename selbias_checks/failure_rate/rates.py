"""Counts and imputed outcomes put together into rates: for the policy, the curve, each segment and a difference."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from selbias_checks.failure_rate import bounds
from selbias_checks.failure_rate.cases import Array
from selbias_checks.failure_rate.counts import TableCounts, Tally, swap_shares
from selbias_checks.failure_rate.decision_log import DecisionLog
from selbias_checks.failure_rate.fields import CurvePoint, Difference, GroupRate, Range, Rates, SwapSet, Unseen
from selbias_checks.failure_rate.imputation import Hidden, Imputer, one_part
from selbias_checks.failure_rate.options import FailureRateOptions
from selbias_checks.failure_rate.policies import Policies

_QUANTILES = np.linspace(0, 1, 201)

_Term = tuple[float, Tally, Hidden]
"""A rate is a sum of terms, each the failures among some cases over a divisor. No two terms share a case."""


class RateCalculator:
    """Where no outcome is known it gives only the model-free ranges."""

    def __init__(
        self, log: DecisionLog, policies: Policies, counted: TableCounts, imputer: Imputer, options: FailureRateOptions
    ) -> None:
        self._log, self._policies, self._counted, self._imputer = log, policies, counted, imputer
        self._options = options
        self.lenient = bounds.lenient_weights(log.cases, log.stratum)
        self.design_effect = 1.0 if options.weight is None else float(np.mean(log.weight**2))

    def policies(self) -> tuple[Rates, tuple[CurvePoint, ...], tuple[float, ...]]:
        """The evaluated policy's rates, the curve, and the quantiles of the policy's posterior."""
        log, policies, options, cases = self._log, self._policies, self._options, self._log.cases
        whole, table_cases = self._counted.by_weight.whole, self._counted.by_case.whole.cases
        by_band = self._imputer.sums(policies.band, policies.shares.shape[1])
        sums = {name: policies.shares @ values for name, values in by_band.items()}
        stands_for = self.lenient * (table_cases / len(cases))
        tallies, lenient = self._tallies(log.weight), self._tallies(log.weight * stands_for)
        variance = policies.totals(log.weight**2 * stands_for * (stands_for - 1)) * (cases.maker_count > 1)
        accepted = policies.shares @ np.bincount(policies.band, minlength=policies.shares.shape[1]) / len(cases)
        accepted[policies.own] = self._counted.by_case.whole.accepted / table_cases
        scored = options.risk_score is not None
        plain = scored and not options.strata and options.weight is None
        contraction = bounds.contraction(cases, log.risk, accepted) if plain else [None] * len(accepted)

        curve, quantiles = [], []
        for i, tally in enumerate(tallies):
            tally = whole if i == policies.own else tally
            hidden = self._imputer.hidden(one_part(sums, i), tally.unlabelled)
            rates = dataclasses.replace(
                self._rates([(tally.cases, tally, hidden)]),
                lenient_bounds=bounds.lenient_bounds(tally, lenient[i], variance[i], options.level),
                naive=bounds.naive(tally),
                contraction=contraction[i],
            )
            if i == policies.own:
                own = rates
                if rates.estimate is not None:
                    quantiles = np.quantile((tally.failures + hidden.draws) / tally.cases, _QUANTILES).tolist()
            else:
                rates = self._with_sampling_error(rates, self.design_effect * (1 / len(cases) - 1 / table_cases))
            curve.append(
                CurvePoint(
                    acceptance_rate=float(accepted[i]), accepted_weight=self.accepted_weight(tally), **vars(rates)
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
        sums = self._imputer.sums(log.group, len(log.group_names) + 1, self._policies.accepts)
        places = {name: i for i, name in enumerate(log.group_names)}
        groups = []
        for name, tally in self._counted.by_weight.groups.items():
            hidden = self._imputer.hidden(one_part(sums, places.get(name, -1)), tally.unlabelled)
            rates, by_case = self._rates([(tally.cases, tally, hidden)]), self._counted.by_case.groups[name]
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
            (tally, self._imputer.hidden(one_part(self._imputer.sums(everyone, 1, share), 0), tally.unlabelled, i))
            for i, (tally, share) in enumerate(zip(tallies, shares, strict=True))
        )
        cases, own, other = both[0].cases, both[0].accepted + gained[0].accepted, both[0].accepted + lost[0].accepted
        per_accepted = Rates()
        if own > 0 and other > 0:
            per_accepted = self._rates(
                [(own * other / (other - own) if other != own else np.inf, *both), (own, *gained), (-other, *lost)]
            )

        def swap_set(tally: Tally, hidden: Hidden, by_case: Tally) -> SwapSet:
            rates = self._rates([(tally.accepted, tally, hidden)]) if tally.accepted > 0 else Rates()
            return SwapSet(
                cases=by_case.accepted, share=tally.accepted / cases, estimate=rates.estimate, interval=rates.interval
            )

        shared, newly_accepted, newly_rejected = self._counted.by_case.swaps
        return Difference(
            **vars(self._rates([(cases, *gained), (-cases, *lost)])),
            per_accepted=per_accepted,
            versus_estimate=sum(tally.failures + hidden.mean for tally, hidden in (both, lost)) / cases,
            versus_acceptance_rate=(shared.accepted + newly_rejected.accepted) / shared.cases,
            newly_accepted=swap_set(*gained, newly_accepted),
            newly_rejected=swap_set(*lost, newly_rejected),
        )

    def _tallies(self, weight: Array) -> list[Tally]:
        cases = self._log.cases
        sums = (self._policies.totals(weight * mask).tolist() for mask in (True, cases.labelled, cases.failed))
        return [Tally(float(weight.sum()), *values) for values in zip(*sums, strict=True)]

    def _rates(self, terms: Sequence[_Term]) -> Rates:
        """A term with a negative divisor makes the sum highest when it is at its own best."""

        def total(hidden_failures: Sequence[Array | float]) -> Array:
            parts = zip(terms, hidden_failures, strict=True)
            return np.asarray(sum((tally.failures + more) / divisor for (divisor, tally, _), more in parts))

        def ends(pairs: Sequence[tuple[Array | float, Array | float]]) -> tuple[Array, Array]:
            """The sum's lowest and highest, from each term's fewest and most hidden failures."""
            ordered = [pair if divisor > 0 else pair[::-1] for (divisor, _, _), pair in zip(terms, pairs, strict=True)]
            return total([low for low, _ in ordered]), total([high for _, high in ordered])

        least, most = map(float, ends([(0.0, tally.unlabelled) for _, tally, _ in terms]))
        if most > least and not self._log.cases.labelled.any():
            return Rates(worst_case=(least, most))
        hidden, level = [each for _, _, each in terms], self._options.level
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
                share=sum(each.unseen / abs(divisor) for divisor, _, each in terms),
                predicted=sum(each.unseen_failures / abs(divisor) for divisor, _, each in terms),
                high_as_predicted=predicted[1],
                high_at_worst=max(bounded[1], predicted[1]),
            )
        if not self._imputer.by_design:
            return Rates(estimate=estimate, interval=predicted, worst_case=(least, most), unseen=unseen)
        widened = interval(
            *ends([(each.at_best - each.pending[0], each.at_worst + each.pending[1]) for each in hidden])
        )
        return Rates(
            estimate=estimate, interval=bounded, weighted_bounds=widened, worst_case=(least, most), unseen=unseen
        )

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
