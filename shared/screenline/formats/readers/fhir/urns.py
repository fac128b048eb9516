"""The `urn:` addresses by which a Bundle's entries refer to each other.

A program that fills in a template uses the same ones for every woman. Another makes new ones for every visit.
"""

import re
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from screenline.formats.readers.fhir.resources import Identifier
from screenline.formats.values.keys import is_usual

UUID = re.compile(r"urn:uuid:[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}", re.IGNORECASE)


class Named(NamedTuple):
    """What an address stands for."""

    id: str
    """The resource's own, or else the address."""
    identifier: str = ""
    """What it is known by instead, if it has no id of its own."""
    passing: int = 0
    """For an Encounter that nothing names outside its Bundle, a number that sets it apart."""


class Urns:
    def __init__(self) -> None:
        self.named: dict[str, Named] = {}
        """By target."""
        self._used_again: dict[str, str] = {}
        """The latest target of each address that has stood for more than one resource."""
        self._women: dict[str, str] = {}
        """By an Encounter's address, the subject that it first had."""

    def learn(self, entries: list[Any]) -> None:
        """Of one Bundle, before any of them is read."""
        resources = dict(filter(None, map(_with_urn, entries)))
        identifiers = {urn: _identifier(resource) for urn, resource in resources.items()}
        uses = Counter(identifiers.values())  # A baby may be sent under her mother's number.
        encounters = {}
        for urn, resource in resources.items():
            if own := resource.get("id"):
                self._define(urn, Named(str(own)))
            elif resource.get("resourceType") == "Encounter":
                encounters[urn] = resource.get("subject")
            else:
                identifier = identifiers[urn] if uses[identifiers[urn]] == 1 else ""
                self._define(urn, Named(urn.removeprefix("urn:uuid:"), identifier))
        for urn, subject in encounters.items():
            woman = self.target(str(subject.get("reference"))) if isinstance(subject, dict) else ""
            is_passing = is_placeholder(urn) or self._women.setdefault(urn, woman) != woman
            self._define(
                urn, Named(urn.removeprefix("urn:uuid:"), "", len(self.named) + 1 if is_passing else 0)
            )

    def target(self, urn: str) -> str:
        """For a reference in the Bundle that is being read."""
        return self._used_again.get(urn, urn)

    def _define(self, urn: str, named: Named) -> None:
        if self.named.setdefault(self.target(urn), named) != named:
            self._used_again[urn] = f"{urn} {len(self.named)}"
            self.named[self.target(urn)] = named


def is_placeholder(url: str) -> bool:
    """Such as `urn:uuid:visit-1`, which is no UUID and so may be used again."""
    return url.startswith("urn:uuid:") and not UUID.fullmatch(url)


def _with_urn(entry: Any) -> tuple[str, dict[str, Any]] | None:
    url = entry.get("fullUrl") if isinstance(entry, dict) else None
    has_urn = isinstance(url, str) and url.startswith("urn:") and isinstance(entry.get("resource"), dict)
    return (entry["fullUrl"], entry["resource"]) if has_urn else None


def _identifier(resource: dict[str, Any]) -> str:
    """A Patient's or an Organization's first. An Encounter's may be that of her whole pregnancy."""
    if resource.get("id") or resource.get("resourceType") not in ("Patient", "Organization"):
        return ""
    with suppress(msgspec.ValidationError):  # Reading the resource names the fault.
        for identifier in msgspec.convert(resource.get("identifier", []), list[Identifier]):
            if identifier.value.strip("0") and is_usual(identifier.value):
                return identifier.token
    name = resource.get("name")
    return name if isinstance(name, str) and resource["resourceType"] == "Organization" else ""
