"""The columns of a Spark data frame: their kinds, and their values and filters as expressions."""

import datetime
import functools
import operator
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, assert_never

from pyspark.sql import Column, types
from pyspark.sql import functions as sf

from selbias_checks.tables import filters as f
from selbias_checks.tables.base import MICROS_A_DAY, MICROS_AN_HOUR, ColumnKind, check_unique, comparable, wrong_kind
from selbias_checks.tables.dates import YEAR_FIRST
from selbias_checks.tables.groups import nested_values
from selbias_checks.tables.numerals import MISSING_AMONG_NUMBERS
from selbias_checks.tables.remote import to_micros

_LARGEST = sys.float_info.max
_ENDS_IN_ZONE = r"^.{11,}(Z|[-+][\d:]+)$"


@dataclass(frozen=True)
class SparkColumns:
    """Expressions are for a frame whose columns are named by position: c0, c1 and so on."""

    names: Sequence[str]
    stored_types: Mapping[str, types.DataType]
    derived: Mapping[str, tuple[ColumnKind, Column]] = field(default_factory=dict)
    """Columns that are worked out from the stored ones, as doubles, or as dates in microseconds."""

    @functools.cached_property
    def kinds(self) -> Mapping[str, ColumnKind]:
        stored = {name: _kind_of(data_type) for name, data_type in self.stored_types.items()}
        return stored | {name: kind for name, (kind, _) in self.derived.items()}

    def value(self, name: str) -> Column:
        """A column as keys and samples see it: text exact, NaN as null, one zero, and dates in microseconds."""
        data_type = self.stored_types[name]
        if isinstance(data_type, types.ArrayType | types.MapType | types.StructType):
            raise nested_values(name)
        if name in self.derived:
            return self.derived[name][1]
        if self.kinds[name] == "date":
            return self.micros(name)
        if self.kinds[name] == "text":
            return self._stored(name).cast("string collate UTF8_BINARY")
        if isinstance(data_type, types.FractionalType | types.NullType) and getattr(data_type, "scale", None) != 0:
            return _plain(self.number(name))
        return self._stored(name)

    def number(self, name: str) -> Column:
        """As a double, which may be NaN. A date is days since 1970."""
        if (kind := self.kinds[name]) == "date":
            return self.micros(name).cast("double") / float(MICROS_A_DAY)
        if kind != "number":
            raise wrong_kind(name, kind, "number")
        return self.derived[name][1] if name in self.derived else self._stored(name).cast("double")

    def finite(self, name: str) -> Column:
        return sf.when(self.condition(f.IsFinite(name)), self.number(name))

    def micros(self, name: str) -> Column:
        """Microseconds since 1970; null for text that is no date. The session's time zone plays no part."""
        kind, data_type = self.kinds[name], self.stored_types[name]
        if isinstance(data_type, types.NullType):
            return sf.lit(None).cast("long")
        if kind not in ("date", "text"):
            raise wrong_kind(name, kind, "date")
        if name in self.derived:
            return self.derived[name][1]
        if isinstance(data_type, types.TimestampType):
            return sf.unix_micros(self._stored(name))
        if kind == "date":
            return _local_micros(self._stored(name).cast("timestamp_ntz"))
        text = sf.translate(sf.trim(self.value(name)), "/", "-")
        return (
            sf.when(~text.rlike(f"^{YEAR_FIRST}"), None)
            .when(text.rlike(_ENDS_IN_ZONE), sf.unix_micros(text.try_cast("timestamp")))
            .otherwise(_local_micros(text.try_cast("timestamp_ntz")))
        )

    def text_number(self, name: str) -> Column:
        """A text column as doubles; null for what is no number."""
        # Java reads "5d" and "5f" as 5.
        text = sf.trim(self.value(name))
        return _plain(sf.when(~text.rlike(r"[\d.][dDfF]$"), text).try_cast("double"))

    def says_something(self, name: str) -> Column:
        """Whether a text column holds more than a word for "missing"."""
        return ~sf.lower(sf.trim(self.value(name))).isin(*MISSING_AMONG_NUMBERS)

    def condition(self, where: f.Filter) -> Column:
        """True where a row meets `where`, and otherwise false or null."""
        match where:
            case f.AllOf(()):
                return sf.lit(True)
            case f.AllOf((part,)):
                return self.condition(part)
            case f.AllOf(parts):
                # Halves keep the tree shallow. A chain of hundreds overflows the stack.
                half = len(parts) // 2
                return self.condition(f.AllOf(parts[:half])) & self.condition(f.AllOf(parts[half:]))
            case f.Not(part):
                return ~self.condition(part).eqNullSafe(True)
            case f.IsNull(name):
                return (self._stored(name) if self.kinds[name] == "other" else self.value(name)).isNull()
            case f.IsFinite(name):
                return sf.abs(self.number(name)) <= _LARGEST
            case f.OneOf(name, values):
                return self._one_of(name, values)
            case f.Compare(quantity, relation, limit):
                bar = to_micros(limit) if isinstance(limit, datetime.date) else float(limit)
                left = self._quantity(quantity)
                # Spark puts NaN above all numbers, so it is below no limit.
                if relation.startswith(">"):
                    left, bar = -left, -bar
                return left <= bar if relation.endswith("=") else left < bar
        assert_never(where)

    def _one_of(self, name: str, values: Sequence[Any]) -> Column:
        kind, column = self.kinds[name], self.value(name)
        wanted = comparable(values, kind)
        if kind == "date":
            return column.isin(list(map(to_micros, wanted)))
        if kind != "number":
            return column.isin(wanted)
        whole = [sf.expr(str(value)) for value in wanted if isinstance(value, int)]
        return column.isin(whole) | self.number(name).isin([value for value in wanted if isinstance(value, float)])

    def _quantity(self, quantity: f.Quantity) -> Column:
        match quantity:
            case f.Sum(coefficients):
                return functools.reduce(operator.add, (self.number(n) * float(c) for n, c in coefficients.items()))
            case f.Quotient(numerator, denominator):
                return sf.try_divide(self.number(numerator), self.number(denominator))
            case f.Moment(name):
                return self.micros(name)
            case f.Hour(name):
                return sf.floor(sf.pmod(self.micros(name), sf.lit(MICROS_A_DAY)) / MICROS_AN_HOUR)
        assert_never(quantity)

    def _stored(self, name: str) -> Column:
        check_unique(name, self.names)
        return sf.col(f"c{self.names.index(name)}")


def _plain(number: Column) -> Column:
    return sf.when(~sf.isnan(number), number + 0.0)


def _local_micros(time: Column) -> Column:
    return sf.timestamp_diff("MICROSECOND", sf.expr("TIMESTAMP_NTZ '1970-01-01 00:00:00'"), time)


def _kind_of(data_type: types.DataType) -> ColumnKind:
    if isinstance(data_type, types.NumericType | types.NullType):
        return "number"
    if isinstance(data_type, types.BooleanType):
        return "boolean"
    if isinstance(data_type, types.DateType | types.TimestampType | types.TimestampNTZType):
        return "date"
    return "text" if isinstance(data_type, types.StringType | types.CharType | types.VarcharType) else "other"
