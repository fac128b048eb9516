"""Keeps record batches in memory while they are few, and in a nameless private file after that."""

import tempfile
import threading
from collections.abc import Iterator
from typing import IO

import pyarrow as pa

IN_MEMORY = 100_000
"""Cells."""


class Spool:
    def __init__(self) -> None:
        self._held: list[pa.RecordBatch | tuple[pa.Schema, int, int]] = []
        self._cells = 0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def add(self, batch: pa.RecordBatch) -> None:
        self._cells += batch.num_rows * batch.num_columns
        if self._cells <= IN_MEMORY:
            self._held.append(batch)
            return
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        self._held.append((batch.schema, self._file.tell(), self._file.write(batch.serialize())))

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for held in self._held:
            if isinstance(held, tuple) and self._file:
                schema, start, size = held
                with self._lock:
                    self._file.seek(start)
                    held = pa.ipc.read_record_batch(pa.py_buffer(self._file.read(size)), schema)
            yield held

    def close(self) -> None:
        if self._file:
            self._file.close()
