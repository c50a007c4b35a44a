import contextlib

import grpc

from grove import v1
from grove._connection import Connection, Dialer
from grove._feeder import CLOSE_GRACE, FEED, LAST_FLUSH, BaseFeeder
from grove._reporter import StatusListener
from grove.aio._link import Link
from grove.aio._reporter import Reporter
from grove.aio._waiting import Changes


class Feeder(BaseFeeder):
    """grove.Feeder for asyncio. It connects at `async with`, or at its first use.

    `set` is a plain method, since it never waits. Call it on the event loop's thread.
    """

    _link: Link
    _reporter: Reporter

    async def flush(self, timeout: float = 5.0) -> None:
        """Returns once the server has every earlier reading. Raises as grove.Feeder.flush does."""
        with self._access():
            self._check_usable()
        self._check_delivery(await self._await_delivery(timeout))

    async def close(self) -> None:
        """Unsent readings get up to a second to arrive, unless the link is down."""
        self._closed = True
        await self._link.close()
        await self._reporter.close()

    async def __aenter__(self) -> "Feeder":
        with self._access():
            return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def _open(self, connection: Connection | None, name: str,
              on_status: StatusListener | None) -> None:
        self._changes = Changes()
        self._reporter = Reporter(name, on_status)
        self._link = Link(Dialer(connection, grpc.aio), FEED, v1.FeedResponse.FromString,
                          self._session, self._on_change, self._on_problem,
                          wind_down=self._wind_down, grace=CLOSE_GRACE)

    def _access(self) -> contextlib.AbstractContextManager[object]:
        if not self._closed:
            self._link.start()
        return contextlib.nullcontext()

    def _notify(self) -> None:
        self._changes.notify_all()

    async def _await_delivery(self, timeout: float) -> int:
        number = self._request_delivery()
        await self._changes.wait_until(lambda: self._wait_is_over(number), timeout)
        return number

    async def _wind_down(self) -> None:
        self._closed = True
        await self._await_delivery(LAST_FLUSH)
