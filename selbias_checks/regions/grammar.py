"""From the text of a rule to its tree, by recursive descent.

    rule        = conjunction {"or" conjunction}
    conjunction = negation {"and" negation}
    negation    = {"not"} comparison
    comparison  = sum [relation sum {relation sum} | ("=" | "<>") sum | "is" ["not"] ("null" | "true")
                      | ["not"] "between" sum "and" sum | ["not"] "in" list]
    sum         = product {("+" | "-") product}
    product     = signed {("*" | "/") signed}
    signed      = {"+" | "-"} (number | text | "true" | "false" | name | name list | "(" rule ")")
    list        = "(" sum {"," sum} ")"

Brackets hold a condition or a sum, so each step passes on either, and the step that needs one kind checks for it.
"""

import datetime
from collections.abc import Callable
from typing import TypeVar, cast

from selbias_checks.errors import InputError
from selbias_checks.regions import terms
from selbias_checks.regions.terms import Linear, Term
from selbias_checks.regions.tokens import COUNT_NAMES, KEYWORDS, Token, Unreadable, tokenise
from selbias_checks.tables import filters as f

MAX_NESTING = 20
"""Of brackets. SQLite's parser gives up near 30, and no rule that a person reads comes close."""

_SHOWN = 200
"""A message quotes so many characters of a rule, which may list thousands of keys."""

_UNITS = {name: unit for unit, name in COUNT_NAMES.items()}
_ON_TEXTS = {"contains_word": f.HasWords, "starts_with": f.StartsWith}
_FUNCTIONS = ("hour", *_ON_TEXTS, *_UNITS)
_AFTER_A_COLUMN = (*f.RELATIONS, "*", "/")

T = TypeVar("T")
Piece = Term | f.Filter


def parse(rule: str, what: str = "region") -> f.Filter:
    """The tree of a rule, in which `not` has been applied to the comparisons. `what` names the rule in an error."""
    return f.rewritten(parse_as_written(rule, what), _in_utc)


def parse_as_written(rule: str, what: str = "region") -> f.Filter:
    """As `parse`, but a time keeps the offset that it states. No table takes such a tree."""
    if not isinstance(rule, str):
        raise InputError(f"A {what} must be text such as 'age >= 18'; got {type(rule).__name__}.")
    try:
        return _Parser(rule).whole()
    except Unreadable as cause:
        raise unreadable(rule, what, str(cause)) from None


def unreadable(rule: str, what: str, cause: str) -> InputError:
    shown = rule if len(rule) <= _SHOWN else rule[:_SHOWN] + "..."
    return InputError(
        f'Cannot read the {what} {shown!r}: {cause}. Write a rule such as "income - 2*debt >= 100" or "carrier in '
        "('AA', 'DL') and distance > 1200\", with backticks around a column name that is not a plain word."
    )


def _in_utc(leaf: f.Leaf) -> f.Filter:
    if isinstance(leaf, f.Compare) and isinstance(leaf.limit, datetime.datetime):
        return f.Compare(leaf.quantity, leaf.relation, terms.without_offset(leaf.limit))
    return leaf


class _Parser:
    def __init__(self, rule: str) -> None:
        self._tokens = list(tokenise(rule))[::-1]
        self._depth = 0

    def whole(self) -> f.Filter:
        piece = self._rule()
        if self._next.kind != "end":
            raise self._out_of_place()
        return _condition(piece)

    def _rule(self) -> Piece:
        return self._joined("or", f.any_of, lambda: self._joined("and", f.all_of, self._negation))

    def _joined(self, word: str, join: Callable[..., f.Filter], read: Callable[[], Piece]) -> Piece:
        parts = [read()]
        while self._take(word):
            parts.append(read())
        return join(*map(_condition, parts)) if parts[1:] else parts[0]

    def _negation(self) -> Piece:
        count = 0
        while not self._keyword_is_column() and self._take("not"):
            count += 1
        piece = self._comparison()
        if count % 2:
            return f.negated(_condition(piece))
        return _condition(piece) if count else piece

    def _comparison(self) -> Piece:
        left = self._sum()
        if self._next.word in f.RELATIONS:
            return self._chain(_term(left))
        if self._take("is"):
            return self._is(left)
        if symbol := self._take("=", "<>"):
            where, opposite = terms.among(_term(left), [self._term()]), symbol == "<>"
        else:
            opposite = bool(self._take("not"))
            if self._take("in"):
                where = terms.among(_term(left), self._bracketed(self._list))
            elif self._take("between"):
                low = terms.compared(_term(left), ">=", self._term())
                self._expect("and")
                where = f.all_of(low, terms.compared(_term(left), "<=", self._term()))
            elif opposite:
                raise Unreadable("after a value, 'not' must be followed by 'in' or 'between'")
            else:
                return left
        return f.negated(where) if opposite else where

    def _chain(self, left: Term) -> f.Filter:
        parts = []
        while relation := self._take(*f.RELATIONS):
            right = self._term()
            parts.append(terms.compared(left, cast(f.Relation, relation), right))
            left = right
        return f.all_of(*parts)

    def _is(self, left: Piece) -> f.Filter:
        opposite = self._take("not")
        if opposite and isinstance(left, f.Filter) and self._take("true"):
            return f.complement(left)
        self._expect("null")
        where = f.IsNull(terms.value_of(_term(left), "'is null'"))
        return f.Not(where) if opposite else where

    def _term(self) -> Term:
        return _term(self._sum())

    def _sum(self) -> Piece:
        parts = [self._product()]
        while self._next.word in ("+", "-"):
            parts.append(self._product())
        return terms.added(*map(_term, parts)) if parts[1:] else parts[0]

    def _product(self) -> Piece:
        piece = self._signed()
        while symbol := self._take("*", "/"):
            operation = terms.multiplied if symbol == "*" else terms.divided
            piece = operation(_term(piece), _term(self._signed()))
        return piece

    def _signed(self) -> Piece:
        signs = []
        while sign := self._take("+", "-"):
            signs.append(sign)
        piece = self._atom()
        return terms.negative(_term(piece)) if signs.count("-") % 2 else piece

    def _atom(self) -> Piece:
        token = self._next
        if token.word == "(":
            return self._bracketed(self._rule)
        if token.word in ("true", "false") and not self._keyword_is_column():
            return self._take(token.word) == "true"
        if token.word == "null" and not self._keyword_is_column():
            raise Unreadable("nothing equals null, so write 'is null' or 'is not null'")
        if token.kind in ("symbol", "end"):
            raise self._out_of_place()
        self._tokens.pop()
        if token.kind == "number":
            return Linear(constant=token.value)
        if token.kind == "text":
            return cast(str, token.value)
        if self._next.word == "(" and token.word not in KEYWORDS:
            return self._call(token.word)
        column, *path = token.value
        return Linear({f.Field(column, tuple(path)) if path else column: 1.0})

    def _call(self, name: str) -> Piece:
        if name not in _FUNCTIONS:
            raise Unreadable(f"there is no function {name!r}, only {', '.join(_FUNCTIONS)}")
        first, *words = self._bracketed(self._list)
        value = terms.value_of(first, name)
        if isinstance(value, f.Count) or (words and name not in _ON_TEXTS):
            raise Unreadable(f"{name} takes one column")
        if name == "hour":
            return f.Hour(value)
        if name in _UNITS:
            return Linear({f.Count(value, _UNITS[name]): 1.0})
        if not words or not all(isinstance(word, str) and word for word in words):
            raise Unreadable(f"{name} takes a column, and then words in single quotes")
        return cast(f.Filter, _ON_TEXTS[name](value, tuple(map(str, words))))

    def _list(self) -> list[Term]:
        items = [self._term()]
        while self._take(","):
            items.append(self._term())
        return items

    def _bracketed(self, read: Callable[[], T]) -> T:
        self._expect("(")
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise Unreadable(f"its brackets are more than {MAX_NESTING} deep, which is the limit")
        inside = read()
        self._expect(")")
        self._depth -= 1
        return inside

    @property
    def _next(self) -> Token:
        return self._tokens[-1]

    def _keyword_is_column(self) -> bool:
        """Whether the next word can only be a column, as in `null >= 3`."""
        return len(self._tokens) > 1 and self._tokens[-2].word in _AFTER_A_COLUMN

    def _take(self, *words: str) -> str | None:
        return self._tokens.pop().word if self._next.word in words else None

    def _expect(self, word: str) -> None:
        if not self._take(word):
            raise Unreadable(f"{word!r} is missing" + (f" before {self._next.word!r}" if self._next.word else ""))

    def _out_of_place(self) -> Unreadable:
        if self._next.kind == "end":
            return Unreadable("a number or a column is missing")
        return Unreadable(f"{self._next.word!r} is out of place")


def _condition(piece: Piece) -> f.Filter:
    if isinstance(piece, bool):
        return f.ALWAYS if piece else f.NEVER
    if not isinstance(piece, f.Filter):
        raise Unreadable("a condition needs one of <, <=, >, >=, =, <>, between, in and is null")
    return piece


def _term(piece: Piece) -> Term:
    if isinstance(piece, f.Filter):
        raise Unreadable("a condition stands where a number or a column should")
    return piece
