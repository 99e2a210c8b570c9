"""The decision log: a table, or a sample of it, as validated arrays."""

import contextlib
import dataclasses
import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from selbias_checks.errors import InputError
from selbias_checks.failure_rate.fields import CaseCounts, Vintages
from selbias_checks.failure_rate.log.cases import Array, Cases, Mask
from selbias_checks.failure_rate.log.features import MAX_LEVELS, Covariate, categories, design_matrix, read_feature
from selbias_checks.failure_rate.log.flags import incomplete, read_flags
from selbias_checks.failure_rate.log.maturity import mature_rows
from selbias_checks.failure_rate.log.value_rules import value_rules
from selbias_checks.failure_rate.log.vintages import vintages
from selbias_checks.failure_rate.options import FailureRateOptions
from selbias_checks.tables.base import Table, as_floats
from selbias_checks.tables.filters import AllOf, Filter
from selbias_checks.tables.frames.table import FrameTable
from selbias_checks.tables.groups import group_rows, segment_name
from selbias_checks.tables.sampling import sample_positions

MAX_DECISION_MAKERS = 50_000
"""A column with more identifies cases, not people."""
MAX_MAKER_COLUMNS = 10_000_000
"""Decision makers times design columns: each fit along the grid keeps twice as many numbers."""

_FINGERPRINT_DIGITS = 16  # Enough to tell any two logs apart, and few enough to read aloud.
_ROLES = (
    *("decision", "outcome", "decision_maker", "policy", "risk_score"),
    *("accept_probability", "outcome_age", "weight", "versus", "applicant"),
)


@dataclass(frozen=True, kw_only=True)
class DecisionLog:
    """Cases are shuffled, whatever the table's order: any first few are a uniform sample.

    Where applicants recur, one case of each comes first.
    """

    cases: Cases
    feature_columns: list[slice]
    """Those of each feature that the user named, in the design."""
    risk: Array
    """The score, turned so that higher is riskier; or for a policy column, 0 where it accepts and 1 where not."""
    versus: Mask | None
    chance: Array | None
    """The known probability of acceptance."""
    weight: Array
    """In units of `weight_unit`, so that its mean is 1."""
    weight_unit: float
    repeats: Array
    """How many cases each case's applicant has. Their outcomes are taken to be as good as the same."""
    stratum: NDArray[np.intp]
    group: NDArray[np.intp]
    group_names: list[str]
    maker_names: list[str]
    early_failure: Mask
    """Accepted, younger than the horizon, and recorded as failed. The fit takes its outcome as unknown."""
    mature: Filter
    """The rows whose outcomes count."""
    set_aside: CaseCounts
    vintages: Vintages | None
    fingerprint: str
    notes: list[str]
    index: pd.Index
    """Of the rows that were read."""
    positions: NDArray[np.intp]
    """Each case's place in `index`."""

    def in_table_order(self, values: Array, name: str) -> pd.Series:
        placed = np.full(len(self.index), np.nan)
        placed[self.positions] = values
        return pd.Series(placed, index=self.index, name=name)


def resolve_columns(table: Table, options: FailureRateOptions) -> FailureRateOptions:
    """The options with each column in the table's own spelling."""
    roles = {role: table.resolve(name) for role in _ROLES if (name := getattr(options, role)) is not None}
    lists = {role: tuple(map(table.resolve, getattr(options, role))) for role in ("features", "strata", "group_by")}
    resolved = dataclasses.replace(options, **roles, **lists)  # type: ignore[arg-type]
    table.refuse_strays(resolved.measured_columns)
    for role in roles.keys() & {"risk_score", "accept_probability", "weight"}:
        table.resolve_number(roles[role])
    if [*roles.values(), *resolved.strata].count(resolved.outcome) > 1:
        raise InputError(f"{resolved.outcome!r} is the outcome, so it can have no other role.")
    for role in ("decision", "outcome", "decision_maker"):
        for option in ("features", "strata"):
            if roles.get(role) in lists[option]:
                raise InputError(f"{roles[role]!r} is the {role} column, so it cannot be one of the {option}.")
    if options.segments == "gate" and (taken := {resolved.decision, resolved.outcome} & set(resolved.group_by)):
        raise InputError(f"{min(taken)!r} is known only after the decision, so segments by it cannot be gated.")
    return resolved


def read_rows(table: Table, options: FailureRateOptions) -> pd.DataFrame:
    """The needed columns of every row in memory, or else of a sample."""
    roles = (options.decision, options.outcome, options.policy, options.risk_score)
    names = (
        *options.features,
        *roles,
        *options.label_columns,
        *options.measured_columns,
        *_date_columns(table, options),
    )
    columns = [name for name in dict.fromkeys(names) if name is not None]
    return table.sample_rows(columns, None if table.in_memory else options.max_rows, options.seed)


def _date_columns(table: Table, options: FailureRateOptions) -> list[str]:
    """Those that may say when each case began. Any date of the table may, whether or not an option names it."""
    dates = []
    for name in table.kinds if options.outcome_age is None else [options.outcome_age]:
        with contextlib.suppress(InputError):  # A column that no option names may share its name with another.
            if table.kinds[name] == "date":
                dates.append(name)
    return dates


def read_log(rows: pd.DataFrame, table: Table, options: FailureRateOptions) -> DecisionLog | None:
    """None when the rows hold no case."""
    flags = read_flags(rows, options)
    case = flags.case
    if not case.any():
        return None
    frame = rows if case.all() else rows[case]
    accepted, labelled, failed = flags.accepted[case], flags.labelled[case], flags.failed[case]
    for rule in value_rules(options):
        among = {"all": np.ones_like(accepted), "accepted": accepted, "rejected": ~accepted}[rule.among]
        rule.check(int((FrameTable(frame).mask(rule.broken_by) & among).sum()))
    mature: Filter = AllOf()
    early_failure = np.zeros(len(frame), dtype=bool)
    notes: list[str] = []
    if (age := options.outcome_age) is not None and options.horizon is not None:
        mature, notes = mature_rows(frame[age], table.types[age], options.horizon)
        old = FrameTable(frame).mask(mature)
        early_failure, labelled, failed = failed & ~old, labelled & old, failed & old

    if flags.policy is None:
        risk = options.score_sign * _scores(frame[options.risk_score])
    else:
        risk = (~flags.policy[case]).astype(np.float64)
    versus = None if flags.versus is None else flags.versus[case]
    chance = None if options.accept_probability is None else as_floats(frame[options.accept_probability])
    weight, unit = (None, 1.0) if options.weight is None else _weights(frame[options.weight], accepted)
    maker, maker_names = _decision_makers(frame, options.decision_maker)
    group, group_names = _groups(frame, options.group_by)
    stratum, _ = _groups(frame, options.strata)
    features = [read_feature(frame[name], table.types[name]) for name in options.features]
    features += _implied_features(frame, options, stratum, group, weight)

    record = 8.0 * maker + 4 * accepted + 2 * labelled + failed + 0.5 * early_failure
    keys = [*(np.nan_to_num(feature.values, nan=np.inf) for feature in features), record, risk, group.astype(float)]
    keys += [values.astype(float) for values in (versus, chance, weight) if values is not None]
    applicant = None if options.applicant is None else _applicants(frame[options.applicant])
    if applicant is not None:
        keys.append(np.maximum(applicant, -1).astype(float))
    order, fingerprint = sample_positions(keys, len(frame), options.seed), _fingerprint([*keys, stratum])
    del keys
    repeats, independent = np.broadcast_to(1.0, len(order)), None
    if applicant is not None:
        order, repeats, independent = _one_of_each_first(order, applicant)
    design, columns, feature_notes = design_matrix(features, order)
    if len(maker_names) * design.shape[1] > MAX_MAKER_COLUMNS:
        raise InputError(
            f"There are {len(maker_names):,} decision makers and {design.shape[1]:,} feature columns, and the limit on "
            f"their product is {MAX_MAKER_COLUMNS:,}. Choose fewer features."
        )

    def shuffled(values: Any) -> Any:
        return None if values is None else values[order]

    return DecisionLog(
        cases=Cases(
            design, maker[order], len(maker_names), accepted[order], labelled[order], failed[order], independent
        ),
        feature_columns=columns[: len(options.features)],
        risk=risk[order],
        versus=shuffled(versus),
        chance=shuffled(chance),
        weight=np.broadcast_to(1.0, len(order)) if weight is None else weight[order],
        weight_unit=unit,
        repeats=repeats,
        stratum=stratum[order] if options.strata else stratum,
        group=group[order] if options.group_by else group,
        group_names=group_names,
        maker_names=maker_names,
        early_failure=early_failure[order],
        mature=mature,
        set_aside=flags.set_aside(),
        vintages=vintages(frame[_date_columns(table, options)], accepted, labelled, failed),
        fingerprint=fingerprint,
        notes=notes + feature_notes,
        index=rows.index,
        positions=np.flatnonzero(case)[order],
    )


def _applicants(values: pd.Series) -> NDArray[np.intp]:
    """Each case's applicant. A case that names none has one of its own, with a negative number."""
    applicant, names = categories(values)
    if names[0] == "":
        blank = applicant == 0
        applicant[blank] = -1 - np.arange(blank.sum())
    return applicant


def _one_of_each_first(order: NDArray[np.integer], applicant: NDArray[np.intp]) -> tuple[Any, Array, int]:
    """A new order, how many cases the applicant of each has, and how many applicants there are."""
    applicant = pd.factorize(applicant[order])[0]
    moved = np.argsort(pd.Series(applicant).duplicated().to_numpy(), kind="stable")
    counts = np.bincount(applicant)
    return order[moved], counts[applicant[moved]].astype(float), len(counts)


def _fingerprint(columns: list[Any]) -> str:
    rows = pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(columns)), copy=False), index=False)
    return hashlib.sha256(np.sort(rows.to_numpy()).astype("<u8").tobytes()).hexdigest()[:_FINGERPRINT_DIGITS]


def _implied_features(
    frame: pd.DataFrame,
    options: FailureRateOptions,
    stratum: NDArray[np.intp],
    group: NDArray[np.intp],
    weight: Array | None,
) -> list[Covariate]:
    """What the answer is broken down or weighted by must be in the model, or it would be taken not to matter."""
    splits = [(options.strata, stratum)]
    if options.segments == "gate" and options.group_by not in (options.strata, (options.decision_maker,)):
        splits.append((options.group_by, group))
    features = []
    for columns, labels in splits:
        if labels.max() >= MAX_LEVELS:
            features += [Covariate(name, _groups(frame, (name,))[0].astype(float), True) for name in columns]
        elif labels.any():
            features.append(Covariate(", ".join(columns), labels.astype(float), True))
    if weight is not None and options.weight not in options.features and np.ptp(weight) > 0:
        ranks = pd.Series(weight).rank().to_numpy()
        features.append(Covariate(str(options.weight), ndtri((ranks - 0.5) / len(ranks)), False))
    return features


def _scores(values: pd.Series) -> Array:
    scores = values.to_numpy(dtype=np.float64, na_value=np.nan)
    if not np.isfinite(scores).all():
        raise incomplete(values.name, "a finite score")
    return scores


def _weights(values: pd.Series, accepted: Mask) -> tuple[Array, float]:
    """The weights over their mean, and that mean."""
    amounts = as_floats(values)
    if not amounts.any():
        raise InputError(f"Column {values.name!r} is the weight, and is 0 for every case.")
    if not accepted.all() and not amounts[~accepted].any():
        raise InputError(
            f"Column {values.name!r} is 0 for every rejected case, so their failures would count for nothing. "
            "Give the amount that each case asked for."
        )
    unit = float(np.sort(amounts / amounts.max()).mean() * amounts.max())  # Sorted, so row order changes no digit.
    return amounts / unit, unit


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
    """Each case's group, and the groups' names in sorted order."""
    if not columns:
        return np.zeros(len(frame), dtype=np.intp), [""]
    group, keys = group_rows(columns, [frame[name] for name in columns])
    ranks, names = pd.factorize(np.array([segment_name(columns, key) for key in keys], dtype=object), sort=True)
    return ranks[group], list(names)
