"""The anti-join in a database, in files through DuckDB, or in Spark. Only keys are sorted, hashed or shuffled."""

import functools
import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from numpy.typing import NDArray

from selbias_checks.errors import InputError
from selbias_checks.tables.filters import Filter, OneOf, Value
from selbias_checks.tables.marks import KeyPart, Keys, Marks, Matches, Patterns
from selbias_checks.tables.sampling import TICKETS, ticket
from selbias_checks.tables.sql.base import QueryTable
from selbias_checks.tables.sql.conditions import condition, flag
from selbias_checks.tables.sql.derived import derived_sql
from selbias_checks.tables.sql.remote import plain_value
from selbias_checks.tables.sql.templates import Expression, constant, fill
from selbias_checks.tables.types.columns import ColumnKind, Storage

_ZERO, _ONE = constant(0), constant(1)


def query_marks(
    upstream: Any, key: Sequence[KeyPart], table: Any, table_key: Sequence[KeyPart], fetch: Callable[[], pa.Table]
) -> "SqlMarks":
    """`fetch` brings the table's keys into memory, which only files need."""
    if hasattr(upstream, "database"):
        return SqlMarks(upstream, key, _copied(fetch(), upstream.database))
    if upstream.dialect == table.dialect == "spark":
        return _spark_marks(upstream, key, table, table_key)
    if upstream.dialect == table.dialect and _share_database(upstream, table):
        return SqlMarks(upstream, key, _select_keys(table, table_key))
    raise InputError(
        "The upstream table is in a database or in Spark, so the table must be there too: nothing is written to "
        "join them. Load the table's key column there, or read the upstream table into a frame or files."
    )


def fetch_keys(table: Any, key: Sequence[KeyPart]) -> pa.Table:
    query, names = _select_keys(table, key), [part.name for part in key]
    if hasattr(table, "database"):
        text = query.compile(dialect=table.columns.dialect, compile_kwargs={"literal_binds": True})
        keys = pa.table(table.database.sql(str(text).replace("%%", "%")).arrow())
    else:
        chunks = [
            pa.table([pa.array(chunk[c], from_pandas=True) for c in chunk], names) for chunk in table.chunks(query)
        ]
        keys = pa.concat_tables(chunks or [pa.table(dict.fromkeys(names, pa.nulls(0)))], promote_options="permissive")
    columns = (c.cast(pa.large_string()) if part.by_text else c for part, c in zip(key, keys.columns, strict=True))
    return pa.table(list(columns), names)


class SqlMarks(Marks):
    def __init__(self, upstream: QueryTable, key: Sequence[KeyPart], table_keys: sa.Select[Any]) -> None:
        """`table_keys` can be read where the upstream table is."""
        self._upstream, self._key, self._table_keys = upstream, key, table_keys

    def matches(self) -> Matches:
        return self._matches

    @functools.cached_property
    def _matches(self) -> Matches:
        *key, up, down = self._copies().c
        totals = {
            "upstream": up,
            "table": down,
            "lost": sa.case((down == _ZERO, up)),
            "added": sa.case((up == _ZERO, down)),
            "repeated": sa.case(((up > _ZERO) & (down > up), down - up)),
            "null_upstream": sa.case((sa.and_(*(part.is_(None) for part in key)), up)),
            "partly_null": sa.case((sa.or_(*(part.is_(None) for part in key)), up)),
            "repeated_upstream": sa.case((up > _ZERO, up - _ONE)),
        }
        (row,) = self._upstream.fetch(sa.select(*map(sa.func.sum, totals.values())))
        return Matches(**{name: int(total or 0) for name, total in zip(totals, row, strict=True)})

    def unmatched(self, limit: int) -> tuple[Keys, Keys]:
        *key, up, down = self._copies().c
        query = sa.select(*key).where(sa.or_(*(part.is_not(None) for part in key))).order_by(*key).limit(limit)
        lost, added = (list(map(tuple, self._upstream.fetch(query.where(side == _ZERO)))) for side in (down, up))
        return lost, added

    def sample(
        self, columns: Sequence[str], layers: Sequence[Filter], rates: NDArray[np.float64], seed: int
    ) -> tuple[pd.DataFrame, NDArray[np.bool_]]:
        upstream, last = self._upstream, constant(len(layers))
        cases = [(condition(upstream.columns, where), constant(n)) for n, where in enumerate(layers)]
        layer: Expression = (sa.case(*cases, else_=last) if cases else last).label("selbias_layer")
        *key, layer, kept = self._marked(_select_keys(upstream, self._key).add_columns(layer)).c
        box: Expression = (layer + layer + kept).label("box")
        draw = ticket(sa.literal_column("place", sa.BigInteger), seed, constant)
        place: Expression = sa.func.row_number().over(partition_by=box, order_by=key)
        if upstream.dialect == "spark":  # Ranking would send all keys through a few tasks.
            draw, place = sa.literal_column("place"), sa.func.pmod(sa.func.xxhash64(seed, *key), TICKETS)
        *key, kept, box, _ = sa.select(*self._labelled(key), kept, box, place.label("place")).subquery().c
        bars = ((box == constant(n), constant(int(rate * TICKETS))) for n, rate in enumerate(rates.ravel()))
        drawn = sa.select(*key, kept).where(draw < sa.case(*bars)).distinct()
        *key, kept = (winners := drawn.subquery("selbias_drawn")).c
        rows = upstream.rows.join(winners, _equal(self._joinable(_key_values(upstream, self._key)), key))
        query = sa.select(kept, *upstream.sampled(columns)).select_from(rows)
        if upstream.dialect == "spark":
            query = query.prefix_with("/*+ BROADCAST(selbias_drawn) */")
        chunks = list(upstream.chunks(query)) or [pd.DataFrame(columns=range(1 + len(columns)))]
        frame = pd.concat([upstream.sample_frame(columns, chunk) for chunk in chunks], ignore_index=True)
        order = frame.sort_values([part.name for part in self._key]).index
        marks = np.concatenate([chunk.iloc[:, 0].to_numpy(int) for chunk in chunks])
        return frame.iloc[order].reset_index(drop=True), marks[order] == 1

    def patterns(self, filters: Sequence[Filter], labels: Sequence[Value] = ()) -> Patterns:
        """Rows are grouped by everything at once. Those groups are then summed again for each label column."""
        upstream = self._upstream
        fields = [*(flag(upstream.columns, where) for where in filters), *(_label(upstream, one) for one in labels)]
        named = (field.label(f"selbias_p{n}") for n, field in enumerate(fields))
        marked = list(self._marked(_select_keys(upstream, self._key).add_columns(*named)).c)[len(self._key) :]
        groups = sa.select(*marked, sa.func.count().label("n")).group_by(*marked).subquery()
        *grouped, kept, rows = groups.c
        kinds: list[ColumnKind] = ["text", *(upstream.kinds[one] if isinstance(one, str) else "text" for one in labels)]
        turns = sa.union_all(*(sa.select(constant(n).label("turn")) for n in range(len(kinds)))).subquery()
        # No engine has one type for text and numbers, so each kind has a column.
        texts, numbers = [(turns.c.turn == _ZERO, constant(""))], [(turns.c.turn == _ZERO, _ZERO)]
        for n, value in enumerate(grouped[len(filters) :], 1):
            (texts if kinds[n] == "text" else numbers).append((turns.c.turn == constant(n), value))
        values = sa.case(*texts).label("selbias_text"), sa.case(*numbers).label("selbias_number")
        spread = sa.select(*grouped[: len(filters)], kept, turns.c.turn, *values, rows)
        *cell, rows = spread.select_from(groups.join(turns, _ONE == _ONE)).subquery().c
        answer = upstream.fetch(sa.select(*cell, sa.func.sum(rows)).group_by(*cell))
        return Patterns.of(
            [
                (*marks, count, n, text if kinds[n] == "text" else _number_as(number, kinds[n]))
                for *marks, n, text, number, count in answer
            ]
        )

    def _marked(self, query: sa.Select[Any]) -> sa.Subquery:
        """The rows of a query that begins with the upstream key, and last, 1 for each that the table has."""
        rows, found = query.subquery(), sa.select(*self._labelled(self._table_keys.subquery().c)).distinct().subquery()
        kept = sa.case((found.c[0].is_(None), _ZERO), else_=_ONE).label("selbias_kept")
        joined = rows.outerjoin(found, _equal(self._joinable(rows.c), list(found.c)))
        return sa.select(*rows.c, kept).select_from(joined).subquery()

    def _joinable(self, values: Iterable[Expression]) -> list[Expression]:
        """The key, which `values` begin with, in a form that engines join without comparing every pair of rows."""
        parts = []
        for (name, by_text), stored in zip(self._key, values, strict=False):
            # MySQL cannot index long text.
            hashed = by_text and self._upstream.dialect in ("mysql", "mariadb")
            value = sa.func.sha2(stored, constant(256)) if hashed else stored
            if self._matches.partly_null:
                blank = constant("") if by_text else sa.false() if self._upstream.kinds[name] == "boolean" else _ZERO
                parts += [sa.case((stored.is_(None), _ONE), else_=_ZERO), sa.func.coalesce(value, blank)]
            else:
                parts.append(value)
        return parts

    def _labelled(self, values: Iterable[Expression]) -> list[Expression]:
        return [value.label(f"selbias_j{n}") for n, value in enumerate(self._joinable(values))]

    def _copies(self) -> sa.Subquery:
        """Each key, with its rows upstream and its rows in the table."""
        both = sa.union_all(
            _select_keys(self._upstream, self._key).add_columns(_ONE.label("up"), _ZERO.label("down")),
            self._table_keys.add_columns(_ZERO.label("up"), _ONE.label("down")),
        )
        *key, up, down = both.subquery().c
        return sa.select(*key, sa.func.sum(up).label("up"), sa.func.sum(down).label("down")).group_by(*key).subquery()


def _label(table: QueryTable, label: Value) -> Expression:
    """As text or as a number."""
    columns = table.columns
    if not isinstance(label, str):
        return fill(columns.flavour.exact_text, derived_sql(columns, label))
    if table.kinds[label] == "boolean":
        return sa.case(*((condition(columns, OneOf(label, (bool(n),))), constant(n)) for n in (0, 1)))
    return columns.value(label)


def _number_as(number: Any, kind: ColumnKind) -> Any:
    return bool(number) if kind == "boolean" and number is not None else plain_value(number, kind)


def _key_values(table: QueryTable, key: Sequence[KeyPart]) -> list[Expression]:
    columns, values = table.columns, []
    for name, by_text in key:
        if not by_text:
            values.append(columns.value(name))
        elif table.types[name].storage in (Storage.TEXT, Storage.OBJECT):
            values.append(columns.text(name))
        else:
            stored = columns.stored(name)
            text = fill("CAST({} AS STRING)", stored) if table.dialect == "spark" else sa.cast(stored, sa.String)
            values.append(fill(columns.flavour.exact_text, text))
    return values


def _select_keys(table: QueryTable, key: Sequence[KeyPart]) -> sa.Select[Any]:
    """Under names that cannot be mistaken for the user's columns, which are written without their table."""
    return table.select(*(value.label(f"selbias_k{n}") for n, value in enumerate(_key_values(table, key))))


def _equal(left: Sequence[Expression], right: Sequence[Expression]) -> Expression:
    return sa.and_(*(one == other for one, other in zip(left, right, strict=True)))


def _copied(keys: pa.Table, database: Any) -> sa.Select[Any]:
    """Keys from memory, in the DuckDB that reads the upstream files. Dates are matched in microseconds."""
    name, labels = f"keys_{uuid.uuid4().hex}", [f"selbias_k{n}" for n in range(keys.num_columns)]
    columns = [column.cast(pa.int64()) if pa.types.is_temporal(column.type) else column for column in keys.columns]
    database.from_arrow(pa.table(columns, labels)).create(name)
    return sa.select(sa.table(name, *map(sa.column, labels)))


def _share_database(one: Any, other: Any) -> bool:
    if one.connect == other.connect:
        return True
    with one.connect() as first, other.connect() as second:
        return first.engine.url == second.engine.url and first.engine.url.database not in (None, "", ":memory:")


def _spark_marks(upstream: Any, key: Sequence[KeyPart], table: Any, table_key: Sequence[KeyPart]) -> SqlMarks:
    """A statement reads one frame, so the two are stacked. Spark plans each side's filter away."""
    keys = table.answer(_select_keys(table, table_key).add_columns(_ONE.label("selbias_side")))
    both = upstream.over(upstream.frame.unionByName(keys, allowMissingColumns=True))
    stacked: list[Expression] = [sa.column(name) for name in both.frame.columns]
    *columns, side = stacked
    labelled = (column.label(f"selbias_k{n}") for n, column in enumerate(columns[-len(key) :]))
    table_keys = both.select(*labelled).where(side.is_not(None))
    both.rows = both.select(*columns[: -len(key)]).where(side.is_(None)).subquery()
    return SqlMarks(both, key, table_keys)
