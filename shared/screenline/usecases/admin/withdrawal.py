"""Withdraws an upload: its visits are worked out again from the other uploads, and its own flags are taken back."""

from typing import NamedTuple

import msgspec
import numpy as np
import sqlalchemy as sa

from screenline.care.access import Caller
from screenline.errors import StillRunning
from screenline.store.access import audit
from screenline.store.access.facilities import directory
from screenline.store.care import flags
from screenline.store.care.events import Cause, opening_batches
from screenline.store.care.flags import WITHDRAWN, Stored
from screenline.store.engine import locks
from screenline.store.engine.bulk import microseconds
from screenline.store.pipeline import batches, members, results, uploads
from screenline.store.records import contacts
from screenline.store.records.incoming import MAX_BATCH
from screenline.store.records.planning.plan import Change
from screenline.store.records.planning.replaying import Said
from screenline.store.records.removing import reopened, withdrawal
from screenline.store.records.sources import Joined
from screenline.store.records.writing import moving, revising
from screenline.store.records.writing.persons import Persons
from screenline.studies.findings import REVIEW, URGENT
from screenline.usecases.admin.take_back import finish_now
from screenline.usecases.care.worklist import ListedFlag, describe_flags
from screenline.usecases.context import Context
from screenline.usecases.intake.progress import read_state
from screenline.usecases.pipeline.flagging import Flagging, TakesBack

AT_ONCE = 10_000
MOST_SHOWN = 200


class Withdrawal(msgspec.Struct, frozen=True, kw_only=True):
    removed: int
    """Visits that no other upload holds."""
    restored: int
    """Visits that go back to what the other uploads say."""
    unchanged: int
    flags: int
    """The open flags that stand on this upload's values, and that no one has touched. The urgent are among them."""
    touched_flags: int
    """Those that someone has acted on. They stay, marked."""
    urgent_flags: int
    urgent: list[ListedFlag]
    """The first of those. They stay, marked, unless they are taken back too."""


class Part(NamedTuple):
    changes: list[Change]
    own_flags: list[Stored]
    shared: list[int]
    settled: list[int]
    closed: list[int]
    """The flags that were closed on values that go with the upload."""
    moves: dict[int, int | None]
    """The visits that go back to another facility."""
    named_until: dict[int, int]
    """By visit: when the last of the other uploads that have names and numbers arrived."""


def preview_withdrawal(context: Context, caller: Caller, upload: str) -> Withdrawal:
    """Changes nothing."""
    _require_ended(context, caller, upload)
    with context.db.read() as connection:
        found = _describe(context, connection, _parts(connection, uploads.owned(connection, caller, upload)))
    if found.urgent:
        context.note_reading(caller, "flags listed", visits=(flag.visit for flag in found.urgent))
    return found


def withdraw_upload(context: Context, caller: Caller, upload: str, with_urgent: bool = False) -> Withdrawal:
    """Afterwards the file can be sent again. Doing it twice changes nothing, but for urgent flags that had stayed."""
    _require_ended(context, caller, upload)
    district, now, added = caller.district, context.now(), []
    with context.db.write(
        locks.intake(district), locks.visits(district), locks.results(district)
    ) as connection:
        row = uploads.owned(connection, caller, upload)
        parts = _parts(connection, row)
        found = _describe(context, connection, parts)
        uploads.change(
            connection, [upload], withdrawn_at=row.withdrawn_at or now, finished_at=row.finished_at or now
        )
        for changes, own_flags, shared, settled, closed, moves, named_until in parts:
            moving.move(connection, district, moves, Cause(now, token=caller.token))
            contacts.withdraw(connection, named_until)
            flags.mark_withdrawn(connection, closed)
            # Values that came since, and that the decision had passed over, now stand on their own.
            standing = {one.stored.id for one in changes if not one.revised}
            decided = {one.row.visit for one in flags.load(connection, flags.BY_ID, ids=closed)}
            Flagging(context, connection, district, row.study, Cause(now)).follow_stored(standing & decided)
            withdrawal.empty(connection, [one.stored.id for one in changes if not one.after.entries])
            own_ids = [one.row.id for one in own_flags]
            order = TakesBack(own_ids, WITHDRAWN, caller.token, with_urgent, shared, settled)
            if kept := [one for one in changes if one.after.entries]:
                ids = np.array([one.stored.id for one in kept])
                added.append(batches.add(connection, district, row.study, ids, takes_back=order._asdict()))
                _revise(context, connection, district, added[-1], kept, moves)
            else:
                Flagging(context, connection, district, row.study, Cause(now)).take_back(order)
        batches.outdate_counts(connection, district, row.study)
        event = "upload withdrawn with its urgent flags" if with_urgent else "upload withdrawn"
        audit.record(connection, caller, event, now, f"upload {upload}", upload=upload)
    finish_now(context, added)
    return found


def _require_ended(context: Context, caller: Caller, upload: str) -> None:
    if read_state(context, caller, upload)[0].state == "running":
        raise StillRunning("the upload is still running: withdraw it when it has ended")


def _parts(connection: sa.Connection, upload: sa.Row) -> list[Part]:
    own = members.of_whole_upload(connection, upload)
    ids, own_revisions = np.unique(own["visit"].to_numpy()), set(own["revision"].to_pylist())
    said = withdrawal.remaining(connection, upload, ids)
    own_batches = {batch.id for batch in uploads.stored_batches(connection, [upload.id])}
    with_contacts = contacts.batches_with_any(
        connection, {row.batch for rows in said.values() for row in rows}
    )
    known, parts = directory(connection, upload.district), []
    for start in range(0, len(ids), AT_ONCE):
        changes = {
            one.stored.id: one
            for one in withdrawal.changes(connection, ids[start : start + AT_ONCE].tolist(), said)
        }
        found = flags.load(connection, flags.OF_VISITS, ids=changes)
        own_flags, closed = [], []
        for one in found:
            change = changes[one.row.visit]
            if one.flag.state != "closed" and _goes(one.row.raised_revision, change, own_revisions):
                own_flags.append(one)
            elif one.flag.state == "closed" and _goes(one.row.decided_revision, change, own_revisions):
                closed.append(one.row.id)
        openers = opening_batches(connection, [one.row.id for one in own_flags])
        flagged_since = _flagged_since(connection, upload, [said.get(one.row.visit, []) for one in own_flags])
        shared = [
            one.row.id
            for one in own_flags
            if one.row.visit in flagged_since
            or _is_shared(one, changes[one.row.visit], said, openers[one.row.id])
        ]
        back = {
            visit: known.current(withdrawal.facility_of(said[visit])) for visit in changes if visit in said
        }
        moves = {
            visit: facility for visit, facility in back.items() if facility != changes[visit].stored.facility
        }
        alone = [one.row for one in own_flags if openers[one.row.id] <= own_batches]
        settled = reopened.as_when_closed(connection, alone, changes, own_batches)
        named_until = {
            visit: max(
                (row.arrived_at for row in said.get(visit, ()) if row.batch in with_contacts), default=0
            )
            for visit in changes
        }
        parts.append(Part(list(changes.values()), own_flags, shared, settled, closed, moves, named_until))
    return parts


def _goes(revision: int | None, change: Change, own_revisions: set[int]) -> bool:
    """Whether one of a visit's revisions goes with the upload."""
    if revision is None:
        return False
    return change.revised if revision == change.stored.revision else revision in own_revisions


def _flagged_since(connection: sa.Connection, upload: sa.Row, said: list[list[Said]]) -> set[int]:
    """The visits for which a later upload would have opened a flag, if this one's had not been open already."""
    arrival = microseconds(upload.arrived_at)
    visit_of = {row.revision: row.visit for rows in said for row in rows if row.arrived_at > arrival}
    found = results.in_brief(connection, np.array(list(visit_of), np.int64))
    return {visit_of[row["revision"]] for row in found.to_pylist() if row["level"] >= REVIEW}


def _is_shared(flag: Stored, change: Change, said: dict[int, list[Said]], openers: set[int | None]) -> bool:
    """Whether another upload opened the flag too, or repeated the values that did before they were corrected."""
    past = flag.row.raised_revision != change.stored.revision
    others = said.get(flag.row.visit, [])
    return any(one.batch in openers or (past and one.revision == flag.row.raised_revision) for one in others)


def _revise(
    context: Context,
    connection: sa.Connection,
    district: str,
    batch: int,
    changes: list[Change],
    moves: dict[int, int | None],
) -> None:
    subjects = {
        subject for one in changes for subject in (one.stored.subject_id, one.after.text("subject_id"))
    }
    known = Persons(connection, district, Joined(connection, district), filter(None, subjects))
    by_new_id = dict(enumerate(changes, batch * MAX_BATCH))
    moving.follow_withdrawal(connection, by_new_id, moves, known)
    revising.revise(connection, by_new_id, known, context.settings.timezone)
    known.save()


def _describe(context: Context, connection: sa.Connection, parts: list[Part]) -> Withdrawal:
    changes = [change for part in parts for change in part.changes]
    own_flags = [flag for part in parts for flag in part.own_flags]
    touched = flags.touched(connection, own_flags) - {flag for part in parts for flag in part.settled}
    urgent = [one.row for one in own_flags if one.flag.level == URGENT and one.row.id not in touched]
    removed = sum(not one.after.entries for one in changes)
    restored = sum(one.revised for one in changes if one.after.entries)
    return Withdrawal(
        removed=removed,
        restored=restored,
        unchanged=len(changes) - removed - restored,
        flags=len(own_flags) - len(touched),
        touched_flags=len(touched),
        urgent_flags=len(urgent),
        urgent=describe_flags(context, connection, urgent[:MOST_SHOWN]),
    )
