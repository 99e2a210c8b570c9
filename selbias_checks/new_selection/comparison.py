"""The baseline's rows and the table's side by side, and the columns in which they can be compared."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from selbias_checks.errors import InputError
from selbias_checks.new_selection.batch import RARE, Batch, Column, Floats, Kind
from selbias_checks.new_selection.history.stored import Baseline
from selbias_checks.new_selection.result import Change, ChangeKind
from selbias_checks.new_selection.search.features import Codes, Feature, Mask, even_starts
from selbias_checks.regions.base import Region
from selbias_checks.tables.filters import Hour, Moment, Sum

MOVES = "moves with the batch"

_MIN_GROUP_ROWS = 300
"""Smaller batches are joined with their neighbours, or some would lack a kind with 2% of the rows by chance."""

_MOSTLY = 0.5

_MIN_REPEATS = 3
"""Chance alone gives up to 2."""

_WIDE_BINS = 10

_FEW_VALUES = 50
"""Among fewer values, one that is common in a single batch is a new code or drift, not one unit on many rows."""


@dataclass
class Comparison:
    batch: Codes
    """For each row, the position of its batch. The table's rows come last."""
    group: Codes
    """As `batch`, with small batches joined."""
    groups: int
    """How many the baseline has, which is also the table's number."""
    columns: dict[str, Column] = field(default_factory=dict)
    features: list[Feature] = field(default_factory=list)
    moving_dates: list[Feature] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)

    def mask(self, region: Region) -> Mask:
        frame = pd.DataFrame({name: column.series() for name, column in self._named(region).items()})
        return region.contains(frame)

    def _named(self, region: Region) -> dict[str, Column]:
        wanted = {name.casefold() for name in region.columns}
        found = {name: column for name, column in self.columns.items() if name.casefold() in wanted}
        if missing := wanted - {name.casefold() for name in found}:
            raise InputError(f"The rule {str(region)!r} uses {min(missing)!r}, which is not a column of the baseline.")
        return found

    def set_aside(self, name: str, kind: ChangeKind, reason: str) -> None:
        self.skipped[name] = reason
        self.changes.append(Change(kind, (name,), f"Column {name!r} {reason}, so it could not be examined."))


def compare(baseline: Baseline, current: Batch, excluded: Sequence[str]) -> Comparison:
    """Columns are matched whatever their letter case, and go by the table's spelling."""
    batches = (*baseline.batches, current)
    sizes = [batch.rows_kept for batch in batches]
    groups = _joined(sizes[:-1])
    comparison = Comparison(
        np.repeat(np.arange(len(sizes)), sizes), np.repeat([*groups, groups[-1] + 1], sizes), groups[-1] + 1
    )
    done: set[str] = set()
    for name in dict.fromkeys([*current.columns, *baseline.columns]):
        if name in current.columns or name.casefold() not in done:
            done.add(name.casefold())
            parts = [batch.find(name) for batch in batches]
            comparison.columns[name] = _pooled(parts, sizes)
            if name.casefold() in {other.casefold() for other in excluded}:
                comparison.skipped[name] = "excluded"
            else:
                _examine(name, parts, comparison, baseline.drift)
    _set_aside_calendar(comparison)
    return comparison


def _joined(sizes: Sequence[int]) -> list[int]:
    groups, number, held = [], 0, 0
    for n, size in enumerate(sizes):
        groups.append(number)
        held += size
        if held >= _MIN_GROUP_ROWS and sum(sizes[n + 1 :]) >= _MIN_GROUP_ROWS:
            number, held = number + 1, 0
    return groups


def _kinds(parts: Sequence[Column | None]) -> list[Kind]:
    """Flags and numbers are one kind, since files and databases turn one into the other."""
    kinds = (Kind.NUMBER if part.kind == Kind.FLAG else part.kind for part in parts if part and not part.blank)
    return list(dict.fromkeys(kinds))


def _pooled(parts: Sequence[Column | None], sizes: Sequence[int]) -> Column:
    filled = [part for part in parts if part and not part.blank]
    kind = filled[-1].kind if len(_kinds(parts)) == 1 else Kind.OPAQUE
    labels = tuple(sorted({label for part in filled for label in part.labels}, key=repr)) if kind == Kind.LABEL else ()
    values = []
    for part, size in zip(parts, sizes, strict=True):
        if part is None or part.blank:
            values.append(np.full(size, np.nan))
        else:
            recast = part.opaque() if kind == Kind.OPAQUE else part.relabelled(labels) if kind == Kind.LABEL else part
            values.append(recast.values)
    pooled = np.concatenate(values)
    is_flag = kind != Kind.FLAG or np.isin(pooled[~np.isnan(pooled)], (0, 1)).all()
    return Column(kind if is_flag else Kind.NUMBER, pooled, labels)


def _examine(name: str, parts: Sequence[Column | None], comparison: Comparison, drift: bool) -> None:
    column, before, now = comparison.columns[name], _kinds(parts[:-1]), parts[-1]
    earlier = [column.values[comparison.group == n] for n in range(comparison.groups)]
    if now is None:
        if parts[-2] is not None:
            comparison.set_aside(name, "absent", "is in the baseline and not in this table")
    elif not before:
        comparison.skipped[name] = "has no values in the baseline"
        if not now.blank:
            comparison.changes.append(Change("new", (name,), f"Column {name!r} has values for the first time."))
    elif any(np.isnan(values).all() for values in earlier):
        comparison.skipped[name] = "is blank in some earlier batch"
    elif now.blank and len(now.values):
        comparison.set_aside(name, "blank", "has gone blank (or every row that had a value is gone)")
    else:
        if column.kind == Kind.OPAQUE:
            if Kind.OPAQUE in before or len(before) > 1:
                comparison.skipped[name] = Kind.OPAQUE if Kind.OPAQUE in before else "changed type in the baseline"
            else:
                comparison.set_aside(name, "retyped", f"held {before[0]} and now holds {now.kind}")
        _add_features(name, column, comparison, drift, drift and _moves(column, earlier, comparison))


def _add_features(name: str, column: Column, comparison: Comparison, drift: bool, moves: bool) -> None:
    quantity = Moment(name) if column.kind == Kind.DATE else Sum({name: 1.0})
    feature = Feature(quantity, column.kind, column.values, column.labels)
    if drift and feature.ordered and not moves:
        feature = replace(feature, repeats=_repeats(feature, comparison))
    if moves:
        comparison.skipped[name] = MOVES
        comparison.moving_dates += [feature] if column.kind == Kind.DATE else []
        feature = Feature(Sum({name: 1.0}), Kind.OPAQUE, column.opaque().values)
    comparison.features.append(feature)
    if (
        column.kind == Kind.DATE
        and len((hours := Feature(Hour(name), Kind.NUMBER, column.values // 3600 % 24)).distinct) > 2
    ):
        by_group = [hours.values[comparison.group == n] for n in range(comparison.groups)]
        if not _moves(Column(Kind.NUMBER, hours.values), by_group, comparison):
            comparison.features.append(hours)


def _moves(column: Column, earlier: list[Floats], comparison: Comparison) -> bool:
    """Whether, from one batch to the next, most rows usually have a new value, or the values only ever rise."""
    if len(earlier) == 1 and column.kind == Kind.DATE:
        earlier = [*earlier, column.values[comparison.group == 1]]
    present = [values[~np.isnan(values)] for values in earlier]
    novelty = [_novelty(old, new, column.kind) for old, new in itertools.pairwise(present)]
    if not novelty:
        return False
    return float(np.median(novelty)) >= _MOSTLY or (column.kind != Kind.LABEL and _advances(present))


def _advances(batches: list[Floats]) -> bool:
    """Each batch starts where the one before it ended, or later, as the month does in weekly batches."""
    ends = np.concatenate([np.quantile(values, [0.01, 0.99], method="nearest") for values in batches])
    return bool((ends[1:] >= ends[:-1]).all() and ends[-1] > ends[0])


def _novelty(old: Floats, new: Floats, kind: Kind) -> float:
    if kind == Kind.LABEL:
        return float(np.mean(~np.isin(new, old) & (new != RARE)))
    low, high = np.quantile(old, [0.01, 0.99], method="nearest")
    return float(np.mean((new < low) | (new > high)))


def _repeats(feature: Feature, comparison: Comparison) -> float:
    """How much more often a row's value occurs in its own batch than the others suggest, at the upper quartile.

    Not at the median, since rounded values of different units often coincide.
    """
    length, sizes = len(feature.distinct) + 1, np.bincount(comparison.group)
    counts = np.bincount(comparison.group * length + feature.ranks, minlength=len(sizes) * length).reshape(-1, length)
    present = ~np.isnan(feature.values)
    group, ranks = comparison.group[present], feature.ranks[present]
    own = counts[group, ranks]
    suggested = (counts.sum(axis=0)[ranks] - own) * sizes[group] / np.maximum(sizes.sum() - sizes[group], 1)
    repeats = float(np.quantile(own / (1 + suggested), 0.75))
    if repeats < _MIN_REPEATS or length <= _FEW_VALUES:
        return 1.0
    # Prices that are adjusted for inflation share values too, yet their rows move apart. The batches tell which it is.
    wide = np.add.reduceat(counts[:-1, :-1], even_starts(counts[:, :-1].sum(axis=0), _WIDE_BINS), axis=1)
    return float(np.clip(np.median([*map(_dispersion, itertools.pairwise(wide))] or [repeats]), 1, repeats))


def _dispersion(pair: tuple[Codes, Codes]) -> float:
    """Pearson's chi-squared for two histograms, for each degree of freedom. Independent rows give about 1."""
    counts = np.array(pair)[:, np.add(*pair) > 0]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(((counts - expected) ** 2 / expected).sum() / max(counts.shape[1] - 1, 1))


def _set_aside_calendar(comparison: Comparison) -> None:
    """The day of the month beside its date would only repeat the date's gaps, and February would lack days."""
    for dates in comparison.moving_dates:
        day = Column(Kind.DATE, dates.values).series().dt.day.to_numpy()
        for feature in [f for f in comparison.features if f.kind == Kind.NUMBER and f.is_column]:
            if np.mean(feature.values == day) > _MOSTLY:
                comparison.features.remove(feature)
                comparison.skipped[feature.quantity.columns[0]] = MOVES
