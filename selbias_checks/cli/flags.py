"""Flags made from an `Options` class, so that their names, defaults, help and validation are the class's own."""

import csv
import dataclasses
import functools
import inspect
import re
import shlex
import typing
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any

import typer

from selbias_checks.failure_rate.options import LABEL_OPTIONS
from selbias_checks.gates import FAILURE_RATE, NEW_SELECTION, SELECTION
from selbias_checks.options import Choice, Options
from selbias_checks.report.outline import flag_name
from selbias_checks.rules_file import RULE_OPTIONS, expand_rules, names_file
from selbias_checks.tables.files.options import FileOptions

CHECK, FILE, DATABASE, OUTPUT = "The check", "Reading a file", "Reading a database", "Output"
"""The headings of the help."""

_ONE_PER_FLAG = (*RULE_OPTIONS, *LABEL_OPTIONS, "null_values")
"""Lists whose items may hold commas. The others are split at them."""

_FLAGGED = {
    name
    for options_type in (SELECTION.options_type, NEW_SELECTION.options_type, FAILURE_RATE.options_type, FileOptions)
    for name in options_type.__dataclass_fields__
} | {"keep", "last"}

_QUOTED = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
"""Users' text as `repr` writes it."""

_Command = Callable[..., int]
Given = dict[str, Any]
"""What the command line gave, by the name of each flag."""


@dataclasses.dataclass(frozen=True)
class Inputs:
    """Everything that the flags name to be read. As a parameter, it adds no flag of its own."""

    files: tuple[str, ...]
    """Tables, baselines and files of rules."""
    database: str | None

    @classmethod
    def among(cls, given: Given) -> "Inputs":
        rules = [item[1:] for name in RULE_OPTIONS for item in given.get(name) or () if names_file(item)]
        named = filter(None, map(given.get, ("file", "baseline", "upstream")))
        return cls((*(given.get("files") or ()), *named, *rules), given.get("url"))


def flag(help: str, panel: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, **more)


def with_flags(omit: tuple[str, ...] = (), adjust: Callable[[Given], Given] = dict) -> Callable[[_Command], _Command]:
    """Give a command a flag for each field of its parameters that are `Options` or other dataclasses.

    `adjust` sees the flags' values before any of those is built.
    """

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def flat(**given: Any) -> int:
            return int(_call(command, adjust(given)))

        parameters = [parameter for parameter in _parameters(command) if parameter.name not in omit]
        flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return flat

    return decorate


def _parameters(group: Any) -> Iterator[inspect.Parameter]:
    if group is Inputs:
        return
    if isinstance(group, type) and issubclass(group, Options):
        yield from (_flag(field, FILE if group is FileOptions else CHECK) for field in dataclasses.fields(group))
        return
    for parameter in inspect.signature(group).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            yield from _parameters(parameter.annotation)
        else:
            yield parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)


def _call(group: Any, given: Given) -> Any:
    if group is Inputs:
        return Inputs.among(given)
    if isinstance(group, type) and issubclass(group, Options):
        return _build(group, given)
    values = {}
    for name, parameter in inspect.signature(group).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            values[name] = _call(parameter.annotation, given)
        elif name in given:
            values[name] = given[name]
    return group(**values)


def split_names(given: Sequence[str]) -> list[str]:
    """The items of a list of columns, from each use of its flag."""
    return [cell.strip() for row in csv.reader(given, skipinitialspace=True) for cell in row if cell]


def as_flags(message: str) -> str:
    """A message of the library, with the options that it writes in backticks spelled as flags.

    >>> print(as_flags("Pass `skip_rows=2` or `null_values='n/k'`, unless '`seed`' is a name."))
    Pass --skip-rows 2 or --null-values n/k, unless '`seed`' is a name.
    """

    def spell(found: re.Match[str]) -> str:
        name, value = found["name"], found["value"]
        if name not in _FLAGGED:
            return found[0]
        if value is None:
            return flag_name(name)
        if value == "False":
            return flag_name(f"no_{name}")
        return f"{flag_name(name)} {_for_shell(value)}"

    return re.sub(rf"`(?P<name>\w+)(?:=(?P<value>{_QUOTED}|[\w.]+))?`|(?<!\w){_QUOTED}", spell, message)


def with_flag_names(message: str) -> str:
    """As `as_flags`, and with the spelling added of each option that the message names in plain words."""
    message = as_flags(message)
    words = dict.fromkeys(re.findall(r"(?<![\w/.])\w+", re.sub(rf"(?<!\w){_QUOTED}", "", message)))
    flags = [flag_name(word) for word in words if "_" in word and word in _FLAGGED]
    return f"{message} (On the command line: {', '.join(flags)}.)" if flags else message


def _for_shell(value: str) -> str:
    """A value as `repr` wrote it, quoted so that a shell takes it as it is."""
    return shlex.quote(re.sub(r"\\([\\'])", r"\1", value[1:-1])) if value[0] in "'\"" else value


def _flag(field: dataclasses.Field[Any], panel: str) -> inspect.Parameter:
    types = {field.type, *typing.get_args(field.type)}
    is_list = any(typing.get_origin(each) is tuple for each in types)
    scalar = next(each for each in (str, float, int, bool, object) if each in types or each is object)
    parse, help, metavar = field.metadata["parse"], field.metadata["help"], None
    if isinstance(parse, Choice):
        help += f" One of: {', '.join(parse.choices)}."
    if is_list:
        metavar = "A,B"
    if field.name in _ONE_PER_FLAG:
        metavar, help = "TEXT", f"{help} Repeat for more."
    if field.name in RULE_OPTIONS:
        help += " @FILE reads a file of rules."
    name = flag_name(field.name)
    if scalar is bool:
        name += "/" + flag_name(f"no_{field.name}")
    default = field.default
    if default is dataclasses.MISSING:
        default = inspect.Parameter.empty
    elif is_list:
        default = None
    annotation = Annotated[list[str] if is_list else scalar, flag(help, panel, name, metavar=metavar)]  # type: ignore[valid-type]
    return inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _build(options_type: type[Options], given: Given) -> Options:
    values = {name: given.get(name) for name in options_type.__dataclass_fields__}
    for name, value in values.items():
        if value and name in RULE_OPTIONS:
            values[name] = expand_rules(value)
        elif isinstance(value, list) and name not in _ONE_PER_FLAG:
            values[name] = split_names(value)
    return options_type.create({name: value for name, value in values.items() if value is not None})
