"""Decides what incoming rows would do to what is stored. It only reads, so the check before sending uses it too."""

import functools
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from screenline.care import merging, ordering
from screenline.care.merging import SUBJECT, Statement
from screenline.care.visit_dates import is_rougher
from screenline.store.engine.database import Database
from screenline.store.pipeline import members
from screenline.store.records import statements
from screenline.store.records.incoming import ERASED, Row, as_rows, former_key
from screenline.store.records.planning import candidates, plain, replaying
from screenline.store.records.planning.matching import Matcher
from screenline.store.records.planning.plain import Pairs
from screenline.store.records.planning.plan import Change, Fate, Plan
from screenline.store.records.planning.replaying import Past
from screenline.store.records.removing import erased_rows
from screenline.store.records.statements import Cells, Revision, StoredVisit
from screenline.store.registries import sources
from screenline.store.retention import pruned


def plan(
    db: Database,
    connection: sa.Connection,
    district: str,
    study: str,
    rows: pa.RecordBatch,
    within: Collection[int] | None = None,
) -> Plan:
    """`rows` are prepared, and `within` are the facilities that their sender is limited to.

    The rows of several uploads may be planned together only if none is `any_stored`.
    """
    ids, found = rows["id"].to_numpy(), candidates.fetch(connection, district, study, rows, within)
    left = ~erased_rows.erased(db, connection, district, study, found.joined, rows)
    fates, visits = np.where(left, Fate.NEW, Fate.ERASED), np.where(left, ids, ERASED)
    made = Plan(rows, Matcher(found, rows[:0]), len(found.stored) > 0, fates, visits, visits.copy())
    if made.any_stored:
        others = members.OtherUploads(connection, district, study)
        _plan_plain(made, plain.pair(rows, found.stored, left), others)
        left = made.fates == Fate.NEW
        made.matcher = Matcher(found, rows.filter(left))
        if made.matcher.by_id:
            _plan_one_by_one(connection, made, np.flatnonzero(left), others)
    if pruned.any_pruned(connection):
        _leave_out_pruned(db, connection, district, study, made)
    return made


def _leave_out_pruned(db: Database, connection: sa.Connection, district: str, study: str, made: Plan) -> None:
    """Such a row changes nothing, and its upload holds the pruned visit's id."""
    new = np.flatnonzero(made.visits == made.rows["id"].to_numpy())
    found = pruned.visits_of(db, connection, district, study, made.matcher.joined, made.rows.take(new))
    gone = new[found > 0]
    made.fates[gone], made.visits[gone], made.revisions[gone] = Fate.UNCHANGED, found[found > 0], ERASED


def _plan_plain(made: Plan, pairs: Pairs, others: members.OtherUploads) -> None:
    """A repeated row writes nothing. `replaying` makes up for that if an earlier upload is stored after it."""
    repeats = plain.repeats(pairs)
    same, differing = pairs.only(repeats), pairs.only(~repeats)
    made.fates[same.places], made.visits[same.places] = Fate.UNCHANGED, same.stored["id"]
    made.revisions[same.places] = same.stored["revision"]
    made.edited = same.only(~same.same("edited_at") & same.row_is_newer())
    if len(differing.places):
        later = others.visits_after(made.rows["arrived_at"][0].cast(pa.int64()).as_py())
        is_plain = plain.replaces(differing) & ~np.isin(differing.stored["id"], later)
        made.replacing = new = differing.only(is_plain)
        made.fates[new.places], made.visits[new.places] = Fate.CORRECTED, new.stored["id"]


def _plan_one_by_one(
    connection: sa.Connection, made: Plan, places: np.ndarray, others: members.OtherUploads
) -> None:
    """Match the rows in these places with stored visits, and merge them."""
    incoming, taken = as_rows(made.rows.take(places)), set(made.visits[made.fates != Fate.NEW].tolist())

    @functools.cache
    def repeated() -> set[int]:
        held = others.visits_at(incoming[0].arrived_at)
        return set(np.intersect1d(held, list(made.matcher.by_id)).tolist())

    matches = zip(places.tolist(), incoming, made.matcher.match(incoming, taken, repeated), strict=True)
    matched = [(place, row, stored) for place, row, stored in matches if stored]
    if not matched:
        return
    history = functools.cache(lambda: statements.revisions_of(connection, [one.id for *_, one in matched]))

    def history_of(visit: int) -> dict[int, Revision]:
        return history()[visit]

    since = min(
        min(row.arrived_at, row.edited_at) if row.edited_at and not one.edited_at else row.arrived_at
        for _, row, one in matched
    )
    said_since = replaying.by_visit(others.said_after(since, np.array([one.id for *_, one in matched])))
    pulled = functools.cache(functools.partial(sources.was_pulled, connection))
    for place, row, stored in matched:
        if is_rougher(row.observed_at, stored.observed_at) and not row.id_names_visit:
            row = row._replace(observed_at=stored.observed_at)
        past = Past(functools.partial(history_of, stored.id), said_since.get(stored.id, []), pulled)
        before = statements.unpack_visit(stored)
        if past.rows and stored.revision:
            before = replaying.with_repeats(before, past.rows, past.history())
        change, made.fates[place], made.revisions[place] = _merge(row, stored, before, past)
        change.moves = row.facility != stored.facility and _moves(row, stored, before)
        made.visits[place] = stored.id
        made.changes.append(change)


def _moves(row: Row, stored: StoredVisit, before: merging.Visit) -> bool:
    """A visit takes the first facility that it is sent with, and after that its newest row's."""
    if row.facility is None or stored.facility is None:
        return row.facility is not None
    return not row.mends and statements.stamp_of(row.edited_at, row.arrived_at) >= before.newest


def _merge(
    row: Row,
    stored: StoredVisit,
    before: merging.Visit,
    past: Past,
) -> tuple[Change, Fate, int]:
    """The change, the row's fate, and the revision that will hold what it said."""
    said = statements.said_by(row)
    mended = past.history().get(row.mends) if row.mends else None
    stamp = statements.stamp_of(None if mended else row.edited_at, row.arrived_at)
    statement = Statement(said, stamp, row.batch, mended.cells if mended else None)
    before, statement = ordering.ready_to_merge(before, statement, past)
    after, another_person = merging.merge(_under_her_new_id(before, row, stored), statement)
    if not stored.revision and past.history():
        another_person = _differs_from_the_withdrawn(past.history(), statement)
    if after.cells != before.cells:
        fate = Fate.CORRECTED if stored.revision else Fate.NEW
        displaced = stored.revision if another_person and _values_differ(before, said) else None
        return Change(stored, after, True, another_person, row, said, displaced=displaced), fate, row.id

    overtaken = min(stamp, statement.stamp) < before.newest or merging.mends_another_person(before, statement)
    outdated = overtaken and merging.contradicts(before, said)
    fate = Fate.OUTDATED if outdated else Fate.UNCHANGED
    for revision, known in past.history().items():
        if statements.only(known.sent, said) == said:
            return Change(stored, after, False, False, row), fate, revision
    # An older edit is what the source has corrected. An earlier file may be another woman's.
    came_before = outdated and not row.edited_at and not row.mends and _values_differ(before, said)
    displaced = row.id if came_before and merging.is_another_person(before, said) else None
    return Change(stored, after, False, False, row, said, displaced=displaced), fate, row.id


def _values_differ(visit: merging.Visit, said: Cells) -> bool:
    return merging.contradicts(visit, {name: cell for name, cell in said.items() if name != SUBJECT})


def _differs_from_the_withdrawn(history: dict[int, Revision], statement: Statement) -> bool:
    """Whether a row for an emptied visit is of another person than the one that it last held."""
    last = merging.merge(merging.Visit(), statement._replace(cells=history[max(history)].cells, mends=None))
    return merging.is_another_person(last.visit, statement.cells)


def _under_her_new_id(visit: merging.Visit, row: Row, stored: StoredVisit) -> merging.Visit:
    """She is no other person because 0.1.0 read her id in another way."""
    misread = stored.migrated and row.former_key and former_key(row).subject_id == stored.subject_id
    if not (misread and row.subject_id):
        return visit
    entries = {name: entry for name, entry in visit.entries.items() if name != SUBJECT}
    return merging.Visit(entries, visit.mended)
