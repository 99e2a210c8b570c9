"""The reference's rows and the table's side by side, column by column."""

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from selbias_checks.errors import InputError
from selbias_checks.new_selection.batch import Batch, folded, named
from selbias_checks.new_selection.concealing import HASHED, common_labels, recoded, rounded
from selbias_checks.new_selection.result import Change, ChangeKind
from selbias_checks.new_selection.search.columns import RARE, CodedColumn, Floats, Scale
from selbias_checks.new_selection.search.features import Codes, Feature, Mask
from selbias_checks.regions.base import Region
from selbias_checks.tables.filters import Hour, Moment, Sum
from selbias_checks.tables.types.time_units import HOUR

EXCLUDED = "excluded"

_ROW_NUMBERS = re.compile(r"__index_level_\d+__|unnamed(: 0|_1)")
"""A baseline of format 1 may hold these, which no table now has as columns."""


@dataclass
class Comparison:
    batches: tuple[Batch, ...]
    """The reference's, oldest first, and then the table."""
    columns: dict[str, CodedColumn] = field(default_factory=dict)
    """The samples of all batches, end to end."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Columns whose values are not examined, with the reason."""
    empty: dict[str, ChangeKind] = field(default_factory=dict)
    """Columns that had values and are now "absent" or "blank". The caller judges whether that is usual."""
    changes: list[Change] = field(default_factory=list)

    @functools.cached_property
    def batch(self) -> Codes:
        """For each sampled row, the position of its batch."""
        return np.repeat(np.arange(len(self.batches)), [batch.rows_kept for batch in self.batches])

    @functools.cached_property
    def current(self) -> Mask:
        """The table's own rows."""
        return np.asarray(self.batch == len(self.batches) - 1)

    @functools.cached_property
    def rows(self) -> Floats:
        """Of each whole batch."""
        return np.array([batch.rows_seen for batch in self.batches], float)

    def count(self, mask: Mask) -> Floats:
        """Sampled rows by batch."""
        return np.bincount(self.batch[mask], minlength=len(self.batches)).astype(float)

    def shares(self, mask: Mask) -> Floats:
        return self.count(mask) / np.maximum([batch.rows_kept for batch in self.batches], 1)

    def by_batch(self, values: Floats) -> list[Floats]:
        """Each batch's values, less the nulls."""
        ends = np.cumsum([batch.rows_kept for batch in self.batches])
        return [part[~np.isnan(part)] for part in np.split(values, ends[:-1])]

    def columns_of(self, region: Region) -> dict[str, CodedColumn]:
        wanted = set(map(folded, region.columns))
        # A name with a dot is a column, if there is such a one, and otherwise a field.
        found = {name: c for name, c in self.columns.items() if {folded(name), folded(name).split(".")[0]} & wanted}
        if missing := wanted - {part for name in found for part in (folded(name), folded(name).split(".")[0])}:
            raise InputError(f"The rule {str(region)!r} uses {min(missing)!r}, which is not a column of the baseline.")
        return found

    def mask(self, region: Region, columns: dict[str, CodedColumn] | None = None) -> Mask:
        """The sampled rows of a region, with `columns` in place of its own if they are given."""
        columns = columns or self.columns_of(region)
        return region.contains(pd.DataFrame({name: column.series() for name, column in columns.items()}))

    def set_aside(self, name: str, kind: ChangeKind, reason: str) -> None:
        self.skipped[name] = reason
        self.changes.append(Change(kind, (name,), f"Column {name!r} {reason}, so it could not be examined."))

    def report_empty(self, name: str) -> None:
        kind = self.empty[name]
        absent = "is in the baseline and not in this table"
        self.set_aside(name, kind, absent if kind == "absent" else "has gone blank")

    def feature(self, name: str) -> Feature:
        """A column as the search takes it: with only the labels that are common in the reference."""
        column = self.columns[name]
        if column.kind == Scale.LABEL:
            labels = common_labels([CodedColumn(column.kind, column.values[~self.current], column.labels)])
            column = column.relabelled(sorted(labels, key=repr)) if labels else column.opaque()
        quantity = Moment(name) if column.kind == Scale.DATE else Sum({name: 1.0})
        return Feature(quantity, column.kind, column.values, column.labels, cell=_grid(name, self.batches))

    def nulls(self, name: str) -> Feature:
        return Feature(Sum({name: 1.0}), Scale.OPAQUE, self.columns[name].opaque().values)

    def hours(self, name: str) -> Feature | None:
        """The hour of the day, if the column has times. Dates with a zone have two hours, one for summer."""
        if self.columns[name].kind != Scale.DATE:
            return None
        hours = Feature(Hour(name), Scale.NUMBER, self.columns[name].values // HOUR % 24)
        return hours if len(hours.distinct) > 2 else None

    def changed_counts(self, one: int, other: int, columns: Iterable[str]) -> tuple[int, int]:
        """Of the values that batch `one` holds by name, how many have another count in `other`, and their number."""
        changed = values = 0
        for name in columns:
            before, now = (named(self.batches[n].counts, name) for n in (one, other))
            if before is not None and now is not None and len(before):
                before = before[~before.index.str.startswith(HASHED)]
                changed, values = changed + (now.reindex(before.index) != before).sum(), values + len(before)
        return changed, values

    def same_samples(self, one: int, other: int, columns: Iterable[str]) -> bool:
        """As far as both go. A label that is not stored may be any."""
        size = min(self.batches[one].rows_kept, self.batches[other].rows_kept)
        for column in map(self.columns.__getitem__, columns):
            a, b = (column.values[self.batch == n][:size] for n in (one, other))
            known = (a != RARE) | (column.kind != Scale.LABEL)
            if not np.array_equal(a[known], b[known], equal_nan=True):
                return False
        return True

    @property
    def usable(self) -> list[str]:
        """The columns that have values on both sides, and are not excluded."""
        return [name for name in self.columns if self.skipped.get(name, Scale.OPAQUE) == Scale.OPAQUE]


def compare(batches: Sequence[Batch], excluded: Iterable[str]) -> Comparison:
    """The last batch is the table. Columns are matched whatever their letter case, and go by the table's spelling."""
    comparison, left_out = Comparison(tuple(batches)), set(map(folded, excluded))
    spellings = {folded(name): name for batch in batches for name in batch.columns}
    order = [*batches[-1].columns, *(name for name in spellings.values() if not _ROW_NUMBERS.fullmatch(folded(name)))]
    for name in dict.fromkeys(order):
        parts = [named(batch.columns, name) for batch in batches]
        comparison.columns[name] = _pooled(name, parts, batches)
        if folded(name) in left_out:
            comparison.skipped[name] = EXCLUDED
        else:
            _sort(name, parts, comparison)
    return comparison


def _pooled(name: str, parts: Sequence[CodedColumn | None], batches: Sequence[Batch]) -> CodedColumn:
    filled = {n: part for n, part in enumerate(parts) if part and not part.blank}
    alike = _on_one_scale(list(filled.values()))
    values = [np.full(batch.rows_kept, np.nan) for batch in batches]
    for n, part in zip(filled, alike, strict=True):
        values[n] = part.values
    if not alike:
        return CodedColumn(Scale.OPAQUE, np.concatenate(values))
    if (grid := _grid(name, batches)) and alike[-1].kind in (Scale.NUMBER, Scale.DATE):
        # The table's values are rounded as the stored ones were.
        stored = np.unique(np.concatenate(values[:-1]))
        if (is_rounded := rounded(stored, grid, np.zeros(0)) == stored).any():
            values[-1] = rounded(values[-1], grid, stored[~is_rounded])
    return CodedColumn(alike[-1].kind, np.concatenate(values), alike[-1].labels)


def _grid(name: str, batches: Sequence[Batch]) -> float:
    return float(max(named(batch.grids, name) or 0.0 for batch in batches))


def _on_one_scale(parts: list[CodedColumn]) -> list[CodedColumn]:
    """Files and databases turn flags, numbers and their text into each other. What cannot be turned back is opaque."""
    scales = {part.kind for part in parts}
    if scales == {Scale.LABEL, Scale.NUMBER} or scales == {Scale.LABEL, Scale.FLAG}:
        as_numbers = [_as_numbers(part) for part in parts]
        if parts[0].kind == Scale.LABEL:
            parts = [*map(_as_labels, parts)]
        elif all(as_numbers):
            parts = [part for part in as_numbers if part]
        scales = {part.kind for part in parts}
    if scales == {Scale.LABEL}:
        if len(shared := {id(part.labels): part.labels for part in parts}) == 1:
            return parts
        return recoded(parts, tuple(dict.fromkeys(label for labels in shared.values() for label in labels)))
    if scales == {Scale.FLAG, Scale.NUMBER}:
        return [CodedColumn(Scale.NUMBER, part.values) for part in parts]
    return parts if len(scales) == 1 else [part.opaque() for part in parts]


def _as_numbers(part: CodedColumn) -> CodedColumn | None:
    """None unless most of its rows are numbers. The others count as null."""
    if part.kind != Scale.LABEL:
        return part
    numbers = pd.to_numeric(pd.Series([*part.labels, None, None], dtype=object), errors="coerce").to_numpy(float)
    values = numbers[np.nan_to_num(part.values, nan=RARE).astype(int)]
    if 2 * np.count_nonzero(~np.isnan(values)) <= np.count_nonzero(~np.isnan(part.values)):
        return None
    return CodedColumn(Scale.NUMBER, values)


def _as_labels(part: CodedColumn) -> CodedColumn:
    if part.kind == Scale.LABEL:
        return part
    codes, numbers = pd.factorize(part.values)
    return CodedColumn(Scale.LABEL, np.where(codes < 0, np.nan, codes), tuple(numbers.tolist()))


def _sort(name: str, parts: Sequence[CodedColumn | None], comparison: Comparison) -> None:
    """Say why a column's values cannot be examined, if they cannot."""
    *earlier, now = parts
    before = [part.kind for part in earlier if part and not part.blank]
    if not before:
        comparison.skipped[name] = "has no values in the baseline"
        if now and not now.blank:
            comparison.changes.append(Change("new", (name,), f"Column {name!r} has values for the first time."))
    elif now is None or (now.blank and len(now.values)):
        comparison.skipped[name] = "has no values in this batch"
        comparison.empty[name] = "absent" if now is None else "blank"
    elif comparison.columns[name].kind == Scale.OPAQUE:
        if Scale.OPAQUE in before:
            comparison.skipped[name] = Scale.OPAQUE
        else:
            held = next((scale for scale in before if scale != now.kind), before[0])
            comparison.set_aside(name, "retyped", f"held {held} and now holds {now.kind}")
