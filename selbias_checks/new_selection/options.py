"""The options of `detect_new_selection_bias`."""

import datetime
import os
import zoneinfo
from dataclasses import dataclass
from numbers import Real
from typing import Any

from selbias_checks import options as o
from selbias_checks.errors import InputError
from selbias_checks.regions.known import known_rules

REFERENCES = ("baseline", "batch_by", "upstream")
"""The options that say what a table is compared with. A check takes exactly one."""

MAX_BATCHES = 400
"""Earlier batches: two weeks of hours, or a year of days."""

REPLAYED, MAX_REPLAYED = 30, 400
"""Batches of a backtest, by default and at most. Each takes about a second, and has a sample in memory."""

_MATERIAL = 0.02
"""A sample of the default size shows no smaller region."""

_ONLY_WITH = {"batch": "batch_by", "every": "batch_by", "timezone": "every", "key": "upstream"}


def _path(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise o.Expected("a path")
    return os.fsdecode(value)


def _batch(value: Any) -> str:
    if isinstance(value, datetime.date):
        return value.isoformat()
    if not isinstance(value, str | Real) or not str(value).strip():
        raise o.Expected('a date such as "2025-03-04", or a value of the `batch_by` column')
    return str(value)


def _timezone(value: Any) -> str:
    try:
        return zoneinfo.ZoneInfo(str(value)).key
    except (KeyError, OSError, ValueError):
        raise o.Expected('the name of a time zone, such as "America/New_York"') from None


def names_or_none(value: Any) -> tuple[str, ...]:
    return () if value is None else o.column_names(value)


@dataclass(frozen=True, kw_only=True)
class BaselineOptions(o.Options):
    baseline: str | None = o.option(o.optional(_path), "The baseline file to compare the table with.", None)
    batch_by: str | None = o.option(
        o.optional(o.column_name),
        "The column that splits the table into batches, to judge one by those before it.",
        None,
    )
    every: str | None = o.option(
        o.optional(o.Choice(("hour", "day", "week", "month"))),
        "The length of a batch. Without it, each value of the column is a batch.",
        None,
    )
    lookback: int = o.option(o.whole_number(1, MAX_BATCHES), "How many earlier batches of the table to learn from.", 28)
    batch: str | None = o.option(
        o.optional(_batch), "The batch to judge, such as 2025-03-04. By default, the newest.", None
    )
    timezone: str | None = o.option(
        o.optional(_timezone),
        "Where a day begins, for times with a zone. By default, in the column's own zone or UTC.",
        None,
    )
    upstream: str | None = o.option(o.optional(_path), "The table that this one was made from.", None)
    key: tuple[str, ...] = o.option(names_or_none, "The columns that identify a row in both tables.", ())
    volume: bool = o.option(
        o.true_or_false,
        "Whether a batch with far too few rows fails. Turn it off if you check a sample of each batch.",
        True,
    )
    known_regions: tuple[str, ...] = o.option(
        known_rules, "Kinds of row whose loss is intended, such as \"origin = 'JFK'\".", ()
    )
    exclude: tuple[str, ...] = o.option(names_or_none, "Columns to leave out of this check.", ())
    min_lost_fraction: float | None = o.option(
        o.optional(o.fraction(zero=True)),
        "Smallest share of rows whose loss fails the check. By default 0.02, and any share for a label that is gone.",
        None,
    )
    alpha: float = o.option(o.fraction(), "Significance level for the whole search.", 0.01)
    max_rows: int = o.option(
        o.whole_number(100, 1_000_000), "A larger table is searched on a uniform sample of this size.", 10_000
    )
    on_inconclusive: str = o.on_inconclusive_option()
    seed: int = o.seed_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        given = [name for name in REFERENCES if getattr(self, name) is not None]
        if len(given) > 1:
            raise InputError(f"A table is compared with one reference. Give {' or '.join(given)}, not both.")
        for name, needed in _ONLY_WITH.items():
            if getattr(self, name) and getattr(self, needed) is None:
                raise InputError(f"{name} needs {needed}.")

    @property
    def material_fraction(self) -> float:
        """The smallest loss that counts, of any kind but a label that is gone."""
        if self.min_lost_fraction is None:
            return _MATERIAL
        return self.min_lost_fraction
