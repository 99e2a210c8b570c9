import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from selbias_checks.errors import InputError, MissingDependencyError, SelbiasError, SourceError
from selbias_checks.results import RowCounts
from selbias_checks.selection.result import SelectionResult
from selbias_checks.tables.database import open_table
from selbias_checks.tables.sql.verdict_table import append_verdict

RESULT = SelectionResult(
    verdict="inconclusive", reason="It's empty.", options={"on_inconclusive": "fail"}, rows=RowCounts(0, 0, 0)
)


def read(url, **source):
    with open_table(url, **source) as table:
        return list(table.kinds)


@pytest.fixture
def closed_port():
    """Held but not listened on, so that a connection to it is refused."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@127.0.0.1:{port}/db",
        "postgresql://me@127.0.0.1:{port}/db?password=hunter2",
        "nosuch://me:hunter2/db",
        "nosuch:me:hunter2",
        "nosuch://me:hunter2@127.0.0.1:{port}/db",
        "sqlite://me:hunter2@127.0.0.1:{port}",
    ],
)
def test_no_error_shows_the_password(url, closed_port):
    url = url.format(port=closed_port)
    for attempt in (lambda: read(url, table="t"), lambda: append_verdict(url, "t", RESULT, subject="t")):
        with pytest.raises(SelbiasError) as caught:
            attempt()
        assert "hunter2" not in str(caught.value)
        assert caught.value.__cause__ is None


@pytest.mark.parametrize("password", ["x@hunter2", "x@hunter2/y"])
def test_an_unescaped_password_is_not_taken_for_the_host(password):
    with pytest.raises(InputError, match=r"^The database URL has more than one '@'\. .* as %40\.$"):
        read(f"nosuch://me:{password}@127.0.0.1/db", table="t")


def test_a_password_that_the_driver_repeats_is_blanked(tmp_path):
    (tmp_path / "db").touch()
    with pytest.raises(SourceError, match=r"no such table: \*\*\*$"):
        read(f"sqlite:///file:{tmp_path}/db?uri=true&password=hunter2", table="hunter2")


def test_a_missing_driver_is_named():
    with pytest.raises(MissingDependencyError, match="nosuch"):
        read("nosuch://", table="t")


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_a_mistyped_file_is_not_created(dialect, tmp_path):
    with pytest.raises(SourceError, match="no database file"):
        read(f"{dialect}:///{tmp_path}/typo.db", table="t")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("source", [{}, {"table": "t", "query": "select 1"}, {"table": ""}])
def test_one_source_is_needed(source):
    with pytest.raises(InputError, match="either a table or a query"):
        read("sqlite://", **source)


@pytest.mark.parametrize(
    "query", ["select 1 as a;\n", "select 1 as a -- note", "with t as (select 1 a) select a from t"]
)
def test_a_query_may_be_written_as_at_a_prompt(query):
    assert read("sqlite://", query=query) == ["a"]


def test_workers_may_append_to_a_new_table_at_once(tmp_path):
    url = f"sqlite:///{tmp_path}/db"
    with ThreadPoolExecutor(4) as workers:
        list(workers.map(lambda i: append_verdict(url, "main.verdicts", RESULT, subject=f"t{i}"), range(8)))
    with open_table(url, table="verdicts") as table:
        assert table.tally(["verdict", "passed", "reason", "run_id"]) == {("inconclusive", 0, "It's empty.", None): 8}


def test_a_table_of_another_shape_is_left_alone(tmp_path):
    url = f"sqlite:///{tmp_path}/db"
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql("create table loans (amount real)")
    with pytest.raises(SourceError, match="could not be added to 'loans'"):
        append_verdict(url, "loans", RESULT, subject="t")
    assert read(url, table="loans") == ["amount"]


def test_a_name_may_have_a_catalog_and_quoted_dots(tmp_path):
    url = f"duckdb:///{tmp_path}/my-shop.db"
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql('create schema "Raw Data"')
    name = 'my-shop.Raw Data."v1.2"'
    for _ in range(2):
        append_verdict(url, name, RESULT, subject="t")
    with open_table(url, table=name) as table:
        assert (table.source, table.tally(["subject"])) == (name, {("t",): 2})


@pytest.mark.parametrize("name", ["a.b.c.d", "a..b", "a.", '"a'])
def test_a_malformed_name_is_refused(name):
    with pytest.raises(InputError, match=r"catalog\.schema\.name"):
        read("sqlite://", table=name)
