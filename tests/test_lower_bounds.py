"""The versions that CI calls the lowest are those that pyproject.toml declares."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def floors(requirements):
    return {
        canonicalize_name(each.name): Version(bound.version)
        for each in map(Requirement, requirements)
        for bound in each.specifier
        if bound.operator in (">=", "==")
    }


def pins(name):
    lines = (ROOT / "constraints" / name).read_text(encoding="utf-8").splitlines()
    return floors(line for line in lines if not line.startswith("#"))


def test_the_unit_tests_run_on_each_lower_bound():
    extras = [PROJECT["optional-dependencies"][name] for name in ("gx", "pandera", "polars", "delta", "excel", "s3")]
    declared, pinned = (
        floors(each for group in (PROJECT["dependencies"], *extras) for each in group),
        pins("lowest.txt"),
    )
    # PyPI's older builds of PyTorch bring gigabytes of CUDA libraries.
    del declared["torch"]
    assert {name: pinned.get(name) for name in declared} == declared


def test_the_example_dag_runs_on_the_lower_bound_of_airflow():
    assert floors(PROJECT["optional-dependencies"]["airflow"]).items() <= pins("airflow-lowest.txt").items()
