"""From a rule's text to its region, also where a result is stored as JSON."""

from typing import Annotated, Any

from selbias_checks.regions.base import Region
from selbias_checks.regions.grammar import parse, parse_as_written


def parse_region(rule: str) -> Region:
    """Read a rule: comparisons under `and`, `or`, `not` and brackets.

    Args:
        rule: Text such as `str(region)`.

    Returns:
        The region, which can mark the rows of a frame or be written as SQL.

    >>> parse_region("NOT carrier IN ('AA','DL') AND (1200 < distance OR distance IS NULL)")
    <Region carrier not in ('AA', 'DL') and (distance > 1200 or distance is null)>
    """
    return Region(parse(rule), parse_as_written(rule))


class _AsText:
    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        as_text = core_schema.plain_serializer_function_ser_schema(str)
        return core_schema.no_info_after_validator_function(
            parse_region, core_schema.str_schema(), serialization=as_text
        )


StoredRegion = Annotated[Region, _AsText()]
"""For a result's field: the region is stored as its rule."""
