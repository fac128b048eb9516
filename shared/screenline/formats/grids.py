"""Finds the table in a grid of cells as people lay it out: under titles, among empty rows, above totals."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.errors import Refused
from screenline.formats import limits, units
from screenline.formats.chunks import Chunk, mask, texts
from screenline.formats.planner import Planner
from screenline.formats.summary import Summary
from screenline.formats.words import fold, tidy

TOP = 50
"""The header is looked for in this many rows."""
TOTALS = ("total", "totals", "grand total")
RULING = " \t\xa0-–—_="
"""A row with nothing but these is empty."""


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    below: int
    """How many rows lie above the first record."""
    found: int
    """How many of the study's columns it has."""
    own: tuple[str, ...]
    """The header's own row, by which a repeat of it is known."""
    titles: int
    """How many other rows above the first record hold something."""


def find_header(top: Sequence[Sequence[str]], planner: Planner) -> Header:
    """The row that names most of the study's columns; if none names any, the first full one."""
    limits.at_most(limits.COLUMNS, max(map(len, top), default=0), "columns")
    filled = [len(row) - row.count("") for row in top]
    place = next((at for at, count in enumerate(filled) if count > max(filled) / 2), 0)
    best = 0
    for at in range(len(top)):
        if (found := _found(_row(top, at), planner)) > best:
            place, best = at, found
        if best > len(planner.study.fields) / 2 and filled[place] > max(filled) / 2:
            break
    own = _row(top, place)
    # A cell that is merged over two rows of headers has its text in the upper one.
    if place and filled[place - 1] > 1 and _found(both := _merge(own, _row(top, place - 1)), planner) > best:
        names, rows = both, 1
    elif best and (both := _with_second_row(own, _row(top, place + 1), planner)):
        names, rows = both, 2
    else:
        names, rows = own, 1
    return Header(names, place + rows, _found(names, planner), own, sum(map(bool, filled[:place])) + rows - 1)


def from_rows(rows: list[list[Any]], header: Header, done: int) -> Chunk:
    """The rows that are not empty, each cut or padded to the header's width."""
    width = len(header.names)
    places = [at for at, row in enumerate(rows) if any(str(cell).strip(RULING) for cell in row)]
    rows = [rows[at] for at in places]
    overlong = np.array([len(row) > width and bool("".join(row[width:]).strip()) for row in rows], bool)

    @functools.cache
    def column(place: int) -> pa.Array:
        return texts([row[place] if place < len(row) else "" for row in rows])

    return Chunk(
        header.names, done + 1 + np.array(places, np.int64), column, overlong if overlong.any() else None
    )


def from_batch(batch: pa.RecordBatch, header: Header, done: int) -> Chunk:
    """The rows that are not empty."""
    filled = np.zeros(len(batch), bool)
    for cells in batch.columns:
        if not filled.all():
            filled |= pc.binary_length(pc.utf8_trim(cells, RULING)).to_numpy() > 0
    return Chunk(header.names, done + 1 + np.arange(len(batch)), batch.column).only(filled)


def without_clutter(chunk: Chunk, size: int, header: Header, planner: Planner, summary: Summary) -> Chunk:
    """Count the empty ones of `size` rows, and leave out a closing row of totals and repeats of the header."""
    kept = np.ones(len(chunk.rows), bool)
    summary.skip("empty rows", size - len(kept))
    if not len(kept) or not chunk.headers:
        return chunk

    lead = chunk.column(next((place for place, name in enumerate(chunk.headers) if name), 0))
    lead = pc.utf8_lower(pc.utf8_trim(lead, " :\ufeff"))
    odd = pa.array([*TOTALS, "```", *(name.lower() for name in (*header.own, *header.names) if name)])
    found = np.flatnonzero(mask(pc.is_in(lead, odd)))
    cells = lead.take(found).to_pylist()
    for row, cell in zip(found.tolist(), cells, strict=True):
        # `total` may also be an answer, but then it is hardly alone and at the very end.
        if cell in TOTALS and cells.count(cell) == 1 and kept[row:].sum() <= 3:
            summary.skip("rows of totals")
        elif cell == "```" or (cell not in TOTALS and _repeats_header(chunk, row, header, planner)):
            summary.skip("rows that repeat the header or frame the table")
        else:
            continue
        kept[row] = False
    return chunk.only(kept)


def _repeats_header(chunk: Chunk, row: int, header: Header, planner: Planner) -> bool:
    cells = tuple(tidy(chunk.column(place)[row].as_py() or "") for place in range(len(chunk.headers)))
    if list(map(fold, cells)) == list(map(fold, _pad(header.own, len(cells)))):
        return True
    if len(planner.plan(cells).fields) > 1:
        raise Refused(f"row {chunk.rows[row]} starts a second table with other columns: send each on its own")
    return False


def _row(top: Sequence[Sequence[str]], place: int) -> tuple[str, ...]:
    return tuple(tidy(cell[:1000]) for cell in top[place]) if place < len(top) else ()


def _found(row: tuple[str, ...], planner: Planner) -> int:
    numbers = sum(cell.replace(".", "", 1).isdigit() for cell in row)
    if numbers == len(row) - row.count("") and not planner.mapping.columns:
        return 0
    plan = planner.plan(row)
    if plan.pivot:
        return len(planner.study.fields)
    # A record such as `7, pulse, 76` names a field too, but is no header.
    is_record = numbers and len(plan.fields) == 1 and not plan.keys and not planner.mapping.columns
    return len(plan.fields) + len(plan.keys) if plan.fields and not is_record else 0


def _merge(names: tuple[str, ...], other: tuple[str, ...]) -> tuple[str, ...]:
    width = max(len(names), len(other))
    return tuple(a or b for a, b in zip(_pad(names, width), _pad(other, width), strict=True))


def _pad(row: tuple[str, ...], width: int) -> tuple[str, ...]:
    return (*row, *[""] * width)[:width]


def _with_second_row(names: tuple[str, ...], second: tuple[str, ...], planner: Planner) -> tuple[str, ...]:
    """The header together with the row below, if that holds units or further names rather than a record."""
    second, plan = _pad(second, len(names)), planner.plan(names)
    cells = {name: cell for name, pick in plan.fields.items() if (cell := second[pick.places[0]])}
    keys = "".join(second[pick.places[0]] for pick in plan.keys.values())
    if (
        not cells
        or any(map(str.isdigit, keys))
        or any(not isinstance(planner.lexicons[n].read(c), str | None) for n, c in cells.items())
    ):
        return ()
    if any(planner.names(cell) for cell in cells.values()):
        return tuple(b if b and planner.names(b) else a or b for a, b in zip(names, second, strict=True))
    if not any(units.looks_like_one(cell) for cell in cells.values()):
        return ()
    under = {plan.fields[name].places[0] for name in cells if planner.study.fields[name].unit}
    return tuple(f"{a} ({second[at].strip('()[]')})" if at in under else a for at, a in enumerate(names))
