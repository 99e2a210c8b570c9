import pytest
import sqlalchemy as sa
from sql_tables import SqlContract, url_of, write
from table_contract import MESSY, TOKEN, assert_reads_odd_types, by_key

from selbias_checks.errors import InputError, SourceError
from selbias_checks.tables.database import open_table
from selbias_checks.tables.filters import IsNull, OneOf


class TestPostgres(SqlContract):
    caseless = "caseless"

    @pytest.fixture
    def engine(self, postgres):
        with postgres.begin() as connection:
            connection.exec_driver_sql(
                "create collation caseless (provider = icu, locale = 'und-u-ks-level1', deterministic = false);"
                "alter role tester set timezone = 'America/Los_Angeles'"
            )
        postgres.dispose()
        return postgres


def test_types_that_only_postgres_has(postgres):
    with postgres.begin() as connection:
        connection.exec_driver_sql("""
            create type mood as enum ('calm', 'cross');
            create table t (amount numeric, share real, mood mood, day date, id uuid, tags json);
            insert into t values
                (1.5, 0.1, 'calm', '2024-01-01', gen_random_uuid(), '[1]'),
                ('NaN', 'NaN', 'cross', '2024-01-01', gen_random_uuid(), '[2]'),
                ('Infinity', 0.1, 'calm', null, null, null)
        """)
    with open_table(url_of(postgres), table="public.t") as table:
        assert list(table.kinds.values()) == ["number", "number", "text", "date", "text", "other"]
        assert by_key(table, ["amount"])[()].values.tolist() == [[1.5]]
        for name in ("amount", "share", "mood", "day", "id"):
            tally = table.tally([name])
            assert table.count(
                [IsNull(name) if value is None else OneOf(name, (value,)) for (value,) in tally]
            ) == list(tally.values())
        with pytest.raises(InputError, match="nested values"):
            table.tally(["tags"])


def test_odd_types(postgres):
    query = f"""select interval '25:00:00.5' as wait, time '12:45' as pickup, 0.1::real as rate,
        '{TOKEN}'::uuid as token, timestamp '9999-12-31 23:59:59.999999' as until,
        '[1]'::json as tags, 'a'::bytea as raw
        from generate_series(1, 2) union all select null, null, null, null, null, null, null"""
    with open_table(url_of(postgres), query=query) as table:
        assert_reads_odd_types(table)


def test_values_that_python_cannot_hold_stop_no_check(postgres):
    numbers = ", ".join(f"1 as n{i}" for i in range(12))
    query = f"""select {numbers}, timestamptz 'infinity' as valid_to, array[date 'infinity'] as ends, due
        from (select '2024-03-01' from generate_series(1, 2500) union all select '2024-02-30') days (due)"""
    with open_table(url_of(postgres), query=query) as table:
        assert {table.kinds[f"n{i}"] for i in range(12)} == {"number"}
        assert table.tally(["valid_to"]) == {(None,): 2501}
        assert table.kinds["due"] == "text"


def test_a_lost_connection_is_an_error(postgres):
    with open_table(url_of(postgres), table=write(postgres, MESSY)) as table:
        table.resolve_number("x")
        with postgres.begin() as connection:
            others = (
                "from pg_stat_activity where usename = 'tester' and pid <> pg_backend_pid() and datname is not null"
            )
            connection.execute(sa.text(f"select pg_terminate_backend(pid, 5000) {others}"))
        with pytest.raises(SourceError, match="connection"):
            by_key(table, ["x"])


def test_reading_commits_nothing(postgres):
    with postgres.begin() as connection:
        connection.exec_driver_sql("""
            create table log (n int);
            create function noisy() returns int as 'insert into log values (1) returning n' language sql
        """)
    with open_table(url_of(postgres), query="select noisy() as n") as table:
        assert table.tally(["n"]) == {(1,): 1}
    with postgres.connect() as connection:
        assert connection.scalar(sa.text("select count(*) from log")) == 0
