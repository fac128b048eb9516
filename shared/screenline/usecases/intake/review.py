"""All that the sender is shown before she sends a file, also when it cannot be read yet. It stores nothing."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from screenline.errors import OtherStudy, Refused
from screenline.formats.columns.overview import Overview, overview
from screenline.formats.columns.planner import planner_for
from screenline.formats.columns.registries import PROBLEM_ROWS
from screenline.formats.mapping import NO_MAPPING
from screenline.store.pipeline import uploads
from screenline.store.records import sources
from screenline.store.records.removing import erased_rows
from screenline.usecases.admin.sources import list_sources
from screenline.usecases.context import Context
from screenline.usecases.intake.check import Check, check_upload
from screenline.usecases.intake.choices import Instructions, follow, is_unsaved
from screenline.usecases.intake.progress import ListedUpload, Upload, list_uploads, read_progress
from screenline.usecases.intake.reading import UploadRequest

RECENT_UPLOADS = 100
FHIR = "FHIR"


class KnownSource(NamedTuple):
    name: str
    latest: ListedUpload | None
    """Its last file, if that is recent, which helps the sender to recognise it."""


@dataclass
class Review:
    """It holds patients' values, perhaps their names: it is for the sender's screen alone."""

    check: Check | None = None
    refusal: Refused | None = None
    overview: Overview | None = None
    lacking: list[str] = field(default_factory=list)
    """The labels of the fields that a record needs, and that no column is read as."""
    values_hidden: bool = False
    """The overview's values were taken out, since some may be of a person who was erased."""
    sources: list[KnownSource] | None = None
    """Those that the file may be from. None where its mapping or its rows say so."""
    needs_source: bool = False
    """It could be from more than one clinic or register, and the sender has not said which."""
    unsaved: bool = False
    """It is read with choices that an admin could save."""
    earlier: Upload | None = None
    """The last upload of the same file that still stands."""

    @property
    def can_send(self) -> bool:
        if self.check is None or self.needs_source or self.check.effect.sent_before:
            return False
        return self.check.preview.received > self.check.effect.erased


def review_upload(context: Context, request: UploadRequest, said: Instructions) -> Review:
    caller, study, sent = request
    review = Review()
    try:
        follow(context, request, said)
        review.check = check_upload(context, request)
    except Refused as refusal:
        review.refusal = refusal
    if isinstance(review.refusal, OtherStudy):
        return review
    review.earlier = _earlier_upload(context, request)
    registry = review.check.preview.summary.registry if review.check else ""
    # Problem rows name their own source, and their columns are ours.
    if registry == PROBLEM_ROWS.name:
        return review

    with suppress(Refused):
        mapping = sent.mapping.parsed if sent.mapping else NO_MAPPING
        planner = planner_for(context.catalog.serving(study).study, mapping)
        if review.check:
            review.lacking = list(map(planner.label, planner.needed(review.check.preview.summary.missing)))
        # FHIR has codes, not columns.
        if registry != FHIR:
            review.overview = overview(planner.study, sent.files, mapping)
    review.unsaved = bool(said.choices and sent.mapping and is_unsaved(context, caller, study, sent.mapping))
    if not said.mapping:
        review.sources = _known_sources(context, request)
        review.needs_source = said.source is None and _source_is_in_doubt(context, request, review)
    if review.overview and _may_show_erased(context, request, review, review.overview):
        review.values_hidden = True
        for column in review.overview.columns:
            column.examples, column.became = [], []
    return review


def _earlier_upload(context: Context, request: UploadRequest) -> Upload | None:
    with context.db.read() as connection:
        found = uploads.of_files(connection, [request.sent.file_hash(context.db, request.caller.district)])
    standing = [
        one
        for one in found
        if one.study == request.study
        and not one.withdrawn_at
        and uploads.is_within_reach(request.caller, one)
    ]
    return read_progress(context, request.caller, standing[-1].id) if standing else None


def _known_sources(context: Context, request: UploadRequest) -> list[KnownSource]:
    recent = list_uploads(context, request.caller, None, RECENT_UPLOADS)[0]
    latest = {one.mapping.name if one.mapping else "": one for one in reversed(recent)}
    return [KnownSource(one.name, latest.get(one.name)) for one in list_sources(context, request.caller)]


def _source_is_in_doubt(context: Context, request: UploadRequest, review: Review) -> bool:
    """Two clinics may each count from 1. Columns that need matching are a sign of a register of its own."""
    if review.check is None or review.check.effect.sent_before:
        return False
    if review.check.effect.another_clinic:
        return True
    summary = review.check.preview.summary
    with context.db.read() as connection:
        used = sources.of_district(connection, request.caller.district)
    if request.sent.mapping:
        return bool(used)
    has_named_source = any(used)
    return has_named_source and (summary.has_ids or summary.has_subjects)


def _may_show_erased(context: Context, request: UploadRequest, review: Review, shown: Overview) -> bool:
    """Until the file's ids and its source are known, any value that is an erased id counts as a sign."""
    if review.earlier and review.earlier.counts.get("erased"):
        return True
    if review.check:
        summary = review.check.preview.summary
        if review.check.effect.erased or (summary.has_ids and not review.needs_source):
            return bool(review.check.effect.erased)
    texts = {text for column in shown.columns for text in column.examples}
    with context.db.read() as connection:
        return erased_rows.holds_erased_id(
            context.db, connection, request.caller.district, request.study, texts
        )
