"""Heavy imports wait until they are needed. The layers are in pyproject.toml, and `make lint` checks them."""

import subprocess
import sys

from pipeline_tables import deliveries

ANY_COMMAND = """import rich.progress, typer
def command(rows: int = 1): ...
app = typer.Typer()
app.command()(command)
for arguments in (["--help"], ["--rows", "2"]):
    app(arguments, standalone_mode=False)"""
HEAVY = {"cmdstanpy", "great_expectations", "matplotlib", "pandera", "pyspark", "sklearn", "stanli", "torch"}
_LOADED = "{name.partition('.')[0] for name in sys.modules}"


def libraries_loaded(code, after="", cwd=None):
    """What `code` loads in a new process, beyond the standard library and what `after` has loaded."""
    script = f"import sys\n{after}\nbefore = {_LOADED}\n{code}\nprint(*({_LOADED} - before))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stderr
    loaded = set(done.stdout.splitlines()[-1].split())
    return {name for name in loaded - sys.stdlib_module_names if not name.startswith("_")}


def test_importing_the_package_loads_no_library():
    assert libraries_loaded("import selbias_checks") == {"selbias_checks"}


def test_help_loads_no_library_beyond_those_of_any_command():
    code = "from selbias_checks.cli import main; assert main(['compare', '--help']) == 0"
    assert libraries_loaded(code, after=ANY_COMMAND) == {"selbias_checks"}


def test_a_comparison_loads_nothing_that_only_other_checks_and_reports_use(tmp_path):
    deliveries().to_csv(tmp_path / "t.csv", index=False)
    code = """from selbias_checks.cli import main
assert main("baseline t.csv --batch-by at --every day --out b".split()) == 0
assert main("compare t.csv --batch-by at --every day".split()) == 1"""
    loaded = libraries_loaded(code, cwd=tmp_path)
    assert ("duckdb" in loaded, loaded & HEAVY) == (True, set())
