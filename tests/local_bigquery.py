"""BigQuery's own dialect and DB-API driver, over ZetaSQL, which is Google's reference engine for its SQL.

The engine runs in this process and uses no network. It has no storage, so each query is sent the tables that it names.
"""

import ctypes
import datetime
import json
import re
from contextlib import contextmanager
from decimal import Context, Decimal
from unittest import mock

import pyarrow as pa
import sqlalchemy as sa
from google.api_core.exceptions import BadRequest
from google.cloud.bigquery import ArrayQueryParameter, QueryJobConfig, Row, SchemaField
from sql_tables import as_texts
from zetasql.core.exceptions import ServerError
from zetasql.core.wasm_client import WasmClient
from zetasql.wasi import get_wasm_path
from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as service
from zetasql.wasi._pb2.zetasql.proto.options_pb2 import LanguageOptionsProto
from zetasql.wasi._pb2.zetasql.public import options_pb2, type_pb2

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_MOST_ROWS_AS_SENT = 1000
"""The engine's time for COUNT(*) OVER grows with the square of the rows, and is about a second for so many."""
_API_NAMES = {"INT64": "INTEGER", "DOUBLE": "FLOAT", "BOOL": "BOOLEAN", "STRUCT": "RECORD"}
"""Where BigQuery's API has another name for a type than the engine."""
_PARAMETERS = {"STRING": ("STRING", str), "INT64": ("INT64", int), "FLOAT64": ("DOUBLE", float), "BOOL": ("BOOL", bool)}
_SQL_TYPES = {
    pa.types.is_floating: "FLOAT64",
    pa.types.is_integer: "INT64",
    pa.types.is_decimal: "NUMERIC",
    pa.types.is_boolean: "BOOL",
    pa.types.is_date: "DATE",
    lambda type_: pa.types.is_timestamp(type_) and type_.tz: "TIMESTAMP",
    pa.types.is_timestamp: "DATETIME",
    pa.types.is_struct: "JSON",
}


@contextmanager
def bigquery_engine():
    """Yield an engine and its client. Meanwhile every bigquery:// URL reaches that client, and needs no credentials."""
    client = _Client()
    with (
        mock.patch("sqlalchemy_bigquery._helpers.create_bigquery_client", return_value=client),
        mock.patch("google.auth.default", side_effect=AssertionError("The tests use no credentials.")),
    ):
        engine = sa.create_engine("bigquery://")
        yield engine, client
        engine.dispose()


class _Engine(WasmClient):
    """The library copies a message to and from the engine a byte at a time."""

    def write_bytes(self, ptr, data):
        ctypes.memmove(self._address(ptr), data, len(data))

    def read_bytes(self, ptr, size):
        return ctypes.string_at(self._address(ptr), size)

    def _address(self, ptr):
        return ctypes.addressof(self.memory.data_ptr().contents) + ptr

    def ask(self, method, request, answer_type):
        return self.call_grpc_func(f"ZetaSqlLocalService_{method}", request, answer_type)


class _Answer(list):
    """What the driver needs of a `RowIterator`."""

    num_dml_affected_rows = None

    def __init__(self, columns, rows):
        places = {f"f{place}_" if c.name.startswith("$") else c.name: place for place, c in enumerate(columns)}
        types = [column.type for column in columns]
        super().__init__(Row(tuple(map(_python_value, row.cell, types)), places) for row in rows)
        self.schema, self.total_rows = list(map(_schema_field, places, types)), len(self)

    def _should_use_bqstorage(self, *_, **__):
        return False


class _Client:
    """What the dialect and the driver need of `bigquery.Client`, and two ways to make a table."""

    project = "checks"

    def __init__(self):
        self._engine, self._tables = _Engine(get_wasm_path()), {}
        released = service.LanguageOptionsRequest(maximum_features=True)
        self._language = self._engine.ask("GetLanguageOptions", released, LanguageOptionsProto)
        self._language.product_mode = options_pb2.PRODUCT_EXTERNAL
        features = dict(options_pb2.LanguageFeature.items())
        wanted = {name for name in features if name.endswith(("COLLATION_SUPPORT", "ANNOTATION_FRAMEWORK"))}
        wanted |= {name for name, code in features.items() if code in self._language.enabled_language_features}
        # BigQuery's times have microseconds.
        wanted = {name for name in wanted if not name.startswith(("FEATURE_TIMESTAMP_", "FEATURE_SPANNER_"))}
        self._language.enabled_language_features[:] = sorted({features[name] for name in wanted})

    def create(self, name, query, job_config=None):
        """As CREATE TABLE AS."""
        self._tables[name] = self._evaluate(query, job_config)
        return name

    def write(self, name, rows):
        """Make a table of an Arrow table. A struct is stored as JSON."""
        fields = []
        for place, field in enumerate(rows.schema):
            sql_type = next((sql for fits, sql in _SQL_TYPES.items() if fits(field.type)), "STRING")
            text = f"JSON_VALUE(cells, '$[{place}]')"
            fields.append(f"PARSE_JSON({text})" if sql_type == "JSON" else f"CAST({text} AS {sql_type})")
        given = ArrayQueryParameter("given", "STRING", [json.dumps(row, ensure_ascii=False) for row in as_texts(rows)])
        query = f"SELECT {', '.join(fields)} FROM UNNEST(@given) AS cells WITH OFFSET AS place ORDER BY place"
        self.create(name, query, QueryJobConfig(query_parameters=[given]))
        for column, label in zip(self._tables[name].prepared.columns, rows.column_names, strict=True):
            column.name = label
        return name

    def query_and_wait(self, query, job_config=None, **_):
        answer = self._evaluate(query, job_config)
        return _Answer(answer.prepared.columns, answer.content.table_data.row)

    def _ensure_bqstorage_client(self):
        return None

    def _evaluate(self, query, job_config):
        request = service.EvaluateQueryRequest(sql=query)
        request.options.default_timezone = "UTC"
        request.options.language_options.CopyFrom(self._language)
        request.simple_catalog.builtin_function_options.language_options.CopyFrom(self._language)
        for name in self._tables.keys() & set(re.findall(r"\w+", query)):
            declared = request.simple_catalog.table.add(name=name)
            for column in self._tables[name].prepared.columns:
                declared.column.add(name=column.name, type=column.type)
            request.table_content[name].CopyFrom(self._tables[name].content)
            request.table_content[name].table_data.SetInParent()
            if len(self._tables[name].content.table_data.row) > _MOST_ROWS_AS_SENT:
                request.sql = _without_counts_over_windows(query)
        for parameter in job_config.query_parameters if job_config else ():
            type_ = request.options.query_parameters.add(name=parameter.name).type
            _set_parameter(parameter, type_, request.params.add(name=parameter.name).value)
        try:
            return self._engine.ask("EvaluateQuery", request, service.EvaluateQueryResponse)
        except ServerError as error:
            raise BadRequest(str(error)) from None


def _without_counts_over_windows(query):
    """A sample's statement, with a group's size as a row's place from the front plus its place from the back."""
    places = r"(ROW_NUMBER() OVER (\1 ORDER BY serial) + ROW_NUMBER() OVER (\1 ORDER BY serial DESC) - 1) AS `usable`"
    query, found = re.subn(r"count\(\*\) OVER \((.*?)\) AS `usable`", places, query)
    return re.sub(r"AS `place` \nFROM \(SELECT", r"\g<0> ROW_NUMBER() OVER () AS serial,", query) if found else query


def _set_parameter(parameter, type_, value):
    is_array = isinstance(parameter, ArrayQueryParameter)
    kind, convert = _PARAMETERS[parameter.array_type if is_array else parameter.type_]
    if is_array:
        type_.type_kind, type_ = type_pb2.TYPE_ARRAY, type_.array_type.element_type
        value.array_value.SetInParent()
    type_.type_kind = type_pb2.TypeKind.Value(f"TYPE_{kind}")
    for given in parameter.values if is_array else [parameter.value]:
        setattr(value.array_value.element.add() if is_array else value, f"{kind.lower()}_value", convert(given))


def _kind(type_):
    return type_pb2.TypeKind.Name(type_.type_kind).removeprefix("TYPE_")


def _schema_field(name, type_):
    is_array = _kind(type_) == "ARRAY"
    kind = _kind(type_.array_type.element_type if is_array else type_)
    return SchemaField(name, _API_NAMES.get(kind, kind), "REPEATED" if is_array else "NULLABLE")


def _python_value(cell, type_):
    """As Google's client gives it, which parses JSON and has no null array."""
    if not (fields := cell.ListFields()):
        return [] if _kind(type_) == "ARRAY" else None
    ((field, value),) = fields
    match field.name.removesuffix("_value"):
        case "array":
            return [_python_value(element, type_.array_type.element_type) for element in value.element]
        case "struct":
            parts = zip(type_.struct_type.field, value.field, strict=True)
            return {part.field_name: _python_value(inner, part.field_type) for part, inner in parts}
        case "json":
            return json.loads(value)
        case "numeric":
            return Context(prec=38).divide(Decimal(int.from_bytes(value, "little", signed=True)), 10**9)
        case "date":
            return _EPOCH.date() + datetime.timedelta(value)
        case "timestamp":
            return _EPOCH + datetime.timedelta(seconds=value.seconds, microseconds=value.nanos // 1000)
        case "datetime":
            parts = _unpacked(value.bit_field_datetime_seconds, 14, 4, 5, 5, 6, 6)
            return datetime.datetime(*parts, value.nanos // 1000)
        case "time":
            *parts, nanos = _unpacked(value, 5, 6, 6, 30)
            return datetime.time(*parts, nanos // 1000)
    return value


def _unpacked(bits, *widths):
    """The numbers that fill so many bits each, highest first."""
    return [(bits >> sum(widths[place + 1 :])) % 2**width for place, width in enumerate(widths)]
