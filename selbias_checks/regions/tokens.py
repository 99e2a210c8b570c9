"""The words of a rule. Text is tokenised and parsed, never evaluated."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from selbias_checks.tables.filters import UNITS, Unit

PLAIN_NAME = r"[^\W\d]\w*"

KEYWORDS = frozenset({"and", "between", "false", "in", "is", "not", "null", "or", "true"})

COUNT_NAMES: dict[Unit, str] = {unit: f"{unit}_count" for unit in UNITS} | {"character": "length"}

_QUOTED = r"""`(?:[^`]|``)*+`|"(?:[^"]|"")*+\""""
_TOKEN = re.compile(
    r"\s*(?:(?P<number>(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?(?![\w.]))"
    rf"|(?P<name>(?:{PLAIN_NAME}|{_QUOTED})(?:\.(?:{_QUOTED}|\w*))*)"
    r"|(?P<text>'(?:[^']|'')*+')"
    r"|(?P<symbol><>|!=|==|[<>]=|[-+*/<>=≤≥(),]))"
)
_NAME_PART = re.compile(rf"({_QUOTED}|\w*)\.")
_SYNONYMS = {"≤": "<=", "≥": ">=", "==": "=", "!=": "<>"}


class Unreadable(Exception):
    """Raised with the cause, for the caller to put into a message that shows the whole rule."""


class Token(NamedTuple):
    kind: Literal["number", "name", "text", "symbol", "end"]
    word: str
    """As written, but a name in lower case and a symbol in one spelling. Quotes keep a name from being a keyword."""
    value: Any = None
    """The number, the text, or the parts of a name between its dots."""


def tokenise(rule: str) -> Iterator[Token]:
    if stray := re.search("[\ud800-\udfff]", rule):
        raise Unreadable(f"{stray[0]!r} is no character, so the rule is in another encoding")
    position, end = 0, len(rule.rstrip())
    while position < end:
        match = _TOKEN.match(rule, position)
        if match is None or match.lastgroup is None:
            raise Unreadable(f"{rule[position:].strip()[:20]!r} is not understood")
        written, position = match[match.lastgroup], match.end()
        if match.lastgroup == "number":
            yield Token("number", written, _number(written))
        elif match.lastgroup == "name":
            yield Token("name", written.lower(), tuple(map(_unquoted, _NAME_PART.findall(written + "."))))
        elif match.lastgroup == "text":
            yield Token("text", written, _unquoted(written))
        else:
            yield Token("symbol", _SYNONYMS.get(written, written))
    yield Token("end", "")


def _number(written: str) -> float:
    """A whole number stays an `int`, which keeps every digit of a long key."""
    if float(written) == float("inf"):
        raise Unreadable("a number is too large")
    return int(written.lstrip("0") or 0) if written.isdigit() else float(written)


def _unquoted(written: str) -> str:
    mark = written[:1]
    return written[1:-1].replace(mark * 2, mark) if mark in ("'", '"', "`") else written
