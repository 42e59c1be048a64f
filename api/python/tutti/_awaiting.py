"""Awaiting requests in asyncio. The loop sleeps on the context's descriptor, which peers make readable."""

import asyncio
import collections
import threading
from typing import Any

from . import _core


class Watch:
    """The requests of one context that are awaited, by the loops of all threads: they share its descriptor."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.requests: dict[asyncio.Future[None], _core.Request] = {}
        self.readers: collections.Counter[asyncio.AbstractEventLoop] = collections.Counter()
        self.due: set[asyncio.AbstractEventLoop] = set()

    def schedule(self, loop: asyncio.AbstractEventLoop) -> None:
        if loop not in self.due:
            self.due.add(loop)
            loop.call_soon(self.advance, loop)

    def advance(self, loop: asyncio.AbstractEventLoop) -> None:
        self.due.discard(loop)
        with self.lock:
            awaited = list(self.requests.items())
        if not awaited:
            return
        may_sleep = awaited[0][1]._arm()
        for future, request in awaited:
            if request._has_ended() and self.requests.pop(future, None) and not future.get_loop().is_closed():
                self.resolve(future, loop)
        if not may_sleep:
            self.schedule(loop)

    @staticmethod
    def resolve(future: asyncio.Future[None], current: asyncio.AbstractEventLoop) -> None:
        def finish() -> None:
            if not future.done():
                future.set_result(None)

        if future.get_loop() is current:
            finish()
        else:
            future.get_loop().call_soon_threadsafe(finish)

    async def until_ended(self, request: _core.Request, descriptor: int) -> None:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[None] = loop.create_future()
        with self.lock:
            self.requests[future] = request
        if not self.readers[loop]:
            loop.add_reader(descriptor, self.advance, loop)
        self.readers[loop] += 1
        self.schedule(loop)
        try:
            await future
        finally:
            with self.lock:
                self.requests.pop(future, None)
            self.readers[loop] -= 1
            if not self.readers[loop]:
                del self.readers[loop]
                loop.remove_reader(descriptor)


_watches: dict[int, Watch] = {}


async def outcome(request: _core.Request) -> Any:
    """Cancelling it ends only the wait."""
    if not request._has_ended():
        descriptor = request._begin_awaiting()
        await _watches.setdefault(descriptor, Watch()).until_ended(request, descriptor)
    return request.wait()
