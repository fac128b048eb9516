"""Moves many rows at once, in the quickest way that each engine has."""

import functools
import io
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import sqlalchemy as sa

from screenline.store.engine.columns import Moment
from screenline.store.engine.dialects import JoinedTexts

SQLITE_VARIABLES = 32_000
SEPARATOR = "\x1f"
NULL = "\x1e"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MOMENT = pa.timestamp("us")
"""Times travel without a zone: in UTC, but for a column of local times."""
ARROW_TYPES = {int: pa.int64(), float: pa.float64(), str: pa.string(), bool: pa.bool_(), bytes: pa.binary()}
MANY = 200
"""From so many rows on, it pays to look for columns that need not be bound for each row."""


def moment(microseconds: int) -> datetime:
    return EPOCH + timedelta(microseconds=microseconds)


def microseconds(at: datetime) -> int:
    return (at - EPOCH) // timedelta(microseconds=1)


def fetch(connection: sa.Connection, query: sa.Select, /, **parameters: Any) -> pa.RecordBatch:
    """A query's rows, as columns."""
    with connection.execute(query, parameters) as result:
        rows = result.cursor.fetchall()
    if not rows:
        return _no_rows(query)
    schema = _no_rows(query).schema
    # SQLite gives a truth value as a number, and a time as text.
    arrays = [
        pa.array(values).cast(kind) if kind in (pa.bool_(), MOMENT) else pa.array(values, kind)
        for kind, values in zip(schema.types, zip(*rows, strict=True), strict=True)
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def fetch_joined(connection: sa.Connection, query: sa.Select, /, **parameters: Any) -> pa.RecordBatch:
    """As `fetch`, in no order, for whole numbers, truth values, times, and texts that hold no control character.

    The database joins each column into one text, which spares the driver an object for each cell.
    """
    joined = connection.execute(_joined(query), parameters).one()
    if joined[0] is None:
        return _no_rows(query)
    schema = _no_rows(query).schema
    return pa.RecordBatch.from_arrays(list(map(_split, joined, schema.types)), schema=schema)


def _split(text: str, kind: pa.DataType) -> pa.Array:
    if kind == pa.int64() and NULL not in text:
        return pa.array(np.fromstring(text, np.int64, sep=SEPARATOR))
    cells = pc.split_pattern(text.replace("+00", "") if kind == MOMENT else text, SEPARATOR).values
    return (pc.if_else(pc.equal(cells, NULL), None, cells) if NULL in text else cells).cast(kind)


@functools.lru_cache(maxsize=256)
def _no_rows(query: sa.Select) -> pa.RecordBatch:
    types = {name: _arrow_type(column) for name, column in query.selected_columns.items()}
    return pa.RecordBatch.from_pylist([], pa.schema(types))


def _arrow_type(column: sa.ColumnElement[Any]) -> pa.DataType:
    return MOMENT if isinstance(column.type, Moment | sa.DateTime) else ARROW_TYPES[column.type.python_type]


@functools.lru_cache(maxsize=256)
def _joined(query: sa.Select) -> sa.Select:
    marks = [sa.literal_column(f"'{mark}'", sa.Text) for mark in (NULL, SEPARATOR)]
    texts = (JoinedTexts(column, *marks) for column in query.selected_columns)
    return query.with_only_columns(*texts)


def as_columns(rows: list[dict[str, Any]]) -> pa.RecordBatch:
    """For `insert` and `update`. A time with a zone becomes UTC."""
    columns = pa.RecordBatch.from_pylist(rows)
    cells = (one.cast(MOMENT) if pa.types.is_timestamp(one.type) else one for one in columns.columns)
    return pa.record_batch(list(cells), columns.schema.names)


def insert(connection: sa.Connection, table: sa.Table, rows: pa.RecordBatch, /, **constants: Any) -> None:
    """Add rows, each also with the values in `constants`."""
    if not rows.num_rows:
        return
    columns = {
        name: column
        for name, column in zip(rows.schema.names, rows.columns, strict=True)
        if column.null_count < len(rows)
    }
    for name, value in constants.items():
        columns[name] = pa.repeat(
            pa.scalar(value, MOMENT) if isinstance(value, datetime) else value, len(rows)
        )
    names = ", ".join(f'"{name}"' for name in columns)
    if connection.dialect.name == "sqlite":
        # `OR FAIL` spares each statement a journal of its own: an error undoes the whole transaction anyway.
        _run_on_sqlite(connection, f"INSERT OR FAIL INTO {table.name} ({names}) {{}}", list(columns.values()))
    else:
        _load_postgresql(connection, f"{table.name} ({names})", list(columns.values()))


def update(connection: sa.Connection, table: sa.Table, rows: pa.RecordBatch) -> None:
    """Give rows new values. The first column is their `id`."""
    if not rows.num_rows:
        return None
    names = [f'"{name}"' for name in rows.schema.names]
    changes = ", ".join(f"{name} = changed.{name}" for name in names[1:])
    changed = f"WITH changed ({', '.join(names)}) AS ({{}})"
    setting = f"{table.name} SET {changes} FROM changed WHERE {table.name}.id = changed.id"
    if connection.dialect.name == "sqlite":
        return _run_on_sqlite(connection, f"{changed} UPDATE OR FAIL {setting}", rows.columns)
    kinds = (
        table.c[name].type.compile(connection.dialect).partition(" COLLATE")[0] for name in rows.schema.names
    )
    arrays = ", ".join(f"ARRAY(SELECT json_array_elements_text(%s::json))::{kind}[]" for kind in kinds)
    texts = tuple(
        msgspec.json.encode(_with_times_as_text(column).to_pylist()).decode() for column in rows.columns
    )
    connection.exec_driver_sql(
        changed.format(f"SELECT * FROM unnest({arrays})") + f" UPDATE {setting}", texts
    )
    return None


def _run_on_sqlite(connection: sa.Connection, statement: str, columns: list[pa.Array]) -> None:
    """`{}` stands for a query of many of the rows: `executemany` would retake the interpreter lock for each."""
    selected, constants, varying = _bound_once(columns)
    cells = np.empty((len(columns[0]), len(varying)), object)
    for place, column in enumerate(varying):
        cells[:, place] = _with_times_as_text(column).to_numpy(zero_copy_only=False)
        if column.null_count:  # SQLite stores NaN as NULL, and Python binds a float much faster than None.
            cells[column.is_null().to_numpy(zero_copy_only=False), place] = np.nan
    row = f"({','.join('?' * len(varying))})"
    step = min(2_000, SQLITE_VARIABLES // len(varying))
    driver: Any = connection.connection.driver_connection
    for start in range(0, len(cells), step):
        part = cells[start : start + step]
        values = f"SELECT {', '.join(selected)} FROM (VALUES {','.join([row] * len(part))})"
        driver.execute(statement.format(values), [*constants, *part.ravel().tolist()])


def _bound_once(columns: list[pa.Array]) -> tuple[list[str], list[Any], list[pa.Array]]:
    """Binding is most of an insert's cost, so a constant is bound once, and so are two equal columns.

    Returns what to select for each column, the constants, and the columns to bind for each row.
    """
    selected: list[str] = []
    constants: list[Any] = []
    varying: list[pa.Array] = []
    for column in columns:
        many = len(column) >= MANY
        if many and varying and column[1:].equals(column[:-1]):
            selected.append("?")
            constants.append(_with_times_as_text(column[:1])[0].as_py())
            continue
        equal = [place for place, other in enumerate(varying, 1) if many and other.equals(column)]
        if not equal:
            varying.append(column)
        selected.append(f"column{equal[0] if equal else len(varying)}")
    return selected, constants, varying


def _with_times_as_text(column: pa.Array) -> pa.Array:
    """Arrow spells a time as SQLAlchemy does for SQLite."""
    return column.cast(pa.string()) if column.type == MOMENT else column


def _load_postgresql(connection: sa.Connection, target: str, columns: list[pa.Array]) -> None:
    arrays = [_hex(column) if column.type == pa.binary() else column for column in columns]
    text = io.BytesIO()
    pyarrow.csv.write_csv(
        pa.record_batch(arrays, [""] * len(arrays)), text, pyarrow.csv.WriteOptions(include_header=False)
    )
    driver: Any = connection.connection.driver_connection
    with driver.cursor().copy(f"COPY {target} FROM STDIN (FORMAT csv)") as copy:
        copy.write(text.getbuffer())


def _hex(column: pa.Array) -> pa.Array:
    valid, offsets, data = column.buffers()
    doubled = pa.py_buffer(np.frombuffer(offsets, np.int32) * 2)
    digits = pa.py_buffer(data.hex())
    spelled = pa.Array.from_buffers(pa.string(), len(column), [valid, doubled, digits], offset=column.offset)
    return pc.binary_join_element_wise("\\x", spelled, "")
