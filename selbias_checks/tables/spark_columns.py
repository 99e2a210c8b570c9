"""The columns of a Spark data frame, as the expressions that a SQL table uses.

Each reaches Spark as one piece of text. Built from `Column` objects, it would take a round trip for every operator.
"""

import datetime
import math
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from pyspark.sql import Column, functions, types
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.sql.compiler import SQLCompiler

from selbias_checks.tables.base import check_unique
from selbias_checks.tables.sql.columns import SqlColumns
from selbias_checks.tables.sql.dialects import Expression

_EXAMPLES: dict[Any, Any] = {
    types.NullType: None,
    types.BooleanType: True,
    types.IntegralType: 0,
    types.DecimalType: Decimal(0),
    types.FractionalType: 0.0,
    types.StringType | types.CharType | types.VarcharType: "",
    types.BinaryType: b"",
    types.DateType | types.TimestampNTZType: datetime.datetime(1970, 1, 1),
    types.TimestampType: datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC),
    types.ArrayType | types.MapType | types.StructType: [],
    object: object(),
}


class _ByPosition(SqlColumns):
    def stored(self, name: str) -> Expression:
        check_unique(name, self.names)
        return sa.column(f"c{self.names.index(name)}")


def spark_columns(schema: types.StructType) -> SqlColumns:
    """For the frame of this schema once its columns are named by position: c0, c1 and so on."""
    examples = {
        field.name: next(value for kind, value in _EXAMPLES.items() if isinstance(field.dataType, kind))
        for field in schema
    }
    return _ByPosition(schema.names, _Dialect(), examples.__getitem__)


def to_sql(expression: Expression) -> str:
    return str(expression.compile(dialect=_Dialect(), compile_kwargs={"literal_binds": True}))


def to_column(expression: Expression) -> Column:
    return functions.expr(to_sql(expression))


class _Compiler(SQLCompiler):
    def render_literal_value(self, value: Any, type_: Any) -> str:
        # In hexadecimal, no setting for quotes, escapes or variables can change what a user's text says.
        if isinstance(value, str):
            return f"CAST(X'{value.encode().hex()}' AS STRING)"
        if isinstance(value, bytes | bytearray):
            return f"X'{value.hex()}'"
        if isinstance(value, float):
            return f"{value!r}D" if math.isfinite(value) else f"CAST('{value}' AS DOUBLE)"
        if isinstance(value, datetime.timedelta):
            return f"MAKE_DT_INTERVAL({value.days}, 0, 0, {value.seconds}.{value.microseconds:06})"
        return super().render_literal_value(value, type_)


class _Dialect(DefaultDialect):
    name = "databricks"  # Whose SQL is Spark's.
    statement_compiler = _Compiler
    supports_native_boolean = True
