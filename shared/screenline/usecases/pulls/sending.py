"""Sends a registry's records to intake, as an upload like any other."""

import io
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
import pyarrow as pa
import sqlalchemy as sa

from screenline.errors import NoColumns, Refused, Unavailable
from screenline.messages import BatchSubmitted
from screenline.store.pipeline import uploads
from screenline.usecases.intake.accept import Publish, accept_upload
from screenline.usecases.intake.files import MappingFile, SentFiles
from screenline.usecases.intake.placing import sending_for
from screenline.usecases.intake.reading import UploadRequest
from screenline.usecases.pulls.claims import Claim, Interrupted

PATIENCE = 600
"""Seconds to wait for an upload to be stored."""
MOST_REFUSALS = 100
"""Refused records are told from the others by halving. Past this many tries, they are set aside in groups."""


class Record(NamedTuple):
    """All that a registry holds under one id. That is a visit's id, or what its visits' ids start with."""

    id: str
    lines: bytes = b""
    """NDJSON, in the shape of the registry's own export."""
    removed_as: str = ""
    """`deleted` or `rejected`, where the registry says so."""
    fault: str = ""
    """Why it cannot be read."""
    may_be_unrelated: bool = False
    """It is no fault if it holds nothing of the study's."""


def as_files(records: Iterable[Record], mapping: MappingFile) -> SentFiles:
    content = io.BytesIO(b"".join(record.lines for record in records))
    sent = SentFiles([content], mapping, f"Pulled from {mapping.name}")
    # A record that is changed back has its old bytes again, and must not pass for a file that was sent before.
    sent.digest = secrets.token_hex()
    return sent


class Sender:
    def __init__(self, claim: Claim, publish: Publish) -> None:
        self._claim, self._publish = claim, publish
        self._caller = sending_for(claim.context, claim.caller, claim.source.definition.get("facility"))
        self._refusals = 0
        self.uploads: list[str] = []
        self.faults: dict[str, str] = {}
        """By their ids, why records were refused."""

    def send(self, records: Sequence[Record]) -> None:
        """A record that is refused holds up no other."""
        if not records:
            return
        context, source = self._claim.context, self._claim.source
        sent = as_files(records, MappingFile(source.name, source.mapping))
        sent.study_is_sure = True
        try:
            request = UploadRequest(self._caller, source.study, sent)
            self.uploads.append(accept_upload(context, request, self._hand_over))
        except NoColumns:
            fault = "none of the study's fields is there"
            self.faults |= {record.id: fault for record in records if not record.may_be_unrelated}
        except Refused as refusal:
            self._refusals += 1
            if len(records) == 1 or self._refusals > MOST_REFUSALS:
                self.faults |= {record.id: str(refusal)[:300] for record in records}
            else:
                self.send(records[: len(records) // 2])
                self.send(records[len(records) // 2 :])

    def stored(self) -> list[sa.Row]:
        """The uploads, once each of their batches is in the database."""
        deadline = time.monotonic() + PATIENCE
        while True:
            with self._claim.context.db.read() as connection:
                found = list(uploads.find_all(connection, self.uploads).values())
                if len(uploads.stored_places(connection, self.uploads)) == sum(one.batches for one in found):
                    return found
            if time.monotonic() > deadline or any(one.cause or one.withdrawn_at for one in found):
                raise Unavailable("the records were fetched, but not stored: is the dispatcher running?")
            if self._claim.stopping.wait(0.05):
                raise Interrupted("the server is stopping")

    def _hand_over(self, messages: Iterable[BatchSubmitted]) -> None:
        self._publish(self._as_whole_visits(messages))

    def _as_whole_visits(self, messages: Iterable[BatchSubmitted]) -> Iterator[BatchSubmitted]:
        """A pull gives a visit as it stands now. So it outranks what came before, whatever the registry's clock says,
        and a value or a reading that it no longer has is gone.
        """
        claim = self._claim
        fields = claim.context.catalog.serving(claim.source.study).study.fields
        for message in messages:
            rows = message.rows
            with claim.writing(durable=False) as connection:
                filled = {name for name in fields.keys() & rows.schema.names if _has_values(rows[name])}
                claim.change(connection, fields=sorted(filled.union(claim.source.fields)))
            never_given = " ".join(name for name in fields if name not in claim.source.fields)
            for name in (name for name in fields if name not in rows.schema.names):
                rows = rows.append_column(name, pa.nulls(len(rows), pa.string()))
            for name, value in {
                "edited_at": None,
                "_reading_ids": None,
                "_lacks": never_given or None,
            }.items():
                column = pa.repeat(pa.scalar(value, rows[name].type), len(rows))
                rows = rows.set_column(rows.schema.get_field_index(name), name, column)
            yield msgspec.structs.replace(message, rows=rows)


def _has_values(column: pa.Array) -> bool:
    return column.null_count < len(column)
