"""The stored baseline: samples and counts of earlier batches, or of the upstream table."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from selbias_checks import options as o
from selbias_checks import storage
from selbias_checks.errors import InputError
from selbias_checks.new_selection.baseline import file
from selbias_checks.new_selection.batch import (
    Batch,
    BatchColumns,
    by_roles,
    chosen_columns,
    folded,
    like_earlier,
    numbered,
    read_batches,
    sample_size,
)
from selbias_checks.new_selection.comparison import compare
from selbias_checks.new_selection.concealing import HASHED, concealed, without_one_offs
from selbias_checks.new_selection.options import MAX_BATCHES, BaselineOptions, names_or_none
from selbias_checks.new_selection.search.columns import Scale
from selbias_checks.new_selection.verdict import history_notes
from selbias_checks.tables.base import Table
from selbias_checks.tables.batches import Batching
from selbias_checks.tables.calendar import cut
from selbias_checks.tables.sources import as_table
from selbias_checks.tables.types.columns import ColumnType, Storage
from selbias_checks.tables.types.roles import Role

Source = tuple[Table, Batching | None, Sequence[str]]
"""A table, how it splits into batches, and their names."""


@dataclass(frozen=True, eq=False, repr=False)
class Baseline:
    """What a table is compared with. `learn_baseline` makes one, and it never changes.

    Attributes:
        batches: The counts and a sample of each earlier batch, oldest first.
        drift: False if the baseline is the very population that tables are drawn from.
        named: The `columns` that it was learned with, if any were named.
        exclude: The columns of which it holds nothing.
        seed: For the samples.
    """

    batches: tuple[Batch, ...]
    drift: bool
    named: tuple[str, ...] | None
    exclude: tuple[str, ...]
    seed: int

    def __repr__(self) -> str:
        source = f"{len(self.batches)} batch{'es' * (len(self.batches) > 1)}" if self.drift else "an upstream table"
        return f"<Baseline {self.digest[:12]}: {len(self.columns)} columns of {source}>"

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for batch in self.batches for name in batch.columns))

    @property
    def stored_labels(self) -> dict[str, int]:
        """For each column of labels or keys, how many of its values the file holds as they are."""
        values: dict[str, set[Any]] = {}
        for batch in self.batches:
            for name, column in batch.columns.items():
                is_code = name in batch.counts and name not in batch.measured and column.kind != Scale.FLAG
                found = batch.counts[name].index if is_code else column.labels
                values.setdefault(name, set()).update(x for x in map(str, found) if not x.startswith(HASHED))
        return {name: len(found) for name, found in values.items() if found}

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what the baseline cannot show."""
        newest = self.batches[-1]
        opaque = [n for n, c in newest.columns.items() if c.kind == Scale.OPAQUE and n not in self.stored_labels]
        notes = (
            [f"Only missing values are watched in {', '.join(opaque)}, which look like {Scale.OPAQUE}."]
            if opaque
            else []
        )
        return (*notes, *history_notes(len(self.batches) * self.drift))

    @functools.cached_property
    def digest(self) -> str:
        """The SHA-256 of the content, which saving and loading do not change."""
        return file.digest(self._settings(), self.batches)

    def add(self, batch: Any, *, keep: int | None = None, name: str | None = None) -> Self:
        """A new baseline that has taken in one more batch; this one, if it already holds those very rows.

        Args:
            batch: The newest table.
            keep: How many of the newest batches stay, at most 400. By default 28, or as many as there are.
            name: What reports call the batch. By default, the next number.
        """
        if not self.drift:
            raise InputError("This baseline is an upstream table, not a series of batches. Learn it again instead.")
        keep = _checked_keep(max(BaselineOptions.lookback, len(self.batches)) if keep is None else keep)
        last = self.batches[-1].name
        name = str(int(last) + 1 if last.isdecimal() else len(self.batches) + 1) if name is None else str(name)
        table = as_table(batch)
        if not set(map(folded, self.columns)) & set(map(folded, table.kinds)):
            raise InputError("The batch shares no column with the baseline.")
        (new,), types = self._read([(table, None, [name])], min(keep, len(self.batches) + 1))
        if any(_is_copy(earlier, new) for earlier in self.batches):
            return self
        return self._holding([*self.batches, new][-keep:], types)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file whole, or leave what was there.

        Args:
            path: Where to write: a path, or an fsspec URL. Any suffix will do; the manual uses `.selbias`.
        """
        storage.write_whole(path, self._packed())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open what `save` wrote. A missing, damaged or newer file is an error.

        Args:
            path: The file, or its fsspec URL.
        """
        return cls._unpacked(storage.read_bytes(path, file.MAX_BYTES), path)

    @classmethod
    def update(cls, path: str | os.PathLike[str], change: Callable[[Self], Self]) -> Self:
        """Load, change and save in one step, so that runs at the same time lose none of each other's batches.

        Args:
            path: The file, or its fsspec URL.
            change: Such as `lambda baseline: baseline.add(table)`. After a conflict on S3 it is called again.
        """
        written: list[Self] = []

        def changed(content: bytes) -> bytes:
            written.append(change(cls._unpacked(content, path)))
            return written[-1]._packed()

        storage.update(path, changed, file.MAX_BYTES)
        return written[-1]

    @classmethod
    def _unpacked(cls, content: bytes, path: str | os.PathLike[str]) -> Self:
        settings, batches = file.unpack(content, storage.shown(path))
        columns = None if settings["named"] is None else tuple(settings["named"])
        return cls(batches, settings["drift"], columns, tuple(settings["exclude"]), settings["seed"])

    def _packed(self) -> bytes:
        return file.pack(self._settings(), self.batches)

    def _settings(self) -> dict[str, Any]:
        return {"drift": self.drift, "named": self.named, "exclude": self.exclude, "seed": self.seed}

    def _read(self, sources: Sequence[Source], count: int) -> tuple[list[Batch], dict[str, ColumnType]]:
        """The sources' batches, for a baseline of `count`, and each column's type by its folded name."""
        chosen = [chosen_columns(table, self.named, self.exclude) for table, _, _ in sources]
        # A column has one role in all batches: the one that it has in the newest that holds any value.
        types: dict[str, ColumnType] = {}
        for (table, _, _), columns in zip(sources[::-1], chosen[::-1], strict=True):
            for name in columns:
                if folded(name) not in types or types[folded(name)].storage == Storage.NULL:
                    types[folded(name)] = table.types[name]
        size, batches = sample_size(max(map(len, chosen)), count), []
        for (table, batching, names), columns in zip(sources, chosen, strict=True):
            reading = self._reading(table, {name: types[folded(name)] for name in columns})
            found = read_batches(table, batching, names, reading, [size] * len(names), self.seed)
            if batching is None and not found[0].rows_seen:
                raise InputError(f"Batch {names[0]} has no rows, so nothing can be learned from it.")
            batches += [batch for batch in found if batch.rows_seen]
        return batches, types

    def _reading(self, table: Table, types: dict[str, ColumnType]) -> BatchColumns:
        """By the columns' roles, and what the earlier batches show or count stays so."""
        own, earlier = by_roles(types), like_earlier(table, list(types), self.batches)
        nested = {name for name in types if table.kinds[name] == "other"}
        # An identifier that the user names is watched.
        opaque = nested | (set() if self.named else set(own.opaque) & set(earlier.opaque))
        counted = [name for name in types if name in {*own.counted, *earlier.counted} and name not in nested]
        texts = [name for name, column in types.items() if column.role == Role.TEXT and not self.drift]
        return BatchColumns(own.columns, counted, opaque, {*own.measured, *earlier.measured}, texts)

    def _holding(self, batches: Sequence[Batch], types: dict[str, ColumnType], stored: bool = True) -> Self:
        keys = {name for name, column in types.items() if column.role in (Role.KEY, Role.IDENTIFIER)}
        batches = without_one_offs(batches, () if self.named else numbered(types))
        size = sample_size(max(len(batch.columns) for batch in batches), len(batches))
        return replace(
            self, batches=concealed([batch.thinned(size) for batch in batches], keys, not self.drift, stored)
        )


def learn_baseline(
    batches: Any,
    columns: Sequence[str] | None = None,
    *,
    batch_by: str | None = None,
    every: str | None = None,
    timezone: str | None = None,
    stored_timezone: str | None = None,
    keep: int = BaselineOptions.lookback,
    exclude: Sequence[str] = (),
    drift: bool = True,
    seed: int = 0,
    names: Sequence[str] | None = None,
) -> Baseline:
    """Learn what kinds of row a table should hold, for `detect_new_selection_bias`.

    Args:
        batches: A list of tables, oldest first, or one table.
        columns: The columns to watch. By default, all of them, up to 500.
        batch_by: A column that splits one table into batches.
        every: "hour", "day", "week" or "month", if that column is a time. Without it, each value is a batch.
        timezone: Where a day begins, for times with a zone.
        stored_timezone: The zone of times that are stored without one, such as "UTC".
        keep: How many of the newest batches are used, at most 400.
        exclude: Columns to leave out. Nothing of them is stored.
        drift: False if `batches` is one table, the very population that later tables are drawn from.
        seed: Seed for the samples.
        names: What reports call each table of the list. By default they are numbered.

    Returns:
        The baseline, which `save` writes to a file and `add` rolls on.

    >>> import pandas as pd
    >>> orders = pd.DataFrame({"week": [1, 1, 2, 2], "amount": [20, 35, 18, 50]})
    >>> [batch.name for batch in learn_baseline(orders, batch_by="week").batches]
    ['1', '2']
    """
    if not isinstance(drift, bool | np.bool_):
        raise InputError(f"drift must be True or False; got {drift!r}.")
    try:
        wanted, excluded = o.optional(o.column_names)(columns), names_or_none(exclude)
    except o.Expected as allowed:
        raise InputError(f"columns and exclude must each be {allowed}.") from None
    options, keep = (
        BaselineOptions(batch_by=batch_by, every=every, timezone=timezone, stored_timezone=stored_timezone, seed=seed),
        _checked_keep(keep),
    )
    tables = [as_table(table) for table in (batches if isinstance(batches, list | tuple | Iterator) else [batches])]
    if not tables:
        raise InputError("batches is empty. Give at least one table.")
    if not drift and (len(tables) > 1 or batch_by is not None):
        raise InputError("With `drift=False` the baseline is one upstream table, not several batches.")
    known = {folded(name) for table in tables for name in table.kinds}
    for name in excluded:
        if folded(name) not in known:
            tables[-1].resolve(name)
    sources = _listed(tables, names)[-keep:] if batch_by is None else _split(tables, options, keep)
    empty = Baseline((), bool(drift), wanted, excluded, options.seed)
    return empty._holding(*empty._read(sources, sum(len(names) for _, _, names in sources)))


def sample_upstream(table: Table, exclude: Sequence[str], seed: int) -> Baseline:
    """An upstream table as a baseline that is used at once, and never saved."""
    empty = Baseline((), False, None, tuple(exclude), seed)
    return empty._holding(*empty._read(_listed([table], None), 1), stored=False)


def _checked_keep(keep: Any) -> int:
    try:
        return int(o.whole_number(1, MAX_BATCHES)(keep))
    except o.Expected as allowed:
        raise InputError(f"keep must be {allowed}; got {keep!r}.") from None


def _listed(tables: list[Table], names: Sequence[str] | None) -> list[Source]:
    if names is not None and len(names) != len(tables):
        raise InputError(f"There are {len(tables)} tables and {len(names)} names.")
    return [(table, None, [str(n + 1 if names is None else names[n])]) for n, table in enumerate(tables)]


def _split(tables: list[Table], options: BaselineOptions, keep: int) -> list[Source]:
    if len(tables) > 1:
        raise InputError("`batch_by` splits one table. Of several tables, each is a batch already.")
    batches = cut(
        tables[0], str(options.batch_by), keep, options.every, options.timezone, stored_timezone=options.stored_timezone
    )
    if batches.unplaced:
        raise InputError(f"{batches.notes[0]} Fill or drop them.")
    return [(batches.table, batches.batching, batches.names)]


def _is_copy(stored: Batch, new: Batch) -> bool:
    """By all that concealing leaves as it was: the size, the counts of frequent values, and the sample."""
    if stored.rows_seen != new.rows_seen:
        return False
    both = compare([stored, new], ())
    return not both.changed_counts(0, 1, both.columns)[0] and both.same_samples(0, 1, both.columns)
