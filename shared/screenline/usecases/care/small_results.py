"""The results of small uploads, for the answers to the requests that sent them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from screenline.care.access import Caller
from screenline.formats.chunks import each_distinct
from screenline.formats.summary import Summary
from screenline.formats.writers.results import rows_of
from screenline.scoring.wording import with_facility
from screenline.store.access import audit
from screenline.store.access.facilities import directory
from screenline.store.pipeline import members, results
from screenline.studies.definition import Study
from screenline.usecases.care.results import in_words
from screenline.usecases.context import Context
from screenline.usecases.intake.progress import Upload

MOST = 2_000
"""Records. A larger upload's results come in pages."""

Results = list[dict[str, Any]]


def read_small_results(context: Context, asked: Sequence[tuple[Caller, Upload]]) -> list[Results | None]:
    """As the first page of each one's results has them. None for an upload that is too large, or not done.

    The uploads are of one district and study, and each caller has just sent hers.
    """
    ready = {upload.id for _, upload in asked if upload.state == "done" and upload.received <= MOST}
    if not ready:
        return [None] * len(asked)
    district, study = asked[0][0].district, context.catalog.serving(asked[0][1].study).study
    with context.db.write(durable=False) as connection:
        read = [(caller, upload.id) for caller, upload in asked if upload.id in ready]
        audit.record_uploads(connection, read, "results read", context.now())
    with context.db.read() as connection:
        visits = members.visits_of_uploads(connection, ready)
        by_visit = _by_visit(context, connection, district, study, chain(*visits.values()))

    def of_upload(caller: Caller, upload: Upload) -> Results:
        summary = msgspec.convert(upload.summary, Summary)
        absent = [*summary.absent_keys, *([] if summary.has_facilities else ["facility"])]
        own = (one for visit in visits.get(upload.id, ()) for one in by_visit.get(visit, ()))
        return [
            {name: cell for name, cell in result.items() if name not in absent}
            for facility, result in own
            if caller.reaches(district, facility)
        ]

    return [of_upload(caller, upload) if upload.id in ready else None for caller, upload in asked]


def _by_visit(
    context: Context, connection: sa.Connection, district: str, study: Study, ids: Iterable[int]
) -> dict[int, list[tuple[int | None, dict[str, Any]]]]:
    """Each visit's facility and result, for each of the study's outcomes."""
    scored = results.scored_revisions(connection, np.fromiter(ids, np.int64))
    rows = results.in_full(connection, scored["revision"].to_numpy())
    if len(study.result_outcomes) > 1:
        rows = rows.take(pc.sort_indices(pc.index_in(rows["outcome"], pa.array(study.result_outcomes))))
    worded, facilities = in_words(context.catalog, rows), rows["facility"]
    names = pa.nulls(len(rows), pa.string())
    if facilities.null_count < len(rows):
        names = each_distinct(facilities, directory(connection, district).name)
    found = defaultdict(list)
    for visit, facility, result in zip(
        rows["visit"].to_pylist(), facilities.to_pylist(), rows_of(with_facility(worded, names)), strict=True
    ):
        found[visit].append((facility, result))
    return found
