"""Uniform samples in SQL. Each row gets a place in its group and each place a ticket. The lowest tickets win."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from selbias_checks.tables.sampling import TICKETS, shortlist_size, ticket
from selbias_checks.tables.sql.dialects import Expression, constant, divide


@dataclass(frozen=True)
class Draw:
    """The rows that take part, and how they are grouped. All expressions are over one subquery."""

    keys: Sequence[Expression]
    """Each group is sampled on its own."""
    values: Sequence[Expression]
    usable: Expression
    """Whether a row takes part."""


def by_rank(draw: Draw, partition: Sequence[Expression], ranking: Sequence[Expression], seed: int) -> sa.Subquery:
    """Rows of (*keys, *values, ticket, place, size of the group), with places by sorting.

    The sample depends on the values alone, and is the one that a frame would give.
    """
    ranked = (
        sa.select(
            *draw.keys,
            *draw.values,
            sa.func.row_number().over(partition_by=partition or None, order_by=ranking).label("place"),
            sa.func.count().over(partition_by=partition or None).label("usable"),
        )
        .where(draw.usable)
        .subquery()
    )
    *fields, place, size = ranked.c
    return sa.select(*fields, ticket(place, seed, constant).label("ticket"), place, size).subquery()


def by_position(draw: Draw, position: Expression, seed: int) -> sa.Subquery:
    """As `by_rank`, for DuckDB, which numbers rows in their stored order as it reads them and so needs no sort.

    A place counts from the group's first row, so a group that is stored in one piece gets the same sample anywhere.
    """
    summary = sa.func.min(position).label("start"), sa.func.count().label("usable")
    groups = sa.select(*draw.keys, *summary).where(draw.usable).group_by(*draw.keys).subquery()
    same = [key.is_not_distinct_from(groups.c[key.name]) for key in draw.keys]
    place = position - groups.c.start
    # The polynomial of `ticket` would take longer than reading the rows.
    offset = int(np.random.default_rng(seed).integers(2**62))
    drawn = sa.func.hash(place + constant(offset)) % constant(TICKETS)
    fields = *draw.keys, *draw.values, drawn.label("ticket"), place.label("place"), groups.c.usable
    return sa.select(*fields).join_from(position.table, groups, sa.and_(sa.true(), *same)).where(draw.usable).subquery()


def is_shortlisted(drawn: sa.Subquery, sizes: Mapping[int, int] | int) -> Expression:
    """Whether a row is among the few that all but surely include the winners. Sizes may be given by `batch`."""
    if isinstance(sizes, int):
        bar = constant(shortlist_size(sizes) * TICKETS)
    else:
        bars = {constant(batch): constant(shortlist_size(size) * TICKETS) for batch, size in sizes.items()}
        bar = sa.case(bars, value=drawn.c.batch)
    return drawn.c.ticket <= divide(bar, drawn.c.usable)
