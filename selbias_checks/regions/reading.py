"""From a rule's text to its region, also where a result is stored as JSON."""

from typing import Annotated, Any

from selbias_checks.errors import InputError
from selbias_checks.regions.base import Region
from selbias_checks.regions.conjunction import all_of
from selbias_checks.regions.interval import read_intervals
from selbias_checks.regions.labels import read_labels
from selbias_checks.regions.tokens import KEYWORDS, Token, Unreadable, split, tokenise

READERS = (read_labels, read_intervals)
"""Each takes the tokens of one condition, and gives None if that is not its shape."""


def parse_region(rule: str) -> Region:
    """Read conditions that are joined by `and`.

    Args:
        rule: Text such as `str(region)`.

    >>> parse_region("carrier IN ('AA','DL') AND 1200 < distance")
    <Conjunction carrier in ('AA', 'DL') and distance > 1200>
    """
    try:
        tokens = tokenise(rule, KEYWORDS)
        if ("keyword", "or") in tokens:
            raise Unreadable("'or' is not allowed, so give each side as a rule of its own")
        return all_of(*(part for condition in _conditions(tokens) for part in _read(condition)))
    except Unreadable as cause:
        raise InputError(
            f"Cannot read the region {rule!r}: {cause}. Write a rule such as \"carrier in ('AA', 'DL') and "
            'distance > 1200", with backticks around a column name that is not a plain word.'
        ) from None


def _conditions(tokens: list[Token]) -> list[list[Token]]:
    """Split at every `and` but that of a `between`."""
    joint, parts = ("keyword", "and"), iter(split(tokens, ("keyword", "and")))
    return [[*part, joint, *next(parts, [])] if ("keyword", "between") in part else part for part in parts]


def _read(condition: list[Token]) -> list[Region]:
    for reader in READERS:
        if parts := reader(condition):
            return parts
    raise Unreadable("a condition needs one of <, <=, >, >=, =, <>, between, in and is null")


class _AsText:
    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        as_text = core_schema.plain_serializer_function_ser_schema(str)
        return core_schema.no_info_after_validator_function(
            parse_region, core_schema.str_schema(), serialization=as_text
        )


StoredRegion = Annotated[Region, _AsText()]
"""For a result's field: the region is stored as its rule."""
