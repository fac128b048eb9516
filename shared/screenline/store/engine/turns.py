"""SQLite has one writer, so threads queue here instead of polling its file lock. Bulk work lets the others go first."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

PATIENCE = 5
"""Seconds for which bulk work gives way, so that a steady stream of small writes cannot stop it."""


class Turns:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._is_taken = False
        self._hurrying: list[int] = []
        """Threads' ids."""

    @contextmanager
    def hurry(self) -> Iterator[None]:
        """Bulk work waits while this is entered, also between this thread's turns."""
        with self._changed:
            self._hurrying.append(threading.get_ident())
        try:
            yield
        finally:
            with self._changed:
                self._hurrying.remove(threading.get_ident())
                self._changed.notify_all()

    @contextmanager
    def take(self, bulk: bool = False) -> Iterator[None]:
        with nullcontext() if bulk else self.hurry():
            with self._changed:
                if bulk:
                    self._changed.wait_for(self._is_free_for_bulk, PATIENCE)
                self._changed.wait_for(lambda: not self._is_taken)
                self._is_taken = True
            try:
                yield
            finally:
                with self._changed:
                    self._is_taken = False
                    self._changed.notify_all()

    def _is_free_for_bulk(self) -> bool:
        return not self._is_taken and set(self._hurrying) <= {threading.get_ident()}
