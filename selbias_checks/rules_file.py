"""A file of accepted rules: one rule a line, and comment lines that start with #.

A rule that would not survive as a line or a printed flag, because it holds a line break or a tab, is written as a JSON
string.
"""

import json
import os
import re
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

from selbias_checks.errors import InputError, SourceError
from selbias_checks.storage import Location, read_bytes, shown

RULE_OPTIONS = ("known_boundaries", "known_regions")
"""The options that take rules, and so may name a file of them."""
_MOST_BYTES = 10_000_000
"""Far more than any rules take, so that a table named by mistake is refused before it is read."""


def names_file(item: Any) -> bool:
    """Whether an item among rules stands for a file: "@PATH", "@URL", or a path object. No rule starts with "@"."""
    return isinstance(item, os.PathLike) or (isinstance(item, str) and item.startswith("@"))


def expand_rules(given: Any) -> list[Any]:
    """One rule or several as a list, in which each item that names a file is replaced by the rules in that file."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    items = sorted(given, key=str) if isinstance(given, set | frozenset) else given if several else [given]
    rules = []
    for item in items:
        if names_file(item):
            rules += read_rules(item[1:] if isinstance(item, str) else item)
        elif given is not None:
            rules.append(_rule(item) if isinstance(item, str) else item)
    return rules


def read_rules(location: Location) -> list[str]:
    """The rules in the file at a path or URL, not yet parsed."""
    try:
        text = read_bytes(location, _MOST_BYTES).decode("utf-8-sig")
    except SourceError as error:
        raise InputError(f"{error} It was named as a file of rules.") from None
    except UnicodeError as error:
        raise InputError(f"Cannot read the rules in {shown(location)!r} as UTF-8 text: {error}") from None
    lines = [line.strip() for line in re.split("[\r\n]", text)]
    return [_rule(line) for line in lines if line and not line.startswith("#")]


def write_rules(explained: Mapping[str, str]) -> str:
    """The text of a file with each rule of `explained` under its explanation."""
    opening = (
        "Boundaries seen in this table. Keep those that are intended, and delete the rest."
        if explained
        else "No boundary was seen in this table, so there is nothing to accept."
    )
    return "\n\n".join(
        [_comment(opening), *(f"{_comment(why)}\n{printable_rule(rule)}" for rule, why in explained.items())]
    )


def printable_rule(rule: str) -> str:
    return rule if rule.isprintable() else json.dumps(rule)


def _rule(line: str) -> str:
    """A line that is one JSON string cannot be a rule as it stands, since it would compare nothing."""
    try:
        return str(json.loads(line)) if line.startswith('"') else line
    except ValueError:
        return line


def _comment(text: str) -> str:
    return textwrap.fill(text, 100, initial_indent="# ", subsequent_indent="# ")
