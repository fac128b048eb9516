"""A FHIR R4 server. A change only tells which visit moved, and the visit is then fetched whole."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import Self

import msgspec

from screenline.formats.mapping import Mapping
from screenline.formats.readers.fhir.resources import MEASURED
from screenline.sources.client import Client, if_offered
from screenline.sources.fhir_server import DIAGNOSIS, IDS, FhirServer, changed_at
from screenline.sources.fhir_visits import visit_of, visits, visits_showing
from screenline.sources.source import Page, Source, in_groups

KINDS = (*MEASURED, DIAGNOSIS)
SECOND = timedelta(seconds=1)
"""A search's time and an answer's are no finer."""


class Fhir(Source, frozen=True, kw_only=True, tag="fhir"):
    secret_env: str = ""
    searches: tuple[str, ...] = MEASURED
    write_back: bool = False
    diagnoses: bool = False
    """True if its registry has shown Conditions. Until then each pull asks, and from then on a refusal fails it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.searches or not _kinds(self.searches).issubset(KINDS):
            raise ValueError(
                f'each of `searches` is {" or ".join(KINDS)}, as in "Observation?category=vital-signs"'
            )

    @property
    def base(self) -> str:
        return self.url.rstrip("/")

    def sign_in(self, client: Client) -> None:
        super().sign_in(client)
        # A server may answer a search from its cache, and ignore a parameter that it does not know.
        client.headers.update({"Cache-Control": "no-cache", "Prefer": "handling=strict"})
        client.headers["Accept"] = "application/fhir+json"

    @property
    def caveat(self) -> str:
        read = _kinds(self.searches) | ({DIAGNOSIS} if self.diagnoses else set())
        unread = [f"No {kind} is read." for kind in KINDS if kind not in read]
        return " ".join([*unread, super().caveat]).strip()

    def settled(self, client: Client) -> Self:
        """A search that is refused only later fails the pull, or its readings would seem to be deleted."""
        offered = []
        for search in MEASURED if self.searches == MEASURED else ():
            with if_offered():
                FhirServer(client, self.base).sample(search)
                offered.append(search)
        source = msgspec.structs.replace(self, searches=tuple(offered) or self.searches)
        return source.with_all_offered(client).asked_for_people(client)

    def with_all_offered(self, client: Client) -> Self:
        if not self.diagnoses:
            with if_offered():
                server = FhirServer(client, self.base)
                server.sample(DIAGNOSIS, encounter="Encounter/0")
                server.sample(DIAGNOSIS, _lastUpdated="gt2000-01-01T00:00:00Z")
                return msgspec.structs.replace(self, diagnoses=True)
        return self

    def pages(
        self, client: Client, mapping: Mapping, since: datetime | None, resume: str | None
    ) -> Iterator[Page]:
        return self._changes(client, since) if since else self._all(client, resume)

    def look_up(self, client: Client, ids: Collection[str]) -> Iterator[Page]:
        server = self._server(client)
        for group in in_groups(sorted(ids), IDS):
            yield Page([record for record in visits(server, set(group)) if record.lines])

    def _all(self, client: Client, resume: str | None) -> Iterator[Page]:
        """It resumes at the number of a search and, where the server can sort, at a time."""
        server, (first, _, time) = self._server(client), (resume or "0").partition(" ")
        for number in range(int(first), len(server.searches)):
            after = datetime.fromisoformat(time) - SECOND if time else None
            in_order, time = server.sorts(server.searches[number]), ""
            for changed in server.changed(server.searches[number], after, in_order):
                # One that is edited during the search keeps its place, and bears a later time.
                earliest = min(map(changed_at, changed))
                is_sure = in_order and client.began and earliest < client.began + SECOND
                yield Page(
                    visits_showing(server, changed), f"{number} {earliest.isoformat()}" if is_sure else None
                )

    def _changes(self, client: Client, since: datetime) -> Iterator[Page]:
        server = self._server(client)
        for search in server.searches:
            for changed in server.changed(search, since):
                yield Page(visits_showing(server, changed))
        touched = {
            visit_of(one)
            for search in server.beside
            for page in server.changed(search, since)
            for one in page
        }
        with if_offered():
            touched |= {one["id"] for page in server.changed("Encounter", since) for one in page}
        for group in in_groups(sorted(touched), IDS):
            yield Page(list(visits(server, set(group))))
        kinds = sorted(_kinds([*server.searches, *server.beside]))
        lessened = visits(server, {visit_of(one) for kind in kinds for one in server.deleted(kind, since)})
        yield Page([one if one.lines else one._replace(removed_as="deleted") for one in lessened])

    def _server(self, client: Client) -> FhirServer:
        """Where `searches` takes part of a server, a diagnosis alone must not bring in someone from the rest."""
        if DIAGNOSIS in _kinds(self.searches) or not self.diagnoses:
            return FhirServer(client, self.base, self.searches)
        if any("?" in search for search in self.searches):
            return FhirServer(client, self.base, self.searches, beside=[DIAGNOSIS])
        return FhirServer(client, self.base, [*self.searches, DIAGNOSIS])


def _kinds(searches: Collection[str]) -> set[str]:
    return {search.partition("?")[0] for search in searches}
