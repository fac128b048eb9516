"""Turns notices on and off. A server that was started without its gateway by mistake loses none."""

from screenline.store.notices import cursors, events, outbox, unanswered
from screenline.usecases.context import Context
from screenline.usecases.notices.feeds import begin_reading
from screenline.usecases.notices.planning import NOTICES
from screenline.usecases.notices.recipients import notices_are_on
from screenline.usecases.notices.sending import PATIENCE


def switch_notices(context: Context) -> bool:
    """As the settings say. Without a gateway, all waits as for one that fails, and only then do they go off.

    Returns whether it is waiting, and so must be called again.
    """
    if notices_are_on(context.settings):
        begin_reading(context, NOTICES)
        return False
    with context.db.read() as connection:
        known = cursors.load(connection)
        if not known.of(NOTICES, cursors.EVERY_DISTRICT):
            return False
        waiting_since = [notice.at for notice in outbox.waiting(connection)] + [
            events.waiting_since(connection, district, cursor.position)
            for district in events.latest(connection)
            if (cursor := known.of(NOTICES, district))
        ]
    if not any(since and since <= context.now() - PATIENCE for since in waiting_since):
        return True
    with context.db.write() as connection:
        cursors.forget(connection, NOTICES)
        unanswered.drop_all(connection)
        outbox.end(
            connection, outbox.waiting(connection), "given up", context.now(), "notices were turned off"
        )
    return False
