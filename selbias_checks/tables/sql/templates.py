"""Turning pieces of SQL text, and constants of ours, into SQLAlchemy expressions."""

import re
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

Expression = sa.ColumnElement[Any]


def call(template: str, *arguments: Expression | str, type_: Any = None) -> Expression:
    """A template with `{}` as its first argument, and `{#1}` and `{#2}` as the next. Text is sent as a parameter."""
    return _Call(template, type_, *(sa.literal(given) if isinstance(given, str) else given for given in arguments))


def fill(template: str, value: Expression, type_: Any = None) -> Expression:
    """As `call`, in brackets, so that it can stand beside any operator."""
    return value if template == "{}" else call(f"({template})", value.self_group(), type_=type_)


def constant(value: float | str) -> Expression:
    """A number or plain word of ours, written into the statement so that every dialect types it alike."""
    if isinstance(value, str):
        return sa.literal_column(f"'{value}'", sa.String)
    return sa.literal_column(repr(value), sa.BigInteger if isinstance(value, int) else sa.Double)


def divide(numerator: Expression, denominator: Expression) -> Expression:
    """With the engine's own operator, to which SQLAlchemy's would add casts."""
    return numerator.op("/", precedence=8)(denominator)


class _Call(FunctionElement[Any]):
    inherit_cache = False

    def __init__(self, template: str, type_: Any, *arguments: Expression) -> None:
        super().__init__(*arguments)
        self.template = template
        self.type = sa.types.to_instance(type_)


@compiles(_Call)
def _compile(element: _Call, compiler: SQLCompiler, **options: Any) -> str:
    arguments, pieces = list(element.clauses), re.split(r"\{(?:#(\d+))?\}", element.template)
    return "".join(
        compiler.process(arguments[int(piece or 0)], **options) if place % 2 else compiler.post_process_text(piece)
        for place, piece in enumerate(pieces)
    )
