"""Exit codes and clean-up of the real process, when its streams fail or it is told to stop."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")

SELBIAS = [sys.executable, "-m", "selbias_checks.cli"]


def test_bad_input_exits_2_though_the_message_cannot_be_written():
    with open("/dev/full", "w") as full:
        assert subprocess.run([*SELBIAS, "check"], stderr=full).returncode == 2


@pytest.mark.parametrize("flag", ["--version", "--help"])
def test_output_that_cannot_be_written_exits_2_with_the_cause(flag):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*SELBIAS, flag], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "No space left" in done.stderr


def test_a_remark_that_cannot_be_written_leaves_the_verdict(tmp_path):
    (tmp_path / "t.csv").write_text("Title\nx,y\na,b\nc,d\n")
    with open("/dev/full", "w") as full:
        done = subprocess.run([*SELBIAS, "check", tmp_path / "t.csv"], stdout=subprocess.PIPE, stderr=full, text=True)
    assert (done.returncode, done.stdout.split()[0]) == (3, "INCONCLUSIVE")


@pytest.mark.parametrize(("name", "code"), [("SIGTERM", -15), ("SIGINT", 130)])
def test_a_signal_leaves_no_copy_of_the_table(tmp_path, name, code):
    with subprocess.Popen(
        [*SELBIAS, "check", "/dev/stdin"],
        stdin=subprocess.PIPE,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job inherits it ignored.
    ) as process:
        process.stdin.write(b"x,y\n" + b"1,2\n" * 50_000)
        process.stdin.flush()
        while not any(path.is_file() for path in tmp_path.glob("*/*")):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(getattr(signal, name))
        assert process.wait(60) == code
    assert list(tmp_path.iterdir()) == []
