"""A count of the judged batch that dbt can repeat, to see that a verdict is stale without reading the whole table."""

import datetime
from typing import Any

import sqlalchemy as sa

from selbias_checks.errors import SourceError
from selbias_checks.new_selection.result import BaselineResult
from selbias_checks.results import Result
from selbias_checks.tables.batches import Periods
from selbias_checks.tables.calendar import Cut, cut
from selbias_checks.tables.database import open_table, query_source, table_source
from selbias_checks.tables.sql.connections import open_engine
from selbias_checks.tables.sql.table import describe
from selbias_checks.tables.types.columns import Storage
from selbias_checks.tables.types.dates import Stamp
from selbias_checks.tables.types.time_units import EPOCH

_DAY = datetime.timedelta(days=1)
_NO_TEXT_AS_TIME = ("trino", "awsathena")
"""These compare a time only with `timestamp '...'`."""


def batch_rows(result: Result, url: str, table: str | None, query: str | None) -> dict[str, Any]:
    """What to store beside a result: a column, two limits and the rows between them. It is values, never SQL.

    Empty if the check counted the whole table, or if no two limits on the bare column hold the batch.
    """
    if not isinstance(result, BaselineResult) or not result.options["batch_by"] or result.table_rows is not None:
        return {}
    column, every, zone, stored = map(result.options.get, ("batch_by", "every", "timezone", "stored_timezone"))
    with open_table(url, table=table, query=query) as opened:
        judged = cut(opened, str(column), 1, every, zone, result.batch, stored_timezone=stored)
        column = judged.batching.column
        if judged.table.kinds[column] != "date":
            return {}
        limits, is_time = _limits(judged)
    with open_engine(url, must_exist=True) as engine:
        dialect, typed = engine.dialect, is_time and engine.dialect.name in _NO_TEXT_AS_TIME
        rows = table_source(table, dialect) if table else query_source(str(query)).columns().subquery()
        low, high = (sa.literal_column(f"timestamp {at!r}" if typed else repr(at), sa.types.NullType) for at in limits)
        between = sa.select(sa.func.count()).select_from(rows).where(sa.column(column) >= low, sa.column(column) < high)
        try:
            with engine.connect() as connection:
                count = connection.execute(between).scalar_one()
        except sa.exc.SQLAlchemyError as error:
            raise SourceError(f"The batch could not be counted: {describe(error)}") from None
    if not count and result.rows.seen:
        return {}
    if dialect.requires_name_normalize:
        column = dialect.denormalize_name(column)
    return {"batch_rows": {"column": column, "limits": limits, "typed": typed, "count": count}}


def _limits(judged: Cut) -> tuple[list[Any], bool]:
    """The start and the end of the last batch as its column spells them, and whether that column is typed as times."""
    batching = judged.batching
    column = judged.table.types[batching.column]
    times = batching.edges[-2:] if isinstance(batching, Periods) else _whole_days(*[batching.values[-1]] * 2)
    if column.storage in (Storage.DATETIME, Storage.ZONED):
        return [f"{time}+00:00" if column.zoned else str(time).removesuffix(" 00:00:00") for time in times], True
    limits: list[Any]
    days = _whole_days(times[0], times[1] - datetime.timedelta.resolution)
    if column.stamp is None:  # In text, only the day is spelled in one way.
        return [f"{day:%Y-%m-%d}" for day in days], False
    if column.stamp is Stamp.YYYYMMDD:
        limits = [int(f"{day:%Y%m%d}") for day in days]
    else:
        limits = [int((time - EPOCH).total_seconds()) * round(1e6 / column.stamp.micros) for time in times]
    return list(map(str, limits)) if column.storage is Storage.TEXT else limits, False


def _whole_days(first: datetime.datetime, last: datetime.datetime) -> list[datetime.datetime]:
    return [datetime.datetime.combine(time, datetime.time()) for time in (first, last + _DAY)]
