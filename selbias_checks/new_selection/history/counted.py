"""The kinds of row that can be counted in advance: labels, pairs of labels, nulls, and parts of a number."""

import itertools
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.new_selection.batch import Batch, few_valued, folded, named, value_name
from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.concealing import HASHED, aligned
from selbias_checks.new_selection.history.kinds import NEARLY_ALL, Kinds, by_batch, sampled_parts
from selbias_checks.new_selection.search.columns import CodedColumn, Floats, Label, Scale
from selbias_checks.new_selection.search.features import Codes
from selbias_checks.regions.base import Region
from selbias_checks.tables.filters import IsNull, Not, OneOf, all_of, any_of

_FEW_VALUES = 20
"""If no more values than this are all replaced, they are no identifiers."""

_BINS = 12
"""Of a number, so that each has rows enough to show how they vary."""


@dataclass(frozen=True, eq=False)
class Tally:
    """One column's rows by batch and value. Spellings that differ only in letter case or spacing are one value."""

    column: str
    scale: Scale
    spellings: NDArray[np.object_]
    """As `value_name` writes them."""
    value_of: Codes
    """For each spelling, the position of its value."""
    counts: Floats
    parts: Floats
    codes: Codes
    """For each sampled row, the position of its value, or -1."""
    measured: bool
    """Whether the values may be measurements, not codes."""

    def labels(self, values: Codes) -> list[Label]:
        """Every spelling of these values in the column's own type, less those that a baseline holds only as hashes."""
        names = [name for name in self.spellings[np.isin(self.value_of, values)] if not name.startswith(HASHED)]
        numbers = pd.to_numeric(pd.Series(names, dtype=object), errors="coerce")
        if self.scale == Scale.FLAG:
            return [name == "1" for name in names]
        return numbers.tolist() if self.scale == Scale.NUMBER and not numbers.hasnans else names

    def rule(self, values: Codes) -> Region | None:
        labels = self.labels(values)
        return Region(OneOf(self.column, tuple(sorted(labels)))) if labels else None

    def positions(self, names: Sequence[str] | pd.Index) -> Codes:
        found = pd.Index(self.spellings, dtype=object).get_indexer(pd.Index(names, dtype=object))
        return np.append(self.value_of, -1)[found]


def tally(name: str, comparison: Comparison) -> Tally | None:
    """None if the column has no values to count, or they name orders or visits, which do not come again."""
    column = comparison.columns[name]
    *earlier, now = found = [_counts(batch, name, column.kind) for batch in comparison.batches]
    if now is None or not any(each and len(each[0]) for each in earlier):
        return None
    values = aligned([each[0] if each else pd.Series([], dtype=float) for each in found])
    if np.count_nonzero(values.counts[-2:], axis=1).min() > _FEW_VALUES and not values.recurs:
        return None
    value_of, merged = pd.factorize(np.array([*map(_bare, values.names)], dtype=object))
    counts = np.array([np.bincount(value_of, rows, len(merged)) for rows in values.counts], float)
    measured = any(folded(name) == folded(other) for batch in comparison.batches for other in batch.measured)
    parts = np.array([each[1] if each else 1.0 for each in found])
    counted = Tally(name, column.kind, values.names, value_of, counts, parts, np.zeros(0, np.intp), measured)
    return replace(counted, codes=_codes(column, counted))


def with_merged_spellings(column: CodedColumn) -> CodedColumn:
    """A sampled column in which each label goes by its first spelling."""
    if column.kind != Scale.LABEL:
        return column
    first: dict[str, int] = {}
    codes = np.array([*(first.setdefault(_bare(value_name(x)), n) for n, x in enumerate(column.labels)), np.nan, -1])
    return replace(column, values=codes[np.nan_to_num(column.values, nan=-2).astype(int)])


def labels(values: Tally, max_loss: float) -> Kinds:
    return Kinds(
        kind="label",
        columns=(values.column,),
        counts=values.counts,
        parts=values.parts,
        limit=max(max_loss, NEARLY_ALL) if values.measured else max_loss,
        codes=values.codes,
        rule=values.rule,
        any_size=True,
    )


def pairs(tallies: Sequence[Tally], comparison: Comparison, max_loss: float) -> Iterator[Kinds]:
    by_name = {each.column: each for each in tallies if not each.measured}
    chosen = few_valued({name: each.counts.shape[1] for name, each in by_name.items()})
    for one, other in itertools.combinations(chosen, 2):
        yield _pair(by_name[one], by_name[other], comparison, max_loss)


def filled(name: str, comparison: Comparison, max_loss: float) -> Kinds:
    """The rows that have a value in a column."""
    has_value = ~np.isnan(comparison.columns[name].values)
    counts, parts = comparison.count(has_value), sampled_parts(comparison)
    for n, batch in enumerate(comparison.batches):
        if (nulls := named(batch.nulls, name)) is not None:
            counts[n], parts[n] = batch.rows_seen - nulls, 1
    return Kinds(
        kind="region",
        columns=(name,),
        counts=counts[:, None],
        parts=parts,
        limit=max_loss,
        codes=has_value - 1,
        rule=lambda _: Region(Not(IsNull(name))),
    )


def bins(name: str, values: Floats, comparison: Comparison) -> Kinds:
    """Equal parts of a number. They show how its rows come and go, and the search finds the limits of a loss."""
    earlier = values[~comparison.current & ~np.isnan(values)]
    limits = np.unique(np.quantile(earlier, np.arange(1, _BINS) / _BINS, method="lower")) if len(earlier) else earlier
    return Kinds(
        kind="region",
        columns=(name,),
        counts=by_batch(np.where(np.isnan(values), -1, np.searchsorted(limits, values)), len(limits) + 1, comparison),
        parts=sampled_parts(comparison),
        limit=NEARLY_ALL,
        codes=np.full(len(values), -1),
        rule=lambda _: None,
    )


def _pair(one: Tally, other: Tally, comparison: Comparison, max_loss: float) -> Kinds:
    width = other.counts.shape[1]
    kinds = one.counts.shape[1] * width
    codes = np.where((one.codes < 0) | (other.codes < 0), -1, one.codes * width + other.codes)
    counts, parts = by_batch(codes, kinds, comparison), sampled_parts(comparison)
    exact = [batch.pairs.get((one.column, other.column)) for batch in comparison.batches]
    if exact[-1] is not None:
        firsts, seconds = zip(*exact[-1].index, strict=True) if len(exact[-1]) else ((), ())
        first, second = one.positions(firsts), other.positions(seconds)
        cells = np.where((first < 0) | (second < 0), kinds, first * width + second)
        counts = np.array([np.bincount(cells, rows, kinds + 1)[:-1] for rows in exact])
        parts = np.ones(len(parts))

    def rule(cells: Codes) -> Region | None:
        sides = (
            (one.rule(np.array([n])), other.rule(cells[cells // width == n] % width)) for n in np.unique(cells // width)
        )
        both = [all_of(a.filter(), b.filter()) for a, b in sides if a and b]
        return Region(any_of(*both)) if both else None

    columns = (one.column, other.column)
    return Kinds(kind="region", columns=columns, counts=counts, parts=parts, limit=max_loss, codes=codes, rule=rule)


def _bare(name: str) -> str:
    if name.isascii() and name.isalnum():  # Most are, and there may be a million.
        return name.lower()
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def _counts(batch: Batch, name: str, scale: Scale) -> tuple[pd.Series, float] | None:
    """With the part of the batch that they cover. Past the limit of values, or in format 1, that is its sample."""
    if (exact := named(batch.counts, name)) is not None:
        return exact, 1.0
    column = named(batch.columns, name)
    if column is None or column.kind != scale or scale not in (Scale.LABEL, Scale.FLAG):
        return None
    codes, rows = np.unique(column.values[column.values >= 0].astype(int), return_counts=True)
    names = [value_name((column.labels or (0, 1))[code]) for code in codes]
    return pd.Series(rows, pd.Index(names, dtype=object)), max(batch.rows_kept, 1) / max(batch.rows_seen, 1)


def _codes(column: CodedColumn, values: Tally) -> Codes:
    if column.kind == Scale.OPAQUE:
        return np.full(len(column.values), -1)
    if column.kind == Scale.LABEL:
        codes, found = np.nan_to_num(column.values, nan=-1).astype(int), list(column.labels)
    else:
        codes, numbers = pd.factorize(column.values)
        found = [*numbers.tolist()]
    return np.append(values.positions([*map(value_name, found)]), -1)[codes]
