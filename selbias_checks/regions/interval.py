"""Earlier names, until their callers have moved to `filters.interval` and `writing`."""

from typing import Any

from selbias_checks.regions.base import Region
from selbias_checks.regions.writing import write_quantity
from selbias_checks.tables.filters import Limit, interval

__all__ = ["Interval", "Limit", "write_quantity"]


def Interval(*args: Any, **options: Any) -> Region:
    return Region(interval(*args, **options))
