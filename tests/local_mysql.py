"""A throwaway MySQL or MariaDB server on 127.0.0.1, for the integration tests."""

import getpass
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path


def find_mariadb():
    """The server's program, which Debian keeps off a user's PATH; None if there is none."""
    return shutil.which("mariadbd", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


def find_mysql():
    """The server's program in its conda environment; None if there is none."""
    prefix = os.environ.get("SELBIAS_TEST_MYSQL_PREFIX")
    return shutil.which("mysqld", path=f"{prefix}/bin") if prefix else None


@contextmanager
def mysql_server(program):
    """Yield the URL of a new server of either kind, whose default collation ignores letter case and accents."""
    password = secrets.token_hex(8)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="mysql-") as folder:
        common = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        common += ["--innodb-flush-log-at-trx-commit=0"]
        if Path(program).name == "mariadbd":
            common += ["--innodb-log-file-size=8M"]
            install, settings = ["mariadb-install-db", *common, "--skip-test-db"], []
        else:
            install, settings = [program, *common, "--initialize-insecure"], ["--mysqlx=OFF", "--skip-log-bin"]
        subprocess.run(install, check=True, capture_output=True)
        Path(folder, "start.sql").write_text(
            f"create database checks;\ncreate user tester@'127.0.0.1' identified by '{password}';\n"
            "grant all on *.* to tester@'127.0.0.1';\n"
        )
        settings += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket", "--skip-name-resolve"]
        settings += ["--character-set-server=utf8mb4", f"--init-file={folder}/start.sql"]
        settings += [f"--log-error={folder}/log.err"]
        with subprocess.Popen([program, *common, *settings], stderr=subprocess.DEVNULL) as server:
            try:
                log, deadline = Path(folder, "log.err"), time.monotonic() + 120
                while not (log.exists() and "ready for connections" in log.read_text()):
                    assert server.poll() is None, log.read_text()
                    assert time.monotonic() < deadline, log.read_text()
                    time.sleep(0.1)
                yield f"mysql+pymysql://tester:{password}@127.0.0.1:{port}/checks"
            finally:
                server.kill()
