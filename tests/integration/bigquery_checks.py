"""BigQuery's dialect over ZetaSQL. test_bigquery.py runs this file in an environment that has both."""

import uuid

import pandas as pd
import pyarrow as pa
import pytest
import sqlalchemy as sa
from local_bigquery import bigquery_engine
from random_rules import assert_rules_agree, awkward_rows, counter
from table_contract import assert_reads_odd_types
from warehouse_contract import WarehouseContract, assert_names_the_lost_label, with_a_lost_label

from selbias_checks.tables.database import open_table
from selbias_checks.tables.sql.table import SqlTable


@pytest.fixture(scope="module")
def bigquery():
    with bigquery_engine() as started:
        yield started


@pytest.fixture
def store(bigquery):
    def write(rows, name=None):
        rows = pa.Table.from_pandas(rows, preserve_index=False) if isinstance(rows, pd.DataFrame) else rows
        return bigquery[1].write(name or f"t_{uuid.uuid4().hex}", rows)

    return write


class TestBigQuery(WarehouseContract):
    caseless = None
    odd_names = ("Mixed Case", "select", "50%", "x:y", "größe", "it's")  # BigQuery allows no dot or quote mark.

    @pytest.fixture
    def engine(self, bigquery):
        return bigquery[0]

    @pytest.fixture
    def store(self, store):
        return store


def test_random_rules(bigquery, store, monkeypatch):
    monkeypatch.setattr("random_rules.ODD", "odd name :x")
    engine, name = bigquery[0], store(awkward_rows())
    table = SqlTable(sa.table(name), engine.connect)
    assert_rules_agree(100, table, counter(engine, name), "bigquery", ("meta", "tags"))


@pytest.mark.usefixtures("bigquery")
def test_odd_types():
    query = """select time '12:45:00' as pickup, datetime '9999-12-31 23:59:59.999999' as until,
        struct(1 as a) as tags, b'a' as raw from unnest([1, 2]) union all select null, null, null, null"""
    with open_table("bigquery://", query=query) as table:
        assert_reads_odd_types(table)


def test_json_and_nested_columns_stop_no_check(store):
    query = f"""select *, to_json(channel) as text, to_json(amount) as number, to_json(struct(channel)) as object,
        [amount] as list, struct(gift) as parts from {store(with_a_lost_label())}"""
    with open_table("bigquery://", query=query) as table:
        assert_names_the_lost_label(table)
