"""Joins the instances of concurrent requests into batches.

A lane that is free takes what is there. So on an idle server no request waits for company, and
batches grow with the load.
"""

import asyncio
import collections
import concurrent.futures
import contextlib
import math
import time
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from nmt_nas.errors import InputError
from nmt_nas.serving.servable import Instance, Prediction, Servable

# A batch is padded to its longest text, so a batch of longer ones than this has fewer.
_USUAL_CHARACTERS = 250
_SHARE_OF_TIME_TO_GATHER = 0.1
_MOST_SECONDS_TO_GATHER = 0.02
_POLL_SECONDS = 0.001


class BusyError(Exception):
    """Too many instances are waiting."""


class _Waiting(NamedTuple):
    instance: Instance
    characters: int
    result: "asyncio.Future[Prediction]"


class Batcher:
    def __init__(self, servable: Servable, max_batch_size: int, max_waiting: int) -> None:
        self._servable = servable
        self._max_batch_size = max_batch_size
        self._max_waiting = max_waiting
        self._queue: collections.deque[_Waiting] = collections.deque()
        self._has_work = asyncio.Event()
        self._being_computed = 0
        self._threads = concurrent.futures.ThreadPoolExecutor(servable.lanes)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        lanes = [asyncio.create_task(self._work()) for _ in range(self._servable.lanes)]
        with self._threads:
            try:
                yield
            finally:
                for lane in lanes:
                    lane.cancel()

    async def predict(self, instances: Sequence[Instance]) -> list[Prediction]:
        if len(instances) > self._max_waiting:
            raise InputError(f"A request may have at most {self._max_waiting:,} instances.")
        if len(self._queue) + len(instances) > self._max_waiting:
            raise BusyError
        loop = asyncio.get_running_loop()
        own = [
            _Waiting(one, max(map(len, one.values())), loop.create_future()) for one in instances
        ]
        # Longest first: like lengths share a batch, and a text that is too long shows at once.
        self._queue.extend(sorted(own, key=lambda waiting: -waiting.characters))
        self._has_work.set()
        try:
            return await asyncio.gather(*(waiting.result for waiting in own))
        finally:
            for waiting in own:  # After an error, nobody wants the rest.
                waiting.result.cancel()

    async def _work(self) -> None:
        while True:
            await self._has_work.wait()
            batch = self._next_batch()
            if not self._queue:
                self._has_work.clear()
            self._being_computed += len(batch)
            started = time.monotonic()
            await self._compute(batch)
            self._being_computed -= len(batch)
            await self._gather(len(batch), _SHARE_OF_TIME_TO_GATHER * (time.monotonic() - started))

    async def _gather(self, answered: int, seconds: float) -> None:
        """Busy clients come back one by one, and the first would otherwise get a batch alone."""
        until = time.monotonic() + min(seconds, _MOST_SECONDS_TO_GATHER)
        while answered > 1 and len(self._queue) < answered and time.monotonic() < until:
            await asyncio.sleep(_POLL_SECONDS)

    def _next_batch(self) -> list[_Waiting]:
        """Takes the oldest instances, up to this lane's share of all that are under way."""
        share = math.ceil((len(self._queue) + self._being_computed) / self._servable.lanes)
        batch: list[_Waiting] = []
        longest = _USUAL_CHARACTERS
        while self._queue and len(batch) < share:
            longest = max(longest, self._queue[0].characters)
            if batch and (len(batch) + 1) * longest > self._max_batch_size * _USUAL_CHARACTERS:
                break
            batch.append(self._queue.popleft())
        return batch

    async def _compute(self, batch: Sequence[_Waiting]) -> None:
        batch = [waiting for waiting in batch if not waiting.result.done()]
        if not batch:
            return
        instances = [waiting.instance for waiting in batch]
        loop = asyncio.get_running_loop()
        try:
            found = await loop.run_in_executor(self._threads, self._servable.predict, instances)
        except Exception as error:
            if len(batch) > 1:  # One instance's fault must not fail the others.
                await self._compute(batch[: len(batch) // 2])
                await self._compute(batch[len(batch) // 2 :])
            elif not batch[0].result.done():
                batch[0].result.set_exception(error)
            return
        for waiting, prediction in zip(batch, found, strict=True):
            if not waiting.result.done():
                waiting.result.set_result(prediction)
