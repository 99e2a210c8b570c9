"""The rules that a user has accepted, as either check takes them."""

from collections.abc import Iterable
from typing import Any

from selbias_checks.options import Expected
from selbias_checks.regions.base import Region
from selbias_checks.regions.grammar import parse


def known_rules(value: Any, what: str = "region") -> tuple[str, ...]:
    """The text of each rule in an option, which may be None, one rule or several. Each has been found readable."""
    if value is None:
        return ()
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(item, str | Region) for item in items):
        raise Expected('a list of rules such as "age >= 18", or of the boundaries or regions of a result')
    rules = tuple(map(str, items))
    for rule in rules:
        parse(rule, what)
    return tuple(sorted(rules)) if isinstance(value, set | frozenset) else rules


def known_boundaries(value: Any) -> tuple[str, ...]:
    return known_rules(value, "boundary")
