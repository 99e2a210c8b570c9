"""What a warehouse must do beyond `SqlContract`: give each check the result that pandas gives."""

import datetime
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sqlalchemy as sa
from engine_checks import WHOLE_CHECKS, orders
from pipeline_tables import COLUMNS, applicants, cut
from sql_tables import SqlContract, statements
from table_contract import arrow

import selbias_checks as sb
from selbias_checks.tables.batches import Periods
from selbias_checks.tables.sql.table import SqlTable


def with_a_lost_label():
    rows = orders(range(8), rows=300)
    return rows[(rows.channel != "shop") | (rows.week < rows.week.max())]


def assert_names_the_lost_label(table, **options):
    result = sb.detect_new_selection_bias(table, batch_by="week", every="week", **options)
    assert [str(region) for region in result.regions] == ["channel = 'shop'"]


class WarehouseContract(SqlContract):
    @pytest.mark.parametrize("check", WHOLE_CHECKS)
    def test_whole_checks(self, load, check):
        check(lambda rows: load(arrow(rows)))

    def test_a_sampled_table_gives_the_result_of_pandas(self, load):
        rows = cut(applicants(4000), "north")
        options = {"columns": COLUMNS, "group_by": "region", "max_rows": 1500}
        result = sb.detect_selection_bias(load(arrow(rows)), **options)
        assert result.verdict == "fail"
        assert result.to_dict() == sb.detect_selection_bias(rows, **options).to_dict()

    def test_the_upstream_check_joins_by_key(self, load):
        raw = pd.DataFrame({"id": [f"doc-{n}" for n in range(2000)], "tier": np.arange(2000) % 5})
        upstream, table = (load(arrow(rows)) for rows in (raw, raw[raw.tier != 3]))
        result = sb.detect_new_selection_bias(table, upstream=upstream, key="id")
        assert [str(region) for region in result.regions] == ["tier = 3"]

    def test_a_table_may_be_named_like_its_column(self, engine, store):
        assert_names_the_lost_label(SqlTable(sa.table(store(with_a_lost_label(), "channel")), engine.connect))

    def test_every_statement_about_a_named_batch_compares_the_bare_column(self, engine, load):
        table, sent = load(arrow(with_a_lost_label())), statements(engine)
        assert_names_the_lost_label(table, batch="2024-02-19")
        assert len(sent) > 3
        assert [text for text in sent[1:] if not re.search(r"week\W? >= (\(DATE )?'202", text)] == []

    def test_the_last_microsecond_of_a_day_stays_in_it(self, load):
        days = [datetime.datetime(2024, 3, day) for day in (1, 2, 3)]
        last = days[1] - datetime.timedelta(microseconds=1)
        zoned = last.replace(tzinfo=datetime.UTC)
        table = load(pa.table({"at": [last], "zoned": [zoned], "text": [str(last)], "offset": [zoned.isoformat()]}))
        for name in table.kinds:
            assert table.count_by_batch(Periods(name, days), [], 0).rows.tolist() == [1, 0], name
            assert table.tally([name]) == {(last,): 1}, name
