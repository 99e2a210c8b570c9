"""What Python's checks take beside frames: paths, URLs and Hugging Face datasets, whether held in memory or not."""

import datetime
import gc
import json
import tempfile
import traceback

import deltalake
import duckdb
import fsspec
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

from selbias_checks.errors import InputError, SourceError
from selbias_checks.storage import write_whole
from selbias_checks.tables.files import arrow, opening, scratch
from selbias_checks.tables.files.paths import matches
from selbias_checks.tables.filters import IsNull
from selbias_checks.tables.sources import as_table, read_table

RECORDS = [
    {"id": n, "text": "word " * 30 * n + "end", "meta": {"day": "2024-03-01", "tags": ["a"] * n}, "vector": [0.5, n]}
    for n in range(6)
]
CORPUS = pa.Table.from_pylist(RECORDS)


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(opening, "MOST_BYTES_HELD", 300)


def ids(source):
    return sorted(as_table(source).sample_rows(["id"], None, 0)["id"])


def write_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=2)


WRITERS = {
    "jsonl": lambda table, path: path.write_text("\n".join(map(json.dumps, table.to_pylist()))),
    "parquet": pyarrow.parquet.write_table,
    "feather": pyarrow.feather.write_feather,
    "arrow": write_stream,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_shards_are_one_table_with_their_nested_columns(tmp_path, large, suffix):
    for start in (0, 3):
        WRITERS[suffix](CORPUS.slice(start, 3), tmp_path / f"part-{start}.{suffix}")
    table = as_table(tmp_path)
    assert not table.in_memory
    assert list(as_table(tmp_path, ["id"]).kinds) == ["id"]
    assert pa.table(table.database.sql("FROM file ORDER BY id")).to_pylist() == RECORDS


def test_a_small_file_is_held_with_its_nested_columns(tmp_path):
    pyarrow.parquet.write_table(CORPUS, path := tmp_path / "t.parquet")
    table = as_table(str(path))
    assert (table.in_memory, table.source) == (True, str(path))
    assert table.sample_rows(["meta"], None, 0)["meta"].tolist() == [record["meta"] for record in RECORDS]


def test_there_is_memory_for_the_largest_block_of_a_file(tmp_path, large, monkeypatch):
    monkeypatch.setattr(scratch, "_MEGABYTES", 8)
    monkeypatch.setattr(scratch, "_MOST_THREADS", 1)
    documents = pa.table({"text": [f"{n} " + "word " * 4000 for n in range(1000)]})
    pyarrow.parquet.write_table(documents, path := tmp_path / "t.parquet", use_dictionary=False, compression="none")
    table = as_table(path)
    assert table.database.sql("SELECT min(strlen(text)) FROM file").fetchall() == [(20_002,)]


@pytest.mark.parametrize(("suffix", "most_bytes"), [("parquet", 0), ("parquet", 1e6), ("csv", 1e6)])
def test_times_are_read_as_in_the_frame_that_was_saved(tmp_path, monkeypatch, suffix, most_bytes):
    monkeypatch.setattr(opening, "MOST_BYTES_HELD", most_bytes)
    frame = pd.DataFrame({"wait": pd.to_timedelta([-1.5, 900.25, None], "h"), "at": [None, None, datetime.time(9, 5)]})
    if suffix == "parquet":
        frame = frame.assign(**{f: pd.period_range("2024-02-03", periods=3, freq=f) for f in ("h", "W", "M", "Q-MAR")})
    getattr(frame, f"to_{suffix}")(path := tmp_path / f"t.{suffix}", index=False)
    saved, given = (as_table(source).sample_rows(list(frame), None, 0) for source in (path, frame))
    pd.testing.assert_frame_equal(saved, given, check_dtype=False)


def test_a_json_column_is_text(tmp_path):
    path = tmp_path / "t.parquet"
    with duckdb.connect() as database:
        database.sql("""SELECT unnest(['{"a": 1}', '5', '6', NULL])::JSON AS extra""").write_parquet(str(path))
    assert as_table(path).sample_rows(["extra"], None, 0)["extra"].tolist() == ['{"a": 1}', "5", "6", pd.NA]


def test_a_named_index_is_a_column_however_pandas_stores_it(tmp_path):
    for index in (pd.RangeIndex(10, 16, 2, name="id"), pd.Index([10, 14, 12], name="id")):
        pd.DataFrame({"x": 1.5}, index).to_parquet(path := tmp_path / "t.parquet")
        assert ids(path) == [10, 12, 14]


def test_temporary_files_last_as_long_as_the_table(tmp_path, large, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    write_stream(CORPUS, path := tmp_path / "t.arrow")
    table = as_table(path)
    gc.collect()
    assert table.count([IsNull("id")]) == [0]
    del table
    gc.collect()
    assert list(tmp_path.iterdir()) == [path]


def test_python_takes_the_options_for_a_file_and_logs_its_remarks(tmp_path, caplog):
    (path := tmp_path / "t.csv").write_text("Title\nid;x\n1.000;1.10\n2.000;1.1\n")
    table = read_table(path, decimal=",", text_columns=["x"])
    assert table.sample_rows(["id", "x"], None, 0).to_dict("list") == {"id": [1000, 2000], "x": ["1.10", "1.1"]}
    assert "t.csv: Took line 2 as the header" in caplog.text


def test_a_dataset_has_only_the_rows_that_its_steps_left(tmp_path, large):
    datasets = pytest.importorskip("datasets")
    whole = datasets.Dataset(CORPUS)
    kept = whole.filter(lambda row: row["id"] % 2).shuffle(seed=0).with_format("numpy", columns=["id"])
    assert (ids(whole), ids(kept), ids(whole.select([4, 4])), ids(whole.select([]))) == (
        [*range(6)],
        [1, 3, 5],
        [4, 4],
        [],
    )

    assert list(as_table(kept, ["ID"]).kinds) == ["id"]

    datasets.DatasetDict(train=kept).save_to_disk(tmp_path)
    write_stream(CORPUS, tmp_path / "train" / "cache-1.arrow")
    assert ids(tmp_path / "train") == [1, 3, 5]
    for splits in (tmp_path, datasets.DatasetDict(train=kept)):
        with pytest.raises(InputError, match="splits"):
            as_table(splits)


@pytest.fixture(params=["memory", "s3"])
def store(request, tmp_path):
    return request.getfixturevalue("bucket") if request.param == "s3" else f"memory://{tmp_path}"


def test_a_url_names_a_file_a_folder_or_a_pattern(store):
    for n in (1, 2):
        write_whole(f"{store}/run=1/t/id={n}/part.parquet", pd.DataFrame({"x": [0.5]}).to_parquet())
        write_whole(f"{store}/{n}.csv", f"id,x\n{n},0.5\n")
    write_whole(f"{store}/run=1/t/_SUCCESS", "")
    assert ids(f"{store}/1.csv") == [1]
    assert ids(f"{store}/?.csv") == ids(f"{store}/run=1/t/") == ids(f"{store}/run=1/t/*/*.parquet") == [1, 2]
    assert list(as_table(f"{store}/run=1/t").kinds) == ["x", "id"]
    assert matches(f"{store}/*.csv") == [f"{store}/1.csv", f"{store}/2.csv"]

    write_whole(f"{store}/3.csv", "id,x\n1,2\n3,4\n5,6\n7\n")
    with pytest.raises(InputError, match=r"3\.csv.*Line: 5") as error:
        as_table(f"{store}/*.csv")
    assert "downloads" not in str(error.value)
    for absent, message in (("4.csv", "No such file"), ("*.tsv", "No file matches")):
        with pytest.raises(SourceError, match=message):
            as_table(f"{store}/{absent}")


def test_a_delta_table_at_a_url_is_read_whole_or_refused(store, tmp_path):
    deltalake.write_deltalake(tmp_path, pd.DataFrame({"id": range(4), "g": "a"}), partition_by="g")
    deltalake.DeltaTable(tmp_path).delete("id >= 2")
    for file in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        write_whole(f"{store}/t/{file.relative_to(tmp_path)}", file.read_bytes())
    assert ids(f"{store}/t") == [0, 1]
    for inside in ("g=a", "*/*.parquet"):
        with pytest.raises(InputError, match=r"Delta Lake.*Name that folder"):
            as_table(f"{store}/t/{inside}")


def test_a_name_in_a_store_stays_inside_the_temporary_folder(tmp_path):
    write_whole(f"memory://{tmp_path}/t/../a.csv", "id\n1\n")
    with pytest.raises(InputError, match="out of its folder"):
        as_table(f"memory://{tmp_path}/t")


def test_a_signed_url_is_read_and_its_signature_is_kept_out(bucket):
    write_whole(f"{bucket}/good.csv", "id\n1\n")
    write_whole(f"{bucket}/bad.parquet", "no")
    good, bad, absent = (fsspec.filesystem("s3").sign(f"{bucket}/{name}") for name in ("good.csv", "bad.parquet", "a"))
    assert (ids(good), as_table(good).source) == ([1], good.partition("?")[0])
    for url in (bad, absent):
        with pytest.raises(SourceError) as error:
            as_table(url)
        assert "Signature" not in "".join(traceback.format_exception(error.value))


def test_small_batches_are_gathered_into_parts_of_a_bounded_size(monkeypatch):
    monkeypatch.setattr(arrow, "_GROUP_BYTES", 2000)
    assert [len(part) for part in arrow.gathered([pa.record_batch({"x": range(100)})] * 7)] == [300, 300, 100]
