"""Hands requests' uploads to the use cases that accept and answer them, small ones together."""

from typing import NamedTuple

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from screenline.errors import Refused
from screenline.usecases.care.small_results import Results, read_small_results
from screenline.usecases.context import Context
from screenline.usecases.intake.accept import Publish, accept_uploads
from screenline.usecases.intake.progress import Upload, progress_of_ended
from screenline.usecases.intake.reading import UploadRequest
from screenline.web.coalescing import Coalescer
from screenline.web.progress import progress_of

SMALL_BYTES = 8_192
"""Uploads up to this size that come together are taken together."""


class Asked(NamedTuple):
    request: UploadRequest
    with_results: bool


class Answer(NamedTuple):
    upload: Upload
    results: Results | None


class Intake:
    def __init__(self, context: Context, publish: Publish) -> None:
        self.context, self.publish = context, publish
        self._small = Coalescer[Asked, Answer | str](self._accept_small)

    async def accept(self, asked: Asked, wait: float) -> Answer:
        """Returns once the upload is durable, and has ended or been waited for."""
        caller, study, sent = asked.request
        if sent.size <= SMALL_BYTES:
            taken: Answer | str | Refused = await self._small.join((caller.district, study), asked)
        else:
            [taken] = await run_in_threadpool(self._accept_all, [asked])
        if isinstance(taken, Refused):
            raise taken
        if isinstance(taken, Answer):
            return taken
        upload = await progress_of(self.context, caller, taken, wait)
        if not asked.with_results:
            return Answer(upload, None)
        return Answer(upload, *await run_in_threadpool(read_small_results, self.context, [(caller, upload)]))

    def _accept_small(self, asked: list[Asked]) -> list[Answer | str | Refused]:
        with self.context.db.turns.hurry():
            return self._accept_all(asked)

    def _accept_all(self, asked: list[Asked]) -> list[Answer | str | Refused]:
        """An upload that has ended already gets its answer here, and any other its id."""
        ids = accept_uploads(self.context, [one.request for one in asked], self.publish)
        ended = progress_of_ended(self.context, [id for id in ids if isinstance(id, str)])
        uploads = {place: ended[id] for place, id in enumerate(ids) if isinstance(id, str) and id in ended}
        wanting = [place for place in uploads if asked[place].with_results]
        found = read_small_results(self.context, [(asked[at].request.caller, uploads[at]) for at in wanting])
        results = dict(zip(wanting, found, strict=True))
        return [Answer(uploads[at], results.get(at)) if at in uploads else id for at, id in enumerate(ids)]


def intake_of(request: Request) -> Intake:
    return request.app.state.intake
