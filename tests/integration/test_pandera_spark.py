"""`pandera.pyspark`, in an environment of its own: it does not import with pandas 3."""

import importlib.util
import shutil

from components import missing
from environments import ROOT, Environment

SCRIPT = """
import pandera.pyspark as pa, pytest
from local_spark import spark_session
from pandera.errors import SchemaDefinitionError, SchemaError, SchemaWarning
from pipeline_tables import COLUMNS, applicants, cut
from selbias_checks.pandera import no_linear_selection_bias

def check(**options):
    return no_linear_selection_bias(COLUMNS, method="edge", **options)

with spark_session() as spark:
    whole, part = (spark.createDataFrame(rows[COLUMNS]) for rows in (applicants(1500), cut(applicants(1500))))
    assert not pa.DataFrameSchema(checks=check()).validate(whole).pandera.errors
    with pytest.raises(SchemaError, match="no_linear_selection_bias: fail: "):
        pa.DataFrameSchema(checks=check()).validate(part)
    with pytest.warns(SchemaWarning, match="no_linear_selection_bias: fail: "):
        pa.DataFrameSchema(checks=check(raise_warning=True)).validate(part)
    with pytest.raises(SchemaDefinitionError, match="examines a whole table"):
        pa.DataFrameSchema({"income": pa.Column("double", check())}).validate(part)
"""


def test_a_failed_check_raises(wheel, tmp_path):
    if not shutil.which("java") or not importlib.util.find_spec("pyspark"):
        missing("Spark", "install Java 17 or newer and run make test-integration")
    environment = Environment(tmp_path, borrow="selbias-checks[pandera,spark]")
    environment.install(wheel, "pandas", "pytest", constraints="pandas2.txt")
    done = environment.run("python", "-c", SCRIPT, PYTHONPATH=ROOT / "tests")
    assert done.returncode == 0, done.stdout
