"""Recognises a register without ids that was sent before, and has since been added to or corrected.

A row is a stored visit only if it has the same place and the same values, in a file where most rows do.
"""

import functools

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from screenline.formats.chunks import each_distinct, mask
from screenline.formats.reading import Reading
from screenline.store.pipeline import members, uploads
from screenline.store.records import numbered
from screenline.store.records.incoming import ERASED
from screenline.store.records.sources import is_numbered
from screenline.usecases.context import Context
from screenline.usecases.intake.placing import Places
from screenline.usecases.intake.reading import UploadRequest, prepared

SAMPLE = 200
"""The first rows, which decide whether it is the same register."""
FEWEST = 10
"""So many different rows do not repeat another file's by chance."""
MOST_TRIED = 20


def same_rows(
    context: Context, connection: sa.Connection, request: UploadRequest, reading: Reading, places: Places
) -> pa.Array | None:
    """For each record without an id, the visit that an earlier file made of it. None if there is no such file."""
    if not reading.numbered or reading.summary.received < FEWEST:
        return None
    caller, study, sent = request
    first = next(prepared(reading, SAMPLE, sent, places))
    earlier = uploads.latest_of_source(connection, caller, study, sent.source, FEWEST)
    tried = sorted(earlier, key=lambda one: one.sender != caller.actor)[:MOST_TRIED]
    if not (fitting := [upload for upload in tried if _begins_alike(connection, upload, first)]):
        return None
    # An old copy may have been sent after a fuller one.
    newest, fullest = max(fitting, key=lambda one: one.arrived_at), max(fitting, key=lambda one: one.received)
    files = [one.file_hash for one in earlier if one.file_hash]
    erased = functools.partial(numbered.were_erased, context.db, connection, caller.district, study, files)
    found = []
    for upload in dict.fromkeys([newest, fullest]):
        parts = []
        for number, rows in enumerate(prepared(reading, upload.batch_size, sent, places)):
            held = members.of_upload(connection, upload.id, number)
            visits = pc.if_else(erased(rows, held), ERASED, numbered.repeated(connection, rows, held))
            parts.append(pc.if_else(each_distinct(rows["source"], is_numbered, pa.bool_()), visits, None))
        found.append(pa.concat_arrays(parts))
    return pc.coalesce(*found)


def _begins_alike(connection: sa.Connection, upload: sa.Row, first: pa.RecordBatch) -> bool:
    is_same = mask(
        numbered.repeated(connection, first, members.of_upload(connection, upload.id, 0)).is_valid()
    )
    distinct = len(pc.unique(first["answers"].filter(is_same)))
    return distinct >= FEWEST and 2 * int(is_same.sum()) >= min(len(first), upload.received)
