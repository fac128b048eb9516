"""Finds the stored people whom erasures' marks stand for, by hashing their ids. A restore and a merge need this."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import sqlalchemy as sa

from screenline.store.access.facilities import directory
from screenline.store.engine.database import Database
from screenline.store.records.removing import erasure
from screenline.store.records.removing.erasure_marks import (
    NO_FACILITY,
    Mark,
    Marks,
    of_person,
    of_record,
    of_stored,
    of_visit,
    places_of,
)
from screenline.store.tables import persons, visit_aliases, visits

AT_ONCE = 10_000


class Marked(NamedTuple):
    visits: set[int]
    persons: list[int]


def in_backup(db: Database, connection: sa.Connection, district: str, stored: set[bytes]) -> Marked:
    """`stored` are the marks that were made since the backup.

    It may be from before a woman's visits had a facility, when another clinic's woman passed for the same person.
    Each visit of her own has a mark, so only those go.
    """
    known, facilities = Marks(db, stored), directory(connection, district)
    places_at = functools.cache(functools.partial(places_of, facilities))

    def holds(mark: Mark, facility: int | None) -> bool:
        return known.has(mark, places_at(facility))

    sure, doubted = list[int](), list[int]()
    for person in _persons(connection, district):
        if holds(mark := of_person(person.source, person.subject_id), person.facility):
            (sure if person.facility or known.has_unplaced(mark) else doubted).append(person.id)
    theirs = erasure.of_persons(connection, district, sure)
    # Another woman may share the id and date of one of their visits, and she was not erased.
    known.digests -= {db.digest(*mark.parts) for mark in erasure.marks_of(connection, theirs, facilities)}

    found = {visit.id for visit in theirs}
    for visit, key in _visits(connection, district, holds):
        is_sure = visit.facility or any(map(known.has_unplaced, _marks_of(key)))
        if is_sure or _is_her_visit(known, visit, key, [NO_FACILITY]):
            found.add(visit.id)
    for one in doubted:
        if found.issuperset(visit.id for visit in erasure.of_persons(connection, district, [one])):
            sure.append(one)
    return Marked(found, sure)


def under_other_names(
    db: Database, connection: sa.Connection, district: str, names: Mapping[int, list[str]]
) -> Marked:
    """Those who were erased under one of the `names` that their facility is about to get, if their ages agree."""
    known, found = Marks.of(db, connection, district), Marked(set(), [])
    if not (known.digests and names):
        return found

    def holds(mark: Mark, facility: int | None, year: int | None = None) -> bool:
        return known.has_placed(mark, names.get(facility or 0, ()), year)

    for person in _persons(connection, district):
        if holds(mark := of_person(person.source, person.subject_id), person.facility):
            hers = erasure.of_persons(connection, district, [person.id])
            if all(holds(mark, person.facility, erasure.year_of_birth(visit)) for visit in hers):
                found.persons.append(person.id)
                found.visits.update(visit.id for visit in hers)
    for visit, key in _visits(connection, district, holds):
        whole_record = holds(_marks_of(key)[0], visit.facility, erasure.year_of_birth(visit))
        if whole_record or _is_her_visit(known, visit, key, names[visit.facility]):
            found.visits.add(visit.id)
    return found


def _is_her_visit(known: Marks, visit: sa.Row, key: sa.Row, places: list[str]) -> bool:
    """By its id and date, its age, and whom it names."""
    mark = known.of_her_visit(
        (key.study, key.source, key.record_id, key.observed_at), visit.subject_id, places
    )
    return known.has_placed(mark, places, erasure.year_of_birth(visit))


def _marks_of(key: sa.Row) -> tuple[Mark, ...]:
    """That of its whole record comes first."""
    visit, study, _, source, record_id, observed_at = key
    record = study, source, record_id
    return of_record(*record), of_visit(*record, observed_at), of_stored(visit, record_id)


def _persons(connection: sa.Connection, district: str) -> sa.Result:
    return connection.execute(
        sa.select(persons).filter_by(district=district).execution_options(yield_per=AT_ONCE)
    )


def _visits(
    connection: sa.Connection, district: str, holds: Callable[[Mark, int | None], bool]
) -> Iterator[tuple[sa.Row, sa.Row]]:
    """Each key that a mark `holds` for at its visit's facility, after that visit with its answers."""
    for keys in (visits, visit_aliases):
        query = sa.select(*visits.c["id", "study", "facility"], *keys.c["source", "record_id", "observed_at"])
        query = query.where(visits.c.district == district).execution_options(yield_per=AT_ONCE)
        if keys is visit_aliases:
            query = query.where(visit_aliases.c.visit == visits.c.id)
        marked = [
            key
            for key in connection.execute(query)
            if any(holds(mark, key.facility) for mark in _marks_of(key))
        ]
        for key in marked:
            yield connection.execute(erasure.WITH_ANSWERS.where(visits.c.id == key.id)).one(), key
