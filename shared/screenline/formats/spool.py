"""Keeps record batches in memory while they are few, and in a nameless private file after that."""

import functools
import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.formats import limits
from screenline.formats.chunks import LONG, TEXT, Chunk, Table

IN_MEMORY = 16 * limits.MIB
"""Bytes."""


class Written(NamedTuple):
    """A batch in the file, which holds only those of its columns whose cells differ."""

    schema: pa.Schema
    rows: int
    same: dict[int, pa.Scalar]
    """By place, the one cell of each other column."""
    start: int
    size: int


class Spool:
    def __init__(self) -> None:
        self._held: list[pa.RecordBatch | Written] = []
        self._bytes = 0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def add(self, batch: pa.RecordBatch) -> None:
        self._bytes += batch.get_total_buffer_size()
        if self._bytes <= IN_MEMORY:
            self._held.append(batch)
            return
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        # A cell that was not copied would keep its whole column in memory.
        same = {
            place: pa.scalar(cells[0].as_py(), cells.type)
            for place, cells in enumerate(batch.columns)
            if _is_one_cell(cells)
        }
        differing = batch.select([place for place in range(batch.num_columns) if place not in same])
        start = self._file.tell()
        self._held.append(
            Written(batch.schema, len(batch), same, start, self._file.write(differing.serialize()))
        )

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for held in self._held:
            yield self._read(held) if isinstance(held, Written) else held

    def _read(self, written: Written) -> pa.RecordBatch:
        assert self._file
        with self._lock:
            self._file.seek(written.start)
            content = pa.py_buffer(self._file.read(written.size))
        fields = [field for place, field in enumerate(written.schema) if place not in written.same]
        arrays = pa.ipc.read_record_batch(content, pa.schema(fields)).columns
        blank = {kind: pa.nulls(written.rows, kind) for kind in set(written.schema.types)}
        for place, cell in written.same.items():
            arrays.insert(place, pa.repeat(cell, written.rows) if cell.is_valid else blank[cell.type])
        return pa.RecordBatch.from_arrays(arrays, schema=written.schema)

    def close(self) -> None:
        if self._file:
            self._file.close()


def _is_one_cell(cells: pa.Array) -> bool:
    """All null, or one long text throughout, as the list of the fields that a file lacks is."""
    if cells.null_count:
        return cells.null_count == len(cells)
    is_long = cells.type == TEXT and cells.nbytes > 64 * len(cells) > 0
    return is_long and cells[1:].equals(cells[:-1])


def whole(table: Table) -> Chunk:
    """A table of at least one chunk as a single one. A column comes into memory only when it is asked for."""
    spool, rows, slipped = Spool(), [], []
    cells, names_visit = 0, []
    for chunk in table:
        # Rows that are far shorter than their header cost nothing in a file, but are padded here.
        limits.at_most(
            limits.SHEET_CELLS, len(chunk.rows) * len(chunk.headers), "cells in a block of a form's rows"
        )
        cells += len(chunk.rows) * len(chunk.headers)
        limits.at_most(limits.FORM_CELLS, cells, "cells in a form that is sent with other tables")
        columns = [
            pc.utf8_slice_codeunits(chunk.column(place), 0, LONG) for place in range(len(chunk.headers))
        ]
        spool.add(pa.RecordBatch.from_arrays(columns, list(chunk.headers)))
        rows.append(chunk.rows)
        names_visit.append(chunk.given.get("_names_visit", pa.nulls(len(chunk.rows), pa.bool_())))
        slipped.append(np.zeros(len(chunk.rows), bool) if chunk.slipped is None else chunk.slipped)

    @functools.cache
    def column(place: int) -> pa.Array:
        # Concatenating each part copies it, which frees the rest of its batch.
        parts = (batch[place] if place < batch.num_columns else pa.nulls(len(batch), TEXT) for batch in spool)
        return pa.concat_arrays([pa.concat_arrays([part]) for part in parts])

    all_slipped = np.concatenate(slipped)
    weakref.finalize(column, spool.close)
    given = {"_names_visit": pa.concat_arrays(names_visit)}
    return Chunk(
        chunk.headers, np.concatenate(rows), column, all_slipped if all_slipped.any() else None, given
    )
