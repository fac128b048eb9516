"""Brings the report's tallies up to date: in the background when there is time, and always before they are read."""

from dataclasses import replace
from datetime import timedelta

from screenline.store.care import samples
from screenline.store.reports import flagged, screened, tallies, uncounted
from screenline.usecases.context import Context

AT_ONCE = 5_000
"""Visits, and events, to a transaction. On SQLite, an upload or a nurse may wait for one."""
GIVE_WAY = timedelta(minutes=10)
"""Background counting waits for an unfinished upload until that is so old."""

Mark = tuple[int, int]
"""The ids of a district's last entry of uncounted visits, and of its last event."""


def catch_up(context: Context, district: str) -> None:
    """Count all that has happened until now. It does not wait for later changes, so it always ends."""
    mark = _mark(context, district)
    while _is_behind(context, district, mark):
        _count_some(context, district)


def in_servers_zone(context: Context, district: str) -> Context:
    """For a command that was given no time zone. The server keeps the tallies in its own."""
    with context.db.read() as connection:
        zone = flagged.counted_in(connection, district)
    if zone is None or "timezone" in context.settings.model_fields_set:
        return context
    return replace(context, settings=context.settings.model_copy(update={"timezone": zone}))


def count_when_idle(context: Context) -> bool:
    """One step for each district that is behind, unless an upload is running. Returns whether it took any."""
    with context.db.read() as connection:
        if uncounted.is_uploading(connection, context.now() - GIVE_WAY):
            return False
        districts = sorted({owner.district for owner in samples.owners(connection)})
    behind = [district for district in districts if _is_behind(context, district, _mark(context, district))]
    for district in behind:
        _count_some(context, district)
    return bool(behind)


def _mark(context: Context, district: str) -> Mark:
    with context.db.read() as connection:
        return uncounted.last(connection, district), flagged.last_event(connection, district)


def _is_behind(context: Context, district: str, mark: Mark) -> bool:
    last_entry, last_event = mark
    with context.db.read() as connection:
        oldest = uncounted.first(connection, district)
        counted = flagged.last_counted(connection, district, context.settings.timezone)
    return (oldest is not None and oldest <= last_entry) or counted < last_event


def _count_some(context: Context, district: str) -> None:
    """It needs no lock on the records: a visit that changes meanwhile is noted as uncounted again."""
    with context.db.write(f"tallies {district}", durable=False, rows=AT_ONCE) as connection:
        changes = flagged.count_next(connection, district, context.settings.timezone, AT_ONCE)
        if len(ids := uncounted.take(connection, district, AT_ONCE)):
            changes.update(screened.recount(connection, ids))
        tallies.add(connection, district, changes)
