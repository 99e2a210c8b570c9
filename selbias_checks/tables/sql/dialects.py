"""What each SQL engine spells differently. A new engine is one record here."""

import dataclasses

import sqlalchemy as sa

from selbias_checks.tables.sql.flavour import Flavour, quoted_keys
from selbias_checks.tables.types.columns import Storage
from selbias_checks.tables.types.numerals import PLAIN

_NUMERAL = f"^{PLAIN}$"
_ISO_TIME = "^[0-9]{4}-(0[1-9]|1[0-2])-[0-3][0-9]([T ][0-2][0-9]:[0-9:.]+ ?(Z|[-+][0-9:]+)?)?$"
_ZONE = "(Z|[-+][0-9]{2}(:?[0-9]{2})?)$"
_HAS_ZONE = "':.*[-+Z]'"

_UNKNOWN = Flavour(length=None, replace_all=None, grouping_sets=False)

_STANDARD = Flavour(
    nan_to_null="{}",
    dividend="1.0 * {}",
    time="'{}'",
    length="CHAR_LENGTH({})",
    replace_all=None,
    by_code="(?!)",
)

_SQLITE = Flavour(
    number="CAST({} AS REAL)",
    # Beside a cast, text becomes a number only if all of it is one.
    text_number="CASE WHEN CAST({} AS NUMERIC) = {} THEN CAST({} AS REAL) END",
    nan_to_null="{}",
    micros="STRFTIME('%s', {}) * 1000000 + SUBSTR(STRFTIME('%f', {}), 4) * 1000",
    text_time="{}",
    # Its functions read only zones such as Z and +02:00.
    zoned_text_time=(
        "CASE WHEN {} GLOB '*[-+][0-9][0-9]' THEN {} || ':00' WHEN {} GLOB '*[-+][0-9][0-9][0-9][0-9]' "
        "THEN SUBSTR({}, 1, LENGTH({}) - 2) || ':' || SUBSTR({}, -2) ELSE {} END"
    ),
    utc_time="STRFTIME('%Y-%m-%d %H:%M:%f', REPLACE({}, '/', '-'))",
    time="'{}'",
    hour="CAST(STRFTIME('%H', {}) AS INTEGER)",
    exact_text="CAST({} AS TEXT) COLLATE BINARY",
    replace_all=None,
    json_field=(
        "CASE WHEN NOT JSON_VALID({}) THEN NULL WHEN JSON_TYPE({}, {#1}) IN ('true', 'false') "
        "THEN JSON_TYPE({}, {#1}) ELSE JSON_EXTRACT({}, {#1}) END"
    ),
    name_marks="``",  # A name in double quotes is taken for text if there is no such column.
    character="CHAR({})",
    has_booleans=False,
    text_codes=".*",
    number_codes=".*",
    mixes_types=True,
    grouping_sets=False,
)

_DUCKDB = Flavour(
    number="CAST({} AS DOUBLE)",
    short_number="CAST(CAST({} AS VARCHAR) AS DOUBLE)",
    text_number="TRY_CAST({} AS DOUBLE)",
    nan_to_null="NULLIF({}, 'NaN')",
    is_nan="TYPEOF({}) IN ('FLOAT', 'DOUBLE') AND CAST({} AS VARCHAR) IN ('nan', '-nan')",
    micros="EPOCH_US({})",
    text_time="TRY_CAST({} AS TIMESTAMP)",
    zoned_text_time="TRY_CAST({} AS TIMESTAMPTZ)",
    # %Y also takes a year of two digits, as one in the first century.
    written_time="CASE WHEN YEAR(TRY_STRPTIME({}, {#1})) >= 1000 THEN TRY_STRPTIME({}, {#1}) END",
    text_duration="EPOCH(TRY_CAST(REPLACE({}, '+', '') AS INTERVAL))",
    duration="EPOCH({})",
    time_of_day="EPOCH(CAST({} AS TIME))",
    day="DATE {}",
    utc_time=(
        f"CASE WHEN REGEXP_MATCHES(CAST({{}} AS VARCHAR), {_HAS_ZONE}) "
        "THEN TRY_CAST({} AS TIMESTAMPTZ) AT TIME ZONE 'UTC' ELSE TRY_CAST({} AS TIMESTAMP) END"
    ),
    exact_text='CAST({} AS VARCHAR) COLLATE "binary"',
    replace_all="REGEXP_REPLACE({}, {#1}, {#2}, 'g')",
    matches="REGEXP_MATCHES({}, {#1})",
    is_re2=True,
    json_field="JSON_EXTRACT_STRING(TRY_CAST({} AS JSON), {#1})",
    type_codes={
        Storage.NESTED: r".*\]|(STRUCT|MAP|UNION)\(.*|list|dict",
        Storage.ZONED: "TIMESTAMP WITH TIME ZONE",  # Its values would need pytz.
        Storage.BYTES: "BLOB|BINARY",
    },
    time_codes="DATE(TIME)?|TIMESTAMP[A-Z_ ]*",
    text_codes="STRING|VARCHAR",
    number_codes="NUMBER|U?(INTEGER|BIGINT)|DOUBLE|DECIMAL[(0-9,)]*",
)

_POSTGRES = Flavour(
    number="CAST({} AS DOUBLE PRECISION)",
    short_number="CAST(CAST({} AS TEXT) AS DOUBLE PRECISION)",
    text_number=f"CASE WHEN {{}} ~ '{_NUMERAL}' THEN CAST({{}} AS DOUBLE PRECISION) END",
    nan_to_null="NULLIF({}, 'NaN')",
    is_nan="CAST({} AS TEXT) = 'NaN' AND CAST(PG_TYPEOF({}) AS TEXT) IN ('real', 'double precision', 'numeric')",
    micros="CASE WHEN ISFINITE({}) THEN CAST(EXTRACT(EPOCH FROM {}) * 1000000 AS BIGINT) END",
    text_time=f"CAST(CASE WHEN {{}} ~ '{_ISO_TIME}' THEN {{}} END AS TIMESTAMP)",
    zoned_text_time=f"CAST(CASE WHEN {{}} ~ '{_ISO_TIME}' THEN {{}} END AS TIMESTAMPTZ)",
    duration="EXTRACT(EPOCH FROM {})",
    time_of_day="EXTRACT(EPOCH FROM CAST({} AS TIME))",
    day="DATE {}",
    # As JSON, a time shows its offset under every DateStyle.
    utc_time=(
        f"CASE WHEN CAST(TO_JSON({{}}) AS TEXT) ~ {_HAS_ZONE} THEN CAST({{}} AS TIMESTAMPTZ) AT TIME ZONE 'UTC' "
        "ELSE CAST({} AS TIMESTAMP) END"
    ),
    exact_text='CAST({} AS TEXT) COLLATE "C"',
    replace_all="REGEXP_REPLACE({}, {#1}, {#2}, 'g')",
    matches="{} ~ {#1}",
    json_field="JSONB_EXTRACT_PATH_TEXT(CAST(JSONB_BUILD_ARRAY({}) ->> 0 AS JSONB), {#1})",
    path=list,
    # Dates can be 'infinity', alone or in arrays, and JSON can be a bare number.
    type_codes={
        Storage.DATETIME: "1082|1114",
        Storage.ZONED: "1184",
        Storage.SINGLE: "700",
        Storage.BYTES: "17",
        Storage.NESTED: "114|3802|1021|1022|1115|1182|1185",
    },
    time_codes="1082|1114|1184",
    text_codes="25|1042|1043",
    number_codes="20|23|701|1700",
)

_REDSHIFT = dataclasses.replace(
    _POSTGRES,
    short_number=None,
    is_nan=None,
    micros="DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST({} AS TIMESTAMP))",
    zoned_micros="DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), {} AT TIME ZONE 'UTC')",
    time_of_day="DATEDIFF(MICROSECOND, CAST('00:00:00' AS TIME), CAST({} AS TIME)) / 1e6",
    utc_time=_POSTGRES.utc_time.replace("TO_JSON({})", "{}"),
    exact_text="COLLATE(CAST({} AS VARCHAR(65535)), 'case_sensitive')",
    replace_all=Flavour.replace_all,
    json_field="JSON_EXTRACT_PATH_TEXT({}, {#1}, TRUE)",
    character=None,
    long_text="VARCHAR(65535)",
)

_MYSQL = Flavour(
    number="({} + 0e0)",
    text_number=f"CASE WHEN {{}} REGEXP '{_NUMERAL}' THEN {{}} + 0e0 END",
    nan_to_null="{}",
    micros="TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {})",
    text_time="CAST({} AS DATETIME(6))",
    # MariaDB's cast ignores the zone, and CONVERT_TZ does nothing before 1970 or after 2038.
    zoned_text_time=(
        f"CAST(REGEXP_REPLACE({{}}, '{_ZONE}', '') AS DATETIME(6)) - INTERVAL TIME_TO_SEC(RPAD(REPLACE(REPLACE("
        f"REPLACE(REGEXP_SUBSTR({{}}, '{_ZONE}'), 'Z', '+00'), ':', ''), '+', '0'), 7, '0') + 0) SECOND"
    ),
    duration="TIMESTAMPDIFF(MICROSECOND, '2000-01-01', TIMESTAMP('2000-01-01', {})) / 1e6",
    day="DATE {}",
    utc_time=(
        "CASE WHEN {} REGEXP ':.*[-+]..:..$' THEN CONVERT_TZ(LEFT({}, CHAR_LENGTH({}) - 6), RIGHT({}, 6), '+00:00') "
        "ELSE CAST({} AS DATETIME(6)) END"
    ),
    exact_text="CONVERT({} USING utf8mb4) COLLATE utf8mb4_0900_bin",
    # One text serves MySQL and MariaDB, which share no collation that heeds trailing spaces.
    label="CAST(CONVERT({} USING utf8mb4) AS BINARY)",
    text="CONVERT({} USING utf8mb4) COLLATE utf8mb4_bin",
    length="CHAR_LENGTH({})",
    matches="{} REGEXP {#1}",
    json_field=(
        "CASE WHEN JSON_VALID({}) THEN IF(JSON_TYPE(JSON_EXTRACT({}, {#1})) = 'NULL', NULL, "
        "JSON_UNQUOTE(JSON_EXTRACT({}, {#1}))) END"
    ),
    name_marks="``",
    character="CHAR({} USING utf8mb4)",
    joint=", ",
    joined="CONCAT({})",
    type_codes={Storage.SINGLE: "4"},
    time_codes="7|10|12|14",
    text_codes="15|249|25[0-4]",
    number_codes="3|5|8|9|246",
    grouping_sets=False,
    sort_keys=32,
    # The default of 256 kB has to hold several whole rows. The server takes only what a sort needs.
    sorting_hint="/*+ SET_VAR(sort_buffer_size = 256M) */",
    long_text="LONGTEXT",
    precise_time="DATETIME(6)",
)

_MARIADB = dataclasses.replace(
    _MYSQL, exact_text="CONVERT({} USING utf8mb4) COLLATE utf8mb4_nopad_bin", sorting_hint=""
)

_SNOWFLAKE = Flavour(
    number="CAST({} AS DOUBLE)",
    text_number="TRY_TO_DOUBLE({})",
    nan_to_null="NULLIF({}, CAST('NaN' AS DOUBLE))",
    is_nan="IS_DOUBLE(TO_VARIANT({})) AND TO_VARCHAR({}) = 'NaN'",
    micros="DATE_PART(EPOCH_MICROSECOND, CAST({} AS TIMESTAMP_NTZ))",
    zoned_micros="DATE_PART(EPOCH_MICROSECOND, {})",
    text_time="TRY_CAST({} AS TIMESTAMP_NTZ)",
    zoned_text_time="TRY_CAST({} AS TIMESTAMP_TZ)",
    time_of_day="DATEDIFF(MICROSECOND, CAST('00:00:00' AS TIME), {}) / 1e6",
    day="CAST({} AS DATE)",
    utc_time=(
        f"CASE WHEN REGEXP_INSTR(TO_VARCHAR({{}}), {_HAS_ZONE}) > 0 "
        "THEN CAST(CONVERT_TIMEZONE('UTC', CAST({} AS TIMESTAMP_TZ)) AS TIMESTAMP_NTZ) "
        "ELSE CAST({} AS TIMESTAMP_NTZ) END"
    ),
    time="CAST('{}' AS TIMESTAMP_NTZ)",
    exact_text="COLLATE(CAST({} AS VARCHAR), '')",
    matches="REGEXP_INSTR({}, {#1}) > 0",
    json_field="CAST(GET_PATH(TRY_PARSE_JSON(TO_VARCHAR({})), {#1}) AS VARCHAR)",
    path=lambda keys: [quoted_keys(keys)],
    character=None,
    time_codes="[34678]",
    text_codes="2",
    number_codes="[01]",
)

_BIGQUERY = Flavour(
    number="CAST({} AS FLOAT64)",
    text_number="SAFE_CAST({} AS FLOAT64)",
    nan_to_null="IF(IS_NAN({}), NULL, {})",
    nan_is_highest=False,
    is_nan="{} <> {}",
    long_integer="BIGNUMERIC '{}'",
    partition="FORMAT('%.17g', {} + 0)",
    micros="UNIX_MICROS(CAST({} AS TIMESTAMP))",
    # The cast needs seconds.
    text_time=r"SAFE_CAST(REGEXP_REPLACE({}, r'^(.{13}:..)($|[^:])', r'\1:00\2') AS TIMESTAMP)",
    time_of_day="TIME_DIFF({}, TIME '00:00:00', MICROSECOND) / 1e6",
    day="{}",  # A DATE does not compare with a TIMESTAMP, and a literal of text becomes either.
    utc_time="SAFE_CAST({} AS TIMESTAMP)",
    exact_text="COLLATE({}, '')",
    matches="REGEXP_CONTAINS({}, {#1})",
    is_re2=True,
    json_field="JSON_VALUE(COALESCE(JSON_VALUE(TO_JSON_STRING({}), '$'), TO_JSON_STRING({})), {#1})",
    name_marks="``",
    unsafe_name=r"[\x00-\x1f`\\]",
    by_code=r"[\x00-\x1f\x7f\\']",
    character=None,
    type_codes={Storage.NESTED: "JSON|RECORD|STRUCT|GEOGRAPHY|RANGE|INTERVAL"},
    time_codes="DATE(TIME)?|TIMESTAMP",
    text_codes="STRING",
    number_codes="INT(EGER|64)|FLOAT(64)?|(BIG)?NUMERIC",
)

_DATABRICKS = Flavour(
    number="CAST({} AS DOUBLE)",
    short_number="CAST(CAST({} AS STRING) AS DOUBLE)",
    text_number=f"CASE WHEN {{}} RLIKE '{_NUMERAL}' THEN CAST({{}} AS DOUBLE) END",
    nan_to_null="(NANVL({}, NULL) + 0)",
    is_nan="TYPEOF({}) IN ('float', 'double') AND CAST({} AS STRING) = 'NaN'",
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
    # CONVERT_TIMEZONE would go through the session's zone, in which an hour of the autumn comes twice.
    utc_time=(
        f"CASE WHEN TYPEOF({{}}) = 'timestamp' OR CAST({{}} AS STRING) RLIKE {_HAS_ZONE} "
        "THEN TIMESTAMP_NTZ '1970-01-01' + UNIX_MICROS(TRY_CAST({} AS TIMESTAMP)) * INTERVAL '0.000001' SECOND "
        "ELSE TRY_CAST({} AS TIMESTAMP_NTZ) END"
    ),
    time="TIMESTAMP_NTZ '{}'",
    exact_text="{} COLLATE UTF8_BINARY",
    matches="{} RLIKE {#1}",
    json_field="GET_JSON_OBJECT(GET_JSON_OBJECT(TO_JSON(ARRAY({})), '$[0]'), {#1})",
    path=lambda keys: ["$" + "".join(f".{key}" if key.isidentifier() else f"['{key}']" for key in keys)],
    name_marks="``",
    # Spark fills in ${...} before it reads a statement, and up to 4.0 it takes 'a''b' for 'ab'.
    unsafe_name=r"\x00|\$\{",
    by_code=r"[\x00-\x1f\x7f\\']|\$(?=\{)",
    time_codes="date|timestamp.*",
    text_codes="string.*|(var)?char.*",
    number_codes="(big)?int|double|decimal.*",
)

# DATE_DIFF and FROM_ISO8601_TIMESTAMP stop at milliseconds, and a cast to fewer digits rounds up.
_TRINO_MICROS = (
    "DATE_DIFF('second', TIMESTAMP '1970-01-01', DATE_TRUNC('second', CAST({} AS TIMESTAMP(9)))) * 1000000 "
    "+ CAST(SUBSTR(CAST(CAST({} AS TIMESTAMP(9)) AS VARCHAR), -9, 6) AS BIGINT)"
)

_TRINO = Flavour(
    number="CAST({} AS DOUBLE)",
    text_number="TRY_CAST({} AS DOUBLE)",
    nan_to_null="IF(IS_NAN({}), NULL, {})",
    nan_is_highest=False,
    is_nan="{} <> {}",
    long_integer="DECIMAL '{}'",
    micros=_TRINO_MICROS,
    zoned_micros=_TRINO_MICROS.format(*["{} AT TIME ZONE 'UTC'"] * 2),
    text_time="TRY_CAST(REPLACE({}, 'T', ' ') AS TIMESTAMP(9))",
    zoned_text_time="TRY_CAST(REGEXP_REPLACE({}, '(?<=[0-9])T', ' ') AS TIMESTAMP(9) WITH TIME ZONE)",
    duration="TO_MILLISECONDS({}) / 1e3",
    time_of_day="DATE_DIFF('millisecond', TIME '00:00:00', CAST({} AS TIME)) / 1e3",
    day="DATE {}",
    utc_time=(
        "CASE WHEN REGEXP_LIKE(CAST({} AS VARCHAR), ':.*[-+A-Z]') THEN CAST(TRY_CAST(REGEXP_REPLACE("
        "CAST({} AS VARCHAR), '(?<=[0-9])T', ' ') AS TIMESTAMP(6) WITH TIME ZONE) AT TIME ZONE 'UTC' "
        "AS TIMESTAMP(6)) ELSE TRY_CAST(REPLACE(CAST({} AS VARCHAR), 'T', ' ') AS TIMESTAMP(6)) END"
    ),
    exact_text="CAST({} AS VARCHAR)",
    matches="REGEXP_LIKE({}, {#1})",
    json_field=(
        "JSON_EXTRACT_SCALAR(COALESCE(JSON_EXTRACT_SCALAR(CAST({} AS JSON), '$'), JSON_FORMAT(CAST({} AS JSON))), {#1})"
    ),
    path=lambda keys: ["$" + "".join(f'["{key}"]' for key in keys)],
    type_codes={Storage.NESTED: r"json|(array|map|row)\b.*", Storage.SINGLE: "real|float"},
    time_codes="date|timestamp.*",
    text_codes="(var)?char.*",
    number_codes="integer|bigint|double|decimal.*",
)

_SQL_SERVER = Flavour(
    number="CAST({} AS FLOAT)",
    text_number="TRY_CAST(NULLIF({}, '') AS FLOAT)",
    nan_to_null="{}",
    nearest="ROUND({}, 0)",
    micros="DATEDIFF_BIG(MICROSECOND, '1970-01-01', CAST({} AS DATETIMEOFFSET))",
    text_time="TRY_CAST({} AS DATETIMEOFFSET)",
    time_of_day="DATEDIFF_BIG(MICROSECOND, CAST('00:00:00' AS TIME), {}) / 1e6",
    day="CAST({} AS DATE)",
    utc_time="CAST(SWITCHOFFSET(TRY_CAST({} AS DATETIMEOFFSET), '+00:00') AS DATETIME2)",
    time="CAST('{}' AS DATETIME2)",
    hour="DATEPART(HOUR, {})",
    exact_text="CAST({} AS NVARCHAR(4000)) COLLATE Latin1_General_100_BIN2",
    text="CAST({} AS NVARCHAR(MAX)) COLLATE Latin1_General_100_CS_AS_SC",
    length="(LEN({} + 'x') - 1)",  # LEN leaves out trailing spaces.
    replace_all=None,  # Regular expressions came only with SQL Server 2025.
    json_field="CASE WHEN ISJSON({}) = 1 THEN JSON_VALUE({}, {#1}) END",
    name_marks="[]",
    character="NCHAR({})",
    joint=" + ",
    text_prefix="N",
    has_booleans=False,
    time_codes="<class 'datetime.date(time)?'>",
    text_codes="<class 'str'>",
    number_codes="<class '(int|float|decimal.Decimal)'>",
    counts_per_query=50,  # A statement takes 2,100 parameters.
    sort_keys=32,
    long_text="NVARCHAR(MAX)",
    precise_time="DATETIME2",
)

FLAVOURS = {
    "awsathena": _TRINO,
    "bigquery": _BIGQUERY,
    "databricks": _DATABRICKS,
    "duckdb": _DUCKDB,
    "mariadb": _MARIADB,
    "mssql": _SQL_SERVER,
    "mysql": _MYSQL,
    "postgresql": _POSTGRES,
    "redshift": _REDSHIFT,
    "snowflake": _SNOWFLAKE,
    "sqlite": _SQLITE,
    "standard": _STANDARD,
    "trino": _TRINO,
}
"""By the name of SQLAlchemy's dialect. "standard" is for a rule's SQL where no engine is named."""


def flavour_of(dialect: sa.Dialect) -> Flavour:
    """MariaDB is told from MySQL only once the dialect has connected."""
    return FLAVOURS.get("mariadb" if getattr(dialect, "is_mariadb", False) else dialect.name, _UNKNOWN)
