"""What every file's reader gives: tables, as streams of chunks of text."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, time
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.formats import limits
from screenline.studies.readings import SEPARATOR
from screenline.studies.row_lists import FEW as FEW

SIZE = 16_384
"""Rows in a chunk that is gathered in Python."""
LONG = 1000
"""No answer has more characters, so no more are needed to tell that a cell is none."""
TEXT = pa.string()


@dataclass
class Chunk:
    headers: tuple[str, ...]
    """A later chunk of a table may have more, at the end."""
    rows: np.ndarray
    """Each row's number, as the user sees it."""
    column: Callable[[int], pa.Array]
    """The text under a header. It is asked for only where it is needed."""
    slipped: np.ndarray | None = None
    """Which rows have too many cells or too few, so that their values may stand under the wrong headers."""
    given: dict[str, pa.Array] = field(default_factory=dict)
    """Columns of a record that the reader has made itself, such as `_reading_ids`. No header can set these."""
    sparse: bool = False
    """A null cell means that its row has no such entry, and only an empty text is a blank."""

    def with_column(self, place: int, cells: pa.Array) -> "Chunk":
        return replace(self, column=lambda at: cells if at == place else self.column(at))

    def only(self, kept: np.ndarray) -> "Chunk":
        if kept.all():
            return self
        slipped = self.slipped[kept] if self.slipped is not None and self.slipped[kept].any() else None
        return replace(
            self,
            rows=self.rows[kept],
            column=lambda place: self.column(place).filter(kept),
            slipped=slipped,
            given={name: cells.filter(kept) for name, cells in self.given.items()},
        )


Table = Iterator[Chunk]


def text_of(value: Any) -> str | None:
    """A typed cell as a CSV file would hold it. A list of values is several readings."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0") if value == value else None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, list) and not any(isinstance(item, list | dict) for item in value):
        return SEPARATOR.join(text_of(item) or "" for item in value)
    return "a list" if isinstance(value, list | dict) else str(value)


def texts(values: Sequence[Any]) -> pa.Array:
    if len(values) > FEW:
        kinds = set(map(type, values)) - {type(None)}
        if kinds == {str}:
            return pa.array(values, TEXT)
        if kinds <= {int, float}:
            distinct = {value: text_of(value) for value in set(values)}
            return pa.array(list(map(distinct.get, values)), TEXT)
    return pa.array(list(map(text_of, values)), TEXT)


def repeated(value: str | int | None, kind: pa.DataType, size: int) -> pa.Array:
    """A column of one value. Short ones are kept, since making them is much of what a small upload costs."""
    return (_short_column if size <= FEW else _column)(value, kind, size)


def _column(value: str | int | None, kind: pa.DataType, size: int) -> pa.Array:
    return pa.nulls(size, kind) if value is None else pa.repeat(pa.scalar(value, kind), size)


_short_column = functools.lru_cache(maxsize=256)(_column)


def each_distinct(cells: pa.Array, read: Callable[[Any], Any], kind: pa.DataType = TEXT) -> pa.Array:
    """Apply a Python function to a column, once for each distinct cell. Null stays null."""
    if len(cells) <= FEW:
        return pa.array([None if cell is None else read(cell) for cell in cells.to_pylist()], kind)
    distinct = pc.dictionary_encode(cells)
    return pa.array(list(map(read, distinct.dictionary.to_pylist())), kind).take(distinct.indices)


def tally(cells: pa.Array) -> list[tuple[str, int]]:
    """A column's cells with their counts."""
    if len(cells) <= FEW:
        return [(cell, 1) for cell in cells.to_pylist() if cell is not None]
    counts = pc.value_counts(cells.drop_null())
    return list(zip(counts.field(0).to_pylist(), counts.field(1).to_pylist(), strict=True))


def mask(flags: pa.Array) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def stand_once(cells: pa.Array) -> np.ndarray:
    """Which cells equal no other. None may be null."""
    numbers = pc.dictionary_encode(cells).indices.to_numpy()
    return np.bincount(numbers)[numbers] == 1


def as_bytes(cells: pa.Array) -> bytes:
    """A column's texts end to end. A null may leave any text there.

    Searching these for a character is many times quicker than asking Arrow of each cell.
    """
    data, starts = _layout(cells)
    return data[starts[0] : starts[-1]].tobytes()


def first_bytes(cells: pa.Array) -> bytes:
    """Likewise, the first byte of each text that has one."""
    data, starts = _layout(cells)
    return data[starts[:-1][starts[:-1] < starts[1:]]].tobytes()


def _layout(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The bytes that hold a column's texts, and where each starts, and the last ends."""
    _, offsets, data = cells.buffers()
    starts = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    return np.frombuffer(data or b"", np.uint8), starts


def name_lists(flags: dict[str, pa.Array], size: int) -> pa.Array:
    """For each row, the names whose flag is set, parted by spaces. Null where none is."""
    words = [pc.if_else(cells, f"{name} ", "") for name, cells in flags.items() if cells.true_count]
    return trimmed(pc.binary_join_element_wise(*words, "")) if words else pa.nulls(size, TEXT)


def bounded(cells: pa.Array) -> pa.Array:
    if (pc.max(pc.binary_length(cells)).as_py() or 0) <= LONG:
        return cells
    longest = pc.max(pc.utf8_length(cells)).as_py()
    limits.at_most(limits.CELL, longest, "characters in a cell")
    return pc.utf8_slice_codeunits(cells, 0, LONG) if longest > LONG else cells


def trimmed(cells: pa.Array) -> pa.Array:
    """Without the space around them, and null where nothing is left."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.equal(cells, ""), None, cells)
