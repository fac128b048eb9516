"""The check before sending: what an upload would give, and what it would do to what is stored. It stores nothing."""

from collections import Counter

import msgspec
import pyarrow as pa
import sqlalchemy as sa

from screenline.scoring.preview import Preview
from screenline.store.pipeline import uploads
from screenline.store.records import incoming, sources
from screenline.store.records.planning import planner
from screenline.store.records.planning.plan import Fate
from screenline.usecases.context import Context
from screenline.usecases.intake.accept import BATCH_RECORDS
from screenline.usecases.intake.earlier.other_clinic import other_women
from screenline.usecases.intake.earlier.same_file import same_files
from screenline.usecases.intake.placing import find_places
from screenline.usecases.intake.reading import UploadRequest, batches_of, read_upload

NO_BATCH = 2**40
"""The ids of rows that are only checked start here, past those of any stored row."""


class Effect(msgspec.Struct, frozen=True, kw_only=True):
    """Counts of records."""

    new: int = 0
    corrected: int = 0
    unchanged: int = 0
    outdated: int = 0
    erased: int = 0
    another_person: int = 0
    """Those among the corrected that would be replaced by someone with another id, or of another age."""
    another_clinic: bool = False
    """It names no facility and has no mapping, and most of its ids that are stored are other women's."""
    look_alike: dict[str, int] = {}
    """By source: the new records whose id and date another source holds. They would be kept apart."""
    new_facilities: list[str] = []
    """Those that the district does not have yet, so that only its own staff would see their records."""
    sent_before: bool = False
    """This very upload is stored, so sending it changes nothing."""


class Check(msgspec.Struct, frozen=True):
    preview: Preview
    """Of the file's own values, less the rows of people who were erased."""
    effect: Effect


def check_upload(context: Context, request: UploadRequest) -> Check:
    district, deployment = request.caller.district, context.catalog.serving(request.study)
    scorer, counts, look_alike = context.catalog.scorer(deployment), Counter[str](), Counter[str]()
    with read_upload(context, deployment.study, request) as reading, context.db.read() as connection:
        same, preview = same_files(context, connection, deployment, [request])[0], Preview(reading.summary)
        stored = uploads.find_all(connection, [same.upload]).get(same.upload)
        sent_before = bool(stored and stored.finished_at)
        arrived_at = (same.first_place() or context.now()) + uploads.JUST_BEHIND
        places = find_places(connection, request.caller, reading)
        same_as = same.visits(connection, reading, places)
        another_clinic = same.is_new and bool(other_women(connection, request, reading, places))
        has_other_sources = any(
            name != request.sent.source for name in sources.of_district(connection, district)
        )
        for records in batches_of(reading, BATCH_RECORDS, request.sent, same.file_hash, same_as, places):
            rows = incoming.prepare([incoming.Part(records, NO_BATCH, arrived_at)])
            plan = planner.plan(
                context.db, connection, district, request.study, rows, request.caller.facilities
            )
            kept = records.filter(plan.fates != Fate.ERASED)
            preview.add(scorer.study, kept, scorer.results(kept))
            if sent_before:
                counts.update(unchanged=len(kept), erased=len(records) - len(kept))
                continue
            counts.update(plan.counts(), another_person=plan.another_person)
            if has_other_sources:
                look_alike.update(_look_alike(connection, request, rows.filter(plan.fates == Fate.NEW)))
    preview.received += counts["erased"]
    if counts["erased"]:
        preview.counts["erased"] = counts["erased"]
    return Check(
        preview,
        Effect(
            **counts,
            look_alike=dict(look_alike),
            new_facilities=places.new,
            sent_before=sent_before,
            another_clinic=another_clinic,
        ),
    )


def _look_alike(connection: sa.Connection, request: UploadRequest, new: pa.RecordBatch) -> Counter[str]:
    """A source with `#` in it numbers one file's rows, so its ids are like no other's."""
    keys = set(zip(*(new[name].to_pylist() for name in ("source", "record_id", "observed_at")), strict=True))
    own = {source for source, _, _ in keys}
    named = {(record_id, date) for source, record_id, date in keys if not sources.is_numbered(source)}
    held = sources.holding(connection, request.caller, request.study, {record_id for record_id, _ in named})
    return Counter(
        row.source
        for row in held
        if (row.record_id, row.observed_at) in named
        and row.source not in own
        and not sources.is_numbered(row.source)
    )
