"""Works out whom and which Encounter a reference names, without ever taking two for one."""

from dataclasses import dataclass, field

from screenline.formats.readers.fhir.resources import Reference, Resource
from screenline.formats.readers.fhir.urns import Urns, identifier_sought, is_placeholder

IDENTIFIER = "?identifier="
"""A target is a URL, a `urn:`, or this before an identifier, as in FHIR's conditional references."""


@dataclass
class References:
    """Learn every resource and target first, and only then ask for ids."""

    urns: Urns = field(default_factory=Urns)
    servers: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    """By type and id, the servers on which it was met."""
    typed: set[str] = field(default_factory=set)
    """The ids given so far that are identifiers without a system, which each clinic may count from 1."""

    def target(self, reference: Reference, container: Resource, url: str) -> str:
        """What a reference points at, from within the resource that has the address `url`."""
        text = reference.reference.partition("/_history/")[0]
        if text.startswith("urn:"):
            return self.urns.target(text)
        if text.startswith("#"):
            return contained_target(text[1:], container, url)
        if "identifier=" in text:
            return IDENTIFIER + identifier_sought(text)
        if not text:
            return IDENTIFIER + reference.identifier.token if reference.identifier.value else ""
        if text.count("/") == 1:
            if not url or not (server := _parts(url)[0]):
                return text
            text = f"{server}/{text}"
        server, kind, name = _parts(text)
        if server:
            self.servers.setdefault((kind, name), set()).add(server)
        return text

    def id(self, target: str) -> str:
        """`Patient/7`, a full URL and a Bundle's own `urn:` all name patient 7, unless two servers have a 7."""
        if target.startswith(IDENTIFIER):
            token = target.removeprefix(IDENTIFIER)
            if "|" not in token:
                self.typed.add(token)
            return token
        if named := self.urns.named.get(target):
            if named.identifier:
                return self.id(IDENTIFIER + named.identifier)
            return target if named.passing else named.id
        _, kind, name = _parts(target)
        return target if len(self.servers.get((kind, name), ())) > 1 else name.removeprefix("urn:uuid:")

    def is_lasting(self, target: str) -> bool:
        """Whether its id means anything outside its Bundle."""
        named = self.urns.named.get(target)
        return not named.passing if named else bool(target)

    def former_id(self, reference: Reference, target: str) -> str:
        """The id that release 0.1.0 read. Not a placeholder: one woman's erasure would keep out all the others."""
        if named := self.urns.named.get(target):
            if is_placeholder(reference.reference) and (named.passing or named.identifier):
                return "" if named.passing else self.id(target)
            return named.id
        text = reference.reference or reference.identifier.value
        return text.partition("/_history/")[0].removeprefix("urn:uuid:").rpartition("/")[2]


def contained_target(local_id: str, container: Resource, url: str) -> str:
    """A contained resource is known by its identifier. Without one, it belongs to its container alone."""
    inner = next((resource for resource in container.contained if resource.id == local_id), None)
    if inner and inner.tokens:
        return IDENTIFIER + inner.tokens[0]
    return f"{IDENTIFIER}{container.name(url)}#{local_id}"


def kind_of(reference: Reference) -> str:
    return reference.type or _parts(reference.reference.partition("/_history/")[0].partition("?")[0])[1]


def _parts(url: str) -> tuple[str, str, str]:
    """The server, the type and the id."""
    server, kind, name = ["", "", *url.rsplit("/", 2)][-3:]
    return server, kind, name
