"""The hand-over of embedded mode: the stack's steps, joined by threads in one process."""

import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Self

from screenline.errors import Unavailable
from screenline.messages import BatchScored, BatchSubmitted
from screenline.sources.scheduling import Puller
from screenline.usecases.context import Context
from screenline.usecases.pipeline.operations import release_batches, resume_work
from screenline.usecases.pipeline.scoring import LEASES, score_batches
from screenline.usecases.pipeline.storing import store_batches
from screenline.usecases.pipeline.writing import write_results
from screenline.workers import schedule

SMALL = 2_000
"""Fewer records than this are scored on the thread that brings them, and so never wait behind a million."""
AT_ONCE = 3
"""Full batches to a transaction. With random ids each rewrites much of an index, but other writers wait for it."""

log = logging.getLogger(__name__)


class Engine:
    """Works in the background while it is entered. What it had not finished, it finds again on entering."""

    def __init__(self, context: Context) -> None:
        self.context, self._overdue = context, context.settings.overdue_seconds
        self._threads = ThreadPoolExecutor(2)  # One batch is scored while another is written.
        self._interrupted: set[int] = set()
        self._jobs = ExitStack()

    def __enter__(self) -> Self:
        resume_work(self.context)
        puller = self._jobs.enter_context(Puller(self.context, self.publish))
        jobs = schedule.periodic_jobs(
            self.context, lambda _, batch: self._threads.submit(self._work, [batch])
        )
        release = schedule.Job("release", 2, self._release_interrupted)
        self._jobs.enter_context(schedule.on_threads([*jobs, release, schedule.pulling(puller)]))
        return self

    def __exit__(self, *_: object) -> None:
        self._jobs.close()
        self._threads.shutdown(cancel_futures=True)

    def publish(self, messages: Iterable[BatchSubmitted]) -> None:
        """Intake's hand-over, for one district and study. What is small is scored before this returns."""
        held: list[BatchSubmitted] = []
        size = 0
        for message in messages:
            held.append(message)
            size += len(message.rows)
            if size >= max(SMALL, AT_ONCE * len(held[0].rows)):
                self._threads.submit(self._work, store_batches(self.context, held))
                held, size = [], 0
        if size >= SMALL:
            self._threads.submit(self._work, store_batches(self.context, held))
        elif held:
            self._work(store_batches(self.context, held))

    def _work(self, ids: list[int]) -> None:
        try:
            score_batches(self.context, ids, self._write, LEASES * self._overdue)
        except Unavailable:
            self._interrupted.update(ids)
            log.warning("a batch must wait", exc_info=True)
        except Exception:
            log.exception("a batch must wait")

    def _write(self, message: BatchScored) -> bool:
        try:
            write_results(self.context, message)
        except Unavailable:
            self._interrupted.update(message.batches)
            raise
        return True

    def _release_interrupted(self) -> None:
        """While the disk is full, the database cannot note that a batch must be tried again. So this process does."""
        if ids := list(self._interrupted):
            self._interrupted.difference_update(ids)
            try:
                release_batches(self.context, ids)
            except Unavailable:
                self._interrupted.update(ids)
