"""Exact counts over the whole table: from the log if it holds every case, or else from aggregates."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from selbias_checks.failure_rate.fields import CaseCounts
from selbias_checks.failure_rate.log.cases import Array, Mask
from selbias_checks.failure_rate.log.decision_log import DecisionLog
from selbias_checks.failure_rate.log.flags import incomplete, no_decision, read_flags
from selbias_checks.failure_rate.log.policies import quota
from selbias_checks.failure_rate.log.value_rules import value_rules
from selbias_checks.failure_rate.options import FailureRateOptions, as_tuple
from selbias_checks.tables.base import Table
from selbias_checks.tables.filters import AllOf, Compare, Filter, IsFinite, IsNull, Not, OneOf, Sum
from selbias_checks.tables.groups import segment_name

_PROBES = 24
"""Cut-offs tried in one query."""

_Mix = list[tuple[float, Filter]]
"""A set of rows of which some belong to it only in part: a weighted sum of filters."""


@dataclass(frozen=True)
class Tally:
    """Of some cases, how many a policy accepts; of those, how many are labelled; of those, how many failed."""

    cases: float
    accepted: float
    labelled: float
    failures: float

    @property
    def unlabelled(self) -> float:
        return max(self.accepted - self.labelled, 0.0)


@dataclass(frozen=True)
class Tallies:
    whole: Tally
    groups: dict[str, Tally]
    swaps: tuple[Tally, ...]
    """With `versus`: of the cases that both policies accept, that only this one does, and that only the other does."""


@dataclass(frozen=True)
class TableCounts:
    rows: int
    """Empty ones included."""
    counts: CaseCounts
    by_case: Tallies
    by_weight: Tallies
    """In the log's unit of weight. With no weight it is `by_case`."""


def swap_shares(accepts: Array, versus: Mask | None) -> list[Array]:
    """How far each case belongs to each set in `Tallies.swaps`."""
    return [] if versus is None else [accepts * versus, accepts * ~versus, (1 - accepts) * versus]


def count_log(log: DecisionLog, accepts: Array, options: FailureRateOptions) -> TableCounts:
    """Count the cases in the log, of which the policy accepts the shares in `accepts`."""
    cases = log.cases

    def tallies(weight: Array) -> Tallies:
        chosen = [shares * weight for shares in (accepts, *swap_shares(accepts, log.versus))]
        columns = [weight, *(each * mask for each in chosen for mask in (True, cases.labelled, cases.failed))]
        return _tallies(log.group_names, np.column_stack([np.bincount(log.group, column) for column in columns]))

    by_case = tallies(np.ones(len(cases)))
    accepted, labelled, failures = (int(mask.sum()) for mask in (cases.accepted, cases.labelled, cases.failed))
    counts = _case_counts(log.set_aside, by_case.whole, accepted, labelled, failures)
    return TableCounts(len(log.index), counts, by_case, by_case if options.weight is None else tallies(log.weight))


def count_table(table: Table, log: DecisionLog, options: FailureRateOptions) -> TableCounts:
    """Count a table of which the log is a sample, with a few aggregate queries."""
    roles = (options.decision, options.outcome, options.policy, options.versus)
    columns = [name for name in dict.fromkeys(roles) if name is not None]
    tallied = table.tally(columns)
    kinds = pd.DataFrame(list(tallied), columns=columns, dtype=object)
    flags, rows = read_flags(kinds, options), np.array(list(tallied.values()))

    def holding(column: str, chosen: Mask) -> Filter:
        """The rows whose value in `column` is one that the chosen kinds of row have."""
        return OneOf(column, tuple(dict.fromkeys(kinds[column][chosen])))

    case, accepted = holding(options.decision, flags.case), holding(options.decision, flags.accepted)
    labelled, failed = (
        AllOf((holding(options.decision, m), log.mature, holding(options.outcome, m)))
        for m in (flags.labelled, flags.failed)
    )
    among = {"all": case, "accepted": accepted, "rejected": AllOf((case, Not(accepted)))}
    rules = value_rules(options)
    known, failures, *breaches = table.count([labelled, failed, *(AllOf((among[r.among], r.broken_by)) for r in rules)])
    for rule, count in zip(rules, breaches, strict=True):
        rule.check(count)

    chosen: list[_Mix]
    if options.policy is not None and flags.policy is not None:
        chosen = [[(1.0, AllOf((case, holding(options.policy, flags.policy))))]]
    else:
        chosen = [_safest(table, options, log.risk, case, int(rows[flags.case].sum()))]
    if options.versus is not None and flags.versus is not None:
        versus = AllOf((case, holding(options.versus, flags.versus)))
        both = _within(chosen[0], versus)
        chosen += [both, _within(chosen[0], Not(versus)), [(1.0, versus), *((-share, part) for share, part in both)]]
    mixes = [[(1.0, case)], *(_within(mix, kind) for mix in chosen for kind in (case, labelled, failed))]

    by_case = _tallies(*_totals(table, mixes, options.group_by, None, 1.0))
    by_weight = by_case
    if options.weight is not None:
        by_weight = _tallies(*_totals(table, mixes, options.group_by, options.weight, log.weight_unit))
    counts = _case_counts(flags.set_aside(rows), by_case.whole, int(rows[flags.accepted].sum()), known, failures)
    return TableCounts(int(rows.sum()), counts, by_case, by_weight)


def _within(mix: _Mix, where: Filter) -> _Mix:
    return [(share, AllOf((part, where))) for share, part in mix]


def _totals(
    table: Table, mixes: list[_Mix], group_by: tuple[str, ...], weight: str | None, unit: float
) -> tuple[list[str], Array]:
    """The groups' names, and each group's total of each mix. One statement gives all, so they agree on the groups."""
    shares = np.array([share for mix in mixes for share, _ in mix]) / unit
    starts = np.cumsum([0, *map(len, mixes[:-1])])
    totals = table.totals([part for mix in mixes for _, part in mix], group_by, weight)
    sums = pd.DataFrame(np.add.reduceat(np.array(list(totals.values()), dtype=float) * shares, starts, axis=1))
    sums = sums.groupby(np.array([segment_name(group_by, key) for key in totals], dtype=object)).sum()
    return list(sums.index), sums.to_numpy()


def _tallies(names: Sequence[str], sums: Array) -> Tallies:
    """A row of `sums` holds a group's cases, then `Tally`'s other three fields for the policy and for each swap set."""
    # Rounding takes away the dust that sums of fractional shares leave.
    cases, *total = sums.sum(axis=0).round(6).tolist()
    whole, *swaps = (Tally(cases, *total[start : start + 3]) for start in range(0, len(total), 3))
    groups = {name: Tally(*row[:4].round(9).tolist()) for name, row in zip(names, sums, strict=True) if row[0] > 1e-9}
    return Tallies(whole, groups, tuple(swaps))


def _case_counts(set_aside: CaseCounts, whole: Tally, accepted: int, labelled: int, failures: int) -> CaseCounts:
    return dataclasses.replace(
        set_aside,
        accepted=accepted,
        rejected=int(whole.cases) - accepted,
        pending=accepted - labelled,
        failures=failures,
        policy_accepted=whole.accepted,
        policy_unlabelled=whole.unlabelled,
        policy_failures=whole.failures,
    )


def _safest(table: Table, options: FailureRateOptions, sampled: Array, case: Filter, cases: int) -> _Mix:
    """The cases that the policy accepts, as a mix of those below two neighbouring cut-offs.

    The cut-offs lie midway between sampled risks, and a search by counts finds the two that enclose the policy's own.
    The few rows between them, or all that tie there, share the places left.
    """
    column, rate = options.risk_score, options.acceptance_rate
    assert column is not None
    risk, scored = Sum({column: float(options.score_sign)}), AllOf((case, IsFinite(column)))
    total, undecided = table.count([scored, AllOf((IsFinite(column), IsNull(options.decision)))])
    if undecided and "" not in as_tuple(options.withdrawn_value):
        raise no_decision(options.decision)
    if total != cases:
        raise incomplete(column, "a finite score")
    if options.cutoff is not None:
        return [(1.0, AllOf((case, Compare(risk, "<=", options.score_sign * options.cutoff))))]
    assert rate is not None
    scores = np.unique(sampled)
    cutoffs = scores[:-1] / 2 + scores[1:] / 2

    def below(i: int) -> Filter:
        return scored if i == len(cutoffs) else AllOf((case, Compare(risk, "<", float(cutoffs[i]))))

    wanted = quota(rate, cases)
    (low, fewer), (high, more) = (-1, 0), (len(cutoffs), cases)
    while high - low > 1:
        probes = np.unique(np.linspace(low + 1, high - 1, _PROBES).astype(int)).tolist()
        for i, count in zip(probes, table.count([below(i) for i in probes]), strict=True):
            if count >= wanted:
                high, more = i, count
                break
            low, fewer = i, count
    share = (wanted - fewer) / max(more - fewer, 1)
    return [(share, below(high))] + ([(1 - share, below(low))] if low >= 0 else [])
