"""Works the visits of a withdrawn upload out again, from what the other uploads said of them."""

import functools
from collections.abc import Iterator

import numpy as np
import sqlalchemy as sa

from screenline.care import merging, ordering
from screenline.store.engine.dialects import Among
from screenline.store.pipeline import members
from screenline.store.records import statements
from screenline.store.records.planning.plan import Change
from screenline.store.records.planning.replaying import Past, Said, by_visit, in_order
from screenline.store.records.statements import STORED_BY_ID
from screenline.store.registries import sources
from screenline.store.tables import visits


def remaining(connection: sa.Connection, upload: sa.Row, ids: np.ndarray) -> dict[int, list[Said]]:
    """By visit: what the other uploads that stand said of these visits."""
    return by_visit(
        members.OtherUploads(connection, upload.district, upload.study).said_besides(upload.id, ids)
    )


def changes(connection: sa.Connection, ids: list[int], said: dict[int, list[Said]]) -> Iterator[Change]:
    """One that no upload speaks of any more, or that its source removed, ends with no values."""
    history = statements.revisions_of(connection, [visit for visit in ids if visit in said])
    pulled = functools.cache(functools.partial(sources.was_pulled, connection))
    for stored in statements.stored_visits(connection, STORED_BY_ID, ids=ids):
        standing = [] if stored.removed_as else said.get(stored.id, [])
        before, after = statements.unpack_visit(stored), merging.Visit()
        person = None
        for statement, whose in in_order(standing, history[stored.id]):
            if statement.mends is not None and not after.entries:
                continue  # It mends a row that is withdrawn.
            so_far = [row for row in standing if row.arrived_at <= statement.stamp[1]]
            past = Past(history[stored.id].copy, so_far, pulled)
            after, another_person = merging.merge(*ordering.ready_to_merge(after, statement, past))
            if another_person or person is None:
                person = whose
        another_person = merging.is_another_person(before, after.cells)
        yield Change(
            stored,
            after,
            after.cells != before.cells,
            another_person,
            back_to=person if another_person else None,
        )


def facility_of(rows: list[Said]) -> int | None:
    """As the newest of a visit's rows that names one has it."""
    named = (row for row in rows if row.facility and not row.mends)
    newest = max(named, key=lambda row: statements.stamp_of(row.edited_at, row.arrived_at), default=None)
    return newest.facility if newest else None


def empty(connection: sa.Connection, ids: list[int]) -> None:
    """These visits keep their key and their history, and have no values until they are sent again."""
    emptied = (
        visits.update().where(Among(visits.c.id, "ids")).values(revision=None, blanks=None, merge_state=None)
    )
    connection.execute(emptied, {"ids": ids})
