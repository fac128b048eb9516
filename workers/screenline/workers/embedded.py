"""The hand-over of embedded mode: the stack's steps, joined by a queue in one process."""

import logging
import queue
import threading
import time
from collections.abc import Iterable
from typing import Self

from screenline.bootstrap import Context
from screenline.messages import BatchSubmitted
from screenline.store import batches, records
from screenline.workers import schedule
from screenline.workers.scoring import work

TOGETHER = 2_000
"""Small batches that are waiting are scored together, up to about this many records."""

log = logging.getLogger(__name__)


class Engine:
    """Works on a thread of its own while it is entered. What it had not finished, it finds again on entering."""

    def __init__(self, context: Context) -> None:
        self.registry, self.settings, self._write = context.registry, context.settings, context.write_results
        self._queue: queue.PriorityQueue[tuple[float, int, int]] = queue.PriorityQueue()
        self._thread = threading.Thread(target=self._run, name="engine")
        self._stopping = False
        self._next_sweep = self._next_night = 0.0

    def __enter__(self) -> Self:
        batches.resume(self.registry.db)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self._thread.join()

    def publish(self, messages: Iterable[BatchSubmitted]) -> None:
        """Intake's hand-over, for one district and study. Small batches share a transaction."""
        held: list[BatchSubmitted] = []
        size = 0
        for message in messages:
            held.append(message)
            if (size := size + len(message.rows)) >= TOGETHER:
                self._store(held)
                held, size = [], 0
        if held:
            self._store(held)

    def _store(self, messages: list[BatchSubmitted]) -> None:
        stored = records.store_batches(self.registry.db, messages, self.settings.overdue_seconds)
        for batch, message in stored.items():
            self._enqueue(batch, len(message.rows))

    def _run(self) -> None:
        while not self._stopping:
            try:
                self._keep_schedule()
                if ids := self._take():
                    work(self.registry, ids, self._write, self.settings.overdue_seconds)
            except Exception:
                log.exception("background work failed, and will be tried again")
                time.sleep(1)

    def _keep_schedule(self) -> None:
        now = time.monotonic()
        if now >= self._next_night:
            self._next_night = now + 30
            schedule.start_nightly(self.registry, self.settings)
        if now >= self._next_sweep:
            busy = schedule.sweep(
                self.registry, self.settings, lambda _, batch: self._enqueue(batch, records.MAX_BATCH)
            )
            self._next_sweep = now + (0 if busy else 0.25)

    def _enqueue(self, batch: int, size: int) -> None:
        """A small batch overtakes large ones, but only those queued in the last few seconds."""
        self._queue.put((time.monotonic() + size / 1000, size, batch))

    def _take(self) -> list[int]:
        try:
            _, size, batch = self._queue.get(timeout=0.1)
        except queue.Empty:
            return []
        ids = [batch]
        while not self._queue.empty() and size < TOGETHER:
            _, more, batch = self._queue.get()
            size += more
            ids.append(batch)
        return ids
