"""Reads an upload for the server: with what only the server knows of its rows, and only if it is this study's."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.care.access import Caller
from screenline.errors import NoColumns, OtherStudy, Refused
from screenline.formats.reading import Reading, read
from screenline.formats.summary import Summary
from screenline.store.records import contacts, incoming
from screenline.store.records.sources import holding, scope_to_file
from screenline.studies.definition import Study
from screenline.usecases.context import Context
from screenline.usecases.intake.files import SentFiles
from screenline.usecases.intake.placing import Places

FEW_FIELDS = 2
"""A file with no more of a study's fields than this may well be another study's."""


class UploadRequest(NamedTuple):
    caller: Caller
    study: str
    sent: SentFiles


def read_upload(context: Context, study: Study, request: UploadRequest) -> Reading:
    sent = request.sent

    def stored(record_ids: list[str]) -> set[str]:
        """A visit that its registry has taken back is a record only if we hold it, and so have readings to remove."""
        with context.db.read() as connection:
            return {row.record_id for row in holding(connection, request.caller, study.name, record_ids)}

    mapping = sent.mapping.parsed if sent.mapping else None
    try:
        reading = read(study, sent.files, mapping, removals=stored, zone=context.settings.timezone)
    except NoColumns:
        _refuse_if_another_fits(context, study, sent, found=set())
        raise
    if len(found := _fields_found(study, reading.summary)) <= FEW_FIELDS:
        try:
            _refuse_if_another_fits(context, study, sent, found)
        except Refused:
            reading.close()
            raise
    return reading


def batches_of(
    reading: Reading, size: int, sent: SentFiles, file_hash: str, same_as: pa.Array | None, places: Places
) -> Iterator[pa.RecordBatch]:
    """`same_as` holds the visit that each record became when the same file was sent before."""
    by_registry = bool(reading.summary.registry) and not (sent.mapping and sent.mapping.parsed.unique_ids)
    for number, rows in enumerate(reading.batches(size, narrow=True)):
        rows = scope_to_file(rows, file_hash)
        if reading.summary.has_contacts:
            rows = rows.drop_columns(contacts.COLUMNS)
        if places.ids:
            rows = rows.append_column("_facility_id", facility_ids(rows, places))
        if rows["_names_visit"].true_count:
            names_visit = pc.and_not(rows["_names_visit"].fill_null(False), rows["numbered"])
            rows = rows.set_column(rows.schema.get_field_index("_names_visit"), "_names_visit", names_visit)
            if by_registry:
                rows = rows.append_column("_registry_made", names_visit)
        if same_as is not None:
            rows = rows.append_column("_same_as", same_as.slice(number * size, len(rows)))
        yield rows


def prepared(reading: Reading, size: int, sent: SentFiles, places: Places) -> Iterator[pa.RecordBatch]:
    """Its records in the shape of stored ones, only to compare them with those. Their sources lack the file's hash."""
    for records in batches_of(reading, size, sent, "", None, places):
        yield incoming.prepare([incoming.Part(records, 0, datetime.now(UTC))])


def facility_ids(records: pa.RecordBatch, places: Places) -> pa.Array:
    texts, ids = pa.array(list(places.ids), pa.string()), pa.array(places.ids.values(), pa.int64())
    return ids.take(pc.index_in(records["_facility"], texts))


def file_rows(reading: Reading) -> np.ndarray:
    return np.concatenate(
        [np.zeros(0, np.int64), *(rows["row"].to_numpy() for rows in reading.batches(2**16, narrow=True))]
    )


def _refuse_if_another_fits(context: Context, study: Study, sent: SentFiles, found: set[str]) -> None:
    """An age alone must not make a file about mood pass for vital signs. A field of this study's own does."""
    if sent.study_is_sure:
        return
    fits = {}
    for other in context.catalog.studies().values():
        if other.name != study.name and found <= other.fields.keys():
            with suppress(Refused), read(other, sent.files) as reading:
                fits[other] = len(_fields_found(other, reading.summary))
    best = max(fits, key=fits.__getitem__, default=None)
    if best and fits[best] > max(2 * len(found), FEW_FIELDS):
        ours = f"only {' and '.join(map(study.label, sorted(found)))}" if found else "none of the columns"
        raise OtherStudy(
            f"this file has {ours} of {study.name}, but {fits[best]} columns of {best.name}"
            f"{f' ({best.title})' if best.title else ''}: send it as that study",
            study=best.name,
        )


def _fields_found(study: Study, summary: Summary) -> set[str]:
    return {origin.field for origin in summary.columns} & study.fields.keys()
