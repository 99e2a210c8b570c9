"""Whether a key can be trusted. A key that fails to match would turn into a rule about rows that were never lost."""

import re
from collections.abc import Sequence

from selbias_checks.errors import InputError
from selbias_checks.tables.marks import Marks, Matches

_KEYS_COMPARED = 5000
"""Of each side's unmatched keys. If a tenth of a million are respelled, 250 of these still meet by chance."""

_RESPELLED = 0.01
"""The share of the compared keys that must meet. Short codes that differ in case alone meet now and then by chance."""


def checked_matches(marks: Marks, key: Sequence[str]) -> Matches:
    matches, name = marks.matches(), ", ".join(map(repr, key))
    if matches.null_upstream:
        raise InputError(
            f"The key {name} is null in {matches.null_upstream:,} upstream rows, which can never be matched. "
            "Give every row a key before the first step, or leave those rows out of the upstream table."
        )
    if matches.repeated_upstream:
        raise InputError(
            f"The key {name} is repeated in {matches.repeated_upstream:,} upstream rows, so it does not identify a "
            "row. Add the columns that tell those rows apart, or number the rows before the first step."
        )
    if not matches.lost or not matches.added:
        return matches
    lost, added = marks.unmatched(_KEYS_COMPARED)
    spelled = {_plain(one): one for one in lost}
    twins = [(spelled[_plain(one)], one) for one in added if _plain(one) in spelled]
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


def _plain(key: tuple[object, ...]) -> tuple[str, ...]:
    """Without what a round trip through a file or another type changes: case, spaces, dashes, padding and ".0"."""
    return tuple(re.sub(r"\.0+$|\s|(?<=\w)-|(?<!\d)0+(?=\d)", "", str(part).casefold()) for part in key)


def _shown(keys: Sequence[tuple[object, ...]]) -> str:
    return ", ".join(repr(key if key[1:] else key[0])[:60] for key in keys[:2]) or "only nulls"
