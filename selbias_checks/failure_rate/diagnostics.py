"""Signs that the log cannot bear what is asked of it, and notes on how it was read."""

import dataclasses

import numpy as np

from selbias_checks.failure_rate import assignment
from selbias_checks.failure_rate.cases import Array
from selbias_checks.failure_rate.decision_log import DecisionLog
from selbias_checks.failure_rate.fitting import Fit, Member, separates
from selbias_checks.failure_rate.imputation import Imputer
from selbias_checks.failure_rate.policies import Policies
from selbias_checks.failure_rate.result import FailureRateResult
from selbias_checks.failure_rate.weighted_imputation import contradicted

MAX_UNSEEN_SHARE = 0.1
"""Of what the policy needs imputed. More is called extrapolation."""
MAX_PENDING_SHARE = 0.1
"""Of the accepted cases, when no horizon is given."""
EARLY_FAILURES_Z = 3


def with_diagnostics(
    result: FailureRateResult, log: DecisionLog, policies: Policies, fit: Fit | None, imputer: Imputer
) -> FailureRateResult:
    """Add the warnings, the figures behind them, and the notes."""
    cases, counts, interval, lenient = log.cases, result.counts, result.interval, result.lenient_bounds
    leniency_f = assignment.leniency_f(cases, log.stratum)
    balance = assignment.balance_p_value(cases, log.stratum, policies.signal)
    imputes, selective = counts.policy_unlabelled > 0, counts.rejected > 0 and log.chance is None
    sorted_cases = balance is not None and balance < assignment.ALPHA
    apart = interval is not None and lenient is not None and (interval[1] < lenient[0] or lenient[1] < interval[0])
    decisions_settled, outcomes_settled = _separation(fit.members[0]) if fit else (False, False)
    imputed_share = np.ptp(result.worst_case or 0)
    raised = {
        "weak_identification": selective and (leniency_f or 0) < assignment.WEAK_F,
        "nonrandom_assignment": sorted_cases,
        "extrapolation": result.unseen is not None and result.unseen.share > MAX_UNSEEN_SHARE * imputed_share,
        "not_converged": result.fit is not None and not result.fit.converged,
        "no_failures": counts.failures == 0 and counts.accepted > counts.pending,
        "separation": outcomes_settled,
        "policy_beyond_features": imputes and fit is not None and fit.uses_policy,
        "model_conflict": imputes and apart and not sorted_cases,
        "rankings_differ": selective and assignment.rankings_differ(cases, log.stratum),
        "pending_outcomes": result.options["horizon"] is None and counts.pending > MAX_PENDING_SHARE * counts.accepted,
        "early_failures": result.estimate is not None and _fail_early(log, policies.accepts, imputer.probabilities),
        "probabilities_contradicted": log.chance is not None and contradicted(log.chance, cases.accepted),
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


def _fail_early(log: DecisionLog, accepts: Array, probabilities: Array) -> bool:
    """Whether the policy's pending cases already show more failures than they are predicted ever to have."""
    if not log.early_failure.any():
        return False
    predicted = (accepts * log.cases.accepted) @ probabilities
    # The prediction is about as uncertain as the mature cases' own count.
    variance = (predicted + 1) * (1 + predicted / (accepts @ log.cases.failed + 1))
    return bool(accepts @ log.early_failure > predicted + EARLY_FAILURES_Z * np.sqrt(variance))


def _separation(member: Member) -> tuple[bool, bool]:
    """Whether the recorded columns all but settle the decisions, and the outcomes."""
    cases, (eta, mu) = member.cases, member.central_indices()
    return separates(eta, cases.accepted), separates(mu[cases.labelled], cases.failed[cases.labelled])


def _input_notes(result: FailureRateResult, log: DecisionLog) -> list[str]:
    counts, rows = result.counts, result.rows
    sizes = np.bincount(log.cases.maker) if result.decision_makers else np.zeros(1, dtype=int)
    counted = {
        "Empty rows, which are no cases": rows.dropped,
        "Outcomes on rejected rows, which are ignored": counts.ignored_outcomes,
        "Accepted cases with no outcome yet, which is imputed": counts.pending,
        "Fitted cases that failed before the horizon, which count as having no outcome yet": log.early_failure.sum(),
        "Fitted cases with no decision maker, which count as those of one more": sizes[0] * (log.maker_names[0] == ""),
        "Decision makers with one fitted case, who are taken to be much like the rest": (sizes == 1).sum(),
    }
    notes = [f"{what}: {count:,}." for what, count in counted.items() if count]
    if rows.used < rows.seen - rows.dropped:
        notes.append(f"The model was fitted on a sample of {rows.used:,} cases; the counts cover the whole table.")
    if not counts.rejected:
        notes.append("No case was rejected, so the labels are not selective.")
    return notes
