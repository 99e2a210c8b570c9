"""The columns of a Spark data frame, as the expressions that a SQL table uses.

Each reaches Spark as one piece of text. Built from `Column` objects, it would take a round trip for every operator.
"""

import datetime
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from pyspark.sql import Column, functions, types

from selbias_checks.tables.base import check_unique
from selbias_checks.tables.sql import quoting
from selbias_checks.tables.sql.columns import SqlColumns
from selbias_checks.tables.sql.dialects import Expression
from selbias_checks.tables.sql.quoting import SPARK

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
    return _ByPosition(schema.names, SPARK, examples.__getitem__)


def to_sql(expression: Expression) -> str:
    return quoting.to_sql(expression, SPARK)


def to_column(expression: Expression) -> Column:
    return functions.expr(to_sql(expression))
