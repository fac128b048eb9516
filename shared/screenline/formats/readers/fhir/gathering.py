"""Gathers FHIR resources from any number of files, in any order, and makes one table of their visits."""

import contextlib
import functools
import re
from collections.abc import Callable, Container
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from screenline.errors import NoColumns, Refused
from screenline.formats.chunks import TEXT, Chunk, Table, texts
from screenline.formats.columns.planner import Planner
from screenline.formats.readers.fhir.codes import Cells, Codes
from screenline.formats.readers.fhir.diagnoses import Condition
from screenline.formats.readers.fhir.parties import Parties
from screenline.formats.readers.fhir.references import IDENTIFIER, References, contained_target, kind_of
from screenline.formats.readers.fhir.resources import MEASURED, READ, Concept, Entry, Reference, Resource
from screenline.formats.readers.fhir.visits import Found, cell_and_ids, instant, readings_of
from screenline.formats.summary import Summary, quoted
from screenline.formats.values import dates

Removals = Callable[[list[str]], Container[str]]
"""Of the ids of visits whose readings were all taken back, it gives those that are stored, and so need a row."""
VOID = {"entered-in-error", "cancelled"}
NO_PATIENT = re.compile("Group|Device|Location")
KEYS = ("record_id", "subject_id", "observed_at", "edited_at")
GIVEN = {"_names_visit": pa.bool_(), "_names_person": pa.bool_(), "_reading_ids": TEXT, "_former_key": TEXT}
NO_ENCOUNTER = (Resource(), "")


class Fhir:
    def __init__(self, planner: Planner, summary: Summary, removals: Removals | None) -> None:
        self.planner, self.summary, self.removals = planner, summary, removals
        self.opened = False
        self.entries = 0
        self.references = References()
        self.parties = Parties(planner, self.references)
        self.found: dict[tuple[str, str, int], Found] = {}
        self.deleted: set[str] = set()
        self.diagnosed: dict[str, str] = {}
        """When each Condition was. It dates only a visit that has no other date."""
        self.births: dict[str, str] = {}
        self.encounters: dict[str, tuple[Resource, str]] = {}
        """Each with its subject. Like `births`, by every target that may stand for it."""

    @functools.cached_property
    def codes(self) -> Codes:
        return Codes(self.planner, self.summary)

    def add(self, entry: Any) -> None:
        if isinstance(entry, Resource):
            self._resource(entry, "")
            self.entries += 1
            return
        try:
            entry = Entry(resource=entry) if is_resource(entry) else msgspec.convert(entry, Entry)
            kind = entry.resource.get("resourceType")
            if kind == "Bundle":
                for inner in msgspec.convert(entry.resource.get("entry", []), list):
                    self.add(inner)
                return
            if entry.request.method == "DELETE":
                self.deleted.add("/".join(entry.request.url.partition("/_history/")[0].split("/")[-2:]))
            elif isinstance(kind, str) and re.fullmatch("[A-Z][a-z][A-Za-z]+", kind):
                self._written(entry.resource, entry.fullUrl)
            else:
                raise msgspec.ValidationError("it has no resourceType that FHIR knows")
        except msgspec.ValidationError as error:
            cause = re.sub("`str` matching regex .* - ", "a date such as 2026-03-31 ", str(error))
            raise Refused(f"entry {self.entries + 1} is not valid FHIR R4: {cause}") from None
        self.entries += 1

    def table(self) -> Table:
        if not self.found and self.entries > len(self.deleted):
            raise NoColumns(self._no_codes())
        self.summary.registry = "FHIR"
        id_of = functools.cache(self.references.id)
        self.births = {id_of(target): born for target, born in self.births.items()}
        self.encounters = {id_of(target): known for target, known in self.encounters.items()}
        self.parties.settle(id_of)
        visits = self._visits(id_of)
        rows = [self._row(key[0], key[1], visit) for key, visit in visits.items()]
        had = {name for row in rows for name in row}
        fields = [name for name in self.planner.study.fields if name in had or not rows]
        keys = self.parties.headers(had)
        names = (*KEYS, *fields, *keys)
        yield Chunk(
            headers=(*KEYS, *map(self._header, fields), *keys.values()),
            rows=np.array([visit[0].row for visit in visits.values()], np.int64),
            column=lambda place: texts([row.get(names[place]) for row in rows]),
            given={name: pa.array([row[name] for row in rows], kind) for name, kind in GIVEN.items()},
            sparse=True,
        )

    def _written(self, written: dict[str, Any], url: str) -> None:
        """Of any other type, such as a report, only the resources that it contains are read."""
        if written["resourceType"] not in READ:
            if written["resourceType"] != "Condition" or not self._diagnosis(written, url):
                self.summary.skip("FHIR resources of other types")
            if "contained" not in written:
                return
            written = {key: written[key] for key in ("resourceType", "id", "contained") if key in written}
        if isinstance(contained := written.get("contained"), list):
            readable = [inner for inner in contained if is_resource(inner) and inner["resourceType"] in READ]
            written = written | {"contained": readable}
        self._resource(msgspec.convert(written, Resource), url)

    def _diagnosis(self, written: dict[str, Any], url: str) -> bool:
        """Keep a Condition as a yes, if it is a sign that was found at a visit. Returns whether it is."""
        try:
            condition = msgspec.convert(written, Condition)
        except msgspec.ValidationError:  # It may still deserve a warning.
            condition = Condition()
            with contextlib.suppress(msgspec.ValidationError):
                condition = Condition(code=msgspec.convert(written.get("code"), Concept))
        field = self.codes.watched_field(condition.code)
        if not (field and "yes" in field.choices and condition.is_of_its_encounter):
            self.codes.warn_if_named(condition.code)
            return False
        reading = condition.as_reading()
        self._keep_values(reading, reading.name(url), reading, url)
        self.diagnosed[reading.name(url)] = condition.recordedDate or condition.onsetDateTime
        return True

    def _resource(self, resource: Resource, url: str) -> None:
        if url.startswith("urn:"):
            self.references.urns[url] = resource.id or url.removeprefix("urn:uuid:")
        if resource.resourceType in MEASURED:
            self._keep_values(resource, resource.name(url), resource, url)
        else:
            address = f"{resource.resourceType}/{resource.id}" if resource.id else url
            self._keep_party(
                resource, self.references.target(Reference(address), resource, url), resource, url
            )
        name = resource.name(url) if resource.contained else ""
        for inner in resource.contained:
            if inner.resourceType in MEASURED:
                self._keep_values(inner, f"{name}#{inner.id}", resource, url)
            else:
                self._keep_party(inner, contained_target(inner.id, resource, url), resource, url)

    def _keep_party(self, resource: Resource, address: str, container: Resource, url: str) -> None:
        """Under all that a reference to it may point at."""
        targets = [address] if address else []
        if resource.identifier:
            targets += [IDENTIFIER + token for token in resource.tokens]
        self.parties.add(resource, targets, container, url)
        for target in targets:
            if resource.resourceType == "Patient":
                self.births[target] = resource.birthDate
            elif resource.resourceType == "Encounter":
                self.encounters[target] = resource, self.references.target(resource.subject, container, url)

    def _keep_values(self, resource: Resource, name: str, container: Resource, url: str) -> None:
        subject = self.references.target(resource.subject, container, url)
        if not (values := self.codes.values(resource)):
            self.summary.skip("FHIR resources with other codes")
        elif not (values := self._of_the_patient(resource, values)):
            self.summary.skip("Observations of someone else, such as a fetus")
        else:
            found = Found(
                row=self.entries + 1,
                name=name,
                subject=subject,
                encounter=self.references.target(resource.encounter, container, url),
                subject_as_written=resource.subject,
                encounter_as_written=resource.encounter,
                time=resource.time,
                edited=resource.meta.lastUpdated,
                values=values,
                void=resource.status in VOID or container.status in VOID,
            )
            key = (name, subject, 0 if container.id or url else self.entries)
            if earlier := self.found.get(key):
                self.summary.skip("older versions of a FHIR resource")
            if not earlier or instant(found.edited) >= instant(earlier.edited):
                self.found[key] = found

    def _of_the_patient(self, resource: Resource, values: Cells) -> Cells:
        """With another `focus`, only a field that is about someone else counts: the fetal heart rate."""
        subject = resource.subject
        if NO_PATIENT.search(subject.type or subject.reference) and NO_PATIENT.fullmatch(kind_of(subject)):
            return ()
        if not resource.focus or resource.subject in resource.focus:
            return values
        return tuple((name, cell) for name, cell in values if re.match("fo?etal", name))

    def _visits(self, id_of: Callable[[str], str]) -> dict[tuple[Any, ...], list[Found]]:
        """By record id and subject id, and whatever else tells them apart."""
        visits: dict[tuple[Any, ...], list[Found]] = {}
        for found in self.found.values():
            encounter_id = id_of(found.encounter)
            encounter, its_subject = self.encounters.get(encounter_id, NO_ENCOUNTER)
            if found.void or found.name in self.deleted or encounter.status in VOID:
                found.void = True
                self.summary.skip("entered in error, cancelled or deleted")
            subject = id_of(found.subject or its_subject)
            if encounter_id:
                key: tuple[Any, ...] = (encounter_id, subject)
            else:
                key = (subject, subject, found.time[:10] if subject else found.row)
            visits.setdefault(key, []).append(found)
        taken_back = {key for key, visit in visits.items() if all(found.void for found in visit)}
        ids = sorted({key[0] for key in taken_back if key[0]})
        stored = self.removals(ids) if self.removals and ids else ()
        return {key: visit for key, visit in visits.items() if key not in taken_back or key[0] in stored}

    def _row(self, record: str, subject: str, visit: list[Found]) -> dict[str, Any]:
        """It is dated by its latest reading, so that a long stay's newest danger sign does not look old."""
        first = visit[0]
        encounter = self.encounters.get(record, NO_ENCOUNTER)[0] if first.encounter else NO_ENCOUNTER[0]
        counted = [found for found in visit if not found.void] or visit
        day = max([found.time for found in counted])[:10] or encounter.period.start[:10]
        day = day or max(self.diagnosed.get(found.name, "") for found in counted)[:10]
        edits = list({found.edited: None for found in visit})
        edited = max(edits, key=instant) if len(edits) > 1 else edits[0]
        row: dict[str, Any] = {
            "record_id": record,
            "subject_id": subject,
            "observed_at": day,
            "edited_at": edited,
        }
        ids = {}
        for name, readings in readings_of(visit).items():
            row[name], ids[name] = cell_and_ids(readings, name, self.planner)
        age = dates.age_at(self.births.get(subject, "")[:10], day)
        if age and self.planner.age and not row.get(self.planner.age):
            row[self.planner.age] = age
            ids.pop(self.planner.age, None)
        row["_names_visit"] = True if first.encounter else None
        row["_names_person"] = subject not in self.references.typed
        row |= self.parties.keys_of(record if first.encounter else "", subject)
        row["_reading_ids"] = msgspec.json.encode(ids)
        row["_former_key"] = self._former_key(row, visit, encounter)
        return row

    def _former_key(self, row: dict[str, Any], visit: list[Found], encounter: Resource) -> bytes | None:
        """What release 0.1.0 read, if that had other ids."""
        subject, encounter_id = map(
            self.references.former_id, (visit[0].subject_as_written, visit[0].encounter_as_written)
        )
        subject = subject or self.references.former_id(encounter.subject)
        if (encounter_id or subject, subject) == (row["record_id"], row["subject_id"]):
            return None
        day = encounter.period.start[:10] or min(
            (found.time[:10] for found in visit if found.time), default=""
        )
        key = {"record_id": encounter_id or subject, "subject_id": subject, "observed_at": day}
        return msgspec.json.encode({name: text or None for name, text in key.items()})

    def _header(self, name: str) -> str:
        """The field's own name, unless the plan has to know by which code it was found."""
        found_by = self.codes.found_by.get(name) if self.planner.study.fields[name].only_beside else None
        return (*self.planner.mapping.headers(name), found_by or name)[0]

    def _no_codes(self) -> str:
        study = self.planner.study
        codes = [code for field in study.fields.values() for code in field.loinc[:1]]
        wanted = f", such as LOINC {', '.join(codes[:4])}" if codes else ""
        others = f". It has {quoted(unread)}" if (unread := self.summary.unread.get("code")) else ""
        title = study.title or study.name
        return f"no Observation or QuestionnaireResponse in this FHIR has a code of {title}{wanted}{others}"


def is_resource(entry: Any) -> bool:
    return isinstance(entry, Resource) or (isinstance(entry, dict) and "resourceType" in entry)
