"""Finds the visits of a record or a person, and removes them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import numpy as np
import sqlalchemy as sa

from screenline.care.facilities import Directory
from screenline.care.merging import birth_year, born_apart
from screenline.care.visit_dates import resaved
from screenline.store import tables
from screenline.store.care import flags
from screenline.store.care.visits import WITH_SUBJECT
from screenline.store.engine import bulk
from screenline.store.engine.dialects import Among
from screenline.store.records.incoming import Row
from screenline.store.records.removing import erasure_marks
from screenline.store.records.removing.erasure_marks import Mark
from screenline.store.records.statements import cells_of
from screenline.store.retention import pruned
from screenline.store.tables import persons, revisions, visit_aliases, visits

WITH_ANSWERS = WITH_SUBJECT.add_columns(revisions.c.answers).outerjoin(
    revisions, revisions.c.id == visits.c.revision
)
_AGES = sa.select(*revisions.c["visit", "answers", "observed_at", "arrived_at"]).where(
    Among(revisions.c.visit, "ids")
)
_STORED = sa.select(visits.c.id).where(Among(visits.c.id, "ids"))


def under_record_id(connection: sa.Connection, district: str, study: str, record_id: str) -> list[sa.Row]:
    ours = WITH_SUBJECT.where(visits.c.district == district, visits.c.study == study)
    return list(connection.execute(ours.where(visits.c.record_id == record_id).order_by(visits.c.id)))


def persons_with(connection: sa.Connection, district: str, subject_id: str) -> list[sa.Row]:
    return list(connection.execute(sa.select(persons).filter_by(district=district, subject_id=subject_id)))


def of_persons(connection: sa.Connection, district: str, ids: list[int]) -> list[sa.Row]:
    """Their visits, and those under the same record ids that name no one and have a fitting age."""
    theirs = connection.execute(WITH_ANSWERS.where(Among(visits.c.person, "ids")), {"ids": ids}).all()
    unnamed = WITH_ANSWERS.where(
        Among(visits.c.record_id, "record_ids"), visits.c.district == district, persons.c.id.is_(None)
    )
    found = connection.execute(unnamed, {"record_ids": {visit.record_id for visit in theirs}}).all()
    born = {visit.id: year_of_birth(visit) for visit in (*theirs, *found)}

    def same_person(visit: sa.Row, hers: sa.Row) -> bool:
        same_id = (visit.study, visit.source, visit.record_id) == (hers.study, hers.source, hers.record_id)
        same_place = visit.facility in (None, hers.facility) or hers.facility is None
        return same_id and same_place and not born_apart(born[visit.id], born[hers.id])

    return [*theirs, *(visit for visit in found if any(same_person(visit, hers) for hers in theirs))]


def year_of_birth(visit: sa.Row) -> int | None:
    """Of a visit with its answers, or of a revision."""
    return birth_year(cells_of(visit.answers or "{}", None, None, visit.observed_at), visit.arrived_at.year)


def years_of_birth(connection: sa.Connection, found: Iterable[sa.Row]) -> dict[int, set[int]]:
    """By visit, each that it has had. An older export may hold her age from before it was corrected."""
    years = defaultdict(set)
    for revision in connection.execute(_AGES, {"ids": [visit.id for visit in found]}):
        if year := year_of_birth(revision):
            years[revision.visit].add(year)
    return years


def years_under_ids(
    connection: sa.Connection, district: str, study: str, row: Row, sources: list[str]
) -> set[int]:
    """The years of birth of whoever is stored under a row's record id or subject's id, at its facility."""
    named = sa.select(persons.c.id).filter_by(district=district, subject_id=row.subject_id)
    here = WITH_ANSWERS.where(
        visits.c.district == district, visits.c.study == study, visits.c.source.in_(sources)
    )
    here = here.where(visits.c.facility.is_not_distinct_from(row.facility))
    found = [*connection.execute(here.where(visits.c.record_id == row.record_id))]
    if row.subject_id:
        found += connection.execute(here.where(visits.c.person.in_(named)))
    return {
        year
        for visit in found
        if visit.subject_id in (None, row.subject_id) and (year := year_of_birth(visit))
    }


def sources_of(connection: sa.Connection, found: Sequence[sa.Row]) -> set[str]:
    """Every source that these visits have been sent from."""
    aliases = sa.select(visit_aliases.c.source).where(Among(visit_aliases.c.visit, "ids"))
    return {
        *(visit.source for visit in found),
        *connection.scalars(aliases, {"ids": [visit.id for visit in found]}),
    }


def flagged_for_others(connection: sa.Connection, found: Sequence[sa.Row], ids: list[int]) -> list[str]:
    """The record ids of those visits that have an open flag for someone who had the id before, and is not in `ids`."""
    by_id = {visit.id: visit for visit in found}
    still_open = connection.execute(flags.OF_VISITS.where(flags.NOT_CLOSED), {"ids": by_id})
    held = (flag.visit for flag in still_open if flag.person not in (by_id[flag.visit].person, *ids))
    return sorted({by_id[visit].record_id for visit in held})


def typed_at(visit: sa.Row) -> int | None:
    """The facility within which its record id means something."""
    return None if visit.id_names_visit else visit.facility


def marks_of(connection: sa.Connection, found: Sequence[sa.Row], facilities: Directory) -> Iterator[Mark]:
    """Under every key that these visits have had."""
    by_id, years = {visit.id: visit for visit in found}, years_of_birth(connection, found)
    aliases = connection.execute(
        sa.select(visit_aliases).where(Among(visit_aliases.c.visit, "ids")), {"ids": by_id}
    )
    for visit, key in [
        *((visit, visit) for visit in found),
        *((by_id[alias.visit], alias) for alias in aliases),
    ]:
        record = visit.study, key.source, key.record_id
        dates = key.observed_at, *resaved(key.observed_at)
        marks = [erasure_marks.of_visit(*record, date) for date in dates]
        if visit.subject_id:
            marks += [erasure_marks.of_named_visit(*record, date, visit.subject_id) for date in dates]
        if visit.id_names_visit:
            marks.append(erasure_marks.of_record(*record))
        own_years = () if visit.id_names_visit else years[visit.id]
        yield from erasure_marks.placed(marks, facilities, typed_at(visit), own_years)
        yield erasure_marks.of_stored(visit.id, key.record_id)


def remove_visits(connection: sa.Connection, ids: list[int], now: datetime, token: int | None) -> None:
    """With all that hangs on them, and the persons who have nothing else."""
    flags.remove(connection, ids, now, token)
    owners = _remove_revisions(connection, Among(revisions.c.visit, "ids"), ids)
    for table in (tables.actions, tables.outcomes, tables.contacts, visit_aliases):
        connection.execute(table.delete().where(Among(table.c.visit, "ids")), {"ids": ids})
    connection.execute(visits.delete().where(Among(visits.c.id, "ids")), {"ids": ids})
    with_visits = sa.select(visits.c.person).where(Among(visits.c.person, "ids"))
    if gone := owners - set(connection.scalars(with_visits, {"ids": owners})):
        # She may still stand in the history of a visit that was corrected to someone else.
        in_histories = sa.select(revisions.c.person).where(Among(revisions.c.person, "ids"))
        _remove_persons(connection, gone - set(connection.scalars(in_histories, {"ids": gone})))


def remove_from_histories(
    connection: sa.Connection, ids: list[int], now: datetime, token: int | None
) -> list[int]:
    """Remove these persons from the visits that a correction gave to someone else, and return those visits.

    A flag that stood on what is removed goes too. The visit's current results must then open it afresh.
    """
    theirs = Among(revisions.c.person, "ids")
    found = connection.execute(sa.select(*revisions.c["id", "visit"]).where(theirs), {"ids": ids}).all()
    affected = sorted({row.visit for row in found})
    flags.remove(connection, affected, now, token, standing_on=[row.id for row in found])
    _remove_revisions(connection, theirs, ids)
    actions = tables.actions
    their_notes = actions.delete().where(Among(actions.c.visit, "visits"), Among(actions.c.person, "ids"))
    connection.execute(their_notes, {"visits": affected, "ids": ids})
    connection.execute(tables.contacts.delete().where(Among(tables.contacts.c.person, "ids")), {"ids": ids})
    _remove_persons(connection, ids)
    return affected


def _remove_revisions(connection: sa.Connection, which: sa.ColumnElement[bool], ids: list[int]) -> set[int]:
    """With their results. Returns whose they were."""
    removed = connection.execute(
        revisions.delete().where(which).returning(*revisions.c["id", "person"]), {"ids": ids}
    ).all()
    results = tables.results
    connection.execute(
        results.delete().where(Among(results.c.revision, "ids")), {"ids": [row.id for row in removed]}
    )
    return {row.person for row in removed}


def _remove_persons(connection: sa.Connection, ids: Iterable[int]) -> None:
    connection.execute(persons.delete().where(Among(persons.c.id, "ids")), {"ids": ids})


def still_stored(connection: sa.Connection, ids: np.ndarray) -> np.ndarray:
    """Those of these visits that have not been erased. A pruned one has not."""
    stored = bulk.fetch_joined(connection, _STORED, ids=ids)["id"].to_numpy()
    return np.concatenate([stored, pruned.among(connection, np.setdiff1d(ids, stored))])
