"""Tells which incoming rows are of people who were erased."""

import functools
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from screenline.store.access.facilities import directory
from screenline.store.engine.database import Database
from screenline.store.records import sources
from screenline.store.records.incoming import ERASED, FormerKey, Row, as_rows, former_key
from screenline.store.records.removing.erasure_marks import (
    NO_FACILITY,
    Mark,
    Marks,
    of_freed_id,
    of_named_visit,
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
                if key.subject_id and source in own and known.has(of_freed_id(*visit[:3]), places):
                    yield of_named_visit(*visit, key.subject_id)
                else:
                    yield of_visit(*visit)
                if row.id_names_visit and key.observed_at:
                    yield of_visit(study, source, key.record_id or "", None)
            for source in joined.with_others(sources.without_file(row.source)) if key.subject_id else ():
                yield of_person(source, key.subject_id or "")

    def is_erased(row: Row) -> bool:
        if row.same_as == ERASED:
            return True
        places, born = places_at(row.facility), birth_year(row)
        return any(
            known.has(mark, places, born if _is_typed(mark, row) else None) for mark in marks(row, places)
        )

    doubted = known.may_concern(rows["record_id"]) | known.may_concern(rows["subject_id"])
    for name in ("same_as", "former_key"):
        doubted |= rows[name].is_valid().to_numpy(zero_copy_only=False)
    found[doubted] = list(map(is_erased, as_rows(rows.filter(doubted))))
    return found


def _is_typed(mark: Mark, row: Row) -> bool:
    """An id that a registry made is never another woman's, whatever her age."""
    return not (row.id_names_person if mark.kind == "person" else row.id_names_visit)
