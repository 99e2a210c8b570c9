"""How each engine spells what rules need beyond its `Flavour`: text functions, fields, and columns of unknown type."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from selbias_checks.tables.sql.dialects import Expression


def _quoted_keys(keys: Sequence[str]) -> str:
    return ".".join(f'"{key}"' for key in keys)


@dataclass(frozen=True)
class Syntax:
    """Pieces of SQL in which `{}` stands for a value, and `{1}` and `{2}` for further arguments.

    The defaults are standard SQL. None means that the engine is not known to have the function.
    """

    number: str = "{}"
    """A column of any numeric type as a double."""
    short_number: str | None = None
    """The same, but with a float32 as its short decimal, where the engine's text for one has enough digits."""
    dividend: str = "{}"
    """What `number` gave, in a type that is not divided as whole numbers are."""
    not_nan: str = "{}"
    """A double, with null for NaN where the engine puts that above every number."""
    is_nan: str | None = None
    """Whether a column of any type holds NaN."""
    utc_time: str = "{}"
    """A date, a time with or without a zone, or ISO 8601 text, as a time in UTC."""
    time: str = "TIMESTAMP '{}'"
    """A constant to compare that with."""
    hour: str = "EXTRACT(HOUR FROM {})"
    label: str | None = None
    """Text that compares letter for letter, where the flavour's `exact_text` will not do."""
    text: str | None = None
    """Text for the three functions below, where the flavour's `exact_text` will not do."""
    length: str | None = "LENGTH({})"
    replace_all: str | None = None
    """Of a text, a regular expression and its replacement."""
    matches: str | None = None
    """Whether a regular expression matches anywhere in a text."""
    is_re2: bool = False
    """Whether `matches` is RE2, which takes one pass over a text whatever the pattern."""
    field: str | None = None
    """The text of what a struct, a map or JSON holds at a path."""
    path: Callable[[Sequence[str]], Sequence[str]] = lambda keys: [f"$.{_quoted_keys(keys)}"]
    """The arguments that give `field` its path."""


_HAS_ZONE = "':.*[-+Z]'"
_REPLACE_ALL = "REGEXP_REPLACE({}, {1}, {2})"
_NULL_IF_NAN = "NULLIF({}, 'NaN')"

_POSTGRES = Syntax(
    number="CAST({} AS DOUBLE PRECISION)",
    short_number="CAST(CAST({} AS TEXT) AS DOUBLE PRECISION)",
    not_nan=_NULL_IF_NAN,
    is_nan="CAST({} AS TEXT) = 'NaN' AND CAST(PG_TYPEOF({}) AS TEXT) IN ('real', 'double precision', 'numeric')",
    # As JSON, a time shows its offset under every DateStyle.
    utc_time=(
        f"CASE WHEN CAST(TO_JSON({{}}) AS TEXT) ~ {_HAS_ZONE} THEN CAST({{}} AS TIMESTAMPTZ) AT TIME ZONE 'UTC' "
        "ELSE CAST({} AS TIMESTAMP) END"
    ),
    replace_all="REGEXP_REPLACE({}, {1}, {2}, 'g')",
    matches="{} ~ {1}",
    field="JSONB_EXTRACT_PATH_TEXT(CAST(JSONB_BUILD_ARRAY({}) ->> 0 AS JSONB), {1})",
    path=list,
)

# One text serves MySQL and MariaDB, which share no collation that heeds trailing spaces.
_MYSQL = Syntax(
    number="({} + 0e0)",
    utc_time=(
        "CASE WHEN {} REGEXP ':.*[-+]..:..$' THEN CONVERT_TZ(LEFT({}, CHAR_LENGTH({}) - 6), RIGHT({}, 6), '+00:00') "
        "ELSE CAST({} AS DATETIME(6)) END"
    ),
    label="CAST(CONVERT({} USING utf8mb4) AS BINARY)",
    text="CONVERT({} USING utf8mb4) COLLATE utf8mb4_bin",
    length="CHAR_LENGTH({})",
    replace_all=_REPLACE_ALL,
    matches="{} REGEXP {1}",
    field=(
        "CASE WHEN JSON_VALID({}) THEN IF(JSON_TYPE(JSON_EXTRACT({}, {1})) = 'NULL', NULL, "
        "JSON_UNQUOTE(JSON_EXTRACT({}, {1}))) END"
    ),
)

_SYNTAX = {
    "standard": Syntax(dividend="1.0 * {}", time="'{}'", length="CHAR_LENGTH({})"),
    "sqlite": Syntax(
        number="CAST({} AS REAL)",
        utc_time="STRFTIME('%Y-%m-%d %H:%M:%f', REPLACE({}, '/', '-'))",
        time="'{}'",
        hour="CAST(STRFTIME('%H', {}) AS INTEGER)",
        field=(
            "CASE WHEN NOT JSON_VALID({}) THEN NULL WHEN JSON_TYPE({}, {1}) IN ('true', 'false') "
            "THEN JSON_TYPE({}, {1}) ELSE JSON_EXTRACT({}, {1}) END"
        ),
    ),
    "duckdb": Syntax(
        number="CAST({} AS DOUBLE)",
        short_number="CAST(CAST({} AS VARCHAR) AS DOUBLE)",
        not_nan=_NULL_IF_NAN,
        is_nan="TYPEOF({}) IN ('FLOAT', 'DOUBLE') AND CAST({} AS VARCHAR) IN ('nan', '-nan')",
        utc_time=(
            f"CASE WHEN REGEXP_MATCHES(CAST({{}} AS VARCHAR), {_HAS_ZONE}) "
            "THEN TRY_CAST({} AS TIMESTAMPTZ) AT TIME ZONE 'UTC' ELSE TRY_CAST({} AS TIMESTAMP) END"
        ),
        replace_all="REGEXP_REPLACE({}, {1}, {2}, 'g')",
        matches="REGEXP_MATCHES({}, {1})",
        is_re2=True,
        field="JSON_EXTRACT_STRING(TRY_CAST({} AS JSON), {1})",
    ),
    "postgresql": _POSTGRES,
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "redshift": dataclasses.replace(
        _POSTGRES,
        short_number=None,
        is_nan=None,
        utc_time=_POSTGRES.utc_time.replace("TO_JSON({})", "{}"),
        replace_all=_REPLACE_ALL,
        field="JSON_EXTRACT_PATH_TEXT({}, {1}, TRUE)",
    ),
    "snowflake": Syntax(
        number="CAST({} AS DOUBLE)",
        not_nan="NULLIF({}, CAST('NaN' AS DOUBLE))",
        is_nan="IS_DOUBLE(TO_VARIANT({})) AND TO_VARCHAR({}) = 'NaN'",
        utc_time=(
            f"CASE WHEN REGEXP_INSTR(TO_VARCHAR({{}}), {_HAS_ZONE}) > 0 "
            "THEN CAST(CONVERT_TIMEZONE('UTC', CAST({} AS TIMESTAMP_TZ)) AS TIMESTAMP_NTZ) "
            "ELSE CAST({} AS TIMESTAMP_NTZ) END"
        ),
        time="CAST('{}' AS TIMESTAMP_NTZ)",
        replace_all=_REPLACE_ALL,
        matches="REGEXP_INSTR({}, {1}) > 0",
        field="CAST(GET_PATH(TRY_PARSE_JSON(TO_VARCHAR({})), {1}) AS VARCHAR)",
        path=lambda keys: [_quoted_keys(keys)],
    ),
    "bigquery": Syntax(
        number="CAST({} AS FLOAT64)",
        is_nan="{} <> {}",
        utc_time="SAFE_CAST({} AS TIMESTAMP)",
        replace_all=_REPLACE_ALL,
        matches="REGEXP_CONTAINS({}, {1})",
        is_re2=True,
        field="JSON_VALUE(COALESCE(JSON_VALUE(TO_JSON_STRING({}), '$'), TO_JSON_STRING({})), {1})",
    ),
    "databricks": Syntax(
        number="CAST({} AS DOUBLE)",
        short_number="CAST(CAST({} AS STRING) AS DOUBLE)",
        not_nan="NANVL({}, NULL)",
        is_nan="TYPEOF({}) IN ('float', 'double') AND CAST({} AS STRING) = 'NaN'",
        # CONVERT_TIMEZONE would go through the session's zone, in which an hour of the autumn comes twice.
        utc_time=(
            f"CASE WHEN TYPEOF({{}}) = 'timestamp' OR CAST({{}} AS STRING) RLIKE {_HAS_ZONE} "
            "THEN TIMESTAMP_NTZ '1970-01-01' + UNIX_MICROS(TRY_CAST({} AS TIMESTAMP)) * INTERVAL '0.000001' SECOND "
            "ELSE TRY_CAST({} AS TIMESTAMP_NTZ) END"
        ),
        time="TIMESTAMP_NTZ '{}'",
        replace_all=_REPLACE_ALL,
        matches="{} RLIKE {1}",
        field="GET_JSON_OBJECT(GET_JSON_OBJECT(TO_JSON(ARRAY({})), '$[0]'), {1})",
        path=lambda keys: ["$" + "".join(f".{key}" if key.isidentifier() else f"['{key}']" for key in keys)],
    ),
    "trino": Syntax(
        number="CAST({} AS DOUBLE)",
        is_nan="{} <> {}",
        utc_time=(
            "CASE WHEN REGEXP_LIKE(CAST({} AS VARCHAR), ':.*[-+A-Z]') THEN CAST(TRY_CAST(REGEXP_REPLACE("
            "CAST({} AS VARCHAR), '(?<=[0-9])T', ' ') AS TIMESTAMP(6) WITH TIME ZONE) AT TIME ZONE 'UTC' "
            "AS TIMESTAMP(6)) ELSE TRY_CAST(REPLACE(CAST({} AS VARCHAR), 'T', ' ') AS TIMESTAMP(6)) END"
        ),
        replace_all=_REPLACE_ALL,
        matches="REGEXP_LIKE({}, {1})",
        field=(
            "JSON_EXTRACT_SCALAR(COALESCE(JSON_EXTRACT_SCALAR(CAST({} AS JSON), '$'), "
            "JSON_FORMAT(CAST({} AS JSON))), {1})"
        ),
        path=lambda keys: ["$" + "".join(f'["{key}"]' for key in keys)],
    ),
    # Regular expressions came only with SQL Server 2025.
    "mssql": Syntax(
        number="CAST({} AS FLOAT)",
        utc_time="CAST(SWITCHOFFSET(TRY_CAST({} AS DATETIMEOFFSET), '+00:00') AS DATETIME2)",
        time="CAST('{}' AS DATETIME2)",
        hour="DATEPART(HOUR, {})",
        text="CAST({} AS NVARCHAR(MAX)) COLLATE Latin1_General_100_CS_AS_SC",
        length="(LEN({} + 'x') - 1)",  # LEN leaves out trailing spaces.
        field="CASE WHEN ISJSON({}) = 1 THEN JSON_VALUE({}, {1}) END",
    ),
}

_UNKNOWN = Syntax(not_nan="CASE WHEN {} > 0 AND -({}) > 0 THEN NULL ELSE {} END", length=None)


def syntax_of(dialect: sa.Dialect) -> Syntax:
    return _SYNTAX.get(dialect.name, _UNKNOWN)


def call(template: str, *arguments: Expression | str) -> Expression:
    """A template with its arguments, of which text is sent as a parameter. It adds no brackets of its own."""
    return _Call(template, *(sa.literal(given) if isinstance(given, str) else given for given in arguments))


class _Call(FunctionElement[Any]):
    inherit_cache = False

    def __init__(self, template: str, *arguments: Expression) -> None:
        super().__init__(*arguments)
        self.template = template


@compiles(_Call)
def _compile(element: _Call, compiler: SQLCompiler, **options: Any) -> str:
    arguments, pieces = list(element.clauses), re.split(r"\{(\d*)\}", element.template)
    return "".join(
        compiler.process(arguments[int(piece or 0)], **options) if place % 2 else compiler.post_process_text(piece)
        for place, piece in enumerate(pieces)
    )
