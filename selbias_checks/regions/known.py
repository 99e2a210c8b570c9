"""The rules that a user has accepted, as either check takes them."""

import re
from collections.abc import Iterable
from typing import Any

from selbias_checks.options import Expected
from selbias_checks.regions.base import Region
from selbias_checks.regions.grammar import parse, unreadable

_RATE = re.compile(r"\skeeps\s+([0-9]*\.?[0-9]+(?:e-?[0-9]+)?)\s*(%?)\s*\Z", re.IGNORECASE)


def known_rules(value: Any, what: str = "region") -> tuple[str, ...]:
    """The text of each rule in an option, which may be None, one rule or several. Each has been found readable."""
    if value is None:
        return ()
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(item, str | Region) for item in items):
        raise Expected('a list of rules such as "age >= 18", or of the boundaries or regions of a result')
    rules = tuple(map(str, items))
    for rule in rules:
        parse(split_rate(rule)[0] if what == "region" else rule, what)
    return tuple(sorted(rules)) if isinstance(value, set | frozenset) else rules


def known_boundaries(value: Any) -> tuple[str, ...]:
    return known_rules(value, "boundary")


def split_rate(accepted: str) -> tuple[str, float | None]:
    """A known region's rule, and the share of its rows that must be kept, if it names one.

    >>> split_rate("bad = false keeps 30%"), split_rate("note = 'it keeps 30%'")
    (('bad = false', 0.3), ("note = 'it keeps 30%'", None))
    """
    if not (found := _RATE.search(accepted)):
        return accepted, None
    if not found[2] or not 0 < float(found[1]) <= 100:
        raise unreadable(accepted, "region", "'keeps' takes a percentage above 0% and up to 100%, such as 30%")
    return accepted[: found.start()], float(found[1]) / 100


def with_rate(rule: str, rate: float | None) -> str:
    """What `split_rate` reads.

    >>> with_rate("bad = false", 0.3)
    'bad = false keeps 30%'
    """
    return rule if rate is None else f"{rule} keeps {100 * rate:g}%"
