"""Splitting rows into segments by the values of some columns, and naming the segments."""

import datetime
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.errors import InputError

MAX_GROUPS = 1000
"""Each segment gets a sample and a fit of its own. More of them means that an identifier was named by mistake."""

EXACT_FLOATS = 2**53
"""Floats hold every whole number up to this one."""

Key = tuple[Any, ...]
"""One value for each grouping column, as plain Python values; None stands for null and NaN.

A date is a `datetime` without a zone, in UTC if it had one.
"""


def group_rows(
    columns: Sequence[str], values: Sequence[Any], limit: int = MAX_GROUPS
) -> tuple[NDArray[np.intp], list[Key]]:
    """Each row's group, and the groups' keys in order of appearance. `values` holds an array for each column.

    >>> group_rows(["team"], [pd.Series(["a", None, "a", "null"])])
    (array([0, 1, 0, 2]), [('a',), (None,), ('null',)])
    """
    keys: list[Key] = [()]
    group: Any = 0
    for name, column in zip(columns, values, strict=True):
        codes, labels = label_codes(name, column)
        group, pairs = pd.factorize(group * len(labels) + codes)
        check_group_count(len(pairs), columns, limit)
        keys = [(*keys[pair // len(labels)], labels[pair % len(labels)]) for pair in pairs]
    return group, keys


def label_codes(name: str, values: Any) -> tuple[NDArray[np.intp], list[Any]]:
    """For each value, where it stands in the list of distinct values, which starts with None."""
    codes, distinct = factorize(name, values)
    codes += 1
    return codes, [None, *plain_values(distinct)]


def factorize(name: str, values: Any) -> tuple[NDArray[np.intp], pd.Index]:
    """For each value, where it stands among the distinct values; -1 for null."""
    try:
        return pd.factorize(pd.Series(values, dtype=values.dtype, copy=False))
    except (TypeError, NotImplementedError):
        raise nested_values(name) from None


def plain_values(distinct: pd.Index) -> list[Any]:
    return list(
        distinct.to_numpy().astype("datetime64[us]").tolist() if distinct.dtype.kind == "M" else distinct.tolist()
    )


def segment_name(columns: Sequence[str], key: Key) -> str:
    """The name of a segment, which no other segment of the table has. Text that could be misread is quoted.

    >>> segment_name(["year", "team"], (2024.0, None)), segment_name(["team"], ("null",))
    ('year=2024, team=null', "team='null'")
    """
    return ", ".join(f"{column}={_shown(value, columns)}" for column, value in zip(columns, key, strict=True))


def label_text(label: object) -> str:
    """The same text however a back end types the value: 3, 3.0 and Decimal(3) are "3", and a midnight is its date."""
    if isinstance(label, Decimal):
        label = plain_number(label)
    if isinstance(label, datetime.datetime):
        return str(label).removesuffix(" 00:00:00")
    if isinstance(label, float) and label.is_integer() and abs(label) < 1e16:
        return str(int(label))
    return "" if label is None else str(label)


def plain_number(value: Decimal) -> int | float:
    """A float, but for a whole number so long that a float would merge it with its neighbours."""
    return int(value) if value.is_finite() and abs(value) > EXACT_FLOATS and value == int(value) else float(value)


def check_group_count(count: int, columns: Sequence[str], limit: int = MAX_GROUPS) -> None:
    if count > limit:
        raise InputError(
            f"{', '.join(map(repr, columns))} splits the table into more than {limit:,} groups, which is the limit."
        )


def nested_values(name: str) -> InputError:
    return InputError(f"Column {name!r} holds nested values, which cannot be compared. Flatten it or leave it out.")


def _shown(value: Any, columns: Sequence[str]) -> str:
    if not isinstance(value, str):
        return "null" if value is None else label_text(value)
    unclear = value == "null" or value.startswith(("'", '"')) or any(f", {name}=" in value for name in columns[1:])
    return repr(value) if unclear else value
