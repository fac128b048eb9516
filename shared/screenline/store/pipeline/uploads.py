"""Uploads: their place in the order of arrival, and how far they have got."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import sqlalchemy as sa

from screenline.care.access import Caller
from screenline.errors import NotFound
from screenline.store.engine.dialects import Among, Lists
from screenline.store.tables import batches, uploads

APART = timedelta(microseconds=100)
"""Between two arrivals, at least. That leaves room for a file's later readings just behind it."""
JUST_BEHIND = timedelta(microseconds=1)
RECENT = 5_000

_FIND = sa.select(uploads).where(Among(uploads.c.id, "uploads"))
_DISTRICT = sa.select(uploads.c.district).filter_by(id=sa.bindparam("upload"))
_SAME_FILES = sa.select(uploads).where(Among(uploads.c.file_hash, "hashes")).order_by(uploads.c.arrived_at)
_LAST_ARRIVAL = sa.select(sa.func.max(uploads.c.arrived_at)).filter_by(district=sa.bindparam("district"))
_ADD = uploads.insert()
_CHANGE = uploads.update().where(Among(uploads.c.id, "uploads"))
_BATCHES = sa.select(*batches.c["id", "upload", "number", "state", "counts", "counts_hold", "cause"]).where(
    Among(batches.c.upload, "uploads")
)
_PLACES = _BATCHES.with_only_columns(batches.c.upload, batches.c.number)
_ENDED = sa.select(sa.func.count()).where(batches.c.upload == uploads.c.id, batches.c.state != "waiting")
_FINISH = _CHANGE.where(uploads.c.batches == _ENDED.scalar_subquery()).returning(*uploads.c["id", "too_old"])
_ADD_TOO_OLD = _CHANGE.values(too_old=uploads.c.too_old + sa.bindparam("more"))


def register(
    connection: sa.Connection,
    district: str,
    described: list[dict[str, Any]],
    behind: Mapping[str, datetime],
    now: datetime,
) -> dict[str, int]:
    """Store new uploads, after every earlier one of the district, and return each one's batch size.

    An upload that was sent before keeps its place and its batches. One in `behind` goes just behind that time.
    """
    known = find_all(connection, [upload["id"] for upload in described])
    if known:
        change(connection, known, sent_at=now, cause=None)
    # Copies of intake have different clocks, and a clock can be set back.
    last = connection.scalar(_LAST_ARRIVAL, {"district": district})
    arrival = max(now, last or now)
    new: list[dict[str, Any]] = []
    for upload in described:
        if upload["id"] not in known:
            arrival += APART
            arrived_at = behind[upload["id"]] + JUST_BEHIND if upload["id"] in behind else arrival
            times = {
                "arrived_at": arrived_at,
                "sent_at": now,
                "finished_at": None if upload["batches"] else now,
            }
            new.append(upload | times | {"district": district, "accepted": False})
    if new:
        connection.execute(_ADD, new)
    return {row["id"]: row["batch_size"] for row in new} | {row.id: row.batch_size for row in known.values()}


def find_all(connection: sa.Connection, ids: Iterable[str]) -> dict[str, sa.Row]:
    return {row.id: row for row in connection.execute(_FIND, {"uploads": filter(str.isalnum, ids)})}


def district_of(connection: sa.Connection, upload: str) -> str | None:
    return connection.scalar(_DISTRICT, {"upload": upload}) if upload.isalnum() else None


def is_within_reach(caller: Caller, upload: sa.Row) -> bool:
    """Someone who is limited to some facilities reaches only what was sent for no others."""
    return all(caller.reaches(upload.district, facility) for facility in upload.facilities or [None])


def owned(connection: sa.Connection, caller: Caller, upload: str) -> sa.Row:
    row = find_all(connection, [upload]).get(upload)
    if row is None or not is_within_reach(caller, row):
        raise NotFound("the district has no upload with that id")
    return row


def of_files(connection: sa.Connection, hashes: Iterable[str]) -> list[sa.Row]:
    """Oldest first. A hash is keyed by its district."""
    return list(connection.execute(_SAME_FILES, {"hashes": hashes}))


def mappings_without_hashes(connection: sa.Connection, district: str, study: str) -> list[sa.Row]:
    """Each mapping and version that the uploads of 0.1.0 were read with. They have no hash of their file."""
    old = sa.select(*uploads.c["district", "study", "mapping", "mapping_version"]).filter_by(
        district=district, study=study, file_hash=None
    )
    return list(connection.execute(old.distinct()))


def latest(connection: sa.Connection, caller: Caller, before: datetime | None, limit: int) -> list[sa.Row]:
    query = _newest(caller).where(uploads.c.arrived_at < before) if before else _newest(caller)
    with connection.execute(query.limit(limit) if caller.facilities is None else query) as rows:
        return list(islice((row for row in rows if is_within_reach(caller, row)), limit))


def latest_of_source(
    connection: sa.Connection, caller: Caller, study: str, source: str, fewest: int
) -> list[sa.Row]:
    """Newest first, among the caller's `RECENT` uploads: those that stand, and have at least so many records."""
    recent = _newest(caller).limit(RECENT).subquery()
    query = sa.select(
        *recent.c["id", "sender", "received", "batch_size", "file_hash", "arrived_at"]
    ).filter_by(study=study, withdrawn_at=None)
    query = query.where(sa.func.coalesce(recent.c.mapping, "") == source, recent.c.received >= fewest)
    return list(connection.execute(query.order_by(recent.c.arrived_at.desc())))


def senders_of(connection: sa.Connection, ids: Iterable[int]) -> set[str | None]:
    """Of these batches."""
    query = sa.select(uploads.c.sender).where(batches.c.upload == uploads.c.id, Among(batches.c.id, "ids"))
    return set(connection.scalars(query, {"ids": ids}))


def with_old_visits(connection: sa.Connection, caller: Caller, since: datetime) -> list[sa.Row]:
    """Newest first: those that hold flagged visits too old for the worklist."""
    query = _newest(caller).where(sa.text("too_old > 0"), uploads.c.arrived_at >= since)
    return [
        row for row in connection.execute(query.filter_by(withdrawn_at=None)) if is_within_reach(caller, row)
    ]


def _newest(caller: Caller) -> sa.Select:
    query = sa.select(uploads).filter_by(district=caller.district).order_by(uploads.c.arrived_at.desc())
    if caller.facilities is None:
        return query
    return query.where(sa.or_(*(Lists(uploads.c.facilities, sa.literal(one)) for one in caller.facilities)))


def change(connection: sa.Connection, ids: Iterable[str], **values: Any) -> None:
    connection.execute(_CHANGE, {"uploads": ids} | values)


def add_too_old(connection: sa.Connection, upload: str, more: int) -> None:
    if more:
        connection.execute(_ADD_TOO_OLD, {"uploads": [upload], "more": more})


def finish(connection: sa.Connection, ids: list[str], now: datetime) -> list[sa.Row]:
    """Mark as finished those of these uploads whose batches have all ended, and return those."""
    return list(connection.execute(_FINISH, {"uploads": ids, "finished_at": now})) if ids else []


def stored_places(connection: sa.Connection, ids: Iterable[str]) -> set[tuple[str, int]]:
    """The upload and number of each batch of these uploads that is stored."""
    return {(upload, number) for upload, number in connection.execute(_PLACES, {"uploads": ids})}


def stored_batches(connection: sa.Connection, ids: list[str]) -> list[sa.Row]:
    return list(connection.execute(_BATCHES, {"uploads": ids}))
