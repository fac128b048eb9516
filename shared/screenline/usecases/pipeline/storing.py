"""The dispatcher's step: store submitted batches, with their visits."""

import functools
from collections.abc import Iterator, Sequence
from datetime import timedelta

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from screenline.care.facilities import Directory
from screenline.care.visit_dates import first_day
from screenline.errors import Refused
from screenline.formats.chunks import each_distinct, mask
from screenline.messages import BatchSubmitted
from screenline.store.access.facilities import directory
from screenline.store.care.events import Cause
from screenline.store.engine import locks
from screenline.store.pipeline import batches, members, results, uploads
from screenline.store.records import contacts, incoming
from screenline.store.records.incoming import MAX_BATCH, Part
from screenline.store.records.planning import overtaken, planner
from screenline.store.records.planning.plan import Fate, Plan
from screenline.store.records.writing import writer
from screenline.usecases.context import Context

YEAR_SLIP_DAYS = 14
FRESH_DAYS = 62


def store_batches(context: Context, messages: Sequence[BatchSubmitted]) -> list[int]:
    """Store batches of one district and study. Returns the ids of those not stored before, so it is safe to repeat."""
    due_at = context.now() + timedelta(seconds=context.settings.overdue_seconds)
    with context.db.write(rows=sum(len(message.rows) for message in messages)) as connection:
        # The uploads are read under the lock, or a withdrawal or a merge of facilities could come between.
        district = uploads.district_of(connection, messages[0].upload) or ""
        locks.take(connection, locks.visits(district))
        known = _uploads_of(connection, district, messages)
        stored = uploads.stored_places(connection, known)
        by_place = {
            (one.upload, one.number): one.rows for one in messages if not known[one.upload].withdrawn_at
        }
        if not (places := [place for place in by_place if place not in stored]):
            return []
        [study] = {message.study for message in messages}
        ids = batches.add_to_uploads(connection, district, study, places, due_at)
        rows = incoming.prepare(
            [Part(by_place[place], ids[place], known[place[0]].arrived_at) for place in places]
        )
        if rows["facility"].null_count < len(rows):
            rows = _at_current_facilities(rows, directory(connection, district))
        parts = {ids[upload, number]: (known[upload], number) for upload, number in places}
        upload_of = {batch: upload for batch, (upload, _) in parts.items()}
        for plan in _plans(context, connection, rows, upload_of):
            _store(context, connection, district, study, plan, parts)
    return list(ids.values())


def _uploads_of(
    connection: sa.Connection, district: str, messages: Sequence[BatchSubmitted]
) -> dict[str, sa.Row]:
    known = uploads.find_all(connection, [message.upload for message in messages])
    for message in messages:
        upload = known.get(message.upload)
        if (
            not upload
            or (upload.district, upload.study) != (district, message.study)
            or not 0 <= message.number < upload.batches
        ):
            raise Refused("the message belongs to no upload that the database knows")
        if len(message.rows) > MAX_BATCH:
            raise Refused(f"a batch may hold up to {MAX_BATCH} records")
    return known


def _plans(
    context: Context, connection: sa.Connection, rows: pa.RecordBatch, upload_of: dict[int, sa.Row]
) -> Iterator[Plan]:
    """Small uploads that came together are stored together, unless one may depend on another.

    Then each has a plan of its own, which is made once the one before it has been carried out.
    """
    first = next(iter(upload_of.values()))
    plan = functools.partial(planner.plan, context.db, connection, first.district, first.study)
    if len({upload.id for upload in upload_of.values()}) > 1:
        together = plan(rows)
        if together.matcher.distinct_ids and not together.any_stored:
            yield together
            return
    batch_of_row = rows["batch"].to_numpy()
    for batch, upload in upload_of.items():
        own = np.flatnonzero(batch_of_row == batch)
        yield plan(rows.slice(own[0], len(own)) if len(own) else rows[:0], upload.facilities)


def _at_current_facilities(rows: pa.RecordBatch, facilities: Directory) -> pa.RecordBatch:
    """One may have been merged into another since intake read the file."""
    current = each_distinct(rows["facility"], facilities.current, pa.int64())
    return rows.set_column(rows.schema.get_field_index("facility"), "facility", current)


def _store(
    context: Context,
    connection: sa.Connection,
    district: str,
    study: str,
    plan: Plan,
    parts: dict[int, tuple[sa.Row, int]],
) -> None:
    """`parts` gives each batch's upload, and its number there."""
    zone = context.settings.timezone
    local_times = writer.local_times(plan.rows, zone)
    cause = Cause(context.now(), plan.rows["batch"][0].as_py())
    writer.write(connection, district, study, plan, local_times, zone, cause)
    kinds = _by_age(context, plan, local_times.to_numpy())
    said = plan.rows.append_column("revision", pa.array(plan.revisions)).select(members.STATEMENT.names)
    ids, starts, sizes = np.unique(plan.rows["batch"].to_numpy(), return_index=True, return_counts=True)
    lists, counted, to_score = {}, [], overtaken.by_batch(connection, plan)
    for batch, start, size in zip(ids.tolist(), starts.tolist(), sizes.tolist(), strict=True):
        part = slice(start, start + size)
        lists[batch] = plan.visits[part], said[part]
        dates = {name: int(np.count_nonzero(rows[part])) for name, rows in kinds.items()}
        counted.append(
            {"batch": batch, "counts": plan.counts(part) | dates, "displaced": to_score.get(batch)}
        )
        upload, number = parts[batch]
        if upload.summary.get("has_contacts"):
            contacts.settle(connection, upload, number, batch, _owners(connection, plan, part))
    members.add(connection, lists)
    batches.change_each(connection, counted)


def _by_age(context: Context, plan: Plan, times: np.ndarray) -> dict[str, np.ndarray]:
    """The rows that `care.visit_dates.are_isolated` counts."""
    now, is_new = context.local_now(), plan.fates == Fate.NEW
    old = times < np.datetime64(first_day(now, context.settings.worklist_days))
    days = (np.datetime64(now) - times) // np.timedelta64(1, "D")
    # A date of the last few days, but for its year, shows that the file is of the present too.
    but_for_its_year = (days >= 365) & (days <= 365 + YEAR_SLIP_DAYS)
    return {
        "recent": ~old | but_for_its_year,
        "new_but_old": is_new & old,
        "new_and_fresh": is_new & (days <= FRESH_DAYS) & mask(plan.rows["observed_at"].is_valid()),
        "new_a_year_ago": is_new & but_for_its_year,
    }


def _owners(connection: sa.Connection, plan: Plan, part: slice) -> list[int]:
    """For each row, a revision of the woman whom it names: its visit's current one, unless she is displaced."""
    current = results.current_revisions(connection, plan.visits[part]).to_pydict()
    of_visit = dict(zip(current["visit"], current["revision"], strict=True))
    owners = np.array([of_visit.get(visit, 0) for visit in plan.visits[part].tolist()])
    displaced = [change.displaced for change in plan.changes if change.displaced]
    owners[plan.fates[part] == Fate.OUTDATED] = 0
    return np.where(np.isin(plan.revisions[part], displaced), plan.revisions[part], owners).tolist()
