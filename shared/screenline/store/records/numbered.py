"""Compares rows with those in the same places of an earlier file."""

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from screenline.store.engine import bulk
from screenline.store.engine.dialects import Among
from screenline.store.tables import persons, revisions, visits

COMPARED = ("record_id", "subject_id", "observed_at", "answers", "facility")
_SAID = (
    sa.select(
        *revisions.c["id", "observed_at", "answers"], *visits.c["record_id", "facility"], persons.c.subject_id
    )
    .join_from(revisions, visits, visits.c.id == revisions.c.visit)
    .outerjoin(persons, persons.c.id == revisions.c.person)
    .where(Among(revisions.c.id, "ids"))
)


def repeated(connection: sa.Connection, rows: pa.RecordBatch, held: pa.RecordBatch | None) -> pa.Array:
    """For each prepared row, the visit of the member of `held` in its place, if that said just the same."""
    if held is None:
        return pa.nulls(len(rows), pa.int64())
    held = held[: len(rows)]
    said = bulk.fetch_joined(connection, _SAID, ids=held["revision"].to_numpy())
    before = _as_text(said).take(pc.index_in(held["revision"], said["id"]))
    same = pc.if_else(pc.equal(_as_text(rows[: len(held)]), before), held["visit"], None)
    return pa.concat_arrays([same, pa.nulls(len(rows) - len(held), pa.int64())])


def _as_text(rows: pa.RecordBatch) -> pa.Array:
    parts = (rows[name].cast(pa.string()) for name in COMPARED)
    return pc.binary_join_element_wise(*parts, "\0", null_handling="replace")
