"""Lets requests that come together share their work, and above all their writes to disk."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import Generic, TypeVar

from fastapi.concurrency import run_in_threadpool

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST = 256
PAUSE, PAUSES = 0.002, 10
"""Seconds, and how often. Under load, the next batch waits while those who were just answered are coming back."""


class Coalescer(Generic[Item, Result]):
    """Runs `work` on one batch of items at a time for each key. Items that arrive while it runs form the next batch."""

    def __init__(self, work: Callable[[list[Item]], Sequence[Result | Exception]]) -> None:
        self._work = work
        self._waiting: dict[Hashable, list[tuple[Item, asyncio.Future[Result | Exception]]]] = {}
        self._runners: dict[Hashable, asyncio.Task[None]] = {}
        self._expected: dict[Hashable, tuple[int, asyncio.Event]] = {}
        """For a key whose next batch is gathering: how many items it waits for, and what to set then."""

    async def join(self, key: Hashable, item: Item) -> Result:
        done = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(key, []).append((item, done))
        if key not in self._runners:
            self._runners[key] = asyncio.create_task(self._run(key))
        elif (expected := self._expected.get(key)) and len(self._waiting[key]) >= expected[0]:
            expected[1].set()
        if isinstance(result := await asyncio.shield(done), Exception):
            raise result
        return result

    async def _run(self, key: Hashable) -> None:
        waiting = self._waiting[key]
        while taken := waiting[:MOST]:
            del waiting[:MOST]
            try:
                results = await run_in_threadpool(self._work, [item for item, _ in taken])
            except Exception as error:
                results = [error] * len(taken)
            for (_, done), result in zip(taken, results, strict=True):
                done.set_result(result)
            if len(taken) + len(waiting) > 1:
                await self._gather(key, len(taken) + len(waiting))
        del self._waiting[key], self._runners[key]

    async def _gather(self, key: Hashable, count: int) -> None:
        """Returns once so many items wait, or they have stopped coming."""
        waiting, all_came = self._waiting[key], asyncio.Event()
        self._expected[key] = count, all_came
        for _ in range(PAUSES):
            before = len(waiting)
            with suppress(TimeoutError):
                await asyncio.wait_for(all_came.wait(), PAUSE)
            if all_came.is_set() or len(waiting) == before > 0:
                break
        del self._expected[key]
