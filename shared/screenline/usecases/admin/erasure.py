"""Erases a record or a person, and keeps them from coming back."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

import msgspec
import sqlalchemy as sa

from screenline.care.access import Caller
from screenline.care.facilities import Facility
from screenline.errors import Conflict, NotFound
from screenline.formats.summary import listed
from screenline.formats.words import spelling
from screenline.store.access import audit
from screenline.store.access.facilities import directory
from screenline.store.care import visits
from screenline.store.care.events import Cause
from screenline.store.engine import locks
from screenline.store.pipeline import batches
from screenline.store.records import contacts
from screenline.store.records.removing import erasure, erasure_marks, marked
from screenline.store.records.removing.erasure_marks import Mark
from screenline.usecases.backup.journal import update_journal
from screenline.usecases.care.visits import BriefVisit, in_brief
from screenline.usecases.context import Context
from screenline.usecases.intake.progress import ABANDONED_AFTER
from screenline.usecases.pipeline.flagging import Flagging

NO_MAPPING = "(none)"
"""Names the source of files without a mapping."""


@dataclass(frozen=True)
class Record:
    """Every visit under a record's id, or the one at `observed_at`, which is empty for the undated one."""

    study: str
    record_id: str
    observed_at: str | None = None


@dataclass(frozen=True)
class Person:
    """In every study."""

    subject_id: str


class Holding(msgspec.Struct, frozen=True):
    """What one source holds under an id, at one facility if the id was typed there."""

    source: str
    """As an erasure takes it."""
    visits: list[BriefVisit]
    facility: str | None


@dataclass
class Found:
    source: str
    facility: Facility | None
    visits: list[sa.Row] = field(default_factory=list)
    persons: list[int] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)


def preview_erasure(context: Context, caller: Caller, target: Record | Person) -> list[Holding]:
    """Changes nothing."""
    with context.db.read() as connection:
        found = _by_source(connection, caller.district, target)
        holdings = [
            Holding(name, in_brief(context, connection, one.visits), one.facility and one.facility.name)
            for name, one in found.items()
        ]
    if holdings:
        context.note_reading(
            caller, "records found", visits=(one.visit for held in holdings for one in held.visits)
        )
    return holdings


def erase(context: Context, caller: Caller, target: Record | Person, sources: Sequence[str]) -> int:
    """In the named sources, which are needed when several hold the id. Returns how many visits there were."""
    district = caller.district
    with context.db.write(locks.visits(district), locks.results(district)) as connection:
        if not (holding := _by_source(connection, district, target)):
            raise _nothing_found(context, connection, district, target)
        chosen = _choose(holding, sources)
        found = list({visit.id: visit for one in chosen for visit in one.visits}.values())
        persons = [person for one in chosen for person in one.persons]
        _require_no_flag_of_another(connection, found, persons)
        marks = [mark for one in chosen for mark in one.marks]
        marks += erasure.marks_of(connection, found, directory(connection, district))
        marks += _sparing(marks, [one for one in holding.values() if one not in chosen], chosen)
        erasure_marks.add(context.db, connection, district, marks)
        _remove(context, connection, caller, found, persons)
        contacts.drop_stranded(connection, district, context.now() - ABANDONED_AFTER)
    context.db.scrub()
    update_journal(context)
    return len(found)


def erase_again(context: Context, connection: sa.Connection, district: str, digests: set[bytes]) -> int:
    """In a restored database, by the marks of the erasures made since. Returns how many visits there were."""
    erasure_marks.add_stored(connection, district, digests)
    ids, persons = marked.in_backup(context.db, connection, district, digests)
    found = list(visits.by_id(connection, ids).values())
    if found or persons:
        _remove(context, connection, Caller.operator(district), found, persons)
    return len(found)


def erase_marked(context: Context, connection: sa.Connection, caller: Caller, erased: marked.Marked) -> None:
    """Those whom a merge shows to have been erased already. Their own ids are marked too, for a restore to find."""
    if erased.visits or erased.persons:
        found = list(visits.by_id(connection, erased.visits).values())
        _require_no_flag_of_another(connection, found, erased.persons)
        marks = list(erasure.marks_of(connection, found, directory(connection, caller.district)))
        erasure_marks.add(context.db, connection, caller.district, marks)
        _remove(context, connection, caller, found, erased.persons)


def _remove(
    context: Context, connection: sa.Connection, caller: Caller, found: list[sa.Row], persons: list[int]
) -> None:
    district, now = caller.district, context.now()
    erasure.remove_visits(connection, [visit.id for visit in found], now, caller.token)
    others = visits.by_id(connection, erasure.remove_from_histories(connection, persons, now, caller.token))
    for study in {visit.study for visit in (*found, *others.values())}:
        flagging = Flagging(context, connection, district, study, Cause(now, token=caller.token))
        flagging.follow_stored(visit.id for visit in others.values() if visit.study == study)
        batches.outdate_counts(connection, district, study)
    audit.record(connection, caller, "erased", now, visits=(visit.id for visit in found))


def _require_no_flag_of_another(connection: sa.Connection, found: list[sa.Row], persons: list[int]) -> None:
    """A record id that was used for two people can still hold the first one's open flag."""
    if persons and (held := erasure.flagged_for_others(connection, found, persons)):
        raise Conflict(
            f"record {listed(held)} was first another person's, and her flag is still open. "
            "A clinician must close it first, or it would be lost with the record"
        )


def _sparing(marks: list[Mark], left: list[Found], chosen: list[Found]) -> list[Mark]:
    """Someone who has no facility is erased at all of them, but for those that have another under her id."""
    unplaced = {one.source for one in chosen if one.facility is None}
    places = [spelling(one.facility.code) for one in left if one.facility and one.source in unplaced]
    return [erasure_marks.spared(mark).at(place) for mark in marks for place in places]


def _by_source(connection: sa.Connection, district: str, target: Record | Person) -> dict[str, Found]:
    """A name has its facility after an `@` where the source holds the id at several."""
    facilities, found = directory(connection, district), dict[tuple[str, int | None], Found]()

    def holding(source: str, facility: int | None) -> Found:
        return found.setdefault((source, facility), Found(source, facilities.by_id.get(facility or 0)))

    def years_of(visits: list[sa.Row]) -> set[int]:
        return set().union(*erasure.years_of_birth(connection, visits).values())

    if isinstance(target, Record):
        for visit in erasure.under_record_id(connection, district, target.study, target.record_id):
            if target.observed_at is None or (target.observed_at or None) == visit.observed_at:
                one = holding(visit.source, erasure.typed_at(visit))
                one.visits.append(visit)
                if target.observed_at is None:
                    record = visit.study, visit.source, visit.record_id
                    whole = [erasure_marks.of_record(*record)]
                    if visit.subject_id not in (None, visit.record_id):
                        whole.append(erasure_marks.of_named_record(*record, visit.subject_id))
                    years = () if visit.id_names_visit else years_of([visit])
                    one.marks += erasure_marks.placed(whole, facilities, erasure.typed_at(visit), years)
    else:
        for person in erasure.persons_with(connection, district, target.subject_id):
            one = holding(person.source, person.facility)
            hers = erasure.of_persons(connection, district, [person.id])
            one.visits += hers
            one.persons.append(person.id)
            sources = {person.source, *erasure.sources_of(connection, hers)}
            marks = [erasure_marks.of_person(source, person.subject_id) for source in sources]
            marks += [erasure_marks.of_freed_id(visit.study, visit.source, visit.record_id) for visit in hers]
            one.marks += erasure_marks.placed(marks, facilities, person.facility, years_of(hers))
    places = Counter(source for source, _ in found)
    return {
        _name(one.source)
        + (f"@{one.facility.code if one.facility else ''}" if places[one.source] > 1 else ""): one
        for one in found.values()
    }


def _nothing_found(
    context: Context, connection: sa.Connection, district: str, target: Record | Person
) -> NotFound:
    """A slip in the study, the letter case or the date must not pass for "already erased"."""
    if isinstance(target, Record):
        context.catalog.serving(target.study)
    typed = target.record_id if isinstance(target, Record) else target.subject_id
    near = [
        f"{visit.study} record {visit.record_id} of {visit.subject_id or 'no named person'}, "
        f"{visit.observed_at or 'undated'}"
        for visit in visits.search(connection, district, typed)[:5]
    ]
    return NotFound(
        "the district has nothing under that id" + (f", but has {'; '.join(near)}" if near else "")
    )


def _name(source: str) -> str:
    """A `#` would end an address, and leave `source` naming another. A mapping's name has no `~`."""
    return source.replace("#", "~") or NO_MAPPING


def _choose(holding: dict[str, Found], named: Sequence[str]) -> list[Found]:
    # An address that ends in `source=#…` arrives with an empty source, which must not pass for that of no mapping.
    if len(holding) > 1 and (not named or ("" in named and any("~" in name for name in holding))):
        names = ", ".join(f"source={quote(name, safe='~()@')}" for name in sorted(holding)[:20])
        raise Conflict(
            f"several sources or facilities hold that id, perhaps for different people: "
            f"pass each that you mean of {names}"
        )
    if chosen := [one for name, one in holding.items() if not named or name in (*named, *map(_name, named))]:
        return chosen
    raise NotFound("that source has nothing under that id")
