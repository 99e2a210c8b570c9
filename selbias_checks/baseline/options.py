"""The options of the baseline check."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from selbias_checks import options as o
from selbias_checks.regions.base import Region
from selbias_checks.regions.reading import parse_region


def _path(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise o.Expected("the path of a baseline file")
    return os.fsdecode(value)


def _rules(value: Any) -> tuple[str, ...]:
    several = isinstance(value, Iterable) and not isinstance(value, str)
    items = [] if value is None else list(value) if several else [value]
    if not all(isinstance(item, str | Region) for item in items):
        raise o.Expected("a list of rules such as \"origin = 'JFK'\", or of regions")
    rules = tuple(map(str, items))
    for rule in rules:
        parse_region(rule)
    return tuple(sorted(rules)) if isinstance(value, set | frozenset) else rules


def names_or_none(value: Any) -> tuple[str, ...]:
    return () if value is None else o.column_names(value)


@dataclass(frozen=True, kw_only=True)
class BaselineOptions(o.Options):
    baseline: str | None = o.option(o.optional(_path), "The baseline file to compare the table with.", None)
    known_regions: tuple[str, ...] = o.option(
        _rules, "Kinds of row whose loss is intended, such as \"origin = 'JFK'\".", ()
    )
    exclude: tuple[str, ...] = o.option(names_or_none, "Columns of the baseline to leave out of this check.", ())
    min_lost_fraction: float = o.option(
        o.fraction(zero=True), "Smallest share of rows whose loss fails the check, for each region.", 0.02
    )
    alpha: float = o.option(o.fraction(), "Significance level for the whole search.", 0.01)
    max_rows: int = o.option(
        o.whole_number(100, 1_000_000), "A larger table is searched on a uniform sample of this size.", 10_000
    )
    on_inconclusive: str = o.on_inconclusive_option()
    seed: int = o.seed_option()
