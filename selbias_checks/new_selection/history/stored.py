"""The baseline: samples of earlier batches, or of the upstream table."""

import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from selbias_checks import options as o
from selbias_checks.atomic import write_atomically
from selbias_checks.errors import InputError
from selbias_checks.new_selection.batch import (
    Batch,
    Kind,
    for_storing,
    measurements_in_text,
    sample_batch,
    text_for_numbers,
    with_numbers,
)
from selbias_checks.new_selection.history import file
from selbias_checks.new_selection.options import BaselineOptions, names_or_none
from selbias_checks.regions.tokens import literal
from selbias_checks.tables.base import Table
from selbias_checks.tables.filters import Filter, OneOf
from selbias_checks.tables.sources import as_table

MAX_COLUMNS = 500
MAX_BATCHES = 24
"""The batches share the stored rows. With more, each would be too small to show a kind that has 2% of the rows."""

_CELLS = 580_000
"""Values in all. At eight bytes each, 50 columns stay under 5 MB even if nothing compresses."""

_ROWS = (_CELLS // 50, 24_000)
"""The fewest and most stored rows. More would slow every check, and hardly sharpen one."""


@dataclass(frozen=True, eq=False, repr=False)
class Baseline:
    """What a table is compared with. `learn_baseline` makes one, and it never changes."""

    batches: tuple[Batch, ...]
    """Oldest first."""
    drift: bool
    """False if the baseline is the very population that tables are drawn from."""
    named: tuple[str, ...] | None
    """The `columns` that it was learned with."""
    exclude: tuple[str, ...]
    seed: int

    def __repr__(self) -> str:
        source = f"{len(self.batches)} batch{'es' * (len(self.batches) > 1)}" if self.drift else "an upstream table"
        return f"<Baseline {self.digest[:12]}: {len(self.columns)} columns of {source}>"

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for batch in self.batches for name in batch.columns))

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what the baseline cannot show."""
        opaque = dict.fromkeys(n for b in self.batches for n, c in b.columns.items() if c.kind == Kind.OPAQUE)
        notes = [f"Set aside as {Kind.OPAQUE}, but for their nulls: {', '.join(opaque)}."] if opaque else []
        if self.drift and len(self.batches) == 1:
            notes.append("With one earlier batch, drift could not be learned. Three or more give fewer false alarms.")
        return tuple(notes)

    @functools.cached_property
    def digest(self) -> str:
        """The SHA-256 of the content, which saving and loading do not change."""
        return file.digest(self._settings(), self.batches)

    def add(self, batch: Any, *, keep: int | None = None, name: str | None = None) -> Self:
        """A new baseline that has taken in one more batch.

        Args:
            batch: The newest table.
            keep: How many of the newest batches stay, at most 24, which is the default.
            name: What reports call the batch. By default, the next number.
        """
        if not self.drift:
            raise InputError("This baseline is an upstream table, not a series of batches. Learn it again instead.")
        try:
            keep = MAX_BATCHES if keep is None else o.whole_number(1, MAX_BATCHES)(keep)
        except o.Expected as allowed:
            raise InputError(f"keep must be {allowed}; got {keep!r}.") from None
        last = self.batches[-1].name
        name = str(int(last) + 1 if last.isdecimal() else len(self.batches) + 1) if name is None else str(name)
        table = as_table(batch)
        if not {column.casefold() for column in self.columns} & {column.casefold() for column in table.kinds}:
            raise InputError("The batch shares no column with the baseline.")
        return self._taking([(name, table, None)], keep)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file whole, or leave what was there.

        Args:
            path: Where to write. Any suffix will do; the manual uses `.selbias`.
        """
        write_atomically(path, file.pack(self._settings(), self.batches))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open what `save` wrote. A missing, damaged or newer file is an error.

        Args:
            path: The file.
        """
        settings, batches = file.read(path)
        named = None if settings["named"] is None else tuple(settings["named"])
        return cls(batches, settings["drift"], named, tuple(settings["exclude"]), settings["seed"])

    def _settings(self) -> dict[str, Any]:
        return {"drift": self.drift, "named": self.named, "exclude": self.exclude, "seed": self.seed}

    def _taking(self, sources: Sequence[tuple[str, Table, Filter | None]], keep: int) -> Self:
        count = min(keep, len(self.batches) + len(sources))
        sources = sources[-count:]
        chosen = [self._columns_of(table) for _, table, _ in sources]
        size = int(np.clip(_CELLS // max(map(len, chosen)), *_ROWS)) // count
        batches = list(self.batches)
        for (name, table, where), columns in zip(sources, chosen, strict=True):
            batch = sample_batch(table, name, columns, size, self.seed, where)
            if not batch.rows_seen:
                raise InputError(f"Batch {name} has no rows, so nothing can be learned from it.")
            if numbers := {*measurements_in_text(batch), *text_for_numbers(table, batches)} & set(columns):
                batch = sample_batch(with_numbers(table, numbers), name, columns, size, self.seed, where)
            batches.append(batch)
        rng = np.random.default_rng(self.seed)
        thinned = [batch.thinned(size, rng) for batch in batches[-count:]]
        return replace(self, batches=for_storing(thinned, self.named or ()))

    def _columns_of(self, table: Table) -> list[str]:
        excluded = {name.casefold() for name in self.exclude}
        given = table.kinds if self.named is None else map(table.resolve, self.named)
        names = [name for name in given if name.casefold() not in excluded]
        if len(names) > MAX_COLUMNS:
            raise InputError(
                f"The table has {len(names):,} columns and the limit is {MAX_COLUMNS}. Choose some with `columns` "
                "or `exclude`."
            )
        nested = [name for name in names if table.kinds[name] == "other"]
        if nested and self.named:
            raise InputError(f"Column {nested[0]!r} holds neither numbers, labels, flags nor dates. Leave it out.")
        if len(nested) == len(names):
            raise InputError("The table has no column of numbers, labels, flags or dates to learn from.")
        return [name for name in names if name not in nested]


def learn_baseline(
    batches: Any,
    columns: Sequence[str] | None = None,
    *,
    batch_by: str | None = None,
    exclude: Sequence[str] = (),
    drift: bool = True,
    seed: int = 0,
    names: Sequence[str] | None = None,
) -> Baseline:
    """Learn what kinds of row a table should hold, for `detect_new_selection_bias`.

    Args:
        batches: A list of tables, oldest first, or one table. Of more than 24 batches, the newest 24 are used.
        columns: The columns to watch. By default, all of them, up to 500.
        batch_by: A column whose values split one table into batches, in sorted order.
        exclude: Columns to leave out. Nothing of them is stored.
        drift: False if `batches` is one table, the very population that later tables are drawn from.
        seed: Seed for the samples.
        names: What reports call each table of the list. By default they are numbered.

    >>> import pandas as pd
    >>> orders = pd.DataFrame({"week": [1, 1, 2, 2], "amount": [20, 35, 18, 50]})
    >>> [batch.name for batch in learn_baseline(orders, batch_by="week").batches]
    ['1', '2']
    """
    if not isinstance(drift, bool | np.bool_):
        raise InputError(f"drift must be True or False; got {drift!r}.")
    try:
        named, excluded = o.optional(o.column_names)(columns), names_or_none(exclude)
    except o.Expected as allowed:
        raise InputError(f"columns and exclude must each be {allowed}.") from None
    tables = [as_table(table) for table in (batches if isinstance(batches, list | tuple | Iterator) else [batches])]
    if not tables:
        raise InputError("batches is empty. Give at least one table.")
    if not drift and (len(tables) > 1 or batch_by is not None):
        raise InputError("With `drift=False` the baseline is one upstream table, not several batches.")
    known = {name.casefold() for table in tables for name in table.kinds}
    for name in excluded:
        if name.casefold() not in known:
            tables[-1].resolve(name)
    sources = _listed(tables, names) if batch_by is None else _split(tables, str(batch_by))
    empty = Baseline((), bool(drift), named, excluded, BaselineOptions.parse_one("seed", seed))
    return empty._taking(sources, MAX_BATCHES)


def _listed(tables: list[Table], names: Sequence[str] | None) -> list[tuple[str, Table, Filter | None]]:
    if names is not None and len(names) != len(tables):
        raise InputError(f"There are {len(tables)} tables and {len(names)} names.")
    return [(str(n + 1 if names is None else names[n]), table, None) for n, table in enumerate(tables)]


def _split(tables: list[Table], batch_by: str) -> list[tuple[str, Table, Filter | None]]:
    if len(tables) > 1:
        raise InputError("`batch_by` splits one table. Of several tables, each is a batch already.")
    column = tables[0].resolve(batch_by)
    counts = {value: rows for (value,), rows in tables[0].tally([column]).items()}
    if None in counts:
        raise InputError(f"{counts[None]:,} rows have no {column!r}, so they belong to no batch. Fill or drop them.")
    if not counts:
        raise InputError("The table has no rows, so nothing can be learned from it.")
    values = sorted(counts, key=lambda value: (isinstance(value, str), value))
    return [(v if isinstance(v, str) else literal(v).strip("'"), tables[0], OneOf(column, (v,))) for v in values]
