"""Finds visits, and reads their revisions. A visit's id is ours, not the district's."""

from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec
import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from screenline.care.access import Caller
from screenline.errors import NotFound
from screenline.store.care.flags import NOT_CLOSED
from screenline.store.care.scope import Scope, scope_of
from screenline.store.engine import bulk
from screenline.store.engine.dialects import Among
from screenline.store.tables import batches, flags, persons, revisions, uploads, visits

MOST = 100
"""Of the visits that share an id, only so many of the latest are listed."""

WITH_SUBJECT = sa.select(visits, persons.c.subject_id).outerjoin(persons, persons.c.id == visits.c.person)
_REVISIONS = (
    sa.select(revisions, persons.c.subject_id, batches.c.upload, uploads.c.withdrawn_at)
    .outerjoin_from(revisions, persons, persons.c.id == revisions.c.person)
    .outerjoin(batches, batches.c.id == revisions.c.batch)
    .outerjoin(uploads, uploads.c.id == batches.c.upload)
    .where(revisions.c.visit == sa.bindparam("visit"))
)
_WHO_AND_WHEN = sa.select(
    revisions.c.id.label("revision"),
    revisions.c.person,
    visits.c.local_time,
    sa.func.coalesce(visits.c.facility, 0).label("facility"),
).where(Among(revisions.c.id, "ids"), visits.c.id == revisions.c.visit)
_later = visits.alias("later")
_SUPERSEDED = sa.select(visits.c.id).where(
    Among(visits.c.id, "ids"),
    sa.exists().where(
        _later.c.person == visits.c.person,
        _later.c.study == visits.c.study,
        _later.c.local_time > visits.c.local_time,
        _later.c.local_time <= sa.bindparam("until"),
        _later.c.revision.is_not(None),
    ),
)


def owned(connection: sa.Connection, caller: Caller, visit: int) -> sa.Row:
    row = connection.execute(WITH_SUBJECT.where(visits.c.id == visit)).first()
    if row is None or not caller.reaches(row.district, row.facility):
        raise NotFound("the district has no such record")
    return row


def by_id(connection: sa.Connection, ids: Iterable[int] | np.ndarray) -> dict[int, sa.Row]:
    return {
        row.id: row for row in connection.execute(WITH_SUBJECT.where(Among(visits.c.id, "ids")), {"ids": ids})
    }


def revisions_of(connection: sa.Connection, visit: int) -> list[sa.Row]:
    return list(connection.execute(_REVISIONS, {"visit": visit}))


def answers_of(connection: sa.Connection, ids: Iterable[int]) -> dict[int, dict[str, str]]:
    """By revision."""
    query = sa.select(*revisions.c["id", "answers"]).where(Among(revisions.c.id, "ids"))
    return {row.id: msgspec.json.decode(row.answers) for row in connection.execute(query, {"ids": ids})}


def under_id(connection: sa.Connection, caller: Caller, study: str, record_id: str) -> list[sa.Row]:
    return _latest(
        connection, scope_of(connection, caller), visits.c.record_id == record_id, visits.c.study == study
    )


def of_person(connection: sa.Connection, caller: Caller, person: int) -> list[sa.Row]:
    """In any study."""
    return _latest(connection, scope_of(connection, caller), _concerns(connection, [person]))


def search(
    connection: sa.Connection, district: str, typed: str, facilities: frozenset[int] | None = None
) -> list[sa.Row]:
    """The visits with this id of a record or a person, in any letter case."""
    records = _spellings(connection, visits.c.record_id, typed)
    subjects = sa.select(persons.c.id).where(
        persons.c.subject_id.in_(_spellings(connection, persons.c.subject_id, typed))
    )
    people = connection.scalars(subjects.filter_by(district=district)).all()
    scope = Scope(district, facilities)
    return _latest(connection, scope, visits.c.record_id.in_(records) | _concerns(connection, people))


def who_and_when(connection: sa.Connection, ids: np.ndarray) -> pa.RecordBatch:
    """For each of these revisions: whose it is, and its visit's local time and facility."""
    found = bulk.fetch_joined(connection, _WHO_AND_WHEN, ids=ids)
    facilities = found["facility"].to_numpy()
    return found.drop_columns("facility").append_column(
        "facility", pa.array(facilities, mask=facilities == 0)
    )


def superseded(connection: sa.Connection, ids: np.ndarray, until: datetime) -> list[int]:
    """Those whose person has had a later visit in the same study. One after `until` has a doubtful date."""
    return list(connection.scalars(_SUPERSEDED, {"ids": ids, "until": until})) if len(ids) else []


def have_same_answers(connection: sa.Connection, first: int, second: int) -> bool:
    """Of two revisions."""
    both = connection.scalars(sa.select(revisions.c.answers).where(revisions.c.id.in_([first, second])))
    first_found, *others = map(msgspec.json.decode, both)
    return all(answers == first_found for answers in others)


def count_changed(connection: sa.Connection, first: int, second: int) -> int:
    """How many of the values that two revisions both have differ."""
    both = connection.scalars(sa.select(revisions.c.answers).where(revisions.c.id.in_([first, second])))
    one, *others = map(msgspec.json.decode, both)
    return sum(one[name] != other[name] for other in others for name in one.keys() & other.keys())


def _concerns(connection: sa.Connection, people: Sequence[int]) -> sa.ColumnElement[bool]:
    """Holds for their visits, and for one that is someone else's now but still has an open flag of theirs."""
    flagged = connection.scalars(sa.select(flags.c.visit).where(flags.c.person.in_(people), NOT_CLOSED)).all()
    return visits.c.person.in_(people) | visits.c.id.in_(flagged)


def _spellings(connection: sa.Connection, column: sa.Column[str], typed: str) -> list[str]:
    """The stored texts that differ from `typed` only in letter case.

    An index on lower case would slow every upload. So this grows the text letter by letter, and asks the plain
    index which of its spellings some stored text starts with.
    """
    starts = [""]
    for letter in typed:
        cases = {case for case in (letter, letter.lower(), letter.upper()) if len(case) == 1}
        starts = [start + case for start in starts for case in cases]
        if len(cases) > 1:
            starts = [start for start in starts if _first_from(connection, column, start).startswith(start)]
    return starts


def _first_from(connection: sa.Connection, column: sa.Column[str], start: str) -> str:
    return connection.scalar(sa.select(column).where(column >= start).order_by(column).limit(1)) or ""


def _latest(connection: sa.Connection, scope: Scope, *having: sa.ColumnElement[bool]) -> list[sa.Row]:
    found = connection.execute(
        WITH_SUBJECT.where(*having, visits.c.district == scope.district, scope.among(visits))
    )
    return sorted(found, key=lambda row: (row.local_time, row.id), reverse=True)[:MOST]
