"""Tells which incoming rows are of people who were erased."""

import functools
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from screenline.care.merging import born_apart
from screenline.store.access.facilities import directory
from screenline.store.engine.database import Database
from screenline.store.records import sources
from screenline.store.records.incoming import ERASED, FormerKey, Row, as_rows, former_key
from screenline.store.records.removing import erasure
from screenline.store.records.removing.erasure_marks import (
    NO_FACILITY,
    Mark,
    Marks,
    of_named_record,
    of_person,
    of_record,
    of_visit,
    places_of,
)
from screenline.store.records.statements import birth_year


def holds_erased_id(
    db: Database, connection: sa.Connection, district: str, study: str, texts: Iterable[str]
) -> bool:
    """Whether any of these texts is the id of an erased person or record, in any source."""
    known = Marks.of(db, connection, district)
    every_source = sources.of_district(connection, district) if known.digests else []
    return any(
        known.has(mark, [NO_FACILITY])
        for text in texts
        for source in every_source
        for mark in (of_person(source, text), of_record(study, source, text))
    )


def erased(
    db: Database,
    connection: sa.Connection,
    district: str,
    study: str,
    joined: sources.Joined,
    rows: pa.RecordBatch,
) -> np.ndarray:
    """Which of these prepared rows have been erased."""
    known, found = Marks.of(db, connection, district), np.zeros(len(rows), bool)
    if not known.digests:
        return found
    every_source = functools.cache(lambda: sources.of_district(connection, district))
    facilities = functools.cache(lambda: directory(connection, district))
    places_at = functools.cache(lambda facility: places_of(facilities(), facility))

    def marks(row: Row, places: list[str]) -> Iterator[Mark]:
        own = joined.with_others(row.source)
        for key in {FormerKey(row.record_id, row.subject_id, row.key_date), former_key(row)}:
            for source in every_source() if row.has_random_id else own:
                yield of_record(study, source, key.record_id or "")
                visit = study, source, key.record_id or "", key.observed_at
                yield known.of_her_visit(visit, key.subject_id if source in own else None, places)
                if key.subject_id:
                    yield of_named_record(*visit[:3], key.subject_id)
                if row.id_names_visit and key.observed_at:
                    yield of_visit(study, source, key.record_id or "", None)
            for source in joined.with_others(sources.without_file(row.source)) if key.subject_id else ():
                yield of_person(source, key.subject_id or "")

    def is_erased(row: Row) -> bool:
        if row.same_as == ERASED:
            return True
        places, born = places_at(row.facility), birth_year(row)
        holding = [mark for mark in marks(row, places) if _holds(known, mark, row, places, born)]
        if not holding or not all(
            _is_typed(mark, row) and not _is_her_own_day(known, mark, places) for mark in holding
        ):
            return bool(holding)
        # Another woman may have been stored under the id since. Her rows are hers, even without her age.
        stored = erasure.years_under_ids(connection, district, study, row, joined.with_others(row.source))
        hers = (year for year in stored if not born_apart(year, born))
        return all(any(known.has(mark, places, year) for mark in holding) for year in hers)

    doubted = known.may_concern(rows["record_id"]) | known.may_concern(rows["subject_id"])
    for name in ("same_as", "former_key"):
        doubted |= rows[name].is_valid().to_numpy(zero_copy_only=False)
    found[doubted] = list(map(is_erased, as_rows(rows.filter(doubted))))
    return found


def _holds(known: Marks, mark: Mark, row: Row, places: list[str], born: int | None) -> bool:
    """Her age can show another woman where only one of the two has a facility.

    It also can under a record id, since registers start again from 1. Elsewhere it is taken for a slip.
    """
    age_counts = _is_typed(mark, row) and (mark.kind == "record" or not known.was_made_at(mark, places))
    return known.has(mark, places, born if age_counts else None)


def _is_her_own_day(known: Marks, mark: Mark, places: list[str]) -> bool:
    return mark.kind == "visit" and known.was_made_at(mark, places)


def _is_typed(mark: Mark, row: Row) -> bool:
    """An id that a registry made is never another woman's, whatever her age."""
    return not (row.id_names_person if mark.kind == "person" else row.id_names_visit)
