"""An earlier name, until its callers have moved to `filters.all_of`."""

from selbias_checks.regions.base import Region
from selbias_checks.tables import filters


def all_of(*parts: Region) -> Region:
    return Region(filters.all_of(*(part.filter() for part in parts)))
