"""Trino, on Iceberg tables."""

import datetime
import json

import pandas as pd
import pytest
import sqlalchemy as sa
from engine_checks import orders
from pipeline_tables import COLUMNS, applicants, cut
from random_rules import assert_rules_agree, awkward_rows, counter
from sql_tables import url_of, write, write_iceberg
from table_contract import ODD_NAMES, SPELLINGS, TOKEN, arrow, assert_reads_odd_types
from warehouse_contract import WarehouseContract, assert_names_the_lost_label, with_a_lost_label

import selbias_checks as sb
from selbias_checks.tables.database import open_table
from selbias_checks.tables.filters import AllOf
from selbias_checks.tables.sql.table import SqlTable
from selbias_checks.tables.sql.verdict_table import append_verdict


class TestTrino(WarehouseContract):
    caseless = None
    odd_names = tuple(map(str.lower, ODD_NAMES))  # It keeps every name in lower case.

    @pytest.fixture
    def engine(self, trino):
        return trino


def test_random_rules_outside_utc(trino):
    name = write(trino, awkward_rows())
    assert_rules_agree(100, SqlTable(sa.table(name), trino.connect), counter(trino, name), "trino", ("meta", "tags"))


def test_odd_types(trino):
    query = f"""select interval '1 01:00:00.5' day to second as wait, time '12:45' as pickup, real '0.1' as rate,
        uuid '{TOKEN}' as token, timestamp '9999-12-31 23:59:59.999999' as until, array[1, 2] as tags, x'61' as raw
        from (values 1, 2) union all select null, null, null, null, null, null, null"""
    with open_table(url_of(trino), query=query) as table:
        assert_reads_odd_types(table)


def test_json_and_nested_columns_stop_no_check(trino):
    query = f"""select *, cast(map(array['by'], array[channel]) as json) as object, cast(amount as json) as number,
        map(array[1], array[amount]) as pairs, row(gift, 1) as parts from {write(trino, with_a_lost_label())}"""
    with open_table(url_of(trino), query=query) as table:
        assert_names_the_lost_label(table)


@pytest.fixture
def demanding(trino_url):
    """An engine that refuses any statement without a filter on a table's partition column."""
    settings = {"timezone": "Asia/Tokyo", "session_properties": {"iceberg.query_partition_filter_required": "true"}}
    engine = sa.create_engine(trino_url, connect_args=settings)
    yield engine
    engine.dispose()


@pytest.mark.parametrize(
    ("spelling", "partitioning", "options"),
    [
        ("zoned", "day(at)", {"every": "day", "batch": "last_complete"}),
        ("date", "at", {"batch": "2024-01-10"}),
        ("slashes", "at", {"every": "day", "batch": "2024-01-10"}),
        ("number", "at", {"every": "day", "batch": "2024-01-10"}),
    ],
)
def test_the_history_check_runs_where_a_partition_filter_is_required(
    trino, demanding, monkeypatch, spelling, partitioning, options
):
    monkeypatch.setattr("selbias_checks.tables.calendar.now", lambda: datetime.datetime(2024, 1, 11, 3))
    rows = orders(range(1), rows=40 * 200).drop(columns="week")
    times = pd.Series(pd.date_range("2023-12-03", periods=40).repeat(200))
    rows = rows.assign(at=SPELLINGS[spelling](times), price=rows.amount.astype(str))
    rows = rows[(rows.channel != "shop") | (times != "2024-01-10")]
    table = SqlTable(sa.table(write_iceberg(trino, arrow(rows), f"by_{spelling}", partitioning)), demanding.connect)
    with pytest.raises(sb.SourceError, match="Filter required"):
        table.count([AllOf()])
    found, expected = (sb.detect_new_selection_bias(t, batch_by="at", lookback=14, **options) for t in (table, rows))
    assert [str(region) for region in found.regions] == ["channel = 'shop'"]
    assert (found.batch, found.reason) == ("2024-01-10", f"by_{spelling}: {expected.reason}")


def test_a_stored_verdict_reads_back(trino):
    result = sb.detect_selection_bias(cut(applicants(2000)), COLUMNS)
    subject = "it's 50% \\ é"
    for _ in range(2):
        append_verdict(url_of(trino), "verdicts", result, subject=subject)
    with trino.connect() as connection:
        stored = connection.exec_driver_sql("select subject, result_json from verdicts").all()
    assert [(row.subject, json.loads(row.result_json)) for row in stored] == [(subject, result.to_dict())] * 2
