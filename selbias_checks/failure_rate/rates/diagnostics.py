"""Signs that the log cannot bear what is asked of it, and notes on how it was read."""

import dataclasses

import numpy as np

from selbias_checks.failure_rate.fit.fitting import Fit, Member, separates
from selbias_checks.failure_rate.impute.imputation import Imputer
from selbias_checks.failure_rate.impute.optimism import trend_z
from selbias_checks.failure_rate.impute.weighted_imputation import contradicted
from selbias_checks.failure_rate.log.assignment import Assignment, rankings_differ
from selbias_checks.failure_rate.log.cases import Array
from selbias_checks.failure_rate.log.decision_log import DecisionLog
from selbias_checks.failure_rate.log.policies import Policies
from selbias_checks.failure_rate.result import FailureRateResult

MAX_UNSEEN_SHARE = 0.1
"""Of what the policy needs imputed. More is called extrapolation."""
MAX_PENDING_SHARE = 0.1
"""Of the accepted cases, when no horizon is given."""
ALARM_Z = 3
"""Standard errors by which early failures or a backward score must show. By chance that happens once in 700."""
BACKWARD_PROBABILITY = 0.95
"""The fit must be this sure that hidden selection is negative, so a log with none at all is doubted once in twenty."""


def with_diagnostics(
    result: FailureRateResult,
    log: DecisionLog,
    policies: Policies,
    assignment: Assignment,
    fit: Fit | None,
    imputer: Imputer,
) -> FailureRateResult:
    """Add the warnings, the figures behind them, and the notes. `with_options` adds the one on `optimism`."""
    cases, counts, interval, lenient = log.cases, result.counts, result.interval, result.lenient_bounds
    imputes, selective = counts.policy_unlabelled > 0, counts.rejected > 0 and log.chance is None
    apart = interval is not None and lenient is not None and (interval[1] < lenient[0] or lenient[1] < interval[0])
    decisions_settled = outcomes_settled = identified = backward = False
    if fit is not None:
        decisions_settled, outcomes_settled = _separation(fit.members[0])
        identified = fit.allowance.identified
        by_leniency = assignment.leniency_differs and assignment.balanced and not decisions_settled
        backward = by_leniency and bool((fit.fitted_rho < 0).mean() > BACKWARD_PROBABILITY)
    weak = not assignment.leniency_differs or (assignment.balanced and not identified)
    imputed_share, undated = np.ptp(result.worst_case or 0), result.options["horizon"] is None
    raised = {
        "weak_identification": selective and weak,
        "nonrandom_assignment": not assignment.balanced,
        "backward_selection": selective and backward,
        "extrapolation": result.unseen is not None and result.unseen.share > MAX_UNSEEN_SHARE * imputed_share,
        "not_converged": result.fit is not None and not result.fit.converged,
        "no_failures": counts.failures == 0 and counts.accepted > counts.pending,
        "separation": outcomes_settled,
        "score_backwards": result.options["risk_score"] is not None and _ranks_backwards(log, policies.signal),
        "model_conflict": imputes and apart and assignment.balanced,
        "rankings_differ": selective and rankings_differ(cases, log.stratum),
        "pending_outcomes": undated and counts.pending - counts.not_taken > MAX_PENDING_SHARE * counts.accepted,
        "open_cases": undated and log.vintages is not None and log.vintages.newest_fall,
        "early_failures": result.estimate is not None and _fail_early(log, policies.accepts, imputer.probabilities),
        "probabilities_contradicted": log.chance is not None and _contradicted(log, log.chance),
    }
    notes = [*_input_notes(result, log), *log.notes, *(fit.notes if fit else ())]
    if assignment.policy_follows_decisions and imputes:
        notes.append("The policy builds on the past decisions, so the lenient bounds are only the worst case.")
    if decisions_settled:
        notes.append("The recorded columns separate the decisions almost perfectly, as a fixed rule would.")
    return dataclasses.replace(
        result,
        leniency_f=assignment.leniency_f,
        balance_p_value=assignment.balance_p_value,
        warnings=tuple(code for code, applies in raised.items() if applies),
        notes=tuple(notes),
    )


def _ranks_backwards(log: DecisionLog, signal: Array) -> bool:
    cases = log.cases.head()
    known = np.flatnonzero(cases.labelled)
    return len(known) > 0 and trend_z(cases.failed[known].astype(float), signal[known]) < -ALARM_Z


def _contradicted(log: DecisionLog, chance: Array) -> bool:
    accepted = log.cases.head().accepted
    return contradicted(chance[: len(accepted)], accepted)


def _fail_early(log: DecisionLog, accepts: Array, probabilities: Array) -> bool:
    """Whether the policy's pending cases already show more failures than they are predicted ever to have."""
    if not log.early_failure.any():
        return False
    predicted = (accepts * log.cases.accepted) @ probabilities
    # The prediction is about as uncertain as the mature cases' own count.
    variance = (predicted + 1) * (1 + predicted / (accepts @ log.cases.failed + 1))
    return bool(accepts @ log.early_failure > predicted + ALARM_Z * np.sqrt(variance))


def _separation(member: Member) -> tuple[bool, bool]:
    """Whether the recorded columns all but settle the decisions, and the outcomes."""
    cases, (eta, mu) = member.cases, member.central_indices()
    return separates(eta, cases.accepted), separates(mu[cases.labelled], cases.failed[cases.labelled])


def _input_notes(result: FailureRateResult, log: DecisionLog) -> list[str]:
    counts, rows = result.counts, result.rows
    sizes = np.bincount(log.cases.maker) if result.decision_makers else np.zeros(1, dtype=int)
    repeated = len(log.cases) - (log.cases.independent or len(log.cases))
    counted = {
        "Empty rows, which are no cases": rows.dropped - counts.withdrawn,
        "Applications that were withdrawn before a decision, which are no cases": counts.withdrawn,
        "Fitted cases that repeat an applicant, which are imputed and counted but inform no parameter": repeated,
        "Outcomes on rejected rows, which are ignored": counts.ignored_outcomes,
        "Accepted cases with no outcome yet, which is imputed": counts.pending - counts.not_taken,
        "Accepted cases that were not taken up, whose outcome is imputed": counts.not_taken,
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
