"""The words of a rule, read and written. Text is tokenised and parsed, never evaluated."""

import datetime
import re
from typing import Any

_PLAIN_NAME = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    r"\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))"
    rf"|(?P<name>{_PLAIN_NAME})"
    r"""|(?P<quoted>`(?:[^`]|``)*`|"(?:[^"]|"")*")"""
    r"|(?P<text>'(?:[^']|'')*')"
    r"|(?P<symbol><>|!=|==?|[(),])"
    r"|(?P<relation>[<>]=?|[≤≥])"
    r"|(?P<sign>[-+])"
    r"|(?P<operator>[*/]))"
)

KEYWORDS = frozenset({"and", "between", "false", "in", "is", "not", "null", "or", "true"})

Token = tuple[str, str]
"""A kind, which is a group of `_TOKEN` or "keyword", and the text without its quotes."""


class Unreadable(Exception):
    """Raised with the cause, for the caller to put into a message that shows the whole rule."""


def tokenise(rule: str, keywords: frozenset[str] = frozenset()) -> list[Token]:
    tokens, position, end = [], 0, len(rule.rstrip())
    while position < end:
        match = _TOKEN.match(rule, position)
        if match is None or match.lastgroup is None:
            raise Unreadable(f"{rule[position:].strip()[:20]!r} is not understood")
        kind, text = match.lastgroup, match[match.lastgroup]
        if kind in ("quoted", "text"):
            kind, text = "text" if kind == "text" else "name", text[1:-1].replace(text[0] * 2, text[0])
        elif kind == "name" and text.lower() in keywords:
            kind, text = "keyword", text.lower()
        tokens.append((kind, text))
        position = match.end()
    return tokens


def quote(name: str) -> str:
    """A column name as a rule writes it: in backticks unless it is a plain word."""
    plain = re.fullmatch(_PLAIN_NAME, name) and name.lower() not in KEYWORDS
    return name if plain else "`" + name.replace("`", "``") + "`"


def quote_sql(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: Any) -> str:
    """A value as both a rule and standard SQL write it.

    >>> literal("O'Hare"), literal(3.0), literal(True), literal(datetime.datetime(2024, 3, 1))
    ("'O''Hare'", '3', 'true', "'2024-03-01'")
    """
    if isinstance(value, datetime.datetime):
        value = value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return str(value).lower() if isinstance(value, int) else repr(float(value) + 0.0).removesuffix(".0")


def read_literal(tokens: list[Token]) -> Any:
    """The inverse of `literal`, which leaves a date as text."""
    match tokens:
        case [("text", text)]:
            return text
        case [("keyword", "true" | "false" as word)]:
            return word == "true"
        case [("number", digits)] | [("sign", _), ("number", digits)]:
            number = int(digits) if digits.isdigit() and len(digits) < 40 else float(digits)
            if number == float("inf"):
                raise Unreadable("a number is too large")
            return -number if tokens[0][1] == "-" else number
    raise Unreadable("a value must be a number, true, false or text in single quotes")


def split(tokens: list[Token], separator: Token) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts
