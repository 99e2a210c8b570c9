"""Each part of the rule language, written for each warehouse and parsed by SQLGlot. None is run.

test_clients.py runs this file in an environment that has the dialects.
"""

import pytest
import sqlglot
from integration.warehouse_checks import GRAMMARS, Warehouse
from sqlglot import exp

import selbias_checks as sb
from selbias_checks.regions.tokens import COUNT_NAMES

EVERYWHERE = [
    "share - 2*n > 0.1 or price / n between 1 and 2",
    "not (n in (1, 2.5, 4611686018427387905) or flag = true) and n > 4611686018427387905",
    "(share is null or team <> 'a') is not true",
    "seen <= '2024-01-02' and hour(zoned) < 6 and born = '2024-01-02'",
    "length(team) < 200 and line_count(team.body) > 3",
    "team.`the source`.kind in ('web', 3) or team.score > 0.5 or team.at > '2024-01-02'",
]
WITH_REGEX = [
    "contains_word(team, 'café', 'c++')",
    *(f"{name}(team) > 3 and {name}(team) / n < 1" for name in COUNT_NAMES.values()),
]


@pytest.mark.parametrize("driver", GRAMMARS)
def test_rules_are_written_and_counted(driver):
    warehouse = Warehouse(driver)
    regions = list(map(sb.parse_region, EVERYWHERE + WITH_REGEX * (warehouse.grammar != "tsql")))
    for region in regions:
        tree = sqlglot.parse_one(f"SELECT 1 FROM t WHERE {region.sql(warehouse.dialect.name)}", read=warehouse.grammar)
        assert {column.name.lower() for column in tree.find_all(exp.Column)} >= set(region.columns)
    warehouse.table.count([region.filter() for region in regions])
    assert warehouse.sent[-1].count("team") > len(regions)


@pytest.mark.parametrize("driver", ["snowflake", "bigquery", "redshift+psycopg2"])
def test_an_escaped_label_reads_back(driver):
    label, region = "it's\\\n", sb.parse_region("team = 'it''s\\\n'")
    tree = sqlglot.parse_one(region.sql(driver.partition("+")[0]), read=GRAMMARS[driver])
    assert tree.expression.name == label


def test_sql_server_gets_a_long_list_without_parameters():
    warehouse = Warehouse("mssql+pyodbc")
    statements, parse = [], warehouse.parse
    warehouse.parse = lambda statement: (statements.append(statement), parse(statement))[1]
    warehouse.table.count([sb.parse_region(f"team in ({', '.join(repr(f'k{n}') for n in range(2200))})").filter()])
    compiled = statements[-1].compile(dialect=warehouse.dialect, compile_kwargs={"render_postcompile": True})
    assert "'k2199'" in str(compiled)
