"""Picks the records from the rows below a header: among empty rows, repeats of it, totals and remarks."""

import functools
from collections import Counter
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.errors import Refused
from screenline.formats.chunks import FEW, Chunk, mask, text_of, texts
from screenline.formats.columns.planner import Planner
from screenline.formats.columns.plans import Plan
from screenline.formats.readers.tables.headings import Header
from screenline.formats.readers.tables.labels import (
    STATISTICS,
    TOTAL,
    TOTAL_ENDS,
    adds_up,
    is_remark,
    is_total,
    numbers_the_columns,
)
from screenline.formats.summary import Summary
from screenline.formats.words import fold, tidy

Rows: TypeAlias = list[list[Any]] | pa.RecordBatch
CLOSING = 10
"""Remarks are looked for in this many last rows."""
LABEL_COLUMNS = 6
"""A total's label is looked for in this many first columns."""
RULING = " \t\xa0\x1a-–—_=:"
"""A row with nothing but these is empty."""


def chunk_of(rows: Rows, done: int, header: Header, planner: Planner, summary: Summary) -> Chunk:
    """The records among the rows that follow the first `done`. The other rows are counted."""
    plan = planner.plan(header.names)
    chunk = _from_rows(rows, done, plan, planner) if isinstance(rows, list) else _from_batch(rows, done, plan)
    summary.skip("empty rows", len(rows) - len(chunk.rows))
    if not len(chunk.rows) or not chunk.headers:
        return chunk
    sieve = Sieve(rows, done, chunk, planner, summary)
    sieve.drop_headers(header)
    sieve.drop_totals()
    sieve.drop_remarks()
    sieve.drop_closing_sum()
    return chunk.only(sieve.kept)


class Sieve:
    """Drops the rows of a chunk that are no one. Only a row whose first cell is suspect is looked at whole."""

    def __init__(self, rows: Rows, done: int, chunk: Chunk, planner: Planner, summary: Summary) -> None:
        self.rows, self.done, self.chunk, self.planner, self.summary = rows, done, chunk, planner, summary
        self.plan = planner.plan(chunk.headers)
        self.kept = np.ones(len(chunk.rows), bool)
        self.first = next((place for place, name in enumerate(chunk.headers) if name), 0)
        self.leads = pc.utf8_lower(pc.utf8_trim(chunk.column(self.first), " :\ufeff"))

    def drop_headers(self, header: Header) -> None:
        """Repeats of the header, and the row under each that numbers its columns."""
        suspect = pa.array(["```", *(name.lower() for name in (*header.own, *header.names) if name)])
        under_header = [0, 1] if self.done == header.below else []
        for place in np.flatnonzero(mask(pc.is_in(self.leads, suspect))).tolist():
            cells = self._cells(place)
            if self.leads[place].as_py() == "```" or _folded(cells) == _folded(header.own):
                self._drop(place, "rows that repeat the header or frame the table")
                under_header.append(place + 1)
            elif len(self.planner.plan(cells).places) > 1:
                row = self.chunk.rows[place]
                raise Refused(f"row {row} starts a second table with other columns: send each on its own")
        for place in under_header:
            if self._is_kept(place) and numbers_the_columns(self._cells(place), self.plan, self.planner):
                self._drop(place, "rows that number the columns")

    def drop_totals(self) -> None:
        for place in _labelled_as_totals(self.chunk, self.leads, self.first):
            is_no_one = self._is_kept(place) and is_total(self._cells(place), self.plan, self.planner)
            while is_no_one:
                self._drop(place, "rows of totals or remarks")
                place += 1
                is_no_one = self._is_kept(place) and self.leads[place].as_py() in STATISTICS

    def drop_remarks(self) -> None:
        for place in np.flatnonzero(self.kept)[::-1][:CLOSING].tolist():
            if not is_remark(self._cells(place), self.first, self.plan, self.planner):
                break
            self._drop(place, "rows of totals or remarks")

    def drop_closing_sum(self) -> None:
        if len(places := np.flatnonzero(self.kept)) < 3:
            return

        def above(column: int) -> list[str | None]:
            return list(self.chunk.column(column).take(places[:-1]).to_pylist())

        if adds_up(self._cells(int(places[-1])), above, self.plan, self.planner):
            self._drop(int(places[-1]), "rows of totals or remarks")

    def _cells(self, place: int) -> tuple[str, ...]:
        rows, at = self.rows, int(self.chunk.rows[place]) - self.done - 1
        row = rows[at] if isinstance(rows, list) else [column[at].as_py() for column in rows.columns]
        return tuple(tidy(text_of(cell) or "") for cell in row)

    def _is_kept(self, place: int) -> bool:
        return place < len(self.kept) and bool(self.kept[place])

    def _drop(self, place: int, cause: str) -> None:
        self.summary.skip(cause)
        self.kept[place] = False


def _labelled_as_totals(chunk: Chunk, leads: pa.Array, first: int) -> list[int]:
    """The rows whose first filled cell may be a total's label."""
    for place in range(first + 1, min(first + LABEL_COLUMNS, len(chunk.headers))):
        if not (blank := pc.equal(leads.fill_null(""), "")).true_count:
            break
        leads = pc.if_else(blank, pc.utf8_lower(pc.utf8_trim(chunk.column(place), " :")), leads)
    if len(leads) <= FEW:
        return [place for place, lead in enumerate(leads.to_pylist()) if lead and TOTAL.search(lead)]
    starts, ends = (mask(pc.match_substring_regex(leads, pattern)) for pattern in TOTAL_ENDS)
    return np.flatnonzero(starts | ends).tolist()


def _from_rows(rows: list[list[Any]], done: int, plan: Plan, planner: Planner) -> Chunk:
    """The rows that are not empty, each cut or padded to the header's width."""
    places = [at for at, row in enumerate(rows) if any(str(cell).strip(RULING) for cell in row)]
    rows = [rows[at] for at in places]

    @functools.cache
    def column(place: int) -> pa.Array:
        return texts([row[place] if place < len(row) else "" for row in rows])

    return Chunk(plan.headers, done + 1 + np.array(places, np.int64), column, _slipped(rows, plan, planner))


def _from_batch(batch: pa.RecordBatch, done: int, plan: Plan) -> Chunk:
    """The rows that are not empty."""
    filled = np.zeros(len(batch), bool)
    for cells in batch.columns:
        if not filled.all():
            filled |= pc.binary_length(pc.utf8_trim(cells, RULING)).to_numpy() > 0
    return Chunk(plan.headers, done + 1 + np.arange(len(batch)), batch.column).only(filled)


def _slipped(rows: list[list[str]], plan: Plan, planner: Planner) -> np.ndarray | None:
    """Which rows have gained or lost a cell, so that their values may stand under the wrong headers."""
    width, lengths = len(plan.headers), Counter(map(len, rows))
    if lengths.keys() <= {width}:
        return None
    usual = max(width, *(length if count > len(rows) / 2 else 0 for length, count in lengths.items()))
    needed = 1 + max((pick.places[0] for pick in plan.fields.values()), default=0)
    # Some programs end each row at its last value.
    cut_short = sum(len(row) < width for row in rows) > 2 and all(row[-1] for row in rows)

    def slipped(row: list[str]) -> bool:
        if len(row) < width:
            return not cut_short and len(row) - (not row[-1]) < needed
        return bool("".join(row[width:]).strip()) or (
            len(row) > usual and not all(planner.fitting(plan, row))
        )

    flags = np.array(list(map(slipped, rows)))
    return flags if flags.any() else None


def _folded(row: tuple[str, ...]) -> str:
    return "\t".join(map(fold, row)).rstrip()
