"""Gathers FHIR resources from any number of files, in any order."""

import contextlib
import functools
import re
from collections.abc import Hashable
from typing import Any

import msgspec

from screenline.errors import Refused
from screenline.formats.columns.planner import Planner
from screenline.formats.readers.fhir.codes import Cells, Codes
from screenline.formats.readers.fhir.diagnoses import Condition
from screenline.formats.readers.fhir.parties import Parties
from screenline.formats.readers.fhir.references import IDENTIFIER, References, contained_target, kind_of
from screenline.formats.readers.fhir.resources import MEASURED, READ, Concept, Entry, Reference, Resource
from screenline.formats.readers.fhir.urns import is_placeholder
from screenline.formats.readers.fhir.visits import Found, instant
from screenline.formats.summary import Summary

VOID = {"entered-in-error", "cancelled"}
NO_PATIENT = re.compile("Group|Device|Location")


class Fhir:
    def __init__(self, planner: Planner, summary: Summary) -> None:
        self.planner, self.summary = planner, summary
        self.opened = False
        self.entries = 0
        self.references = References()
        self.parties = Parties(planner, self.references)
        self.found: dict[tuple[str, str, Hashable], Found] = {}
        self.deleted: set[str] = set()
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
        else:
            self._add_together([entry])

    def _add_together(self, entries: list[Any]) -> None:
        self.references.urns.learn(entries)
        for entry in entries:
            self._entry(entry)

    def _entry(self, entry: Any) -> None:
        try:
            entry = Entry(resource=entry) if is_resource(entry) else msgspec.convert(entry, Entry)
            kind = entry.resource.get("resourceType")
            if kind == "Bundle":
                self._add_together(msgspec.convert(entry.resource.get("entry", []), list))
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
        self._keep_values(
            reading, reading.name(url), reading, url, condition.recordedDate or condition.onsetDateTime
        )
        return True

    def _resource(self, resource: Resource, url: str) -> None:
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

    def _keep_values(
        self, resource: Resource, name: str, container: Resource, url: str, diagnosed: str = ""
    ) -> None:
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
                diagnosed=diagnosed,
            )
            apart: Hashable = 0 if container.id or url else self.entries
            # A placeholder names one reading only together with its time and fields.
            if not container.id and is_placeholder(url):
                found.name += f"@{found.time.replace(' ', 'T')}"
                apart = found.time or diagnosed or found.encounter, frozenset(dict(values))
            key = (found.name, subject, apart)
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


def is_resource(entry: Any) -> bool:
    return isinstance(entry, Resource) or (isinstance(entry, dict) and "resourceType" in entry)
