"""Real components, started on 127.0.0.1 by the first test that needs each."""

import importlib.util
import shutil
import sys

import pytest
import sqlalchemy as sa
from components import missing
from environments import ROOT, run
from local_mysql import find_mariadb, find_mysql, mysql_server
from local_postgres import find_postgres, postgres_server
from local_spark import spark_session
from local_trino import find_trino, trino_server


@pytest.fixture(scope="session")
def postgres_url():
    if not (programs := find_postgres()) or not importlib.util.find_spec("psycopg"):
        missing("Postgres", "install the server (apt-get install postgresql) and run make test-integration")
    with postgres_server(programs) as url:
        yield url


@pytest.fixture
def postgres(postgres_url):
    """An engine on an empty database."""
    engine = sa.create_engine(postgres_url)
    with engine.begin() as connection:
        connection.exec_driver_sql("drop schema public cascade; create schema public")
    yield engine
    engine.dispose()


@pytest.fixture(scope="session")
def mariadb_url():
    if not (program := find_mariadb()) or not importlib.util.find_spec("pymysql"):
        missing("MariaDB", "install the server (apt-get install mariadb-server) and run make test-integration")
    with mysql_server(program) as url:
        yield url


@pytest.fixture(scope="session")
def mysql_url():
    if not (program := find_mysql()) or not importlib.util.find_spec("pymysql"):
        missing("MySQL", "install micromamba and run make test-integration")
    with mysql_server(program) as url:
        yield url


@pytest.fixture
def mariadb(mariadb_url):
    """An engine on an empty database."""
    yield from _emptied(mariadb_url)


@pytest.fixture
def mysql(mysql_url):
    """An engine on an empty database."""
    yield from _emptied(mysql_url)


def _emptied(url):
    engine = sa.create_engine(url)
    with engine.begin() as connection:
        for statement in ("drop database checks", "create database checks", "use checks"):
            connection.exec_driver_sql(statement)
    yield engine
    engine.dispose()


@pytest.fixture(scope="module")
def trino_url():
    """Each module starts its own server, which would otherwise hold its memory through the later ones."""
    if not (prefix := find_trino()) or not importlib.util.find_spec("trino"):
        missing("Trino", "install micromamba and run make test-integration")
    with trino_server(prefix) as url:
        yield url


@pytest.fixture
def trino(trino_url):
    """An engine on the schema `iceberg.checks`, in a session outside UTC. The tables of earlier tests stay."""
    engine = sa.create_engine(trino_url, connect_args={"timezone": "America/Los_Angeles"})
    yield engine
    engine.dispose()


@pytest.fixture(scope="module")
def spark(request):
    if not shutil.which("java") or not importlib.util.find_spec("pyspark"):
        missing(
            "Spark", "install Java 17 or newer (apt-get install default-jre-headless) and run make test-integration"
        )
    with spark_session(connect=getattr(request.module, "SERVES_CONNECT", False)) as session:
        yield session


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A new git repository of the working tree's files, less those that git ignores."""
    folder = tmp_path_factory.mktemp("repository")
    listed = run(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], ROOT)
    if listed.returncode:
        missing("A git clone", "run these tests in one")
    for name in listed.stdout.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "--no-verify", "--message", "Copy the working tree"]):
        done = run(["git", *identity, *step], folder)
        assert done.returncode == 0, done.stdout
    return folder


@pytest.fixture(scope="session")
def wheel(repository, tmp_path_factory):
    """Built from the source distribution, as a release is."""
    folder = tmp_path_factory.mktemp("dist")
    done = run([sys.executable, "-m", "build", "--outdir", folder, repository], folder)
    assert done.returncode == 0, done.stdout
    return next(folder.glob("*.whl"))
