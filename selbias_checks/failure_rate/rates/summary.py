"""Filling in a result from the log, its counts and the imputed outcomes."""

import dataclasses

import numpy as np

from selbias_checks.failure_rate.fields import DecisionMaker, ScoreBand
from selbias_checks.failure_rate.fit.fitting import Fit
from selbias_checks.failure_rate.impute.imputation import Imputer
from selbias_checks.failure_rate.log.assignment import Assignment
from selbias_checks.failure_rate.log.cases import Array, Mask
from selbias_checks.failure_rate.log.counts import TableCounts
from selbias_checks.failure_rate.log.decision_log import DecisionLog
from selbias_checks.failure_rate.log.policies import Policies
from selbias_checks.failure_rate.options import FailureRateOptions
from selbias_checks.failure_rate.rates.calculator import RateCalculator
from selbias_checks.failure_rate.rates.self_check import self_check
from selbias_checks.failure_rate.rates.sensitivity import sensitivity
from selbias_checks.failure_rate.result import FailureRateResult
from selbias_checks.results import RowCounts

MAX_LISTED_DECISION_MAKERS = 100
"""More bars than a plot can tell apart."""
SCORE_BANDS = 10
"""The deciles that lenders report by."""


def with_rates(
    result: FailureRateResult,
    log: DecisionLog,
    policies: Policies,
    counted: TableCounts,
    assignment: Assignment,
    imputer: Imputer,
    optimism: Array | None,
    options: FailureRateOptions,
) -> FailureRateResult:
    """Add the estimate, its ranges, and what the plots show."""
    calculator = RateCalculator(log, policies, counted, imputer, optimism, options)
    rates, curve, quantiles = calculator.policies(assignment.policy_follows_decisions)
    whole, by_case, named = counted.by_weight.whole, counted.by_case.whole, options.decision_maker is not None
    outcomes = np.where(
        log.cases.labelled, log.cases.failed, imputer.probabilities if log.cases.labelled.any() else np.nan
    )
    rejected, unlabelled = (float(policies.accepts @ ~mask) for mask in (log.cases.accepted, log.cases.labelled))
    return dataclasses.replace(
        result,
        **vars(rates),
        rows=RowCounts(counted.rows, len(log.cases), counted.rows - int(by_case.cases)),
        per_accepted=rates.among(whole.accepted / whole.cases),
        acceptance_rate=by_case.accepted / by_case.cases,
        accepted_weight=calculator.accepted_weight(whole),
        design_effect=calculator.design_effect,
        imputed_share=rates.estimate and max(1 - whole.failures / whole.cases / rates.estimate, 0.0),
        difference=calculator.difference(),
        counts=counted.counts,
        holdout_pool=round(by_case.unlabelled * rejected / (unlabelled or 1)),
        curve=curve,
        quantiles=quantiles,
        decision_makers=_decision_makers(log, calculator.lenient >= 1) if named else (),
        decision_maker_count=log.cases.maker_count if named else 0,
        groups=calculator.groups(),
        group_count=len(counted.by_weight.groups) if options.group_by else 0,
        score_bands=_score_bands(log, outcomes, options.score_sign) if options.risk_score else (),
        vintages=log.vintages,
        imputed_outcomes=log.in_table_order(outcomes, "failure_probability"),
    )


def with_hidden_selection(
    result: FailureRateResult, log: DecisionLog, policies: Policies, counted: TableCounts, fit: Fit
) -> FailureRateResult:
    assert result.estimate is not None
    level, imputed = result.options["level"], policies.accepts * log.weight * ~log.cases.labelled
    low, high = np.quantile(fit.rho, [(1 - level) / 2, (1 + level) / 2]).tolist()
    return dataclasses.replace(
        result,
        hidden_selection=float(fit.rho.mean()),
        hidden_selection_interval=(low, high),
        selection_cap=fit.allowance.cap,
        sensitivity=sensitivity(fit, imputed, counted.by_weight.whole, result.estimate, result.design_effect, level),
        self_check=self_check(fit, level),
    )


def _score_bands(log: DecisionLog, outcomes: Array, sign: int) -> tuple[ScoreBand, ...]:
    def rate(rows: Mask) -> float | None:
        return float(outcomes[rows].mean()) if rows.any() and log.cases.labelled.any() else None

    edges = np.unique(np.quantile(log.risk, np.arange(1, SCORE_BANDS + 1) / SCORE_BANDS, method="inverted_cdf"))
    band, labelled = np.searchsorted(edges, log.risk), log.cases.labelled
    bands = []
    for inside in (band == i for i in range(len(edges))):
        scores = sign * log.risk[inside]
        bands.append(
            ScoreBand(
                scores=(float(scores.min()), float(scores.max())),
                cases=len(scores),
                outcomes=int((inside & labelled).sum()),
                known_rate=rate(inside & labelled),
                inferred_rate=rate(inside & ~labelled),
            )
        )
    return tuple(bands)


def _decision_makers(log: DecisionLog, lenient: Mask) -> tuple[DecisionMaker, ...]:
    cases = log.cases
    seen, accepted, labelled, failed, used = (
        np.bincount(cases.maker, mask) for mask in (None, cases.accepted, cases.labelled, cases.failed, lenient)
    )
    by_leniency = np.argsort(accepted / seen, kind="stable")
    spread = np.linspace(0, len(seen) - 1, min(len(seen), MAX_LISTED_DECISION_MAKERS)).round().astype(int)
    return tuple(
        DecisionMaker(
            name=log.maker_names[i] or "unknown",
            cases=int(seen[i]),
            leniency=float(accepted[i] / seen[i]),
            failure_rate=float(failed[i] / labelled[i]) if labelled[i] else None,
            lenient=bool(used[i]),
        )
        for i in by_leniency[spread]
    )
