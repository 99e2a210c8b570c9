"""A kind of row, as users meet it."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from selbias_checks.errors import InputError
from selbias_checks.regions.writing import write
from selbias_checks.tables import filters as f

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from selbias_checks.tables.base import Table


class Region:
    """A kind of row. As in SQL, a row is outside it where a compared value is null, also under `not`."""

    def __init__(self, where: f.Filter, written: f.Filter | None = None) -> None:
        """`written` is the same condition for people to read, with its times in another zone."""
        self._where, self._written = where, written or where

    def filter(self) -> f.Filter:
        """The rule as a tree, which every table back end counts."""
        return self._where

    def __str__(self) -> str:
        """The rule, which `parse_region` reads back."""
        return write(self._written)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self}>"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.filter() == other.filter()

    def __hash__(self) -> int:
        return hash(self.filter())

    @property
    def columns(self) -> tuple[str, ...]:
        return self.filter().columns

    def sql(self, dialect: str | None = None) -> str:
        """The rule as a SQL condition that holds for the rows that `contains` marks.

        Args:
            dialect: SQLAlchemy's name for the engine, such as "postgresql" or "mysql", or "spark". None gives
                standard SQL, which leaves time zones, collation and NaN to the engine, and takes a dotted name for a
                column's.

        >>> Region(f.OneOf("origin", ("JFK",))).sql("sqlite")
        "CAST(`origin` AS TEXT) COLLATE BINARY = 'JFK'"
        """
        from selbias_checks.tables.sql.conditions import written_condition

        where = self.filter()
        if dialect is None:
            where = f.rewritten(where, lambda leaf: _with_values(leaf, _flat, _flat))
        return written_condition(where, dialect)

    def contains(self, frame: Any) -> "NDArray[np.bool_]":
        """A mask of the rows of this kind.

        Args:
            frame: A table in memory. Its column names may differ from the rule's in letter case.
        """
        from selbias_checks.tables.frames.table import FrameTable

        table = FrameTable(frame)
        return table.mask(resolved(self.filter(), table))


def resolved(where: f.Filter, table: "Table") -> f.Filter:
    """A filter in the table's own spelling of its columns. A dotted name is a column's, if the table has such a one."""

    def any_kind(value: f.Value) -> f.Value:
        return _resolved_value(value, table)

    def number(value: f.Value) -> f.Value:
        found = any_kind(value)
        return table.resolve_number(found) if isinstance(found, str) else found

    return f.rewritten(where, lambda leaf: _with_values(leaf, any_kind, number))


def _with_values(node: Any, any_kind: Callable[[f.Value], f.Value], number: Callable[[f.Value], f.Value]) -> Any:
    match node:
        case f.Compare(quantity):
            return dataclasses.replace(node, quantity=_with_values(quantity, any_kind, number))
        case f.Sum(coefficients):
            merged: dict[f.Value, float] = {}
            for value, coefficient in zip(map(number, coefficients), coefficients.values(), strict=True):
                merged[value] = merged.get(value, 0.0) + coefficient
            return f.Sum(merged)
        case f.Quotient(numerator, denominator):
            return f.Quotient(number(numerator), number(denominator))
    return dataclasses.replace(node, column=any_kind(node.column))


def _flat(value: Any) -> Any:
    if isinstance(value, f.Count):
        return f.Count(_flat(value.text), value.unit)
    return value if isinstance(value, str) else value.dotted


def _resolved_value(value: Any, table: "Table") -> Any:
    from selbias_checks.tables.types.columns import Storage

    if isinstance(value, f.Count):
        return f.Count(_resolved_value(value.text, table), value.unit)
    if isinstance(value, str):
        return table.resolve(value)
    names, parts = {name.casefold() for name in table.kinds}, (value.column, *value.path)
    for length in range(len(parts), 0, -1):
        if (name := ".".join(parts[:length])).casefold() in names:
            column, path = table.resolve(name), parts[length:]
            if (
                path
                and table.kinds[column] not in ("text", "other")
                and table.types[column].storage is not Storage.NULL
            ):
                raise InputError(f"Column {column!r} is not nested, so it has no field {path[0]!r}.")
            return f.Field(column, path) if path else column
    return table.resolve(value.dotted)
