"""Reads JSON and NDJSON: records, wherever a document keeps them, flattened into columns."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

import msgspec
import numpy as np

from screenline.errors import Refused, TooLarge
from screenline.formats import limits
from screenline.formats.chunks import SIZE, Chunk, Table, text_of, texts
from screenline.formats.delimited import blocks
from screenline.formats.mapping import Pivot
from screenline.formats.planner import Planner
from screenline.formats.registries import REGISTRIES
from screenline.formats.summary import Summary

LISTS = ("records", "events", "instances", "results", "value", "data", "rows", "items", "submissions")
"""Where APIs put their records."""
COUNTS = ("count", "total", "page", "version")
NDJSON = re.compile(r"\s*\{[^\n]*\}[ \t]*\n\s*\{")
NOT_A_NUMBER = re.compile(r'("(?:[^"\\]|\\.)*+"?)|\bNaN\b|(-?Infinity)')
ANY = msgspec.json.Decoder()
SHALLOW = msgspec.json.Decoder(list[msgspec.Raw] | dict[str, msgspec.Raw])
Entries = Iterator[list[Any]]


def entries(first: str, rest: TextIO, size: int, summary: Summary) -> Entries:
    """The entries of a JSON or NDJSON file, some thousands at a time."""
    try:
        if NDJSON.match(first):
            yield from _lines(blocks(first, rest))
        else:
            limits.at_most(limits.WHOLE_BYTES, size, "in a JSON document (NDJSON may be longer)")
            text = first + rest.read()
            yield from _lines([text]) if NDJSON.match(text) else _document(text, summary)
    except msgspec.DecodeError as error:
        raise Refused(f"the JSON is broken: {error}") from None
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
            records = [_flatten(record, "", pivots, 1) for record in records]
        headers |= dict.fromkeys(itertools.chain.from_iterable(records))
        limits.at_most(limits.COLUMNS, len(headers), "columns")
        yield _chunk(records, tuple(headers), done)
        done += len(records)


def _chunk(records: list[dict[str, Any]], headers: tuple[str, ...], done: int) -> Chunk:
    def column(place: int) -> Any:
        return texts(list(map(dict.get, records, itertools.repeat(headers[place]))))

    return Chunk(headers, np.arange(done + 1, done + 1 + len(records)), column)


def _flatten(record: dict[str, Any], path: str, pivots: list[Pivot], depth: int) -> dict[str, Any]:
    """Nested keys are joined by slashes. A list of names and values is spread into a column for each."""
    limits.at_most(limits.NESTING, depth, "levels of nesting")
    flat: dict[str, Any] = {}
    for key, value in record.items():
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, dict) for item in items):
            flat[path + key] = value
            continue
        for item in items:
            pivot = next((pivot for pivot in pivots if pivot.names in item), None)
            cells = _spread(item, pivot) if pivot else _flatten(item, f"{path}{key}/", pivots, depth + 1)
            # Of two values for one column neither is chosen: the cell becomes a list, which is invalid.
            flat |= {name: cell if flat.get(name, cell) == cell else [] for name, cell in cells.items()}
    return flat


def _spread(item: dict[str, Any], pivot: Pivot) -> dict[str, Any]:
    value, unit = item.get(pivot.values), item.get(pivot.units)
    return {str(item[pivot.names]): f"{text_of(value)} {unit}" if unit and value is not None else value}


def _lines(blocks: Iterable[str]) -> Entries:
    done = 0
    for block in blocks:
        try:
            yield ANY.decode_lines(block)
        except msgspec.DecodeError:
            lines = enumerate(block.split("\n"), done + 1)
            yield [_decode(ANY, line, number) for number, line in lines if line.strip()]
        done += block.count("\n")


def _decode(decoder: msgspec.json.Decoder, text: str, line: int = 1) -> Any:
    try:
        return decoder.decode(text)
    except msgspec.DecodeError as error:
        # Python and R write NaN for a blank, though JSON has no such word.
        if "NaN" in text or "Infinity" in text:
            mended = NOT_A_NUMBER.sub(lambda word: word[1] or (f'"{word[2]}"' if word[2] else "null"), text)
            if mended != text:
                return _decode(decoder, mended, line)
        cause, _, byte = str(error).removeprefix("JSON is malformed: ").partition(" (byte ")
        line += text.encode().count(b"\n", 0, int(byte[:-1])) if byte else text.count("\n")
        if text.lstrip().startswith(("//", "```")):
            cause = "it may hold no comment or code fence"
        raise Refused(f"the JSON is broken in line {line}: {cause}") from None


def _document(text: str, summary: Summary) -> Entries:
    """A document's text is held whole, but its records are decoded only a chunk at a time."""
    top = _decode(SHALLOW, text)
    if isinstance(top, list):
        yield from _decoded(top)
        return
    key = _where_records_are(top)
    rest = {name: ANY.decode(raw) for name, raw in top.items() if name != key}
    if not key:
        yield _columns_or_record(rest)
        return
    raws = msgspec.json.decode(top[key], type=list[msgspec.Raw])
    _note_pages(rest, len(raws), summary)
    names = rest.get("columns") or rest.get("headers")
    for some in _decoded(raws):
        if key == "entry":
            yield [rest | {key: some}]
        else:
            yield [_named(row, names) for row in some] if isinstance(names, list) else some


def _decoded(raws: list[msgspec.Raw]) -> Entries:
    return (list(map(ANY.decode, raws[start : start + SIZE])) for start in range(0, len(raws), SIZE))


def _where_records_are(document: dict[str, msgspec.Raw]) -> str:
    lists = [key for key, raw in document.items() if re.match(rb"\[\s*[\]{\[]", raw)]
    if "resourceType" in document:
        return "entry" if "entry" in lists and ANY.decode(document["resourceType"]) == "Bundle" else ""
    usual = [key for key in LISTS if key in lists]
    # Beside numbers, a list is part of a record. Without any, it is what the document is for.
    wrapper = len(lists) == 1 and not any(
        re.match(rb'"?-?[\d.]+"?$', raw) for key, raw in document.items() if key not in COUNTS
    )
    return usual[0] if usual else lists[0] if wrapper else ""


def _named(row: Any, names: list[Any]) -> Any:
    """pandas and DHIS2's analytics give the names once, and each row as a list."""
    titles = (name.get("column") or name.get("name") if isinstance(name, dict) else name for name in names)
    return dict(zip(map(str, titles), row, strict=False)) if isinstance(row, list) else row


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
