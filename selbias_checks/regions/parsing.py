"""Earlier names, until their callers have moved to `grammar`, `linear` and `writing`."""

from selbias_checks.regions.grammar import parse
from selbias_checks.regions.linear import Inequality, lines_of, to_time
from selbias_checks.regions.writing import quote

__all__ = ["Inequality", "has_date", "is_gap", "parse_rule", "quote", "to_time"]


def parse_rule(rule: str) -> list[Inequality]:
    return [line for lines in lines_of(parse(rule, "boundary")) for line in lines]


def has_date(rule: str) -> bool:
    return any(line.dated for line in parse_rule(rule))


def is_gap(rule: str) -> bool:
    return list(map(len, lines_of(parse(rule)))) == [2]
