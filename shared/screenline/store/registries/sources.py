"""The sources that are pulled, and who is pulling each."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from screenline.errors import NotFound
from screenline.store.tables import batches, pulled_records, registries, uploads, written_results

SENDER = "source "
"""With its name after it, the sender of what a source has pulled."""


def listing(connection: sa.Connection, district: str | None) -> list[sa.Row]:
    query = sa.select(registries).order_by(*registries.c["district", "name"])
    return list(connection.execute(query.filter_by(district=district) if district else query))


def find(connection: sa.Connection, district: str, name: str) -> sa.Row | None:
    return connection.execute(sa.select(registries).filter_by(district=district, name=name)).first()


def named(connection: sa.Connection, district: str, name: str) -> sa.Row:
    if row := find(connection, district, name):
        return row
    names = ", ".join(row.name for row in listing(connection, district)) or "none"
    raise NotFound(f'the district "{district}" pulls from no source "{name}"; it has: {names}')


def add(connection: sa.Connection, **values: Any) -> None:
    connection.execute(registries.insert(), values)


def change(connection: sa.Connection, source: int, **values: Any) -> None:
    connection.execute(registries.update().filter_by(id=source).values(values))


def remove(connection: sa.Connection, source: int) -> None:
    connection.execute(registries.delete().filter_by(id=source))
    for table in (pulled_records, written_results):
        connection.execute(table.delete().filter_by(registry=source))


def due(connection: sa.Connection, now: datetime) -> list[int]:
    return list(connection.scalars(sa.select(registries.c.id).where(registries.c.due_at <= now, _free(now))))


def take(
    connection: sa.Connection, source: int, now: datetime, only_if_due: bool, **lease: Any
) -> sa.Row | None:
    """None if another pull holds it."""
    free = registries.update().filter_by(id=source).where(_free(now))
    chosen = free.where(registries.c.due_at <= now) if only_if_due else free
    return connection.execute(chosen.values(lease).returning(registries)).first()


def change_if_held(connection: sa.Connection, held: sa.Row, **values: Any) -> sa.Row | None:
    """None if the source has passed to another pull since it was taken, or was replaced or removed."""
    ours = registries.update().filter_by(id=held.id, holder=held.holder)
    return connection.execute(ours.values({"holder": held.holder} | values).returning(registries)).first()


def drop_unstored_uploads(connection: sa.Connection, district: str, sender: str, now: datetime) -> None:
    """Withdraw those of which a batch is not stored, so that none is stored late."""
    stored = sa.select(sa.func.count()).where(batches.c.upload == uploads.c.id).scalar_subquery()
    theirs = uploads.update().filter_by(district=district, sender=sender, finished_at=None)
    connection.execute(theirs.where(stored < uploads.c.batches).values(withdrawn_at=now, finished_at=now))


def was_pulled(connection: sa.Connection, batch: int) -> bool:
    own = sa.exists().where(batches.c.id == batch, batches.c.upload == uploads.c.id)
    return bool(connection.scalar(sa.select(own.where(uploads.c.sender == SENDER + uploads.c.mapping))))


def _free(now: datetime) -> sa.ColumnElement[bool]:
    return registries.c.holder.is_(None) | (registries.c.leased_until < now)
