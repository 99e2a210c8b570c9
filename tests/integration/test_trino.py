"""Trino, on Iceberg tables."""

import pytest
import sqlalchemy as sa
from random_rules import assert_rules_agree, awkward_rows, counter
from sql_tables import url_of, write
from table_contract import ODD_NAMES, TOKEN, assert_reads_odd_types
from warehouse_contract import WarehouseContract, assert_names_the_lost_label, with_a_lost_label

from selbias_checks.tables.database import open_table
from selbias_checks.tables.sql.table import SqlTable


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
