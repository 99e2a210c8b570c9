"""Finding CmdStan, and calling cmdstanpy in a child process.

cmdstanpy sets environment variables and log handlers, and conda's CmdStan builds only with its own compiler on the
path. In a child process none of that reaches the caller.
"""

import os
import pickle
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import platformdirs

MIN_VERSION = (2, 37)
"""The oldest that cmdstanpy 2 drives."""


class Unusable(Exception):
    """CmdStan cannot run, for the reason given in a sentence."""


class NotInstalled(Unusable):
    pass


def locate() -> tuple[Path, str]:
    """CmdStan's folder and version: that in CMDSTAN, or else the newest from conda or from cmdstanpy's installer."""
    if named := os.environ.get("CMDSTAN"):
        candidates = [Path(named)]
    else:
        candidates = [Path(sys.prefix, "bin", "cmdstan"), *Path(os.path.expanduser("~/.cmdstan")).glob("cmdstan-*")]
    found = [(version, home) for home in candidates if (version := _version(home))]
    if not found:
        raise (
            Unusable(f"CMDSTAN is {named!r}, which holds no CmdStan.")
            if named
            else NotInstalled("No CmdStan was found.")
        )
    version, home = max(found)
    text = ".".join(map(str, version))
    if version < MIN_VERSION:
        raise Unusable(f"CmdStan {text} in {home} is older than {MIN_VERSION[0]}.{MIN_VERSION[1]}.")
    return home.resolve(), text


def cache_folder() -> Path:
    return platformdirs.user_cache_path("selbias-checks") / "stan"


def sample(home: Path, programs: Path, request: dict[str, Any]) -> dict[str, Any]:
    """Run cmdstan_worker.py on the request and return its answer."""
    with tempfile.TemporaryDirectory(prefix="selbias-") as folder:
        exchange = Path(folder, "exchange.pickle")
        exchange.write_bytes(pickle.dumps({**request, "programs": programs, "cache": cache_folder()}))
        # -P keeps this folder, whose modules have everyday names, off the child's import path.
        command = [sys.executable, "-P", str(Path(__file__).with_name("cmdstan_worker.py")), str(exchange)]
        try:
            child = subprocess.run(command, env=_environment(home), capture_output=True, text=True, errors="replace")
        except OSError as error:
            raise Unusable(f"Python could not be started for cmdstanpy: {error}") from error
        if child.returncode:
            last_words = " ".join(child.stderr.split())[-300:]
            raise Unusable(f"CmdStan in {home} failed: {last_words}")
        return pickle.loads(exchange.read_bytes())


def _version(home: Path) -> tuple[int, ...] | None:
    try:
        match = re.search(
            r"^CMDSTAN_VERSION := (\d+)\.(\d+)\.(\d+)", (home / "makefile").read_text("utf-8"), re.MULTILINE
        )
    except (OSError, UnicodeDecodeError):
        return None
    return tuple(map(int, match.groups())) if match else None


def _environment(home: Path) -> dict[str, str]:
    environment = {**os.environ, "CMDSTAN": str(home)}
    if compilers := sorted(home.parent.glob("*-conda-*-g++")):
        environment |= {"CXX": str(compilers[0]), "PATH": os.pathsep.join([str(home.parent), *os.get_exec_path()])}
    return environment
