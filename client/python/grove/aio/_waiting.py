import asyncio
import math
from collections.abc import Callable
from time import monotonic

_LONGEST_TIMER = 3600


class Changes:
    """A condition variable for one event loop, which needs no lock."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def notify_all(self) -> None:
        self._event.set()
        self._event.clear()

    async def wait(self) -> None:
        await self._event.wait()

    async def wait_until(self, done: Callable[[], object], timeout: float = math.inf) -> None:
        # Not asyncio.timeout, which before Python 3.11.3 fails in a task that has been cancelled.
        deadline = monotonic() + timeout
        while not done() and (left := deadline - monotonic()) > 0:
            timer = asyncio.get_running_loop().call_later(min(left, _LONGEST_TIMER),
                                                          self.notify_all)
            try:
                await self.wait()
            finally:
                timer.cancel()
