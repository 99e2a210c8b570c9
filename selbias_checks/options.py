"""How an option is declared: its default, help and validation stand once, and every adapter reads them here.

This module and the option classes built on it import only the standard library, to keep `selbias --help` quick.
"""

import dataclasses
import difflib
import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, Self

from selbias_checks.errors import InputError
from selbias_checks.wording import listed

Parser = Callable[[Any], Any]
"""Returns a value in its plain, storable form, or raises `Expected`."""


class Expected(Exception):
    """Raised by a parser with what the option allows, as in `Expected("a number above 0")`."""


def option(parse: Parser, help: str, default: Any = dataclasses.MISSING) -> Any:
    """Declare a field of an `Options` class. Without a default the option is required."""
    return dataclasses.field(default=default, metadata={"parse": parse, "help": help})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """A check's options, validated and normalised on construction."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, self.parse_one(field.name, getattr(self, field.name)))

    @classmethod
    def parse_one(cls, name: str, value: Any) -> Any:
        """Validate a single option, apart from its rules with the others."""
        try:
            return cls.__dataclass_fields__[name].metadata["parse"](value)
        except Expected as allowed:
            raise InputError(f"{name} must be {allowed}; got {value!r}.") from None

    @classmethod
    def create(cls, given: Mapping[str, Any]) -> Self:
        """Build from keywords that a user typed, naming any that is unknown or missing."""
        fields = cls.__dataclass_fields__
        for name in given:
            if name not in fields:
                raise InputError(f"There is no option {name!r}.{suggestion(name, fields)}")
        missing = [name for name, field in fields.items() if field.default is dataclasses.MISSING and name not in given]
        if missing:
            raise InputError(f"These options are required: {', '.join(missing)}.")
        return cls(**given)

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """The plain default of each option that has one."""
        fields = dataclasses.fields(cls)
        return {field.name: _plain(field.default) for field in fields if field.default is not dataclasses.MISSING}

    def to_dict(self) -> dict[str, Any]:
        """Every option as plain values that JSON and YAML can hold."""
        return {name: _plain(value) for name, value in vars(self).items()}


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(value)
    return value


def suggestion(name: str, candidates: Iterable[str]) -> str:
    """A sentence that offers the nearest name, or else the first few."""
    names = list(candidates)
    if close := difflib.get_close_matches(name, names, n=1):
        return f" Did you mean {close[0]!r}?"
    return f" Choose from: {listed(map(repr, names), 20)}." if names else ""


def optional(parse: Parser) -> Parser:
    return lambda value: None if value is None else parse(value)


@dataclasses.dataclass(frozen=True)
class Choice:
    choices: tuple[str, ...]

    def __call__(self, value: Any) -> str:
        if not isinstance(value, str) or value not in self.choices:
            raise Expected(f"one of {', '.join(map(repr, self.choices))}")
        return self.choices[self.choices.index(value)]


def fraction(*, zero: bool = False, one: bool = False) -> Parser:
    """A number between 0 and 1; the flags admit the ends."""

    def parse(value: Any) -> float:
        number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
        if not (0 < number < 1 or (zero and number == 0) or (one and number == 1)):
            raise Expected(f"a number {'from' if zero else 'above'} 0 and {'up to' if one else 'below'} 1")
        return number

    return parse


def whole_number(low: int, high: int) -> Parser:
    def parse(value: Any) -> int:
        if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
            raise Expected(f"a whole number from {low:,} to {high:,}")
        return int(value)

    return parse


def true_or_false(value: Any) -> bool:
    if value not in (True, False):
        raise Expected("true or false")
    return bool(value)


def column_name(value: Any) -> str:
    """Columns are known by their label as text, so that a frame's column 0 is "0"."""
    if value is None or isinstance(value, list | set | dict):
        raise Expected("a column name")
    return str(value)


def column_names(value: Any) -> tuple[str, ...]:
    """One name or several, none twice."""
    if isinstance(value, str) or not isinstance(value, Iterable):
        return (column_name(value),)
    names = tuple(map(column_name, sorted(value, key=str) if isinstance(value, set | frozenset) else value))
    if len(set(names)) < len(names):
        raise Expected("a list of column names with none repeated")
    return names


def group_by_option(help: str) -> Any:
    return option(lambda value: () if value is None else column_names(value), help, ())


def seed_option() -> Any:
    return option(whole_number(0, 2**32 - 1), "Seed for every random step; the same seed gives the same result.", 0)


def on_inconclusive_option() -> Any:
    return option(Choice(("fail", "pass")), "What a gate does with an inconclusive verdict.", "fail")
