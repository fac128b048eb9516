"""Reads CSV with any common separator. Arrow parses the regular blocks, and Python's reader the rest."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from screenline.errors import Refused, TooLarge
from screenline.formats import limits
from screenline.formats.chunks import TEXT, Chunk, Table
from screenline.formats.grids import TOP, Header, find_header, without_clutter
from screenline.formats.planner import Planner
from screenline.formats.summary import Summary

SEPARATORS = ",;\t|"
BLOCK = limits.MIB
SMALL = 2000
"""Characters. Arrow takes longer to start than Python takes to read this many."""


def blocks(text: TextIO) -> Iterator[str]:
    """Whole lines, about a block at a time."""
    while block := text.read(BLOCK):
        rest = text.readline(limits.LINE)
        limits.at_most(limits.LINE, len(block) - block.rfind("\n") + len(rest), "in a line")
        yield block + rest


def read_delimited(blocks: Iterator[str], planner: Planner, summary: Summary) -> Table:
    first = next(blocks)
    separator, header = _dialect(first, planner)
    lines = io.StringIO(first)
    done = len(list(itertools.islice(_records(lines, blocks, separator, 0), header.below)))
    for block in itertools.chain([lines.read()], blocks):
        chunk = _regular(block, separator, header.names, done) or _irregular(
            list(_records(io.StringIO(block), blocks, separator, done)), header.names, done
        )
        done += len(chunk.rows)
        limits.at_most(limits.ROWS, done, "rows")
        yield without_clutter(chunk, header, summary)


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


def _regular(block: str, separator: str, headers: tuple[str, ...], done: int) -> Chunk | None:
    """None unless each line is one row of the header's width."""
    if len(block) < SMALL or f'{separator} "' in block:
        return None
    # A quote that is left open swallows the empty line added here, so the count below shows it.
    data = (block.removesuffix("\n") + "\n\n").encode()
    names = list(map(str, range(len(headers))))
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    if len(table) != len(ends) or np.diff(ends, prepend=0).max() > limits.CELL:
        return None
    batch = table.combine_chunks().to_batches()[0].slice(0, len(table) - 1)
    return Chunk(headers, done + 1 + np.arange(len(batch)), batch.column)


def _irregular(rows: list[list[str]], headers: tuple[str, ...], done: int) -> Chunk:
    width = len(headers)
    overlong = np.array([len(row) > width and bool("".join(row[width:]).strip()) for row in rows], bool)
    return Chunk(
        headers,
        done + 1 + np.arange(len(rows)),
        lambda place: pa.array([row[place] if place < len(row) else "" for row in rows], TEXT),
        overlong if overlong.any() else None,
    )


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
        if len(held) == 1 and re.search("field limit", str(error)):
            raise _long_cell() from None
        raise Refused(f'row {done + 1} opens a quote (") that is not closed: close it or remove it') from None


def _long_cell() -> TooLarge:
    return TooLarge(f"the limit is {limits.CELL:,} characters in a cell, and this file is past it")
