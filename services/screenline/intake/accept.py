"""Checks a whole upload, stores it with its number of batches, and only then hands the batches over."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa
from fastapi.concurrency import run_in_threadpool

from screenline.bootstrap import Context
from screenline.errors import Refused
from screenline.formats.mapping import parse_mapping
from screenline.formats.reading import Reading, read
from screenline.messages import BatchSubmitted
from screenline.scoring.preview import preview
from screenline.store import locks, mappings, uploads
from screenline.store.keys import scope_to_file
from screenline.store.mappings import MappingFile
from screenline.studies.definition import Study
from screenline.web.bodies import Sent
from screenline.web.gathering import Gathering

BATCH_RECORDS = 10_000
BATCH_CELLS = 400_000
SMALL_BYTES = 8_192
"""Uploads up to this size that come together are taken together."""

log = logging.getLogger(__name__)


class Offer(NamedTuple):
    district: str
    study: str
    sent: Sent
    mapping: MappingFile | None


class Intake:
    def __init__(self, context: Context, publish: Callable[[Iterable[BatchSubmitted]], object]) -> None:
        """`publish` returns once every batch is durable, or raises `Unavailable`."""
        self.context, self.publish = context, publish
        self._small = Gathering(self._accept_all)

    def dry_run(self, offer: Offer) -> Any:
        """What an upload would give. Stores nothing."""
        release = self.context.registry.serving(offer.study)
        with _read(release.study, offer) as reading:
            return msgspec.to_builtins(preview(reading, self.context.registry.scorer(release)))

    def accept(self, offer: Offer) -> str:
        """Take an upload, and return its id. Sending it again completes it, and stores nothing twice."""
        [result] = self._accept_all([offer])
        if isinstance(result, Refused):
            raise result
        return result

    async def accept_soon(self, offer: Offer) -> str:
        """As `accept`, without blocking."""
        if offer.sent.size <= SMALL_BYTES:
            return await self._small.join((offer.district, offer.study), offer)
        return await run_in_threadpool(self.accept, offer)

    def _accept_all(self, offers: list[Offer]) -> list[str | Refused]:
        """The offers are of one district and study. One that is refused does not hold up the others."""
        db, release = self.context.db, self.context.registry.serving(offers[0].study)
        study = release.study
        earlier = self.context.registry.earlier_versions(study.name, release.id) - {study.version}
        results: list[str | Refused] = []
        taken: dict[str, tuple[Offer, Reading]] = {}
        with ExitStack() as readings:
            for offer in offers:
                upload = self._id(offer, study.version)
                try:
                    taken[upload] = offer, readings.enter_context(_read(study, offer))
                    results.append(upload)
                except Refused as refusal:
                    results.append(refusal)
            if not taken:
                return results
            other_ids = {
                upload: [self._id(offer, version) for version in earlier]
                for upload, (offer, _) in taken.items()
            }
            with db.write(locks.intake(offers[0].district)) as connection:
                described = [_describe(connection, study, upload, *parts) for upload, parts in taken.items()]
                sizes = uploads.register(connection, offers[0].district, described, other_ids)
                stored = uploads.stored_places(connection, list(taken))
            messages = (
                message
                for upload, parts in taken.items()
                for message in self._batches(upload, sizes[upload], *parts)
            )
            self.publish(message for message in messages if (message.upload, message.number) not in stored)
        with db.write(durable=False) as connection:
            uploads.accept(connection, list(taken))
        for row in described:
            log.info(
                "upload accepted",
                extra={"upload": row["id"], "study": study.name, "records": row["received"]},
            )
        return results

    def _id(self, offer: Offer, study_version: str) -> str:
        """Another version of the study may find other fields in the same file, so it must read it anew."""
        db, mapping = self.context.db, (offer.mapping.name, offer.mapping.text) if offer.mapping else ()
        return db.digest("upload", study_version, offer.sent.file_hash(db, offer.district), *mapping).hex()

    def _batches(self, upload: str, size: int, offer: Offer, reading: Reading) -> Iterator[BatchSubmitted]:
        file_hash = offer.sent.file_hash(self.context.db, offer.district)
        for number, rows in enumerate(reading.batches(size)):
            yield BatchSubmitted(
                study=offer.study, upload=upload, number=number, rows=scope_to_file(rows, file_hash)
            )


def _describe(
    connection: sa.Connection, study: Study, upload: str, offer: Offer, reading: Reading
) -> dict[str, Any]:
    size, mapping = min(BATCH_RECORDS, BATCH_CELLS // len(study.fields)), offer.mapping
    return {
        "id": upload,
        "study": study.name,
        "mapping": mapping and mapping.name,
        "mapping_version": mapping
        and mappings.keep(connection, offer.district, study.name, mapping, listed=False),
        "received": reading.summary.received,
        "batch_size": size,
        "batches": -(-reading.summary.received // size),
        "summary": msgspec.to_builtins(reading.summary),
    }


def _read(study: Study, offer: Offer) -> Reading:
    mapping = offer.mapping
    return read(study, offer.sent.files, parse_mapping(mapping.text, mapping.name) if mapping else None)
