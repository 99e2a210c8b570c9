"""Keeping personal values out of a stored baseline.

Only a frequent value is stored as it is. A rare one is counted under a hash that is too short to tell which value it
was, and in the sample it is lumped with the other rare ones or, if it is a number or a date, rounded.
"""

import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.new_selection.batch import Batch, folded, named, value_name
from selbias_checks.new_selection.search.columns import RARE, CodedColumn, Floats, Label, Scale
from selbias_checks.new_selection.search.features import Mask
from selbias_checks.tables.types.time_units import DAY, WEEK

HASHED = "\1"
"""Begins a hash, as it does no label. pandas 2 takes all text that begins with a null character for the same."""

_HASHES = 2**16
"""Few values of a counted column share one, and each stands for 15,000 numbers of nine digits."""

_MIN_ROWS, _MIN_ROWS_A_BATCH = 20, 5
"""A value on fewer rows may be one person's, and the loss of it alone could not be told from chance."""

_LARGE_SHARE, _LARGE_SHARE_ROWS = 0.02, 3
"""In a small table, a value with this share is stored although it has only a few rows."""

MIN_SHARE = 0.002
"""A sample holds too few rows of a rarer label to search for it."""

MAX_LABELS = 250
"""Labels of a column that the search takes one by one."""

_VALUES_A_CELL, _MAX_CELLS = 10, 3000
"""A rounded number stands for several, and the middle half of a column has at most so many cells."""

_MOSTLY_DISTINCT = 0.2
"""A column's values may each be one person's if they have under five sampled rows on average, heaps aside."""

_RECURRING = 0.3
"""Of the rows, in values that came in two batches. Chance alone gives hashes up to half as much."""


@dataclass(frozen=True, eq=False)
class Aligned:
    names: NDArray[np.object_]
    counts: Floats
    """Batches by values."""
    inherited: Mask
    """Values whose earlier counts were stored under their hash."""

    @property
    def recurs(self) -> bool:
        """Whether the values name sources, which come again, and not batches or orders."""
        rows = self.counts.sum(axis=0)
        return bool(rows[(self.counts > 0).sum(axis=0) > 1].sum() >= _RECURRING * rows.sum())


def aligned(tallies: Sequence[pd.Series]) -> Aligned:
    """One column's counts in several batches, side by side. The last batch's values take over their hashes."""
    codes, names = pd.factorize(np.concatenate([tally.index.to_numpy(object) for tally in tallies]))
    batch = np.repeat(np.arange(len(tallies)), [len(tally) for tally in tallies])
    rows = np.concatenate([tally.to_numpy(float) for tally in tallies])
    counts = np.bincount(batch * len(names) + codes, rows, len(tallies) * len(names)).reshape(len(tallies), -1)
    hashes = {name: n for n, name in enumerate(names) if name.startswith(HASHED)}
    kept, inherited = np.ones(len(names), bool), np.zeros(len(names), bool)
    fresh = np.flatnonzero(~counts[:-1].any(axis=0)) if hashes else np.zeros(0, int)
    for n in fresh[np.argsort(-counts[-1, fresh], kind="stable")]:
        if (earlier := hashes.pop(_hashed(names[n]), None)) is not None:
            counts[:, n] += counts[:, earlier]
            kept[earlier], inherited[n] = False, True
    return Aligned(names[kept], counts[:, kept].astype(float, copy=False), inherited[kept])


def without_one_offs(batches: Sequence[Batch], identifiers: Collection[str]) -> list[Batch]:
    """Of each of these columns whose values do not recur, the samples keep only whether a row has one."""
    one_offs = set()
    for name in identifiers:
        tallies = [tally for batch in batches if (tally := named(batch.counts, name)) is not None]
        if not tallies or not aligned(tallies).recurs:
            one_offs.add(folded(name))
    return [
        replace(
            batch, columns={name: c.opaque() if folded(name) in one_offs else c for name, c in batch.columns.items()}
        )
        for batch in batches
    ]


def concealed(batches: Sequence[Batch], keys: Collection[str], upstream: bool, stored: bool) -> tuple[Batch, ...]:
    """The batches as they may be stored.

    Args:
        keys: Folded names of the columns whose numbers name something.
        upstream: Whether this is one upstream table. Its rare values need no counts.
        stored: False if only rules will ever be made of them. Measurements and dates then stay exact.
    """
    parts = [replace(b, columns=dict(b.columns), counts=dict(b.counts), grids=dict(b.grids)) for b in batches]
    spellings: dict[str, list[tuple[Batch, str]]] = {}
    for batch in parts:
        for name in batch.columns:
            spellings.setdefault(folded(name), []).append((batch, name))
    for column, having in spellings.items():
        frequent = _conceal_counts([(batch, name) for batch, name in having if name in batch.counts], upstream)
        _conceal_labels([(b, name) for b, name in having if b.columns[name].kind == Scale.LABEL], frequent)
        ordered = [(batch, name) for batch, name in having if batch.columns[name].kind in (Scale.NUMBER, Scale.DATE)]
        if stored or column in keys:
            _conceal_ordered(ordered, frequent, column in keys)
    return tuple(parts)


def rounded(values: Floats, grid: float, kept: Floats) -> Floats:
    """Each value but those `kept` as the middle of its cell. Where cells are whole, that is no whole number."""
    with np.errstate(over="ignore"):
        middles = np.floor(values / grid) * grid + (grid - (grid > 1)) / 2
    return np.where(np.isin(values, kept) | ~np.isfinite(middles), values, middles)


def common_labels(parts: Iterable[CodedColumn]) -> list[Label]:
    """The labels that a sample can show to be missing, commonest first.

    In a column of mostly rare labels, only those with a large share. The rest are stock phrases, which come and go.
    """
    counts: Counter[Label] = Counter()
    rows = filled = 0
    for part in parts:
        found = np.bincount(part.values[part.values >= 0].astype(int), minlength=len(part.labels))
        counts.update({part.labels[n]: int(found[n]) for n in np.flatnonzero(found)})
        rows, filled = rows + len(part.values), filled + int((~np.isnan(part.values)).sum())
    fewest = max(min(_MIN_ROWS, _LARGE_SHARE * rows), _LARGE_SHARE_ROWS, MIN_SHARE * rows)
    common = sorted((label for label in counts if counts[label] >= fewest), key=lambda x: (-counts[x], repr(x)))
    if 2 * sum(counts[label] for label in common) < filled:
        common = [label for label in common if counts[label] >= _LARGE_SHARE * rows]
    return common[:MAX_LABELS]


def _hashed(name: str) -> str:
    if name.startswith(HASHED):
        return name
    return f"{HASHED}{zlib.crc32(name.encode(errors='replace')) % _HASHES:x}"


def _conceal_counts(having: Sequence[tuple[Batch, str]], upstream: bool) -> set[str] | None:
    """Returns the frequent values; None if the column is not counted."""
    if not having:
        return None
    tally = aligned([batch.counts[name] for batch, name in having])
    rows, total = tally.counts.sum(axis=0), sum(batch.rows_seen for batch, _ in having)
    if len(having) > 2 and not tally.recurs:
        for batch, name in having:
            del batch.counts[name]
        return None
    frequent = rows >= max(_MIN_ROWS, _MIN_ROWS_A_BATCH * len(having), MIN_SHARE * total * upstream)
    frequent |= rows >= max(_LARGE_SHARE * total, _LARGE_SHARE_ROWS)
    # Several rare values under one hash do not make one of them frequent.
    frequent &= ~tally.inherited | (tally.counts[-1] >= _MIN_ROWS_A_BATCH)
    stored = [name if keep else _hashed(name) for name, keep in zip(tally.names, frequent, strict=True)]
    codes, names = pd.factorize(np.array(stored, dtype=object), sort=True)
    clear = np.array([not name.startswith(HASHED) for name in names], bool)
    for (batch, name), counts in zip(having, tally.counts, strict=True):
        merged = np.bincount(codes, counts, len(names)).astype(np.int64)
        kept = (merged > 0) & (clear | (not upstream))
        batch.counts[name] = pd.Series(merged[kept], pd.Index(names[kept], dtype=object))
    return set(names[clear])


def _conceal_labels(having: Sequence[tuple[Batch, str]], frequent: set[str] | None) -> None:
    """Every batch gets the same labels."""
    parts = [batch.columns[name] for batch, name in having]
    if frequent is None:
        frequent = set(map(value_name, common_labels(parts)))
    sampled = {part.labels[int(code)] for part in parts for code in np.unique(part.values[part.values >= 0])}
    labels = tuple(sorted((label for label in sampled if value_name(label) in frequent), key=repr))
    for (batch, name), part in zip(having, recoded(parts, labels), strict=True):
        batch.columns[name] = part if labels else part.opaque()


def recoded(parts: Sequence[CodedColumn], labels: tuple[Label, ...]) -> list[CodedColumn]:
    """Each part coded by `labels`, which match whatever their type. Any other label becomes `RARE`."""
    position = {value_name(label): float(n) for n, label in enumerate(labels)}
    tables: dict[int, Floats] = {}
    for part in parts:
        if id(part.labels) not in tables:  # Stored batches share one tuple, which may be long.
            codes = (position.get(value_name(label), RARE) for label in part.labels)
            tables[id(part.labels)] = np.array([*codes, np.nan, RARE])
    return [
        CodedColumn(Scale.LABEL, tables[id(part.labels)][np.nan_to_num(part.values, nan=-2).astype(int)], labels)
        for part in parts
    ]


def _conceal_ordered(having: Sequence[tuple[Batch, str]], frequent: set[str] | None, is_key: bool) -> None:
    """Round the rare values of a key, and of any other column of numbers or dates whose values are mostly rare."""
    values = np.concatenate([[], *(batch.columns[name].values for batch, name in having)])
    distinct, rows = np.unique(values[~np.isnan(values)], return_counts=True)
    is_frequent = rows >= max(_MIN_ROWS, MIN_SHARE * len(values))
    if frequent is not None or is_key:
        is_frequent = np.isin(distinct, pd.to_numeric(pd.Series([*(frequent or ())], dtype=object), errors="coerce"))
    grid = max((batch.grids.get(name, 0.0) for batch, name in having), default=0.0)
    if not grid and not is_frequent.all() and (is_key or _is_mostly_distinct(rows[~is_frequent], len(distinct))):
        grid = _grid(distinct, having[0][0].columns[having[0][1]].kind)
    for batch, name in having if grid else ():
        column = batch.columns[name]
        batch.columns[name] = replace(column, values=rounded(column.values, grid, distinct[is_frequent]))
        batch.grids[name] = grid


def _grid(distinct: Floats, scale: Scale) -> float:
    """The width of a cell: a minute for times, a week for dates, and for numbers a power of ten."""
    if scale == Scale.DATE:
        return 60.0 if (distinct % DAY).any() else WEEK
    tenths = distinct / 10  # Differences of the largest floats would overflow.
    spacing = np.quantile(np.diff(tenths), 0.25) if len(tenths) > 1 else 0.1
    width = max(_VALUES_A_CELL * spacing, np.ptp(np.quantile(tenths, [0.25, 0.75])) / _MAX_CELLS)
    return float(10.0 ** np.clip(np.ceil(np.log10(width) - 1e-6) + 1, -307, 308))


def _is_mostly_distinct(rare_rows: NDArray[np.intp], values: int) -> bool:
    return bool(2 * len(rare_rows) > values and len(rare_rows) > _MOSTLY_DISTINCT * rare_rows.sum())
