import shlex

import pytest

from selbias_checks.cli import main


@pytest.fixture
def selbias(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and gives its exit code, standard output and standard error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SELBIAS_URL", raising=False)

    def run(line):
        code = main(shlex.split(line))
        return code, *capsys.readouterr()

    return run
