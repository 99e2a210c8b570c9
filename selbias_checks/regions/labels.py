"""Earlier names, until their callers have moved to `filters`."""

from typing import Any

from selbias_checks.regions.base import Region
from selbias_checks.tables.filters import IsNull, NoneOf, Not, OneOf


def Labels(column: str, values: tuple[Any, ...], negated: bool = False) -> Region:
    return Region(NoneOf(column, values) if negated else OneOf(column, values))


def Null(column: str, negated: bool = False) -> Region:
    return Region(Not(IsNull(column)) if negated else IsNull(column))
