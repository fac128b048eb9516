"""Reads JSON and NDJSON: records, wherever a document keeps them, flattened into columns."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np

from screenline.errors import Refused, TooLarge
from screenline.formats import limits
from screenline.formats.chunks import SIZE, Chunk, Table, text_of, texts
from screenline.formats.mapping import Pivot
from screenline.formats.planner import Planner
from screenline.formats.registries import REGISTRIES
from screenline.formats.summary import Summary

LISTS = ("records", "events", "instances", "results", "value", "data", "rows", "items", "submissions")
"""Where APIs put their records."""
NOT_A_NUMBER = re.compile(r'("(?:[^"\\]|\\.)*+"?)|\bNaN\b|(-?Infinity)')
ANY = msgspec.json.Decoder()
SHALLOW = msgspec.json.Decoder(list[msgspec.Raw] | dict[str, msgspec.Raw])
Entries = Iterator[list[Any]]


def entries(blocks: Iterator[str], size: int, summary: Summary) -> Entries:
    """The entries of a JSON or NDJSON file, some thousands at a time."""
    first = next(blocks)
    try:
        if re.match(r"\s*\{[^\n]*\}[ \t]*\n\s*\{", first):
            yield from _lines(itertools.chain([first], blocks))
        else:
            limits.at_most(limits.WHOLE_BYTES, size, "in a JSON document (NDJSON may be longer)")
            yield from _document("".join([first, *blocks]), summary)
    except msgspec.DecodeError as error:
        raise Refused(f"the JSON is broken: {str(error).removeprefix('JSON is malformed: ')}") from None
    except RecursionError:
        raise TooLarge(f"the limit is {limits.NESTING} levels of nesting, and this file is past it") from None


def read_records(entries: Entries, planner: Planner) -> Table:
    pivots = list(filter(None, [planner.mapping.pivot, *(registry.pivot for registry in REGISTRIES)]))
    headers: dict[str, None] = {}
    done = 0
    for records in entries:
        if set(map(type, records)) - {dict}:
            place = done + 1 + [isinstance(record, dict) for record in records].index(False)
            raise Refused(f'entry {place} of the JSON is not a record, which looks like {{"age": 27, ...}}')
        if {dict, list} & set(map(type, itertools.chain.from_iterable(map(dict.values, records)))):
            records = [dict(_flatten(record, "", pivots, limits.NESTING)) for record in records]
        headers |= dict.fromkeys(itertools.chain.from_iterable(records))
        limits.at_most(limits.COLUMNS, len(headers), "columns")
        yield _chunk(records, tuple(headers), done)
        done += len(records)


def _chunk(records: list[dict[str, Any]], headers: tuple[str, ...], done: int) -> Chunk:
    def column(place: int) -> Any:
        return texts(list(map(dict.get, records, itertools.repeat(headers[place]))))

    return Chunk(headers, np.arange(done + 1, done + 1 + len(records)), column)


def _flatten(record: dict[str, Any], path: str, pivots: list[Pivot], depth: int) -> Iterator[tuple[str, Any]]:
    """Nested keys are joined by slashes. A list of names and values is spread into a column for each."""
    limits.at_most(limits.NESTING, limits.NESTING - depth + 1, "levels of nesting")
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{path}{key}/", pivots, depth - 1)
        elif not isinstance(value, list) or not value or not all(isinstance(item, dict) for item in value):
            yield path + key, value if value != [] else None
        elif pivot := next((pivot for pivot in pivots if pivot.names in value[0]), None):
            for item in value:
                cell, unit = item.get(pivot.values), item.get(pivot.units)
                yield (
                    str(item.get(pivot.names)),
                    f"{text_of(cell)} {unit}" if unit and cell is not None else cell,
                )
        elif len(value) == 1:
            yield from _flatten(value[0], f"{path}{key}/", pivots, depth - 1)
        else:
            # Several visits inside one record: each field is shown as unreadable, not as its first or last.
            yield from (
                (name, value)
                for item in value
                for name, _ in _flatten(item, f"{path}{key}/", pivots, depth - 1)
            )


def _lines(blocks: Iterable[str]) -> Entries:
    done = 0
    for block in blocks:
        try:
            yield ANY.decode_lines(block)
        except msgspec.DecodeError:
            lines = enumerate(block.split("\n"), done + 1)
            yield [_line(line, number) for number, line in lines if line.strip()]
        done += block.count("\n")


def _line(line: str, number: int) -> Any:
    try:
        return _decode(ANY, line)
    except msgspec.DecodeError as error:
        raise msgspec.DecodeError(f"line {number}: {error}") from None


def _decode(decoder: msgspec.json.Decoder, text: str) -> Any:
    """Python and R write NaN for a blank, though JSON has no such word."""
    try:
        return decoder.decode(text)
    except msgspec.DecodeError:
        if "NaN" not in text and "Infinity" not in text:
            raise
        return decoder.decode(NOT_A_NUMBER.sub(lambda m: m[1] or (f'"{m[2]}"' if m[2] else "null"), text))


def _document(text: str, summary: Summary) -> Entries:
    """A document's text is held whole, but its records are decoded only a chunk at a time."""
    top = _decode(SHALLOW, text)
    if isinstance(top, dict):
        lists = {key: raw for key, raw in top.items() if re.match(rb"\[\s*[\]{\[]", raw)}
        if "resourceType" in top:
            key = "entry" if ANY.decode(top["resourceType"]) == "Bundle" else ""
        else:
            key = next(
                (key for key in LISTS if key in lists),
                next(iter(lists)) if len(lists) == len(top) == 1 else "",
            )
        rest = {name: ANY.decode(raw) for name, raw in top.items() if name != key}
        if not key:
            yield _columns_or_record(rest)
            return
        top = SHALLOW.decode(top.get(key, b"[]"))
        _note_pages(rest, len(top), summary)
        if isinstance(names := rest.get("columns") or rest.get("headers"), list):
            names = [
                str(name.get("column") or name.get("name") if isinstance(name, dict) else name)
                for name in names
            ]
            top = [
                msgspec.json.encode(dict(zip(names, row, strict=False)))
                if isinstance(row := ANY.decode(raw), list)
                else raw
                for raw in top
            ]
    for start in range(0, len(top), SIZE):
        yield list(map(ANY.decode, itertools.islice(top, start, start + SIZE)))


def _columns_or_record(document: dict[str, Any]) -> list[Any]:
    """pandas and R write a table column by column. Any other object is one record."""
    values = list(document.values())
    if values and all(isinstance(column, list) and len(column) == len(values[0]) for column in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if values and all(isinstance(column, dict) and column.keys() == values[0].keys() for column in values):
        if all(map(str.isdigit, values[0])):
            return [{name: column[row] for name, column in document.items()} for row in values[0]]
        if all(map(str.isdigit, document)):
            return values
    return [document]


def _note_pages(document: dict[str, Any], count: int, summary: Summary) -> None:
    pager = document["pager"] if isinstance(document.get("pager"), dict) else document
    page, pages, size = (pager.get(key) for key in ("page", "pageCount", "pageSize"))
    links = document["link"] if isinstance(document.get("link"), list) else []
    if (
        any(pager.get(key) for key in ("nextPage", "next", "@odata.nextLink"))
        or any(isinstance(link, dict) and link.get("relation") == "next" for link in links)
        or pager.get("isLastPage") is False
        or page not in (None, 1)
        or (pages not in (0, 1) if pages is not None else size == count)
    ):
        summary.note(
            "This looks like one page of a longer export: send the other pages too, or export without paging."
        )
