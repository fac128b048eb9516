"""Makes one table of the visits in gathered FHIR resources."""

import functools
from collections.abc import Callable, Container
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from screenline.errors import NoColumns
from screenline.formats.chunks import TEXT, Chunk, Table, texts
from screenline.formats.readers.fhir.gathering import VOID, Fhir
from screenline.formats.readers.fhir.resources import Resource
from screenline.formats.readers.fhir.visits import Found, cell_and_ids, instant, readings_of
from screenline.formats.summary import quoted
from screenline.formats.values import dates

Removals = Callable[[list[str]], Container[str]]
"""Of the ids of visits whose readings were all taken back, it gives those that are stored, and so need a row."""
KEYS = ("record_id", "subject_id", "observed_at", "edited_at")
GIVEN = {"_names_visit": pa.bool_(), "_names_person": pa.bool_(), "_reading_ids": TEXT, "_former_key": TEXT}
NO_ENCOUNTER = (Resource(), "")


class Rows:
    """Make it once every resource has been added, since only then are the ids known."""

    def __init__(self, fhir: Fhir, removals: Removals | None) -> None:
        self.fhir, self.removals = fhir, removals
        self.planner, self.summary, self.references = fhir.planner, fhir.summary, fhir.references
        self.id_of = functools.cache(fhir.references.id)
        self.births = {self.id_of(target): born for target, born in fhir.births.items()}
        self.encounters = {self.id_of(target): known for target, known in fhir.encounters.items()}
        fhir.parties.settle(self.id_of)

    def table(self) -> Table:
        if not self.fhir.found and self.fhir.entries > len(self.fhir.deleted):
            raise NoColumns(self._no_codes())
        self.summary.registry = "FHIR"
        visits = self._visits()
        rows = [self._row(key[0], key[1], visit) for key, visit in visits.items()]
        had = {name for row in rows for name in row}
        fields = [name for name in self.planner.study.fields if name in had or not rows]
        keys = self.fhir.parties.headers(had)
        names = (*KEYS, *fields, *keys)
        yield Chunk(
            headers=(*KEYS, *map(self._header, fields), *keys.values()),
            rows=np.array([visit[0].row for visit in visits.values()], np.int64),
            column=lambda place: texts([row.get(names[place]) for row in rows]),
            given={name: pa.array([row[name] for row in rows], kind) for name, kind in GIVEN.items()},
            sparse=True,
        )

    def _visits(self) -> dict[tuple[Any, ...], list[Found]]:
        """By record id and subject id, and whatever else tells them apart."""
        visits: dict[tuple[Any, ...], list[Found]] = {}
        for found in self.fhir.found.values():
            encounter_id = self.id_of(found.encounter)
            encounter, its_subject = self.encounters.get(encounter_id, NO_ENCOUNTER)
            if found.void or found.name in self.fhir.deleted or encounter.status in VOID:
                found.void = True
                self.summary.skip("entered in error, cancelled or deleted")
            subject = self.id_of(found.subject or its_subject)
            if self.references.is_lasting(found.encounter):
                key: tuple[Any, ...] = (encounter_id, subject)
            else:
                key = (subject, subject, encounter_id or (found.time[:10] if subject else found.row))
            visits.setdefault(key, []).append(found)
        taken_back = {key for key, visit in visits.items() if all(found.void for found in visit)}
        ids = sorted({key[0] for key in taken_back if key[0]})
        stored = self.removals(ids) if self.removals and ids else ()
        return {key: visit for key, visit in visits.items() if key not in taken_back or key[0] in stored}

    def _row(self, record: str, subject: str, visit: list[Found]) -> dict[str, Any]:
        """It is dated by its latest reading, so that a long stay's newest danger sign does not look old."""
        encounter_id = self.id_of(visit[0].encounter)
        encounter, its_subject = self.encounters.get(encounter_id, NO_ENCOUNTER)
        counted = [found for found in visit if not found.void] or visit
        day = max([found.time for found in counted])[:10] or encounter.period.start[:10]
        day = day or max(found.diagnosed for found in counted)[:10]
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
        row["_names_visit"] = self.references.is_lasting(visit[0].encounter) or None
        row["_names_person"] = subject not in self.references.typed
        row |= self.fhir.parties.keys_of(encounter_id, subject)
        row["_reading_ids"] = msgspec.json.encode(ids)
        row["_former_key"] = self._former_key(row, visit, encounter, its_subject)
        return row

    def _former_key(
        self, row: dict[str, Any], visit: list[Found], encounter: Resource, its_subject: str
    ) -> bytes | None:
        """What release 0.1.0 read, if that had other ids."""
        first, former_id = visit[0], self.references.former_id
        subject = former_id(first.subject_as_written, first.subject)
        subject = subject or former_id(encounter.subject, its_subject)
        encounter_id = former_id(first.encounter_as_written, first.encounter)
        if (encounter_id or subject, subject) == (row["record_id"], row["subject_id"]):
            return None
        day = encounter.period.start[:10] or min(
            (found.time[:10] for found in visit if found.time), default=""
        )
        key = {"record_id": encounter_id or subject, "subject_id": subject, "observed_at": day}
        return msgspec.json.encode({name: text or None for name, text in key.items()})

    def _header(self, name: str) -> str:
        """The field's own name, unless the plan has to know by which code it was found."""
        found_by = self.fhir.codes.found_by.get(name) if self.planner.study.fields[name].only_beside else None
        return (*self.planner.mapping.headers(name), found_by or name)[0]

    def _no_codes(self) -> str:
        study = self.planner.study
        codes = [code for field in study.fields.values() for code in field.loinc[:1]]
        wanted = f", such as LOINC {', '.join(codes[:4])}" if codes else ""
        others = f". It has {quoted(unread)}" if (unread := self.summary.unread.get("code")) else ""
        title = study.title or study.name
        return f"no Observation or QuestionnaireResponse in this FHIR has a code of {title}{wanted}{others}"
