"""Telling the user how a file's text was typed, with the row and the options that only a file has."""

import unicodedata
from collections import Counter
from dataclasses import replace

from selbias_checks.errors import InputError
from selbias_checks.tables.base import Table
from selbias_checks.tables.files.scratch import Reading, Rows, literal
from selbias_checks.tables.types.columns import ColumnType, Storage
from selbias_checks.tables.types.roles import MAX_LABELS, Role

_TOP_ROWS = 10
"""A stray value among so many rows may belong to the header."""


def remark_on_types(table: Table, rows: Rows, reading: Reading) -> None:
    """Decide the type of every column. A table that repeats its header among its numbers is refused."""
    uses = Counter(name.strip() for name in rows.names)
    places = {name.strip(): i for i, name in enumerate(rows.names) if uses[name.strip()] == 1}
    names = [name for name in table.types.names if name in places and name not in table.types.hints.labels]
    table.types.settle(names)
    for name in names:
        column = table.types[name]
        if column.stray:
            row = _row_of(column.stray, f"c{places[name]}", rows, reading)
            refusal = _refusal(name, column, row, reading.options.decimal)
            table.types.known[name] = replace(column, refusal=f"{table.source}: {refusal}")
            doubt = "an unclear decimal mark" if column.rivals else "a value that does not fit them"
            reading.tell(f"Read {name!r} as text though it is mostly numbers, since data row {row:,} has {doubt}.")
        elif column.rivals:
            first, second, *_ = (f"`date_format={rival.date_formats[0]!r}`" for rival in column.rivals)
            reading.tell(
                f"Read {name!r} as text, since its dates could start with the day or with the month. To have them "
                f"examined, pass {first} or {second}."
            )
        elif column.notation and (unit := column.notation.number.unit):
            reading.tell(f"Read {name!r} as numbers, without its unit {unit!r}.")
    labels = [name for name in names if (table.types[name].storage, table.roles[name]) == (Storage.TEXT, Role.LABEL)]
    for name, (values, _) in table.count_by_batch(None, labels, 2 * MAX_LABELS).values.items() if labels else ():
        if len(set(map(str.lower, values))) < len(values):
            reading.tell(f"Some labels in {name!r} differ only in letter case. They are kept apart.")
        if not all(unicodedata.is_normalized("NFC", value) for value in values):
            reading.tell(
                f"Some labels in {name!r} have accents stored apart from their letters (NFD), and so differ from the "
                "usual spelling."
            )


def _row_of(value: str, column: str, rows: Rows, reading: Reading) -> int:
    """The first row in which a column has this value, or failing that, a longer one that holds it."""
    numbered = f"SELECT row_number() OVER () AS row, trim({column}::VARCHAR) AS cell FROM ({rows.query})"
    first = f"coalesce(min(row) FILTER (cell = {literal(value)}), min(row))"
    with reading.work.in_order():
        return int(reading.work.fetch(f"SELECT {first} FROM ({numbered}) WHERE contains(cell, {literal(value)})")[0][0])


def _refusal(name: str, column: ColumnType, row: int, decimal: str | None) -> str:
    stray = str(column.stray)
    if column.rivals:
        return (
            f"In column {name!r}, the mark in {stray!r} could separate decimals or thousands. "
            "Name the decimal mark: `decimal='.'` or `decimal=','`."
        )
    fault = f"Column {name!r} is mostly numbers, but data row {row:,} holds {stray!r}"
    if stray.casefold() == name.casefold():
        raise InputError(
            f"{fault}. That row repeats the header: give each table a file of its own, and read them by a pattern."
        )
    mark = f" with `decimal={decimal!r}`" if decimal else ""
    near_top = " If that row is the header, pass `skip_rows`; if it gives units, delete it." if row <= _TOP_ROWS else ""
    return (
        f"{fault}, which cannot be read like the others{mark}.{near_top} Correct it, pass `null_values={stray!r}` if "
        f"it means missing, or pass `text_columns={name!r}` if the column holds labels."
    )
