"""Checks a whole upload, stores it with its number of batches, and only then hands the batches over."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import sqlalchemy as sa

from screenline.errors import Refused
from screenline.formats.reading import Reading
from screenline.formats.words import tidy
from screenline.messages import BatchSubmitted
from screenline.store.access import mappings
from screenline.store.engine import locks
from screenline.store.pipeline import uploads
from screenline.store.records import contacts
from screenline.studies.definition import Study
from screenline.usecases.context import Context
from screenline.usecases.intake.earlier.other_clinic import refuse_another_clinics
from screenline.usecases.intake.earlier.same_file import same_files
from screenline.usecases.intake.placing import Places, make_places
from screenline.usecases.intake.reading import UploadRequest, batches_of, read_upload

BATCH_RECORDS = 10_000
BATCH_CELLS = 400_000

Publish = Callable[[Iterable[BatchSubmitted]], object]
"""Returns once every batch is durable, or raises `Unavailable`."""

log = logging.getLogger(__name__)


class Checked(NamedTuple):
    request: UploadRequest
    reading: Reading
    file_hash: str
    same_as: pa.Array | None
    places: Places


def accept_uploads(context: Context, requests: list[UploadRequest], publish: Publish) -> list[str | Refused]:
    """Take uploads of one district and study, and return each one's id, or why it was refused.

    Sending one again completes it, and stores nothing twice.
    """
    district, deployment = requests[0].caller.district, context.catalog.serving(requests[0].study)
    answers: list[str | Refused] = []
    taken: dict[str, Checked] = {}
    behind: dict[str, datetime] = {}
    with ExitStack() as readings:
        read = [_read(context, deployment.study, request, readings) for request in requests]
        # Looked up after the reading, which is slow, so that an upload of the same file meanwhile is found.
        with context.db.read() as connection:
            earlier = same_files(context, connection, deployment, requests)
            for request, same, one in zip(requests, earlier, read, strict=True):
                try:
                    if isinstance(one, Refused):
                        raise one
                    reading, places = one
                    same_as = same.visits(connection, reading, places)
                    if same.is_new:
                        refuse_another_clinics(connection, request, reading, places)
                except Refused as refusal:
                    answers.append(refusal)
                    continue
                taken[same.upload] = Checked(request, reading, same.file_hash, same_as, places)
                if place := same.first_place():
                    behind[same.upload] = place
                answers.append(same.upload)
        if not taken:
            return answers

        size, now = min(BATCH_RECORDS, BATCH_CELLS // len(deployment.study.fields)), context.now()
        with context.db.write(locks.intake(district)) as connection:
            described = [
                _describe(connection, upload, checked, size, now) for upload, checked in taken.items()
            ]
            sizes = uploads.register(connection, district, described, behind, now)
            stored = uploads.stored_places(connection, taken)
        for upload, checked in taken.items():
            if checked.reading.summary.has_contacts:
                _hold_contacts(context, upload, checked.reading, sizes[upload], stored)
        messages = (
            one for upload, checked in taken.items() for one in _messages(upload, checked, sizes[upload])
        )
        publish(message for message in messages if (message.upload, message.number) not in stored)
    with context.db.write(durable=False) as connection:
        uploads.change(connection, taken, accepted=True)
    for row in described:
        log.info(
            "upload accepted", extra={"upload": row["id"], "study": row["study"], "records": row["received"]}
        )
    return answers


def accept_upload(context: Context, request: UploadRequest, publish: Publish) -> str:
    [answer] = accept_uploads(context, [request], publish)
    if isinstance(answer, Refused):
        raise answer
    return answer


def _read(
    context: Context, study: Study, request: UploadRequest, readings: ExitStack
) -> tuple[Reading, Places] | Refused:
    try:
        reading = readings.enter_context(read_upload(context, study, request))
        return reading, make_places(context, request.caller, reading)
    except Refused as refusal:
        return refusal


def _hold_contacts(
    context: Context, upload: str, reading: Reading, size: int, stored: set[tuple[str, int]]
) -> None:
    for number, records in enumerate(reading.batches(size, narrow=True)):
        if (upload, number) not in stored:
            with context.db.write() as connection:
                contacts.hold(connection, upload, number, records)


def _messages(upload: str, checked: Checked, size: int) -> Iterator[BatchSubmitted]:
    request, reading, file_hash, same_as, places = checked
    for number, rows in enumerate(batches_of(reading, size, request.sent, file_hash, same_as, places)):
        yield BatchSubmitted(study=request.study, upload=upload, number=number, rows=rows)


def _describe(
    connection: sa.Connection, upload: str, checked: Checked, size: int, now: datetime
) -> dict[str, Any]:
    (caller, study, sent), summary = checked.request, checked.reading.summary
    version = None
    if mapping := sent.mapping:
        version = mappings.keep(connection, caller.district, study, mapping.name, mapping.text, False, now)
    return {
        "id": upload,
        "study": study,
        "file_name": tidy(sent.name)[:200] or None,
        "file_hash": checked.file_hash,
        "sender": caller.actor,
        "facilities": caller.facilities and sorted(caller.facilities),
        "mapping": mapping and mapping.name,
        "mapping_version": version,
        "received": summary.received,
        "batch_size": size,
        "batches": -(-summary.received // size),
        "summary": msgspec.to_builtins(summary),
    }
