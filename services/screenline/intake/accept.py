"""Checks a whole upload, stores it with its number of batches, and only then hands the batches over."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import msgspec
import sqlalchemy as sa

from screenline.bootstrap import Context
from screenline.formats.mapping import parse_mapping
from screenline.formats.reading import Reading, read
from screenline.messages import BatchSubmitted
from screenline.scoring.preview import preview
from screenline.store import locks, mappings, uploads
from screenline.store.keys import scope_to_file
from screenline.store.mappings import MappingFile
from screenline.studies.definition import Study
from screenline.web.bodies import Sent

BATCH_RECORDS = 10_000
BATCH_CELLS = 400_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Intake:
    context: Context
    publish: Callable[[Iterable[BatchSubmitted]], object]
    """Returns once every batch is durable, or raises `Unavailable`."""

    def dry_run(self, study: str, sent: Sent, mapping: MappingFile | None) -> Any:
        """What an upload would give. Stores nothing."""
        release = self.context.registry.serving(study)
        with _read(release.study, sent, mapping) as reading:
            return msgspec.to_builtins(preview(reading, self.context.registry.scorer(release)))

    def accept(self, district: str, study: str, sent: Sent, mapping: MappingFile | None) -> dict[str, Any]:
        """Take an upload, and return its progress. Sending it again completes it, and stores nothing twice."""
        db, definition = self.context.db, self.context.registry.serving(study).study
        file_hash = sent.file_hash(db, district)
        with _read(definition, sent, mapping) as reading:
            upload = self._register(district, definition, file_hash, mapping, reading)
            with db.read() as connection:
                stored = {batch.number for batch in uploads.stored_batches(connection, upload.id)}
            self.publish(
                BatchSubmitted(
                    study=study, upload=upload.id, number=number, rows=scope_to_file(rows, file_hash)
                )
                for number, rows in enumerate(reading.batches(upload.batch_size))
                if number not in stored
            )
        log.info("upload accepted", extra={"upload": upload.id, "study": study, "records": upload.received})
        with db.write(durable=False) as connection:
            return uploads.progress(connection, uploads.accept(connection, upload.id))

    def _register(
        self, district: str, study: Study, file_hash: str, mapping: MappingFile | None, reading: Reading
    ) -> sa.Row:
        db, received = self.context.db, reading.summary.received
        size = min(BATCH_RECORDS, BATCH_CELLS // len(study.fields))
        read_as = (mapping.name, mapping.text) if mapping else ()
        upload = {
            "id": db.digest("upload", study.name, file_hash, *read_as).hex(),
            "district": district,
            "study": study.name,
            "received": received,
            "batch_size": size,
            "batches": -(-received // size),
            "summary": msgspec.to_builtins(reading.summary),
        }
        with db.write(locks.intake(district)) as connection:
            if mapping:
                version = mappings.keep(connection, district, study.name, mapping, listed=False)
                upload |= {"mapping": mapping.name, "mapping_version": version}
            return uploads.register(connection, upload)


def _read(study: Study, sent: Sent, mapping: MappingFile | None) -> Reading:
    return read(study, sent.files, parse_mapping(mapping.text, mapping.name) if mapping else None)
