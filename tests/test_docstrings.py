"""Every example in a docstring runs, and every public function describes each of its parameters."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = {"selbias_checks": "selbias_checks", "expectations": "selbias_expectations"}
NOT_FOR_USERS = {"among", "for_extra", "get_validation_dependencies"}
WITH_EXAMPLES = sorted(
    ".".join([package, *path.relative_to(ROOT / folder).with_suffix("").parts]).removesuffix(".__init__")
    for folder, package in PACKAGES.items()
    for path in (ROOT / folder).rglob("*.py")
    if ">>> " in path.read_text(encoding="utf-8")
)


def public_functions():
    """What the three public modules export, our own methods of their classes, and what else the manual imports."""
    modules = map(importlib.import_module, ("selbias_checks", "selbias_checks.pandera", "selbias_expectations"))
    exported = [getattr(module, name) for module in modules for name in module.__all__]
    exported.append(importlib.import_module("selbias_checks.tables.database").open_table)
    methods = [
        inspect.getattr_static(each, name)
        for each in filter(inspect.isclass, exported)
        for name in dir(each)
        if not name.startswith("_") and name not in NOT_FOR_USERS
    ]
    functions = {getattr(each, "__func__", each) for each in exported + methods if inspect.isroutine(each)}
    ours = (each for each in functions if getattr(each, "__module__", "").startswith("selbias_"))
    return sorted(ours, key=lambda function: function.__qualname__)


def undescribed(function):
    """Parameters that have no entry under `Args:`, and are not named in backticks either."""
    text = inspect.getdoc(function) or ""
    entries = re.findall(r"^ {4}([\w*, ]+):", text, re.MULTILINE)
    described = {*re.findall(r"\w+", " ".join(entries)), *re.findall(r"`\**(\w+)[`=]", text)}
    named = (each for each in inspect.signature(function).parameters.values() if each.kind is not each.VAR_KEYWORD)
    return [each.name for each in named if each.name not in {"self", "cls", *described}]


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = doctest.testmod(importlib.import_module(name))
    assert (outcome.failed, outcome.attempted > 0) == (0, True)


@pytest.mark.parametrize("function", public_functions(), ids=lambda function: function.__qualname__)
def test_every_parameter_is_described(function):
    assert undescribed(function) == []


def test_an_undescribed_parameter_is_noticed():
    def check(table, alpha, seed, level):
        """Test `table` at some level.

        Args:
            alpha: The seed of all doubt.
        """

    assert undescribed(check) == ["seed", "level"]
    assert "with_threshold" in {function.__name__ for function in public_functions()}
