"""The anti-join gives the same answers wherever the tables live."""

import itertools

import polars as pl
import pyarrow as pa
import pytest
import sqlalchemy as sa
from keyed_tables import KeyContract, by_key, corpus
from sql_tables import write

import selbias_checks as sb
from selbias_checks.tables.files import opening
from selbias_checks.tables.sql.table import SqlTable


class TestFrames(KeyContract):
    @pytest.fixture(params=["pandas", "lazy"])
    def load(self, request):
        return (lambda rows: rows) if request.param == "pandas" else (lambda rows: pl.from_pandas(rows).lazy())


@pytest.fixture
def in_sqlite():
    engine = sa.create_engine("sqlite://", poolclass=sa.StaticPool)
    yield lambda rows: SqlTable(sa.table(write(engine, rows)), engine.connect)
    engine.dispose()


@pytest.fixture
def in_file(tmp_path, monkeypatch):
    """As if it were too large to hold."""
    monkeypatch.setattr(opening, "MOST_BYTES_HELD", -1)
    paths = (tmp_path / f"{n}.parquet" for n in itertools.count())

    def load(rows):
        rows.to_parquet(path := next(paths), index=False)
        return path

    return load


class TestSqlite(KeyContract):
    @pytest.fixture
    def load(self, in_sqlite):
        return in_sqlite


class TestFiles(KeyContract):
    @pytest.fixture
    def load(self, in_file):
        return in_file


def test_a_frame_or_a_file_takes_a_table_from_anywhere_and_draws_the_same_rows(in_sqlite, in_file):
    raw, _ = corpus(900)
    raw["metadata"] = [{"source": source} for source in raw.pop("source")]
    kept = raw[[entry["source"] != "books" for entry in raw.metadata]][["id"]]
    pairs = [
        (in_sqlite(kept), pa.table(raw)),
        (in_file(kept), raw),
        (kept, in_file(raw)),
        (in_sqlite(kept), in_file(raw)),
    ]
    first, *others = ((r.losses, r.groups) for r in (by_key(*pair, max_rows=300, examples=True) for pair in pairs))
    assert str(first[0][0].region) == "metadata.source = 'books'"
    assert others == [first] * 3


def test_a_database_is_never_written_to_for_a_join(in_sqlite):
    raw, _ = corpus(20)
    with pytest.raises(sb.InputError, match="must be there too"):
        by_key(raw, in_sqlite(raw))


def test_the_reports_query_runs_on_the_upstream_table(in_sqlite):
    from selbias_checks.report.upstream_words import describe

    raw, _ = corpus(600)
    upstream = in_sqlite(raw)
    result = by_key(in_sqlite(raw[raw.text.str.len() > 99]), upstream)
    with upstream.connect() as connection:
        assert len(connection.exec_driver_sql(describe(result).steps[0].query).all()) == result.keys.lost
