"""The failure-rate check, from a table to a result."""

from collections.abc import Sequence
from typing import Any

from selbias_checks.labels.counts import count_log, count_table
from selbias_checks.labels.decision_log import read_log, read_rows, resolve_columns
from selbias_checks.labels.fitting import fit_model
from selbias_checks.labels.options import FailureRateOptions, Label
from selbias_checks.labels.policies import policies_for
from selbias_checks.labels.result import FailureRateResult
from selbias_checks.labels.summary import with_diagnostics, with_rates
from selbias_checks.labels.verdict import decide
from selbias_checks.results import Progress, RowCounts
from selbias_checks.tables.base import RowFilter
from selbias_checks.tables.sources import as_table


def estimate_failure_rate(
    table: Any,
    *,
    decision: str,
    outcome: str,
    failure_value: Label,
    features: Sequence[str],
    decision_maker: str | None = FailureRateOptions.decision_maker,
    policy: str | None = FailureRateOptions.policy,
    risk_score: str | None = FailureRateOptions.risk_score,
    acceptance_rate: float | None = FailureRateOptions.acceptance_rate,
    accept_value: Label | None = FailureRateOptions.accept_value,
    policy_accept_value: Label | None = FailureRateOptions.policy_accept_value,
    threshold: float | None = FailureRateOptions.threshold,
    per: str = FailureRateOptions.per,
    require: str = FailureRateOptions.require,
    level: float = FailureRateOptions.level,
    engine: str = FailureRateOptions.engine,
    model: str = FailureRateOptions.model,
    link: str = FailureRateOptions.link,
    group_by: str | Sequence[str] | None = None,
    max_rows: int = FailureRateOptions.max_rows,
    on_inconclusive: str = FailureRateOptions.on_inconclusive,
    seed: int = FailureRateOptions.seed,
    progress: Progress | None = None,
    **unknown: Any,
) -> FailureRateResult:
    """Estimate how often a policy would fail on all cases, from a log in which only accepted cases have outcomes.

    The outcomes of rejected cases are imputed from a model of the decisions and outcomes together, which allows for
    decision makers who saw something that the table does not record. Two ranges that need no model come with it.

    `table` is a pandas, Polars, Arrow or Spark frame. `FailureRateOptions` describes each option, and `progress` is
    told which step is starting. A wrong call raises `InputError`; data that cannot be judged is `inconclusive`.

    Reference: R. Laine, A. Hyttinen and M. Mathioudakis, "Evaluating Decision Makers over Selectively Labelled Data: A
    Causal Modelling Approach", Discovery Science 2020.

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
    unjudged = FailureRateResult(
        verdict="inconclusive", reason="", options=options.to_dict(), rows=RowCounts(len(rows), 0, len(rows))
    )
    if log is None:
        return decide(unjudged, {})
    policies = policies_for(log.risk, options.acceptance_rate)
    sampled = not source.in_memory and source.count([RowFilter()])[0] > len(rows)
    counted = count_table(source, options, log.risk) if sampled else count_log(log, policies.accepts)
    del rows
    labelled = log.cases.labelled
    fit = fit_model(log.cases, [policies.signal], options, progress) if labelled.any() and not labelled.all() else None
    progress("Imputing outcomes")
    result = with_rates(unjudged, log, policies, counted, fit, options)
    return decide(with_diagnostics(result, log, policies, fit), {})
