"""How the statements and visits of `care.merging` are held in the tables."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import sqlalchemy as sa

from screenline.care import merging
from screenline.care.merging import BLANK, DATE, SUBJECT, Cell, Entry, Stamp
from screenline.store.engine import bulk
from screenline.store.engine.bulk import moment
from screenline.store.engine.dialects import Among
from screenline.store.records.incoming import Row, as_tuples
from screenline.store.tables import persons, revisions, visits

Cells = dict[str, Cell]
FAR_AHEAD = 24 * 3600 * 10**6
"""An edit time so long after its own arrival is mistyped, and would outrank every correction."""


class StoredVisit(NamedTuple):
    """A visit with its current revision. Times are in microseconds."""

    id: int
    source: str
    record_id: str
    observed_at: str | None
    repeat: int
    id_names_visit: bool
    migrated: bool
    person: int
    revision: int | None
    edited_at: int | None
    arrived_at: int
    blanks: str | None
    merge_state: str | None
    facility: int | None
    removed_as: str | None
    subject_id: str | None
    batch: int | None
    answers: str | None
    reading_ids: str | None
    origins: str | None
    sent: str | None


class MergeState(msgspec.Struct, omit_defaults=True):
    """`visits.merge_state`. Most visits need none, since their newest statement spoke of every field."""

    older: dict[str, Stamp] = {}
    """The fields that the newest statement said nothing about, each with the stamp of the last that did."""
    mended: dict[str, str | None] = {}


STORED_VISITS = (
    sa.select(
        *visits.c[StoredVisit._fields[:15]], persons.c.subject_id, *revisions.c[StoredVisit._fields[16:]]
    )
    .outerjoin_from(visits, revisions, revisions.c.id == visits.c.revision)
    .outerjoin(persons, persons.c.id == visits.c.person)
)
STORED_BY_ID = STORED_VISITS.where(Among(visits.c.id, "ids"))
_REVISIONS = sa.select(
    *revisions.c["id", "visit", "answers", "reading_ids", "observed_at", "sent", "person", "arrived_at"],
    persons.c.subject_id,
).outerjoin_from(revisions, persons, persons.c.id == revisions.c.person)
_OF_VISITS = _REVISIONS.where(Among(revisions.c.visit, "visits"))
_texts = msgspec.json.Decoder(dict[str, str]).decode


class Revision(NamedTuple):
    cells: Cells
    sent: Cells
    """What its own row said. Any row that said the same, or a part of it, points to this revision."""
    person: int
    arrived_at: int


def stored_visits(connection: sa.Connection, query: sa.Select, /, **parameters: Any) -> list[StoredVisit]:
    """`query` narrows `STORED_VISITS`."""
    return as_visits(bulk.fetch_joined(connection, query, **parameters))


def as_visits(stored: pa.RecordBatch) -> list[StoredVisit]:
    return list(map(StoredVisit._make, as_tuples(stored)))


def revisions_of(connection: sa.Connection, ids: Iterable[int]) -> dict[int, dict[int, Revision]]:
    """By visit, then by id."""
    found: dict[int, dict[int, Revision]] = defaultdict(dict)
    for row in connection.execute(_OF_VISITS, {"visits": ids}):
        cells = cells_of(row.answers, row.reading_ids, row.subject_id, row.observed_at)
        sent = msgspec.json.decode(row.sent, type=Cells) if row.sent else cells
        found[row.visit][row.id] = Revision(cells, sent, row.person, bulk.microseconds(row.arrived_at))
    return found


def cells_of(answers: str, reading_ids: str | None, subject_id: str | None, observed_at: str | None) -> Cells:
    texts = _texts(answers)
    assumed = texts.pop("assumed", "").split()
    cells = {name: Cell(text, name in assumed) for name, text in texts.items()}
    for name, ids in (msgspec.json.decode(reading_ids) if reading_ids else {}).items():
        cells[name] = cells.get(name, BLANK)._replace(reading_ids=tuple(ids))
    if subject_id:
        cells[SUBJECT] = Cell(subject_id)
    if observed_at:
        cells[DATE] = Cell(observed_at)
    return cells


def said_by(row: Row) -> Cells:
    """With a `BLANK` for each blank."""
    blanks = dict.fromkeys((row.blanks or "").split(), BLANK)
    return blanks | cells_of(row.answers, row.reading_ids, row.subject_id, row.observed_at)


def birth_year(one: Row | StoredVisit) -> int | None:
    cells = cells_of(one.answers or "{}", None, None, one.observed_at)
    return merging.birth_year(cells, moment(one.arrived_at).year)


def only(cells: Cells, names: Iterable[str]) -> Cells:
    return {name: cells.get(name, BLANK) for name in names}


def stamp_of(edited_at: int | None, arrived_at: int) -> Stamp:
    if edited_at is None or edited_at > arrived_at + FAR_AHEAD:
        return arrived_at, arrived_at
    return edited_at, arrived_at


def unpack_visit(stored: StoredVisit) -> merging.Visit:
    if stored.answers is None or stored.batch is None:
        return merging.Visit()
    state = msgspec.json.decode(stored.merge_state, type=MergeState) if stored.merge_state else MergeState()
    origins = msgspec.json.decode(stored.origins) if stored.origins else {}
    cells = dict.fromkeys([*(stored.blanks or "").split(), *state.older], BLANK)
    cells |= cells_of(stored.answers, stored.reading_ids, stored.subject_id, stored.observed_at)
    newest = stamp_of(stored.edited_at, stored.arrived_at)
    entries = {
        name: Entry(cell, state.older.get(name, newest), origins.get(name, stored.batch))
        for name, cell in cells.items()
    }
    return merging.Visit(entries, state.mended)


def pack_visit(visit: merging.Visit) -> dict[str, Any]:
    """The columns of `visits` that a later merge needs."""
    edited_at, arrived_at = newest = visit.newest
    older = {name: entry.stamp for name, entry in visit.entries.items() if entry.stamp != newest}
    blanks = [name for name, entry in visit.entries.items() if entry.cell == BLANK and name not in older]
    return {
        "edited_at": None if edited_at == arrived_at else moment(edited_at),
        "arrived_at": moment(arrived_at),
        "blanks": " ".join(sorted(blanks)) or None,
        "merge_state": as_json(MergeState(older, dict(visit.mended))) if older or visit.mended else None,
    }


def pack_cells(cells: Mapping[str, Cell]) -> dict[str, str | None]:
    """The columns of `revisions` that hold its values."""
    fields = {name: cell for name, cell in cells.items() if name not in (SUBJECT, DATE)}
    answers = {name: cell.text for name, cell in fields.items() if cell.text is not None}
    if assumed := [name for name, cell in fields.items() if cell.assumed]:
        answers["assumed"] = " ".join(assumed)
    reading_ids = {name: cell.reading_ids for name, cell in fields.items() if cell.reading_ids}
    return {
        "answers": as_json(answers),
        "reading_ids": as_json(reading_ids) if reading_ids else None,
        "observed_at": cells.get(DATE, BLANK).text,
    }


def as_json(value: object) -> str:
    return msgspec.json.encode(value, order="deterministic").decode()
