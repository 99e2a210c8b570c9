"""Client libraries that cannot share the main environment: the warehouses' dialects, and Spark Connect's client."""

import pytest
from environments import ROOT, Environment

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")

SERVES_CONNECT = True
DIALECTS = [
    "snowflake-sqlalchemy",
    "sqlalchemy-bigquery",
    "sqlalchemy-redshift",
    "databricks-sqlalchemy",
    "trino",
    "pyathena",
]


@pytest.fixture(scope="module")
def run_checks(tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("clients"), borrow="selbias-checks")
    environment.install(*DIALECTS, "sqlglot", "pyspark-client", "pytest", constraints="clients.txt")

    def run(file, **variables):
        options = ["--noconftest", "-p", "no:cacheprovider", "-W", "default", "--tb=short"]
        done = environment.run("python", "-m", "pytest", *options, f"tests/integration/{file}", cwd=ROOT, **variables)
        assert done.returncode == 0, done.stdout

    return run


def test_statements_compile_for_each_warehouse(run_checks):
    run_checks("warehouse_checks.py")


def test_rules_compile_for_each_warehouse(run_checks):
    run_checks("rule_checks.py")


def test_spark_connect(run_checks, spark):
    port = spark.conf.get("spark.connect.grpc.binding.port")
    run_checks("connect_checks.py", SELBIAS_TEST_SPARK_URL=f"sc://127.0.0.1:{port}")
