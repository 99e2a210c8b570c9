"""The options of `detect_new_selection_bias`."""

import datetime
import os
import re
import zoneinfo
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from selbias_checks import options as o
from selbias_checks.errors import InputError
from selbias_checks.regions.known import known_rules, split_rate

REFERENCES = ("baseline", "batch_by", "upstream")
"""The options that say what a table is compared with. A check takes exactly one."""

MAX_BATCHES = 400
"""Earlier batches: two weeks of hours, or a year of days."""

REPLAYED, MAX_REPLAYED = 30, 400
"""Batches of a backtest, by default and at most. Each takes about a second, and has a sample in memory."""

_MATERIAL = 0.02
"""A sample of the default size shows no smaller region."""

_ONLY_WITH = {
    "batch": "batch_by",
    "every": "batch_by",
    "timezone": "every",
    "stored_timezone": "every",
    "delay": "every",
    "key": "upstream",
    "split_by": "key",
    "group_by": "key",
    "recheck": "batch_by",
}

_OF_BATCHES = ("lookback", "holidays", "volume")
"""Options that mean nothing against an upstream table."""

_DELAY = re.compile(r"(\d{1,6}(?:\.\d+)?) *(second|minute|hour|day|week)s?", re.IGNORECASE)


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


def _delay(value: Any) -> str:
    if isinstance(value, datetime.timedelta):
        value = f"{value / datetime.timedelta(minutes=1):f} minutes"
    if not isinstance(value, str) or not (found := _DELAY.fullmatch(value.strip())):
        raise o.Expected('a length of time, such as "90 minutes", "6 hours" or "2 days"')
    return f"{float(found[1]):g} {found[2].lower()}s"


def _holidays(value: Any) -> tuple[str, ...]:
    if value is None:
        return ()
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple(dict.fromkeys(map(_holiday, items)))


def _holiday(value: Any) -> str:
    if isinstance(value, datetime.date):
        return f"{value:%Y-%m-%d}"
    if isinstance(value, str) and re.fullmatch(r"[A-Za-z]{2,3}(-\w+)?", value.strip()):
        return value.strip().upper()
    try:
        return datetime.date.fromisoformat(value.strip()).isoformat()
    except (AttributeError, ValueError):
        raise o.Expected('country codes such as "US" or "GB-ENG", or dates such as "2025-03-31"') from None


def _key(value: Any) -> tuple[str, ...] | dict[str, str]:
    if not isinstance(value, Mapping):
        return names_or_none(value)
    return dict(zip(o.column_names(list(value)), o.column_names(list(value.values())), strict=True))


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
        o.optional(_batch),
        "The batch to judge: a date such as 2025-03-04, or last_complete to go by the clock. By default, the newest.",
        None,
    )
    delay: str | None = o.option(
        o.optional(_delay), "With last_complete, how long after a period's end its rows are all there.", None
    )
    timezone: str | None = o.option(
        o.optional(_timezone),
        "Where a day begins, for times with a zone. By default, in the column's own zone or UTC.",
        None,
    )
    stored_timezone: str | None = o.option(
        o.optional(_timezone), "The zone of times that are stored without one, such as UTC.", None
    )
    holidays: tuple[str, ...] = o.option(
        _holidays, "Days on which a batch may be small or empty: country codes such as US, and dates.", ()
    )
    recheck: int = o.option(o.whole_number(0, MAX_BATCHES), "How many earlier batches must be whole too.", 0)
    upstream: str | None = o.option(o.optional(_path), "The table that this one was made from.", None)
    key: tuple[str, ...] | dict[str, str] = o.option(
        _key, "The columns that identify a row in both tables. One may have another name upstream: person=id.", ()
    )
    split_by: tuple[str, ...] = o.option(
        names_or_none, "With key: the columns whose groups a split kept or dropped whole, such as customer.", ()
    )
    group_by: tuple[str, ...] = o.group_by_option(
        "With key: fail if a value of these columns keeps under four fifths of the overall share of rows."
    )
    volume: bool = o.option(
        o.true_or_false,
        "Whether a batch with far too few rows fails. Turn it off if you check a sample of each batch.",
        True,
    )
    known_regions: tuple[str, ...] = o.option(
        known_rules, "Kinds of row whose loss is intended, such as \"origin = 'JFK'\".", ()
    )
    exclude: tuple[str, ...] = o.option(names_or_none, "Columns to leave out of this check.", ())
    max_loss: float = o.option(
        o.fraction(zero=True),
        "The largest share of its expected rows that a label or the table may lose.",
        0.5,
    )
    min_lost_fraction: float | None = o.option(
        o.optional(o.fraction(zero=True)),
        "Smallest share of rows whose loss fails the check. By default 0.02, and any share for rows that are all gone.",
        None,
    )
    alpha: float = o.option(o.fraction(), "Significance level for the whole search.", 0.01)
    max_rows: int = o.option(
        o.whole_number(100, 1_000_000), "A larger table is searched on a uniform sample of this size.", 10_000
    )
    examples: bool = o.option(
        o.true_or_false, "Whether the result quotes keys, texts and other values that no rule needs.", False
    )
    on_inconclusive: str = o.on_inconclusive_option()
    seed: int = o.seed_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        given = [name for name in REFERENCES if getattr(self, name) is not None]
        if len(given) > 1:
            raise InputError(f"A table is compared with one reference. Give {' or '.join(given)}, not both.")
        for name, needed in _ONLY_WITH.items():
            if getattr(self, name) and getattr(self, needed) in (None, ()):
                raise InputError(f"{name} needs {needed}.")
        for rule in self.known_regions:
            if split_rate(rule)[1] and not self.key:
                raise InputError(f"{rule!r} accepts a rate, which needs `upstream` and `key`: only they count it.")

    def refuse_batch_options(self) -> None:
        """For the upstream check, as it runs. A stored suite that sets one of them must still open."""
        for name in _OF_BATCHES:
            if getattr(self, name) != getattr(BaselineOptions, name):
                instead = " To allow a small table, raise `max_loss`." if name == "volume" else ""
                raise InputError(f"`{name}` is about batches, and does not apply with `upstream`.{instead}")

    @property
    def key_names(self) -> dict[str, str]:
        """The upstream table's name for each column of the key."""
        return self.key if isinstance(self.key, dict) else {name: name for name in self.key}

    @property
    def material_fraction(self) -> float:
        """The smallest loss that counts, of any kind but a label that is gone."""
        if self.min_lost_fraction is None:
            return _MATERIAL
        return self.min_lost_fraction
