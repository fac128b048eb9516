"""Lays records out as batches: wide, with all their study's fields, or narrow, with only some."""

import functools

import pyarrow as pa

from screenline.formats.chunks import TEXT, repeated
from screenline.formats.values.conversion import LEADING


@functools.lru_cache(maxsize=64)
def schema_of(fields: tuple[str, ...]) -> pa.Schema:
    return pa.schema([*LEADING, *((name, TEXT) for name in fields)])


def filled_out(columns: dict[str, pa.Array], schema: pa.Schema) -> pa.RecordBatch:
    """With nulls for the columns that are not given."""
    size = len(columns["row"])
    blank = {kind: repeated(None, kind, size) for kind in set(schema.types)}
    arrays = [columns.get(name, blank[kind]) for name, kind in zip(schema.names, schema.types, strict=True)]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def lacks_among(fields: tuple[str, ...], lacks: str) -> str | None:
    """A record's `_lacks`, in a batch that has only these fields."""
    return " ".join(name for name in lacks.split() if name in fields) or None


def widened(record: pa.RecordBatch, fields: tuple[str, ...]) -> pa.RecordBatch:
    """A narrow batch of one record, with all these fields."""
    columns = dict(zip(record.schema.names, record.columns, strict=True))
    lacking = (record["_lacks"][0].as_py() or "").split()
    lacks = " ".join(name for name in fields if name in lacking or name not in columns)
    return filled_out(columns | {"_lacks": pa.array([lacks or None], TEXT)}, schema_of(fields))
