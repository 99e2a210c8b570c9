"""What SQL engines spell differently. A new engine is one entry in `_FLAVOURS`."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from selbias_checks.tables.types.columns import Storage
from selbias_checks.tables.types.numerals import PLAIN

Expression = sa.ColumnElement[Any]

_NUMERAL = f"^{PLAIN}$"


@dataclass(frozen=True)
class Flavour:
    """Pieces of SQL in which `{}` stands for a value. None means that the engine is not known to have one."""

    exact_text: str = "{}"
    """Text that compares letter for letter, whatever the column's collation."""
    double: str | None = None
    """A number as a double, where SQLAlchemy's own cast will not do."""
    nan_to_null: str = "CASE WHEN {} > 0 AND -{} > 0 THEN NULL ELSE {} END"
    """Of a double. In most engines that have NaN it is above every number, and so is its negative."""
    partition: str = "{}"
    """A double that can follow PARTITION BY."""
    text_number: str | None = None
    """Text as a double; null if it is no number."""
    micros: str | None = None
    """Microseconds since 1970, of a date or a time without a zone."""
    zoned_micros: str | None = None
    """The same of a time with a zone, if it differs."""
    text_time: str | None = None
    """ISO 8601 text without a zone, as a time for `micros`."""
    zoned_text_time: str | None = None
    """ISO 8601 text with a zone, as a time for `zoned_micros`, if it differs."""
    duration: str | None = None
    """A duration as a number of seconds."""
    time_of_day: str | None = None
    """A time of day as seconds since midnight."""
    day: str | None = None
    """A quoted date such as '2024-03-01', in a form that compares with any column of dates or times."""
    nearest: str = "ROUND({})"
    """The whole number nearest to a double."""
    type_codes: Mapping[Storage, str] = field(default_factory=dict)
    """Patterns of the driver's codes for types whose values are costly, misleading or impossible to bring to Python."""
    time_codes: str | None = None
    """A pattern of the driver's codes for dates and times, in any letter case."""
    text_codes: str | None = None
    number_codes: str | None = None
    mixes_types: bool = False
    """Whether a column of numbers may hold text in some rows."""
    grouping_sets: bool = False
    counts_per_query: int = 200
    """Well within the columns that any engine allows in an answer."""
    sort_keys: int | None = None
    """The most columns that rows can be ranked by."""
    long_text: str | None = None
    """The type of a column that holds a whole result, if not SQLAlchemy's `Text`."""
    precise_time: str | None = None
    """The type of a column of times with fractions of a second, if not SQLAlchemy's `DateTime`."""


_ISO_TIME = "^[0-9]{4}-(0[1-9]|1[0-2])-[0-3][0-9]([T ][0-2][0-9]:[0-9:.]+ ?(Z|[-+][0-9:]+)?)?$"
_ZONE = "(Z|[-+][0-9]{2}(:?[0-9]{2})?)$"

_MYSQL = Flavour(
    exact_text="CONVERT({} USING utf8mb4) COLLATE utf8mb4_0900_bin",
    double="{} + 0e0",
    nan_to_null="{}",
    text_number=f"CASE WHEN {{}} REGEXP '{_NUMERAL}' THEN {{}} + 0e0 END",
    micros="TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {})",
    text_time="CAST({} AS DATETIME(6))",
    # MariaDB's cast ignores the zone, and CONVERT_TZ does nothing before 1970 or after 2038.
    zoned_text_time=(
        f"CAST(REGEXP_REPLACE({{}}, '{_ZONE}', '') AS DATETIME(6)) - INTERVAL TIME_TO_SEC(RPAD(REPLACE(REPLACE("
        f"REPLACE(REGEXP_SUBSTR({{}}, '{_ZONE}'), 'Z', '+00'), ':', ''), '+', '0'), 7, '0') + 0) SECOND"
    ),
    duration="TIME_TO_SEC({}) + 0e0",
    day="DATE {}",
    type_codes={Storage.SINGLE: "4"},
    time_codes="7|10|12|14",
    text_codes="15|249|25[0-4]",
    number_codes="3|5|8|9|246",
    sort_keys=32,
    long_text="LONGTEXT",
    precise_time="DATETIME(6)",
)

_POSTGRES = Flavour(
    exact_text='CAST({} AS TEXT) COLLATE "C"',
    text_number=f"CASE WHEN {{}} ~ '{_NUMERAL}' THEN CAST({{}} AS DOUBLE PRECISION) END",
    micros="CASE WHEN ISFINITE({}) THEN CAST(EXTRACT(EPOCH FROM {}) * 1000000 AS BIGINT) END",
    text_time=f"CAST(CASE WHEN {{}} ~ '{_ISO_TIME}' THEN {{}} END AS TIMESTAMP)",
    zoned_text_time=f"CAST(CASE WHEN {{}} ~ '{_ISO_TIME}' THEN {{}} END AS TIMESTAMPTZ)",
    duration="EXTRACT(EPOCH FROM {})",
    time_of_day="EXTRACT(EPOCH FROM CAST({} AS TIME))",
    day="DATE {}",
    time_codes="1082|1114|1184",
    text_codes="25|1042|1043",
    number_codes="20|23|701|1700",
    # Dates can be 'infinity', alone or in arrays, and JSON can be a bare number.
    type_codes={
        Storage.DATETIME: "1082|1114",
        Storage.ZONED: "1184",
        Storage.SINGLE: "700",
        Storage.BYTES: "17",
        Storage.NESTED: "114|3802|1021|1022|1115|1182|1185",
    },
    grouping_sets=True,
)

_FLAVOURS = {
    "sqlite": Flavour(
        exact_text="CAST({} AS TEXT) COLLATE BINARY",
        nan_to_null="{}",
        # Beside a cast, text becomes a number only if all of it is one.
        text_number="CASE WHEN CAST({} AS NUMERIC) = {} THEN CAST({} AS REAL) END",
        micros="STRFTIME('%s', {}) * 1000000 + SUBSTR(STRFTIME('%f', {}), 4) * 1000",
        text_time="{}",
        # Its functions read only zones such as Z and +02:00.
        zoned_text_time=(
            "CASE WHEN {} GLOB '*[-+][0-9][0-9]' THEN {} || ':00' WHEN {} GLOB '*[-+][0-9][0-9][0-9][0-9]' "
            "THEN SUBSTR({}, 1, LENGTH({}) - 2) || ':' || SUBSTR({}, -2) ELSE {} END"
        ),
        text_codes=".*",
        number_codes=".*",
        mixes_types=True,
    ),
    "duckdb": Flavour(
        exact_text='CAST({} AS VARCHAR) COLLATE "binary"',
        double="CAST({} AS DOUBLE)",
        text_number="TRY_CAST({} AS DOUBLE)",
        micros="EPOCH_US({})",
        text_time="TRY_CAST({} AS TIMESTAMP)",
        zoned_text_time="TRY_CAST({} AS TIMESTAMPTZ)",
        duration="EPOCH({})",
        time_of_day="EPOCH(CAST({} AS TIME))",
        day="DATE {}",
        time_codes="DATE(TIME)?|TIMESTAMP[A-Z_ ]*",
        text_codes="STRING|VARCHAR",
        number_codes="NUMBER|U?(INTEGER|BIGINT)|DOUBLE|DECIMAL[(0-9,)]*",
        type_codes={
            Storage.NESTED: r".*\]|(STRUCT|MAP|UNION)\(.*|list|dict",
            Storage.ZONED: "TIMESTAMP WITH TIME ZONE",  # Its values would need pytz.
            Storage.BYTES: "BLOB|BINARY",
        },
        grouping_sets=True,
    ),
    "postgresql": _POSTGRES,
    "mysql": _MYSQL,
    "mariadb": dataclasses.replace(_MYSQL, exact_text="CONVERT({} USING utf8mb4) COLLATE utf8mb4_nopad_bin"),
    "redshift": dataclasses.replace(
        _POSTGRES,
        exact_text="COLLATE(CAST({} AS VARCHAR(65535)), 'case_sensitive')",
        micros="DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST({} AS TIMESTAMP))",
        zoned_micros="DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), {} AT TIME ZONE 'UTC')",
        time_of_day="DATEDIFF(MICROSECOND, CAST('00:00:00' AS TIME), CAST({} AS TIME)) / 1e6",
        long_text="VARCHAR(65535)",
    ),
    "snowflake": Flavour(
        exact_text="COLLATE(CAST({} AS VARCHAR), '')",
        text_number="TRY_TO_DOUBLE({})",
        micros="DATE_PART(EPOCH_MICROSECOND, CAST({} AS TIMESTAMP_NTZ))",
        zoned_micros="DATE_PART(EPOCH_MICROSECOND, {})",
        text_time="TRY_CAST({} AS TIMESTAMP_NTZ)",
        zoned_text_time="TRY_CAST({} AS TIMESTAMP_TZ)",
        time_of_day="DATEDIFF(MICROSECOND, CAST('00:00:00' AS TIME), {}) / 1e6",
        day="CAST({} AS DATE)",
        time_codes="[34678]",
        text_codes="2",
        number_codes="[01]",
        grouping_sets=True,
    ),
    "bigquery": Flavour(
        exact_text="COLLATE({}, '')",
        double="CAST({} AS FLOAT64)",
        nan_to_null="IF(IS_NAN({}), NULL, {})",
        partition="FORMAT('%.17g', {} + 0)",
        text_number="SAFE_CAST({} AS FLOAT64)",
        micros="UNIX_MICROS(CAST({} AS TIMESTAMP))",
        text_time="SAFE_CAST({} AS TIMESTAMP)",
        time_of_day="TIME_DIFF({}, TIME '00:00:00', MICROSECOND) / 1e6",
        day="{}",  # A DATE does not compare with a TIMESTAMP, and a literal of text becomes either.
        time_codes="DATE(TIME)?|TIMESTAMP",
        text_codes="STRING",
        number_codes="INT(EGER|64)|FLOAT(64)?|(BIG)?NUMERIC",
        grouping_sets=True,
    ),
    "databricks": Flavour(
        exact_text="{} COLLATE UTF8_BINARY",
        double="CAST({} AS DOUBLE)",
        nan_to_null="NANVL({}, NULL) + 0",
        text_number=f"CASE WHEN {{}} RLIKE '{_NUMERAL}' THEN CAST({{}} AS DOUBLE) END",
        # TIMESTAMPDIFF would go through the session's zone, in which some times do not exist.
        micros=(
            "CAST(CAST(CAST(CAST({} AS TIMESTAMP_NTZ) - CAST('1970-01-01' AS TIMESTAMP_NTZ) AS INTERVAL SECOND) "
            "AS DECIMAL(20, 6)) * 1000000 AS BIGINT)"
        ),
        zoned_micros="UNIX_MICROS({})",
        text_time="TRY_CAST({} AS TIMESTAMP_NTZ)",
        zoned_text_time="TRY_CAST({} AS TIMESTAMP)",
        duration="CAST(CAST({} AS INTERVAL SECOND) AS DECIMAL(20, 6))",
        day="CAST({} AS DATE)",
        time_codes="date|timestamp.*",
        text_codes="string.*|(var)?char.*",
        number_codes="(big)?int|double|decimal.*",
        grouping_sets=True,
    ),
    "trino": Flavour(
        exact_text="CAST({} AS VARCHAR)",
        nan_to_null="IF(IS_NAN({}), NULL, {})",
        text_number="TRY_CAST({} AS DOUBLE)",
        micros="DATE_DIFF('millisecond', TIMESTAMP '1970-01-01 00:00:00', CAST({} AS TIMESTAMP)) * 1000",
        zoned_micros="DATE_DIFF('millisecond', TIMESTAMP '1970-01-01 00:00:00 UTC', {}) * 1000",
        text_time="TRY_CAST(REPLACE({}, 'T', ' ') AS TIMESTAMP)",
        zoned_text_time="TRY(FROM_ISO8601_TIMESTAMP(REPLACE({}, ' ', 'T')))",
        duration="TO_MILLISECONDS({}) / 1e3",
        time_of_day="DATE_DIFF('millisecond', TIME '00:00:00', CAST({} AS TIME)) / 1e3",
        day="DATE {}",
        time_codes="date|timestamp.*",
        text_codes="(var)?char.*",
        number_codes="integer|bigint|double|decimal.*",
        grouping_sets=True,
    ),
    "mssql": Flavour(
        exact_text="CAST({} AS NVARCHAR(4000)) COLLATE Latin1_General_100_BIN2",
        nan_to_null="{}",
        text_number="TRY_CAST(NULLIF({}, '') AS FLOAT)",
        micros="DATEDIFF_BIG(MICROSECOND, '1970-01-01', CAST({} AS DATETIMEOFFSET))",
        text_time="TRY_CAST({} AS DATETIMEOFFSET)",
        time_of_day="DATEDIFF_BIG(MICROSECOND, CAST('00:00:00' AS TIME), {}) / 1e6",
        day="CAST({} AS DATE)",
        time_codes="<class 'datetime.date(time)?'>",
        text_codes="<class 'str'>",
        number_codes="<class '(int|float|decimal.Decimal)'>",
        nearest="ROUND({}, 0)",
        grouping_sets=True,
        counts_per_query=50,  # A statement takes 2,100 parameters.
        sort_keys=32,
        long_text="NVARCHAR(MAX)",
        precise_time="DATETIME2",
    ),
}


def flavour_of(dialect: sa.Dialect) -> Flavour:
    """MariaDB is told from MySQL only once the dialect has connected."""
    return _FLAVOURS.get("mariadb" if getattr(dialect, "is_mariadb", False) else dialect.name, Flavour())


def fill(template: str, value: Expression, type_: Any = None) -> Expression:
    return value if template == "{}" else _Filled(template, value, type_)


def constant(value: float | str) -> Expression:
    """A number or plain word of ours, written into the statement so that every dialect types it alike."""
    if isinstance(value, str):
        return sa.literal_column(f"'{value}'", sa.String)
    return sa.literal_column(repr(value), sa.BigInteger if isinstance(value, int) else sa.Double)


def divide(numerator: Expression, denominator: Expression) -> Expression:
    """With the engine's own operator, to which SQLAlchemy's would add casts."""
    return numerator.op("/", precedence=8)(denominator)


class _Filled(FunctionElement[Any]):
    inherit_cache = False

    def __init__(self, template: str, value: Expression, type_: Any) -> None:
        super().__init__(value)
        self.template = template
        self.type = sa.types.to_instance(type_)


@compiles(_Filled)
def _compile(element: _Filled, compiler: SQLCompiler, **options: Any) -> str:
    first, *rest = map(compiler.post_process_text, element.template.split("{}"))
    (value,) = element.clauses
    return f"({first}{''.join(compiler.process(value.self_group(), **options) + part for part in rest)})"
