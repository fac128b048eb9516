"""Searches a FHIR server. Each feature of a search is optional there, so it does without those that one lacks."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain
from typing import Any, Literal
from urllib.parse import parse_qsl

import msgspec

from screenline.sources.client import Client, RegistryError, if_offered
from screenline.sources.source import Row, in_groups

PAGE = 200
IDS = 50
DIAGNOSIS = "Condition"


class Bundle(msgspec.Struct):
    resourceType: Literal["Bundle"]
    entry: list[Row] = []
    link: list[Row] = []


class FhirServer:
    """A search is a type of resource and any parameters, as in `Observation?category=vital-signs`.

    What `searches` find makes a visit. What those `beside` them find only adds to one.
    """

    def __init__(
        self, client: Client, base: str, searches: Sequence[str] = (), beside: Sequence[str] = ()
    ) -> None:
        self._client, self._base, self.searches, self.beside = client, base, searches, beside

    def changed(self, search: str, after: datetime | None, in_order: bool = False) -> Iterator[list[Row]]:
        query = {"_lastUpdated": f"gt{after.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"} if after else {}
        return self._search(search, query | ({"_sort": "_lastUpdated"} if in_order else {}))

    def sorts(self, search: str) -> bool:
        """A server may ignore `_sort` without a word."""
        with if_offered():
            oldest, newest = (self.sample(search, _sort=order) for order in ("_lastUpdated", "-_lastUpdated"))
            return bool(oldest and newest) and changed_at(oldest[0]) < changed_at(newest[0])
        return False

    def under(self, searches: Collection[str], key: str, references: Collection[str]) -> Iterator[Row]:
        """What these searches find under any of the references."""
        at_once = IDS if len(references) > 1 and self._takes_lists else 1
        for search in searches:
            for group in in_groups(sorted(references), at_once):
                yield from chain.from_iterable(self._search(search, {key: ",".join(group)}))

    def resources(self, kind: str, ids: set[str]) -> dict[str, Row]:
        """Those that exist, and that the account may see."""
        found: dict[str, Row] = {}
        can_search = False
        with if_offered():
            for group in in_groups(sorted(ids), IDS):
                for page in self._search(kind, {"_id": ",".join(group)}):
                    found |= {one["id"]: one for one in page}
            can_search = True
        for own in sorted(ids - found.keys()):
            try:
                found[own] = self._client.get(f"{self._base}/{kind}/{own}", Row)
            except RegistryError as error:
                if not error.is_refusal:
                    raise
                self._client.hides_people |= kind == "Patient" and error.status == 403 and not can_search
        return found

    def deleted(self, kind: str, since: datetime) -> Iterator[Row]:
        """Each version that the deleted resources had. Nothing, on a server that keeps or shows no history."""
        query = [("_since", f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}")]
        with if_offered():
            for entry in chain.from_iterable(self._bundles(f"{kind}/_history", query)):
                if (request := entry.get("request", {})).get("method") == "DELETE":
                    own = request["url"].partition("/_history")[0].rpartition("/")[2]
                    with if_offered():
                        versions = next(self._bundles(f"{kind}/{own}/_history", []))
                        yield from (one["resource"] for one in versions if "resource" in one)

    def sample(self, search: str, **query: str) -> list[Row]:
        return next(self._search(search, query | {"_count": "1"}), [])

    @cached_property
    def _takes_lists(self) -> bool:
        """A server that reads `a,b` as one value finds nothing, and every visit would seem to be deleted."""
        for search in self.searches:
            for reading in self.sample(search):
                for key, kind in (("encounter", "Encounter"), ("subject", "Patient")):
                    if own := target(reading, key, kind):
                        with if_offered():
                            return any(self._search(search, {key: f"{kind}/0,{kind}/{own}"}))
                        return False
        return False

    def _search(self, search: str, query: dict[str, str]) -> Iterator[list[Row]]:
        kind, _, own = search.partition("?")
        for entries in self._bundles(kind, [*parse_qsl(own), *query.items()]):
            resources = [entry.get("resource", {}) for entry in entries]
            issues = (issue for one in resources for issue in one.get("issue", ()))
            if any(issue.get("severity") in ("error", "fatal") for issue in issues):
                raise RegistryError(f"the registry could not finish a search for {kind}")
            if found := [one for one in resources if one.get("resourceType") == kind]:
                yield found

    def _bundles(self, path: str, query: list[tuple[str, Any]]) -> Iterator[list[Row]]:
        count = [] if "_count" in dict(query) else [("_count", PAGE)]
        bundle, followed = self._client.get(f"{self._base}/{path}", Bundle, query + count), ""
        yield bundle.entry
        while link := next((one["url"] for one in bundle.link if one.get("relation") == "next"), None):
            if link == followed:
                raise RegistryError("the registry gives the same page again and again")
            try:
                bundle, followed = self._client.get(link, Bundle), link
            except RegistryError as error:
                # A page that has expired must not pass for something that the server does not offer.
                raise RegistryError(str(error), wait=error.wait) from None
            yield bundle.entry


def changed_at(resource: Row) -> datetime:
    return datetime.fromisoformat(resource.get("meta", {}).get("lastUpdated", "1970-01-01T00:00Z"))


def target(resource: Row, key: str, kind: str) -> str:
    """The id that a relative reference names. Any other could be on another server."""
    reference = resource.get(key, {}).get("reference", "")
    found = re.fullmatch(rf"{kind}/([A-Za-z0-9.-]+)(?:/_history/.*)?", reference)
    return found[1] if found else ""
