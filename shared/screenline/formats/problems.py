"""The file of problem rows: written so that it can be fixed in a spreadsheet and sent again with no mapping."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from screenline.errors import Refused
from screenline.formats.chunks import TEXT, each_distinct
from screenline.formats.spreadsheets import encode_csv, unguarded
from screenline.studies.definition import Study


def encode_problems(study: Study, batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    """CSV, from batches with the records' columns and `problem`."""
    titles = {name: name for name in ("row", "problem", "record_id", "subject_id", "observed_at")}
    titles |= {name: f"{name} ({field.unit})" if field.unit else name for name, field in study.fields.items()}
    titles |= {"edited_at": "edited_at", "source": "screenline_source", "repeat": "screenline_repeat"}

    def laid_out(batch: pa.RecordBatch) -> pa.RecordBatch:
        had = batch.schema.names
        return pa.record_batch(
            {
                title: batch[name] if name in had else pa.nulls(len(batch), TEXT)
                for name, title in titles.items()
            }
        )

    return encode_csv(map(laid_out, batches), list(titles.values()))


def restore_keys(raw: dict[str, pa.Array], made: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """The keys that problem rows were stored under."""
    keys: dict[str, pa.Array] = {
        name: unguarded(made[name]) for name in ("record_id", "subject_id") if name in made
    }
    keys["source"] = unguarded(raw["_source"].fill_null(""))
    if "_repeat" in raw:
        keys["repeat"] = each_distinct(raw["_repeat"], _repeat, pa.int32()).fill_null(0)
    return keys


def _repeat(cell: str) -> int:
    digits = cell.strip().removesuffix(".0") or "0"
    if not digits.isdecimal() or len(digits) > 8:
        raise Refused(
            "the column screenline_repeat has been changed: it must keep the numbers that it came with"
        )
    return int(digits)
