"""Fields, counts and words as SQL expressions, to the definitions in `tables.derived`."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Protocol

import sqlalchemy as sa

from selbias_checks.errors import InputError
from selbias_checks.tables.derived import CHARACTER_RANGES, WORD_CHARACTERS, letter_cases, word_ends, words_pattern
from selbias_checks.tables.filters import Compare, Count, Field, Sum, Unit, Value
from selbias_checks.tables.sql.dialects import flavour_of
from selbias_checks.tables.sql.templates import Expression, call, constant

_ASCII = "\x01-\x7f"

_MOST_REPEATS = 1000
"""RE2 takes no larger number in braces."""

_LONGEST_CHAIN = 100
"""Of ANDs or ORs. SQLite refuses an expression that is 1,000 deep."""

# SQLite has no regular expressions. It can take each ASCII character of a class out in turn, though.
_SQLITE_COUNT = (
    "(WITH RECURSIVE ascii_codes(ascii_code) AS (SELECT 1 UNION ALL SELECT ascii_code + 1 FROM ascii_codes "
    "WHERE ascii_code < 127) SELECT SUM(LENGTH({}) - LENGTH(REPLACE({}, CHAR(ascii_code), ''))) FROM ascii_codes "
    "WHERE CHAR(ascii_code) GLOB {#1})"
)


class Stored(Protocol):
    """The columns of a table, whose types need not be known."""

    @property
    def dialect(self) -> sa.Dialect: ...

    def stored(self, name: str) -> Expression: ...


def derived_sql(columns: Stored, value: Value) -> Expression:
    """A count as a whole number, a field as text whatever it holds, or a column as it is stored."""
    match value:
        case Field():
            return _field(columns, value)
        case Count(source, unit):
            return _count(text_sql(columns, source), unit, columns.dialect)
    return columns.stored(value)


def has_words_sql(columns: Stored, value: Value, words: Sequence[str]) -> Expression:
    flavour, text = flavour_of(columns.dialect), text_sql(columns, value)
    if columns.dialect.name == "sqlite":
        return chained(sa.or_, [call("' ' || LOWER({}) || ' ' GLOB {#1}", text, _glob(word)) for word in words])
    matches = supported(flavour.matches, "contains_word", columns.dialect)
    if flavour.is_re2:
        return call(matches, text, "(?i)" + words_pattern(words))
    return call(matches, sa.func.LOWER(text), words_pattern(words))


def count_reached_sql(columns: Stored, where: Compare) -> Expression | None:
    """A limit on a count as one match, which is over ten times faster than counting; None where that cannot be done."""
    flavour = flavour_of(columns.dialect)
    count = where.quantity.alone if isinstance(where.quantity, Sum) else None
    if not (flavour.is_re2 and flavour.matches and isinstance(count, Count) and isinstance(where.limit, int | float)):
        return None
    least = math.ceil(where.limit) if where.relation in (">=", "<") else math.floor(where.limit) + 1
    if count.unit in ("character", "line") or not 1 <= least <= _MOST_REPEATS:
        return None
    if count.unit == "word":
        pattern = f"^[[:space:]]*([^[:space:]]+[[:space:]]+){{{least - 1}}}[^[:space:]]"
    else:
        members = _ASCII if count.unit == "non_ascii" else _members(count.unit)
        outside, inside = f"[^{members}]", f"[{members}]"
        if count.unit == "non_ascii":
            outside, inside = inside, outside
        pattern = inside if least == 1 else f"^({outside}*{inside}){{{least}}}"
    reached = call(flavour.matches, text_sql(columns, count.text), pattern)
    return reached if where.relation.startswith(">") else call("NOT {}", reached)


def chained(join: Callable[..., Expression], parts: Sequence[Expression]) -> Expression:
    """Conditions joined by `sa.and_` or `sa.or_`, in brackets where they are many."""
    if len(parts) > _LONGEST_CHAIN:
        groups = (join(*parts[i : i + _LONGEST_CHAIN]) for i in range(0, len(parts), _LONGEST_CHAIN))
        return chained(join, [call("({})", group) for group in groups])
    return join(*parts)


def supported(template: str | None, what: str, dialect: sa.Dialect) -> str:
    if template is None and dialect.name == "standard":
        raise InputError(f"Standard SQL has no way to write {what}. Name the engine, as in sql(dialect='duckdb').")
    if template is None:
        raise InputError(f"A rule cannot use {what} on {dialect.name}. Work it out as a column, in a query or a view.")
    return template


def text_sql(columns: Stored, value: Value) -> Expression:
    """A value as the engine's functions on text need it."""
    template = flavour_of(columns.dialect).text or flavour_of(columns.dialect).exact_text
    return call(template, derived_sql(columns, value))


def _field(columns: Stored, field: Field) -> Expression:
    flavour = flavour_of(columns.dialect)
    template = supported(flavour.json_field, f"the nested field {field.dotted}", columns.dialect)
    # Engines do not agree on how a path escapes these, or whether it can.
    if not all(re.fullmatch(r"""[^\x00-\x1f"'\\*?]+""", key) for key in field.path):
        raise InputError(f"The field {field.dotted!r} has a key that a JSON path cannot name. Rename it in a query.")
    path = flavour.path(field.path)
    places = ", ".join(f"{{#{place}}}" for place in range(1, len(path) + 1))
    return call(template.replace("{#1}", places), columns.stored(field.column), *path)


def _count(text: Expression, unit: Unit, dialect: sa.Dialect) -> Expression:
    flavour, what = flavour_of(dialect), "length" if unit == "character" else f"{unit}_count"

    def length(of: Expression) -> Expression:
        return call(supported(flavour.length, what, dialect), of)

    def replaced(within: Expression, pattern: str, by: str = "") -> Expression:
        return call(supported(flavour.replace_all, what, dialect), within, pattern, by)

    def occurrences(within: Expression, character: str) -> Expression:
        return length(within) - length(sa.func.REPLACE(within, character, ""))

    if unit == "character":
        return length(text)
    if unit == "line":
        return occurrences(text, "\n") + constant(1)
    if dialect.name == "sqlite":
        if unit == "word":
            return occurrences(_spaces_as_brackets(text), "(") - constant(1)
        if unit == "non_ascii":
            return length(text) - call(_SQLITE_COUNT, text, "?")
        return call(_SQLITE_COUNT, text, f"[{_members(unit)}]")
    if unit == "word":
        return length(replaced(replaced(text, f"[^{_members('space')}]+", "x"), f"[{_members('space')}]+"))
    return length(replaced(text, f"[{_ASCII}]+" if unit == "non_ascii" else f"[^{_members(unit)}]+"))


def _members(unit: Unit) -> str:
    """What stands between the square brackets of a class."""
    return "".join("-".join(dict.fromkeys(ends)) for ends in CHARACTER_RANGES[unit]).replace("[", r"\[")


def _spaces_as_brackets(text: Expression) -> Expression:
    """With one `()` for each run of space, and at both ends, and no other bracket. The words lie between them."""
    spaces = [
        chr(code) for first, last in map(str.encode, CHARACTER_RANGES["space"]) for code in range(first, last + 1)
    ]
    text = call("' ' || {} || ' '", text)
    for old, new in [("(", "x"), (")", "x"), *((space, "()") for space in spaces), (")(", "")]:
        text = sa.func.REPLACE(text, old, new)
    return text


def _glob(word: str) -> str:
    left, right = word_ends(word)
    spelled = "".join(letter_cases(c) or re.sub(r"[*?[]", r"[\g<0>]", c) for c in word)
    return f"*{f'[^{WORD_CHARACTERS}]' * left}{spelled}{f'[^{WORD_CHARACTERS}]' * right}*"
