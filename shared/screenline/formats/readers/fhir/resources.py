"""The parts of FHIR R4 resources that are read. Addresses and notes are not among them."""

import hashlib
import re
from operator import attrgetter
from typing import Annotated, Any

import msgspec
from msgspec import Struct

from screenline.formats.chunks import text_of

MEASURED = ("Observation", "QuestionnaireResponse")
READ = (*MEASURED, "Patient", "Encounter", "Organization")
When = Annotated[str, msgspec.Meta(pattern=r"^(\d{4}(-\d\d(-\d\d([T ].*)?)?)?)?$")]


class Part(Struct, frozen=True, gc=False, cache_hash=True):
    """JSON holds no cycles, so the garbage collector need not look at these."""


class Coding(Part, frozen=True):
    system: str = ""
    code: str = ""
    display: str = ""


class Concept(Part, frozen=True):
    coding: tuple[Coding, ...] = ()
    text: str = ""


class Quantity(Part, frozen=True):
    value: float | str | None = None
    comparator: str = ""
    code: str = ""
    unit: str = ""

    @property
    def units(self) -> list[str]:
        """UCUM's annotations, as in `{beats}/min`, do not change a unit, and `min-1` is `/min`."""
        bare = (re.sub(r"\{[^{}]*\}", "", unit[:60]).strip(".") for unit in (self.code, self.unit))
        return [re.sub(r"^1?/?\.?min-1$|^(1|count)/min$", "/min", unit) for unit in bare if unit]


class Span(Part, frozen=True):
    """A Range or a Ratio."""

    low: Quantity = Quantity()
    high: Quantity = Quantity()
    numerator: Quantity = Quantity()
    denominator: Quantity = Quantity()

    @property
    def text(self) -> str:
        low, high, upper, lower = (text_of(part.value) for part in msgspec.structs.astuple(self))
        unit = next(iter(self.low.units + self.high.units + self.numerator.units), "")
        numbers = f"{low}-{high}" if low and high else f">={low}" if low else f"<={high}" if high else ""
        numbers = numbers or "/".join(filter(None, (upper, lower)))
        return f"{numbers} {unit}".strip() if numbers else ""


class Identifier(Part, frozen=True):
    system: str = ""
    value: str = ""

    @property
    def token(self) -> str:
        """As a FHIR search spells it."""
        return f"{self.system}|{self.value}" if self.system else self.value


class Reference(Part, frozen=True):
    reference: str = ""
    identifier: Identifier = Identifier()
    type: str = ""


class Organization(Reference, frozen=True):
    """A reference to one."""

    display: str = ""


class Period(Part, frozen=True):
    start: When = ""


class Meta(Part, frozen=True):
    lastUpdated: str = ""


class Answer(Part, frozen=True):
    """Whatever holds a value: an Observation, one of its components, or the answer to a question."""

    code: Concept = Concept()
    valueQuantity: Quantity = Quantity()
    valueCoding: Coding = Coding()
    valueCodeableConcept: Concept = Concept()
    valueRange: Span | None = None
    valueRatio: Span | None = None
    valueInteger: int | None = None
    valueDecimal: float | None = None
    valueBoolean: bool | None = None
    valueString: str | None = None
    item: "tuple[Item, ...]" = ()

    def spellings(self, with_unit: bool) -> list[str]:
        """A score's unit, such as `{score}`, says nothing, so only a field with a unit gets one."""
        quantity, concept = self.valueQuantity, self.valueCodeableConcept
        if quantity.value is not None:
            number = quantity.comparator + str(text_of(quantity.value))
            units = quantity.units if with_unit else []
            return [f"{number} {unit}" for unit in units] or [number]
        if span := self.valueRange or self.valueRatio:
            return [span.text] if span.text else []
        # The words come before the code, since a form's own code 1 may be the study's 0.
        coded = [
            text for coding in (self.valueCoding, *concept.coding) for text in (coding.display, coding.code)
        ]
        simple = (self.valueInteger, self.valueDecimal, self.valueBoolean, self.valueString)
        return [text for text in (*coded, concept.text, *map(text_of, simple)) if text]


value_of = attrgetter(*(name for name in Answer.__struct_fields__ if name.startswith("value")))
"""An answer's value, in every type that it may have."""


class Item(Part, frozen=True):
    linkId: str = ""
    definition: str = ""
    text: str = ""
    answer: tuple[Answer, ...] = ()
    item: "tuple[Item, ...]" = ()


class Resource(Answer, frozen=True, omit_defaults=True):
    resourceType: str = ""
    id: str = ""
    status: str = ""
    meta: Meta = Meta()
    birthDate: When = ""
    subject: Reference = Reference()
    encounter: Reference = Reference()
    focus: tuple[Reference, ...] = ()
    """Set where an Observation is of someone other than its subject, such as her fetus."""
    period: Period = Period()
    effectiveDateTime: When = ""
    effectiveInstant: When = ""
    effectivePeriod: Period = Period()
    authored: When = ""
    issued: When = ""
    component: tuple[Answer, ...] = ()
    identifier: tuple[Identifier, ...] | Identifier = ()
    contained: "tuple[Resource, ...]" = ()
    serviceProvider: Organization | None = None
    managingOrganization: Organization | None = None
    called: Any = msgspec.field(default=None, name="name")
    telecom: Any = None
    """With `called`, in any shape, since neither may get a file refused."""

    @property
    def tokens(self) -> list[str]:
        identifiers = self.identifier if isinstance(self.identifier, tuple) else [self.identifier]
        return [identifier.token for identifier in identifiers if identifier.value]

    def name(self, url: str) -> str:
        """`Observation/7`. One with neither an id nor a `url` is named by a digest of what it says."""
        own = (
            self.id
            or url.removeprefix("urn:uuid:")
            or hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:16]
        )
        return f"{self.resourceType}/{own}"

    @property
    def time(self) -> str:
        effective = self.effectiveDateTime or self.effectiveInstant or self.effectivePeriod.start
        return effective or self.authored or self.issued


class Request(Part, frozen=True):
    method: str = ""
    url: str = ""


class Entry(Part, frozen=True):
    fullUrl: str = ""
    resource: dict[str, Any] = {}
    request: Request = Request()


_LINES = msgspec.json.Decoder(Resource)


def resources_in(block: str) -> list[Resource] | None:
    """The lines of a bulk file. None unless each is a valid resource of a type that is read, and holds no other."""
    try:
        found: list[Resource] = _LINES.decode_lines(block)
    except msgspec.DecodeError:
        return None
    return found if all(one.resourceType in READ and not one.contained for one in found) else None
