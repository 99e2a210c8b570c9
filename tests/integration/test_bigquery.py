"""BigQuery's dialect over ZetaSQL, in an environment of their own, since they pin Google's libraries."""

from environments import ROOT, Environment


def test_bigquery(tmp_path):
    environment = Environment(tmp_path, borrow="selbias-checks")
    environment.install("sqlalchemy-bigquery", "zetasql", "pytest", constraints="clients.txt")
    options = ["--noconftest", "-p", "no:cacheprovider", "-W", "default", "--tb=short"]
    done = environment.run("python", "-m", "pytest", *options, "tests/integration/bigquery_checks.py", cwd=ROOT)
    assert done.returncode == 0, done.stdout
