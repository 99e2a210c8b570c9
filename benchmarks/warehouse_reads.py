"""The statements that each check sends to a warehouse, and the rows that they read, as Trino counts them."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import sqlalchemy as sa

import selbias_checks as sb
from benchmarks.markdown import table
from selbias_checks.tables.sql.table import SqlTable

# The server is the one that the integration tests start.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
from local_trino import find_trino, trino_server

_DAYS, _ROWS_A_DAY = 365, 1000
_LAST_DAY = "2024-12-30"

_ORDERS = """
    create table orders with (partitioning = array['day']) as
    select id, date '2024-01-01' + age * interval '1' day as day, 'c' || cast(a % 12 as varchar) as country,
        array['web', 'app', 'shop'][1 + b % 3] as channel, a % 1000 / 10e0 + b % 1000 / 10e0 + c % 1000 / 10e0 as amount,
        c % 2000 as store_id, b % 7 as officer, a % 10 < 7 as approved, if(a % 10 < 7, c % 10 < 2) as defaulted
    from (
        select age, id, abs(from_big_endian_64(xxhash64(to_big_endian_64(3 * id)))) as a,
            abs(from_big_endian_64(xxhash64(to_big_endian_64(3 * id + 1)))) as b,
            abs(from_big_endian_64(xxhash64(to_big_endian_64(3 * id + 2)))) as c
        from (
            select age, age * {rows} + n as id
            from unnest(sequence({first}, {last})) as days (age), unnest(sequence(1, {rows})) as places (n)
        )
    )
"""


def report(scale: float) -> str:
    if not (prefix := find_trino()):
        raise SystemExit("This part needs Trino. Install micromamba and run: make benchmarks ARGS=warehouse_reads")
    days = max(round(_DAYS * scale), 60)
    with trino_server(prefix) as url:
        engine = sa.create_engine(url)
        _write(engine, days)
        rows = [(name, *_measure(engine, check, days * _ROWS_A_DAY)) for name, check in _CHECKS.items()]
        engine.dispose()
    return f"""## Statements and rows read

Measured by `make benchmarks ARGS=warehouse_reads` on Trino 434, with default options. The Iceberg table has {days:,} daily partitions of
{_ROWS_A_DAY:,} rows, and nine columns. Rows are those that Trino reports as read, summed over the statements.

{table(("Check", "Statements", "Rows read", "Times the table"), rows)}
"""


def _write(engine: sa.Engine, days: int) -> None:
    with engine.begin() as connection:
        # A hundred days at a time, since Trino keeps a file open for each.
        for first in range(_DAYS - days, _DAYS, 100):
            text = _ORDERS.format(rows=_ROWS_A_DAY, first=first, last=min(first + 100, _DAYS) - 1)
            if first > _DAYS - days:
                text = "insert into orders " + text[text.index("select id") :]
            connection.exec_driver_sql(text).all()
        connection.exec_driver_sql("create table kept as select id from orders where channel <> 'app'").all()


def _measure(engine: sa.Engine, check: Callable[[SqlTable, SqlTable], object], size: int) -> tuple[str, str, str]:
    cursors: list[Any] = []

    def note(_: object, cursor: Any, *__: object) -> None:
        cursors.append(cursor)

    sa.event.listen(engine, "after_cursor_execute", note)
    check(*(SqlTable(sa.table(name), engine.connect) for name in ("orders", "kept")))
    sa.event.remove(engine, "after_cursor_execute", note)
    read = sum(cursor.stats["processedRows"] for cursor in cursors)
    return str(len(cursors)), f"{read:,}", f"{read / size:.2f}"


_CHECKS: dict[str, Callable[[SqlTable, SqlTable], object]] = {
    "History, with `batch` named": lambda orders, _: sb.detect_new_selection_bias(
        orders, batch_by="day", every="day", batch=_LAST_DAY
    ),
    "History, of the newest batch": lambda orders, _: sb.detect_new_selection_bias(orders, batch_by="day", every="day"),
    "Upstream, by key, with a channel lost": lambda orders, kept: sb.detect_new_selection_bias(
        kept, upstream=orders, key="id"
    ),
    "One table": lambda orders, _: sb.detect_selection_bias(orders),
    "Failure rate": lambda orders, _: sb.estimate_failure_rate(
        orders,
        threshold=0.3,
        decision="approved",
        outcome="defaulted",
        failure_value=True,
        features=["amount"],
        decision_maker="officer",
        risk_score="amount",
        acceptance_rate=0.6,
    ),
}
