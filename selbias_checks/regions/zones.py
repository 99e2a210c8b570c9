"""A rule's dates between the local clock, by which people write them, and the times that a table stores."""

import dataclasses
import datetime
from collections.abc import Callable
from typing import Any

import pandas as pd

from selbias_checks.regions.base import Region
from selbias_checks.regions.grammar import parse_as_written
from selbias_checks.regions.terms import without_offset
from selbias_checks.tables import filters as f
from selbias_checks.tables.calendar import Cut
from selbias_checks.tables.periods import on_the_clock

_PROBED = 200
"""A column in which this many times are all midnights holds dates, which are the same in every zone."""
_YEARS = range(1700, 2200)
"""A limit outside these stands for "never" or "always". Some releases of pandas cannot give it a zone."""

Move = Callable[[datetime.datetime, bool], datetime.datetime]
"""From a time and whether its column has a zone, to another time."""


def in_stored_time(region: Region, cut: Cut) -> Region:
    """The rows that a user's rule means. Its dates are in the zone of the batches, unless they state an offset."""

    def stored(time: datetime.datetime, zoned: bool) -> datetime.datetime:
        instant = pd.Timestamp(time) if time.tzinfo else on_the_clock(pd.Timestamp(time), cut.zones.local)
        return cut.zones.stored_time(instant, zoned)

    written = parse_as_written(str(region))
    return Region(_moved(written, cut, stored), written)


def in_local_time(region: Region, cut: Cut) -> Region:
    """The same rows, printed by the local clock. Each time that this moves states its offset, so it has one meaning."""

    def local(time: datetime.datetime, zoned: bool) -> datetime.datetime:
        if cut.zones.of_column(zoned) == cut.zones.local:
            return time
        return datetime.datetime.fromisoformat(cut.zones.local_time(time, zoned).isoformat())

    return Region(region.filter(), _moved(region.filter(), cut, local))


def _moved(where: f.Filter, cut: Cut, move: Move) -> f.Filter:
    def change(leaf: f.Leaf) -> f.Filter:
        match leaf:
            case f.Compare(f.Moment(value), _, limit):
                return dataclasses.replace(leaf, limit=moved(limit, _zoned(value, cut)))
            case f.OneOf(value, labels) | f.NoneOf(value, labels) if (zoned := _zoned(value, cut)) is not None:
                return dataclasses.replace(leaf, values=tuple(str(moved(_time(label), zoned)) for label in labels))
        return leaf

    def moved(time: Any, zoned: bool | None) -> Any:
        if not isinstance(time, datetime.datetime):
            return time
        if zoned is not None and time.year in _YEARS:
            return move(time, zoned)
        return without_offset(time)

    return f.rewritten(where, change)


def _time(label: Any) -> Any:
    try:
        return datetime.datetime.fromisoformat(str(label))
    except ValueError:
        return label


def _zoned(value: f.Value, cut: Cut) -> bool | None:
    """Whether a column's times have a zone of their own, or are in `stored_timezone`. None if neither holds."""
    table = cut.table
    if not isinstance(value, str) or table.kinds[column := table.resolve(value)] != "date":
        return None
    if table.types[column].zoned:
        return True
    if cut.zones.stored is None:
        return None
    if column == cut.batching.column:
        return False
    times = table.sample_rows([column], _PROBED, 0, f.Not(f.IsNull(column)))[column]
    return None if (times == times.dt.normalize()).all() else False
