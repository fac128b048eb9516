"""Recognises a register without ids that was sent before, and has since been added to or corrected.

A row is a stored visit only if it has the same place and the same values, in a file where most rows do.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from screenline.formats.chunks import mask
from screenline.formats.reading import Reading
from screenline.store.pipeline import members, uploads
from screenline.store.records import numbered
from screenline.usecases.intake.placing import Places
from screenline.usecases.intake.reading import UploadRequest, prepared

SAMPLE = 200
"""The first rows, which decide whether it is the same register."""
FEWEST = 10
"""So many different rows do not repeat another file's by chance."""
MOST_TRIED = 20


def same_rows(
    connection: sa.Connection, request: UploadRequest, reading: Reading, places: Places
) -> pa.Array | None:
    """For each record without an id, the visit that an earlier file made of it. None if there is no such file."""
    if not reading.numbered or reading.summary.received < FEWEST:
        return None
    caller, study, sent = request
    first = next(prepared(reading, SAMPLE, sent, places))
    earlier = uploads.latest_of_source(connection, caller, study, sent.source, FEWEST)
    for upload in sorted(earlier, key=lambda one: one.sender != caller.actor)[:MOST_TRIED]:
        held = members.of_upload(connection, upload.id, 0)
        is_same = mask(numbered.repeated(connection, first, held).is_valid())
        distinct = len(pc.unique(first["answers"].filter(is_same)))
        if distinct >= FEWEST and 2 * np.count_nonzero(is_same) >= min(len(first), upload.received):
            return _visits(connection, upload, request, reading, places)
    return None


def _visits(
    connection: sa.Connection, upload: sa.Row, request: UploadRequest, reading: Reading, places: Places
) -> pa.Array:
    found = []
    for number, rows in enumerate(prepared(reading, upload.batch_size, request.sent, places)):
        visits = numbered.repeated(connection, rows, members.of_upload(connection, upload.id, number))
        found.append(pc.if_else(pc.match_substring(rows["source"], "#"), visits, None))
    return pa.concat_arrays(found)
