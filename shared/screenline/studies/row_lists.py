"""Findings and problems for a whole batch: a short list for each row, held as one JSON array a row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BETWEEN = ",\n"
"""Between an array's items. No item has a line break, so Arrow can split the arrays without parsing them."""
FEW = 32
"""Up to this many cells, a Python loop is quicker than a call into Arrow."""
NO_INDICES = np.empty(0, np.int64)
_encode_lines = msgspec.json.Encoder().encode_lines


class RowLists:
    """Gathers items for the rows of a batch. Each row keeps its items in the order of adding."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._added: list[tuple[np.ndarray, Sequence[Any], np.ndarray]] = []

    def add(self, rows: np.ndarray, item: msgspec.Struct) -> None:
        """Give the same item to each of the rows with these indices."""
        self.add_distinct(rows, [item], np.zeros(len(rows), np.int32))

    def add_where(self, mask: np.ndarray, item: msgspec.Struct) -> None:
        if mask.any():
            self.add(np.flatnonzero(mask), item)

    def add_each(self, rows: np.ndarray, make: Callable[..., msgspec.Struct], *texts: pa.Array) -> None:
        """Give each row what `make` returns for its entries in `texts`. Equal rows share one call."""
        if len(rows):
            first, which = distinct_rows(pc.dictionary_encode(column).indices.to_numpy() for column in texts)
            entries = zip(*(column.take(first).to_pylist() for column in texts), strict=True)
            self.add_distinct(rows, [make(*entry) for entry in entries], which)

    def add_distinct(self, rows: np.ndarray, items: Sequence[msgspec.Struct], which: np.ndarray) -> None:
        """`which` holds each row's index into `items`."""
        if len(rows):
            self._added.append((rows, items, which))

    def having(self, test: Callable[[Any], bool]) -> np.ndarray:
        """Which rows have an item that passes the test."""
        found = np.zeros(self.size, bool)
        for rows, items, which in self._added:
            if any(passes := list(map(test, items))):
                found[rows[np.array(passes)[which]]] = True
        return found

    def copy(self) -> "RowLists":
        other = RowLists(self.size)
        other._added = self._added.copy()
        return other

    def items(self) -> "Items":
        if not self._added:
            return Items(self.size, [], NO_INDICES, NO_INDICES)
        distinct: list[str] = []
        indices = []
        for _, items, which in self._added:
            indices.append(which + len(distinct))
            distinct += _encode_lines(items).decode().split("\n")[:-1]
        rows = np.concatenate([rows for rows, _, _ in self._added])
        order = rows.argsort(kind="stable")
        return Items(self.size, distinct, np.concatenate(indices)[order], rows[order])


@dataclass
class Items:
    """The lists of a batch, held so that each distinct item is encoded and worded once."""

    size: int
    distinct: list[str]
    """Each one's JSON."""
    which: np.ndarray
    """For every item, row after row, its index into `distinct`."""
    rows: np.ndarray

    @classmethod
    def from_json(cls, lists: pa.Array) -> "Items":
        without_brackets = pc.binary_slice(lists.view(pa.binary()), 1, -1).view(pa.string())
        items = pc.split_pattern(without_brackets, BETWEEN)
        encoded, rows = pc.dictionary_encode(items.flatten()), pc.list_parent_indices(items).to_numpy()
        found = cls(len(lists), encoded.dictionary.to_pylist(), encoded.indices.to_numpy(), rows)
        found.json = lists  # It need not be joined again.
        return found

    @cached_property
    def json(self) -> pa.Array:
        """An array for each row, or null for a row without items."""
        return self.joined(self.distinct, BETWEEN, "[", "]")

    def joined(self, texts: Sequence[str], separator: str, opening: str = "", closing: str = "") -> pa.Array:
        """Each row's texts in one, or null. `texts` has one for each of `distinct`; an empty one is left out."""
        which, rows = self.which, self.rows
        if not any(texts):
            return pa.nulls(self.size, pa.string())
        if self.size == 1:
            said = filter(None, map(texts.__getitem__, which.tolist()))
            return pa.array([opening + separator.join(said) + closing], pa.string())
        if not all(texts):
            kept = np.array(list(map(bool, texts)))[which]
            which, rows = which[kept], rows[kept]
        is_first, is_last = np.ones(len(rows), bool), np.ones(len(rows), bool)
        is_first[1:] = is_last[:-1] = rows[1:] != rows[:-1]
        leads, tails = (separator, separator, opening, opening), ("", closing, "", closing)
        counts = np.bincount(rows, minlength=self.size)
        return concatenated(
            texts, which, list(zip(leads, tails, strict=True)), 2 * is_first + is_last, counts
        )


def concatenated(
    texts: Sequence[str],
    which: np.ndarray,
    frames: Sequence[tuple[str, str]],
    framed_by: np.ndarray,
    counts: np.ndarray,
) -> pa.Array:
    """For each row, its next `counts` items as one text, or null if it has none.

    An item is `texts[which]` between the two halves of `frames[framed_by]`. Each such piece is made once.
    """
    if len(counts) <= FEW:
        items = _framed(texts, frames, which, framed_by)
        return pa.array(["".join(islice(items, count)) or None for count in counts.tolist()], pa.string())
    codes = which * len(frames) + framed_by
    is_used = np.bincount(codes) > 0
    pieces = _framed(texts, frames, *np.divmod(np.flatnonzero(is_used), len(frames)))
    taken = pa.array(list(pieces), pa.string()).take((is_used.cumsum() - 1)[codes])
    # The pieces already lie end to end, so the rows' texts are the same bytes with fewer offsets.
    _, offsets, data = taken.buffers()
    ends = np.zeros(len(counts) + 1, np.int32)
    ends[1:] = np.frombuffer(offsets, np.int32, len(taken) + 1)[counts.cumsum()]
    valid = np.packbits(counts > 0, bitorder="little")
    return pa.Array.from_buffers(pa.string(), len(counts), [pa.py_buffer(valid), pa.py_buffer(ends), data])


def _framed(
    texts: Sequence[str], frames: Sequence[tuple[str, str]], which: np.ndarray, framed_by: np.ndarray
) -> Iterator[str]:
    return map(str.join, map(texts.__getitem__, which.tolist()), map(frames.__getitem__, framed_by.tolist()))


def join_runs(texts: pa.Array, lengths: np.ndarray, separator: str) -> pa.Array:
    """Join consecutive runs of texts. A run of length 0 gives null."""
    offsets = np.concatenate(([0], lengths.cumsum())).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, texts, mask=pa.array(lengths == 0)), separator)


def distinct_rows(columns: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """One row of each distinct kind in columns of numbers, and each row's index into those."""
    columns = list(columns)
    if len(columns[0]) == 1:
        return np.zeros(1, np.int64), np.zeros(1, np.int32)
    is_one_column = len(columns) == 1 and columns[0].ndim == 1
    encoded = pc.dictionary_encode(pa.array(columns[0]) if is_one_column else _as_bytes(columns))
    which = encoded.indices.to_numpy()
    examples = np.empty(len(encoded.dictionary), np.int64)
    examples[which] = np.arange(len(which))
    return examples, which


def _as_bytes(columns: list[np.ndarray]) -> pa.Array:
    """Each row's numbers as one value, which Arrow can hash."""
    table = np.column_stack(columns)
    width = pa.binary(table.shape[1] * table.itemsize)
    return pa.FixedSizeBinaryArray.from_buffers(
        width, len(table), [None, pa.py_buffer(np.ascontiguousarray(table))]
    )
