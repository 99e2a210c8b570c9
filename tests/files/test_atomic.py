import errno
import os
import stat

import pytest

from selbias_checks.atomic import write_atomically
from selbias_checks.errors import InputError


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def disk_is_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "report.html"
    write_atomically(path, "öld")
    monkeypatch.setattr(os, "fsync", disk_is_full)
    with pytest.raises(InputError, match=r"report\.html: No space left"):
        write_atomically(path, b"new")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], "öld".encode())


def test_a_link_stays_a_link_and_a_private_file_private(tmp_path):
    path, link = tmp_path / "baseline", tmp_path / "latest"
    path.touch(0o600)
    link.symlink_to(path)
    write_atomically(link, "new")
    assert (link.is_symlink(), path.read_text(), stat.S_IMODE(path.stat().st_mode)) == (True, "new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(pipe, "new")
        assert (reader.read(), pipe.is_fifo()) == (b"new", True)
