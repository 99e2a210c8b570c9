"""A throwaway Trino server on 127.0.0.1 with one Iceberg catalog, for the integration tests and the benchmarks."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

_JAVA_OPTIONS = [
    "-Xmx2G",
    "-XX:TieredStopAtLevel=1",  # Short queries never repay full compilation.
    "-XX:ReservedCodeCacheSize=256M",
    "-Djava.net.preferIPv4Stack=true",
    "-Djdk.attach.allowAttachSelf=true",
    "-Dcom.amazonaws.sdk.disableEc2Metadata=true",
    "-Daws.disableEc2Metadata=true",
    "-Duser.timezone=UTC",
]
_STARTING_SECONDS = 300


def find_trino():
    """The conda environment that holds the server; None if there is none."""
    prefix = os.environ.get("SELBIAS_TEST_TRINO_PREFIX")
    return Path(prefix) if prefix and Path(prefix, "opt", "trino-server").is_dir() else None


@contextmanager
def trino_server(prefix):
    """Yield the URL of the empty schema `iceberg.checks` on a new server."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="trino-") as name:
        folder, home = Path(name), prefix / "opt" / "trino-server"
        _configure(folder, home, port)
        command = [prefix / "bin" / "java", *_JAVA_OPTIONS, "-Dconfig=config.properties", "-cp", home / "lib" / "*"]
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(
                [*command, "io.trino.server.TrinoServer"],
                cwd=folder,
                env=os.environ | {"AWS_EC2_METADATA_DISABLED": "true"},
                stdout=log,
                stderr=log,
            ) as server,
        ):
            try:
                url = f"trino://tester@127.0.0.1:{port}/iceberg/checks"
                _create_schema(url, server, folder / "log")
                yield url
            finally:
                server.kill()


def _configure(folder, home, port):
    for part in ("plugin", "catalog"):
        (folder / part).mkdir()
    (folder / "plugin" / "iceberg").symlink_to(home / "plugin" / "iceberg")
    server = {
        "node.environment": "test",
        "node.id": "only",
        **dict.fromkeys(("node.bind-ip", "node.internal-address", "node.external-address"), "127.0.0.1"),
        "http-server.http.port": port,
        "http-server.log.enabled": "false",
        "discovery.uri": f"http://127.0.0.1:{port}",
        "web-ui.enabled": "false",
        "plugin.dir": folder / "plugin",
        "catalog.config-dir": folder / "catalog",
        "task.concurrency": 1,
        "query.max-length": 50_000_000,  # The tests write a whole table in one statement.
    }
    iceberg = {
        "connector.name": "iceberg",
        "iceberg.catalog.type": "TESTING_FILE_METASTORE",
        "hive.metastore.catalog.dir": (folder / "tables").as_uri(),
        "iceberg.max-partitions-per-writer": 2000,
        "iceberg.extended-statistics.collect-on-write": "false",
    }
    for file, settings in {"config.properties": server, "catalog/iceberg.properties": iceberg}.items():
        (folder / file).write_text("".join(f"{key}={value}\n" for key, value in settings.items()))


def _create_schema(url, server, log):
    """The server answers some time before it can run a query that reads a table."""
    engine, deadline = sa.create_engine(url, poolclass=sa.NullPool), time.monotonic() + _STARTING_SECONDS
    while True:
        assert server.poll() is None, log.read_text()
        try:
            if "SERVER STARTED" in log.read_text():
                with engine.begin() as connection:
                    connection.exec_driver_sql("create schema if not exists iceberg.checks")
                    connection.exec_driver_sql("create table if not exists ready as select 1 as n").all()
                    connection.exec_driver_sql("select * from ready").all()
                    connection.exec_driver_sql("drop table ready")
                return
        except sa.exc.DBAPIError:
            if time.monotonic() > deadline:
                raise
        assert time.monotonic() < deadline + 10, log.read_text()
        time.sleep(0.5)
