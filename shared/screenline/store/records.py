"""Stores a submitted batch: which records are new, which are corrections, and which are unchanged."""

import time
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from screenline.errors import Refused
from screenline.messages import BatchSubmitted
from screenline.store import bulk, erasure, locks, uploads
from screenline.store.bulk import Among
from screenline.store.database import Database
from screenline.store.encoding import pack_answers, pack_ids, unpack_answers
from screenline.store.tables import batches, members, records
from screenline.studies.catalog import RESERVED

MAX_BATCH = 2**14
"""A record's id is its first batch's id times this, plus its place there."""
KEY = ("source", "record_id", "observed_at", "repeat")

_KNOWN_BATCH = sa.select(batches.c.id).filter_by(upload=sa.bindparam("upload"), number=sa.bindparam("number"))
_ADD_BATCH = batches.insert().returning(batches.c.id)
_COUNT_BATCH = batches.update().filter_by(id=sa.bindparam("batch"))
_ADD_MEMBERS = members.insert()
_CURRENT = sa.select(
    *records.c[(*KEY, "id", "visit", "subject_id", "answers", "edited_at", "arrived_at")]
).where(
    Among(records.c.record_id, "record_ids"),
    Among(records.c.source, "sources"),
    records.c.district == sa.bindparam("district"),
    records.c.study == sa.bindparam("study"),
    records.c.current,
)
_CHANGE = records.update().where(Among(records.c.id, "ids"))
_SEEN_AGAIN = _CHANGE.values(
    arrived_at=sa.bindparam("arrival"),
    edited_at=sa.func.coalesce(sa.bindparam("edit", type_=sa.Double), records.c.edited_at),
)


def store_batch(db: Database, message: BatchSubmitted, due_in: float) -> int | None:
    """Store a batch and its records, and return its id; None if it was stored before. Safe to repeat."""
    with db.read() as connection:
        upload = uploads.find(connection, message.upload)
    if upload is None or upload.study != message.study or not 0 <= message.number < upload.batches:
        raise Refused("the message belongs to no upload that the database knows")
    incoming = _as_stored(message.rows, upload.arrived_at)
    with db.write(locks.records(upload.district)) as connection:
        place = {"upload": upload.id, "number": message.number}
        if connection.scalar(_KNOWN_BATCH, place):
            return None
        owner = {"district": upload.district, "study": upload.study}
        batch = connection.execute(_ADD_BATCH, owner | place | {"due_at": time.time() + due_in}).scalar_one()
        kept = ~erasure.erased(db, connection, upload.district, upload.study, incoming)
        incoming = incoming.filter(kept)
        ids, counts = _merge(connection, incoming, batch * MAX_BATCH, owner, upload.arrived_at)
        file_rows = message.rows["row"].to_numpy()[kept]
        connection.execute(
            _ADD_MEMBERS, {"batch": batch, "records": pack_ids(ids), "file_rows": pack_ids(file_rows)}
        )
        connection.execute(
            _COUNT_BATCH, {"batch": batch, "counts": counts | {"erased": len(kept) - len(ids)}}
        )
    return batch


def _as_stored(rows: pa.RecordBatch, arrived_at: float) -> pa.RecordBatch:
    """Where the source gives no edit time, the time of arrival stands in."""
    if len(rows) > MAX_BATCH:
        raise Refused(f"a batch may hold up to {MAX_BATCH} records")
    seconds = rows["edited_at"].cast(pa.int64()).to_numpy(zero_copy_only=False) / 1e6
    names = [name for name in rows.schema.names if name not in RESERVED or name == "assumed"]
    added = {"edited_at": np.nan_to_num(seconds, nan=arrived_at), "answers": pack_answers(rows, names)}
    return pa.record_batch({name: rows[name] for name in (*KEY, "subject_id")} | added)


def _merge(
    connection: sa.Connection,
    incoming: pa.RecordBatch,
    first_id: int,
    owner: dict[str, str],
    arrived_at: float,
) -> tuple[np.ndarray, dict[str, int]]:
    """Store what is new, and return the revision that holds each row's values."""
    ids = first_id + np.arange(len(incoming))
    visit, current, fresh = ids.copy(), np.ones(len(ids), bool), np.ones(len(ids), bool)
    sought = {
        "record_ids": incoming["record_id"].to_pylist(),
        "sources": pc.unique(incoming["source"]).to_pylist(),
    }
    stored = {row[: len(KEY)]: row for row in connection.execute(_CURRENT, owner | sought)}
    counts: Counter[str] = Counter()
    replaced, seen_again = [], []
    for place, (*key, subject_id, edited_at, answers) in enumerate(_rows(incoming) if stored else ()):
        if (old := stored.get(tuple(key))) is None:
            continue
        newer = (edited_at, arrived_at) > (old.edited_at, old.arrived_at)
        if (subject_id, answers) == (old.subject_id, old.answers):
            counts["unchanged"] += 1
            ids[place], fresh[place] = old.id, False
            if newer:
                seen_again.append((old.id, edited_at, old.edited_at))
        else:
            counts["corrected" if newer else "outdated"] += 1
            visit[place], current[place] = old.visit, newer
            if newer:
                replaced.append(old.id)
    if replaced:
        connection.execute(_CHANGE, {"ids": replaced, "current": False})
    _move_forward(connection, seen_again, arrived_at)
    columns = dict(zip(incoming.schema.names, incoming.columns, strict=True))
    revisions = pa.record_batch(columns | {"id": ids, "visit": visit, "current": current}).filter(fresh)
    bulk.insert(connection, records, revisions, arrived_at=arrived_at, **owner)
    return ids, {**counts, "new": len(ids) - counts.total()}


def _move_forward(connection: sa.Connection, seen: list[tuple[int, float, float]], arrived_at: float) -> None:
    """Values sent again take their new place in the order, or an upload from between the two could win."""
    by_edit: dict[float | None, list[int]] = {}
    for record, edited_at, was_edited_at in seen:
        by_edit.setdefault(None if edited_at == was_edited_at else edited_at, []).append(record)
    if by_edit:
        connection.execute(
            _SEEN_AGAIN, [{"ids": ids, "edit": edit, "arrival": arrived_at} for edit, ids in by_edit.items()]
        )


def _rows(batch: pa.RecordBatch) -> Any:
    return zip(*(column.to_pylist() for column in batch.columns), strict=True)


def with_answers(rows: pa.RecordBatch, names: list[str]) -> pa.RecordBatch:
    """Fetched rows, with a column for each named answer in place of `answers`."""
    rest, answers = rows.drop_columns(["answers"]), unpack_answers(rows["answers"], names)
    return pa.record_batch(rest.columns + answers.columns, rest.schema.names + names)
