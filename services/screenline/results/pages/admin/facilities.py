"""The admin's page of facilities."""

import msgspec
from fastapi import Request, Response

from screenline.care.access import Caller
from screenline.care.facility_lists import Entry
from screenline.errors import Refused
from screenline.usecases.admin import facilities
from screenline.web.access import context_of
from screenline.web.forms import Text, one_file, status_of
from screenline.web.pages import page_router, render
from screenline.web.sessions import Admin, Fields

TEMPLATES = "results/pages/templates/admin"

router = page_router()


@router.get("/facilities")
def show_facilities(request: Request, caller: Admin) -> Response:
    return _page(request, caller)


@router.post("/facilities")
def load_list(request: Request, caller: Admin, fields: Fields) -> Response:
    try:
        entries = facilities.read_entries(one_file(fields))
        loaded = facilities.load_list(context_of(request), caller, entries)
    except Refused as error:
        return _page(request, caller, error)
    if loaded.applied:
        return _page(request, caller, loaded=loaded)
    carried = msgspec.json.encode(entries).decode()
    return render(
        request,
        f"{TEMPLATES}/merges.html",
        merges=loaded.merges,
        erased_visits=loaded.erased_visits,
        carried=carried,
    )


@router.post("/facilities/merge")
def confirm_merges(request: Request, caller: Admin, entries: Text = "") -> Response:
    try:
        listed = msgspec.json.decode(entries, type=list[Entry])
        loaded = facilities.load_list(context_of(request), caller, listed, merge=True)
    except msgspec.MsgspecError:
        return _page(request, caller, Refused("the form is damaged: load the list again"))
    except Refused as error:
        return _page(request, caller, error)
    return _page(request, caller, loaded=loaded)


def _page(
    request: Request, caller: Caller, error: Refused | None = None, loaded: facilities.Loaded | None = None
) -> Response:
    return render(
        request,
        f"{TEMPLATES}/facilities.html",
        status_of(error),
        facilities=facilities.list_facilities(context_of(request), caller),
        refusal=str(error or ""),
        loaded=loaded,
    )
