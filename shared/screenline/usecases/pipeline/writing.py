"""The results service's step: write scored batches. Their results, flags and end go in one transaction."""

import logging
from bisect import bisect_left
from collections import Counter
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from screenline.messages import BatchScored
from screenline.scoring.results import STATUSES
from screenline.store.care import flags
from screenline.store.care.events import Cause
from screenline.store.engine import locks
from screenline.store.pipeline import batches, members, results, totals, uploads
from screenline.store.records.incoming import batch_of
from screenline.store.reports import uncounted
from screenline.studies.findings import FLAGS, NONE, REVIEW, UNKNOWN
from screenline.usecases.context import Context
from screenline.usecases.pipeline.displaced import follow_displaced
from screenline.usecases.pipeline.flagging import Flagging, TakesBack

log = logging.getLogger(__name__)


def write_results(context: Context, message: BatchScored) -> None:
    """Safe to repeat: a message that was written before changes nothing."""
    with context.db.write(locks.results(message.district), rows=len(message.rows)) as connection:
        if waiting := batches.still_waiting(connection, message.batches, message.stamps):
            _write(context, connection, message, waiting)
    for batch in waiting:
        about = {"upload": batch.upload, "batch": batch.id, "study": message.study}
        log.info("batch failed" if message.failure else "batch done", extra=about)
        for wake in tuple(context.listeners.get(batch.upload, ())):
            wake()


def compare(before: pa.RecordBatch, after: pa.RecordBatch) -> dict[str, int]:
    """How a rescoring changed its visits' flags."""
    ids = np.unique(after["revision"])
    old, new = _worst(ids, "level", before, after)
    changes = {
        "newly_flagged": (old < REVIEW) & (new >= REVIEW),
        "raised": (old >= REVIEW) & (new > old),
        "lowered": (old >= REVIEW) & (new < old),
        "lost_their_score": (old == NONE) & (new == UNKNOWN),
    }
    return {"rescored": len(ids)} | {name: int(rows.sum()) for name, rows in changes.items()}


def _write(context: Context, connection: sa.Connection, message: BatchScored, waiting: list[sa.Row]) -> None:
    district, study, now = message.district, message.study, context.now()
    lists = members.visits_of(connection, [batch.id for batch in waiting])
    standing = results.in_brief(connection, np.unique(message.rows["revision"]))
    fresh, is_current = _writable(connection, message, standing)

    flagging = Flagging(context, connection, district, study, Cause(now, waiting[0].id), lists)
    takes_back = TakesBack(**waiting[0].takes_back) if waiting[0].takes_back else None
    news = _that_differ(connection, fresh.filter(is_current), standing, list(lists))
    displaced = [revision for batch in waiting for revision in batch.displaced or ()]
    is_displaced = ~is_current & np.isin(fresh["revision"].to_numpy(), displaced)
    # Their results go first, since the flags that they open are loaded again for whatever came after.
    overtaken = set[int]()
    if is_displaced.any():
        theirs = fresh.filter(is_displaced)
        results.add(connection, theirs, message.deployment, replace=True)
        overtaken = follow_displaced(flagging, theirs.select(["visit", "revision"]))
        fresh, is_current = fresh.filter(~is_displaced), is_current[~is_displaced]
    too_old = flagging.follow(
        news.append_column("deployment", pa.repeat(message.deployment, len(news))), takes_back
    )
    results.add(
        connection, fresh, message.deployment, replace=message.deployment in standing["deployment"].to_numpy()
    )
    if overtaken:  # Their current results may have been written before.
        flagging.follow_stored(overtaken)
    uncounted.add(connection, district, _to_count(fresh, standing))
    if takes_back:
        flagging.take_back(takes_back)

    own_uploads = [batch.upload for batch in waiting if batch.upload]
    only_new_visits = np.isin(batch_of(fresh["visit"].to_numpy()), list(lists)).all()
    if not only_new_visits:  # Then earlier uploads hold some of them too.
        batches.outdate_counts(connection, district, study, but=own_uploads)
    ends, changes = [], totals.Changes()
    own_visits = [lists[batch.id] for batch in waiting]
    counted = _count(connection, own_visits, fresh) if own_uploads else [compare(standing, fresh)]
    for batch, counts in zip(waiting, counted, strict=True):
        # A batch counts only the first time that it ends: Prometheus takes a counter that falls for a restart.
        if batch.upload and "scored" not in batch.counts:
            changes.update(_totals(counts, now, batch.arrived_at))
            uploads.add_too_old(
                connection, batch.upload, int(np.isin(lists[batch.id], too_old).sum()) if len(too_old) else 0
            )
        state = "failed" if message.failure else "done"
        ends.append(
            {
                "batch": batch.id,
                "state": state,
                "cause": message.failure,
                "counts": batch.counts | counts,
                "counts_hold": bool(batch.upload) and (len(waiting) == 1 or is_current.all()),
            }
        )
    batches.change_each(connection, ends)
    totals.add(connection, district, study, changes)
    for upload in uploads.finish(connection, own_uploads, now):
        if upload.too_old:
            flagging.open_isolated(upload.id)


def _writable(
    connection: sa.Connection, message: BatchScored, standing: pa.RecordBatch
) -> tuple[pa.RecordBatch, np.ndarray]:
    """The message's results, less those of erased revisions and those that a later deployment has overtaken.

    Also, which of them are of their visit's current values.
    """
    scored = message.rows["revision"].to_numpy()
    current = results.current_revisions(connection, np.unique(message.rows["visit"]))["revision"].to_numpy()
    is_current = np.isin(scored, current)
    kept = is_current.copy()
    if not kept.all():
        kept |= np.isin(scored, results.existing_revisions(connection, scored[~kept]))
    kept &= ~np.isin(
        scored, standing["revision"].to_numpy()[standing["deployment"].to_numpy() > message.deployment]
    )
    return message.rows if kept.all() else message.rows.filter(kept), is_current[kept]


def _that_differ(
    connection: sa.Connection, fresh: pa.RecordBatch, standing: pa.RecordBatch, own: list[int]
) -> pa.RecordBatch:
    """The results that could touch the worklist, each with whether it comes of new values or only of a rescoring."""

    def as_text(rows: pa.RecordBatch) -> pa.Array:
        """One text for each row, so that whole rows can be looked up."""
        numbers = (
            rows[name].cast(pa.int64()).cast(pa.string()) for name in ("revision", "level", "opens_work")
        )
        return pc.binary_join_element_wise(
            *numbers, rows["outcome"], rows["findings"], " ", null_handling="replace"
        )

    if len(standing):
        differs = pc.invert(pc.is_in(as_text(fresh), as_text(standing)))
        # 0.1.0 left a flag closed under values that had got worse, so those are looked at even if nothing differs.
        doubted = flags.closed_and_changed(connection, fresh["visit"].filter(fresh["opens_work"]).to_numpy())
        fresh = fresh.filter(pc.or_(differs, pc.is_in(fresh["visit"], pa.array(doubted, pa.int64()))))
    revisions = fresh["revision"].to_numpy()
    rescored = np.isin(revisions, standing["revision"].to_numpy()) & ~np.isin(batch_of(revisions), own)
    return fresh.append_column("rescored", pa.array(rescored))


def _to_count(fresh: pa.RecordBatch, standing: pa.RecordBatch) -> np.ndarray:
    """The visits that the report must count. A rescoring leaves most with the status and level that they had."""
    visits, revisions = fresh["visit"].to_numpy(), fresh["revision"].to_numpy()
    if not len(standing):
        return visits
    ids = np.unique(revisions)
    differs = [np.not_equal(*_worst(ids, name, standing, fresh)) for name in ("status", "level")]
    return visits[np.isin(revisions, ids[np.any(differs, axis=0)])]


def _worst(
    ids: np.ndarray, name: str, before: pa.RecordBatch, after: pa.RecordBatch
) -> tuple[np.ndarray, np.ndarray]:
    """For each of these revisions, the highest in a column of its results: before, and after."""
    old, new = (results.worst(ids, rows["revision"], rows[name]) for rows in (before, after))
    return old, new


def _count(connection: sa.Connection, lists: list[np.ndarray], fresh: pa.RecordBatch) -> list[dict[str, int]]:
    """From the new results if they cover every visit, as they do for a file of new records."""
    return [
        results.count_stored(connection, visits) if counts["erased"] else counts
        for visits, counts in zip(lists, results.count(lists, fresh), strict=True)
    ]


def _totals(counts: dict[str, int], now: datetime, arrived_at: datetime) -> totals.Changes:
    changes: totals.Changes = Counter()
    for name, labels in (("records", STATUSES), ("flagged", FLAGS)):
        changes.update({(name, label): counts[label] for label in labels})
    size, waited = sum(counts[status] for status in STATUSES), max(0, (now - arrived_at).total_seconds())
    bucket = totals.WAIT_BUCKETS[bisect_left(totals.WAIT_BUCKETS, waited)]
    changes.update({("waits", str(bucket)): size, ("waited_ms", ""): round(size * waited * 1000)})
    return changes
