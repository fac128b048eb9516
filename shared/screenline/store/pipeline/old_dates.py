"""Tells the old dates that are slips of the hand from a backfill."""

from collections import Counter
from datetime import datetime

import sqlalchemy as sa

from screenline.care.visit_dates import are_isolated
from screenline.store.engine.dialects import Among
from screenline.store.pipeline import uploads
from screenline.store.records.incoming import MAX_BATCH, batch_of
from screenline.store.tables import batches, revisions, visits

_OLD = sa.select(visits.c.id).where(
    revisions.c.id.between(sa.bindparam("first"), sa.bindparam("last")),
    visits.c.id == revisions.c.visit,
    visits.c.local_time < sa.bindparam("before"),
)
_OLD_CORRECTED = _OLD.where(visits.c.revision == revisions.c.id, visits.c.id != revisions.c.id)
_UPLOADS = sa.select(batches.c.upload).where(Among(batches.c.id, "ids"), batches.c.upload.is_not(None))


def slips(connection: sa.Connection, upload: str, before: datetime) -> set[int]:
    """The old visits that an upload added or corrected, and that were isolated in the upload that added them."""
    own, old = uploads.stored_batches(connection, [upload]), set[int]()
    query = _OLD if _has_slips(own) else _OLD_CORRECTED
    for batch in own:
        ids = {"first": batch.id * MAX_BATCH, "last": (batch.id + 1) * MAX_BATCH - 1}
        old.update(connection.scalars(query, ids | {"before": before}))
    isolated: set[int] = set()
    for adding in set(connection.scalars(_UPLOADS, {"ids": set(map(batch_of, old))})):
        if _has_slips(stored := uploads.stored_batches(connection, [adding])):
            isolated.update(batch.id for batch in stored)
    return {visit for visit in old if batch_of(visit) in isolated}


def _has_slips(stored: list[sa.Row]) -> bool:
    return are_isolated(sum((Counter(batch.counts) for batch in stored), Counter[str]()))
