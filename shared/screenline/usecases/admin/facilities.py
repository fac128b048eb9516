"""A district's facilities, and the list that names them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import BinaryIO

import msgspec
import sqlalchemy as sa

from screenline.care.access import Caller, clinicians_by_facility
from screenline.care.facilities import Directory
from screenline.care.facility_lists import Entry, Plan, plan_list
from screenline.errors import Refused
from screenline.formats import limits
from screenline.formats.readers.lists import MOST_BYTES, read_list
from screenline.formats.summary import counted
from screenline.formats.words import spelling, tidy
from screenline.store.access import audit, facilities, tokens
from screenline.store.care.events import Cause
from screenline.store.engine import locks
from screenline.store.records.removing import marked
from screenline.store.records.writing import merged_facilities
from screenline.usecases.admin.erasure import erase_marked
from screenline.usecases.backup.journal import update_journal
from screenline.usecases.context import Context

COLUMNS = {
    "name": (
        *("facility name", "name of facility", "clinic name", "org unit name", "organisation unit name"),
        *("name", "display name", "health facility", "facility", "clinic"),
    ),
    "code": ("code", "facility code", "facility id", "mfl code", "hmis code", "clinic code", "org unit code"),
    "id": ("uid", "org unit", "org unit id", "organisation unit id", "dhis2 id", "id"),
    "email": ("email", "email address"),
    "of people": ("age", "date of birth", "dob", "sex", "record id", "patient id", "role", "designation"),
}
DHIS2_ID = re.compile(r"[a-zA-Z][a-zA-Z0-9]{10}")


class Listed(msgspec.Struct, frozen=True):
    code: str
    name: str
    clinicians: int
    """Staff and tokens that are limited to it, and may act on its flags."""


class Merge(msgspec.Struct, frozen=True):
    known_as: str
    visits: int
    """Stored under `known_as`."""
    code: str
    visits_under_code: int


class Loaded(msgspec.Struct, frozen=True):
    applied: bool
    """False if it waits for someone to confirm its merges."""
    added: int
    renamed: int
    unchanged: int
    merges: list[Merge]
    erased_visits: int
    """Those under one name of a merged facility, of people who were erased under another. The merge erases them."""


class _Unit(msgspec.Struct, rename="camel"):
    id: str
    name: str = ""
    display_name: str = ""


class _Units(msgspec.Struct, rename="camel"):
    organisation_units: list[_Unit]
    pager: dict[str, int | str] = {}


def list_facilities(context: Context, caller: Caller) -> list[Listed]:
    """Those that the caller reaches, by name."""
    with context.db.read() as connection:
        known = facilities.directory(connection, caller.district)
        staffed = clinicians_by_facility(tokens.admitted(connection, caller.district, context.now()))
    return [Listed(one.code, one.name, staffed[one.id]) for one in known.reached_by(caller)]


def notes_on_new(context: Context, caller: Caller, texts: Sequence[str]) -> list[str]:
    """What to tell an admin who is about to limit a token to these."""
    with context.db.read() as connection:
        return facilities.directory(connection, caller.district).notes_on_new(texts)


def read_entries(file: BinaryIO) -> list[Entry]:
    """From a table, or from DHIS2's `organisationUnits`. A facility without a code goes by its name."""
    content = file.read(MOST_BYTES + 1)
    limits.at_most(MOST_BYTES, len(content), "bytes in a list")
    if (text := content.removeprefix(b"\xef\xbb\xbf").lstrip()).startswith(b"{"):
        pairs = _from_dhis2(text)
    else:
        pairs = [
            (_code(line.cells), line.cells["name"]) for line in read_list(file, COLUMNS, needed=["name"])
        ]
    return [Entry(tidy(code or name), tidy(name or code)) for code, name in pairs]


def load_list(context: Context, caller: Caller, entries: Sequence[Entry], merge: bool = False) -> Loaded:
    """A merge cannot be undone. So a list that makes any changes nothing, unless `merge` confirms them."""
    district, now = caller.district, context.now()
    held = locks.intake(district), locks.visits(district), locks.results(district)
    with context.db.write(*held) as connection:
        known = facilities.directory(connection, district)
        plan = plan_list(known, entries)
        merges = _merges(connection, district, known, plan)
        erased = marked.under_other_names(context.db, connection, district, _other_codes(known, plan))
        counts = len(plan.added), len(plan.renamed), len(plan.unchanged)
        loaded = Loaded(merge or not merges, *counts, merges, len(erased.visits))
        if not loaded.applied or not (plan.added or plan.renamed or merges):
            return loaded
        erase_marked(context, connection, caller, erased)
        known = facilities.ensure(connection, district, [entry.code for entry in plan.added])
        ids = {
            entry: known.by_spelling[spelling(entry.code)]
            for entry in (*plan.added, *plan.renamed, *plan.merged.values())
        }
        if into := {old.id: ids[entry] for old, entry in plan.merged.items()}:
            merged_facilities.merge(connection, district, into, Cause(now, token=caller.token))
        facilities.rename(connection, district, {id: entry.name for entry, id in ids.items()})
        audit.record(
            connection, caller, "facilities listed", now, f"{loaded.added} added, {loaded.renamed} renamed"
        )
        for one in merges:
            audit.record(connection, caller, "facilities merged", now, f'"{one.known_as}" into "{one.code}"')
    if erased.visits:
        context.db.scrub()
        update_journal(context)
    return loaded


def unconfirmed(loaded: Loaded) -> str:
    """Names every merge, since one word confirms them all."""
    pairs = "; ".join(
        f'"{one.known_as}" (visits: {one.visits:,}) into "{one.code}" (visits: {one.visits_under_code:,})'
        for one in loaded.merges
    )
    text = f"nothing was changed, since the list merges facilities, and that cannot be undone: {pairs}"
    if loaded.erased_visits:
        visits = counted(loaded.erased_visits, "visit")
        text += f". It also erases {visits} of people who were erased under the other name"
    return text


def _other_codes(known: Directory, plan: Plan) -> dict[int, list[str]]:
    """For each facility that is merged, or takes another in: the codes of those that it becomes one with."""
    groups: dict[Entry, set[int]] = defaultdict(set)
    for old, entry in plan.merged.items():
        groups[entry] |= {old.id, (known.find(entry.code) or old).id}
    return {
        one: [code for other in group - {one} for code in known.codes(other)]
        for group in groups.values()
        for one in group
    }


def _merges(connection: sa.Connection, district: str, known: Directory, plan: Plan) -> list[Merge]:
    visits = merged_facilities.count_visits(connection, district) if plan.merged else {}
    return [
        Merge(
            old.code,
            visits.get(old.id, 0),
            entry.code,
            visits.get(known.by_spelling.get(spelling(entry.code), 0), 0),
        )
        for old, entry in plan.merged.items()
    ]


def _code(cells: dict[str, str]) -> str:
    """DHIS2's events name a facility by its id, not by its code."""
    if "of people" in cells or ("email" in cells and "code" not in cells):
        raise Refused("this seems to list people: a list of facilities needs only the columns Code and Name")
    id = cells.get("id", "")
    return id if DHIS2_ID.fullmatch(id) else cells.get("code", id)


def _from_dhis2(text: bytes) -> list[tuple[str, str]]:
    try:
        found = msgspec.json.decode(text, type=_Units)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise Refused(f"this JSON is not DHIS2's list of organisationUnits: {error}") from None
    if found.pager.get("pageCount", 1) != 1:
        raise Refused("this is one page of DHIS2's list: export it with paging=false")
    if not found.organisation_units:
        raise Refused("this list of organisationUnits is empty")
    return [(unit.id, unit.name or unit.display_name) for unit in found.organisation_units]
