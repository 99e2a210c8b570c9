"""Which columns to examine when the caller names none."""

import re

import numpy as np

from selbias_checks.selection.options import SelectionOptions, check_column_count
from selbias_checks.selection.sample import Floats
from selbias_checks.tables.base import RowFilter, Table

_GLANCE_ROWS = 2000
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_IDENTIFIER_ENDINGS = {
    "id",
    "key",
    "pk",
    "fk",
    "uuid",
    "zip",
    "zipcode",
    "postcode",
    "code",
    "rownames",
    "rowid",
    "unnamed",
}
_NOT_NUMBERS = {"boolean": "flag", "text": "text", "date": "not numeric", "other": "not numeric"}


def choose_columns(
    table: Table, options: SelectionOptions, group_by: tuple[str, ...]
) -> tuple[list[str], dict[str, str]]:
    """The columns to examine, and the reason for each that was passed over."""
    if options.columns is not None:
        return list(dict.fromkeys(map(table.resolve_number, options.columns))), {}
    kinds = {name: kind for name, kind in table.kinds.items() if name not in group_by}
    skipped = {name: _NOT_NUMBERS[kind] for name, kind in kinds.items() if kind != "number"}
    numeric = [name for name in kinds if name not in skipped]
    if not numeric:
        return [], skipped
    glance = table.sample_rows(numeric, _GLANCE_ROWS, options.seed)
    (rows,) = table.count([RowFilter()])
    for name in numeric:
        if rows and (reason := _unsuitable(name, glance[name].to_numpy(dtype=float), rows)):
            skipped[name] = reason
    chosen = [name for name in numeric if name not in skipped]
    check_column_count(len(chosen))
    return chosen, skipped


def _unsuitable(name: str, values: Floats, table_rows: int) -> str | None:
    present = values[np.isfinite(values)]
    if len(present) < len(values) / 2:
        return "mostly empty"
    levels = np.unique(present)
    if len(levels) <= 2:
        return "flag" if len(levels) == 2 else "constant"
    if (levels != np.round(levels)).any():
        return None
    words = _WORD.findall(name)
    named = bool(words) and words[-1].lower() in _IDENTIFIER_ENDINGS
    # Unique whole numbers that fill much of their range are a counter: a measurement that dense would repeat.
    counter = len(levels) == len(present) >= 30 and levels[-1] / 2 - levels[0] / 2 <= 2 * table_rows
    return "identifier" if named or (counter and _evenly_spread(levels)) else None


def _evenly_spread(levels: Floats) -> bool:
    position = (levels - levels[0]) / (levels[-1] - levels[0])
    return bool(np.abs(position - np.linspace(0, 1, len(levels))).max() < 0.15)
