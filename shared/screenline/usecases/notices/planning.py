"""Turns a district's events into notices and escalations. It calls no gateway."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Any

import sqlalchemy as sa

from screenline.care.notices import (
    CURRENT_DAYS,
    CURRENT_PACE,
    PAST_PACE,
    WINDOW,
    Kind,
    Pace,
    Recipient,
    Untold,
    audience,
    is_due,
)
from screenline.care.visit_dates import first_day
from screenline.store.access.facilities import directory
from screenline.store.notices import cursors, events, outbox, unanswered
from screenline.store.notices.cursors import Cursor
from screenline.store.notices.unanswered import ByFacility
from screenline.usecases.context import Context
from screenline.usecases.notices.recipients import recipients_of

NOTICES = "notices"
"""The reader that plans them."""
KEPT = timedelta(days=90)


def lock_of(district: str) -> str:
    return f"notices {district}"


def districts_to_plan(context: Context) -> set[str]:
    """Those with something to tell or to escalate, even if they have no new event."""
    with context.db.read() as connection:
        return unanswered.districts_with_work(connection, context.now())


def plan_notices(context: Context, district: str) -> None:
    """The cursor and the notices commit together, so a crash neither loses nor doubles one."""
    with context.db.write(lock_of(district)) as connection:
        cursor, now = cursors.load(connection).of(NOTICES, district), context.now()
        if cursor is None:
            return
        if (last := events.latest(connection).get(district, 0)) > cursor.position:
            current_from = first_day(context.local_now(), CURRENT_DAYS)
            unanswered.follow(connection, district, cursor.position, last, current_from)
            cursors.save(connection, NOTICES, district, Cursor(last))

        recipients = recipients_of(context, connection, district, directory(connection, district))
        due = _facilities_to_tell(connection, district, recipients, now)
        escalates_at = now + timedelta(minutes=context.settings.escalate_minutes)
        told = unanswered.tell(connection, district, due, now, escalates_at) if due else {}
        escalated = unanswered.escalate(connection, district, now)
        rows = [
            *_notices("urgent", told, recipients, now),
            *_notices("escalation", escalated, recipients, now),
        ]
        if rows:
            outbox.add(connection, [row | {"district": district} for row in rows])
            outbox.drop_before(connection, district, now - KEPT)
            unanswered.drop_told_before(connection, district, now - WINDOW)


def _facilities_to_tell(
    connection: sa.Connection, district: str, recipients: Collection[Recipient], now: datetime
) -> set[int | None]:
    """Current flags are paced by their sender, so that one's flood holds up no emergency of another's.

    Past ones are paced by their audience, so that each soon hears of a backfill, but only once.
    """
    whom = cache(partial(audience, recipients, "urgent"))
    untold: dict[tuple[Pace, Hashable], list[Untold]] = defaultdict(list)
    for one in unanswered.untold(connection, district):
        untold[(CURRENT_PACE, one.sender) if one.current else (PAST_PACE, whom(one.facility))].append(one)
    told_at: dict[Hashable, set[datetime]] = defaultdict(set)
    for facility, sender, at in unanswered.told_at(connection, district) if untold else ():
        told_at[sender].add(at)
        told_at[whom(facility)].add(at)
    due = (flags for (pace, key), flags in untold.items() if is_due(flags, pace, told_at[key], now))
    return {one.facility for flags in due for one in flags}


def _notices(
    kind: Kind, flags: ByFacility, recipients: Collection[Recipient], now: datetime
) -> Iterator[dict[str, Any]]:
    """One for each recipient, and one for the flags that have none."""
    facilities: dict[Recipient | None, list[int | None]] = defaultdict(list)
    for facility in flags:
        for recipient in audience(recipients, kind, facility) or [None]:
            facilities[recipient].append(facility)
    for recipient, own in facilities.items():
        yield {
            "at": now,
            "kind": kind,
            "counts": [(facility, len(flags[facility])) for facility in own],
            "channel": recipient and recipient.channel,
            "token": recipient and recipient.who.token,
            "flags": recipient and [flag for facility in own for flag in flags[facility]],
            "state": "waiting" if recipient else "no one",
            "due_at": now,
            "ended_at": None if recipient else now,
        }
