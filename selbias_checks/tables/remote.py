"""What SQL and Spark tables share: reading the small answers that an engine sends back."""

import datetime
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any, Literal

import numpy as np
import pandas as pd

from selbias_checks.errors import InputError
from selbias_checks.tables.base import ColumnKind, read_dates, typed
from selbias_checks.tables.dates import as_dates
from selbias_checks.tables.filters import Filter
from selbias_checks.tables.groups import Key, check_group_count, plain_number
from selbias_checks.tables.numerals import MISSING_AMONG_NUMBERS
from selbias_checks.tables.text_columns import is_mostly_numbers

_EPOCH = datetime.datetime(1970, 1, 1)


def to_micros(time: datetime.date) -> int:
    return int(np.datetime64(time, "us").astype(np.int64))


def plain_key(values: Iterable[Any], kinds: Sequence[ColumnKind]) -> Key:
    return tuple(_plain(value, kind) for value, kind in zip(values, kinds, strict=True))


def _plain(value: Any, kind: ColumnKind) -> Any:
    if kind == "date" and value is not None:
        if isinstance(value, datetime.date):
            return read_dates(pd.Series([value], dtype=object))[0].item()
        return _EPOCH + datetime.timedelta(microseconds=int(value))
    return plain_number(value) if isinstance(value, Decimal) else value


def sample_column(values: pd.Series, kind: ColumnKind) -> Any:
    """Fetched values, typed as `Table.sample_rows` promises. Dates may have come as microseconds."""
    if kind == "date" and not isinstance(next(iter(values.dropna()), None), datetime.date):
        return values.astype("Int64").to_numpy(np.int64, na_value=np.iinfo(np.int64).min).view("datetime64[us]")
    return typed(values.infer_objects(), kind)


def totals_in_batches(
    columns: Sequence[str],
    kinds: Sequence[ColumnKind],
    filters: Sequence[Filter],
    size: int,
    fetch: Callable[[Sequence[Filter]], Sequence[Sequence[Any]]],
) -> dict[Key, list[float]]:
    """`Table.totals`, where `fetch` gives rows of (*key, all rows, *totals) for up to `size` filters."""
    counts: dict[Key, list[float]] = {}
    for start in range(0, len(filters) or 1, size):
        rows = fetch(filters[start : start + size])
        check_group_count(len(rows), columns)
        for row in rows:
            if row[len(columns)]:
                totals = counts.setdefault(plain_key(row[: len(columns)], kinds), [0] * len(filters))
                for i, count in enumerate(row[len(columns) + 1 :], start):
                    totals[i] += count if isinstance(count, int) else float(count or 0)
    return counts


def written_kind(probe: Sequence[Any]) -> Literal["number", "date"] | None:
    """What a text column holds, to judge by some of its values; None for labels."""
    text = pd.Series([value for value in probe if isinstance(value, str)], dtype="string[pyarrow]")
    text = text[~text.str.strip().str.lower().isin(MISSING_AMONG_NUMBERS)]
    if as_dates(text) is not None:
        return "date"
    return "number" if is_mostly_numbers(text) else None


def stray_text(name: str, value: str) -> InputError:
    return InputError(
        f"Column {name!r} is mostly numbers, but holds {value[:40]!r}, which is not a plain number. "
        "Correct it, convert the column in a query, or leave it out."
    )
