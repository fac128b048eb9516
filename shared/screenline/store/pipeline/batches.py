"""The record of work. A queue may lose or repeat a batch's id; these rows say what is really left to do.

A batch is `waiting` until its results are written, and then `done`, or `failed` with a cause.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import sqlalchemy as sa

from screenline.store.engine.dialects import Among
from screenline.store.pipeline import members
from screenline.store.tables import batches, uploads

NOT_DONE = sa.text("batches.state <> 'done'")
"""Spelt as the partial index spells it, so that both engines use that index."""
WAITING = sa.and_(NOT_DONE, batches.c.state == "waiting")


def _has_passed(column: sa.Column[Any]) -> sa.ColumnElement[bool]:
    return column.is_(None) | (column <= sa.bindparam("now", type_=column.type))


_ADD_TO_UPLOAD = batches.insert().returning(*batches.c["upload", "number", "id"])
_CHANGE = batches.update().where(Among(batches.c.id, "ids"), batches.c.state == "waiting")
_CHANGE_EACH = batches.update().filter_by(id=sa.bindparam("batch"))
_START = (
    _CHANGE.where(_has_passed(batches.c.leased_until))
    .values(attempts=batches.c.attempts + 1)
    .returning(
        *batches.c[
            "id", "study", "district", "upload", "rescoring", "attempts", "cause", "stamp", "displaced"
        ]
    )
)
_TAKE_DUE = (
    batches.update().where(WAITING, _has_passed(batches.c.due_at)).returning(*batches.c["id", "study"])
)
_STILL_WAITING = (
    sa.select(*batches.c["id", "upload", "takes_back", "displaced", "counts"], uploads.c.arrived_at)
    .outerjoin(uploads, uploads.c.id == batches.c.upload)
    .where(Among(batches.c.id, "ids"), batches.c.state == "waiting", Among(batches.c.stamp, "stamps"))
)
_OUTDATE_COUNTS = (
    batches.update()
    .where(sa.text("counts_hold"), batches.c.district == sa.bindparam("whose"))
    .where(batches.c.study == sa.bindparam("of_study"), ~Among(batches.c.upload, "but"))
    .values(counts_hold=False)
)


def add_to_uploads(
    connection: sa.Connection, district: str, study: str, places: list[tuple[str, int]], due_at: datetime
) -> dict[tuple[str, int], int]:
    """Each new batch's id, by its upload and its number there."""
    rows = [
        {"district": district, "study": study, "due_at": due_at, "upload": upload, "number": number}
        for upload, number in places
    ]
    return {(upload, number): batch for upload, number, batch in connection.execute(_ADD_TO_UPLOAD, rows)}


def add(connection: sa.Connection, district: str, study: str, visits: np.ndarray, **purpose: Any) -> int:
    """A batch that belongs to no upload, and is due at once."""
    row = {"district": district, "study": study} | purpose
    batch = connection.execute(batches.insert().returning(batches.c.id), row).scalar_one()
    members.add(connection, {batch: (visits, None)})
    return batch


def start(connection: sa.Connection, ids: Sequence[int], now: datetime, until: datetime) -> list[sa.Row]:
    """Count an attempt on each of these batches that is waiting and that no worker holds, and return those."""
    held = {"ids": ids, "now": now, "leased_until": until, "due_at": until}
    return sorted(connection.execute(_START, held), key=lambda batch: batch.id)


def extend_lease(connection: sa.Connection, batch: int, until: datetime) -> None:
    """One that was given up, or that already lasts longer, is left alone."""
    shorter = _CHANGE.where(batches.c.leased_until < until)
    connection.execute(shorter, {"ids": [batch], "leased_until": until, "due_at": until})


def change_waiting(connection: sa.Connection, ids: Sequence[int], **values: Any) -> None:
    connection.execute(_CHANGE, {"ids": ids} | values)


def change_each(connection: sa.Connection, changes: list[dict[str, Any]]) -> None:
    """Each entry names its `batch`."""
    connection.execute(_CHANGE_EACH, changes)


def still_waiting(connection: sa.Connection, ids: Sequence[int], stamps: Sequence[int]) -> list[sa.Row]:
    return list(connection.execute(_STILL_WAITING, {"ids": ids, "stamps": stamps}))


def waiting_among(connection: sa.Connection, ids: set[int]) -> set[int]:
    return set(
        connection.scalars(sa.select(batches.c.id).where(WAITING, Among(batches.c.id, "ids")), {"ids": ids})
    )


def withdrawn_among(connection: sa.Connection, ids: set[int]) -> set[int]:
    query = sa.select(batches.c.id).where(
        batches.c.upload == uploads.c.id, uploads.c.withdrawn_at.is_not(None)
    )
    return set(connection.scalars(query.where(Among(batches.c.id, "ids")), {"ids": ids}))


def fail(connection: sa.Connection, ids: Sequence[int], cause: str) -> list[str]:
    """Returns their uploads."""
    failed = connection.scalars(
        _CHANGE.returning(batches.c.upload), {"ids": ids, "state": "failed", "cause": cause}
    )
    return list(filter(None, failed.all()))


def take_due(connection: sa.Connection, now: datetime, again_at: datetime) -> list[sa.Row]:
    """The id and study of each batch that should be queued now."""
    return sorted(connection.execute(_TAKE_DUE, {"now": now, "due_at": again_at}), key=lambda batch: batch.id)


def make_all_due(connection: sa.Connection) -> None:
    connection.execute(batches.update().where(WAITING).values(due_at=None, leased_until=None))


def uploads_of(connection: sa.Connection, ids: Sequence[int]) -> dict[int, str | None]:
    query = sa.select(*batches.c["id", "upload"]).where(Among(batches.c.id, "ids"))
    return {batch.id: batch.upload for batch in connection.execute(query, {"ids": ids})}


def any_waiting(connection: sa.Connection, ids: Sequence[int]) -> bool:
    query = sa.select(batches.c.id).where(Among(batches.c.id, "ids"), batches.c.state == "waiting")
    return connection.execute(query.limit(1), {"ids": ids}).first() is not None


def outdate_counts(connection: sa.Connection, district: str, study: str, but: Sequence[str] = ()) -> None:
    """Some stored visits have changed, so any upload but these is counted afresh when it is next asked for."""
    connection.execute(_OUTDATE_COUNTS, {"whose": district, "of_study": study, "but": but})


def failed(connection: sa.Connection) -> list[sa.Row]:
    query = sa.select(*batches.c["id", "study", "district", "upload", "rescoring", "cause"])
    return list(connection.execute(query.where(NOT_DONE, batches.c.state == "failed").order_by(batches.c.id)))


def retry(connection: sa.Connection, ids: Sequence[int]) -> int:
    """Put failed batches back to wait: those named, or else all. Returns how many."""
    chosen = batches.update().where(
        NOT_DONE, batches.c.state == "failed", batches.c.id.in_(ids) if ids else sa.true()
    )
    again = chosen.values(state="waiting", attempts=0, due_at=None, leased_until=None)
    reopened = connection.scalars(again.returning(batches.c.upload)).all()
    unfinish = uploads.update().where(Among(uploads.c.id, "ids")).values(finished_at=None)
    connection.execute(unfinish, {"ids": filter(None, reopened)})
    return len(reopened)
