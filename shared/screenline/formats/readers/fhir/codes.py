"""Finds the study's fields among a resource's codes and questions, and lists what it does not find."""

import re
from collections.abc import Iterator, Sequence

from screenline.formats.columns.names import Named
from screenline.formats.columns.planner import Planner
from screenline.formats.readers.fhir.resources import Answer, Coding, Concept, Item, Resource, value_of
from screenline.formats.summary import Summary
from screenline.formats.values.cells import Number
from screenline.studies.definition import Field
from screenline.studies.readings import SEPARATOR

SYSTEMS = {
    "loinc": re.compile("loinc|113883.6.1$"),
    "snomed": re.compile("snomed|113883.6.96$"),
    "ciel": re.compile("ciel"),
}
"""A study's key for each system of codes, and how that system's address is known."""
OPENMRS_ID = re.compile(r"(\d+)A{20,}")
"""OpenMRS pads a CIEL code to the length of a UUID."""
FIRST_HALF = re.compile(r"(?!\W*/)")
SECOND_HALF = re.compile(r"/\s*\d|\d\D+\d")
Values = Iterator[tuple[str, str]]
"""Fields with their cells. An empty cell is a question or a measurement that has no answer."""
Cells = tuple[tuple[str, str], ...]


class Codes:
    def __init__(self, planner: Planner, summary: Summary) -> None:
        self.planner, self.summary = planner, summary
        fields = planner.study.fields
        self.coded = {
            (system, code): Named(name)
            for name in fields
            for system in SYSTEMS
            for code in getattr(fields[name], system)
        }
        self.mapped = {
            column.headers[0]: Named(name, column.unit)
            for name in fields
            for column in planner.mapping.columns_of(name)
        }
        self.found_by: dict[str, str] = {}
        """For each field, a code or a text by which it was found."""
        self._concepts: dict[Concept, Named | None] = {}
        self._parts: dict[tuple[object, ...], Cells] = {}
        self._known_cells: dict[tuple[Named, tuple[object, ...]], str] = {}
        self._items: dict[tuple[str, str, str], Named | None] = {}

    def values(self, resource: Resource) -> Cells:
        found: Cells = ()
        for part in (resource, *resource.component):
            key = part.code, value_of(part), part is resource and bool(resource.component)
            if (cells := self._parts.get(key)) is None:
                cells = self._parts[key] = self._part(part)
            found += cells
        return (*found, *self._answers(resource.item, "")) if resource.item else found

    def _part(self, part: Answer) -> Cells:
        if part.code not in self._concepts:
            self._concepts[part.code] = self._concept(part.code)
        if named := self._concepts[part.code]:
            return tuple(self._cells(named, [part]))
        if part.spellings(with_unit=False):
            coding = next(iter(part.code.coding), Coding())
            self._not_read(coding.code, coding.display or part.code.text)
            self.warn_if_named(part.valueCodeableConcept)
        return ()

    def watched_field(self, concept: Concept) -> Field | None:
        """The field that a standard code stands for, if a rule reads it and it is of the visit."""
        for coding in concept.coding:
            for system, address in SYSTEMS.items():
                named = address.search(coding.system.lower()) and self.coded.get((system, coding.code))
                if named and named.field in self.planner.watched and not self.planner.carries(named.field):
                    return self.planner.study.fields[named.field]
        return None

    def warn_if_named(self, concept: Concept) -> None:
        """For a code that stands where none is read, such as convulsions in a problem list."""
        if self.watched_field(concept):
            self.summary.warn(
                "A sign that a rule reads is sent as a Condition that is no diagnosis of an Encounter, or as the "
                "value of an unknown code, so no rule has seen it. Send it as an Observation with the sign's own "
                "code, and true as its value."
            )

    def _answers(self, items: Sequence[Item], group: str) -> Values:
        for item in items:
            text = f"{group}/{item.text}" if group and item.text else item.text
            if (key := (item.linkId, item.definition, text)) not in self._items:
                self._items[key] = self._item(*key)
            if named := self._items[key]:
                yield from self._cells(named, item.answer)
            elif item.answer:
                self._not_read(item.linkId, item.text)
            inner = [*item.item, *(inner for answer in item.answer for inner in answer.item)]
            # Only a group's title says whose its answers are.
            yield from self._answers(inner, group if item.answer else item.text[:100] or group)

    def _concept(self, concept: Concept) -> Named | None:
        """By its codes. Its words count only without a standard code, as `Glucose` may be in blood or urine."""
        is_standard = False
        for coding in concept.coding:
            system = next(
                (key for key, address in SYSTEMS.items() if address.search(coding.system.lower())), ""
            )
            is_standard |= bool(system)
            padded = OPENMRS_ID.fullmatch(coding.code)
            key = ("ciel", padded[1]) if padded else (system, coding.code)
            if named := self.mapped.get(coding.code) or self.coded.get(key):
                self.found_by.setdefault(named.field, coding.code)
                return named
            # A bare number of another system is not CIEL's, though a header of that number might be.
            is_local_number = coding.code.isdigit() and coding.system and system != "snomed"
            if not is_local_number and (named := self._named(coding.code)):
                return named
        words = [] if is_standard else [concept.text, *(coding.display for coding in concept.coding)]
        return next(filter(None, map(self._named, words)), None)

    def _item(self, link: str, definition: str, text: str) -> Named | None:
        """A definition ends in its item's code, as in `http://loinc.org/q/44249-1#44260-8`."""
        ways = (
            "" if link.isdigit() and link not in self.mapped else link,
            definition,
            definition.rpartition("#")[2],
            text,
        )
        return next(filter(None, map(self._named, ways)), None)

    def _named(self, text: str) -> Named | None:
        named = self.mapped.get(text) or (self.planner.names(text) if text else None)
        if not named or named.role == "unit" or named.unknown or named.guess:
            return None
        self.found_by.setdefault(named.field, text)
        return named

    def _cells(self, named: Named, answers: Sequence[Answer]) -> Values:
        if named.role == "checklist":
            checklist = self.planner.checklists[named.field]
            listed = "; ".join(
                said[0][:200] for answer in answers if (said := answer.spellings(with_unit=False))
            )
            yield from (
                (name, checklist.answer(listed, name) or "") for name in checklist.definition.fields if listed
            )
            return
        for answer in answers:
            if (key := (named, value_of(answer))) not in self._known_cells:
                self._known_cells[key] = self._cell(named, answer).replace(SEPARATOR, "/")
            cell = self._known_cells[key]
            if named.role == "value":
                yield named.field, cell
            elif cell and not (isinstance(answer, Resource) and answer.component):
                # A pressure sent as the text 170/110 holds two fields, and each takes its half.
                yield self.planner.study.fields[named.field].below, cell if FIRST_HALF.match(cell) else ""
                yield named.field, cell if SECOND_HALF.search(cell) else ""

    def _cell(self, named: Named, answer: Answer) -> str:
        """Of the ways in which FHIR says one value, the first that the field understands."""
        lexicon = self.planner.lexicons[named.field]
        said = [text[:200] for text in answer.spellings(with_unit=bool(lexicon.field.unit))]
        for text in said:
            cell = lexicon.read(text)
            if isinstance(cell, Number) or cell in lexicon.field.choices:
                return f"{text} {named.unit}".rstrip() if isinstance(cell, Number) and not cell.unit else text
        return said[0] if said else ""

    def _not_read(self, code: str, words: str) -> None:
        self.summary.not_read("code", f"{code} {words}".strip(), self.planner.looks_like(words or code))
