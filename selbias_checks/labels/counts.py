"""Exact counts over the whole table: from the log if it holds every case, or else from aggregates."""

import dataclasses
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.labels.decision_log import DecisionLog, group_name
from selbias_checks.labels.flags import incomplete, read_flags
from selbias_checks.labels.options import FailureRateOptions
from selbias_checks.labels.policies import quota
from selbias_checks.labels.result import CaseCounts
from selbias_checks.tables.base import Key, RowFilter, Table

_PROBES = 24
"""Cut-offs tried in one query."""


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
class TableCounts:
    rows: int
    """Empty ones included."""
    counts: CaseCounts
    whole: Tally
    groups: dict[str, Tally]


def count_log(log: DecisionLog, accepts: NDArray[np.float64]) -> TableCounts:
    """Count the cases in the log, of which the policy accepts the shares in `accepts`."""
    cases = log.cases
    columns = [
        np.bincount(log.group, values) for values in (None, accepts, accepts * cases.labelled, accepts * cases.failed)
    ]
    groups = {name: Tally(*(float(column[i]) for column in columns)) for i, name in enumerate(log.group_names)}
    past = (int(mask.sum()) for mask in (cases.accepted, cases.labelled, cases.failed))
    return _table_counts(len(log.index), groups, *past, ignored=log.ignored_outcomes)


def count_table(table: Table, options: FailureRateOptions, sampled_scores: NDArray[np.float64]) -> TableCounts:
    """Count a table that was sampled, with a few aggregate queries."""
    columns = [name for name in dict.fromkeys((options.decision, options.outcome, options.policy)) if name is not None]
    tallied = table.tally(columns)
    kinds = pd.DataFrame(list(tallied), columns=columns, dtype=object)
    flags, rows = read_flags(kinds, options), np.array(list(tallied.values()))
    cases = int(rows[flags.case].sum())
    values = [dict(zip(columns, key, strict=True)) for key in tallied]

    if options.policy is not None:
        assert flags.policy is not None
        labels = {values[i][options.policy] for i in np.flatnonzero(flags.policy)}
        accepted = [(1.0, RowFilter(equal={options.policy: label})) for label in labels]
        chosen = flags.policy
    else:
        accepted = _lowest_scores(table, options, sampled_scores, cases)
        chosen = flags.case

    def among_accepted(mask: NDArray[np.bool_]) -> list[tuple[float, RowFilter]]:
        parts = [(1.0, RowFilter())] if options.policy is not None else accepted
        return [
            (share, dataclasses.replace(part, equal=values[i]))
            for share, part in parts
            for i in np.flatnonzero(mask & chosen)
        ]

    empty = [(-1.0, RowFilter(equal=values[i])) for i in np.flatnonzero(~flags.case)]
    sums = [
        [(1.0, RowFilter()), *empty],
        accepted,
        *map(among_accepted, (flags.labelled & ~flags.failed, flags.failed)),
    ]
    groups = _tally_groups(table, options.group_by, sums)
    past = (int(rows[mask].sum()) for mask in (flags.accepted, flags.labelled, flags.failed))
    return _table_counts(int(rows.sum()), groups, *past, ignored=int(rows[flags.has_outcome & ~flags.accepted].sum()))


def _table_counts(
    rows: int, groups: dict[str, Tally], accepted: int, labelled: int, failures: int, *, ignored: int
) -> TableCounts:
    # Rounding takes away the dust that sums of fractional shares leave.
    whole = Tally(*np.sum([dataclasses.astuple(tally) for tally in groups.values()], axis=0).round(6).tolist())
    counts = CaseCounts(
        accepted=accepted,
        rejected=int(whole.cases) - accepted,
        pending=accepted - labelled,
        failures=failures,
        ignored_outcomes=ignored,
        policy_accepted=whole.accepted,
        policy_unlabelled=whole.unlabelled,
        policy_failures=whole.failures,
    )
    return TableCounts(rows, counts, whole, groups)


def _tally_groups(
    table: Table, group_by: tuple[str, ...], sums: list[list[tuple[float, RowFilter]]]
) -> dict[str, Tally]:
    """`sums` gives the cases, and those accepted, successes and failures, each as a weighted sum of counts."""
    filters = [part for terms in sums for _, part in terms]
    answers: list[dict[Key, int]] = (
        [table.tally(group_by, part) for part in filters] if group_by else [{(): n} for n in table.count(filters)]
    )
    totals: list[Counter[str]] = []
    for terms in sums:
        totals.append(Counter())
        for share, _ in terms:
            for key, count in answers.pop(0).items():
                totals[-1][group_name(group_by, key)] += share * count  # type: ignore[assignment]
    cases, accepted, successes, failures = totals
    return {
        name: Tally(cases[name], accepted[name], successes[name] + failures[name], failures[name])
        for name in sorted(cases)
        if cases[name]
    }


def _lowest_scores(
    table: Table, options: FailureRateOptions, sampled: NDArray[np.float64], cases: int
) -> list[tuple[float, RowFilter]]:
    """The cases that the policy accepts, as a mix of those below two neighbouring cut-offs.

    The cut-offs lie midway between sampled scores, and a search by counts finds the two that enclose the policy's own.
    The few rows between them, or all that tie there, share the places left.
    """
    column, rate = options.risk_score, options.acceptance_rate
    assert column is not None
    assert rate is not None
    scored = RowFilter(finite=(column,))
    total, undecided = table.count([scored, dataclasses.replace(scored, equal={options.decision: None})])
    if undecided:
        raise incomplete(options.decision, "a decision")
    if total != cases:
        raise incomplete(column, "a finite score")
    scores = np.unique(sampled)
    cutoffs = scores[:-1] / 2 + scores[1:] / 2

    def below(i: int) -> RowFilter:
        if i == len(cutoffs):
            return scored
        return dataclasses.replace(scored, coefficients={column: 1.0}, intercept=-float(cutoffs[i]))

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
