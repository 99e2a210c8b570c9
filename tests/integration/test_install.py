"""The package as users install it: in new environments, outside the checkout."""

import shutil
import zipfile
from pathlib import Path

import pytest
from environments import Environment
from pipeline_tables import applicants, cut

import selbias_checks as sb

PACKAGES = {"selbias_checks": "selbias_checks", "expectations": "selbias_expectations", "stan": "selbias_stan"}


def run_the_checks(environment, adapter):
    applicants().to_parquet(environment.folder / "clean.parquet")
    cut(applicants()).to_parquet(environment.folder / "cut.parquet")
    script = shutil.copy(Path(__file__).with_name("installed_checks.py"), environment.folder)
    # With no CmdStan to be found, as after a plain pip install.
    done = environment.run("python", script, adapter, CMDSTAN="", CONDA_PREFIX="", HOME=environment.folder)
    assert done.returncode == 0, done.stdout


def test_the_wheel_holds_every_file_of_the_packages_and_no_other(wheel, repository):
    expected = {
        f"{package}/{path.relative_to(repository / folder).as_posix()}"
        for folder, package in PACKAGES.items()
        for path in (repository / folder).rglob("*")
        if path.is_file()
    }
    assert wheel.name.startswith(f"selbias_checks-{sb.__version__}-")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.parametrize("extra", ["gx", "pandera"])
def test_the_wheel_runs_the_checks(wheel, tmp_path, extra):
    environment = Environment(tmp_path, borrow=f"selbias-checks[{extra}]")
    run_the_checks(environment.install(f"{wheel}[{extra}]", constraints="dev.txt"), extra)


def test_an_install_from_a_git_url_runs_the_checks_and_the_command_line(repository, tmp_path):
    environment = Environment(tmp_path, borrow="torch").install(f"git+{repository.as_uri()}", constraints="dev.txt")
    run_the_checks(environment, "core")
    done = environment.run("selbias", "demo")
    assert (done.returncode, done.stdout.count("\nFAIL")) == (0, 4), done.stdout
    assert environment.run("selbias", "--version").stdout == f"selbias {sb.__version__}\n"
    done = environment.run("selbias", "check", "--url", f"postgresql+psycopg:///none?host={tmp_path}", "--table", "t")
    assert (done.returncode, "psycopg" in done.stdout) == (2, True), done.stdout
