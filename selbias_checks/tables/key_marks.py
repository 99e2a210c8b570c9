"""Which back end runs an anti-join, and how two tables' keys are made comparable."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from selbias_checks.errors import InputError, SourceError
from selbias_checks.tables.base import Table
from selbias_checks.tables.frames.marks import FrameMarks, key_codes
from selbias_checks.tables.frames.table import FrameTable
from selbias_checks.tables.groups import EXACT_FLOATS
from selbias_checks.tables.marks import KeyPart, Marks
from selbias_checks.tables.types.columns import Storage, as_text

_HAS_ONE_SPELLING = (Storage.TEXT, Storage.CATEGORY, Storage.OBJECT, Storage.INTEGER, Storage.NULL)
"""A float or a date is written differently by each engine, so it is never matched with text."""

_HOLDS = {"number": "numbers", "boolean": "flags", "text": "text", "date": "dates"}


def mark(upstream: Table, table: Table, key: Mapping[str, str]) -> Marks:
    """The join runs where the upstream table lives. If that is a frame or files, the other's keys are brought there.

    `key` maps the table's names to the upstream table's.
    """
    upstream_key, table_key = zip(*(_matched(*names, upstream, table) for names in key.items()), strict=True)
    if isinstance(upstream, FrameTable):
        upstream = upstream.collected()
        return FrameMarks(upstream, *_alike(_fetched(upstream, upstream_key), _fetched(table, table_key)))
    from selbias_checks.tables.sql.marks import query_marks

    return query_marks(upstream, upstream_key, table, table_key, lambda: _fetched(table, table_key))


@contextmanager
def about(which: str) -> Iterator[None]:
    """Let an error say which of two tables it means."""
    try:
        yield
    except (InputError, SourceError) as error:
        message = str(error)
        named = message.replace("table", which, 1) if message.startswith("The table") else f"In the {which}: {message}"
        raise type(error)(named) from error.__cause__


def look_up(values: pa.Table, table: FrameTable) -> NDArray[np.float64] | None:
    """For each row, the last column of `values` at its key, which the others hold. None unless all are there."""
    keys = values.remove_column(values.num_columns - 1)
    with suppress(InputError):
        known = FrameTable(keys, labels=keys.column_names)
        known_key, table_key = zip(*(_matched(n, n, known, table) for n in keys.column_names), strict=True)
        _, places = key_codes(*_alike(_fetched(known, known_key), _fetched(table, table_key)))
        if (places < len(keys)).all():
            return np.asarray(values.columns[-1].to_numpy()[places])
    return None


def _matched(name: str, upstream_name: str, upstream: Table, table: Table) -> tuple[KeyPart, KeyPart]:
    """Text is matched as it is written, even if it reads as numbers. A whole number matches its digits."""
    with about("upstream table"):
        above = upstream.resolve(upstream_name)
    try:
        names = above, table.resolve(name)
    except InputError as error:
        raise InputError(f"{error} If its key has another name, map that to {above!r} in `key`.") from None
    types = upstream.types[names[0]], table.types[names[1]]
    kinds, storages = [column.kind for column in types], [column.storage for column in types]
    if "other" in kinds:
        raise InputError(f"The key {name!r} holds nested values or bytes, which cannot be matched. Use a plain column.")
    by_text = "text" in kinds or set(storages) == {Storage.TEXT}
    comparable = all(storage in _HAS_ONE_SPELLING for storage in storages) if by_text else kinds[0] == kinds[1]
    if not comparable and Storage.NULL not in storages:
        raise InputError(
            f"The key {name!r} holds {_HOLDS[kinds[0]]} upstream and {_HOLDS[kinds[1]]} in the table, so its values "
            "cannot match. Give it the same type in both."
        )
    by_text = by_text or not comparable
    return KeyPart(names[0], by_text), KeyPart(names[1], by_text)


def _fetched(table: Table, key: Sequence[KeyPart]) -> pa.Table:
    if not isinstance(table, FrameTable):
        from selbias_checks.tables.sql.marks import fetch_keys

        return fetch_keys(table, key)
    frame, columns = table.sample_rows([part.name for part in key], None, 0), {}
    for name, by_text in key:
        column: Any = None
        if by_text and table.types[name].storage is Storage.TEXT and table.kinds[name] != "text":
            with suppress(pa.ArrowException):  # Text beside numbers has no one type.
                column = table.arrow(name)
        if column is None:
            is_plain = not by_text or table.types[name].storage is Storage.INTEGER
            column = pa.array(frame[name] if is_plain else as_text(frame[name]), from_pandas=True)
        columns[name] = column.cast(pa.large_string()) if by_text else column
    return pa.table(columns)


def _alike(first: pa.Table, second: pa.Table) -> tuple[pa.Table, pa.Table]:
    """With the same type in both."""
    for n, (one, other) in enumerate(zip(first.columns, second.columns, strict=True)):
        if one.type == other.type:
            continue
        whole = pa.types.is_integer(one.type) and pa.types.is_integer(other.type)
        common = pa.float64() if not whole else pa.int64()
        if pa.types.is_temporal(one.type) or pa.types.is_temporal(other.type):
            common = pa.int64()
        if whole and pa.uint64() in (one.type, other.type):
            common = pa.large_string()
        try:
            first, second = (t.set_column(n, t.column_names[n], t.column(n).cast(common)) for t in (first, second))
        except pa.ArrowInvalid:
            raise InputError(
                f"The key {first.column_names[n]!r} holds floats in one table and whole numbers above "
                f"{EXACT_FLOATS:.0e} in the other. Floats have lost the last digits of those: keep it whole."
            ) from None
    return first, second
