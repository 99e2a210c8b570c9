"""Uniform samples in SQL. Each row gets a place in its group and each place a ticket. The lowest tickets win."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa

from selbias_checks.tables.sampling import TICKETS, shortlist_size, ticket
from selbias_checks.tables.sql.templates import Expression, constant, divide

_SUMMARY = {"code": "UBIGINT", "start": "BIGINT", "usable": "BIGINT", "bar": "BIGINT"}
"""What `by_position` needs to know of each group, in DuckDB's types."""


@dataclass(frozen=True)
class Draw:
    """The rows that take part, and how they are grouped. All expressions are over one subquery."""

    keys: Sequence[Expression]
    """Each group is sampled on its own."""
    values: Sequence[Expression]
    usable: Expression
    """Whether a row takes part."""
    sizes: int | Mapping[int, int]
    """Of every group's sample, or of some, by their one key."""
    seed: int


def by_rank(draw: Draw, partition: Sequence[Expression], ranking: Sequence[Expression]) -> sa.Select[Any]:
    """Rows of (*keys, size of the group, *values), by ticket. Each group has its winners, and a few rows more.

    Places come from sorting, so the sample depends on the values alone, and is the one that a frame would give.
    """
    rank = sa.func.row_number().over(partition_by=partition or None, order_by=ranking).label("place")
    size = sa.func.count().over(partition_by=partition or None).label("usable")
    ranked = sa.select(*draw.keys, size, *draw.values, rank).where(draw.usable)
    if not isinstance(draw.sizes, int):
        ranked = ranked.where(draw.keys[0].in_(list(map(constant, draw.sizes))))
    *fields, place = ranked.subquery().c
    drawn, bar = ticket(place, draw.seed, constant), _bar(draw, fields[0], fields[len(draw.keys)])
    return sa.select(*fields).where(drawn <= bar).order_by(drawn, place)


def by_position(draw: Draw, position: Expression, fetch: Callable[[Any], Sequence[Any]]) -> sa.Select[Any]:
    """As `by_rank`, for DuckDB, which numbers rows in their stored order as it reads them and so needs no sort.

    A place counts from the group's first row, so a group that is stored in one piece gets the same sample anywhere.
    """
    size, key = sa.func.count(), next(iter(draw.keys), position)
    code = sa.func.hash(*draw.keys, constant(0))
    summary = code, sa.func.min(position), size, sa.func.coalesce(_bar(draw, sa.func.min(key), size), constant(-1))
    # As a subquery, this would have DuckDB hold a copy of the whole table, to spare itself the second scan.
    found = fetch(sa.select(*summary).where(draw.usable).group_by(code))
    fields: list[Expression] = [
        sa.literal_column(f"unnest({[int(row[i]) for row in found]}::{kind}[])").label(name)
        for i, (name, kind) in enumerate(_SUMMARY.items())
    ]
    groups = sa.select(*fields).subquery()
    # The polynomial of `ticket` would take longer than reading the rows.
    offset = constant(int(np.random.default_rng(draw.seed).integers(2**62)))
    drawn = sa.cast(sa.func.hash(position - groups.c.start + offset).op("&")(constant(TICKETS)), sa.BigInteger)
    rows = sa.select(*draw.keys, groups.c.usable, *draw.values).join_from(position.table, groups, code == groups.c.code)
    return rows.where(draw.usable, drawn <= groups.c.bar).order_by(drawn, position)


def _bar(draw: Draw, key: Expression, group_rows: Expression) -> Expression:
    """A ticket that a group's winners are all but sure to stay under; null for a group that is not wanted."""
    if isinstance(draw.sizes, int):
        total = constant(shortlist_size(draw.sizes) * TICKETS)
    else:
        total = sa.case(*((key == constant(i), constant(shortlist_size(n) * TICKETS)) for i, n in draw.sizes.items()))
    return divide(total, sa.func.nullif(group_rows, constant(0)))
