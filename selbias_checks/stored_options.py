"""A check's options as a suite or a schema keeps them.

A file of rules stays a name there, "@PATH", and is read each time the check runs. So a suite opens where the file is
absent, and an edit to the file needs no change to the suite.
"""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from selbias_checks.gates import Gate
from selbias_checks.results import Result
from selbias_checks.rules_file import RULE_OPTIONS, expand_rules, names_file


def stored_value(gate: Gate, name: str, value: Any) -> Any:
    """One option, validated apart from its rules with the others, as a value that JSON and YAML can hold."""
    files, rest = _split_files(name, value)
    parsed = gate.options_type.parse_one(name, rest)
    return [*parsed, *files] if isinstance(parsed, tuple) else parsed


def stored_options(gate: Gate, given: Mapping[str, Any]) -> dict[str, Any]:
    """Every option, validated, with the defaults filled in. No file is read."""
    split = {name: _split_files(name, value) for name, value in given.items()}
    stored = gate.options({name: rest for name, (_, rest) in split.items()}).to_dict()
    return stored | {name: [*stored[name], *files] for name, (files, _) in split.items() if files}


def run_stored(gate: Gate, table: Any, stored: Mapping[str, Any], upstream: Any = None) -> Result:
    """Run a check with the rules that its files hold now.

    `upstream` is the table that the option of that name stands for, where that is not a path.
    """
    rules = {name: expand_rules(stored[name]) for name in RULE_OPTIONS if name in stored}
    options: Any = gate.options_type(**{**stored, **rules})
    if upstream is None:
        return gate.run(table, options, None)
    from selbias_checks.new_selection.detect import compare_with_options

    return compare_with_options(table, upstream, options)


def _split_files(name: str, value: Any) -> tuple[list[str], Any]:
    """The files that an option names, and the option without them."""
    if name not in RULE_OPTIONS or value is None:
        return [], value
    several = isinstance(value, Iterable) and not isinstance(value, str)
    items = sorted(value, key=str) if isinstance(value, set | frozenset) else list(value) if several else [value]
    files = [item if isinstance(item, str) else f"@{os.fspath(item)}" for item in items if names_file(item)]
    return files, [item for item in items if not names_file(item)]
