"""The anti-join on database servers, in Spark, and for a Hugging Face dataset."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa
from keyed_tables import KeyContract, by_key, corpus
from sql_tables import url_of, write

from selbias_checks.tables.database import open_table
from selbias_checks.tables.sql.table import SqlTable

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")


def nested_corpus():
    raw, _ = corpus(900)
    raw["vector"] = list(np.random.default_rng(0).normal(size=(len(raw), 8)))
    gone = (raw.source == "code") | (raw.vector.str[0] > 0.8)
    return raw.assign(metadata=[{"source": source} for source in raw.pop("source")]), gone


def assert_both_are_found(result):
    assert {loss.description or str(loss.region) for loss in result.losses} == {
        "metadata.source = 'code'",
        "vector far along one direction",
    }


class TestServers(KeyContract):
    @pytest.fixture(params=["postgres", "mariadb"])
    def engine(self, request):
        return request.getfixturevalue(request.param)

    @pytest.fixture
    def load(self, engine):
        return lambda rows: SqlTable(sa.table(write(engine, rows)), engine.connect)

    def test_tables_that_were_opened_apart_are_joined_in_their_database(self, engine):
        """Large enough that a join which compared every pair of rows would take minutes."""
        raw = pd.DataFrame({"id": [f"doc-{n}" for n in range(30_000)], "tier": np.arange(30_000) % 5})
        with (
            open_table(url_of(engine), table=write(engine, raw)) as upstream,
            open_table(url_of(engine), query=f"select id from {upstream.source} where tier <> 3") as table,
        ):
            assert [*map(str, by_key(table, upstream).regions)] == ["tier = 3"]


class TestSpark(KeyContract):
    @pytest.fixture
    def load(self, spark, tmp_path_factory):
        def convert(rows):
            path = tmp_path_factory.mktemp("frame") / "rows.parquet"
            pq.write_table(pa.Table.from_pandas(rows, preserve_index=False), path, coerce_timestamps="us")
            return spark.read.parquet(str(path))

        return convert

    def test_structs_and_vectors(self, load):
        raw, gone = nested_corpus()
        assert_both_are_found(by_key(load(raw[~gone]), load(raw)))


def test_a_dataset_against_what_its_own_filter_left(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    datasets = pytest.importorskip("datasets")
    raw, gone = nested_corpus()
    dataset = datasets.Dataset.from_pandas(raw)
    assert_both_are_found(by_key(dataset.select(np.flatnonzero(~gone)), dataset))
