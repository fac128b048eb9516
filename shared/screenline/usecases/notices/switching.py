"""Turns notices on and off. A server that was started without its gateway by mistake loses none."""

from datetime import datetime

from screenline.store.notices import cursors, outbox, unanswered
from screenline.usecases.context import Context
from screenline.usecases.notices.feeds import begin_reading
from screenline.usecases.notices.planning import NOTICES
from screenline.usecases.notices.recipients import notices_are_on
from screenline.usecases.notices.sending import PATIENCE


def switch_notices(context: Context) -> datetime | None:
    """On, if the settings say so. If they were on and have no gateway now, returns when to `turn_off`."""
    if notices_are_on(context.settings):
        begin_reading(context, NOTICES)
        return None
    with context.db.read() as connection:
        were_on = cursors.load(connection).of(NOTICES, cursors.EVERY_DISTRICT)
    return context.now() + PATIENCE if were_on else None


def turn_off(context: Context) -> None:
    """What has happened since the gateway went, and what happens from now on, is never told."""
    with context.db.write() as connection:
        cursors.forget(connection, NOTICES)
        unanswered.drop_all(connection)
        outbox.end(
            connection, outbox.waiting(connection), "given up", context.now(), "notices were turned off"
        )
