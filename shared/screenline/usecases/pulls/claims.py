"""One pull at a time holds a source. A pull that dies loses it, and the next goes on from its cursor."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from secrets import randbits
from typing import Any

import sqlalchemy as sa

from screenline.care.access import Caller
from screenline.errors import StillRunning, Unavailable
from screenline.formats.summary import counted
from screenline.store.engine import locks
from screenline.store.registries import sources, written
from screenline.store.registries.ledger import Ledger
from screenline.usecases.context import Context
from screenline.usecases.leases import renewing

NEWS = ("new", "corrected", "removed")


class Interrupted(Unavailable):
    """The pull must end, through no fault of its registry's."""


class Claim:
    """A source, as the pull that holds it knows it."""

    def __init__(self, context: Context, source: sa.Row, stopping: threading.Event) -> None:
        self.context, self.source, self.stopping = context, source, stopping
        self.caller = Caller(None, source.district, "admin", sources.SENDER + source.name)
        self.ledger = Ledger(context.db, source)
        self.counts = Counter[str]()
        """Of this pull."""

    @contextmanager
    def writing(self, *held_locks: str, durable: bool = True) -> Iterator[sa.Connection]:
        """A transaction that raises `Interrupted` unless the source is still this pull's."""
        with self.context.db.write(*held_locks, durable=durable) as connection:
            self.change(connection)
            yield connection

    def change(self, connection: sa.Connection, **values: Any) -> None:
        if (source := sources.change_if_held(connection, self.source, **values)) is None:
            raise Interrupted("the source was changed, or has passed to another pull")
        self.source = source

    def save(self, **values: Any) -> None:
        with self.context.db.write(durable=False) as connection:
            self.change(connection, **values)

    def count(self, connection: sa.Connection, counts: Counter[str]) -> None:
        self.counts.update(+counts)
        if any(counts[name] for name in NEWS):
            totals = Counter(self.source.totals) + Counter({name: counts[name] for name in NEWS})
            self.change(connection, totals=totals, news_at=self.context.now())

    def begin_full_pass(self) -> None:
        self.save(full_pass=self.source.full_pass + 1, resume=None, passed_at=None)

    def finish(self, failure: str | None, wait: float) -> None:
        """Note how the pull went, and that the next is due in `wait` seconds."""
        now = self.context.now()
        with self.writing(durable=False) as connection:
            self.change(
                connection,
                tried_at=now,
                due_at=now + timedelta(seconds=wait),
                counts=self.counts,
                cause=failure or self._unsettled(connection),
                **({} if failure else {"pulled_at": now}),
            )

    def release(self) -> None:
        with suppress(Unavailable), self.context.db.write(durable=False) as connection:
            sources.change_if_held(connection, self.source, holder=None)

    def _unsettled(self, connection: sa.Connection) -> str | None:
        doubts = [f"{counted(count, 'record')} {doubt}" for doubt, count in self.ledger.doubts(connection)]
        if refused := written.count_refused(connection, self.source.id):
            doubts.append(f"the registry refuses {counted(refused, 'result')} that we write back")
        return "; ".join(doubts[:3]) or None


def due_sources(context: Context) -> list[int]:
    with context.db.read() as connection:
        return sources.due(connection, context.now())


@contextmanager
def claiming(context: Context, source: int, stopping: threading.Event, only_if_due: bool) -> Iterator[Claim]:
    """Raises `StillRunning` if another pull has the source."""
    seconds = context.settings.overdue_seconds
    with context.db.write(durable=False) as connection:
        now = context.now()
        until = now + timedelta(seconds=seconds)
        row = sources.take(connection, source, now, only_if_due, holder=randbits(63), leased_until=until)
    if row is None:
        raise StillRunning("the source is being pulled at this moment")
    claim = Claim(context, row, stopping)

    def extend(connection: sa.Connection, until: datetime) -> None:
        sources.change_if_held(connection, claim.source, leased_until=until)

    try:
        with renewing(context, seconds, extend):
            # An earlier pull's upload may still be on its way, and would bring back what this pull removes.
            # No cursor has moved past its records, so they are fetched again.
            with claim.writing(locks.visits(row.district), durable=False) as connection:
                sources.drop_unstored_uploads(connection, row.district, claim.caller.actor, context.now())
            yield claim
    finally:
        claim.release()
