"""Hours, days, weeks and months by the clock of a zone."""

import datetime
import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

YEAR_FIRST_DATE = re.compile(r"\d{4}-\d\d-\d\d")

_STEPS: dict[str, Any] = {
    "hour": pd.Timedelta(hours=1),
    "day": pd.DateOffset(days=1),
    "week": pd.DateOffset(days=7),
    "month": pd.DateOffset(months=1),
}
"""An hour is sixty minutes. The others follow the wall clock."""

_NAMES = {"hour": "%Y-%m-%d %H:%M", "day": "%Y-%m-%d", "week": "%Y-%m-%d", "month": "%Y-%m"}


@dataclass(frozen=True)
class Zones:
    """How a table's stored times relate to the clock on the wall. A table gives times that have a zone in UTC."""

    local: str = "UTC"
    """Where days begin, and where a rule's dates are read."""
    stored: str | None = None
    """The zone of times that are stored without one. None takes them as they stand."""

    def zone(self, zoned: bool) -> str | None:
        """The zone to print beside the local times of a column. `zoned` says whether its times have one."""
        return self.local if zoned or self.stored else None

    def of_column(self, zoned: bool) -> str:
        """The zone in which a table gives a column's times."""
        return "UTC" if zoned else self.stored or self.local

    def local_time(self, stored: datetime.datetime, zoned: bool) -> pd.Timestamp:
        return on_the_clock(pd.Timestamp(stored), self.of_column(zoned)).tz_convert(self.local)

    def stored_time(self, time: pd.Timestamp, zoned: bool) -> datetime.datetime:
        return time.tz_convert(self.of_column(zoned)).tz_localize(None).to_pydatetime()


def on_the_clock(time: pd.Timestamp, zone: Any) -> pd.Timestamp:
    """Where the clocks change, the first moment at which they show this time or a later one."""
    return time.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")


def edges(newest: pd.Timestamp, every: str, count: int) -> list[pd.Timestamp]:
    """The start of each of `count` periods, of which the last holds `newest`, and the end of that one."""
    wall, steps = newest.tz_localize(None), range(1 - count, 2)
    if every == "hour":
        start = newest - (wall - wall.floor("h"))
        return [start + n * _STEPS[every] for n in steps]
    days_in = {"day": 0, "week": wall.weekday(), "month": wall.day - 1}[every]
    start = wall.normalize() - datetime.timedelta(days=days_in)
    return [on_the_clock(start + n * _STEPS[every], newest.tzinfo) for n in steps]


def name(start: pd.Timestamp, every: str) -> str:
    """A period's name, which `batch` takes. The hour that the clocks repeat has its offset the second time."""
    if on_the_clock(start.tz_localize(None), start.tzinfo) != start:
        return start.isoformat(" ", "minutes")
    return start.strftime(_NAMES[every])


def duration(text: str | None) -> datetime.timedelta:
    """The length of a delay such as "6 hours"."""
    number, unit = (text or "0 hours").split()
    return datetime.timedelta(**{unit: float(number)})
