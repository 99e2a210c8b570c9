"""The failure-rate check, from a table to a result."""

import dataclasses
import datetime
from collections.abc import Sequence
from typing import Any

import numpy as np

from selbias_checks.failure_rate.fields import FitReport, Record
from selbias_checks.failure_rate.fit.fitting import Fit, fit_model
from selbias_checks.failure_rate.fit.unseen import unseen_cases
from selbias_checks.failure_rate.impute.imputation import Imputer
from selbias_checks.failure_rate.impute.model_imputation import ModelImputer
from selbias_checks.failure_rate.impute.optimism import optimism
from selbias_checks.failure_rate.impute.weighted_imputation import WeightedImputer
from selbias_checks.failure_rate.log.assignment import Assignment
from selbias_checks.failure_rate.log.counts import count_log, count_table
from selbias_checks.failure_rate.log.decision_log import DecisionLog, read_log, read_rows, resolve_columns
from selbias_checks.failure_rate.log.policies import Policies, policies_for
from selbias_checks.failure_rate.options import FailureRateOptions, Label
from selbias_checks.failure_rate.rates.diagnostics import with_diagnostics
from selbias_checks.failure_rate.rates.summary import with_hidden_selection, with_rates
from selbias_checks.failure_rate.result import FailureRateResult
from selbias_checks.failure_rate.verdict.decide import decide
from selbias_checks.results import Progress, RowCounts
from selbias_checks.tables.filters import AllOf
from selbias_checks.tables.sources import as_table
from selbias_checks.version import __version__


def estimate_failure_rate(
    table: Any,
    *,
    decision: str,
    outcome: str,
    failure_value: Label | Sequence[Label],
    features: Sequence[str],
    decision_maker: str | None = FailureRateOptions.decision_maker,
    policy: str | None = FailureRateOptions.policy,
    risk_score: str | None = FailureRateOptions.risk_score,
    acceptance_rate: float | None = FailureRateOptions.acceptance_rate,
    cutoff: float | None = FailureRateOptions.cutoff,
    higher_is_safer: bool = FailureRateOptions.higher_is_safer,
    accept_value: Label | Sequence[Label] | None = None,
    reject_value: Label | Sequence[Label] | None = None,
    withdrawn_value: Label | Sequence[Label] | None = None,
    not_taken_value: Label | Sequence[Label] | None = None,
    success_value: Label | Sequence[Label] | None = None,
    pending_value: Label | Sequence[Label] | None = None,
    policy_accept_value: Label | Sequence[Label] | None = None,
    applicant: str | None = FailureRateOptions.applicant,
    accept_probability: str | None = FailureRateOptions.accept_probability,
    strata: str | Sequence[str] | None = None,
    outcome_age: str | None = FailureRateOptions.outcome_age,
    horizon: float | str | datetime.date | datetime.timedelta | None = FailureRateOptions.horizon,
    weight: str | None = FailureRateOptions.weight,
    versus: str | None = FailureRateOptions.versus,
    threshold: float | None = FailureRateOptions.threshold,
    per: str = FailureRateOptions.per,
    require: str = FailureRateOptions.require,
    unseen_factor: float | None = FailureRateOptions.unseen_factor,
    max_hidden_selection: float | None = FailureRateOptions.max_hidden_selection,
    skill_spread: float = FailureRateOptions.skill_spread,
    out_of_sample: bool = FailureRateOptions.out_of_sample,
    max_difference: float | None = FailureRateOptions.max_difference,
    level: float = FailureRateOptions.level,
    engine: str = FailureRateOptions.engine,
    model: str = FailureRateOptions.model,
    link: str = FailureRateOptions.link,
    group_by: str | Sequence[str] | None = None,
    segments: str = FailureRateOptions.segments,
    max_rows: int = FailureRateOptions.max_rows,
    on_inconclusive: str = FailureRateOptions.on_inconclusive,
    seed: int = FailureRateOptions.seed,
    progress: Progress | None = None,
    **unknown: Any,
) -> FailureRateResult:
    """Estimate how often a policy would fail on all cases, from a log in which only accepted cases have outcomes.

    The outcomes of rejected cases are imputed from a model of the decisions and outcomes together, which allows for
    decision makers who saw something that the table does not record. Two ranges that need no model come with it.

    Reference: R. Laine, A. Hyttinen and M. Mathioudakis, "Evaluating Decision Makers over Selectively Labelled Data: A
    Causal Modelling Approach", Discovery Science 2020.

    Args:
        table: A pandas, Polars, Arrow or Spark frame, or an opened database table, with one row for each past case.
        decision: The column of the past decisions.
        outcome: The column of outcomes, null where unknown.
        failure_value: The outcome that means failure. This and every other `_value` may be a list.
        features: Numeric or categorical columns that were known when the decision was made.
        decision_maker: The column of who decided. Differences in leniency are what reveal hidden selection.
        policy: The column of the evaluated policy's decisions.
        risk_score: Instead of `policy`, a column of scores where higher is riskier.
        acceptance_rate: With `risk_score`, the share of cases accepted, safest first.
        cutoff: Instead of `acceptance_rate`, the riskiest score that is accepted.
        higher_is_safer: Whether `risk_score` runs the other way, as a credit score does.
        accept_value: The decision that means accepted. By default, true or 1.
        reject_value: The decisions that mean rejected, if there are several.
        withdrawn_value: The decision column's label for an application that ended before a decision; "" for a blank.
        not_taken_value: The decision or outcome that means accepted, but not taken up.
        success_value: The outcomes that mean success, if there are several.
        pending_value: The outcome of a case that is still open. It is unknown until `horizon`, and a success after.
        policy_accept_value: As `accept_value`, for `policy` and `versus`, if they are coded another way.
        applicant: The column that tells which cases are those of one applicant.
        accept_probability: The column of the known chance that each case had of acceptance, as with a random holdout.
            The estimate then needs no model of a hidden factor.
        strata: The columns within whose values cases go to decision makers by lot.
        outcome_age: The column of how long each case has run, or of the date on which it began.
        horizon: The age at which an outcome is known: a number or a duration; or the last date that is old enough.
            Alone, 0 states that recorded outcomes are final, and that missing ones are like them.
        weight: A column of amounts, so that rates are shares of their total.
        versus: The column of another policy's decisions. The result's `difference` compares the two.
        threshold: The failure rate to stay below.
        per: Whether limits are shares of every "case" or of those "accepted" by the policy.
        require: The most that a pass may rest on: "model", "random_assignment", "known_probabilities" or "data".
        unseen_factor: Kinds of case that nobody accepted fail at most this many times as often as predicted. By
            default a pass must survive all of them failing.
        max_hidden_selection: The strongest hidden selection that is plausible. A pass must survive it, and any stronger
            one that the log shows. By default it must survive 0.55, and all that the log does not rule out.
        skill_spread: How much decision makers are taken to differ in skill, as a scale in hidden selection.
        out_of_sample: Whether the policy was made without these outcomes. If not, its power beyond the features
            supports no pass.
        max_difference: With `versus`, the limit that the policy's rate less the other's must be below.
        level: The probability of the interval and of the bounds that allow for sampling error.
        engine: "stan", "laplace", or "auto" to choose by the size of the log.
        model: "flexible" allows a skewed or rare hidden factor and curved effects; "bell" allows neither.
        link: "probit", or "logit" for the paper's bell-shaped model.
        group_by: The columns whose values split the table into segments.
        segments: "report" each segment's rate, or also "gate" it by `threshold`.
        max_rows: A larger table in a database or Spark is fitted on a uniform sample of this size.
        on_inconclusive: Whether an inconclusive verdict counts as a "fail" or a "pass" in `passed`.
        seed: The same seed gives the same result, in any row order.
        progress: Is told which step is starting.

    Returns:
        The verdict, the estimate with its ranges, and for an inconclusive verdict its `doubts`. `passes_above` is the
        lowest threshold that passes, and `with_threshold` tries other limits and assumptions with no new fit.

    Raises:
        InputError: For a wrong call. Data that cannot be judged is `inconclusive` instead.

    >>> import numpy as np, pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> debt, hunch, luck = rng.normal(size=(3, 5000))
    >>> officer = rng.integers(10, size=5000)
    >>> loans = pd.DataFrame({"debt": debt, "officer": officer, "approved": debt + hunch < officer / 3 - 1.5})
    >>> loans["default"] = pd.Series(debt + hunch + luck > 1.5).where(loans.approved)
    >>> result = estimate_failure_rate(
    ...     loans, decision="approved", outcome="default", failure_value=True, features=["debt"],
    ...     decision_maker="officer", risk_score="debt", acceptance_rate=0.8, threshold=0.07,
    ... )
    >>> result.naive < 0.07, result.verdict
    (True, 'fail')
    """
    given = {name: value for name, value in locals().items() if name in FailureRateOptions.__dataclass_fields__}
    return estimate_with_options(table, FailureRateOptions.create(given | unknown), progress)


def estimate_with_options(
    table: Any, options: FailureRateOptions, progress: Progress | None = None
) -> FailureRateResult:
    """As `estimate_failure_rate`, for adapters that hold validated options."""
    progress = progress or (lambda step: None)
    progress("Reading the table")
    source = as_table(table)
    options = resolve_columns(source, options)
    rows = read_rows(source, options)
    log = read_log(rows, source, options)
    today = f"{datetime.datetime.now(datetime.UTC):%Y-%m-%d}"
    fingerprint = None if log is None else log.fingerprint
    result = FailureRateResult(
        verdict="inconclusive",
        reason="",
        options=options.to_dict(),
        rows=RowCounts(len(rows), 0, len(rows)),
        record=Record(source=source.source, date=today, version=__version__, fingerprint=fingerprint),
    )
    if log is None:
        return decide(result, {})
    policies = policies_for(log.risk, options)
    if not source.in_memory and source.count([AllOf()])[0] > len(rows):
        counted = count_table(source, log, options)
    else:
        counted = count_log(log, policies.accepts, options)
    del rows
    assignment = Assignment.of(log.cases, log.stratum, policies.signal)
    imputer, fit, report = _fit(log, policies, assignment, options, progress)
    progress("Imputing outcomes")
    excess = optimism(log, policies.signal, fit, options.model == "flexible")
    result = dataclasses.replace(result, fit=report)
    result = with_rates(result, log, policies, counted, assignment, imputer, excess, options)
    if fit is not None:
        result = with_hidden_selection(result, log, policies, counted, fit)
    return decide(with_diagnostics(result, log, policies, assignment, fit, imputer), {})


def _fit(
    log: DecisionLog, policies: Policies, assignment: Assignment, options: FailureRateOptions, progress: Progress
) -> tuple[Imputer, Fit | None, FitReport | None]:
    """What fills in the missing outcomes; the fit of the hidden factor, if one is needed; and how the fitting went."""
    labelled = log.cases.labelled
    if labelled.all() or not labelled.any():
        return ModelImputer(log, [], np.zeros_like(labelled), policies, options.seed), None, None
    # The past decisions, given as a policy, are no knowledge of the cases: every labelled one was accepted.
    signals = [policies.signal if (policies.signal != ~log.cases.accepted).any() else np.zeros(len(labelled))]
    if log.versus is not None and (log.versus != log.cases.accepted).any():
        signals.append((~log.versus).astype(float))
    if log.chance is not None:
        progress("Fitting the model")
        weighted = WeightedImputer(log, log.chance, signals, options.model == "flexible", options.seed)
        return weighted, None, FitReport(engine="laplace", converged=weighted.converged)
    fit = fit_model(log, signals, assignment, options, progress)
    unseen = unseen_cases(log, fit.members[0], signals)
    return ModelImputer(log, fit.members, unseen, policies, options.seed), fit, fit.report
