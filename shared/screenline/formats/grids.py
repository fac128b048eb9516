"""Finds the table in a grid of cells as people lay it out: under titles, among empty rows, above totals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from screenline.formats import limits, units
from screenline.formats.chunks import Chunk, mask, trimmed
from screenline.formats.planner import Planner
from screenline.formats.summary import Summary
from screenline.formats.words import fold, tidy

TOP = 50
"""The header is looked for in this many rows."""
TOTALS = r"^\s*((grand |sub-?)?totals?|sum|average|mean)\s*:?\s*$"
FENCE = r"^\s*```\w*\s*$"


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    below: int
    """How many rows lie above the first record."""
    found: int
    """How many of the study's columns it has."""
    first: str = ""
    """The first cell of the header's own row, by which a repeat of it is known."""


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
    return Header(names, place + rows, _found(names, planner), "".join(own[:1]))


def without_clutter(chunk: Chunk, header: Header, summary: Summary) -> Chunk:
    """Leave out empty rows, totals and repeats of the header."""
    if not chunk.headers:
        return chunk.only(np.zeros(len(chunk.rows), bool))
    empty = np.arange(len(chunk.rows))
    for place in range(len(chunk.headers)):
        cells = chunk.column(place)
        if not len(empty := empty[mask(trimmed(cells.take(empty)).is_null())]):
            break
    kept = np.ones(len(chunk.rows), bool)
    kept[empty] = False if chunk.overlong is None else chunk.overlong[empty]
    summary.skip("empty rows", len(kept) - kept.sum())

    lead = next((place for place, name in enumerate(chunk.headers) if name), 0)
    repeat = rf"^\x{{feff}}?\s*{_literal(header.first or chunk.headers[lead])}\s*$"
    odd = np.flatnonzero(
        mask(pc.match_substring_regex(chunk.column(lead), f"(?i){TOTALS}|{FENCE}|{repeat}")) & kept
    )
    for row, cell in zip(odd.tolist(), chunk.column(lead).take(odd).to_pylist(), strict=True):
        totals = re.match(TOTALS, cell, re.I)
        # A woman may be called Sum, or have her header's text for an id, but then her row goes on like any other.
        if totals or "`" in cell or _is_header(chunk, row):
            kept[row] = False
            summary.skip("rows of totals" if totals else "rows that repeat the header or frame the table")
    return chunk.only(kept)


def _is_header(chunk: Chunk, row: int) -> bool:
    cells = (fold(chunk.column(place)[row].as_py() or "") for place in range(len(chunk.headers)))
    return all(fold(name).startswith(cell) for name, cell in zip(chunk.headers, cells, strict=True))


def _literal(text: str) -> str:
    return "".join(f"\\x{{{ord(letter):x}}}" for letter in text[:200]) or "```"


def _row(top: Sequence[Sequence[str]], place: int) -> tuple[str, ...]:
    return tuple(map(tidy, top[place])) if place < len(top) else ()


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
    if not cells or any(not isinstance(planner.lexicons[n].read(c), str | None) for n, c in cells.items()):
        return ()
    if any(planner.names(cell) for cell in cells.values()):
        return tuple(b if b and planner.names(b) else a or b for a, b in zip(names, second, strict=True))
    if not any(units.looks_like_one(cell) for cell in cells.values()):
        return ()
    under = {plan.fields[name].places[0] for name in cells if planner.study.fields[name].unit}
    return tuple(f"{a} ({second[at].strip('()[]')})" if at in under else a for at, a in enumerate(names))
