"""Filling in a result from the log, its counts and the fit."""

import dataclasses

import numpy as np

from selbias_checks.labels import diagnostics
from selbias_checks.labels.cases import Mask
from selbias_checks.labels.counts import TableCounts
from selbias_checks.labels.decision_log import DecisionLog
from selbias_checks.labels.fitting import Fit
from selbias_checks.labels.options import FailureRateOptions
from selbias_checks.labels.policies import Policies
from selbias_checks.labels.rates import RateCalculator
from selbias_checks.labels.result import DecisionMaker, FailureRateResult
from selbias_checks.labels.sensitivity import sensitivity
from selbias_checks.results import RowCounts

MAX_LISTED_DECISION_MAKERS = 100


def with_rates(
    result: FailureRateResult,
    log: DecisionLog,
    policies: Policies,
    counted: TableCounts,
    fit: Fit | None,
    options: FailureRateOptions,
) -> FailureRateResult:
    """Add the estimate, its ranges, and what the plots show."""
    calculator = RateCalculator(log, policies, counted, fit, options)
    rates, curve, quantiles = calculator.policies()
    whole, named = counted.whole, options.decision_maker is not None
    result = dataclasses.replace(
        result,
        **vars(rates),
        rows=RowCounts(counted.rows, len(log.cases), counted.rows - int(whole.cases)),
        per_accepted=rates.among(whole.accepted / whole.cases),
        acceptance_rate=whole.accepted / whole.cases,
        imputed_share=rates.estimate and max(1 - whole.failures / whole.cases / rates.estimate, 0.0),
        counts=counted.counts,
        curve=curve,
        quantiles=quantiles,
        decision_makers=_decision_makers(log, calculator.lenient) if named else (),
        decision_maker_count=log.cases.maker_count if named else 0,
        groups=calculator.groups(),
        group_count=len(counted.groups) if options.group_by else 0,
        imputed_outcomes=log.in_table_order(calculator.outcomes, "failure_probability"),
    )
    if fit is None or rates.estimate is None:
        return result
    rho = fit.rho
    low, high = np.quantile(rho, [(1 - options.level) / 2, (1 + options.level) / 2]).tolist()
    return dataclasses.replace(
        result,
        fit=fit.report,
        hidden_selection=float(rho.mean()),
        hidden_selection_interval=(low, high),
        sensitivity=sensitivity(
            fit.members[0].cases, policies.accepts, fit.survey, rho, whole, rates.estimate, options.level
        ),
    )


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


def with_diagnostics(
    result: FailureRateResult, log: DecisionLog, policies: Policies, fit: Fit | None
) -> FailureRateResult:
    """Add the warnings, the figures behind them, and the notes."""
    leniency_f = diagnostics.leniency_f(log.cases)
    balance = diagnostics.balance_p_value(log.cases, policies.signal)
    counts, interval, lenient = result.counts, result.interval, result.lenient_bounds
    imputes = counts.policy_unlabelled > 0
    sorted_cases = balance is not None and balance < diagnostics.BALANCE_ALPHA
    apart = interval is not None and lenient is not None and (interval[1] < lenient[0] or lenient[1] < interval[0])
    decisions_settled, outcomes_settled = diagnostics.separation(fit.members[0]) if fit else (False, False)
    raised = {
        "weak_identification": counts.rejected > 0 and (leniency_f or 0) < diagnostics.WEAK_F,
        "nonrandom_assignment": sorted_cases,
        "extrapolation": fit is not None and diagnostics.extrapolates(fit.members[0], policies.accepts),
        "not_converged": fit is not None and not fit.report.converged,
        "no_failures": counts.failures == 0 and counts.accepted > counts.pending,
        "separation": outcomes_settled,
        "policy_beyond_features": imputes and fit is not None and fit.uses_policy,
        "model_conflict": imputes and apart and not sorted_cases,
    }
    notes = [*_input_notes(result, log), *log.notes, *(fit.notes if fit else ())]
    if decisions_settled:
        notes.append("The recorded columns separate the decisions almost perfectly, as a fixed rule would.")
    return dataclasses.replace(
        result,
        leniency_f=leniency_f,
        balance_p_value=balance,
        warnings=tuple(code for code, applies in raised.items() if applies),
        notes=tuple(notes),
    )


def _input_notes(result: FailureRateResult, log: DecisionLog) -> list[str]:
    counts, rows = result.counts, result.rows
    sizes = np.bincount(log.cases.maker) if result.decision_makers else np.zeros(1, dtype=int)
    counted = {
        "Empty rows, which are no cases": rows.dropped,
        "Outcomes on rejected rows, which are ignored": counts.ignored_outcomes,
        "Accepted cases with no outcome yet, which is imputed": counts.pending,
        "Fitted cases with no decision maker, which count as those of one more": sizes[0] * (log.maker_names[0] == ""),
        "Decision makers with one fitted case, who are taken to be much like the rest": (sizes == 1).sum(),
    }
    notes = [f"{what}: {count:,}." for what, count in counted.items() if count]
    if rows.used < rows.seen - rows.dropped:
        notes.append(f"The model was fitted on a sample of {rows.used:,} cases; the counts cover the whole table.")
    if not counts.rejected:
        notes.append("No case was rejected, so the labels are not selective.")
    return notes
