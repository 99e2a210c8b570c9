"""The decision log: a table, or a sample of it, as validated arrays."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.errors import InputError
from selbias_checks.labels.cases import Cases
from selbias_checks.labels.features import categories, design_matrix, label_text, read_feature
from selbias_checks.labels.flags import factorize, incomplete, read_flags
from selbias_checks.labels.options import FailureRateOptions
from selbias_checks.tables.base import Table
from selbias_checks.tables.groups import Key, check_group_count
from selbias_checks.tables.sampling import sample_positions

MAX_DECISION_MAKERS = 50_000


@dataclass(frozen=True)
class DecisionLog:
    """Cases are shuffled, in a way that does not depend on the table's order: any first few are a uniform sample."""

    cases: Cases
    risk: NDArray[np.float64]
    """The risk score; or for a policy column, 0 where it accepts and 1 where it rejects."""
    group: NDArray[np.intp]
    group_names: list[str]
    maker_names: list[str]
    ignored_outcomes: int
    notes: list[str]
    index: pd.Index
    """Of the rows that were read."""
    positions: NDArray[np.intp]
    """Each case's place in `index`."""

    def in_table_order(self, values: NDArray[np.float64], name: str) -> pd.Series:
        placed = np.full(len(self.index), np.nan)
        placed[self.positions] = values
        return pd.Series(placed, index=self.index, name=name)


def resolve_columns(table: Table, options: FailureRateOptions) -> FailureRateOptions:
    """The options with each column spelled as the table spells it."""
    roles = {role: getattr(options, role) for role in ("decision", "outcome", "decision_maker", "policy", "risk_score")}
    resolved = dataclasses.replace(
        options,
        features=tuple(map(table.resolve, options.features)),
        group_by=tuple(map(table.resolve, options.group_by)),
        **{role: table.resolve(name) for role, name in roles.items() if name is not None},  # type: ignore[arg-type]
    )
    if resolved.risk_score is not None:
        table.resolve_number(resolved.risk_score)
    if resolved.outcome in (resolved.decision, resolved.policy, resolved.risk_score, resolved.decision_maker):
        raise InputError(f"{resolved.outcome!r} is the outcome, so it can have no other role.")
    for role in ("decision", "outcome", "decision_maker"):
        if (name := getattr(resolved, role)) in resolved.features:
            raise InputError(f"{name!r} is the {role} column, so it cannot be one of the features.")
    return resolved


def read_rows(table: Table, options: FailureRateOptions) -> pd.DataFrame:
    """The needed columns of every row in memory, or else of a sample."""
    roles = (options.decision, options.outcome, options.policy, options.risk_score, options.decision_maker)
    columns = [name for name in dict.fromkeys((*options.features, *roles, *options.group_by)) if name is not None]
    return table.sample_rows(columns, None if table.in_memory else options.max_rows, options.seed)


def read_log(rows: pd.DataFrame, table: Table, options: FailureRateOptions) -> DecisionLog | None:
    """None when the rows hold no case."""
    flags = read_flags(rows, options)
    case = flags.case
    if not case.any():
        return None
    frame = rows if case.all() else rows[case]
    risk = _scores(frame[options.risk_score]) if flags.policy is None else (~flags.policy[case]).astype(np.float64)
    maker, maker_names = _decision_makers(frame, options.decision_maker)
    group, group_names = _groups(frame, options.group_by)
    features = [read_feature(frame[name], table.kinds[name]) for name in options.features]
    accepted, labelled, failed = flags.accepted[case], flags.labelled[case], flags.failed[case]
    record = 8.0 * maker + 4 * accepted + 2 * labelled + failed
    keys = [*(np.nan_to_num(feature.values, nan=np.inf) for feature in features), record, risk, group.astype(float)]
    order = sample_positions(keys, len(frame), options.seed)
    del keys
    design, notes = design_matrix(features, order)
    return DecisionLog(
        cases=Cases(design, maker[order], len(maker_names), accepted[order], labelled[order], failed[order]),
        risk=risk[order],
        group=group[order],
        group_names=group_names,
        maker_names=maker_names,
        ignored_outcomes=int((flags.has_outcome & ~flags.accepted).sum()),
        notes=notes,
        index=rows.index,
        positions=np.flatnonzero(case)[order],
    )


def group_name(columns: tuple[str, ...], key: Key) -> str:
    return ", ".join(
        f"{column}={'null' if value is None else label_text(value)}" for column, value in zip(columns, key, strict=True)
    )


def _scores(values: pd.Series) -> NDArray[np.float64]:
    scores = values.to_numpy(dtype=np.float64, na_value=np.nan)
    if not np.isfinite(scores).all():
        raise incomplete(values.name, "a finite score")
    return scores


def _decision_makers(frame: pd.DataFrame, column: str | None) -> tuple[NDArray[np.intp], list[str]]:
    if column is None:
        return np.zeros(len(frame), dtype=np.intp), [""]
    maker, names = categories(frame[column])
    if len(names) > MAX_DECISION_MAKERS:
        raise InputError(
            f"Column {column!r} names {len(names):,} decision makers and the limit is {MAX_DECISION_MAKERS:,}. "
            "Is it an identifier of cases?"
        )
    return maker, names


def _groups(frame: pd.DataFrame, columns: tuple[str, ...]) -> tuple[NDArray[np.intp], list[str]]:
    group = np.zeros(len(frame), dtype=np.intp)
    keys: list[Key] = [()]
    for column in columns:
        codes, labels = factorize(frame[column])
        group, pairs = pd.factorize(group * len(labels) + codes)
        check_group_count(len(pairs), columns)
        keys = [(*keys[pair // len(labels)], labels[pair % len(labels)]) for pair in pairs]
    ranks, names = pd.factorize(np.array([group_name(columns, key) for key in keys], dtype=object), sort=True)
    return ranks[group], list(names)
