"""Rows that lie in each of several regions."""

from dataclasses import dataclass

from selbias_checks.regions.base import Region
from selbias_checks.tables.filters import AllOf, Filter


@dataclass(frozen=True, repr=False)
class Conjunction(Region):
    parts: tuple[Region, ...]

    def __str__(self) -> str:
        return " and ".join(map(str, self.parts))

    def sql(self) -> str:
        return " and ".join(part.sql() for part in self.parts)

    def filter(self) -> Filter:
        return AllOf(tuple(part.filter() for part in self.parts))


def all_of(*parts: Region) -> Region:
    return parts[0] if len(parts) == 1 else Conjunction(parts)


def parts_of(region: Region) -> tuple[Region, ...]:
    return region.parts if isinstance(region, Conjunction) else (region,)
