"""Whether a key can be trusted. A key that fails to match would turn into a rule about rows that were never lost."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from selbias_checks.errors import InputError
from selbias_checks.new_selection.result import Change
from selbias_checks.tables.marks import Keys, Marks, Matches
from selbias_checks.tables.types.dates import read_dates
from selbias_checks.wording import counted

_KEYS_COMPARED = 5000
"""Of each side's unmatched keys. If a tenth of a million are respelled, 250 of these still meet by chance."""

_RESPELLED = 0.01
"""The share of the compared keys that must meet. Short codes that differ in case alone meet now and then by chance."""

_MOST_REPEATED = 0.05
"""Of the upstream rows. Such a row counts as kept if its twin is, so a filter that took it would seem to leak."""

_TIME_UNITS = ("D", "h", "m", "s", "ms")


def checked_matches(marks: Marks, key: Mapping[str, str]) -> Matches:
    """`key` has the kind of each of its columns upstream."""
    matches, name = marks.matches(), ", ".join(map(repr, key))
    if matches.null_upstream:
        raise InputError(
            f"The key {name} is null in {matches.null_upstream:,} upstream rows, which can never be matched. "
            "Give every row a key before the first step, or leave those rows out of the upstream table."
        )
    if matches.repeated_upstream > _MOST_REPEATED * matches.upstream:
        raise InputError(
            f"The key {name} is repeated in {matches.repeated_upstream:,} upstream rows, so it does not identify a "
            "row. Add the columns that tell those rows apart, or number the rows before the first step."
        )
    if not matches.lost or not matches.added:
        return matches
    lost, added = marks.unmatched(_KEYS_COMPARED)
    lost, added = (_with_times(keys, key) for keys in (lost, added))
    twins = max((_twins(lost, added, *way) for way in _ways(lost, added)), key=len)
    if twins and len(twins) >= _RESPELLED * min(len(lost), len(added)):
        raise InputError(
            f"The key {name} is spelled differently in the two tables: upstream has {_shown(twins[0][:1])} where the "
            f"table has {_shown(twins[0][1:])}. {matches.added:,} of the table's {matches.table:,} rows have no "
            "match. Keep the key unchanged through every step."
        )
    if matches.kept < min(matches.lost, matches.added):
        raise InputError(
            f"Few values of the key {name} match: {matches.added:,} of the table's {matches.table:,} rows have none "
            f"upstream. Upstream has {_shown(lost)}, and the table has {_shown(added)}. Is it the right upstream "
            "table, and is the key's type and spelling the same in both?"
        )
    return matches


def key_changes(matches: Matches, key: tuple[str, ...]) -> list[Change]:
    added, repeated = counted(matches.added, "row"), counted(matches.repeated, "row")
    changes = {
        Change("added", key, f"The table has {added} whose key is null or not upstream."): matches.added,
        Change(
            "repeated", key, f"The table repeats keys in {repeated}, as after oversampling or a join that fans out."
        ): matches.repeated,
    }
    return [change for change, rows in changes.items() if rows]


def key_notes(matches: Matches) -> list[str]:
    if not matches.repeated_upstream:
        return []
    rows = counted(matches.repeated_upstream, "row")
    return [f"The upstream table repeats keys in {rows}. All rows with a key count as kept if the table has it."]


def _with_times(keys: Keys, kinds: Mapping[str, str]) -> Keys:
    """Engines give times as objects, as text or in microseconds."""
    columns = []
    for kind, column in zip(kinds.values(), zip(*keys, strict=True), strict=False):
        cells = pd.Series(column, dtype=object)
        if kind == "date" and pd.api.types.infer_dtype(cells) == "integer":
            cells = pd.Series(np.array(column, "datetime64[us]"))
        columns.append(list(read_dates(cells)) if kind == "date" else list(column))
    return list(zip(*columns, strict=True))


def _ways(lost: Keys, added: Keys) -> list[tuple[str, bool]]:
    """The unit to which one table's times were cut or rounded, if only that table's are whole in it."""

    def are_whole(keys: Keys, unit: str) -> bool:
        return all(_plain(key, unit, False) == _plain(key, "us", False) for key in keys)

    units = _TIME_UNITS if any(isinstance(part, np.datetime64) for key in lost[:1] for part in key) else ()
    unit = next((unit for unit in units if are_whole(lost, unit) != are_whole(added, unit)), None)
    return [(unit, False), (unit, True)] if unit else [("us", False)]


def _twins(lost: Keys, added: Keys, unit: str, rounded: bool) -> list[tuple[tuple[object, ...], ...]]:
    spelled = {_plain(one, unit, rounded): one for one in lost}
    return [(spelled[plain], one) for one in added if (plain := _plain(one, unit, rounded)) in spelled]


def _plain(key: tuple[object, ...], unit: str, rounded: bool) -> tuple[object, ...]:
    """Without what a round trip through a file or another type changes.

    That is case, spaces, dashes, padding, ".0", the spelling of a null, and what a time has below the `unit`.
    """

    def plain(part: object) -> object:
        if isinstance(part, np.datetime64):
            half = np.timedelta64(1, unit).astype("timedelta64[us]") // 2 * rounded  # type: ignore[call-overload]
            return str((part + half).astype(f"datetime64[{unit}]").astype("datetime64[us]"))
        return re.sub(r"^(none|null|nan)$|\.0+$|\s|(?<=\w)-|(?<!\d)0+(?=\d)", "", str(part).casefold())

    return tuple(map(plain, key))


def _shown(keys: Sequence[tuple[object, ...]]) -> str:
    parts = (tuple(str(part) if isinstance(part, np.datetime64) else part for part in key) for key in keys[:2])
    return ", ".join(repr(key if key[1:] else key[0])[:60] for key in parts) or "only nulls"
