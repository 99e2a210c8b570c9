import errno
import os
import stat
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import pytest

from selbias_checks import storage
from selbias_checks.errors import InputError, MissingDependencyError, SourceError
from selbias_checks.rules_file import expand_rules
from selbias_checks.storage import read_bytes, read_start, shown, update, would_read, write_whole
from selbias_checks.tables.sql.connections import database_files


@pytest.fixture(params=["path", "file", "memory", "s3"])
def folder(request, tmp_path):
    if request.param == "s3":
        return request.getfixturevalue("bucket")
    return str(tmp_path) if request.param == "path" else f"{request.param}://{tmp_path}"


def test_a_file_is_written_and_read_up_to_a_limit(folder):
    file = f"{folder}/known.txt"
    assert read_start(file, 3) is read_start(folder, 3) is None
    for absent in (lambda: read_bytes(file, 10), lambda: update(file, bytes.upper, 10)):
        with pytest.raises(SourceError, match=r"known\.txt: No such file"):
            absent()
    write_whole(file, "b >= 1")
    update(file, lambda old: old + b"\rc >= 2", 6)
    assert read_start(file, 3) == b"b >"
    assert expand_rules(f"@{file}") == ["b >= 1", "c >= 2"]
    with pytest.raises(InputError, match="is larger than"):
        read_bytes(file, 12)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def disk_is_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "report.html"
    write_whole(path, "öld")
    monkeypatch.setattr(os, "fsync", disk_is_full)
    with pytest.raises(InputError, match=r"report\.html: No space left"):
        write_whole(path, b"new")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], "öld".encode())


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_the_next_write_removes_the_draft_of_a_killed_one(tmp_path, monkeypatch, scheme):
    system, _ = fsspec.url_to_fs(folder := f"{scheme}{tmp_path}")
    with monkeypatch.context() as killed:
        killed.setattr(
            storage, "_through_draft", lambda name, write, _, real=storage._through_draft: real(name, write, len)
        )
        killed.setattr(Path, "replace", lambda *_: None)
        killed.setattr(system, "mv", lambda *_: None)
        write_whole(f"{folder}/a", "lost")
        write_whole(f"{folder}/b", "lost")
    write_whole(f"{folder}/a", "new")
    assert sorted(system.cat(system.find(folder)).values()) == [b"lost", b"new"]


def test_a_write_whose_draft_another_removes_starts_again(tmp_path, monkeypatch):
    def overtaken(_):
        monkeypatch.undo()
        write_whole(tmp_path / "a", "first")

    monkeypatch.setattr(os, "fsync", overtaken)
    write_whole(tmp_path / "a", "second")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["second"]


def test_a_file_url_is_decoded_and_a_path_is_not(tmp_path):
    for name in ("my file é.txt", "my%20file.txt"):
        write_whole(tmp_path / name, name)
        assert read_bytes((tmp_path / name).as_uri(), 99) == (tmp_path / name).read_bytes() == name.encode()


def test_a_link_stays_a_link_and_a_private_file_private(tmp_path):
    path, link = tmp_path / "baseline", tmp_path / "latest"
    path.touch(0o600)
    link.symlink_to(path)
    write_whole(link, "new")
    assert (link.is_symlink(), path.read_text(), stat.S_IMODE(path.stat().st_mode)) == (True, "new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_whole(pipe, "new")
        assert (reader.read(), pipe.is_fifo()) == (b"new", True)


def test_a_write_that_breaks_off_on_a_remote_disk_leaves_the_old_file(tmp_path, monkeypatch):
    system, url = fsspec.filesystem("memory"), f"memory://{tmp_path}/report.html"
    write_whole(url, "old")
    whole = system.pipe_file

    def break_off(path, data):
        whole(path, data[:1])
        raise ConnectionResetError("The peer left")

    monkeypatch.setattr(system, "pipe_file", break_off)
    with pytest.raises(InputError, match="The peer left"):
        write_whole(url, "new")
    assert system.cat(f"{tmp_path}/*") == {f"{tmp_path}/report.html": b"old"}


def test_a_write_that_s3_refuses_leaves_the_old_object(bucket, monkeypatch):
    write_whole(url := f"{bucket}/report.html", "old")
    monkeypatch.setitem(fsspec.config.conf["s3"], "s3_additional_kwargs", {"StorageClass": "NO_SUCH_CLASS"})
    for write in (lambda: write_whole(url, "new"), lambda: update(url, bytes.upper, 10)):
        with pytest.raises(InputError, match=r"Cannot write s3://.*storage class"):
            write()
    assert read_bytes(url, 10) == b"old"


def test_local_updates_take_turns_even_through_a_link(tmp_path):
    def append(old):
        time.sleep(0.02)
        return old + b"+"

    write_whole(path := tmp_path / "count", "")
    (link := tmp_path / "link").symlink_to(path)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda name: update(name, append, 10), [path, link] * 3))
    assert path.read_text() == "+" * 6


def test_an_update_on_s3_starts_again_if_another_came_first(bucket, monkeypatch):
    write_whole(url := f"{bucket}/count", "a")

    def overtaken_once(old):
        if old == b"a":
            update(url, lambda same: same + b"b", 10)
        return old + b"c"

    def always_overtaken(old):
        write_whole(url, old + b"d")
        return b"lost"

    update(url, overtaken_once, 10)
    monkeypatch.setattr(storage, "_MOST_ATTEMPTS", 2)
    with pytest.raises(InputError, match="others changed it first"):
        update(url, always_overtaken, 10)
    assert read_bytes(url, 10) == b"abcdd"


def test_it_also_starts_again_if_another_comes_between_opening_and_reading(bucket, monkeypatch):
    write_whole(url := f"{bucket}/count", "a")
    file_type = pytest.importorskip("s3fs").S3File
    read = file_type.read

    def overtaken_once(file, size):
        monkeypatch.setattr(file_type, "read", read)
        write_whole(url, "ab")
        return read(file, size)

    monkeypatch.setattr(file_type, "read", overtaken_once)
    update(url, lambda old: old + b"c", 10)
    assert read_bytes(url, 10) == b"abc"


def test_a_client_that_would_drop_the_condition_updates_nothing(bucket, monkeypatch):
    write_whole(url := f"{bucket}/count", "a")
    request = fsspec.filesystem("s3").s3.meta.service_model.operation_model("PutObject").input_shape
    monkeypatch.delitem(request.members, "IfMatch")
    with pytest.raises(MissingDependencyError, match="aiobotocore"):
        update(url, bytes.upper, 10)
    assert read_bytes(url, 10) == b"a"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("s3://id:se/c@ret@bucket/a.csv", "s3://***@bucket/a.csv"),
        ("https://secret@host/a.csv?sig=secret", "https://***@host/a.csv"),
        ("simplecache::sftp://ann:secret@host/a.csv", "simplecache::sftp://***@host/a.csv"),
        ("s3://bucket/ann@home/part-?.csv", "s3://bucket/ann@home/part-?.csv"),
        ("what?a=b.csv", "what?a=b.csv"),
    ],
)
def test_a_location_is_shown_without_its_secrets(url, expected):
    assert shown(url) == expected


def test_no_error_quotes_a_secret(bucket):
    server, secret = fsspec.config.conf["s3"]["endpoint_url"], "hunter" + "2"
    for url in (f"{server}/absent/a?sig={secret}", f"s3://id:{secret}@absent/a", f"unknown://ann:{secret}@host/a"):
        for use in (lambda url: read_bytes(url, 10), lambda url: write_whole(url, "new")):
            with pytest.raises((InputError, SourceError)) as error:
                use(url)
            assert secret not in "".join(traceback.format_exception(error.value))


def test_an_output_is_known_to_be_part_of_a_source(folder, tmp_path):
    (tmp_path / "data").mkdir()
    write_whole(file := f"{folder}/data/a.csv", "x")
    for source in ("data/a.csv", "data", "data/", "d*/*.csv", "da*a", "**/a**.csv"):
        assert would_read(f"{folder}/{source}", file)
        assert not would_read(f"{folder}/{source}", f"{folder}/data.html")
    assert would_read(f"{folder}/data", f"{folder}/data/new.html")
    assert would_read(f"{folder}/data/*.csv", f"{folder}/data/new.csv")
    assert not would_read(f"{folder}/data/*.csv", f"{folder}/data/new.html")


def test_so_is_a_link_to_it(tmp_path):
    (folder := tmp_path / "data").mkdir()
    (file := tmp_path / "a.parquet").touch()
    (folder / "part").symlink_to(file)
    (tmp_path / "soft").symlink_to(file)
    (tmp_path / "hard").hardlink_to(file)
    assert all(would_read(source, tmp_path / name) for name in ("soft", "hard") for source in (file, folder))


def test_the_files_of_a_database():
    for url in ("sqlite:///a b.db", "duckdb:///a b.db", "sqlite:///file:a%20b.db?mode=ro&uri=true"):
        assert {"a b.db", "a b.db-wal", "a b.db.wal"} <= set(database_files(url))
    for url in ("sqlite://", "duckdb:///:memory:", "sqlite:///file:a?mode=memory&uri=true", "postgresql://host/shop"):
        assert database_files(url) == []
