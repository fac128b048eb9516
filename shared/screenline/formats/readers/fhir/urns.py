"""The `urn:` addresses by which a Bundle's entries refer to each other.

Each should be a new UUID. But a program that fills in a template uses the same ones for every woman.
"""

import re
from collections import defaultdict
from typing import Any, NamedTuple
from urllib.parse import unquote

from screenline.errors import Refused
from screenline.formats.readers.fhir.resources import Identifier
from screenline.formats.readers.json.decoding import objects_in

PLACEHOLDER = re.compile(r"urn:uuid:([^1-9]*[1-9]){0,2}[^1-9]*")
"""Such as `urn:uuid:visit-001`. With three digits besides zeros, it is a UUID or someone's own id."""
Written = dict[str, Any]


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
        self._first: dict[str, object] = {}
        """By address: what its first Patient was like, or whose its first Encounter was."""

    def learn(self, entries: list[Any]) -> None:
        """Of one Bundle, before any of them is read."""
        ours = [entry for entry in objects_in(entries) if _has_urn(entry)]
        identifiers, seen = _identifiers(ours), dict[str, Named]()
        encounters: dict[str, Written] = {}
        for entry, identifier in zip(ours, identifiers, strict=True):
            urn, resource = entry["fullUrl"], entry["resource"]
            named = Named(str(resource.get("id") or urn.removeprefix("urn:uuid:")), identifier)
            kind = None if resource.get("id") or identifier else resource.get("resourceType")
            looks = resource.get("identifier"), resource.get("birthDate")
            if seen.setdefault(urn, named) != named or (kind == "Patient" and self._differs(urn, looks)):
                raise Refused("two different FHIR resources have the same fullUrl: give each a new UUID")
            if kind == "Encounter":
                encounters[urn] = resource
            else:
                self._define(urn, named)
        for urn, resource in encounters.items():
            [subject] = objects_in([resource.get("subject")]) or [{}]
            is_passing = is_placeholder(urn) or self._differs(urn, self.target(str(subject.get("reference"))))
            self._define(urn, seen[urn]._replace(passing=len(self.named) + 1 if is_passing else 0))

    def target(self, urn: str) -> str:
        """For a reference in the Bundle that is being read."""
        return self._used_again.get(urn, urn)

    def _differs(self, urn: str, now: object) -> bool:
        return self._first.setdefault(urn, now) != now

    def _define(self, urn: str, named: Named) -> None:
        if self.named.setdefault(self.target(urn), named) != named:
            self._used_again[urn] = f"{urn} {len(self.named)}"
            self.named[self.target(urn)] = named


def is_placeholder(url: str) -> bool:
    return bool(PLACEHOLDER.fullmatch(url))


def identifier_sought(search: str) -> str:
    """As in `Patient?identifier=anc|17`."""
    return unquote(search.partition("identifier=")[2].partition("&")[0]).removeprefix("|")


def _has_urn(entry: Written) -> bool:
    url = entry.get("fullUrl")
    return isinstance(url, str) and url.startswith("urn:") and isinstance(entry.get("resource"), dict)


def _identifiers(entries: list[Written]) -> list[str]:
    """A baby may be sent under her mother's number, which then names neither."""
    found, births = list(map(_identifier, entries)), defaultdict(set)
    for entry, identifier in zip(entries, found, strict=True):
        births[identifier].add(str(entry["resource"].get("birthDate")))
    return [identifier if len(births[identifier]) == 1 else "" for identifier in found]


def _identifier(entry: Written) -> str:
    """A household may share one, so a Patient with a UUID goes only by one that her entry looks her up under."""
    resource, kind = entry["resource"], entry["resource"].get("resourceType")
    if resource.get("id") or kind not in ("Patient", "Organization"):
        return ""
    [request] = objects_in([entry.get("request")]) or [{}]
    if sought := identifier_sought(str(request.get("ifNoneExist") or request.get("url"))):
        return sought
    if kind == "Patient" and not is_placeholder(entry["fullUrl"]):
        return ""
    for one in sorted(objects_in(resource.get("identifier")), key=lambda one: one.get("use") != "official"):
        value = str(one.get("value") or "")
        if re.search("[1-9]" if kind == "Patient" else r"\w", value):
            return Identifier(str(one.get("system") or ""), value).token
    return resource["name"] if kind == "Organization" and isinstance(resource.get("name"), str) else ""
