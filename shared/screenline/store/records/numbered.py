"""Compares rows with those in the same places of an earlier file."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from screenline.store.access.facilities import directory
from screenline.store.engine import bulk
from screenline.store.engine.database import Database
from screenline.store.engine.dialects import Among
from screenline.store.records.incoming import as_rows
from screenline.store.records.removing import erasure
from screenline.store.records.removing.erasure_marks import Marks, of_visit, places_of
from screenline.store.records.statements import birth_year
from screenline.store.tables import persons, revisions, visits

COMPARED = ("record_id", "subject_id", "observed_at", "answers")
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
    rows, said, rest = (
        rows[: len(held)],
        said.take(pc.index_in(held["revision"], said["id"])),
        len(rows) - len(held),
    )
    # A register may name its facility only from some day on.
    same_place = pc.equal(rows["facility"], said["facility"]).fill_null(True)
    same = pc.and_(pc.equal(_as_text(rows), _as_text(said)), same_place)
    return pa.concat_arrays([pc.if_else(same, held["visit"], None), pa.nulls(rest, pa.int64())])


def were_erased(
    db: Database,
    connection: sa.Connection,
    district: str,
    study: str,
    files: list[str],
    rows: pa.RecordBatch,
    held: pa.RecordBatch | None,
) -> np.ndarray:
    """Which rows have the place, the date and the age of a visit of one of these files that is erased."""
    known, found = Marks.of(db, connection, district), np.zeros(len(rows), bool)
    if held is None or not known.digests:
        return found
    facilities, visits = directory(connection, district), held["visit"].to_numpy()[: len(rows)]
    gone = np.flatnonzero(~np.isin(visits, erasure.still_stored(connection, visits)))
    for place, row in zip(gone, as_rows(rows.take(gone)), strict=True):
        marks = (of_visit(study, row.source + file, row.record_id, row.observed_at) for file in files)
        places = places_of(facilities, row.facility if row.facility in facilities.by_id else None)
        found[place] = any(known.has(mark, places, birth_year(row)) for mark in marks)
    return found


def _as_text(rows: pa.RecordBatch) -> pa.Array:
    parts = (rows[name].cast(pa.string()) for name in COMPARED)
    return pc.binary_join_element_wise(*parts, "\0", null_handling="replace")
