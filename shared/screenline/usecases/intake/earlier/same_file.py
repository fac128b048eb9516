"""Recognises a file that was sent before. Its rows are then the same visits, under any mapping or study version."""

from collections.abc import Iterator
from datetime import datetime
from itertools import chain

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from screenline.errors import Conflict
from screenline.formats.chunks import stand_once
from screenline.formats.reading import Reading
from screenline.formats.summary import Summary
from screenline.store.access import mappings
from screenline.store.catalog import Deployment
from screenline.store.pipeline import members, uploads
from screenline.store.records.incoming import ERASED
from screenline.store.records.removing import erasure
from screenline.usecases.context import Context
from screenline.usecases.intake.earlier import longer_file
from screenline.usecases.intake.files import MappingFile
from screenline.usecases.intake.placing import Places
from screenline.usecases.intake.reading import UploadRequest, file_rows


def same_files(
    context: Context, connection: sa.Connection, deployment: Deployment, requests: list[UploadRequest]
) -> list["SameFile"]:
    """One for each of these requests, which are of one district and study."""
    district = requests[0].caller.district
    hashes = [request.sent.file_hash(context.db, district) for request in requests]
    old_ids = [list(_ids_of_0_1_0(context, connection, deployment, district, one)) for one in hashes]
    by_hash = uploads.of_files(connection, hashes)
    old = uploads.find_all(connection, chain(*old_ids)) if any(old_ids) else {}
    found = []
    for request, file_hash, ids in zip(requests, hashes, old_ids, strict=True):
        earlier = [one for one in by_hash if one.file_hash == file_hash] + [
            old[id] for id in ids if id in old
        ]
        found.append(SameFile(context, deployment, request, file_hash, earlier))
    return found


class SameFile:
    """One request's place among the earlier uploads of its bytes."""

    def __init__(
        self,
        context: Context,
        deployment: Deployment,
        request: UploadRequest,
        file_hash: str,
        earlier: list[sa.Row],
    ) -> None:
        self._context, self._request, self.file_hash = context, request, file_hash
        ours = {one.id: one for one in earlier if one.study == request.study and self._may_be_same(one)}
        places = (f"at {facility}" for facility in sorted(request.caller.facilities or ()))
        self.upload = _id(context, deployment.study.version, file_hash, request.sent.mapping, *places)
        """A file that was withdrawn is a new upload when it is sent again."""
        while self.upload in ours and ours[self.upload].withdrawn_at:
            self.upload = context.db.digest("again", self.upload).hex()
        self.is_new = all(one.withdrawn_at for one in ours.values())
        self._earlier = sorted(
            (one for one in ours.values() if one.id != self.upload), key=lambda one: one.arrived_at
        )

    def first_place(self) -> datetime | None:
        """Its earlier place in the order of uploads. Sending Monday's file again must not undo Tuesday's."""
        return max((one.arrived_at for one in self._earlier if not one.withdrawn_at), default=None)

    def visits(self, connection: sa.Connection, reading: Reading, places: Places) -> pa.Array | None:
        """For each record, the visit that its row became before; null where that cannot be told."""
        same_as = self._in_the_same_bytes(connection, reading)
        if reading.numbered and (same_as is None or same_as.null_count):
            in_shorter = longer_file.same_rows(self._context, connection, self._request, reading, places)
            if found := [one for one in (same_as, in_shorter) if one is not None]:
                return pc.coalesce(*found)
        return same_as

    def _in_the_same_bytes(self, connection: sa.Connection, reading: Reading) -> pa.Array | None:
        same_as = None
        for upload in reversed(self._earlier):
            if not self._reads_the_same_rows(connection, upload, reading.summary):
                continue
            stored = members.of_whole_upload(connection, upload)
            in_flight = upload.accepted and not upload.cause and not upload.finished_at
            if (
                in_flight
                and len(stored) < upload.received
                and (upload.mapping or "") != self._request.sent.source
            ):
                raise Conflict(
                    "the same file is still being stored under another mapping: send it when that has ended"
                )
            visits = _unless_erased(connection, stored["visit"].to_numpy())
            found = _by_row(file_rows(reading), stored["row"].to_numpy(), visits)
            if upload.withdrawn_at:  # It may have gone to the wrong source, so only its erasures still count.
                found = pc.if_else(pc.equal(found, ERASED), found, None)
            same_as = found if same_as is None else pc.coalesce(same_as, found)
        return same_as

    def _may_be_same(self, upload: sa.Row) -> bool:
        """Two clinics' short files may have the same bytes."""
        own = self._request.caller.facilities
        return own is None or upload.facilities is None or not own.isdisjoint(upload.facilities)

    def _reads_the_same_rows(self, connection: sa.Connection, upload: sa.Row, now: Summary) -> bool:
        """Two mappings may each take their own sheet of a workbook, or their own visit of a wide row."""
        both = _mapping_of(connection, upload), self._request.sent.mapping
        sheets = {mapping.parsed.sheet for mapping in both if mapping} - {""}
        summaries = msgspec.convert(upload.summary, Summary), now
        dates = [
            {one.column for one in summary.columns if one.field == "observed_at"} for summary in summaries
        ]
        other_dates = both[0] != both[1] and all(dates) and not dates[0] & dates[1]
        one_sheet = not sheets or (
            len(sheets) == 1
            and (all(one and one.parsed.sheet for one in both) or upload.received == now.received)
        )
        return one_sheet and not other_dates


def _mapping_of(connection: sa.Connection, upload: sa.Row) -> MappingFile | None:
    if upload.mapping is None:
        return None
    text = mappings.text_of(connection, upload.district, upload.study, upload.mapping, upload.mapping_version)
    return MappingFile(upload.mapping, text)


def _id(
    context: Context, study_version: str, file_hash: str, mapping: MappingFile | None, *places: str
) -> str:
    """Another version of the study may find other fields in the same file, so it must read it anew."""
    read_with = (mapping.name, mapping.text) if mapping else ()
    return context.db.digest("upload", study_version, file_hash, *read_with, *places).hex()


def _ids_of_0_1_0(
    context: Context, connection: sa.Connection, deployment: Deployment, district: str, file_hash: str
) -> Iterator[str]:
    """It kept no hash of a file, but its uploads' ids follow from one."""
    key, known = (district, deployment.study.name), context.old_mappings
    if key not in known:
        used = uploads.mappings_without_hashes(connection, *key)
        known[key] = [_mapping_of(connection, upload) for upload in used]
    for mapping in known[key]:
        for version in {one.study.version for one in context.catalog.history(deployment.id)}:
            yield _id(context, version, file_hash, mapping)


def _unless_erased(connection: sa.Connection, visits: np.ndarray) -> np.ndarray:
    return np.where(np.isin(visits, erasure.still_stored(connection, visits)), visits, ERASED)


def _by_row(rows: np.ndarray, earlier_rows: np.ndarray, earlier_visits: np.ndarray) -> pa.Array:
    """Several sheets repeat each other's row numbers. Unless all is as before, only a number used once counts."""
    if np.array_equal(rows, earlier_rows):
        return pa.array(earlier_visits, pa.int64())
    usable = stand_once(pa.array(earlier_rows))
    places = pc.index_in(pa.array(rows, mask=~stand_once(pa.array(rows))), pa.array(earlier_rows[usable]))
    return pa.array(earlier_visits[usable], pa.int64()).take(places)
