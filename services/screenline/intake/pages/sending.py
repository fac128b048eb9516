"""The page of files: the form that checks and sends one, and the list of those that were sent."""

from contextlib import suppress
from typing import Any

from fastapi import Request, Response

from screenline.care.access import Caller
from screenline.errors import NoColumns, OtherStudy, Refused
from screenline.formats.columns.choices import Choices
from screenline.intake.accepting import intake_of
from screenline.intake.pages import columns
from screenline.intake.pages.form import UploadForm, parse_form, seal
from screenline.scoring import wording
from screenline.studies.definition import Study
from screenline.usecases.intake.accept import accept_upload
from screenline.usecases.intake.choices import Instructions, follow, save_choices
from screenline.usecases.intake.mappings import SavedMapping, list_mappings
from screenline.usecases.intake.placing import facilities_of, sending_for
from screenline.usecases.intake.progress import list_uploads
from screenline.usecases.intake.reading import UploadRequest
from screenline.usecases.intake.review import review_upload
from screenline.web.access import context_of
from screenline.web.bodies import Files
from screenline.web.pages import page_router, render, see
from screenline.web.problems import describe
from screenline.web.sessions import Admin, Anyone, Fields, Uploader

LISTED = 20

router = page_router()


@router.get("/uploads")
def show_uploads(request: Request, caller: Anyone, cursor: str | None = None) -> Response:
    return _page(request, caller, cursor=cursor, form=None)


@router.post("/uploads")
def check_or_send(request: Request, caller: Uploader, fields: Fields, sent: Files) -> Response:
    context = context_of(request)
    form = parse_form(context, fields, sent)
    asked = UploadRequest(sending_for(context, caller, form.facility), form.study, sent)
    if "checked" not in fields:
        return _check(request, caller, asked, form)
    # The check that follows says why a file is refused.
    with suppress(Refused):
        follow(context, asked, form.said)
        if fields["checked"] == seal(context, form, sent):
            return see(f"/uploads/{accept_upload(context, asked, intake_of(request).publish)}")
    return _check(request, caller, asked, form, not_sent=True)


@router.post("/uploads/choices")
def save_as_mapping(request: Request, caller: Admin, fields: Fields, sent: Files) -> Response:
    """Then the file is checked with the saved mapping."""
    context = context_of(request)
    form = parse_form(context, fields, sent)
    asked = UploadRequest(sending_for(context, caller, form.facility), form.study, sent)
    try:
        follow(context, asked, form.said)
        if fields.get("saved") != seal(context, form, sent):
            raise Refused("the file or your choices have changed since the last check")
        name = save_choices(context, caller, form.study, sent.mapping, str(fields.get("save_as", "")).strip())
    except Refused as refusal:
        return _check(request, caller, asked, form, not_saved=str(refusal))
    return _check(request, caller, asked, form._replace(said=Instructions(name, None, Choices())), saved=True)


def _check(
    request: Request, caller: Caller, asked: UploadRequest, form: UploadForm, **news: object
) -> Response:
    context = context_of(request)
    review = review_upload(context, asked, form.said)
    shown: dict[str, Any] = {
        "form": form,
        "review": review,
        "news": news,
        "file_name": asked.sent.name,
        "source": asked.sent.source,
        "seal": seal(context, form, asked.sent),
        "other_study": review.refusal.study if isinstance(review.refusal, OtherStudy) else None,
        "unknown_headers": isinstance(review.refusal, NoColumns),
    }
    if review.check or review.overview:
        study = context.catalog.serving(form.study).study
        problems = review.check.preview.problems if review.check else []
        shown["problems"] = [(one, wording.problems(study, one.causes, for_staff=True)) for one in problems]
        if review.overview:
            shown["target_groups"] = columns.target_groups(study)
            shown["columns"] = columns.shown_columns(study, review.overview, context.settings.timezone)
    return _page(request, caller, describe(review.refusal)[0] if review.refusal else 200, **shown)


def _page(
    request: Request, caller: Caller, status: int = 200, cursor: str | None = None, **shown: Any
) -> Response:
    context = context_of(request)
    studies, saved = context.catalog.studies(), list_mappings(context, caller)
    listed, older = list_uploads(context, caller, cursor, LISTED)
    return render(
        request,
        "intake/templates/uploads.html",
        status,
        studies=studies,
        kinds=_kinds(studies, saved),
        facilities=facilities_of(context, caller),
        uploads=listed,
        cursor=cursor,
        older=older,
        **shown,
    )


def _kinds(studies: dict[str, Study], saved: list[SavedMapping]) -> dict[str, str]:
    """Each study, alone and with each of its mappings: one choice, so that the two cannot disagree."""
    kinds = {}
    for name, study in studies.items():
        kinds[name] = title = study.title or name
        kinds |= {
            f"{name}/{one.name}": f"{title}, with the mapping {one.name}"
            for one in saved
            if one.study == name
        }
    return kinds
