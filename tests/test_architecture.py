"""Heavy imports wait until they are needed. The layers are in pyproject.toml, and `make lint` checks them."""

import subprocess
import sys


def test_importing_the_package_and_its_command_loads_nothing_heavy():
    code = "import sys, selbias_checks, selbias_checks.cli.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "selbias_checks.cli.app" in loaded
    assert {"torch", "great_expectations", "pandera", "matplotlib"}.isdisjoint(loaded)
