"""Tells a Condition that was found at a visit from one of the patient's past."""

from screenline.formats.readers.fhir.resources import Concept, Meta, Part, Reference, Resource, When

OVER = {"inactive", "remission", "resolved"}
RULED_OUT = {"refuted", "entered-in-error"}


class Condition(Part, frozen=True):
    id: str = ""
    meta: Meta = Meta()
    code: Concept = Concept()
    subject: Reference = Reference()
    encounter: Reference = Reference()
    category: tuple[Concept, ...] = ()
    clinicalStatus: Concept = Concept()
    verificationStatus: Concept = Concept()
    recordedDate: When = ""
    onsetDateTime: When = ""

    @property
    def is_of_its_encounter(self) -> bool:
        """An entry of the problem list may name the Encounter at which her history was taken."""
        if self.encounter == Reference():
            return False
        if self.category:
            return "encounter-diagnosis" in _codes(*self.category)
        return OVER.isdisjoint(_codes(self.clinicalStatus))

    def as_reading(self) -> Resource:
        """It has no time, so its visit keeps the date of its other readings, or of its Encounter."""
        is_void = not RULED_OUT.isdisjoint(_codes(self.verificationStatus))
        return Resource(
            resourceType="Condition",
            id=self.id,
            meta=self.meta,
            status="entered-in-error" if is_void else "",
            subject=self.subject,
            encounter=self.encounter,
            code=self.code,
            valueBoolean=True,
        )


def _codes(*concepts: Concept) -> set[str]:
    return {coding.code for concept in concepts for coding in concept.coding}
