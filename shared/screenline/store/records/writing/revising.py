"""Gives stored visits their new revisions, one by one."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from screenline.care.merging import BLANK, DATE, SUBJECT
from screenline.care.visit_dates import is_rougher, local
from screenline.store.engine import bulk
from screenline.store.engine.bulk import moment
from screenline.store.records import statements
from screenline.store.records.incoming import KEY, Key, Row, batch_of
from screenline.store.records.planning.matching import key_of
from screenline.store.records.planning.plan import Change, Plan
from screenline.store.records.sources import is_numbered, without_file
from screenline.store.records.statements import StoredVisit
from screenline.store.records.writing import persons
from screenline.store.records.writing.persons import Persons, typed_at
from screenline.store.tables import revisions, visit_aliases, visits


def revise(connection: sa.Connection, changes: dict[int, Change], known: Persons, zone: ZoneInfo) -> None:
    """`changes` are by the id that each may give to a new revision, or person."""
    new_revisions, renamed, revised_visits, other_visits = [], [], [], []
    for new_id, change in changes.items():
        stored, row, batch = change.stored, change.row, batch_of(new_id)
        arrived_at = moment(row.arrived_at if row else change.after.newest[1])
        revision = {"id": new_id, "visit": stored.id, "batch": batch, "arrived_at": arrived_at}
        if change.revised:
            person = _person_after(change, known, new_id)
            if person != stored.person and stored.revision and not change.another_person:
                renamed.append({"moved": stored.id, "old": stored.person, "new": person})
            new_revisions.append(revision | {"person": person} | _current_values(change, batch))
            date = change.after.text(DATE)
            local_time = local(datetime.fromisoformat(date) if date else arrived_at, zone)
            current = {"revision": new_id, "person": person, "local_time": local_time, "removed_as": None}
            revised_visits.append(_visit_after(change) | current)
            continue
        other_visits.append(_visit_after(change))
        if row and change.said is not None:  # It goes into the history only.
            subject = change.said.get(SUBJECT, BLANK).text
            revision["person"] = new_id if change.displaced else stored.person
            if subject and subject != stored.subject_id:
                revision["person"] = known.find(row.source, subject, typed_at(row, stored), new_id)
            values = statements.pack_cells(change.said) | {"origins": None, "sent": None}
            new_revisions.append(revision | values)
    persons.rename(connection, renamed)
    if new_revisions:
        bulk.insert(connection, revisions, bulk.as_columns(new_revisions))
    for updates in filter(None, (revised_visits, other_visits)):
        bulk.update(connection, visits, bulk.as_columns(updates))


def _person_after(change: Change, known: Persons, new_id: int) -> int:
    stored, subject = change.stored, change.after.text(SUBJECT)
    if subject == stored.subject_id and not change.another_person:
        return stored.person
    if change.back_to or not subject:
        return change.back_to or new_id
    if change.row:
        return known.find(change.row.source, subject, typed_at(change.row, stored), new_id)
    return known.find(stored.source, subject, stored.facility, new_id)


def _visit_after(change: Change) -> dict[str, Any]:
    stored, row = change.stored, change.row
    return {
        "id": stored.id,
        **statements.pack_visit(change.after),
        **dict(zip(KEY, _key_after(change), strict=True)),
        "migrated": stored.migrated and not (row and row.former_key),
        "id_names_visit": stored.id_names_visit or bool(row and row.id_names_visit),
    }


def _current_values(change: Change, batch: int) -> dict[str, str | None]:
    cells, said = change.after.cells, change.said
    origins = {name: entry.batch for name, entry in change.after.entries.items() if entry.batch != batch}
    altered = said is not None and statements.only(cells, said) != said
    return statements.pack_cells(cells) | {
        "origins": statements.as_json(origins) if origins else None,
        "sent": statements.as_json(said) if altered else None,
    }


def _key_after(change: Change) -> Key:
    """A visit that had only a number in its file, or an id as 0.1.0 misread it, takes the row's own.

    One that moves takes the row's repeat, since each facility counts its own.
    """
    stored, row, date = change.stored, change.row, change.after.text(DATE)
    if row is None:
        return stored.source, stored.record_id, date, stored.repeat
    lacked_its_id = is_numbered(stored.source) or (stored.migrated and row.former_key)
    if lacked_its_id and not is_numbered(row.source):
        return row.source, row.record_id, date, row.repeat
    return stored.source, stored.record_id, date, row.repeat if change.moves else stored.repeat


def add_aliases(connection: sa.Connection, plan: Plan) -> None:
    """A visit stays findable under each key that it has had, or that a row has found it under."""
    aliases = []
    for change in plan.changes:
        stored, row, after = change.stored, change.row, _key_after(change)
        keys = {key_of(stored)}
        if row and not plan.matcher.knows(row.key, stored.id) and _is_worth_an_alias(row, stored):
            keys.add(row.key)
        aliases += [{"visit": stored.id} | dict(zip(KEY, key, strict=True)) for key in keys - {after}]
    if aliases:
        connection.execute(visit_aliases.insert(), aliases)


def _is_worth_an_alias(row: Row, stored: StoredVisit) -> bool:
    """A rough time may fit another visit too. A register without ids has a new key in each export."""
    numbered = is_numbered(row.source) and is_numbered(stored.source) and row.record_id == stored.record_id
    same_register = numbered and without_file(row.source) == without_file(stored.source)
    return not same_register and not is_rougher(row.key_date, stored.observed_at)
