"""Reads CSV with any common separator. Arrow parses the regular blocks, and Python's reader the rest."""

import csv
import io
import itertools
from collections.abc import Iterator
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from screenline.errors import Refused, TooLarge
from screenline.formats import limits
from screenline.formats.chunks import TEXT, Table
from screenline.formats.columns.planner import Planner
from screenline.formats.readers.tables.grids import chunk_of
from screenline.formats.readers.tables.headings import TOP, Header, find_header, skip_titles
from screenline.formats.summary import Summary

SEPARATORS = ",;\t|"
BLOCK = limits.MIB
SMALL = 2000
"""Characters. Arrow takes longer to start than Python takes to read this many."""


def blocks(first: str, text: TextIO) -> Iterator[str]:
    """Whole lines, about a block at a time, starting with what has been read already."""
    for block in itertools.chain([first], iter(lambda: text.read(BLOCK), "")):
        rest = text.readline(limits.LINE)
        limits.at_most(limits.LINE, len(block) - block.rfind("\n") + len(rest), "in a line")
        yield block + rest


def read_delimited(blocks: Iterator[str], planner: Planner, summary: Summary) -> Table:
    first = next(blocks)
    separator, header = _dialect(first, planner)
    skip_titles(header, summary)
    lines = io.StringIO(first)
    done = len(list(itertools.islice(_records(lines, blocks, separator, 0), header.below)))
    for block in itertools.chain([lines.read()], blocks):
        rows = _regular(block, separator, len(header.names))
        if rows is None:
            rows = list(_records(io.StringIO(block), blocks, separator, done))
        limits.at_most(limits.ROWS, done + len(rows), "rows")
        yield chunk_of(rows, done, header, planner, summary)
        done += len(rows)


def unwrapped(table: Table, planner: Planner, summary: Summary) -> Table:
    """A spreadsheet that opened CSV with the wrong separator saves each whole line as one cell."""
    for first in table:
        whole = itertools.chain([first], table)
        line = first.headers[0] if len(first.headers) == 1 else ""
        if not line or planner.plan((line,)).fields or _dialect(line, planner)[1].found < 2:
            yield from whole
            return
        blocks = ("".join(f"{cell}\n" for cell in chunk.column(0).drop_null().to_pylist()) for chunk in whole)
        yield from read_delimited(itertools.chain([f"{line}\n{next(blocks)}"], blocks), planner, summary)


def _dialect(block: str, planner: Planner) -> tuple[str, Header]:
    """The separator that gives the best header."""
    head = block.split("\n", TOP * 4)[: TOP * 4]
    options = []
    for separator in [mark for mark in SEPARATORS if any(mark in line for line in head)] or ",":
        reader = csv.reader((line + "\n" for line in head), delimiter=separator, skipinitialspace=True)
        try:
            options.append((separator, find_header(list(itertools.islice(reader, TOP)), planner)))
        except csv.Error:
            continue
    if not options:
        raise _long_cell()
    return max(options, key=lambda option: (option[1].found, len(option[1].names)))


def _regular(block: str, separator: str, width: int) -> pa.RecordBatch | None:
    """None unless each line is one row of the header's width."""
    if len(block) < SMALL or ('"' in block and f'{separator} "' in block):
        return None
    # A quote that is left open swallows the empty line added here, so the count below shows it.
    data = (block.removesuffix("\n") + "\n\n").encode()
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    if len(ends) * width > 2 * len(data) or np.diff(ends, prepend=0).max() > limits.CELL:
        return None
    names = list(map(str, range(width)))
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return table.combine_chunks().to_batches()[0][:-1] if len(table) == len(ends) else None


def _records(lines: io.StringIO, blocks: Iterator[str], separator: str, done: int) -> Iterator[list[str]]:
    """The rows of a block. A quoted cell that runs past its end draws on the next."""
    held: list[str] = []

    def feed() -> Iterator[str]:
        source = lines
        while line := source.readline() or (held and (source := io.StringIO(next(blocks, ""))).readline()):
            held.append(line)
            yield line

    try:
        for row in csv.reader(feed(), delimiter=separator, skipinitialspace=True):
            if len(held) > 1:
                # Only a strict reader tells a cell of several lines from a stray quote that has eaten rows.
                list(csv.reader(held, delimiter=separator, skipinitialspace=True, strict=True))
            held.clear()
            done += 1
            yield row
    except csv.Error as error:
        if len(held) == 1 and "field limit" in str(error):
            raise _long_cell() from None
        raise Refused(f'row {done + 1} opens a quote (") that is not closed: close it or remove it') from None


def _long_cell() -> TooLarge:
    return TooLarge(f"the limit is {limits.CELL:,} characters in a cell, and this file is past it")
