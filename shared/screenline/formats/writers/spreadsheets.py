"""Writes CSV, where nothing that a user sent may turn into a formula."""

import csv
import io
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from screenline.formats.chunks import TEXT, first_bytes

FORMULA = r"'*[=+\-@\t\r]"


def guarded(cells: pa.Array) -> pa.Array:
    """An apostrophe goes before what starts like a formula, unless it is only a negative number."""
    first = first_bytes(cells)
    if not any(character in first for character in b"'=+-@\t\r"):
        return cells
    number = pc.match_substring_regex(cells, r"^-\d+(\.\d+)?$")
    return pc.if_else(number, cells, pc.replace_substring_regex(cells, f"^({FORMULA})", r"'\1"))


def unguarded(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(cells, f"^'({FORMULA})", r"\1")


def encode_csv(batches: Iterable[pa.RecordBatch], names: list[str], for_spreadsheet: bool) -> Iterator[bytes]:
    csv.writer(header := io.StringIO(), lineterminator="\n").writerow(names)
    yield header.getvalue().encode("utf-8-sig" if for_spreadsheet else "utf-8")
    for batch in batches:
        columns = [guarded(cells) if cells.type == TEXT else cells for cells in batch.select(names).columns]
        sink = io.BytesIO()
        arrow_csv.write_csv(
            pa.record_batch(columns, names), sink, arrow_csv.WriteOptions(include_header=False)
        )
        yield sink.getvalue()
