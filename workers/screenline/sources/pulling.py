"""One pull: what has changed, then a full pass if one is due, then any results to write back."""

import logging
import math
import time
from collections.abc import Iterable, Iterator

import msgspec

from screenline.errors import ScreenlineError
from screenline.formats.mapping import Mapping, parse_mapping
from screenline.logs import cause
from screenline.sources.assessments import write_back
from screenline.sources.client import Client, RegistryError
from screenline.sources.kinds import AnySource, Fhir
from screenline.sources.source import Page, Source, seconds
from screenline.usecases.intake.accept import Publish
from screenline.usecases.pulls.claims import Claim, Interrupted
from screenline.usecases.pulls.delivering import deliver
from screenline.usecases.pulls.removing import end_full_pass, missing_records
from screenline.usecases.pulls.sending import Record

UPLOAD_RECORDS = 5_000
UPLOAD_BYTES = 16 * 2**20
UPLOAD_SECONDS = 30
"""What has been fetched is sent on as soon as it reaches one of these three."""
TURN_SECONDS = 120
"""Longer work gives way this often to a new pull, so that today's visits never wait behind years of others."""
SCORING_SECONDS = 10
"""After news, the next pull comes this soon, to write back the results that were not ready."""
NO_PEOPLE = (
    "the registry no longer shows the people, so new visits come without their age. Give the account that right "
    "back, or add the source again to go without"
)

log = logging.getLogger(__name__)


class Pull:
    def __init__(self, claim: Claim, publish: Publish, confirmed: bool = False) -> None:
        self._claim, self._publish, self._confirmed = claim, publish, confirmed
        self._deadline = math.inf

    def run(self, in_turns: bool) -> None:
        """It notes a failure with the source, and raises only if it cannot, or is `Interrupted`."""
        claim = self._claim
        failure, wait = None, claim.source.every_seconds
        self._deadline = time.monotonic() + TURN_SECONDS if in_turns else math.inf
        about = {"district": claim.source.district, "study": claim.source.study}
        try:
            source = msgspec.convert(claim.source.definition, AnySource)
            with source.connected(claim.context.now, claim.stopping) as client:
                wait = self._pull(source, client)
        except Interrupted:
            raise
        except ScreenlineError as error:
            failure, wait = str(error), max(wait, error.wait if isinstance(error, RegistryError) else 0)
            # The cause may quote the registry, so only admins see it.
            log.warning("the source %s failed", claim.source.name, extra=about)
        except Exception as error:
            failure = f"the registry's answer could not be used ({cause(error)})"
            log.exception("the source %s failed", claim.source.name, extra=about)
        claim.finish(failure, wait)

    def _pull(self, source: Source, client: Client) -> float:
        """Returns in how many seconds the next pull is due."""
        claim, mapping = self._claim, parse_mapping(self._claim.source.mapping, source.name)
        if (wider := source.with_all_offered(client)) != source:
            source = wider
            claim.save(definition=msgspec.to_builtins(source))
            if claim.source.passed_at:
                claim.begin_full_pass()
        if since := claim.source.since:
            self._deliver(source.pages(client, mapping, since - source.OVERLAP, None))
            _require_people(source, client)
            claim.save(since=client.began)

        passed_at = claim.source.passed_at
        if passed_at and (claim.context.now() - passed_at).total_seconds() >= seconds(source.full_every):
            claim.begin_full_pass()
        if not claim.source.passed_at and not self._go_on_with_full_pass(source, client, mapping):
            return 0

        if isinstance(source, Fhir) and source.write_back:
            if not write_back(claim, source, client, self._deadline):
                return 0
            if claim.counts["new"] or claim.counts["corrected"]:
                return min(claim.source.every_seconds, SCORING_SECONDS)
        return claim.source.every_seconds

    def _go_on_with_full_pass(self, source: Source, client: Client, mapping: Mapping) -> bool:
        """Returns whether it got to the end."""
        claim, start = self._claim, self._claim.source.resume
        for records, resume in _gathered(source.pages(client, mapping, None, start)):
            _require_people(source, client)
            deliver(claim, records, self._publish, self._confirmed)
            claim.save(resume=resume or claim.source.resume, since=client.began)
            if claim.source.resume != start and time.monotonic() > self._deadline:
                return False
        self._deliver(source.look_up(client, missing_records(claim)))
        end_full_pass(claim, not source.TELLS_DELETIONS, self._confirmed)
        return True

    def _deliver(self, pages: Iterable[Page]) -> None:
        for records, _ in _gathered(pages):
            deliver(self._claim, records, self._publish, self._confirmed)


def _require_people(source: Source, client: Client) -> None:
    """News is stored without them, and fetched again. A full pass would clear every age, so it waits."""
    if source.people and client.hides_people:
        raise RegistryError(NO_PEOPLE)


def _gathered(pages: Iterable[Page]) -> Iterator[Page]:
    """Pages, joined to the size of an upload."""
    held: list[Record] = []
    resume, size, began = None, 0, time.monotonic()
    try:
        for records, resume in pages:
            held += records
            size += sum(len(record.lines) for record in records)
            if (
                len(held) >= UPLOAD_RECORDS
                or size >= UPLOAD_BYTES
                or time.monotonic() > began + UPLOAD_SECONDS
            ):
                yield Page(held, resume)
                held, size, began = [], 0, time.monotonic()
    except RegistryError:
        yield Page(held, resume)  # An emergency among them must not wait for the registry to mend.
        raise
    yield Page(held, resume)
