"""What an erasure leaves behind: keyed hashes of the ids, so that no replay or export brings her back.

A typed id means something only at its facility, so its marks are made `at` that facility, and `at` no facility
for a file that leaves the column out. A mark without a place holds at every facility that is not `spared`.
Another woman may have the same typed id, so a mark also has a hash of the year in which its own was `born`.
"""

import hashlib
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from screenline.care.facilities import Directory
from screenline.care.merging import YEARS_OUT
from screenline.store.engine.database import Database
from screenline.store.engine.dialects import upsert
from screenline.store.records import sources
from screenline.store.tables import erasures

DIGEST, HINT = 16, 8
"""Bytes. A stored mark starts with a hint, a hash of its id alone, which rules most rows out. 0.1.0 made none."""
NO_FACILITY = ""

_ALL = sa.select(erasures.c.digest).filter_by(district=sa.bindparam("district"))


class Mark(NamedTuple):
    id: str
    """The record's or the person's."""
    parts: tuple[str, ...]

    @property
    def kind(self) -> str:
        return self.parts[0]

    def at(self, place: str) -> "Mark":
        """`place` is a facility's spelling."""
        return Mark(self.id, ("at", place, *self.parts))


def of_record(study: str, source: str, record_id: str) -> Mark:
    """Every visit under an id."""
    return Mark(record_id, ("record", study, source, record_id))


def of_visit(study: str, source: str, record_id: str, observed_at: str | None) -> Mark:
    return Mark(record_id, ("visit", study, source, record_id, observed_at or ""))


def of_named_visit(study: str, source: str, record_id: str, observed_at: str | None, subject_id: str) -> Mark:
    return Mark(record_id, (*of_visit(study, source, record_id, observed_at).parts, subject_id))


def of_named_record(study: str, source: str, record_id: str, subject_id: str) -> Mark:
    return Mark(record_id, ("named record", study, source, record_id, subject_id))


def of_stored(visit: int, record_id: str) -> Mark:
    """By our own id, which it also has in a backup."""
    return Mark(record_id, ("stored", str(visit), record_id))


def of_freed_id(study: str, source: str, record_id: str) -> Mark:
    """Its visits were erased as one person's, so they do not stand in the way of another who is named."""
    return Mark(record_id, ("freed", study, source, record_id))


def of_person(source: str, subject_id: str) -> Mark:
    return Mark(subject_id, ("person", sources.without_file(source), subject_id))


def spared(mark: Mark) -> Mark:
    """Made at a facility that had someone else under the mark's id, when the mark was made without a place."""
    return Mark(mark.id, ("spared", *mark.parts))


def born(mark: Mark, year: int | None = None) -> Mark:
    """Without a year, it says only that one is known."""
    return Mark(mark.id, ("born", str(year or ""), *mark.parts))


def placed(
    marks: Iterable[Mark], facilities: Directory, facility: int | None, years: Collection[int]
) -> list[Mark]:
    """The marks to store for ids that were typed at this facility, of someone born in one of these years."""
    made = list(marks)
    if facility is not None:
        made = [mark.at(place) for mark in made for place in (*facilities.codes(facility), NO_FACILITY)]
    return made + [born(mark, year) for mark in made for year in (None, *years) if years]


def places_of(facilities: Directory, facility: int | None) -> list[str]:
    return [NO_FACILITY] if facility is None else facilities.spellings(facility)


class Marks:
    """Stored marks."""

    def __init__(self, db: Database, stored: Iterable[bytes]) -> None:
        stored = list(stored)
        self._db = db
        self.digests = {mark[-DIGEST:] for mark in stored}
        self._hints = {mark[:-DIGEST] for mark in stored}

    @classmethod
    def of(cls, db: Database, connection: sa.Connection, district: str) -> "Marks":
        return cls(db, connection.scalars(_ALL, {"district": district}))

    def has(self, mark: Mark, places: list[str], year: int | None = None) -> bool:
        """Whether it holds at a facility with these spellings, for someone who may have been born in this year."""
        return self.has_placed(mark, places, year) or (
            self.has_unplaced(mark, year) and not self.has_placed(spared(mark), places)
        )

    def was_made_at(self, mark: Mark, places: list[str]) -> bool:
        """Whether it is of this very facility, or both have none."""
        return self.has_unplaced(mark) if places == [NO_FACILITY] else self.has_placed(mark, places)

    def has_placed(self, mark: Mark, places: Iterable[str], year: int | None = None) -> bool:
        return any(self.has_unplaced(mark.at(place), year) for place in places)

    def has_unplaced(self, mark: Mark, year: int | None = None) -> bool:
        if not self._has(mark):
            return False
        if year is None or not self._has(born(mark)):
            return True
        return any(self._has(born(mark, near)) for near in range(year - YEARS_OUT, year + YEARS_OUT + 1))

    def of_her_visit(
        self, visit: tuple[str, str, str, str | None], subject_id: str | None, places: list[str]
    ) -> Mark:
        """The mark to look for, by a visit's study, source, id and date. Another woman may share all four."""
        if subject_id and self.has(of_freed_id(*visit[:3]), places):
            return of_named_visit(*visit, subject_id)
        return of_visit(*visit)

    def may_concern(self, ids: pa.Array) -> np.ndarray:
        if b"" in self._hints:
            return ids.is_valid().to_numpy(zero_copy_only=False)
        texts = pc.unique(ids.drop_null()).cast(pa.binary()).to_pylist()
        found = [
            text for text, hint in zip(texts, _hints(self._db, texts), strict=True) if hint in self._hints
        ]
        return pc.is_in(ids, pa.array(found, pa.binary()).cast(pa.string())).to_numpy(zero_copy_only=False)

    def _has(self, mark: Mark) -> bool:
        return self._db.digest(*mark.parts) in self.digests


def _hints(db: Database, ids: list[bytes]) -> list[bytes]:
    key = db.digest("hint")
    return [hashlib.blake2s(key + one).digest()[:HINT] for one in ids]


def add(db: Database, connection: sa.Connection, district: str, marks: list[Mark]) -> None:
    hints = _hints(db, [mark.id.encode() for mark in marks])
    add_stored(
        connection, district, {hint + db.digest(*mark.parts) for hint, mark in zip(hints, marks, strict=True)}
    )


def add_stored(connection: sa.Connection, district: str, stored: set[bytes]) -> None:
    if rows := [{"district": district, "digest": mark} for mark in stored]:
        connection.execute(upsert(connection, erasures).on_conflict_do_nothing(), rows)
