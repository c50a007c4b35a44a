import asyncio
import contextlib
import functools
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any, TypeVar

import grpc

from grove import v1
from grove._backoff import MIN_RECONNECT_DELAY
from grove._bookmark import Bookmark
from grove._caller import KEEPALIVE
from grove._calls import Calls
from grove._connection import Connection
from grove._errors import GroveError, controller_closed
from grove.aio._line import Line

_T = TypeVar("_T")


class Controller(Calls):
    """grove.Controller for asyncio. Any number of tasks may share one.

    A call whose task is cancelled may have taken effect.
    """

    _GRPC = grpc.aio

    def __init__(self, *, connection: Connection | None = None, timeout: float = 30.0) -> None:
        super().__init__(connection=connection, timeout=timeout)
        self._in_flight: set[asyncio.Future[Any]] = set()

    async def close(self) -> None:
        """Also ends the calls and watches of other tasks, with a GroveError of CANCELLED."""
        for each in self._in_flight:
            each.cancel()
        await self._line.close()

    async def __aenter__(self) -> "Controller":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def watch(self, tree_id: str = "", *, selector: str = "", timeout: float | None = None,
                    cursor: str = "") -> AsyncGenerator[v1.WatchResponse, None]:
        """For `async for`: a snapshot, the events after `cursor`, and then each change."""
        use, response = await self._guard(
            lambda: self._open_watch(tree_id, selector, timeout, cursor))
        with contextlib.closing(use):
            while True:
                if response.ListFields():  # An empty one only keeps proxies from closing it.
                    yield response
                response = await self._guard(lambda: self._read_watch(use))

    async def follow(self, tree_id: str = "", *, selector: str = "",
                     cursor: str = "") -> AsyncGenerator[v1.WatchResponse, None]:
        """`watch`, through restarts and lost links, as grove.Controller.follow is."""
        bookmark = Bookmark(cursor)
        while True:
            try:
                async with contextlib.aclosing(
                        self.watch(tree_id, selector=selector, cursor=bookmark.cursor)) as stream:
                    async for response in stream:
                        if not bookmark.accept(response):
                            break
                        yield response
            except GroveError as error:
                if not bookmark.survives(error):
                    raise
                await asyncio.sleep(MIN_RECONNECT_DELAY)

    @functools.cached_property
    def _line(self) -> Line:
        return Line(self._dialer, KEEPALIVE)

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def _call(self, *arguments: Any, **options: Any) -> Any:
        return await self._guard(functools.partial(super()._call, *arguments, **options))

    async def _guard(self, operation: Callable[[], Awaitable[_T]]) -> _T:
        """Raises CancelledError if, and only if, the caller is cancelled meanwhile.

        gRPC raises it for a call that `close` has ended, and hides it if the call has just failed.
        """
        if self._line.closed:
            raise controller_closed()
        task = asyncio.ensure_future(operation())
        self._in_flight.add(task)
        task.add_done_callback(self._forget)
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
        if task.cancelled():
            raise controller_closed()
        return task.result()

    def _forget(self, task: asyncio.Future[Any]) -> None:
        self._in_flight.remove(task)
        if not task.cancelled():
            task.exception()  # Or asyncio would log the failure of a call that was given up.
