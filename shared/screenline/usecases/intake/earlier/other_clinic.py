"""Notices a second clinic that counts its women from 1, where nothing but their ages tells the two apart."""

from collections import defaultdict

import sqlalchemy as sa

from screenline.care.merging import born_apart
from screenline.errors import Conflict
from screenline.formats.reading import Reading
from screenline.store.pipeline import uploads
from screenline.store.records.incoming import Row, as_rows
from screenline.store.records.planning import candidates, likeness
from screenline.store.records.statements import StoredVisit, as_visits, birth_year
from screenline.usecases.intake.placing import Places
from screenline.usecases.intake.reading import UploadRequest, prepared

SAMPLE = 1_000
FEWEST = 3
"""Fewer other women than this are taken for corrections."""


def other_women(
    connection: sa.Connection, request: UploadRequest, reading: Reading, places: Places
) -> list[StoredVisit]:
    """The stored visits that its first rows would be taken for, if most of those are plainly other women's."""
    caller, study, sent = request
    if (
        sent.source
        or sent.source_is_sure
        or places.ids
        or reading.summary.received - reading.numbered < FEWEST
    ):
        return []
    rows = next(prepared(reading, SAMPLE, sent, places))
    under_id = defaultdict(list)
    for visit in as_visits(candidates.fetch(connection, caller.district, study, rows, None).stored):
        if visit.revision and not (visit.source or visit.facility or visit.id_names_visit):
            under_id[visit.record_id].append(visit)
    hers, others = list[StoredVisit](), list[StoredVisit]()
    for row in as_rows(rows) if under_id else ():
        if met := [visit for visit in under_id[row.record_id] if _is_taken_for(row, visit)]:
            (others if all(_is_another_woman(row, visit) for visit in met) else hers).append(met[0])
    # Only rows that were sent with those women's speak for the same register. It also repeats its own earlier ones.
    with_others = {visit.batch for visit in others}
    same = sum(visit.batch in with_others for visit in hers)
    return others if len(others) >= FEWEST and len(others) > same else []


def refuse_another_clinics(
    connection: sa.Connection, request: UploadRequest, reading: Reading, places: Places
) -> None:
    """Whoever sent the records may replace them. Anyone else must first say where her file is from."""
    others = other_women(connection, request, reading, places)
    if others and request.caller.actor not in uploads.senders_of(
        connection, {one.batch or 0 for one in others}
    ):
        raise Conflict(
            "this file's ids are those of other women, whom someone else has sent, so it seems to be another clinic's. "
            "Nothing was stored. Say which facility it is from, or send it with a mapping of its own. "
            "If it is meant to replace them, have their upload withdrawn first"
        )


def _is_taken_for(row: Row, visit: StoredVisit) -> bool:
    same_person = row.subject_id is not None and row.subject_id == visit.subject_id
    return not row.source and not row.mends and (same_person or row.key_date == visit.observed_at)


def _is_another_woman(row: Row, visit: StoredVisit) -> bool:
    """With the same readings, only her id or her age is corrected."""
    if row.answers == visit.answers:
        return False
    other_id = len({row.subject_id, visit.subject_id} - {None}) > 1
    return (other_id or born_apart(birth_year(row), birth_year(visit))) and likeness.compare(
        row, visit
    ).other > 1
